"""Trade reward against price: rank by ``score - price_weight * price``, for many weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skcfl.data.kernels import list_argmax, list_centred, nested, one_hot
from skcfl.data.log import BanditLog, as_log
from skcfl.data.nbest import flat_offsets
from skcfl.data.shards import as_shards
from skcfl.evaluation.assessment import evaluate
from skcfl.evaluation.costs import as_price, prices_of, without_price
from skcfl.evaluation.policies import as_served, check_match, is_blind, scores_of
from skcfl.evaluation.report import Estimate
from skcfl.evaluation.selection import unseen_rows
from skcfl.exceptions import InputError
from skcfl.rewards import predict_rewards


@dataclass(frozen=True)
class PricePoint:
    """The mean ``price`` and the estimated ``reward`` of the picks at one ``price_weight``."""

    price_weight: float
    price: float
    reward: Estimate


def price_curve(
    policy: Any, logs: BanditLog, price: Any = "price", *, price_weights: Any = None
) -> list[PricePoint]:
    """What a policy would earn and cost if it picked by ``score - price_weight * price``.

    Rows that the policy is known to have been fitted on are left out.

    Parameters
    ----------
    policy : fitted estimator or pipeline, or weights
    logs : BanditLog
    price : str or {system: price}, default="price"
        The feature that holds each candidate's price, or the price of each system. If the log has
        only the cost of each call, the other models' costs are predicted.
    price_weights : sequence of float, optional
        By default round numbers, from 0 to where the cheapest candidate nearly always wins.

    Returns
    -------
    list of PricePoint
        Each has ``price_weight``, the mean ``price`` and ``reward``, an `Estimate`.
    """
    logs = as_log(logs)
    logs = logs[unseen_rows(as_shards(logs), [policy])[1]]
    check_match(policy, logs)
    price = as_price(price, logs)
    scores = scores_of(
        policy, as_served(without_price(logs, price) if is_blind(policy, price) else logs)
    )
    prices, offsets = prices_of(logs, price), flat_offsets(logs)
    predicted = predict_rewards(without_price(logs, price) if isinstance(price, str) else logs)
    if price_weights is None:
        price_weights = round_weights(scores, prices, offsets)
    points: list[PricePoint] = []
    for weight in map(float, price_weights):
        picks = list_argmax(scores - weight * prices, offsets)
        reward = reward_of_picks(picks, logs, reward_model=predicted)
        points.append(PricePoint(weight, float(prices[offsets[:-1] + picks].mean()), reward))
    return points


def reward_of_picks(picks: np.ndarray, logs: BanditLog, **options: Any) -> Estimate:
    offsets = flat_offsets(logs)
    return evaluate(nested(one_hot(picks, offsets), offsets), logs, **options).value


def round_weights(scores: np.ndarray, prices: np.ndarray, offsets: np.ndarray) -> list[float]:
    """0, and 1, 2 and 5 times the powers of ten around the weight at which both count alike."""
    score_spread, price_spread = (list_centred(each, offsets).std() for each in (scores, prices))
    if not price_spread:
        raise InputError("All candidates of a list have the same price: there is nothing to trade.")
    middle = (score_spread or 1) / price_spread
    power = round(np.log10(middle))
    weights = [float(f"{digit}e{power + step}") for step in range(-2, 3) for digit in (1, 2, 5)]
    return [0.0, *(weight for weight in weights if middle / 15 < weight < middle * 30)]
