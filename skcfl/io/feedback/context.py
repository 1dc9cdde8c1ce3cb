"""Read the columns that a user names as facts about the request."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from skcfl.column_roles import column_key, first_named
from skcfl.data.intake import as_contexts
from skcfl.data.kernels import is_sparse
from skcfl.data.nbest import NBest, flat_pool, view_of
from skcfl.exceptions import InputError, some_of
from skcfl.features.context import requests_of
from skcfl.features.spread import n_lists_varying
from skcfl.io.feedback.columns import Options, id_column
from skcfl.io.nbest.from_table import lists_from_table
from skcfl.io.table import Table, positions_of
from skcfl.linear.columns import with_only

_NO_FACT = "but differs between the candidates of a list, so it is no fact about the request"


def with_context(lists: NBest, table: Table, rows: np.ndarray, names: Sequence[str]) -> NBest:
    """The lists with more context. ``rows`` has each list's row of the table, or -1."""
    if not names:
        return lists
    pool = flat_pool(lists)
    requests = requests_of(pool)
    for name in names:
        if (column := first_named(table.columns, [name])) is None:
            raise InputError(f"{table.name}: there is no context {name!r}. {table.describe()}")
        cells, numbers = table.values(column), table.numbers(column, strict=False)
        is_nested = np.array([isinstance(cell, dict | list) for cell in cells])
        table.refuse(is_nested, column, "but context must be a number, a flag or a category")
        words = np.array(table.texts(column), object)
        words[table.blank(column)] = None
        facts = [*np.where(np.isnan(numbers), words, numbers.astype(object)), None]
        for request, row in zip(requests, rows, strict=True):
            request[name] = facts[row]
    lists = view_of(replace(pool, contexts=as_contexts(requests, len(pool))))
    keys = set(map(column_key, names))
    is_context = np.array([column_key(name) in keys for name in pool.feature_names], bool)
    if varying := list(
        compress(
            pool.feature_names, is_context & (n_lists_varying(pool.features, pool.offsets) > 0)
        )
    ):
        raise InputError(f"{some_of(varying)} is named as context, {_NO_FACT}.")
    return with_only(lists, ~is_context)


def lists_with_context(table: Table, options: Options) -> NBest:
    """The lists in a table, with as much of the context as it has."""
    columns = [column for column in table.columns if first_named([column], options.context)]
    lists, own = (
        lists_from_table(table, columns, options.allow_missing)[0],
        id_column(table, options),
    )
    if not columns:
        return lists
    rows = np.arange(len(lists)) if own is None else positions_of(lists.ids, table.ids(own))
    for column in columns if own else ():
        cells = table.strings(column)
        last = cells.gather(positions_of(table.texts(own or ""), table.texts(own or "")))
        table.refuse(cells.ne_missing(last), column, _NO_FACT)
    return with_context(
        lists, table, rows, [n for n in options.context if first_named(columns, [n])]
    )


def features_as_context(lists: NBest, names: Sequence[str]) -> NBest:
    """For lists that come from no table."""
    if not (names := [name for name in names if name in lists.feature_names]):
        return lists
    pool = flat_pool(lists)
    values = pool.features[pool.offsets[:-1]][:, list(map(pool.feature_names.index, names))]
    frame = pl.DataFrame(values.toarray() if is_sparse(values) else values, names, orient="row")
    rows = np.arange(len(pool))
    return with_context(lists, Table("the lists", frame, rows), rows, names)
