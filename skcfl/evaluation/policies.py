"""Get scores, picks and probabilities from whatever a user calls a policy."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from skcfl.data.intake import flat_numbers
from skcfl.data.kernels import list_softmax, list_sum, one_hot
from skcfl.data.log import BanditLog, Shown
from skcfl.data.nbest import NBest, checked_positions, flat_offsets
from skcfl.data.pages import joined_pages, picks_by, slots_of
from skcfl.evaluation.costs import without_price
from skcfl.evaluation.row_models import is_row_model, row_scores
from skcfl.exceptions import InputError
from skcfl.linear.export import model_steps
from skcfl.linear.names import require_matching_weights
from skcfl.linear.prepared import PreparedWeights


def is_model(policy: Any) -> bool:
    return any(
        hasattr(policy, name) for name in ("predict", "decision_function", "predict_proba", "fit")
    )


def names_in(policy: Any) -> Any:
    """The features that a policy names, if it names any."""
    if hasattr(policy, "keys"):
        return policy if isinstance(policy, Mapping) else policy.keys()
    steps = model_steps(policy) if hasattr(policy, "fit") else ()
    return getattr([policy, *steps][-1], "feature_names_in_", ())


def check_policy(policy: Any) -> None:
    if isinstance(policy, type):
        raise InputError(f"The policy must be fitted: write {policy.__name__}().fit(...).")
    is_weights = isinstance(policy, Sized) and not isinstance(policy, str | PathLike)
    if not (is_model(policy) or callable(policy) or is_weights):
        raise InputError(
            "The policy must be a fitted estimator or weights, or a function that scores a list, "
            f"but is {policy!r}. read_weights reads a file of weights."
        )


def check_match(policy: Any, lists: NBest) -> None:
    """Refuse weights that match nothing. Fitted models check their lists themselves."""
    if not (is_model(policy) or callable(policy)):
        require_matching_weights(policy, lists)


def is_blind(policy: Any, price: Any) -> bool:
    """Whether the price is a column that the policy does not know, and so must not be given."""
    known = policy.keys() if hasattr(policy, "keys") else getattr(policy, "feature_names_in_", None)
    return isinstance(price, str) and known is not None and price not in known


def as_served(logs: BanditLog) -> Shown:
    """What a policy may see of a log: all that shows the live system, and no reward."""
    shown = Shown(logs.lists, logs.chosen, logs.propensity, best=logs.best)
    vars(shown).update(joined_pages([logs]))
    return shown


def scores_of(policy: Any, lists: NBest) -> np.ndarray:
    """The score of every candidate, flat. The lists may be a part of those for `check_match`."""
    if isinstance(policy, PreparedWeights):
        return policy.scores(lists)
    if is_model(policy) and is_row_model(policy):
        nested = np.split(row_scores(policy, lists), flat_offsets(lists)[1:-1])
    elif hasattr(policy, "decision_function"):
        nested = policy.decision_function(lists)
    elif is_model(policy):
        raise InputError(f"{type(policy).__name__} has no decision_function to give scores.")
    elif callable(policy):
        nested = [policy(features) for features in lists]
    else:
        return PreparedWeights(policy).scores(lists)
    return flat_numbers(nested, lists.sizes, lists.ids, "the policy's scores")


def picks_of(policy: Any, lists: NBest) -> np.ndarray:
    """The position that the policy likes best in each list, or that is due a row's slot."""
    if hasattr(policy, "predict") and not is_row_model(policy) and slots_of(lists) is None:
        return checked_positions(lists, policy.predict(lists), "the predicted position")
    return picks_by(scores_of(policy, lists), flat_offsets(lists), slots_of(lists))


@dataclass(frozen=True)
class Policy:
    """A policy, and the way in which it is served."""

    source: Any
    kind: str  # "greedy", "softmax" or "given"
    alpha: float | None = None
    hidden: str | None = None  # the column of prices, if the policy is blind to it

    def probabilities(self, lists: NBest) -> np.ndarray:
        """The chance that each candidate is shown, flat."""
        offsets = flat_offsets(lists)
        lists = lists if self.hidden is None else without_price(lists, self.hidden)
        if self.kind == "greedy":
            return one_hot(picks_of(self.source, lists), offsets)
        if self.alpha is not None:
            return list_softmax(scores_of(self.source, lists), offsets, self.alpha)
        if not hasattr(self.source, "predict_proba") or is_row_model(self.source):
            raise InputError("The softmax of this policy needs alpha, which multiplies the scores.")
        return checked_probabilities(self.source.predict_proba(lists), lists)


def checked_probabilities(values: Any, lists: NBest) -> np.ndarray:
    flat = flat_numbers(values, lists.sizes, lists.ids, "probabilities")
    offsets = flat_offsets(lists)
    totals, least = list_sum(flat, offsets), np.minimum.reduceat(flat, offsets[:-1])
    wrong = (abs(totals - 1) > 1e-3) | (least < 0)
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"list {lists.ids[row]}: probabilities must not be negative and must add up to 1, but "
            f"the least is {least[row]:g} and the sum is {totals[row]:g}."
        )
    return flat / np.repeat(totals, lists.sizes)


def check_positive(name: str, value: Any) -> None:
    """Accept None, which leaves an option off, or a finite number above 0."""
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise InputError(f"{name} must be a finite number above 0, but is {value!r}.")
