"""The test of a gain: whether one policy earns more than another on the same rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy import special

from skcfl.data.log import BanditLog
from skcfl.data.pages import rows_per_impression
from skcfl.objectives import row_values

Verdict = Literal["better", "good enough", "worse", "cannot tell"]

# With fewer inputs on which the policies differ, a standard error means little.
ENOUGH_INPUTS = 10
# Standard errors by which a mean importance weight must miss its due before chance is ruled out.
BEYOND_CHANCE = 4
# A sequence of intervals is narrowest, for its size, near eight times this many inputs.
SEQUENCE_SCALE = 40


@dataclass(frozen=True)
class Gain:
    """The mean of paired differences, and how sure it is.

    Attributes
    ----------
    value, error : float
        The gain and its standard error, which is infinite if there is only one input.
    low, high : float
        The ends of its interval, with room for ``unknown``.
    n_inputs : float
        The inputs on which the two policies differ.
    unknown : float
        The share of picks of a kind that the log never tried. They may earn any reward.
    """

    value: float
    error: float
    low: float
    high: float
    n_inputs: float
    unknown: float = 0.0

    def verdict(self, margin: float = 0.0) -> Verdict:
        """What the interval shows. "good enough" is a loss of less than ``margin``, if any."""
        if self.n_inputs < ENOUGH_INPUTS:
            return "cannot tell"
        if self.low > 0:
            return "better"
        if margin and self.low > -margin:
            return "good enough"
        return "worse" if self.high < 0 else "cannot tell"


def measure_gain(
    gains: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    least_error: float = 0.0,
    confidence: float = 0.95,
    sequential: bool = False,
) -> Gain:
    """Test whether the mean of paired differences is above 0.

    Parameters
    ----------
    gains : ndarray
        For each row, the new policy's value minus the old one's. Neither policy, nor a reward
        model behind the values, may have been fitted on that row.
    groups : ndarray
        Equal for rows that are not independent, as ``logs.groups`` is.
    weights : ndarray, optional
        How much each row counts.
    least_error : float, default=0
        A floor for the standard error, where more is known than these rows show.
    confidence : float, default=0.95
    sequential : bool, default=False
        Widen the interval, so that it holds however often a growing log is looked at.

    Returns
    -------
    Gain

    Examples
    --------
    >>> gain = measure_gain(np.tile([1.0, 1.0, -1.0], 20), np.arange(60))
    >>> round(gain.value, 2), round(gain.low, 2), gain.verdict()
    (0.33, 0.09, 'better')
    """
    shares = _shares(weights, len(gains))
    value, input_of = float(shares @ gains), np.unique(groups, return_inverse=True)[1]
    totals = np.bincount(input_of, shares * (gains - value))
    n_inputs = np.count_nonzero(np.bincount(input_of, shares))
    n_deciding = int(np.count_nonzero(np.bincount(input_of, shares * abs(gains))))
    if n_inputs < 2:
        return Gain(value, np.inf, -np.inf, np.inf, n_deciding)
    error = max(float(np.sqrt(totals @ totals * n_inputs / (n_inputs - 1))), least_error)
    return with_interval(value, error, n_deciding, confidence, sequential)


def with_interval(
    value: float, error: float, n_inputs: float, confidence: float, sequential: bool
) -> Gain:
    """Student's interval, on the inputs that decide."""
    student = special.stdtrit(max(n_inputs - 1, 1), (1 + confidence) / 2)
    stretch = boundary(n_inputs, confidence, sequential) / special.ndtri((1 + confidence) / 2)
    reach = float(student * stretch * error)
    return Gain(value, error, value - reach, value + reach, n_inputs)


def gain_of_picks(
    logs: BanditLog,
    new: np.ndarray,
    old: np.ndarray | None,
    predict: Callable[[np.ndarray], np.ndarray],
    weights: np.ndarray | None = None,
    *,
    from_folds: bool = True,
) -> Gain:
    """Test the doubly robust gain of showing the positions ``new`` in place of ``old``.

    Parameters
    ----------
    logs : BanditLog
        If it is deterministic, ``value`` and ``error`` are the reward model's opinion, and the
        interval lets each changed pick earn any reward. With slots, it is the gain of a page.
    new, old : ndarray of int
        A position for each row, chosen without that row's rating. If ``old`` is None, the gain is
        over the logger as it ran.
    predict : callable
        From a position for each row to the rewards that a cross-fitted model expects there.
    weights : ndarray, optional
        How much each row counts.
    from_folds : bool, default=True
        Whether the picks were learned from this log's other folds. Then luck that two folds share
        counts twice, once in each, which can double the variance. So it is doubled.

    Returns
    -------
    Gain
    """
    inverse = np.ones(len(logs)) if logs.propensity is None else 1 / logs.propensity
    shown, shares = predict(logs.chosen), _shares(weights, len(logs))
    ours = (new == logs.chosen) * inverse
    if old is None:
        theirs, expected, apart = np.ones(len(logs)), shown, np.maximum(1 - ours, 0)
    else:
        theirs, expected, apart = (old == logs.chosen) * inverse, predict(old), 1.0 * (new != old)
    gains = row_values(logs.reward, ours - theirs, shown, predict(new) - expected)
    least = error_floor(
        shares @ (logs.reward - shown) ** 2,
        shares**2 @ (ours - theirs) ** 2,
        shares**2 @ apart * (shares @ inverse),
    )
    gain = measure_gain(gains, logs.groups, weights, least_error=least)
    error = gain.error * np.sqrt(1 + from_folds)
    gain = with_interval(gain.value, float(error), gain.n_inputs, 0.95, False)

    unseen = apart - np.maximum([ours - theirs, theirs - ours], 0)
    means = unseen @ shares
    noise = np.sqrt((unseen - means[:, np.newaxis]) ** 2 @ shares**2)
    unknown = float(untried_share(means, noise, unseen @ (shares * (inverse == 1))).sum())
    room = unknown * float(np.ptp(logs.reward_range))
    figures = gain.value, gain.error, gain.low - room, gain.high + room
    value, error, low, high = (each * rows_per_impression(logs) for each in figures)
    return Gain(value, error, low, high, gain.n_inputs, unknown)


def unit_of(logs: BanditLog) -> str:
    """What the gains on this log are in."""
    if logs.slot is None:
        return "mean reward"
    return f"{'clicks' if np.isin(logs.reward, (0, 1)).all() else 'reward'} per impression"


def untried_share(shortfall: Any, noise: Any, where_certain: Any) -> Any:
    """The share of a policy's picks that the log cannot speak for.

    If the logger could have shown them all, their importance weights fall short of 1 only by
    ``noise``. In the rows where it was certain of its pick, no shortfall is due to chance.
    """
    return np.maximum(shortfall - BEYOND_CHANCE * noise, np.maximum(where_certain, 0))


def error_floor(noise: float, squares_seen: float, squares_due: float) -> float:
    """The least standard error of an importance-weighted mean, if ratings vary by ``noise``.

    The few heavy rows may lack the rare bad rating, so they are given the whole log's variance.
    They may also be missing altogether, so their summed squared weights count as no less than a
    uniformly random pick would have in the rows where the policies differ.
    """
    return float(np.sqrt(noise * max(squares_seen, squares_due)))


def boundary(n_inputs: float, confidence: float, sequential: bool) -> float:
    """The standard errors that an interval spans to each side, if the error is known exactly.

    In sequence it is Robbins' normal mixture, which a random walk crosses at any time at all
    with a chance of 1 - confidence.
    """
    if not sequential:
        return float(special.ndtri((1 + confidence) / 2))
    time = max(n_inputs, 1) / SEQUENCE_SCALE
    return float(np.sqrt((1 + 1 / time) * np.log((1 + time) / (1 - confidence) ** 2)))


def _shares(weights: np.ndarray | None, n_rows: int) -> np.ndarray:
    return np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
