"""`Table`: named columns, their casts, and the place in the file of each row."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from skcfl.column_roles import column_key
from skcfl.dates import COMPACT, as_seconds
from skcfl.exceptions import InputError, some_of
from skcfl.io.files.csv_text import GUARDED
from skcfl.io.table import spellings

Record = dict[str, Any]

_YES, _NO = ["1", "1.0", "1,0", "true", "yes", "y", "x"], ["0", "0.0", "0,0", "false", "no", "n"]
_SUM = r"(?i)^(\S+ )?((sub)?total[se]?|sum|summe|gesamt|ergebnis|average|mean|all):?$"
_SAMPLE = 1000
_TYPES: dict[frozenset[type], Any] = {
    frozenset(): pl.Null,
    frozenset({str}): pl.String,
    frozenset({bool}): pl.Boolean,
    frozenset({int}): pl.Int64,
    frozenset({float}): pl.Float64,
}


@dataclass(frozen=True, eq=False)
class Table:
    """A polars frame, with the number of each row in its file.

    Methods take a column by its name, or as ``a.b`` for the key ``b`` inside the column ``a``.
    A cast gives a value for each row, or an error that names the first bad cell.
    """

    name: str
    frame: pl.DataFrame
    lines: np.ndarray
    unit: str = "line"
    kind: Literal["typed", "sheet", "csv"] = "typed"  # only in the first is "7" surely a string
    usual_mark: str = "."  # the decimal mark if no number shows it
    marks: dict[str, str] = field(default_factory=dict)  # by column; a file's blocks share them
    id_column: str | None = None  # to name a row's list, where its number is hard to look up

    @classmethod
    def from_rows(
        cls, name: str, rows: Iterable[tuple[int, Mapping[str, Any]]], unit: str = "line"
    ) -> "Table":
        """From numbered rows, which need not have the same keys."""
        rows = list(rows)
        keys = dict.fromkeys(key for _, row in rows for key in row)
        columns = {key: series_of([row.get(key) for _, row in rows]) for key in keys}
        return cls(name, pl.DataFrame(columns), np.array([n for n, _ in rows], np.int64), unit)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> list[str]:
        return self.frame.columns

    def take(self, rows: np.ndarray) -> "Table":
        """The rows at these positions, or where a mask is true."""
        rows = np.arange(len(self))[rows]
        return replace(self, frame=self.frame[rows], lines=self.lines[rows])

    def records(self) -> Iterator[tuple[int, Record]]:
        """Each row's number, and its cells that are not null."""
        names = self.columns
        for line, *cells in zip(self.lines.tolist(), *map(self.values, names), strict=True):
            yield line, {k: v for k, v in zip(names, cells, strict=True) if v is not None}

    def expanded(self, rows_of: Callable[[Record], Iterable[Record]]) -> "Table":
        """The rows that a function makes of each record. Its errors get the record's place."""
        rows: list[tuple[int, Record]] = []
        for at, (line, record) in enumerate(self.records()):
            try:
                rows += ((line, row) for row in rows_of(record))
            except InputError as error:
                raise self.error(at, str(error)) from None
        made = Table.from_rows(self.name, rows, self.unit)
        return replace(
            made, kind="typed" if self.kind == "typed" else "sheet", usual_mark=self.usual_mark
        )

    # Roles

    def find(
        self, role: str, usual: Collection[str], given: str | None = None, option: str = ""
    ) -> str | None:
        """The column that the user named, or else the only one with a usual name, if any."""
        keys = {column_key(name) for name in (usual if given is None else [given])}
        found = [name for name in self.columns if given in (name, name.strip())] or [
            name for name in self.columns if column_key(name) in keys
        ]
        if len(found) > 1:
            names = [name.strip() for name in found]
            choose = f"Name the one to use with {option}" if option else "Name the one to use"
            raise InputError(
                f"{self.name}: the columns {' and '.join(map(repr, names))} could each be the "
                f"{role}. {choose if len(set(names)) > 1 else 'Rename or remove one'}."
            )
        if found or given is None:
            return found[0] if found else None
        if self._cells(given).is_null().all():
            raise InputError(f"{self.name}: there is no column {given!r}. {self.describe()}")
        return given

    def describe(self) -> str:
        return f"The columns are {some_of(map(repr, self.columns), 20)}."

    # Errors

    def place(self, row: int) -> str:
        owner = f" (list {cell_text(self._cells(self.id_column)[row])})" if self.id_column else ""
        return f"{self.name}, {self.unit} {self.lines[row]}{owner}"

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.place(row)}: {cause.rstrip('.')}.")

    def refuse(self, is_bad: np.ndarray | pl.Series, column: str, why: str) -> None:
        """Raise at the first row of the mask, if there is one: "COLUMN is CELL, WHY"."""
        if is_bad.any():
            row = pl.Series(is_bad).arg_true()[0]
            cell = self.values(column)[row]
            shown = "blank" if cell is None or cell == "" else f"{cell!r:.200}"
            raise self.error(row, f"{column} is {shown}, {why}")

    # Casts

    def values(self, column: str) -> list[Any]:
        """The cells as Python objects, with None for null."""
        return (self.strings(column) if self.kind == "csv" else self._cells(column)).to_list()

    def strings(self, column: str) -> pl.Series:
        """The cells as text, with null for null."""
        cells = self._cells(column)
        if cells.dtype == pl.String:
            may_be_guarded = self.kind == "csv" and cells.str.starts_with("'").any()
            return cells.str.replace(GUARDED, "$1") if may_be_guarded else cells
        if cells.dtype.is_integer() or cells.dtype == pl.Null:
            return cells.cast(pl.String)
        return as_strings(cells.to_list())

    def texts(self, column: str) -> list[str]:
        return self.strings(column).fill_null("").to_list()

    def blank(self, column: str) -> np.ndarray:
        """Where a cell is empty, or says so as ``n/a`` does. Not for free text."""
        cells = self._cells(column)
        if cells.dtype.is_numeric():
            return cells.is_null().to_numpy()
        return self._words(column).is_in(spellings.NO_VALUE).to_numpy()

    def sample(self, column: str) -> list[float | None]:
        """The first cells that are not blank: a number, or None for anything else."""
        cells = self._cells(column).drop_nulls().head(_SAMPLE)
        if cells.dtype.is_numeric():
            return cells.cast(pl.Float64).to_list() or [np.nan]
        if cells.dtype != pl.String:
            cells = as_strings(cells.to_list())
        if (numbers := cells.cast(pl.Float64, strict=False)).is_not_nan().fill_null(False).all():
            return numbers.to_list()
        cells = spellings.normalised(cells)
        cells = cells.filter(~cells.is_in(spellings.NO_VALUE))
        return spellings.with_mark(cells, ".").fill_null(spellings.with_mark(cells, ",")).to_list()

    def flags(self, column: str) -> np.ndarray:
        """True for 1, true, yes and x; false for 0, false, no and blanks."""
        words = self._words(column)
        is_known = words.is_in(_YES + _NO + spellings.NO_VALUE)
        self.refuse(~is_known, column, "but must be 1 or 0, true or false, yes or no, x or blank")
        return words.is_in(_YES).to_numpy()

    def numbers(self, column: str, strict: bool = True) -> np.ndarray:
        """Floats, with NaN for blanks, and unless ``strict`` for words. Booleans are 1 and 0."""
        cells = self._cells(column)
        if not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            cells = self._parsed(
                column, cells if cells.dtype == pl.String else self.strings(column)
            )
        if strict and cells.has_nulls():
            self.refuse(
                cells.is_null() & ~pl.Series(self.blank(column)), column, "but must be a number"
            )
        return cells.cast(pl.Float64).to_numpy(writable=True)

    def ids(self, column: str) -> np.ndarray:
        """Integers if all are, and otherwise strings. ``007`` is a string."""
        cells = self._cells(column)
        ids = self.strings(column).fill_null("")
        is_text = self.kind == "typed" and cells.dtype == pl.String
        ids = ids if is_text else ids.str.strip_chars()
        self.refuse(ids == "", column, "so the id is missing")
        self.refuse(
            ids.str.contains(r"(?i)^-?[0-9]([.,][0-9]+)?E\+[0-9]{2}$"),
            column,
            "so the id was rounded, as spreadsheets do to long numbers, and different lists may "
            "now share it. Export the table again with the ids as text",
        )
        if self.kind != "typed":
            self._refuse_sums(column, ids)
        if not is_text:
            # One blank, since removed, makes pandas save a column of integers as 1.0, 2.0, ...
            if ids.str.contains(r"^[0-9]+[.,]0+$").all():
                ids = ids.str.replace(r"[.,]0+$", "")
            integers = ids.cast(pl.Int64, strict=False)
            if integers.cast(pl.String).eq_missing(ids).all():
                return integers.to_numpy(writable=True)
        return np.array(ids.to_list(), object)

    def times(self, column: str) -> np.ndarray:
        """Dates as seconds since 1970, numbers as they are, and NaN for blanks."""
        is_numeric = self._cells(column).dtype.is_numeric()
        if is_numeric and not self.strings(column).str.contains(f"^{COMPACT}").all():
            return self.numbers(column)
        texts = self.strings(column).set(pl.Series(self.blank(column)), None).to_list()
        return as_seconds(texts, lambda is_bad, why: self.refuse(is_bad, column, why))

    def _refuse_sums(self, column: str, ids: pl.Series) -> None:
        """An id may be such a word too, but then its row is as full as the others."""
        if not (is_sum := ids.str.contains(_SUM) & ids.is_unique()).any():
            return
        rows = is_sum.to_numpy()
        blanks = np.array([self._words(name) == "" for name in self.columns]).T
        is_bare = blanks[:, ~blanks[~rows].any(axis=0)].any(axis=1)
        is_numbered = 2 * ids.str.contains("^[0-9]").sum() >= len(ids)
        is_last = np.arange(len(ids)) == len(ids) - 1
        is_total = ids.str.contains("(?i)^(grand )?(total|sum)").to_numpy()
        is_bad = rows & (is_bare | is_numbered | (is_last & is_total))
        self.refuse(is_bad, column, "so this is a row of sums. Remove it")

    def _cells(self, column: str) -> pl.Series:
        if column in self.frame:
            cells = self.frame[column]
            # pandas has NaN for a blank, and passes it on to whatever it is saved as.
            return cells.fill_nan(None) if cells.dtype.is_float() else cells
        outer, _, key = column.rpartition(".")
        inner = [_inside(cell, key) for cell in self._cells(outer).to_list()] if outer else []
        return series_of(inner or [None] * len(self))

    def _words(self, column: str) -> pl.Series:
        return self.strings(column).fill_null("").str.strip_chars().str.to_lowercase()

    def _parsed(self, column: str, cells: pl.Series) -> pl.Series:
        """``1,234`` is read by the decimal mark that its column shows, or else the table."""
        numbers = cells.cast(pl.Float64, strict=False)
        if not numbers.has_nulls():  # most columns, and far quicker
            if self.marks.get(column) == ".":
                return numbers
            pointed = cells.filter(cells.str.contains(".", literal=True)).head(_SAMPLE)
            if pointed.is_empty():
                return numbers
            if column not in self.marks and not pointed.str.contains(spellings.AMBIGUOUS).all():
                self.marks[column] = "."
                return numbers
        cells = spellings.normalised(cells)
        shown = spellings.marks_shown(cells) | set(self.marks.get(column, ""))
        if (is_ambiguous := cells.str.contains(spellings.AMBIGUOUS)).any():
            shown = shown or self._marks_of_table()
            if not shown and cells.filter(is_ambiguous).str.contains(f"[{self.usual_mark}]").all():
                shown = {self.usual_mark}
            if len(shown) != 1:
                raise self.error(
                    row := is_ambiguous.arg_true()[0],
                    f"{cells[row]} is ambiguous, as the table's other numbers do not show whether "
                    "that mark is the decimal mark or groups thousands. Save the table with "
                    "decimal points and no grouping",
                )
        mark = min(shown, default=".")
        numbers = spellings.with_mark(cells, mark)
        if len(shown) == 1:
            self.marks[column] = mark
        elif column in self.marks:  # the blocks above were read with that mark
            return spellings.with_mark(cells, self.marks[column])
        elif shown:
            return numbers.fill_null(spellings.with_mark(cells, "."))
        return numbers

    def _marks_of_table(self) -> set[str]:
        texts = (cells for cells in self.frame if cells.dtype == pl.String)
        return set(self.marks.values()).union(
            *(spellings.marks_shown(spellings.normalised(cells)) for cells in texts)
        )


def series_of(cells: Sequence[Any]) -> pl.Series:
    """A typed column if the cells have one plain type, and otherwise the objects themselves."""
    kinds = frozenset(map(type, cells)) - {type(None)}
    if kinds == {int, float} and all(abs(cell) < 2**53 for cell in cells if type(cell) is int):
        kinds = frozenset({float})
    with suppress(KeyError, OverflowError, TypeError, UnicodeError):
        return pl.Series(cells, dtype=_TYPES[kinds])
    return pl.Series(cells, dtype=pl.Object)


def as_strings(cells: Iterable[Any]) -> pl.Series:
    return pl.Series(list(map(cell_text, cells)), dtype=pl.String)


def positions_of(ids: Iterable[Any], among: Iterable[Any]) -> np.ndarray:
    """Join by id: where each id stands in ``among``, or -1. The id 7 matches "7"."""
    position = {str(each): at for at, each in enumerate(among)}
    return np.array([position.get(str(each), -1) for each in ids], np.int64)


def cell_text(cell: Any) -> str | None:
    """One cell as `Table.strings` has it."""
    if cell is None or (isinstance(cell, float) and cell != cell):
        return None
    if isinstance(cell, bytes):
        return cell.decode("utf-8", "replace")
    if isinstance(cell, float) and cell.is_integer():
        # One blank turns a pandas column of integers into floats, which round the long ones.
        return str(int(cell)) if abs(cell) < 2**53 else f"{cell:.16e}"
    if isinstance(cell, dict | list):
        cell = json.dumps(cell, ensure_ascii=False, default=str)
    return str(cell).encode("utf-8", "replace").decode()  # JSON can spell half a character


def _inside(cell: Any, key: str) -> Any:
    if isinstance(cell, str) and cell.startswith("{"):  # how CSV holds an object
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    return cell.get(key) if isinstance(cell, Mapping) else None
