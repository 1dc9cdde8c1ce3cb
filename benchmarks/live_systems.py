"""Simulated live systems that are no weighted sum of known features, and the logs they write.

The ratings come with the sets. A learner gets only the texts and ``model_score``, which is the live
system's score, or 1 for its pick and 0 for the rest.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from benchmarks.common import data_folder
from benchmarks.rated_sets import ANSWERS, Rated, read_rated
from skcfl import BanditLog
from skcfl.data.kernels import list_argmax, list_centred, one_hot
from skcfl.data.nbest import flat_offsets, flat_pool, view_of

TEXT_SETS = ("qa-answers", "headlines", "long-answers", *ANSWERS)
# Both are in units of the spread of the true scores within a list.
JUDGE_NOISE, JUDGE_TASTE_FOR_LENGTH = 1.5, 0.3

# From a set to a score for each candidate, flat; or None if the system cannot run on that set.
System = Callable[[Rated, np.random.Generator], np.ndarray | None]


def judge(data: Rated, generator: np.random.Generator) -> np.ndarray | None:
    """Sees each true score through noise, and has a slight taste for long texts."""
    if (pool := flat_pool(data.lists)).texts is None:
        return None
    sizes = np.log1p([len(text) for text in pool.texts])
    quality, length = (list_centred(each, pool.offsets) for each in (data.scores, sizes))
    opinion = quality / quality.std() + JUDGE_TASTE_FOR_LENGTH * length / length.std()
    return opinion + generator.normal(scale=JUDGE_NOISE, size=len(opinion))


def one_system(data: Rated, generator: np.random.Generator) -> np.ndarray | None:
    """Picks the system of median quality, and at random from a list that lacks it."""
    if (systems := flat_pool(data.lists).systems) is None:
        return None
    names, system = np.unique(list(systems), return_inverse=True)
    ranking = np.argsort(np.bincount(system, data.scores) / np.bincount(system))
    return (system == ranking[len(names) // 2]) + generator.random(len(system)) / 2


def blind(data: Rated, generator: np.random.Generator) -> np.ndarray:
    """Picks at random, though its log looks like that of a system with an opinion."""
    return generator.random(len(data.scores))


@dataclass(frozen=True)
class Kind:
    system: System
    is_scored: bool  # whether its scores are logged, or only its picks
    epsilon: float  # the share of requests on which it picks uniformly


KINDS = {
    "judge, scored": Kind(judge, True, 0),
    "judge, scored, explores": Kind(judge, True, 0.1),
    "judge": Kind(judge, False, 0),
    "judge, explores": Kind(judge, False, 0.1),
    "one system": Kind(one_system, False, 0),
    "one system, explores": Kind(one_system, False, 0.1),
    "blind": Kind(blind, False, 0),
    "blind, explores": Kind(blind, False, 0.1),
}


@dataclass(frozen=True)
class Live:
    """A live system on one set. ``data.lists`` have its ``model_score``."""

    data: Rated
    picks: np.ndarray
    epsilon: float

    @classmethod
    def of(cls, data: Rated, scores: np.ndarray, is_scored: bool, epsilon: float) -> "Live":
        offsets = flat_offsets(data.lists)
        picks = list_argmax(scores, offsets)
        logged = scores if is_scored else one_hot(picks, offsets)
        lists = view_of(replace(flat_pool(data.lists), model_score=logged))
        return cls(replace(data, lists=lists), picks, epsilon)

    def log(self, inputs: np.ndarray, generator: np.random.Generator) -> BanditLog:
        """One request and one rating for each of these lists. Each request has a new id."""
        lists, picks = self.data.requests(inputs, generator), self.picks[inputs]
        explores = generator.random(len(lists)) < self.epsilon
        chosen = np.where(explores, generator.integers(lists.sizes), picks)
        propensity = self.epsilon / lists.sizes + (1 - self.epsilon) * (chosen == picks)
        rewards = self.data.rate(inputs, chosen, generator)
        return BanditLog(lists, chosen, rewards, propensity if self.epsilon else None)

    def gain(self, inputs: np.ndarray, positions: np.ndarray) -> float:
        """The true mean reward of these picks, less that of the live system's."""
        ours, live = (self.data.scores_at(inputs, at) for at in (positions, self.picks[inputs]))
        return float(np.mean(ours - live))


def live_systems(data: Rated, generator: np.random.Generator) -> Iterator[tuple[str, Live]]:
    """Each of `KINDS` that can run on this set. Kinds of one system share its picks."""
    scores = {system: system(data, generator) for system in (judge, one_system, blind)}
    for name, kind in KINDS.items():
        if scores[kind.system] is not None:
            yield name, Live.of(data, scores[kind.system], kind.is_scored, kind.epsilon)


def split(data: Rated, generator: np.random.Generator, share: float = 0.65) -> list[np.ndarray]:
    """The numbers of the lists to log and of those to test on. No group is in both."""
    groups = generator.permutation(np.unique(data.groups))
    is_logged = np.isin(data.groups, groups[: int(share * len(groups))])
    return [np.flatnonzero(is_logged), np.flatnonzero(~is_logged)]


@cache
def text_set(name: str) -> Rated:
    return read_rated(data_folder(), name)
