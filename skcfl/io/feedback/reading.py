"""`read_log`."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from skcfl.data.log import BanditLog, Shown, unrated_after, with_unrated
from skcfl.data.nbest import NBest, as_nbest, flat_offsets, storage, with_live, with_pool
from skcfl.exceptions import InputError, note, printable, some_of, warn
from skcfl.io.feedback.calls import model_column
from skcfl.io.feedback.columns import Options, option
from skcfl.io.feedback.context import features_as_context, lists_with_context, with_context
from skcfl.io.feedback.exports import with_call_ids
from skcfl.io.feedback.joining import SHOWN_ROLES, Showings, join_ratings
from skcfl.io.feedback.merging import with_distinct_ids
from skcfl.io.feedback.page_layout import Layout, has_misses, holds_pages
from skcfl.io.feedback.pages import read_pages
from skcfl.io.feedback.randomized import PLAINLY, chances, hides_periods, predictability, turned
from skcfl.io.feedback.requests import is_request_log, read_requests
from skcfl.io.feedback.sources import head_of, is_path, open_table
from skcfl.io.nbest.reading import read_nbest
from skcfl.io.table import Table, positions_of
from skcfl.log_checks import ENOUGH_ROWS, impossible_propensities, telltale_features

_UNCHECKED = "To read the log as it is, pass check=False (--no-check)."
_BLACK_BOX = (
    "The log does not say how the model was chosen, so the router counts as a black box. If a "
    "fixed traffic split chose, pass --randomized (randomized=True): a gain can then be measured, "
    "and the policy needs only the prompt."
)


def read_log(
    path: Any,
    lists: Any = None,
    *,
    reward_range: tuple[float, float] | None = None,
    id: str | None = None,
    chosen: str | None = None,
    text: str | None = None,
    reward: str | None = None,
    propensity: str | None = None,
    first_position: int | None = None,
    skip_unmatched: bool = False,
    verbose: bool = False,
    time: str | None = None,
    user: str | None = None,
    edit: str | None = None,
    live: str | None = None,
    best: str | None = None,
    slot: str | None = None,
    impression: str | None = None,
    shown: Any = None,
    reward_kind: str | None = None,
    lower_is_better: bool | None = None,
    first_id: int | None = None,
    check: bool = True,
    vw_products: bool = True,
    encoding: str | None = None,
    allow_missing: bool = False,
    randomized: bool = False,
    context: str | Sequence[str] = (),
    prompt: str | None = None,
    price: str | None = None,
) -> BanditLog:
    """Read a table of ratings and join it to the lists, or read a service's whole log.

    A row names its list by id, and what was shown by position, by text or by both. Rewards may be
    numbers, percentages, stars or thumbs. An input that was rated several times keeps all its rows.
    Rows with a blank reward go to ``unrated``. Rows with no list are left out, with a warning. A
    service's log has a record for each request, with its candidates, what was shown, the propensity
    and the rating. A gateway's log has a row for each call, with its prompt and its model; the
    exports of Langfuse, LiteLLM and OpenTelemetry are such logs. Vowpal Wabbit's ``--cb_adf`` text
    and dsjson are read too.

    Parameters
    ----------
    path : path, data frame or sequence of dicts
        CSV, TSV, JSON, Parquet or .xlsx, compressed or not; or a pandas, polars or Arrow table.
    lists : NBest, path or sequence of dicts, optional
        The lists, or a service's log that the ratings in ``path`` belong to. Leave it out if
        ``path`` holds the candidates itself.
    reward_range : (float, float), optional
        The lowest and highest possible reward. By default the range that the header or the cells
        state, as thumbs and stars do, and otherwise the range observed.
    id, chosen, text, reward, propensity : str, optional
        Column names. The usual ones are recognised; ``""`` says that the table has no such column.
    first_position : {0, 1}, optional
        The number that the table gives to a list's first candidate. By default 0, but positions
        that may count from 1 are refused.
    skip_unmatched : bool, default False
        Leave out and count the rows whose text is in no candidate of their list.
    verbose : bool, default False
        Print the account of the join to standard error, in place of the warning.
    time, user, live, best : str, optional
        Column names, as above.
    slot, impression : str, optional
        Column names for a ranked list: a candidate's place on the page, and which showing it is
        from. A record may also have the whole order, as a list of ids under ``shown``.
    shown : path, data frame or sequence of dicts, optional
        The pages of a ranked list, if ``path`` has only their clicks.
    edit : str, optional
        The column of the user's edit of what was shown. The reward is then 1 less the share of
        characters changed. By default an edit is used only if there is no other reward.
    reward_kind : str, optional
        For a table with several kinds of score in one column: the kind to read. ``""`` pools them.
    lower_is_better : bool, optional
        True negates the rewards. It must be given if their name speaks of a cost or a complaint.
    first_id : int, optional
        The table's id for the list with the lowest id, if the two count from different numbers.
    check : bool, default True
        Refuse propensities that cannot be true, and features that only shown candidates have.
    vw_products : bool, default True
        In Vowpal Wabbit's logs, multiply each shared feature with each action's.
    encoding : str, optional
        The files' text encoding. By default it is detected.
    allow_missing : bool, default False
        As for `read_nbest`, where this function reads the candidates.
    randomized : bool, default False
        State that chance chose what was shown: a traffic split, or the first of several samples.
        The propensities are then estimated, and the split counts as the live system.
    context : str or sequence of str, optional
        Columns with facts that are known before the choice: numbers, flags or categories.
    prompt, price : str, optional
        The columns of a call's prompt, and of what the shown candidate cost.

    Returns
    -------
    BanditLog
        One sample for each row used, in the table's order. It shares the lists' features.

    Examples
    --------
    >>> import pandas as pd
    >>> from skcfl import NBest
    >>> lists = NBest([[[2], [3]], [[1], [0]]], texts=[["a", "b"], ["c", "d"]])
    >>> table = pd.DataFrame({"ID": [1, 0], "Text": ["c", "b"], "Thumbs": ["down", "up"]})
    >>> logs = read_log(table, lists)
    >>> logs.ids.tolist(), logs.chosen.tolist(), logs.reward.tolist()
    ([1, 0], [0, 1], [0.0, 1.0])
    >>> request = {"candidates": ["a", "b"], "shown": 1, "propensity": 0.5, "rating": 4}
    >>> read_log([request]).texts_at([1])
    ['b']
    """
    given = {"id": id, "chosen": chosen, "text": text, "reward": reward, "propensity": propensity}
    given |= {"time": time, "user": user, "edit": edit, "live": live, "best": best}
    given |= {"slot": slot, "impression": impression}
    options = Options(
        names={role: None if name is None else str(name) for role, name in given.items()},
        reward_range=reward_range,
        reward_kind=reward_kind,
        lower_is_better=lower_is_better,
        first_position=first_position,
        first_id=first_id,
        skip_unmatched=skip_unmatched,
        check=check,
        vw_products=vw_products,
        encoding=encoding,
        allow_missing=allow_missing,
        randomized=randomized,
        context=(context,) if isinstance(context, str) else tuple(context or ()),
        prompt=prompt,
        price=price,
    )
    return read_with(path, lists, options, verbose, shown)


def read_with(
    source: Any, lists: Any, options: Options, verbose: bool, shown: Any = None
) -> BanditLog:
    """`read_log`, with its options in one."""
    if shown is not None or (lists is None and holds_pages(head_of(source, options), options)):
        pages, clicks = (source, None) if shown is None else (shown, open_table(source, options))
        found = _of_pages(open_table(pages, options), lists, clicks, options)
    elif lists is None:
        found = _last_votes(_with_distinct_ids(read_requests(source, options, has_ratings=True)))
    else:
        found = _joined(source, lists, options)
    found, account = _thinned(found), found.account
    rated = found.rows.drop_nulls("reward")
    account.used, account.repeated = len(rated), len(rated) - rated["list"].n_unique()
    if not account.used:
        raise InputError(f"{account} There is nothing to learn from.")
    found, is_randomized = _with_context(found, options.context), False
    if options.randomized:
        found, is_randomized = _randomized(found, options.check)
    elif found.are_calls and not found.rows["propensity"].count():
        account.notes.append(_BLACK_BOX)
    logs = _log(found, is_randomized)
    if options.check:
        _check(logs, found)
    if verbose:
        print(printable(str(account)), file=sys.stderr)
    else:
        (warn if account.skipped else note)(str(account))
    return logs


def _joined(source: Any, lists: Any, options: Options) -> Showings:
    """A table of ratings with its lists, or with a service's log."""
    table = open_table(source, options)
    is_table = _are_records(lists) or is_path(lists) or hasattr(lists, "columns")
    head = head_of(lists, options) if is_table else None
    # Lists that have slots of their own give way to whole pages, unless they are by impression.
    gives_way = head and not Layout.of(head, options).impression and has_misses(table, options)
    if holds_pages(head, options) and not gives_way:
        return _of_pages(open_table(lists, options), None, table, options)
    if holds_pages(table, options):
        return _of_pages(table, lists, None, options)
    says_shown = not set(map(options.role_of, table.columns)).isdisjoint(SHOWN_ROLES)
    model = None if head is None else model_column(head, options)
    log = open_table(lists, options) if model else lists
    if is_table and is_request_log(log, options, or_live=not says_shown):
        served = read_requests(log, replace(options, reward_kind=None), has_ratings=False)
        served.account.warn_of_skipped()
        options.require_names([*table.columns, *served.table.columns], table.name)
        named = options.names.get("id")
        if served.are_calls and model and (by_call := with_call_ids(table, log, model, named)):
            table, options = by_call, replace(options, names={**options.names, "id": "id"})
        return _with_distinct_ids(
            _rated(served, join_ratings(table, served.lists, options, served))
        )
    return _last_votes(join_ratings(table, _as_lists(lists, options), options))


def _of_pages(pages: Table, lists: Any, clicks: Table | None, options: Options) -> Showings:
    if not holds_pages(pages, options):
        raise InputError(
            f"{pages.name} does not give the order shown. {pages.describe()} It needs impression "
            "and slot, or a list of ids under shown."
        )
    if lists is None:
        return _with_distinct_ids(read_pages(pages, None, clicks, options))
    return read_pages(pages, _as_lists(lists, options), clicks, options)


def _are_records(lists: Any) -> bool:
    return isinstance(lists, list | tuple) and bool(lists) and isinstance(lists[0], Mapping)


def _as_lists(lists: Any, options: Options) -> NBest:
    if _are_records(lists) or (options.context and is_path(lists) and head_of(lists, options)):
        return lists_with_context(open_table(lists, Options(context=options.context)), options)
    if is_path(lists):
        lists = read_nbest(lists, encoding=options.encoding, allow_missing=options.allow_missing)
    return features_as_context(as_nbest(lists), options.context)


def _with_context(found: Showings, names: Sequence[str]) -> Showings:
    """What the lists lack of the context is in the feedback, and may differ between showings."""
    [known] = found.lists[:1].context or [{}]
    if not (names := [name for name in names if name not in known]) or found.rows.is_empty():
        return found
    rows = found.rows.with_row_index()
    if rows["slot"].count():
        rows = rows.with_columns(pl.min("index").over("list", "impression"))
    firsts, numbers = np.unique(rows["index"].to_numpy(), return_inverse=True)
    lists = found.lists[rows["list"].to_numpy()[firsts]]
    places = positions_of(rows["line"].gather(firsts), found.table.lines.tolist())
    lists = with_context(lists, found.table, places, names)
    return replace(found, lists=lists, rows=found.rows.with_columns(list=numbers))


def _rated(served: Showings, ratings: Showings) -> Showings:
    """A row for each rating, in the requests' order. A request with none stays as it is."""
    votes = ratings.rows.drop_nulls("reward").join(
        served.rows.select("list", asker="user"), "list", "left", maintain_order="left"
    )
    votes = votes.with_columns(user=pl.coalesce("user", "asker"))
    votes = _last_votes(replace(ratings, rows=votes)).rows
    rows = served.rows.join(votes, "list", "left", suffix="?", maintain_order="left_right")
    either = ("reward", "propensity", "pdrop", "time", "user", "live", "best", "price")
    rows = rows.with_columns(pl.coalesce(name, f"{name}?") for name in either)
    n_unrated, account = rows["reward"].null_count(), ratings.account
    account.notes += [f"{n_unrated:,} of {len(served.rows):,} requests are unrated."]
    if served.account.notes:
        account.of_requests = " ".join([f"{served.table.name}:", *served.account.notes])
    return replace(
        served, rows=rows[served.rows.columns], reward_range=ratings.reward_range, account=account
    )


def _with_distinct_ids(found: Showings) -> Showings:
    """An id that comes again with another request names another input."""
    pool, index = storage(found.lists)
    [pool] = with_distinct_ids([pool], [np.arange(len(pool)) + 1])
    return replace(found, lists=with_pool(found.lists, pool, index))


def _last_votes(found: Showings) -> Showings:
    """A person's later vote on a showing replaces the earlier one."""
    rows = found.rows.with_row_index().with_columns(
        input=found.lists.groups[found.rows["list"].to_numpy()]
    )
    # A name on most rows of a long log, such as "anonymous", is no person.
    votes = rows.drop_nulls(["reward", "user"])
    votes = votes.filter(pl.len().over("user") <= max(len(rows) / 2, ENOUGH_ROWS))
    last = votes.sort("time", "index").unique(["input", "user", "chosen"], keep="last")
    # Where one person drew several candidates of an input, an id stands for no single showing.
    is_redrawn = (last["propensity"] < 1).any() and last["input", "user"].is_duplicated().any()
    if len(last) == len(votes) or is_redrawn:
        return found
    found.account.set_aside["replaced by the same user's later vote"] = len(votes) - len(last)
    is_kept = np.ones(len(rows), bool)
    is_kept[np.setdiff1d(votes["index"], last["index"])] = False
    return replace(found, rows=found.rows.filter(is_kept))


def _thinned(found: Showings) -> Showings:
    """Where the logger dropped some kinds of row more often, drop the others as often."""
    kept = 1 - found.rows["pdrop"].fill_null(0).to_numpy()
    if len(set(kept)) <= 1:
        return found
    # Every nth row of a shuffled stratum, so that each reward keeps its share almost exactly.
    rewards = found.rows["reward"].to_numpy()
    order = np.lexsort((np.random.default_rng(0).random(len(kept)), rewards, kept))
    is_kept = np.empty(len(kept), bool)
    is_kept[order] = np.diff(np.floor(np.cumsum(kept.min() / kept[order]) + 0.5), prepend=0) > 0
    if n_dropped := int((~is_kept & ~np.isnan(rewards)).sum()):
        found.account.skipped["dropped at random to even out pdrop"] = n_dropped
    return replace(found, rows=found.rows.filter(is_kept))


def _randomized(found: Showings, check: bool) -> tuple[Showings, bool]:
    """With estimated propensities; and whether the split is the live system.

    A log that has its own, as a `Sampler` writes them, keeps them and may be that of a policy.
    """
    rows, lists, name = found.rows, found.lists, found.table.name
    if rows["slot"].count():
        raise InputError(
            f"{name} has slots, for which --randomized is not. Log their propensities."
        )
    has_own, is_first_sample = rows["propensity"].count() > 0, rows["chosen"].max() == 0
    if has_own and (rows["best"].count() or rows["live"].count() or lists.live is not None):
        return found, False
    if is_first_sample and not has_own:
        (lists, shifts), numbers = turned(lists), rows["list"].to_numpy()
        rows = rows.with_columns(chosen=shifts[numbers])
    shown = _shown(
        lists, rows := rows.with_columns(live=pl.lit(None, pl.Int64), best=pl.lit(None, pl.Int64))
    )
    probabilities = chances(shown, is_first_sample)
    own = probabilities[flat_offsets(shown)[:-1] + shown.chosen]
    if has_own:
        return found, bool(own.min() < 1 and predictability(shown, probabilities) <= PLAINLY)
    if own.min() == 1:
        raise InputError(
            f"{name} is not randomized: the same was shown whenever there was a choice."
        )
    if check and hides_periods(shown, is_first_sample):
        raise InputError(
            f"{name}: the shares of what was shown change along the file, but no times say when "
            f"the split changed. {found.table.describe()} Name them with {option('time')}. If the "
            "split was steady and the rows are only sorted, pass check=False (--no-check)."
        )
    if check and (errors := predictability(shown, probabilities)) > PLAINLY:
        raise InputError(
            f"{name} is not randomized: the prompts or the features predict what was shown, by "
            f"{errors:.1f} standard errors. Leave out --randomized (randomized=True), and the "
            "router counts as a black box. If the split sticks to users, name their column."
        )
    found.account.notes.append(
        f"The propensities are estimated: {own.min():.2g} to {own.max():.2g}."
    )
    return replace(found, lists=lists, rows=rows.with_columns(propensity=own)), True


def _log(found: Showings, is_randomized: bool) -> BanditLog:
    # A row that did not explore showed the pick of whatever system was serving.
    unexplored = pl.when(pl.col("propensity").fill_null(1) == 1).then("chosen")
    rows, is_unrated = found.rows, found.rows["reward"].is_null()
    if (live := found.lists.live) is not None:
        rows = rows.with_columns(pl.coalesce("live", pl.Series(live[rows["list"].to_numpy()])))
    for role, stand_ins in (("live", [unexplored]), ("best", [unexplored, "live"])):
        if rows[role].count():
            rows = rows.with_columns(pl.coalesce(role, *stand_ins))
            if len(blank := rows.filter(rows[role].is_null() & ~is_unrated)):
                raise InputError(
                    f"{found.table.name}, {found.table.unit} {blank['line'][0]}: {role} is blank, "
                    f"but other rows have it. Fill it in, or pass an empty {option(role)}."
                )
    rated, unrated = rows.filter(~is_unrated), rows.filter(is_unrated)
    if 0 < (n_blank := rated["time"].null_count()) < len(rated):
        found.account.notes.append(f"The log has no times, since {n_blank:,} row(s) lack one.")
    return with_unrated(
        _shown(found.lists, rated, is_randomized),
        rated["reward"].to_numpy(),
        found.reward_range,
        _shown(found.lists, unrated, is_randomized) if len(unrated) else None,
        unrated_after(is_unrated.to_numpy()),
    )


def _shown(lists: NBest, rows: pl.DataFrame, is_randomized: bool = False) -> Shown:
    def whole(name: str) -> np.ndarray | None:
        return None if rows[name].has_nulls() else rows[name].to_numpy()

    numbers, live = rows["list"].to_numpy(), whole("live")
    if live is None or (lists.live is not None and np.array_equal(lists.live[numbers], live)):
        lists = lists[numbers]
    else:  # a list is stored once for each live pick that it had
        distinct, numbers = np.unique([numbers, live], axis=1, return_inverse=True)
        lists = with_live(lists[distinct[0]], distinct[1])[numbers.ravel()]
    users = rows["user"]
    if (digits := users.cast(pl.Int64, strict=False)).cast(pl.String).equals(users):
        users = digits
    shown = Shown(
        lists,
        whole("chosen"),
        whole("propensity"),
        time=whole("time"),
        user=users.to_list() if users.count() else None,
        best=whole("best"),
        slot=whole("slot"),
        impression=whole("impression"),
    )
    shown.price = rows["price"].to_numpy() if rows["price"].count() else None
    shown.randomized = np.ones(len(rows), bool) if is_randomized else None
    return shown


def _check(logs: BanditLog, found: Showings) -> None:
    name = found.table.name
    if len(copies := found.rows.filter("has_copies", pl.col("propensity") < 1)):
        raise InputError(
            f"{name}, {found.table.unit} {copies['line'][0]}: the text shown occurs twice or more "
            f"in its list, as in {len(copies):,} row(s) in all, so the propensity fits no one "
            f"candidate. Log the position, or remove the copies before sampling. {_UNCHECKED}"
        )
    if fault := impossible_propensities(logs):
        raise InputError(
            f"{name}: the propensities cannot be true: {fault}. Log the probability with which "
            f"the shown candidate was drawn, and keep the unrated rows. {_UNCHECKED}"
        )
    if names := telltale_features(logs):
        raise InputError(
            f"{name}: only candidates that were shown have a value for {some_of(names)}. If it was "
            "recorded after the choice, remove it from the lists: a policy that uses it looks good "
            f"on this log, and fails on new lists. {_UNCHECKED}"
        )
