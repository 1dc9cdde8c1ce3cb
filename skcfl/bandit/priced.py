"""`PricedPolicy`, which sets the expected reward against the price."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from skcfl.bandit.doubly_controlled import DoublyControlledPolicy
from skcfl.base import Ranker
from skcfl.data.kernels import list_argmax
from skcfl.data.log import BanditLog, as_log, explored, is_newest
from skcfl.data.nbest import NBest, flat_offsets, one_per_list
from skcfl.data.splits import by_prompt, fold_numbers
from skcfl.evaluation.costs import as_price, price_weights, prices_of, without_price
from skcfl.evaluation.gain import gain_of_picks
from skcfl.evaluation.policies import scores_of
from skcfl.evaluation.prices import PricePoint, reward_of_picks, round_weights
from skcfl.evaluation.selection import shows_live
from skcfl.evaluation.unrated import rating_weights
from skcfl.exceptions import InputError, NoImprovementWarning, some_of
from skcfl.features.live import baseline
from skcfl.features.routes import SYSTEM, line_up, numbered_systems
from skcfl.parameters import is_number, require
from skcfl.rewards import predict_rewards

FOLDS, FEWEST = 3, 5
_GOALS = "price_weight", "budget", "margin"


class PricedPolicy(Ranker):
    """Pick by the expected reward, less a weight times the price. Give that weight, or a goal.

    The price never serves to predict the reward. The learner is fitted four times: once for the
    policy, and once without each third of the log, to judge it.

    Parameters
    ----------
    learner : estimator, optional
        `DoublyControlledPolicy`, which is the default, or another learner from logs.
    price : str or {system: price}, default="price"
        The feature that holds each candidate's price, or the price of each system. A log that has
        only the cost of each call needs neither: the other models' costs are predicted.
    price_weight : float, optional
        The reward that saving one unit of price is worth. With no goal either, it is 0.
    budget : float, optional
        The goal is the best policy whose mean price is at most this.
    margin : float, optional
        The goal is the cheapest policy whose mean reward seems to be within this of the best.
    correct_unrated : {"shown", "reward"}, optional
        Weight the rated rows to stand for the unrated ones too, as `rating_weights` does.

    Attributes
    ----------
    policy_ : {name: weight}, or a model with trees
        All that serving needs.
    price_weight_ : float
    curve_ : list of PricePoint
        The mean price and the held-out reward, from the best policy to the cheapest.
    held_out_gain_ : skcfl.evaluation.Gain or None
        If the log explored, the gain in reward over the live system.
    prices_ : (float, float)
        The mean price of this policy and of the live system, on the log.
    learner_ : estimator
        The fitted learner, which knows no prices.

    Examples
    --------
    >>> import numpy as np
    >>> from skcfl import BanditLog, NBest
    >>> lists, called = NBest(systems=[["small", "large"]] * 200), np.arange(200) % 2
    >>> logs = BanditLog(lists, called, reward=called, propensity=np.full(200, 0.5))
    >>> PricedPolicy(price={"small": 1, "large": 9}, budget=2).fit(logs).predict(lists[:1])
    array([0])
    """

    _fitted_on_sparse = True  # as in weights, a feature that the lists lack counts as 0

    def __init__(
        self,
        learner: Any = None,
        *,
        price: Any = "price",
        price_weight: float | None = None,
        budget: float | None = None,
        margin: float | None = None,
        correct_unrated: str | None = None,
    ) -> None:
        self.learner = learner
        self.price = price
        self.price_weight = price_weight
        self.budget = budget
        self.margin = margin
        self.correct_unrated = correct_unrated

    def fit(self, X: Any, y: None = None, *, sample_weight: Any = None) -> Self:
        """Learn from a `BanditLog`. Only the ratios of ``sample_weight`` matter."""
        for name in _GOALS:
            require(self, name, lambda x: x is None or (is_number(x) and x >= 0), "0 or more")
        if sum(getattr(self, name) is not None for name in _GOALS) > 1:
            raise InputError("Give only one of a price weight, a budget and a margin.")
        logs = by_prompt(as_log(X))
        if logs.slot is not None:
            raise InputError("A log with slots takes no prices.")
        price = as_price(self.price, logs)
        blind = without_price(logs, price) if isinstance(price, str) else logs
        weights = (
            sample_weight if sample_weight is None else one_per_list(X, sample_weight, "weight")
        )
        if self.correct_unrated:
            weights = rating_weights(logs, self.correct_unrated) * (
                1 if weights is None else weights
            )
        learner = DoublyControlledPolicy() if self.learner is None else self.learner
        if not hasattr(learner, "reward_weights"):
            raise InputError(
                f"learner must learn from a log itself, which {type(learner).__name__} does not. "
                "Put a pipeline's other steps before PricedPolicy."
            )
        # Only its model of the ratings is used, so whether it kept the live system is no news.
        with warnings.catch_warnings(action="ignore", category=NoImprovementWarning):
            self.learner_ = clone(learner).fit(blind, y, sample_weight=weights)
        policy = self.learner_.reward_weights()

        # Rows from when other models were in use would give other prices.
        rows = line_up(logs).is_today
        _require_ratings(logs)
        today, blind_today = logs[rows], blind[rows]
        prices, predicted = prices_of(today, price), predict_rewards(blind)[rows]
        flat_predicted = np.concatenate(predicted)
        trade = _Trade(scores_of(policy, blind_today), prices, today)
        held_out = _HeldOut(learner, blind, weights, rows, trade)

        def point(weight: float) -> PricePoint:
            picks = held_out.picks(weight)
            options = {"reward_model": predicted, "correct_unrated": self.correct_unrated}
            reward = reward_of_picks(picks, blind_today, **options)
            return PricePoint(weight, trade.mean_price(weight), reward)

        def gain(weight: float, old: np.ndarray | None, part: Any = slice(None)) -> Any:
            return gain_of_picks(
                today[part],
                held_out.picks(weight)[part],
                old,
                lambda picks: flat_predicted[trade.firsts[part] + picks],
                None if weights is None else weights[rows][part],
            )

        own = self.price_weight or 0.0
        if self.budget is not None:
            own = trade.weight_for(self.budget)
            if (least := trade.mean_price(own)) > self.budget * (1 + 1e-6):
                raise InputError(f"The budget is below {least:.4g}, the least mean price there is.")
        elif self.margin is not None:
            best = held_out.picks(0)
            own = trade.weight_within(self.margin, lambda weight: -gain(weight, best).value)
        self.price_weight_, self.seen_rows_ = float(own), self.learner_.seen_rows_
        self.curve_ = list(map(point, sorted({self.price_weight_, *trade.round_weights})))
        newest = today[part := is_newest(today)]  # an earlier logger is not live
        live = baseline(newest) if shows_live(newest) else None
        self.held_out_gain_ = gain(own, live, part) if explored(newest) else None
        paid = prices[trade.firsts[part] + (newest.chosen if live is None else live)]
        self.prices_ = float(trade.paid(own)[part].mean()), float(paid.mean())
        self._keep(policy, price, trade)
        return self

    def _keep(self, policy: Any, price: Any, trade: "_Trade") -> None:
        has_trees = hasattr(policy, "trees")
        known = set(policy.feature_names_in_ if has_trees else policy)
        parts = price_weights(price, known)
        added = {name: 0.0 - self.price_weight_ * part for name, part in parts.items()}
        # A model that the weights do not name scores 0. It must not win by seeming to cost nothing.
        lift = 10 * abs(trade.scores - self.price_weight_ * trade.prices).max()
        added |= {name: added[name] + lift for name in added if name.startswith(SYSTEM)}
        if has_trees:
            for name, weight in added.items():
                policy = policy.plus(name, weight, trade.prices.mean() * (name == price))
            self.policy_, self.feature_names_in_ = (
                policy,
                np.array(policy.feature_names_in_, object),
            )
            return
        self.policy_ = type(policy)(policy | {n: policy.get(n, 0.0) + w for n, w in added.items()})
        self.feature_names_in_ = np.array(list(self.policy_), object)
        self.coef_ = np.array(list(self.policy_.values()))
        if (draws := getattr(self.learner_, "coef_samples_", None)) is not None:
            doubts = dict(
                zip(self.learner_.feature_names_in_, (draws - draws.mean(0)).T, strict=True)
            )
            columns = [
                w + doubts.get(name, np.zeros(len(draws))) for name, w in self.policy_.items()
            ]
            self.coef_samples_ = np.column_stack(columns)

    def _scores(self, lists: NBest) -> np.ndarray:
        return scores_of(self.policy_, lists)


def _require_ratings(logs: BanditLog) -> None:
    """A model of unknown worth is taken to be average, so it would win by being cheap."""
    names, system = numbered_systems(logs)
    counts = np.bincount(system[flat_offsets(logs)[:-1] + logs.chosen], minlength=len(names))
    current = line_up(logs).current or ()
    if few := [name for at, name in enumerate(names) if name in current and counts[at] < FEWEST]:
        raise InputError(
            f"These models have fewer than {FEWEST} ratings, too few to set against a price: "
            f"{some_of(few)}. Remove their calls from the log, or collect more ratings."
        )


class _Trade:
    """The picks from some lists, by ``scores - weight * prices``."""

    def __init__(self, scores: np.ndarray, prices: np.ndarray, logs: BanditLog) -> None:
        self.scores, self.prices, self._offsets = scores, prices, flat_offsets(logs)
        self.firsts = self._offsets[:-1]

    @property
    def round_weights(self) -> list[float]:
        return round_weights(self.scores, self.prices, self._offsets)

    def picks(self, weight: float) -> np.ndarray:
        return list_argmax(self.scores - weight * self.prices, self._offsets)

    def paid(self, weight: float) -> np.ndarray:
        return self.prices[self.firsts + self.picks(weight)]

    def mean_price(self, weight: float) -> float:
        return float(self.paid(weight).mean())

    def weight_for(self, budget: float) -> float:
        """The least weight that keeps to the budget, or else one that gives the least price."""
        if self.mean_price(0) <= budget:
            return 0.0
        middle = (self.scores.std() or 1) / (self.prices.std() or 1)
        low, high = middle / 1e6, middle * 1e6
        for _ in range(24):
            weight = np.sqrt(low * high)
            low, high = (low, weight) if self.mean_price(weight) <= budget else (weight, high)
        return float(high)

    def weight_within(self, margin: float, measured_loss: Any) -> float:
        """Lower the price step by step, until the ratings or the scores show too great a loss.

        To go on past that step would be to pick whichever cheap policy had been lucky.
        """
        found, best = 0.0, self.scores[self.firsts + self.picks(0)].mean()
        least = np.minimum.reduceat(self.prices, self.firsts).mean()
        for budget in least + (self.mean_price(0) - least) * np.linspace(1, 0, 41)[1:] ** 2:
            weight = self.weight_for(budget * (1 + 1e-9))
            expected = best - self.scores[self.firsts + self.picks(weight)].mean()
            if max(expected, measured_loss(weight)) > margin:
                break
            found = weight
        return found


class _HeldOut:
    """Picks for some rows of a log, each by a copy of the learner that has not seen its input."""

    def __init__(
        self, learner: Any, logs: BanditLog, weights: Any, rows: np.ndarray, final: _Trade
    ) -> None:
        if len(np.unique(logs.groups[rows])) < 2 * FOLDS:
            raise InputError(f"Prices need ratings for at least {2 * FOLDS} inputs.")
        folds = fold_numbers(logs.groups, FOLDS, 0)
        self._folds, self._final, self._trades = folds[rows], final, {}
        for fold in np.unique(self._folds):
            own, seen = logs[rows & (folds == fold)], folds != fold
            with warnings.catch_warnings(action="ignore"):  # the fit on all rows has said it
                given = None if weights is None else weights[seen]
                fitted = clone(learner).fit(logs[seen], sample_weight=given)
            own_prices = final.prices[np.repeat(self._folds == fold, logs.sizes[rows])]
            self._trades[fold] = _Trade(scores_of(fitted.reward_weights(), own), own_prices, own)

    def picks(self, weight: float) -> np.ndarray:
        """Another fit may need another weight to spend as much on the same lists."""
        picks, paid = np.empty(len(self._folds), np.int64), self._final.paid(weight)
        for fold, trade in self._trades.items():
            due = paid[self._folds == fold].mean()
            weights = np.array([weight, weight and trade.weight_for(due)])
            gaps = [abs(trade.mean_price(each) - due) for each in weights]
            picks[self._folds == fold] = trade.picks(weights[np.argmin(gaps)])
        return picks
