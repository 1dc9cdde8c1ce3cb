"""Reward models: they predict the rating of candidates that were never shown."""

from skcfl.rewards.bayesian import BayesianRewardModel
from skcfl.rewards.errors import PredictionErrors, predict_rewards, reward_model_error
from skcfl.rewards.rows import InSample, WithListContext

__all__ = [
    "BayesianRewardModel",
    "InSample",
    "PredictionErrors",
    "WithListContext",
    "predict_rewards",
    "reward_model_error",
]
