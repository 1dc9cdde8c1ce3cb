"""Refuse a policy that matches nothing in the lists, since it would pick the first of each."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from functools import lru_cache
from urllib.parse import unquote

from skcfl.data.nbest import NBest, own_storage
from skcfl.exceptions import InputError, some_of
from skcfl.features.computed import with_named_features
from skcfl.features.names import is_computed
from skcfl.features.words import escaped, words_of

_SYSTEM, _ROUTE = "text.system:", "text.route"
_WORDS = ("text.word:", "text.bigram:")


def as_stored(name: str) -> str:
    """A name whose system is written as people type it, as in ``text.system:Big Model``."""
    if not (isinstance(name, str) and name.startswith((_SYSTEM, _ROUTE))):
        return name
    head, joint, system = name.partition(":" if name.startswith(_SYSTEM) else "+")
    return head + joint + _spelt(system)


@lru_cache(1024)
def _spelt(system: str) -> str:
    return escaped(unquote(system))


def require_match(names: Collection[str], lists: NBest, *, any_words: bool = False) -> None:
    """Refuse unless the lists have one of these features, or there are none.

    With ``any_words`` a word counts even if no text has it, as is usual in a single request.
    """
    given = set(lists.feature_names)
    if not names or any(_is_always_there(name, given, any_words) for name in names):
        return
    names, pool = [as_stored(name) for name in names], own_storage(lists)[0]
    systems = {_SYSTEM + escaped(system) for system in set(pool.systems or ()) if system}
    if any(_system_of(name) in systems for name in names):
        return
    if words := [name for name in names if name.startswith(_WORDS)]:
        features = own_storage(with_named_features(lists, words))[0]
        used = {features.feature_names[column] for column in features.features.nonzero()[1]}
        if not used.isdisjoint(words):
            return
        given |= {f"text.word:{word}" for text in pool.texts or () for word in words_of(text)}
    known = sorted(name for name in given if not name.startswith((_SYSTEM, _ROUTE))) + sorted(
        systems
    )
    nearest = some_of(map(unquote, _nearest(names[:3], known)))
    raise InputError(
        "The policy matches nothing in these lists, so it would pick the first of each. It names "
        f"{some_of(map(unquote, names), 3)}. "
        + (
            f"The nearest names here are {nearest}."
            if nearest
            else "The lists have no such column."
        )
    )


def representatives(names: Iterable[str]) -> list[str]:
    """Fewer names that match the same lists: one for each system will do."""
    first_of: dict[str, str] = {}
    for name in names:
        first_of.setdefault(_system_of(name) if is_computed(name) else name, name)
    return list(first_of.values())


def require_known_systems(fitted: Collection[str], lists: NBest) -> None:
    """Refuse lists in which a router, fitted on these features, knows no system."""
    if all(name.startswith((_SYSTEM, _ROUTE)) for name in fitted):
        require_match(list(fitted), lists)


def _is_always_there(name: str, given: set[str], any_words: bool) -> bool:
    if not is_computed(name):
        return name in given
    return any_words if name.startswith(_WORDS) else not name.startswith((_SYSTEM, _ROUTE))


def _system_of(name: str) -> str:
    """The feature of the system that this one is a product with."""
    return _SYSTEM + name.partition("+")[2] if name.startswith(_ROUTE) else name


def _nearest(names: Iterable[str], known: list[str]) -> list[str]:
    found = [get_close_matches(_system_of(name), known, 3, cutoff=0) for name in names]
    return list(dict.fromkeys(name for rank in zip(*found, strict=True) for name in rank))
