"""Join blocks of candidates into one pool, and bring the rows of each id together.

A *block* is a `Pool` whose lists are runs of rows as a file has them, so its ids may repeat.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any, Protocol
from unicodedata import normalize

import numpy as np
import scipy

from skcfl.data.kernels import Matrix, is_sparse, offsets_of, row_numbers
from skcfl.data.pool import LIST_TEXTS, ROW_NUMBERS, ROW_TEXTS, Pool
from skcfl.data.text import TextColumn
from skcfl.exceptions import InputError


class Spool(Protocol):
    """Bytes that grow at the end, in memory or on disk."""

    def write(self, values: np.ndarray) -> None: ...

    def array(self, dtype: Any) -> np.ndarray: ...


class MemorySpool:
    def __init__(self) -> None:
        self._bytes = bytearray()

    def write(self, values: np.ndarray) -> None:
        self._bytes += np.ascontiguousarray(values).reshape(-1).data

    def array(self, dtype: Any) -> np.ndarray:
        return np.frombuffer(self._bytes, dtype)


class Bounds:
    """Offsets that run on from block to block."""

    def __init__(self, spool: Spool) -> None:
        self.spool, self.end = spool, 0
        spool.write(np.zeros(1, np.int64))

    def extend(self, offsets: np.ndarray) -> None:
        self.spool.write(offsets[1:].astype(np.int64) - offsets[0] + self.end)
        self.end += int(offsets[-1] - offsets[0])


class Texts:
    """A column that grows. Blocks that lack it get empty strings, if any block has it."""

    def __init__(self, new_spool: Callable[[], Spool]) -> None:
        self.buffer, self.bounds = new_spool(), Bounds(new_spool())
        self._given, self._blanks = False, 0

    def extend(self, column: TextColumn | None, count: int = 0) -> None:
        if column is None:
            self._blanks += count
            return
        self._write_blanks()
        self._given = True
        self.buffer.write(column.buffer[column.offsets[0] : column.offsets[-1]])
        self.bounds.extend(column.offsets)

    def _write_blanks(self) -> None:
        self.bounds.extend(np.zeros(self._blanks + 1, np.int64))
        self._blanks = 0

    def column(self) -> TextColumn | None:
        if not self._given:
            return None
        self._write_blanks()
        return TextColumn(self.buffer.array(np.uint8), self.bounds.spool.array(np.int64))


class Numbers:
    """Like `Texts`, with zeros for the blocks that lack the column."""

    def __init__(self, spool: Spool, dtype: Any) -> None:
        self.spool, self._dtype = spool, dtype
        self._given, self._blanks = False, 0

    def extend(self, values: np.ndarray | None, count: int = 0) -> None:
        self._blanks += count if values is None else 0
        self._given |= values is not None
        if self._given:
            self.spool.write(np.zeros(self._blanks, self._dtype))
            self._blanks = 0
        if values is not None:
            self.spool.write(values.astype(self._dtype, copy=False))

    def column(self) -> np.ndarray | None:
        return self.spool.array(self._dtype) if self._given else None


class _Features:
    """Rows with named columns. They stay dense for as long as every row has every column."""

    def __init__(self, new_spool: Callable[[], Spool], dtype: Any) -> None:
        self.column_of: dict[str, int] = {}
        self._values, self._indices, self._indptr = new_spool(), new_spool(), Bounds(new_spool())
        self._dtype, self._n_rows, self._dense = dtype, 0, True

    def extend(self, rows: Matrix, names: tuple[str, ...]) -> None:
        known, column_of = len(self.column_of), self.column_of
        columns = np.array([column_of.setdefault(name, len(column_of)) for name in names], np.int32)
        shape = (rows.shape[0], len(column_of))
        if is_sparse(rows):
            values, indices, indptr = rows.data.copy(), columns[rows.indices], rows.indptr
            rows = scipy.sparse.csr_array((values, indices, indptr), shape)
            rows.sort_indices()
            values = rows.data
        else:
            values = rows if (np.diff(columns) > 0).all() else rows[:, np.argsort(columns)]
        full = values.size == shape[0] * shape[1] and (known == shape[1] or not self._n_rows)
        if self._dense and not full:
            self._dense = False
            self._note_full_rows(np.arange(known), self._n_rows)
        if not self._dense and is_sparse(rows):
            self._indices.write(rows.indices.astype(np.int32, copy=False))
            self._indptr.extend(rows.indptr)
        elif not self._dense:
            self._note_full_rows(np.sort(columns), shape[0])
        self._values.write(values.astype(self._dtype, copy=False))
        self._n_rows += shape[0]

    def _note_full_rows(self, columns: np.ndarray, n_rows: int) -> None:
        step = (1 << 20) // (len(columns) + 1) + 1
        for start in range(0, n_rows, step):
            count = min(step, n_rows - start)
            self._indices.write(np.tile(columns.astype(np.int32), count))
            self._indptr.extend(np.arange(count + 1) * len(columns))

    def matrix(self) -> Matrix:
        values, shape = self._values.array(self._dtype), (self._n_rows, len(self.column_of))
        if self._dense:
            return values.reshape(shape)
        indptr = self._indptr.spool.array(np.int64).astype(index_type(len(values)), copy=False)
        return scipy.sparse.csr_array((values, self._indices.array(np.int32), indptr), shape)


def index_type(n_values: int) -> Any:
    """The narrower type where it serves, since parts of scikit-learn take no other."""
    return np.int32 if n_values < 2**31 else np.int64


def collect(
    blocks: Iterable[Pool], dtype: Any = None, new_spool: Callable[[], Spool] = MemorySpool
) -> Pool | None:
    """One block after another, columns matched by name; None if there is no block.

    All blocks have text, or none has, and so for totals and statistics. The other columns
    may be absent from some.
    """
    first = None
    offsets, ids, statistics = Bounds(new_spool()), [], []
    parts: dict[str, Any] = {name: Texts(new_spool) for name in (*ROW_TEXTS, *LIST_TEXTS)}
    parts |= {name: Numbers(new_spool(), dtype) for name, dtype in ROW_NUMBERS.items()}
    allow_missing, from_decoder, has_ids = False, True, False
    for block in blocks:
        if first is None:
            first, features = block, _Features(new_spool, dtype or block.features.dtype)
        features.extend(block.features, block.feature_names)
        offsets.extend(block.offsets)
        ids.append(block.ids)
        for name, part in parts.items():
            part.extend(
                getattr(block, name), len(block) if name in LIST_TEXTS else block.offsets[-1]
            )
        if block.statistics is not None:
            statistics.append(block.statistics)
        allow_missing |= block.allow_missing
        from_decoder &= block.from_decoder
        has_ids |= block.has_ids
    if first is None:
        return None
    columns = {name: part.column() for name, part in parts.items()}
    if first.model_score is None:
        columns["model_score"] = None
    return Pool(
        features.matrix(),
        offsets.spool.array(np.int64),
        tuple(features.column_of),
        joined_ids(ids),
        statistics=np.concatenate(statistics) if statistics else None,
        metric=first.metric,
        allow_missing=allow_missing,
        from_decoder=from_decoder,
        has_ids=has_ids,
        dense_names=first.dense_names,
        id_shift=first.id_shift,
        counts_from_one=first.counts_from_one,
        **columns,
    )


def joined_ids(parts: list[np.ndarray]) -> np.ndarray:
    """Integers if all are, and otherwise strings."""
    if all(part.dtype.kind == "i" for part in parts):
        return np.concatenate(parts)
    shared: dict[str, str] = {}  # one object for each id, however many runs it has
    ids = (str(each) for part in parts for each in part.tolist())
    return np.array([shared.setdefault(each, each) for each in ids], object)


def runs_by_id(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An order of the runs that brings each id together, and where each id begins in it.

    Integer ids ascend. Strings stay in the order of their first appearance.
    """
    if ids.dtype.kind != "i":
        seen: dict[str, int] = {}
        ids = np.fromiter((seen.setdefault(each, len(seen)) for each in ids), np.int64, len(ids))
    order = np.argsort(ids, kind="stable")
    ids = ids[order]
    return order, np.flatnonzero(np.r_[True, ids[1:] != ids[:-1], True])


def list_sizes(runs: Pool, order: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return np.add.reduceat(np.diff(runs.offsets)[order], bounds[:-1])


def _ordered_rows(
    runs: Pool, order: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the lists, by their stated positions or else as they came, and the offsets."""
    starts, stops = runs.offsets[order], runs.offsets[order + 1]
    rows, offsets = row_numbers(starts, stops), offsets_of(stops - starts)[bounds]
    if runs.stated_position is not None:
        owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        rows = rows[np.lexsort((runs.stated_position[rows], owners))]
    return rows, offsets


def row_order(runs: Pool) -> np.ndarray:
    """The row of the runs that each candidate of `grouped` comes from."""
    return _ordered_rows(runs, *runs_by_id(runs.ids))[0]


def gather(runs: Pool, order: np.ndarray, bounds: np.ndarray) -> Pool:
    """Copy the lists that ``bounds``, or a slice of it, marks in ``order``."""
    order, bounds = order[bounds[0] : bounds[-1]], bounds - bounds[0]
    pool = runs.take_rows(order[bounds[:-1]], *_ordered_rows(runs, order, bounds))
    if pool.stated_position is not None:
        places = np.arange(pool.offsets[-1]) - pool.offsets[:-1].repeat(np.diff(pool.offsets))
        if np.ptp(pool.stated_position - places) == 0:  # the order now says it all
            from_one = bool(pool.stated_position[0] == 1)
            pool = replace(pool, stated_position=None, counts_from_one=from_one)
    return replace(pool, **_list_texts(runs, order, bounds))


def grouped(runs: Pool) -> Pool:
    """One list for each id."""
    order, bounds = runs_by_id(runs.ids)
    if (np.diff(order) != 1).any() or runs.stated_position is not None:
        return gather(runs, order, bounds)
    ids = runs.ids[bounds[:-1]]  # the rows are in order already, and need no copy
    return replace(runs, offsets=runs.offsets[bounds], ids=ids, **_list_texts(runs, order, bounds))


def _list_texts(runs: Pool, order: np.ndarray, bounds: np.ndarray) -> dict[str, Any]:
    columns = {name: getattr(runs, name) for name in LIST_TEXTS}
    columns = {name: column.take(order) for name, column in columns.items() if column is not None}
    return {
        name: column.take(bounds[:-1])  # a list that several people asked for counts as one's
        if name == "askers"
        else TextColumn.from_strings(
            _one_source(column.between(start, stop), runs.ids[order[start]])
            for start, stop in pairwise(bounds)
        )
        for name, column in columns.items()
    }


def _one_source(sources: list[str], list_id: object) -> str:
    given = [source for source in dict.fromkeys(sources) if source]
    if len(given) > 1 and len({normalize("NFC", source).strip() for source in given}) > 1:
        raise InputError(
            f"list {list_id} has two different sources, {given[0][:60]!r} and {given[-1][:60]!r}. "
            "Different inputs need different ids."
        )
    return given[0] if given else ""
