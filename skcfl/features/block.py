"""A few lists' texts, laid out for computing features: each list's candidates, then its source."""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from skcfl.data.kernels import blocks, offsets_of
from skcfl.data.pool import Pool
from skcfl.data.text import TextColumn
from skcfl.features.words import AS_IN_NAMES, SPARE_BITS, Letters, Splitter, Terms

BLOCK_BYTES = 1 << 17  # small enough for the cache
# With this charge, the rows of a block of several lists can be numbered in a key's spare bits.
_BYTES_FOR_A_ROW = 64

Part = TypeVar("Part")


def _normalised(text: str) -> str:
    return unicodedata.normalize("NFKC", text.replace("\r\n", "\n")).strip()


@dataclass(frozen=True)
class Reading:
    """How texts become n-grams. The defaults are those of the text features."""

    prepare: Callable[[str], str] = _normalised
    splitter: Splitter = AS_IN_NAMES
    longest: int = 2
    joint: str = "+"


USUAL = Reading()


def once(compute: Callable[..., Part]) -> Callable[..., Part]:
    """Keep the result for as long as the block, which is the first argument.

    The result must not refer to the block, or both would linger until a garbage collection.
    """

    @wraps(compute)
    def remembered(block: "Block", *arguments: Any) -> Part:
        if (key := (compute, arguments)) not in block.known:
            block.known[key] = compute(block, *arguments)
        return block.known[key]

    return remembered


class Block:
    """It has a *row* for each text. An absent text is empty."""

    def __init__(self, pool: Pool, lists: np.ndarray, reading: Reading) -> None:
        self.pool, self.lists, self.reading = pool, lists, reading
        self.starts, self.stops = pool.offsets[lists], pool.offsets[lists + 1]
        self.sizes = self.stops - self.starts
        self.offsets = offsets_of(self.sizes + 1)
        self.owner = np.arange(len(lists)).repeat(self.sizes + 1)
        self.source = self.offsets[1:][self.owner] - 1
        self.is_candidate = self.source != np.arange(len(self.owner))
        self.candidates = self.is_candidate.nonzero()[0]
        self.known: dict[Any, Any] = {}

    def strings(self, of_candidates: TextColumn | None, of_lists: TextColumn | None) -> list[str]:
        strings = []
        spans = zip(self.lists.tolist(), self.starts.tolist(), self.stops.tolist(), strict=True)
        for at, start, stop in spans:
            strings += (
                of_candidates.between(start, stop) if of_candidates else [""] * (stop - start)
            )
            strings.append(of_lists[at] if of_lists else "")
        return strings

    @once
    def letters(self) -> Letters:
        texts = self.strings(self.pool.texts, self.pool.sources)
        return Letters(list(map(self.reading.prepare, texts)))

    @once
    def ngrams(self) -> list[Terms]:
        return self.reading.splitter.ngrams(
            self.letters(), self.reading.longest, self.reading.joint
        )

    @once
    def held(self, terms: Terms) -> "Held":
        return Held(terms.keys, terms.rows, self)


def blocks_of(pool: Pool, lists: np.ndarray, reading: Reading = USUAL) -> Iterator[Block]:
    """These lists of the pool, in blocks with about equal amounts of text."""
    if len(lists) == 1:
        yield Block(pool, lists, reading)
        return
    starts, stops = pool.offsets[lists], pool.offsets[lists + 1]
    cost = (stops - starts + 1) * _BYTES_FOR_A_ROW
    if pool.texts:
        cost += pool.texts.offsets[stops] - pool.texts.offsets[starts]
    if pool.sources:  # its words are multiplied with each system
        copies = stops - starts if pool.systems else 1
        cost += np.diff(pool.sources.offsets)[lists] * copies
    for part in blocks(cost, BLOCK_BYTES):
        yield Block(pool, lists[part], reading)


class Held:
    """Each text's distinct terms, ordered by key and then by row.

    That brings together the texts of a list that hold a term, into a *run*, so that no two texts
    need to be compared.
    """

    def __init__(self, keys: np.ndarray, rows: np.ndarray, block: Block) -> None:
        self.n_rows = len(block.owner)
        if self.n_rows <= 1 << SPARE_BITS:
            packed = keys + rows
            packed.sort()
            self._firsts = run_starts(packed).nonzero()[0]
            packed = packed.take(self._firsts)
            self.rows = packed & ((1 << SPARE_BITS) - 1)
            self.keys = packed - self.rows
        else:
            order = np.lexsort((rows, keys))
            self._firsts = (run_starts(keys[order]) | run_starts(rows[order])).nonzero()[0]
            self.keys, self.rows = keys[order[self._firsts]], rows[order[self._firsts]]
        self._n_terms = len(keys)
        in_list = self.keys + block.owner.take(self.rows) if len(block.lists) > 1 else self.keys
        self.starts_run = run_starts(in_list)
        self.distinct = np.bincount(self.rows, minlength=self.n_rows)

    def counts(self) -> np.ndarray:
        """How often the text has the term."""
        return np.diff(self._firsts, append=self._n_terms)


def run_starts(values: np.ndarray) -> np.ndarray:
    """A mask of the values that differ from the one before."""
    differs = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=differs[1:])
    return differs
