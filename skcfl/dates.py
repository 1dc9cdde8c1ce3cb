"""Dates as people and spreadsheets spell them, in seconds since 1970."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from warnings import catch_warnings

import numpy as np

# Given a mask of the rows and why those are wrong, it raises an error if there are any.
Refuse = Callable[[np.ndarray, str], None]


def as_seconds(texts: Sequence[str | None], refuse: Refuse) -> np.ndarray:
    """NaN for None. All dates together decide whether the day or the month comes first."""
    is_given = np.array([text is not None for text in texts], bool)
    by_day = {text: _seconds(text.strip(), True) for text in set(texts) if text}
    by_month = by_day | {t: _seconds(t.strip(), False) for t in by_day if not t[:4].isdigit()}
    day_first, month_first = (
        np.array([by.get(text or "") for text in texts], np.float64) for by in (by_day, by_month)
    )
    refuse(is_given & np.isnan(day_first) & np.isnan(month_first), "but must be a date")
    advice = "Save the dates as in 2025-03-31"
    whole = [each for each in (day_first, month_first) if not np.isnan(each[is_given]).any()]
    if not whole:
        refuse(is_given & np.isnan(day_first), f"but other dates begin with the day. {advice}")
    why = f"and no date shows whether the day or the month comes first. {advice}"
    refuse(is_given & (whole[0] != whole[-1]), why)
    return whole[0]


def _seconds(text: str, day_first: bool) -> float | None:
    """Seconds since 1970, in UTC unless the text has a zone. None if it is no date in that order.

    A plain number counts as it is, except for one like 20250331.
    """
    if re.fullmatch(r"(?!(?:19|20)\d{6}$)-?\d+(?:\.\d*)?(?:[eE]\+?\d+)?", text):
        return float(text)
    try:
        moment: datetime | None = datetime.fromisoformat(text)
    except ValueError:
        moment = _spelled_date(text, day_first)
    return None if moment is None else moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _spelled_date(text: str, day_first: bool) -> datetime | None:
    from dateutil import parser

    day_first = day_first and not re.match(r"\d{4}", text)  # a month follows a leading year
    try:
        with catch_warnings(action="ignore"):  # about the name of a zone, which then counts as UTC
            moment, again = (
                parser.parse(text, default=datetime(2000 + 4 * n, n, n), dayfirst=day_first)
                for n in (1, 3)
            )
    except (ValueError, OverflowError):
        return None
    # dateutil fills in what is missing, and swaps day and month where it has to.
    leading = re.match(r"(\d\d?)[-/.]\d\d?[-/.]", text)
    is_swapped = leading and int(leading[1]) != (moment.day if day_first else moment.month)
    return None if is_swapped or moment != again else moment
