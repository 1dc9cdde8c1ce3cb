"""Baselines, merged logs, daily looks and selective ratings: when to ship."""

import re

import numpy as np
import pytest

from benchmarks.planted import rated
from skcfl import BanditLog, InputError, NBest, evaluate
from skcfl.data.log import Shown
from skcfl.evaluation import Estimate, rating_weights
from skcfl.io import merge_logs

QUALITY = np.array([0.3, 0.45, 0.6, 0.72])
A, B, C, D = np.eye(4)


def log_of(chances, n_rows, seed=0, **options):
    """Four systems, of which the logger shows each with its chance."""
    generator = np.random.default_rng(seed)
    ids = generator.integers(2**62, size=n_rows)
    lists = NBest(np.tile(np.eye(4), (n_rows, 1, 1)), systems=[list("abcd")] * n_rows, ids=ids)
    chosen = generator.choice(4, n_rows, p=chances)
    reward = generator.random(n_rows) < QUALITY[chosen]
    return BanditLog(lists, chosen, reward, np.array(chances)[chosen], **options)


def judged(policy, logs, **options):
    return evaluate(policy, logs, reward_model=None, **options)


def width(estimate):
    return estimate.high - estimate.low


@pytest.fixture(scope="module")
def uniform():
    return log_of([0.25] * 4, 3000)


def test_beating_the_logger_is_not_beating_what_is_live(uniform):
    assert judged(C, uniform).verdict == "better"
    report = judged(C, uniform, baseline=D)
    assert report.verdict == "worse"
    assert report.difference.low < -0.12 < report.difference.high
    assert report.baseline.value == pytest.approx(judged(D, uniform).value.value)
    assert report.logger.value == pytest.approx(uniform.reward.mean())
    assert "baseline" in str(report)


def test_what_two_policies_share_adds_no_noise(uniform):
    mostly_d = np.where(np.arange(3000)[:, None] % 10, D, A)
    report = judged(mostly_d, uniform, baseline=D)
    assert report.verdict == "worse"
    assert width(report.difference) < width(report.value) / 2
    same = judged(D, uniform, baseline=2 * D)
    assert (same.verdict, same.difference) == ("cannot tell", Estimate(0, 0, 0))


@pytest.mark.parametrize("chances", [[0, 0, 0, 1.0], [0, 0, 0.5, 0.5]])
@pytest.mark.parametrize(("policy", "baseline"), [(D, A), (A, D), (A, B)])
def test_a_side_that_was_never_shown_could_earn_anything(chances, policy, baseline):
    report = judged(policy, log_of(chances, 500), baseline=baseline)
    assert (report.verdict, report.identified) == ("cannot tell", False)
    assert width(report.difference) > 0.99


def test_two_sides_that_leave_the_log_in_the_same_rows_do_not_cancel():
    logs, leaves = log_of([0, 0, 0.5, 0.5], 3000), np.arange(3000)[:, None] % 2
    report = judged(np.where(leaves, A, D), logs, baseline=np.where(leaves, B, C))
    assert (report.verdict, report.identified) == ("cannot tell", False)


def test_a_logger_that_cannot_speak_for_the_policy_is_left_out(uniform):
    logs = merge_logs([uniform, log_of([0, 0, 0, 1.0], 5000, seed=1)])
    merged, alone = (judged(C, each, baseline=D) for each in (logs, uniform))
    assert merged.verdict == "worse"
    assert merged.difference.value == pytest.approx(alone.difference.value)


def test_a_merged_log_does_not_approve_what_loses_to_one_of_its_loggers(uniform):
    report = judged(C, merge_logs([uniform, log_of([0.01, 0.01, 0.01, 0.97], 2000, seed=1)]))
    assert report.difference.low > 0
    assert report.verdict == "cannot tell"
    assert "logger 1 earned 0.69" in report.reason


def test_a_logger_that_seldom_explores_does_not_drown_one_that_does(uniform):
    logs = merge_logs([uniform, log_of([0.01, 0.01, 0.01, 0.97], 6000, seed=1)])
    pooled = BanditLog(logs, logs.chosen, logs.reward, logs.propensity)
    assert width(judged(C, logs).value) < width(judged(C, pooled).value) / 2
    assert judged(C, logs).value.low < 0.6 < judged(C, logs).value.high


def test_users_are_resampled_whole():
    logs, user = log_of([0.25] * 4, 3000), np.arange(3000) % 30
    parts = logs, logs.chosen, user % 2, logs.propensity
    by_row, by_user = judged(D, BanditLog(*parts)), judged(D, BanditLog(*parts, user=user))
    assert by_user.diagnostics.n_inputs == 30
    assert width(by_user.value) > 4 * width(by_row.value)


def test_daily_looks_need_the_sequential_mode():
    """The rewards are noise, so each verdict is false."""
    ever = np.zeros(2)
    for seed in range(25):
        logs = log_of([0.25] * 4, 900, seed)
        logs.reward = np.random.default_rng(seed + 99).normal(size=900)
        for day in (60, 120, 250, 500, 900):
            if judged(A, logs[:day], baseline=B, confidence=0.8).verdict != "cannot tell":
                again = judged(A, logs[:day], baseline=B, confidence=0.8, sequential=True)
                ever += 1, again.verdict != "cannot tell"
    assert ever[0] >= 15
    assert ever[1] <= 5


def test_the_sequential_mode_still_finds_a_gain(uniform):
    report = judged(D, uniform, baseline=B, sequential=True)
    assert (report.verdict, report.sequential) == ("better", True)


def test_the_advice_on_how_many_ratings_is_the_textbook_size(uniform):
    report = judged(D, uniform[:300], baseline=C, confidence=0.99)
    assert report.verdict == "cannot tell"
    needed = 2 * 4 * 0.23 * ((2.576 + 0.84) / report.difference.value) ** 2
    assert 300 + report.ratings_needed == pytest.approx(needed, rel=0.2)
    tosses = re.search(r"([\d,]+) ratings with a coin toss", report.notes[0])[1]
    assert int(tosses.replace(",", "")) == pytest.approx(needed / 2, rel=0.2)
    assert judged(D, uniform, baseline=A).ratings_needed is None


def test_propensities_that_cannot_be_true_give_no_verdict():
    keeps = np.arange(200) % 2
    lists = NBest([[[1.0], [0.0]] if keep else [[0.0], [1.0]] for keep in keeps])
    report = judged([1], BanditLog(lists, [0] * 200, keeps, [0.5] * 200))
    assert (report.verdict, report.identified) == ("cannot tell", False)
    assert "cannot be true" in report.reason


@pytest.mark.parametrize("estimator", ["dr", "ips+r", "cdr"])
@pytest.mark.parametrize("option", ["shrinkage", "clip"])
def test_renormalising_does_not_undo_shrinkage(estimator, option):
    chosen = np.arange(200) % 2
    logs = BanditLog([[[0.0], [1.0]]] * 200, chosen, chosen, [0.5] * 200)
    report = judged([1], logs, estimator=estimator, **{option: 1e-9})
    assert (report.value.value, report.verdict) == (pytest.approx(0.5), "cannot tell")
    assert report.value.high == 1


def selectively_rated(chance):
    full = log_of([0.25] * 4, 20_000)
    is_rated = np.random.default_rng(1).random(len(full)) < chance(full)
    return rated(Shown(full, full.chosen, full.propensity), np.where(is_rated, full.reward, np.nan))


@pytest.mark.filterwarnings("error")
def test_ratings_missing_at_random_change_nothing():
    report = judged(D, selectively_rated(lambda logs: 0.2))
    assert report.verdict == "better"
    assert report.rated["system"] == pytest.approx(dict.fromkeys("abcd", 0.2), abs=0.02)


def test_rating_by_what_was_shown_is_named_and_mended():
    logs = selectively_rated(lambda logs: np.array([0.1, 0.6, 0.1, 0.3])[logs.chosen])
    report = judged(D, logs)
    assert report.verdict == "cannot tell"
    assert re.search(r"on the system.* to 6\d.\d% \(b\).*--correct-unrated", report.reason)
    mended = judged(D, logs, correct_unrated="shown")
    assert mended.verdict == "better"
    assert mended.logger.low < QUALITY.mean() < mended.logger.high
    shares = np.bincount(logs.chosen, rating_weights(logs)) / len(logs)
    assert shares == pytest.approx([0.25] * 4, abs=0.01)
    with pytest.raises(InputError, match="reward alone cannot explain"):
        rating_weights(logs, by="reward")


def test_rating_by_the_reward_gives_no_confident_value_and_can_be_mended():
    logs = selectively_rated(lambda logs: np.where(logs.reward, 0.1, 0.5))
    report = judged(D, logs)
    assert "depends on the system" in report.reason
    assert report.value.value < 0.4 < 0.72 < report.value.high
    assert not report.identified
    mended = judged(D, logs, correct_unrated="reward").value
    assert 0.55 < mended.low < 0.72 < mended.high < 0.85


def test_a_correction_needs_the_unrated_rows(uniform):
    with pytest.raises(InputError, match="blank reward"):
        judged(D, uniform, correct_unrated="shown")
