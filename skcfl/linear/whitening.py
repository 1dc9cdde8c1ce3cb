"""Coordinates in which features have no units, and the common ones do not correlate.

All is measured on the differences inside lists, which are all that a ranking sees.
"""

from dataclasses import dataclass, field

import numpy as np

from skcfl.data.kernels import blocks, is_sparse, list_centred
from skcfl.data.nbest import NBest, bare_pool, flat_offsets, pool_rows, storage
from skcfl.data.pool import Pool
from skcfl.data.sampling import bounded_sample
from skcfl.features.spread import feature_spread, n_lists_varying, rows_at_once
from skcfl.linear.scores import flat_scores

_MOST_WHITENED = 200
# Keeps nearly collinear features from getting huge weights that cancel.
_EIGENVALUE_FLOOR = 1e-3


@dataclass(frozen=True, eq=False)
class Whitening:
    """A move changes the weights by ``matrix`` on the ``common`` columns, else by ``factor``."""

    factor: np.ndarray
    common: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    matrix: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    @classmethod
    def scaling(cls, spread: np.ndarray) -> "Whitening":
        return cls(np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0))

    @classmethod
    def of(cls, lists: NBest) -> "Whitening":
        pool = bare_pool(bounded_sample(lists))
        spread = feature_spread(pool)
        common = np.flatnonzero(spread)
        if len(common) > _MOST_WHITENED:
            order = np.argsort(-varying_share(pool)[common], kind="stable")
            common = np.sort(common[order[:_MOST_WHITENED]])
        correlation = np.zeros((len(common), len(common)))
        for block in blocks(np.diff(pool.offsets), 1 << 12):
            offsets = pool.offsets[block.start : block.stop + 1]
            rows = pool.features[offsets[0] : offsets[-1]][:, common]
            rows = rows.toarray() if is_sparse(rows) else rows
            scaled = list_centred(rows, offsets - offsets[0]) / spread[common]
            correlation += scaled.T @ scaled / pool.offsets[-1]
        values, vectors = np.linalg.eigh(correlation)
        # The symmetric root does not depend on the signs that the eigenvectors happen to get.
        root = (vectors / np.sqrt(values + _EIGENVALUE_FLOOR)) @ vectors.T
        return cls(cls.scaling(spread).factor, common, root / spread[common, None])

    def without(self, frozen: np.ndarray) -> "Whitening":
        """No move changes the weights of these columns."""
        matrix = self.matrix * ~frozen[self.common, None]
        return Whitening(self.factor * ~frozen, self.common, matrix)

    def weights(self, move: np.ndarray) -> np.ndarray:
        change = self.factor * move
        change[self.common] = self.matrix @ move[self.common]
        return change

    def gradient(self, by_weight: np.ndarray) -> np.ndarray:
        by_move = self.factor * by_weight
        by_move[self.common] = self.matrix.T @ by_weight[self.common]
        return by_move


def column_spread(lists: NBest) -> np.ndarray:
    """Each feature's standard deviation inside lists. A sparse one may occur in any of them."""
    features = storage(lists)[0].features
    lists = bounded_sample(lists, 4_000_000 if is_sparse(features) else 500_000)
    squares = np.zeros(features.shape[1])
    for block in blocks(sizes := lists.sizes, rows_at_once(features)):
        squares += feature_spread(bare_pool(lists[block])) ** 2 * sizes[block].sum()
    return np.sqrt(squares / sizes.sum())


def score_spread(lists: NBest, weights: np.ndarray) -> float:
    """The standard deviation of the scores inside lists."""
    lists = bounded_sample(lists)
    return float(list_centred(quick_scores(lists, weights), flat_offsets(lists)).std())


def quick_scores(lists: NBest, weights: np.ndarray) -> np.ndarray:
    """`flat_scores`, several times as fast, where equal rows may differ in the last bit."""
    features = storage(lists)[0].features
    if features.dtype != np.float64 or features.shape[0] > 4 * lists.sizes.sum():
        return flat_scores(lists, weights)
    return (features @ weights)[pool_rows(lists)]


def varying_share(pool: Pool) -> np.ndarray:
    """For each feature, the share of the lists in which it varies."""
    return n_lists_varying(pool.features, pool.offsets) / len(pool)
