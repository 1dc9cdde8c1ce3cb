"""Batch hope-fear MIRA."""

from itertools import pairwise
from typing import Any

import numpy as np

from skcfl.compiled import kernel
from skcfl.data.kernels import Matrix, csr_arrays, is_sparse
from skcfl.parameters import (
    is_auto,
    is_number,
    require,
    require_count,
    require_flag,
    require_share,
)
from skcfl.tuners.base import Tuner
from skcfl.tuners.problem import Problem

# Lists are visited in runs of this many, and the metric is linearised afresh for each run.
RUN_LENGTH = 500
# Relative to the gains' spread. Under a larger start, hope and fear tend to be one candidate.
START_SIZE = 0.2


class MIRATuner(Tuner):
    """Batch MIRA: small steps toward a hoped-for candidate and away from a feared one.

    Parameters
    ----------
    C : float or "auto", default="auto"
        The cap on a step. Features and gains are standardised, so it has no units. "auto" is
        0.01 from 1,000 lists on, and grows as they get fewer, so that the weights can go as far.
    n_epochs : int, default=60
        Passes over the lists. The result is the running average of the weights after the epoch
        in which it scored best.
    decay : float, default=0.999
        How much of the background corpus remains after each list. A candidate's gain is what it
        would add to the metric of that corpus. Unused with ``y``.
    safe : bool, default=True
        Keep the start if the result scores worse on the tuning lists. Either way, that case gives
        a `NoImprovementWarning`.
    coef_init : array or {name: value}, optional
        The starting weights. By default they are recovered from the lists' totals or order.
    random_state : int, RandomState, Generator or None, default=0
        It decides the order of the lists in each epoch.
    n_jobs : int, optional
        Unused, because each step depends on the last. All learners accept it.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    coef_, coef_init_ : ndarray
        The tuned and the starting weights, in the features' own units and at the same size.
    constant_features_ : ndarray of str
        Features that never vary inside a list. Their weights stay at the start.
    history_ : dict of ndarray
        The ``"score"`` on the tuning lists after each ``"epoch"``; epoch 0 is the start.
    best_epoch_ : int
        The epoch whose average was returned.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> lists = [[[2, 4], [3, 8], [6, 1]], [[-3, -3], [1, -5], [-5, -3]]]
    >>> gains = [[0.28, 0.42, 0.12], [0.15, 0.18, 0.34]]
    >>> MIRATuner().fit(lists, gains).predict(lists).tolist()
    [1, 2]
    """

    def __init__(
        self,
        *,
        C: float | str = "auto",
        n_epochs: int = 60,
        decay: float = 0.999,
        safe: bool = True,
        coef_init: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.C = C
        self.n_epochs = n_epochs
        self.decay = decay
        self.safe = safe
        self.coef_init = coef_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        require(
            self, "C", lambda cap: is_auto(cap) or (is_number(cap) and cap > 0), '"auto" or above 0'
        )
        require_count(self, "n_epochs")
        require_share(self, "decay")
        require_flag(self, "safe")

    def _begin(self, problem: Problem, start: np.ndarray) -> None:
        self.best_epoch_ = 0
        self.history_ = {"epoch": np.array([0]), "score": np.array([problem.fair_value(start)])}

    def _accepted(self, problem: Problem, start: np.ndarray, found: np.ndarray) -> np.ndarray:
        weights = super()._accepted(problem, start, found)
        if weights is start:
            self.best_epoch_ = 0
        return weights

    def _search(
        self, problem: Problem, start: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        cap = np.clip(10 / len(problem), 0.01, 1) if is_auto(self.C) else self.C
        state = _State(problem, start, float(cap), float(self.decay))
        runs = list(pairwise([*range(0, len(problem), RUN_LENGTH), len(problem)]))
        best, average, scores = start, start, []
        for epoch in self._progress(range(self.n_epochs + 1), self.n_epochs + 1, "epoch"):
            # Each pass also scores the average before it. The last average has no such pass.
            if epoch < self.n_epochs:
                for first, stop in random.permutation(runs):
                    state.visit(first, random.permutation(stop - first), average)
                scores.append(float(problem.objective(problem.fair_totals(state.judged_scores))))
            else:
                scores.append(problem.fair_value(average))
            if epoch and scores[-1] == max(scores[1:]):
                best, self.best_epoch_ = average, epoch
            average = state.average()
        self.history_ = {"epoch": np.arange(len(scores)), "score": np.array(scores)}
        return problem.like(start, best)


class _State:
    """The current weights, what their average needs, and the background corpus."""

    def __init__(self, problem: Problem, start: np.ndarray, cap: float, decay: float) -> None:
        self.problem, self.cap, self.decay = problem, cap, decay
        self.matrix = _csr_parts(problem.pool.features)
        self.gaps, self.units = problem.rough_gaps()
        self.weights = start * problem.varies * (START_SIZE / (problem.size(start) or 1.0))
        self.lag, self.scratch = np.zeros_like(start), np.zeros_like(start)
        self.judged_scores = problem.scores(start)
        self.background = problem.fair_totals(self.judged_scores)
        self.background_size = float(len(problem))
        self.n_visits = 0

    def visit(self, first: int, order: np.ndarray, judged: np.ndarray) -> None:
        """Take a step for each of the lists ``first + order``, and score them under ``judged``."""
        problem, n_lists = self.problem, len(self.problem)
        offsets = problem.offsets[first : first + len(order) + 1]
        slope = problem.slope(self.background * (n_lists / self.background_size))[1]
        slope = (slope * self.units * (n_lists / problem.unit)).astype(np.float32)
        gains = self.gaps[offsets[0] : offsets[-1]] @ slope
        picks = hope_fear_steps(
            *self.matrix,
            offsets,
            gains,
            problem.factor,
            order,
            self.n_visits,
            self.cap,
            self.weights,
            self.lag,
            self.scratch,
            judged,
            self.judged_scores,
        )
        self.n_visits += len(order)
        remaining = self.decay ** np.arange(len(order), -1, -1)
        self.background = remaining[0] * self.background + remaining[1:] @ problem.statistics[picks]
        self.background_size = remaining[0] * self.background_size + remaining[1:].sum()

    def average(self) -> np.ndarray:
        return self.weights - self.lag / self.n_visits


def _csr_parts(features: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Dense features keep their storage, and gain the indices of a full CSR matrix."""
    if is_sparse(features):
        return csr_arrays(features)
    n_rows, n_columns = features.shape
    columns = np.tile(np.arange(n_columns, dtype=np.min_scalar_type(n_columns)), n_rows)
    return np.asarray(features).reshape(-1), columns, np.arange(n_rows + 1) * n_columns


@kernel
def hope_fear_steps(
    values: np.ndarray,
    columns: np.ndarray,
    indptr: np.ndarray,
    offsets: np.ndarray,
    gains: np.ndarray,
    factor: np.ndarray,
    visits: np.ndarray,
    n_earlier: int,
    cap: float,
    weights: np.ndarray,
    lag: np.ndarray,
    difference: np.ndarray,
    judged: np.ndarray,
    judged_scores: np.ndarray,
) -> np.ndarray:
    """Visit lists of a CSR matrix, update ``weights`` and ``lag``, and return the rows picked.

    ``gains`` begin at row ``offsets[0]``. Steps are taken on the features times ``factor``, though
    ``weights`` are in the features' own units. After ``n`` visits in all, the average of the
    weights is ``weights - lag / n``. ``difference`` is scratch space, all zeros between calls.
    While it is in the cache, each row is also scored under ``judged``, into ``judged_scores``.
    """
    picks = np.empty(len(visits), np.int64)
    for number, i in enumerate(visits):
        hope = fear = pick = offsets[i]
        most_hoped = most_feared = top = -np.inf
        hope_gain = fear_gain = 0.0
        for row in range(offsets[i], offsets[i + 1]):
            score, other, gain = 0.0, 0.0, gains[np.uint64(row - offsets[0])]
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                value, at = values[entry], np.uint64(columns[entry])
                score += value * weights[at]
                other += value * judged[at]
            judged_scores[row] = other
            if score + gain > most_hoped:
                hope, most_hoped, hope_gain = row, score + gain, gain
            if score - gain > most_feared:
                fear, most_feared, fear_gain = row, score - gain, gain
            if score > top:
                pick, top = row, score
        picks[number] = pick

        loss = (hope_gain - fear_gain) - ((most_hoped - hope_gain) - (most_feared + fear_gain))
        if hope == fear or loss <= 0:
            continue
        for row, sign in ((hope, 1.0), (fear, -1.0)):
            for entry in range(indptr[row], indptr[row + 1]):
                difference[columns[entry]] += sign * values[entry]
        squared_norm = 0.0
        for row, sign in ((hope, 1.0), (fear, -1.0)):
            for entry in range(indptr[row], indptr[row + 1]):
                column = columns[entry]
                squared_norm += sign * values[entry] * difference[column] * factor[column] ** 2
        step = min(cap, loss / squared_norm) if squared_norm > 0 else 0.0
        for row in (hope, fear):
            for entry in range(indptr[row], indptr[row + 1]):
                column = columns[entry]
                change = step * difference[column] * factor[column] ** 2
                weights[column] += change
                lag[column] += (n_earlier + number) * change
                difference[column] = 0.0
    return picks
