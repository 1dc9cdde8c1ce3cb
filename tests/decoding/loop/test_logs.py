import numpy as np
import pytest
import sacrebleu
from sklearn.linear_model import Ridge

from skcfl import (
    BanditLog,
    DoublyControlledPolicy,
    DPMRegressor,
    InputError,
    NBest,
    NoImprovementWarning,
    with_references,
)
from skcfl.datasets import simulate_log
from skcfl.decoding import DecoderError, decode_loop
from skcfl.decoding.loop import from_log
from tests.decoding.learners import Scripted
from tests.decoding.toys import NAMES, START, Toy, corpus

SOURCES, REFERENCES = corpus(300)
GOOD = {"lm": 1.0, "tm": 0.5, "lex": 0.4}


def log_of(decoder=None, n_best=20, **options):
    lists = with_references((decoder or Toy()).decode(SOURCES, START, n_best), REFERENCES)
    return simulate_log(lists, random_state=0, **options)


def run(learner, logs, decoder=None, **options):
    return decode_loop(learner, decoder or Toy(), logs, **{"n_best": 20, "timeout": None} | options)


def decoded_bleu(weights, decoder=None):
    outputs = (decoder or Toy()).decode(SOURCES, weights, 1).texts_at([0] * len(SOURCES))
    return sacrebleu.corpus_bleu(outputs, [REFERENCES]).score


class WithJunk(Toy):
    """Adds a candidate that is far out in ``tm``, and that the logger's lists never hold."""

    def decode(self, sources, weights, n_best):
        lists, vector = super().decode(sources, weights, n_best), [weights[name] for name in NAMES]
        rows, texts = [], []
        for features, candidates in zip(lists, lists.texts, strict=True):
            features = np.vstack([features, features[0] + [-40, 40, 0]])
            order = np.argsort(-features @ vector, kind="stable")[:n_best]
            rows.append(features[order])
            texts.append([[*candidates, "junk"][at] for at in order])
        return NBest(rows, texts=texts, sources=sources, feature_names=NAMES)


@pytest.mark.parametrize(
    ("learner", "alpha"), [(DoublyControlledPolicy(), None), (DPMRegressor(), 2)], ids=["dc", "dpm"]
)
def test_a_log_improves_what_the_decoder_produces(learner, alpha):
    result = run(learner, log_of(alpha=alpha), max_rounds=3)
    assert result.rounds[0].weights == pytest.approx(START)
    assert decoded_bleu(result.weights) > decoded_bleu(START) + 3


@pytest.mark.filterwarnings("ignore::skcfl.NoImprovementWarning")
@pytest.mark.parametrize("alpha", [None, 1])
def test_on_the_logged_lists_the_judge_is_that_of_score(alpha):
    class Reranker(Toy):
        def decode(self, sources, weights, n_best):
            lists = super().decode(sources, START, n_best)
            orders = [np.argsort(-rows @ [weights[name] for name in NAMES]) for rows in lists]
            rows = [each[order] for each, order in zip(lists, orders, strict=True)]
            texts = [
                [each[at] for at in order] for each, order in zip(lists.texts, orders, strict=True)
            ]
            return NBest(rows, texts=texts, feature_names=NAMES)

    logs = log_of(alpha=alpha, n_ratings=2)
    scorer = DPMRegressor(max_epochs=1).fit(logs)
    for each in run(Scripted(GOOD), logs, Reranker(), max_rounds=1).rounds:
        scorer.coef_ = np.array([each.weights[name] for name in NAMES])
        assert each.score == pytest.approx(scorer.score(logs))


def test_an_outputs_value_does_not_depend_on_the_list_that_it_came_in():
    short, long = (run(Scripted(GOOD), log_of(), n_best=n, max_rounds=1) for n in (2, 50))
    assert short.rounds[1].score == long.rounds[1].score != short.rounds[0].score


def test_output_beyond_the_log_is_distrusted_and_the_loop_backs_off():
    decoder, pools = WithJunk(), []
    learner = Scripted({"lm": 0.3, "tm": 0.8, "lex": 0.5}, lambda logs, _: pools.append(logs))
    result = run(learner, log_of(decoder), decoder, weights=START, max_rounds=3)
    first = result.rounds[1]
    assert (decoded_bleu(first.weights, decoder), first.outside, first.trusted) == (0, 1, False)
    assert (first.new_candidates, result.rounds[2].step) == (0, 0.5)
    assert decoded_bleu(result.weights, decoder) > decoded_bleu(START, decoder) + 3


def test_a_little_junk_counts_against_a_round():
    class Seldom(Toy):
        def decode(self, sources, weights, n_best):
            lists, junk = (each.decode(sources, weights, n_best) for each in (Toy(), WithJunk()))
            picked = [junk if source.endswith("0") else lists for source in sources]
            rows = [each[at] for at, each in enumerate(picked)]
            texts = [each[at : at + 1].texts[0] for at, each in enumerate(picked)]
            return NBest(rows, texts=texts, feature_names=NAMES)

    learner, logs = Scripted({"lm": 0.5, "tm": 0.55, "lex": 0.1}), log_of(n_best=200)
    clean, mixed = (run(learner, logs, each, max_rounds=1).rounds[1] for each in (Toy(), Seldom()))
    assert mixed.trusted and mixed.outside == pytest.approx(clean.outside + 0.1, abs=0.02)
    assert mixed.score < clean.score - 0.01


@pytest.mark.filterwarnings("ignore::skcfl.NoImprovementWarning")
def test_shuffled_rewards_seldom_move_the_weights():
    logs = log_of()
    shuffles = [np.random.default_rng(seed).permutation(logs.reward) for seed in range(10)]
    options = {"reward_model": Ridge(), "weights": START}
    results = [
        run(Scripted(GOOD), BanditLog(logs.lists, logs.chosen, each), max_rounds=1, **options)
        for each in shuffles
    ]
    assert any(each.rounds[1].score > each.score for each in results)
    assert sum(each.best_round > 0 for each in results) <= 2


def test_two_rounds_without_a_further_gain_end_the_loop():
    proposals = iter([GOOD, START | {"tm": -1}, START | {"tm": -2}])

    class Fickle(Scripted):
        def fit(self, X, y=None):
            self.proposal = next(proposals)
            return super().fit(X)

    result = run(Fickle(), log_of(), weights=START)
    assert (len(result.rounds), result.best_round, result.stop_reason) == (4, 1, "no_trusted_gain")


def test_when_no_step_helps_the_start_is_kept():
    with pytest.warns(NoImprovementWarning, match="support no further change"):
        result = run(Scripted({"lm": 1, "tm": -2, "lex": -2}), log_of(), weights=START)
    assert [each.step for each in result.rounds] == [0, 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16]
    assert (result.weights, result.stop_reason) == (START, "no_trusted_gain")


def test_the_learners_reason_for_keeping_the_start_is_passed_on():
    logs = BanditLog(log_of().lists, [0] * 300, [1] * 300)
    with pytest.warns(NoImprovementWarning, match="The learner said: .*every reward is 1"):
        run(DoublyControlledPolicy(), logs)


@pytest.mark.parametrize("as_sparse", [False, True])
def test_the_pool_is_capped_and_carries_the_logged_output(monkeypatch, as_sparse):
    monkeypatch.setattr(from_log, "MAX_CANDIDATES", 25)
    fits = []
    logs = log_of(Toy(as_sparse), alpha=1, n_ratings=2)
    learner = Scripted(GOOD, lambda *arguments: fits.append(arguments))
    result = run(learner, logs, Toy(as_sparse), weights=START, n_best=40, max_rounds=2)
    pool, start = fits[-1]
    shown = logs.texts_at(logs.chosen)
    latest = Toy().decode(logs.sources, result.rounds[1].weights, 40).texts
    assert sum(text not in texts for text, texts in zip(shown, latest, strict=True)) > 50
    assert pool.texts_at(pool.chosen) == shown
    assert {len(set(texts)) for texts in pool.texts} == set(pool.sizes) == {25}
    assert all(texts[0] in kept for texts, kept in zip(latest, pool.texts, strict=True))
    assert (pool.reward == logs.reward).all() and (pool.propensity == logs.propensity).all()
    assert (pool.ids == logs.ids).all()
    assert start.tolist() == list(START.values())


def test_a_log_needs_sources():
    lists = Toy().decode(SOURCES, START, 3)
    bare = NBest(list(lists), texts=lists.texts, feature_names=NAMES)
    with pytest.raises(InputError, match="need their sources"):
        run(Scripted(GOOD), BanditLog(bare, [0] * 300, range(300)), weights=START)


def test_a_decoder_with_other_features_is_named():
    class Renamed(Toy):
        def decode(self, *arguments):
            lists = super().decode(*arguments)
            return NBest(list(lists), texts=lists.texts, feature_names=["lm", "tm", "LEX"])

    with pytest.raises(DecoderError, match=r"Renamed gives other .* Missing: lex. New: LEX"):
        run(Scripted(GOOD), log_of(), Renamed())


def test_times_and_users_reach_the_learner():
    logs, when = log_of(n_best=5), np.arange(len(SOURCES))
    logs = BanditLog(logs, logs.chosen, logs.reward, time=when, user=when // 3)
    task = from_log.LogTask(logs, Ridge(), 0, None)
    assert task.absorb(Toy().decode(SOURCES, GOOD, 5), GOOD) > 0
    assert task.pool.time.tolist() == when.tolist()
    assert len(set(task.pool.groups)) == len(SOURCES) / 3
    assert task.pool.texts_at(task.pool.chosen) == logs.texts_at(logs.chosen)


def test_a_log_whose_picks_no_weights_make_needs_a_start():
    logs = log_of()
    picks = np.random.default_rng(0).integers(logs.sizes)
    with pytest.raises(InputError, match=r"No weights were found.*--init"):
        run(DoublyControlledPolicy(), BanditLog(logs.lists, picks, logs.reward))
