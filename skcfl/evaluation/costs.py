"""What candidates cost: a column of the lists, a price for each system, or what calls cost."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcfl.data.log import BanditLog
from skcfl.data.nbest import Lists, NBest, flat_offsets, storage
from skcfl.exceptions import InputError, some_of
from skcfl.features.routes import SYSTEM, is_price, numbered_systems, system_in
from skcfl.features.sketch import keeping_keys
from skcfl.features.words import escaped
from skcfl.linear.columns import with_only
from skcfl.linear.prepared import PreparedWeights
from skcfl.linear.scores import flat_scores

_SIZE = "text.route_size:characters+"


@dataclass(frozen=True)
class Tariff:
    """What each system charges for a call, and for each character of the prompt."""

    per_call: dict[str, float]
    per_character: dict[str, float]

    @classmethod
    def of(cls, logs: BanditLog) -> "Tariff":
        """For each system, the line through its calls' costs that is never negative."""
        systems, sizes, costs = [], [], []
        for part in (logs, logs.unrated):
            if part is None or part.price is None:
                continue
            (names, system), shown = numbered_systems(part), flat_offsets(part)[:-1] + part.chosen
            systems.append(np.array(names, object)[system[shown]])
            per_character = dict.fromkeys(names if storage(part)[0].sources else (), 1.0)
            sizes.append(prices_of(part, cls(dict.fromkeys(names, 0.0), per_character))[shown])
            costs.append(part.price)
        called, size, cost = map(np.concatenate, (systems, sizes, costs))
        tariff = cls({}, {})
        for name in sorted(set(called[~np.isnan(cost)])):
            x, y = (each[(called == name) & ~np.isnan(cost)] for each in (size, cost))
            slope = np.mean((x - x.mean()) * y) / x.var() if x.var() else 0.0
            tariff.per_character[name] = slope = float(
                np.clip(slope, 0, y.mean() / (x.mean() or 1))
            )
            tariff.per_call[name] = float(y.mean() - slope * x.mean())
        return tariff


def as_price(price: Any, logs: BanditLog) -> Any:
    """A column's name as it is, and otherwise a `Tariff`: the one given, or that of the log."""
    if hasattr(price, "keys"):
        return Tariff({system: float(price[system]) for system in price.keys()}, {})  # noqa: SIM118
    if not isinstance(price, str) or price in logs.feature_names or not is_price(price):
        return price
    return price if logs.price is None else Tariff.of(logs)


def price_weights(price: str | Tariff, features: Container[str] | None = None) -> dict[str, float]:
    """Weights whose scores are the prices: of all systems, or of those among these features."""
    if isinstance(price, str):
        return {price: 1.0}
    weights = {SYSTEM + escaped(name): each for name, each in price.per_call.items()}
    weights |= {_SIZE + escaped(name): each for name, each in price.per_character.items() if each}
    own = {name: SYSTEM + escaped(system_in(name) or "") for name in weights}
    return {name: w for name, w in weights.items() if features is None or own[name] in features}


def prices_of(lists: NBest, price: str | Tariff) -> np.ndarray:
    """Each candidate's price, list after list."""
    if isinstance(price, str):
        column = with_only(lists, _is_price(lists, price))
        return flat_scores(column, np.ones(1))
    if unpriced := sorted(set(numbered_systems(lists)[0]) - set(price.per_call)):
        raise InputError(f"These systems have no price: {some_of(map(repr, unpriced))}.")
    return PreparedWeights(price_weights(price)).scores(lists)


def without_price(lists: Lists, price: str) -> Lists:
    """A model that learned quality from the price would go wrong when prices change."""
    return with_only(keeping_keys(lists), ~_is_price(lists, price))


def _is_price(lists: NBest, price: str) -> np.ndarray:
    if price not in lists.feature_names:
        known = some_of(lists.feature_names) or "none"
        raise InputError(f"The lists have no column of numbers called {price}. They have: {known}.")
    return np.array(lists.feature_names, object) == price


def is_cheaper(price: float, other: float) -> bool:
    return price < other and not np.isclose(price, other, rtol=1e-9, atol=0)
