"""Thompson sampling: show each candidate as often as it may be the best."""

from typing import Any, NamedTuple

import numpy as np

from skcfl.data.kernels import blocks, list_sum
from skcfl.data.nbest import NBest, bare_pool, require_complete
from skcfl.evaluation.policies import is_model
from skcfl.exceptions import InputError
from skcfl.features.computed import with_named_features
from skcfl.features.matching import require_known_systems
from skcfl.linear.export import model_steps

# With many features the full posterior explores too much: halved, it earned more on all sets tried.
THOMPSON_SPREAD = 0.5


class _Draws(NamedTuple):
    coef: Any  # of the fit that they come from
    names: tuple[str, ...]
    row_of: dict[str, int]
    values: np.ndarray  # a row for each name, and a column for each draw

    @classmethod
    def of(cls, coef: Any, names: Any, draws: np.ndarray) -> "_Draws":
        mean, row_of = draws.mean(axis=0), {name: row for row, name in enumerate(names)}
        values = np.ascontiguousarray((mean + THOMPSON_SPREAD * (draws - mean)).T)
        return cls(coef, tuple(names), row_of, values)


class Thompson:
    """The share of a fit's draws of its weights that put each candidate first."""

    def __init__(self, source: Any) -> None:
        self._source = source
        self._draws: _Draws | None = None  # replaced whole, so that threads can share it
        if not is_model(source):
            from skcfl.io.weights.record import read_record

            if (record := read_record(source)) is None or record.factors is None:
                raise InputError(
                    "thompson=True needs to know how unsure the fit is. Give a fitted learner, or "
                    "read_weights of a file that has its own .record beside it. Or use epsilon."
                )
            self._draws = _Draws.of(None, *record.draws(source))

    def probabilities(self, lists: NBest) -> np.ndarray:
        if self._draws is None or is_model(self._source):
            lists, draws = self._for_learner(lists)
        else:
            lists, draws = with_named_features(lists, self._draws.names), self._draws
        require_complete(lists)
        names, chances = lists.feature_names, []
        for block in blocks(lists.sizes, 4_000_000 // draws.values.shape[1]):
            pool = bare_pool(lists[block])
            used = np.unique(pool.features.nonzero()[1])
            rows = np.array([draws.row_of.get(names[column], -1) for column in used.tolist()], int)
            scores = pool.features[:, used[rows >= 0]] @ draws.values[rows[rows >= 0]]
            sizes = np.diff(pool.offsets)
            first = scores == np.repeat(np.maximum.reduceat(scores, pool.offsets[:-1]), sizes, 0)
            chances.append((first / np.repeat(list_sum(first, pool.offsets), sizes, 0)).mean(1))
        return np.concatenate(chances)

    def _for_learner(self, lists: NBest) -> tuple[NBest, _Draws]:
        """The lists as the last step sees them. A new fit brings new draws."""
        from skcfl.estimator import in_fitted_order

        *steps, learner = list(model_steps(self._source)) or [self._source]
        coef, draws = getattr(learner, "coef_", None), self._draws
        if draws is None or draws.coef is not coef:
            if (samples := getattr(learner, "coef_samples_", None)) is None:
                raise InputError(
                    "thompson=True needs a fitted learner that knows how unsure it is, such as "
                    f"DoublyControlledPolicy. This {type(learner).__name__} has no coef_samples_: "
                    "use epsilon."
                )
            self._draws = draws = _Draws.of(coef, learner.feature_names_in_, samples)
        for step in steps:
            lists = step.transform(lists)
        require_known_systems(draws.names, lists)
        return in_fitted_order(learner, with_named_features(lists, draws.names)), draws
