"""Plots in scikit-learn's Display style. They need matplotlib: ``pip install matplotlib``."""

from skcfl.plots.estimates import EstimatesDisplay
from skcfl.plots.history import HistoryDisplay
from skcfl.plots.metric_curve import MetricCurveDisplay
from skcfl.plots.prices import PriceCurveDisplay
from skcfl.plots.weights import WeightsDisplay

__all__ = [
    "EstimatesDisplay",
    "HistoryDisplay",
    "MetricCurveDisplay",
    "PriceCurveDisplay",
    "WeightsDisplay",
]
