"""Propensity matching: DPM and IPS, with or without reweighting."""

from typing import Any

import numpy as np

from skcfl.bandit.ascent import Ascent, Judge, Schedule
from skcfl.bandit.fused.objective import Objective
from skcfl.bandit.learner import BanditLearner
from skcfl.bandit.training import Model, Training
from skcfl.data.kernels import list_mean
from skcfl.data.nbest import flat_offsets
from skcfl.data.sampling import bounded_sample
from skcfl.linear.scores import best_positions
from skcfl.parameters import require_flag

# No penalty holds the policy, so one row with a tiny propensity could steer every step.
LEAST_PROPENSITY = 0.1


class DPMRegressor(BanditLearner):
    """Learn from a log by making well-rated outputs more likely, with no reward model.

    The objective is DPM+R, or DPM with ``reweight=False``. If the log has propensities, these are
    IPS+R and IPS. It usually learns less than `DoublyControlledPolicy`. With ``safe=True`` it
    stops where a model of the ratings expects the most.

    Despite its name it has no ``RegressorMixin``: ``predict`` gives positions, and R² on positions
    would mean nothing.

    Parameters
    ----------
    reweight : bool, default=True
        Divide the importance weights by their mean over the batch. Without it, and with
        ``standardize=False``, every positive reward pulls toward what was shown, however poor.
    reward_model : str, scikit-learn estimator or ListRewardModel, default="auto"
        With ``safe=True``, the model that says where to stop. It has no part in the objective.
    alpha, eta, batch_size, solver, safe, standardize
        As in `DoublyControlledPolicy`. ``standardize`` also subtracts the mean reward.
    max_epochs, patience, validation_fraction, half_life, looks, use_live, coef_init
        As in `DoublyControlledPolicy`.
    random_state, n_jobs, verbose
        As in `DoublyControlledPolicy`.

    Attributes
    ----------
    coef_, coef_init_, kept_, support_, held_out_gain_, looks_
        As in `DoublyControlledPolicy`.
    history_, best_epoch_, n_features_in_, feature_names_in_
        As in `DoublyControlledPolicy`.
    c_ : float
        Always 0, as there is no reward model.

    Examples
    --------
    >>> import numpy as np
    >>> from skcfl import BanditLog
    >>> rng = np.random.default_rng(0)
    >>> lists, shown = rng.normal(size=(500, 4, 2)), rng.integers(4, size=500)
    >>> logs = BanditLog(lists, shown, lists[np.arange(500), shown, 0], np.full(500, 1 / 4))
    >>> DPMRegressor(coef_init=[0, 1]).fit(logs).predict([[[0, 1], [1, 0]]])
    array([1])
    """

    def __init__(
        self,
        alpha: float = 5.0,
        *,
        eta: float | None = None,
        batch_size: int = 10_000,
        solver: str = "normalized",
        reweight: bool = True,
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
        self.reweight = reweight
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

    def _objective(self, training: Training, left_out: frozenset[str], **options: Any) -> Objective:
        options |= {"left_out": left_out, "weighing": training.weighing, "n_jobs": self.n_jobs}
        objective = Objective(
            training.shards, None, alpha=self.alpha, reweight=self.reweight, **options
        )
        if self.standardize:
            objective.centre_rewards()
        self.c_ = objective.c
        return objective

    def _climb_cautiously(
        self, training: Training, model: Model, judge: Judge | None, schedule: Schedule
    ) -> Ascent:
        """Keep the weights whose picks the model of the ratings likes best."""
        lists = bounded_sample(training.shown)
        looks = training.looks.of(lists) if training.looks else None
        predicted, offsets = model.predict(lists), flat_offsets(lists)

        def expected_reward(weights: np.ndarray) -> float:
            picked = predicted[offsets[:-1] + best_positions(lists, weights)]
            # Zeros stand for chance, and not for the first candidate.
            rewards = picked if weights.any() else list_mean(predicted, offsets)
            return float(np.average(rewards, weights=looks))

        options = {"least_propensity": LEAST_PROPENSITY, "n_steps": 100}
        objective = self._objective(training, frozenset(), **options)
        return self._climb(training, objective, judge or expected_reward, schedule)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        require_flag(self, "reweight")
