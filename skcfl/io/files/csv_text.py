"""Write CSV in which no text can become a spreadsheet formula, and all text reads back as is."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import IO, Any

from skcfl.exceptions import InputError

# Text with apostrophes before such a start gets one more, so that taking one off is exact.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|[\s\x1c-\x1f]*[=+\-@＝＋－＠])")
GUARDED = f"^'({_FORMULA.pattern})"
_NEEDS_QUOTES = re.compile(r'[,;|\t"\r\n]|^[\s\ufeff]|\s$')


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return re.sub(GUARDED, r"\1", text)


def write_csv(
    stream: IO[bytes], columns: Sequence[str] | None, rows: Iterable[Sequence[Any]]
) -> None:
    """Write UTF-8 rows of strings, numbers and None, under a header unless ``columns`` is None."""
    for row in rows if columns is None else chain([columns], rows):
        line = ",".join(map(_field, row))
        try:
            stream.write(f"{line}\n".encode())
        except UnicodeEncodeError:
            raise InputError(f"This row is not valid Unicode: {line!r:.200}.") from None


def _field(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    # The csv module leaves a bare CR unquoted, and the `;` at which some spreadsheets split.
    text = guarded(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
