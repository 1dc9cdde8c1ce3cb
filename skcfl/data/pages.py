"""The columns of a ranked log, in which the rows of one impression make up a page."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skcfl.data.collect import joined_ids
from skcfl.data.intake import as_ids
from skcfl.data.kernels import list_argmax, list_order, offsets_of
from skcfl.data.nbest import NBest, flat_offsets, one_per_list, pool_rows, storage, view_of
from skcfl.exceptions import InputError

# Each row carries its whole page, so that it means the same in any part of the log. `_page` has
# the candidates that the ranker put first before exploring, and -1 past the end or if unknown.
PAGE_COLUMNS = ("slot", "impression", "_page_number", "_page", "_page_size")


def page_columns(rows: Any, slot: Any, impression: Any) -> dict[str, np.ndarray]:
    """Number the slots of each impression from 0. ``rows`` has the log's other columns."""
    places = one_per_list(rows, slot, "slot")
    labels = np.zeros(len(rows), int) if impression is None else as_ids(impression, len(rows))
    pages = _numbered(_numbered(rows.ids) * len(rows) + _numbered(labels))
    order, sizes = np.lexsort((places, pages)), np.bincount(pages)
    slots = np.empty(len(rows), np.int64)
    slots[order] = np.arange(len(rows)) - offsets_of(sizes)[pages[order]]

    favoured = rows.chosen if rows.best is None else rows.best
    for values, what in ((places, "slot"), (rows.chosen, "candidate"), (favoured, "best pick")):
        by_value = np.lexsort((values, pages))
        is_twice = (np.diff(pages[by_value]) == 0) & (np.diff(values[by_value]) == 0)
        if is_twice.any():
            row = by_value[is_twice.argmax() + 1]
            name = "" if impression is None else f" {labels[row]}"
            raise InputError(
                f"list {rows.ids[row]}: the impression{name} has one {what} twice. Give each "
                "impression its own id, and one row for each candidate that it showed."
            )
    page = np.full((len(sizes), sizes.max(initial=0)), -1, np.int32)
    page[pages, slots] = favoured
    if rows.best is None and rows.propensity is not None:
        page[pages[rows.propensity <= 0.5]] = -1
    return dict(zip(PAGE_COLUMNS, (slots, labels, pages, page[pages], sizes[pages]), strict=True))


def joined_pages(parts: Sequence[Any]) -> dict[str, np.ndarray]:
    """The columns for these logs one after the other. No impression is in two of them."""
    if all(part.slot is None for part in parts):
        return {}
    if any(part.slot is None for part in parts):
        raise InputError("Some of these logs have slots and others have none. Use one kind.")
    firsts = offsets_of(np.array([part._page_number.max() + 1 for part in parts]))
    width = max(part._page.shape[1] for part in parts)
    columns = (
        [part.slot for part in parts],
        [joined_ids([part.impression for part in parts])],
        [part._page_number + first for part, first in zip(parts, firsts, strict=False)],
        [
            np.pad(part._page, ((0, 0), (0, width - part._page.shape[1])), constant_values=-1)
            for part in parts
        ],
        [part._page_size for part in parts],
    )
    return dict(zip(PAGE_COLUMNS, map(np.concatenate, columns), strict=True))


def slots_of(lists: NBest) -> np.ndarray | None:
    return getattr(lists, "slot", None)


def picks_by(scores: np.ndarray, offsets: np.ndarray, slots: np.ndarray | None) -> np.ndarray:
    """What these flat scores would show in each row: the best, or the one that is due its slot."""
    if slots is None:
        return list_argmax(scores, offsets)
    return list_order(scores, offsets)[offsets[:-1] + slots]


def count_impressions(logs: Any) -> float:
    """Each row counts as its share of its page, so the parts of a log add up."""
    return len(logs) if logs.slot is None else float(np.sum(1 / logs._page_size))


def size_of(logs: Any) -> str:
    return f"{count_impressions(logs):,.0f} {'ratings' if logs.slot is None else 'impressions'}"


def rows_per_impression(logs: Any) -> float:
    """What turns a mean over rows into a sum over a page. It is 1 for a log without slots."""
    return len(logs) / count_impressions(logs)


def contests(logs: Any, picks: np.ndarray) -> tuple[NBest, np.ndarray]:
    """Each distinct pick as the best of a list: its own, less what stood above it on the page."""
    pool, index = storage(logs)
    known = np.flatnonzero(logs._page[:, 0] >= 0)
    keys = np.column_stack([index, logs.slot, picks])[known]
    rows = known[np.unique(keys, axis=0, return_index=True)[1]]
    logs, picks = logs[rows], picks[rows]
    is_above = np.arange(logs._page.shape[1]) < logs.slot[:, None]
    is_left = np.ones(logs.sizes.sum(), bool)
    is_left[(flat_offsets(logs)[:-1, None] + logs._page)[is_above]] = False
    left = pool.take_rows(index[rows], pool_rows(logs)[is_left], offsets_of(logs.sizes - logs.slot))
    return view_of(left), picks - (is_above & (logs._page < picks[:, None])).sum(axis=1)


def _numbered(values: np.ndarray) -> np.ndarray:
    """From 0, in order of appearance."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]
