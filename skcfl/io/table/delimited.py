"""Find the separator and the header of a CSV or TSV file, then read its rows in blocks."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import polars as pl

from skcfl.column_roles import column_key
from skcfl.exceptions import InputError
from skcfl.io.files.csv_text import unguarded
from skcfl.io.files.limits import MAX_LINE_BYTES
from skcfl.io.table.table import Table

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 100
BLOCK_CHARACTERS = 1 << 22
WIDEST_PATTERN = 1000  # columns; polars limits the size of a regular expression

_QUOTE_IN_BARE_CELL = re.compile(r'(?:\A|\t)[^"\t]++"')
Place = TypeVar("Place")


def delimited_blocks(lines: Iterator[str], name: str, known: Collection[str]) -> Iterator[Table]:
    """At least one block, which may be empty."""
    # The csv module's own limit on a cell is global, and lower than a long document.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    block = _next_block(lines)
    separator, start = _find_header(block, known, name)
    dialect: dict[str, Any] = {"delimiter": separator, "quotechar": '"'}
    if separator != "\t":
        dialect["skipinitialspace"] = f"{separator} " in block[start]
    elif _quotes_are_text(block[start:]):
        dialect |= {"quotechar": None, "quoting": csv.QUOTE_NONE}
    lines = chain(block[start + 1 :], lines)
    [(_, header)], line = _split(block[start : start + 1], lines, dialect, start + 1, name)
    header = [unguarded(cell.strip()) for cell in header]
    while header and not header[-1]:
        header.pop()
    columns = column_names(header)
    advice = f" A cell that holds {separator!r} must be in quotes."
    marks: dict[str, str] = {}
    block = _next_block(lines)
    while True:
        if _is_regular(block, header, dialect):
            frame = pl.read_csv(
                "".join(block).encode(),
                has_header=False,
                separator=separator,
                quote_char=dialect["quotechar"],
                infer_schema=False,
            ).fill_null("")
            numbers, line = np.arange(line, line + len(block)), line + len(block)
        else:
            records, line = _split(block, lines, dialect, line, name)
            rows = dict(body_rows(records, header, f"{name}, line", advice))
            cells = list(zip(*rows.values(), strict=True)) or [()] * len(header)
            frame = pl.DataFrame([pl.Series(str(at), c, pl.String) for at, c in enumerate(cells)])
            numbers = np.array(list(rows), np.int64)
        frame = pl.DataFrame({column: frame.to_series(at) for column, at in columns.items()})
        yield Table(name, frame, numbers, "line", "csv", "," if separator == ";" else ".", marks)
        if not (block := _next_block(lines)):
            return


def column_names(header: list[str]) -> dict[str, int]:
    """The place of each column that has a name. A name that repeats gets a space at its end."""
    places: dict[str, int] = {}
    for at, name in enumerate(header):
        while name in places:
            name += " "
        if name:
            places[name] = at
    return places


def _is_regular(block: list[str], header: list[str], dialect: dict[str, Any]) -> bool:
    """Whether each line is one whole row of data, which polars splits several times as fast.

    It counts no lines and forgives no stray quote, so other blocks go to the csv module.
    """
    mark = f"\\x{{{ord(dialect['delimiter']):x}}}"
    cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"\r\n{mark}]*)' if dialect["quotechar"] else r"[^\t\r\n]*"
    if not block or dialect.get("skipinitialspace") or not dialect["delimiter"].isascii():
        return False
    if len(header) > WIDEST_PATTERN:
        return False
    rows, number = pl.Series(block), rf'(?:^|{mark})"?-?[0-9]'  # which no second header has
    return bool(
        not pl.Series(header).str.contains(number).any()
        and rows.str.contains(number).all()
        and rows.str.contains(rf"^{cell}(?:{mark}{cell}){{{len(header) - 1}}}(?:\r?\n)?$").all()
        and not rows.str.starts_with("\ufeff").any()
    )


def _next_block(lines: Iterator[str]) -> list[str]:
    block, size = [], 0
    for line in lines:
        block.append(line)
        if (size := size + len(line) + 8) > BLOCK_CHARACTERS:
            break
    return block


def _find_header(sample: list[str], known: Collection[str], name: str) -> tuple[str, int]:
    """The separator, and the number of lines above the header."""
    stated = re.fullmatch(r'"?sep=([^"\r\n])"?[,;\t]*\s*', "".join(sample[:1]), re.IGNORECASE)
    splits = (
        ((mark, start), next(csv.reader([sample[start]], delimiter=mark, skipinitialspace=True)))
        for start in range(1 if stated else 0, min(len(sample), HEADER_WITHIN_LINES))
        for mark in (stated[1] if stated else SEPARATORS)
    )
    if found := best_header(splits, known):
        return found
    raise InputError(f"{name}: found no header with the names of the columns.")


def best_header(rows: Iterable[tuple[Place, list[str]]], known: Collection[str]) -> Place | None:
    """The first row that names the most known columns; with none, the first with most cells."""
    keys, best, best_merit = set(map(column_key, known)), None, (0.0, 0)
    for place, cells in rows:
        named = [key for cell in cells if (key := column_key(cell))]
        # One known word alone may be a title, and so gives way to any header with a known name.
        merit = (len(keys.intersection(named)) / (1 if len(named) > 1 else 2), len(named))
        # Rows below a header may well have a word that is also a column's name.
        if merit > best_merit and (merit[0] > best_merit[0] or best_merit[0] < 2):
            best, best_merit = place, merit
    return best


def _quotes_are_text(lines: list[str]) -> bool:
    """Much TSV is written with no quoting. There, each line is a row and quotes need not pair."""
    lines = [line for line in lines if line.strip()]
    if len({line.count("\t") for line in lines}) > 1:
        return False
    if any('"' in line and _QUOTE_IN_BARE_CELL.search(line) for line in lines):
        return True  # a writer that quotes would have quoted that cell
    try:
        rows = list(csv.reader(lines, delimiter="\t", strict=True))
    except csv.Error:
        return True
    return len(rows) < len(lines)


def _split(
    block: list[str], rest: Iterator[str], dialect: dict[str, Any], first: int, name: str
) -> tuple[list[tuple[int, list[str]]], int]:
    """The numbered rows that begin in the block, and the number of the line after them."""
    rows, line = [], first  # where the next row begins
    # Joined files have a byte-order mark at each seam. Inside a quoted cell it is text.
    numbered = enumerate(chain(block, rest), first)
    unmarked = (text.removeprefix("\ufeff") if n == line else text for n, text in numbered)
    reader = csv.reader(unmarked, strict=True, **dialect)
    try:
        while reader.line_num < len(block):
            rows.append((line, cells := next(reader)))
            if first + reader.line_num > line + 1 and dialect["delimiter"] == "\t":
                _refuse_swallowed_rows(cells, f"{name}, line {line}")
            line = first + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line}: the quotes of this row do not pair up ({error}). Inside a "
            "quoted cell, write a quote twice."
        ) from None
    return rows, line


def _refuse_swallowed_rows(cells: list[str], place: str) -> None:
    """In TSV with no quoting, a stray quote would pair up with one in a later row."""
    first, *_, last = re.split(r"\r\n?|\n", "\t".join(cells))
    if first.count("\t") == last.count("\t") == len(cells) - 1 and last.partition("\t")[0].strip():
        raise InputError(
            f"{place}: a quote opens a cell that runs on over lines that look like rows of their "
            "own. Save the table as CSV, or remove the quote."
        )


def body_rows(
    records: Iterable[tuple[int, list[Any]]], header: list[str], place: str, advice: str = ""
) -> Iterator[tuple[int, list[Any]]]:
    """The rows that hold something, each as wide as the header."""
    width, keys = len(header), [column_key(cell) for cell in header]
    names = {cell.casefold() for cell in header if cell}
    for line, cells in records:
        if not any(map(_is_filled, cells)) or cells == ["```"]:  # as copied from a chat
            continue
        # Exports that were joined end to end repeat their header.
        if _is_header(cells, names):
            again = [column_key(cell or "") for cell in cells]
            if again[:width] == keys and not any(again[width:]):
                continue
            raise InputError(
                f"{place} {line}: a second header has other columns than the first, or "
                "another order. Give the tables the same columns before you join them."
            )
        if len(cells) != width:
            if any(map(_is_filled, cells[width:])):
                raise InputError(
                    f"{place} {line}: the row has {len(cells)} cells, but the header has "
                    f"{width}.{advice}"
                )
            cells = cells[:width] + [""] * (width - len(cells))
        yield line, cells


def _is_filled(cell: Any) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None


def _is_header(cells: list[Any], names: set[str]) -> bool:
    """Two of the columns' names, and no number: a row of data has one."""
    found = set()
    for cell in cells:
        if (word := "" if cell is None else str(cell).strip().casefold()) in names:
            found.add(word)
        elif word.lstrip("-+.")[:1].isdigit() or word.startswith(("{", "[")):
            return False
    return len(found) >= min(2, len(names))
