"""From sums to numbers: the estimates, their intervals, and what the log leaves unknown."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skcfl.evaluation.gain import BEYOND_CHANCE, error_floor, untried_share
from skcfl.evaluation.intervals import Resamples, effective_inputs
from skcfl.evaluation.report import Diagnostics, Estimate
from skcfl.evaluation.sums import LEAD, ROWS, UNSEEN, WEIGHT, Overview, Sums, Terms
from skcfl.exceptions import InputError
from skcfl.objectives import row_values

# With propensities, and the twin of each on a deterministic log.
TWINS = {
    "ips": "dpm",
    "ips+r": "dpm+r",
    "dm": "dm",
    "plain-dr": "plain-dc",
    "dr": "dc",
    "cdr": "cdc",
}
LOGGER, POLICY, DIFFERENCE = [(0, ROWS)], [(0, WEIGHT)], [(0, LEAD), (1, LEAD)]


@dataclass(frozen=True)
class Findings:
    estimator: str
    estimates: dict[str, Estimate]
    value: Estimate
    baseline: Estimate
    logger: Estimate
    difference: Estimate
    bounds: tuple[float, float] | None
    diagnostics: Diagnostics
    sums: Sums
    deciding_inputs: float  # the effective inputs on which the two sides differ
    boundary: float  # the standard errors that the difference's interval spans to each side
    missing: float  # the share of outputs, where the two differ, that the log evidently lacks
    excess: float  # by how much a mean weight evidently exceeds 1
    trimmed: float  # the share of the weight that clipping or shrinkage took off

    def spanning(self, *others: Estimate) -> Self:
        """With a value, a baseline and a difference whose intervals hold these three too."""
        value, baseline, difference = (
            Estimate(own.value, min(own.low, other.low), max(own.high, other.high))
            for own, other in zip((self.value, self.baseline, self.difference), others, strict=True)
        )
        logger = baseline if self.logger is self.baseline else self.logger
        return replace(self, value=value, baseline=baseline, logger=logger, difference=difference)

    def for_all_shown(self, rated: float, limits: tuple[float, float]) -> Self:
        """If only this share was rated, and the other rows may earn any reward in the range."""
        (low, high), sides = limits, []
        for own, terms in zip((self.value, self.baseline), self.sums.sides, strict=True):
            seen = min(rated * float(terms.weight / terms.rows), 1)
            sides.append(Estimate(0, low + seen * (own.low - low), high + seen * (own.high - high)))
        value, baseline = sides
        gap = Estimate(0, value.low - baseline.high, value.high - baseline.low)
        return self.spanning(value, baseline, gap)


def headline_name(estimator: Any, explored: bool) -> str:
    """The user's choice, checked against the kind of log."""
    name = str(estimator).lower().replace("_", "-").replace("ĉ", "c")
    if name == "auto":
        # Renormalising over the rows that two greedy policies share would add a bias of its own.
        return "dr" if explored else "plain-dc"
    sampled, deterministic = list(TWINS), list(TWINS.values())
    if name in (sampled if explored else deterministic):
        return name
    if name in sampled:
        raise InputError(
            f"{name} needs the propensities of a logger that sampled, and this log is "
            f"deterministic. Its twin here is {TWINS[name]}; the deterministic estimators are "
            f"{', '.join(deterministic)}."
        )
    if name in deterministic:
        raise InputError(
            f"{name} is for a deterministic log, and this one has propensities. "
            f"Use {sampled[deterministic.index(name)]}."
        )
    choices = ", ".join(sampled if explored else deterministic)
    raise InputError(f"There is no estimator {estimator!r}. For this log, choose from {choices}.")


class Analysis:
    """The estimates that one set of sums gives. A side is 0 for the policy, 1 for the baseline."""

    def __init__(self, resamples: Resamples, overview: Overview, name: str, paired: bool) -> None:
        self._resamples, self._sums, self._sides = resamples, resamples.sums, resamples.sums.sides
        self._centre, self._limits = overview.mean_reward, overview.reward_range
        self._explored, self._paired, self._c = overview.explored, paired, _optimal_c(self._sums)
        if not all(name in self._values(side) for side in self._sides):
            name = "plain-dr" if self._explored else "plain-dc"
        self._name, rows = name, self._sides[0].rows
        means, noise = np.array(self._sides) / rows, resamples.noise()
        self._excess = float(max(*(means[:, WEIGHT] - 1 - BEYOND_CHANCE * noise[:, WEIGHT]), 0))
        # By side: the share of all its outputs that the log lacks, and of those where they differ.
        self._missing = untried_share(
            np.c_[1 - means[:, WEIGHT], means[:, UNSEEN]],
            noise[:, [WEIGHT, UNSEEN]],
            self._sums.unreachable / rows,
        )
        # By side: the share of the weight that clipping or shrinkage took off, which is as unknown.
        self._trimmed = np.array([1 - s.capped / s.weight if s.weight else 0 for s in self._sides])
        self._trimmed[1] *= paired

    def findings(self) -> Findings:
        spread = self._logged(self._resamples.sides(LOGGER)[0])
        logger = _estimate(
            self._logged(self._sides[0]), self._outer([spread], LOGGER, self._limits)
        )
        value, estimates = self._side(0)
        baseline = self._side(1)[0] if self._paired else logger
        deciding_inputs = effective_inputs(self._sums, DIFFERENCE)
        return Findings(
            estimator=self._name,
            estimates=estimates,
            value=value,
            baseline=baseline,
            logger=logger,
            difference=self._difference(value.value - baseline.value),
            bounds=self._bounds(0),
            diagnostics=_diagnostics(self._sums),
            sums=self._sums,
            deciding_inputs=deciding_inputs,
            boundary=self._resamples.boundary(deciding_inputs),
            missing=float(self._missing[:, 1].max()),
            excess=self._excess,
            trimmed=float(self._trimmed.sum()),
        )

    def _side(self, side: int) -> tuple[Estimate, dict[str, Estimate]]:
        """Its value, with room for what the log lacks; and its value by each estimator."""
        kinds, limits, points = [(side, WEIGHT)], self._limits, self._values(self._sides[side])
        drawn = self._resamples.sides(kinds)[side]
        if (bounds := self._bounds(side)) is not None:
            low, high = self._outer(self._extremes(drawn), kinds, limits)
            ends = min(low, bounds[0]), max(high, bounds[1])
            value = Estimate(float(np.clip(points[self._name], *bounds)), *ends)
            return value, {name: Estimate(float(point), *ends) for name, point in points.items()}
        estimates = {
            name: _estimate(points[name], self._resamples.interval(spread, kinds, limits))
            for name, spread in self._values(drawn).items()
        }
        unknown = (self._missing[side, 0] + self._trimmed[side]) * np.ptp(limits)
        return _widened(estimates[self._name], unknown, limits), estimates

    def _difference(self, gap: float) -> Estimate:
        if not self._sums.totals.apart and (self._paired or not self._explored):
            return Estimate(0.0, 0.0, 0.0)
        span, (ours, theirs) = float(np.ptp(self._limits)), self._resamples.sides(DIFFERENCE)
        if self._bounds(0) is None and self._bounds(1) is None:
            other = self._values(theirs)[self._name] if self._paired else self._logged(theirs)
            spread = self._values(ours)[self._name] - other
            totals, rows = self._sums.totals, self._sides[0].rows
            # The made-up inputs among the resamples stand in for heavy rows that are missing.
            noise = totals.squared_input_residual / totals.squared_input_size
            least = error_floor(noise, totals.squared_lead / rows**2, 0)
            gain = self._resamples.gain(gap, spread, least, DIFFERENCE)
            found = _estimate(gap, _within((gain.low, gain.high), (-span, span)))
            unknown = self._missing[:, 1].sum() + self._trimmed.sum()
            return _widened(found, unknown * span, (-span, span))
        seen = ours.weighted_reward - theirs.weighted_reward
        low, high = np.subtract(self._limits, self._centre)
        worst = (seen + ours.unseen * low - theirs.unseen * high) / ours.rows
        best = (seen + ours.unseen * high - theirs.unseen * low) / ours.rows
        return Estimate(gap, *self._outer([worst, best], DIFFERENCE, (-span, span)))

    def _values(self, terms: Terms) -> dict[str, Any]:
        """Each estimate, for sums or arrays of sums. Renormalising needs some weight.

        It divides by the weights as they were before clipping or shrinkage, or it would undo those.
        """

        def value(total: Any, c: float) -> Any:
            shown, direct = terms.capped_prediction, terms.direct / terms.rows
            return self._centre + row_values(terms.capped_reward, 1 / total, shown, direct, c)

        # The model's level is as uncertain as its mean residual.
        level = terms.residual / terms.rows - self._sides[0].residual / self._sides[0].rows
        found = {
            "ips": (terms.capped_reward + self._centre * terms.capped) / terms.rows,
            "dm": value(np.inf, 1) + level,
            "plain-dr": value(terms.rows, 1),
        }
        if np.all(terms.weight):
            for name, c in ("ips+r", 0), ("dr", 1), ("cdr", self._c):
                found[name] = value(terms.weight, c)
        return {n if self._explored else TWINS[n]: found[n] for n in TWINS if n in found}

    def _logged(self, terms: Terms) -> Any:
        return self._centre + terms.reward / terms.rows

    def _bounds(self, side: int) -> tuple[float, float] | None:
        """The least and most that it earns here, unless sampled rows speak for it."""
        if self._explored and self._sides[side].weight:
            return None
        return _within(self._extremes(self._sides[side]), self._limits)

    def _extremes(self, terms: Terms) -> list[Any]:
        """The value if each output that was not shown earns the least, and the most."""
        seen = (terms.weighted_reward + self._centre * terms.weight) / terms.rows
        return [seen + (1 - terms.weight / terms.rows) * limit for limit in self._limits]

    def _outer(self, spreads: list[Any], kinds: Any, limits: Any) -> tuple[float, float]:
        ends = [self._resamples.interval(spread, kinds, limits) for spread in spreads]
        return _within((ends[0][0], ends[-1][1]), limits)


def _optimal_c(sums: Sums) -> float:
    """Cov(reward, prediction) / Var(prediction) on the shown candidates; 0 for a flat model."""
    totals, terms = sums.totals, sums.sides[0]
    variance = totals.squared_prediction - totals.prediction**2 / terms.rows
    if variance <= 1e-12 * totals.squared_prediction:
        return 0.0
    return (
        totals.reward_times_prediction - terms.reward * totals.prediction / terms.rows
    ) / variance


def _diagnostics(sums: Sums) -> Diagnostics:
    totals, rows, weight = sums.totals, float(sums.sides[0].rows), float(sums.sides[0].weight)
    lengths = totals.policy_length, totals.logger_length
    return Diagnostics(
        n_rows=round(totals.n_rows),
        n_inputs=round(totals.n_inputs),
        effective_sample_size=weight**2 / totals.squared_weight if weight else 0.0,
        effective_inputs=effective_inputs(sums, POLICY),
        mean_weight=weight / rows,
        max_weight=sums.max_weight,
        support=totals.supported / rows,
        changed=totals.changed / rows,
        length_drift=lengths[0] / lengths[1] - 1 if lengths[1] else None,
    )


def _estimate(point: Any, ends: tuple[float, float]) -> Estimate:
    """The prior may pull an interval off its estimate, so it is stretched to hold it."""
    return Estimate(float(point), float(min(ends[0], point)), float(max(ends[1], point)))


def _within(ends: Any, limits: tuple[float, float]) -> tuple[float, float]:
    low, high = np.clip(ends, *limits).tolist()
    return low, high


def _widened(found: Estimate, margin: float, limits: tuple[float, float]) -> Estimate:
    """Move each end outward, but not past its limit."""
    low, high = _within((found.low - margin, found.high + margin), limits)
    return Estimate(found.value, min(low, found.low), max(high, found.high))
