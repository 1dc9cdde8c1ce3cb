import numpy as np
import pytest
from scipy import stats

from skcfl import BanditLog
from skcfl.evaluation import Gain, gain_of_picks, measure_gain


def test_independent_rows_give_students_interval():
    gains = np.random.default_rng(0).normal(0.3, size=30)
    gain = measure_gain(gains, np.arange(30))
    assert (gain.low, gain.high) == pytest.approx(stats.ttest_1samp(gains, 0).confidence_interval())


def test_copies_of_an_input_add_no_evidence():
    gains = np.random.default_rng(0).normal(size=20)
    once = measure_gain(gains, np.arange(20))
    often = measure_gain(np.tile(gains, 9), np.tile(np.arange(20), 9))
    assert vars(often) == pytest.approx(vars(once))


def test_a_weight_counts_as_copies_do():
    generator = np.random.default_rng(0)
    gains, weights, groups = generator.normal(size=40), generator.integers(4, size=40), np.r_[:40]
    copied = measure_gain(np.repeat(gains, weights), np.repeat(groups, weights))
    assert vars(measure_gain(gains, groups, weights)) == pytest.approx(vars(copied))


@pytest.mark.parametrize(
    ("low", "high", "margin", "verdict"),
    [
        (0.1, 0.2, 0, "better"),
        (0, 0.2, 0, "cannot tell"),
        (-0.1, -0.05, 0, "worse"),
        (-0.1, -0.05, 0.2, "good enough"),
        (-0.3, 0.05, 0.2, "cannot tell"),
    ],
)
def test_verdicts(low, high, margin, verdict):
    assert Gain((low + high) / 2, 0.1, low, high, 100).verdict(margin) == verdict


@pytest.mark.parametrize("groups", [np.zeros(90), np.arange(90) % 9])
def test_a_few_inputs_give_no_verdict(groups):
    assert measure_gain(np.ones(90), groups).verdict() == "cannot tell"


@pytest.mark.parametrize("epsilon", [0.02, 0.1, 1])
def test_a_rare_bad_rating_seldom_lets_an_equal_policy_pass(epsilon):
    generator, n_rows, passed = np.random.default_rng(0), 600, []
    lists, old = np.zeros((n_rows, 4, 1)), np.zeros(n_rows, int)
    for _ in range(200):
        chosen = generator.integers(4, size=n_rows) * (generator.random(n_rows) < epsilon)
        propensity = epsilon / 4 + (1 - epsilon) * (chosen == 0)
        logs = BanditLog(lists, chosen, generator.random(n_rows) < 0.9, propensity)
        gain = gain_of_picks(logs, old + 1, old, lambda picks: 0.9 + 0.02 * (picks == 1))
        passed.append(gain.verdict() == "better")
    assert np.mean(passed) <= 0.05


def test_the_gain_of_picks_is_right_under_a_wrong_reward_model():
    generator = np.random.default_rng(0)
    chosen, old = generator.integers(2, size=4000), np.zeros(4000, int)
    reward = generator.random(4000) < 0.4 + 0.2 * chosen
    logs = BanditLog(np.zeros((4000, 2, 1)), chosen, reward, np.full(4000, 0.5))
    gain = gain_of_picks(logs, old + 1, old, lambda picks: 0.6 - 0.1 * picks)
    assert 0.15 < gain.low < 0.2 < gain.high < 0.27
