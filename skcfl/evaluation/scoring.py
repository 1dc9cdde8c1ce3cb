"""Judge the candidates that a learner picks, for ``score`` and for model selection."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skcfl.data.intake import flat_numbers
from skcfl.data.log import BanditLog, as_log, explored, stated_range
from skcfl.data.nbest import NBest, flat_offsets, one_per_list, rows_at, storage
from skcfl.data.pages import rows_per_impression
from skcfl.evaluation.policies import as_served, check_match, check_policy, check_positive, picks_of
from skcfl.exceptions import InputError, warn
from skcfl.features.choice import with_choice_features
from skcfl.objectives import row_values


@dataclass(frozen=True)
class LogScorer:
    """A ``scoring=`` for scikit-learn's searches, with a judge of your choice.

    It gives the plain doubly robust value of the candidates that a policy picks. The judge is
    cross-fitted on the held-out log as it came, so no step of a pipeline can change it. On a
    deterministic log the score is the judge's extrapolation.

    Parameters
    ----------
    reward_model : str, scikit-learn regressor or classifier, or ListRewardModel, default="auto"
    random_state : int, default=0
        Seeds the judge. It is an integer so that every grid point meets the same judge.
    clip : float, optional
        Cap each importance weight at this value. Where some propensities are tiny, a cap keeps one
        row from deciding a search, and leans on the judge for that row instead.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skcfl import DPMRegressor
    >>> search = GridSearchCV(DPMRegressor(), {"alpha": [1, 5]}, scoring=LogScorer(Ridge()))
    """

    reward_model: Any = "auto"
    random_state: int = 0
    clip: float | None = None

    def __post_init__(self) -> None:
        check_positive("clip", self.clip)
        if not (isinstance(self.random_state, int | np.integer) and 0 <= self.random_state < 2**32):
            raise InputError(
                "random_state must be an integer from 0 to 2**32 - 1, so that every model meets "
                f"the same judge, but is {self.random_state!r}."
            )

    def __call__(self, estimator: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Score an estimator, weights or a function on the log ``X``. ``y`` is ignored."""
        logs = as_log(X)
        check_policy(estimator)
        check_match(estimator, logs)
        return _doubly_robust(
            logs, picks_of(estimator, as_served(logs)), _shares(logs, sample_weight), self
        )


def score_positions(
    lists: NBest, positions: np.ndarray, y: Any = None, sample_weight: Any = None
) -> float:
    """The mean gain in ``y``; else the value on a log; else the corpus metric, greater better."""
    shares = _shares(lists, sample_weight)
    if y is not None:
        gains = flat_numbers(y, lists.sizes, lists.ids, "y")
        return float(np.average(gains[flat_offsets(lists)[:-1] + positions], weights=shares))
    if isinstance(lists, BanditLog):
        return _doubly_robust(lists, positions, shares, LogScorer())
    pool, _ = storage(lists)
    if pool.metric is None or pool.statistics is None:
        raise InputError(
            "There is nothing to score these lists by. Pass a BanditLog, lists with references "
            "(see with_references), or y with a gain for each candidate."
        )
    value = float(pool.metric.score(shares @ pool.statistics[rows_at(lists, positions)]))
    return value if pool.metric.greater_is_better else -value


def _shares(lists: NBest, sample_weight: Any) -> np.ndarray:
    if sample_weight is None:
        return np.ones(len(lists))
    shares = one_per_list(lists, sample_weight, "sample_weight")
    if (shares < 0).any() or not shares.any():
        raise InputError("sample_weight must not be negative, and must not be all zero.")
    return shares


def _doubly_robust(
    logs: BanditLog, positions: np.ndarray, shares: np.ndarray, scorer: LogScorer
) -> float:
    from skcfl.rewards.cross_fit import cross_fit

    logs = with_choice_features(logs, words=False)
    judge = cross_fit(logs, scorer.reward_model, random_state=scorer.random_state)
    predicted = judge.predict_at(logs, positions)
    # Where the weight is not 0 the pick is what was shown, so one prediction serves both terms.
    weight = (positions == logs.chosen) / (1.0 if logs.propensity is None else logs.propensity)
    weight = np.minimum(weight, scorer.clip or np.inf)
    value = float(np.average(row_values(logs.reward, weight, predicted, predicted), weights=shares))
    limits = logs.reward_range if explored(logs) else stated_range(logs)
    if limits and abs(value - np.clip(value, *limits)) > 1e-3 * np.ptp(limits) + 1e-9:
        cause = (
            "a few rows with tiny propensities dominate it. LogScorer(clip=...) caps their weights"
            if explored(logs)
            else "the judge is predicting far from what the log shows"
        )
        warn(f"The score, {value:.4g}, is out of the rewards' range: {cause}.")
    return value * rows_per_impression(logs)
