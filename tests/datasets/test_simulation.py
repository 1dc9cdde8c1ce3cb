import pickle

import numpy as np
import pytest

from skcfl import InputError, NBest, read_log, read_nbest, with_references
from skcfl.data.nbest import storage
from skcfl.datasets import simulate_log

TEXTS = [["a b c d", "a b x y"], ["x", "e f", "e x"]]


def make_lists(metric="wer", model_score=([0, -1], [-801, -800, -2000])):
    features = [[[0], [1]], [[0], [1], [2]]]
    lists = NBest(features, texts=TEXTS, model_score=model_score, ids=["p", "q"])
    return with_references(lists, ["a b c d", "e f"], metric)


def test_a_deterministic_logger_shows_its_best():
    by_totals, by_weights = simulate_log(make_lists()), simulate_log(make_lists(), {"x0": 2})
    assert (by_totals.chosen.tolist(), by_totals.reward.tolist()) == ([0, 1], [0, 0])
    assert (by_weights.chosen.tolist(), by_weights.reward.tolist()) == ([1, 2], [-0.5, -0.5])
    assert by_weights.model_score[1].tolist() == [0, 2, 4]
    assert by_totals.propensity is None
    assert simulate_log(make_lists(model_score=None)).chosen.tolist() == [0, 0]


def test_propensities_are_the_frequencies_of_the_sampler():
    logs = simulate_log(make_lists(), alpha=2, n_ratings=20_000, random_state=0)
    for list_id, best in [("p", 0), ("q", 1)]:
        own = logs[logs.ids == list_id]
        assert len(own) == 20_000
        assert np.mean(own.chosen == best) == pytest.approx(0.881, abs=0.01)
        expected = np.where(own.chosen == best, 0.881, 0.119)
        np.testing.assert_allclose(own.propensity, expected, atol=1e-3)


def test_the_log_holds_nothing_of_the_references():
    pool, _ = storage(pickle.loads(pickle.dumps(simulate_log(make_lists(), n_rows=50))))
    assert (pool.statistics, pool.metric, len(pool)) == (None, None, 2)


def test_noise_and_stars():
    assert simulate_log(make_lists("bleu")).reward_range == (0, 1)
    assert simulate_log(make_lists(), [1], stars=True).reward.tolist() == [3, 3]
    noisy = simulate_log(make_lists(), n_rows=5000, noise=0.3, random_state=0)
    assert noisy.reward.std() == pytest.approx(0.3, abs=0.01)
    stars = simulate_log(make_lists(), [1], n_rows=500, noise=2, stars=True, random_state=0)
    assert set(stars.reward) == {1, 2, 3, 4, 5}


def test_a_seed_decides_the_log():
    a, b, c = (simulate_log(make_lists(), noise=1, random_state=s).reward for s in [1, 1, 2])
    assert a.tolist() == b.tolist() != c.tolist()


def test_a_generator_serves_as_the_seed():
    seeds = [np.random.default_rng(seed) for seed in (0, 0, 1)]
    a, b, c = (simulate_log(make_lists(), noise=1, random_state=seed).reward for seed in seeds)
    assert a.tolist() == b.tolist() != c.tolist()


@pytest.mark.parametrize(
    ("lists", "options", "message"),
    [
        (NBest([[[1]]]), {}, "these lists have none"),
        (make_lists(model_score=None), {"alpha": 1}, "logging system's weights"),
        (make_lists(), {"alpha": -1}, "alpha must be"),
        (make_lists(), {"noise": np.nan}, "noise must be"),
        (make_lists(), {"n_rows": 0}, "n_rows must be"),
        (make_lists(), {"n_rows": 5, "n_ratings": 2}, "not both"),
        (make_lists(), {"random_state": -1}, "random_state cannot be used"),
    ],
)
def test_refusals(lists, options, message):
    with pytest.raises(InputError, match=message):
        simulate_log(lists, **options)


def test_the_command_writes_a_table_that_joins(skcfl_command, tmp_path):
    nbest, reference, table = (tmp_path / name for name in ["nbest", "ref", "log.csv"])
    nbest.write_text("0 ||| =a b c ||| f= 0 ||| 0\n0 ||| x ||| f= -1 ||| -1\n")
    reference.write_text("=a b c\n")
    arguments = [
        "simulate",
        nbest,
        "--ref",
        reference,
        "--metric",
        "wer",
        "--alpha",
        2,
        "--ratings",
        50,
    ]
    result = skcfl_command(*arguments, "-o", table)
    assert "simulated" in result.stderr
    logs = read_log(table, read_nbest(nbest))
    assert set(zip(logs.chosen, logs.reward.round(6), logs.propensity.round(3), strict=True)) == {
        (0, 0, 0.881),
        (1, -1, 0.119),
    }
    assert skcfl_command(*arguments).stdout == table.read_text()
    assert skcfl_command("simulate", nbest, "--ref", reference, "--noise", -1).exit_code == 2
