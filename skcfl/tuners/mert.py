"""Minimum error rate training."""

import time
from collections.abc import Collection
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs

from skcfl.parameters import require, require_count, require_flag
from skcfl.tuners.base import Tuner
from skcfl.tuners.expected import anneal
from skcfl.tuners.limits import weight_limits
from skcfl.tuners.line_search import Climber
from skcfl.tuners.problem import Problem
from skcfl.tuners.space import Space

DIRECTIONS = ("axes", "random", "gradient")
# A search ends after a round that gains less than this, in units of `Problem.unit`.
TOLERANCE = 1e-3


class Stage(NamedTuple):
    """One row of ``history_``."""

    search: int
    stage: str
    reached: float
    seconds: float


@dataclass(eq=False)
class Search:
    number: int
    random: np.random.Generator
    climber: Climber
    stages: list[Stage] = field(default_factory=list)

    @property
    def value(self) -> float:
        return self.climber.value

    def note(self, stage: str, problem: Problem) -> None:
        self.stages.append(Stage(self.number, stage, self.value, _seconds(problem)))


class MERTLineSearch(Tuner):
    """Minimum error rate training: exact line searches on the corpus metric.

    Each search anneals a softened metric from its starting point. Those that can still win then
    move to the best place on one line after another. The result never scores below the start, and
    gains nothing from ties.
    ``MERTLineSearch(anneal=False, directions=["axes"], n_restarts=20)`` is Och's plain search.

    Parameters
    ----------
    anneal : bool, default=True
        Begin each search by climbing the metric that a softmax over each list expects, while the
        softmax hardens. The untouched start then competes as one more search.
    directions : collection of {"axes", "random", "gradient"}, default=all three
        The lines of a round: along single weights, at random, and along the gradient of the
        expected metric. Beside other kinds, a round takes at most 32 of the axes.
    n_restarts : int, default=8
        Searches from random points, besides that from the start.
    max_iter : int, default=30
        The most rounds in a search. It ends sooner once a round gains next to nothing.
    fixed : collection of features, or {feature: value}, optional
        Weights that keep their starting value, or take the given one unless it is None. A feature
        is a name, a column number, or a label such as ``"tm"`` for ``tm_0``, ``tm_1``, ...
    bounds : {feature: (lowest, highest)}, optional
        Limits in the features' own units, with None for no limit.
    coef_init : array or {name: value}, optional
        The starting weights. By default they are recovered from the lists' totals or order.
    random_state : int, RandomState, Generator or None, default=0
    n_jobs : int, optional
        Threads, over which the searches are spread. They do not change the result.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    coef_, coef_init_ : ndarray
        The tuned and the starting weights, in the features' own units, and at the same size as
        far as the limits allow.
    constant_features_ : ndarray of str
        Features that never vary inside a list. Their weights stay at the start.
    history_ : dict of ndarray
        An ``"epoch"`` is one ``"stage"`` ("start", "anneal" or "round") of one ``"search"``. It has
        the score ``"reached"``, the best ``"score"`` so far, and the process's CPU ``"seconds"``
        since ``fit`` began.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> lists = [[[2, 4], [3, 8], [6, 1]], [[-3, -3], [1, -5], [-5, -3]]]
    >>> gains = [[0.28, 0.42, 0.12], [0.15, 0.18, 0.34]]
    >>> MERTLineSearch().fit(lists, gains).predict(lists).tolist()
    [1, 2]
    """

    def __init__(
        self,
        *,
        anneal: bool = True,
        directions: Collection[str] = DIRECTIONS,
        n_restarts: int = 8,
        max_iter: int = 30,
        fixed: Any = None,
        bounds: Any = None,
        coef_init: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.anneal = anneal
        self.directions = directions
        self.n_restarts = n_restarts
        self.max_iter = max_iter
        self.fixed = fixed
        self.bounds = bounds
        self.coef_init = coef_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        def are_known(kinds: Any) -> bool:
            is_filled = isinstance(kinds, Collection) and len(kinds) > 0
            return is_filled and all(kind in DIRECTIONS for kind in kinds)

        require_flag(self, "anneal")
        require(self, "directions", are_known, f"a list of one or more of {DIRECTIONS}")
        require_count(self, "n_restarts", least=0)
        require_count(self, "max_iter")

    def _limits(self, problem: Problem, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return weight_limits(problem.pool.feature_names, start, self.fixed, self.bounds)

    def _allowed(self, problem: Problem, start: np.ndarray) -> np.ndarray:
        return np.clip(start, *self._limits(problem, start))

    def _begin(self, problem: Problem, start: np.ndarray) -> None:
        self._record([Stage(0, "start", problem.fair_value(start), _seconds(problem))])

    def _record(self, stages: list[Stage]) -> None:
        search, stage, reached, seconds = map(np.array, zip(*stages, strict=True))
        self.history_ = {
            "epoch": np.arange(len(stages)),
            "search": search,
            "stage": stage,
            "reached": reached,
            "score": np.maximum.accumulate(reached),
            "seconds": seconds,
        }

    def _search(
        self, problem: Problem, start: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        lower, upper = self._limits(problem, start)
        space = Space(problem, start, lower, upper)
        if not space.free.any():
            return start

        seeds = random.integers(2**63, size=1 + self.n_restarts + self.anneal)
        begun = partial(self._begun, problem, space, seeds)
        searches = self._map(begun, range(len(seeds)), "search")
        climb = partial(self._climbed, problem)
        ranked = sorted(searches, key=lambda search: -search.value)
        # A second thread would only wait for the leader, so it climbs the runner-up just in case.
        climbed = self._map(climb, ranked[: min(effective_n_jobs(self.n_jobs), 2)], "climb")
        if self.anneal:
            # Lines add little to an annealed point. The leader shows how much, and a search that
            # is more than that behind it cannot be expected to win.
            enough = ranked[0].value - (climbed[0].value - ranked[0].value)
            ranked = [each for each in ranked if each.value >= enough]
        for search in climbed[: len(ranked)] + self._map(climb, ranked[len(climbed) :], "climb"):
            searches[search.number] = search
        stages = [stage for search in searches for stage in search.stages]
        self._record(sorted(stages, key=lambda stage: stage.stage == "round"))

        best, to_beat = start, problem.fair_value(start)
        for search in sorted(searches, key=lambda search: -search.value):
            if search.value > to_beat + space.resolution:
                weights = start.copy()
                weights[space.columns] = search.climber.point * space.factor
                weights = _resized(problem, weights, start, lower, upper)
                if (value := problem.fair_value(weights)) > to_beat + space.resolution:
                    best, to_beat = weights, value
        return best

    def _begun(self, problem: Problem, space: Space, seeds: np.ndarray, number: int) -> Search:
        """Search 0 is from the start. So is the one after the restarts, which is not annealed."""
        random = np.random.default_rng(seeds[number])
        is_restart = 0 < number <= self.n_restarts
        point = space.random_point(random) if is_restart else space.start
        search = Search(number, random, Climber(space, point))
        search.note("start", problem)
        if self.anneal and number <= self.n_restarts:
            search.climber = Climber(space, anneal(space, point, random))
            search.note("anneal", problem)
        return search

    def _climbed(self, problem: Problem, begun: Search) -> Search:
        search = replace(begun, climber=copy(begun.climber), stages=list(begun.stages))
        for _ in range(self.max_iter):
            before = search.value
            search.climber.round(set(self.directions), search.random)
            search.note("round", problem)
            if not search.value > before + TOLERANCE * problem.unit:
                break
        return search


def _seconds(problem: Problem) -> float:
    return time.process_time() - problem.created


def _resized(
    problem: Problem, weights: np.ndarray, start: np.ndarray, lower: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """The same ranking, as near to the size of the start as the limits allow."""
    scaled = problem.varies & (weights != 0)
    if scaled.any():
        ratios = np.array([lower[scaled], upper[scaled]]) / weights[scaled]
        wanted = (problem.size(start) or 1.0) / problem.size(weights)
        ratio = np.clip(wanted, ratios.min(axis=0).max(), ratios.max(axis=0).min())
        weights = np.where(scaled, ratio * weights, weights)
    return np.clip(weights, lower, upper)  # against rounding
