"""Explore while serving, so that the next log can tell more."""

import math
import time
import uuid
from collections.abc import Mapping
from copy import copy
from numbers import Real
from operator import truediv
from typing import Any

import numpy as np

from skcfl.data.kernels import is_sparse, list_argmax, list_order, nested
from skcfl.data.nbest import (
    NBest,
    as_nbest,
    flat_offsets,
    flat_pool,
    storage,
)
from skcfl.evaluation.policies import (
    Policy,
    check_policy,
    check_positive,
    is_model,
    names_in,
    picks_of,
    scores_of,
)
from skcfl.evaluation.ranking import check_top, described, shuffled_page
from skcfl.evaluation.thompson import Thompson
from skcfl.exceptions import InputError
from skcfl.features.live import FIRST, live_picks
from skcfl.features.names import is_computed
from skcfl.features.routes import is_routed
from skcfl.io.prompts import Menu
from skcfl.linear.export import model_steps, raw_weights
from skcfl.linear.prepared import PreparedWeights

THOMPSON_FLOOR = 0.02
# Up to this many candidates, Python's arithmetic is quicker than NumPy's calls.
SHORT_LIST = 64


class Sampler:
    """Draw the candidate to show, and give the propensity to log with it.

    Make one when the service starts. It reads the policy once, and threads can share it.

    Parameters
    ----------
    policy : fitted estimator or pipeline, weights, or function
        Any policy that `evaluate` takes.
    alpha : float, optional
        Sample from the softmax of ``alpha`` times the scores.
    epsilon : float in [0, 1], optional
        With this probability pick uniformly from the list. Otherwise pick the best candidate, or
        sample by ``alpha`` or ``thompson``. With none of the three, the estimator's
        ``predict_proba`` is sampled.
    thompson : bool, default=False
        Explore where the fit is unsure: show a candidate more often the likelier it is to be the
        best. It needs a fitted learner, or weights read from a file that has its record beside it.
        ``epsilon`` is then 0.02 unless it is given.
    top : int, optional
        Show this many candidates, in order. It takes ``epsilon`` alone: with that probability,
        each slot trades places with a random candidate at or below it.
    random_state : int, Generator or RandomState, optional
        Seeds one stream, which runs on from call to call. Give each server its own.

    Examples
    --------
    >>> sampler = Sampler([1.0], alpha=2, random_state=0)
    >>> chosen, propensity = sampler.sample([[[0.0], [-1.0]]])
    >>> chosen.tolist(), propensity.round(3).tolist()
    ([0], [0.881])
    """

    def __init__(
        self,
        policy: Any,
        *,
        alpha: float | None = None,
        epsilon: float | None = None,
        thompson: bool = False,
        top: int | None = None,
        random_state: Any = None,
    ) -> None:
        check_policy(policy)
        check_positive("alpha", alpha)
        if epsilon is not None and not (isinstance(epsilon, Real) and 0 <= float(epsilon) <= 1):
            raise InputError(f"epsilon must lie between 0 and 1, but is {epsilon!r}.")
        if top is not None:
            check_top(top)
            if epsilon is None or alpha is not None or thompson:
                raise InputError("With top, give epsilon, and neither alpha nor thompson.")
        if thompson and alpha is not None:
            raise InputError("Give alpha or thompson, not both.")
        if thompson and epsilon is None:
            epsilon = THOMPSON_FLOOR
        if alpha is None and epsilon is None and not hasattr(policy, "predict_proba"):
            raise InputError("Give alpha for a softmax, or epsilon for epsilon-greedy sampling.")
        kind = "greedy" if alpha is None and epsilon is not None else "softmax"
        is_weights = not (is_model(policy) or callable(policy))
        self._policy = Policy(copy(policy) if is_weights else policy, kind, alpha)
        self._weights = PreparedWeights(self.policy) if is_weights else None
        self._thompson = Thompson(policy) if thompson else None
        self._epsilon, self._top = float(epsilon or 0), top
        self._generator = as_generator(random_state)
        has_scores = not thompson and (kind == "greedy" or alpha is not None)
        self._is_linear = has_scores and (is_weights or hasattr(policy, "_weights_for"))
        # What was worked out for the latest fit. Each is replaced whole, for the sake of threads.
        self._menu: tuple[Any, Menu | None] = None, None
        self._known: tuple[Any, Any, np.ndarray | None] = None, None, None
        self._of_model: tuple[Any, tuple[tuple[str, ...], PreparedWeights] | None] = None, None

    def sample(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """For each list, the position to show and the probability with which it was drawn.

        With ``top``, each list has an array of both, with a value for each slot.
        """
        if self._top:
            return self._pages(as_nbest(X))[1:]
        if (drawn := self._sample_one(X)) is not None:
            return drawn
        lists = self._lists(X)
        return self._draw(self._preferences(lists), lists)

    def _draw(self, preferences: np.ndarray, lists: NBest) -> tuple[np.ndarray, np.ndarray]:
        probabilities, offsets = self._with_floor(preferences, lists), flat_offsets(lists)
        # The first to arrive in an exponential race wins with exactly its probability.
        waits = np.maximum(self._generator.standard_exponential(len(probabilities)), 1e-300)
        chosen = list_argmax(probabilities / waits, offsets)
        return chosen, probabilities[offsets[:-1] + chosen]

    def _picks(self, lists: NBest) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each list: the policy's own pick, the one to show, and its propensity."""
        preferences = self._preferences(lists)
        if self._thompson:
            best = picks_of(self._prepared(lists) or self.policy, lists)
        else:
            best = list_argmax(preferences, flat_offsets(lists))
        return best, *self._draw(preferences, lists)

    def _pages(self, lists: NBest) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each list and slot: the policy's own pick, the one to show, and its propensity."""
        assert self._top
        if weights := self._prepared(lists):
            weights.check(lists, any_words=True)
        offsets = flat_offsets(lists)
        orders = nested(list_order(scores_of(weights or self.policy, lists), offsets), offsets)
        best, chosen, propensity = np.empty((3, len(lists)), object)
        for at, order in enumerate(orders):
            ranks, chances = shuffled_page(len(order), self._top, self._epsilon, self._generator)
            best[at], chosen[at], propensity[at] = order[: self._top], order[ranks], chances
        return best, chosen, propensity

    def serve(self, X: Any, *, user: Any = None) -> list[dict[str, Any]]:
        """Draw from each list, and give the records to log, which `skcfl.read_log` reads.

        Show the candidate at ``record["chosen"]``, and set ``record["reward"]`` if it is rated.
        ``user`` is one user for all lists, or one for each. A list that has no id gets a new one.
        ``record["best"]`` is the policy's own pick before exploring, and ``record["live"]`` the
        pick of the system underneath it, if that is known.

        With ``top``, ``chosen``, ``best``, ``propensity`` and ``reward`` are lists with a value
        for each slot. Set a slot's reward to 1 if it is clicked, and log the record either way.

        A router takes prompts in place of lists, and ``record["model"]`` is the model to call. With
        context, a request is a dict such as ``{"prompt": "Hi", "plan": "pro"}``. It may list
        the ``models`` to choose among or, for any policy, have ``candidates`` as in JSON lists.
        """
        lists = self._lists(X)
        users = np.asarray(user, object)
        if users.shape not in ((), lists.shape):
            raise InputError(f"There are {users.size} users for {len(lists)} lists.")
        ids = lists.ids.tolist()
        if not storage(lists)[0].has_ids:
            ids = [uuid.uuid4().hex for _ in ids]
        live = None if self._top else self._live_picks(lists)
        best, chosen, propensity = (self._pages if self._top else self._picks)(lists)
        names_model = _are_prompts(X) and is_routed(lists) and not self._top
        models = described(lists, chosen)["system"] if names_model else None
        columns = {
            "id": ids,
            "impression": [uuid.uuid4().hex for _ in ids] if self._top else None,
            "source": lists.sources,
            "context": lists.context,
            "candidates": _candidates(lists),
            "live": None if live is None else live.tolist(),
            "best": [each.tolist() for each in best],
            "chosen": [each.tolist() for each in chosen],
            "model": models,
            "propensity": [each.tolist() for each in propensity],
            "reward": [[0] * len(each) if self._top else None for each in chosen],
            "time": [time.time()] * len(lists),
            "user": None if user is None else np.resize(users.tolist(), len(lists)).tolist(),
        }
        return _records(columns, len(lists))

    def predict_proba(self, X: Any) -> np.ndarray:
        """One entry for each list, with the probability of each candidate."""
        if self._top:
            raise InputError("With top, a candidate has a probability for each slot. Use sample.")
        lists = self._lists(X)
        return nested(self._with_floor(self._preferences(lists), lists), flat_offsets(lists))

    @property
    def policy(self) -> Any:
        """The policy that is explored around."""
        return self._policy.source

    def _lists(self, X: Any) -> NBest:
        if not _are_prompts(X):
            return as_nbest(X)
        names, (known, menu) = names_in(self.policy), self._menu
        if names is not known or menu is None:
            self._menu = names, (menu := Menu(names))
        return menu.lists([X] if isinstance(X, str | Mapping) else X)

    def _preferences(self, lists: NBest) -> np.ndarray:
        """The flat probabilities before ``epsilon`` is mixed in."""
        policy = self._policy
        if weights := self._prepared(lists):
            weights.check(lists, any_words=True)
            if policy.kind == "greedy" or policy.alpha is not None:
                policy = Policy(weights, policy.kind, policy.alpha)
        return (self._thompson or policy).probabilities(lists)

    def _prepared(self, lists: NBest) -> PreparedWeights | None:
        """The policy as weights, if these score the lists as it would."""
        if self._weights or not hasattr(self.policy, "fit"):
            return self._weights
        coef = getattr([self.policy, *model_steps(self.policy)][-1], "coef_", None)
        known_coef, found = self._of_model
        if coef is not known_coef:
            found = _as_weights(self.policy)
            self._of_model = coef, found
        return found[1] if found and found[0] == lists.feature_names else None

    def _vector_for(self, lists: NBest) -> np.ndarray | None:
        """The policy's weight for each of these columns; None if it computes features too."""
        if self._weights:
            self._weights.check(lists, any_words=True)
            return self._weights.vector_for(lists)
        fitted = set(getattr(self.policy, "feature_names_in_", ()))
        lacks_some = any(map(is_computed, fitted.difference(lists.feature_names)))
        return None if lacks_some else self.policy._weights_for(lists)

    def _with_floor(self, preferences: np.ndarray, lists: NBest) -> np.ndarray:
        return preferences + self._epsilon * (np.repeat(1 / lists.sizes, lists.sizes) - preferences)

    def _live_picks(self, lists: NBest) -> np.ndarray | None:
        if lists.live is None and _counts_on_order(self.policy):
            return np.zeros(len(lists), np.int64)
        return live_picks(lists)

    def _sample_one(self, X: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """The same draw for one short dense list under linear weights, ten times as fast."""
        if not self._is_linear or type(X) not in (list, np.ndarray, NBest) or len(X) != 1:
            return None
        rows = X[0]
        if type(rows) is not np.ndarray or rows.dtype.kind != "f" or rows.ndim != 2:
            return None
        columns = X.feature_names if type(X) is NBest else rows.shape[1]
        coef = getattr(self.policy, "coef_", None)  # which a new fit replaces
        known_columns, known_coef, vector = self._known
        if columns != known_columns or coef is not known_coef:
            vector = self._vector_for(as_nbest(X))
            self._known = columns, coef, vector
        if vector is None or not 0 < len(rows) <= SHORT_LIST:
            return None
        scores = np.vecdot(rows, vector).tolist()
        if not math.isfinite(sum(scores)):
            return None
        top, alpha = max(scores), self._policy.alpha
        if alpha is None:
            masses = [0.0] * len(scores)
            masses[scores.index(top)] = 1.0
        else:
            masses = [math.exp(alpha * (score - top)) for score in scores]
        if epsilon := self._epsilon:
            floor = epsilon * sum(masses) / len(masses)
            masses = [(1 - epsilon) * mass + floor for mass in masses]
        waits = self._generator.standard_exponential(len(masses)).tolist()
        speeds = list(map(truediv, masses, waits))
        chosen = speeds.index(max(speeds))
        return np.array([chosen]), np.array([masses[chosen] / sum(masses)])


def _are_prompts(X: Any) -> bool:
    return isinstance(X[0] if isinstance(X, list | tuple) and X else X, str | Mapping)


def _counts_on_order(policy: Any) -> bool:
    """Whether the policy takes the first candidate for the live system's pick."""
    return FIRST in names_in(policy)


def _as_weights(model: Any) -> tuple[tuple[str, ...], PreparedWeights] | None:
    """The columns that a linear model of texts is given, and its weights. None for any other."""
    from skcfl.features.text import TextFeatures

    *steps, learner = list(model_steps(model)) or [model]
    is_linear = hasattr(learner, "_weights_for") and all(type(s) is TextFeatures for s in steps)
    if not (is_linear and any(map(is_computed, learner.feature_names_in_))):
        return None
    given = tuple(name for name in learner.feature_names_in_ if not is_computed(name))
    return given, PreparedWeights(raw_weights(model))


def _candidates(lists: NBest) -> list[list[dict[str, Any]]]:
    pool = flat_pool(lists)
    names, features = pool.feature_names, None
    if is_sparse(pool.features):
        rows = (pool.features[[row]] for row in range(pool.offsets[-1]))
        features = [
            {names[i]: x for i, x in zip(r.indices, r.data.tolist(), strict=True)} for r in rows
        ]
    elif names:
        features = [
            {name: None if math.isnan(x) else x for name, x in zip(names, row, strict=True)}
            for row in pool.features.tolist()
        ]
    columns = {
        "candidate_id": pool.candidate_ids and list(pool.candidate_ids),
        "text": pool.texts and list(pool.texts),
        "system": pool.systems and list(pool.systems),
        "features": features,
        "model_score": None if pool.model_score is None else pool.model_score.tolist(),
        "live_rank": None if pool.live_rank is None else pool.live_ranks(),
    }
    flat = _records(columns, pool.offsets[-1])
    return [flat[start:stop] for start, stop in zip(pool.offsets, pool.offsets[1:], strict=False)]


def _records(columns: dict[str, Any], count: int) -> list[dict[str, Any]]:
    present = {key: column for key, column in columns.items() if column is not None}
    return [{key: column[i] for key, column in present.items()} for i in range(count)]


def as_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be a whole number from 0 up, but is {random_state!r}."
        ) from None
