"""Synthetic lists whose true rewards are known."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from skcfl import BanditLog, NBest
from skcfl.data.log import Shown, unrated_after, with_unrated
from skcfl.data.nbest import rows_at, storage, view_of
from skcfl.data.pool import Pool, default_names

N_FEATURES = 14
BLOCK_ROWS = 500_000
# The logger has the wrong sign on every fourth feature.
TRUTH = np.ones(N_FEATURES) / np.sqrt(N_FEATURES)
LOGGER = TRUTH * np.where(np.arange(N_FEATURES) % 4 == 0, -1, 1)
NOISE = 1.0


def dense_blocks(n_lists: int, size: int, seed: int) -> Iterator[NBest]:
    """Normal float32 features around a mean of each list's own, with the logger's totals."""
    generator, step = np.random.default_rng(seed), BLOCK_ROWS // size
    for first in range(0, n_lists, step):
        ids = np.arange(first, min(first + step, n_lists))
        features = generator.standard_normal((len(ids), size, N_FEATURES), np.float32)
        features += generator.standard_normal((len(ids), 1, N_FEATURES), np.float32)
        yield NBest(features, ids=ids, model_score=features @ LOGGER)


def true_rewards(lists: NBest, positions: np.ndarray) -> np.ndarray:
    return storage(lists)[0].features[rows_at(lists, positions)] @ TRUTH


def logged(lists: NBest, chosen: np.ndarray) -> BanditLog:
    noise = np.random.default_rng(0).normal(0, NOISE, len(lists))
    return BanditLog(lists, chosen, true_rewards(lists, chosen) + noise)


def rated(shown: Shown, reward: np.ndarray) -> BanditLog:
    """The log of rows in the order in which they came, where a reward of NaN means unrated."""
    blank = np.isnan(reward)
    unrated = shown[blank] if blank.any() else None
    return with_unrated(shown[~blank], reward[~blank], None, unrated, unrated_after(blank))


def sparse_lists(
    n_lists: int, size: int, width: int, per_row: int, seed: int
) -> tuple[NBest, np.ndarray]:
    """Counts of features, and each candidate's gain. All seeds share the hidden weights.

    As with words, a feature's frequency falls with its rank.
    """
    generator, n_rows = np.random.default_rng(seed), n_lists * size
    columns = (width ** generator.random(n_rows * per_row)).astype(np.int32) - 1
    indptr = np.arange(n_rows + 1, dtype=np.int32) * per_row
    counts = sparse.csr_array((np.ones(len(columns)), columns, indptr), (n_rows, width))
    counts.sum_duplicates()
    gains = counts @ np.random.default_rng(0).normal(size=width)
    pool = Pool(counts, np.arange(n_lists + 1) * size, default_names(width), np.arange(n_lists))
    return view_of(pool), gains.reshape(n_lists, size)
