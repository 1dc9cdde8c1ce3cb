"""Append features that are computed from texts, sources and systems. A name says how.

The part of a name before the first colon is its *family*; a learner gives each its own prior.
This module imports no scikit-learn, so that reranking starts quickly.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress, groupby
from typing import Any

import numpy as np

from skcfl.data.intake import appended
from skcfl.data.nbest import Lists, NBest, own_storage, spans, storage, with_pool
from skcfl.data.pool import Pool
from skcfl.data.splits import text_keys
from skcfl.exceptions import InputError, note
from skcfl.features.families import FAMILIES
from skcfl.features.live import with_live_features
from skcfl.features.measures import MEASURES
from skcfl.features.names import is_computed, is_live
from skcfl.features.people import MIN_PEOPLE, people_of
from skcfl.features.plugged import Columns, pinned, plugged
from skcfl.features.recipe import GIVEN, PLUGIN, Recipe, routed_by_given, routed_by_plugin
from skcfl.features.spread import n_lists_varying
from skcfl.features.vocabulary import Wanted, commonest

MAX_FEATURES = 2_000
# In this much text for each term that is kept, the rarest of them occurs dozens of times.
_BYTES_A_TERM = 4_000


def with_text_features(
    lists: Lists,
    plugins: Sequence[str] = (),
    *,
    words: bool = True,
    routing: bool = True,
    min_lists: int = MIN_PEOPLE,
    max_features: int | None = MAX_FEATURES,
) -> Lists:
    """Append the features that can tell these lists' candidates apart."""
    pool, index = own_storage(lists)
    if pool.texts is None and pool.systems is None:
        raise InputError(
            "Text features need the candidates' text or their system, but these lists hold "
            "neither. In a file, call those columns text and system."
        )
    from_plugins = plugged(map(pinned, plugins), pool)
    varying = [name for name, values in from_plugins.items() if _varies(values, pool)]
    measures = [name for name in MEASURES if pool.sources or not name.startswith("text.source")]
    dense = [*(measures if pool.texts else ()), *varying]
    lists, limits = with_pool(lists, pool, index), (min_lists, max_features)
    found: dict[str, list[str]] = {"text.system": []}
    if words and pool.texts:
        wanted = {name: Wanted(FAMILIES[name], *limits) for name in ("text.word", "text.bigram")}
        found |= _terms(_enough_text(lists, max_features), wanted)
    if pool.systems:
        wanted = {"text.system": Wanted(FAMILIES["text.system"])}
        if routing:
            constant = {name: each for name, each in from_plugins.items() if name not in varying}
            wanted |= _routes(pool, constant, limits if words else None)
        found |= _terms(with_pool(lists, replace(pool, texts=None), index), wanted)
    names = dense + [f"{family}:{term}" for family, terms in found.items() for term in terms]
    matrix = Recipe(names).matrix(pool, from_plugins)
    kept = np.ones(len(names), bool)
    kept[: len(dense)] = n_lists_varying(matrix[:, : len(dense)], pool.offsets) > 0
    matrix = matrix if kept.all() else matrix[:, np.flatnonzero(kept)]
    return with_pool(lists, appended(pool, matrix, compress(names, kept)), index)


def _routes(pool: Pool, from_plugins: Columns, limits: tuple[int, Any] | None) -> dict[str, Wanted]:
    """The products of the systems with all that describes the input. Words come with limits."""
    wanted = {}
    if pool.sources:
        wanted["text.route"] = Wanted(FAMILIES["text.route"])
    if pool.sources and limits:
        wanted["text.route_word"] = Wanted(FAMILIES["text.route_word"], *limits)
    constant = compress(pool.feature_names, n_lists_varying(pool.features, pool.offsets) == 0)
    wanted[GIVEN] = Wanted(routed_by_given(pool, list(constant)))
    wanted[PLUGIN] = Wanted(routed_by_plugin(pool, list(from_plugins), from_plugins))
    return wanted


def _terms(lists: NBest, wanted: dict[str, Wanted]) -> dict[str, list[str]]:
    if wanted and len(lists) >= MIN_PEOPLE > (n_people := people_of(lists).max() + 1):
        note(
            f"These lists are from {n_people} user(s) or input(s). A word gets a weight only if "
            f"{MIN_PEOPLE} share it, so that the policy reveals nothing that one person wrote."
        )
    found = zip(wanted, commonest(lists, list(wanted.values())), strict=True)
    return {family: sorted(term for _, term in terms) for family, terms in found}


def _enough_text(lists: NBest, n_terms: int | None) -> NBest:
    """A sample that shows which terms are the commonest. The order of the lists has no say."""
    texts = storage(lists)[0].texts
    assert texts is not None
    enough = math.inf if n_terms is None else max(n_terms, MAX_FEATURES) * _BYTES_A_TERM
    if len(texts.buffer) <= enough:
        return lists
    keys = text_keys(texts, *spans(lists)[1:]) + people_of(lists).astype(np.uint64)
    order = np.argsort(keys * np.uint64(0x9E3779B97F4A7C15), kind="stable")
    return lists[order[: math.ceil(len(order) * enough / len(texts.buffer))]]


def with_default_features(lists: Lists, *, words: bool = True) -> Lists:
    """Lists that have features as they are, and other lists with text features."""
    return lists if lists.feature_names else with_text_features(lists, words=words)


def with_named_features(lists: Lists, names: Iterable[str]) -> Lists:
    """Append, in this order, the computed features among ``names`` that the lists lack."""
    for step in _steps(tuple(names), lists.feature_names):
        if isinstance(step, Recipe):
            pool, index = own_storage(lists)
            lists = with_pool(lists, appended(pool, step.matrix(pool), step.names), index)
        else:
            lists = with_live_features(lists, step)
    return lists


@lru_cache(4)  # a model asks for the same names with every request
def _steps(names: tuple[str, ...], given: tuple[str, ...]) -> list[Recipe | list[str]]:
    known = set(given)
    lacking = (name for name in names if name not in known and is_computed(name))
    return [list(run) if live else Recipe(list(run)) for live, run in groupby(lacking, is_live)]


def _varies(values: np.ndarray, pool: Pool) -> bool:
    return bool((values != values[pool.offsets[:-1]].repeat(np.diff(pool.offsets))).any())
