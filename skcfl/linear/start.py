"""Find the weights that produced a set of lists, so that learning can start from them."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from skcfl.data.kernels import is_sparse, list_argmax, list_centred, list_softmax, one_hot
from skcfl.data.log import BanditLog, explored, is_newest
from skcfl.data.nbest import Lists, NBest, bare_pool, flat_offsets, pool_rows, storage
from skcfl.data.pages import picks_by, slots_of
from skcfl.data.pool import Pool
from skcfl.data.sampling import bounded_sample
from skcfl.exceptions import note
from skcfl.features.live import NEAR_TIES
from skcfl.features.names import is_computed, is_live
from skcfl.features.spread import feature_spread
from skcfl.linear.columns import Columns
from skcfl.linear.names import weight_vector
from skcfl.linear.scores import flat_scores

ENOUGH_AGREEMENT = 1 - NEAR_TIES
# With fewer lists for each feature, weights can be found for picks that no weights made.
_LISTS_PER_FEATURE = 5


def starting_weights(lists: NBest, coef_init: Any) -> np.ndarray:
    """``coef_init`` if given; else a fit to the totals; else a fit to the system's choices.

    The account says if the result does not make the choices that the system made. A feature that
    is constant inside every list leaves no trace of its weight, and gets 0.
    """
    if coef_init is None:
        weights, doubt = _recover(newest_sample(lists))
    else:
        weights, doubt = weight_vector(coef_init, lists), None
        if _is_greedy(lists):
            doubt = _doubt(newest_sample(lists), weights, "The starting weights")
    if doubt:
        note(doubt)
    return weights


def unmade_choices(lists: NBest, weights: np.ndarray) -> np.ndarray | None:
    """The system's choices, if its totals or a greedy log show them, and the weights miss them."""
    if storage(lists)[0].model_score is None and not _is_greedy(lists):
        return None
    choices = _choices(lists)
    return choices if _agreement(lists, weights, choices) < ENOUGH_AGREEMENT else None


def recovered_weights(lists: NBest) -> np.ndarray:
    """The weights that best explain the totals or the choices, without a word."""
    return _recover(newest_sample(lists))[0]


def reproducing_weights(lists: NBest, picks: np.ndarray) -> np.ndarray | None:
    """Weights that make these picks without having memorised them, or None if there are none."""
    names, pool = lists.feature_names, bare_pool(lists)
    is_own = np.array([not is_live(name) for name in names], bool)
    if not is_own.any():
        return None
    features, common, factor = _on_common_columns(lists, is_own)
    weights = np.zeros(len(names))
    # A decoder's total holds its sparse features too, but never our words.
    summed = np.union1d(common, np.flatnonzero([not is_computed(name) for name in names]))
    if pool.model_score is not None and pool.offsets[-1] - len(pool) > len(summed):
        weights[summed] = _fit_totals(replace(pool, features=pool.features[:, summed]))
        if agrees(lists, weights, picks):
            return weights
    if len(lists) < _LISTS_PER_FEATURE * np.count_nonzero(factor) or not factor.any():
        return None
    weights[:] = 0
    weights[common] = _least_squares(features, one_hot(picks, pool.offsets)) * factor
    if not (agrees(lists, weights, picks) and is_indicator(lists, weights)):
        weights[common] = _logit(features, pool.offsets, picks, np.ones(len(lists))) * factor
    return weights if agrees(lists, weights, picks) else None


def agrees(lists: NBest, weights: np.ndarray, picks: np.ndarray) -> bool:
    return bool(weights.any()) and _agreement(lists, weights, picks) >= ENOUGH_AGREEMENT


def is_indicator(lists: NBest, weights: np.ndarray) -> bool:
    """Whether the scores only say yes or no."""
    scores, offsets = flat_scores(lists, weights), flat_offsets(lists)
    gaps = np.repeat(np.maximum.reduceat(scores, offsets[:-1]), lists.sizes) - scores
    return bool(np.minimum(gaps, gaps.max() - gaps).max() <= 1e-4 * gaps.max())


def _recover(lists: NBest) -> tuple[np.ndarray, str | None]:
    if not lists.feature_names:
        return np.zeros(0), None
    pool, choices = bare_pool(lists), _choices(lists)
    if pool.model_score is None:
        weights = _imitate(lists, choices)
        origin = "The weights fitted to the system's choices"
        return weights, _doubt(lists, weights, origin) if _is_greedy(lists) else None
    weights = _fit_totals(pool)
    doubt = _doubt(lists, weights, "The weights recovered from the lists' totals")
    if doubt and _is_greedy(lists):
        # The totals may be those of a first pass, which another model then reranked.
        imitation = _imitate(lists, choices)
        share = _agreement(lists, imitation, choices)
        if share > _agreement(lists, weights, choices) + 0.1:
            return imitation, f"{doubt} The start is a fit to its choices instead ({share:.0%})."
    return weights, doubt


def _is_greedy(lists: NBest) -> bool:
    return isinstance(lists, BanditLog) and not explored(lists)


def _doubt(lists: NBest, weights: np.ndarray, origin: str) -> str | None:
    if (share := _agreement(lists, weights, _choices(lists))) >= ENOUGH_AGREEMENT:
        return None
    return f"{origin} pick what the system picked in only {share:.0%} of the lists."


def newest_sample(lists: Lists) -> Lists:
    """Enough lists to pin down dense weights. A sparse feature may occur in any list."""
    if isinstance(lists, BanditLog) and lists.logger is not None:
        lists = lists[is_newest(lists)]  # the one that is live
    return bounded_sample(lists, 2_000_000 if is_sparse(storage(lists)[0].features) else 130_000)


def _choices(lists: NBest) -> np.ndarray:
    """What the system ranked first in each list or, failing that, what it sampled."""
    totals = storage(lists)[0].model_score
    if isinstance(lists, BanditLog) and (totals is None or not explored(lists)):
        return lists.chosen
    if totals is not None:
        return list_argmax(totals[pool_rows(lists)], flat_offsets(lists))
    return np.zeros(len(lists), np.int64)  # lists come best first


def _agreement(lists: NBest, weights: np.ndarray, choices: np.ndarray) -> float:
    """The share of lists in which the weights make the choice, or one that is as good as the same.

    A tie alone is not enough: the system may have broken it by something that no feature shows.
    """
    scores, offsets, pool = flat_scores(lists, weights), flat_offsets(lists), storage(lists)[0]
    picks = picks_by(scores, offsets, slots_of(lists))

    def ties(values: np.ndarray) -> np.ndarray:
        gaps = abs(values[offsets[:-1] + picks] - values[offsets[:-1] + choices])
        return gaps < 1e-4 * list_centred(values, offsets).std()

    is_same, is_tie = picks == choices, ties(scores)
    if pool.model_score is not None:
        is_same |= is_tie & ties(pool.model_score[pool_rows(lists)])
    if pool.texts is not None and len(rows := np.flatnonzero(is_tie & ~is_same)):
        texts = (np.array(lists[rows].texts_at(each[rows]), object) for each in (picks, choices))
        is_same[rows] = np.equal(*texts)
    return float(is_same.mean())


def _standardised(pool: Pool) -> tuple[Any, np.ndarray]:
    """The list-centred features with unit spread, and the factors that gave them that."""
    spread = feature_spread(pool)
    factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    if not is_sparse(pool.features):
        return list_centred(pool.features, pool.offsets) * factor, factor
    # Centring would fill a sparse matrix in, so it is applied on the fly.
    matrix = pool.features.astype(np.float64)
    return scipy.sparse.linalg.LinearOperator(
        matrix.shape,
        matvec=lambda weights: list_centred(matrix @ (weights * factor), pool.offsets),
        rmatvec=lambda values: (matrix.T @ list_centred(values, pool.offsets)) * factor,
        dtype=np.float64,
    ), factor


def _fit_totals(pool: Pool) -> np.ndarray:
    """Least squares, fitted again without the lists whose total holds an unprinted feature."""
    assert pool.model_score is not None
    features, factor = _standardised(pool)
    totals = list_centred(pool.model_score, pool.offsets)
    if is_sparse(pool.features):
        solution = scipy.sparse.linalg.lsqr(features, totals, atol=1e-10, btol=1e-10, iter_lim=500)
        return solution[0] * factor
    kept = np.ones(len(totals), bool)
    for _ in range(5):
        rows = features[kept]
        weights = np.linalg.lstsq(rows.T @ rows, rows.T @ totals[kept], rcond=1e-12)[0]
        misfit = np.maximum.reduceat(abs(features @ weights - totals), pool.offsets[:-1])
        tolerance = max(10 * np.median(misfit), 1e-3 * totals.std())
        fitting = np.repeat(misfit <= tolerance, np.diff(pool.offsets))
        if np.array_equal(fitting, kept):
            break
        kept = fitting
    return weights * factor


def _on_common_columns(lists: NBest, usable: Any = None) -> tuple[np.ndarray, ...]:
    """Standardised, with their numbers and factors. Rare features would only memorise rows."""
    pool, columns = bare_pool(lists), Columns.of(lists)
    if usable is not None:
        columns = replace(columns, common=columns.common[usable[columns.common]])
    features, factor = _standardised(replace(pool, features=columns.of_common(pool)))
    return features, columns.common, factor


def projected(lists: NBest, values: np.ndarray, usable: np.ndarray | None = None) -> np.ndarray:
    """Weights on the usable columns, whose scores differ inside lists most as ``values`` do."""
    features, common, factor = _on_common_columns(lists, usable)
    weights = np.zeros(len(lists.feature_names))
    weights[common] = _least_squares(features, values) * factor
    return weights


def _least_squares(features: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(features.T @ features, values @ features, rcond=1e-6)[0]


def unrandomised_share(logs: BanditLog) -> np.ndarray:
    """For each row, 1 if the logger had to show what it did, down to 0 if chance alone chose it."""
    if logs.propensity is None:
        return np.ones(len(logs))
    # Propensities are often rounded, and 0.334 is no preference among three.
    share = np.maximum(logs.propensity * logs.sizes - 1.02, 0) / np.maximum(logs.sizes - 1.02, 0.5)
    return share if logs.randomized is None else share * ~logs.randomized


def _imitate(lists: NBest, choices: np.ndarray) -> np.ndarray:
    imitation, offsets = np.zeros(len(lists.feature_names)), flat_offsets(lists)
    counts = unrandomised_share(lists) if isinstance(lists, BanditLog) else np.ones(len(lists))
    if not counts.any():
        return imitation
    features, common, factor = _on_common_columns(lists)
    if factor.any():
        imitation[common] = _logit(features, offsets, choices, counts) * factor
    return imitation


def _logit(
    features: np.ndarray, offsets: np.ndarray, choices: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """A conditional logit. Choices made by a linear rule are separable, hence the small penalty."""
    rows, by_row = offsets[:-1] + choices, np.repeat(counts, np.diff(offsets))
    penalty = 1e-4

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        probability = list_softmax(features @ weights, offsets)
        loss = -counts @ np.log(np.maximum(probability[rows], 1e-300))
        probability[rows] -= 1
        gradient = (by_row * probability) @ features + 2 * penalty * weights
        return loss + penalty * weights @ weights, gradient

    return scipy.optimize.minimize(
        loss_and_gradient,
        np.zeros(features.shape[1]),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": 200},
    ).x
