"""Cut a log into the periods in which each model had a steady share of the calls."""

import numpy as np
from scipy.special import chdtri, xlogy

_SHORTEST = 10
# A model was out of use in a period that would have had this many of its calls, and has none.
_MISSED_CALLS = 7


def counts_by_period(
    called: np.ndarray, times: np.ndarray, level: float = 0.05
) -> tuple[np.ndarray, np.ndarray]:
    """Each call's period, and how often each period called each model. NaN times make one period.

    This is binary segmentation: cut where the shares differ most, if that is beyond chance.
    """
    order = np.argsort(times, kind="stable")
    times, totals = times[order], np.zeros((len(called) + 1, called.max() + 1), np.int32)
    totals[np.arange(len(called)) + 1, called[order]] = 1
    totals = totals.cumsum(axis=0, dtype=np.int32)
    # Calls with one time, as in a log that has only dates, may stand in any order.
    places = np.flatnonzero((times[1:] > times[:-1]) & ~np.isnan(times).any()) + 1
    bounds, spans = [0, len(called)], [(0, len(called))]
    while spans:
        start, stop = spans.pop()
        if not len(cuts := places[(places >= start + _SHORTEST) & (places <= stop - _SHORTEST)]):
            continue
        whole, before = totals[stop] - totals[start], totals[cuts] - totals[start]
        gains = _log_likelihood(before) + _log_likelihood(whole - before) - _log_likelihood(whole)
        if 2 * gains.max() > chdtri(max(np.count_nonzero(whole) - 1, 1), level / len(called)):
            bounds.append(cut := int(cuts[gains.argmax()]))
            spans += [(start, cut), (cut, stop)]
    bounds.sort()
    period = np.searchsorted(bounds, order.argsort(), "right") - 1
    return period, np.diff(totals[bounds], axis=0)


def drifts(called: np.ndarray) -> bool:
    """Whether the shares change from row to row, as by chance they do in under one log in 2,000."""
    return len(counts_by_period(called, np.arange(len(called)), 0.0005)[1]) > 1


def in_use(counts: np.ndarray) -> np.ndarray:
    """By period and model. A rare model may go without a call for a while."""
    sizes = counts.sum(axis=1)
    usual_share = counts.sum(axis=0) / (sizes @ (counts > 0))
    return (counts > 0) | (np.outer(sizes, usual_share) < _MISSED_CALLS)


def _log_likelihood(counts: np.ndarray) -> np.ndarray:
    sizes = counts.sum(axis=-1)
    return xlogy(counts, counts).sum(axis=-1) - xlogy(sizes, sizes)
