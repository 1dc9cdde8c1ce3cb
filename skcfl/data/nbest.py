"""`NBest`, the ragged container in which one sample is one list."""

import json
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np

from skcfl.data.intake import appended, as_contexts, build_pool, column_of, flat_strings
from skcfl.data.kernels import (
    Matrix,
    is_sparse,
    list_argmax,
    nested,
    offsets_of,
    one_hot,
    row_numbers,
)
from skcfl.data.pool import LIST_TEXTS, ROW_TEXTS, Pool
from skcfl.data.text import TextColumn
from skcfl.exceptions import InputError
from skcfl.lazy import lazy_getattr

# Two methods are shorthands for functions of skcfl.io, which knows about frames and their columns.
_from_io = lazy_getattr(__name__, {"from_frame": "io.nbest.frames", "to_frame": "io.nbest.frames"})


class NBest:
    """Candidate lists with features: one sample is one whole list.

    Indexing with an integer gives that list's feature matrix. Indexing with a slice, a mask or
    an array gives a view that shares the features, so scikit-learn's splitters work and copy
    nothing.

    Parameters
    ----------
    lists : 3-D array, or sequence of 2-D arrays or sparse matrices, optional
        For each list, a row of features for each candidate. float32 stays float32. Leave it out
        if you have only texts or systems: `TextFeatures` computes features from them.
    texts : sequence of sequences of str, optional
        The candidates' text, nested like ``lists``.
    systems : sequence of sequences of str, optional
        The model, prompt or system behind each candidate.
    model_score : sequence of sequences of float, optional
        The score that the live system gave each candidate. Learners start from it.
    live : sequence of int, optional
        The position, from 0, of the live system's pick in each list.
    live_rank : sequence of sequences of float, optional
        Each candidate's place in the live ranker's order, lowest on top.
    candidate_ids : sequence of sequences of str, optional
        Each candidate's own id, such as a document's.
    sources : sequence of str, optional
        The input of each list.
    context : sequence of {name: value}, optional
        Facts about each request: numbers, flags or categories. Learners from logs use them.
    ids : sequence of int or str, optional
        A name for each list; 0 to n - 1 by default. Lists with the same id count as one input,
        and no split made by skcfl separates them.
    feature_names : sequence of str, optional
        ``x0``, ``x1``, ... by default.
    allow_missing : bool, default=False
        Let NaN stand for an absent value. `BoostedPolicy` takes such lists; linear learners do not.

    Examples
    --------
    >>> lists = NBest([[[2, 4], [3, 8]], [[1, -5]]], texts=[["a", "b"], ["c"]])
    >>> lists.sizes.tolist(), lists.texts_at([1, 0])
    ([2, 1], ['b', 'c'])
    """

    _pool: Pool
    _index: np.ndarray  # for each sample, its list in the pool

    def __init__(
        self,
        lists: Any = None,
        *,
        texts: Any = None,
        systems: Any = None,
        model_score: Any = None,
        live: Any = None,
        live_rank: Any = None,
        candidate_ids: Any = None,
        sources: Any = None,
        context: Any = None,
        ids: Any = None,
        feature_names: Any = None,
        allow_missing: bool = False,
    ) -> None:
        self._pool = build_pool(
            lists, texts, systems, model_score, sources, ids, feature_names, allow_missing
        )
        self._index = np.arange(len(self._pool))
        if live_rank is not None:
            ranks = column_of(live_rank, self.sizes, self.ids, "live_rank")
            self._pool = replace(self._pool, live_rank=ranks)
        if candidate_ids is not None:
            names = flat_strings(candidate_ids, self.sizes, self.ids, "candidate_id")
            self._pool = replace(self._pool, candidate_ids=names)
        if context is not None:
            self._pool = replace(self._pool, contexts=as_contexts(context, len(self)))
        if live is not None:
            self._pool = storage(with_live(self, live))[0]

    @staticmethod
    def from_frame(
        frame: Any,
        *,
        id: str | None = None,
        features: Sequence[str] | None = None,
        text: str | None = None,
        model_score: str | None = None,
        source: str | None = None,
        system: str | None = None,
        live: str | None = None,
        allow_missing: bool = False,
    ) -> "NBest":
        """Read a long pandas, polars or Arrow table, with one row for each candidate.

        Parameters
        ----------
        frame : data frame
        id, text, model_score, source, system, live : str, optional
            Column names. The usual ones are recognised.
        features : sequence of str, optional
            The feature columns; by default, the remaining columns of numbers, other than feedback
            and ids. There may be none.
        allow_missing : bool, default=False
            Keep a missing feature value as NaN. Only trees can learn from such lists.
        """
        columns = {"id": id, "text": text, "model_score": model_score, "source": source}
        columns |= {"system": system, "live": live}
        return _from_io("from_frame")(frame, columns, features, allow_missing)

    def __len__(self) -> int:
        return len(self._index)

    def __iter__(self) -> Iterator[Matrix]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        # scikit-learn indexes anything that has a shape with `(key, ...)`.
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:
            key = key[0]
        if isinstance(key, int | np.integer):
            at = self._index[key]
            return self._pool.features[self._pool.offsets[at] : self._pool.offsets[at + 1]]
        if isinstance(key, tuple):
            raise IndexError("Lists have one dimension: use lists[i][candidate].")
        return self._select(key)

    def _select(self, key: Any) -> Self:
        view = copy(self)
        view._index = self._index[key]
        return view

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if is_sparse(self._pool.features) or len(np.unique(self.sizes)) > 1:
            raise InputError(
                "Ragged or sparse lists are no array. In a pipeline, wrap a scikit-learn "
                "transformer in PerCandidate(...). list(lists) gives one matrix for each list."
            )
        return np.array(list(self), dtype)

    def __repr__(self) -> str:
        kind = "sparse " if is_sparse(self._pool.features) else ""
        return (
            f"{type(self).__name__}({len(self):,} lists, {self.sizes.sum():,} candidates, "
            f"{len(self.feature_names):,} {kind}features)"
        )

    @property
    def shape(self) -> tuple[int]:
        """``(number of lists,)``."""
        return (len(self),)

    @property
    def sizes(self) -> np.ndarray:
        """The number of candidates in each list."""
        _, starts, stops = spans(self)
        return stops - starts

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The name of each feature column."""
        return self._pool.feature_names

    @property
    def ids(self) -> np.ndarray:
        """The id of each list."""
        return self._pool.ids[self._index]

    @property
    def groups(self) -> np.ndarray:
        """An integer for each list, equal for the same input: pass it to ``GroupKFold``."""
        return self._pool.groups[self._index]

    @property
    def sources(self) -> list[str] | None:
        """The input of each list, if known."""
        column = self._pool.sources
        return None if column is None else list(column.take(self._index))

    @property
    def texts(self) -> list[list[str]] | None:
        """The candidates' text, list by list, if known. Each access decodes all of it."""
        return self._strings(self._pool.texts)

    @property
    def systems(self) -> list[list[str]] | None:
        """The system behind each candidate, list by list, if known."""
        return self._strings(self._pool.systems)

    @property
    def candidate_ids(self) -> list[list[str]] | None:
        """Each candidate's own id, such as a document's, list by list, if the file had them."""
        return self._strings(self._pool.candidate_ids)

    @property
    def finish_reasons(self) -> list[list[str]] | None:
        """Why each text ends, such as "stop" or "length", list by list, if the file said so."""
        return self._strings(self._pool.finish_reasons)

    @property
    def messages(self) -> list[list[dict[str, Any]] | None] | None:
        """Each source's chat messages, or None for a plain text; None if all are plain."""
        if (column := self._pool.messages) is None:
            return None
        return [json.loads(text) if text else None for text in column.take(self._index)]

    @property
    def context(self) -> list[dict[str, Any]] | None:
        """The facts about each request, if any were given."""
        column = self._pool.contexts
        return (
            None
            if column is None
            else [json.loads(text or "{}") for text in column.take(self._index)]
        )

    def _strings(self, column: TextColumn | None) -> list[list[str]] | None:
        if column is None:
            return None
        _, starts, stops = spans(self)
        return [column.between(a, b) for a, b in zip(starts, stops, strict=True)]

    @property
    def model_score(self) -> np.ndarray | None:
        """The producing system's totals, one array for each list, if known."""
        if (totals := self._pool.model_score) is None:
            return None
        return nested(totals[pool_rows(self)], flat_offsets(self))

    @property
    def live(self) -> np.ndarray | None:
        """The position of the live system's pick in each list, if it is marked."""
        if (marks := self._pool.live) is None:
            return None
        return list_argmax(marks[pool_rows(self)].astype(np.float64), flat_offsets(self))

    def texts_at(self, positions: Any) -> list[str]:
        """The text of one candidate from each list, such as the one that ``predict`` chose."""
        if self._pool.texts is None:
            raise InputError("These lists hold no text.")
        return list(self._pool.texts.take(rows_at(self, positions)))

    def with_features(self, columns: Mapping[str, Any]) -> Self:
        """The same lists, or log, with columns of your own after the others.

        ``columns`` is ``{name: values}``. The values are nested like ``texts``, or flat with one
        for each candidate, or one number for each list.

        >>> lists = NBest(texts=[["a", "bb"], ["ccc"]])
        >>> lists.with_features({"size": [[1, 2], [3]], "tier": [5, 7]})[0].tolist()
        [[1.0, 5.0], [2.0, 5.0]]
        """
        if not hasattr(columns, "keys") or not (names := list(columns.keys())):
            raise InputError("with_features takes {name: values}.")
        added = np.column_stack([column_of(columns[n], self.sizes, self.ids, n) for n in names])
        pool, index = own_storage(self)
        rows = row_numbers(pool.offsets[index], pool.offsets[index + 1])
        stored = np.empty((pool.offsets[-1], len(names)))
        stored[rows] = added
        if not np.array_equal(stored[rows], added, equal_nan=True):  # repeats of a list differ
            pool, index, stored = flat_pool(self), np.arange(len(self)), added
        pool = appended(pool, stored, names)
        pool.check_finite()
        return with_pool(self, pool, index)

    def to_frame(self, library: str = "pandas") -> Any:
        """A data frame of ``"pandas"``, ``"polars"`` or ``"pyarrow"``.

        Lists give a row for each candidate, which `from_frame` reads back. A log gives a row for
        each rating, which `read_log` reads back; its candidates are in ``logs.lists.to_frame()``.
        """
        return _from_io("to_frame")(self, library)

    def compact(self) -> Self:
        """A copy that holds only this view's lists. Pickling a view stores all that it shares."""
        used, index = np.unique(self._index, return_inverse=True)
        return with_pool(self, self._pool.take(used), index)


Lists = TypeVar("Lists", bound=NBest)

# The package's own doors to the storage, kept off the class so that they are no public promise.


def view_of(pool: Pool) -> NBest:
    """All lists of a pool, in order."""
    return with_pool(NBest.__new__(NBest), pool, np.arange(len(pool)))


def with_pool(lists: Lists, pool: Pool, index: np.ndarray) -> Lists:
    """The same samples, with their feedback if they have any, over other storage."""
    view = copy(lists)
    view._pool, view._index = pool, index
    return view


def with_live(lists: Lists, positions: Any) -> Lists:
    """The same samples, with these positions marked as the live system's picks."""
    marks = one_hot(checked_positions(lists, positions, "live"), flat_offsets(lists)).astype(bool)
    return with_pool(lists, replace(flat_pool(lists), live=marks), np.arange(len(lists)))


def storage(lists: NBest) -> tuple[Pool, np.ndarray]:
    """The shared pool, and each sample's list in it."""
    return lists._pool, lists._index


def own_storage(lists: NBest) -> tuple[Pool, np.ndarray]:
    """Like `storage`, but the pool holds no list that the view lacks. Copies only if it must."""
    pool, index = storage(lists)
    return (pool, index) if len(np.unique(index)) == len(pool) else storage(lists.compact())


def flat_pool(lists: NBest) -> Pool:
    """A pool whose list ``i`` is sample ``i``. Copies unless the view is its whole pool."""
    pool, index = storage(lists)
    return pool if np.array_equal(index, np.arange(len(pool))) else pool.take(index)


def bare_pool(lists: NBest) -> Pool:
    """Like `flat_pool`, without the text and the statistics, which cost more to copy."""
    pool, index = storage(lists)
    dropped: dict[str, Any] = dict.fromkeys((*ROW_TEXTS, *LIST_TEXTS, "statistics", "metric"))
    return flat_pool(with_pool(lists, replace(pool, **dropped), index))


def require_complete(lists: NBest) -> None:
    """Refuse absent values by list and feature. It costs nothing unless the lists allow them."""
    if storage(lists)[0].allow_missing:
        replace(bare_pool(lists), allow_missing=False).check_finite()


def spans(lists: NBest) -> tuple[Matrix, np.ndarray, np.ndarray]:
    """The shared feature matrix, and where each sample starts and stops in it."""
    pool, index = storage(lists)
    return pool.features, pool.offsets[index], pool.offsets[index + 1]


def flat_offsets(lists: NBest) -> np.ndarray:
    """Where each sample begins in a flat array with one value for each of the view's candidates."""
    return offsets_of(lists.sizes)


def pool_rows(lists: NBest) -> np.ndarray:
    """The pool's row for each of the view's candidates."""
    return row_numbers(*spans(lists)[1:])


def rows_at(lists: NBest, positions: Any) -> np.ndarray:
    """The pool's row for one position in each list."""
    return spans(lists)[1] + checked_positions(lists, positions, "position")


def checked_positions(lists: NBest, positions: Any, what: str) -> np.ndarray:
    numbers = one_per_list(lists, positions, what)
    sizes = lists.sizes
    wrong = (numbers != np.round(numbers)) | (numbers < 0) | (numbers >= sizes)
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"row {row} (list {lists.ids[row]}): {what} is {numbers[row]:g}, but the list has "
            f"{sizes[row]} candidates, so it must be a whole number from 0 to {sizes[row] - 1}."
        )
    return numbers.astype(np.int64)


def one_per_list(lists: NBest, values: Any, what: str) -> np.ndarray:
    """Check that there is one finite number for each list, and return a float64 copy."""
    values = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if values.ndim != 1:
        raise InputError(f"{what} must be one number per list, but has shape {values.shape}.")
    if len(values) != len(lists):
        raise InputError(f"There are {len(values)} values of {what} for {len(lists)} lists.")
    try:
        numbers = values.astype(np.float64)
    except (TypeError, ValueError):
        numbers = np.array([_number_or_nan(value) for value in values])
    if not np.isfinite(numbers).all():
        row = int(np.isfinite(numbers).argmin())
        raise InputError(
            f"row {row} (list {lists.ids[row]}): {what} is {values[row]}, not a finite number."
        )
    return numbers


def _number_or_nan(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan


def as_nbest(lists: Any) -> NBest:
    """Accept an `NBest`, a 3-D array, a sequence of 2-D arrays or a long data frame."""
    if not isinstance(lists, NBest):
        return NBest.from_frame(lists) if hasattr(lists, "columns") else NBest(lists)
    if len(lists) == 0:
        raise InputError("There are no lists.")
    return lists
