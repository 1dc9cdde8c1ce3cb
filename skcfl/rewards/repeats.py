"""Raters, inputs and outputs that recur: their ratings share a level, which is no candidate's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from skcfl.data.log import BanditLog
from skcfl.data.splits import numbered

# Values for a run of the log's rows. Those of a whole log may not fit in memory.
Rows = Callable[[slice], np.ndarray]

_RUN = 1 << 12
_MOST_SHARED = 0.95  # of the rewards' variance


def runs(count: int) -> Iterator[slice]:
    return (slice(first, first + _RUN) for first in range(0, count, _RUN))


def row_weights(logs: BanditLog, given: np.ndarray | None = None) -> np.ndarray:
    """How much each row tells. Repeated ratings of one output tell less, the more they agree."""
    weights = np.ones(len(logs)) if given is None else given * given.sum() / (given @ given)
    if logs._look is not None:  # a click divided by a small look is mostly noise
        weights = weights * logs._look / logs._look.mean()
    counts = np.bincount(output_of := _outputs(logs))
    if len(counts) == len(logs) or np.ptp(logs.reward) == 0:
        return weights
    gaps = logs.reward - (np.bincount(output_of, logs.reward) / counts)[output_of]
    noise = gaps @ gaps / (len(logs) - len(counts))
    agreement = np.clip(1 - noise / logs.reward.var(ddof=1), 0, 1)
    return weights / (1 + (counts[output_of] - 1) * agreement)


@dataclass(frozen=True, eq=False)
class Level:
    """A random effect of each group of rows."""

    group: np.ndarray
    weights: np.ndarray
    ratio: float  # of its variance to that of the rest

    def removed_from(self, rows: Rows) -> Rows:
        """Subtract as much of each group's mean as leaves the rows' errors independent."""
        totals = np.bincount(self.group, self.weights)
        share = (1 - (1 + self.ratio * totals) ** -0.5) / np.maximum(totals, 1e-300)
        recurs = np.bincount(self.group) > 1
        slot = np.where(recurs, np.cumsum(recurs), 0)[self.group]  # the others need no sum
        sums = np.zeros((slot.max() + 1, rows(slice(1)).shape[1]))
        for run in runs(len(slot)):
            used, at = np.unique(slot[run], return_inverse=True)
            adding = scipy.sparse.csr_array((self.weights[run], (at, np.arange(len(at)))))
            sums[used] += adding @ rows(run)

        def rest(run: slice) -> np.ndarray:
            own = rows(run)
            total = np.where(slot[run, None] > 0, sums[slot[run]], self.weights[run, None] * own)
            return own - share[self.group[run], None] * total

        return rest


def recurring_levels(logs: BanditLog, weights: np.ndarray) -> list[Level]:
    """Those of the inputs and of the raters, as far as the log shows them."""
    groupings = [numbered(logs.groups if logs.user is None else logs.lists.groups)]
    if logs.user is not None:
        unknown = logs.user.astype(str) == ""
        users = np.where(unknown, -1 - np.arange(len(logs)), numbered(logs.user))
        groupings.append(numbered(users))
    shares = ((group, _shared_variance(logs, group)) for group in groupings)
    return [Level(group, weights, share / (1 - share)) for group, share in shares if share]


def without_levels(rows: Rows, levels: list[Level]) -> Rows:
    for level in levels:
        rows = level.removed_from(rows)
    return rows


def _shared_variance(logs: BanditLog, group: np.ndarray) -> float:
    """How ratings of two different outputs correlate inside a group."""
    if group.max() + 1 == len(logs) or np.ptp(logs.reward) == 0:
        return 0.0
    same_output = numbered(group * len(logs) + _outputs(logs))

    def over_pairs(values: np.ndarray) -> float:
        others = np.bincount(group, values)[group] - np.bincount(same_output, values)[same_output]
        return float(values @ (others / np.bincount(group)[group]))

    n_pairs = over_pairs(np.ones(len(logs)))
    scores = (logs.reward - logs.reward.mean()) / logs.reward.std()
    return float(np.clip(over_pairs(scores) / (n_pairs + 1), 0, _MOST_SHARED)) if n_pairs else 0.0


def _outputs(logs: BanditLog) -> np.ndarray:
    return numbered(numbered(logs.ids) * logs.sizes.max() + logs.chosen)
