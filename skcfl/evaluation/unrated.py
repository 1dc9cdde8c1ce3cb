"""People rate selectively: see if that depends on what was shown, and weight rows to undo it."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from skcfl.data.kernels import list_mean
from skcfl.data.log import BanditLog, Shown, as_log, logger_of
from skcfl.data.nbest import flat_offsets, pool_rows, rows_at, storage
from skcfl.data.shards import Shards, as_shards
from skcfl.exceptions import InputError

# A row's cell is its logger, its level of each facet, and its outcome.
FACETS = "system", "position", "length"
UNRATED, LOW, HIGH = range(3)
Cell = tuple[Any, ...]
LAST_POSITION = 10
# The dependence must be this unlikely by chance, and move the rated share by this part of itself.
SIGNIFICANCE, TOLERATED_SPREAD = 0.001, 0.05


def rating_weights(logs: BanditLog, by: str = "shown") -> np.ndarray:
    """Weights with which the rated rows stand for all that were shown, to use as ``sample_weight``.

    Parameters
    ----------
    logs : BanditLog
        It must have its unrated rows, as a table with blank rewards gives it.
    by : {"shown", "reward"}, default="shown"
        What you take to decide whether a row is rated: the system, position and length of the
        output; or whether its reward would be above the mean. The second can be measured only if
        outputs that differ in quality also differ in their rated share.

    Returns
    -------
    ndarray, with a weight for each rated row and a mean of 1
    """
    middle = as_log(logs).reward.mean()
    weights = row_weights(logs, middle, Selection([count_cells(logs, middle)]).corrections(by)[0])
    return weights / weights.mean()


def selective_rating(logs: BanditLog | Shards) -> str | None:
    """In words, how being rated depends on what was shown; None if it does not seem to."""
    if not any((shards := as_shards(logs)).map(has_unrated)):
        return None
    return Selection(shards.map(count_cells, np.inf)).dependence()


def has_unrated(logs: BanditLog) -> bool:
    return logs.unrated is not None


def count_cells(logs: BanditLog, middle: float) -> Counter[Cell]:
    cells = Counter(_cells(logs, LOW + (logs.reward > middle)))
    if (unrated := logs.unrated) is not None:
        cells.update(_cells(unrated, np.full(len(unrated), UNRATED)))
    return cells


def row_weights(logs: BanditLog, middle: float, weights: dict[Cell, float]) -> np.ndarray:
    if not weights:
        return np.ones(len(logs))
    return np.array([weights[cell] for cell in _cells(logs, LOW + (logs.reward > middle))])


def _cells(shown: Shown, outcomes: np.ndarray) -> Iterable[Cell]:
    pool, rows = storage(shown)[0], rows_at(shown, shown.chosen)
    systems = lengths = [""] * len(shown)
    if pool.systems is not None:
        systems = list(pool.systems.take(rows))
    if pool.texts is not None:  # against its own list, so that long inputs do not count
        sizes = np.diff(pool.texts.offsets)
        is_long = sizes[rows] > list_mean(sizes[pool_rows(shown)], flat_offsets(shown))
        lengths = np.where(is_long, "longer", "shorter").tolist()
    positions = [str(p) if p < LAST_POSITION else f"{LAST_POSITION}+" for p in shown.chosen]
    loggers = logger_of(shown).tolist()
    return zip(loggers, systems, positions, lengths, outcomes.tolist(), strict=True)


class Selection:
    """How many rows of each cell were rated."""

    def __init__(self, parts: Iterable[Counter[Cell]]) -> None:
        counts = sum(parts, Counter())
        self._cells = sorted(counts)
        self._shown = np.array([counts[cell] for cell in self._cells], float)
        *keys, self._outcome = map(np.array, zip(*self._cells, strict=True))
        self._levels, self._codes = zip(
            *(np.unique(k, return_inverse=True) for k in keys), strict=True
        )
        self._rated = self._shown * (self._outcome != UNRATED)
        self.share = float(self._rated.sum() / self._shown.sum())

    def shares(self) -> dict[str, dict[str, float]]:
        """The rated share of all rows, and by each facet that varies."""
        found = {"all": {"all": self.share}}
        for facet, levels, code in zip(FACETS, self._levels[1:], self._codes[1:], strict=True):
            if len(levels) > 1:
                shares = np.bincount(code, self._rated) / np.bincount(code, self._shown)
                found[facet] = dict(zip(levels.tolist(), shares.tolist(), strict=True))
        return found

    def dependence(self) -> str | None:
        """In words, how the rated share depends on what was shown; None if it does not seem to."""
        facet, chance, spread = self._strongest_facet()
        if chance * len(FACETS) > SIGNIFICANCE or spread < TOLERATED_SPREAD:
            return None
        name = FACETS[facet - 1]
        shares = self.shares()[name]
        common = np.bincount(self._codes[facet], self._shown) * self.share >= 5
        levels = [level for level, enough in zip(shares, common, strict=True) if enough] or shares
        least, most = min(levels, key=shares.__getitem__), max(levels, key=shares.__getitem__)
        return (
            f"How often people rate depends on the {name} that was shown: from "
            f"{shares[least]:.1%} ({least}) to {shares[most]:.1%} ({most})."
        )

    def note(self, by: str | None) -> str:
        """What the estimates assume about the unrated rows."""
        is_selective = self.dependence() is not None
        ratios = self.reward_ratios() if by == "reward" or is_selective else None
        habit = "low rewards are given {:.2g} times as often as high ones ({:.2g} to {:.2g})"
        habit = habit.format(*ratios) if ratios else ""
        opening = f"{self.share:.1%} of the rows were rated."
        if by == "reward":
            return f"{opening} The estimates take it that {habit}, which the log cannot confirm."
        if by is None and is_selective:
            opening += " The intervals let the others earn any reward in the range."
        else:
            alike = " of their system, position and length" if by else ""
            opening += f" The estimates take the others to be like the rated ones{alike}."
            if not habit:
                opening += " That is false if people rate because they are pleased or annoyed."
        if habit:
            return f"{opening} If instead {habit}, use --correct-unrated reward."
        return opening

    def corrections(self, by: str) -> list[dict[Cell, float]]:
        """A weight for each cell; then, if they are in doubt, the two extremes that may hold."""
        if by not in ("shown", "reward"):
            raise InputError(f"The correction must be by 'shown' or 'reward', but is {by!r}.")
        if self.share == 1:
            raise InputError(
                "The correction needs the rows that were shown but not rated, and this log has "
                "none. Keep them in the feedback, with a blank reward."
            )
        if by == "shown":
            weights = [self._raked()]
        elif ratios := self.reward_ratios():
            weights = [self._by_reward(ratio) for ratio in ratios]
        else:
            raise InputError(
                "The reward alone cannot explain which rows were rated. Correct by 'shown'."
            )
        return [dict(zip(self._cells, (self.share * w).tolist(), strict=True)) for w in weights]

    def reward_ratios(self) -> tuple[float, float, float] | None:
        """If the reward alone decides: how many times as often low ones are given as high ones.

        Under the right ratio, each level's weighted ratings add up to its rows. This is the ratio
        that comes nearest, and the least and most that are within chance; None if none fits.
        """
        from scipy.special import chdtrc, chdtri

        code = self._codes[self._strongest_facet()[0]]
        shown, ratios = np.bincount(code, self._shown), 10 ** (np.arange(-200, 201) / 100)
        misfits = np.full(len(ratios), np.inf)
        for i, ratio in enumerate(ratios):
            weights = self._by_reward(ratio)
            standing_for = self._rated * weights
            # No kind of rating is given more often than always, apart from noise.
            if (np.bincount(self._outcome, standing_for - 0.95 * self._rated) >= 0).all():
                variance = standing_for @ (weights - 1) * shown / shown.sum()
                misfits[i] = ((np.bincount(code, standing_for) - shown) ** 2 / variance).sum()
        best = np.lexsort((abs(np.log(ratios)), misfits.round(6)))[0]
        if chdtrc(max(len(shown) - 2, 1), misfits[best]) < SIGNIFICANCE:
            return None
        within = ratios[misfits <= misfits[best] + chdtri(1, 0.05)]
        return float(ratios[best]), float(within[0]), float(within[-1])

    def _by_reward(self, ratio: float) -> np.ndarray:
        return self._matched(np.where(self._outcome == HIGH, ratio, 1.0), self._codes[0])

    def _raked(self) -> np.ndarray:
        weights = np.ones(len(self._cells))
        for code in self._codes * 30:
            weights = self._matched(weights, code)
        return weights

    def _matched(self, weights: np.ndarray, code: np.ndarray) -> np.ndarray:
        """Scale the weights so that each level's ratings add up to its rows."""
        rated = np.bincount(code, weights * self._rated)
        return weights * (np.bincount(code, self._shown) / np.where(rated > 0, rated, 1))[code]

    def _strongest_facet(self) -> tuple[int, float, float]:
        """Its number, the p-value of Pearson's test, and the relative spread of its shares."""
        from scipy.special import chdtrc

        rate = 1 / self._by_reward(1)  # each logger's own
        found = []
        for facet, code in enumerate(self._codes[1:], 1):
            expected = np.bincount(code, self._shown * rate)
            variance = np.bincount(code, self._shown * rate * (1 - rate))
            gaps, enough = np.bincount(code, self._rated) - expected, variance >= 5
            misfit = (gaps[enough] ** 2 / variance[enough]).sum()
            chance = chdtrc(max(enough.sum() - enough.all(), 1), misfit)
            spread = np.sqrt((gaps[enough] ** 2 / expected[enough]).sum() / expected.sum())
            found.append((float(chance), -misfit, facet, float(spread)))
        chance, _, facet, spread = min(found)
        return facet, chance, spread
