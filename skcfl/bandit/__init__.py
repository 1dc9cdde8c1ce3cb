"""Learners that need nothing but a log of ratings."""

from skcfl.bandit.boosted import BoostedPolicy
from skcfl.bandit.doubly_controlled import DoublyControlledPolicy
from skcfl.bandit.dpm import DPMRegressor
from skcfl.bandit.priced import PricedPolicy

__all__ = ["BoostedPolicy", "DPMRegressor", "DoublyControlledPolicy", "PricedPolicy"]
