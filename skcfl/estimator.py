"""The base of estimators over lists. They remember their columns, and find them again by name."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from skcfl.data.intake import as_matrix
from skcfl.data.kernels import Matrix
from skcfl.data.nbest import Lists, NBest, own_storage, storage, with_pool
from skcfl.data.pool import Pool, default_names
from skcfl.exceptions import InputError, some_of


def record_columns(estimator: Any, lists: NBest) -> None:
    estimator.n_features_in_ = len(lists.feature_names)
    estimator.feature_names_in_ = np.array(lists.feature_names, object)
    estimator._fitted_on_sparse = sparse.issparse(storage(lists)[0].features)


def column_sources(estimator: Any, pool: Pool) -> np.ndarray:
    """For each fitted feature its column in ``pool``, or -1 for a sparse one that is absent."""
    fitted, given = tuple(estimator.feature_names_in_), pool.feature_names
    if fitted == given:
        return np.arange(len(fitted))
    own = [
        tuple(name for name in names if not name.startswith("live:")) for names in (given, fitted)
    ]
    if any(names and names == default_names(len(names)) for names in own):
        # One side has no names to match by, unless it is the same unlabelled columns reordered.
        if len(fitted) != len(given):
            raise InputError(
                f"The lists have {len(own[0])} features, but {type(estimator).__name__} was fitted "
                f"on {len(own[1])}."
            )
        if set(fitted) != set(given):
            return np.arange(len(fitted))
    column_of = {name: column for column, name in enumerate(given)}
    sources = np.array([column_of.get(name, -1) for name in fitted], np.int64)
    absent_is_zero = estimator._fitted_on_sparse or sparse.issparse(pool.features)
    if (sources < 0).all() or (set(fitted) != set(given) and not absent_is_zero):
        missing = some_of(name for name in fitted if name not in column_of)
        unseen = some_of(sorted(set(given) - set(fitted)))
        raise InputError(
            f"The features differ from those that {type(estimator).__name__} was fitted on. "
            f"Missing: {missing or 'none'}. New: {unseen or 'none'}."
        )
    return sources


def fitted_columns(estimator: Any, pool: Pool) -> Matrix:
    """The pool's features in the order, and of the kind, that the estimator was fitted on."""
    sources = column_sources(estimator, pool)
    features = pool.features
    if not np.array_equal(sources, np.arange(features.shape[1])):
        found = np.flatnonzero(sources >= 0)
        selection = sparse.csr_array(
            (np.ones(len(found), features.dtype), (sources[found], found)),
            shape=(features.shape[1], len(sources)),
        )
        features = features @ selection
    if estimator._fitted_on_sparse:
        return sparse.csr_array(features)
    return features.toarray() if sparse.issparse(features) else features


def in_fitted_order(estimator: Any, lists: Lists) -> Lists:
    """The same lists, with the columns that the estimator was fitted on."""
    names = tuple(estimator.feature_names_in_)
    if lists.feature_names == names:
        return lists
    pool, index = own_storage(lists)
    features = as_matrix(fitted_columns(estimator, pool))
    return with_pool(lists, replace(pool, features=features, feature_names=names), index)


class ListEstimator(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


class ListTransformer(TransformerMixin, ListEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Returns lists, which ``set_output`` could not turn into a frame."""

    feature_names_in_: np.ndarray
    n_features_in_: int

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(auto_wrap_output_keys=None, **options)
