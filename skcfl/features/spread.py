"""How much features vary inside lists, which is all that a ranking can see."""

import numpy as np
import scipy

from skcfl.data.kernels import Matrix, blocks, is_sparse, list_centred, list_mean, list_sum
from skcfl.data.pool import Pool

OUTLIER_FACTOR = 20


def feature_spread(pool: Pool) -> np.ndarray:
    """Each feature's root-mean-square distance from its list's mean; 0 if it never varies."""
    squares = np.zeros(pool.features.shape[1])
    for block in blocks(np.diff(pool.offsets), rows_at_once(pool.features)):
        offsets = pool.offsets[block.start : block.stop + 1]
        rows = pool.features[offsets[0] : offsets[-1]]
        if is_sparse(rows):
            squares += _sparse_squares(rows.astype(np.float64), offsets - offsets[0])
        else:
            centred = list_centred(rows, offsets - offsets[0])
            squares += np.einsum("ij,ij->j", centred, centred)
    return np.sqrt(squares / pool.offsets[-1])


def rows_at_once(features: Matrix) -> int:
    """A block should fit in the cache, but a sparse one also pays for every column."""
    n_rows, n_columns = features.shape
    if not is_sparse(features):
        return 1 << 12
    return 1 + max(1 << 18, 4 * n_columns) * n_rows // (features.nnz + n_rows)


def _sparse_squares(rows: Matrix, offsets: np.ndarray) -> np.ndarray:
    n_rows = rows.shape[0]
    members = scipy.sparse.csr_array((np.ones(n_rows), np.arange(n_rows), offsets))
    squares = rows.power(2).sum(axis=0)
    between = (members @ rows).power(2).T @ (1 / np.diff(offsets))
    # The difference of two sums leaves rounding noise where a feature is constant.
    return np.where(squares - between > 1e-12 * squares, squares - between, 0.0)


def typical_spread(values: Matrix, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean standard deviation over the lists in which it varies, and their share.

    Counting the other lists would make a rare feature look tiny, and so blow it up.
    """
    n_columns = values.shape[1]
    _, columns, variances = list_variances(values, offsets)
    spreads = np.sqrt(variances)
    counts = np.bincount(columns, minlength=n_columns)
    # A floor such as -1e9 in a few lists must not hide the variation in all the others.
    while True:
        mean = np.bincount(columns, spreads, n_columns) / np.maximum(counts, 1)
        cap = OUTLIER_FACTOR * mean[columns]
        if not (spreads > 2 * cap).any():
            return mean, counts / (len(offsets) - 1)
        spreads = np.minimum(spreads, cap)


def n_lists_varying(values: Matrix, offsets: np.ndarray) -> np.ndarray:
    """For each column, the number of lists inside which it differs."""
    counts = np.zeros(values.shape[1], np.int64)
    for block in blocks(np.diff(offsets), rows_at_once(values)):
        bounds = offsets[block.start : block.stop + 1]
        changes = values[bounds[0] : bounds[-1]] != values[bounds[:-1].repeat(np.diff(bounds))]
        if is_sparse(changes):
            rows = np.arange(changes.shape[0])
            members = type(changes)((np.ones(len(rows), bool), rows, bounds - bounds[0]))
            counts += np.bincount((members @ changes).indices, minlength=len(counts))
        else:
            counts += (list_sum(changes, bounds - bounds[0]) > 0).sum(axis=0)
    return counts


def list_variances(values: Matrix, offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    """The list, the column and the variance, wherever a column varies inside a list."""
    measure = _sparse_variances if is_sparse(values) else _dense_variances
    parts = []
    for block in blocks(np.diff(offsets), 1 << 14):
        bounds = offsets[block.start : block.stop + 1]
        owners, columns, variances = measure(values[bounds[0] : bounds[-1]], bounds - bounds[0])
        varies = variances != 0
        parts.append((block.start + owners[varies], columns[varies], variances[varies]))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def _dense_variances(rows: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    variances = list_mean(list_centred(rows, offsets) ** 2, offsets)
    return *np.indices(variances.shape).reshape(2, -1), variances.ravel()


def _sparse_variances(rows: Matrix, offsets: np.ndarray) -> tuple[np.ndarray, ...]:
    sizes = np.diff(offsets)
    by_column = rows.tocsc()
    if not by_column.nnz:
        return np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
    filled = np.flatnonzero(by_column.indptr[1:] > by_column.indptr[:-1])
    columns = filled.repeat(by_column.indptr[filled + 1] - by_column.indptr[filled])
    owners = np.repeat(np.arange(len(sizes)), sizes)[by_column.indices]
    firsts = np.flatnonzero(np.diff(columns * len(sizes) + owners, prepend=-1))
    counts, owners = np.diff(firsts, append=by_column.nnz), owners[firsts]
    first_values = by_column.data[firsts]
    shifted = np.subtract(by_column.data, first_values.repeat(counts), dtype=np.float64)
    means, squares = (np.add.reduceat(each, firsts) / counts for each in (shifted, shifted**2))
    # A mixture of the stored values and the zeros; exactly 0 if all candidates hold one value.
    stored = counts / sizes[owners]
    variances = stored * (squares - means**2 + (1 - stored) * (first_values + means) ** 2)
    return owners, columns[firsts], variances
