"""The base of the transformers that choose columns from texts, and append them."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcfl.data.nbest import NBest, as_nbest
from skcfl.estimator import ListTransformer, in_fitted_order, record_columns
from skcfl.parameters import require_count


class Appender(ListTransformer):
    """A subclass chooses its columns in ``_choose``, and computes them again in ``_append``."""

    min_lists: int
    max_features: int | None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the features."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> NBest:
        """Choose the features and append them, in one pass over the text."""
        require_count(self, "min_lists")
        if self.max_features is not None:
            require_count(self, "max_features")
        lists = as_nbest(X)
        result = self._choose(lists)
        record_columns(self, lists)
        self._added = result.feature_names[self.n_features_in_ :]
        return result

    def transform(self, X: Any) -> NBest:
        """Return the same lists, or log, with the old features and then the computed ones."""
        check_is_fitted(self)
        return self._append(in_fitted_order(self, as_nbest(X)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the old features, then those of the computed ones."""
        check_is_fitted(self)
        old = self.feature_names_in_ if input_features is None else input_features
        return np.array([*old, *self._added], object)

    def _choose(self, lists: NBest) -> NBest:
        raise NotImplementedError

    def _append(self, lists: NBest) -> NBest:
        raise NotImplementedError
