"""What the three tuners share: the lists, the quantity to raise, and a fair way to measure it."""

import time
from functools import cached_property
from typing import Any

import numpy as np

from skcfl.data.intake import flat_numbers
from skcfl.data.kernels import linear_scores, list_argmax, list_centred, list_mean
from skcfl.data.log import BanditLog
from skcfl.data.nbest import NBest, flat_pool
from skcfl.data.pairs import Pairs
from skcfl.exceptions import InputError
from skcfl.features.names import is_computed
from skcfl.features.spread import typical_spread
from skcfl.metrics.grades import pairs_as_lists

# A feature that varies in 1 list in 10,000 gets a tenth of the usual spread, so it overfits less.
RARITY_DAMPING = 0.25


class Problem:
    """Maximise ``objective`` of the summed ``statistics`` of one pick from each list.

    Gains given as ``y`` are a metric with one statistic, so no tuner tells the two cases apart.
    """

    def __init__(self, lists: NBest, y: Any = None) -> None:
        self.created = time.process_time()
        self.is_pairs = False
        if isinstance(lists, Pairs) and y is None:
            lists, self.is_pairs = pairs_as_lists(lists), True
        self.pool = pool = flat_pool(lists)
        self.is_from_texts = any(is_computed(name) for name in pool.feature_names if ":" in name)
        self.offsets = np.asarray(pool.offsets)
        self.metric = pool.metric if y is None else None
        self.sign = 1 if self.metric is None or self.metric.greater_is_better else -1
        if y is not None:
            self.statistics = flat_numbers(y, lists.sizes, lists.ids, "y")[:, None]
        elif pool.statistics is not None:
            self.statistics = np.ascontiguousarray(pool.statistics, np.float64)
        else:
            hint = " To learn from a log's ratings, use DoublyControlledPolicy."
            raise InputError(
                "Tuning needs the quality of every candidate: give the lists references "
                "(--ref, read_nbest or with_references), or pass y with a gain for each candidate."
                + (hint if isinstance(lists, BanditLog) else "")
            )

    def __len__(self) -> int:
        return len(self.pool)

    def objective(self, totals: np.ndarray) -> np.ndarray:
        """The value, as ``score`` gives it, of summed statistics along the last axis."""
        if self.metric is None:
            return totals[..., 0] / len(self)
        # A plugin's formula is always shown a table, also for one row.
        scores = self.metric.score(np.atleast_2d(totals))
        values = self.sign * np.asarray(scores, np.float64).reshape(totals.shape[:-1])
        return np.where(np.isnan(values), -np.inf, values)

    def slope(self, totals: np.ndarray) -> tuple[float, np.ndarray]:
        """The objective and its gradient, by differences the size of one changed pick.

        Metrics thus need no derivative, and such a step sees across a kink such as BLEU's.
        """
        if self.metric is None:
            return float(self.objective(totals)), np.array([1 / len(self)])
        steps = np.diag(self._statistic_steps)
        lowered = totals - steps
        lowered[(lowered < 0) & (totals >= 0)] = 0  # a formula need not cope with negative counts
        values = self.objective(np.vstack([totals + steps, lowered, totals]))
        values = np.where(np.isfinite(values), values, 0.0)
        widths = (totals + steps - lowered).diagonal()
        rises = values[: len(totals)] - values[len(totals) : -1]
        return float(values[-1]), rises / np.where(widths > 0, widths, 1)

    @cached_property
    def _statistic_steps(self) -> np.ndarray:
        gaps = self.statistics[self.offsets[1:] - 1] - self.statistics[self.offsets[:-1]]
        steps = abs(gaps).mean(axis=0)
        return np.where(steps > 0, steps, abs(self.statistics).mean(axis=0) / 10)

    @cached_property
    def gains(self) -> np.ndarray:
        """What each candidate adds to the objective, to first order, around a random pick."""
        totals = list_mean(self.statistics, self.offsets).sum(axis=0)
        slope = self.slope(totals)[1]
        return linear_scores(self.statistics, self.offsets[:-1], self.offsets[1:], slope)

    @cached_property
    def unit(self) -> float:
        """How much the objective moves if each pick improves by its list's mean deviation."""
        return float(abs(list_centred(self.gains, self.offsets)).mean() * len(self)) or 1.0

    def rough_gaps(self, rows: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Statistics minus those of the list's first, as float32 columns, and each column's unit.

        They serve where the objective is linearised, and halve the traffic from memory.
        """
        firsts = np.repeat(self.offsets[:-1], np.diff(self.offsets))
        gaps = (self.statistics - self.statistics[firsts])[rows]
        units = np.where(self._statistic_steps > 0, self._statistic_steps, 1.0)
        gaps /= units
        return gaps.astype(np.float32, order="F"), units

    @property
    def resolution(self) -> float:
        """A smaller rise of the objective is rounding."""
        return 1e-9 * self.unit

    @cached_property
    def _spread(self) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(over="ignore", invalid="ignore"):
            spread, share = typical_spread(self.pool.features, self.offsets)
        if not (finite := np.isfinite(spread)).all():
            name = self.pool.feature_names[finite.argmin()]
            raise InputError(
                f"Feature {name} has values too large to compute with. Rescale it, or replace a "
                "stand-in for infinity by a smaller number."
            )
        return spread, share

    @property
    def varies(self) -> np.ndarray:
        """For each feature, whether it differs inside any list."""
        return self._spread[0] > 0

    @cached_property
    def factor(self) -> np.ndarray:
        """What standardises each feature; 0 for a constant one. Rare ones are damped."""
        spread, share = self._spread
        return share**RARITY_DAMPING / np.where(self.varies, spread, np.inf)

    def size(self, weights: np.ndarray) -> float:
        """A norm of the weights that ignores constant features and the units of the others."""
        spread, share = self._spread
        return float(np.linalg.norm(weights * spread * np.sqrt(share)))

    def like(self, start: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """``weights`` at the size of ``start``, with its values for the constant features."""
        ratio = (self.size(start) or 1.0) / (self.size(weights) or 1.0)
        return np.where(self.varies, weights * ratio, start)

    def scores(self, weights: np.ndarray) -> np.ndarray:
        return linear_scores(self.pool.features, self.offsets[:-1], self.offsets[1:], weights)

    @cached_property
    def tie_order(self) -> np.ndarray:
        """Of tied candidates, the lowest here counts: the worst one, so that a tie never pays.

        A repeat of an earlier candidate's features is infinite, for no weights can pick it.
        """
        probe = np.random.default_rng(0).uniform(1, 2, len(self.factor)) * self.factor
        return np.where(repeats(self.scores(probe), self.offsets), np.inf, self.gains)

    def fair_totals(self, scores: np.ndarray) -> np.ndarray:
        """The picks' summed statistics when every tie goes against these scores."""
        return self.statistics[worst_of_best(scores, self.tie_order, self.offsets)].sum(axis=0)

    def fair_value(self, weights: np.ndarray) -> float:
        return float(self.objective(self.fair_totals(self.scores(weights))))

    def value(self, weights: np.ndarray) -> float:
        """The objective of what ``predict`` picks."""
        return self.value_of_picks(list_argmax(self.scores(weights), self.offsets))

    def value_of_picks(self, picks: np.ndarray) -> float:
        return float(self.objective(self.statistics[self.offsets[:-1] + picks].sum(axis=0)))

    def has_choices(self) -> bool:
        """Whether any list has two candidates that differ in both features and statistics."""
        firsts = np.repeat(self.offsets[:-1], np.diff(self.offsets))
        reachable = np.isfinite(self.tie_order)
        return any((column != column[firsts])[reachable].any() for column in self.statistics.T)


def repeats(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Whether each value also stands earlier in its list."""
    owners = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
    keys = owners * len(values) + np.unique(values, return_inverse=True)[1]
    repeated = np.ones(len(values), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    return repeated


def worst_of_best(scores: np.ndarray, tie_order: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The row of each list's highest score; on a tie, the one that is lowest in ``tie_order``."""
    tops = np.maximum.reduceat(scores, offsets[:-1])
    rows = np.flatnonzero(~(scores < tops.repeat(np.diff(offsets))))  # NaN counts as a tie
    return rows[lowest_of_each(np.searchsorted(offsets, rows, "right"), tie_order[rows])]


def lowest_of_each(owners: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where the lowest value of each owner stands. ``owners`` ascend."""
    is_first = np.ones(len(owners), bool)
    is_first[1:] = owners[1:] != owners[:-1]
    firsts = is_first.nonzero()[0]
    return firsts if len(firsts) == len(owners) else np.lexsort((values, owners))[firsts]
