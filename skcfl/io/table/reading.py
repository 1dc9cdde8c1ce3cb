"""Recognise what kind of table a file or an object is, and read it."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from skcfl.exceptions import InputError
from skcfl.io.files.json_text import is_json, json_records
from skcfl.io.files.streams import WORKBOOK_STARTS, display_name, open_input, peek, seekable
from skcfl.io.files.text import Text, head_text
from skcfl.io.table.delimited import column_names, delimited_blocks
from skcfl.io.table.table import Table, series_of
from skcfl.io.table.workbook import workbook_table

PARQUET_BLOCK_ROWS = 1 << 15
JSON_BLOCK_RECORDS = 1 << 11
# With one of these keys, a lone JSON object is a row.
_HOLD_MANY = ("candidates", "resourceSpans", "resourceLogs")


def read_table(source: Any, known: Collection[str] = (), encoding: str | None = None) -> Table:
    """Read CSV, TSV, JSON, Parquet or .xlsx, compressed or not, or a data frame.

    ``known`` holds names that columns may have: they tell the header from a title above it.
    """
    if not isinstance(source, str | os.PathLike):
        return frame_table(source)
    if Path(source).is_dir():
        return _joined(folder_blocks(Path(source)))
    with open_input(source) as stream:
        head, stream = peek(stream, 1 << 16)
        file = Text(stream, display_name(source), encoding)
        if head.startswith((b"PAR1", *WORKBOOK_STARTS)):
            return _joined(table_blocks(file, "parquet" if head[:4] == b"PAR1" else "xlsx", known))
        if not head_text(head).strip() and len(head) < 1 << 16:
            raise InputError(f"{file.name} is empty.")
        if is_json(head_text(head)):
            return _json_table(file.csv_lines(), file.name)
        return _joined(table_blocks(file, "csv", known))


def table_blocks(file: Text, kind: str, known: Collection[str]) -> Iterator[Table]:
    """A file's rows in blocks of bounded size. In JSON, each has the columns of its own records."""
    if kind == "csv":
        yield from delimited_blocks(file.csv_lines(), file.name, known)
    elif kind == "xlsx":
        yield workbook_table(file.stream, file.name, known)
    elif kind == "parquet":
        with seekable(file.stream) as copy:
            yield from _scanned(copy, file.name)
    else:
        unit, records = _unpaged(*json_records(file.lines(), file.name))
        while block := list(islice(records, JSON_BLOCK_RECORDS)):
            yield Table.from_rows(file.name, block, unit)


def frame_table(frame: Any) -> Table:
    return _typed_table(_as_polars(frame), "the data frame")


def _joined(blocks: Iterable[Table]) -> Table:
    blocks = list(blocks)
    frame = pl.concat([block.frame for block in blocks])
    return replace(blocks[0], frame=frame, lines=np.concatenate([b.lines for b in blocks]))


def _json_table(lines: Iterable[str], name: str) -> Table:
    unit, numbered = _unpaged(*json_records(enumerate(lines, 1), name))
    rows = [(n, row) for n, row in numbered if any(cell is not None for cell in row.values())]
    is_record = any(key in row for _, row in rows[:1] for key in _HOLD_MANY)
    only = rows[0][1] if len(rows) == 1 and not is_record else {}
    are_columns = all(isinstance(cell, dict | list) for cell in only.values())
    if only and are_columns and not any(map(_are_messages, only.values())):
        raise InputError(
            f"{name} is one JSON object, but a table needs an object for each row, on a line of "
            'its own or in an array. In pandas, use to_json(orient="records").'
        )
    return Table.from_rows(name, rows, unit)


def _unpaged(unit: str, records: Iterator[tuple[int, Any]]) -> tuple[str, Iterator[Any]]:
    """A web API answers with pages that hold the rows. Then the rows are counted, not the lines."""

    def rows_of(record: Any) -> list[Any] | None:
        rows = record["data"] if record.keys() == {"data", "meta"} else None
        return rows if isinstance(rows, list) and all(type(row) is dict for row in rows) else None

    first = list(islice(records, 1))
    records = chain(first, records)
    if not first or rows_of(first[0][1]) is None:
        return unit, records
    pages = ([each] if (rows := rows_of(each)) is None else rows for _, each in records)
    return "record", enumerate(chain.from_iterable(pages), 1)


def _are_messages(cell: Any) -> bool:
    return any(isinstance(each, dict) and "role" in each for each in cell)


def folder_blocks(source: Path) -> Iterator[Table]:
    """A folder of Parquet parts, as Spark and Dask write it."""
    name = display_name(source)
    if any(any(source.glob(log)) for log in ("_delta_log", ".hoodie", "metadata/*.metadata.json")):
        raise InputError(
            f"{name} is a Delta, Hudi or Iceberg table, whose files also hold rows that were "
            "deleted. Export it as Parquet, or pass it as a data frame."
        )
    parts = sorted(
        (part for part in source.rglob("*") if part.suffix in (".parquet", ".pq")),
        key=lambda part: (part.parent, len(part.name), part.name),  # part.2 before part.10
    )
    parts = [
        part
        for part in parts
        if part.is_file() and not any(n[0] in "._" for n in part.relative_to(source).parts)
    ]
    if not parts:
        raise InputError(f"{name} is a folder, and holds no .parquet files.")
    yield from _scanned(parts, name, hive_partitioning=True)


def _scanned(source: Any, name: str, **options: Any) -> Iterator[Table]:
    try:
        scan = pl.scan_parquet(source, glob=False, **options)
        for start in range(0, scan.select(pl.len()).collect().item() or 1, PARQUET_BLOCK_ROWS):
            yield _typed_table(scan.slice(start, PARQUET_BLOCK_ROWS).collect(), name, start)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name}: the Parquet file cannot be read ({cause}).") from None


def _typed_table(frame: pl.DataFrame, name: str, first: int = 0) -> Table:
    """Without the rows that are null throughout."""
    frame = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    is_filled = np.zeros(len(frame), bool)
    for cells in frame:
        is_filled |= (
            (cells.fill_nan(None) if cells.dtype.is_float() else cells).is_not_null().to_numpy()
        )
    table = Table(name, frame, np.arange(first, first + len(frame)), "row")
    return table if is_filled.all() else table.take(is_filled)


def _as_polars(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _from_pandas(source)
    if hasattr(source, "__arrow_c_stream__"):
        try:
            return pl.DataFrame(source)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"the data frame: {error}") from None
    raise InputError(
        f"Expected the path of a table, or a data frame, but got {type(source).__name__}."
    )


def _from_pandas(frame: Any) -> pl.DataFrame:
    """polars' own conversion needs pyarrow, and refuses a column of mixed types."""
    if levels := [name for name in frame.index.names if name not in (None, *frame.columns)]:
        frame = frame.reset_index(levels)  # such as set_index("id")
    columns = {}
    for name, at in column_names([str(name) for name in frame.columns]).items():
        cells = frame.iloc[:, at]
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf":
            columns[name] = pl.Series(cells.to_numpy())
        else:
            plain = (
                c.tolist() if isinstance(c, np.ndarray | np.number) else c for c in cells.tolist()
            )
            pairs = zip(plain, cells.isna(), strict=True)
            columns[name] = series_of([None if is_null else cell for cell, is_null in pairs])
    return pl.DataFrame(columns)
