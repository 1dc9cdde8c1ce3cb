"""The geometry of a line search, which knows no metric.

Along ``weights + t * direction`` each candidate's score is the line ``intercept + t * slope``, and
a list's pick changes where the upper envelope of its lines bends.
"""

import numpy as np

from skcfl.compiled import kernel

# Bends this close are one bend and rounding. Between them lie only ties, broken by noise.
RELATIVE_WIDTH, ABSOLUTE_WIDTH = 1e-6, 1e-9
_TINY = np.finfo(float).tiny


def bends(
    intercepts: np.ndarray,
    slopes: np.ndarray,
    tie_order: np.ndarray,
    offsets: np.ndarray,
    tops: np.ndarray,
    limit: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where picks change from 0 up to ``limit``, and the rows before and after each change.

    From each list's line in ``tops``, the highest at 0, it goes to the line that overtakes it
    first, and drops those that are no steeper. Envelopes have few lines, so this beats sorting.
    """
    least_haste = 1 / limit if limit else np.inf
    hastes, befores, afters = _bends(intercepts, slopes, tie_order, offsets, tops, least_haste)
    return 1 / hastes, befores, afters


@kernel(error_model="numpy")
def _bends(
    intercepts: np.ndarray,
    slopes: np.ndarray,
    tie_order: np.ndarray,
    offsets: np.ndarray,
    tops: np.ndarray,
    least_haste: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A line's *haste* is the inverse of where it overtakes, and negative if it falls behind."""
    hastes, n_bends = np.empty(len(slopes)), 0
    befores, afters = np.empty(len(slopes), np.int64), np.empty(len(slopes), np.int64)
    rivals = np.empty(len(slopes), np.uint64)  # unsigned indices spare the check for negative ones
    for i in range(len(tops)):
        top, n_rivals = np.uint64(tops[i]), offsets[i + 1] - offsets[i]
        for k in range(n_rivals):
            rivals[k] = offsets[i] + k
        while True:
            height, slope, n_kept = intercepts[top], slopes[top], np.uint64(0)
            for k in range(n_rivals):
                rivals[n_kept] = row = rivals[k]
                n_kept += np.uint64(slopes[row] > slope)
            most, winner, n_rivals = least_haste, top, np.int64(n_kept)
            for k in range(n_rivals):
                row = rivals[k]
                haste = (slopes[row] - slope) / max(height - intercepts[row], _TINY)
                if haste >= most and (haste > most or tie_order[row] < tie_order[winner]):
                    most, winner = haste, row
            if most == least_haste:
                break
            hastes[n_bends], befores[n_bends], afters[n_bends] = most, top, winner
            top, n_bends = winner, n_bends + 1
    return hastes[:n_bends], befores[:n_bends], afters[:n_bends]


def sweep(
    places: np.ndarray, changes: np.ndarray, first: np.ndarray, low: float, high: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The start, end and total of each interval, from the total at ``low`` and its ``changes``."""
    order = np.argsort(places)
    totals = np.vstack([first, changes.take(order, axis=0)]).cumsum(axis=0)
    ends = np.concatenate([[low], places[order], [high]])
    starts, ends = ends[:-1], ends[1:]
    wide = ends - starts >= ABSOLUTE_WIDTH + RELATIVE_WIDTH * np.minimum(abs(starts), abs(ends))
    return starts[wide], ends[wide], totals.compress(wide, axis=0)
