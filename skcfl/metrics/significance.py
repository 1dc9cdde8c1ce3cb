"""Test whether two systems differ: approximate randomisation and the paired bootstrap."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from skcfl.data.nbest import NBest, as_nbest, rows_at
from skcfl.exceptions import InputError, note
from skcfl.hookspecs import Metric
from skcfl.metrics.lookup import checked_scores, direction, metric_name
from skcfl.metrics.references import unlabelled, with_references
from skcfl.metrics.scoring import metric_and_statistics
from skcfl.parameters import check_count

BLOCK_CELLS = 1 << 20
FEW_DIFFERENCES = 20
# Sums taken in another order differ by rounding, and a tie must count as a tie.
TIE = 1e-9


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. Print it.

    Attributes
    ----------
    verdict : {"better", "worse", "cannot tell"}
        Of the system, by approximate randomisation at the level ``1 - confidence``.
    baseline, system : float
        The corpus scores.
    difference, low, high : float
        The system's score minus the baseline's, and its paired bootstrap interval.
    p_randomization, p_bootstrap : float
        Two-sided p-values for the hypothesis that the two are equally good.
    confidence : float
    n_sentences, n_changed : int
        All sentences, and those whose statistics differ between the two.
    signature : str
        The metric's.
    """

    verdict: str
    baseline: float
    system: float
    difference: float
    low: float
    high: float
    p_randomization: float
    p_bootstrap: float
    confidence: float
    n_sentences: int
    n_changed: int
    signature: str

    def __str__(self) -> str:
        interval = f"{100 * self.confidence:g}% interval {self.low:+.2f} to {self.high:+.2f}"
        rows = {
            "Metric": self.signature,
            "Sentences": f"{self.n_sentences:,}, of which {self.n_changed:,} score differently",
            "Baseline": f"{self.baseline:.2f}",
            "System": f"{self.system:.2f}",
            "Difference": f"{self.difference:+.2f} ({interval})",
            "Randomisation": f"p = {self.p_randomization:.2g}",
            "Paired bootstrap": f"p = {self.p_bootstrap:.2g}",
            "Verdict": self.verdict,
        }
        return "\n".join(f"{label:<18}{value}" for label, value in rows.items())


def compare(
    baseline: Any,
    system: Any,
    references: Any,
    *,
    metric: Any = None,
    n_resamples: int = 10_000,
    confidence: float = 0.95,
    random_state: Any = 0,
) -> Comparison:
    """Test the difference of two systems by approximate randomisation and the paired bootstrap.

    Both tests are about the choice of sentences. Neither covers the luck of a tuning run.

    Parameters
    ----------
    baseline, system : sequence of str, or sequence of int
        Each system's output; or, with lists as ``references``, the positions that it picks.
    references : sequence or NBest
        One entry for each output, as for `with_references`; or lists that have references. Lists
        with the same id are resampled together.
    metric : str or metric, optional
        For outputs that are text: BLEU by default. Lists bring their own.
    n_resamples : int, default=10000
        For each test.
    confidence : float, default=0.95
    random_state : int, numpy.random.Generator or None, default=0

    Examples
    --------
    >>> references = [f"ferry {n} leaves at dawn" for n in range(40)]
    >>> baseline = [line.replace("ferry", "fairy") for line in references]
    >>> result = compare(baseline, references, references, metric="wer")
    >>> result.difference, result.verdict
    (-20.0, 'better')
    """
    check_count("n_resamples", n_resamples)
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise InputError(f"confidence must lie between 0 and 1, but is {confidence!r}.")
    try:
        random = np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise InputError(f"random_state cannot be used: {error}") from None
    if isinstance(references, NBest):
        lists = as_nbest(references)
        if metric is not None:
            raise InputError(
                f"These lists are scored by {metric_name(metric_and_statistics(lists)[0])} "
                "already. For another metric, use with_references."
            )
    else:
        lists = with_references(_pairs(baseline, system), unlabelled(references), metric or "bleu")
        baseline, system = np.zeros(len(lists)), np.ones(len(lists))
    metric, statistics = metric_and_statistics(lists)
    first, second = (statistics[rows_at(lists, picks)] for picks in (baseline, system))
    n_changed = int((first != second).any(axis=1).sum())
    first, second = _by_input(first, lists.groups), _by_input(second, lists.groups)
    if 0 < (differing := (first != second).any(axis=1).sum()) < FEW_DIFFERENCES:
        note(
            f"The systems differ on only {differing} input(s), too few to trust the interval or "
            "the bootstrap. Go by the p-value in the line Randomisation."
        )

    scores = checked_scores(metric, np.stack([first.sum(axis=0), second.sum(axis=0)]))
    difference = float(scores[1] - scores[0])
    shuffled = np.concatenate(list(_randomised(metric, first, second, n_resamples, random)))
    resampled = np.concatenate(list(_bootstrapped(metric, first, second, n_resamples, random)))
    low, high = np.quantile(resampled, [(1 - confidence) / 2, (1 + confidence) / 2])
    p_randomization = _p_value(shuffled, difference)
    ahead = "better" if direction(metric) * difference > 0 else "worse"
    return Comparison(
        verdict=ahead if p_randomization <= 1 - confidence else "cannot tell",
        baseline=float(scores[0]),
        system=float(scores[1]),
        difference=difference,
        low=float(low),
        high=float(high),
        p_randomization=p_randomization,
        p_bootstrap=_p_value(resampled - difference, difference),
        confidence=float(confidence),
        n_sentences=len(lists),
        n_changed=n_changed,
        signature=metric.signature,
    )


def _pairs(baseline: Any, system: Any) -> NBest:
    """One list for each sentence, holding the two outputs."""
    for name, outputs in (("baseline", baseline), ("system", system)):
        is_sequence = hasattr(outputs, "__len__") and not (
            isinstance(outputs, str | Mapping | Set) or hasattr(outputs, "columns")
        )
        if not is_sequence or not all(isinstance(text, str) for text in outputs):
            raise InputError(
                f"{name} must be a sequence of strings. To compare positions, pass the lists as "
                "references."
            )
    if len(baseline) == len(system) == 0:
        raise InputError("There are no outputs to compare.")
    if len(baseline) != len(system):
        raise InputError(
            f"The baseline has {len(baseline):,} outputs and the system {len(system):,}."
        )
    return NBest(np.zeros((len(system), 2, 1)), texts=list(zip(baseline, system, strict=True)))


def _by_input(statistics: np.ndarray, groups: np.ndarray) -> np.ndarray:
    distinct, owner = np.unique(groups, return_inverse=True)
    sums = np.zeros((len(distinct), statistics.shape[1]))
    np.add.at(sums, owner, statistics)
    return sums


def _batches(n_resamples: int, width: int) -> Iterator[tuple[int, int]]:
    height = max(BLOCK_CELLS // max(width, 1), 1)
    return ((min(height, n_resamples - done), width) for done in range(0, n_resamples, height))


def _randomised(
    metric: Metric, first: np.ndarray, second: np.ndarray, n: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Differences after swapping each input's two outputs on the toss of a coin."""
    changes = (second - first)[(first != second).any(axis=1)]
    totals = first.sum(axis=0), second.sum(axis=0)
    for shape in _batches(n, len(changes)):
        moved = random.integers(0, 2, shape, np.bool_).astype(np.float64) @ changes
        yield checked_scores(metric, totals[1] - moved) - checked_scores(metric, totals[0] + moved)


def _bootstrapped(
    metric: Metric, first: np.ndarray, second: np.ndarray, n: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Differences on inputs drawn with replacement, the same ones for both systems."""
    for height, width in _batches(n, len(first)):
        draws = random.integers(0, width, (height, width))
        counts = np.array([np.bincount(row, minlength=width) for row in draws], np.float64)
        yield checked_scores(metric, counts @ second) - checked_scores(metric, counts @ first)


def _p_value(by_chance: np.ndarray, observed: float) -> float:
    as_extreme = np.count_nonzero(np.abs(by_chance) >= abs(observed) - TIE)
    return float((as_extreme + 1) / (len(by_chance) + 1))
