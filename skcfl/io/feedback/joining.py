"""Turn a table of feedback into `Showings`: plain columns that are joined to the lists."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from skcfl.column_roles import column_key, first_named
from skcfl.data.nbest import NBest
from skcfl.exceptions import InputError, some_of
from skcfl.features.live import live_picks
from skcfl.features.routes import is_price
from skcfl.io.feedback.account import Account
from skcfl.io.feedback.columns import (
    ROLE_OF,
    Columns,
    Options,
    find_columns,
    holds_objects,
    option,
    require,
    with_columns,
)
from skcfl.io.feedback.matching import Candidates, list_numbers, names_a_system, normalised
from skcfl.io.feedback.ratings import Range, probabilities, read_rewards
from skcfl.io.table import Table, positions_of
from skcfl.io.table.table import series_of

SHOWN_ROLES = ("chosen", "text", "candidate_id")

_FROM_A_PROPENSITY = re.compile(r"(?i)propens|^ip[sw].?weight|^ipw$|importance.?weight")
_LIKE_A_PROPENSITY = re.compile(_FROM_A_PROPENSITY.pattern + r"|prob(?!lem)|p_?score|^p(?:$|[_ (])")
_SLOTS = ("position", "pos", "rank")  # beside a candidate's id, these may be places on a page
_DAY_NUMBERS = 36_526, 73_050  # how a spreadsheet may save the dates of this century
_DAY_OF_1970 = 25_569


@dataclass(frozen=True)
class Showings:
    """A row for each candidate that was shown, with null for what the table does not say.

    The columns are ``line`` (of ``table``), ``list`` (in ``lists``), ``chosen``, ``live``,
    ``best``, ``reward``, ``propensity``, ``pdrop``, ``time``, ``user``, ``slot``,
    ``impression``, ``price`` and ``has_copies``.
    """

    rows: pl.DataFrame
    lists: NBest
    table: Table
    reward_range: Range | None
    account: Account
    are_calls: bool = False  # whether the lists were made from a row for each call


def join_ratings(
    table: Table, lists: NBest, options: Options, served: Showings | None = None
) -> Showings:
    """Join by id. The table need not repeat what was ``served``, by a service's log."""
    columns = find_columns(table, options.names_in(table) if served else options.names)
    if served and names_a_system(columns.get("chosen", "")):
        del columns["chosen"]  # it may be the model that gave the rating
    if served and served.are_calls:
        columns.pop("text", None)  # the answer, which no list holds
    if served and served.are_calls and (value := first_named(table.columns, ["value"])):
        columns.setdefault("reward", value)  # as in Langfuse's scores
    require(table, columns, "id")
    require(table, columns, "reward", "edit")
    if not options.names.get("id"):
        _refuse_a_rival_id(table, columns, lists)
    account = Account(table.name)
    note_unread(table, columns, options, account)
    table = table.take(of_wanted_kind(table, columns, options, account))
    rated = is_rated(table, columns)
    numbers = list_numbers(table, columns["id"], lists, rated, options.first_id)
    if (is_lost := rated & (numbers < 0)).any():
        ids = dict.fromkeys(f"{each:.40}" for each in table.take(is_lost).texts(columns["id"]))
        account.skipped[f"without a list (ids {some_of(ids, 5)})"] = int(is_lost.sum())
        if not (rated & ~is_lost).any():
            account.notes.append(f"The lists' ids are {some_of(lists.ids, 5)}.")
    account.unrated = int((~rated & (numbers < 0)).sum())
    table, rated, numbers = table.take(numbers >= 0), rated[numbers >= 0], numbers[numbers >= 0]
    candidates = Candidates(table, lists[numbers], rated, options.first_position)
    picks = find_picks(candidates, columns, options, is_confirmed=served is not None)
    if served:
        may_skip = options.skip_unmatched and "text" in columns
        picks["chosen"] = _served_picks(candidates, picks.get("chosen"), served, numbers, may_skip)
    elif "chosen" not in picks:
        picks["chosen"] = unstated_picks(candidates, picks, columns, options, account)
    return showings(candidates, columns, picks, lists, numbers, options, account)


def note_unread(table: Table, columns: Columns, options: Options, account: Account) -> None:
    read = [*options.context, price_column(table, options) or ""]
    if unread := [name for name in _unread(table, columns) if not first_named([name], read)]:
        account.notes.append(f"Not read: {some_of(map(repr, unread), 20)}.")
        if "model" in columns and not options.context:
            account.notes.append("To route by one that is known before the call, use --context.")


def price_column(table: Table, options: Options) -> str | None:
    """The column of what the shown candidate cost."""
    if options.price is not None:
        return first_named(table.columns, [options.price])
    return next(
        (name for name in table.columns if is_price(name) and not options.role_of(name)), None
    )


def _unread(table: Table, columns: Columns) -> list[str]:
    return [name for name in table.columns if name not in columns.values()]


def _refuse_a_rival_id(table: Table, columns: Columns, lists: NBest) -> None:
    """In a tracing tool's export, ``id`` is the rating's own, and ``trace_id`` the request's."""
    own = columns["id"]
    for name in (n for n in _unread(table, columns) if ROLE_OF.get(column_key(n)) == "id"):
        one, other = (positions_of(table.texts(each), lists.ids.tolist()) for each in (own, name))
        if len(set(other) - {-1}) >= max(len(set(one) - {-1}), 1) and (one != other).any():
            raise InputError(
                f"{table.name}: the columns {own!r} and {name!r} could each be the id. Name the "
                f"one to use with {option('id')}."
            )


def of_wanted_kind(
    table: Table, columns: Columns, options: Options, account: Account
) -> np.ndarray:
    if options.reward_kind == "":
        columns.pop("kind", None)
    if not options.reward_kind:
        return np.ones(len(table), bool)
    if "kind" not in columns:
        raise InputError(f"{table.name}: no column names the kind of score. Call it 'kind'.")
    kinds = table.strings(columns["kind"]).str.strip_chars()
    is_wanted = (kinds == options.reward_kind).fill_null(False).to_numpy()
    is_wanted = is_wanted | table.blank(columns["kind"])
    account.set_aside["of other kinds"] = int((~is_wanted).sum())
    return is_wanted


def is_rated(table: Table, columns: Columns) -> np.ndarray:
    column = columns.get("reward", columns.get("edit"))
    return np.zeros(len(table), bool) if column is None else ~table.blank(column)


def find_picks(
    candidates: Candidates, columns: Columns, options: Options, is_confirmed: bool = False
) -> dict[str, np.ndarray]:
    """The positions ``chosen``, ``live`` and ``best``, as far as the table gives them."""
    table, pool = candidates.table, candidates.pool
    is_slot = column_key(columns.get("chosen", "")) in _SLOTS and not options.names.get("chosen")
    if "candidate_id" in columns and is_slot:
        if pool.candidate_ids is None and not ("text" in columns and pool.texts):
            raise InputError(
                f"{table.name}: {columns['chosen']!r} may be a place on the page, and the lists "
                f"have no {columns['candidate_id']!r} to join by. Add it to them as "
                f"'candidate_id', or name the column of positions with {option('chosen')}."
            )
        del columns["chosen"]
    if pool.candidate_ids is None:
        columns.pop("candidate_id", None)
    if pool.texts is None and (
        "edit" in columns or ("text" in columns and "chosen" not in columns)
    ):
        raise InputError(
            f"{table.name} gives what was shown as text, but the lists hold no text. Give the "
            "position instead."
        )
    roles: list[str] = [role for role in ("chosen", "live", "best") if role in columns]
    picks = {role: _named_in(candidates, columns[role], role) for role in roles}
    has_text, has_id = "text" in columns and pool.texts is not None, "candidate_id" in columns
    if "chosen" in picks and not (has_text or has_id or is_confirmed):
        candidates.require_a_start({columns[role]: each for role, each in picks.items()})
    chosen = picks.get("chosen", np.full(len(table), -1))
    if is_slot and "chosen" in picks:
        for column in filter(names_a_system, _unread(table, columns)):
            candidates.refuse_other_systems(column, chosen)
    if has_id:
        picks["chosen"] = chosen = candidates.with_id(columns["candidate_id"], chosen)
    if has_text:
        picks["chosen"] = candidates.with_text(columns["text"], chosen, options.skip_unmatched)
    return picks


def _named_in(candidates: Candidates, column: str, role: str) -> np.ndarray:
    try:
        return candidates.named_in(column)
    except InputError as error:
        if role == "chosen":
            raise
        advice = f"If that column means something else, give the empty name for {option(role)}."
        raise InputError(f"{error} {advice}") from None


def _served_picks(
    candidates: Candidates,
    stated: np.ndarray | None,
    served: Showings,
    numbers: np.ndarray,
    may_skip: bool,
) -> np.ndarray:
    """What the service's log says was shown. A rating that says so too must agree."""
    shown = np.full(len(served.lists), -1)
    shown[served.rows["list"].to_numpy()] = served.rows["chosen"].to_numpy()
    shown, lists = shown[numbers], candidates.lists
    stated = shown if stated is None else stated
    differs = (shown < 0) | (stated >= 0) & (stated != shown)
    for row in np.flatnonzero(candidates.needed & differs).tolist():
        place, request = candidates.table.place(row), f"request {lists.ids[row]}"
        if shown[row] < 0:
            raise InputError(f"{place}: by {served.table.name}, {request} showed nothing.")
        both = lists[[row, row]]
        if candidates.pool.texts is None or len(set(both.texts_at([stated[row], shown[row]]))) > 1:
            raise InputError(
                f"{place} rates candidate {stated[row]} of {request}, but by "
                f"{served.table.place(numbers[row])} candidate {shown[row]} was shown."
            )
    return np.where((stated < 0) & may_skip, -1, shown)


def unstated_picks(
    candidates: Candidates,
    picks: dict[str, np.ndarray],
    columns: Columns,
    options: Options,
    account: Account,
) -> np.ndarray:
    """What was shown, where no column says so. A system that does not explore shows its pick."""
    table, lists = candidates.table, candidates.lists
    if not len(table):
        return np.empty(0, np.int64)
    if "propensity" not in columns or table.blank(columns["propensity"]).all():
        if options.names.get("chosen") == "" or (lists.sizes == 1).all():
            return np.zeros(len(table), np.int64)
        # Beside a mere score, a column that we do not know may be the missing one.
        is_sure = lists.live is not None or set(table.columns) <= set(columns.values())
        live = picks.get("best", picks.get("live", live_picks(lists) if is_sure else None))
        if live is not None:
            for column in _unread(table, columns):
                if candidates.names_others(column, live):
                    raise InputError(
                        f"{table.name}: {column!r} names other candidates than the live system's "
                        f"picks. If it says what was shown, name it with {option('chosen')}; "
                        "otherwise remove it."
                    )
            account.notes.append("What was shown is taken to be the live system's pick.")
            return live
    raise InputError(
        f"{table.name} does not say what was shown. {table.describe()} Name the column with "
        f"{option('chosen')} or {option('text')}. If the system always showed its first "
        "candidate, give the empty name for chosen."
    )


def showings(
    candidates: Candidates,
    columns: Columns,
    picks: dict[str, np.ndarray],
    lists: NBest,
    numbers: np.ndarray,
    options: Options,
    account: Account,
) -> Showings:
    """Cast and check the feedback of the rows that showed a candidate."""
    table, unknown = candidates.table, np.full(len(candidates.table), -1)
    chosen = picks["chosen"]
    table = _with_own_values(candidates, columns, chosen.clip(0))
    rated = is_rated(table, columns)
    is_kept = chosen >= 0
    if (is_lost := rated & ~is_kept).any():
        if not (options.skip_unmatched and "text" in columns):
            column = next(
                columns[role] for role in (*SHOWN_ROLES, "best", "live") if role in columns
            )
            table.refuse(is_lost, column, "but the row has a rating")
        account.skipped["with text in no candidate"] = int(is_lost.sum())
    account.unrated += int((~rated).sum())
    if candidates.pool.systems is not None and (price := price_column(table, options)):
        columns = columns | {"price": price}
    account.note_names(columns, bool(options.lower_is_better))
    rated &= is_kept
    rewards, reward_range = np.full(len(table), np.nan), None
    if "edit" in columns and rated.any():
        edits = table.take(rated).texts(columns["edit"])
        rewards[rated] = likeness(candidates.lists[rated], chosen[rated], edits)
        reward_range = options.reward_range or (0, 1)
    elif rated.any():
        rewards[rated], reward_range = read_rewards(
            table.take(rated),
            columns["reward"],
            columns.get("kind"),
            numbers[rated],
            options,
            has_blanks=not rated.all(),
        )
    if "propensity" not in columns and options.names.get("propensity") is None and chosen.any():
        _refuse_unread_propensities(table, columns)
    rows = pl.DataFrame(
        {
            "line": table.lines,
            "list": numbers,
            **{
                role: pl.Series(picks.get(role, unknown)).replace(-1, None)
                for role in ("chosen", "live", "best")
            },
            "reward": rewards,
            "propensity": _propensities(
                table, columns.get("propensity"), candidates.needed & is_kept
            ),
            "pdrop": _drop_rates(table, columns.get("pdrop")),
            "time": times_in(table, columns, options),
            "user": _users(table, columns.get("user")),
            "slot": table.numbers(columns["slot"]) if "slot" in columns else unknown * np.nan,
            "impression": table.frame[columns["impression"]]
            if "impression" in columns
            else unknown * np.nan,
            "price": _prices(table, columns.get("price")),
            "has_copies": candidates.has_copies,
        }
    )
    rows = rows.fill_nan(None).filter(is_kept)
    return Showings(rows, lists, table, reward_range, account, "model" in columns)


def likeness(lists: NBest, chosen: np.ndarray, edits: list[str]) -> list[float]:
    """An edit as a reward: 1 less the share of characters that the user changed."""
    from rapidfuzz.distance import Levenshtein

    pairs = zip(map(normalised, lists.texts_at(chosen)), map(normalised, edits), strict=True)
    return [Levenshtein.normalized_similarity(*pair) for pair in pairs]


def _with_own_values(candidates: Candidates, columns: Columns, chosen: np.ndarray) -> Table:
    """A cell may hold a value for each candidate: in a list, or under their systems."""
    table, systems = candidates.table, candidates.pool.systems

    def own(cell: object, row: int) -> object:
        if isinstance(cell, dict) and systems is not None:
            return cell.get(systems[candidates.starts[row] + chosen[row]], cell)
        is_each = isinstance(cell, list) and len(cell) == candidates.sizes[row]
        return cell[chosen[row]] if isinstance(cell, list) and is_each else cell

    named = (columns[role] for role in ("reward", "edit", "propensity") if role in columns)
    picked = {
        column: series_of([own(cell, row) for row, cell in enumerate(table.values(column))])
        for column in named
        if holds_objects(table, column)
    }
    return with_columns(table, picked)


def _propensities(table: Table, column: str | None, needed: np.ndarray) -> np.ndarray:
    if column is None:
        return np.full(len(table), np.nan)
    values = probabilities(table, column)
    fits, is_blank = (values > 0) & (values <= 1), table.blank(column)
    why = "but the propensity, the probability of what was shown, must lie in (0, 1]"
    table.refuse(needed & ~fits & ~is_blank, column, why)
    if (needed & fits).any():
        why = "but other rows have one. Give 1 where the system did not explore"
        table.refuse(needed & is_blank, column, why)
    return np.where(fits, values, np.nan)


def _refuse_unread_propensities(table: Table, columns: Columns) -> None:
    """Under an unknown name they would be lost, and the log taken for deterministic."""
    for column in filter(_LIKE_A_PROPENSITY.search, _unread(table, columns)):
        values = probabilities(table, column)[~table.blank(column)]
        is_derived = _FROM_A_PROPENSITY.search(column)  # its logarithm, or its inverse
        if len(values) and (is_derived or ((values > 0) & (values <= 1)).all()):
            raise InputError(
                f"{table.name}: the column {column!r} may tell the probability of what was shown. "
                f"Give that as a number in (0, 1], and name its column with "
                f"{option('propensity')}. If the system did not explore, give the empty name."
            )


def _drop_rates(table: Table, column: str | None) -> np.ndarray:
    if column is None:
        return np.full(len(table), np.nan)
    rates = probabilities(table, column)
    why = "but the probability of dropping a row that was kept must lie in [0, 1)"
    table.refuse(~((rates >= 0) & (rates < 1) | table.blank(column)), column, why)
    return rates


def _prices(table: Table, column: str | None) -> np.ndarray:
    if column is None:
        return np.full(len(table), np.nan)
    bare = with_columns(table, {column: table.strings(column).str.strip_chars(" $€£¥")})
    prices = bare.numbers(column, strict=False)
    why = "but must be a price. To do without, give the empty name for price= (--price-column)"
    table.refuse(~((prices >= 0) & (prices < np.inf) | bare.blank(column)), column, why)
    return prices


def times_in(table: Table, columns: Columns, options: Options) -> np.ndarray:
    """In seconds, and NaN where there is none."""
    column, is_named = columns.get("time"), options.names.get("time")
    if column is None:
        return np.full(len(table), np.nan)
    advice = f"To do without times, give the empty name for {option('time')}."
    try:
        times = table.times(column)
    except InputError as error:
        raise InputError(f"{error} {advice}") from None
    known = times[np.isfinite(times)]
    if not is_named and len(known) and (known == known.clip(*_DAY_NUMBERS)).all():
        if column_key(column) == "time":  # the others are names of dates
            raise InputError(
                f"{table.name}: {column!r} may hold a spreadsheet's day numbers. If so, call it "
                f"date; if they are seconds, name the column. {advice}"
            )
        times = ((times - _DAY_OF_1970) * 86_400).round(3)
    times[np.isinf(times)] = np.nan
    while (is_finer := abs(times) > 1e11).any():  # milliseconds, or finer
        times[is_finer] /= 1000
    return times


def _users(table: Table, column: str | None) -> pl.Series:
    if column is None:
        return pl.Series([None] * len(table), dtype=pl.String)
    return table.strings(column).str.strip_chars().set(pl.Series(table.blank(column)), None)
