"""Check what users hand over in memory, and lay it out as a pool."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from skcfl.data.kernels import Matrix, is_sparse, offsets_of
from skcfl.data.pool import Pool, default_names
from skcfl.data.text import TextColumn
from skcfl.exceptions import InputError, some_of

NESTING = "needs one entry per list, each with one value per candidate"


def build_pool(
    lists: Any,
    texts: Any,
    systems: Any,
    model_score: Any,
    sources: Any,
    ids: Any,
    feature_names: Any,
    allow_missing: bool,
) -> Pool:
    texts, systems = _entries(texts, "texts"), _entries(systems, "systems")
    if lists is None:
        if (entries := systems if texts is None else texts) is None:
            raise InputError("Give the candidates' features, their texts or their systems.")
        lists = [np.empty((len(each) if isinstance(each, Sized) else 1, 0)) for each in entries]
    if hasattr(lists, "columns"):
        raise InputError("A data frame has one row per candidate: use NBest.from_frame(frame).")
    if is_sparse(lists) or (_is_numeric_array(lists) and lists.ndim != 3):
        raise InputError(
            f"Got one array of shape {lists.shape}, but a sample is a whole list: pass a 3-D array "
            "(lists, candidates, features), or a sequence with one 2-D array per list."
        )
    if isinstance(lists, str | bytes) or not isinstance(lists, Iterable):
        raise InputError(
            f"Expected candidate lists, got {type(lists).__name__}. read_nbest reads a file."
        )
    if not isinstance(lists, np.ndarray):
        lists = list(lists)
    if len(lists) == 0:
        raise InputError("There are no lists.")
    has_ids = ids is not None
    ids = as_ids(ids if has_ids else range(len(lists)), len(lists))
    if hasattr(lists[0], "columns"):
        feature_names = list(lists[0].columns) if feature_names is None else feature_names
        lists = [_by_name(each, feature_names, i) for i, each in zip(ids, lists, strict=True)]
    features, sizes = _stack(lists, ids)
    if features.shape[1] == 0 and texts is None and systems is None:
        raise InputError(f"list {ids[0]} has no features, and there are no texts or systems.")
    pool = Pool(
        features,
        offsets_of(sizes),
        checked_names(feature_names, features.shape[1]),
        ids,
        texts=None if texts is None else flat_strings(texts, sizes, ids, "text"),
        model_score=(
            None if model_score is None else flat_numbers(model_score, sizes, ids, "model_score")
        ),
        sources=None if sources is None else as_sources(sources, ids),
        systems=None if systems is None else flat_strings(systems, sizes, ids, "system"),
        allow_missing=bool(allow_missing),
        has_ids=has_ids,
    )
    pool.check_finite()
    return pool


def as_matrix(values: Any) -> Matrix:
    """A C-ordered array or a canonical CSR array, in float32 if it came so, else in float64."""
    if not is_sparse(values):
        values = np.asarray(values)
    if values.dtype.kind == "c":
        raise ValueError("they are complex")
    dtype = np.float32 if values.dtype == np.float32 else np.float64
    if not is_sparse(values):
        return np.ascontiguousarray(values, dtype)
    matrix = scipy.sparse.csr_array(values, dtype=dtype)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def appended(pool: Pool, columns: Matrix, names: Iterable[str]) -> Pool:
    """A pool with more features. It is sparse if either part is."""
    features = columns
    if pool.feature_names and (is_sparse(pool.features) or is_sparse(columns)):
        parts = [scipy.sparse.csr_array(part) for part in (pool.features, columns)]
        features = scipy.sparse.hstack(parts, "csr")
    elif pool.feature_names:
        features = np.hstack([pool.features, columns])
    all_names = checked_names([*pool.feature_names, *names], features.shape[1])
    if is_sparse(pool.features) != is_sparse(columns):
        n_old = len(pool.feature_names)
        dense = all_names[:n_old] if is_sparse(columns) else all_names[n_old:]
        pool = replace(pool, dense_names=pool.dense_names + dense)
    return replace(pool, features=as_matrix(features), feature_names=all_names)


def column_of(values: Any, sizes: np.ndarray, ids: np.ndarray, name: str) -> np.ndarray:
    """One number for each candidate, from values that are nested, flat, or one for each list."""
    entries = _entries(values, name) or []
    if entries and isinstance(entries[0], Sized):
        entries = [value for entry in _per_candidate(entries, sizes, ids, name) for value in entry]
    try:
        numbers = np.array(entries, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The values of {name} must be numbers ({error}).") from None
    if numbers.shape not in ((len(sizes),), (sizes.sum(),)):
        raise InputError(
            f"There are {numbers.size:,} values of {name} for {len(sizes):,} lists with "
            f"{sizes.sum():,} candidates."
        )
    return np.repeat(numbers, sizes) if len(numbers) == len(sizes) else numbers


def as_ids(ids: Any, n_lists: int) -> np.ndarray:
    """int64 if every id is an integer that fits, else strings."""
    ids = list(ids)
    _check_count(len(ids), n_lists, "ids")
    if all(isinstance(each, int | np.integer) and abs(int(each)) < 2**63 for each in ids):
        return np.array(ids, np.int64)
    for number, each in enumerate(ids):
        if each is None or (isinstance(each, float) and np.isnan(each)):
            raise InputError(f"The id of list number {number} is missing.")
    return np.array([str(each) for each in ids], object)


def as_sources(sources: Any, ids: np.ndarray) -> TextColumn:
    if isinstance(sources, str):
        raise InputError("sources must hold one string per list, and is a single string.")
    sources = list(sources)
    _check_count(len(sources), len(ids), "sources")
    for list_id, source in zip(ids, sources, strict=True):
        if not isinstance(source, str):
            raise InputError(f"list {list_id}: the source is {source!r}, not a string.")
    return TextColumn.from_strings(sources)


def as_contexts(requests: Any, n_lists: int) -> TextColumn:
    """From a ``{name: value}`` for each list. NumPy's values are kept as they print."""
    if not all(isinstance(each, Mapping) for each in requests):
        raise InputError("context takes a {name: value} for each list.")
    _check_count(len(requests), n_lists, "context")
    return TextColumn.from_strings(json.dumps(dict(each), default=str) for each in requests)


def checked_names(names: Any, n_features: int) -> tuple[str, ...]:
    if names is None:
        return default_names(n_features)
    names = tuple(str(name) for name in names)
    if len(names) != n_features:
        raise InputError(f"There are {len(names)} feature names for {n_features} features.")
    if len(set(names)) != len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(f"Feature names must differ, but these repeat: {some_of(repeated)}.")
    return names


def flat_numbers(values: Any, sizes: np.ndarray, ids: np.ndarray, what: str) -> np.ndarray:
    """Flatten one finite number per candidate, given as one sequence per list."""
    parts = []
    for list_id, entry in zip(ids, _per_candidate(values, sizes, ids, what), strict=True):
        try:
            part = np.asarray(entry, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"list {list_id}: {what} must be numbers ({error}).") from None
        if part.ndim != 1:
            raise InputError(f"list {list_id}: {what} must be one number per candidate.")
        parts.append(part)
    flat = np.concatenate(parts)
    if not np.isfinite(flat).all():
        row = next(row for row, part in enumerate(parts) if not np.isfinite(part).all())
        at = np.isfinite(parts[row]).argmin()
        raise InputError(f"list {ids[row]}, candidate {at}: {what} is {parts[row][at]}.")
    return flat


def flat_strings(texts: Any, sizes: np.ndarray, ids: np.ndarray, what: str) -> TextColumn:
    entries = _per_candidate(texts, sizes, ids, f"{what}s")
    for list_id, entry in zip(ids, entries, strict=True):
        for position, text in enumerate(entry):
            if not isinstance(text, str):
                raise InputError(
                    f"list {list_id}, candidate {position}: the {what} is {text!r}, not a string."
                )
    return TextColumn.from_strings(text for entry in entries for text in entry)


def _entries(values: Any, what: str) -> list[Any] | None:
    if values is None:
        return None
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{what} {NESTING}.")
    return list(values)


def _per_candidate(values: Any, sizes: np.ndarray, ids: np.ndarray, what: str) -> list[Any]:
    layout, entries = f"{what} {NESTING}", _entries(values, what) or []
    if len(entries) != len(sizes):
        raise InputError(f"{layout}: got {len(entries)} entries for {len(sizes)} lists.")
    for list_id, entry, size in zip(ids, entries, sizes, strict=True):
        if isinstance(entry, str) or not hasattr(entry, "__len__"):
            raise InputError(f"list {list_id}: {layout}, but got {entry!r}.")
        if len(entry) != size:
            raise InputError(
                f"list {list_id} has {size} candidates but {len(entry)} values of {what}."
            )
    return entries


def _stack(lists: Sequence[Any] | np.ndarray, ids: np.ndarray) -> tuple[Matrix, np.ndarray]:
    if isinstance(lists, np.ndarray) and _is_numeric_array(lists) and lists.size:
        n_lists, size, n_features = lists.shape
        return as_matrix(lists.reshape(-1, n_features)), np.full(n_lists, size)
    matrices = [_one_list(entry, list_id) for list_id, entry in zip(ids, lists, strict=True)]
    for list_id, matrix in zip(ids, matrices, strict=True):
        if matrix.shape[1] != matrices[0].shape[1]:
            raise InputError(
                f"list {list_id} has {matrix.shape[1]} features, "
                f"but list {ids[0]} has {matrices[0].shape[1]}."
            )
    sizes = np.array([matrix.shape[0] for matrix in matrices])
    if any(is_sparse(matrix) for matrix in matrices):
        return as_matrix(
            scipy.sparse.vstack([scipy.sparse.csr_array(m) for m in matrices], "csr")
        ), sizes
    return np.concatenate(matrices), sizes


def _by_name(frame: Any, names: Sequence[Any], list_id: object) -> Any:
    """One list's data frame, with its columns in the order of ``names``."""
    columns = list(getattr(frame, "columns", ()))
    if columns == list(range(len(names))):  # pandas' stand-in for no names
        return frame
    if len(columns) != len(names) or set(columns) != set(names):
        raise InputError(
            f"list {list_id} has the columns {some_of(columns) or 'unnamed'}, "
            f"but the features are {some_of(names)}."
        )
    return frame[list(names)]


def _one_list(entry: Any, list_id: object) -> Matrix:
    try:
        matrix = as_matrix(entry)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"list {list_id}: the features must be a table of real numbers ({error})."
        ) from None
    if matrix.shape[0] == 0:
        raise InputError(f"list {list_id} is empty: every list needs at least one candidate.")
    if matrix.ndim != 2:
        raise InputError(
            f"list {list_id} has shape {matrix.shape}, but must be 2-D: (candidates, features)."
        )
    return matrix


def _is_numeric_array(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype.kind in "biuf"


def _check_count(count: int, n_lists: int, what: str) -> None:
    if count != n_lists:
        raise InputError(f"There are {count} {what} for {n_lists} lists.")
