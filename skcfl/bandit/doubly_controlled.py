"""Doubly controlled learning: DC and ĉDC, and with propensities DR and ĉDR."""

from typing import Any

from skcfl.bandit.ascent import Anchor, Ascent, Judge, Schedule, ascend
from skcfl.bandit.fused.objective import Objective
from skcfl.bandit.learner import BanditLearner
from skcfl.bandit.outcome import POLICY_SPREAD
from skcfl.bandit.support import MISFIT
from skcfl.bandit.training import Model, Training
from skcfl.linear.whitening import Whitening, score_spread
from skcfl.parameters import is_number, require


class DoublyControlledPolicy(BanditLearner):
    """Learn from a log with a reward model, corrected by the ratings of what was shown.

    The objective is the ĉDC of Lawrence, Sokolov and Riezler (2017), or DC with ``c=1``. If the log
    has propensities, these are ĉDR and DR. A Bayesian model of the ratings says how far the log
    lets the policy move from the live system. ``safe=False, standardize=False`` is the paper's
    protocol, which has no such caution.

    Parameters
    ----------
    alpha : float, default=5
        How sharp the softmax policy is.
    eta : float, optional
        The step size. By default 0.1 for ``"normalized"``, 1e-4 for ``"sgd"`` and 1 for
        ``"adadelta"``.
    batch_size : int, default=10000
        At most this many rows of the log go into one step.
    solver : {"normalized", "sgd", "adadelta"}, default="normalized"
        The first follows the smoothed gradient, in steps of ``eta`` times the weights' length.
    c : "optimal" or float, default="optimal"
        The weight of the reward model: Cov(reward, prediction) / Var(prediction), or a number.
    reward_model : str, scikit-learn estimator or ListRewardModel, default="auto"
        ``"auto"``, its less cautious form ``"face-value"``, ``"boosting"``, the paper's
        ``"forest"``, a plugin's name, or any regressor or classifier over candidates' features.
    safe : bool, default=True
        Trust the reward model only as far as the log bears it out, and hold the policy near the
        result. Take the longest step from the live system that is likely to be a gain. If there is
        none, keep the live system and give a `NoImprovementWarning`.
    standardize : bool, default=True
        Train in coordinates that do not depend on the units of the features, the starting weights
        or the rewards. ``coef_`` is in the features' own units either way.
    max_epochs : int, default=500
        The most passes over the log.
    patience : int, default=50
        Stop after this many checks without a new best. The default fit checks after each epoch,
        and also stops when the weights have settled. Other fits check up to 20 times an epoch.
    validation_fraction : float or None, default=0.2
        With ``safe=False`` and no ``X_val``, the share of inputs to hold out and stop on; None
        trains to the last epoch.
    half_life : float or timedelta, optional
        A rating this many days older than the newest counts half. The log must have times.
    looks : sequence of float, optional
        For a log with slots, how much each is looked at, from the top. Only the ratios matter. By
        default they are estimated.
    use_live : bool, default=True
        If the features do not reproduce the live system, the policy is that system plus a
        correction, and new lists need its score or its pick. With False the policy stands alone,
        even if it is worse.
    coef_init : array or {name: value}, optional
        The live system's weights. By default they are recovered from the lists' totals or from
        what was shown. Weights that do not make its picks are not used.
    random_state : int, RandomState, Generator or None, default=0
    n_jobs : int, optional
        Threads. The result does not depend on it.
    verbose : int, optional
        1 shows progress and 0 hides it. By default it appears in a terminal on long fits.

    Attributes
    ----------
    coef_ : ndarray
        The weights, in the features' own units.
    coef_samples_ : ndarray of shape (400, features)
        Draws from the posterior of the weights, for exploring where the fit is unsure.
    coef_init_ : ndarray
        The live system's weights.
    kept_ : bool
        Whether the policy is the live system, unchanged.
    support_ : object or None
        The figures in `summary`: ``gain``, ``interval``, ``chance_better`` and ``changed``.
    held_out_gain_ : skcfl.evaluation.Gain or None
        If the log explored, the gain on ratings that were held out, fold by fold.
    looks_ : ndarray or None
        For a log with slots, how much each is looked at, against the first.
    c_ : float
        The value of ``c`` that was used.
    history_ : dict of ndarray
        ``"epoch"``, ``"objective"`` and ``"validation"``, at the start and at each check.
    best_epoch_ : float
        Where ``coef_`` was found; 0 if the live system was kept.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    A logger always showed the candidate that led on the second feature. Users liked the first.

    >>> import numpy as np
    >>> from skcfl import BanditLog
    >>> lists = np.random.default_rng(0).normal(size=(500, 4, 2))
    >>> shown = lists[:, :, 1].argmax(axis=1)
    >>> logs = BanditLog(lists, shown, reward=lists[np.arange(500), shown, 0])
    >>> DoublyControlledPolicy(alpha=5).fit(logs).predict([[[0, 1], [1, 0]]])
    array([1])
    """

    def __init__(
        self,
        alpha: float = 5.0,
        *,
        eta: float | None = None,
        batch_size: int = 10_000,
        solver: str = "normalized",
        c: float | str = "optimal",
        reward_model: Any = "auto",
        safe: bool = True,
        standardize: bool = True,
        max_epochs: int = 500,
        patience: int = 50,
        validation_fraction: float | None = 0.2,
        half_life: Any = None,
        looks: Any = None,
        use_live: bool = True,
        coef_init: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.eta = eta
        self.batch_size = batch_size
        self.solver = solver
        self.c = c
        self.reward_model = reward_model
        self.safe = safe
        self.standardize = standardize
        self.max_epochs = max_epochs
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.half_life = half_life
        self.looks = looks
        self.use_live = use_live
        self.coef_init = coef_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _objective(self, training: Training, left_out: frozenset[str]) -> Objective:
        return self._controlled_by(self._cross_fitted(training), training, left_out=left_out)

    def _climb_cautiously(
        self, training: Training, model: Model, judge: Judge | None, schedule: Schedule
    ) -> Ascent:
        """Hold the policy at the model's weights, as firmly as the gradient is noisy."""
        objective = self._controlled_by(model.without_data(), training, n_steps=10)
        size = POLICY_SPREAD if self.standardize else training.start_size or POLICY_SPREAD
        regression, varies = model.regression, training.spread > 0
        signal = score_spread(regression.logs, regression.weights) or 1
        variance = regression.gradient_variance(int(varies.sum()))
        anchor = Anchor(
            training.scaled(training.live.alone(model.coef_), size) * varies,
            training.spread,
            self.alpha**2 * variance / (MISFIT**2 * signal),
        )
        return ascend(
            objective,
            training.scaled(training.start, size) * varies,
            Whitening.scaling(training.spread),
            schedule,
            judge=judge,
            gradient_unit=objective.reward_deviation or 1.0,
            anchor=anchor,
        )

    def _controlled_by(self, rewards: Any, training: Training, **options: Any) -> Objective:
        options |= {"weighing": training.weighing, "n_jobs": self.n_jobs}
        objective = Objective(training.shards, rewards, alpha=self.alpha, reweight=True, **options)
        self.c_ = objective.c = objective.optimal_c if isinstance(self.c, str) else float(self.c)
        return objective

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require(self, "c", lambda c: is_number(c) or str(c) == "optimal", '"optimal" or a number')
