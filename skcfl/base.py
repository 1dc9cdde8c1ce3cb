"""What every learner shares: it scores candidates, picks the best, and can be judged."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcfl.data.kernels import nested
from skcfl.data.nbest import NBest, as_nbest, flat_offsets, storage
from skcfl.data.pages import picks_by, slots_of
from skcfl.data.pairs import Pairs
from skcfl.estimator import ListEstimator, column_sources
from skcfl.features.computed import with_named_features
from skcfl.features.matching import require_known_systems
from skcfl.linear.scores import best_positions, flat_scores


class Ranker(ListEstimator):
    """Picks the candidate with the highest score. A subclass has ``fit`` and ``_scores``.

    No mixin fits: scikit-learn would score positions by R², or stratify on them.
    """

    n_features_in_: int
    feature_names_in_: np.ndarray

    def decision_function(self, X: Any) -> np.ndarray:
        """Score the candidates: one entry for each list, with a value for each candidate."""
        lists = self._lists(X)
        return nested(self._scores(lists), flat_offsets(lists))

    def predict(self, X: Any) -> np.ndarray:
        """The position of the best candidate in each list; the first one on a tie.

        For a row of a log with slots, it is the candidate that would stand in that slot.
        """
        return self._best(self._lists(X))

    def rank(self, X: Any, top: int) -> list[list[dict[str, Any]]]:
        """The best ``top`` candidates of each list, in order, as `skcfl.evaluation.rank` has it."""
        from skcfl.evaluation.ranking import rank

        return rank(self, X, top)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Judge the candidates that ``predict`` picks. Greater is better.

        With ``y``, this is their mean gain. On a log it is their plain doubly robust value, under
        a judge that no parameter of the learner changes; if the log is deterministic, that is the
        judge's extrapolation. With references it is the corpus metric, negated for an error rate.
        On pairs it is the share that is ranked right.
        """
        from skcfl.evaluation.scoring import score_positions
        from skcfl.metrics.grades import pairs_as_lists

        lists = as_nbest(X)
        if isinstance(lists, Pairs) and y is None:
            lists = pairs_as_lists(with_named_features(lists, self.feature_names_in_))
        return score_positions(lists, self.predict(lists), y, sample_weight)

    def _lists(self, X: Any) -> NBest:
        """The lists, with any text features that the learner was fitted on and they lack."""
        check_is_fitted(self, "feature_names_in_")
        lists = as_nbest(X)
        require_known_systems(self.feature_names_in_, lists)
        return with_named_features(lists, self.feature_names_in_)

    def _scores(self, lists: NBest) -> np.ndarray:
        """A flat score for each candidate."""
        raise NotImplementedError

    def _best(self, lists: NBest) -> np.ndarray:
        return picks_by(self._scores(lists), flat_offsets(lists), slots_of(lists))


class LinearRanker(Ranker):
    """The score is ``features @ coef_``."""

    coef_: np.ndarray

    def _scores(self, lists: NBest) -> np.ndarray:
        return flat_scores(lists, self._weights_for(lists))

    def _best(self, lists: NBest) -> np.ndarray:
        return best_positions(lists, self._weights_for(lists))  # in bounded memory

    def _weights_for(self, lists: NBest) -> np.ndarray:
        """``coef_`` in the order of these lists' columns."""
        check_is_fitted(self, "coef_")
        sources = column_sources(self, storage(lists)[0])
        weights = np.zeros(len(lists.feature_names))
        weights[sources[sources >= 0]] = self.coef_[sources >= 0]
        return weights
