"""The verdict on a fit, from the rows that it held out: for a team that has only one log."""

from dataclasses import dataclass

import numpy as np

from skcfl.data.log import BanditLog, explored, is_newest, is_randomized
from skcfl.data.pages import rows_per_impression, size_of
from skcfl.data.shards import as_shards
from skcfl.data.splits import prompt_groups
from skcfl.evaluation import report
from skcfl.evaluation.costs import is_cheaper
from skcfl.evaluation.gain import ENOUGH_INPUTS, Gain, Verdict, unit_of
from skcfl.evaluation.selection import shows_live
from skcfl.evaluation.unrated import selective_rating
from skcfl.evaluation.verdict import TOLERATED_MASS, doubt_about, why_too_few, why_untried


@dataclass(frozen=True)
class HeldOutReport:
    """Whether to ship a fit. Print it. The attributes are those of a `Report`."""

    verdict: Verdict
    passed: bool
    difference: report.Estimate
    identified: bool
    baseline_source: str
    reason: str
    advice: str
    unit: str
    price: float | None = None
    baseline_price: float | None = None
    margin: float | None = None

    def summary(self, policy_name: str = "the policy") -> str:
        """What printing gives, with a name of your choice."""
        old = report.BASELINES[self.baseline_source]
        lines = [
            report.decision_line(self.verdict, policy_name, old, self.margin),
            report.gain_line(self.difference, self.identified, self.unit),
            report.cost_line(self.price, self.baseline_price),
            self.reason,
            report.next_line(self.verdict, self.passed, report.BASELINES["live"], self.advice),
        ]
        return report.paragraphs(lines)

    def __repr__(self) -> str:
        return self.summary()


def held_out_report(
    gain: Gain,
    logs: BanditLog,
    *,
    corrected: bool = False,
    prices: tuple[float, float] | None = None,
    margin: float | None = None,
) -> HeldOutReport:
    """Turn a learner's ``held_out_gain_`` into a verdict, with the checks that `evaluate` makes.

    Parameters
    ----------
    gain : Gain
    logs : BanditLog
        The log that the learner was fitted on.
    corrected : bool, default=False
        Whether the fit got `rating_weights`. If not, selective rating rules a verdict out.
    prices : (float, float), optional
        The mean price of the policy and of the live system, as in ``PricedPolicy.prices_``.
    margin : float, optional
        A cheaper policy is "good enough" if it is shown to lose less mean reward than this.

    Returns
    -------
    HeldOutReport
    """
    obstacle = doubt_about(as_shards(logs), None if corrected else selective_rating(logs))
    untried, advice = None, ""
    if gain.unknown > TOLERATED_MASS * explored(logs):
        untried, advice = why_untried(gain.unknown, explored(logs)), report.HOW_TO_EXPLORE
    identified = not (obstacle or untried)
    if not gain.n_inputs:
        obstacle = obstacle or "The fits pick as the live system does, so there is no difference."
    elif gain.n_inputs < ENOUGH_INPUTS:
        obstacle = obstacle or why_too_few(gain.n_inputs)
    elif identified:
        advice = "More ratings may tell, above all from requests that explore."
    price, baseline_price = prices or (None, None)
    allowed = (margin or 0) * bool(prices and is_cheaper(*prices))
    verdict = gain.verdict(allowed) if explored(logs) and not obstacle else "cannot tell"

    basis = (
        f"Based on {size_of(logs)} of {len(np.unique(prompt_groups(logs))):,} inputs, each "
        "judged by a fit that had not seen it."
    )
    span = float(np.ptp(logs.reward_range)) * rows_per_impression(logs)
    is_live = is_randomized(logs) or shows_live(logs[is_newest(logs)])
    return HeldOutReport(
        verdict=verdict,
        passed=verdict in ("better", "good enough") and is_live,
        difference=report.Estimate(gain.value, max(gain.low, -span), min(gain.high, span)),
        identified=identified,
        baseline_source="live" if is_live else "logger",
        reason=" ".join(filter(None, [basis, obstacle or untried])),
        advice=advice,
        unit=unit_of(logs),
        price=price,
        baseline_price=baseline_price,
        margin=margin,
    )
