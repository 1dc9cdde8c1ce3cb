"""Read what a policy is to choose from, where it needs the live pick, context or only prompts."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skcfl.column_roles import column_key, first_named
from skcfl.data.nbest import NBest, with_live
from skcfl.exceptions import InputError
from skcfl.io.feedback.calls import MODEL_NAMES, call_lists, model_column, prompt_column
from skcfl.io.feedback.columns import Options
from skcfl.io.feedback.context import lists_with_context, with_context
from skcfl.io.feedback.requests import is_request_log, served_lists
from skcfl.io.feedback.sources import first_rows, open_table
from skcfl.io.nbest.formats.layouts import LIST_KEYS
from skcfl.io.table import Table


def lists_to_serve(
    path: str, options: Options, systems: Sequence[str], needs_pick: bool, is_router: bool
) -> NBest | None:
    """None if `read_nbest` will do. A router needs nothing of its ``systems`` but their names."""
    is_pipe = not (Path(path).is_file() or Path(path).is_dir())
    if (is_router or options.context) and (is_pipe or first_rows(path, options) is not None):
        table = open_table(path, options)
        if is_router and _holds_prompts(table, options):
            return _offered(systems, table, options, needs_pick)
        if is_request_log(table, options, or_live=False):
            return served_lists(table, options)
        return lists_with_context(table, options)
    is_log = needs_pick and is_request_log(path, options, or_live=False)
    return served_lists(path, options) if is_log else None


def _holds_prompts(table: Table, options: Options) -> bool:
    """Whether it has a row for each request, and no candidates. A log of calls is such a table."""
    keys = set(map(column_key, table.columns))
    if first_named(table.columns, MODEL_NAMES):
        return keys.isdisjoint(LIST_KEYS) and model_column(table, options) is not None
    return keys.isdisjoint(LIST_KEYS)


def _offered(systems: Sequence[str], table: Table, options: Options, needs_live: bool) -> NBest:
    """Offer these systems to each row's prompt. A column ``live``, or the model called, is live."""
    pick = first_named(table.columns, ["live", *MODEL_NAMES])
    if pick and first_named([pick], MODEL_NAMES):  # an export has other rows than calls
        table = table.take(~table.blank(pick))
    if prompt_column(table, options) is None and not options.context:
        raise InputError(
            f"{table.name}: found no column for the prompt. {table.describe()} Name it with "
            "--prompt-column."
        )
    picks = [name.strip() for name in table.texts(pick)] if pick and needs_live else []
    systems = sorted({*systems, *picks} - {""})
    lists = call_lists(table, systems, np.ones((len(table), len(systems)), bool), options)
    if pick and picks:
        table.refuse(table.blank(pick), pick, "but must name the live router's pick")
        lists = with_live(lists, np.searchsorted(systems, picks))
    return with_context(lists, table, np.arange(len(table)), options.context)
