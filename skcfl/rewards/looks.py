"""How much each slot of a page is looked at. A click needs a look and a liking.

Inside a page, the clicks fall on the rows in proportion to

    exp(slot's effect + features @ slope + worth * the live ranker's score)

so how hard the input is cancels out. A ranker that is known only by its order, and that never
changes it, ties the worth to the slots' effects. Then a prior has to part them.
"""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from skcfl.data.kernels import is_sparse, list_centred, list_softmax, list_sum, offsets_of
from skcfl.data.log import BanditLog
from skcfl.data.nbest import NBest, bare_pool, rows_at, storage
from skcfl.data.pages import PAGE_COLUMNS, slots_of
from skcfl.data.sampling import bounded_sample, sample_rows
from skcfl.exceptions import InputError
from skcfl.features.names import is_live
from skcfl.linear.columns import Columns
from skcfl.linear.scores import flat_scores

# Standard deviations of the priors, in the logarithm of the liking. A look's is a random walk.
LOOK_STEP, ALL_FEATURES, WORTH = 1.5, 0.5, 0.5
# The variance of what no feature shows, until this many pairs of clicks on one candidate tell.
UNSEEN, UNSEEN_PAIRS = 1.0, 10
# A look counts as determined if the prior leaves it less doubt than this, in the logarithm.
GUESSED = 0.1
_MOST_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class Looks:
    """For each slot, relative to the first."""

    values: np.ndarray
    errors: np.ndarray | None = None  # of the logarithms; None if the user gave the values
    is_determined: bool = True
    # How much more the live ranker may be worth than these looks let on, in liking for the spread
    # of its scores: as far as the guess of its worth stands, it may be twice that.
    doubt: float = 0.0

    @classmethod
    def given(cls, values: Any, logs: BanditLog) -> "Looks":
        try:
            looks = np.array(values, float)
        except (TypeError, ValueError):
            looks = np.array(np.nan)
        if looks.ndim != 1 or not (np.isfinite(looks) & (looks > 0)).all():
            raise InputError(f"looks must be a number above 0 for each slot, but is {values!r}.")
        if logs.slot is None:
            raise InputError("looks is for a log with slots, and this one has none.")
        if len(looks) < (n_slots := logs._page.shape[1]):
            raise InputError(f"looks has {len(looks)} value(s), but the log has {n_slots} slots.")
        return cls(looks[:n_slots] / looks[0])

    def of(self, lists: NBest) -> np.ndarray:
        """For each row. A list that has no slot is taken to be in the first."""
        slots = slots_of(lists)
        return np.ones(len(lists)) if slots is None else self.values.take(slots, mode="clip")

    def __str__(self) -> str:
        shares = ", ".join(f"{value:.0%}" for value in self.values[:10])
        line = f"The slots are looked at, against the first: {shares}"
        line += ", ..." * (len(self.values) > 10)
        if self.errors is None:
            return f"{line}, as given."
        if len(self.values) == 1:
            return f"{line}."
        if not self.is_determined:
            return (
                f"{line}. The log cannot determine that, so it is partly a guess: it does not "
                "tell a slot's effect from the ranker's skill. More impressions, exploring and "
                "the ranker's score as total all help. Or give looks (--looks)."
            )
        low, high = self.values[-1] * np.exp(np.array([-1.96, 1.96]) * self.errors[-1])
        return f"{line} (95% interval of the last: {low:.0%} to {high:.0%})."


def as_ratings(logs: BanditLog, looks: Looks | None) -> BanditLog:
    """A ranked log as an ordinary one: each row is a draw from its page, rated by its liking."""
    if looks is None or logs.slot is None:
        return logs
    rated, share = copy(logs), 1 / logs._page_size
    rated._look = looks.of(logs)
    rated.reward, rated.propensity = logs.reward / rated._look, share
    if logs.propensity is not None:
        is_usual = (logs._page == logs.chosen[:, None]).any(axis=1)
        rated.propensity = np.where(is_usual, share, np.minimum(share, logs.propensity))
    vars(rated).update(dict.fromkeys([*PAGE_COLUMNS, "best", "_stated_range"]))
    return rated


def estimated_looks(logs: BanditLog, live: np.ndarray, weights: Any = 1.0) -> Looks | None:
    """``live`` has the live ranker's weights on the log's columns. None for a log without slots."""
    if logs.slot is None:
        return None
    clicks, n_steps = logs.reward * weights, logs._page.shape[1] - 1
    if not clicks.any() or not n_steps:
        return Looks(np.ones(n_steps + 1), np.zeros(n_steps + 1), is_determined=False)
    columns, sample = Columns.of(logs), bounded_sample(logs, 130_000)
    is_own = [not is_live(logs.feature_names[at]) for at in columns.common]
    columns = replace(columns, common=columns.common[is_own & (columns.spread[columns.common] > 0)])
    own, spread, pool = columns.common, columns.spread[columns.common], bare_pool(sample)
    contrasts = list_centred(columns.of_common(pool), pool.offsets) / spread
    ranking = list_centred(flat_scores(sample, live), pool.offsets)
    live, ranking = (each / (ranking.std() or 1) for each in (live, ranking))

    features, shown = storage(logs)[0].features, rows_at(logs, logs.chosen)
    outputs = np.unique([logs.lists.groups, logs.chosen], axis=1, return_inverse=True)[1].ravel()
    # What the ranker knows of a candidate shows in its usual place, and not in that of one day.
    standing = (np.bincount(outputs, features[shown] @ live) / np.bincount(outputs))[outputs]
    rows, offsets = _clicked_pages(logs, clicks)
    values = features[shown[rows]][:, own]
    values = (values.toarray() if is_sparse(values) else values) / spread
    steps = logs.slot[rows, None] > np.arange(n_steps)
    bend = np.tanh(standing[rows])  # lest the slots take up what the score's scale gets wrong
    design = list_centred(np.column_stack([steps, values, bend, standing[rows]]), offsets)
    counts = clicks[rows] * clicks.sum() / (clicks @ clicks)
    model = _Logit(design, offsets, counts, logs.groups[rows])

    step_sizes = LOOK_STEP * np.sqrt(np.diff(np.log1p(np.arange(n_steps + 1))))
    widths = np.r_[step_sizes, np.full(len(own), ALL_FEATURES / np.sqrt(len(own) or 1)), 1e-3, 1e-3]
    blind, noise, _ = model.fit(np.zeros(len(widths)), widths)
    unseen, slope = model.unexplained(blind, outputs[rows]), slice(n_steps, -2)
    keenness = _keenness(contrasts, ranking, blind[slope], noise[slope, slope], unseen)
    # At most, the ranker's skill is all that makes the clicks fall from slot to slot.
    decline = design[:, :n_steps] @ blind[:n_steps] @ design[:, -1]
    worth = max(min(keenness * unseen, decline / (design[:, -1] @ design[:, -1] or 1)), 0)

    widths[-2:] = WORTH * np.sqrt(unseen)
    found, noise, doubt = model.fit(np.r_[np.zeros(len(widths) - 1), worth], widths)
    above = np.tri(n_steps + 1, len(found), -1)  # adds up the steps down to each slot
    looks, guessed = np.exp(above @ found), np.sqrt(np.diag(above @ doubt @ above.T))
    errors = np.hypot(guessed, np.sqrt(np.diag(above @ noise @ above.T)))
    shared = abs(above[-1] @ doubt[-1]) / (guessed[-1] or 1) * min(worth / widths[-1], 1)
    liking = logs.reward.sum() / looks[logs.slot].sum()
    return Looks(looks, errors, bool(guessed.max() < GUESSED), float(shared * liking))


def _keenness(
    contrasts: np.ndarray, ranking: np.ndarray, slope: np.ndarray, noise: np.ndarray, unseen: float
) -> float:
    """How far a candidate rises for a unit of the liking that the features show, at a high guess.

    The ranker is taken to follow what they do not show as keenly. ``noise`` is the covariance of
    ``slope``. Where the features show nothing, it is that of a ranker with as much skill as noise.
    """
    products, follows = contrasts.T @ contrasts / len(ranking), ranking @ contrasts / len(ranking)
    seen = max(slope @ products @ slope - np.sum(noise * products), 0)
    precision = 1 / max(follows @ noise @ follows, 1e-12)
    information = seen**2 * precision + unseen
    keenness = seen * precision * (follows @ slope) / information + information**-0.5
    # As far as it follows the features in ways that users do not, it is taken to be made of them.
    followed = follows @ np.linalg.lstsq(products, follows, rcond=1e-6)[0]
    liked = keenness**2 * (slope @ products @ slope)
    return float(keenness * (liked / followed if liked < followed else 1))


def _clicked_pages(logs: BanditLog, clicks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a bounded number of pages with a click, page by page, and their offsets."""
    pages = np.unique(logs._page_number, return_inverse=True)[1]
    sizes, clicked = np.bincount(pages), np.unique(pages[clicks > 0])
    clicked = clicked[sample_rows(sizes[clicked], _MOST_ROWS)]
    rows = np.flatnonzero(np.isin(pages, clicked))
    return rows[np.argsort(pages[rows], kind="stable")], offsets_of(sizes[clicked])


class _Logit:
    """A conditional logit of where in its page each click fell, under a Gaussian prior."""

    def __init__(
        self, design: np.ndarray, offsets: np.ndarray, clicks: np.ndarray, groups: np.ndarray
    ) -> None:
        self._design, self._offsets, self._clicks = design, offsets, clicks
        self._totals = self._of_page(clicks)
        self._groups = np.unique(groups, return_inverse=True)[1]

    def fit(self, means: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, ...]:
        """The coefficients, and their covariance: from noise by input, and from the prior."""

        def loss_and_gradient(units: np.ndarray) -> tuple[float, np.ndarray]:
            shares = self._shares(means + units * widths)
            loss = units @ units / 2 - self._clicks @ np.log(np.maximum(shares, 1e-300))
            return loss, units + (self._totals * shares - self._clicks) @ self._design * widths

        def hessian(units: np.ndarray) -> np.ndarray:
            shares = self._shares(means + units * widths)
            gaps = (self._design - self._of_page(self._design * shares[:, None])) * widths
            return np.eye(len(units)) + gaps.T * (self._totals * shares) @ gaps

        found = scipy.optimize.minimize(
            loss_and_gradient, np.zeros(len(means)), jac=True, hess=hessian, method="trust-exact"
        )
        coef, inverse = means + found.x * widths, np.linalg.inv(found.hess) * widths
        gaps = self._clicks - self._totals * self._shares(coef)
        by_input = scipy.sparse.csr_array((gaps, (self._groups, np.arange(len(gaps)))))
        pulls = by_input @ self._design * widths @ inverse
        return coef, pulls.T @ pulls, inverse.T @ inverse

    def unexplained(self, coef: np.ndarray, outputs: np.ndarray) -> float:
        """The variance of the likings about the model, at a high guess, from recurring outputs."""

        def over_pairs(values: np.ndarray) -> float:
            return float(np.sum(np.bincount(outputs, values) ** 2) - values @ values)

        shares = self._shares(coef)
        # A row's share of its page varies less than its liking does.
        expected, kept = self._totals * shares, 1 - 2 * shares + self._of_page(shares**2)
        n_pairs = over_pairs(expected * np.sqrt(np.maximum(kept, 0))) + UNSEEN_PAIRS
        shared = max(over_pairs(self._clicks - expected), 0) + UNSEEN * UNSEEN_PAIRS
        return float(shared / n_pairs + np.sqrt(2 / n_pairs))

    def _shares(self, coef: np.ndarray) -> np.ndarray:
        return list_softmax(self._design @ coef, self._offsets)

    def _of_page(self, values: np.ndarray) -> np.ndarray:
        return np.repeat(list_sum(values, self._offsets), np.diff(self._offsets), axis=0)
