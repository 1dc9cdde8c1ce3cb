"""Pairwise ranking optimisation."""

from typing import Any

import numpy as np

from skcfl.data.kernels import blocks, list_centred, list_mean
from skcfl.data.nbest import view_of
from skcfl.exceptions import InputError
from skcfl.features.spread import typical_spread
from skcfl.metrics.grades import MeanGrade
from skcfl.metrics.scoring import flat_gains
from skcfl.parameters import (
    is_auto,
    is_number,
    require,
    require_count,
    require_flag,
    require_share,
)
from skcfl.tuners.base import Tuner
from skcfl.tuners.line_search import line_through, middle_of_best
from skcfl.tuners.pairs import classifier_weights, logistic_weights, sample_pairs
from skcfl.tuners.problem import Problem

_CACHED_DRAWS = 1 << 15


class PROTuner(Tuner):
    """Pairwise ranking optimisation: a classifier learns which of two candidates is better.

    The pairs are sampled from lists whose candidates have a known quality. Or they are given, as
    `read_pairs` returns them: then each but a tie counts once, and nothing is sampled.

    Parameters
    ----------
    n_draws : int or "auto", default="auto"
        Pairs drawn from each list, with replacement. "auto" is half the square of the list's size,
        from 500 to 5,000, but at most ten times the square: more would only repeat a short list's
        widest pair.
    min_gap : float or "auto", default="auto"
        A pair counts only if its gains differ by this much, in the units of ``y``, or of the
        sentence score divided by 100: Hopkins and May use 0.05. "auto" is the standard
        deviation of the gains in a typical list, which suits any scale.
    n_pairs : int, default=50
        Of those, the pairs with the widest gaps that are kept from each list.
    classifier : linear scikit-learn classifier, optional
        It is cloned, its intercept is switched off, and it sees each pair's difference of
        standardised features both ways round. By default, logistic regression.
    max_length_gap : float, optional
        Drop pairs whose word counts differ by more than this many standard deviations of such
        differences in their list. The lists must have text.
    interpolation : float or "auto", default="auto"
        The result is ``start + interpolation * (learned - start)``, with both at one size. 1 gives
        the classifier's weights, and a small share steadies a decoding loop. "auto" finds the
        value from 0 to 2 that scores best on the tuning lists, by exact line search.
    safe : bool, default=True
        Keep the start if the result scores worse on the tuning lists. Either way, that case gives
        a `NoImprovementWarning`.
    coef_init : array or {name: value}, optional
        The starting weights. By default they are recovered from the lists' totals or order.
    random_state : int, RandomState, Generator or None, default=0
    n_jobs : int, optional
        Threads for sampling. They do not change the result.
    verbose : int, default=0
        Show a progress bar.

    Attributes
    ----------
    coef_, coef_init_ : ndarray
        The tuned and the starting weights, in the features' own units and at the same size.
    constant_features_ : ndarray of str
        Features that never vary inside a list. Their weights stay at the start.
    interpolation_ : float
        The value used.
    n_pairs_ : int
        How many pairs were kept in all.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> lists = [[[2, 4], [3, 8], [6, 1]], [[-3, -3], [1, -5], [-5, -3]]]
    >>> gains = [[0.28, 0.42, 0.12], [0.15, 0.18, 0.34]]
    >>> PROTuner().fit(lists, gains).predict(lists).tolist()
    [1, 2]
    """

    takes_words = True

    def __init__(
        self,
        *,
        n_draws: int | str = "auto",
        min_gap: float | str = "auto",
        n_pairs: int = 50,
        classifier: Any = None,
        max_length_gap: float | None = None,
        interpolation: float | str = "auto",
        safe: bool = True,
        coef_init: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_draws = n_draws
        self.min_gap = min_gap
        self.n_pairs = n_pairs
        self.classifier = classifier
        self.max_length_gap = max_length_gap
        self.interpolation = interpolation
        self.safe = safe
        self.coef_init = coef_init
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        def is_gap(value: Any) -> bool:
            return is_number(value) and value >= 0

        def is_estimator(value: Any) -> bool:
            return hasattr(value, "fit") and hasattr(value, "get_params") and not callable(value)

        if not is_auto(self.n_draws):
            require_count(self, "n_draws")
        require_count(self, "n_pairs")
        require(self, "min_gap", lambda x: is_gap(x) or is_auto(x), '"auto" or at least 0')
        require(self, "max_length_gap", lambda x: x is None or is_gap(x), "None or at least 0")
        require(self, "classifier", lambda c: c is None or is_estimator(c), "a linear classifier")
        if not is_auto(self.interpolation):
            require_share(self, "interpolation")
        require_flag(self, "safe")

    def _begin(self, problem: Problem, start: np.ndarray) -> None:
        self.n_pairs_, self.interpolation_ = 0, 0.0

    def _search(
        self, problem: Problem, start: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        pairs = self._sample(problem, random)
        self.n_pairs_ = len(pairs)
        if not len(pairs):
            if is_auto(self.min_gap) and self.max_length_gap is None:
                return start
            raise InputError(
                "No pair of candidates differs enough in quality and little enough in length. "
                "Lower min_gap, or raise max_length_gap."
            )
        if self.classifier is None:
            coefficients = logistic_weights(problem, pairs)
        else:
            coefficients = classifier_weights(self.classifier, problem, pairs, random)
        learned = problem.like(start, coefficients * problem.factor)
        if isinstance(self.interpolation, str):
            self.interpolation_ = _best_interpolation(problem, start, learned)
        else:
            self.interpolation_ = float(self.interpolation)
        return problem.like(start, start + self.interpolation_ * (learned - start))

    def _sample(self, problem: Problem, random: np.random.Generator) -> np.ndarray:
        if problem.is_pairs:
            return np.column_stack([problem.offsets[:-1] + 1, problem.offsets[:-1]])
        gains, offsets = _sentence_gains(problem), problem.offsets
        if isinstance(self.min_gap, str):
            min_gap = typical_spread(gains[:, None], offsets)[0][0]
        else:
            min_gap = self.min_gap
        lengths, sizes = self._lengths_and_limits(problem), np.diff(offsets)
        if isinstance(self.n_draws, str):
            n_draws = np.minimum(np.clip(sizes**2 // 2, 500, 5000), 10 * sizes**2)
        else:
            n_draws = np.full(len(sizes), self.n_draws, np.int64)

        def sample(task: tuple[slice, int]) -> np.ndarray:
            part, seed = task
            lists = gains, offsets[part.start : part.stop + 1], n_draws[part]
            limits = lengths and (lengths[0], lengths[1][part])
            return sample_pairs(*lists, min_gap, self.n_pairs, np.random.default_rng(seed), limits)

        parts = list(blocks(n_draws, _CACHED_DRAWS))
        tasks = list(zip(parts, random.integers(2**63, size=len(parts)), strict=True))
        return np.concatenate(self._map(sample, tasks, "block"))

    def _lengths_and_limits(self, problem: Problem) -> tuple[np.ndarray, np.ndarray] | None:
        if self.max_length_gap is None:
            return None
        if problem.pool.texts is None:
            raise InputError("max_length_gap counts words, but these lists hold no text.")
        lengths = np.array([len(text.split()) for text in problem.pool.texts], float)
        variance = list_mean(list_centred(lengths, problem.offsets) ** 2, problem.offsets)
        return lengths, self.max_length_gap * np.sqrt(2 * variance)


def _best_interpolation(problem: Problem, start: np.ndarray, learned: np.ndarray) -> float:
    """Sentence gains misjudge what only the corpus shows, such as length. This corrects it."""
    line = line_through(problem, learned, learned - start, reach=1.0)
    if len(line.values) and line.values.max() > problem.fair_value(learned) + problem.resolution:
        return 1 + middle_of_best(line)
    return 1.0


def _sentence_gains(problem: Problem) -> np.ndarray:
    if problem.metric is None or isinstance(problem.metric, MeanGrade):
        return np.ascontiguousarray(problem.statistics[:, 0])
    return flat_gains(view_of(problem.pool))
