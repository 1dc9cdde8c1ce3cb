"""Stop a fit on data that it does not train on: the user's validation set, or held-out inputs."""

from typing import Any

import numpy as np

from skcfl.bandit.ascent import Judge
from skcfl.bandit.training import Training
from skcfl.data.kernels import is_sparse
from skcfl.data.log import BanditLog
from skcfl.data.nbest import NBest, as_nbest, flat_offsets, storage
from skcfl.data.splits import fold_numbers
from skcfl.estimator import in_fitted_order, record_columns
from skcfl.evaluation.scoring import score_positions
from skcfl.exceptions import InputError, some_of
from skcfl.features.computed import with_named_features
from skcfl.linear.columns import with_only
from skcfl.linear.scores import best_positions
from skcfl.linear.whitening import column_spread
from skcfl.objectives import row_values
from skcfl.rewards.cross_fit import CrossFit, cross_fit

_MOST_HELD_OUT_ROWS = 1_000_000


class TheLearner:
    """Stands in for the estimator, to remember the log's columns."""


def on_given_set(training: Training, X_val: Any, safe: bool) -> Judge:
    usable = ~training.live.hidden
    record_columns(learner := TheLearner(), logs := with_only(training.logs, usable))
    lists = in_fitted_order(learner, with_named_features(as_nbest(X_val), logs.feature_names))
    _check_units(logs, lists)
    judge = _judge_of(lists, safe)
    return lambda weights: judge(weights[usable])


def _judge_of(lists: NBest, safe: bool) -> Judge:
    if isinstance(lists, BanditLog):
        # The ratings' own term is too noisy to choose among many weights.
        return _value_of_picks(lists, cross_fit(lists), corrected=not safe)
    if storage(lists)[0].metric is None:
        raise InputError(
            "X_val must be a log, or lists with references: see read_nbest(references=...)."
        )
    return lambda weights: score_positions(lists, best_positions(lists, weights), None, None)


def on_held_out_inputs(
    logs: BanditLog, fraction: float | None, seed: int
) -> tuple[Judge | None, frozenset[str]]:
    """A judge, and the ids that it holds out. Each check ranks them, so they are bounded."""
    if not fraction or (n_inputs := len(np.unique(logs.groups))) < 2:
        return None, frozenset()
    share = min(fraction, _MOST_HELD_OUT_ROWS / logs.sizes.sum())
    count = np.clip(round(share * n_inputs), 1, n_inputs - 1)
    held = logs[fold_numbers(logs.groups, n_inputs, seed) < count]
    judge = _value_of_picks(held, cross_fit(logs), corrected=True)
    return judge, frozenset(map(str, held.ids.tolist()))


def _value_of_picks(logs: BanditLog, rewards: CrossFit, *, corrected: bool) -> Judge:
    predicted, firsts = rewards.predict(logs), flat_offsets(logs)[:-1]
    inverse = corrected / (1 if logs.propensity is None else logs.propensity)

    def value(weights: np.ndarray) -> float:
        picks = best_positions(logs, weights)
        shown, picked = predicted[firsts + logs.chosen], predicted[firsts + picks]
        return float(
            row_values(logs.reward, (picks == logs.chosen) * inverse, shown, picked).mean()
        )

    return value


def _check_units(logs: BanditLog, X_val: NBest) -> None:
    """Catch a validation set that skipped the pipeline's scaler."""
    was_transformed = logs._input_keys is not None
    if not was_transformed or is_sparse(storage(logs)[0].features) or len(X_val) < 20:
        return
    lower, higher = np.sort([column_spread(logs), column_spread(X_val)], axis=0)
    if (apart := (lower > 0) & (higher > 4 * lower)).any():
        raise InputError(
            f"These features have another scale in X_val than in the log: "
            f"{some_of(np.array(logs.feature_names)[apart])}. A pipeline transforms X_val only if "
            'it is given transform_input=["X_val"].'
        )
