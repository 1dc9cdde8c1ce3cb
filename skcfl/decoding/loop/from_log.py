"""The loop's pool for a log: the logged inputs, decoded again, with their ratings."""

from collections.abc import Mapping, Set
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from skcfl.data.kernels import offsets_of
from skcfl.data.log import BanditLog
from skcfl.data.nbest import NBest, flat_pool, rows_at, storage, view_of, with_pool
from skcfl.data.pool import Pool
from skcfl.decoding.decoders.columns import extended, in_columns
from skcfl.decoding.decoders.failures import Fault
from skcfl.decoding.decoders.ranking import as_vector
from skcfl.decoding.loop.checkpoint import describe, digest
from skcfl.decoding.loop.judge import LogJudge
from skcfl.decoding.loop.result import Verdict
from skcfl.exceptions import InputError, some_of
from skcfl.linear.scores import flat_scores

MAX_CANDIDATES = 1000


class LogTask:
    measure = "estimated reward"
    greater_is_better = True

    def __init__(self, logs: BanditLog, reward_model: Any, seed: int, n_jobs: int | None) -> None:
        if logs.slot is not None:
            raise InputError("A decoder gives one output, so its log must have no slots.")
        self._logs = logs = logs.compact()
        logged, self._list_of_row = storage(logs)
        if logged.sources is None or logged.texts is None:
            raise InputError(
                "To decode a log's inputs again, its lists need their sources and their text. "
                "Pass sources to read_nbest (--source)."
            )
        # An input that was logged under several ids is decoded once.
        place = {source: at for at, source in enumerate(dict.fromkeys(logged.sources))}
        self.sources = list(place)
        self._source_of_list = np.array([place[source] for source in logged.sources])
        self._shown = logs.texts_at(logs.chosen)
        self._reward_model = reward_model
        self._judge = LogJudge(logs, reward_model, seed, n_jobs)
        rated = set(rows_at(logs, logs.chosen).tolist())
        self._pool = _distinct(replace(logged, statistics=None, metric=None), rated)

    @property
    def pool(self) -> BanditLog:
        logs = with_pool(self._logs, self._pool, self._list_of_row)
        logs.chosen = self._positions(self._pool)
        return logs

    @property
    def pool_size(self) -> int:
        return int(self._pool.offsets[-1])

    def identity(self) -> dict[str, Any]:
        logs, logged = self._logs, storage(self._logs)[0]
        propensity = None if logs.propensity is None else logs.propensity.tolist()
        shown = in_columns(logged, sorted(logged.feature_names), True).features
        shown = shown[rows_at(logs, logs.chosen)].astype(np.float32)
        rows = [self._shown, logs.reward.tolist(), propensity, logs.sizes.tolist()]
        return {
            "sources": digest(logs.sources),
            "log": digest([*rows, shown.data.tolist()]),
            "reward model": describe(self._reward_model),
        }

    def judge(self, decoded: NBest) -> Verdict:
        _check_same_features(flat_pool(decoded), storage(self._logs)[0])
        return self._judge.verdict(decoded[self._source_of_list])

    def absorb(self, decoded: NBest, weights: Mapping[str, float]) -> int:
        fresh = flat_pool(decoded)
        names = tuple(dict.fromkeys(self._pool.feature_names + fresh.feature_names))
        is_sparse = sparse.issparse(self._pool.features)
        old, fresh = (in_columns(pool, names, is_sparse) for pool in (self._pool, fresh))
        grown = _distinct(extended(old, fresh.take(self._source_of_list), np.arange(len(old))))
        self._pool = self._trimmed(grown, weights)
        return int(grown.offsets[-1] - old.offsets[-1])

    def _trimmed(self, pool: Pool, weights: Mapping[str, float]) -> Pool:
        """Keep each list's logged outputs, and then its best under these weights."""
        sizes = np.diff(pool.offsets)
        if sizes.max() <= MAX_CANDIDATES:
            return pool
        lists = view_of(pool)
        scores = flat_scores(lists, as_vector(weights, lists))
        scores[pool.offsets[self._list_of_row] + self._positions(pool)] = np.inf
        keep = scores == np.inf
        for start, stop in pairwise(pool.offsets):
            keep[start + np.argsort(-scores[start:stop], kind="stable")[:MAX_CANDIDATES]] = True
        return _only(pool, keep)

    def _positions(self, pool: Pool) -> np.ndarray:
        """Where each logged output stands now, found by its text."""
        pairs = zip(self._list_of_row, self._shown, strict=True)
        return np.array([_texts(pool, owner).index(text) for owner, text in pairs])


def _texts(pool: Pool, owner: int) -> list[str]:
    assert pool.texts is not None
    return pool.texts.between(pool.offsets[owner], pool.offsets[owner + 1])


def _distinct(pool: Pool, rated: Set[int] = frozenset()) -> Pool:
    """One row for each text: the one that was rated, or else the first."""
    keep = np.zeros(pool.offsets[-1], bool)
    for owner in range(len(pool)):
        row_of: dict[str, int] = {}
        for row, text in enumerate(_texts(pool, owner), pool.offsets[owner]):
            if text not in row_of or (row in rated and row_of[text] not in rated):
                row_of[text] = row
        keep[list(row_of.values())] = True
    return _only(pool, keep)


def _only(pool: Pool, keep: np.ndarray) -> Pool:
    sizes = np.add.reduceat(keep, pool.offsets[:-1], dtype=np.int64)
    return pool.take_rows(np.arange(len(pool)), np.flatnonzero(keep), offsets_of(sizes))


def _check_same_features(decoded: Pool, logged: Pool) -> None:
    """A rare feature may be missing on one side. One that most candidates have may not."""

    def lacking(pool: Pool, other: Pool) -> list[str]:
        counts = (pool.features != 0).sum(axis=0)
        common = np.flatnonzero(counts > 0.9 * pool.offsets[-1])
        return sorted({pool.feature_names[column] for column in common} - {*other.feature_names})

    new, missing = lacking(decoded, logged), lacking(logged, decoded)
    if new or missing or set(decoded.feature_names).isdisjoint(logged.feature_names):
        raise Fault(
            "gives other features than the log's lists have. "
            f"Missing: {some_of(missing) or 'none'}. New: {some_of(new) or 'none'}"
        )
