"""`BayesianRewardModel`, which brings any features into the few dense columns of the regression."""

from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcfl.data.kernels import blocks, nested
from skcfl.data.log import BanditLog, as_log
from skcfl.data.nbest import as_nbest, flat_offsets, one_per_list
from skcfl.data.splits import N_FOLDS, by_prompt, fold_numbers
from skcfl.estimator import ListEstimator, in_fitted_order, record_columns
from skcfl.exceptions import InputError
from skcfl.features.choice import with_choice_features
from skcfl.features.computed import with_named_features
from skcfl.linear.columns import Columns, filled
from skcfl.linear.live_system import LiveSystem
from skcfl.linear.scores import flat_scores
from skcfl.linear.start import recovered_weights
from skcfl.linear.whitening import score_spread
from skcfl.parameters import is_number, require
from skcfl.rewards.looks import Looks, as_ratings, estimated_looks
from skcfl.rewards.posterior import CONFOUNDING
from skcfl.rewards.regression import Logger, Regression
from skcfl.rewards.repeats import row_weights
from skcfl.rewards.wide import ridge_scores


class BayesianRewardModel(ListEstimator):
    """Predict ratings with a linear model under cautious priors. It is the reward model ``"auto"``.

    It keeps apart what makes an input easy and what makes a candidate good, takes out the level of
    a rater or an input that recurs, and expects the live system to know something. It takes any
    number of dense or sparse features, and computes text features if there are none.

    Parameters
    ----------
    use_live : bool, default=True
        If the features do not reproduce the live system, use its score or its pick as well. New
        lists must then have that too.
    confounding : float, default=0.12
        In a log that did not explore, how far what was shown may tell of the input and not of the
        candidate, in standard deviations of the reward. 0 takes the ratings at face value: a fit
        then gains more from a poor live system, and can lose from a good one.

    Attributes
    ----------
    coef_ : ndarray
        The reward for a unit of each feature, in a list whose candidates differ as much as usual.
    coef_samples_ : ndarray of shape (400, features)
        Draws from the posterior of ``coef_``.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> import numpy as np
    >>> from skcfl import BanditLog
    >>> rng = np.random.default_rng(0)
    >>> lists, shown = rng.normal(size=(500, 4, 2)), rng.integers(4, size=500)
    >>> logs = BanditLog(lists, shown, 3 * lists[np.arange(500), shown, 1], np.full(500, 1 / 4))
    >>> abs(BayesianRewardModel().fit(logs).coef_).round().tolist()
    [0.0, 3.0]
    """

    regression: Regression
    looks: Looks | None = None  # of a ranked log. Predictions are those of its first slot.
    rows = slice(None)  # of the log, that the regression saw

    def __init__(self, *, use_live: bool = True, confounding: float = CONFOUNDING) -> None:
        self.use_live = use_live
        self.confounding = confounding

    def fit(self, X: Any, y: None = None, *, sample_weight: Any = None) -> Self:
        """Learn from a `BanditLog`. Only the ratios of ``sample_weight`` matter."""
        if y is not None:
            raise InputError("The rewards are in the log, so y must be None.")
        logs, logger = self._with_logger(by_prompt(with_choice_features(as_log(X))))
        given = sample_weight if sample_weight is None else one_per_list(X, sample_weight, "weight")
        self.fit_from(logs, logger, row_weights(logs, given), fold_numbers(logs.groups, N_FOLDS, 0))
        self.regression = self.regression.without_data()
        return self

    def fit_log(self, logs: BanditLog) -> Self:
        """`fit`, under the name that reward models share."""
        return self.fit(logs)

    def predict_lists(self, lists: Any) -> np.ndarray:
        """The expected rewards: one entry for each list, with a value for each candidate."""
        return nested(self.predict(lists := as_nbest(lists)), flat_offsets(lists))

    def predict(self, X: Any, dtype: Any = np.float64) -> np.ndarray:
        """The expected reward of every candidate, list after list."""
        check_is_fitted(self)
        lists = in_fitted_order(self, with_named_features(as_nbest(X), self.feature_names_in_))
        rewards, offsets = np.empty(lists.sizes.sum(), dtype), flat_offsets(lists)
        for block in blocks(lists.sizes):
            part = filled(lists[block])
            if self._scores is not None:
                part = self.columns.reduced(
                    part, self._scores[:, :, None], np.zeros(len(part), int)
                )
            rewards[offsets[block.start] : offsets[block.stop]] = self.regression.predict(part)
        return rewards

    @property
    def coef_(self) -> np.ndarray:
        return self._in_features(self.regression.weights)

    @property
    def coef_samples_(self) -> np.ndarray:
        return self._in_features(self.regression.weight_draws.astype(np.float32))

    def fit_from(
        self, logs: BanditLog, logger: Logger, weights: np.ndarray, folds: np.ndarray
    ) -> Self:
        """For the learners, who know the logger. The regression goes on holding the log."""
        described, by_fold = self._described(logs, logger, weights, folds)
        self.regression = described.fit()
        self._scores = None if by_fold is None else by_fold.mean(axis=2)
        return self

    def fit_folds(self, logs: BanditLog, folds: np.ndarray) -> tuple[BanditLog, list[Self]]:
        """The log with the columns that the model uses, and a model without each fold."""
        named, logger = self._with_logger(logs)
        described, by_fold = self._described(named, logger, row_weights(named), folds)
        models = []
        for fold, regression in enumerate(described.without_each_fold()):
            models.append(model := copy(self))
            model.regression = regression.without_data()
            model._scores = None if by_fold is None else by_fold[:, :, fold]
        return named, models

    def unseen_scores(self, logs: BanditLog, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """These rows' scores under weights near ours, less what rare features recall of each."""
        of_ridges = self.regression.weights.copy()
        of_ridges[: len(self.columns.common) + 1] = 0
        if not of_ridges.any():
            return flat_scores(logs[rows], weights)
        scale = score_spread(logs, weights) / (score_spread(logs, self.coef_) or 1)
        recalled = self._in_features(of_ridges)
        unseen = flat_scores(self.regression.logs[rows], of_ridges)
        return flat_scores(logs[rows], weights - scale * recalled) + scale * unseen

    def without_data(self) -> Self:
        model = copy(self)
        model.regression = self.regression.without_data()
        return model

    def _with_logger(self, logs: BanditLog) -> tuple[BanditLog, Logger]:
        live, self.looks = LiveSystem.of(complete := filled(logs)), None
        if logs.slot is not None:
            self.looks = estimated_looks(live.added_to(complete), live.weights)
        # A guess at the live pick depends on what was shown, which no prediction may.
        if live.is_guessed or (live.is_black_box and not self.use_live):
            return as_ratings(complete, self.looks), Logger(recovered_weights(complete), "scores")
        return as_ratings(live.added_to(complete), self.looks), Logger(live.weights, live.kind)

    def _described(
        self, logs: BanditLog, logger: Logger, weights: np.ndarray, folds: np.ndarray
    ) -> tuple[Regression, np.ndarray | None]:
        """The common features enter as they are, and the others through scores, fold by fold."""
        require(self, "confounding", lambda size: is_number(size) and size >= 0, "0 or more")
        record_columns(self, logs)
        described_by = partial(
            Regression, row_weights=weights, folds=folds, confounding=self.confounding
        )
        self.columns = columns = Columns.of(logs)
        if columns.are_all_common(logs):
            return described_by(logs, logger, columns.families, spread=columns.spread), None
        rest = np.zeros((len(columns.spread), 1, folds.max() + 1))
        rest[:] = np.where(columns.spread > 0, logger.weights, 0)[:, None, None]
        rest[common := columns.common] = 0
        found = [rest]

        def regression() -> Regression:
            reduced = columns.reduced(logs, np.concatenate(found, axis=1), folds)
            extra = np.r_[-1, columns.families.max(initial=0) + np.arange(1, len(found))]
            along = np.r_[logger.weights[common], 1, np.zeros(len(found) - 1)]
            families = np.r_[columns.families[common], extra]
            return described_by(reduced, Logger(along, logger.kind), families)

        described = regression()
        if families := columns.wide_families():
            target = described.fit().residuals()
            for family, factor in families:
                for vectors in ridge_scores(logs, family, factor, target, weights, folds):
                    found.append(np.zeros_like(rest))
                    found[-1][family, 0] = vectors
        return regression() if len(found) > 1 else described, np.concatenate(found, axis=1)

    def _in_features(self, weights: np.ndarray) -> np.ndarray:
        """Turn the regression's weights, or rows of them, into weights for the features."""
        if self._scores is None:
            return weights
        n_common = len(self.columns.common)
        expanded = weights[..., n_common:] @ self._scores.T.astype(weights.dtype)
        expanded[..., self.columns.common] += weights[..., :n_common]
        return expanded
