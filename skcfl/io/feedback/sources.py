"""Open a table of feedback: all of it, or the first rows, which tell what it holds."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from warnings import catch_warnings

from skcfl.column_roles import KNOWN_KEYS
from skcfl.exceptions import InputError
from skcfl.io.feedback.columns import USUAL_NAMES, Options, unwrapped
from skcfl.io.feedback.exports import as_calls
from skcfl.io.files.json_text import is_json
from skcfl.io.files.streams import WORKBOOK_STARTS, open_input, peek
from skcfl.io.files.text import Text, head_text
from skcfl.io.table import Table, read_table
from skcfl.io.table.reading import folder_blocks, table_blocks


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def open_table(source: Any, options: Options, known: Iterable[str] = ()) -> Table:
    """A file, a data frame or a sequence of dicts."""
    if isinstance(source, Table):
        return source
    if not isinstance(source, list | tuple):
        table = read_table(source, _header_names(options, known), options.encoding)
    elif all(isinstance(each, Mapping) for each in source):
        table = Table.from_rows("the records", enumerate(source), "record")
    else:
        raise InputError("Expected a path, a data frame or dicts. merge_logs joins several logs.")
    return unwrapped(as_calls(table), options)


def head_of(source: Any, options: Options) -> Table | None:
    """The first rows of a file, or all of a table in memory."""
    return first_rows(source, options) if is_path(source) else open_table(source, options)


def first_rows(path: Any, options: Options, known: Iterable[str] = ()) -> Table | None:
    """None for a pipe, which can be read only once, and for a file that is no table."""
    try:
        if Path(path).is_dir():
            return unwrapped(as_calls(next(folder_blocks(Path(path)))), options)
        if not Path(path).is_file():
            return None
        with catch_warnings(action="ignore"), open_input(path) as stream:
            head, stream = peek(stream, 1 << 16)
            kind = "json" if is_json(head_text(head)) else "csv"
            if head.startswith((b"PAR1", *WORKBOOK_STARTS)):
                kind = "parquet" if head.startswith(b"PAR1") else "xlsx"
            file = Text(stream, str(path), options.encoding)
            table = next(table_blocks(file, kind, _header_names(options, known)), None)
        return None if table is None else unwrapped(as_calls(table), options)
    except InputError:
        return None  # whichever reader gets the file says what is wrong with it


def _header_names(options: Options, known: Iterable[str]) -> list[str]:
    usual = " ".join(USUAL_NAMES.values()).split()
    return [*usual, *filter(None, options.names.values()), *KNOWN_KEYS, *known]
