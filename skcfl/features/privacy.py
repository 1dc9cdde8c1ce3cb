"""Keep out of a policy the names that only a few people's data spells out."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from skcfl.data.kernels import blocks, is_sparse, offsets_of, row_numbers
from skcfl.data.nbest import Lists, NBest, storage, with_pool
from skcfl.data.pool import Pool, default_names
from skcfl.exceptions import InputError, note
from skcfl.features.block import run_starts
from skcfl.features.names import WORDS, is_computed
from skcfl.features.people import MIN_PEOPLE, lists_by_person, people_of
from skcfl.features.recipe import GIVEN, input_of
from skcfl.features.spread import rows_at_once

# Columns that are only numbered, by us or as in LETOR, spell nothing out.
_NUMBERED = re.compile(r"[xf]\d{1,7}")
_VALUES_AT_ONCE = 1 << 20


def spelt_from_data(pool: Pool) -> np.ndarray:
    """A mask of the words, the sparse values such as ``city=Oslo``, and their products."""
    values = _sparse_values(pool)
    ordinary = set(pool.feature_names).difference(values) if values else None

    def is_spelt(name: str) -> bool:
        if name.startswith(GIVEN) and ordinary is not None:
            return input_of(name) not in ordinary
        return name in values or name.startswith(WORDS)

    return np.fromiter(map(is_spelt, pool.feature_names), bool, len(pool.feature_names))


def _sparse_values(pool: Pool) -> set[str]:
    names, matrix = pool.feature_names, pool.features
    if not is_sparse(matrix) or (names[:1] == ("x0",) and names == default_names(len(names))):
        return set()
    given = set(names).difference(pool.dense_names)
    ngrams = {name for name in given if name.startswith("ng_")}
    if pool.from_decoder:
        return ngrams
    if not (given := {n for n in given if not (is_computed(n) or _NUMBERED.fullmatch(n))}):
        return set()
    # Beside sparse values stand measurements: most candidates have one, and it is not just 1.
    measured = np.zeros(len(names), np.int64)
    for start in range(0, matrix.nnz, _VALUES_AT_ONCE):  # the arrays may be larger than memory
        part = slice(start, start + _VALUES_AT_ONCE)
        measured += np.bincount(matrix.indices[part][matrix.data[part] != 1], minlength=len(names))
    usual = (names[column] for column in np.flatnonzero(2 * measured > matrix.shape[0]))
    return given.difference(name for name in usual if "=" not in name) | ngrams


def rare_columns(lists: NBest, start: Any = None) -> np.ndarray:
    """A mask of what is spelt from the data of too few people, and has no weight in ``start``."""
    pool = storage(lists)[0]
    rare = spelt_from_data(pool)
    if not rare.any():
        return rare
    if hasattr(start, "keys"):
        named: Mapping[str, float] = dict(start)
        rare &= [not named.get(name) for name in pool.feature_names]
    elif np.shape(start) == rare.shape:
        rare &= np.equal(start, 0)
    rare &= ~_shared(lists, rare)
    has_users = getattr(lists, "user", None) is not None or pool.askers is not None
    people = "users" if has_users else "different inputs"
    if rare.all():
        raise InputError(
            f"No feature is shared by {MIN_PEOPLE} {people}. The name of a rarer word or sparse "
            "value could reveal what one person wrote, so it gets no weight. Learn from more data."
        )
    if rare.any():
        note(
            f"{rare.sum():,} words or sparse values get no weight, as fewer than {MIN_PEOPLE} "
            f"{people} share each."
        )
    return rare


def _shared(lists: NBest, wanted: np.ndarray) -> np.ndarray:
    """A mask of the columns that enough people hold. It is complete only for those ``wanted``."""
    pool, index = storage(lists)
    order, people = lists_by_person(index, people_of(lists), MIN_PEOPLE)
    starts, stops = pool.offsets[order], pool.offsets[order + 1]
    firsts = np.append(np.flatnonzero(run_starts(people)), len(order))
    sizes = np.add.reduceat(stops - starts, firsts[:-1])
    counts = np.zeros(len(wanted), np.int64)
    for block in blocks(sizes, rows_at_once(pool.features)):
        own = slice(firsts[block.start], firsts[block.stop])
        held = scipy.sparse.csr_array(pool.features[row_numbers(starts[own], stops[own])] != 0)
        members = np.ones(held.shape[0], bool), np.arange(held.shape[0]), offsets_of(sizes[block])
        counts += np.bincount((scipy.sparse.csr_array(members) @ held).indices, None, len(wanted))
        if (counts[wanted] >= MIN_PEOPLE).all():
            break
    return counts >= MIN_PEOPLE


def blanked(lists: Lists, columns: np.ndarray) -> Lists:
    """The same lists with zeros in the columns of this mask, so that no fit can weigh them."""
    if not columns.any():
        return lists
    pool, index = storage(lists)
    features = pool.features.copy()
    if is_sparse(features):
        features.data[columns[features.indices]] = 0
        features.eliminate_zeros()
    else:
        features[:, columns] = 0
    return with_pool(lists, replace(pool, features=features), index)
