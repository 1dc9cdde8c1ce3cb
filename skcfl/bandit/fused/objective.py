"""The eight objectives, as sums over the lists of a log's shards."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

from skcfl.bandit.weighing import Weighing
from skcfl.data.kernels import Matrix, blocks, csr_arrays, is_sparse, offsets_of, row_numbers
from skcfl.data.log import BanditLog
from skcfl.data.nbest import flat_offsets, spans, storage, view_of
from skcfl.data.shards import LocalShards, Shards
from skcfl.objectives import doubly_controlled

BLOCK_ROWS = 1 << 17
# On this many feature values, over all steps, NumPy has finished before numba has started.
_NUMPY_ITEMS = 300_000_000


@dataclass(frozen=True)
class Batch:
    """Part ``number`` of ``count``, after shuffling each shard's rows with ``seed``."""

    number: int = 0
    count: int = 1
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Rows:
    """One shard as the kernels want it. Without a reward model, ``predicted`` is empty."""

    features: Matrix
    starts: np.ndarray
    stops: np.ndarray
    chosen: np.ndarray
    reward: np.ndarray
    propensity: np.ndarray
    counts: np.ndarray  # how much each row counts
    predicted: np.ndarray
    predicted_starts: np.ndarray
    predicted_shown: np.ndarray


class Objective:
    """`skcfl.objectives.doubly_controlled` of a linear policy, with its gradient by weight.

    ``rewards`` predicts the candidates' rewards; without it, the objective is DPM. Rows whose id
    is in ``left_out`` take no part. ``n_steps`` is about how often it will be called.
    """

    def __init__(
        self,
        shards: Shards,
        rewards: Any,
        *,
        alpha: float,
        reweight: bool,
        left_out: frozenset[str] = frozenset(),
        weighing: Weighing | None = None,
        n_jobs: int | None = None,
        least_propensity: float = 0.0,
        n_steps: float = np.inf,
    ) -> None:
        self.alpha, self.reweight, self.n_jobs = alpha, reweight, n_jobs
        weighing = weighing or Weighing()
        self._parts = shards.derive(_prepare, rewards, left_out, weighing, least_propensity)
        totals = np.sum(self._parts.map(_totals), axis=0)
        self.n_rows, self._means = int(totals[0]), totals[2:] / totals[1]
        self._covariance = np.sum(self._parts.map(_products, self._means), axis=0) / totals[1]
        self.c = 0.0 if rewards is None else 1.0
        self._baseline = 0.0
        self._small: Rows | None = None
        if isinstance(self._parts, LocalShards) and len(self._parts.parts) == 1:
            (rows,) = self._parts.parts
            self._small = rows if rows.features.size * n_steps <= _NUMPY_ITEMS else None

    def centre_rewards(self) -> None:
        """Take the mean reward out of DPM's sum, and add it to the value."""
        self._baseline = float(self._means[0])

    @property
    def reward_deviation(self) -> float:
        return float(np.sqrt(self._covariance[0, 0]))

    @property
    def optimal_c(self) -> float:
        """Cov(r, q) / Var(q) over the shown candidates, or 0 for a constant model."""
        variance = self._covariance[1, 1]
        is_constant = variance <= (1e-7 * self._means[1]) ** 2
        return 0.0 if is_constant else float(self._covariance[0, 1] / variance)

    def __call__(self, weights: np.ndarray, batch: Batch | None = None) -> tuple[float, np.ndarray]:
        """The value and its gradient."""
        batch = batch or Batch()
        # That way scores all rows for each batch, so it suits large batches only.
        if self._small is not None and batch.count <= 8:
            return self._by_score(self._small, weights, batch)
        from skcfl.bandit.fused.kernels import DIRECT, RESIDUAL, WEIGHT

        arguments = self.alpha * weights, self.c, self._baseline, batch, self.n_jobs
        counts, parts = zip(*self._parts.map(_sums, *arguments), strict=True)
        n_rows, sums = sum(counts), np.sum(parts, axis=0)
        if n_rows == 0:  # more batches than any one shard has rows
            return np.nan, np.zeros_like(weights)
        if self.reweight:
            residual = sums[RESIDUAL] / sums[WEIGHT, -1]
            residual[:-1] -= residual[-1] * sums[WEIGHT, :-1] / sums[WEIGHT, -1]
        else:
            residual = sums[RESIDUAL] / n_rows
        total = residual + self.c * sums[DIRECT] / n_rows
        return float(total[-1]) + self._baseline, self.alpha * total[:-1]

    def _by_score(self, rows: Rows, weights: np.ndarray, batch: Batch) -> tuple[float, np.ndarray]:
        members, features = _members(rows, batch), rows.features
        starts, stops = rows.starts[members], rows.stops[members]
        candidates = row_numbers(starts, stops)
        shift = np.repeat(rows.predicted_starts[members] - starts, stops - starts)
        value, by_score = doubly_controlled(
            (features @ weights.astype(features.dtype))[candidates],
            offsets_of(stops - starts),
            rows.chosen[members],
            rows.reward[members] - self._baseline,
            rows.predicted[candidates + shift] if len(rows.predicted) else 0 * candidates,
            rows.propensity[members],
            c=self.c,
            alpha=self.alpha,
            reweight=self.reweight,
            sample_weight=rows.counts[members],
        )
        by_row = np.bincount(candidates, by_score, features.shape[0]).astype(features.dtype)
        return value + self._baseline, (by_row @ features).astype(np.float64)


def _prepare(
    logs: BanditLog, rewards: Any, left_out: frozenset[str], weighing: Weighing, least: float
) -> Rows:
    if left_out:
        logs = logs[np.array([str(each) not in left_out for each in logs.ids.tolist()])]
    features, starts, stops = spans(logs)
    propensity = np.ones(len(logs)) if logs.propensity is None else logs.propensity
    predicted, predicted_starts = np.empty(0, features.dtype), np.zeros(len(logs), np.int64)
    shown = np.zeros(len(logs))
    if rewards is not None and len(logs):
        pool, index = storage(logs)
        used, row_of = np.unique(index, return_inverse=True)
        distinct = view_of(pool)[used]
        predicted = rewards.predict(distinct, features.dtype)
        predicted_starts = flat_offsets(distinct)[row_of]
        shown = predicted[predicted_starts + logs.chosen].astype(np.float64)
    return Rows(
        features,
        starts,
        stops,
        logs.chosen,
        logs.reward,
        np.maximum(propensity, least),
        np.maximum(weighing(logs), 1e-100),  # no batch may weigh nothing
        predicted,
        predicted_starts,
        shown,
    )


def _totals(rows: Rows) -> np.ndarray:
    return np.r_[
        len(rows.reward),
        rows.counts.sum(),
        rows.counts @ rows.reward,
        rows.counts @ rows.predicted_shown,
    ]


def _products(rows: Rows, means: np.ndarray) -> np.ndarray:
    centred = np.column_stack([rows.reward, rows.predicted_shown]) - means
    return centred.T * rows.counts @ centred


@lru_cache(maxsize=16)
def _shuffled(n_rows: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(n_rows)


def _members(rows: Rows, batch: Batch) -> np.ndarray:
    if batch.count == 1:
        return np.arange(len(rows.reward))
    return np.sort(_shuffled(len(rows.reward), batch.seed)[batch.number :: batch.count])


def _sums(
    rows: Rows, weights: np.ndarray, c: float, baseline: float, batch: Batch, n_jobs: int | None
) -> tuple[float, np.ndarray]:
    from joblib import effective_n_jobs

    from skcfl.bandit.fused.kernels import dense_sums, sparse_sums

    members = _members(rows, batch)
    counts = rows.counts[members]
    if is_sparse(features := rows.features):
        kernel: Callable[..., np.ndarray] = partial(sparse_sums, *csr_arrays(features), weights)
    else:
        kernel = partial(dense_sums, np.asarray(features), weights.astype(features.dtype))
    starts, stops = rows.starts[members], rows.stops[members]
    residual = rows.reward[members] - baseline - c * rows.predicted_shown[members]
    per_list = starts, stops, rows.chosen[members], rows.propensity[members], residual, counts
    predicted_starts = rows.predicted_starts[members]

    def block_sums(block: slice) -> np.ndarray:
        arrays = (values[block] for values in per_list)
        return kernel(*arrays, rows.predicted, predicted_starts[block])

    parts, empty = list(blocks(stops - starts, BLOCK_ROWS)), np.zeros((3, len(weights) + 1))
    n_threads = min(effective_n_jobs(n_jobs), len(parts))
    if n_threads <= 1:
        return counts.sum(), sum(map(block_sums, parts), empty)
    # joblib polls for results every 10 ms, which is as long as a whole step takes.
    with ThreadPoolExecutor(n_threads) as threads:
        return counts.sum(), sum(threads.map(block_sums, parts), empty)
