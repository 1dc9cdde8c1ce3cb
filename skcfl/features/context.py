"""Facts about a request, times the features of its candidates: ``text.context:FACT+FEATURE``.

A fact is the same for a whole list, so alone it could change no pick. ``tier:gold`` is 1 where the
column tier holds that word. ``age@40`` is the column's number less 40, and 0 where it has none.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from unicodedata import normalize
from urllib.parse import unquote

import numpy as np

from skcfl.data.nbest import NBest, storage
from skcfl.data.pool import Pool
from skcfl.exceptions import InputError, some_of
from skcfl.features.people import MIN_PEOPLE, people_of
from skcfl.features.words import RESERVED, escaped

CONTEXT = "text.context"
MOST_PRODUCTS = 1_000
_NUMBER_LIKE = re.compile(r"\W*\d[\d\W]*")  # such as 80% or $1,000
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


def product_names(lists: NBest, partners: Sequence[str]) -> list[str]:
    """A category must be that of enough people, so that no weight's name tells of one of them."""
    pool, index = storage(lists)
    requests, people = requests_of(pool), people_of(lists).tolist()
    facts = []
    for column in sorted(set().union(*requests)):
        cells, head = [_typed(requests[at].get(column)) for at in index], _head(column)
        if len(set(numbers := [cell for cell in cells if isinstance(cell, float)])) > 1:
            centre = np.format_float_positional(np.mean(numbers), 2, fractional=False, trim="-")
            facts.append(f"{head}@{centre}")
        elif numbers and None in cells:  # a flag that is either set or absent
            facts.append(f"{head}@{numbers[0] - 1:g}")
        counts = Counter(cell for cell, _ in set(zip(cells, people, strict=True)))
        words = sorted(c for c in counts if isinstance(c, str) and counts[c] >= MIN_PEOPLE)
        facts += [f"{head}:{escaped(word)}" for word in words if len(counts) > 1]
    if len(facts) * len(partners) > MOST_PRODUCTS:
        raise InputError(
            f"The context has {len(facts):,} numbers and categories, and the candidates have "
            f"{len(partners):,} systems and features. That makes over {MOST_PRODUCTS:,} products: "
            "name fewer columns, or coarser ones."
        )
    return [f"{CONTEXT}:{fact}+{partner}" for fact in facts for partner in partners]


def parts_of(name: str) -> tuple[str, str]:
    """The fact and the feature."""
    fact, _, partner = name.removeprefix(f"{CONTEXT}:").partition("+")
    return fact, partner


def context_columns(names: Iterable[str]) -> list[str]:
    """The columns that a policy with these features needs of each request."""
    facts = (parts_of(name)[0] for name in names if str(name).startswith(f"{CONTEXT}:"))
    return list(dict.fromkeys(map(_column, facts)))


def products(names: Sequence[str], pool: Pool, partners: Mapping[str, np.ndarray]) -> dict:
    """``{name: values}``, with a value for each candidate."""
    requests, columns = requests_of(pool), context_columns(names)
    if lacking := [c for c in columns if not any(c in request for request in requests)]:
        raise InputError(
            f"The policy needs this context of each request: {some_of(lacking)}. Give it as "
            "a column of that name, or as context= in Python, with None where it is unknown."
        )
    cells = {column: [_typed(request.get(column)) for request in requests] for column in columns}
    facts = {
        fact: np.repeat(_values(fact, cells[_column(fact)]), np.diff(pool.offsets))
        for fact in {parts_of(name)[0] for name in names}
    }
    parts = zip(names, map(parts_of, names), strict=True)
    return {name: (facts[fact] * partners[other]).astype("f4") for name, (fact, other) in parts}


def requests_of(pool: Pool) -> list[dict[str, Any]]:
    return [json.loads(text or "{}") for text in pool.contexts or [""] * len(pool)]


def _typed(cell: Any) -> float | str | None:
    """The same, whichever way a file or a program spells it."""
    word = "" if cell is None else normalize("NFC", str(cell)).strip().casefold()
    with suppress(ValueError):
        return number if math.isfinite(number := float(_FLAGS.get(word, word))) else None
    return word or None


def _values(fact: str, cells: list[float | str | None]) -> list[float]:
    if ":" in fact:
        word = unquote(fact.partition(":")[2])
        return [cell == word for cell in cells]
    centre = _typed(fact.partition("@")[2])
    if not isinstance(centre, float):
        raise InputError(f"{CONTEXT}:{fact} must name COLUMN:WORD or COLUMN@NUMBER.")
    if spelt := [cell for cell in cells if isinstance(cell, str) and _NUMBER_LIKE.fullmatch(cell)]:
        raise InputError(f"The context {_column(fact)} is {spelt[0]!r}. Give it as a plain number.")
    return [cell - centre if isinstance(cell, float) else 0.0 for cell in cells]


def _head(column: str) -> str:
    return escaped(column, f"{RESERVED}:@")


def _column(fact: str) -> str:
    return unquote(fact.partition(":")[0].partition("@")[0])
