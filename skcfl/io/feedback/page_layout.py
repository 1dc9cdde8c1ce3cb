"""Tell whether a table is a log of ranked lists, and which columns make up its pages."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from skcfl.column_roles import column_key, first_named
from skcfl.io.feedback.columns import Options
from skcfl.io.feedback.ratings import numbers_with_units
from skcfl.io.feedback.requests import candidates_key, candidates_keys
from skcfl.io.table import Table

SLOTS = ("slot", "slot_index", "slot_number", "slot_position", "display_position", "page_position")
PLACES = ("position", "pos", "rank")  # which may as well be positions in a list
ID_LISTS = ("shown_ids", "shown_docs", "shown_doc_ids", "doc_ids", "item_ids")
_ORDERS = ("shown", "chosen", *ID_LISTS, "ranking", "results", "order")
_IMPRESSIONS = ("impression", "impression_id", "search_id", "serp_id", "page_view_id")
_QUERIES, _REQUESTS = ("qid", "query_id", "list_id"), ("request_id", "trace_id", "id")
_CLICKS: tuple[str, ...] = ("clicks", "clicked_ids", "clicked_docs", "clicked_id", "clicked_doc")
_CLICKS += ("clicked_doc_id", "is_clicked", "was_clicked", "is_click", "has_click", "click_bool")


class Layout(NamedTuple):
    """Column names. Pages are rows that each have a ``slot``, or records with an ``order``."""

    id: str | None
    impression: str | None
    reward: str | None
    slot: str | None = None
    order: str | None = None

    @classmethod
    def of(cls, table: Table, options: Options) -> "Layout":
        def named(role: str, usual: Iterable[str], but: str | None = None) -> str | None:
            name, free = options.names.get(role), [each for each in table.columns if each != but]
            return None if name == "" else first_named(free, [name or "", *usual])

        def of_role(role: str) -> list[str]:
            return [name for name in table.columns if options.role_of(name) == role]

        query = named("id", _QUERIES)
        impression = named("impression", _IMPRESSIONS + _REQUESTS * bool(query), but=query)
        rewards = sorted([*of_role("reward"), *_CLICKS], key=lambda name: not is_click(name))
        list_id = query or named("id", of_role("id"), but=impression)
        layout = cls(list_id, impression, named("reward", rewards))
        if options.names.get("slot") == "" or not len(table):
            return layout
        is_named = bool(options.names.get("impression") or first_named(table.columns, _IMPRESSIONS))
        if (order := named("chosen", _ORDERS)) and _holds_lists(table, order, is_named):
            return layout._replace(order=order)
        slot = named("slot", SLOTS)
        if slot and (impression or options.names.get("slot")):
            return layout._replace(slot=slot)
        clicks_on_ids = is_click(layout.reward) and of_role("candidate_id")
        if not (slot or options.names.get("chosen")) and (is_named or clicks_on_ids):
            slot = named("slot", PLACES)
        if not (slot and (key := impression or list_id)) or None in table.sample(slot):
            return layout
        return layout._replace(slot=slot) if table.strings(key).is_duplicated().any() else layout


def holds_pages(table: Table | None, options: Options) -> bool:
    if table is None:
        return False
    layout = Layout.of(table, options)
    return bool(layout.slot or layout.order or inner_slot(table, options))


def has_misses(table: Table | None, options: Options) -> bool:
    """Whether it has whole pages with their clicks, and not just the rows that were clicked."""
    if table is None or not holds_pages(table, options):
        return False
    layout = Layout.of(table, options)
    if layout.slot:
        return bool(layout.reward) and not clicks_in(table, layout.reward).all()
    return not layout.order or any(
        name == layout.reward or options.role_of(name) == "candidate_id" for name in table.columns
    )


def inner_slot(table: Table, options: Options) -> str | None:
    """The key under which the candidates of a record have their slots."""
    if (key := candidates_key(table)) is None or (name := options.names.get("slot")) == "":
        return None
    return first_named(candidates_keys(table, key), [name or "", *SLOTS])


def is_click(name: str | None) -> bool:
    return "click" in column_key(name or "")


def clicks_in(table: Table, column: str | None) -> np.ndarray:
    """A blank is no click. Without a column, each row is a click."""
    if column is None:
        return np.ones(len(table))
    values, is_blank = numbers_with_units(table, column)[0], table.blank(column)
    why = "but must be 0 or false for no click, and 1, true or a greater number for a click"
    table.refuse(~is_blank & ~(values >= 0), column, why)
    return np.where(is_blank, 0, values)


def entries_of(cell: Any) -> list[Any]:
    """A list, also from JSON in a cell or from names with separators between them."""
    if isinstance(cell, str):
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(cell), list):
                return parsed
        return re.findall(r"""[^\s,;|\[\]'"]+""", cell)
    return cell if isinstance(cell, list) else [] if cell is None else [cell]


def _holds_lists(table: Table, column: str, has_impressions: bool) -> bool:
    """Without impressions, a text under ``shown`` is one output, though it has words."""
    cells = table.take(np.arange(min(len(table), 100))).values(column)
    lists, is_typed = list(map(entries_of, cells)), any(isinstance(cell, list) for cell in cells)
    if candidates_key(table) == column or any(isinstance(e, dict | list) for c in lists for e in c):
        return False
    may_split = has_impressions or first_named([column], ID_LISTS)
    return bool((is_typed or may_split) and max(map(len, lists)) > 1) or (
        is_typed and has_impressions
    )
