"""Compute text features by name. The names are read once, and the texts a block at a time."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import scipy

from skcfl.data.collect import Bounds, MemorySpool, index_type
from skcfl.data.kernels import Matrix, is_sparse, row_numbers
from skcfl.data.pool import Pool
from skcfl.exceptions import InputError, some_of
from skcfl.features.block import Block, blocks_of
from skcfl.features.context import CONTEXT, parts_of, products
from skcfl.features.families import FAMILIES, entries, routed
from skcfl.features.measures import MEASURES
from skcfl.features.names import WIDE, family_of, is_computed
from skcfl.features.plugged import Columns, plugged, specs_of
from skcfl.features.vocabulary import Family, Vocabulary

GIVEN, PLUGIN = "text.route_given", "text.route_plugin"
_MEASURED = tuple({family_of(name) for name in MEASURES})


class Part(NamedTuple):
    """The values of one block, by candidate and column. Values for the same place add up."""

    n_rows: int
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, block: Block, found: Iterable[tuple[np.ndarray, ...]]) -> "Part":
        """From rows of the block, columns and values. Those of the sources are left out."""
        rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        kept = (block.is_candidate.take(rows) & (values != 0)).nonzero()[0]
        rows = (block.is_candidate.cumsum() - 1).take(rows.take(kept))
        return cls(len(block.candidates), rows, columns.take(kept), values.take(kept))


class Recipe:
    """How to compute the features with these names. It never changes, so threads can share it."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        by_family: dict[str, dict[str, int]] = {}
        for column, name in enumerate(names):
            by_family.setdefault(family_of(name), {})[name] = column
        self._is_wide = any(name.startswith(WIDE) for name in names)
        self._needs = [f"{family}:*" for family in by_family]
        self._measured: dict[str, int] = {}
        self._plugged: dict[str, int] = {}
        self._vocabularies: dict[str, Vocabulary] = {}
        for family, column_of in by_family.items():
            if family in _MEASURED:
                _require_known(column_of, MEASURES)
                self._measured |= column_of
            elif family.startswith("plugin.") or family == CONTEXT:
                self._plugged |= column_of
            else:
                _require_known([family], [*FAMILIES, GIVEN, PLUGIN])
                terms = {name.partition(":")[2]: column for name, column in column_of.items()}
                self._vocabularies[family] = Vocabulary.of(terms, "+")
        self._routed = {family: _inputs(by_family.get(family, ())) for family in (GIVEN, PLUGIN)}
        routed_plugins = [name for name in self._routed[PLUGIN] if name.startswith("plugin.")]
        self._products = list(by_family.get(CONTEXT, ()))
        partners = list(dict.fromkeys(parts_of(name)[1] for name in self._products))
        self._partners = (
            partners,
            Recipe([n for n in partners if is_computed(n)]) if partners else None,
        )
        plugins = [name for name in self._plugged if name not in by_family.get(CONTEXT, ())]
        self._specs = specs_of([*plugins, *routed_plugins])
        self._dense = np.array([*self._measured.values(), *self._plugged.values()], np.int64)

    def matrix(self, pool: Pool, from_plugins: Columns | None = None) -> Matrix:
        """A row for each candidate. It is sparse if there are words or the like."""
        dtype = pool.features.dtype if GIVEN in self._vocabularies else np.float32
        parts = self._parts(pool, from_plugins)
        if self._is_wide:
            return stacked(parts, len(self.names), dtype)
        matrix, done = np.zeros((pool.offsets[-1], len(self.names)), dtype), 0
        for part in parts:
            matrix[done + part.rows, part.columns] = part.values
            done += part.n_rows
        return matrix

    def scores(self, pool: Pool, weights: np.ndarray) -> np.ndarray:
        """``matrix(pool) @ weights``, without the matrix. Equal rows get equal scores."""
        sums = [
            np.bincount(part.rows, part.values * weights.take(part.columns), part.n_rows)
            for part in self._parts(pool, None)
        ]
        return np.concatenate(sums)

    def _parts(self, pool: Pool, from_plugins: Columns | None) -> Iterator[Part]:
        self._check_inputs(pool)
        from_plugins = plugged(self._specs, pool) if from_plugins is None else from_plugins
        if self._products:
            from_plugins = from_plugins | products(self._products, pool, self._partners_in(pool))
        _require_known([*self._plugged, *self._routed[PLUGIN]], from_plugins)
        families = dict(FAMILIES)
        if GIVEN in self._vocabularies:
            families[GIVEN] = routed_by_given(pool, self._routed[GIVEN])
        if PLUGIN in self._vocabularies:
            families[PLUGIN] = routed_by_plugin(pool, self._routed[PLUGIN], from_plugins)
        for block in blocks_of(pool, np.arange(len(pool))):
            found = [self._dense_entries(block, from_plugins)]
            for family, vocabulary in self._vocabularies.items():
                keys, rows, values = entries(families[family](block), block)
                known, columns = vocabulary.find(keys)
                found.append((rows.take(known), columns, values.take(known)))
            yield Part.of(block, found)

    def _partners_in(self, pool: Pool) -> Columns:
        """The features that the context is multiplied with."""
        names, recipe = self._partners
        assert recipe is not None
        found = dict(zip(recipe.names, recipe.matrix(pool).T, strict=True)) if recipe.names else {}
        wanted = {at: name for at, name in enumerate(pool.feature_names) if name in names}
        given = pool.features[:, list(wanted)]
        found |= zip(
            wanted.values(), (given.toarray() if is_sparse(given) else given).T, strict=True
        )
        if not is_sparse(pool.features):  # an absent sparse feature is 0
            _require_known(names, found)
        return dict.fromkeys(names, np.zeros(pool.offsets[-1])) | found

    def _dense_entries(self, block: Block, from_plugins: Columns) -> tuple[np.ndarray, ...]:
        values = np.zeros((len(self._dense), len(block.owner)), np.float32)
        for at, name in enumerate(self._measured):
            values[at] = MEASURES[name](block)
        if self._plugged:
            rows = row_numbers(block.starts, block.stops)
            given = [from_plugins[name][rows] for name in self._plugged]
            values[len(self._measured) :, block.candidates] = given
        columns, rows = values.nonzero()
        return rows, self._dense[columns], values[columns, rows]

    def _check_inputs(self, pool: Pool) -> None:
        def needing(*prefixes: str) -> str:
            return some_of(family for family in self._needs if family.startswith(prefixes))

        if pool.texts is None and (needed := needing(*_MEASURED, "text.word", "text.bigram")):
            raise InputError(
                f"The features {needed} are computed from the candidates' text, but these lists "
                "hold none. To choose a system before it answers, learn from lists without text "
                "too."
            )
        for column, noun, prefixes in (
            (
                pool.sources,
                "source",
                ("text.source", "text.route:", "text.route_word", "text.route_size"),
            ),
            (pool.systems, "system", ("text.system", "text.route")),
        ):
            if column is None and (needed := needing(*prefixes)):
                raise InputError(
                    f"The features {needed} are computed from the {noun}, but these lists hold "
                    f"none. Give it as a column {noun}, or as {noun}s in Python."
                )


def stacked(parts: Iterable[Part], width: int, dtype: type | np.dtype) -> Matrix:
    """One sparse matrix, which grows in place so that nothing is held twice."""
    values, columns, bounds = MemorySpool(), MemorySpool(), Bounds(MemorySpool())
    for part in parts:
        places = part.rows, part.columns
        rows = scipy.sparse.csr_array((part.values, places), (part.n_rows, width), dtype)
        values.write(rows.data)
        columns.write(rows.indices.astype(np.int32))
        bounds.extend(rows.indptr)
    indptr = bounds.spool.array(np.int64).astype(index_type(bounds.end))
    arrays = values.array(dtype), columns.array(np.int32), indptr
    return scipy.sparse.csr_array(arrays, (len(indptr) - 1, width))


def routed_by_given(pool: Pool, names: Sequence[str]) -> Family:
    column_of = {name: column for column, name in enumerate(pool.feature_names)}
    if not is_sparse(pool.features):  # an absent sparse feature is 0
        _require_known(names, column_of)
    names = [name for name in names if name in column_of]
    return routed(names, pool.features[pool.offsets[:-1]][:, [column_of[name] for name in names]])


def routed_by_plugin(pool: Pool, names: Sequence[str], from_plugins: Columns) -> Family:
    inputs = np.array([from_plugins[name][pool.offsets[:-1]] for name in names], np.float32)
    return routed(names, inputs.reshape(len(names), len(pool)).T)


def input_of(name: str) -> str:
    """The feature that a product with a system is made from."""
    return unquote(name.partition(":")[2].rpartition("+")[0])


def _inputs(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(input_of, names)))


def _require_known(names: Iterable[str], known: Container[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"These features are needed, but are neither in the lists nor computed by this version "
            f"of skcfl and its plugins: {some_of(unknown)}."
        )
