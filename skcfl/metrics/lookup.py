"""Find a metric by name, and check what a metric from elsewhere offers and returns."""

from typing import Any

import numpy as np

from skcfl import registry
from skcfl.exceptions import InputError
from skcfl.hookspecs import Metric

MEMBERS = ("greater_is_better", "signature", "statistics", "score")


def as_metric(metric: Any, **options: Any) -> Metric:
    """Build the named metric, or accept an object. Options that are None keep their defaults."""
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(metric, str):
        known = registry.catalogue("metrics").entries
        name = metric.lower() if metric not in known and metric.lower() in known else metric
        metric = registry.create("metrics", name, **options)
    elif options:
        raise InputError(
            f"The options {', '.join(options)} go with a metric's name. For a metric object, "
            "pass them to its class."
        )
    if isinstance(metric, type):
        raise InputError(f"metric must be a name or an instance: write {metric.__name__}().")
    if missing := [member for member in MEMBERS if not hasattr(metric, member)]:
        kind = type(metric)
        raise InputError(
            f"{kind.__module__}.{kind.__name__} is not a metric: it lacks {', '.join(missing)}. "
            "Use a name such as 'bleu', or a class from skcfl.metrics."
        )
    if not isinstance(metric.signature, str) or metric.greater_is_better not in (True, False):
        raise InputError(
            f"The metric {type(metric).__name__} needs a string as its signature, and True or "
            "False as greater_is_better. Both are attributes, not methods."
        )
    return metric


def metric_name(metric: Metric) -> str:
    return metric.signature.split("|")[0]


def direction(metric: Metric) -> int:
    """The factor that makes a greater score the better one."""
    return 1 if metric.greater_is_better else -1


def checked_scores(metric: Metric, statistics: np.ndarray, *, sentences: bool = False) -> Any:
    """Apply the metric's formula, and make sure of one finite score for each row."""
    method = "sentence_score" if sentences and hasattr(metric, "sentence_score") else "score"
    try:
        scores = np.asarray(getattr(metric, method)(statistics), np.float64)
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"The metric {metric_name(metric)}: {method} failed on statistics of shape "
            f"{statistics.shape} ({error}). It must work along the last axis."
        ) from error
    if scores.shape != statistics.shape[:-1]:
        raise InputError(
            f"The metric {metric_name(metric)}: {method} must work along the last axis, but gave "
            f"shape {scores.shape} for statistics of shape {statistics.shape}."
        )
    if not (finite := np.isfinite(scores)).all():
        raise InputError(
            f"The metric {metric_name(metric)}: {method} gave {scores[~finite][0]} for the "
            f"statistics {statistics[~finite][0].tolist()}. Scores must be finite."
        )
    return scores
