"""A router's lists: a prompt, and the models that could answer it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from skcfl.column_roles import words_in
from skcfl.data.kernels import list_sum, offsets_of
from skcfl.data.log import Shown
from skcfl.data.nbest import NBest, flat_offsets, pool_rows, storage, view_of
from skcfl.data.pool import Pool
from skcfl.data.text import TextColumn
from skcfl.features.matching import as_stored

SYSTEM = "text.system:"
MOST_MODELS = 200
_PRICE = re.compile(
    r"((total|response|call|calculated|estimated|model) )*(price|cost|spend)( (in|per) \w+)?"
    r"( (usd|eur|dollars|cents))?"
)


def is_price(name: str) -> bool:
    return _PRICE.fullmatch(" ".join(words_in(name))) is not None


def systems_named_by(names: Iterable[str]) -> list[str]:
    """The models that a policy with these features chooses among."""
    stored = (as_stored(name) for name in names if str(name).startswith(SYSTEM))
    return sorted(unquote(name.removeprefix(SYSTEM)) for name in stored)


def router_lists(
    systems: Sequence[str], is_offered: np.ndarray, prompts: Sequence[str] | None, ids: np.ndarray
) -> NBest:
    """``is_offered`` has a row for each request, and a column for each system."""
    system = is_offered.nonzero()[1]
    pool = Pool(
        np.empty((len(system), 0)),
        offsets_of(is_offered.sum(axis=1)),
        (),
        ids,
        sources=None if prompts is None else TextColumn.from_strings(prompts),
        systems=TextColumn.from_strings(systems).take(system),
    )
    return view_of(pool)


def numbered_systems(lists: NBest) -> tuple[list[str], np.ndarray]:
    """The systems' names in order, and the number of each candidate's, flat."""
    column = storage(lists)[0].systems
    given = [""] * lists.sizes.sum() if column is None else list(column.take(pool_rows(lists)))
    number_of = {name: number for number, name in enumerate(sorted(set(given)))}
    return list(number_of), np.array([number_of[name] for name in given])


class LineUp(NamedTuple):
    current: frozenset[str] | None  # the models that are still in use; None if it is no router's
    is_today: np.ndarray  # the rows since a model last came or went
    is_servable: np.ndarray  # the rows since one last went

    def keeps(self, name: str) -> bool:
        """Whether this feature is not that of a model that is out of use."""
        system = system_in(name) if str(name).startswith("text.") else None
        return system is None or self.current is None or system in self.current


def is_routed(lists: NBest) -> bool:
    """Whether the candidates are models that have not answered yet."""
    pool = storage(lists)[0]
    return pool.systems is not None and pool.texts is None


def line_up(logs: Shown) -> LineUp:
    """A model came or went if it is in every list for a stretch of time, and in no other."""
    everywhere = np.ones(len(logs), bool)
    if not is_routed(logs):
        return LineUp(None, everywhere, everywhere)
    order = next((each for each in (logs.time, logs.logger) if each is not None), everywhere * 0)
    (names, system), offsets = numbered_systems(logs), flat_offsets(logs)
    current, is_today, is_servable = set(names), everywhere.copy(), everywhere
    for number, name in enumerate(names if len(names) <= MOST_MODELS else ()):
        is_offered = list_sum(system == number, offsets) > 0
        first, last = order[is_offered].min(), order[is_offered].max()
        if not is_offered[order == order.clip(first, last)].all():
            continue
        if last < order.max():
            current.remove(name)
            is_servable &= order > last
        is_today &= order >= first
    return LineUp(frozenset(current), is_today & is_servable, is_servable)


def system_in(name: str) -> str | None:
    """The system that a computed feature is of."""
    name = as_stored(name)
    if name.startswith("text.route"):
        return unquote(name.partition("+")[2])
    return unquote(name.partition(SYSTEM)[2]) if SYSTEM in name else None
