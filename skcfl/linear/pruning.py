"""Drop the weights of words and sparse values that hardly move a score."""

import numpy as np

from skcfl.data.kernels import list_centred
from skcfl.data.nbest import NBest, bare_pool
from skcfl.data.pool import Pool
from skcfl.data.sampling import bounded_sample
from skcfl.features.names import WIDE, is_live
from skcfl.features.privacy import spelt_from_data

# What is dropped may make up this share of the variance of what was learned, inside lists. That
# turns only near ties, and costs about half as large a share of the gain.
NEGLIGIBLE = 0.01
_N_SIZES, _SAMPLE_ROWS = 24, 20_000


def optional_columns(pool: Pool) -> np.ndarray:
    """A mask of the features that a policy names only if they have a weight."""
    optional = spelt_from_data(pool) | [name.startswith(WIDE) for name in pool.feature_names]
    if (optional | [is_live(name) for name in pool.feature_names]).all():  # it must name something
        optional[np.argmax((pool.features != 0).sum(axis=0) * optional)] = False
    return optional


def pruned(
    lists: NBest, weights: np.ndarray, start: np.ndarray, optional: np.ndarray, spread: np.ndarray
) -> np.ndarray:
    """``weights`` with as many zeros in the optional columns as is negligible, the weakest first.

    What was learned is the part of the scores that those under ``start`` do not explain.
    """
    # The lists say nothing of a column that never varies in them.
    columns = np.flatnonzero(optional & (weights != 0) & (spread > 0))
    if not len(columns):
        return weights
    columns = columns[np.argsort(-abs(weights * spread)[columns], kind="stable")]
    sizes = np.unique(np.geomspace(1, len(columns) + 1, _N_SIZES).round().astype(int) - 1)
    tails = np.zeros((len(weights), len(sizes)))
    tails[columns] = weights[columns, None] * (np.arange(len(columns))[:, None] >= sizes)
    pool = bare_pool(bounded_sample(lists, _SAMPLE_ROWS))
    scores = list_centred(pool.features @ np.column_stack([weights, start, tails]), pool.offsets)
    new, old = scores[:, :2].T
    learned = new - old * (old @ new) / (old @ old or 1)
    is_negligible = (scores[:, 2:] ** 2).sum(axis=0) <= NEGLIGIBLE * (learned @ learned)
    return weights - tails[:, is_negligible.argmax()]
