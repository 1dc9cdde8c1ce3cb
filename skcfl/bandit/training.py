"""A log, made ready to learn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from skcfl.bandit.succession import oldest_usable_logger
from skcfl.bandit.weighing import Weighing
from skcfl.data.log import BanditLog
from skcfl.data.nbest import require_complete, storage
from skcfl.data.sampling import content_order, sample_log
from skcfl.data.shards import LocalShards, Shards, as_shards
from skcfl.data.splits import N_FOLDS, by_prompt, fold_numbers
from skcfl.evaluation.unrated import selective_rating
from skcfl.exceptions import InputError, note
from skcfl.features.choice import with_choice_features
from skcfl.features.computed import with_named_features
from skcfl.features.names import is_computed, is_live
from skcfl.features.privacy import blanked, rare_columns
from skcfl.features.routes import line_up
from skcfl.linear.columns import with_only
from skcfl.linear.live_system import LiveSystem
from skcfl.linear.pruning import optional_columns, pruned
from skcfl.linear.whitening import column_spread, score_spread
from skcfl.rewards.bayesian import BayesianRewardModel
from skcfl.rewards.calibrated import CalibratedModel
from skcfl.rewards.looks import Looks, as_ratings, estimated_looks
from skcfl.rewards.regression import Logger
from skcfl.rewards.repeats import row_weights

Model = BayesianRewardModel | CalibratedModel


def weighed_shards(
    X: Any, coef_init: Any, sample_weight: Any, half_life: Any
) -> tuple[Shards, Weighing]:
    """The log with any text features that it needs, and how much each of its rows counts."""
    if sample_weight is None and (found := selective_rating(X)):
        raise InputError(
            f"{found} So the rated rows may mislead. Weight them with --correct-unrated "
            "reward, if pleased or displeased users rate more often, or --correct-unrated "
            "shown, if only the output decides. In Python, pass "
            "sample_weight=rating_weights(logs, by), with the log in memory."
        )
    if isinstance(X, BanditLog):
        named = coef_init if isinstance(coef_init, Mapping) else ()
        given, models = set(X.feature_names), line_up(X)
        X = with_choice_features(X, asked=[name for name in named if coef_init[name]])
        X = with_named_features(X, [name for name in named if not is_live(name)])
        # A router offers each model that its weights name.
        X = with_only(X, np.array([n in given or models.keeps(n) for n in X.feature_names], bool))
    return Weighing.applied(as_shards(X), sample_weight, half_life)


def _for_columns(coef_init: Any, logs: BanditLog) -> Any:
    """The start without the models that have gone; a vector with zeros for the added features."""
    if isinstance(coef_init, Mapping):
        keeps = line_up(logs).keeps
        is_stale = not all(map(keeps, coef_init))
        return {n: w for n, w in coef_init.items() if keeps(n)} if is_stale else coef_init
    n_added = sum(map(is_computed, logs.feature_names))
    if np.shape(coef_init) == (len(logs.feature_names) - n_added,) and not hasattr(
        coef_init, "keys"
    ):
        return np.r_[coef_init, np.zeros(n_added)]
    return coef_init


def in_content_order(logs: BanditLog) -> BanditLog:
    return logs[content_order(logs)]


@dataclass(frozen=True, eq=False)
class Training:
    """The shards and their sample both have the columns that stand for the live system."""

    shards: Shards
    logs: BanditLog  # all of a log in memory, and a sample of one in shards
    weighing: Weighing
    live: LiveSystem
    shown: BanditLog  # `logs` as it was logged: of a ranked list, with its slots and clicks
    looks: Looks | None

    @classmethod
    def of(
        cls, shards: Shards, weighing: Weighing, coef_init: Any, use_live: bool, looks: Any
    ) -> Self:
        """Of a merged log, only the parts in which today's black box was live."""
        training = cls._of_all(shards, weighing, coef_init, use_live, looks)
        loggers = training.logs.logger
        if loggers is None or not np.ptp(loggers) or not training.live.is_black_box:
            return training
        residuals = training.fitted(BayesianRewardModel()).regression.residuals()
        if (oldest := oldest_usable_logger(training.logs, residuals)) == loggers.min():
            return training
        cause = (
            f"Before log {oldest + 1}, the ratings follow the live system's picks in another way, "
            "as if another system had been live."
        )
        if not isinstance(shards, LocalShards) or len(shards.parts) > 1:
            raise InputError(f"{cause} Leave the earlier logs out.")
        note(f"{cause} The {np.sum(loggers < oldest):,} earlier ratings are left out.")
        newer = shards.derive(lambda logs: logs[logs.logger >= oldest])
        return cls.of(newer, weighing, coef_init, use_live, looks)

    @classmethod
    def _of_all(
        cls, shards: Shards, weighing: Weighing, coef_init: Any, use_live: bool, looks: Any
    ) -> Self:
        require_complete(logs := sample_log(shards))
        if not logs.feature_names:
            raise InputError(
                "Nothing tells these candidates apart: no feature, text or system differs."
                if isinstance(shards, LocalShards) and len(shards.parts) == 1
                else "These shards have no features. Fit TextFeatures on a part of the log, and "
                "let each shard's loader apply it."
            )
        coef_init = _for_columns(coef_init, logs)
        if (rare := rare_columns(logs, coef_init)).any():
            logs = sample_log(shards := shards.derive(blanked, rare))
        live = LiveSystem.of(logs, coef_init, use_live)
        if live.names != logs.feature_names:
            logs = sample_log(shards := shards.derive(live.added_to))
        logs = by_prompt(logs)
        if looks is None:
            found = estimated_looks(logs, live.weights, weighing(logs))
        else:
            found = Looks.given(looks, logs)
        shards = shards if found is None else shards.derive(as_ratings, found)
        return cls(shards, as_ratings(logs, found), weighing, live, logs, found)

    @cached_property
    def spread(self) -> np.ndarray:
        """Of each column inside lists; 0 where training may not change the weight."""
        return column_spread(self.logs) * ~self.live.hidden

    @cached_property
    def start(self) -> np.ndarray:
        """The live system's weights, or the nearest that a policy may have."""
        return self.live.alone(self.live.weights)

    @cached_property
    def start_size(self) -> float:
        return score_spread(self.logs, self.start)

    def scaled(self, weights: np.ndarray, size: float) -> np.ndarray:
        """So that the scores spread by ``size``. A feature that never varies keeps its weight."""
        factor = size / now if size and (now := score_spread(self.logs, weights)) else 1.0
        return np.where(self.spread > 0, weights * factor, self.start)

    @cached_property
    def optional(self) -> np.ndarray:
        return optional_columns(storage(self.logs)[0])

    def pruned(self, weights: np.ndarray, model: Model | None) -> np.ndarray:
        """Without the families that the model does not trust, and the weights that hardly count."""
        if model is not None and self.optional.any():
            is_untrusted = self.optional & (model.coef_ == 0) & (self.start == 0)
            weights = np.where(is_untrusted, 0, weights)
        return pruned(self.logs, weights, self.start, self.optional, self.spread)

    def fitted(self, model: Model) -> Model:
        logs, logger = self.logs, Logger(self.live.weights, self.live.kind)
        weights = row_weights(logs, self.weighing(logs))
        return model.fit_from(logs, logger, weights, fold_numbers(logs.groups, N_FOLDS, 0))

    def nothing_to_learn(self) -> str | None:
        if not any(
            size and not is_live(n) for n, size in zip(self.live.names, self.spread, strict=True)
        ):
            return "there is nothing to learn, as no feature varies inside any list"
        return None
