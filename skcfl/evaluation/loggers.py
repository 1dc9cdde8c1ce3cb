"""Decide how much each logger of a merged log counts.

Each logger's rows give an estimate of their own, and these are averaged with the shares that make
the interval shortest: by inverse variance, less for what a logger never tried. The shares follow
from the importance weights, not from which rewards those met.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skcfl.data.log import logger_of
from skcfl.evaluation.gain import untried_share
from skcfl.evaluation.rows import Rows
from skcfl.evaluation.sums import Overview


class Loggers(NamedTuple):
    numbers: list[int]
    shares: np.ndarray  # of the estimate
    factors: dict[int, float]  # by number: how many times one of its rows counts
    mean_rewards: np.ndarray


def reweighted(rows: Rows, factors: dict[int, float]) -> Rows:
    numbers, which = np.unique(logger_of(rows.logs), return_inverse=True)
    return rows._replace(share=rows.share * np.array([factors[n] for n in numbers])[which])


def logger_sums(rows: Rows, paired: bool) -> dict[int, np.ndarray]:
    logs, share, gap = rows.logs, rows.share, rows.weight[0] - rows.weight[1]
    unseen = share * (2 * rows.apart - abs(gap))
    terms = [
        share,
        share * logs.reward,
        share * (logs.reward - rows.predicted) ** 2,
        (share * (gap if paired else rows.weight[0])) ** 2,
        unseen,
        unseen**2,
        unseen * (True if logs.propensity is None else logs.propensity == 1),
    ]
    numbers, which = np.unique(logger_of(logs), return_inverse=True)
    table = np.column_stack([np.bincount(which, term) for term in terms])
    return dict(zip(numbers.tolist(), table, strict=True))


def weigh_loggers(parts: Sequence[dict[int, np.ndarray]], overview: Overview) -> Loggers:
    numbers = sorted(set().union(*parts))
    table = np.array([sum(part.get(number, 0) for part in parts) for number in numbers])
    rows, reward, residual, squares, unseen, unseen_squares, unreachable = table.T
    shares = rows / rows.sum()
    if len(numbers) > 1 and overview.explored and squares.any():
        # One average row keeps a short log from looking exact, and what is unseen counts as a row.
        variance = (squares + squares.sum() / rows.sum() + unseen**2) / rows**2
        spread = np.sqrt(np.maximum(unseen_squares - unseen**2 / rows, 0))
        missing = untried_share(unseen, spread, unreachable) / rows
        # The best shares have this form for some level, so a line of levels is enough to search.
        levels = missing.min() + np.geomspace(1e-9, 1e3, 200)[:, np.newaxis]
        tried = np.maximum(levels - missing, 0) / variance
        tried /= tried.sum(axis=1, keepdims=True)
        noise = np.sqrt(residual.sum() / rows.sum() * tried**2 @ variance)
        shares = tried[np.argmin(2 * noise + np.ptp(overview.reward_range) * tried @ missing)]
    factors = dict(zip(numbers, (shares * rows.sum() / rows).tolist(), strict=True))
    return Loggers(numbers, shares, factors, reward / rows)
