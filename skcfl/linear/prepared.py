"""Weights that are read once, so that scoring a request costs what its own features cost."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from skcfl.data.kernels import is_sparse, list_argmax, row_numbers
from skcfl.data.nbest import NBest, flat_offsets, own_storage, storage
from skcfl.features.live import live_column
from skcfl.features.matching import representatives, require_match
from skcfl.features.names import is_computed, is_live
from skcfl.features.recipe import Recipe
from skcfl.linear.names import (
    are_bare,
    finite_weights,
    given_vector,
    weight_vector,
    with_stored_names,
)
from skcfl.linear.scores import best_positions, flat_scores


class _Computed(NamedTuple):
    """The weights of the features that the lists lack, and how to compute these."""

    recipe: Recipe | None
    vector: np.ndarray
    live: dict[str, float]

    @classmethod
    def of(cls, weights: Mapping[str, float]) -> "_Computed":
        live = {name: weight for name, weight in weights.items() if is_live(name)}
        names = [name for name in weights if name not in live]
        return cls(Recipe(names) if names else None, np.array([weights[n] for n in names]), live)


class _Plan(NamedTuple):
    """How to score lists that have these columns."""

    columns: tuple[tuple[str, ...], bool]  # their names, and whether they are sparse
    vector: np.ndarray
    brought: list[str]  # the computed features among them
    computed: _Computed


class PreparedWeights:
    """Scores as `weighted` would, but makes no column for a computed feature.

    Threads can share it: all that it remembers is one plan, which is replaced whole.
    """

    def __init__(self, weights: Any) -> None:
        self._weights = with_stored_names(weights) if hasattr(weights, "keys") else weights
        named = self._weights if isinstance(self._weights, dict) else {}
        computed = finite_weights({name: named[name] for name in named if is_computed(name)})
        self._computed = {name: weight for name, weight in computed.items() if weight}
        self._representatives = representatives(name for name in named if named[name])
        self._is_bare = are_bare(named, ())
        self._latest: _Plan | None = None

    def check(self, lists: NBest, *, any_words: bool = False) -> None:
        """Refuse lists in which no weight counts, or whose columns do not suit the weights."""
        if not (self._is_bare and are_bare(self._weights, lists.feature_names)):
            require_match(self._representatives, lists, any_words=any_words)
        self._plan(lists)

    def vector_for(self, lists: NBest) -> np.ndarray | None:
        """A weight for each of these columns; None if features must be computed too."""
        plan = self._plan(lists)
        return None if plan.computed.recipe or plan.computed.live else plan.vector

    def best(self, lists: NBest) -> np.ndarray:
        """The position of the highest score in each of these lists, which are checked first."""
        self.check(lists)
        if (vector := self.vector_for(lists)) is not None:
            return best_positions(lists, vector)  # in bounded memory
        return list_argmax(self.scores(lists), flat_offsets(lists))

    def scores(self, lists: NBest) -> np.ndarray:
        """A flat score for each candidate."""
        _, vector, _, (recipe, weights, live) = self._plan(lists)
        scores = flat_scores(lists, vector) if len(vector) else np.zeros(lists.sizes.sum())
        if recipe:
            pool, index = own_storage(lists)
            found = recipe.scores(pool, weights)
            if len(index) > 1:
                found = found[row_numbers(pool.offsets[index], pool.offsets[index + 1])]
            scores += found
        for name, weight in live.items():
            scores += weight * live_column(lists, name, list(live))
        return scores

    def _plan(self, lists: NBest) -> _Plan:
        names, weights, latest = lists.feature_names, self._weights, self._latest
        columns = names, is_sparse(storage(lists)[0].features)
        if latest and latest.columns == columns:
            return latest
        if not isinstance(weights, dict):
            vector = weight_vector(weights, lists)
        else:
            # Sparse requests each have other columns, and few of those that the weights name.
            own = type(weights)((name, weights[name]) for name in names if name in weights)
            vector = given_vector(own if own and columns[1] else weights, lists)
        brought = [name for name in names if name in self._computed]
        if latest and latest.brought == brought:
            computed = latest.computed
        else:
            known = set(brought)
            computed = _Computed.of({n: w for n, w in self._computed.items() if n not in known})
        self._latest = plan = _Plan(columns, vector, brought, computed)
        return plan
