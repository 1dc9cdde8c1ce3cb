"""Sort features into the common ones, which are fitted exactly, and wide families, like words."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skcfl.data.kernels import is_sparse, list_sum
from skcfl.data.nbest import Lists, NBest, own_storage, storage, with_pool
from skcfl.data.pool import Pool, default_names
from skcfl.data.sampling import bounded_sample
from skcfl.linear.whitening import column_spread, varying_share

# The regression has about four columns for each, and its time grows as their cube.
MOST_COMMON = 512
# A family with more members is taken for words or the like: its rare ones are not worth that.
_SMALL_FAMILY = 128


@dataclass(frozen=True, eq=False)
class Columns:
    spread: np.ndarray  # inside lists; 0 for a feature that never varies in one
    families: np.ndarray  # a number for each text that stands before the first ":" of a name
    common: np.ndarray  # in column order
    factor: np.ndarray  # what gives each of the other columns its unit

    @classmethod
    def of(cls, lists: NBest) -> "Columns":
        numbers: dict[str, int] = defaultdict(lambda: len(numbers))
        families = np.array([numbers[name[: name.find(":") + 1]] for name in lists.feature_names])
        spread, families = column_spread(lists), families.astype(int)
        varies = spread > 0
        if len(spread) <= _SMALL_FAMILY:
            return cls(spread, families, np.arange(len(spread)), np.zeros(len(spread)))
        pool = own_features(bounded_sample(lists, 50_000))[0]
        usual = varies & (varying_share(pool) > 0.5)
        is_common, factor = np.zeros(len(spread), bool), np.zeros(len(spread))
        factor[usual] = 1 / spread[usual]
        # Whole families or their usual members, so that no column's place decides its treatment.
        for family in np.argsort(np.bincount(families, varies), kind="stable"):
            members = varies & (families == family)
            exact = members if members.sum() <= _SMALL_FAMILY else members & usual
            if is_common.sum() + exact.sum() <= MOST_COMMON:
                is_common |= exact
            if (rare := members & ~usual & ~is_common).any():
                # They share one unit, since a rare feature's own spread would blow it up.
                values = pool.features[:, np.flatnonzero(rare)]
                values = values.data if is_sparse(values) else values[values != 0]
                factor[rare] = 1 / np.sqrt(np.mean(values**2.0)) if values.size else 1
        return cls(spread, families, np.flatnonzero(is_common), factor * ~is_common)

    def are_all_common(self, lists: NBest) -> bool:
        return len(self.common) == len(self.spread) and not is_sparse(storage(lists)[0].features)

    def wide_families(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """The other columns that vary, family by family, with their factors."""
        wide = self.factor > 0
        members = (np.flatnonzero(wide & (self.families == f)) for f in set(self.families[wide]))
        return [(columns, self.factor[columns]) for columns in members]

    def of_common(self, pool: Pool) -> np.ndarray:
        features = pool.features[:, self.common]
        return features.toarray() if is_sparse(features) else features

    def reduced(self, lists: Lists, vectors: np.ndarray, folds: np.ndarray) -> Lists:
        """The common columns, then a score under each of ``vectors[:, :, the list's fold]``."""
        pool, index = own_features(lists)
        fold_of_list = np.zeros(len(pool), int)
        fold_of_list[index] = folds
        scores = (pool.features @ vectors.reshape(len(vectors), -1)).reshape(-1, *vectors.shape[1:])
        own = scores[np.arange(len(scores)), :, np.repeat(fold_of_list, np.diff(pool.offsets))]
        features = np.hstack([self.of_common(pool), own.astype(pool.features.dtype)])
        return with_features(lists, pool, index, features)


def own_features(lists: NBest) -> tuple[Pool, np.ndarray]:
    """Like `own_storage`, without the text, which costs more to copy."""
    pool, index = storage(lists)
    bare = replace(pool, texts=None, sources=None, systems=None, statistics=None, metric=None)
    return own_storage(with_pool(lists, bare, index))


def with_features(lists: Lists, pool: Pool, index: np.ndarray, features: Any) -> Lists:
    same = features.shape[1] == len(pool.feature_names)
    names = pool.feature_names if same else default_names(features.shape[1])
    pool = replace(pool, features=features, feature_names=names, allow_missing=False)
    return with_pool(lists, pool, index)


def with_only(lists: Lists, columns: np.ndarray) -> Lists:
    """The same lists, with the columns in this mask."""
    if columns.all():
        return lists
    kept, (pool, index) = np.flatnonzero(columns), own_storage(lists)
    names, features = tuple(pool.feature_names[at] for at in kept), pool.features[:, kept]
    features = features if is_sparse(features) else np.ascontiguousarray(features)
    return with_pool(lists, replace(pool, features=features, feature_names=names), index)


def filled(lists: Lists) -> Lists:
    """An absent value becomes the mean of its list, so that it neither helps nor harms."""
    if not storage(lists)[0].allow_missing:
        return lists
    pool, index = own_features(lists)
    if is_sparse(features := pool.features.copy()):
        np.nan_to_num(features.data, copy=False)
        return with_features(lists, pool, index, features)
    absent = np.isnan(features)
    totals = list_sum(np.where(absent, 0, features), pool.offsets)
    counts = list_sum(~absent, pool.offsets)
    overall = totals.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    means = np.where(counts > 0, totals / np.maximum(counts, 1), overall)
    features[absent] = np.repeat(means, np.diff(pool.offsets), axis=0)[absent]
    return with_features(lists, pool, index, features)
