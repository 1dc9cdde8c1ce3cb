"""For a log in which chance chose: estimate the propensities, and test that nothing else chose."""

import zlib
from collections.abc import Iterator

import numpy as np
import scipy

from skcfl.data.kernels import list_sum, one_hot
from skcfl.data.log import BanditLog, Shown
from skcfl.data.nbest import NBest, flat_offsets, flat_pool, storage, view_of
from skcfl.data.sampling import sample_rows
from skcfl.data.splits import fold_numbers, prompt_groups
from skcfl.features.choice import with_choice_features
from skcfl.features.computed import with_text_features
from skcfl.features.live import SCORE, with_live_features
from skcfl.features.names import is_computed
from skcfl.features.routes import numbered_systems
from skcfl.io.feedback.periods import counts_by_period, drifts

# Standard errors. A normal variable exceeds this once in 4,000 times, which leaves room for skew.
PLAINLY = 3.5
# What does not show in this many candidates is too faint to matter.
_TESTED_CANDIDATES = 30_000


def turned(lists: NBest) -> tuple[NBest, np.ndarray]:
    """Each list from another start, which its id decides; and where its first candidate now is.

    If the sample that was shown always stood first, it would win every tie.
    """
    pool, sizes = flat_pool(lists), lists.sizes
    keys = np.array([zlib.crc32(ascii(str(each)).encode()) for each in pool.ids.tolist()])
    starts, shifts = np.repeat(pool.offsets[:-1], sizes), keys % sizes
    places = (np.arange(len(starts)) - starts - np.repeat(shifts, sizes)) % np.repeat(sizes, sizes)
    return view_of(pool.take_rows(np.arange(len(pool)), starts + places, pool.offsets)), shifts


def chances(rows: Shown, is_first_sample: bool) -> np.ndarray:
    """Each candidate's probability, flat: its system's share of the rows, or else its position's.

    Shares are taken among the lists that offered the same, period by period.
    """
    found = np.repeat(1 / rows.sizes, rows.sizes)
    times = np.full(len(rows), np.nan) if rows.time is None else rows.time
    for group, places, called in _splits(rows, is_first_sample):
        period, counts = counts_by_period(called, times[group])
        found[places] = 0
        found[places[:, : counts.shape[1]]] = (counts / counts.sum(axis=1, keepdims=True))[period]
    return found


def hides_periods(rows: Shown, is_first_sample: bool) -> bool:
    """Whether the split changes along a log that has no times to say when."""
    return rows.time is None and any(drifts(each) for *_, each in _splits(rows, is_first_sample))


def _splits(rows: Shown, is_first_sample: bool) -> Iterator[tuple[np.ndarray, ...]]:
    """The rows that offered the same; their candidates, lined up; and which of those was shown."""
    offsets, sizes, system = flat_offsets(rows), rows.sizes, numbered_systems(rows)[1].tolist()
    members: dict[tuple[int, ...], list[int]] = {}
    for row, start in enumerate(offsets[:-1]):
        members.setdefault(tuple(sorted(system[start : start + sizes[row]])), []).append(row)
    for offered, group in members.items():
        places = offsets[group, None] + np.arange(len(offered))
        if len(set(offered)) == len(offered):
            places = np.take_along_axis(places, np.take(system, places).argsort(axis=1), axis=1)
        elif is_first_sample:
            continue
        called = (places == (offsets[group] + rows.chosen[group])[:, None]).argmax(axis=1)
        yield np.array(group), places, called


def predictability(rows: Shown, probabilities: np.ndarray) -> float:
    """How well the features predict the choice, in standard errors. By chance, it is near 0.

    Each half of the inputs finds the features that go with the choice, and the other half tests
    them. Rows of one user or prompt count together, as a split may stick to either.
    """
    kept = sample_rows(rows.sizes, _TESTED_CANDIDATES)
    probabilities = probabilities[np.repeat(np.isin(np.arange(len(rows)), kept), rows.sizes)]
    users = None if rows.user is None else rows.user[kept]
    logs = BanditLog(rows[kept], rows.chosen[kept], np.zeros(len(kept)), user=users)
    groups = np.unique(prompt_groups(logs), return_inverse=True)[1]
    features, offsets = scipy.sparse.csr_array(_all_features(logs)), flat_offsets(logs)
    surprise = one_hot(logs.chosen, offsets) - probabilities
    variances = probabilities * (1 - probabilities)
    places = np.repeat(groups, logs.sizes), np.arange(len(surprise))
    by_group = scipy.sparse.csr_array((surprise, places)) @ features.astype(np.float64)
    found, halves = 0.0, fold_numbers(np.arange(groups.max() + 1), 2, 0)
    for half in (0, 1):
        seen, is_tested = by_group[halves == half], halves != half
        # A rare word may never have met a rare model, so its own spread would be far too small.
        by_chance = (variances * np.repeat(~is_tested[groups], logs.sizes)) @ features.power(2)
        spread = np.sqrt(np.maximum(seen.power(2).sum(axis=0), by_chance))
        spread[spread <= 1e-6 * abs(features).max(axis=0).toarray().ravel()] = np.inf  # rounding
        # A high power lets one telling word outweigh thousands of idle ones.
        weights = (seen.sum(axis=0) / spread) ** 5 / spread
        scores, sums = features @ weights, (by_group @ weights)[is_tested]
        means, squares = (list_sum(probabilities * scores**power, offsets) for power in (1, 2))
        variance = max((squares - means**2)[is_tested[groups]].sum(), sums @ sums)
        found += sums.sum() / np.sqrt(variance or 1) / 2
    return float(found)


def _all_features(logs: BanditLog) -> np.ndarray:
    pool = storage(logs)[0]
    if (pool.texts or pool.systems) and not any(map(is_computed, pool.feature_names)):
        logs = with_text_features(logs)
    logs = with_choice_features(logs, asked=pool.feature_names)
    logs = with_live_features(logs, [SCORE] * (pool.model_score is not None))
    return flat_pool(logs).features
