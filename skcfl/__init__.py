"""Learn which candidate to show, from references or from a log of ratings."""

from typing import TYPE_CHECKING

from skcfl.lazy import lazy_getattr

__version__ = "0.2.0"

# Names load at first use, so that `skcfl --help` imports neither scikit-learn nor numba.
_HOMES = {
    "io": "io",
    "BanditLog": "data",
    "NBest": "data",
    "PerCandidate": "features.per_candidate",
    "TextFeatures": "features.text",
    "BoostedPolicy": "bandit",
    "DPMRegressor": "bandit",
    "DoublyControlledPolicy": "bandit",
    "PricedPolicy": "bandit",
    "MERTLineSearch": "tuners",
    "MIRATuner": "tuners",
    "PROTuner": "tuners",
    "evaluate": "evaluation",
    "read_log": "io",
    "read_nbest": "io",
    "read_weights": "io",
    "write_nbest": "io",
    "write_weights": "io",
    "with_references": "metrics",
    "hookimpl": "hookspecs",
    "InputError": "exceptions",
    "NoImprovementWarning": "exceptions",
    "SkcflWarning": "exceptions",
}
__all__ = [
    "BanditLog",
    "BoostedPolicy",
    "DPMRegressor",
    "DoublyControlledPolicy",
    "InputError",
    "MERTLineSearch",
    "MIRATuner",
    "NBest",
    "NoImprovementWarning",
    "PROTuner",
    "PerCandidate",
    "PricedPolicy",
    "SkcflWarning",
    "TextFeatures",
    "evaluate",
    "hookimpl",
    "read_log",
    "read_nbest",
    "read_weights",
    "with_references",
    "write_nbest",
    "write_weights",
]

if TYPE_CHECKING:
    from skcfl.bandit import BoostedPolicy, DoublyControlledPolicy, DPMRegressor, PricedPolicy
    from skcfl.data import BanditLog, NBest
    from skcfl.evaluation import evaluate
    from skcfl.exceptions import InputError, NoImprovementWarning, SkcflWarning
    from skcfl.features.per_candidate import PerCandidate
    from skcfl.features.text import TextFeatures
    from skcfl.hookspecs import hookimpl
    from skcfl.io import read_log, read_nbest, read_weights, write_nbest, write_weights
    from skcfl.metrics import with_references
    from skcfl.tuners import MERTLineSearch, MIRATuner, PROTuner


__getattr__ = lazy_getattr(__name__, _HOMES)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
