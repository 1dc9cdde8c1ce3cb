"""Tune weights when the quality of candidates is known: from references, grades or preferences."""

from skcfl.features.ngrams import NgramFeatures
from skcfl.tuners.mert import MERTLineSearch
from skcfl.tuners.mira import MIRATuner
from skcfl.tuners.pro import PROTuner

__all__ = ["MERTLineSearch", "MIRATuner", "NgramFeatures", "PROTuner"]
