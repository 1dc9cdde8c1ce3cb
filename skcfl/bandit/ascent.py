"""Minibatch ascent that remembers the weights which a judge liked best."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcfl.bandit.fused.objective import Batch, Objective
from skcfl.bandit.solvers import Solver
from skcfl.exceptions import InputError
from skcfl.linear.whitening import Whitening

Judge = Callable[[np.ndarray], float]

_CHECKS_PER_EPOCH = 20
_PROGRESS_AFTER_SECONDS = 5
# An anchored ascent has arrived when an epoch adds less than this share to its way or its gain.
_ARRIVED = 0.01


@dataclass(frozen=True)
class Schedule:
    solver: Solver
    batch_size: int
    max_epochs: int
    patience: int
    seed: int
    verbose: int | None


@dataclass(frozen=True, eq=False)
class Anchor:
    """The penalty ``strength / 2 · |spread · (weights - centre)|²``."""

    centre: np.ndarray
    spread: np.ndarray
    strength: float

    def distance(self, one: np.ndarray, other: np.ndarray) -> float:
        return float(np.linalg.norm(self.spread * (one - other)))

    def penalty(self, weights: np.ndarray) -> float:
        return self.strength / 2 * self.distance(weights, self.centre) ** 2

    def pulled(self, weights: np.ndarray, rate: float) -> np.ndarray:
        """A proximal step, which is stable however strong the penalty is."""
        return self.centre + (weights - self.centre) / (1 + rate * self.strength)


@dataclass(frozen=True, eq=False)
class Ascent:
    weights: np.ndarray
    best_epoch: float  # 0 if nothing beat the start
    history: dict[str, np.ndarray]
    was_cut_short: bool  # whether the last epoch ended a climb that was still going up


def ascend(
    objective: Objective,
    start: np.ndarray,
    coordinates: Whitening,
    schedule: Schedule,
    *,
    judge: Judge | None,
    gradient_unit: float,
    anchor: Anchor | None = None,
) -> Ascent:
    """Without a judge the penalised objective decides, and without either the last weights win."""
    n_batches, solver = -(-objective.n_rows // schedule.batch_size), schedule.solver
    steps_per_check = -(-n_batches // _CHECKS_PER_EPOCH) if judge or not anchor else n_batches

    def check(epoch: float, value: float, weights: np.ndarray) -> tuple[float, float, float]:
        if judge:
            return epoch, value, judge(weights)
        return epoch, value, value - anchor.penalty(weights) if anchor else np.nan

    history, best, best_weights = [check(0.0, objective(start)[0], start)], 0, start
    # A judge needs the whole way to choose from. Otherwise, short steps need not cover it.
    weights = origin = last_epoch = anchor.centre if anchor and not judge else start
    values, has_ended = [], True
    for step, batch in enumerate(_batches(schedule, n_batches), 1):
        value, gradient = objective(weights, batch)
        move = solver.step(slope := coordinates.gradient(gradient) / gradient_unit)
        weights = weights + coordinates.weights(move)
        if anchor:
            rate = np.linalg.norm(move) / np.linalg.norm(slope) if slope.any() else 1 / solver.eta
            weights = anchor.pulled(weights, rate / gradient_unit)
        if not np.isfinite(weights).all():
            raise InputError(
                f"The weights overflowed at step {step}. Lower eta, or set standardize=True."
            )
        values.append(value)
        if step % steps_per_check == 0 or step == n_batches * schedule.max_epochs:
            history.append(check(step / n_batches, float(np.nanmean(values)), weights))
            values.clear()
            if not (judge or (anchor and best)) or history[-1][2] > history[best][2]:
                best, best_weights = len(history) - 1, weights
            elif len(history) - 1 - best >= schedule.patience:
                break
        if anchor and step % n_batches == 0:
            if anchor.distance(weights, last_epoch) <= _ARRIVED * anchor.distance(weights, origin):
                break
            # On a long log, the noise of the batches keeps the weights from ever standing still.
            first, before, now = (history[at][2] for at in (1, -2, -1))
            if not judge and step >= schedule.patience and now - before <= _ARRIVED * (now - first):
                break
            last_epoch = weights
    else:
        has_ended = best < len(history) - 1 or not (judge or anchor)
    columns = dict(zip(("epoch", "objective", "validation"), np.array(history).T, strict=True))
    return Ascent(best_weights, history[best][0], columns, not has_ended)


def _batches(schedule: Schedule, n_batches: int) -> Iterator[Batch]:
    from tqdm import tqdm

    generator, automatic = np.random.default_rng(schedule.seed), schedule.verbose is None
    options: dict[str, Any] = {
        "delay": _PROGRESS_AFTER_SECONDS if automatic else 0,
        "disable": None if automatic else not schedule.verbose,
    }
    seeds = (int(generator.integers(2**63)) for _ in range(schedule.max_epochs))
    batches = (Batch(number, n_batches, seed) for seed in seeds for number in range(n_batches))
    total = schedule.max_epochs * n_batches
    yield from tqdm(batches, "Learning", total, leave=False, unit="step", **options)
