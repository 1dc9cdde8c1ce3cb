"""The families of text features that have a column for each word, bigram or system.

Stored weights name these features, so what a name computes must never change.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from skcfl.data.kernels import Matrix, is_sparse, row_numbers
from skcfl.features.block import Block, once
from skcfl.features.vocabulary import Family
from skcfl.features.words import Terms, escaped, joined, keys_of


def entries(terms: Terms, block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Keys, rows and values. Terms that bring no values give each text a vector of length 1."""
    if terms.values is not None:
        return terms.keys, terms.rows, terms.values
    held = block.held(terms)
    values = np.maximum(held.distinct, 1).astype(np.float32) ** -0.5
    return held.keys, held.rows, values.take(held.rows)


@lru_cache(1 << 14)
def _key_of(name: str) -> int:
    return int(keys_of([escaped(name)], "+")[0])


@once
def _systems(block: Block) -> Terms:
    systems = block.strings(block.pool.systems, None)
    rows = [row for row, system in enumerate(systems) if system]
    return Terms(
        np.array([_key_of(systems[row]) for row in rows], np.int64),
        np.array(rows, np.int64),
        lambda at: escaped(systems[rows[at]]),
        np.ones(len(rows), np.float32),
    )


def _by_system(terms: Terms, block: Block) -> Terms:
    """The product of each term of a list's source with each of its candidates' systems."""
    systems = _systems(block)
    sources = block.source[systems.rows]
    starts, stops = terms.rows.searchsorted(sources), terms.rows.searchsorted(sources + 1)
    own, system = row_numbers(starts, stops), np.arange(len(sources)).repeat(stops - starts)
    return Terms(
        joined(terms.keys[own], systems.keys[system]),
        systems.rows[system],
        lambda at: f"{terms.spell(own[at])}+{systems.spell(system[at])}",
        None if terms.values is None else terms.values[own],
    )


def routed(names: Sequence[str], inputs: Matrix) -> Family:
    """The products of the systems with features of the input, which has a row for each list."""
    keys = np.fromiter(map(_key_of, names), np.int64, len(names))
    return lambda block: _by_inputs(names, keys, inputs[block.lists], block)


def _by_inputs(names: Sequence[str], keys: np.ndarray, inputs: Matrix, block: Block) -> Terms:
    lists, columns = inputs.nonzero()
    values = inputs.data[inputs.data != 0] if is_sparse(inputs) else inputs[lists, columns]
    sources = block.offsets[lists + 1] - 1
    terms = Terms(keys[columns], sources, lambda at: escaped(names[columns[at]]), values)
    return _by_system(terms, block)


def _by_length(block: Block) -> Terms:
    lengths = block.letters().sizes[block.offsets[1:] - 1]
    # Around 0 for a usual input, or else these columns would mostly repeat the systems'.
    inputs = np.log(np.where(lengths, lengths, 100) / 100).astype(np.float32)
    return _by_inputs(["length"], np.array([_key_of("length")]), inputs[:, None], block)


def _by_size(block: Block) -> Terms:
    """What a call costs grows in step with its prompt, and not with the logarithm."""
    inputs = block.letters().sizes[block.offsets[1:] - 1].astype(np.float32)
    return _by_inputs(["characters"], np.array([_key_of("characters")]), inputs[:, None], block)


FAMILIES: dict[str, Family] = {
    "text.system": _systems,
    "text.word": lambda block: block.ngrams()[0],
    "text.bigram": lambda block: block.ngrams()[1],
    "text.route": _by_length,
    "text.route_size": _by_size,
    "text.route_word": lambda block: _by_system(block.ngrams()[0], block),
}
