"""Any cross-fitted reward model, trusted only as far as the log bears it out."""

from copy import copy
from typing import Any, Self

import numpy as np

from skcfl.data.kernels import blocks
from skcfl.data.log import BanditLog
from skcfl.data.nbest import Lists, NBest, own_storage, view_of
from skcfl.data.sampling import bounded_sample, sample_rows
from skcfl.linear.columns import filled, with_features
from skcfl.linear.scores import flat_scores
from skcfl.linear.start import projected
from skcfl.rewards.cross_fit import CrossFit
from skcfl.rewards.regression import Logger, Regression

_MOST_PREDICTED_ROWS = 4_000_000


class CalibratedModel:
    """The regression has two features: the logger's score, and that model's prediction."""

    def __init__(self, rewards: CrossFit) -> None:
        self._rewards = rewards

    def fit_from(
        self, logs: BanditLog, logger: Logger, weights: np.ndarray, folds: np.ndarray
    ) -> Self:
        self._start = logger.weights
        self.rows = rows = sample_rows(logs.sizes, _MOST_PREDICTED_ROWS)
        self.regression = Regression(
            self._reduced(logs[rows]),
            Logger(np.r_[1.0, 0], logger.kind),
            np.r_[-1, 0],
            weights[rows],
            np.unique(folds[rows], return_inverse=True)[1],
            relative=False,
        ).fit()
        (along, trust), sample = self.regression.weights, bounded_sample(logs.lists, 130_000)
        self.coef_ = along * self._start + trust * projected(sample, self._rewards.predict(sample))
        return self

    def predict(self, lists: NBest, dtype: Any = np.float64) -> np.ndarray:
        parts = (self._reduced(lists[block]) for block in blocks(lists.sizes))
        return np.concatenate([self.regression.predict(part).astype(dtype) for part in parts])

    def unseen_scores(self, logs: BanditLog, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return flat_scores(logs[rows], weights)

    def without_data(self) -> Self:
        model = copy(self)
        model.regression = self.regression.without_data()
        return model

    def _reduced(self, lists: Lists) -> Lists:
        pool, index = own_storage(lists)
        distinct = view_of(pool)
        scores = flat_scores(filled(distinct), self._start), self._rewards.predict(distinct)
        return with_features(lists, pool, index, np.column_stack(scores))
