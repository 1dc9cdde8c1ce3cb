"""A bounded sample of a log, drawn by input, wherever its shards are."""

import numpy as np

from skcfl.data.collect import collect
from skcfl.data.kernels import linear_scores, offsets_of
from skcfl.data.log import BanditLog, joined_marks, stated_range
from skcfl.data.nbest import Lists, own_storage, spans, storage, view_of
from skcfl.data.pages import joined_pages
from skcfl.data.shards import LocalShards, Shards

SAMPLE_ROWS = 500_000

TRAVELLING_ROWS = 4_000_000


def sample_log(shards: Shards, rows: int = TRAVELLING_ROWS) -> BanditLog:
    """Whole inputs with about ``rows`` candidates in all. A log in memory is returned as it is."""
    if isinstance(shards, LocalShards) and len(shards.parts) == 1:
        return shards.parts[0]
    share = rows / sum(shards.map(_count_candidates))
    return _joined([part for part in shards.map(_sample, share) if len(part)])


def _count_candidates(logs: BanditLog) -> int:
    return int(logs.sizes.sum())


def _sample(logs: BanditLog, share: float) -> BanditLog:
    inputs = np.unique(logs.groups)
    kept = np.random.default_rng(0).permutation(inputs)[: int(np.ceil(share * len(inputs)))]
    return logs[np.isin(logs.groups, kept)].compact()


def _joined(parts: list[BanditLog]) -> BanditLog:
    pools = [own_storage(part)[0] for part in parts]
    firsts = offsets_of(np.array([len(pool) for pool in pools]))[:-1]
    index = [storage(part)[1] + first for part, first in zip(parts, firsts, strict=True)]

    def column(name: str) -> np.ndarray | None:
        columns = [getattr(part, name) for part in parts]
        return None if any(each is None for each in columns) else np.concatenate(columns)

    pool = collect(pools)
    assert pool is not None
    logs = BanditLog(
        view_of(pool)[np.concatenate(index)],
        *map(column, ("chosen", "reward", "propensity")),
        reward_range=stated_range(parts[0]),
        time=column("time"),
        user=column("user"),
        best=column("best"),
    )
    logs.logger = column("logger")
    vars(logs).update(joined_pages(parts) | joined_marks(parts))
    return logs


def bounded_sample(lists: Lists, rows: int = SAMPLE_ROWS) -> Lists:
    """Lists with about ``rows`` candidates in all, or all lists if they are fewer."""
    return lists if lists.sizes.sum() <= rows else lists[sample_rows(lists.sizes, rows)]


def sample_rows(sizes: np.ndarray, rows: int) -> np.ndarray:
    """Drawn at random, as even steps could keep time with a pattern in the data."""
    count = int(np.ceil(len(sizes) * rows / sizes.sum()))
    return np.sort(np.random.default_rng(0).permutation(len(sizes))[:count])


def content_order(logs: BanditLog) -> np.ndarray:
    """An order of the rows that their content alone decides, and with it samples and batches."""
    features, starts, stops = spans(logs)
    mix = np.random.default_rng(0).random(features.shape[1])
    ends = [
        linear_scores(features, at, at + 1, mix) for at in (starts, stops - 1, starts + logs.chosen)
    ]
    columns = (getattr(logs, name, None) for name in ("weight", "time", "propensity", "slot"))
    return np.lexsort([*(c for c in columns if c is not None), logs.reward, logs.chosen, *ends])
