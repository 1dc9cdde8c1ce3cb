"""Intervals and verdicts claim what the log can show, and no more."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

from benchmarks.coverage import coverage
from benchmarks.rated_sets import TALKS, read_rated
from skcfl import BanditLog, NBest, evaluate
from skcfl.evaluation import Estimate


def pairs(n_rows):
    return np.tile([[1.0], [0.0]], (n_rows, 1, 1))


def width(estimate):
    return estimate.high - estimate.low


@pytest.mark.parametrize(
    ("weights", "verdict", "truth"),
    [([1, 0], "better", 0.3), ([-1, 0], "worse", -0.3), ([0, 1], "cannot tell", 0)],
)
def test_verdict(uniform_log, weights, verdict, truth):
    report = evaluate(weights, uniform_log())
    assert (report.verdict, report.identified, report.bounds) == (verdict, True, None)
    assert report.difference.low < truth < report.difference.high


def test_intervals_cover_skewed_rewards_without_being_vacuous():
    generator = np.random.default_rng(0)
    covered, widths, errors = [], [], []
    for _ in range(150):
        chosen = generator.integers(2, size=120)
        logs = BanditLog(pairs(120), chosen, -generator.gamma(0.3, size=120), [0.5] * 120)
        report = evaluate([1], logs, reward_model=None)
        covered.append([report.value.low < -0.3 < report.value.high, report.verdict != "better"])
        widths.append(width(report.value))
        errors.append(report.value.value + 0.3)
    assert (np.mean(covered, axis=0) >= [0.92, 0.95]).all()
    assert np.mean(widths) < 1.4 * 3.92 * np.std(errors)


def test_intervals_cover_human_scores(real_data):
    found = coverage(read_rated(real_data, TALKS).with_features(), 1.0, n_logs=24, seed=100)
    value, difference, _, width, peers_width, _ = found
    assert min(value, difference) >= 0.85
    assert width < peers_width


def test_repeating_rows_does_not_narrow_the_interval(uniform_log):
    logs = uniform_log(200)
    once = evaluate([1, 0], logs, reward_model=None)
    often = evaluate([1, 0], logs[np.tile(np.arange(200), 9)], reward_model=None)
    assert width(often.difference) == pytest.approx(width(once.difference))


def test_the_interval_narrows_when_inputs_outnumber_buckets(uniform_log):
    logs = uniform_log(40_000)
    report = evaluate([1, 0], logs, estimator="ips+r", reward_model=None)
    matched = logs.reward[np.array(list(logs))[:, :, 0].argmax(axis=1) == logs.chosen]
    assert width(report.value) == pytest.approx(3.92 * stats.sem(matched), rel=0.1)


def test_the_difference_is_paired(uniform_log):
    report = evaluate([0.1, 0], uniform_log(), mode="softmax", alpha=1, reward_model=None)
    assert width(report.difference) < width(report.logger) / 4


@pytest.mark.parametrize("propensity", [None, [0.5] * 20])
def test_no_thumb_up_is_not_certainty(propensity):
    report = evaluate([1], BanditLog(pairs(20), np.arange(20) % 2, [0] * 20, propensity))
    assert (report.verdict, report.reward_range_source) == ("cannot tell", "assumed")
    for estimate in [report.logger, *report.estimates.values()]:
        assert estimate.low == 0
        assert estimate.high > 0.08
    assert report.difference.low < 0 < report.difference.high


def test_rare_clicks_that_miss_a_small_group_prove_nothing():
    explores = np.arange(200) >= 180
    logs = BanditLog(pairs(200), explores, np.arange(200) < 10, np.where(explores, 0.1, 0.9))
    assert evaluate([1], logs, reward_model=None).verdict == "cannot tell"


@pytest.mark.parametrize("n_inputs", [1, 6])
def test_few_inputs_give_no_verdict(n_inputs):
    chosen = np.arange(600) // 6 % 2
    logs = BanditLog(NBest(pairs(6))[np.arange(600) % n_inputs], chosen, 1 - chosen, [0.5] * 600)
    report = evaluate([1], logs, reward_model=None)
    assert report.verdict == "cannot tell"
    assert "same id" in report.reason


def test_the_direct_method_gives_no_verdict(uniform_log):
    report = evaluate([1, 0], uniform_log(), estimator="dm", reward_model=Ridge())
    assert report.difference.low > 0
    assert report.verdict == "cannot tell"


def test_the_bias_of_clipping_is_not_called_a_gain(uniform_log):
    logs = uniform_log()
    penalties = BanditLog(logs, logs.chosen, logs.reward - 2, logs.propensity)
    report = evaluate([0, 1], penalties, estimator="ips", clip=2, reward_model=None)
    assert report.estimates["ips"].low > report.logger.high
    assert report.verdict == "cannot tell"


def test_wrong_propensities_are_noticed(uniform_log):
    logs = uniform_log()
    report = evaluate([1, 0], BanditLog(logs, logs.chosen, logs.reward, logs.propensity / 3))
    assert (report.verdict, report.identified) == ("cannot tell", False)
    assert "cannot be true" in report.reason


@pytest.mark.parametrize("unexplored_propensity", [1, 0.999])
def test_inputs_that_were_not_explored_could_hide_any_reward(unexplored_propensity):
    """The policy wins where the logger explored, which is in a third of the rows."""
    explored = np.arange(3000) < 1000
    chosen = np.where(explored, np.arange(3000) % 2, 1)
    reward = np.where(explored, 1 - chosen, 0.8)
    logs = BanditLog(pairs(3000), chosen, reward, np.where(explored, 0.5, unexplored_propensity))
    report = evaluate([1], logs, reward_model=None)
    assert report.value.value == pytest.approx(1)
    assert (report.verdict, report.identified) == ("cannot tell", False)


def test_one_certain_row_does_not_spoil_a_log(uniform_log):
    logs = uniform_log()
    logs.propensity[:3] = 1
    report = evaluate([1, 0], logs, reward_model=None)
    assert (report.verdict, report.identified) == ("better", True)


def test_a_deterministic_log_gives_bounds_and_an_extrapolation(deterministic_log):
    logs = deterministic_log
    report = evaluate([1, 0], logs, reward_model=Ridge())
    features = np.array(list(logs))
    kept = features[:, :, 0].argmax(axis=1) == logs.chosen
    seen = np.mean(kept * logs.reward)
    assert report.bounds == pytest.approx((seen, seen + np.mean(~kept)))
    assert report.value.low < report.bounds[0] < report.bounds[1] < report.value.high
    assert report.value.value == pytest.approx(features[:, :, 0].max(axis=1).mean(), abs=0.03)
    assert report.difference.low < 0 < report.difference.value < report.difference.high
    assert (report.verdict, report.identified) == ("cannot tell", False)
    assert "extrapolat" in str(report)


@pytest.mark.parametrize("propensity", [None, [1] * 30, [0.9] * 30])
@pytest.mark.parametrize("estimator", ["auto", "self-normalised"])
def test_no_support(propensity, estimator):
    logs = BanditLog(pairs(30), [1] * 30, 2 + np.arange(30) % 3, propensity, reward_range=(1, 5))
    if estimator != "auto":
        estimator = "ips+r" if propensity == [0.9] * 30 else "dpm+r"
    report = evaluate([1], logs, estimator=estimator)
    assert (report.diagnostics.support, report.bounds) == (0, (1, 5))
    assert (report.verdict, report.identified) == ("cannot tell", False)
    assert 2 <= report.value.value <= 4
    assert {(each.low, each.high) for each in report.estimates.values()} == {(1, 5)}
    assert "NaN" not in report.to_json()


def test_the_loggers_own_picks_are_identified(deterministic_log):
    report = evaluate([0, 1], deterministic_log)
    assert (report.verdict, report.identified) == ("cannot tell", True)
    assert report.difference == Estimate(0, 0, 0)
    assert report.value.value == pytest.approx(deterministic_log.reward.mean())
    assert "extrapolat" not in str(report)


@pytest.mark.parametrize(
    ("features", "texts", "changed"),
    [
        ([1, 1, 0], ["a", "a", "b"], 0),
        ([2, 1, 0], ["a", "a", "b"], 0),  # another derivation of the same output
        ([1, 1, 0], ["a", "a", "a"], 0),
        ([2, 1, 0], ["-", "-", "-"], 1),  # a placeholder
        ([1, 1, 0], ["a", "c", "b"], 1),
        ([1, 1, 0], None, 1),
    ],
)
def test_a_duplicate_is_no_change(features, texts, changed):
    lists = NBest([np.reshape(features, (3, 1))] * 12, texts=texts and [texts] * 12)
    report = evaluate([1], BanditLog(lists, [1] * 12, np.arange(12)), reward_model=None)
    assert (report.diagnostics.changed, report.identified) == (changed, not changed)


def test_a_sampled_duplicate_is_not_counted_twice():
    lists = NBest(np.ones((30, 3, 1)), texts=[["a", "a", "b"]] * 30)
    logs = BanditLog(lists, np.arange(30) % 3, np.arange(30), [1 / 3] * 30)
    facts = evaluate([1], logs, reward_model=None).diagnostics
    assert (facts.mean_weight, facts.changed) == pytest.approx((1, 1 / 3))
