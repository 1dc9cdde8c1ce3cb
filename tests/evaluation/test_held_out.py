"""The verdict from one log, where each fold's picks were learned from the other folds."""

import numpy as np
import pytest

from benchmarks.planted import rated
from skcfl import BanditLog, NBest, evaluate
from skcfl.data.log import Shown
from skcfl.evaluation import gain_of_picks, held_out_report

N_ROWS = 3000
FIRST = np.zeros(N_ROWS, int)


def log_of(chances=(0.6, 0.2, 0.2), live=FIRST):
    generator = np.random.default_rng(0)
    chosen = generator.choice(3, N_ROWS, p=chances)
    reward = generator.random(N_ROWS) < np.array([0.5, 0.7, 0.3])[chosen]
    lists = NBest(systems=[list("abc")] * N_ROWS, live=live)
    return BanditLog(lists, chosen, reward, np.array(chances)[chosen])


def gain_of(position, logs, old=0, **options):
    rows = np.zeros(len(logs), int)
    old = None if old is None else rows + old
    return gain_of_picks(logs, rows + position, old, lambda picks: rows + 0.5, **options)


def test_luck_that_the_folds_share_seldom_passes():
    """Twelve systems are equally good, and each fold gets the one that did best in the others."""
    generator, passed = np.random.default_rng(0), []
    lists, fold, old = NBest(np.zeros((1200, 12, 1))), np.arange(1200) % 5, np.zeros(1200, int)
    chances = np.r_[0.45, [0.05] * 11]
    for _ in range(400):
        chosen, reward = generator.choice(12, 1200, p=chances), generator.normal(size=1200)
        sums = np.bincount(12 * fold + chosen, reward, 60).reshape(5, 12)[:, 1:]
        new = 1 + (sums.sum(axis=0) - sums).argmax(axis=1)[fold]
        logs = BanditLog(lists, chosen, reward, chances[chosen])
        gains = [gain_of_picks(logs, new, old, np.zeros_like, from_folds=f) for f in (True, False)]
        passed.append([gain.verdict() == "better" for gain in gains])
    allowed_for, ignored = np.mean(passed, axis=0)
    assert allowed_for <= 0.03 < 0.05 < ignored


@pytest.mark.parametrize(("old", "baseline"), [(0, None), (None, "logger")])
def test_it_is_the_test_that_evaluate_makes(old, baseline):
    logs = log_of()
    gain = gain_of(1, logs, old, from_folds=False)
    options = {"estimator": "plain-dr", "reward_model": np.full((N_ROWS, 3), 0.5)}
    gap = evaluate({"text.system:b": 1}, logs, baseline=baseline, **options).difference
    assert (gain.low, gain.high) == pytest.approx((gap.low, gap.high), abs=0.002)


@pytest.mark.parametrize(
    ("position", "verdict", "words"),
    [(1, "better", "ship it"), (2, "worse", "keep what is live"), (0, "cannot tell", "no differ")],
)
def test_verdicts(position, verdict, words):
    report = held_out_report(gain_of(position, log_of()), log_of())
    assert (report.verdict, report.passed) == (verdict, verdict == "better")
    assert words in " ".join(report.summary("new.json").split())


def test_beating_a_logger_that_hides_what_is_live_does_not_pass():
    logs = log_of(live=None)
    report = held_out_report(gain_of(1, logs, None), logs)
    assert (report.verdict, report.passed, report.baseline_source) == ("better", False, "logger")


@pytest.mark.parametrize("chances", [(1.0, 0, 0), (0.7, 0, 0.3)])
def test_the_reward_models_opinion_of_an_untried_pick_is_no_verdict(chances):
    logs = log_of(chances)
    gain = gain_of_picks(logs, FIRST + 1, FIRST, lambda picks: 0.5 + 0.4 * (picks == 1))
    report = held_out_report(gain, logs)
    assert gain.value > 10 * gain.error
    assert (gain.verdict(), report.verdict, report.identified) == ("cannot tell",) * 2 + (False,)
    assert "Sampler" in str(report)


def test_a_log_that_cannot_be_trusted_gives_no_verdict():
    full = log_of()
    wrong = BanditLog(full.lists, full.chosen, full.reward, full.propensity / 2)
    is_rated = np.random.default_rng(1).random(N_ROWS) < np.array([0.3, 0.9, 0.5])[full.chosen]
    shown = Shown(full.lists, full.chosen, full.propensity)
    selective = rated(shown, np.where(is_rated, full.reward, np.nan))
    for logs, cause in (wrong, "cannot be true"), (selective, "--correct-unrated"):
        report = held_out_report(gain_of(1, full), logs)
        assert (report.verdict, report.passed) == ("cannot tell", False)
        assert cause in report.reason
    assert held_out_report(gain_of(1, full), selective, corrected=True).passed


def test_one_input_still_prints():
    logs = log_of()[[0] * 5]
    assert "cannot tell" in str(held_out_report(gain_of(1, logs), logs))
