"""Plot the weights before and after learning."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from skcfl.data.log import BanditLog
from skcfl.data.nbest import as_nbest, flat_pool, view_of
from skcfl.data.sampling import bounded_sample
from skcfl.estimator import column_sources
from skcfl.evaluation.policies import scores_of
from skcfl.exceptions import InputError
from skcfl.features.computed import with_default_features
from skcfl.features.spread import feature_spread
from skcfl.linear.start import recovered_weights
from skcfl.plots.drawing import (
    LITERAL,
    MAIN,
    MUTED,
    Display,
    fitted_learner,
    is_linear_learner,
    label,
    legend_above,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class WeightsDisplay(Display):
    """The weights before and after learning, the largest changes first.

    Only a weight vector's direction matters to a ranking, so each is drawn at length 1.

    Parameters
    ----------
    feature_names : sequence of str
    before, after : array
    spread : array, optional
        How much each feature varies inside lists. Weights are multiplied by it, so that features
        in different units can be compared.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    features_ : list of str
        The features drawn, from the top.

    Examples
    --------
    >>> WeightsDisplay(["lm", "length"], before=[1, 0], after=[40, 30]).plot().features_
    ['length', 'lm']
    """

    features_: list[str]

    def __init__(
        self, feature_names: Sequence[str], before: Any, after: Any, *, spread: Any = None
    ) -> None:
        self.feature_names = feature_names
        self.before = before
        self.after = after
        self.spread = spread

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any = None, *, max_features: int = 20, ax: "Axes | None" = None
    ) -> Self:
        """Plot ``coef_init_`` and ``coef_``. With lists ``X``, allow for the features' spread.

        In a pipeline, these are the features that reach the last step. Any other policy needs
        ``X``: it is drawn by the weights that best mimic its scores, after the lists' own system.
        """
        if X is not None and not is_linear_learner(estimator):
            lists = with_default_features(bounded_sample(as_nbest(X)), words=False)
            pool = flat_pool(lists)
            has_system = pool.model_score is not None or isinstance(lists, BanditLog)
            before = recovered_weights(lists) if has_system else np.zeros(len(pool.feature_names))
            scores = scores_of(estimator, bounded_sample(as_nbest(X)))
            after = recovered_weights(view_of(replace(pool, model_score=scores)))
            display = cls(pool.feature_names, before, after, spread=feature_spread(pool))
            return display.plot(ax, max_features=max_features)
        learner, lists = fitted_learner(estimator, "coef_", X)
        spread = None
        if lists is not None:
            pool = flat_pool(bounded_sample(lists))
            columns = column_sources(learner, pool)
            spread = np.where(columns >= 0, feature_spread(pool)[columns], 0)
        display = cls(learner.feature_names_in_, learner.coef_init_, learner.coef_, spread=spread)
        return display.plot(ax, max_features=max_features)

    def plot(self, ax: "Axes | None" = None, *, max_features: int = 20) -> Self:
        """Draw the ``max_features`` largest changes on ``ax``, or on a new figure."""
        if not isinstance(max_features, Integral) or max_features < 1:
            raise InputError(f"max_features must be 1 or more, but is {max_features!r}.")
        spread = 1 if self.spread is None else np.asarray(self.spread)
        before, after = (_unit(np.asarray(each) * spread) for each in (self.before, self.after))
        # Where nothing changed, the largest weights are the ones to see.
        shown = np.lexsort((-abs(after), -abs(after - before).round(9)))[:max_features]
        self.features_ = [self.feature_names[column] for column in shown]

        ax = self._open(ax, height=1.6 + 0.24 * len(shown))
        rows = np.arange(len(shown))
        bars = [
            ax.barh(rows - 0.2, before[shown], 0.4, color=MUTED, label="Before"),
            ax.barh(rows + 0.2, after[shown], 0.4, color=MAIN, label="After"),
        ]
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_yticks(rows, [label(name) for name in self.features_], **LITERAL)
        ax.set_ylim(len(shown) - 0.4, -0.6)
        ax.grid(axis="x", alpha=0.3)
        quantity = (
            "Weight" if self.spread is None else "Weight × how much the feature varies in a list"
        )
        ax.set_xlabel(f"{quantity} (relative)")
        if len(shown) < len(after):
            ax.set_ylabel(f"The {len(shown)} largest changes of {len(after):,}")
        legend_above(ax, bars)
        return self


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / (np.linalg.norm(vector) or 1)
