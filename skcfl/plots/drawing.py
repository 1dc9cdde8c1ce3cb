"""What the Displays share."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from skcfl.data.nbest import as_nbest
from skcfl.exceptions import InputError
from skcfl.features.computed import with_named_features
from skcfl.linear.export import model_steps

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAIN, SECOND, MUTED = "tab:blue", "tab:orange", "0.6"
# Users' names may hold $, _ or \, which must not be read as mathematics.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
LONGEST_LABEL = 36


def require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise ImportError("Plots need matplotlib. Install it with: pip install matplotlib")


class Display:
    ax_: "Axes"
    figure_: Any

    def _open(self, ax: "Axes | None", height: float = 4.2) -> "Axes":
        if ax is None:
            require_matplotlib()
            from matplotlib import pyplot

            _, ax = pyplot.subplots(figsize=(6.8, height), layout="constrained")
        self.ax_, self.figure_ = ax, ax.figure
        ax.spines[["top", "right"]].set_visible(False)
        ax.set_axisbelow(True)
        return ax


def legend_above(ax: "Axes", handles: list[Any]) -> None:
    """A legend where it can hide no data."""
    ax.legend(
        handles=handles,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        frameon=False,
        borderaxespad=0.1,
    )


def label(name: Any) -> str:
    """A name that fits beside an axis. Both ends stay, since names often differ only at one."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
    half = LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"


def fitted_learner(estimator: Any, attribute: str, X: Any = None) -> tuple[Any, Any]:
    """The learner inside any pipeline or search, and ``X`` as it reaches that learner."""
    *steps, learner = list(model_steps(estimator)) or [estimator]
    if not hasattr(learner, attribute):
        fitted = hasattr(learner, "n_features_in_")
        reason = "does not keep one" if fitted else "is not a fitted learner"
        raise InputError(f"This plot needs {attribute}, but {type(learner).__name__} {reason}.")
    if X is None:
        return learner, None
    for step in steps:
        X = step.transform(X)
    return learner, with_named_features(as_nbest(X), learner.feature_names_in_)


def is_linear_learner(policy: Any) -> bool:
    last = [policy, *model_steps(policy)][-1]
    return hasattr(last, "_weights_for") or (hasattr(last, "coef_") and hasattr(last, "coef_init_"))
