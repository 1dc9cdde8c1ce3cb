"""Dates as people and spreadsheets spell them, in seconds since 1970."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

import numpy as np

# Given a mask of the rows and why those are wrong, it raises an error if there are any.
Refuse = Callable[[np.ndarray, str], None]
# A date, perhaps with its time, and no separators.
COMPACT = r"(?:19|20)\d{6}(?:\d{4}(?:\d\d)?)?$"
# Hours ahead of UTC. Other names of zones, such as IST and BST, stand for several.
_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
_ZONES |= {"CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}


def as_seconds(texts: Sequence[str | None], refuse: Refuse) -> np.ndarray:
    """NaN for None. All dates together decide whether the day or the month comes first."""
    is_given = np.array([text is not None for text in texts], bool)
    by_day = {text: _seconds(text.strip(), True) for text in set(texts) if text}
    by_month = by_day | {t: _seconds(t.strip(), False) for t in by_day if not t[:4].isdigit()}
    day_first, month_first = (
        np.array([by.get(text or "") for text in texts], np.float64) for by in (by_day, by_month)
    )
    advice = "Save the dates as in 2025-03-31"
    why = f"but must be a date with a clear year and zone. {advice}T12:00+01:00"
    refuse(is_given & np.isnan(day_first) & np.isnan(month_first), why)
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
    if re.fullmatch(rf"(?!{COMPACT})-?\d+(?:\.\d*)?(?:[eE]\+?\d+)?", text):
        return float(text)
    try:
        moment: datetime | None = datetime.fromisoformat(text)
    except ValueError:
        moment = _spelled_date(text, day_first)
    return None if moment is None else moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _spelled_date(text: str, day_first: bool) -> datetime | None:
    from dateutil import parser

    if re.match(r"\d\d-\d\d-\d\d\b", text):  # the year may come first or last
        return None
    # dateutil would reverse the sign of UTC+2, as POSIX does. JavaScript adds the zone in words.
    text = re.sub(r"(?:UTC|GMT) ?([+-][\d:]+)(?: \(.*\))?$", r"\1", text)
    day_first = day_first and not re.match(r"\d{4}", text)  # a month follows a leading year
    try:
        moment, again = (
            parser.parse(
                text, default=datetime(2000 + 4 * n, n, n), dayfirst=day_first, tzinfos=_offset
            )
            for n in (1, 3)
        )
    except (KeyError, ValueError, OverflowError):
        return None
    # dateutil fills in what is missing, and swaps day and month where it has to.
    leading = re.match(r"(\d\d?)[-/.]\d\d?[-/.]", text)
    is_swapped = leading and int(leading[1]) != (moment.day if day_first else moment.month)
    return None if is_swapped or moment != again else moment


def _offset(zone: str | None, seconds: int | None) -> int | None:
    return 3600 * _ZONES[zone] if zone and seconds is None else seconds
