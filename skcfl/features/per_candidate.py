"""`PerCandidate`, which lets stock scikit-learn transformers work on candidate lists."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from skcfl.data.intake import as_matrix, checked_names
from skcfl.data.nbest import NBest, as_nbest, own_storage, with_pool
from skcfl.estimator import ListTransformer, fitted_columns, record_columns
from skcfl.exceptions import InputError
from skcfl.features.sketch import keeping_keys


class PerCandidate(ListTransformer):
    """Apply a scikit-learn transformer to every candidate's features.

    Text, references and feedback pass through unchanged. The transformer is fitted on the
    candidates of the lists that it is given, each input once, and never on other lists that share
    their storage.

    Parameters
    ----------
    transformer : scikit-learn transformer
        It sees a matrix with one row for each candidate, and no target.

    Attributes
    ----------
    transformer_ : the fitted clone
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.preprocessing import MaxAbsScaler
    >>> PerCandidate(MaxAbsScaler()).fit_transform([[[1.0], [4.0]], [[2.0]]])[1]
    array([[0.5]])
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a clone of the transformer on all candidates of ``X``."""
        lists = as_nbest(X)
        self.transformer_ = clone(self.transformer).fit(self._input(own_storage(lists)[0].features))
        record_columns(self, lists)
        return self

    def transform(self, X: Any) -> NBest:
        """Return the same lists, or log, with transformed features."""
        check_is_fitted(self)
        lists = keeping_keys(as_nbest(X))
        pool, index = own_storage(lists)
        features = as_matrix(self.transformer_.transform(self._input(fitted_columns(self, pool))))
        if features.ndim != 2 or features.shape[0] != pool.features.shape[0]:
            raise InputError(
                f"{type(self.transformer).__name__} must return one row for each candidate, but "
                f"gave shape {features.shape} for {pool.features.shape[0]} candidates."
            )
        names = self._names_out()
        if names is None and features.shape[1] == len(self.feature_names_in_):
            names = self.feature_names_in_
        pool = replace(
            pool, features=features, feature_names=checked_names(names, features.shape[1])
        )
        pool.check_finite()
        return with_pool(lists, pool, index)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The transformer's names for its output."""
        check_is_fitted(self)
        names = self.feature_names_in_ if input_features is None else input_features
        return self.transformer_.get_feature_names_out(names)

    def _names_out(self) -> np.ndarray | None:
        try:
            return self.get_feature_names_out()
        except AttributeError:  # also raised by a pipeline with a step that gives no names
            return None

    def _input(self, features: Any) -> Any:
        # Other views share these features, so a transformer that works in place gets its own.
        options = self.transformer.get_params()
        in_place = any(key.endswith("copy") and value is False for key, value in options.items())
        features = features.copy() if in_place else features
        return features if sparse.issparse(features) else np.asarray(features)
