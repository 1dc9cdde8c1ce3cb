"""Choose the terms that get a column, and find them again. Both go through the texts in blocks."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from skcfl.data.nbest import NBest, own_storage
from skcfl.features.block import USUAL, Block, Held, Reading, blocks_of, run_starts
from skcfl.features.people import lists_by_person, people_of
from skcfl.features.words import Terms, keys_of

# The terms of one kind in a block, such as its bigrams.
Family = Callable[[Block], Terms]

_PENDING = 1 << 20


class Vocabulary:
    """Some keys, each with a column."""

    def __init__(self, keys: np.ndarray, columns: np.ndarray) -> None:
        order = keys.argsort()
        # The last key equals no term's, and ends every search.
        self._keys, self._columns = np.append(keys[order], 2**63 - 1), columns[order]

    @classmethod
    def of(cls, column_of: Mapping[str, int], joint: str) -> "Vocabulary":
        return cls(keys_of(list(column_of), joint), np.fromiter(column_of.values(), np.int64))

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of these keys are known, and their columns. It is quickest on sorted keys."""
        at = self._keys.searchsorted(keys)
        known = (self._keys.take(at) == keys).nonzero()[0]
        return known, self._columns.take(at.take(known))


class Wanted(NamedTuple):
    family: Family
    least: int = 1
    most: int | None = None


def commonest(
    lists: NBest, wanted: Sequence[Wanted], reading: Reading = USUAL, *, by_count: bool = False
) -> list[list[tuple[int, str]]]:
    """For each family, the terms that tell candidates apart for the most people.

    Each comes as minus that number and its spelling, in this order. A term tells candidates apart
    if only some of them hold it or, ``by_count``, if they hold it unequally often.
    """
    pool, index = own_storage(lists)
    order, people = lists_by_person(index, people_of(lists), max(each.least for each in wanted))
    tallies, done = [_Tally() for _ in wanted], 0
    for block in blocks_of(pool, order, reading):
        behind, done = people[done : done + len(block.lists)], done + len(block.lists)
        for each, tally in zip(wanted, tallies, strict=True):
            keys, owners = _varying(block.held(each.family(block)), block, by_count)
            tally.add(keys, behind[owners], behind[-1])
    chosen = [tally.top(*each[1:]) for each, tally in zip(wanted, tallies, strict=True)]
    del tallies
    found: list[list[tuple[int, str]]] = [[] for _ in wanted]
    # Common terms turn up early, so this seldom reads all of the text.
    for block in blocks_of(pool, np.arange(len(pool)), reading):
        for at, (keys, counts) in enumerate(chosen):
            if len(keys):
                spelt, spellings = _spelt(wanted[at].family(block), keys)
                found[at] += zip((-counts[spelt]).tolist(), spellings, strict=True)
                chosen[at] = np.delete(keys, spelt), np.delete(counts, spelt)
        if not any(len(keys) for keys, _ in chosen):
            break
    return [sorted(terms)[: each.most] for terms, each in zip(found, wanted, strict=True)]


def _varying(held: Held, block: Block, by_count: bool) -> tuple[np.ndarray, np.ndarray]:
    """The key and the list, wherever a term differs between the candidates of a list."""
    starts = held.starts_run.nonzero()[0]
    owners = block.owner.take(held.rows.take(starts))
    stops = np.append(starts[1:], len(held.rows))[: len(starts)]
    holders = stops - starts - ~block.is_candidate.take(held.rows.take(stops - 1))
    varies = (holders > 0) & (holders < block.sizes.take(owners))
    if by_count:
        counts = held.counts() * block.is_candidate.take(held.rows)
        varies |= np.add.reduceat(counts, starts) < holders * np.maximum.reduceat(counts, starts)
    return held.keys.take(starts.compress(varies)), owners.compress(varies)


def _spelt(terms: Terms, keys: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Which of the sorted keys occur among the terms, and their spellings."""
    places, found = Vocabulary(keys, np.arange(len(keys))).find(terms.keys)
    found, first = np.unique(found, return_index=True)
    return found, list(map(terms.spell, places[first].tolist()))


class _Tally:
    """Counts the people behind each key. They must come one after another."""

    def __init__(self) -> None:
        self._keys, self._counts = np.zeros(0, np.int64), np.zeros(0, np.int32)
        self._pending: list[np.ndarray] = []
        self._person, self._own = -1, self._keys  # the latest, who may go on in the next block

    def add(self, keys: np.ndarray, people: np.ndarray, latest: int) -> None:
        """The pairs are sorted by key and then by person."""
        is_new = run_starts(keys) | run_starts(people)
        if len(again := (people == self._person).nonzero()[0]):
            is_new[again] &= ~np.isin(keys[again], self._own)
        own = keys.compress(is_new & (people == latest))
        self._own = np.append(self._own, own) if latest == self._person else own
        self._person = latest
        self._pending.append(keys.compress(is_new))
        if sum(map(len, self._pending)) > max(_PENDING, len(self._keys) // 4):
            self._merge()

    def top(self, least: int, most: int | None) -> tuple[np.ndarray, np.ndarray]:
        """The keys with the highest counts, and those counts. Ties for the last place all stay."""
        self._merge()
        if most is not None and most < len(self._counts):
            least = max(least, np.partition(self._counts, -most)[-most])
        return self._keys[self._counts >= least], self._counts[self._counts >= least]

    def _merge(self) -> None:
        pending, self._pending = np.concatenate([self._keys[:0], *self._pending]), []
        keys, counts = np.unique(pending, return_counts=True)
        at = self._keys.searchsorted(keys)
        is_new = np.append(self._keys, 1)[at] != keys
        self._counts[at[~is_new]] += counts[~is_new]
        self._keys = np.insert(self._keys, at[is_new], keys[is_new])
        self._counts = np.insert(self._counts, at[is_new], counts[is_new])
