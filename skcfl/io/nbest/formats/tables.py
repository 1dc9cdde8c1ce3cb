"""The formats that hold a table: CSV, JSON, Parquet and Excel workbooks.

Each imports polars only to read or write, since every format is asked to recognise every file.
"""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np

from skcfl.column_roles import KEYS, KNOWN_KEYS, OTHER_KEYS, column_key
from skcfl.data.pool import Pool
from skcfl.exceptions import InputError
from skcfl.io.files.csv_text import write_csv
from skcfl.io.files.json_text import is_json
from skcfl.io.files.spool import folder_beside
from skcfl.io.files.streams import WORKBOOK_STARTS
from skcfl.io.files.text import head_text
from skcfl.io.nbest.blocks import candidates, for_tables, is_packed, row_columns
from skcfl.io.nbest.formats.base import BlockFormat, BlockWriter, ListFile, excerpt

_HEADER_KEYS = {*KEYS["id"], *OTHER_KEYS["id"], *KEYS["text"], *KEYS["source"]}
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


class TableFormat(BlockFormat):
    kind: str
    notes_what_it_skips = True

    def blocks(self, file: ListFile) -> Iterator[Pool]:
        from skcfl.io.nbest.from_table import TableReader
        from skcfl.io.table.reading import table_blocks

        return TableReader(file).blocks(table_blocks(file, self.kind, KNOWN_KEYS))


class CSV(TableFormat, BlockWriter):
    kind = "csv"

    def recognises(self, head: bytes) -> bool:
        rows = (re.split(r"[,;\t|]", line) for line in head_text(head).splitlines()[:100])
        return any(column_key(cell) in _HEADER_KEYS for row in rows if len(row) > 1 for cell in row)

    def write_blocks(self, blocks: Iterable[Pool], stream: BinaryIO) -> None:
        write_csv(stream, None, _csv_rows(for_tables(blocks)))


def _csv_rows(blocks: Iterable[Pool]) -> Iterator[list[Any]]:
    packed = None
    for block in blocks:
        if packed is None:
            packed = is_packed(block)
            yield [*row_columns(block), *(["features"] if packed else block.feature_names)]
        for row in candidates(block):
            for name in (str(row.cells["id"]), row.cells.get("system", "")):
                if name != name.strip():
                    raise InputError(f"CSV cannot keep the outer spaces of {excerpt(name)}.")
            named = row.named(block.feature_names)
            values = [json.dumps(named, ensure_ascii=False)] if packed else named.values()
            yield [*row.cells.values(), *values]


class JSONLines(TableFormat, BlockWriter):
    kind = "json"

    def recognises(self, head: bytes) -> bool:
        """Any objects but weights, which are one object of numbers with no id."""
        if not is_json(text := head_text(head)):
            return False
        outline, strings = _JSON_STRING.sub('"', text), _JSON_STRING.findall(text)
        is_flat = outline.count("{") == 1 and re.search(r'\[|:\s*+"', outline) is None
        return not is_flat or any(column_key(key) in KEYS["id"] for key in strings)

    def write_blocks(self, blocks: Iterable[Pool], stream: BinaryIO) -> None:
        for block in for_tables(blocks):
            for row in candidates(block):
                if messages := row.cells.pop("messages", None):
                    row.cells["source"] = json.loads(messages)
                if block.feature_names:
                    row.cells["features"] = row.named(block.feature_names)
                stream.write(f"{json.dumps(row.cells, ensure_ascii=False)}\n".encode())


class Workbook(TableFormat):
    kind = "xlsx"
    notes_what_it_skips = False  # other sheets, formulas and styles

    def recognises(self, head: bytes) -> bool:
        return head.startswith(WORKBOOK_STARTS)


class Parquet(TableFormat, BlockWriter):
    kind = "parquet"
    keeps_float32 = True

    def recognises(self, head: bytes) -> bool:
        return head.startswith(b"PAR1") and not head[4:5].isalnum() and b"\0" in head

    def write_blocks(self, blocks: Iterable[Pool], stream: BinaryIO) -> None:
        """polars streams from files and not from Python, so the blocks wait on disk."""
        import polars as pl

        with TemporaryDirectory(dir=folder_beside(getattr(stream, "name", None))) as folder:
            parts: list[Path] = []
            for block in for_tables(blocks):
                parts.append(Path(folder, f"{len(parts)}.parquet"))
                _frame(pl, block).write_parquet(parts[-1])
            pl.scan_parquet(parts, glob=False).sink_parquet(stream)


def _frame(pl: Any, block: Pool) -> Any:
    columns, names = row_columns(block), block.feature_names
    if not is_packed(block):
        return pl.DataFrame(columns | dict(zip(names, block.features.T, strict=True)))
    value_type = pl.Float32 if block.features.dtype == np.float32 else pl.Float64
    entries = [
        [{"key": key, "value": value} for key, value in row.named(names).items()]
        for row in candidates(block)
    ]
    packed = pl.Series(entries, dtype=pl.List(pl.Struct({"key": pl.String, "value": value_type})))
    return pl.DataFrame(columns | {"features": packed})
