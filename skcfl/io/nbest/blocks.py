"""Cut lists into blocks of bounded size for the writers, and check what all of them require."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from skcfl.column_roles import can_head_a_feature
from skcfl.data.kernels import blocks, is_sparse
from skcfl.data.nbest import NBest, as_nbest, storage
from skcfl.data.pool import LIST_TEXTS, ROW_NUMBERS, ROW_TEXTS, Pool
from skcfl.exceptions import InputError, some_of
from skcfl.io.nbest.gaps import with_zeros_written

BLOCK_VALUES = 1 << 20


def rows_per_block(pool: Pool) -> int:
    """Eight bytes of text count as one value, and each row costs a few more."""
    n_values = pool.features.size + (0 if pool.texts is None else len(pool.texts.buffer) // 8)
    return max(1, BLOCK_VALUES // (n_values // pool.features.shape[0] + 16))


def blocks_of(lists: Any) -> Iterator[Pool]:
    """Lists, or an iterator over parts of them. A list that a view repeats comes once."""
    first, seen = None, set[str]()
    in_parts = isinstance(lists, Iterator) or (
        isinstance(lists, list | tuple) and all(isinstance(part, NBest) for part in lists)
    )
    for number, part in enumerate(lists if in_parts else [lists]):
        pool, index = storage(as_nbest(part))
        index = index[np.sort(np.unique(index, return_index=True)[1])]
        first = first or _layout(pool)
        if _layout(pool) != first:
            raise InputError(
                f"Part {number} differs from the first in its features or in the type of its ids, "
                "or in having text, totals, sources, systems or live picks."
            )
        ids = set(map(str, pool.ids[index].tolist()))
        if not seen.isdisjoint(ids):
            raise InputError(
                f"Part {number} repeats the ids {some_of(sorted(ids & seen))}. "
                "Give each part its own, with NBest(..., ids=...)."
            )
        seen |= ids
        for block in blocks(np.diff(pool.offsets)[index], rows_per_block(pool)):
            yield pool.take(index[block])
    if first is None:
        raise InputError("There are no lists.")


def _layout(pool: Pool) -> tuple[object, ...]:
    absent = (getattr(pool, part) is None for part in (*ROW_TEXTS, *ROW_NUMBERS, *LIST_TEXTS))
    kinds = is_sparse(pool.features), pool.features.dtype, pool.ids.dtype, pool.allow_missing
    return pool.feature_names, *kinds, *absent


def for_tables(blocks: Iterable[Pool]) -> Iterator[Pool]:
    """Blocks that read back the same from a file in which only the ids tell the lists apart."""
    counts: Counter[int | str] = Counter()
    for block in blocks:
        ids = block.ids.tolist()
        counts.update(ids)
        if repeated := [each for each in ids if counts[each] > 1]:
            raise InputError(
                f"Different lists have the id {repeated[0]}, and would read back as one. "
                "Only the store can keep them apart."
            )
        if "" in counts:
            raise InputError("A list has an empty id, which only the store can hold.")
        yield with_zeros_written(block)


def is_packed(block: Pool) -> bool:
    """Whether the features must share one column of a table."""
    return is_sparse(block.features) or not all(map(can_head_a_feature, block.feature_names))


class Candidate(NamedTuple):
    cells: dict[str, Any]  # all but the features, by the name of their column
    columns: Sequence[int]
    values: list[float]

    def named(self, names: Sequence[str]) -> dict[str, float | None]:
        """The features, with None for one that is missing."""
        pairs = zip(self.columns, self.values, strict=True)
        return {names[at]: value if value == value else None for at, value in pairs}


def row_columns(block: Pool) -> dict[str, list[Any]]:
    """The columns of a long table, other than the features."""
    owner = np.repeat(np.arange(len(block)), np.diff(block.offsets))
    columns = {
        "id": block.ids[owner].tolist(),
        "source": block.sources and block.sources.take(owner),
        "messages": block.messages and block.messages.take(owner),
        "user_id": block.askers and block.askers.take(owner),
        "candidate_id": block.candidate_ids,
        "system": block.systems,
        "text": block.texts,
        "finish_reason": block.finish_reasons,
        "model_score": None if block.model_score is None else block.model_score.tolist(),
        "live": None if block.live is None else block.live.astype(int).tolist(),
        "live_rank": None if block.live_rank is None else block.live_ranks(),
    }
    return {name: list(cells) for name, cells in columns.items() if cells is not None}


def candidates(block: Pool) -> Iterator[Candidate]:
    features, table = block.features, row_columns(block)
    if is_sparse(features):
        columns, values = features.indices.tolist(), features.data.tolist()
        rows = ((columns[a:b], values[a:b]) for a, b in pairwise(features.indptr.tolist()))
    else:
        rows = ((range(len(row)), row.tolist()) for row in features)
    for cells, row in zip(zip(*table.values(), strict=True), rows, strict=True):
        yield Candidate(dict(zip(table, cells, strict=True)), *row)


def in_float32(blocks: Iterable[Pool]) -> Iterator[Pool]:
    for block in blocks:
        with np.errstate(over="ignore"):
            narrow = replace(block, features=block.features.astype(np.float32, copy=False))
        try:
            narrow.check_finite()
        except InputError as error:
            raise InputError(f"A value is too large for float32. {error}") from None
        yield narrow
