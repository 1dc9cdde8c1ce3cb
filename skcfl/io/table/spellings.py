"""Numbers as people and spreadsheets spell them."""

import polars as pl

NO_VALUE = ["", "-", "–", "—", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"]
# A little over one, or over a thousand?
AMBIGUOUS = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}(\s*%)?$"

_WIDE, _ASCII = list("−–－．０１２３４５６７８９"), list("---.0123456789")
_GROUPING = {".": r"[,'’\s]", ",": r"[.'’\s]"}


def normalised(cells: pl.Series) -> pl.Series:
    """With ASCII digits, a leading minus and no currency sign, and booleans as 1 or 0."""
    cells = cells.str.strip_chars().str.to_lowercase().str.replace_many(_WIDE, _ASCII)
    cells = cells.str.strip_prefix("'")  # how a spreadsheet marks a number as text
    cells = cells.str.replace(r"^([-(]?)\p{Sc}\s*(-?[0-9])|([0-9])\s*\p{Sc}$", "$1$2$3")
    cells = cells.str.replace(r"^\(([0-9].*)\)$|^([0-9].*)-$", "-$1$2")  # as accountants write
    return cells.replace({"true": "1", "false": "0"})


def with_mark(cells: pl.Series, mark: str) -> pl.Series:
    """The numbers if ``mark`` is the decimal mark, and null for cells that are then no number."""
    grouped = rf"^[+-]?[1-9][0-9]{{0,2}}({_GROUPING[mark]}[0-9]{{3}})+([{mark}][0-9]*)?$"
    cell = pl.first().str.replace(r"\s*%$", "")
    bare = (
        pl.when(cell.str.contains(grouped))
        .then(cell.str.replace_all(_GROUPING[mark], ""))
        .when(~cell.str.contains(_GROUPING[mark]))
        .then(cell)
    )
    exponent = pl.when(pl.first().str.ends_with("%")).then(pl.lit("e-2")).otherwise(pl.lit(""))
    numbers = (bare.str.replace(",", ".", literal=True) + exponent).cast(pl.Float64, strict=False)
    return cells.to_frame().select(numbers).to_series()


def marks_shown(cells: pl.Series) -> set[str]:
    """The decimal marks of those numbers that can be read in one way only."""
    point, comma = (with_mark(cells, mark).is_not_null() for mark in ".,")
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}
