"""The features that plugins compute. A name holds the plugin, its model and the column."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import unquote

import numpy as np

from skcfl.data.nbest import view_of
from skcfl.data.pool import Pool
from skcfl.exceptions import InputError
from skcfl.features.words import escaped

Columns = dict[str, np.ndarray]


def specs_of(names: Iterable[str]) -> list[str]:
    """The ``NAME:MODEL`` of each plugin that these features come from."""
    specs = (unquote(name.removeprefix("plugin.").rpartition(":")[0]) for name in names)
    return list(dict.fromkeys(specs))


def pinned(spec: str) -> str:
    """A new feature's name says which version of its model it is from, if the plugin can tell."""
    features = _created(spec)
    return f"{spec.partition(':')[0]}:{features.pinned()}" if hasattr(features, "pinned") else spec


def plugged(specs: Iterable[str], pool: Pool) -> Columns:
    """``{name: values}``, with a value for each candidate."""
    return {name: values for spec in specs for name, values in _computed(spec, pool).items()}


def _created(spec: str) -> Any:
    from skcfl.registry import create

    name, _, model = spec.partition(":")
    return create("features", name, **({"model": model} if model else {}))


def _computed(spec: str, pool: Pool) -> Columns:
    name, _, model = spec.partition(":")
    features = _created(spec)
    model = model or getattr(features, "model", "")
    prefix = f"plugin.{name}:{escaped(str(model or ''))}:"
    given, columns = features.compute(view_of(pool)), {}
    if not isinstance(given, Mapping):
        raise InputError(f"The plugin's features {name} must come as {{column: values}}.")
    for column, values in given.items():
        values = np.asarray(values, np.float32)
        if values.shape != (pool.offsets[-1],):
            raise InputError(
                f"The plugin's features {name} gave shape {values.shape} for the column {column}, "
                f"but there are {pool.offsets[-1]:,} candidates."
            )
        if not (finite := np.isfinite(values)).all():
            row = int(finite.argmin())
            raise InputError(f"{pool.place(row)}: the plugin's {name}:{column} is {values[row]}.")
        columns[prefix + escaped(str(column)).replace(":", "%3A")] = values
    return columns
