"""Merge the lists of several decoding rounds into one pool."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import scipy

from skcfl.data.collect import MemorySpool, Spool, collect, grouped, joined_ids
from skcfl.data.kernels import Matrix, is_sparse
from skcfl.data.log import Rows
from skcfl.data.nbest import NBest, as_nbest, flat_pool, view_of
from skcfl.data.pool import ROW_TEXTS, Pool
from skcfl.exceptions import InputError, some_of


def merge_lists(rounds: Sequence[NBest]) -> NBest:
    """Merge several rounds' lists by id, and drop the duplicates.

    A duplicate has the same text, system and features as an earlier candidate of its list. Earlier
    rounds come first, and columns are matched by name. Totals that were computed under different
    weights cannot be compared, so the result has no ``model_score`` if two rounds share an id.

    Parameters
    ----------
    rounds : sequence of NBest
        If they were scored against references, then all with the same metric.

    Returns
    -------
    NBest
        Integer ids ascend; strings keep the order in which they first appear.

    Examples
    --------
    >>> first = NBest([[[1.0], [2.0]]], texts=[["a", "b"]])
    >>> second = NBest([[[3.0], [2.0]]], texts=[["a", "b"]])
    >>> merge_lists([first, second]).texts
    [['a', 'b', 'a']]
    """
    if isinstance(rounds, NBest) or not (rounds := list(rounds)):
        raise InputError("merge_lists takes a sequence of rounds, each of them an NBest.")
    if any(isinstance(lists, Rows) for lists in rounds):
        raise InputError(
            "merge_lists would drop the feedback. Use merge_logs to join logs, or pass logs.lists."
        )
    pools = [flat_pool(as_nbest(lists)) for lists in rounds]
    names = [f"round {number}" for number in range(1, len(pools) + 1)]
    pool = without_duplicates(grouped(chained(pools, names)))
    pool.check_live("the merged rounds")
    return view_of(pool)


def share_ids(pools: Sequence[Pool]) -> bool:
    distinct = joined_ids([np.unique(pool.ids) for pool in pools])
    return len(np.unique(distinct)) < len(distinct)


def chained(
    pools: Sequence[Pool], names: Sequence[str], new_spool: Callable[[], Spool] = MemorySpool
) -> Pool:
    """Check that the pools belong together, and put one after the other."""
    if len(pools) == 1:
        return pools[0]
    for pool, name in zip(pools, names, strict=True):
        _check_alike(pools[0], names[0], pool, name)
    if share_ids(pools) or any(pool.model_score is None for pool in pools):
        pools = [replace(pool, model_score=None) for pool in pools]
    if any(pool.stated_position is not None for pool in pools):  # each file counts on its own
        pools = list(map(grouped, pools))
        if share_ids(pools):
            pools = [replace(pool, stated_position=None) for pool in pools]
    runs = collect(pools, np.result_type(*(pool.features.dtype for pool in pools)), new_spool)
    assert runs is not None
    if any(is_sparse(pool.features) for pool in pools):
        runs = replace(runs, features=scipy.sparse.csr_array(runs.features))
    return runs


def _check_alike(first: Pool, first_name: str, pool: Pool, name: str) -> None:
    refusal = f"Cannot merge {first_name} and {name}"
    if (first.texts is None) != (pool.texts is None):
        raise InputError(f"{refusal}: only one of them has text.")
    metrics = [each.metric.signature if each.metric else "no metric" for each in (first, pool)]
    if metrics[0] != metrics[1]:
        raise InputError(f"{refusal}: they were scored with {metrics[0]} and with {metrics[1]}.")
    before, now = set(first.feature_names), set(pool.feature_names)
    n_sparse = is_sparse(first.features) + is_sparse(pool.features)
    if (n_sparse == 0 and before != now) or (n_sparse == 1 and before.isdisjoint(now)):
        raise InputError(
            f"{refusal}: their features differ. "
            f"Only in {first_name}: {some_of(sorted(before - now)) or 'none'}. "
            f"Only in {name}: {some_of(sorted(now - before)) or 'none'}."
        )


def without_duplicates(pool: Pool) -> Pool:
    """The first of equal candidates stays, and is the live pick if any of them is."""
    firsts = np.empty(pool.offsets[-1], np.int64)
    columns = [column for name in ROW_TEXTS if (column := getattr(pool, name))]
    for start, stop in pairwise(pool.offsets.tolist()):
        strings = [column.between(start, stop) for column in columns]
        keys = zip(*strings, _row_keys(pool.features[start:stop]), strict=True)
        first_row: dict[tuple[object, ...], int] = {}
        firsts[start:stop] = [first_row.setdefault(key, row) for row, key in enumerate(keys, start)]
    if len(rows := np.unique(firsts)) == len(firsts):
        return pool
    if pool.live is not None:
        pool = replace(pool, live=np.bincount(firsts, pool.live, len(firsts)) > 0)
    return pool.take_rows(np.arange(len(pool)), rows, np.searchsorted(rows, pool.offsets))


def _row_keys(rows: Matrix) -> Iterator[bytes]:
    """Bytes that are equal where the rows are: 0, -0 and an absent value are all the same."""
    if is_sparse(rows):
        rows = rows.copy()
        rows.eliminate_zeros()
        raw = np.column_stack([rows.indices, rows.data]).astype(np.float64).tobytes()
        ends = rows.indptr.astype(np.int64) * 16
    else:
        raw = (rows + 0.0).tobytes()
        ends = np.arange(len(rows) + 1) * rows.shape[1] * rows.itemsize
    return (raw[a:b] for a, b in pairwise(ends.tolist()))
