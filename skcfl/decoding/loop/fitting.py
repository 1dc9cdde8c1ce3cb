"""Get new weights out of any learner, in the decoder's units and on its scale."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from skcfl.bandit.learner import BanditLearner
from skcfl.base import LinearRanker
from skcfl.data.log import BanditLog
from skcfl.data.nbest import NBest, storage, view_of, with_pool
from skcfl.decoding.decoders.ranking import as_vector
from skcfl.estimator import ListEstimator
from skcfl.exceptions import InputError, NoImprovementWarning, SkcflWarning, some_of
from skcfl.features.spread import feature_spread
from skcfl.linear.export import raw_weights
from skcfl.linear.scores import best_positions, flat_scores
from skcfl.tuners.base import Tuner


class Proposer:
    """Fits a fresh clone of the learner for each round, and passes on the first fit's warnings."""

    def __init__(self, learner: Any, seed: int) -> None:
        if isinstance(learner, type) or not (
            hasattr(learner, "fit") and hasattr(learner, "get_params")
        ):
            raise InputError(f"The learner must be an estimator or a pipeline, but is {learner!r}.")
        # With no seed left open, a resumed run goes the same way.
        options = learner.get_params()
        open_seeds = [key for key in _keys(learner, "random_state") if options[key] is None]
        self.learner = clone(learner).set_params(**dict.fromkeys(open_seeds, seed))
        self.objection = ""  # why the last fit kept its start, if it said so
        self._has_fitted = False

    def propose(self, lists: NBest, start: Mapping[str, float]) -> dict[str, float]:
        """Fit from ``start``. The weights that the lists say nothing about stay as they are."""
        vector = as_vector(start, lists)
        pool, index = storage(lists)
        # After a transformer the raw weights mean nothing, so there the totals carry the start.
        pool = replace(pool, model_score=flat_scores(view_of(pool), vector), from_decoder=True)
        lists = with_pool(lists, pool, index)
        if isinstance(lists, BanditLog):  # each round's start is the system to improve on
            lists.best = best_positions(lists, vector)
        named = raw_weights(self._fitted(lists, vector))
        if added := sorted(named.keys() - lists.feature_names):
            raise InputError(f"The learner adds features that the decoder lacks: {some_of(added)}.")
        learned, spread = as_vector(named, lists), feature_spread(pool)
        # Each learner has its own scale. Beams, untuned weights and half steps need the old one.
        old_size, new_size = np.linalg.norm(vector * spread), np.linalg.norm(learned * spread)
        if not new_size:
            return dict(start)
        learned = np.where(spread > 0, learned * (old_size / new_size or 1), vector)
        return {**start, **dict(zip(lists.feature_names, learned.tolist(), strict=True))}

    def _fitted(self, lists: NBest, start: np.ndarray) -> Any:
        keys = _keys(self.learner, "coef_init")
        starts: dict[str, Any] = {key: start if key == "coef_init" else None for key in keys}
        starts |= dict.fromkeys(_keys(self.learner, "use_live"), False)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", SkcflWarning)
            fitted = clone(self.learner).set_params(**starts).fit(lists)
        self.objection = ""
        for each in caught:
            if issubclass(each.category, NoImprovementWarning):
                self.objection = str(each.message)
            elif not self._has_fitted:
                warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        self._has_fitted = True
        return fitted


def check_learner(learner: Any, is_log: bool) -> None:
    """The first fit would fail too, but only after a whole round was decoded."""
    while isinstance(learner, Pipeline) or hasattr(learner, "estimator"):  # or a search
        learner = learner[-1] if isinstance(learner, Pipeline) else learner.estimator
    name, advice = type(learner).__name__, "DoublyControlledPolicy" if is_log else "PROTuner"
    if isinstance(learner, ListEstimator) and not isinstance(learner, LinearRanker):
        raise InputError(
            f"A decoder takes one weight for each feature, but {name} is not linear and has no "
            f"weights. Use {advice} in the loop; {name} can still rerank the decoder's lists."
        )
    if isinstance(learner, Tuner if is_log else BanditLearner):
        wanted = "references" if is_log else "a log"
        raise InputError(f"{name} learns from {wanted}. For this data, use {advice}.")


def between(old: Mapping[str, float], new: Mapping[str, float], step: float) -> dict[str, float]:
    names = {**old, **new}
    return {name: (1 - step) * old.get(name, 0) + step * new.get(name, 0) for name in names}


def nearly_equal(one: Mapping[str, float], other: Mapping[str, float]) -> bool:
    pairs = ((one.get(name, 0), other.get(name, 0)) for name in {*one, *other})
    return all(math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-12) for a, b in pairs)


def _keys(learner: Any, parameter: str) -> list[str]:
    return [key for key in learner.get_params() if key.split("__")[-1] == parameter]
