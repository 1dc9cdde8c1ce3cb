"""Per-list operations on plain arrays, which they trust.

A *span* ``starts[i]:stops[i]`` is where list ``i`` lies in a shared feature matrix. A *flat* array
has one value for each candidate, list after list, and ``offsets`` says where each list begins.
All is NumPy, so that serving never waits for numba to start.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

BLOCK_ROWS = 1 << 18
_CACHED_ITEMS = 1 << 16

# A dense 2-D array or a CSR array; SciPy ships no types that could say so.
Matrix = Any


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def row_numbers(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The rows of all spans, one span after another."""
    sizes = stops - starts
    offsets = offsets_of(sizes)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], sizes)


def nested(flat: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """One array per list, in an object array so that scikit-learn can index and join it."""
    lists = np.empty(len(offsets) - 1, object)
    for i in range(len(lists)):
        lists[i] = flat[offsets[i] : offsets[i + 1]]
    return lists


def is_sparse(matrix: Any) -> bool:
    """``scipy.sparse.issparse``, without the time that it takes to import SciPy."""
    return hasattr(matrix, "tocsr")


def csr_arrays(matrix: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Values, columns and row pointers, as the plain arrays that kernels take."""
    return np.asarray(matrix.data), np.asarray(matrix.indices), np.asarray(matrix.indptr)


def _span_blocks(values: Matrix, starts: np.ndarray, stops: np.ndarray, rows: int) -> Iterator[Any]:
    """The spans' rows, about ``rows`` at a time. Spans that follow one another are not copied."""
    for block in blocks(stops - starts, rows):
        first, last = starts[block], stops[block]
        adjacent = (first[1:] == last[:-1]).all()
        yield values[first[0] : last[-1]] if adjacent else values[row_numbers(first, last)]


def gather_spans(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """``values[row_numbers(starts, stops)]`` without the eight bytes of index for each item."""
    return np.concatenate([values[:0], *_span_blocks(values, starts, stops, _CACHED_ITEMS)])


def linear_scores(
    features: Matrix, starts: np.ndarray, stops: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Flat float64 scores. Equal rows get equal scores, which BLAS does not promise."""
    weights = np.ascontiguousarray(weights, np.float64)
    n_rows = int((stops - starts).sum())
    if is_sparse(features):
        if n_rows == features.shape[0] and (starts[1:] == stops[:-1]).all():
            return features @ weights  # even a slice of all rows would be a copy
        parts = [rows @ weights for rows in _span_blocks(features, starts, stops, BLOCK_ROWS)]
        return np.concatenate([np.empty(0), *parts])
    features = np.asarray(features)
    scores, at = np.empty(n_rows), 0
    with np.errstate(over="ignore", invalid="ignore"):
        for rows in _span_blocks(features, starts, stops, _CACHED_ITEMS // (len(weights) + 1)):
            # NumPy adds column after column, unless there is only one row.
            products = np.zeros((len(weights), len(rows) + 1))
            np.multiply(rows.T, weights[:, None], out=products[:, 1:])
            scores[at : at + len(rows)] = products.sum(axis=0)[1:]
            at += len(rows)
    return scores


def list_argmax(flat: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The position of each list's largest value; the first one on a tie."""
    starts, flat = offsets[:-1], flat[: offsets[-1]]
    tops = np.repeat(np.fmax.reduceat(flat, starts), np.diff(offsets))
    best = flat[offsets[0] :] == tops
    best[starts - offsets[0]] |= np.isnan(flat[starts])  # nothing compares as larger than NaN
    rows = np.flatnonzero(best) + offsets[0]
    return rows[np.searchsorted(rows, starts)] - starts


def list_order(flat: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Flat: each list's positions from the largest value down; the earlier one first on a tie."""
    starts = np.repeat(offsets[:-1], np.diff(offsets))
    return np.lexsort((-flat, starts)) - starts


def one_hot(positions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Flat: 1 at one position of each list, and 0 elsewhere."""
    flat = np.zeros(offsets[-1])
    flat[offsets[:-1] + positions] = 1
    return flat


def list_sum(flat: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Sum each list's values, or rows. Lists are never empty, so ``reduceat`` is safe."""
    return np.add.reduceat(flat, offsets[:-1], axis=0, dtype=np.float64)


def list_mean(flat: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    return (list_sum(flat, offsets).T / np.diff(offsets)).T


def list_centred(flat: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Subtract each list's mean. What is constant inside a list becomes exactly zero."""
    sizes = np.diff(offsets)
    shifted = flat - np.repeat(flat[offsets[:-1]].astype(np.float64), sizes, axis=0)
    shifted -= np.repeat(list_mean(shifted, offsets), sizes, axis=0)
    return shifted


def list_softmax(flat: np.ndarray, offsets: np.ndarray, alpha: float = 1.0) -> np.ndarray:
    """The softmax of ``alpha * flat``, even where that product would overflow."""
    sizes = np.diff(offsets)
    gaps = flat - np.repeat(np.maximum.reduceat(flat, offsets[:-1]), sizes)
    with np.errstate(over="ignore"):  # a gap of minus infinity is a probability of 0
        mass = np.exp(alpha * gaps)
    return mass / np.repeat(list_sum(mass, offsets), sizes)


def blocks(sizes: np.ndarray, rows: int = BLOCK_ROWS) -> Iterator[slice]:
    """Runs of whole lists with about ``rows`` candidates. They depend on the data alone."""
    offsets = offsets_of(sizes)
    start = 0
    while start < len(sizes):
        stop = max(int(np.searchsorted(offsets, offsets[start] + rows, "right")) - 1, start + 1)
        yield slice(start, stop)
        start = stop
