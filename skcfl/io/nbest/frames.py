"""Lists from data frames, and lists and logs as data frames that read back."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from skcfl.data.intake import checked_names
from skcfl.data.log import Rows
from skcfl.data.nbest import NBest, flat_pool, rows_at, storage
from skcfl.exceptions import InputError
from skcfl.io.nbest.blocks import candidates, is_packed, row_columns
from skcfl.io.nbest.from_table import lists_from_table
from skcfl.io.nbest.gaps import with_zeros_written
from skcfl.io.table.reading import frame_table


def from_frame(
    frame: Any, given: Mapping[str, Any], features: Sequence[str] | None, allow_missing: bool
) -> NBest:
    given = {role: str(column) for role, column in given.items() if column is not None}
    if features is not None:
        features = [features] if isinstance(features, str) else features
        features = checked_names(features, len(features))
    return lists_from_table(frame_table(frame), (), allow_missing, given, features)[0]


def to_frame(lists: NBest, library: str) -> Any:
    if library not in ("pandas", "polars", "pyarrow"):
        raise InputError(f'library must be "pandas", "polars" or "pyarrow", but is {library!r}.')
    try:
        module = import_module(library)
    except ImportError:
        raise InputError(f"{library} is not installed. Install it, or name another.") from None
    columns = _feedback(lists) if isinstance(lists, Rows) else _candidates(lists, library)
    return module.table(columns) if library == "pyarrow" else module.DataFrame(columns)


def _candidates(lists: NBest, library: str) -> dict[str, Any]:
    pool = flat_pool(lists[np.sort(np.unique(storage(lists)[1], return_index=True)[1])])
    columns, names = row_columns(pool), pool.feature_names
    if not is_packed(pool):
        return columns | dict(zip(names, pool.features.T, strict=True))
    rows: list[Any] = [row.named(names) for row in candidates(with_zeros_written(pool))]
    if library != "pandas":  # the others would make one struct with a field for every feature
        rows = [[{"key": key, "value": value} for key, value in row.items()] for row in rows]
    return columns | {"features": rows}


def _feedback(logs: Any) -> dict[str, Any]:
    (pool, index), shown = storage(logs), rows_at(logs, logs.chosen)
    parts = (
        ("source", pool.sources, index),
        ("candidate_id", pool.candidate_ids, shown),
        ("system", pool.systems, shown),
        ("text", pool.texts, shown),
    )
    strings = {name: list(column.take(at)) for name, column, at in parts if column is not None}
    own = {name: getattr(logs, name) for name in logs._COLUMNS if not name.startswith("_")}
    own = {name: values.tolist() for name, values in own.items() if values is not None}
    return {"id": pool.ids[index].tolist()} | strings | own
