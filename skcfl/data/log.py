"""`BanditLog`: what was shown from each list, and how it was rated."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skcfl.data.kernels import row_numbers
from skcfl.data.nbest import (
    NBest,
    as_nbest,
    checked_positions,
    one_per_list,
    storage,
    view_of,
    with_pool,
)
from skcfl.data.pages import PAGE_COLUMNS, joined_pages, page_columns
from skcfl.data.users import as_times, as_users, joint_groups
from skcfl.exceptions import InputError


class Rows(NBest):
    """Lists that carry feedback: arrays with one value for each sample, which follow indexing."""

    _COLUMNS: tuple[str, ...] = ()

    def _select(self, key: Any) -> Self:
        view = super()._select(key)
        for name in self._COLUMNS:
            if (column := getattr(self, name)) is not None:
                setattr(view, name, column[key])
        return view

    @property
    def lists(self) -> NBest:
        """The lists without their feedback."""
        return with_pool(view_of(self._pool), self._pool, self._index)


class Shown(Rows):
    """What was shown from each list, to whom and when: a `BanditLog` without the rewards."""

    _COLUMNS: tuple[str, ...] = ("chosen", "propensity", "time", "user", "logger", "best")
    _COLUMNS += PAGE_COLUMNS
    _COLUMNS += ("price", "randomized")
    price: np.ndarray | None = None
    randomized: np.ndarray | None = None
    time: np.ndarray | None = None
    user: np.ndarray | None = None
    logger: np.ndarray | None = None
    best: np.ndarray | None = None
    slot: np.ndarray | None = None
    impression: Any = None
    _page_number: Any = None
    _page: Any = None
    _page_size: Any = None

    def __init__(
        self,
        lists: Any,
        chosen: Any,
        propensity: Any = None,
        *,
        time: Any = None,
        user: Any = None,
        best: Any = None,
        slot: Any = None,
        impression: Any = None,
    ) -> None:
        lists = as_nbest(lists)
        self._pool, self._index = storage(lists)
        self.chosen = checked_positions(lists, chosen, "chosen")
        self.propensity = None if propensity is None else _checked_propensity(lists, propensity)
        self.time = None if time is None else one_per_list(lists, as_times(time), "time")
        self.user = None if user is None else as_users(user, len(lists))
        self.best = None if best is None else checked_positions(lists, best, "best")
        if slot is not None:
            vars(self).update(page_columns(self, slot, impression))
        elif impression is not None:
            raise InputError("impression goes with slot, which says in what order it showed.")


class BanditLog(Shown):
    """Candidate lists, each with the candidate that was shown and the reward that it got.

    A log is an `NBest` with one sample for each rating. For an input that was shown several times,
    index the lists with repeats (``lists[[0, 0, 1]]``): its features are stored once, and no split
    made by skcfl separates its rows.

    Parameters
    ----------
    lists : NBest, 3-D array or sequence of 2-D arrays
    chosen : sequence of int
        The position, from 0, of the candidate that was shown.
    reward : sequence of float
        Its rating, on any scale. Higher is better.
    propensity : sequence of float, optional
        The probability, in (0, 1], with which the system showed it. Leave it out for a system that
        always shows its best.
    reward_range : (float, float), optional
        The lowest and highest possible reward. By default, the range observed.
    time : sequence of float, datetime or str, optional
        When it was shown: seconds, or dates. A date without a time zone counts as UTC.
    user : sequence of int or str, optional
        Who rated it; None or ``""`` where that is unknown. See `groups`.
    best : sequence of int, optional
        If a policy has shipped, the position that it liked best before exploring. `Sampler` logs
        it. New policies are compared with it, while ``live`` means the system underneath.
    slot : sequence of float, optional
        For a ranked list, with a row for each candidate shown: its place on the page, lowest on
        top. The reward is then 0 for no click. ``propensity`` and ``best`` are those of this slot.
    impression : sequence of int or str, optional
        Which showing of its list the row is from, if a ranked list was shown more than once.

    Attributes
    ----------
    chosen, reward : ndarray
    propensity, user, best : ndarray or None
    time : ndarray or None
        In seconds; since 1970 if dates were given.
    slot, impression : ndarray or None
        The slots of each impression are numbered from 0.
    logger : ndarray or None
        After `skcfl.io.merge_logs`, the number of the log that each row came from, from 0.
    price : ndarray or None
        What the shown candidate cost, if the log that was read says so; NaN where it does not.
    randomized : ndarray of bool or None
        The rows that were read with ``randomized=True``, in which chance was the live system.

    Examples
    --------
    >>> logs = BanditLog([[[2, 4], [3, 8]], [[1, -5], [0, 2]]], chosen=[1, 0], reward=[5, 2])
    >>> logs[1:].reward.tolist(), logs.reward_range
    ([2.0], (2.0, 5.0))
    """

    _COLUMNS = (*Shown._COLUMNS, "reward", "_groups", "_input_keys", "_unrated_spans", "_look")
    _look: np.ndarray | None = None  # what the reward has been divided by, if it was a click
    _groups: np.ndarray | None = None
    _input_keys: np.ndarray | None = None  # hashes of the lists, from before a transformer
    _unrated: Shown | None = None
    _unrated_spans: np.ndarray | None = None  # for each row: a start and a stop in `_unrated`

    def __init__(
        self,
        lists: Any,
        chosen: Any,
        reward: Any,
        propensity: Any = None,
        *,
        reward_range: tuple[float, float] | None = None,
        time: Any = None,
        user: Any = None,
        best: Any = None,
        slot: Any = None,
        impression: Any = None,
    ) -> None:
        pages = {"slot": slot, "impression": impression}
        super().__init__(lists, chosen, propensity, time=time, user=user, best=best, **pages)
        self.reward = one_per_list(self, reward, "reward")
        _check_clicks(self)
        self._stated_range = None if reward_range is None else self._checked_range(reward_range)
        if self.user is not None:
            self._groups = joint_groups(super().groups, self.user)

    def _checked_range(self, reward_range: Any) -> tuple[float, float]:
        try:
            low, high = map(float, reward_range)
        except (TypeError, ValueError):
            low = high = np.nan
        if not -np.inf < low < high < np.inf:
            raise InputError(f"reward_range must be (lowest, highest), but is {reward_range!r}.")
        outside = (self.reward < low) | (self.reward > high)
        if outside.any():
            row = int(outside.argmax())
            raise InputError(
                f"row {row} (list {self.ids[row]}): the reward {self.reward[row]:g} lies outside "
                f"reward_range, which is {low:g} to {high:g}."
            )
        return low, high

    @property
    def groups(self) -> np.ndarray:
        """An integer for each row, equal for one input and for one user: splits go by it.

        An input's rows always share a group. Where users share so many inputs that one group would
        swallow the log, each shared input is a group, and so is the rest of each user's rows.
        """
        return super().groups if self._groups is None else self._groups

    @property
    def unrated(self) -> Shown | None:
        """The rows that were shown but not rated, or None.

        They have ``lists``, ``chosen``, ``propensity``, ``time``, ``user`` and ``logger``. Each
        goes with the rated row before it, so the parts of a split log share them out. Transformers
        leave their features as they were read.
        """
        if self._unrated is None or self._unrated_spans is None:
            return None
        rows = row_numbers(*self._unrated_spans.T.copy())
        return self._unrated[rows] if len(rows) else None

    def compact(self) -> Self:
        """A copy that holds only this view's lists. Pickling a view stores all that it shares."""
        view = super().compact()
        if self._unrated_spans is not None:
            unrated = self.unrated
            _attach(view, None if unrated is None else unrated.compact(), unrated_counts(self))
        return view

    @property
    def reward_range(self) -> tuple[float, float]:
        """The range that was given, or else the lowest and highest reward in this log."""
        return self._stated_range or (float(self.reward.min()), float(self.reward.max()))


def unrated_after(blank: np.ndarray) -> np.ndarray:
    """For each rated row, the number of unrated ones that follow it, or that begin the log."""
    rows = np.flatnonzero(~blank)
    counts = np.diff(rows, append=len(blank)) - 1
    counts[0] += rows[0]
    return counts


def with_unrated(
    shown: Shown, reward: np.ndarray, reward_range: Any, unrated: Shown | None, counts: np.ndarray
) -> BanditLog:
    """``counts`` says how many of the unrated rows, in their order, go with each rated one."""
    logs = BanditLog(
        shown,
        shown.chosen,
        reward,
        shown.propensity,
        reward_range=reward_range,
        time=shown.time,
        user=shown.user,
        best=shown.best,
    )
    logs.logger, logs.price, logs.randomized = shown.logger, shown.price, shown.randomized
    vars(logs).update(joined_pages([shown]))
    _check_clicks(logs)
    _attach(logs, unrated, counts)
    return logs


def _attach(logs: BanditLog, unrated: Shown | None, counts: np.ndarray) -> None:
    stops = np.cumsum(counts)
    logs._unrated = unrated
    logs._unrated_spans = None if unrated is None else np.column_stack([stops - counts, stops])


def unrated_counts(logs: BanditLog) -> np.ndarray:
    """For each row, how many of ``logs.unrated``, in their order, go with it."""
    spans = logs._unrated_spans
    return np.zeros(len(logs), np.int64) if spans is None else spans[:, 1] - spans[:, 0]


def stated_range(logs: BanditLog) -> tuple[float, float] | None:
    """The reward range if the user gave one."""
    return logs._stated_range


def explored(logs: Shown) -> bool:
    """Whether the logger ever sampled. Propensities that are all 1 are a deterministic log."""
    return logs.propensity is not None and bool((logs.propensity < 1).any())


def is_randomized(logs: Shown) -> bool:
    """Whether the system that is live is a traffic split, or takes any of several samples."""
    return logs.randomized is not None and bool(logs.randomized[is_newest(logs)].all())


def logger_of(rows: Shown) -> np.ndarray:
    """Which of the merged logs each row is from; 0 if there was only one."""
    return np.zeros(len(rows), np.int64) if rows.logger is None else rows.logger


def is_newest(logs: Shown) -> np.ndarray:
    """A mask of the rows that the last of the merged loggers wrote."""
    return np.ones(len(logs), bool) if logs.logger is None else logs.logger == logs.logger.max()


def joined_marks(parts: Sequence[Shown]) -> dict[str, np.ndarray]:
    """The columns that a joined log has if any of its parts has them."""
    joined = {}
    for name, absent in (("price", np.nan), ("randomized", False)):
        if any(getattr(part, name) is not None for part in parts):
            columns = ((getattr(part, name), np.full(len(part), absent)) for part in parts)
            joined[name] = np.concatenate([blank if own is None else own for own, blank in columns])
    return joined


def as_log(logs: Any) -> BanditLog:
    if not isinstance(logs, BanditLog):
        raise InputError(
            f"Expected a BanditLog, got {type(logs).__name__}. Make one with "
            "read_log(path, lists) or BanditLog(lists, chosen, reward)."
        )
    if len(logs) == 0:
        raise InputError("The log has no rows.")
    return logs


def _check_clicks(logs: BanditLog) -> None:
    if logs.slot is not None and (is_below := logs.reward < 0).any():
        row = int(is_below.argmax())
        raise InputError(
            f"row {row} (list {logs.ids[row]}): the reward is {logs.reward[row]:g}, but in a "
            "ranked list it must be 0 for no click, and more for a click."
        )


def _checked_propensity(lists: NBest, values: Any) -> np.ndarray:
    propensity = one_per_list(lists, values, "propensity")
    outside = (propensity <= 0) | (propensity > 1)
    if outside.any():
        row = int(outside.argmax())
        raise InputError(
            f"row {row} (list {lists.ids[row]}): the propensity is {propensity[row]:g}, "
            "but the probability of what was shown must lie in (0, 1]."
        )
    return propensity
