"""The live system as weights: on the features if they reproduce it, or else on itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from skcfl.data.kernels import list_centred, one_hot
from skcfl.data.log import BanditLog, is_randomized
from skcfl.data.nbest import flat_offsets, rows_at, storage
from skcfl.data.pages import contests
from skcfl.data.sampling import bounded_sample
from skcfl.features.computed import with_named_features
from skcfl.features.live import (
    BEST,
    FIRST,
    ORDER,
    PICK,
    RANK,
    SCORE,
    baseline,
    is_likeliest,
    live_column,
    live_picks,
    with_live_columns,
)
from skcfl.features.names import is_live
from skcfl.features.routes import SYSTEM, line_up
from skcfl.linear.names import weighted
from skcfl.linear.scores import best_positions, flat_scores
from skcfl.linear.start import (
    agrees,
    is_indicator,
    newest_sample,
    projected,
    reproducing_weights,
    unrandomised_share,
)

# What the system shows of itself: graded scores, a rule such as "always this model", the pick of
# a black box, or nothing, because chance picks.
Kind = Literal["scores", "rule", "picks", "chance"]


@dataclass(frozen=True, eq=False)
class LiveSystem:
    """Weights that pick what users get today. A policy is these, plus a correction."""

    names: tuple[str, ...]  # the log's features, and then any of the family live:
    weights: np.ndarray
    exact: np.ndarray  # what "kept" means: those, a ranker's own order, or a traffic split
    kind: Kind
    hidden: np.ndarray  # the columns that the log has, but that a policy may not use
    folding: np.ndarray  # for each hidden column, the weights on the others that come nearest
    is_guessed: bool  # whether the log shows the live pick only in the rows that showed it
    ignored_start: bool  # whether weights were given that are not the live system's

    @classmethod
    def of(cls, logs: BanditLog, coef_init: Any = None, use_live: bool = True) -> Self:
        """``coef_init`` is taken for the live system, unless the log shows that it is not."""
        sample, weights, ignored_start = newest_sample(logs), None, False
        if coef_init is not None:
            sample, given = weighted(coef_init, sample, is_part=True)
            weights = given if given.any() and _may_be_live(sample, given) else None
            ignored_start = weights is None and bool(given.any())
        own_order = None
        if weights is None and (weights := _reproduced(sample)) is not None and weights.any():
            own_order = _own_order(sample) if sample.slot is not None and use_live else None
        if own_order and own_order not in sample.feature_names:
            sample, weights = with_named_features(sample, [own_order]), np.r_[weights, 0]
        is_guessed = weights is None and baseline(sample) is None
        if weights is None:
            if sample.slot is not None:
                wanted = _columns_for_order(sample)
            else:
                wanted = [PICK] if is_guessed else _columns_for(sample)
            sample = _with_columns(sample, wanted, is_guessed)
            weights = (np.array(sample.feature_names) == wanted[0]).astype(float)

        names, sample = sample.feature_names, bounded_sample(sample, 130_000)
        is_barred = is_guessed or not use_live
        # New lists are like these, so they would lack an order that only the log shows.
        unknown = BEST, own_order, RANK if storage(sample)[0].live_rank is None else None
        hidden = np.array([n in unknown or (is_barred and is_live(n)) for n in names], bool)
        folding = [
            projected(sample, flat_scores(sample, np.arange(len(names)) == column), ~hidden)
            for column in np.flatnonzero(hidden)
        ]
        exact = (np.array(names) == own_order).astype(float) if own_order else weights
        if is_randomized(sample) and storage(sample)[0].texts is None:
            exact = _split(sample)
        return cls(
            names,
            weights,
            exact,
            "picks" if is_guessed and sample.slot is None else _kind(sample, weights),
            hidden,
            np.reshape(folding, (len(folding), len(names))),
            is_guessed,
            ignored_start,
        )

    @property
    def is_black_box(self) -> bool:
        return any(is_live(self.names[column]) for column in np.flatnonzero(self.weights))

    @property
    def is_hidden(self) -> bool:
        """Whether a policy cannot fall back on the live system, but must replace it."""
        return bool(self.weights[self.hidden].any())

    def added_to(self, logs: BanditLog) -> BanditLog:
        return _with_columns(logs, self.names, self.is_guessed)

    def alone(self, weights: np.ndarray) -> np.ndarray:
        """The nearest weights, or rows of them, that need no hidden column."""
        if not self.hidden.any():
            return weights
        return weights * ~self.hidden + weights[..., self.hidden] @ self.folding

    def comparable(self, logs: BanditLog) -> np.ndarray:
        """A mask of the rows in which `picks` are those of today's system."""
        rows = unrandomised_share(logs) > 0 if self.is_guessed else np.ones(len(logs), bool)
        rows &= line_up(logs).is_servable
        if self.is_black_box and logs.logger is not None:
            rows &= logs.logger == logs.logger[rows].max()
        return rows & logs.randomized if is_randomized(logs) else rows

    def wrote(self, logs: BanditLog) -> bool:
        """Whether this log shows that it is from this system. A black box leaves no such proof."""
        if not len(logs) or self.is_black_box:
            return False
        if self.kind == "chance":
            return is_randomized(logs)
        return _may_be_live(self.added_to(logs), self.weights)

    def picks(self, logs: BanditLog) -> np.ndarray:
        return logs.chosen if self.kind == "chance" else best_positions(logs, self.weights)


def _split(logs: BanditLog) -> np.ndarray:
    """The logarithm of each system's calls, so that the commonest is the pick."""
    logs, weights = logs[line_up(logs).is_today], np.zeros(len(logs.feature_names))
    columns = np.flatnonzero([name.startswith(SYSTEM) for name in logs.feature_names])
    calls = storage(logs)[0].features[rows_at(logs, logs.chosen)][:, columns].sum(axis=0)
    weights[columns] = np.log1p(calls)
    return weights


def _known_picks(logs: BanditLog, rows: np.ndarray) -> tuple[BanditLog, np.ndarray]:
    """The baseline if the log has one, and otherwise what was shown in these rows."""
    if (picks := baseline(logs)) is not None:
        return logs, picks
    logs = logs[rows & (logs.sizes > 1)]
    return logs, logs.chosen


def _may_be_live(logs: BanditLog, weights: np.ndarray) -> bool:
    if is_randomized(logs):
        return False
    logs, picks = _known_picks(logs, is_likeliest(logs))
    return not len(logs) or agrees(logs, weights, picks)


def _reproduced(logs: BanditLog) -> np.ndarray | None:
    """Weights on the log's own features that pick as the live system does. Chance gets zeros."""
    if is_randomized(logs):
        return np.zeros(len(logs.feature_names))
    likeliest = is_likeliest(logs) & (logs.sizes > 1)
    known, picks = _known_picks(
        logs, likeliest if likeliest.any() else unrandomised_share(logs) > 0
    )
    if len(known) and known.slot is not None:
        lists, picks = contests(known, picks)
        return reproducing_weights(lists, picks) if len(lists) else None
    return reproducing_weights(known, picks) if len(known) else np.zeros(len(logs.feature_names))


def _columns_for(logs: BanditLog) -> list[str]:
    """What stands for a black box. The first of these columns picks exactly as it does."""
    picks, underneath = baseline(logs), live_picks(logs)
    assert picks is not None
    columns = [] if underneath is None else [PICK if underneath.any() else FIRST]
    if underneath is not None and storage(logs)[0].model_score is not None:
        totals, offsets = live_column(logs, SCORE), flat_offsets(logs)
        if list_centred(totals, offsets).any() and (totals != one_hot(underneath, offsets)).any():
            tops = np.maximum.reduceat(totals, offsets[:-1])
            decides = (totals[offsets[:-1] + underneath] == tops).all()
            columns = [SCORE] if decides else [*columns, SCORE]
    is_shipped = underneath is None or (picks != underneath).any()
    return [BEST, *columns] if is_shipped else columns


def _columns_for_order(logs: BanditLog) -> list[str]:
    """What stands for a ranker that is a black box. The first column gives its whole page."""
    pool = storage(logs)[0]
    scored = [] if pool.model_score is None else [SCORE]
    ranked = [] if pool.live_rank is None else [RANK]
    if name := _own_order(logs):
        return [SCORE] if name == SCORE else [name, *scored]
    is_shipped = logs.best is not None or baseline(logs) is None or ranked
    return [BEST, *ranked, *scored] if is_shipped else [RANK, *scored]


def _own_order(logs: BanditLog) -> str | None:
    """The column by which the lists themselves give a ranked log's pages, if there is one."""
    pool, picks = storage(logs)[0], baseline(logs)
    names = [SCORE] * (pool.model_score is not None) + [ORDER if pool.live_rank is None else RANK]
    for name in names:
        named = with_named_features(logs, [name])
        if picks is not None and agrees(named, np.array(named.feature_names) == name, picks):
            return name
    return None


def _with_columns(logs: BanditLog, names: Sequence[str], is_guessed: bool) -> BanditLog:
    """The guess is that what the logger favoured was its pick, and else any other candidate."""
    logs = with_named_features(logs, [name for name in names if not (is_guessed and name == PICK)])
    if not is_guessed or PICK in logs.feature_names or PICK not in names:
        return logs
    shown, sizes = one_hot(logs.chosen, flat_offsets(logs)), np.repeat(logs.sizes, logs.sizes)
    was_favoured = np.repeat(unrandomised_share(logs) > 0, logs.sizes)
    expected = np.where(was_favoured, shown, (1 - shown) / np.maximum(sizes - 1, 1))
    return with_live_columns(logs, {PICK: expected})


def _kind(logs: BanditLog, weights: np.ndarray) -> Kind:
    if not weights.any():
        return "chance"
    if not is_indicator(logs, weights):
        return "scores"
    on_itself = any(is_live(logs.feature_names[column]) for column in np.flatnonzero(weights))
    return "picks" if on_itself else "rule"
