"""`simulate_log`: play the system that shows a candidate, and the user who rates it."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from skcfl.data.kernels import list_argmax, list_softmax
from skcfl.data.log import BanditLog
from skcfl.data.nbest import NBest, as_nbest, flat_pool, view_of
from skcfl.exceptions import InputError
from skcfl.linear.export import raw_weights
from skcfl.linear.names import weighted
from skcfl.linear.scores import flat_scores
from skcfl.metrics.scoring import flat_gains
from skcfl.parameters import as_random_state, check_count


def simulate_log(
    lists: NBest,
    weights: Any = None,
    *,
    alpha: float | None = None,
    n_ratings: int = 1,
    n_rows: int | None = None,
    noise: float = 0.0,
    stars: bool = False,
    random_state: Any = None,
) -> BanditLog:
    """Simulate a log of feedback from lists that have references.

    The reward is the shown candidate's sentence score under the lists' metric, in units of 1:
    BLEU / 100, or minus an error rate. The log holds nothing else of the references.

    Parameters
    ----------
    lists : NBest
        Lists with references.
    weights : mapping, array or fitted learner, optional
        The logging system. Its scores become the log's ``model_score``. By default the lists'
        totals serve; without those, the first candidate is shown.
    alpha : float, optional
        Sample from the softmax of ``alpha`` times the scores, and log the propensities. By default
        the best candidate is always shown.
    n_ratings : int, default 1
        How often each input is shown.
    n_rows : int, optional
        Draw this many inputs at random, with replacement, instead.
    noise : float, default 0
        The standard deviation of Gaussian noise on each reward; in stars if ``stars`` is set.
    stars : bool, default False
        Put the sentence score on a scale from 1 to 5, add the noise, then round and clip.
    random_state : int, RandomState or Generator, optional

    Examples
    --------
    >>> from skcfl import NBest, with_references
    >>> lists = NBest([[[0], [-1]]], texts=[["a cat sat", "one dog"]])
    >>> lists = with_references(lists, ["a cat sat"], metric="wer")
    >>> logs = simulate_log(lists, [1.0], alpha=2, stars=True, random_state=0)
    >>> logs.chosen.tolist(), logs.propensity.round(3).tolist(), logs.reward.tolist()
    ([0], [0.881], [5.0])
    """
    _check_options(alpha, n_ratings, n_rows, noise)
    rng = as_random_state(random_state)
    pool = flat_pool(as_nbest(lists))
    if pool.metric is None:
        raise InputError(
            "Feedback is simulated from references, and these lists have none. Use "
            "read_nbest(..., references=...) or with_references."
        )
    lists = view_of(pool)
    scores = pool.model_score
    if weights is not None:
        named = raw_weights(weights) if hasattr(weights, "fit") else weights
        scores = flat_scores(*weighted(named, lists))

    if n_rows is None:
        shown = np.repeat(np.arange(len(pool)), n_ratings)
    else:
        shown = rng.randint(len(pool), size=n_rows)
    chosen, propensity = _choose(scores, pool.offsets, shown, alpha, rng)

    gains = flat_gains(lists)
    reward = gains[pool.offsets[shown] + chosen]
    lowest = 0 if pool.metric.greater_is_better else -1
    errors = rng.normal(0, noise, len(shown))
    reward_range = None
    if stars:
        reward, reward_range = np.round(1 + 4 * (reward - lowest) + errors).clip(1, 5), (1, 5)
    elif noise:
        reward = reward + errors
    elif lowest == 0 and gains.min() >= 0 and gains.max() <= 1 + 1e-9:
        reward, reward_range = reward.clip(0, 1), (0, 1)
    logged = view_of(replace(pool, statistics=None, metric=None, model_score=scores))
    return BanditLog(logged[shown], chosen, reward, propensity, reward_range=reward_range)


def _choose(
    scores: np.ndarray | None,
    offsets: np.ndarray,
    shown: np.ndarray,
    alpha: float | None,
    rng: np.random.RandomState,
) -> tuple[np.ndarray, np.ndarray | None]:
    """The position shown from each of the ``shown`` lists, and its propensity."""
    if alpha is None:
        best = np.zeros(len(offsets) - 1, int) if scores is None else list_argmax(scores, offsets)
        return best[shown], None
    if scores is None:
        raise InputError(
            "To sample with alpha, each candidate needs a score, but the lists have no totals. "
            "Give the logging system's weights (--weights)."
        )
    probability = list_softmax(alpha * scores.astype(np.float64), offsets)
    cumulative = np.concatenate([[0], np.cumsum(probability)])
    low, high = cumulative[offsets[shown]], cumulative[offsets[shown + 1]]
    draws = np.minimum(rng.uniform(low, high), np.nextafter(high, 0))
    rows = np.searchsorted(cumulative, draws, side="right") - 1
    return rows - offsets[shown], probability[rows]


def _check_options(alpha: Any, n_ratings: Any, n_rows: Any, noise: Any) -> None:
    for name, value in {"alpha": 0 if alpha is None else alpha, "noise": noise}.items():
        if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
            raise InputError(f"{name} must be a finite number, 0 or more, but is {value!r}.")
    check_count("n_ratings", n_ratings)
    if n_rows is not None:
        check_count("n_rows", n_rows)
        if n_ratings != 1:
            raise InputError("Give n_ratings (--ratings) or n_rows (--rows), not both.")
