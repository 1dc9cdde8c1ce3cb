"""Reduce a log, or one shard of it, to sums whose size does not grow with the log."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skcfl.data.log import BanditLog, as_log, explored, stated_range
from skcfl.evaluation.rows import Rows

# Inputs are dealt into buckets by id, and the buckets are resampled. A sum of whole inputs is as
# valid a cluster as one input, and the dealing does not depend on how the log is sharded.
BUCKET_BITS = 10
# Propensities are often printed with few digits.
SAME_WEIGHT = 1e-3


@dataclass(frozen=True)
class Overview:
    """What the log says by itself."""

    mean_reward: float
    constant_reward: bool
    reward_range: tuple[float, float]
    range_source: str
    explored: bool


def survey(logs: BanditLog) -> tuple[Any, ...]:
    reward = as_log(logs).reward
    return len(logs), reward.sum(), reward.min(), reward.max(), explored(logs), stated_range(logs)


def overview_of(surveys: Sequence[tuple[Any, ...]]) -> Overview:
    rows, totals, lows, highs, sampled, stated = zip(*surveys, strict=True)
    low, high = float(min(lows)), float(max(highs))
    if stated[0] is not None:
        limits, source = stated[0], "stated"
    elif low < high:
        limits, source = (low, high), "observed"
    else:
        limits, source = (min(low, 0.0), max(high, 1.0)), "assumed"
    mean = min(max(float(sum(totals) / sum(rows)), low), high)
    return Overview(mean, low == high, limits, source, any(sampled))


class Terms(NamedTuple):
    """What one side's estimates are ratios of. Rewards have the log's mean reward taken off."""

    rows: Any
    weight: Any
    capped: Any  # the weight after clipping or shrinkage
    lead: Any  # the weight that this side has beyond the other's
    reward: Any
    weighted_reward: Any
    capped_reward: Any
    residual: Any
    capped_prediction: Any
    direct: Any
    unseen: Any  # the probability that this side has beyond the other's, less `lead`: 0 on average


ROWS, WEIGHT, LEAD, UNSEEN = map(Terms._fields.index, ("rows", "weight", "lead", "unseen"))


class Totals(NamedTuple):
    """Sums that need no resampling."""

    n_rows: float
    n_inputs: float
    squared_weight: float
    supported: float
    changed: float
    apart: float
    unlike_baseline: float  # rows in which the two weights differ
    policy_length: float
    logger_length: float
    prediction: float
    squared_prediction: float
    reward_times_prediction: float
    squared_residual: float
    squared_lead: float  # this and the next two are sums over inputs
    squared_input_residual: float
    squared_input_size: float
    policy_price: float
    baseline_price: float


class Sums(NamedTuple):
    """A side is the policy or the baseline, in that order."""

    buckets: np.ndarray  # side, `Terms`, bucket
    typical: np.ndarray  # the products, over inputs, of both sides' first four `Terms`
    unreachable: np.ndarray  # side: 1 - weight and `unseen`, where the logger was certain
    totals: Totals
    residuals: np.ndarray  # for each bucket: the least hash of an input, and its mean residual
    max_weight: float

    @property
    def sides(self) -> list[Terms]:
        return [Terms(*side) for side in self.buckets.sum(axis=-1)]


def summarise(rows: Rows, centre: float, clip: float | None, shrinkage: float | None) -> Sums:
    logs, weight, share = rows.logs, rows.weight, rows.share
    capped = weight if clip is None else np.minimum(weight, clip)
    if shrinkage is not None:
        capped = weight * shrinkage / (weight**2 + shrinkage)
    reward, predicted = logs.reward - centre, rows.predicted - centre
    lead = np.maximum(weight - weight[::-1], 0)
    terms = Terms(
        rows=1.0,
        weight=weight,
        capped=capped,
        lead=lead,
        reward=reward,
        weighted_reward=weight * reward,
        capped_reward=capped * reward,
        capped_prediction=capped * predicted,
        direct=rows.direct - centre,
        residual=reward - predicted,
        unseen=rows.apart - lead,
    )
    _, first_rows, input_of = np.unique(logs.groups, return_index=True, return_inverse=True)
    by_side = [np.broadcast_to(term, weight.shape) for term in terms]
    inputs = np.array(
        [[np.bincount(input_of, share * term[side]) for term in by_side] for side in (0, 1)]
    )
    policy, hashes = Terms(*inputs[0]), _hashes(logs.ids[first_rows])
    bucket_of = (hashes >> np.uint64(64 - BUCKET_BITS)).astype(np.int64)
    counted = np.flatnonzero(policy.rows)
    by_hash = counted[hashes[counted].argsort()]
    least = by_hash[np.unique(bucket_of[by_hash], return_index=True)[1]]
    residuals = np.full((2, 1 << BUCKET_BITS), np.inf)
    residuals[:, bucket_of[least]] = hashes[least], policy.residual[least] / policy.rows[least]
    certain = share * (True if logs.propensity is None else logs.propensity == 1)
    totals = Totals(
        n_rows=len(logs),
        n_inputs=len(counted),
        squared_weight=share**2 @ weight[0] ** 2,
        supported=share @ (weight[0] > 0),
        changed=share @ rows.changed,
        apart=share @ rows.apart,
        unlike_baseline=share @ (np.maximum(lead.max(axis=0), rows.apart) > SAME_WEIGHT),
        policy_length=rows.lengths[0],
        logger_length=rows.lengths[1],
        prediction=share @ predicted,
        squared_prediction=share @ predicted**2,
        reward_times_prediction=share @ (reward * predicted),
        squared_residual=share @ terms.residual**2,
        squared_lead=np.sum((policy.capped - Terms(*inputs[1]).capped) ** 2),
        squared_input_residual=policy.residual @ policy.residual,
        squared_input_size=policy.rows @ policy.rows,
        policy_price=share @ rows.prices[0],
        baseline_price=share @ rows.prices[1],
    )

    def by_bucket(values: np.ndarray) -> np.ndarray:
        return np.bincount(bucket_of, values, 1 << BUCKET_BITS)

    return Sums(
        np.apply_along_axis(by_bucket, -1, inputs),
        np.einsum("abi,cdi->abcd", inputs[:, :4], inputs[:, :4]),
        np.stack([1 - weight, terms.unseen], axis=1) @ certain,
        totals,
        residuals,
        float(weight[0].max()),
    )


def add_up(parts: Sequence[Sums]) -> Sums:
    *added, samples, largest = map(np.array, zip(*parts, strict=True))
    buckets, typical, unreachable, totals = (field.sum(axis=0) for field in added)
    residuals = np.take_along_axis(samples, samples[:, :1].argmin(axis=0, keepdims=True), 0)[0]
    used, totals = np.isfinite(residuals[0]), Totals(*totals.tolist())
    return Sums(
        buckets[..., used], typical, unreachable, totals, residuals[:, used], float(largest.max())
    )


def _hashes(ids: np.ndarray) -> np.ndarray:
    if ids.dtype == object:
        ids = np.array([zlib.crc32(each.encode("utf-8", "surrogatepass")) for each in ids])
    # Multiplying by the golden ratio spreads consecutive ids evenly.
    return ids.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
