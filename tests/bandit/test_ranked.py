"""Learning from simulated clicks on a ranked list."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcfl import (
    BanditLog,
    BoostedPolicy,
    DoublyControlledPolicy,
    DPMRegressor,
    InputError,
    NBest,
    NoImprovementWarning,
    PerCandidate,
    evaluate,
)
from skcfl.data.shards import LocalShards
from skcfl.evaluation import Sampler, held_out_report, rank
from skcfl.io import merge_logs

LOOKS = np.array([1, 0.5, 0.25])
LIKED = [1.0, 0, 0]


def world(n_lists, seed=0, order="features"):
    """Users like the first feature and something unseen. The lists come in the ranker's order."""
    rng = np.random.default_rng(seed)
    features, unseen = rng.normal(size=(n_lists, 8, 3)), rng.normal(size=(n_lists, 8))
    liking = 1 / (1 + np.exp(1 - features[..., 0] - unseen))
    scores = {
        "features": features[..., 1] + 0.3 * features[..., 2],
        "blind": rng.normal(size=liking.shape),
        "judge": features[..., 0] + unseen + 0.5 * rng.normal(size=liking.shape),
    }[order]
    at = np.arange(n_lists)[:, None], np.argsort(-scores)
    return features[at], liking[at], scores[at]


def clicked(lists, liking, pages=None, repeats=1, seed=0, **columns):
    queries = np.tile(np.arange(len(lists)), repeats)
    pages = np.tile(np.arange(3), (len(queries), 1)) if pages is None else np.stack(pages)
    chances = liking[queries[:, None], pages] * LOOKS
    clicks = np.random.default_rng(seed).random(pages.shape) < chances
    return BanditLog(
        lists[queries.repeat(3)],
        pages.ravel(),
        clicks.ravel(),
        slot=np.tile([1, 2, 3], len(queries)),
        impression=np.arange(len(queries)).repeat(3) + seed * 10**6,
        **columns,
    )


def explored(lists, liking, repeats, seed=0):
    sampler = Sampler({"live:order": 1}, epsilon=0.3, top=3, random_state=seed)
    pages, propensity = sampler.sample(lists[np.tile(np.arange(len(lists)), repeats)])
    columns = {"propensity": np.concatenate(propensity), "best": np.tile(range(3), len(pages))}
    return clicked(lists, liking, pages, repeats, seed, **columns)


def pages_of(policy, lists):
    return np.array([[each["chosen"] for each in page] for page in rank(policy, lists, 3)])


def clicks_of(policy, lists, liking):
    return (np.take_along_axis(liking, pages_of(policy, lists), 1) @ LOOKS).mean()


@pytest.fixture(scope="module")
def weak():
    features, liking, _ = world(600)
    return clicked(NBest(features), liking, repeats=3)


@pytest.mark.parametrize(
    "learner",
    [
        DoublyControlledPolicy(),
        DoublyControlledPolicy(reward_model=Ridge()),
        DoublyControlledPolicy(safe=False, max_epochs=30),
        DPMRegressor(max_epochs=30),
        BoostedPolicy(n_estimators=3),
        make_pipeline(PerCandidate(StandardScaler()), DoublyControlledPolicy()),
    ],
)
def test_every_learner_undoes_a_weak_ranker(weak, learner):
    if isinstance(learner, BoostedPolicy):
        pytest.importorskip("lightgbm")
    features, liking, _ = world(1000, seed=1)
    live, best = (clicks_of(each, features, liking) for each in ([0, 1, 0.3], LIKED))
    assert clicks_of(learner.fit(weak), features, liking) > live + 0.8 * (best - live)


def test_the_looks_and_the_gain_of_a_page_are_estimated(weak):
    learner = DoublyControlledPolicy().fit(weak)
    assert learner.looks_ == pytest.approx(LOOKS, rel=0.2)
    assert "95% interval of the last" in learner.summary()
    assert "clicks per impression" in learner.summary()
    features, liking, _ = world(1000, seed=1)
    gain = clicks_of(learner, features, liking) - clicks_of([0, 1, 0.3], features, liking)
    assert learner.support_.gain == pytest.approx(gain, rel=0.3)
    assert learner.score(weak) == pytest.approx(clicks_of(learner, features, liking), rel=0.15)


def test_given_looks_are_used_and_checked(weak):
    learner = DoublyControlledPolicy(looks=[8, 4, 2, 1]).fit(weak)
    assert learner.looks_.tolist() == LOOKS.tolist() and "as given" in learner.summary()
    for looks, cause in ([1, 0.5], "has 3 slots"), ([1, 0, 1], "above 0"), ("steep", "above 0"):
        with pytest.raises(InputError, match=cause):
            DoublyControlledPolicy(looks=looks).fit(weak)
    with pytest.raises(InputError, match="this one has none"):
        DoublyControlledPolicy(looks=[1]).fit(BanditLog(weak.lists, weak.chosen, weak.reward))


@pytest.mark.filterwarnings("ignore::skcfl.NoImprovementWarning")
def test_a_good_black_box_is_not_undone_and_its_log_cannot_determine_the_looks():
    features, liking, _ = world(600, order="judge")
    learner = DoublyControlledPolicy().fit(clicked(NBest(features), liking, repeats=3))
    assert "cannot determine" in learner.summary()
    features, liking, _ = world(1000, seed=1, order="judge")
    assert clicks_of(learner, features, liking) > 0.99 * (liking[:, :3] @ LOOKS).mean()


@pytest.mark.filterwarnings("ignore::skcfl.NoImprovementWarning")
def test_scores_or_exploring_part_the_looks_from_the_rankers_skill():
    features, liking, scores = world(600, order="judge")
    scored = clicked(NBest(features, model_score=scores), liking, repeats=3)
    for logs in scored, explored(NBest(features), liking, 3):
        learner = DoublyControlledPolicy().fit(logs)
        assert learner.looks_ == pytest.approx(LOOKS, rel=0.25)
        assert "cannot determine" not in learner.summary()


@pytest.mark.parametrize("order", ["features", "blind"])
def test_a_ranker_that_is_kept_keeps_its_whole_page(order):
    features, liking, _ = world(200, order=order)
    with pytest.warns(NoImprovementWarning, match="Kept the live system"):
        learner = DoublyControlledPolicy().fit(clicked(NBest(features), 0 * liking))
    assert (pages_of(learner, world(500, 1, order)[0]) == [0, 1, 2]).all()


def test_an_order_that_only_the_log_shows_is_needed_only_to_keep_it():
    features, liking, _ = world(600, order="blind")
    lists, pages = NBest(features[:, ::-1]), [[7, 6, 5]] * 600
    learner = DoublyControlledPolicy().fit(clicked(lists, liking[:, ::-1], pages * 3, 3))
    assert clicks_of(learner, features, liking) > 0.95 * clicks_of(LIKED, features, liking)
    with pytest.warns(NoImprovementWarning):
        learner = DoublyControlledPolicy().fit(clicked(lists, 0 * liking, pages))
    with pytest.raises(InputError, match="live_rank"):
        learner.rank(lists, 3)
    ranks = [[np.nan, 20, np.nan, 30, 10, np.nan, np.nan, np.nan]]
    assert pages_of(learner, NBest(features[:1], live_rank=ranks)).tolist() == [[4, 1, 3]]


def test_slots_give_only_an_order():
    lists = NBest(np.zeros((2, 3, 1)))[[0, 0, 1, 0, 0]]
    logs = BanditLog(lists, [0, 1, 2, 1, 2], [0] * 5, slot=[9, 4, 7, 0, 1], impression="aaabb")
    assert logs.slot.tolist() == [1, 0, 0, 0, 1] and logs[[0]].slot.tolist() == [1]
    with pytest.raises(InputError, match="one slot twice"):
        BanditLog(lists[:2], [0, 1], [0, 0], slot=[1, 1])
    with pytest.raises(InputError, match="one candidate twice"):
        BanditLog(lists[:2], [1, 1], [0, 0], slot=[1, 2])
    with pytest.raises(InputError, match="0 for no click"):
        BanditLog(lists[:2], [0, 1], [-1, 1], slot=[1, 2])


def test_shards_and_merged_logs_give_the_same_looks(weak):
    whole, parts = DoublyControlledPolicy().fit(weak), [weak[weak.ids % 2 == n] for n in (0, 1)]
    assert DoublyControlledPolicy().fit(LocalShards(parts)).looks_ == pytest.approx(
        whole.looks_, rel=0.01
    )
    assert merge_logs(parts).slot.tolist() == np.concatenate([p.slot for p in parts]).tolist()
    with pytest.raises(InputError, match="others have none"):
        merge_logs([weak, BanditLog(weak.lists, weak.chosen, weak.reward)])


def test_a_search_prefers_the_policy_that_learned(weak):
    grid = {"max_epochs": [1, 30]}
    search = GridSearchCV(DPMRegressor(eta=0.05), grid, cv=GroupKFold(2), refit=False)
    assert search.fit(weak, groups=weak.groups).best_params_ == {"max_epochs": 30}


def test_propensities_are_the_chances_of_each_slot():
    sampler = Sampler([1.0], epsilon=0.5, top=3, random_state=0)
    pages, chances = map(np.stack, sampler.sample(np.tile([[1.0], [4], [2], [3]], (6000, 1, 1))))
    assert (np.diff(np.sort(pages)) > 0).all()
    for slot in range(3):
        for candidate in range(4):
            is_there = pages[:, slot] == candidate
            assert chances[is_there, slot] == pytest.approx(is_there.mean(), abs=0.02)
    assert Sampler([1.0], epsilon=0, top=5).sample([[[1.0], [2]]])[0][0].tolist() == [1, 0]
    with pytest.raises(InputError, match="neither alpha"):
        Sampler([1.0], alpha=1, top=2)


def test_the_verdict_is_in_clicks_per_impression():
    features, liking, _ = world(300, order="blind")
    lists = NBest(features)
    learner = DoublyControlledPolicy().fit(first := explored(lists, liking, 10))
    assert held_out_report(learner.held_out_gain_, first).passed
    later = explored(lists, liking, 10, seed=1)
    report = evaluate(learner, merge_logs([first, later]))
    gain = clicks_of(learner, lists, liking) - (liking[:, :3] @ LOOKS).mean()
    assert report.passed and report.difference.low < gain < report.difference.high
    assert report.left_out == pytest.approx(len(first), rel=0.01)  # though the queries recur
    assert report.logger.value == pytest.approx(3 * later.reward.mean(), rel=0.01)
    assert "clicks per impression" in str(report)
    assert evaluate([-1.0, 0, 0], later).verdict == "worse"
    assert evaluate(LIKED, clicked(lists, liking)).verdict == "cannot tell"
