"""The built-in reward models."""

from collections.abc import Callable, Mapping
from typing import Any

from skcfl.hookspecs import hookimpl
from skcfl.rewards.bayesian import BayesianRewardModel
from skcfl.rewards.rows import InSample, WithListContext


def face_value(**options: Any) -> BayesianRewardModel:
    """The default model, with no allowance for the bias of a log that did not explore."""
    return BayesianRewardModel(confounding=0).set_params(**options)


def boosting(**options: Any) -> WithListContext:
    """Gradient-boosted trees on the candidate's contrast and its list's mean."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    # Its own early stopping would split the rows of one input.
    defaults = {"learning_rate": 0.05, "max_leaf_nodes": 15, "early_stopping": False}
    return WithListContext(HistGradientBoostingRegressor(**defaults | options))


def forest(**options: Any) -> InSample:
    """The ten-tree forest of Lawrence et al. (2017), fitted on all rows."""
    from sklearn.ensemble import RandomForestRegressor

    return InSample(RandomForestRegressor(**{"n_estimators": 10} | options))


@hookimpl
def skcfl_reward_models() -> Mapping[str, Callable[..., Any]]:
    return {
        "auto": BayesianRewardModel,
        "face-value": face_value,
        "boosting": boosting,
        "forest": forest,
    }
