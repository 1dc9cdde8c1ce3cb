"""Bring a log of ranked lists, in any of its shapes, to a row for each candidate that was shown.

The candidates and the clicks may be in the table of pages, or each in a table of its own.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from skcfl.column_roles import first_named
from skcfl.data.kernels import row_numbers
from skcfl.data.nbest import NBest, flat_offsets, storage, view_of
from skcfl.exceptions import InputError
from skcfl.io.feedback.account import Account
from skcfl.io.feedback.columns import Options, find_columns, option, with_columns
from skcfl.io.feedback.joining import (
    SHOWN_ROLES,
    Showings,
    find_picks,
    join_ratings,
    of_wanted_kind,
)
from skcfl.io.feedback.matching import Candidates
from skcfl.io.feedback.page_layout import (
    ID_LISTS,
    PLACES,
    SLOTS,
    Layout,
    clicks_in,
    entries_of,
    has_misses,
    inner_slot,
    is_click,
)
from skcfl.io.feedback.ratings import numbers_with_units
from skcfl.io.feedback.requests import candidates_key, candidates_keys, nested_lists
from skcfl.io.nbest.from_table import lists_from_table
from skcfl.io.table import Table
from skcfl.io.table.table import cell_text, series_of
from skcfl.log_checks import ENOUGH_ROWS

_OF_A_ROW = ("propensity", "time", "user")


def read_pages(
    table: Table, lists: NBest | None, clicks: Table | None, options: Options
) -> Showings:
    """Without ``lists`` the table holds the candidates too. ``clicks`` replace its own."""
    inner = candidates_keys(table, key) if (key := candidates_key(table)) else []
    options.require_names([*table.columns, *inner, *(clicks.columns if clicks else ())], table.name)
    layout, own = Layout.of(table, options), None
    is_by_query, has_slots = layout.impression is None and not layout.order, not layout.order
    table = _with_impressions(table, layout)
    if lists is None:
        own, table, layout = _own_lists(table, layout, options)
        lists = view_of(replace(storage(own)[0], ids=np.arange(len(own))))
        options = replace(options, first_id=0)
    if layout.order:
        table, layout = _unrolled(table, layout, options)
    for_pages = options if clicks is None else replace(options, reward_kind=None)
    found = _joined(table, layout, lists, for_pages, has_clicks=clicks is None)
    found = found if own is None else replace(found, lists=own)
    found = (
        found if clicks is None else _with_clicks(found, clicks, options, is_by_query, has_slots)
    )

    pages = found.rows.group_by("list", "impression").agg(pl.len(), pl.max("reward"))
    if len(pages) >= ENOUGH_ROWS and (pages["reward"] > 0).all():
        if options.check and (found.rows["propensity"] < 1).any():
            raise InputError(
                f"{table.name}: every impression has a click. Log those without one too, or the "
                "propensities do not hold. If there were none, pass check=False (--no-check)."
            )
        found.account.notes.append("Only impressions with a click are counted.")
    found.account.pages = len(pages)
    return found


def _with_impressions(table: Table, layout: Layout) -> Table:
    """With a column impression. Without one, an id is shown once, or each record is one showing."""
    if layout.impression:
        labels = table.ids(layout.impression)
    elif layout.id and (layout.slot or table.strings(layout.id).is_unique().all()):
        labels = table.ids(layout.id)
    elif layout.slot:
        raise InputError(f"{table.name}: no column has the id. Name it with {option('id')}.")
    else:
        labels = table.lines
    return with_columns(
        table, {"impression": pl.Series(labels.tolist())}, [layout.impression or ""]
    )


def _own_lists(table: Table, layout: Layout, options: Options) -> tuple[NBest, Table, Layout]:
    """A list for each impression, and the pages with the list's number as their id."""
    list_id, key = layout.id or "impression", candidates_key(table)
    slot = layout.slot or inner_slot(table, options) or ""
    keys = table.columns if key is None else candidates_keys(table, key)
    clicks = layout.reward if key is None else first_named(keys, _click_names(keys, options))
    carried = [n for n in keys if options.role_of(n) in _OF_A_ROW or n in (slot, clicks)]
    if key is not None:
        table = table.take(np.array([cell not in (None, []) for cell in table.values(key)], bool))
        bare = with_columns(table, {}, ["impression"])
        lists, rows, _ = nested_lists(bare, key, layout.id, carried, None, options)
        lists = lists if layout.id else view_of(replace(storage(lists)[0], ids=table.ids(list_id)))
        table = with_columns(
            table, {"id": pl.Series(np.arange(len(table)))}, [key, layout.id or ""]
        )
        if layout.order:
            return lists, table, layout._replace(id="id")
        table = table.take(np.repeat(np.arange(len(table)), lists.sizes))
        table = with_columns(table, {name: rows.frame[name] for name in carried})
    elif layout.order:
        raise InputError(f"{table.name} has no candidates. Give the file of lists before it.")
    else:
        pages = pl.DataFrame({"a": table.strings(list_id), "b": table.frame["impression"]})
        numbers = pages.with_row_index().select(pl.min("index").over("a", "b"))["index"]
        others = list(dict.fromkeys([*carried, list_id, "impression"]))
        table = with_columns(table, {"page number": numbers})
        lists, rows = lists_from_table(table, others, options.allow_missing, {"id": "page number"})
        lists = view_of(replace(storage(lists)[0], ids=rows.ids(list_id)[flat_offsets(lists)[:-1]]))
        table = replace(rows, frame=rows.frame.select(*carried, "impression"))
    places = {"id": np.repeat(np.arange(len(lists)), lists.sizes)}
    places["chosen"] = row_numbers(0 * lists.sizes, lists.sizes)
    table = with_columns(table, {name: pl.Series(cells) for name, cells in places.items()})
    return lists, table, Layout("id", "impression", clicks, slot)


def _click_names(keys: list[str], options: Options) -> list[str]:
    return [options.names.get("reward") or "", *filter(is_click, keys), "reward"]


def _unrolled(table: Table, layout: Layout, options: Options) -> tuple[Table, Layout]:
    """A row for each entry of a record's order. A record may come once for each of its clicks."""
    order = layout.order or ""
    shown = [entries_of(cell) for cell in table.values(order)]
    sizes = np.array([len(page) for page in shown])
    keys = zip(table.texts(layout.id or "impression"), table.texts("impression"), strict=True)
    first_of: dict[tuple[str, str], int] = {}
    firsts = np.array([first_of.setdefault(key, row) for row, key in enumerate(keys)])
    why = "but the impression showed something else above"
    differs = [page != shown[first] for page, first in zip(shown, firsts, strict=True)]
    table.refuse(np.array(differs), order, why)

    by_slot, dropped = {order: shown}, []
    for name in table.columns:
        if options.role_of(name) in ("propensity", "best"):
            by_slot[name] = cells = [entries_of(cell) for cell in table.values(name)]
            why = f"but must have a value for each entry of {order}"
            table.refuse(sizes != [len(cell) for cell in cells], name, why)
        elif options.role_of(name) in ("candidate_id", "live") and name != order:
            dropped.append(name)
    ids = next((name for name in dropped if options.role_of(name) == "candidate_id"), None)
    if ids or layout.reward:
        layout = layout._replace(reward=layout.reward or "clicked")
        by_slot[layout.reward or ""] = _clicks_by_slot(table, layout, ids, shown, firsts)
    kept = np.unique(firsts)
    columns = {
        n: series_of([e for row in kept for e in cells[row]]) for n, cells in by_slot.items()
    }
    columns["slot"] = pl.Series(row_numbers(0 * kept, sizes[kept]))
    if first_named([order], ID_LISTS):
        columns["candidate_id"] = columns.pop(order)
        dropped.append(order)
        layout = layout._replace(order=None)
    table = with_columns(table.take(np.repeat(kept, sizes[kept])), columns, dropped)
    return table, layout._replace(slot="slot")


def _clicks_by_slot(
    table: Table, layout: Layout, ids: str | None, shown: list[list[Any]], firsts: np.ndarray
) -> list[list[Any]]:
    """From a value for each slot, or from the ids of what was clicked."""
    column = ids or layout.reward or ""
    cells = [entries_of(cell) for cell in table.values(column)]
    is_off = np.array([len(cell) != len(page) for cell, page in zip(cells, shown, strict=True)])
    if not (ids or is_off.any()):
        return cells if len(set(firsts)) == len(cells) else _most(table, column, cells, firsts)
    is_flag = set(table.texts(column)) <= {"", "0", "1"}
    if not ids and (is_flag or not is_click(column)):
        why = f"but must be a list, with a value for each entry of {layout.order}"
        table.refuse(is_off, column, why)
    values = clicks_in(table, layout.reward if ids and layout.reward in table.columns else None)
    rewards = [[0.0] * len(page) for page in shown]
    for row, (cell, first) in enumerate(zip(cells, firsts, strict=True)):
        slot_of = {cell_text(entry): slot for slot, entry in enumerate(shown[row])}
        for name in map(cell_text, cell):
            if name not in slot_of:
                raise table.error(row, f"{column} has {name!r}, which is not in {layout.order}")
            rewards[first][slot_of[name]] = max(rewards[first][slot_of[name]], values[row])
    return rewards


def _most(table: Table, column: str, cells: list[list[Any]], firsts: np.ndarray) -> list[list[Any]]:
    """Each impression's first record gets the clicks of all its records."""
    sizes = np.array([len(cell) for cell in cells])
    flat = table.take(np.repeat(np.arange(len(table)), sizes))
    flat = with_columns(flat, {column: series_of([each for cell in cells for each in cell])})
    pages = np.split(clicks_in(flat, column), sizes.cumsum()[:-1])
    for row, first in enumerate(firsts):
        pages[first] = np.maximum(pages[first], pages[row])
    return [page.tolist() for page in pages]


def _joined(
    table: Table, layout: Layout, lists: NBest, options: Options, has_clicks: bool
) -> Showings:
    """The table has a row for each candidate. One that was not shown has no slot."""
    assert layout.slot
    list_id, reward = layout.id or "impression", layout.reward or "reward"
    slots = table.numbers(layout.slot)
    is_shown = ~np.isnan(slots)
    rewards = clicks_in(table, layout.reward) if has_clicks else np.zeros(len(table))
    if rewards[is_shown].all():
        raise InputError(
            f"{table.name} has no row for a candidate that was shown and not clicked. Give those "
            f"a row too, with 0 under clicked ({option('reward')}). Or give the order shown: as "
            "a list of ids under shown, or in a file of its own before the clicks."
        )
    table.refuse(~is_shown & (rewards > 0), layout.slot, "but the row has a click")
    if has_clicks and (rewards[is_shown & ~table.blank(reward)] == 0).any():
        why = "but other rows say 0. Write 0 for no click, or leave the impression out"
        table.refuse(is_shown & table.blank(reward), reward, why)
    added = {"id": table.frame[list_id]} if layout.id is None else {}
    table = with_columns(table, {reward: pl.Series(rewards), **added}).take(is_shown)

    places = table.frame.select("impression", id=table.strings(list_id), slot=slots[is_shown])
    why = (
        "for the second time in one impression. Name the column that tells impressions apart "
        f"with {option('impression')}. If each row was shown alone, give an empty {option('slot')}"
    )
    table.refuse(~places.to_struct().is_first_distinct(), layout.slot, why)
    if places["slot"].n_unique() > 1 and places["impression"].is_unique().all():
        raise InputError(
            f"{table.name}: each row is an impression of its own, though the slots differ. Name "
            f"the column that the rows of one page share with {option('impression')}. If each row "
            f"was shown alone, give an empty {option('slot')}."
        )
    names = options.names_in(table) | {"slot": layout.slot, "impression": "impression"}
    names |= {"id": layout.id or "id", "reward": reward, "live": "", "edit": ""}
    if names.get("chosen") == "":
        order = places.select(pl.col("slot").rank("ordinal").over("id", "impression") - 1)
        table, names["chosen"] = with_columns(table, {"chosen": order["slot"]}), "chosen"
    elif layout.order:
        names["chosen"] = layout.order
    elif find_columns(table, names).keys().isdisjoint(SHOWN_ROLES):
        raise InputError(
            f"{table.name} does not say which candidate stood in each {layout.slot}. Give its id "
            "as doc_id, here and in the lists. If the lists are in the order shown, give an empty "
            f"{option('chosen')}."
        )
    return join_ratings(table, lists, replace(options, names=names))


def _only_clicks(table: Table, layout: Layout, options: Options, account: Account) -> Table:
    """Without a column of clicks each row is one, so no other column may say otherwise."""
    kind = next((name for name in table.columns if options.role_of(name) == "kind"), None)
    table = table.take(of_wanted_kind(table, {"kind": kind} if kind else {}, options, account))
    if layout.reward:
        return table
    if kind and options.reward_kind is None and table.strings(kind).n_unique() > 1:
        raise InputError(
            f"{table.name}: {kind!r} has several kinds of row. Say which is a click with "
            "reward_kind= (--reward-kind), or give the empty name if all are."
        )
    for name in (n for n in table.columns if not options.role_of(n) and n not in layout):
        flags = set(numbers_with_units(table, name)[0][~table.blank(name)])
        is_place = first_named([name], [*SLOTS, *PLACES])
        if flags == {0, 1} and not is_place and options.names.get("reward") is None:
            raise InputError(
                f"{table.name}: {name!r} may say whether a row was clicked. Name it with "
                f"{option('reward')}, or give the empty name if each row is a click."
            )
    return table


def _with_clicks(
    found: Showings, table: Table, options: Options, is_by_query: bool, has_slots: bool
) -> Showings:
    """Join a table of clicks. ``is_by_query``: each list has one page, for all its impressions."""
    layout, rows = Layout.of(table, options), found.rows
    table = _only_clicks(table, layout, options, found.account)
    if (key := layout.impression or layout.id) is None:
        raise InputError(
            f"{table.name}: no column says which impression a click is from. {table.describe()} "
            f"Name it with {option('impression')}."
        )
    rows = rows.with_columns(
        pl.col("impression").cast(pl.String),
        id=pl.Series(found.lists.ids.astype(str))[rows["list"]],
    )
    clicks = pl.DataFrame({"impression": table.ids(key).astype(str)})
    # Where the impression says enough, a bare id may be the click's own.
    is_shared = len(rows.unique(["impression", "list"])) > rows["impression"].n_unique()
    if layout.impression and layout.id and (is_by_query or is_shared):
        clicks = clicks.with_columns(id=table.ids(layout.id).astype(str))
        if is_by_query:
            each = clicks.unique(maintain_order=True)
            rows = each.join(rows.drop("impression"), "id", maintain_order="left_right")
    pages = rows.unique(["impression", "list"], maintain_order=True).select(*clicks.columns, "list")
    if len(pages.unique(clicks.columns)) < len(pages):
        raise InputError(f"{table.name}: {key} stands for several impressions. Give each its own.")
    clicks = clicks.join(pages, clicks.columns, "left", maintain_order="left")
    if n_lost := clicks["list"].null_count():
        found.account.notes.append(f"{table.name}: {n_lost:,} row(s) are of other impressions.")
    table, clicks = table.take(clicks["list"].is_not_null().to_numpy()), clicks.drop_nulls("list")
    if not len(table):
        raise InputError(f"{table.name}: no {key} is among those of {found.table.name}.")

    slot = first_named(table.columns, [options.names.get("slot") or "", *SLOTS, *PLACES])
    names = options.names_in(table) | {"id": "", "reward": "", "slot": slot, "live": "", "best": ""}
    columns = find_columns(table, names)
    if not columns.keys().isdisjoint(SHOWN_ROLES):
        lists = found.lists[clicks["list"].to_numpy()]
        candidates = Candidates(table, lists, np.ones(len(table), bool), options.first_position)
        by, place = "chosen", find_picks(candidates, columns, options).get("chosen")
    else:
        by, place = "slot", table.numbers(slot) if slot and has_slots else None
    if place is None:
        raise InputError(f"{table.name} does not say what was clicked. Give its id as doc_id.")
    on = ["list", "impression", by]
    clicks = clicks.with_columns(pl.Series(by, place), reward=clicks_in(table, layout.reward))
    lost = clicks.with_row_index().join(rows, on, "anti")
    if len(lost):
        raise table.error(min(lost["index"]), "this impression did not show that candidate")
    clicks = clicks.group_by(on).agg(pl.max("reward"))
    # A table that has the misses too says how long each page was.
    rows = rows.drop("reward").join(
        clicks, on, "inner" if has_misses(table, options) else "left", maintain_order="left"
    )
    rows = rows.with_columns(pl.col("reward").fill_null(0))
    return replace(found, rows=rows[found.rows.columns], reward_range=options.reward_range)
