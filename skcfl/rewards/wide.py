"""Sum up families of very many features, such as words, in a few cross-fitted ridge scores.

The scores then are features like any other, and the model of the ratings decides how far to trust
them. Nothing here holds a matrix of features by features.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from skcfl.data.kernels import Matrix, is_sparse
from skcfl.data.log import BanditLog
from skcfl.data.nbest import flat_offsets, pool_rows, rows_at, storage

# In units of a row's squared length, from nearly a plain correlation to nearly no penalty.
_PENALTIES = 1000, 100, 30, 10, 3, 1, 0.3
_MAX_STEPS, _TOLERANCE = 25, 0.03
# Folds share ratings and the penalty is chosen, so a score of pure noise often looks mildly useful.
LEAST_Z = 2.0


def ridge_scores(
    logs: BanditLog, family: np.ndarray, factor: np.ndarray, target: Any, weights: Any, folds: Any
) -> Iterator[np.ndarray]:
    """Weights for the columns ``family``, of shape (columns, folds), each fitted without its fold.

    One ridge sees what was shown as it is, and so also learns from how lists differ. The other sees
    only how it differs from its list. ``factor`` gives the columns their units.
    """
    features, sizes = storage(logs)[0].features[:, family], logs.sizes
    averaging = scipy.sparse.csr_array(
        (np.repeat(1 / sizes, sizes), pool_rows(logs), flat_offsets(logs)),
        shape=(len(logs), features.shape[0]),
    )
    shown = features[rows_at(logs, logs.chosen)]
    for rows in (shown, shown - averaging @ features):
        rows = scipy.sparse.csr_array(rows * factor) if is_sparse(rows) else rows * factor
        if (found := _best_ridge(rows, target, weights, folds)) is not None:
            yield found * factor[:, None]


def _best_ridge(
    rows: Matrix, target: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> np.ndarray | None:
    """Lower the penalty for as long as the held-out scores correlate better with the target."""
    seen = weights[:, None] * (folds[:, None] != np.arange(folds.max() + 1))
    centre = weights @ rows / weights.sum()
    length = weights @ (rows**2).sum(axis=1) / weights.sum() - centre @ centre
    if length <= 0:
        return None

    def scores(vectors: np.ndarray) -> np.ndarray:
        return rows @ vectors - centre @ vectors

    def pulled(values: np.ndarray) -> np.ndarray:
        return rows.T @ (seen * values) - np.outer(centre, (seen * values).sum(axis=0))

    signal = pulled(target[:, None])
    vectors, best, best_z = np.zeros_like(signal), None, -np.inf
    for penalty in length * np.array(_PENALTIES):
        vectors = _solve(lambda v, k=penalty: pulled(scores(v)) + k * v, signal, vectors)
        held_out = scores(vectors)[np.arange(len(folds)), folds]
        scale = np.sqrt((weights @ held_out**2) * (weights @ target**2) / weights.sum())
        if (z := weights @ (held_out * target) / (scale or 1)) <= best_z:
            break
        best, best_z = vectors, z
    return best if best_z > LEAST_Z else None


def _solve(times: Any, right: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Conjugate gradients for all folds in one pass over the rows. SciPy's take one at a time."""
    direction = left = right - times(vectors)
    size, enough = (left**2).sum(axis=0), _TOLERANCE**2 * (right**2).sum(axis=0)
    for _ in range(_MAX_STEPS):
        if (size <= enough).all():
            break
        image = times(direction)
        step = size / np.maximum((direction * image).sum(axis=0), 1e-300)
        vectors, left = vectors + step * direction, left - step * image
        previous, size = size, (left**2).sum(axis=0)
        direction = left + size / np.maximum(previous, 1e-300) * direction
    return vectors
