"""Value re-decoded output from a log alone, and distrust what the log does not cover."""

from typing import Any

import numpy as np
from scipy import sparse

from skcfl.data.kernels import Matrix
from skcfl.data.log import BanditLog, explored
from skcfl.data.nbest import NBest, flat_pool, storage, view_of
from skcfl.data.pool import Pool
from skcfl.decoding.decoders.columns import extended, in_columns
from skcfl.decoding.decoders.ranking import TOLERANCE
from skcfl.decoding.loop.result import Verdict
from skcfl.evaluation.gain import measure_gain
from skcfl.objectives import row_values
from skcfl.rewards.bayesian import BayesianRewardModel
from skcfl.rewards.cross_fit import as_reward_model, cross_fit

# A round is not trusted if more than this share of its output is outside the log's range.
MAX_OUTSIDE = 1 / 3
# This share of the lists is left out at each end, so that a few odd inputs cannot widen the range.
TRIMMED = 0.001
# Of sparse features, only the common ones have a range that means something.
LEAST_PRESENCE = 0.05
MOST_SPARSE_FEATURES = 200


class LogJudge:
    """The plain doubly robust value, under one reward model that is fitted once.

    A reward model reads a candidate relative to its list, and each round brings other lists. So an
    output is always read in the list that was logged for its input, joined to it if it is new.
    """

    def __init__(self, logs: BanditLog, reward_model: Any, seed: int, n_jobs: int | None) -> None:
        self._logs = logs
        self._logged, self._list_of_row = storage(logs)
        if isinstance(model := as_reward_model(reward_model, None), BayesianRewardModel):
            reward_model = model.set_params(use_live=False)  # new output has no live score
        self._model = cross_fit(logs, reward_model, random_state=seed, n_jobs=n_jobs)
        predicted = self._model.predict(view_of(self._logged))
        self._best_logged = np.maximum.reduceat(predicted, self._logged.offsets[:-1])
        self._coverage = Coverage(self._logged)

    def verdict(self, decoded: NBest) -> Verdict:
        """Judge the first candidates, given one list for each list in the log's storage."""
        logs, outputs = self._logs, self._outputs(decoded)
        places = self._places(outputs)
        new = np.flatnonzero(places == np.diff(self._logged.offsets))
        lists = view_of(extended(self._logged, outputs.take(new), new))[self._list_of_row]
        positions = places[self._list_of_row]
        if not explored(logs):
            # With propensities, a position that depended on what was shown would bias the value.
            same = np.array(lists.texts_at(positions), object) == logs.texts_at(logs.chosen)
            positions[same] = logs.chosen[same]
        predicted = self._model.predict_at(lists, positions)
        weight = (positions == logs.chosen) / (1.0 if logs.propensity is None else logs.propensity)
        # Where the weight is not 0, the output is what was shown.
        values = row_values(logs.reward, weight, predicted, predicted)

        excess = np.zeros(len(outputs))
        excess[new] = self._coverage.excess(outputs.features)[new]
        excess = excess[self._list_of_row]
        values = np.where(excess > 0, self._distrusted(predicted, excess), values)
        outside = float(np.mean(excess > 0))
        trusted = outside <= MAX_OUTSIDE and not self._gain_may_be_noise(values)
        return Verdict(float(values.mean()), outside, trusted)

    def _outputs(self, decoded: NBest) -> Pool:
        """Each list's first candidate, in the log's columns."""
        pool, numbers = flat_pool(decoded), np.arange(len(decoded) + 1)
        firsts = pool.take_rows(numbers[:-1], pool.offsets[:-1], numbers)
        logged = self._logged
        return in_columns(firsts, logged.feature_names, sparse.issparse(logged.features))

    def _places(self, outputs: Pool) -> np.ndarray:
        """Where each output's text is in its logged list; just past the end if it is new."""
        pairs = zip(view_of(self._logged).texts or [], outputs.texts or [], strict=True)
        return np.array([[*texts, output].index(output) for texts, output in pairs])

    def _distrusted(self, predicted: np.ndarray, excess: np.ndarray) -> np.ndarray:
        """No better than the best logged candidate, and the lowest reward at one width outside."""
        ceiling = np.minimum(predicted, self._best_logged[self._list_of_row])
        return ceiling - excess * np.maximum(ceiling - self._logs.reward_range[0], 0)

    def _gain_may_be_noise(self, values: np.ndarray) -> bool:
        """On a deterministic log, whether the output beats what was shown, but not for sure."""
        if explored(self._logs):
            return False
        gain = measure_gain(values - self._logs.reward, self._logs.groups)
        return gain.value > 0 and gain.verdict() != "better"


class Coverage:
    """For each feature, how far the logged candidates lie below and above their list's first.

    Raw values would not do: they differ far more between inputs than between good and bad output.
    """

    def __init__(self, logged: Pool) -> None:
        self._columns = _watched_columns(logged.features)
        features, starts = self._watched(logged.features), logged.offsets[:-1]
        self._firsts = features[starts].astype(np.float64)
        lowest = np.minimum.reduceat(features, starts) - self._firsts
        highest = np.maximum.reduceat(features, starts) - self._firsts
        self._low = np.quantile(lowest, TRIMMED, axis=0)
        self._high = np.quantile(highest, 1 - TRIMMED, axis=0)

    def excess(self, outputs: Matrix) -> np.ndarray:
        """For one output of each list, how far it is outside, in widths of the range: 0 to 1."""
        gaps = self._watched(outputs) - self._firsts
        beyond = np.maximum(self._low - gaps, gaps - self._high)
        beyond = np.maximum(beyond - TOLERANCE * abs(self._firsts), 0)
        scale = np.maximum(self._high - self._low, beyond)
        shares = np.divide(beyond, scale, out=np.zeros_like(beyond), where=beyond > 0)
        return shares.max(axis=1, initial=0)

    def _watched(self, features: Matrix) -> np.ndarray:
        return features[:, self._columns].toarray() if sparse.issparse(features) else features


def _watched_columns(features: Matrix) -> np.ndarray:
    if not sparse.issparse(features):
        return np.arange(features.shape[1])
    presence = np.bincount(features.indices, minlength=features.shape[1]) / features.shape[0]
    commonest = np.argsort(-presence, kind="stable")[:MOST_SPARSE_FEATURES]
    return commonest[presence[commonest] >= LEAST_PRESENCE]
