"""From numbers to words, claiming no more than the log can show."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from skcfl.data.shards import Shards
from skcfl.evaluation.findings import Findings
from skcfl.evaluation.gain import BEYOND_CHANCE, ENOUGH_INPUTS, Gain, Verdict
from skcfl.evaluation.loggers import Loggers
from skcfl.evaluation.report import label
from skcfl.evaluation.sums import Overview
from skcfl.log_checks import impossible_propensities

# A smaller error in the weights' mass is allowed for in the interval, or is rounding.
TOLERATED_MASS = 0.05
# Advice on the size of a log aims at a verdict four times in five: this many standard errors more.
POWER = 0.84


def doubt_about(shards: Shards, selective: str | None) -> str | None:
    """Why this log can judge no policy, or None. ``selective`` says how people chose to rate."""
    if fault := next(filter(None, shards.map(impossible_propensities, BEYOND_CHANCE)), None):
        return f"The propensities cannot be true: {fault}."
    return selective and f"{selective} Say what decides who rates, with --correct-unrated."


def why_untried(share: float, explored: bool) -> str:
    if not explored:
        return (
            f"The log has no propensities below 1, so no rating speaks for {_percent(share)} of "
            "the picks."
        )
    return f"At least {_percent(share)} of the picks are of a kind that the log never tried."


def why_too_few(n_inputs: float) -> str:
    return (
        f"The estimate rests on about {n_inputs:.2g} input(s), and a verdict needs "
        f"{ENOUGH_INPUTS}. Rows with the same id, prompt or user count as one input."
    )


@dataclass(frozen=True)
class Case:
    """All that a verdict rests on."""

    found: Findings
    overview: Overview
    loggers: Loggers
    paired: bool  # whether the baseline is another policy, and not the logger
    doubt: str | None  # why the log itself cannot be trusted
    confidence: float
    is_given: bool  # whether the user named the baseline
    margin: float  # the loss that is accepted, which is 0 unless the policy is cheaper

    @property
    def is_baseline(self) -> bool:
        return not self.found.sums.totals.unlike_baseline

    def why_not_identified(self) -> str | None:
        """Why the log cannot show the policy's value, or None if it can."""
        found, facts = self.found, self.found.diagnostics
        if self.doubt:
            return self.doubt
        if not self.overview.explored:
            share = max(facts.changed, found.missing)
            return why_untried(share, explored=False) if share >= 1e-9 else None
        if self.is_baseline and not self.paired:
            return None
        if not facts.support:
            return "The policy never picks what was shown, so the log holds no reward for it."
        if found.excess > TOLERATED_MASS:
            times = max(facts.mean_weight, 1 + found.excess)
            return (
                f"The policy's picks were shown {times:.3g} times as often as the propensities "
                "allow. These are probably wrong, or which rows were rated depends on what was "
                "shown."
            )
        if found.missing > TOLERATED_MASS:
            return why_untried(found.missing, explored=True)
        if facts.effective_sample_size < ENOUGH_INPUTS:
            return f"The estimate rests on about {facts.effective_sample_size:.2g} row(s)."
        return None

    def decide(self) -> tuple[Verdict, str]:
        if obstacle := self._obstacle():
            return "cannot tell", obstacle
        found, loggers = self.found, self.loggers
        gap, sure = found.difference, f"{100 * self.confidence:g}%"
        error = (gap.high - gap.low) / 2 / found.boundary
        verdict = Gain(gap.value, error, gap.low, gap.high, found.deciding_inputs).verdict(
            self.margin
        )
        if verdict == "cannot tell":
            plain = f"The {sure} interval of the gain includes {-self.margin or 0:g}."
            return verdict, self.why_not_identified() or plain
        if verdict == "worse":
            return verdict, f"The whole {sure} interval of the gain lies below 0."
        best = loggers.mean_rewards.argmax()
        lead = loggers.mean_rewards[best] - found.baseline.value
        if not self.is_given and len(loggers.numbers) > 1 and gap.low + self.margin <= lead:
            return "cannot tell", (
                f"The policy beats the average of the loggers, but logger {loggers.numbers[best]} "
                f"earned {loggers.mean_rewards[best]:.4g}. Give what is live now as the baseline."
            )
        floor = 0 if verdict == "better" else -self.margin
        return verdict, f"The whole {sure} interval of the gain lies above {floor:g}."

    def _obstacle(self) -> str | None:
        """What rules a verdict out, whatever the interval."""
        found, unidentified = self.found, self.why_not_identified()
        if self.is_baseline and (self.paired or not unidentified):
            same = "does as the baseline does" if self.paired else "is the logger itself"
            return f"The policy {same} on these rows, so there is no difference."
        if self.doubt or found.bounds is not None or found.excess > TOLERATED_MASS:
            return unidentified or "The policy is the logger itself on these rows."
        if self.overview.constant_reward:
            return f"Every reward is {self.overview.mean_reward:g}, so nothing tells outputs apart."
        n_inputs = min(found.diagnostics.effective_inputs, found.deciding_inputs)
        if n_inputs < ENOUGH_INPUTS:
            return why_too_few(n_inputs)
        if found.estimator == "dm":
            return "The direct method is the reward model's opinion, and its error is unknown."
        return None

    def what_would_tell(self) -> tuple[int | None, str | None]:
        """How many more ratings like these would give a verdict; and all ways, in words."""
        found, totals = self.found, self.found.sums.totals
        gap, rows = found.difference, found.sums.sides[0].rows
        if self.doubt or found.excess > TOLERATED_MASS or not gap.low < -self.margin < gap.high:
            return None, None
        # The error that would be small enough; and what one row varies by, where the two differ.
        error = abs(gap.value + self.margin) / (found.boundary + POWER)
        apart = totals.apart if self.paired else totals.changed
        variance = apart * totals.squared_residual / rows**2
        if not variance:
            return None, None
        if 4 * variance > 100 * totals.n_rows * error**2:
            return None, "The two are so close that no likely log would tell."
        ways, more = [], None
        if found.bounds is None and found.missing + found.trimmed <= TOLERATED_MASS:
            growth = ((gap.high - gap.low) / 2 / found.boundary / error) ** 2
            more = _round(totals.n_rows * max(growth - 1, 0.1))
            ways.append(f"{more:,} more ratings like these")
        tosses = _round(max(4 * variance / error**2, 2 * ENOUGH_INPUTS * rows / apart))
        ways.append(f"{tosses:,} ratings with a coin toss between the two")
        return more, f"If the gain is as estimated, a verdict takes about {', or '.join(ways)}."

    def notes(self) -> Iterator[str]:
        found, overview, loggers = self.found, self.overview, self.loggers
        if found.bounds is not None and not self.doubt and self.why_not_identified():
            yield (
                "The policy's value is the reward model's extrapolation, which this log cannot "
                "check. The intervals let an output that was never shown earn any reward in the "
                "range. To find out more, serve with a Sampler and log its propensities."
            )
        elif found.bounds is None and found.missing >= 1e-4:
            yield (
                f"The log cannot speak for {_percent(found.missing)} of the outputs. The intervals "
                "of the value and the difference let them earn any reward in the range."
            )
        elif found.bounds is None and found.diagnostics.mean_weight < 0.75:
            yield (
                f"The importance weights average {found.diagnostics.mean_weight:.2f}, not 1. The "
                "logger seldom tried what the policy picks; more exploration would tell more."
            )
        if len(loggers.numbers) > 1:
            pairs = zip(loggers.numbers, loggers.shares, strict=True)
            shares = ", ".join(f"{share:.0%} for logger {number}" for number, share in pairs)
            yield f"Each merged log counts by how much it tells about the policy: {shares}."
        if found.trimmed > 0 and found.bounds is None:
            yield (
                f"Clipping or shrinkage took off {_percent(found.trimmed)} of the weight. The "
                "intervals of the value and the difference let that part earn any reward."
            )
        low, high = overview.reward_range
        if overview.range_source != "stated":
            origin = "as observed" if overview.range_source == "observed" else "by assumption"
            yield (
                f"Rewards range from {low:g} to {high:g}, {origin}. If others are possible, state "
                "reward_range (--reward-range)."
            )
        if strays := [
            f"{label(name)} ({estimate.value:.4g})"
            for name, estimate in found.estimates.items()
            # These two count a missing row as a reward of 0, so they stray as a matter of course.
            if (name not in ("ips", "dpm") or name == found.estimator)
            and abs(estimate.value - (low + high) / 2) > 0.501 * (high - low)
        ]:
            yield f"Out of range, as rewards run from {low:g} to {high:g}: {', '.join(strays)}."


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _round(count: float) -> int:
    return math.ceil(float(f"{count:.2g}"))
