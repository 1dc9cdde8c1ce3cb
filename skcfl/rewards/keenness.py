"""What the pick of a black box is worth, from how keenly it follows what the ratings reward.

A log that always showed the pick cannot measure that. But suppose that the system picks by a logit
on the true quality, with the slope β, plus tastes of its own. Then its picks stand out from their
lists by β times the reward's slope in every direction that we can see, and likewise in those that
we cannot. A system that ignores what we see is taken to know little else.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from skcfl.rewards.posterior import ALONG, Posterior, Prior, log_normal

# The chance that the system picks at random.
BLIND = 0.25
# Otherwise β and the size of its tastes are log-normal, with these medians and widths.
KEENNESS, TASTE = (1.0, 0.7), (0.2, 1.5)
# How far the worth of a pick may be from what its keenness implies, as a log width.
WORTH_LOG_WIDTH = 0.4

_KEENNESS, _TASTE = np.geomspace(0.1, 6, 20), np.geomspace(0.03, 3, 10)


@dataclass(frozen=True, eq=False)
class Keenness:
    whitening: np.ndarray  # from a slope to coordinates in which the contrasts do not correlate
    lead: np.ndarray  # the picks' mean contrast, in those coordinates
    n_lists: int
    mark_spread: float  # inside lists, of a column that marks the pick with 1

    @classmethod
    def of(cls, contrasts: np.ndarray, marks: np.ndarray, sizes: np.ndarray) -> Self:
        """``contrasts`` has a row for each candidate, and ``marks`` adds up to 1 in each list."""
        share = np.repeat(1 / sizes, sizes)
        values, vectors = np.linalg.eigh(contrasts.T * share @ contrasts / len(sizes))
        root, vectors = np.sqrt(values[values > 1e-3]), vectors[:, values > 1e-3]
        lead = marks @ contrasts @ vectors / root / len(sizes)
        return cls(vectors * root, lead, len(sizes), float((marks - share).std()))

    def revised(self, prior: Prior, first: Posterior) -> Prior:
        """What the system knows unseen also sets its picks apart, and so confounds the features."""
        along = self._along(first)
        return replace(prior, along=along, confounding=np.hypot(prior.confounding, along @ ALONG))

    def _along(self, posterior: Posterior) -> np.ndarray:
        """The chance of each value in `ALONG`, given a first fit of the other columns."""
        draws = posterior.draws @ self.whitening / (posterior.deviation or 1)
        slope = draws.mean(axis=0)
        doubt, axes = np.linalg.eigh((draws - slope).T @ (draws - slope) / len(draws))
        doubt = np.maximum(doubt, 1e-12)
        keenness, taste = np.r_[0, _KEENNESS][:, None, None], np.r_[0, _TASTE][:, None]
        variance = 1 / self.n_lists + (keenness**2 + taste**2 / (doubt.sum() or 1)) * doubt
        gaps = self.lead @ axes - keenness * (slope @ axes)
        evidence = -(gaps**2 / variance + np.log(variance)).sum(axis=-1) / 2
        prior = np.full(evidence.shape, 1e-300)
        prior[0, 0] = BLIND
        prior[1:, 1:] = (1 - BLIND) * np.outer(
            log_normal(_KEENNESS, *KEENNESS), log_normal(_TASTE, *TASTE)
        )
        chances = np.logaddexp.reduce(evidence + np.log(prior), axis=1)
        chances = np.exp(chances - np.logaddexp.reduce(chances))
        unseen = (posterior.noise / (posterior.deviation or 1)) ** 2
        worth = np.clip(keenness[:, 0] * unseen * self.mark_spread, ALONG[0], ALONG[-1])
        return chances @ log_normal(ALONG, worth, WORTH_LOG_WIDTH)
