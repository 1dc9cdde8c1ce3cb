"""Intervals from a Bayesian bootstrap over inputs, with a prior for what few rows cannot show.

An estimate often rests on a dozen heavily weighted rows, which may well lack the rare bad rating.
So each resample also holds made-up inputs of typical weight, whose residuals come from the whole
log. Two are drawn evenly. Half of one is drawn by its square, from the log and the ends of the
reward range, so it lies in whichever tail holds the variance. For rare clicks, or none, that is
Jeffreys' interval.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import special

from skcfl.evaluation.gain import Gain, boundary, with_interval
from skcfl.evaluation.sums import BUCKET_BITS, Overview, Sums, Terms

N_RESAMPLES = 2000
# What a made-up input is typical of: a side, and its rows, its weight or its lead.
Kind = tuple[int, int]


def effective_inputs(sums: Sums, kinds: Sequence[Kind]) -> float:
    """How many inputs of equal weight would tell as much."""
    total = sum(sums.sides[side][term] for side, term in kinds)
    squares = sum(sums.typical[kind][kind] for kind in kinds)
    return float(total**2 / squares) if squares else 0.0


@lru_cache(1)
def _counts(seed: int) -> np.ndarray:
    """How often each resample holds each bucket. Drawing these is half of a small evaluation."""
    return np.random.default_rng(seed).standard_exponential((1 << BUCKET_BITS, N_RESAMPLES))


class Resamples:
    def __init__(
        self,
        sums: Sums,
        overview: Overview,
        confidence: float,
        sequential: bool,
        generator: np.random.Generator,
    ) -> None:
        self.sums, self._generator = sums, generator
        self._confidence, self._sequential = confidence, sequential
        counts = _counts(int(generator.integers(2**63)))
        self._drawn = sums.buckets @ counts[: sums.buckets.shape[-1]]
        ends = np.subtract(overview.reward_range, overview.mean_reward)
        self._tails = np.append(sums.residuals[1], ends)

    def sides(self, kinds: Sequence[Kind]) -> list[Terms]:
        """The resampled sums of both sides, with made-up inputs of each kind."""
        drawn, generator = self._drawn.copy(), self._generator
        squares = (self._tails / abs(self._tails).max()) ** 2
        for side, term in kinds:
            if not (total := self.sums.sides[side][term]):
                continue
            counts = generator.standard_gamma(np.c_[[1, 1, 0.5]], (3, N_RESAMPLES))
            even = generator.choice(self.sums.residuals[1], (2, N_RESAMPLES))
            far = generator.choice(self._tails, N_RESAMPLES, p=squares / squares.sum())
            rewards = np.vstack([even, far])
            count, reward = counts.sum(axis=0), (counts * rewards).sum(axis=0)
            for each, typical in zip(drawn, self.sums.typical[side, term] / total, strict=True):
                rows, weight, capped, _ = typical
                each[:4] += np.outer(typical, count)
                each[4:8] += np.outer([rows, weight, capped, rows], reward)
        return [Terms(*each) for each in drawn]

    def noise(self) -> np.ndarray:
        """The standard errors of the means of each side's `Terms`."""
        return (self._drawn / self._drawn[:, :1]).std(axis=-1)

    def interval(
        self, resampled: np.ndarray, kinds: Sequence[Kind], limits: tuple[float, float]
    ) -> tuple[float, float]:
        """Percentiles, with tails thinned as Student's t would. One input gives ``limits``."""
        if (n_inputs := self.sums.totals.n_inputs) < 2:
            return limits
        tail = (1 - self._confidence) / 2
        student = special.stdtrit(n_inputs - 1, tail)
        thinned = special.ndtr(student * np.sqrt(n_inputs / (n_inputs - 1)))
        low, middle, high = np.quantile(resampled, [thinned, 0.5, 1 - thinned])
        stretch = self.boundary(effective_inputs(self.sums, kinds)) / -special.ndtri(tail)
        low, high = middle + stretch * (np.array([low, high]) - middle)
        # Stretching may not carry an end past a limit that the resamples respect.
        lowest, highest = min(limits[0], resampled.min()), max(limits[1], resampled.max())
        return float(max(low, lowest)), float(min(high, highest))

    def gain(
        self, value: float, resampled: np.ndarray, least_error: float, kinds: Sequence[Kind]
    ) -> Gain:
        """The test of a gain, with the resamples' spread as its standard error."""
        error, n_inputs = (
            max(float(resampled.std()), least_error),
            effective_inputs(self.sums, kinds),
        )
        return with_interval(value, error, n_inputs, self._confidence, self._sequential)

    def boundary(self, n_inputs: float) -> float:
        return boundary(n_inputs, self._confidence, self._sequential)
