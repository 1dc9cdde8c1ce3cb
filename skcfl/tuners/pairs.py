"""PRO's two steps: sample pairs of a better and a worse row, and fit a classifier to them."""

from typing import Any

import numpy as np
import scipy

from skcfl.data.collect import index_type
from skcfl.data.kernels import Matrix, is_sparse
from skcfl.exceptions import InputError
from skcfl.tuners.problem import Problem

# Strong enough to keep thousands of sparse weights in check, too weak to bend a dozen dense ones.
DEFAULT_C = 0.02
# In typical spreads. A floored value such as -1e30 would otherwise break the classifier.
WIDEST = 100


def sample_pairs(
    gains: np.ndarray,
    offsets: np.ndarray,
    n_draws: np.ndarray,
    min_gap: float,
    n_pairs: int,
    random: np.random.Generator,
    lengths: tuple[np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """Draw pairs in each list, and keep the ``n_pairs`` whose gains differ most.

    ``lengths`` holds each row's length, and for each list the widest gap in length that counts.
    """
    starts, sizes, width = offsets[:-1, None], np.diff(offsets)[:, None], n_draws.max()
    a, b = starts + (random.random((2, len(sizes), width)) * sizes).astype(np.int64)
    gaps = abs(gains.take(a) - gains.take(b))
    gaps *= (gaps >= min_gap) & (np.arange(width) < n_draws[:, None])
    if lengths is not None:
        gaps *= abs(lengths[0].take(a) - lengths[0].take(b)) <= lengths[1][:, None]
    n_pairs = min(n_pairs, width)
    widest = np.argpartition(-gaps, n_pairs - 1)[:, :n_pairs]
    kept = (widest + width * np.arange(len(sizes))[:, None])[
        np.take_along_axis(gaps, widest, 1) > 0
    ]
    a, b = a.take(kept), b.take(kept)
    return np.where(gains[a] > gains[b], [a, b], [b, a]).T


def differences(problem: Problem, pairs: np.ndarray) -> Matrix:
    """The standardised features of the first of each pair, minus those of the second."""
    features = problem.pool.features
    gaps = features[pairs[:, 0]].astype(np.float64, copy=False) - features[pairs[:, 1]]
    if not is_sparse(gaps):
        gaps *= problem.factor
        return gaps.clip(-WIDEST, WIDEST, out=gaps)
    gaps.data = (gaps.data * problem.factor[gaps.indices]).clip(-WIDEST, WIDEST)
    dtype = index_type(gaps.nnz)
    gaps.indices, gaps.indptr = gaps.indices.astype(dtype), gaps.indptr.astype(dtype)
    return gaps


def logistic_weights(problem: Problem, pairs: np.ndarray) -> np.ndarray:
    """Logistic regression. Its loss is symmetric, so each pair is needed only one way round."""
    n_rows = problem.offsets[-1]
    keys, counts = np.unique(pairs[:, 0] * n_rows + pairs[:, 1], return_counts=True)
    pairs = np.column_stack(np.divmod(keys, n_rows))
    gaps = differences(problem, pairs)
    if problem.is_from_texts:
        # Repeated draws would pass for evidence on a list's words, so it counts as the n - 1
        # comparisons that its n candidates allow, at most.
        owners = problem.offsets.searchsorted(pairs[:, 0], "right") - 1
        allowed, drawn = np.diff(problem.offsets) - 1, np.bincount(owners, counts)
        counts = counts * np.minimum(allowed[owners] / drawn[owners], 1)
    shares, penalty = counts / counts.sum(), 1 / (DEFAULT_C * counts.sum())
    found = np.zeros(gaps.shape[1])
    # Each step of L-BFGS pays for every column, and of sparse ones many are in no pair.
    used = np.bincount(gaps.indices).nonzero()[0] if is_sparse(gaps) else slice(None)
    gaps = gaps[:, used]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = gaps @ weights
        loss = penalty * weights @ weights / 2 - shares @ scipy.special.log_expit(margins)
        return loss, penalty * weights - gaps.T @ (shares * scipy.special.expit(-margins))

    start, options = np.zeros(gaps.shape[1]), {"maxiter": 1000}
    if len(start):
        found[used] = scipy.optimize.minimize(
            loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options
        ).x
    return found


def classifier_weights(
    classifier: Any, problem: Problem, pairs: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Fit a clone of the user's classifier on every pair, both ways round."""
    from sklearn.base import clone

    gaps, model = differences(problem, pairs), clone(classifier)
    options = model.get_params()
    if "fit_intercept" in options:
        model.set_params(fit_intercept=False)
    if options.get("random_state", 0) is None:
        model.set_params(random_state=int(random.integers(2**31 - 1)))
    stack = scipy.sparse.vstack if is_sparse(gaps) else np.vstack
    model.fit(stack([gaps, -gaps]), np.repeat([1, -1], gaps.shape[0]))
    coefficients: Any = getattr(model, "coef_", np.empty(0))
    if is_sparse(coefficients):
        coefficients = coefficients.toarray()
    if np.size(coefficients) != gaps.shape[1] or not np.isfinite(coefficients).all():
        raise InputError(
            f"The classifier must be linear, with a finite coef_ for each feature, but "
            f"{type(model).__name__} has none. The features are standardised already."
        )
    return np.ravel(coefficients)
