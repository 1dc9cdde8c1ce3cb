"""A policy is the live system plus a correction, whatever that system is."""

import json

import numpy as np
import pytest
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
    read_weights,
    write_weights,
)
from skcfl.cli.options import BANDIT_LEARNERS
from skcfl.data.shards import LocalShards
from skcfl.io import merge_logs, write_log, write_nbest
from skcfl.rewards import BayesianRewardModel
from tests.bandit.toy_logs import cosine, linear_log

pytestmark = pytest.mark.filterwarnings("ignore::skcfl.NoImprovementWarning")
LEARNERS = pytest.mark.parametrize("kind", [DoublyControlledPolicy, DPMRegressor, BoostedPolicy])
N, ROWS = 2000, np.arange(2000)


class World:
    """The first feature shows a part of each candidate's quality. A judge sees all of it, dimly."""

    def __init__(self, seed=0, sight=1.0):
        self.rng = rng = np.random.default_rng(seed)
        self.features = rng.normal(size=(N, 4, 3))
        self.quality = 0.4 * self.features[..., 0] + 0.8 * rng.normal(size=(N, 4))
        self.scores = sight * self.quality + rng.normal(size=(N, 4))
        self.picks = self.scores.argmax(axis=1)

    def log(self, lists, explores=0.0, **columns):
        shown = np.where(self.rng.random(N) < explores, self.rng.integers(4, size=N), self.picks)
        propensity = explores / 4 + (1 - explores) * (shown == self.picks) if explores else None
        reward = self.quality[ROWS, shown] + 0.3 * self.rng.normal(size=N)
        return BanditLog(lists, shown, reward, propensity, **columns)

    def gain(self, picks):
        return np.mean(self.quality[ROWS, picks] - self.quality[ROWS, self.picks])


def test_weights_that_only_tie_with_the_judges_picks_are_not_the_judge():
    def lists(world):  # The judge never picks a refusal, and that is all that the feature shows.
        is_refusal = world.scores == world.scores.min(axis=1, keepdims=True)
        return NBest(is_refusal[..., None] * 1.0, live=world.picks)

    old, new = World(0), World(1)
    learner = DoublyControlledPolicy().fit(old.log(lists(old)))
    assert np.array_equal(learner.predict(lists(new)), new.picks)


def test_a_copy_of_the_picked_text_is_the_same_pick():
    features = np.repeat(World().features, 2, axis=1)
    lists = NBest(features, texts=[list("aabbccdd")] * N)
    logs = BanditLog(lists, features[..., 1].argmax(axis=1) + ROWS % 2, ROWS % 3)
    assert DoublyControlledPolicy().fit(logs).feature_names_in_.tolist() == ["x0", "x1", "x2"]


@LEARNERS
@pytest.mark.parametrize("explores", [0, 0.2])
@pytest.mark.parametrize("column", ["model_score", "live"])
def test_a_judge_is_not_replaced_by_a_poor_copy(kind, explores, column):
    def lists(world):
        given = world.picks if column == "live" else world.scores
        return NBest(world.features, **{column: given})

    old, new = World(0), World(1)
    learner = kind().fit(old.log(lists(old), explores))
    assert learner.feature_names_in_[-1] == ("live:pick" if column == "live" else "live:score")
    assert new.gain(learner.predict(lists(new))) > -0.01
    with pytest.raises(InputError, match="corrects the live system, so it needs"):
        learner.predict(new.features)
    assert "Serving needs the live system's" in learner.summary()


def test_a_blind_system_is_left_behind():
    old, new = World(0, sight=0), World(1, sight=0)
    learner = DoublyControlledPolicy().fit(old.log(old.features))
    gain = new.gain(learner.predict(NBest(new.features, live=new.picks)))
    assert gain > 0.9 * new.gain(new.features[..., 0].argmax(axis=1))
    assert learner.support_.interval[0] < gain < learner.support_.interval[1]


def test_a_system_that_shows_the_first_needs_only_its_order():
    old = World(sight=0)
    old.picks[:] = 0
    learner = DoublyControlledPolicy().fit(old.log(old.features))
    assert learner.feature_names_in_[-1] == "live:first"
    assert old.gain(learner.predict(old.features)) > 0.3


@LEARNERS
def test_kept_means_that_no_pick_changes(kind):
    world = World()
    logs = BanditLog(world.features, world.picks, world.rng.normal(size=N))
    with pytest.warns(NoImprovementWarning, match="Kept the live system"):
        learner = kind().fit(logs)
    assert learner.kept_
    np.testing.assert_array_equal(learner.predict(logs), world.picks)


@LEARNERS
def test_without_the_live_system_the_loss_is_reported(kind):
    old, new = World(0, sight=3), World(1, sight=3)
    learner = kind(use_live=False).fit(old.log(NBest(old.features, live=old.picks), 0.3))
    assert list(learner.feature_names_in_) == ["x0", "x1", "x2"]
    picks = learner.predict(new.features)
    assert np.mean(picks == new.features[..., 0].argmax(axis=1)) > 0.85
    assert learner.support_.gain == pytest.approx(new.gain(picks), abs=0.12)
    assert learner.held_out_gain_.verdict() == "worse"


def test_a_pick_that_was_not_logged_must_be_beaten_outright():
    judged, blind = World(sight=3), World(sight=0)
    assert DoublyControlledPolicy().fit(judged.log(judged.features, 0.2)).kept_
    learner = DoublyControlledPolicy().fit(blind.log(blind.features, 0.2))
    assert blind.gain(learner.predict(blind.features)) > 0.3
    assert "column live" in learner.summary()


def test_weights_that_are_not_the_live_systems_are_no_baseline():
    world = World(sight=3)
    learner = DoublyControlledPolicy(coef_init=[0, 1, 0]).fit(world.log(world.features))
    assert world.gain(learner.predict(NBest(world.features, live=world.picks))) > -0.01
    assert "was not used" in learner.summary()


def test_a_shipped_policy_is_the_next_baseline():
    world = World(sight=0)
    lists = NBest(world.features, live=world.picks)
    shipped = {"x0": 1.0, "x1": 0.0, "x2": 0.0, "live:pick": 0.5}
    world.picks = (world.features[..., 0] + 0.5 * np.eye(4)[world.picks]).argmax(axis=1)
    logs = world.log(lists, 0.2, best=world.picks)
    known, unknown = (DoublyControlledPolicy(coef_init=c).fit(logs) for c in (shipped, None))
    np.testing.assert_array_equal(known.coef_init_, list(shipped.values()))
    for learner in known, unknown:
        assert learner.kept_ or abs(learner.support_.gain) < 0.05
        assert world.gain(learner.predict(logs)) > -0.01


def test_the_weights_of_a_pipeline_rank_as_it_does(tmp_path):
    world = World(sight=0.2)
    lists = NBest(world.features * [1, 10, 100], model_score=world.scores)
    pipeline = make_pipeline(PerCandidate(StandardScaler()), DoublyControlledPolicy())
    write_weights(pipeline.fit(world.log(lists)), tmp_path / "w.json")
    weights = list(read_weights(tmp_path / "w.json").values())
    scores = np.dstack([world.features * [1, 10, 100], world.scores]) @ weights
    assert (pipeline.predict(lists) != world.picks).any()
    np.testing.assert_array_equal(scores.argmax(axis=1), pipeline.predict(lists))


def test_scores_and_estimates_credit_the_live_pick():
    world = World(sight=3)
    logs = world.log(NBest(world.features, model_score=world.scores))
    kept, alone = (DoublyControlledPolicy(use_live=use).fit(logs) for use in (True, False))
    assert kept.score(logs) > alone.score(logs) + 0.2
    assert evaluate({"x0": 1, "x1": 0, "x2": 0}, logs).difference.value < -0.2


@pytest.mark.parametrize("by", ["user", "input"])
def test_a_level_that_recurs_is_taken_out(by):
    rng = np.random.default_rng(0)
    group, shown = np.arange(600) // 10, rng.integers(4, size=600)
    features = rng.normal(size=(600, 4, 8))
    lists = NBest(features)[group if by == "input" else np.arange(600)]
    reward = 0.3 * np.array(lists)[np.arange(600), shown, 1] + 3 * rng.normal(size=60)[group]
    reward += 0.3 * rng.normal(size=600)
    logs = BanditLog(lists, shown, reward, [0.25] * 600, user=group if by == "user" else None)
    assert cosine(BayesianRewardModel().fit(logs).coef_, np.eye(8)[1]) > 0.95


def test_selective_ratings_are_refused():
    from benchmarks.planted import rated
    from skcfl.data.log import Shown

    rng, shown = np.random.default_rng(0), np.arange(4000) % 2
    reward = np.where(rng.random(4000) < np.array([0.1, 0.5])[shown], rng.random(4000), np.nan)
    logs = rated(Shown(NBest(systems=[["a", "b"]] * 4000), shown, [0.5] * 4000), reward)
    for each in logs, LocalShards([logs[:500], logs[500:]]):
        with pytest.raises(InputError, match="--correct-unrated"):
            DoublyControlledPolicy().fit(each)


def test_shards_of_bare_texts_are_told_how_to_get_features():
    logs = BanditLog(NBest(texts=[["yes", "no thanks"]] * 4), [0, 1] * 2, [1, 0] * 2)
    with pytest.raises(InputError, match="Fit TextFeatures"):
        DoublyControlledPolicy().fit(LocalShards([logs[:2], logs[2:]]))


class Halved(DoublyControlledPolicy):
    def __init__(self, share=0.5, *, use_live=True, coef_init=None, random_state=0, n_jobs=None):
        super().__init__(use_live=use_live, coef_init=coef_init, random_state=random_state)
        self.share, self.n_jobs = share, n_jobs

    def fit(self, X, y=None, **options):
        super().fit(X, **options).coef_ *= self.share
        return self


def write_requests(path, world, rewards):
    with path.open("w") as file:
        for row, (features, pick) in enumerate(zip(world.features, world.picks, strict=True)):
            candidates = [{"text": "t", "x": x} for x in features[:, 0].tolist()]
            record = {"id": row, "candidates": candidates, "shown": int(pick)}
            print(json.dumps(record | {"rating": float(rewards[row])}), file=file)


def test_a_subclass_fits_and_is_what_the_command_runs(tmp_path, skcfl_command, monkeypatch):
    logs = linear_log([0, 1, 0], [0, 0.5, 0.5])
    assert Halved().fit(logs).coef_ == pytest.approx(DoublyControlledPolicy().fit(logs).coef_ / 2)
    monkeypatch.setattr("skcfl.Halved", Halved, raising=False)
    monkeypatch.setitem(BANDIT_LEARNERS, "dpm", "Halved")
    world = World(sight=0)
    write_requests(tmp_path / "log.jsonl", world, world.quality[ROWS, world.picks])
    found = [
        json.loads(skcfl_command("learn", tmp_path / "log.jsonl", "-o", "-", *options).stdout)["x"]
        for options in ([], ["--method", "dpm", "--param", "share=0.25"])
    ]
    assert found[1] == pytest.approx(found[0] / 4)


def test_a_fit_that_keeps_replaces_no_file(tmp_path, skcfl_command):
    world, log, output = World(), tmp_path / "log.jsonl", tmp_path / "w.json"
    write_requests(log, world, world.rng.normal(size=N))
    assert "Wrote the live policy" in skcfl_command("learn", log, "-o", output).stderr
    lines = skcfl_command("rerank", log, "--weights", output, "--json").stdout.splitlines()
    assert [json.loads(line)["chosen"] for line in lines] == world.picks.tolist()
    output.write_text('{"x": 1}')
    result = skcfl_command("learn", log, "-o", output, "--fail-unless-better")
    assert (result.exit_code, output.read_text()) == (1, '{"x": 1}')


@pytest.mark.parametrize("method", ["dc", "boosted"])
def test_a_price_is_set_against_expected_rewards_when_the_start_is_kept(
    tmp_path, skcfl_command, method
):
    rng, names = np.random.default_rng(0), ["small", "medium", "large"]
    shown = np.where(rng.random(1500) < 0.7, 2, rng.integers(3, size=1500))
    liked = rng.random(1500) < np.array([0.2, 0.7, 0.8])[shown]
    lists, ratings, output = (tmp_path / name for name in ("lists.csv", "ratings.csv", "policy"))
    prices = dict(zip(names, [0.1, 0.2, 2], strict=True))
    rows = (f"{i},{name},{prices[name]}\n" for i in range(1500) for name in names)
    lists.write_text("id,system,price\n" + "".join(rows))
    rows = (f"{i},{c},{int(liked[i])},{0.1 + 0.7 * (c == 2)}\n" for i, c in enumerate(shown))
    ratings.write_text("id,chosen,reward,propensity\n" + "".join(rows))
    options = "--price-column", "price", "--price-weight", 0.3, "--method", method
    assert skcfl_command("learn", lists, ratings, "-o", output, *options).exit_code == 0
    assert set(skcfl_command("rerank", lists, "--weights", output).stdout.split()) == {"medium"}


@LEARNERS
@pytest.mark.parametrize(("column", "explores"), [("live", 0), ("model_score", 0.3)])
def test_logs_of_an_earlier_black_box_do_not_discredit_todays(kind, column, explores, noted):
    def lists(world):
        return NBest(world.features, **{column: world.picks if column == "live" else world.scores})

    blind, today, new = World(2, sight=0), World(0, sight=3), World(1, sight=3)
    logs = [blind.log(lists(blind), explores), today.log(lists(today), explores)[:500]]
    with noted("Before log 2.*2,000 earlier ratings are left out"):
        learner = kind().fit(merge_logs(logs))
    assert new.gain(learner.predict(lists(new))) > -0.02


@pytest.mark.parametrize("explores", [(0, 0.3), (0.3, 0), (0.3, 0.3)])
def test_logs_of_one_black_box_all_count(explores, caplog):
    worlds = World(0), World(1)
    lists = (NBest(each.features, model_score=each.scores) for each in worlds)
    with caplog.at_level("INFO", "skcfl"):
        DoublyControlledPolicy().fit(merge_logs(list(map(World.log, worlds, lists, explores))))
    assert "left out" not in caplog.text


def test_better_ratings_under_a_shipped_policy_are_no_new_judge(caplog):
    def log(world):
        return world.log(NBest(world.features, model_score=world.scores), 0.0)

    first, later = log(World(0)), log(World(1))
    shipped = np.where(ROWS % 10, later.chosen, 0)
    second = BanditLog(later.lists, later.chosen, later.reward + 0.5, [0.9] * N, best=shipped)
    with caplog.at_level("INFO", "skcfl"):
        DoublyControlledPolicy().fit(merge_logs([first, second]))
    assert "left out" not in caplog.text


@pytest.mark.parametrize("name", ["moses.ini", "weights.dense"])
def test_a_decoders_file_takes_no_correction(name, tmp_path):
    with pytest.raises(InputError, match=r"live:pick.*--without-live"):
        write_weights({"LM0": 0.5, "live:pick": 1.0}, tmp_path / name)
    assert not (tmp_path / name).exists()


def test_a_kept_policy_that_cannot_be_served_is_not_written(skcfl_command, tmp_path):
    world = World()
    lists = NBest(world.features, live=np.zeros(N, int))
    logs = BanditLog(lists, world.picks, np.ones(N), best=world.picks)
    write_nbest(lists, tmp_path / "lists.csv")
    write_log(logs, tmp_path / "log.csv")
    result = skcfl_command(
        "learn", tmp_path / "lists.csv", tmp_path / "log.csv", "-o", tmp_path / "new.json"
    )
    assert result.exit_code == 2 and "Go on serving the policy that was shipped" in result.stderr
    assert not (tmp_path / "new.json").exists()
