"""The flat storage behind every view of candidate lists."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skcfl.data.kernels import Matrix, is_sparse, offsets_of, row_numbers
from skcfl.data.text import TextColumn
from skcfl.exceptions import InputError

# The optional columns of a pool, by what they hold.
ROW_TEXTS = ("texts", "systems", "candidate_ids", "finish_reasons")
ROW_NUMBERS = {
    "model_score": np.float64,
    "live": np.bool_,
    "live_rank": np.float64,
    "stated_position": np.float64,
}
LIST_TEXTS = ("sources", "messages", "contexts", "askers")


def default_names(n_features: int) -> tuple[str, ...]:
    return tuple(f"x{column}" for column in range(n_features))


@dataclass(frozen=True, eq=False)
class Pool:
    """All candidates of all lists: list ``i`` owns rows ``offsets[i]:offsets[i + 1]``.

    Construction checks nothing. Whoever makes a pool from outside data makes sure that no list is
    empty, and calls `check_finite`.
    """

    features: Matrix  # C-ordered float32 or float64, or CSR with sorted, distinct indices
    offsets: np.ndarray  # int64
    feature_names: tuple[str, ...]
    ids: np.ndarray  # for each list: int64, or str objects
    texts: TextColumn | None = None  # for each row
    model_score: np.ndarray | None = None  # for each row: the decoder's total
    sources: TextColumn | None = None  # for each list
    statistics: np.ndarray | None = None  # for each row: `metric`'s additive statistics
    metric: Any = None  # a `skcfl.hookspecs.Metric`
    systems: TextColumn | None = None  # for each row: who wrote it, or "" if unknown
    allow_missing: bool = False  # whether a feature may be NaN, for an absent value
    has_ids: bool = True  # False if nobody gave any, so that `ids` only counts the lists
    live: np.ndarray | None = None  # for each row: whether it is the live system's pick
    live_rank: np.ndarray | None = None  # for each row: its place in the live order, or NaN
    candidate_ids: TextColumn | None = None  # for each row: its own id, such as a document's
    finish_reasons: TextColumn | None = None  # for each row: why its text ends, such as "length"
    contexts: TextColumn | None = None  # for each list: facts about the request as JSON, or ""
    messages: TextColumn | None = None  # for each list: the source's chat messages as JSON, or ""
    askers: TextColumn | None = None  # for each list: the user whose request it answers, or ""
    stated_position: np.ndarray | None = None  # for each row; kept only if they skip numbers
    counts_from_one: bool = False  # whether the stated positions were 1, 2, 3, ...
    # Other sparse features may be named after what a person wrote or is.
    from_decoder: bool = False
    dense_names: tuple[str, ...] = ()  # the features that were dense before sparse ones joined them
    id_shift: int = 0  # the file numbers its lists as ids + id_shift, as Sockeye does

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def groups(self) -> np.ndarray:
        """An integer for each list, equal where the ids are."""
        if self.ids.dtype.kind == "i":
            return self.ids
        return np.unique(self.ids, return_inverse=True)[1].astype(np.int64)

    def take(self, lists: np.ndarray) -> "Pool":
        """Copy the given lists into a new pool."""
        starts, stops = self.offsets[lists], self.offsets[lists + 1]
        return self.take_rows(lists, row_numbers(starts, stops), offsets_of(stops - starts))

    def take_rows(self, lists: np.ndarray, rows: np.ndarray, offsets: np.ndarray) -> "Pool":
        """Copy chosen rows of the given lists into a new pool with these ``offsets``."""
        parts: dict[str, Any] = {}
        for name in (*ROW_TEXTS, *LIST_TEXTS):
            if (texts := getattr(self, name)) is not None:
                parts[name] = texts.take(rows if name in ROW_TEXTS else lists)
        for name in (*ROW_NUMBERS, "statistics"):
            if (numbers := getattr(self, name)) is not None:
                parts[name] = numbers[rows]
        features, ids = self.features[rows], self.ids[lists]
        return replace(self, features=features, offsets=offsets, ids=ids, **parts)

    def live_ranks(self) -> list[float | None]:
        """For writing, with None for a candidate that has none."""
        assert self.live_rank is not None
        return [rank if rank == rank else None for rank in self.live_rank.tolist()]

    def place(self, row: int) -> str:
        """Say where a row is, in the user's terms."""
        owner = int(np.searchsorted(self.offsets, row, side="right")) - 1
        return f"list {self.ids[owner]}, candidate {row - self.offsets[owner]}"

    def check_live(self, place: str) -> None:
        """Refuse marks other than one in each list."""
        if self.live is None:
            return
        counts = np.add.reduceat(self.live.astype(np.int64), self.offsets[:-1])
        if (wrong := np.flatnonzero(counts != 1)).size:
            raise InputError(
                f"{place}: live marks {counts[wrong[0]]} candidates of list {self.ids[wrong[0]]}. "
                "It must mark the live system's one pick in each list. If the column means "
                "something else, rename it."
            )

    def check_finite(self) -> None:
        """Refuse infinity, and NaN unless it is allowed, naming the first list and feature."""
        values = self.features.data if is_sparse(self.features) else self.features.reshape(-1)
        if (at := _first_not_finite(values, self.allow_missing)) is not None:
            if is_sparse(self.features):
                row = int(np.searchsorted(self.features.indptr, at, side="right")) - 1
                column = int(self.features.indices[at])
            else:
                row, column = divmod(at, len(self.feature_names))
            raise InputError(
                f"{self.place(row)}: feature {self.feature_names[column]} is {values[at]}. "
                "Features must be finite: drop the candidate, or fill in the value. Only "
                "BoostedPolicy takes absent values, from lists made with allow_missing=True."
            )
        if self.model_score is not None and (at := _first_not_finite(self.model_score)) is not None:
            raise InputError(f"{self.place(at)}: the total score is {self.model_score[at]}.")


def _first_not_finite(values: Any, allow_nan: bool = False) -> int | None:
    block = 1 << 22
    for start in range(0, len(values), block):
        part = values[start : start + block]
        wrong = np.isinf(part) if allow_nan else ~np.isfinite(part)
        if wrong.any():
            return start + int(wrong.argmax())
    return None
