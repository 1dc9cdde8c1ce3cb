"""Boosted trees as the policy."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from skcfl.bandit.boosting import Grown, grow
from skcfl.bandit.doubly_controlled import DoublyControlledPolicy
from skcfl.bandit.outcome import POLICY_SPREAD, LogLearner, Outcome
from skcfl.bandit.support import Evidence
from skcfl.bandit.training import Training, weighed_shards
from skcfl.data.kernels import is_sparse, row_numbers
from skcfl.data.log import BanditLog
from skcfl.data.nbest import NBest, bare_pool, flat_offsets, storage
from skcfl.data.sampling import content_order, sample_log, sample_rows
from skcfl.data.shards import LocalShards
from skcfl.estimator import in_fitted_order
from skcfl.exceptions import InputError
from skcfl.features.sketch import Sketch
from skcfl.io.trees import TreeModel, filled_with, import_lightgbm
from skcfl.linear.columns import own_features, with_features
from skcfl.linear.scores import flat_scores
from skcfl.linear.whitening import score_spread
from skcfl.parameters import (
    require_count,
    require_flag,
    require_jobs,
    require_positive,
    require_share,
)
from skcfl.rewards.bayesian import BayesianRewardModel

_MOST_VALUES = 100_000_000  # candidates times features. Of a longer log, a sample is used.


class BoostedPolicy(LogLearner):
    """Learn from a log with trees, on the doubly controlled objective. Needs LightGBM.

    The score is that of `DoublyControlledPolicy`, plus trees if the log shows that they help. It
    keeps the live system, and warns, as that learner does. Features may be missing.

    Parameters
    ----------
    alpha : float, default=5
        How sharp the softmax policy is.
    n_estimators : int, default=50
        The number of trees, if there are any.
    learning_rate : float, default=0.3
    num_leaves : int, default=16
        The most leaves in a tree.
    half_life : float or timedelta, optional
        A rating this many days older than the newest counts half. The log must have times.
    looks, use_live, coef_init
        As in `DoublyControlledPolicy`.
    random_state : int, RandomState, Generator or None, default=0
    n_jobs : int, optional
        Threads. The result does not depend on it.

    Attributes
    ----------
    booster_ : lightgbm.Booster
        The whole policy, weights included. `skcfl.io.write_policy` saves it for ``skcfl rerank``.
    coef_init_, kept_, support_, held_out_gain_, looks_
        As in `DoublyControlledPolicy`.
    n_estimators_ : int
        The number of trees; 0 if the policy is linear.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    Users like a candidate whose two features agree, which no weights can express.

    >>> import numpy as np
    >>> from skcfl import BanditLog
    >>> lists = np.random.default_rng(0).normal(size=(500, 4, 2))
    >>> logs = BanditLog(lists, [0] * 500, lists[:, 0].prod(axis=1), propensity=[0.25] * 500)
    >>> BoostedPolicy().fit(logs).predict([[[1, -1], [1, 1]], [[-1, -1], [-1, 1]]])
    array([1, 0])
    """

    def __init__(
        self,
        alpha: float = 5.0,
        *,
        n_estimators: int = 50,
        learning_rate: float = 0.3,
        num_leaves: int = 16,
        half_life: Any = None,
        looks: Any = None,
        use_live: bool = True,
        coef_init: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.half_life = half_life
        self.looks = looks
        self.use_live = use_live
        self.coef_init = coef_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: None = None, *, sample_weight: Any = None) -> Self:
        """Learn from a log.

        Parameters
        ----------
        X : BanditLog, or a log in shards
        y : None
            The rewards are in the log.
        sample_weight : sequence of float, optional
            How much each row counts. Only the ratios matter.
        """
        require_positive(self, "alpha")
        require_share(self, "learning_rate")
        require_count(self, "n_estimators")
        require_count(self, "num_leaves", 2)
        require_flag(self, "use_live")
        require_jobs(self)
        if y is not None:
            raise InputError("The rewards are in the log, so y must be None.")
        import_lightgbm()
        shards, weighing = weighed_shards(X, self.coef_init, sample_weight, self.half_life)
        logs = _bounded(sample_log(shards))
        with threadpool_limits(1, "blas"):
            complete = LocalShards([_filled(logs, _fill_values(logs))])
            training = Training.of(complete, weighing, self.coef_init, self.use_live, self.looks)
            if training.logs.logger is not None:
                logs = logs[logs.logger >= training.logs.logger.min()]
            logs, model = training.live.added_to(logs), BayesianRewardModel()
            training.fitted(model)
            linear = DoublyControlledPolicy(self.alpha, use_live=self.use_live, n_jobs=self.n_jobs)
            linear.set_params(random_state=self.random_state)
            outcome = linear._fit_cautiously(training, model, None)[1]
            in_rewards = training.pruned(training.live.alone(model.coef_), model)
            grown, outcome = self._with_trees(logs, training, model, in_rewards, outcome)
        is_linear = grown is None and not outcome.objection
        notes = ["It is linear, as the log shows no gain from trees."] * is_linear
        used = self._conclude(training, outcome, *notes)
        names, fill = tuple(self.feature_names_in_), _fill_values(logs)[used]
        whole = TreeModel(names, outcome.weights[used], fill, grown.trees if grown else ())
        self.model_ = whole.without_unused(self._optional)
        self._in_rewards = replace(whole, weights=in_rewards[used]).without_unused(self._optional)
        self.n_estimators_, self.seen_rows_ = len(self.model_.trees), Sketch.of(X)
        size = score_spread(training.logs, outcome.weights)
        self._score_unit = grown.unit if grown else size / POLICY_SPREAD or 1.0
        return self

    def reward_weights(self) -> TreeModel:
        """Weights and trees whose scores are expected rewards, to set a price against."""
        check_is_fitted(self, "coef_init_")
        return self._in_rewards

    @property
    def booster_(self) -> Any:
        check_is_fitted(self, "coef_init_")
        return import_lightgbm().Booster(model_str=self.model_.text())

    def _with_trees(
        self,
        logs: BanditLog,
        training: Training,
        model: BayesianRewardModel,
        weights: np.ndarray,
        linear: Outcome,
    ) -> tuple[Grown | None, Outcome]:
        """Trees on top of the model's weights if the log supports them, or else ``linear``."""
        common = model.columns.common[training.spread[model.columns.common] > 0]
        rows = replace(model.columns, common=common).of_common(bare_pool(logs))
        columns = np.cumsum(~training.live.hidden)[common] - 1
        grown = grow(rows, columns, flat_scores(training.logs, weights), model.regression, self)
        if grown is None:
            return None, linear
        evidence, offsets = Evidence(training, model, grown.judge), flat_offsets(logs)
        at = row_numbers(offsets[evidence.rows], offsets[evidence.rows + 1])
        scores = evidence.scores(weights) + grown.unseen[at]
        is_decided = training.live.is_hidden and not self.use_live
        step = (0.0, evidence.support(scores)) if is_decided else evidence.longest_step(scores)
        if step is None:
            return None, linear
        return grown, Outcome(weights + step[0] * training.start, step[1])

    def _scores(self, lists: NBest) -> np.ndarray:
        return self.model_.scores(in_fitted_order(self, lists), effective_n_jobs(self.n_jobs))


def _bounded(logs: BanditLog) -> BanditLog:
    """As much of the log as the trees can hold, in the order of its content."""
    width = len(logs.feature_names)
    logs = logs[content_order(_filled(logs, np.zeros(width)))]
    width = min(width, 100) if is_sparse(storage(logs)[0].features) else width
    return logs[sample_rows(logs.sizes, _MOST_VALUES // (width or 1))]


def _fill_values(logs: BanditLog) -> np.ndarray:
    """Each feature's mean; NaN for a sparse one that is never missing."""
    rows = bare_pool(logs).features
    missing = (rows != rows).sum(axis=0)  # np.isnan takes no sparse matrix
    totals = filled_with(rows, np.zeros(rows.shape[1])).sum(axis=0, dtype=np.float64)
    means = totals / np.maximum(rows.shape[0] - missing, 1)
    return np.where(missing > 0, means, np.nan) if is_sparse(rows) else means


def _filled(logs: BanditLog, fill: np.ndarray) -> BanditLog:
    if not storage(logs)[0].allow_missing:
        return logs
    pool, index = own_features(logs)
    return with_features(logs, pool, index, filled_with(pool.features, fill))
