"""Get a model's weights in the units of the features that it is given."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from skcfl.data.pool import default_names
from skcfl.exceptions import InputError
from skcfl.features.names import is_computed, is_live
from skcfl.linear.names import SparseWeights, finite_weights


def raw_weights(model: Any) -> dict[str, float]:
    """``{name: weight}``, such that a dot product with the raw features ranks as ``model`` does.

    ``model`` is a mapping, a vector, a fitted estimator, a search object or a pipeline.
    """
    if hasattr(model, "keys"):
        weights = model if isinstance(model, dict) else dict(model)
    elif isinstance(model, list | tuple | np.ndarray):
        weights = dict(zip(default_names(len(model)), model, strict=True))
    else:
        weights = _fitted_weights(model)
    if not weights:
        raise InputError("There are no weights.")
    return finite_weights(weights)


def raw_draws(model: Any, count: int) -> tuple[list[str], np.ndarray] | None:
    """Like `raw_weights`, for the first rows of a learner's ``coef_samples_``, if it has them."""
    from sklearn.pipeline import make_pipeline

    from skcfl.features.per_candidate import PerCandidate

    *steps, learner = list(model_steps(model)) or [model]
    if (draws := getattr(learner, "coef_samples_", None)) is None:
        return None
    names = list(learner.feature_names_in_)
    if not any(isinstance(step, PerCandidate) for step in steps):
        return names, draws[:count]
    found = [
        raw_weights(make_pipeline(*steps, SimpleNamespace(coef_=draw, feature_names_in_=names)))
        for draw in draws[:count]
    ]
    names = list(found[0])
    return names, np.array([[each.get(name, 0.0) for name in names] for each in found])


def _fitted_weights(model: Any) -> dict[str, float]:
    # These import scikit-learn, which plain weights do not need.
    from skcfl.features.ngrams import NgramFeatures
    from skcfl.features.per_candidate import PerCandidate
    from skcfl.features.text import TextFeatures
    from skcfl.linear.steps import pull_back

    *steps, ranker = list(model_steps(model)) or [model]
    if hasattr(type(ranker), "booster_"):
        raise InputError(
            "A model with trees has no weights. skcfl.io.write_policy saves it, unless a pipeline "
            "changes its features. booster_.save_model(path) saves the last step alone."
        )
    if not (hasattr(ranker, "coef_") and hasattr(ranker, "feature_names_in_")):
        raise InputError(
            f"{type(ranker).__name__} has no weights. Expected {{name: weight}}, or a learner, "
            "pipeline or search object that has been fitted (a search with refit=True)."
        )
    weights = dict(zip(ranker.feature_names_in_, np.ravel(ranker.coef_), strict=True))
    live = {name: weights.pop(name) for name in list(weights) if is_live(name)}
    appended: dict[str, float] = {}
    for step in reversed(steps):
        if not isinstance(step, PerCandidate | NgramFeatures | TextFeatures):
            raise InputError(
                f"The weights cannot be exported: the step {type(step).__name__} is not known to "
                "be linear. Keep the pipeline and call its predict."
            )
        if not hasattr(step, "feature_names_in_"):
            raise InputError(f"The step {step} has not been fitted.")
        names = list(step.feature_names_in_)
        if isinstance(step, PerCandidate):
            outputs = set(() if (out := step._names_out()) is None else out)
            added = [name for name in weights if is_computed(name) and name not in outputs]
            appended |= {name: weights.pop(name) for name in added}  # by the learner
            if any(name.startswith(("text.route_given:", "text.context:")) for name in appended):
                raise InputError(
                    "The weights cannot be exported: TextFeatures multiplies the systems with "
                    "features that an earlier step changed. Make TextFeatures the first step."
                )
            vector = pull_back(step.transformer_, _in_output_order(step, weights), len(names))
            weights = dict(zip(names, vector, strict=True))
        else:
            own = {name: weights.pop(name, 0.0) for name in names}
            appended, weights = weights | appended, own
    if shared := weights.keys() & appended.keys():
        raise InputError(f"Two steps of the pipeline both have a feature {min(shared)}.")
    needed = set() if getattr([*steps, ranker][0], "_fitted_on_sparse", False) else set(weights)
    weights |= appended | live
    if len(needed) + len(live) == len(weights):
        return weights
    # Without a weight, a word or a sparse value would only reveal its name, and be looked for.
    optional = getattr(ranker, "_optional", np.zeros(len(ranker.feature_names_in_), bool))
    needed.update(np.array(ranker.feature_names_in_, object)[~optional])
    return SparseWeights((name, w) for name, w in weights.items() if w or name in needed)


def model_steps(model: Any) -> Iterator[Any]:
    """What a list passes through, in order, however the wrappers nest."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    if isinstance(model, FrozenEstimator):
        yield from model_steps(model.estimator)
    elif isinstance(model, Pipeline):
        for _, step in model.steps:
            if step is not None and step != "passthrough":
                yield from model_steps(step)
    elif hasattr(model, "best_estimator_"):
        yield from model_steps(model.best_estimator_)
    else:
        yield model


def _in_output_order(step: Any, weights: dict[str, float]) -> np.ndarray:
    """Steps that were fitted apart find their columns by name, so the order may differ."""
    names = step._names_out()
    if names is not None and set(names) == set(weights):
        return np.array([weights[name] for name in names], np.float64)
    is_unnamed = names is None or default_names(len(weights)) in (tuple(names), tuple(weights))
    if not is_unnamed or (names is not None and len(names) != len(weights)):
        raise InputError(
            f"The step after {step} was fitted on other features than it gives. Fit the pipeline."
        )
    return np.array(list(weights.values()), np.float64)
