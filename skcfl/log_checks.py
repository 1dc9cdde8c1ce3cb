"""Statistical tests of a log: can its propensities be true, and do its features leak?"""

from collections.abc import Iterator

import numpy as np

from skcfl.data.kernels import is_sparse
from skcfl.data.log import BanditLog, explored
from skcfl.data.nbest import pool_rows, rows_at, storage
from skcfl.data.pool import Pool

# From fewer rows than this, nothing is concluded about a log.
ENOUGH_ROWS = 20


def impossible_propensities(logs: BanditLog, errors: float = 6) -> str | None:
    """Why the propensities cannot be true, or None.

    Take any kind of candidate. If they are true, 1/propensity summed over the rows that showed that
    kind comes to no more than the number of such candidates in the lists, apart from noise:
    ``errors`` standard errors. Six allow for a log with several ratings of one showing.
    """
    if not explored(logs):
        return None
    rows: dict[str, np.ndarray] = {}
    owed = n_unlikely = 0.0
    for part in (logs, logs.unrated):
        if part is None:
            continue
        if part.propensity is None:
            return None
        if (alone := (part.sizes == 1) & (part.propensity < 0.999)).any():
            return f"list {part.ids[alone][0]} has one candidate, yet its propensity is below 1"
        weights = 1 / np.maximum(part.propensity, 1e-100)
        variances = weights**2 - weights
        (pool, index), shown = storage(part), rows_at(part, part.chosen)
        repeats = np.repeat(np.bincount(index, minlength=len(pool)), np.diff(pool.offsets))
        # What has the probability 0.9 gives way, one time in ten, to something that has less.
        owed += (weights[weights < 1.9] - 1).sum()
        n_unlikely += np.count_nonzero(weights >= 1.9)
        for names, kinds in _kinds(pool):
            sums = [np.bincount(kinds[shown], each, len(names)) for each in (weights, variances)]
            sums.append(np.bincount(kinds, repeats, len(names)))
            for name, *values in zip(names, *sums, strict=True):
                rows[name] = rows.get(name, 0) + np.array(values)
    for name, (total, variance, present) in rows.items():
        if total - present > errors * np.sqrt(variance) + 1:
            return f"{name} was shown {total / present:.1f} times as often as they allow"
    if owed - n_unlikely > min(errors, 4) * np.sqrt(owed) + 1:
        return (
            f"they imply about {owed:,.0f} rows that showed a less likely candidate, but only "
            f"{n_unlikely:,.0f} have a propensity of a half or less"
        )
    return None


def telltale_features(logs: BanditLog) -> list[str]:
    """Dense features that only shown candidates have: a rating, or a flag, under any name."""
    pool = storage(logs)[0]
    if is_sparse(pool.features) or not pool.feature_names:
        return []
    sample, shown = logs[:1000], rows_at(logs, logs.chosen)
    others = np.setdiff1d(pool_rows(sample), shown)[:2000]
    if logs.unrated is not None and storage(logs.unrated)[0] is pool:
        others = np.setdiff1d(others, rows_at(logs.unrated, logs.unrated.chosen))
    if min(len(others), len(sample)) < 2 * ENOUGH_ROWS:
        return []
    found = []
    for column in np.flatnonzero(np.ptp(pool.features[others], axis=0) == 0):
        values = pool.features[shown[:1000], column] - pool.features[others[0], column]
        # A logger that does not explore may well show its one candidate of some kind.
        is_flag = values.all() and explored(sample) and np.mean(sample.propensity) < 0.75
        varies = np.count_nonzero(values) >= ENOUGH_ROWS and np.ptp(values) * np.ptp(sample.reward)
        if is_flag or (varies and abs(np.corrcoef(values, sample.reward)[0, 1]) > 0.5):
            found.append(pool.feature_names[column])
    return found


def _kinds(pool: Pool) -> Iterator[tuple[list[str], np.ndarray]]:
    """Ways to sort the candidates: the kinds' names, and each candidate's kind."""
    starts, sizes = pool.offsets[:-1], np.diff(pool.offsets)
    positions = np.arange(sizes.sum()) - np.repeat(starts, sizes)
    yield [f"position {at}" for at in range(sizes.max())], positions
    if pool.systems is not None:
        number_of: dict[str, int] = {}
        systems = np.array([number_of.setdefault(each, len(number_of)) for each in pool.systems])
        yield [f"the system {name!r}" for name in number_of], systems
    if pool.model_score is not None:
        totals = pool.model_score
        is_best = totals == np.repeat(np.maximum.reduceat(totals, starts), sizes)
        yield (
            ["a candidate below the best total", "the candidate with the best total"],
            is_best.astype(int),
        )
    yield ["the average candidate"], np.zeros_like(positions)
