"""What `evaluate` returns, and how it prints."""

import json
import math
import textwrap
from dataclasses import asdict, dataclass, replace
from typing import Any

from tabulate import tabulate

from skcfl.evaluation.gain import Verdict
from skcfl.exceptions import printable

WIDTH = 100
BASELINES = {"given": "the baseline", "live": "what is live", "logger": "the logger as it ran"}
HOW_TO_EXPLORE = "To find out, serve with a Sampler, which explores and logs its propensities."


@dataclass(frozen=True)
class Estimate:
    """A number and its interval, in the units of the reward.

    Attributes
    ----------
    value, low, high : float
        All finite. An extrapolated ``value`` may lie outside its interval.
    """

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Diagnostics:
    """How much the log has to say about the policy. Importance weights are taken unclipped.

    Attributes
    ----------
    n_rows, n_inputs : int
    effective_sample_size : float
        The number of equally weighted rows that would be as informative.
    effective_inputs : float
        The same, with all rows of one input counted as one.
    mean_weight, max_weight : float
        Of the policy's probability of what was shown, divided by the propensity. The mean is near
        1 if the logger explored all that the policy does.
    support : float
        The share of rows in which the policy could show what was shown.
    changed : float
        The expected share of rows in which it would show something else.
    length_drift : float or None
        The relative change in the outputs' length in characters: -0.1 is 10% shorter. None
        without text.
    """

    n_rows: int
    n_inputs: int
    effective_sample_size: float
    effective_inputs: float
    mean_weight: float
    max_weight: float
    support: float
    changed: float
    length_drift: float | None


@dataclass(frozen=True)
class SingleSystem:
    """The ``name`` of a system, and the estimated mean reward and ``price`` of always using it."""

    name: str
    value: float
    price: float | None


@dataclass(frozen=True)
class Report:
    """Whether a policy earns more than its baseline. Print it, or its `details`.

    Attributes
    ----------
    verdict : {"better", "good enough", "worse", "cannot tell"}
        "good enough" is cheaper, and shown to be less than ``margin`` worse.
    reason : str
        The verdict's ground, in plain words.
    identified : bool
        Whether the log can show the policy's value. If not, each ``value`` but the logger's is an
        extrapolation.
    difference : Estimate
        The policy's mean reward minus the baseline's, or else the logger's, paired by row. Its
        interval also allows for any reward on the outputs that the log cannot speak for.
    value : Estimate
        The policy's mean reward, with the same allowance.
    logger : Estimate
        The mean reward in the log: the logger as it ran, with its exploration.
    bounds : (float, float) or None
        For a deterministic log or no support, the least and most that the policy can earn here,
        with no assumption but the reward range.
    estimates : dict of str to Estimate
        The policy's mean reward by each estimator that is defined on this log.
    estimator : str
        The key in ``estimates`` that ``value`` and ``difference`` come from.
    policy : {"greedy", "softmax", "given"}
    deterministic : bool
        Whether the logger never sampled.
    confidence : float
    reward_range : (float, float)
    reward_range_source : {"stated", "observed", "assumed"}
        It is assumed when none is stated and all rewards are equal.
    diagnostics : Diagnostics
    notes : tuple of str
    baseline : Estimate or None
        The baseline's mean reward, unless it is the logger.
    sequential : bool
        Whether the intervals allow for looking again and again.
    ratings_needed : int or None
        If it cannot tell: about how many more ratings like these would, four times in five, were
        the difference as estimated. None if more of the same would not help.
    rated : dict or None
        If the log has unrated rows, the rated share: ``{"system": {name: share}, ...}``.
    passed : bool
        Whether to ship: the policy is better or good enough, against a baseline that was given or
        that the log shows to be live.
    baseline_source : {"given", "live", "logger"}
    price, baseline_price, margin : float or None
        The mean price of each side's picks, and the loss that a cheaper policy is allowed.
    best_system : SingleSystem or None
        It has ``name``, ``value`` and ``price``. It is chosen on these rows, which flatters it.
    left_out : int
        The rows that the policy or the baseline was learned from, and that were not used.
    earlier : int
        The rows of a merged log that were not used, since another system may have been live.
    stale_record : bool
        Whether a record beside a file of weights was ignored, since it is for other weights.
    advice : str or None
        If it cannot tell: what would.
    unit : str
        What the estimates are in: "mean reward", or for a log with slots "clicks per impression".
    n_impressions : int or None
        Of a log with slots. Its diagnostics and ``reward_range`` are those of single rows.
    """

    verdict: Verdict
    reason: str
    identified: bool
    difference: Estimate
    value: Estimate
    logger: Estimate
    bounds: tuple[float, float] | None
    estimates: dict[str, Estimate]
    estimator: str
    policy: str
    deterministic: bool
    confidence: float
    reward_range: tuple[float, float]
    reward_range_source: str
    diagnostics: Diagnostics
    notes: tuple[str, ...]
    baseline: Estimate | None = None
    sequential: bool = False
    ratings_needed: int | None = None
    rated: dict[str, dict[str, float]] | None = None
    passed: bool = False
    baseline_source: str = "logger"
    price: float | None = None
    baseline_price: float | None = None
    margin: float | None = None
    best_system: SingleSystem | None = None
    left_out: int = 0
    earlier: int = 0
    stale_record: bool = False
    advice: str | None = None
    unit: str = "mean reward"
    n_impressions: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """All fields as plain Python values."""
        return asdict(self)

    def to_json(self) -> str:
        """All fields as strict JSON, as ``skcfl evaluate --json`` prints them."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def summary(self, policy_name: str = "the policy", baseline_name: str | None = None) -> str:
        """What printing gives, with names of your choice."""
        new, old = policy_name, baseline_name or BASELINES[self.baseline_source]
        keep = BASELINES["live"] if self.baseline_source == "logger" else old
        before = [
            decision_line(self.verdict, new, old, self.margin),
            gain_line(self.difference, self.identified, self.unit, _level(self)),
            cost_line(self.price, self.baseline_price),
        ]
        after = [_basis(self), next_line(self.verdict, self.passed, keep, _advice(self))]
        return "\n".join([paragraphs(before), _sides(self, new, old), paragraphs(after)])

    def details(self) -> str:
        """Every estimate, the diagnostics and the notes, which ``--verbose`` adds."""
        notes = paragraphs([f"- {note}" for note in self.notes])
        return "\n\n".join(filter(None, [*_estimates(self), _diagnostics(self), notes]))

    def __repr__(self) -> str:
        return self.summary()


def of_pages(report: Report, n_impressions: float, unit: str) -> Report:
    """From means over the rows of a log with slots to sums over its pages."""
    factor = report.diagnostics.n_rows / n_impressions

    def summed(estimate: Estimate) -> Estimate:
        return Estimate(*(factor * each for each in vars(estimate).values()))

    return replace(
        report,
        difference=summed(report.difference),
        value=summed(report.value),
        logger=summed(report.logger),
        baseline=report.baseline and summed(report.baseline),
        bounds=report.bounds and (factor * report.bounds[0], factor * report.bounds[1]),
        estimates={name: summed(each) for name, each in report.estimates.items()},
        best_system=None,
        unit=unit,
        n_impressions=round(n_impressions),
    )


def paragraphs(texts: list[str]) -> str:
    wrapper = textwrap.TextWrapper(
        WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
    )
    return "\n".join(wrapper.fill(printable(text)) for text in texts if text)


def decision_line(verdict: Verdict, new: str, old: str, margin: float | None = None) -> str:
    claims = {
        "better": f"The log shows that {new} earns more than {old}.",
        "good enough": f"At a lower price, {new} earns at most {margin or 0:g} less than {old}.",
        "worse": f"The log shows that {new} earns less than {old}.",
        "cannot tell": f"The log does not show whether {new} is better than {old}.",
    }
    return f"Verdict: {verdict}. {claims[verdict]}"


def gain_line(gap: Estimate, identified: bool, unit: str, level: str = "95% interval") -> str:
    value, low, high = (f"{each:+z.{decimals(gap.high - gap.low)}f}" for each in vars(gap).values())
    guess = "" if identified else ", extrapolated"
    return f"Gain{guess}: {value} in {unit} ({level}: {low} to {high})."


def next_line(verdict: Verdict, passed: bool, keep: str, advice: str) -> str:
    if passed:
        return "Next: ship it."
    if verdict == "worse":
        return f"Next: keep {keep}."
    if verdict == "cannot tell":
        return f"Next: keep {keep} for now. {advice}"
    return (
        "Next: compare it with what is live before you ship (skcfl evaluate --baseline). The log "
        "does not show what is live, and exploring lowers the log's mean."
    )


def cost_line(price: float | None, baseline_price: float | None) -> str:
    if price is None or not baseline_price or baseline_price < 0:
        return ""
    change = 100 * (price / baseline_price - 1)
    if abs(change) < 1e-6:
        return "Cost: the same."
    return f"Cost: {abs(change):,.{decimals(abs(change))}f}% {'lower' if change < 0 else 'higher'}."


def _level(report: Report) -> str:
    return f"{100 * report.confidence:g}% {'sequential ' * report.sequential}interval"


def _sides(report: Report, new: str, old: str) -> str:
    sides = [
        (new, report.value.value, report.price),
        (old, (report.baseline or report.logger).value, report.baseline_price),
    ]
    if best := report.best_system:
        sides.append((f"best single system: {' '.join(best.name.split())}", best.value, best.price))
    digits = decimals(report.difference.high - report.difference.low)
    unit = report.unit.capitalize() + ", extrapolated" * (not report.identified)
    header = ["", unit] + ["Mean price"] * (report.price is not None)
    rows = [
        [printable(name), f"{value:.{digits}f}", f"{price or 0:.4g}"][: len(header)]
        for name, value, price in sides
    ]
    aligned = ["left", "right", "right"][: len(header)]
    table = tabulate(rows, header, "plain", disable_numparse=True, colalign=aligned)
    return textwrap.indent(table, "  ")


def _basis(report: Report) -> str:
    facts = report.diagnostics
    pages = report.n_impressions
    count = f"{pages:,} impressions" if pages else f"{facts.n_rows:,} ratings"
    parts = [f"Based on {count} of {facts.n_inputs:,} inputs."]
    if report.left_out:
        more = "rows" if pages else "more"
        parts.append(f"Left out {report.left_out:,} {more} that were used for learning.")
    if report.earlier:
        parts.append(
            f"Left out {report.earlier:,} rows of earlier logs, when another system may have been "
            "live; --baseline brings them in."
        )
    if report.stale_record:
        parts.append("Ignored a record of other weights, so rows used for learning may be in.")
    if report.rated:
        parts.append(f"{report.rated['all']['all']:.0%} of what was shown was rated.")
    if report.verdict == "cannot tell" or not report.identified:
        parts.append(report.reason)
    return " ".join(parts)


def _advice(report: Report) -> str:
    if report.deterministic and not report.identified:
        return HOW_TO_EXPLORE
    is_cheaper = (report.price or 0) < (report.baseline_price or 0)
    if is_cheaper and report.identified and report.margin is None:
        return "It is cheaper: if a small loss is worth that, say how much with --margin."
    return report.advice or ""


def label(estimator: str) -> str:
    """An estimator's name as the papers write it."""
    if estimator == "dm":
        return "direct method"
    return estimator.upper().replace("PLAIN-", "plain ").replace("CD", "cD")


def decimals(width: float) -> int:
    """Enough of them to show two digits of an interval this wide."""
    return min(max(1 - math.floor(math.log10(width)), 0), 12) if width > 0 else 3


def _estimates(report: Report) -> list[str]:
    digits = decimals(min(each.high - each.low for each in (report.logger, report.value)))

    def line(name: str, estimate: Estimate, sign: str = "") -> list[str]:
        value, low, high = (f"{each:{sign}.{digits}f}" for each in vars(estimate).values())
        return [name, value, f"{low} to {high}"]

    guess = "" if report.identified else ", extrapolated"
    summary = [
        line("logger" if report.deterministic else "logger, as it sampled", report.logger),
        *([line(f"baseline{guess}", report.baseline)] if report.baseline else []),
        line(f"{report.policy} policy{guess}", report.value),
        line(f"difference{guess}", report.difference, "+"),
    ]
    if report.bounds is not None and not report.identified:
        summary.append(["bounds on these rows", "", line("", Estimate(0, *report.bounds))[2]])
    used, width = {report.estimator: " (used above)"}, 3 if report.bounds is None else 2
    others = [
        line(label(n) + used.get(n, ""), each)[:width] for n, each in report.estimates.items()
    ]
    level = _level(report)
    return [
        _table([report.unit.capitalize(), "value", level], summary),
        _table([f"The policy by each estimator{guess}", "value", level][:width], others),
    ]


def _diagnostics(report: Report) -> str:
    facts = report.diagnostics
    entries = {
        "rows": f"{facts.n_rows:,}",
        "inputs": f"{facts.n_inputs:,}",
        "effective sample size": f"{facts.effective_sample_size:,.1f}",
        "mean importance weight": f"{facts.mean_weight:,.3f}",
        "largest importance weight": f"{facts.max_weight:,.3f}",
        "support": f"{facts.support:.1%}",
        "outputs that change": f"{facts.changed:.1%}",
    }
    if facts.length_drift is not None:
        entries["drift in length"] = f"{facts.length_drift:+.1%}"
    for facet, shares in (report.rated or {}).items():
        for level, share in shares.items():
            of = "of all shown" if facet == "all" else f"{facet} {printable(level)}"
            entries[f"rated, {of}"] = f"{share:.1%}"
    kind = "deterministic" if report.deterministic else "with propensities"
    return _table([f"The log ({kind})", ""], list(entries.items()))


def _table(header: list[str], rows: list[Any]) -> str:
    sides = ["left", "right", "left"][: len(header)]
    return tabulate(rows, header, disable_numparse=True, colalign=sides)
