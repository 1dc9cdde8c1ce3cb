"""Call a decoder once, and check what it returns."""

import math
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from skcfl import registry
from skcfl.data.intake import as_sources
from skcfl.data.nbest import NBest, flat_pool, require_complete, storage, view_of
from skcfl.decoding.decoders.failures import DecoderError, Fault
from skcfl.exceptions import InputError
from skcfl.hookspecs import Decoder


class Named(NamedTuple):
    """A decoder as a name and options. Each worker looks it up for itself."""

    name: str
    options: Mapping[str, Any]


class Answer(NamedTuple):
    """A decoder's lists, with what it printed and warned of if it has a process of its own."""

    lists: NBest
    output: str = ""
    warnings: Sequence[tuple[str, str]] = ()  # the line of code that warned, and its message


def build(decoder: Named | Decoder) -> Decoder:
    if isinstance(decoder, Named):
        return registry.create("decoders", decoder.name, **decoder.options)
    return decoder


def attempt(verb: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Run a plugin's code, and turn whatever it raises into a `Fault`."""
    try:
        return function(*arguments)
    except DecoderError as error:
        if isinstance(error.__cause__, Fault):
            raise error.__cause__ from None
        raise Fault(f"{verb}: {error}") from error
    except InputError as error:
        raise Fault(f"{verb}: {error}") from error
    except Exception as error:
        frames = traceback.format_tb(error.__traceback__)[1:][-3:]
        raise Fault(f"{verb}: {type(error).__name__}: {error}", "".join(frames).rstrip()) from error


def checked_sources(sources: Any) -> list[str]:
    # A mapping or a frame would give its keys, and a set an order that fits no references.
    misleads = isinstance(sources, str | NBest | Mapping | Set) or hasattr(sources, "columns")
    if misleads or not isinstance(sources, Iterable):
        raise InputError(f"The sources must be a list of strings, not {type(sources).__name__}.")
    sources = list(sources)
    if not sources:
        raise InputError("There are no sources.")
    return list(as_sources(sources, np.arange(len(sources))))


def checked_weights(weights: Any) -> dict[str, float]:
    if not hasattr(weights, "keys") or not len(weights):
        raise InputError(
            "The first round needs the decoder's weights, as {name: value}: pass weights (--init)."
        )
    numbers = {}
    for name, value in dict(weights).items():
        try:
            numbers[str(name)] = float(value)
        except (TypeError, ValueError):
            numbers[str(name)] = math.nan
        if not math.isfinite(numbers[str(name)]):
            raise InputError(f"The weight of {name} is {value!r}; it must be a finite number.")
    return numbers


def call(
    decoder: Decoder, sources: Sequence[str], weights: Mapping[str, float], n_best: int
) -> NBest:
    lists = attempt("failed", decoder.decode, list(sources), dict(weights), n_best)
    if not isinstance(lists, NBest):
        raise Fault(f"returned {type(lists).__name__}, but decode must return an NBest")
    if len(lists) != len(sources):
        raise Fault(f"returned {len(lists)} lists for {len(sources)} sources")
    if storage(lists)[0].texts is None:
        raise Fault("returned lists without text: pass texts to NBest")
    attempt("left a value out", require_complete, lists)
    return view_of(flat_pool(lists))
