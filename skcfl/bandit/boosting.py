"""Grow trees on top of a linear policy.

Cross-fitted trees predict what the model of the ratings missed, and that model learns how far to
trust them. Then the policy's own trees climb the objective.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from skcfl.bandit.outcome import POLICY_SPREAD
from skcfl.bandit.support import MISFIT
from skcfl.data.kernels import list_centred, list_softmax
from skcfl.data.nbest import flat_offsets
from skcfl.io.trees import Tree, import_lightgbm, sections
from skcfl.objectives import doubly_controlled
from skcfl.parameters import draw_seeds
from skcfl.rewards.regression import Regression

# Threads meet at every split, which on a busy machine made a small fit ten times as slow.
_VALUES_A_THREAD = 10_000_000
_MOST_REWARD_TREES, _PATIENCE = 500, 10
# Linear leaves and random thresholds make the reward model smooth, so it needs fewer ratings.
_REWARD_TREES = {
    "objective": "l2",
    "learning_rate": 0.2,
    "num_leaves": 8,
    "extra_trees": True,
    "linear_tree": True,
    "linear_lambda": 10,
    "num_threads": 1,
}
_FARTHEST = 4  # standard deviations, so that a linear leaf does not follow an outlier
_LEAF_PENALTY = 5  # each leaf also holds about this many lists that want no change


@dataclass(frozen=True, eq=False)
class Grown:
    """Trees whose scores are rewards."""

    trees: list[Tree]
    judge: Regression  # the model of the ratings, with what the cross-fitted trees found
    unseen: np.ndarray  # stands in for the trees' scores on the log, as they have seen every rating
    unit: float  # the scores over this are what alpha multiplies


def grow(
    rows: np.ndarray, columns: np.ndarray, linear: np.ndarray, model: Regression, given: Any
) -> Grown | None:
    """None if trees would not help.

    ``rows`` holds these ``columns`` of each candidate, ``linear`` its reward by the linear policy,
    and ``given`` the parameters of `BoostedPolicy`.
    """
    if not (model.folds.any() and len(columns)):
        return None
    n_threads = min(effective_n_jobs(given.n_jobs), 1 + rows.size // _VALUES_A_THREAD)
    options = {"seed": draw_seeds(given, 1)[0], "num_threads": n_threads, "verbose": -1}
    options |= {"deterministic": True, "force_col_wise": True, "feature_pre_filter": False}
    missed = _missed_rewards(rows, model, options)
    judge = model.with_column(missed)
    # James and Stein's shrinkage, which leaves nothing of a weight within its own uncertainty.
    weight, doubt = judge.weights[-1], judge.weight_draws[:, -1].std()
    if weight <= doubt:
        return None
    missed *= weight - doubt**2 / weight

    unit = list_centred(linear + missed, flat_offsets(judge.logs)).std() / POLICY_SPREAD
    misfit = MISFIT**2 * missed.var()
    variance = judge.gradient_variance(given.n_estimators * given.num_leaves)
    residuals = judge.residuals() * misfit / (misfit + variance)
    booster = _climb(rows, judge, linear / unit, missed / unit, residuals / unit, given, options)
    if not (added := unit * booster.predict(rows, num_threads=n_threads)).any():
        return None
    trees = sections(booster.model_to_string())[1:]
    for tree in trees:
        features = columns[np.array(tree["split_feature"].split(), int)]
        values = np.array(tree["leaf_value"].split(), float) * unit
        tree["split_feature"] = " ".join(map(str, features))
        tree["leaf_value"] = " ".join(map(str, values))
    return Grown(trees, judge, missed * (added @ missed) / (missed @ missed), unit)


def _missed_rewards(rows: np.ndarray, model: Regression, options: dict[str, Any]) -> np.ndarray:
    """How much better than its list each candidate is, beyond what the model says."""
    lightgbm, logs, offsets = import_lightgbm(), model.logs, flat_offsets(model.logs)
    folds, known = model.folds, np.ma.masked_invalid(rows)
    rows = rows - known.mean(axis=0).filled(0)
    rows = np.clip(rows / np.maximum(known.std(axis=0).filled(1), 1e-30), -_FARTHEST, _FARTHEST)
    target = model.residuals() / (model.posterior.noise or 1)
    found = lightgbm.cv(
        options | _REWARD_TREES,
        lightgbm.Dataset(rows[offsets[:-1] + logs.chosen], target, weight=model.row_weights),
        _MOST_REWARD_TREES,
        [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)],
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
        return_cvbooster=True,
    )["cvbooster"]
    missed, folds = np.empty(len(rows)), np.repeat(folds, logs.sizes)
    for fold, booster in enumerate(found.boosters):
        missed[folds == fold] = booster.predict(
            rows[folds == fold], 0, found.best_iteration, num_threads=options["num_threads"]
        )
    return list_centred(missed, offsets)


def _climb(
    rows: np.ndarray,
    judge: Regression,
    start: np.ndarray,
    missed: np.ndarray,
    residuals: np.ndarray,
    given: Any,
    options: dict[str, Any],
) -> Any:
    """Boost on the objective plus the policy's entropy over alpha.

    Without the entropy, trees would only sharpen the policy. With it, the best score is the reward,
    and the gradient is the objective's own for the reward less the score.
    """
    lightgbm, logs, offsets = import_lightgbm(), judge.logs, flat_offsets(judge.logs)

    def objective(scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        left = start + missed - scores
        gradient = doubly_controlled(
            scores,
            offsets,
            logs.chosen,
            left[offsets[:-1] + logs.chosen] + residuals,
            left,
            logs.propensity,
            alpha=given.alpha,
            sample_weight=judge.row_weights,
        )[1]
        policy = list_softmax(scores, offsets, given.alpha)
        curvature = policy * (1 - policy) * np.repeat(judge.row_weights, logs.sizes)
        return -gradient * judge.row_weights.sum() / given.alpha, curvature

    own = {"objective": objective, "lambda_l2": _LEAF_PENALTY}
    own |= {"learning_rate": given.learning_rate, "num_leaves": given.num_leaves}
    return lightgbm.train(
        options | own, lightgbm.Dataset(rows, init_score=start), given.n_estimators
    )
