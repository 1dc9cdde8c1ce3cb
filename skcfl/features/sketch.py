"""Remember which rows a fit saw, in little space and without keeping what they hold.

Records store these sketches, so the key of a row must never change.
"""

import re
import zlib
from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from skcfl.data.kernels import is_sparse
from skcfl.data.log import BanditLog
from skcfl.data.nbest import Lists, spans, storage
from skcfl.data.shards import as_shards
from skcfl.data.splits import text_keys
from skcfl.features.names import is_computed
from skcfl.features.routes import is_routed

# Bytes for each key: 4 while the sketch is short, and never fewer than 1.5.
_AMPLE, _LEAST, _SHORT = 4, 1.5, 1 << 17
_PROBES = 10
_MERGED_ID = re.compile(r"(?:#\d+\+*)+$")  # what merge_logs adds


@dataclass(frozen=True)
class Sketch:
    """A Bloom filter of rows. It knows each of its own, and mistakes at most 0.4% of the others."""

    bits: bytes

    def __repr__(self) -> str:
        return f"Sketch({len(self.bits):,} bytes)"

    @classmethod
    def of(cls, *logs: Any) -> Self:
        """From logs in memory or in shards."""
        shards = [as_shards(each) for each in logs]
        n_keys = sum(count for each in shards for count in each.map(_count_keys))
        size = int(max(min(_AMPLE * n_keys, _SHORT), _LEAST * n_keys, 256))
        parts = [part for each in shards for part in each.map(_bits, size)]
        return cls(np.bitwise_or.reduce(parts).tobytes())

    def holds(self, logs: BanditLog) -> np.ndarray:
        """A mask of the rows with the id, content, choice and rating of a row that was seen.

        A new log may use the old ids and lists again, and so repeat some rows by chance. Leaving
        those out would thin out the usual ratings and bias every mean. So no row counts if the
        lists match about as often with other rows' choices and ratings as with their own.
        """
        inputs, outcomes = input_keys(logs), _outcome_keys(logs)
        own = self._has(inputs, outcomes)
        others = self._has(inputs, np.random.default_rng(0).permutation(outcomes))
        more, fewer = np.sum(own & ~others), np.sum(others & ~own)
        return own & (not fewer or more - fewer > 3 * np.sqrt(more + fewer))

    def _has(self, inputs: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
        bits = np.unpackbits(np.frombuffer(self.bits, np.uint8)).view(bool)
        return np.any(
            [
                np.all([bits[at] for at in _places(keys, outcomes, len(bits))], axis=0)
                for keys in inputs.T
            ],
            axis=0,
        )


def input_keys(logs: BanditLog) -> np.ndarray:
    """A column with a hash of each row's id and content.

    Ids that only count lines change when a file is cut or sorted. Such a log gets a second column,
    in which content that does not recur stands by itself.
    """
    if logs._input_keys is not None:
        return logs._input_keys
    ids = _id_keys(logs.ids)
    if storage(logs)[0].has_ids:
        return _with_content(ids, logs)[:, None]
    keys, bare = _with_content(np.stack([ids, np.zeros_like(ids)]), logs)
    contents, counts = np.unique(bare[np.unique(keys, return_index=True)[1]], return_counts=True)
    return np.column_stack([keys, np.where(np.isin(bare, contents[counts == 1]), bare, keys)])


def _count_keys(logs: BanditLog) -> int:
    return len(logs) * (1 if storage(logs)[0].has_ids else 2)


def _with_content(keys: np.ndarray, logs: BanditLog) -> np.ndarray:
    """The features are content only where no text is."""
    (pool, index), (features, starts, stops) = storage(logs), spans(logs)
    # A call stays the same call when a longer log offers it more models.
    for column in pool.texts, None if is_routed(logs) else pool.systems:
        keys = _mixed(keys) + text_keys(column, starts, stops)
    keys = _mixed(keys) + text_keys(pool.sources, index, index + 1)
    if pool.texts is None and pool.sources is None:
        given = [at for at, name in enumerate(pool.feature_names) if not is_computed(name)]
        for rows in starts, stops - 1:
            keys = _mixed(keys) + _feature_keys(features[rows][:, given])
    return _mixed(keys)


def keeping_keys(lists: Lists) -> Lists:
    """Call this before a change to the features, so that a sketch still knows a log's rows."""
    if isinstance(lists, BanditLog):
        lists, keys = copy(lists), input_keys(lists)
        lists._input_keys = keys
    return lists


def _id_keys(ids: np.ndarray) -> np.ndarray:
    names = (_MERGED_ID.sub("", str(each)) for each in ids.tolist())
    return np.fromiter((zlib.crc32(name.encode("utf-8", "surrogatepass")) for name in names), "u8")


def _feature_keys(rows: Any) -> np.ndarray:
    """The same in any order of columns, dense or sparse, and in either precision."""
    values = (rows.data if is_sparse(rows) else rows).astype(np.float32)
    keys = _mixed(np.nan_to_num(values + 0).view(np.uint32).astype(np.uint64))  # 0 stays 0
    if not is_sparse(rows):
        return keys.sum(axis=1)
    return np.diff(np.append(np.uint64(0), keys.cumsum())[rows.indptr])


def _outcome_keys(logs: BanditLog) -> np.ndarray:
    ratings = (logs.reward + 0).astype(np.float32).view(np.uint32)
    shown = logs.chosen.astype(np.uint64)
    if is_routed(logs):
        rows = spans(logs)[1] + logs.chosen
        shown = text_keys(storage(logs)[0].systems, rows, rows + 1)
    keys = (shown << np.uint64(32)) + ratings
    # A query that recurs shows the same page, and mostly gets the same clicks.
    return keys if logs.slot is None else keys + _mixed(_id_keys(logs.impression))


def _bits(logs: BanditLog, size: int) -> np.ndarray:
    bits, outcomes = np.zeros(8 * size, bool), _outcome_keys(logs)
    for keys in input_keys(logs).T:
        for at in _places(keys, outcomes, len(bits)):
            bits[at] = True
    return np.packbits(bits)


def _places(inputs: np.ndarray, outcomes: np.ndarray, n_bits: int) -> Iterable[np.ndarray]:
    """Equal rows are numbered, so that a row that was seen once stands for only one of them."""
    keys = _mixed(inputs + outcomes)
    order = np.argsort(keys, kind="stable")
    keys[order] += (np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])).astype("u8")
    for _ in range(_PROBES):
        keys = _mixed(keys + np.uint64(1))
        yield keys % np.uint64(n_bits)


def _mixed(keys: np.ndarray) -> np.ndarray:
    """The last step of SplitMix64, which spreads each bit over all."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))
