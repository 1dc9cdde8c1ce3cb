"""Score candidates with a model that takes a row for each, as scikit-learn's and LightGBM's do."""

from typing import Any

import numpy as np
import scipy

from skcfl.data.kernels import is_sparse
from skcfl.data.nbest import NBest, bare_pool
from skcfl.data.pool import default_names
from skcfl.exceptions import InputError, some_of
from skcfl.features.computed import with_named_features
from skcfl.io.trees import refuse_pandas_categories, rows_by_number
from skcfl.linear.export import model_steps


def is_row_model(model: Any) -> bool:
    """Whether it is scikit-learn's kind or LightGBM's, which take a matrix of candidates.

    An estimator of lists says so by its tags, as skcfl's own do.
    """
    last = [model, *model_steps(model)][-1]
    if hasattr(last, "__sklearn_tags__"):
        return bool(last.__sklearn_tags__().input_tags.two_d_array)
    return _is_booster(last)


def row_scores(model: Any, lists: NBest) -> np.ndarray:
    """A regressor's prediction, a ranker's score, or the class that a classifier expects."""
    rows = _rows_for(model, lists)
    classes = getattr(model, "classes_", None)
    if classes is not None and np.asarray(classes).dtype.kind not in "biuf":
        raise InputError(
            f"The classes of {type(model).__name__} are words ({some_of(classes)}), so it is not "
            "clear which is best. Fit it on numbers, with higher for better."
        )
    if hasattr(model, "decision_function") and (classes is None or len(classes) == 2):
        return np.asarray(model.decision_function(rows))
    if classes is not None and hasattr(model, "predict_proba"):
        return model.predict_proba(rows) @ np.asarray(classes, float)
    scores = np.asarray(model.predict(rows))
    if scores.ndim == 2 and _is_booster(model):  # a probability for each of the classes 0, 1, ...
        return scores @ np.arange(scores.shape[1])
    return scores[:, 0] if scores.shape[1:] == (1,) else scores


def _is_booster(model: Any) -> bool:
    return hasattr(model, "feature_name") and hasattr(model, "num_feature")


def _rows_for(model: Any, lists: NBest) -> Any:
    """The candidates' features: by name if both sides have names, and else in column order."""
    fitted = model.feature_name() if _is_booster(model) else getattr(model, "feature_names_in_", ())
    names = [] if list(fitted) == [f"Column_{i}" for i in range(len(fitted))] else list(fitted)
    lists = with_named_features(lists, names)
    pool = bare_pool(lists)
    rows, given = pool.features, pool.feature_names
    refuse_pandas_categories(getattr(getattr(model, "booster_", model), "pandas_categorical", None))
    width = len(fitted) or getattr(model, "n_features_in_", len(given))
    if names and (given != default_names(len(given)) or set(names) <= set(given)):
        # LightGBM writes a space in a name as an underscore.
        column_of = {name.replace(" ", "_"): i for i, name in enumerate(given)}
        column_of |= {name: i for i, name in enumerate(given)}
        if missing := [name for name in names if name not in column_of]:
            raise InputError(
                f"{type(model).__name__} was fitted on features that the lists lack: "
                f"{some_of(missing)}."
            )
        rows = rows[:, [column_of[name] for name in names]]
    elif (numbered := rows_by_number(pool, width)) is not None:
        rows = numbered
    elif width != len(given):
        raise InputError(
            f"The lists have {len(given)} features, but {type(model).__name__} was fitted on "
            f"{width}."
        )
    if not names or _is_booster(model):
        return scipy.sparse.csr_matrix(rows) if is_sparse(rows) else rows  # or LightGBM warns
    import pandas  # the model was fitted on a data frame, and its steps may pick columns by name

    return pandas.DataFrame(rows.toarray() if is_sparse(rows) else rows, columns=names)
