"""The scale that a header states, and whether rewards lie on one where none is stated."""

import re

import numpy as np

from skcfl.log_checks import ENOUGH_ROWS

# From 0, 1 or below, to a higher number. Words may label the first, as in "1 = bad, 5 = good".
_SCALE = re.compile(
    r"(?<![^\s(\[:_])(-\d+|[01]) ?(?:[-–_]|to|_to_|\.\.+|[=:][^\d]+) ?\+?(\d{1,3})(?!\d|[.,]\d)"
)
_TOP = re.compile(r"(?:out[ _]of|/)[ _]?(\d{1,3})\b", re.IGNORECASE)


def scale_in_header(name: str) -> tuple[float, float] | None:
    """As in ``Rating (1-5)`` and ``score_0_10``."""
    found = _SCALE.search(name)
    return (float(found[1]), float(found[2])) if found and int(found[1]) < int(found[2]) else None


def labels_in_header(name: str) -> dict[int, str]:
    """As in ``Rating (1 = best, 5 = worst)``."""
    after = re.findall(r"(?<![^\s(,;])(-?\d+)(?: ?[=:] ?| [-–] | is )([^\W\d][^\d,;)]*)", name)
    before = [pair[::-1] for pair in re.findall(r"([^\W\d]+) ?= ?(-?\d+)", name)]
    return {int(number): label for number, label in after or before}


def top_in(name: str) -> float | None:
    """As in ``Rating (out of 5)``."""
    return float(found[1]) if (found := _TOP.search(name)) else None


def span(values: np.ndarray) -> str:
    return f"{values.min():g} to {values.max():g}"


def differ_in_scale(one: np.ndarray, other: np.ndarray, enough: int = ENOUGH_ROWS) -> bool:
    """Whether one set spreads twice as wide as the other, and a third of it lies outside."""
    if min(len(one), len(other)) < enough:
        return False
    narrow, wide = sorted((one, other), key=np.ptp)
    outside = (wide < narrow.min()) | (wide > narrow.max())
    return bool(np.ptp(wide) >= 2 * np.ptp(narrow) > 0 and outside.mean() > 1 / 3)


def change_of_scale(rewards: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The first and the last quarter, if their scales differ and the rows are not just sorted."""
    first, *_, last = np.array_split(rewards, 4)
    is_sorted = (np.diff(rewards) >= 0).all() or (np.diff(rewards) <= 0).all()
    return (first, last) if differ_in_scale(first, last) and not is_sorted else None


def strays(rewards: np.ndarray) -> np.ndarray:
    """Mark the rewards that lie off the scale of the majority."""
    values, counts = np.unique(rewards, return_counts=True)
    if len(values) > 2 and _may_be_marker(values)[top := counts.argmax()]:
        # Most requests are unrated, so a marker for that may outnumber all the ratings.
        counts[top] = np.delete(counts, top).max()
    return np.isin(rewards, values[_off_the_ladder(values, counts) | _far_off(values, counts)])


def _may_be_marker(values: np.ndarray) -> np.ndarray:
    return (values == -1) | np.isin(abs(values), [99, 999, 9999, 99999])


def _many(n_rows: int, most: float = ENOUGH_ROWS) -> float:
    """How many rows show a scale: fewer in a short log."""
    return float(np.clip(n_rows / 10, ENOUGH_ROWS / 4, most))


def _off_the_ladder(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Stars and thumbs are consecutive whole numbers that end sharply, while counts thin out."""
    ladders = np.cumsum(np.diff(values, prepend=values[0]) > 1)
    rungs = np.flatnonzero(ladders == np.bincount(ladders, counts).argmax())
    if (values % 1).any() or len(rungs) < 2 or 2 * counts[rungs].sum() <= counts.sum():
        return np.zeros(len(values), bool)
    is_sharp = counts >= _many(counts[rungs].sum())
    below = (values < values[rungs[0]]) & is_sharp[rungs[0]]
    above = (values > values[rungs[-1]]) & is_sharp[rungs[-1]]
    return below | above


def _far_off(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Going out from the median: all beyond a gap ten times as wide as what came before it.

    Once as wide will do before a usual marker for "unrated".
    """
    distances = abs(values - values[np.searchsorted(counts.cumsum(), counts.sum() / 2)])
    order = distances.argsort()
    spread = np.maximum.accumulate(values[order]) - np.minimum.accumulate(values[order])
    inside = counts[order].cumsum()
    # A scale shows in values that recur: a few tiny rewards among zeros are none.
    varied = inside - np.maximum.accumulate(counts[order])
    is_scale = varied >= np.maximum(_many(counts.sum(), ENOUGH_ROWS / 2), counts.sum() - inside)
    wide = np.where(_may_be_marker(values[order]), 1, 10)
    is_edge = is_scale[:-1] & (np.diff(spread) > wide[1:] * spread[:-1])
    return distances > distances[order][:-1][is_edge].min(initial=np.inf)
