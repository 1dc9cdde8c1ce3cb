"""Count the n-grams that candidates share with their references."""

from typing import Any

import numpy as np

from skcfl.compiled import kernel
from skcfl.metrics.segments import HASH_FACTOR, Segments


def ngram_totals(lengths: np.ndarray, order: int) -> np.ndarray:
    """How many n-grams of each order, from 1, segments of these lengths hold."""
    return np.maximum(lengths[:, None] - np.arange(order), 0)


def ngram_matches(text: Segments, first: np.ndarray, stop: np.ndarray, order: int) -> np.ndarray:
    """Each candidate's matches of each order in its list's references ``first[i]:stop[i]``.

    An n-gram counts at most as often as it occurs in any one of those references.
    """
    return _matches(text.tokens, text.offsets, text.candidates, first, stop, order)


@kernel
def _slot(keys: np.ndarray, parent: int, token: int) -> tuple[int, Any]:
    """The key of an n-gram, and the slot that holds it or the empty one where it belongs."""
    key = (parent + 1) << 32 | token
    slot = np.int64(np.uint64(key) * HASH_FACTOR >> 36) & (len(keys) - 1)
    while keys[slot] != key and keys[slot] >= 0:
        slot = (slot + 1) & (len(keys) - 1)
    return key, slot


@kernel
def _matches(
    tokens: np.ndarray,
    offsets: np.ndarray,
    candidates: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    order: int,
) -> np.ndarray:
    # The references' n-grams form a trie in a hash table: a key is the slot of the n-gram's
    # prefix and its last token, so two different n-grams never share a key.
    matches = np.zeros((candidates[-1], order), np.int64)
    for i in range(len(first)):
        size = 16
        while size < 4 * order * (offsets[stop[i]] - offsets[first[i]]):
            size *= 2
        keys = np.full(size, -1, np.int64)
        allowed, used = np.zeros(size, np.int32), np.zeros(size, np.int32)
        used_by = np.full(size, -1, np.int64)
        for row in range(first[i], stop[i]):
            for start in range(offsets[row], offsets[row + 1]):
                slot = -1
                for at in range(start, min(start + order, offsets[row + 1])):
                    key, slot = _slot(keys, slot, tokens[at])
                    keys[slot] = key
                    used[slot] = used[slot] + 1 if used_by[slot] == row else 1
                    used_by[slot] = row
                    allowed[slot] = max(allowed[slot], used[slot])
        for row in range(candidates[i], candidates[i + 1]):
            for start in range(offsets[row], offsets[row + 1]):
                slot = -1
                for at in range(start, min(start + order, offsets[row + 1])):
                    key, slot = _slot(keys, slot, tokens[at])
                    if keys[slot] != key:
                        break
                    used[slot] = used[slot] + 1 if used_by[slot] == row else 1
                    used_by[slot] = row
                    matches[row, at - start] += used[slot] <= allowed[slot]
    return matches
