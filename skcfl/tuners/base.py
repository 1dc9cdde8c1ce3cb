"""The steps of ``fit`` that do not depend on the method."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from skcfl.base import LinearRanker
from skcfl.data.nbest import NBest, as_nbest, require_complete, storage, view_of
from skcfl.estimator import record_columns
from skcfl.exceptions import InputError, NoImprovementWarning, warn
from skcfl.features.computed import with_default_features, with_named_features
from skcfl.features.privacy import blanked, rare_columns
from skcfl.linear.pruning import optional_columns, pruned
from skcfl.linear.start import starting_weights, unmade_choices
from skcfl.linear.whitening import column_spread
from skcfl.metrics.grades import MeanGrade
from skcfl.parameters import draw_seeds, require_jobs
from skcfl.tuners.problem import Problem

Item = TypeVar("Item")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes longer than a small fit


class Tuner(LinearRanker):
    """Finds the start, lets a method search, and makes sure that the result is no worse.

    A subclass has the four parameters below, and implements ``_search``.
    """

    coef_init: Any
    random_state: Any
    n_jobs: int | None
    verbose: int

    # A weight for each word needs a penalty, or it merely learns the tuning lists by heart.
    takes_words: ClassVar[bool] = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Tune the weights.

        Parameters
        ----------
        X : NBest, Pairs, 3-D array or sequence of 2-D arrays
            The lists. Without ``y`` they must have references or grades, or be the pairs that
            `read_pairs` returns. Lists with no numbers get the default text features.
        y : sequence of sequences of float, optional
            A gain for each candidate, on any scale; higher is better. It takes the place of any
            references, and the mean gain of the picks is maximised.
        """
        require_jobs(self)
        self._check_parameters()
        random = np.random.default_rng(*draw_seeds(self, 1))
        lists = self._with_features(as_nbest(X))
        require_complete(lists)
        # BLAS threads would compete with ours, and their number changes the rounding.
        with _thread_pools().limit(limits=1, user_api="blas"):
            blank = blanked(lists, rare := rare_columns(lists, self.coef_init))
            problem, optional = Problem(blank, y), optional_columns(storage(blank)[0])
            start = np.where(rare, 0, self._start(lists, problem))
            allowed = self._allowed(problem, start)
            self._may_keep_start = getattr(self, "safe", True) and np.array_equal(start, allowed)
            self._begin(problem, allowed)
            if problem.has_choices():
                found = self._search(problem, allowed, random)
                if (free := optional & (allowed == 0)).any():
                    found = pruned(lists, found, allowed, free, column_spread(lists))
                weights = self._accepted(problem, start, found)
            else:
                warn(
                    "There is nothing to learn: no list has two candidates that differ both in "
                    "their features and in quality. The starting weights are kept.",
                    NoImprovementWarning,
                )
                weights = allowed
            if (picks := self._unmade_choices(view_of(problem.pool), start)) is not None:
                values = problem.value(weights), problem.value_of_picks(picks)
                require_no_loss(*values, problem.sign)
        self.coef_init_, self.coef_ = start, weights.copy()
        self.constant_features_ = np.array(lists.feature_names, object)[~problem.varies & ~rare]
        self._optional = optional
        record_columns(self, lists)
        return self

    def _with_features(self, lists: NBest) -> NBest:
        """With the default features if there are none, and with those that the start names."""
        named = self.coef_init if isinstance(self.coef_init, Mapping) else ()
        return with_named_features(with_default_features(lists, words=self.takes_words), named)

    def _start(self, lists: NBest, problem: Problem) -> np.ndarray:
        """The order of the candidates tells of a system's weights only in a decoder's lists."""
        is_unranked = isinstance(problem.metric, MeanGrade) or problem.is_from_texts
        if self.coef_init is None and problem.pool.model_score is None and is_unranked:
            return np.zeros(len(lists.feature_names))
        return starting_weights(lists, self.coef_init)

    def _unmade_choices(self, lists: NBest, start: np.ndarray) -> np.ndarray | None:
        """The system's own picks, if a start that was recovered cannot stand for them."""
        is_checked = self.coef_init is None and self._may_keep_start
        return unmade_choices(lists, start) if is_checked else None

    def _check_parameters(self) -> None:
        """Refuse values of the method's own parameters that it cannot use."""

    def _allowed(self, problem: Problem, start: np.ndarray) -> np.ndarray:
        """The start, moved inside any limits on the weights."""
        return start

    def _begin(self, problem: Problem, start: np.ndarray) -> None:
        """Set the fitted attributes that must exist even if there is nothing to search."""

    def _search(
        self, problem: Problem, start: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        raise NotImplementedError

    def _map(self, work: Callable[..., Item], items: Sequence[Any], unit: str) -> list[Item]:
        threads = Parallel(self.n_jobs, require="sharedmem", return_as="generator")
        return list(self._progress(threads(map(delayed(work), items)), len(items), unit))

    def _progress(self, items: Iterable[Item], total: int, unit: str) -> Iterable[Item]:
        return tqdm(items, type(self).__name__, total, unit=unit, disable=not self.verbose)

    def _accepted(self, problem: Problem, start: np.ndarray, found: np.ndarray) -> np.ndarray:
        """``found``, unless it is worse than the start and the tuner is safe. Says what it did."""
        name = type(self).__name__
        start_is_allowed = np.array_equal(start, self._allowed(problem, start))
        if start_is_allowed and (np.array_equal(found, start) or problem.size(found) == 0):
            warn(f"{name} found no better weights, and kept the start.", NoImprovementWarning)
            return start
        if problem.size(start) == 0:  # a start of zeros owes its whole score to ties
            return found
        before, after = problem.value(start), problem.value(found)
        fair_before, fair_after = problem.fair_value(start), problem.fair_value(found)
        if after >= before and fair_after >= fair_before:
            return found
        if not start_is_allowed:
            verdict = "They are returned, because the fixed values or bounds rule out the start."
        elif self._may_keep_start:
            verdict, found = "The start is kept.", start
        else:
            verdict = "They are returned anyway, because safe=False."
        if after >= before:  # ties flatter the result, so show the figures without them
            before, after = fair_before, fair_after
        warn(
            f"{name}'s weights score {problem.sign * after:.6g} on the tuning lists, which is "
            f"worse than the start's {problem.sign * before:.6g}. {verdict}",
            NoImprovementWarning,
        )
        return found


def require_no_loss(value: float, system: float, sign: int) -> None:
    """Both are greater for the better, and ``sign`` turns them back into the metric's scores."""
    if value < system:
        raise InputError(
            f"The best weights score {sign * value:.6g}, which is worse than the "
            f"{sign * system:.6g} of picking by the lists' totals. The totals hold something that "
            "the features lack: add it, or the total itself, as a feature. To tune all the same, "
            "give a start as coef_init (--init)."
        )
