"""Take a service's log apart into its lists, and a table with a row for each request.

A request is one record with its candidates inside, or one row for each candidate.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from skcfl.column_roles import column_key, first_named
from skcfl.data.kernels import list_argmax, list_sum
from skcfl.data.nbest import NBest, flat_offsets, pool_rows, storage, view_of, with_live
from skcfl.exceptions import InputError, some_of
from skcfl.io.feedback import vowpal
from skcfl.io.feedback.account import Account
from skcfl.io.feedback.calls import model_column, prompt_column, read_calls
from skcfl.io.feedback.columns import (
    Columns,
    Options,
    find_columns,
    id_column,
    option,
    unwrapped,
    with_columns,
)
from skcfl.io.feedback.context import with_context
from skcfl.io.feedback.joining import (
    SHOWN_ROLES,
    Showings,
    find_picks,
    is_rated,
    note_unread,
    of_wanted_kind,
    price_column,
    showings,
    unstated_picks,
)
from skcfl.io.feedback.matching import Candidates, names_a_system
from skcfl.io.feedback.sources import head_of, is_path, open_table
from skcfl.io.files.json_text import parse_json
from skcfl.io.nbest.formats.layouts import LIST_KEYS
from skcfl.io.nbest.from_table import lists_from_table
from skcfl.io.table import Table
from skcfl.io.table.table import series_of

_FLAGS = [
    prefix + word
    for prefix in ("", "is", "was")
    for word in ("shown", "chosen", "selected", "served", "displayed", "picked")
]
_CARRIED_ROLES = ("reward", "propensity", "edit", "time", "user", "best", "pdrop")
_ORDER_KEYS = ("position", "index", "candidateindex", "rank")
_SAMPLERS_KEYS = {"candidates", "chosen", "propensity", "reward", "time"}


@dataclass(frozen=True)
class Requests:
    """Row ``i`` of the table is about list ``i``."""

    lists: NBest
    table: Table
    columns: Columns
    picks: dict[str, np.ndarray]
    candidates: Candidates
    account: Account
    options: Options


def read_requests(source: Any, options: Options, has_ratings: bool) -> Showings:
    """Without ``has_ratings``, they come in another file."""
    found = _requests(source, options, has_ratings)
    table, columns, picks, account = found.table, found.columns, found.picks, found.account
    options = replace(found.options, context=options.context or found.options.context)
    if has_ratings and columns.keys().isdisjoint(["reward", "edit"]):
        raise InputError(
            f"{table.name} holds no ratings. {table.describe()} Name the key with "
            f"{option('reward')}, or give the file of ratings too."
        )
    if "chosen" not in picks:
        picks["chosen"] = unstated_picks(found.candidates, picks, columns, options, account)
    if not has_ratings:
        if n_own := is_rated(table, columns).sum():
            account.skipped["with a rating that gives way to the other file's"] = int(n_own)
        columns = {role: name for role, name in columns.items() if role not in ("reward", "edit")}
    numbers = np.arange(len(table))
    lists = with_context(found.lists, table, numbers, options.context)
    if "model" in columns:
        note_unread(table, columns, options, account)
    return showings(found.candidates, columns, picks, lists, numbers, options, account)


def served_lists(source: Any, options: Options) -> NBest:
    """The lists of all requests in a service's log.

    Their live pick is the log's ``live``, or else what it showed, if it never explored.
    """
    # Which of several columns is the rating does not matter here.
    found = _requests(source, replace(options, names={**options.names, "reward": ""}), False)
    found.account.warn_of_skipped()
    live = found.picks.get("live")
    if live is None and found.lists.live is None and "best" not in found.picks:
        column = found.columns.get("propensity")
        if column is None or (found.table.numbers(column, strict=False) == 1).all():
            live = found.picks.get("chosen")
    lists = with_context(found.lists, found.table, np.arange(len(found.table)), options.context)
    return lists if live is None or live.min() < 0 else with_live(lists, live)


def is_request_log(source: Any, options: Options, or_live: bool = True) -> bool:
    """Whether it holds candidates and says which were shown; ``or_live``, the live pick will do."""
    if is_path(source) and vowpal.is_log(source):
        return True
    table = head_of(source, options)
    if table is None or not len(table):
        return False
    if vowpal.has_its_keys(table):
        return True
    if (key := candidates_key(table)) is not None:
        own = [name for name in table.columns if column_key(name) not in ("model", "system")]
        roles, inner = set(map(options.role_of, own)), candidates_keys(table, key)
        # A key such as "text" may be the source, so it takes a plainer sign.
        says_text = "text" in roles and ("reward" in roles or any("shown" in name for name in own))
        has_live = or_live and "live" in roles.union(map(options.role_of, inner))
        return bool(
            says_text or has_live or roles & {"chosen", "propensity"} or _flag(inner, options)
        )
    if holds_calls(source, table, options):
        return True
    own_id, flag = id_column(table, options), _flag(table.columns, options)
    if own_id is None or flag is None:
        return False
    try:
        ids, marks = table.strings(own_id), table.flags(flag)
    except InputError:
        return False
    return ids.n_unique() <= len(ids) / 2 and 0 < marks.sum() == ids.filter(marks).n_unique()


def _served_context(table: Table) -> tuple[str, ...]:
    """The facts that a `Sampler` logged. Its policy chose by them, so they came before the call."""
    if not set(table.columns) >= {*_SAMPLERS_KEYS, "context"}:
        return ()
    facts = (cell for cell in table.values("context") if isinstance(cell, dict))
    return tuple(dict.fromkeys(key for each in facts for key in each))


def holds_calls(source: Any, head: Table, options: Options) -> bool:
    """Whether it has a row for each call. Ratings may name the model too, but no more."""
    if candidates_key(head) is not None or (model := model_column(head, options)) is None:
        return False
    is_rating = "reward" in map(options.role_of, head.columns)
    if is_rating and not (prompt_column(head, options) or price_column(head, options)):
        return False
    # Lists that are sorted by system, or shuffled, begin as a log of calls does.
    return model == model_column(open_table(source, options), options)


def _requests(source: Any, options: Options, has_ratings: bool) -> Requests:
    table = None if is_path(source) and vowpal.is_log(source) else open_table(source, options)
    if table is None or vowpal.has_its_keys(table):
        lists, table = vowpal.read_events(source if table is None else table, options)
        # The format settles all but the range: its costs are rewards by now.
        options = Options(reward_range=options.reward_range, first_position=0, price="")
        return _with_picks(lists, table, find_columns(table, {}), options, Account(table.name))
    if not len(table):
        raise InputError(f"{table.name} has no rows.")
    if not options.context and (logged := _served_context(table)):
        table = unwrapped(table, options := replace(options, context=logged))
    account = Account(table.name)
    key, own_id = candidates_key(table), id_column(table, options)
    if key is None and (model := model_column(table, options)):
        lists, table, columns, called = read_calls(table, model, options, has_ratings, account)
        found = _with_picks(lists, table, columns, options, account)
        return replace(found, picks=found.picks | {"chosen": called})
    inner = table.columns if key is None else candidates_keys(table, key)
    own = with_columns(table, {}, table.columns if key is None else [key])
    columns = find_columns(own, {**options.names_in(own), "id": ""})
    if not options.names.get("chosen") and _flag(inner, options):
        columns = {role: name for role, name in columns.items() if not names_a_system(name)}
    carried = _carried_columns(table.name, inner, columns, options)
    if has_ratings:
        options.require_names([*table.columns, *inner], table.name)
        table = table.take(of_wanted_kind(table, columns, options, account))
    live = first_named(inner, [options.names.get("live") or "live"])
    not_features = list(carried.values())
    if live and (options.names.get("live") == "" or "live" in columns):
        not_features, live = [*not_features, live], None
    if key is None:
        if own_id is None or not ("chosen" in carried or (live and "reward" in carried)):
            raise InputError(
                f"{table.name} is no whole log. {table.describe()} A log in one file has the "
                "candidates of each request under 'candidates', or a row for each candidate with "
                "an 'id' and a flag 'shown', or a row for each call with its 'model'. Otherwise "
                "give two files: lists, and their ratings."
            )
        given = {"id": own_id, "live": live}
        context = [name for name in inner if first_named([name], options.context)]
        inner, not_features = (
            [name for name in inner if name not in context],
            not_features + context,
        )
        lists, rows = lists_from_table(table, not_features, options.allow_missing, given)
        first_lines = np.minimum.reduceat(rows.lines, flat_offsets(lists)[:-1])
        lists = lists[first_lines.argsort()]
        table = with_columns(rows.take(storage(lists)[0].offsets[storage(lists)[1]]), {}, inner)
    else:
        table = _answered(table, key, account)
        # A position in a record counts along its array, so no key may put that in another order.
        order = [each for each in inner if column_key(each) in _ORDER_KEYS]
        lists, rows, table = nested_lists(
            table, key, own_id, [*not_features, *order], live, options
        )
        for column in order if "chosen" in columns else ():
            _require_order(rows, column, flat_offsets(lists))
    if names_a_system(columns.get("chosen", "")) and storage(lists)[0].systems is None:
        del columns["chosen"]  # the model that wrote all the candidates
    if set(table.columns) >= _SAMPLERS_KEYS and options.first_position is None:
        options = replace(options, first_position=0)
    found = _with_picks(lists, table, columns, options, account)
    return _with_carried(found, rows.take(pool_rows(lists)), carried)


def _answered(table: Table, key: str, account: Account) -> Table:
    """Without the requests that failed, and so have no candidates."""
    is_failed = np.array([cell in (None, "", "[]", [], {}) for cell in table.values(key)], bool)
    table.refuse(is_failed & is_failed.all(), key, "but must be a list of candidates")
    if is_failed.any():
        lines = some_of(table.lines[is_failed], 5)
        account.skipped[f"without candidates ({table.unit} {lines})"] = int(is_failed.sum())
    return table.take(~is_failed)


def nested_lists(
    table: Table,
    key: str,
    own_id: str | None,
    not_features: list[str],
    live: str | None,
    options: Options,
) -> tuple[NBest, Table, Table]:
    """A list for each record, whatever its id; the candidates' rows; the records with a list."""
    name = key if column_key(key) in ("models", "systems") else "candidates"
    feedback = [key, own_id or "", *filter(options.role_of, table.columns)]
    read = [*options.context, price_column(table, options) or "", "context" * bool(options.context)]
    feedback += [column for column in table.columns if first_named([column], read)]
    plain = {"id": pl.Series(np.arange(len(table))), name: table.frame[key]}
    if first_named(table.columns, ["messages"]):  # beside which it may be the system prompt
        feedback = [column for column in feedback if column != "system"]
    records = with_columns(table, plain, feedback)
    lists, rows = lists_from_table(records, not_features, options.allow_missing, {"live": live})
    table, pool = table.take(lists.ids), storage(lists)[0]
    ids = pool.ids if own_id is None else table.ids(own_id)
    return view_of(replace(pool, ids=ids, has_ids=own_id is not None)), rows, table


def _require_order(rows: Table, column: str, offsets: np.ndarray) -> None:
    steps = np.diff(rows.numbers(column, strict=False), prepend=0)
    steps[offsets[:-1]] = 0
    why = "out of the candidates' order, so what was shown is unclear. Sort them, or rename the key"
    if column_key(column) != "rank":  # which is as often a model's opinion
        rows.refuse(steps < 0, column, why)


def _with_picks(
    lists: NBest, table: Table, columns: Columns, options: Options, account: Account
) -> Requests:
    candidates = Candidates(table, lists, np.ones(len(table), bool), options.first_position)
    picks = find_picks(candidates, columns, options)
    return Requests(lists, table, columns, picks, candidates, account, options)


def _carried_columns(name: str, keys: list[str], own: Columns, options: Options) -> Columns:
    """The feedback that the candidates carry, where the request has none of that role."""
    roles = {key: options.role_of(key) for key in keys}
    # On a candidate, a score or a time is more often a model's own number.
    feedback = [
        key
        for key, role in roles.items()
        if role in _CARRIED_ROLES and role not in own and not (role == "edit" and "reward" in own)
        if options.names.get(role) or column_key(key) not in ("score", "time")
    ]
    header = Table(name, pl.DataFrame(schema=feedback), np.empty(0, np.int64))
    carried = find_columns(header, options.names_in(header))
    column = carried.get("propensity", "")
    if column_key(column).startswith("prob") and not options.names.get("propensity"):
        raise InputError(
            f"{name}: the candidates' {column!r} may be a feature, or the probability of showing "
            f"each. Name it with {option('propensity')}, or give the empty name for a feature."
        )
    if own.keys().isdisjoint(SHOWN_ROLES) and (flag := _flag(keys, options)):
        carried["chosen"] = flag
    return carried


def _with_carried(found: Requests, rows: Table, carried: Columns) -> Requests:
    """Move the candidates' feedback to their request. ``rows`` has the lists' candidates."""
    offsets, picks = flat_offsets(found.lists), found.picks
    nulls = {name: series_of([None] * len(rows)) for name in {*carried.values()} - {*rows.columns}}
    rows = with_columns(rows, nulls)
    for role in carried.keys() & {"chosen", "best"}:
        picks[role] = _marked(rows, carried[role], rows.flags(carried[role]), offsets)
    rated = is_rated(rows, carried)
    if "chosen" not in picks and "reward" in carried:
        live = picks.get("best", picks.get("live", found.lists.live))
        if live is None or "propensity" in found.columns | carried:
            picks["chosen"] = _marked(rows, carried["reward"], rated, offsets)
        else:  # a request's rating may stand on all its rows, or on none
            is_sole = list_sum(rated, offsets) == 1
            picks["chosen"] = np.where(is_sole, list_argmax(rated * 1.0, offsets), live)
    chosen = picks.get("chosen", np.full(len(found.lists), -1))
    if "chosen" not in picks and (live := picks.get("live", found.lists.live)) is not None:
        chosen = live
    shown = rows.take(
        offsets[:-1] + np.where(chosen < 0, list_argmax(rated * 1.0, offsets), chosen)
    )
    cells = {
        name: shown.frame[name] for name in carried.values() if name not in found.table.columns
    }
    table = with_columns(found.table, cells)
    table = replace(table, lines=shown.lines) if carried else table
    found.candidates.table = table
    return replace(found, table=table, columns=found.columns | carried)


def _marked(rows: Table, column: str, marks: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The position of each list's one mark, or -1 if it has none."""
    counts = list_sum(marks, offsets)
    if (counts > 1).any():
        raise rows.error(
            offsets[(counts > 1).argmax()],
            f"cannot tell from {column!r} which candidate was shown. Give one candidate of each "
            "request the flag 'shown', as true or 1",
        )
    return np.where(counts == 1, list_argmax(marks * 1.0, offsets), -1)


def _flag(keys: list[str], options: Options) -> str | None:
    name = options.names.get("chosen")
    return first_named(keys, _FLAGS if name is None else [name])


def candidates_key(table: Table) -> str | None:
    return first_named(table.columns, (*LIST_KEYS, "actions", "options"))


def candidates_keys(table: Table, key: str) -> list[str]:
    """The keys that occur in any candidate."""
    keys: dict[str, Any] = {}
    for row, entries in enumerate(table.values(key)):
        if isinstance(entries, str) and entries.startswith("["):  # as a warehouse exports them
            entries = parse_json(entries, f"{table.place(row)}, {key}")
        for entry in entries if isinstance(entries, list) else ():
            keys |= entry if isinstance(entry, dict) else {}
    return list(keys)
