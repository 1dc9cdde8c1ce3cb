"""The two ways to fit weights to a log: with caution, and as it was published."""

from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from skcfl.bandit import validation
from skcfl.bandit.ascent import Ascent, Judge, Schedule, ascend
from skcfl.bandit.fused.objective import Objective
from skcfl.bandit.outcome import POLICY_SPREAD, LogLearner, Outcome
from skcfl.bandit.solvers import SOLVERS, START_SPREAD
from skcfl.bandit.support import Evidence
from skcfl.bandit.training import Model, Training, in_content_order, weighed_shards
from skcfl.base import LinearRanker
from skcfl.data.log import BanditLog
from skcfl.data.pages import size_of
from skcfl.exceptions import InputError, some_of
from skcfl.features.sketch import Sketch
from skcfl.linear.export import raw_weights
from skcfl.linear.whitening import Whitening, score_spread
from skcfl.parameters import (
    draw_seeds,
    is_number,
    require,
    require_count,
    require_flag,
    require_jobs,
    require_positive,
)
from skcfl.rewards.bayesian import BayesianRewardModel
from skcfl.rewards.calibrated import CalibratedModel
from skcfl.rewards.cross_fit import CrossFit, as_reward_model, cross_fit

_NO_STEP_HELPED = "no step of training looked better"
_STILL_IMPROVING = "Training was still improving when it stopped: raise max_epochs or eta."


class BanditLearner(LogLearner, LinearRanker):
    """Weights that are learned from a log. A subclass says what to climb, and how."""

    eta: float | None
    batch_size: int
    solver: str
    reward_model: Any
    safe: bool
    standardize: bool
    max_epochs: int
    patience: int
    validation_fraction: float | None
    half_life: Any
    coef_init: Any
    n_jobs: int | None
    verbose: int | None

    def fit(self, X: Any, y: None = None, *, X_val: Any = None, sample_weight: Any = None) -> Self:
        """Learn weights from a log.

        Parameters
        ----------
        X : BanditLog, or a log in shards
        y : None
            The rewards are in the log.
        X_val : BanditLog, or NBest with references, optional
            What to stop on, in place of the log's own rows. A pipeline transforms it only if told
            to, through its ``transform_input``.
        sample_weight : sequence of float, optional
            How much each row counts. Only the ratios matter.
        """
        self._check_parameters()
        if y is not None:
            raise InputError("The rewards are in the log, so y must be None. Pass X_val by name.")
        shards, weighing = weighed_shards(X, self.coef_init, sample_weight, self.half_life)
        shards = shards.derive(in_content_order) if self.safe else shards
        # One BLAS thread: the products are small, and the result must not depend on the machine.
        with threadpool_limits(1):
            training = Training.of(shards, weighing, self.coef_init, self.use_live, self.looks)
            judge = None if X_val is None else validation.on_given_set(training, X_val, self.safe)
            if self.safe:
                model = training.fitted(self._model_of_ratings(training))
                ascent, outcome = self._fit_cautiously(training, model, judge)
            else:
                model, (ascent, outcome) = None, self._fit_as_published(training, judge)
        notes = [_STILL_IMPROVING] if ascent.was_cut_short and not outcome.objection else []
        self._columns = self._conclude(training, outcome, *notes)
        self.coef_, self.history_ = outcome.weights[self._columns], ascent.history
        self.best_epoch_ = 0.0 if self.kept_ else ascent.best_epoch
        self.seen_rows_ = Sketch.of(X, *[X_val] * isinstance(X_val, BanditLog))
        size = score_spread(training.logs, outcome.weights) if self.standardize else 0
        self._score_unit = size / POLICY_SPREAD or 1.0
        self._live, self._model = training.live, model and model.without_data()
        if model is not None:
            self._in_rewards = training.pruned(training.live.alone(model.coef_), model)
        return self

    def reward_weights(self) -> dict[str, float]:
        """Weights whose scores differ as the expected rewards do, to set a price against.

        Unlike ``coef_``, they are not held back toward the live system.
        """
        check_is_fitted(self, "coef_")
        if self._model is None:
            raise InputError("With safe=False there is no model of the ratings to take them from.")
        weights = self._in_rewards[self._columns]
        return raw_weights(SimpleNamespace(**vars(self) | {"coef_": weights}))

    @property
    def coef_samples_(self) -> np.ndarray:
        """Weights that the log finds plausible, one draw a row, in reward per unit of feature."""
        check_is_fitted(self, "coef_")
        if not isinstance(self._model, BayesianRewardModel):
            raise AttributeError('coef_samples_ needs safe=True and reward_model="auto".')
        return self._live.alone(self._model.coef_samples_)[:, self._columns]

    def _fit_cautiously(
        self, training: Training, model: Model, judge: Judge | None
    ) -> tuple[Ascent, Outcome]:
        """Climb under the eye of the model of the ratings, and go as far as the log bears out."""
        logs, live = training.logs, training.live
        objection = training.nothing_to_learn()
        if np.ptp(logs.reward) == 0:
            objection = objection or f"every reward is {logs.reward[0]:g}"
        ascent = self._climb_cautiously(training, model, judge, self._schedule(not objection))
        if objection or not ascent.best_epoch:
            return ascent, Outcome.kept(training, self.use_live, objection or _NO_STEP_HELPED)

        evidence = Evidence(training, model, model.regression)
        scores = evidence.scores(ascent.weights)
        # A separate set has judged the weights already, or the user has given up the live system.
        is_decided = not self.use_live if live.is_hidden else judge is not None
        step = (0.0, evidence.support(scores)) if is_decided else evidence.longest_step(scores)
        if step is None:
            objection = (
                f"the {size_of(training.shown)} give no reason to think that a change is better"
            )
            return ascent, Outcome.kept(training, self.use_live, objection)
        # A decoder's pruning was set up for the start's scale. With none, scores are rewards.
        size = training.start_size or score_spread(logs, model.coef_)
        weights = training.scaled(ascent.weights + step[0] * training.start, size)
        return ascent, Outcome(training.pruned(weights, model), step[1])

    def _fit_as_published(self, training: Training, judge: Judge | None) -> tuple[Ascent, Outcome]:
        """Climb the bare objective, and keep the weights that did best on other data."""
        left_out: frozenset[str] = frozenset()
        if judge is None:
            share, seed = self.validation_fraction, draw_seeds(self, 3)[0]
            judge, left_out = validation.on_held_out_inputs(training.shown, share, seed)
        objection, objective = training.nothing_to_learn(), self._objective(training, left_out)
        ascent = self._climb(training, objective, judge, self._schedule(not objection))
        if not ascent.best_epoch:
            return ascent, Outcome.kept(training, self.use_live, objection or _NO_STEP_HELPED)
        weights, size = ascent.weights, training.start_size
        weights = training.scaled(weights, size) if self.standardize else weights
        return ascent, Outcome(training.pruned(weights, None))

    def _climb(
        self, training: Training, objective: Objective, judge: Judge | None, schedule: Schedule
    ) -> Ascent:
        """From the start, with nothing to hold the weights back."""
        start, coordinates, unit = training.start, Whitening(np.ones(len(training.start))), 1.0
        if self.standardize:
            start = start * START_SPREAD / (training.start_size or START_SPREAD)
            coordinates, unit = Whitening.of(training.logs), objective.reward_deviation or 1.0
        coordinates = coordinates.without(training.live.hidden)
        return ascend(objective, start, coordinates, schedule, judge=judge, gradient_unit=unit)

    def _schedule(self, has_work: bool) -> Schedule:
        solver = SOLVERS[self.solver]
        return Schedule(
            solver(solver.default_eta if self.eta is None else self.eta),
            self.batch_size,
            self.max_epochs if has_work else 0,
            self.patience,
            draw_seeds(self, 3)[2],
            self.verbose,
        )

    def _model_of_ratings(self, training: Training) -> Model:
        if isinstance(model := as_reward_model(self.reward_model, None), BayesianRewardModel):
            return model
        return CalibratedModel(self._cross_fitted(training))

    def _cross_fitted(self, training: Training) -> CrossFit:
        seed = draw_seeds(self, 3)[1]
        return cross_fit(training.logs, self.reward_model, random_state=seed, n_jobs=self.n_jobs)

    def _objective(self, training: Training, left_out: frozenset[str]) -> Objective:
        """The objective as it was published, on the rows whose id is not left out."""
        raise NotImplementedError

    def _climb_cautiously(
        self, training: Training, model: Model, judge: Judge | None, schedule: Schedule
    ) -> Ascent:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        require_positive(self, "alpha")
        if self.eta is not None:
            require_positive(self, "eta")
        for name in ("batch_size", "max_epochs", "patience"):
            require_count(self, name)
        for name in ("safe", "standardize", "use_live"):
            require_flag(self, name)
        require(self, "solver", lambda name: name in list(SOLVERS), f"one of {some_of(SOLVERS)}")
        require(
            self,
            "validation_fraction",
            lambda share: share is None or (is_number(share) and 0 <= share < 1),
            "None, or from 0 to below 1",
        )
        require(self, "reward_model", lambda model: model is not None, "a name or a model")
        require_jobs(self)
