"""Match named weights to feature columns."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from skcfl.data.kernels import is_sparse
from skcfl.data.nbest import Lists, NBest, storage
from skcfl.data.pool import default_names
from skcfl.exceptions import InputError, note, some_of
from skcfl.features.computed import with_named_features
from skcfl.features.matching import as_stored, require_match
from skcfl.features.names import is_computed


class Weights(dict[str, float]):
    """Weights that know where the record of their fit is, if one lay beside their file."""

    record: Path | None = None


class DecoderWeights(Weights):
    """Weights from a decoder's file, which may name features that its lists do not print."""


class SparseWeights(DecoderWeights):
    """Weights from a source in which an absent name means 0."""


def _empty_like(weights: Any) -> dict[str, Any]:
    return type(weights)() if isinstance(weights, DecoderWeights) else {}


def finite_weights(weights: Mapping[Any, Any]) -> dict[str, float]:
    """A copy with plain floats. Anything but a finite number is refused by name."""
    checked = _empty_like(weights)
    for name, value in weights.items():
        if not isinstance(name, str):
            raise InputError(f"A feature's name must be a string, but one is {name!r}.")
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        number = value.item() if isinstance(value, np.generic) else value
        if not is_number or not abs(number) <= sys.float_info.max:
            raise InputError(f"The weight of {name} is {number!r:.80}; it must be a finite number.")
        checked[str(name)] = float(number)
    return checked


def weighted(weights: Any, lists: Lists, *, is_part: bool = False) -> tuple[Lists, np.ndarray]:
    """The lists with the computed features that the weights name, and a weight for each column.

    Weights that match nothing are refused, unless these lists are only a part of what is ranked.
    """
    if not hasattr(weights, "keys"):
        return lists, weight_vector(weights, lists)
    named, known = with_stored_names(weights), set(lists.feature_names)
    added = finite_weights({n: w for n, w in named.items() if is_computed(n) and n not in known})
    if not is_part:
        require_matching_weights(named, lists)
    # Match the given features first: once the lists are sparse, an absent one would count as 0.
    vector = given_vector(named, lists)
    # What weighs nothing is not computed: it could need a column that is absent, or a large model.
    added = {name: weight for name, weight in added.items() if weight}
    return with_named_features(lists, added), np.r_[vector, list(added.values())]


def given_vector(named: dict[str, Any], lists: NBest) -> np.ndarray:
    """The weights of the lists' own columns, leaving aside the features that can be computed."""
    known = set(lists.feature_names)
    given = type(named)((n, w) for n, w in named.items() if n in known or not is_computed(n))
    # A policy of texts, or the live one, needs no column.
    if named and all(map(is_computed, named)):
        given |= {name: 0.0 for name in known if not is_computed(name)}
    return weight_vector(given, lists)


def require_matching_weights(weights: Any, lists: NBest) -> None:
    """Refuse named weights of which none counts in these lists."""
    if hasattr(weights, "keys") and not are_bare(weights, lists.feature_names):
        named = weights if isinstance(weights, Mapping) else dict(weights)
        require_match([name for name in named if named[name]], lists)


def with_stored_names(weights: Any) -> dict[str, Any]:
    named = _empty_like(weights)
    for name, weight in dict(weights).items():
        if (stored := as_stored(name)) in named:
            raise InputError(f"The weights name one feature twice, once as {name}.")
        named[stored] = weight
    return named


def are_bare(weights: Any, columns: Iterable[str]) -> bool:
    """Whether they are numbers in column order, as in Moses' weights.txt."""
    names = tuple(weights.keys())
    is_numbered = names[:1] == ("x0",) and names == default_names(len(names))
    return is_numbered and set(names).isdisjoint(columns)


def weight_vector(weights: Any, lists: NBest) -> np.ndarray:
    """Put weights, named or in column order, into the order of the lists' columns."""
    names = lists.feature_names
    if hasattr(weights, "keys"):  # a pandas Series is matched by name too
        weights = _by_name(with_stored_names(weights), lists)
    try:
        vector = np.array(weights, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Weights must be numbers, or {{name: number}} ({error}).") from None
    if vector.shape != (len(names),):
        given = len(vector) if vector.ndim == 1 else f"an array of shape {vector.shape} as"
        raise InputError(f"Got {given} weights for {len(names)} features ({some_of(names)}).")
    if not np.isfinite(vector).all():
        column = int(np.isfinite(vector).argmin())
        raise InputError(f"The weight of {names[column]} is {vector[column]}; it must be finite.")
    return vector


def _by_name(weights: Mapping[str, Any], lists: NBest) -> list[Any]:
    names, matrix = lists.feature_names, storage(lists)[0].features
    lists_are_sparse = is_sparse(matrix)
    known = set(names)
    if not names and (lacking := [name for name in weights if weights[name]]):
        raise InputError(f"The weights need features that the lists lack: {some_of(lacking)}.")
    if are_bare(weights, names):
        return list(weights.values())
    # A computed feature that only one side has is a word or a system that the other never saw.
    unweighted = [name for name in names if name not in weights and not is_computed(name)]
    unused = [name for name in weights if name not in known and not is_computed(name)]
    if not lists_are_sparse and unweighted:
        check_component_counts(weights, names)
    absent_is_zero = lists_are_sparse or (isinstance(weights, SparseWeights) and not unused)
    if unweighted and (not absent_is_zero or len(unweighted) == len(names)):
        others = f" The weights name these, which the lists lack: {some_of(unused)}."
        raise InputError(
            f"The weights and the lists do not match. These features have no weight: "
            f"{some_of(unweighted)}.{others if unused else ''}"
        )
    # With sparse features, names that only one side has are the rule. A dense one is in every row.
    if lists_are_sparse:
        everywhere = np.bincount(matrix.indices, minlength=len(names)) == matrix.shape[0]
        dense = {names[column] for column in np.flatnonzero(everywhere)}
        unweighted = [name for name in unweighted if name in dense]
    if unweighted:
        note(f"These features have no weight, and count as 0: {some_of(unweighted)}.")
    if not lists_are_sparse and (lacking := [name for name in unused if weights[name]]):
        if not (isinstance(weights, DecoderWeights) or storage(lists)[0].from_decoder):
            raise InputError(
                f"The weights need features that the lists lack: {some_of(lacking)}. Add them to "
                "the lists, or set their weights to 0."
            )
        note(f"The lists lack these features, so their weights do nothing: {some_of(lacking)}.")
    return [weights.get(name, 0.0) for name in names]


def check_component_counts(
    weights: Iterable[str], names: Iterable[str], owner: str = "the lists", where: str = ""
) -> None:
    """Explain the commonest mismatch: a label with more values on one side than on the other."""

    def labels(names: Iterable[str]) -> Counter[str]:
        return Counter(re.sub(r"_\d+$", "", str(name)) for name in names)

    in_weights = labels(weights)
    for label, count in labels(names).items():
        if label in in_weights and in_weights[label] != count:
            raise InputError(
                f"{label} has {count} value(s) in {owner} but {in_weights[label]} weight(s){where}."
            )
