"""Tell a value that is missing from a 0 that a sparse feature leaves unwritten."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from skcfl.data.kernels import is_sparse
from skcfl.data.pool import Pool
from skcfl.exceptions import InputError, note, some_of

_PIECE = 1 << 22


def _columns_with_gaps(pool: Pool, dense: Collection[str] = ()) -> np.ndarray:
    """The features that some rows lack, though they are ``dense`` or look so.

    One looks dense if half of the rows have it, unless it starts at 1 as counts and marks do.
    """
    if not is_sparse(matrix := pool.features):
        return np.zeros(0, np.int64)
    n_rows, width = matrix.shape
    counts, lowest = np.zeros(width, np.int64), np.full(width, np.inf)
    for start in range(0, matrix.nnz, _PIECE):  # the arrays may be larger than memory
        columns = matrix.indices[start : start + _PIECE]
        counts += np.bincount(columns, minlength=width)
        np.fmin.at(lowest, columns, matrix.data[start : start + _PIECE])
    known = np.array([name in dense for name in pool.feature_names], bool)
    return np.flatnonzero((counts < n_rows) & (known | ((2 * counts >= n_rows) & (lowest != 1))))


def _filled(pool: Pool, columns: np.ndarray, value: float) -> Pool:
    """With ``value`` written into the gaps of these columns."""
    if not len(columns):
        return pool
    from scipy import sparse

    rows, at = _gaps(pool, columns)
    old = pool.features.tocoo()
    values = np.append(old.data, np.full(len(rows), value, old.dtype))
    places = (
        np.append(old.row, rows).astype(old.row.dtype),
        np.append(old.col, columns[at]).astype(old.col.dtype),
    )
    return replace(pool, features=sparse.csr_array((values, places), old.shape))


def with_zeros_written(pool: Pool) -> Pool:
    """So that no absent 0 looks like a missing value when it is read back."""
    return _filled(pool, _columns_with_gaps(pool), 0.0)


def with_gaps_settled(
    pool: Pool, place: str, dense: Collection[str] = (), sparse: str | None = None
) -> Pool:
    """NaN in each gap if the pool allows that, and otherwise 0 where that can be meant.

    It cannot be in a table's column (``dense``), or above all values, as for log-probabilities.

    ``sparse`` is a pattern for the names of features that are known to be 0 where absent.
    """
    columns = _columns_with_gaps(pool, dense)
    if sparse is not None:
        columns = columns[[not re.search(sparse, pool.feature_names[at]) for at in columns]]
    if pool.allow_missing and len(columns):
        pool = _filled(pool, columns, np.nan)
        is_full = pool.features.nnz == np.prod(pool.features.shape)
        return replace(pool, features=pool.features.toarray()) if is_full else pool
    for column in columns:
        name = pool.feature_names[column]
        if name in dense or pool.features[:, [column]].data.max() < 0:
            row = _gaps(pool, np.array([column]))[0][0]
            raise InputError(
                f"{place}, {pool.place(row)}: {name} is absent, though other candidates have it. "
                "As 0 it could make this one win. Write the value, or 0 if that is meant. For "
                "trees, allow_missing=True keeps it absent."
            )
    if len(columns):
        names = some_of(pool.feature_names[column] for column in columns)
        note(f"{place}: where a candidate lacks {names}, it counts as 0.")
    return pool


def _gaps(pool: Pool, columns: np.ndarray) -> tuple[np.ndarray, ...]:
    present = pool.features[:, columns]
    present.data = np.ones(present.nnz, bool)
    return np.nonzero(~present.toarray())
