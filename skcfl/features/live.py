"""What lists and logs show of the system that is live, and the features that stand for it."""

from collections.abc import Sequence

import numpy as np

from skcfl.data.intake import appended
from skcfl.data.kernels import list_order, list_sum, one_hot
from skcfl.data.log import Shown, explored, is_randomized
from skcfl.data.nbest import Lists, NBest, flat_offsets, flat_pool, pool_rows, storage, with_pool
from skcfl.data.pages import picks_by, slots_of
from skcfl.exceptions import InputError, some_of
from skcfl.features.context import context_columns

SCORE, PICK, FIRST, BEST = "live:score", "live:pick", "live:first", "live:best"
# For ranked lists. The second takes the order of the candidates, unless they have ranks.
RANK, ORDER = "live:rank", "live:order"
# Totals are printed with about six digits, so this share of the picks may fall the other way.
NEAR_TIES = 0.01

# What a policy with a weight for each of these needs of new lists.
NEEDS = {
    SCORE: "the live system's score for each candidate: a column total, or model_score in Python",
    PICK: "the live system's pick: a column live that marks it, or live in Python",
    FIRST: "the candidates in the live system's order, with its pick first",
    RANK: "the live ranker's order: a column live_rank, with the lowest on top",
    ORDER: "the candidates in the live ranker's order, or that order in a column live_rank",
    BEST: "the pick of the policy that was shipped: go on serving that policy, or learn again with "
    "its weights as coef_init (--init)",
}


def serving_needs(names: Sequence[str]) -> list[str]:
    """One sentence, or none, on what a policy with weights for these needs of each request."""
    needs = [NEEDS[name] for name in names if name in NEEDS]
    if facts := context_columns(names):
        needs.append(f"the context {some_of(facts)}")
    return [f"Serving needs {', and '.join(needs)}."] if needs else []


def baseline(lists: NBest) -> np.ndarray | None:
    """What users get today from each list, exploring aside. None if the data does not show it."""
    if isinstance(lists, Shown) and is_randomized(lists):
        return None  # they get the split, which has no one pick
    if isinstance(lists, Shown) and lists.best is not None:
        return lists.best
    if isinstance(lists, Shown) and not explored(lists):
        return lists.chosen
    picks = live_picks(lists)
    if not isinstance(lists, Shown):
        return picks
    if picks is None and lists.slot is not None and is_likeliest(lists).any():
        picks = lists.slot  # the lists may come in the ranker's order
    sure = is_likeliest(lists)
    # The totals may be those of a first pass, which something else then reranked.
    if picks is not None and np.sum((picks != lists.chosen) & sure) <= NEAR_TIES * sure.sum():
        return picks
    return lists.chosen if sure.all() else None


def is_likeliest(logs: Shown) -> np.ndarray:
    """For each row, whether its propensity proves that no other candidate was as likely."""
    return np.ones(len(logs), bool) if logs.propensity is None else logs.propensity > 0.5


def live_picks(lists: NBest) -> np.ndarray | None:
    """The pick of the system underneath any shipped policy, if the data shows it."""
    stated = _stated_picks(lists)
    return _top_scores(lists) if stated is None else stated


def with_live_features(lists: Lists, names: Sequence[str]) -> Lists:
    """Append these columns of the family ``live:``, or refuse lists that lack what they need."""
    columns = {name: live_column(lists, name, names) for name in names}
    return with_live_columns(lists, columns)


def with_live_columns(lists: Lists, columns: dict[str, np.ndarray]) -> Lists:
    """Two rows of one list may have shown different candidates, so each row gets its own copy."""
    if not columns:
        return lists
    if slots_of(lists) is not None:  # a copy for each slot would be far too many
        return lists.with_features(columns)
    pool = flat_pool(lists)
    pool = appended(pool, np.column_stack(list(columns.values())), columns)
    return with_pool(lists, pool, np.arange(len(lists)))


def live_column(lists: NBest, name: str, beside: Sequence[str] = ()) -> np.ndarray:
    """One value for each candidate, flat. ``beside`` names the policy's other live features."""
    if name not in NEEDS:
        raise InputError(f"The family live: is reserved, and has no feature {name}.")
    totals, picks = storage(lists)[0].model_score, None
    if name == SCORE and totals is not None:
        return totals[pool_rows(lists)]
    if name in (RANK, ORDER, BEST) and (standing := _standing(lists, name)) is not None:
        return standing
    if name == PICK:
        # A policy has both only if the pick was not always the top score.
        picks = _stated_picks(lists) if SCORE in beside else live_picks(lists)
    elif name == FIRST:
        picks = _stated_picks(lists)
        picks = np.zeros(len(lists), np.int64) if picks is None else picks
    elif name == BEST and isinstance(lists, Shown):
        picks = baseline(lists)
    if picks is None:
        raise InputError(
            f"This policy corrects the live system, so it needs {NEEDS[name]}. For a policy that "
            "stands alone, learn with use_live=False (--without-live)."
        )
    return one_hot(picks, flat_offsets(lists))


def _standing(lists: NBest, name: str) -> np.ndarray | None:
    """Minus the logarithm of each candidate's place, from 1. The unplaced share what is left."""
    offsets, ranks = flat_offsets(lists), storage(lists)[0].live_rank
    starts = np.repeat(offsets[:-1], lists.sizes)
    in_order = -np.log1p(np.arange(offsets[-1]) - starts)
    standing = np.full(offsets[-1], np.nan)
    if name != BEST and ranks is not None:
        ranks = ranks[pool_rows(lists)]
        standing[starts + list_order(-ranks, offsets)] = in_order
        standing[np.isnan(ranks)] = np.nan
        if (is_blank := list_sum(~np.isnan(ranks), offsets) == 0).any():
            raise InputError(f"list {lists.ids[is_blank][0]}: no candidate has a live_rank.")
    elif name == ORDER:
        return in_order
    elif isinstance(lists, Shown) and lists.slot is not None:
        if name == RANK and lists.best is not None:  # its pages are those of a shipped policy
            return None
        rows, slots = np.nonzero(lists._page >= 0)
        standing[offsets[rows] + lists._page[rows, slots]] = -np.log1p(slots)
    else:
        return None
    is_left = np.isnan(standing)
    rest = list_sum(in_order - np.nan_to_num(standing), offsets)
    shares = rest / np.maximum(list_sum(is_left, offsets), 1)
    return np.where(is_left, np.repeat(shares, lists.sizes), standing)


def _stated_picks(lists: NBest) -> np.ndarray | None:
    if storage(lists)[0].live_rank is not None and (
        lists.live is None or slots_of(lists) is not None
    ):
        return picks_by(live_column(lists, RANK), flat_offsets(lists), slots_of(lists))
    if lists.live is None and isinstance(lists, Shown) and lists.best is None:
        return None if explored(lists) else lists.chosen
    return lists.live if slots_of(lists) is None else None


def _top_scores(lists: NBest) -> np.ndarray | None:
    totals = storage(lists)[0].model_score
    if totals is None:
        return None
    return picks_by(totals[pool_rows(lists)], flat_offsets(lists), slots_of(lists))
