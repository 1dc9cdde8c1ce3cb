"""Tell from a log of ratings whether a policy is better, and write a log that can tell."""

from typing import TYPE_CHECKING

from skcfl.lazy import lazy_getattr

# Names load at first use, so that a server's `Sampler` imports no scikit-learn.
_HOMES = {
    "Diagnostics": "evaluation.report",
    "Estimate": "evaluation.report",
    "Gain": "evaluation.gain",
    "LogScorer": "evaluation.scoring",
    "PricePoint": "evaluation.prices",
    "Report": "evaluation.report",
    "Sampler": "evaluation.sampler",
    "evaluate": "evaluation.assessment",
    "gain_of_picks": "evaluation.gain",
    "held_out_report": "evaluation.held_out",
    "measure_gain": "evaluation.gain",
    "price_curve": "evaluation.prices",
    "rank": "evaluation.ranking",
    "rating_weights": "evaluation.unrated",
}
__all__ = [
    "Diagnostics",
    "Estimate",
    "Gain",
    "LogScorer",
    "PricePoint",
    "Report",
    "Sampler",
    "evaluate",
    "gain_of_picks",
    "held_out_report",
    "measure_gain",
    "price_curve",
    "rank",
    "rating_weights",
]

if TYPE_CHECKING:
    from skcfl.evaluation.assessment import evaluate
    from skcfl.evaluation.gain import Gain, gain_of_picks, measure_gain
    from skcfl.evaluation.held_out import held_out_report
    from skcfl.evaluation.prices import PricePoint, price_curve
    from skcfl.evaluation.ranking import rank
    from skcfl.evaluation.report import Diagnostics, Estimate, Report
    from skcfl.evaluation.sampler import Sampler
    from skcfl.evaluation.scoring import LogScorer
    from skcfl.evaluation.unrated import rating_weights
else:
    __getattr__ = lazy_getattr(__name__, _HOMES)
