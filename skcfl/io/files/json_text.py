"""Parse JSON strictly: one value, or the records of a file."""

import json
import re
from ast import literal_eval
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import accumulate, chain
from typing import Any

from skcfl.exceptions import InputError
from skcfl.io.files import limits

# A string that is never closed runs to the end, which keeps the search linear.
_ALL_BUT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)
_VALUE_START = re.compile(r"[^\s\ufeff]")

Records = Iterator[tuple[int, dict[str, Any]]]


def is_json(text: str) -> bool:
    """Whether a file that begins with this text holds JSON objects."""
    return re.match(r"(?:\s*+(?:#|//).*+)*+\s*+(?:\{|\[\s*+(?:[{\]]|\Z))", text) is not None


def parse_json(text: str, place: str) -> Any:
    """Whatever is wrong raises `InputError`, and a repeated key is wrong."""
    values = _values(text, place)
    if len(values) != 1:
        raise InputError(f"{place}: this is not valid JSON (expected one value).")
    return values[0]


def parse_cell(text: str, place: str) -> Any:
    """A list or an object in a table's cell: JSON, or Python's spelling, which pandas writes."""
    try:
        return parse_json(text, place)
    except InputError:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            # NumPy prints no commas, and Python would then join the texts into one.
            if repr(value := literal_eval(text)) == text:
                return value
        raise


def json_records(
    lines: Iterable[tuple[int, str]], name: str, decoder: json.JSONDecoder | None = None
) -> tuple[str, Records]:
    """The objects in numbered lines, each with its number; first, what those numbers count.

    JSON Lines streams. An array, or objects that are spread over lines, are parsed whole.
    """
    stripped = ((number, line.removeprefix("\ufeff").strip()) for number, line in lines)
    rest = ((n, line) for n, line in stripped if line and not line.startswith(("#", "//")))
    first = next(rest, None)
    if first is None:
        raise InputError(f"{name} is empty.")
    filled = chain([first], rest)
    if first[1].startswith("{") and first[1].endswith("}"):
        parsed = (
            (n, value)
            for n, line in filled
            for value in _values(line, f"{name}, line {n}", decoder)
        )
        return "line", _objects(parsed, f"{name}, line")
    parts, last = [], 1
    for number, line in filled:  # keep the line numbers for the parser's message
        parts.append("\n" * (number - last) + line)
        last = number
    values = (v if isinstance(v, list) else [v] for v in _values("".join(parts), name, decoder))
    return "record", _objects(enumerate(chain.from_iterable(values), 1), f"{name}, record")


def _objects(values: Iterable[tuple[int, Any]], place: str) -> Records:
    for number, value in values:
        if not isinstance(value, dict):
            raise InputError(f"{place} {number}: expected an object, but found {value!r:.60}.")
        yield number, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        key, count = Counter(key for key, _ in pairs).most_common(1)[0]
        raise InputError(f"{key} is a duplicate; it is given {count} times.")
    return mapping


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def _values(text: str, place: str, decoder: json.JSONDecoder | None = None) -> list[Any]:
    most = limits.MAX_JSON_DEPTH
    if text.count("[") + text.count("{") > most:
        steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
        if any(depth > most for depth in accumulate(steps)):
            raise InputError(f"{place}: JSON is nested past the limit of {most} levels.")
    values, end = [], 0
    try:
        while start := _VALUE_START.search(text, end):
            value, end = (decoder or _DECODER).raw_decode(text, start.start())
            values.append(value)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except ValueError as error:
        raise InputError(f"{place}: this is not valid JSON ({error}).") from None
    return values
