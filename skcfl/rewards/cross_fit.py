"""Fit a reward model so that no input is judged by a model that saw its rewards."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.utils import check_random_state

from skcfl import registry
from skcfl.data.intake import flat_numbers
from skcfl.data.kernels import blocks, row_numbers
from skcfl.data.log import BanditLog
from skcfl.data.nbest import NBest, flat_offsets, storage, view_of
from skcfl.data.splits import N_FOLDS, fold_numbers
from skcfl.estimator import in_fitted_order, record_columns
from skcfl.exceptions import InputError
from skcfl.features.computed import with_named_features
from skcfl.features.names import is_live
from skcfl.hookspecs import ListRewardModel
from skcfl.linear.columns import filled
from skcfl.linear.live_system import LiveSystem
from skcfl.rewards.bayesian import BayesianRewardModel
from skcfl.rewards.looks import Looks, as_ratings, estimated_looks
from skcfl.rewards.rows import InSample, RowModel


class CrossFit:
    """One model for each fold. A list's id decides which of them judges it."""

    feature_names_in_: np.ndarray

    def __init__(
        self, models: Sequence[Any], logs: BanditLog, folds: np.ndarray, looks: Looks | None = None
    ) -> None:
        self.models, self._looks = models, looks
        self._fold_of = dict(zip(map(str, logs.ids.tolist()), folds.tolist(), strict=True))
        record_columns(self, logs)

    def predict(self, lists: NBest, dtype: Any = np.float64) -> np.ndarray:
        """The reward of every candidate, flat."""
        offsets = flat_offsets(lists)
        rewards = np.empty(offsets[-1], dtype)
        for model, members, part in self._parts(lists):
            rewards[row_numbers(offsets[members], offsets[members + 1])] = _checked(model, part)
        if self._looks is not None:
            rewards *= np.repeat(self._looks.of(lists), lists.sizes)
        return rewards

    def predict_at(self, lists: NBest, positions: np.ndarray) -> np.ndarray:
        """The reward of one candidate in each list."""
        rewards, positions = np.empty(len(lists)), np.asarray(positions)
        for model, members, part in self._parts(lists):
            if isinstance(model, RowModel):
                rewards[members] = model.predict_positions(part, positions[members])
            else:
                rewards[members] = _checked(model, part)[
                    flat_offsets(part)[:-1] + positions[members]
                ]
        if not np.isfinite(rewards).all():
            row = np.isfinite(rewards).argmin()
            raise InputError(f"list {lists.ids[row]}: the reward model predicts {rewards[row]}.")
        return rewards if self._looks is None else rewards * self._looks.of(lists)

    def _parts(self, lists: NBest) -> Iterator[tuple[Any, np.ndarray, NBest]]:
        """Blocks of lists, without their feedback, each with the model that judges it."""
        lists = with_named_features(lists, filter(is_live, self.feature_names_in_))
        pool, index = storage(in_fitted_order(self, lists))
        lists, sizes = view_of(pool)[index], lists.sizes
        folds = np.array([self._fold_of.get(str(each), 0) for each in lists.ids.tolist()])
        for fold, model in enumerate(self.models):
            members = np.flatnonzero(folds == fold)
            for block in blocks(sizes[members]):
                yield model, members[block], lists[members[block]]


def cross_fit(
    logs: BanditLog,
    model: Any = "auto",
    *,
    n_folds: int = N_FOLDS,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> CrossFit:
    """Fit the model once for each fold of inputs, on the other folds. One input gets one model."""
    generator = check_random_state(random_state)
    folds = fold_numbers(logs.groups, n_folds, generator)
    model = as_reward_model(model, int(generator.randint(2**31 - 1)))
    if isinstance(model, BayesianRewardModel):
        named, models = model.fit_folds(logs, folds)
        return CrossFit(models, named, folds, model.looks)
    looks = None
    if logs.slot is not None:
        live = LiveSystem.of(complete := filled(logs))
        logs = as_ratings(logs, looks := estimated_looks(live.added_to(complete), live.weights))
    if isinstance(model, InSample) or folds.max() == 0:
        return CrossFit([_fitted(model, logs)], logs, np.zeros_like(folds), looks)
    models = Parallel(n_jobs=n_jobs, prefer="threads")(
        delayed(_fitted)(model, logs[folds != fold]) for fold in range(folds.max() + 1)
    )
    return CrossFit(models, logs, folds, looks)


def as_reward_model(model: Any, seed: int | None) -> Any:
    """An unfitted `ListRewardModel` of our own, seeded wherever the user left the seed open."""
    if isinstance(model, str):
        model = registry.create("reward_models", model)
    if isinstance(model, type) or not (isinstance(model, ListRewardModel) or hasattr(model, "fit")):
        raise InputError(
            "A reward model is a name, a scikit-learn regressor or classifier, or an object with "
            f"fit_log and predict_lists. Got {model!r}."
        )
    model = clone(model if isinstance(model, ListRewardModel) else RowModel(model), safe=False)
    if hasattr(model, "get_params"):
        options = model.get_params().items()
        unseeded = [key for key, value in options if key.endswith("random_state") and value is None]
        model.set_params(**dict.fromkeys(unseeded, seed))
    return model


def _fitted(model: Any, logs: BanditLog) -> Any:
    model = clone(model, safe=False)
    model.fit_log(logs)
    return model


def _checked(model: Any, lists: NBest) -> np.ndarray:
    if isinstance(model, BayesianRewardModel):
        return model.predict(lists)
    name = type(getattr(model, "estimator", model)).__name__
    predictions = model.predict_lists(lists)
    return flat_numbers(predictions, lists.sizes, lists.ids, f"the prediction of {name}")
