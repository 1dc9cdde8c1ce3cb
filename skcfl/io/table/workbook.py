"""Read the table in an Excel workbook."""

import re
from collections.abc import Collection
from typing import Any, BinaryIO
from warnings import catch_warnings
from zipfile import ZipFile

import numpy as np
import polars as pl

from skcfl.column_roles import column_key
from skcfl.exceptions import InputError
from skcfl.io.files.streams import seekable
from skcfl.io.table.delimited import HEADER_WITHIN_LINES, best_header, body_rows, column_names
from skcfl.io.table.table import Table, series_of

Sheet = list[list[Any]]


def workbook_table(stream: BinaryIO, name: str, known: Collection[str]) -> Table:
    """The sheet whose header has the most ``known`` names. No other may have as good a claim."""
    with seekable(stream) as file:
        sheets = _sheets(file, name)
    headers = {}
    for title, sheet in sheets.items():
        top = [
            ["" if c is None else str(c).strip() for c in row]
            for row in sheet[:HEADER_WITHIN_LINES]
        ]
        if (start := best_header(enumerate(top), known)) is not None:
            headers[title, start] = top[start]
    if (place := best_header(headers.items(), known)) is None:
        raise InputError(f"{name} is empty.")
    (title, start), header = place, headers[place]
    roles = set(map(column_key, known)).intersection(map(column_key, header))
    alike = [
        sheet
        for (sheet, _), top in headers.items()
        if len(roles.intersection(map(column_key, top))) >= min(len(roles), len(roles) // 2 + 1)
    ]
    if len(alike) > 1:
        raise InputError(
            f"{name}: the sheets {' and '.join(map(repr, alike))} could each hold the table. Put "
            "all rows on one sheet, or save each sheet as a file of its own."
        )
    while not header[-1]:
        header.pop()
    rows = dict(body_rows(enumerate(sheets[title][start + 1 :], start + 2), header, f"{name}, row"))
    columns = {
        column: series_of([row[at] for row in rows.values()])
        for column, at in column_names(header).items()
    }
    return Table(name, pl.DataFrame(columns), np.array(list(rows), np.int64), "row", "sheet")


def _sheets(file: BinaryIO, name: str) -> dict[str, Sheet]:
    try:
        import openpyxl
        from openpyxl.utils.escape import unescape
    except ImportError:
        raise InputError(f"{name} is a workbook. To read it: pip install openpyxl") from None

    def read(results: bool) -> dict[str, Sheet]:
        book = openpyxl.load_workbook(file, read_only=True, data_only=results)
        shown = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        for sheet in shown:
            sheet.reset_dimensions()  # some writers state a wrong size, which would cut rows off
        return {sheet.title: [list(row) for row in sheet.values] for sheet in shown}

    try:
        with catch_warnings(action="ignore"):  # about styles and extensions, which we do not read
            sheets, results = read(False), None
            # Libraries save formulas, and texts that begin with =, with no result or with a 0.
            settings = ZipFile(file).read("xl/workbook.xml")
            no_result = (None, 0) if re.search(rb'fullCalcOnLoad="(1|true)', settings) else (None,)
            for title, rows in sheets.items():
                for line, cells in enumerate(rows):
                    for at, cell in enumerate(cells):
                        if hasattr(cell, "ref") or (isinstance(cell, str) and cell[:1] == "="):
                            results = results or read(True)
                            result = results[title][line][at]
                            cell = cell if result in no_result else result
                        if isinstance(cell, int | float) and abs(cell) >= 1e15:
                            cell = f"{cell:.14E}"  # Excel keeps 15 digits, too few for such an id
                        cells[at] = unescape(cell) if isinstance(cell, str) else cell
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(
            f"{name} cannot be read as an .xlsx workbook ({error}). Save the sheet as .xlsx with "
            "no password, or as CSV. If this is a zip archive, unpack it."
        ) from None
    return sheets
