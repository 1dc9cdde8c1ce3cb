"""Turn MERT's ``fixed`` and ``bounds`` into a lowest and a highest value for each weight."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from skcfl.exceptions import InputError, some_of
from skcfl.parameters import is_whole


def weight_limits(
    names: Sequence[str], start: np.ndarray, fixed: Any, bounds: Any
) -> tuple[np.ndarray, np.ndarray]:
    """``fixed`` holds features, or maps them to values; ``bounds`` maps them to pairs."""
    lower, upper = np.full(len(names), -np.inf), np.full(len(names), np.inf)
    columns_of = _finder(names)
    if bounds is not None and not isinstance(bounds, Mapping):
        raise InputError(f"bounds must be {{feature: (lowest, highest)}}, but is {bounds!r}.")
    for feature, pair in (bounds or {}).items():
        columns = columns_of(feature, "bounds")
        lower[columns], upper[columns] = _interval(feature, pair)
    if fixed is None:
        return lower, upper
    for feature in fixed if isinstance(fixed, Iterable) and not isinstance(fixed, str) else [fixed]:
        columns = columns_of(feature, "fixed")
        value = fixed[feature] if isinstance(fixed, Mapping) else None
        values = start[columns] if value is None else _value(feature, value)
        if ((values < lower[columns]) | (values > upper[columns])).any():
            raise InputError(f"The weight of {feature} is fixed at a value outside its bounds.")
        lower[columns] = upper[columns] = values
    return lower, upper


def _finder(names: Sequence[str]) -> Callable[[Any, str], list[int]]:
    """A feature is a name, a column number, or a label that stands for all of its values."""

    @cache
    def columns_by_name() -> dict[str, list[int]]:
        labels: dict[str, list[int]] = {}
        for column, name in enumerate(names):
            labels.setdefault(re.sub(r"_\d+$", "", name), []).append(column)
        return labels | {name: [column] for column, name in enumerate(names)}

    def find(feature: Any, parameter: str) -> list[int]:
        if is_whole(feature) and 0 <= feature < len(names):
            return [feature]
        if isinstance(feature, str) and feature in columns_by_name():
            return columns_by_name()[feature]
        raise InputError(
            f"{parameter} names {feature!r}, which is not a feature. "
            f"The lists have: {some_of(names)}."
        )

    return find


def _interval(feature: Any, pair: Any) -> tuple[float, float]:
    try:
        low, high = pair
        low, high = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError):
        low = high = np.nan
    if not (low <= high and low < np.inf and high > -np.inf):
        raise InputError(
            f"The bounds of {feature} must be (lowest, highest), with None for no limit, "
            f"but are {pair!r}."
        )
    return low, high


def _value(feature: Any, value: Any) -> float:
    try:
        if np.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError):
        pass
    raise InputError(f"The weight of {feature} must be fixed at a finite number, not {value!r}.")
