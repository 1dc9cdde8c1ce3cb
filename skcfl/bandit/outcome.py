"""What every learner from a log has once it is fitted: a change to the live system, or none."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skcfl.bandit.support import Support
from skcfl.bandit.training import Training
from skcfl.base import Ranker
from skcfl.data.kernels import is_sparse, list_softmax, nested
from skcfl.data.log import explored
from skcfl.data.nbest import flat_offsets, storage
from skcfl.exceptions import NoImprovementWarning, warn
from skcfl.features.live import BEST, PICK, RANK, serving_needs

# Scores are scaled so that two candidates, a standard deviation to either side, differ by 1.
POLICY_SPREAD = 0.5


@dataclass(frozen=True, eq=False)
class Outcome:
    """``objection`` says why the weights are the live system's own."""

    weights: np.ndarray
    support: Support | None = None
    objection: str | None = None

    @classmethod
    def kept(cls, training: Training, use_live: bool, objection: str) -> "Outcome":
        return cls(training.live.exact if use_live else training.start, None, objection)


class LogLearner(Ranker):
    """A softmax policy over each list, learned from a log."""

    alpha: float
    use_live: bool
    looks: Any
    _score_unit: float  # the scores over this are what alpha multiplies

    def predict_proba(self, X: Any) -> np.ndarray:
        """The softmax policy: one entry for each list, with a probability for each candidate."""
        lists = self._lists(X)
        scores, offsets = self._scores(lists) / self._score_unit, flat_offsets(lists)
        return nested(list_softmax(scores, offsets, self.alpha), offsets)

    def summary(self) -> str:
        """What the log supports, in words: the gain, what it rests on, and what serving needs."""
        check_is_fitted(self, "coef_init_")
        return "\n".join(self._summary)

    def _conclude(self, training: Training, outcome: Outcome, *notes: str) -> np.ndarray:
        """Set the attributes that all share. Return the mask of the columns that are features."""
        live, self.support_ = training.live, outcome.support
        is_used = ~live.hidden | (outcome.weights != 0)
        self.feature_names_in_ = np.array(live.names, object)[is_used]
        self.n_features_in_ = len(self.feature_names_in_)
        self.coef_init_ = (outcome.weights if outcome.objection else training.start)[is_used]
        self._fitted_on_sparse = is_sparse(storage(training.logs)[0].features)
        self._optional = training.optional[is_used]
        self.kept_ = outcome.objection is not None
        self.held_out_gain_ = outcome.support and outcome.support.held_out
        self._summary = [_finding(training, outcome, self.use_live), *notes]
        self.looks_ = training.looks and training.looks.values
        self._summary += [str(training.looks)] if training.looks else []
        self._summary += _about_live(training, outcome)
        if self.kept_:
            warn(self._summary[0], NoImprovementWarning)
        return is_used


def _finding(training: Training, outcome: Outcome, use_live: bool) -> str:
    if outcome.objection:
        is_itself = training.live.is_black_box or training.live.exact is not training.live.weights
        what = "live system" if is_itself and use_live else "starting weights"
        return f"Kept the {what}: {outcome.objection}."
    return str(outcome.support or "With safe=False, the gain is not estimated. Use evaluate.")


def _about_live(training: Training, outcome: Outcome) -> list[str]:
    live, lines = training.live, []
    if live.ignored_start:
        lines.append(
            "coef_init (--init) does not pick what the live system picked, so it was not used."
        )
    if live.kind == "chance" and outcome.objection:
        pick = "the model that was called most" if outcome.weights.any() else "the first candidate"
        lines.append(f"Chance chose what was shown, which no weights can do. These pick {pick}.")
    if live.kind == "picks" and outcome.support and not explored(training.logs):
        lines.append(
            "If the live system sees qualities that no feature shows, this can be a loss. Log its "
            "score as total, or explore a little."
        )
    used = [name for name, weight in zip(live.names, outcome.weights, strict=True) if weight]
    lines += serving_needs(used)
    lacks_ranks = training.looks and storage(training.logs)[0].live_rank is None
    if lacks_ranks and (live.is_guessed or RANK in live.names):
        lines.append(
            "Give the candidates a column live_rank, and a policy can build on that order."
        )
    elif live.is_guessed and PICK not in used:
        lines.append("Log the live system's pick in a column live, and a policy can build on it.")
    elif BEST in live.names and BEST not in used:
        lines.append(
            "Give the shipped weights as coef_init (--init), and a policy can build on them."
        )
    return lines
