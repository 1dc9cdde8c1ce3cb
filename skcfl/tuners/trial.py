"""Fit a tuner with several seeds, and check the best fit before its weights are put to use."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from skcfl.data.kernels import is_sparse, list_sum
from skcfl.data.nbest import NBest, flat_pool
from skcfl.data.pairs import Pairs
from skcfl.data.splits import fold_numbers
from skcfl.exceptions import NoImprovementWarning, SkcflWarning, warn
from skcfl.features.names import is_computed
from skcfl.linear.export import raw_weights
from skcfl.linear.scores import best_positions, flat_scores
from skcfl.metrics.grades import MeanGrade, pairs_as_lists
from skcfl.metrics.lookup import direction
from skcfl.metrics.scoring import corpus_score, metric_and_statistics, oracle_positions
from skcfl.tuners.base import Tuner, require_no_loss

N_FOLDS = 3


@dataclass(frozen=True)
class Trial:
    """The best of some fits, and its scores by name. Print it."""

    tuner: Tuner
    lists: NBest
    measure: str
    scores: dict[str, float]
    scores_by_seed: np.ndarray
    is_accepted: bool

    def weights(self) -> dict[str, float]:
        """The tuned weights if they passed the check, and else the start."""
        vector = self.tuner.coef_ if self.is_accepted else self.tuner.coef_init_
        return raw_weights(SimpleNamespace(**vars(self.tuner) | {"coef_": vector}))

    def constant_features(self) -> list[str]:
        """Among sparse features these are common, so only those in every candidate are news."""
        features = flat_pool(self.lists).features
        names = np.array(self.lists.feature_names, object)
        if is_sparse(features):
            names = names[np.bincount(features.indices, minlength=len(names)) == features.shape[0]]
        return sorted(set(names).intersection(self.tuner.constant_features_))

    def __str__(self) -> str:
        form = ".3f" if isinstance(metric_and_statistics(self.lists)[0], MeanGrade) else ".2f"
        lines = [self.measure, *(f"{name:<15}{x:6{form}}" for name, x in self.scores.items())]
        if len(scores := self.scores_by_seed) > 1:
            lines.append(
                f"{len(scores)} seeds: mean {scores.mean():{form}}, standard deviation "
                f"{scores.std(ddof=1):.3f}, from {scores.min():{form}} to {scores.max():{form}}; "
                f"the best is seed {self.tuner.random_state}"
            )
        return "\n".join(lines)


def run_trial(tuner: Tuner, given: NBest, seeds: Sequence[int]) -> Trial:
    """Fit a clone for each seed. Text features fit almost anything, so they face held-out lists."""
    fitted = [clone(tuner).set_params(random_state=seed).fit(given) for seed in seeds]
    lists = pairs_as_lists(given) if isinstance(given, Pairs) else given
    metric = metric_and_statistics(lists)[0]
    by_seed = np.array([corpus_score(lists, each.predict(lists)) for each in fitted])
    winner = (direction(metric) * by_seed).argmax()
    best = fitted[winner]
    scores = {"start": _start_score(lists, best.coef_init_), "tuned": by_seed[winner]}
    is_accepted = not np.array_equal(best.coef_, best.coef_init_)
    if any(map(is_computed, lists.feature_names)) and len(set(lists.groups)) >= N_FOLDS:
        scores["held out"] = _held_out_score(best, lists)
    check = "held out" if "held out" in scores else "tuned"
    # The tuner has compared its result with any start but zeros, on the tuning lists.
    is_unchecked = check == "held out" or not best.coef_init_.any()
    if is_accepted and is_unchecked and direction(metric) * (scores[check] - scores["start"]) <= 0:
        where = "lists that were held out" if check == "held out" else "the tuning lists"
        is_accepted = not best._may_keep_start
        warn(f"On {where}, the tuned weights do no better than the start.", NoImprovementWarning)
    if (picks := best._unmade_choices(lists, best.coef_init_)) is not None:
        sign, written = direction(metric), scores[check if is_accepted else "start"]
        require_no_loss(sign * written, sign * corpus_score(lists, picks), sign)
    scores["best possible"] = corpus_score(lists, oracle_positions(lists))
    measure = metric.signature if lists is given else "share of the pairs ranked right"
    return Trial(best, lists, measure, scores, by_seed, is_accepted)


def _start_score(lists: NBest, start: np.ndarray) -> float:
    """Among graded candidates chance breaks the start's ties: their order says nothing."""
    pool = flat_pool(lists)
    if not isinstance(pool.metric, MeanGrade) or pool.statistics is None:
        return corpus_score(lists, best_positions(lists, start))
    scores = flat_scores(lists, start)
    is_top = scores == np.maximum.reduceat(scores, pool.offsets[:-1]).repeat(lists.sizes)
    grades = pool.metric.score(list_sum(pool.statistics * is_top[:, None], pool.offsets))
    return float(grades.mean())


def _held_out_score(tuner: Tuner, lists: NBest) -> float:
    """The score of each list's pick under weights that were tuned without its input."""
    folds = PredefinedSplit(fold_numbers(lists.groups, N_FOLDS, tuner.random_state))
    # The start owes nothing to the references, so the folds can share it.
    start = tuner.coef_init_ if tuner.coef_init is None else tuner.coef_init
    with warnings.catch_warnings(action="ignore", category=SkcflWarning):
        picks = cross_val_predict(
            clone(tuner).set_params(verbose=0, coef_init=start), lists, cv=folds
        )
    return corpus_score(lists, picks)
