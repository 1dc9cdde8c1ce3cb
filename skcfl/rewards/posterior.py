"""How far a log lets us move: a Bayesian regression of the reward on the shown contrast.

With the reward at unit variance, the model is

    reward = context @ effects + contrast @ slope + unrandomised @ bias + noise
    slope  = along * logger + deviation

Only the slope ranks candidates. ``unrandomised`` is the part of the contrast that the logger chose
and chance did not, so the bias is what no amount of deterministic data can tell from the slope.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# `along` and the size of the deviation are log-normal, in standard deviations of the reward. On
# rated and translated lists alike, both were near a tenth. A long log overrules this.
TYPICAL_SIZE, ALONG_LOG_WIDTH, DEVIATION_LOG_WIDTH = 0.1, 1.0, 0.8
# `along` of a fixed rule, such as "always this model", which looks at no candidate.
RULE_SIZE = 0.02
# The chance that the logger is right as it is. It spares a good logger many small, bad moves.
LOGGER_IS_RIGHT = 0.25
# The chance that the ratings have nothing to do with the features. It lets noise change nothing.
ALL_IS_NOISE = 0.1
# The bias is as large as a typical slope. Without it, a deterministic log can undo a good logger.
CONFOUNDING = 0.12
# Unless a feature varies at least this much among what was shown, its bias may be far larger.
WELL_COVERED = 0.02
# What marks a well-rated list often marks a good candidate too: this share of the deviation, give
# or take as much, points that way. It is most of what a short or deterministic log can offer.
CARRY_OVER = 0.4
# Each feature and each family has a scale of its own, as sure as this many observations would make
# it. So one strong feature is not shrunk along with hundreds of idle ones.
SCALE_CONFIDENCE = 4

ALONG = np.geomspace(0.005, 1.5, 24)
_DEVIATION = np.r_[0, np.geomspace(0.01, 1.5, 14)]
_CONTEXT = np.geomspace(0.003, 0.6, 12)
_ROUNDS, _DRAWS = 3, 400


@dataclass(frozen=True, eq=False)
class Prior:
    logger: np.ndarray  # its weights, such that its scores spread by 1 inside a list; or zeros
    along: np.ndarray  # the chance of each value in ALONG
    families: np.ndarray  # a number for each column; -1 if it moves with the logger alone
    coverage: np.ndarray  # each column's variance among what was shown, over that inside lists
    confounding: float = CONFOUNDING


@dataclass(frozen=True, eq=False)
class Posterior:
    """In the reward's own units."""

    intercept: float
    effects: np.ndarray
    bias: np.ndarray
    slope: np.ndarray
    draws: np.ndarray  # of the slope
    deviation: float  # of the rewards
    noise: float  # the part of that deviation which the model leaves unexplained
    chance_of_signal: float  # all the rest takes it that the ratings are not pure noise


Revision = Callable[[Prior, Posterior], Prior]


def fit_posterior(
    moments: np.ndarray, n_rows: float, prior: Prior, revised: Revision | None = None
) -> Posterior:
    """Fit from the sums of products of ``[1, context, unrandomised, contrast, reward]``.

    The context begins with the list's mean of each of the contrast's columns. ``revised`` makes
    the final prior from a first posterior.
    """
    width, means = len(prior.logger), moments[0, 1:] / moments[0, 0]
    products = moments[1:, 1:] - moments[0, 0] * np.outer(means, means)
    split, zeros = len(means) - 2 * width - 1, np.zeros(width)
    if products[-1, -1] <= 1e-12 * moments[-1, -1]:
        draws = np.zeros((_DRAWS, width))
        return Posterior(means[-1], np.zeros(split), zeros, zeros, draws, 0, 0, 0)
    unit = np.sqrt(products[-1, -1] / n_rows)
    products[-1] /= unit
    products[:, -1] /= unit

    shares = _equal_shares(prior.families)
    carried = products[:width, -1] * (shares > 0)
    spread = np.sqrt(
        max(carried @ products[-width - 1 : -1, -width - 1 : -1] @ carried, 0) / n_rows
    )
    # A router's columns have equal means for all its models, and then only rounding would spread.
    carried = carried / spread if spread > 1e-3 * np.linalg.norm(carried) else zeros
    on_context, for_context = _on_context(products, split, n_rows)
    within = products[split:, split:] - products[:split, split:].T @ on_context

    def under(prior: Prior) -> Posterior:
        biases = prior.confounding**2 * shares
        for_bias = _on_bias(within, biases, n_rows)[1]
        # Where the logger always chose alike, as with a fault that it never let through, the
        # contrast only mirrors the list's mean. What that seems to do is all bias.
        biases *= np.maximum(WELL_COVERED / (prior.coverage + 1e-8), 1)
        on_bias = _on_bias(within, biases, n_rows)[0]
        left = within[width:, width:] - within[:width, width:].T @ on_bias

        slope, draws, noise, for_slope = _slope(left, n_rows, prior, shares, carried)
        evidence = for_context + for_bias + for_slope
        odds_of_noise = ALL_IS_NOISE / (1 - ALL_IS_NOISE) * np.exp(min(-evidence, 50))
        bias = on_bias @ np.r_[-slope, 1]
        effects = on_context @ np.r_[-bias, -slope, 1]
        return Posterior(
            means[-1] - unit * means[:-1] @ np.r_[effects, bias, slope],
            unit * effects,
            unit * bias,
            unit * slope,
            unit * draws,
            unit,
            unit * np.sqrt(noise),
            1 / (1 + odds_of_noise),
        )

    return under(revised(prior, under(prior)) if revised else prior)


def _equal_shares(families: np.ndarray) -> np.ndarray:
    """Split a variance of 1 evenly between the families, and evenly inside each."""
    sizes = np.bincount(families + 1, minlength=1)
    return (families >= 0) / sizes[families + 1] / max(np.count_nonzero(sizes[1:]), 1)


def _on_context(products: np.ndarray, split: int, n_rows: float) -> tuple[np.ndarray, float]:
    """Regress the other columns on the context, with the penalty that best explains the rewards.

    Also return the log of the Bayes factor against a context without effect.
    """
    values, vectors = np.linalg.eigh(products[:split, :split])
    values, rotated = np.maximum(values, 0), vectors.T @ products[:split, split:]

    def log_evidence(size: float) -> float:
        left = 1 - (rotated[:, -1] ** 2 / (values + size**-2)).sum() / n_rows
        return -(np.log1p(size**2 * values).sum() + (n_rows - 1) * np.log(max(left, 1e-12))) / 2

    size = max(_CONTEXT, key=log_evidence)
    return vectors @ (rotated / (values + size**-2)[:, None]), log_evidence(size)


def _on_bias(products: np.ndarray, biases: np.ndarray, n_rows: float) -> tuple[np.ndarray, float]:
    """Regress the other columns on the unrandomised ones, and give the log evidence for a bias."""
    width, precision = len(biases), n_rows / max(products[-1, -1], 1.0)
    root = np.sqrt(biases * precision)[:, None]
    penalised = root * products[:width, :width] * root.T + np.eye(width)
    on_bias = root * np.linalg.solve(penalised, root * products[:width, width:])
    explained = precision * products[:width, -1] @ on_bias[:, -1]
    return on_bias, (explained - np.linalg.slogdet(penalised)[1]) / 2


def _slope(
    products: np.ndarray, n_rows: float, prior: Prior, shares: np.ndarray, carried: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The slope's mean and draws, the noise variance, and the log evidence against no slope."""
    # One imagined row of pure noise keeps a log with few rows from looking exact.
    noise = (products[-1, -1] + 1) / (n_rows + 1)
    families = prior.families + 1
    own, of_family = np.ones((2, len(shares)))
    for _ in range(_ROUNDS):  # the slope, the noise and the scales are learned in turns
        scales = shares * own * of_family
        scales /= scales.sum() or 1
        grid = _Grid(products / noise, prior, carried, scales)
        squares, determined = grid.evidence_of_scales()
        misfit = np.r_[-grid.mean, 1] @ products @ np.r_[-grid.mean, 1]
        noise = (max(misfit, 0) + 1) / (max(n_rows - determined.sum(), 0) + 1)
        of_family = _scale(
            np.bincount(families, squares * of_family), np.bincount(families, determined)
        )[families]
        own = _scale(squares * scales / np.where(shares > 0, shares, 1) / of_family, determined)
    return grid.mean, grid.draws(), noise, grid.evidence


def _scale(squares: np.ndarray, determined: np.ndarray) -> np.ndarray:
    """MacKay's update of a prior variance, held near 1."""
    return (SCALE_CONFIDENCE + squares) / (SCALE_CONFIDENCE + determined)


class _Grid:
    """The posterior for each ``along`` (first axis) and each size of the deviation (second)."""

    def __init__(
        self, products: np.ndarray, prior: Prior, carried: np.ndarray, scales: np.ndarray
    ) -> None:
        precision, signal = products[:-1, :-1], products[:-1, -1]
        root = np.column_stack([np.diag(np.sqrt(scales)), CARRY_OVER * carried])
        values, self._vectors = np.linalg.eigh(root.T @ precision @ root)
        self._axes = root @ self._vectors  # the deviation's parts along these are independent
        sharpening = 1 + _DEVIATION[:, None] ** 2 * np.maximum(values, 0)
        self._variance = _DEVIATION[:, None] ** 2 / sharpening

        self._directions = np.array([prior.logger, CARRY_OVER * carried])
        self._sizes = np.stack(np.meshgrid(ALONG, _DEVIATION, indexing="ij"), axis=-1)
        pulled = self._directions @ precision
        unexplained = signal @ self._axes - self._sizes @ (pulled @ self._axes)
        self._parts = unexplained * self._variance
        deviation = log_normal(_DEVIATION[1:], TYPICAL_SIZE, DEVIATION_LOG_WIDTH)
        log_weights = (
            self._sizes @ (self._directions @ signal)
            - ((self._sizes @ (pulled @ self._directions.T)) * self._sizes).sum(axis=-1) / 2
            + ((unexplained * self._parts).sum(axis=-1) - np.log(sharpening).sum(axis=-1)) / 2
            + np.log(np.maximum(prior.along, 1e-300))[:, None]
            + np.log(np.r_[LOGGER_IS_RIGHT, (1 - LOGGER_IS_RIGHT) * deviation])
        )
        self.evidence = float(np.logaddexp.reduce(log_weights, axis=None))
        self._weights = np.exp(log_weights - self.evidence)
        sizes, parts = (np.tensordot(self._weights, each) for each in (self._sizes, self._parts))
        self.mean = sizes @ self._directions + self._axes @ parts

    def evidence_of_scales(self) -> tuple[np.ndarray, np.ndarray]:
        """For each column, its squared deviation in prior units, and how well the log fixes it."""
        weights, sizes = self._weights[:, 1:], _DEVIATION[1:, None]
        by_size, vectors = weights.sum(axis=0), self._vectors[:-1]
        parts = np.einsum("as,ask->sk", weights, self._parts[:, 1:])
        means = parts / (np.maximum(by_size, 1e-100)[:, None] * sizes) @ vectors.T
        return by_size @ means**2, vectors**2 @ (by_size @ (1 - self._variance[1:] / sizes**2))

    def draws(self) -> np.ndarray:
        """At even steps through the grid, and in opposite pairs, so that few are enough."""
        steps = (np.arange(_DRAWS // 2) + 0.5) / (_DRAWS // 2)
        cells = np.searchsorted(np.cumsum(self._weights.T), steps)
        size, along = np.unravel_index(cells, self._weights.T.shape)
        centres = self._sizes[along, size] @ self._directions
        centres += self._parts[along, size] @ self._axes.T
        spread = np.sqrt(self._variance[size])
        offsets = (spread * np.random.default_rng(0).standard_normal(spread.shape)) @ self._axes.T
        return np.vstack([centres + offsets, centres - offsets])


def log_normal(grid: np.ndarray, median: Any, width: float) -> np.ndarray:
    """Chances on a geometric grid. A column of medians gives a row for each."""
    density = np.exp(-((np.log(grid / median) / width) ** 2) / 2)
    return density / density.sum(axis=-1, keepdims=True)
