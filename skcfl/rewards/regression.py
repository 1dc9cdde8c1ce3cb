"""Regress the reward on how hard the input is, and on how the candidate differs from its list.

A log shows one candidate for each input, so most of what its rewards differ by is the inputs. A
model that cannot tell the two apart ranks candidates by what makes an input easy.
"""

from copy import copy
from typing import NamedTuple, Self

import numpy as np

from skcfl.data.kernels import list_centred, list_sum
from skcfl.data.log import BanditLog
from skcfl.data.nbest import NBest, bare_pool, flat_offsets, rows_at, storage
from skcfl.data.sampling import sample_rows
from skcfl.linear.columns import with_features
from skcfl.linear.live_system import Kind
from skcfl.linear.start import unrandomised_share
from skcfl.linear.whitening import column_spread, quick_scores, score_spread
from skcfl.rewards import posterior
from skcfl.rewards.description import Context, ListSummary, summarise
from skcfl.rewards.keenness import Keenness
from skcfl.rewards.posterior import CONFOUNDING
from skcfl.rewards.repeats import recurring_levels, runs, without_levels


class Logger(NamedTuple):
    weights: np.ndarray  # for the regression's features
    kind: Kind


class Regression:
    """The posterior of a log whose features are few and dense, and what it predicts.

    With ``relative``, a candidate is measured by how much its list's candidates differ, as a rater
    who sees small differences still prefers one.
    """

    posterior: posterior.Posterior
    _usual_bias: float

    def __init__(
        self,
        logs: BanditLog,
        logger: Logger,
        families: np.ndarray,
        row_weights: np.ndarray,
        folds: np.ndarray,
        *,
        relative: bool = True,
        confounding: float = CONFOUNDING,
        spread: np.ndarray | None = None,
    ) -> None:
        spread = column_spread(logs) if spread is None else spread
        self._factor = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        self._logger, self._relative, self._offset = logger, relative, logs.reward.mean()
        self.logs, self.row_weights, self.folds = logs, row_weights, folds
        self._summary = summarise(logs, self._factor)
        self._typical = float(np.median(self._summary.spread))
        self._context = Context(self._summary.means)
        size = posterior.RULE_SIZE if logger.kind == "rule" else posterior.TYPICAL_SIZE
        self._prior = posterior.Prior(
            logger.weights * spread / (score_spread(logs, logger.weights) or np.inf),
            posterior.log_normal(posterior.ALONG, size, posterior.ALONG_LOG_WIDTH),
            np.where(spread > 0, families, -1),
            storage(logs)[0].features[rows_at(logs, logs.chosen)].var(0) * self._factor**2,
            confounding,
        )
        self._keenness = self._keenness_of_picks() if logger.kind == "picks" else None
        self._levels_of_rows = recurring_levels(logs, row_weights)
        self._moments, self._unrandomised = self._sum_by_fold()

    def fit(self) -> Self:
        return self._fitted(np.ones(len(self._moments), bool))

    def without_each_fold(self) -> list[Self]:
        numbers = np.arange(len(self._moments))
        return [self._fitted((numbers != fold) | (len(numbers) == 1)) for fold in numbers]

    @property
    def weights(self) -> np.ndarray:
        """The reward for a unit of each feature, in a list of typical spread."""
        return self.posterior.slope * self._factor

    @property
    def weight_draws(self) -> np.ndarray:
        return self.posterior.draws * self._factor

    def contrast(self, positions: np.ndarray) -> np.ndarray:
        """How one candidate of each of the log's lists differs from that list."""
        rows = storage(self.logs)[0].features[rows_at(self.logs, positions)]
        return (rows - self._summary.means) * self._factor / self._units(self._summary)[:, None]

    def levels(self) -> np.ndarray:
        """The reward of an average candidate of each of the log's lists."""
        return self._levels(self._summary)

    def predict(self, lists: NBest | None = None) -> np.ndarray:
        """The reward of every candidate, flat; by default of the log's own."""
        summary = self._summary if lists is None else summarise(lists, self._factor)
        lists, units = self.logs if lists is None else lists, self._units(summary)
        shift = self._levels(summary) - summary.means @ self.weights / units
        scores = quick_scores(lists, self.weights)
        return scores / np.repeat(units, lists.sizes) + np.repeat(shift, lists.sizes)

    def residuals(self) -> np.ndarray:
        """How much better each row was rated than the model, its rater and its input explain."""
        shown = self.contrast(self.logs.chosen) @ self.posterior.slope
        gaps = (self.logs.reward - self.levels() - shown)[:, None]
        return without_levels(gaps.__getitem__, self._levels_of_rows)(slice(None))[:, 0]

    def gradient_variance(self, n_parameters: int) -> float:
        """How far the ratings would mislead a policy: by their noise, and by confounding."""
        propensity = self.logs.propensity
        inverse = 1.0 if propensity is None else np.mean(1 / propensity)
        noise = n_parameters * inverse / self.row_weights.sum()
        bias = self._prior.confounding**2 * np.mean(unrandomised_share(self.logs))
        with_levels = np.prod([1 + level.ratio for level in self._levels_of_rows])
        return float(self.posterior.noise**2 * with_levels * (noise + bias))

    def with_column(self, values: np.ndarray) -> "Regression":
        """Fit again, with one more value for each candidate, in a family of its own."""
        pool, families = bare_pool(self.logs), self._prior.families
        features = np.column_stack([pool.features, values.astype(pool.features.dtype)])
        return Regression(
            with_features(self.logs, pool, np.arange(len(pool)), features),
            self._logger._replace(weights=np.r_[self._logger.weights, 0]),
            np.r_[families, families.max() + 1],
            self.row_weights,
            self.folds,
            relative=self._relative,
            confounding=self._prior.confounding,
        ).fit()

    def on(self, rows: np.ndarray) -> Self:
        """The same posterior, for some of the log's rows."""
        model = copy(self)
        model.logs, model.folds = self.logs[rows], self.folds[rows]
        model.row_weights = self.row_weights[rows]
        model._summary = ListSummary(self._summary.means[rows], self._summary.spread[rows])
        return model

    def without_data(self) -> Self:
        """What `predict` needs for other lists, small enough to send to a worker."""
        model = copy(self)
        del model.logs, model.row_weights, model.folds, model._summary
        del model._moments, model._levels_of_rows
        return model

    def _sum_by_fold(self) -> tuple[np.ndarray, np.ndarray]:
        """The products that `fit_posterior` takes, and the mean of the unrandomised columns."""
        logs, folds = self.logs, self.folds
        shown, unrandomised = self.contrast(logs.chosen), unrandomised_share(logs)

        def columns(run: slice) -> np.ndarray:
            context = self._context(self._summary.means[run])
            own = unrandomised[run, None] * shown[run], shown[run], logs.reward[run] - self._offset
            return np.column_stack([np.ones(len(context)), context, *own])

        rows_of, moments = without_levels(columns, self._levels_of_rows), np.zeros(())
        for run in runs(len(logs)):
            rows = rows_of(run) * np.sqrt(self.row_weights[run, None])
            by_fold = (rows[folds[run] == fold] for fold in range(folds.max() + 1))
            moments = moments + np.array([each.T @ each for each in by_fold])
        return moments, unrandomised @ shown / len(logs)

    def _fitted(self, folds: np.ndarray) -> Self:
        moments, n_rows = self._moments[folds].sum(axis=0), self.row_weights @ folds[self.folds]
        revised = self._keenness.revised if self._keenness else None
        found = posterior.fit_posterior(moments, n_rows, self._prior, revised)
        model = copy(self)
        model.posterior, model._usual_bias = found, self._unrandomised @ found.bias
        return model

    def _keenness_of_picks(self) -> Keenness:
        rows = sample_rows(self.logs.sizes, 130_000)
        logs, units = self.logs[rows], self._units(self._summary)[rows]
        offsets, sizes = flat_offsets(logs), logs.sizes
        contrasts = list_centred(bare_pool(logs).features, offsets)
        contrasts *= self._factor * (self._logger.weights == 0) / np.repeat(units, sizes)[:, None]
        scores = quick_scores(logs, self._logger.weights)
        marks = scores - np.repeat(np.minimum.reduceat(scores, offsets[:-1]), sizes) + 1e-12
        return Keenness.of(contrasts, marks / np.repeat(list_sum(marks, offsets), sizes), sizes)

    def _levels(self, summary: ListSummary) -> np.ndarray:
        means, found = summary.means, self.posterior
        parts = [self._context(means[run]) @ found.effects for run in runs(len(means))]
        return np.concatenate(parts) + found.intercept + self._offset + self._usual_bias

    def _units(self, summary: ListSummary) -> np.ndarray:
        return summary.spread / self._typical if self._relative else np.ones(len(summary.spread))
