"""Read Vowpal Wabbit's logs for --cb_adf: its text format, and dsjson. Costs are negated."""

import json
import math
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, groupby
from pathlib import Path
from typing import Any

import numpy as np

from skcfl.data.intake import as_ids
from skcfl.data.kernels import offsets_of
from skcfl.data.nbest import NBest, view_of
from skcfl.data.pool import Pool
from skcfl.exceptions import InputError, warn
from skcfl.io.feedback.columns import Options
from skcfl.io.files.json_text import is_json, json_records
from skcfl.io.files.streams import PathLike, display_name, open_input, peek
from skcfl.io.files.text import Text, head_text
from skcfl.io.table import Table

Features = dict[str, float]
Record = dict[str, Any]
# The line, the shared features, each action's, and the row of feedback.
Event = tuple[int, Features, list[Features], Record]

# Shared features may make this many values, and a tenth as many names, in any log. Beyond that,
# they may make ten for each feature or action in the file.
MOST_VALUES = 10_000_000
_KEYS = ("_label_cost", "_labelindex", "_multi", "_outcomes")
_JSON_KEY = re.compile(rf'(?<!\\)"(?:{"|".join(_KEYS)})"\s*:', re.IGNORECASE)
_LABELLED = re.compile(r"^\s*(?:shared\b|\w+:[-+\d.e]+:[\d.e-]+)[^|\n]*\|(?!\|)", re.MULTILINE)


def is_log(path: PathLike) -> bool:
    if not Path(path).is_file():  # a pipe can be read only once
        return False
    with open_input(path) as stream:
        head = head_text(stream.read(1 << 16)).removeprefix("\ufeff")
    return (_JSON_KEY if is_json(head) else _LABELLED).search(head) is not None


def has_its_keys(table: Table) -> bool:
    return any(column.lower() in _KEYS for column in table.columns)


def read_events(source: PathLike | Table, options: Options) -> tuple[NBest, Table]:
    """The lists, and a table with a row for each."""
    if isinstance(source, Table):
        name, unit = source.name, source.unit
        events = _json_events(source.records(), name, unit)
    else:
        with open_input(source) as stream:
            head, stream = peek(stream, 1 << 16)
            name, unit = display_name(source), "line"
            lines = enumerate(Text(stream, name, options.encoding).csv_lines(), 1)
            if is_json(head_text(head)):
                unit, records = json_records(lines, name, _KEEPS_REPEATS)
                events = _json_events(records, name, unit)
            else:
                events = list(_text_events(lines, name))
    if not events:
        raise InputError(f"{name} holds no decision to learn from.")
    has_ids = any("id" in row for *_, row in events)
    ids = [row.pop("id", at) for at, (*_, row) in enumerate(events)]
    table = Table.from_rows(name, ((line, row) for line, *_, row in events), unit)
    return _lists(events, ids, has_ids, name, options.vw_products), table


def _text_events(lines: Iterable[tuple[int, str]], name: str) -> Iterator[Event]:
    """A line for each action, after an optional shared one. A blank line ends the event."""
    for is_filled, group in groupby(lines, lambda each: bool(each[1].strip())):
        if not is_filled:
            continue
        actions: list[Features] = []
        row: Record = {"chosen": None, "reward": None}
        shared, where = {}, 0
        for number, line in group:
            try:
                label, features = _text_line(line.strip())
                if label == "shared" and not actions:
                    shared = features
                    continue
                if label and where:
                    raise InputError(
                        "a second label in one event. --cb_adf ends each event with a blank line. "
                        "Plain --cb, with one line for each event, is not read: it does not list "
                        "the actions"
                    )
                if label:
                    row, where = _label(label) | {"chosen": len(actions)}, number
            except InputError as error:
                raise InputError(f"{name}, line {number}: {error}.") from None
            actions.append(features)
        if not actions:
            raise InputError(f"{name}, line {number}: this event has no actions.")
        yield where or number, shared, actions, row


def _text_line(line: str) -> tuple[str, Features]:
    head, *namespaces = line.split("|")
    if not namespaces:
        raise InputError("expected a | before the features")
    words = head.split()
    # A tag touches the bar, or begins with an apostrophe.
    is_tag = words and (words[-1].startswith("'") or not head[-1].isspace())
    if is_tag and words != ["shared"] and words[-1].count(":") != 2:
        words.pop()
    features: Features = defaultdict(float)
    for part in namespaces:
        tokens = part.split()
        space, _, scale = (tokens.pop(0) if part[:1].strip() else "").partition(":")
        for token in tokens:
            name, _, text = token.partition(":")
            try:
                value = float(text or 1)
            except ValueError:
                name, value = f"{name}={text}", 1
            # A value with no name is known by its place.
            name = name or str(sum(key.startswith(f"{space}^") for key in features))
            features[f"{space}^{name}"] += _finite(value) * _finite(scale or 1)
    return " ".join(words), features


def _label(label: Any) -> Record:
    parts: list[Any]
    if isinstance(label, dict):
        lower = {key.lower(): value for key, value in label.items()}
        parts = [lower.get(key) for key in ("action", "cost", "probability")]
    elif len(parts := str(label).split(":")) != 3:
        raise InputError(f"the label {label!r:.60} is not action:cost:probability, as --cb_adf has")
    return {"reward": 0 - _finite(parts[1]), "propensity": parts[2]}


def _finite(value: Any) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{value!r:.60} is not a finite number")


def _with_repeats(pairs: list[tuple[str, Any]]) -> Record:
    """A key may repeat, to give several features. Each repeat gets a mark at its end."""
    record: Record = {}
    for key, value in pairs:
        while key in record:
            key += "\0"
        record[key] = value
    return record


_KEEPS_REPEATS = json.JSONDecoder(object_pairs_hook=_with_repeats)


def _json_events(records: Iterable[tuple[int, Record]], name: str, unit: str) -> list[Event]:
    events, n_skipped = [], 0
    for line, record in records:
        # The service also logs rewards that came too late, and decisions that it never acted on.
        if "RewardValue" in record or record.get("_skipLearn"):
            n_skipped += 1
            continue
        context = record.get("c", record)
        try:
            actions = context.get("_multi") if isinstance(context, dict) else None
            if not isinstance(actions, list) or not actions or "_slots" in context:
                raise InputError("expected one decision among the actions in _multi, with no slots")
            features = _json_features(context), list(map(_json_features, actions))
            events.append((line, *features, _json_label(record, actions)))
        except InputError as error:
            raise InputError(f"{name}, {unit} {line}: {error}.") from None
    if n_skipped:
        warn(f"{name}: {n_skipped:,} _skipLearn or RewardValue line(s) left out.")
    return events


def _json_label(record: Record, actions: list[Any]) -> Record:
    record = {key.lower(): value for key, value in record.items()}
    row = {"chosen": None, "reward": None, "time": record.get("timestamp")}
    row |= {"pdrop": record.get("pdrop")} | (
        {"id": record["eventid"]} if "eventid" in record else {}
    )
    for at, action in enumerate(actions):
        if "_label" in action:
            return row | _label(action["_label"]) | {"chosen": at}
    # "a" ranks the actions, which count from 1, with the one shown first; "p" follows it.
    first = {
        key: record[key][0] for key in "ap" if isinstance(record.get(key), list) and record[key]
    }
    if (action := record.get("_label_action", first.get("a"))) is not None:
        row["chosen"] = _finite(action) - 1
    if "_label_cost" in record:
        row["reward"] = 0 - _finite(record["_label_cost"])
    propensity = record.get("_label_probability", first.get("p"))
    return row | {"chosen": record.get("_labelindex", row["chosen"]), "propensity": propensity}


def _json_features(example: Any) -> Features:
    if not isinstance(example, dict):
        raise InputError(f"an action must be an object, but is {example!r:.60}")
    features: Features = defaultdict(float)
    for name, value in _json_pairs(example, ""):
        features[name] += _finite(value)
    return features


def _json_pairs(example: Record, space: str) -> Iterator[tuple[str, Any]]:
    """An object or an array is a namespace. Keys that begin with _ are no features."""
    for key, value in example.items():
        key = key.rstrip("\0")
        if key == "_text":
            yield from ((f"{space}^{word}", 1) for word in str(value).split())
        elif key.startswith("_") or value is None or value is False:
            continue
        elif isinstance(value, dict):
            yield from _json_pairs(value, key)
        elif isinstance(value, list):
            for at, item in enumerate(value):
                yield from _json_pairs(item if isinstance(item, dict) else {str(at): item}, key)
        elif isinstance(value, str):
            yield re.sub(r"\s", "_", f"{space}^{key}={value}"), 1
        else:
            yield f"{space}^{key}", value


def _require_proportion(events: list[Event], name: str, with_products: bool) -> None:
    """Each action gets a copy of the shared features, and their products with its own."""
    sizes = np.array(
        [(len(shared), len(each), sum(map(len, each))) for _, shared, each, _ in events]
    )
    n_copies, n_products = sizes[:, 0] @ sizes[:, 1:] * [1, with_products]
    shared_names = {key for _, shared, _, _ in events for key in shared}
    action_names = {key for _, _, actions, _ in events for action in actions for key in action}
    n_names, allowed = min(n_products, len(shared_names) * len(action_names)), 10 * sizes.sum()
    if n_copies > max(MOST_VALUES, allowed):
        raise InputError(
            f"{name}: the actions would get {n_copies:,} copies of shared features, too many to "
            "hold. Keep fewer shared features."
        )
    if n_products > max(MOST_VALUES, allowed) or n_names > max(MOST_VALUES / 10, allowed):
        raise InputError(
            f"{name}: the shared features would make {n_products:,} products with the actions', "
            "too many to hold. Keep fewer of them, or pass vw_products=False (--no-vw-products); "
            "then only trees can use the shared features."
        )


def _lists(events: list[Event], ids: Any, has_ids: bool, name: str, with_products: bool) -> NBest:
    """A shared feature alone changes no choice, so it is also multiplied with the actions'."""
    from scipy import sparse

    _require_proportion(events, name, with_products)
    column_of: dict[str, int] = defaultdict(count().__next__)
    values, columns, ends = array("d"), array("i"), [0]
    for _, shared, actions, _ in events:
        for action in actions:
            row = [*shared.items(), *action.items()]
            if with_products:
                row += [
                    (f"{s}*{a.removeprefix('^')}", x * y)
                    for s, x in shared.items()
                    for a, y in action.items()
                ]
            columns.extend(column_of[key.removeprefix("^")] for key, _ in row)
            values.extend(value for _, value in row)
            ends.append(len(values))
    parts = np.asarray(values), np.asarray(columns), np.array(ends, np.int32)
    features = sparse.csr_array(parts, (len(ends) - 1, len(column_of)))
    features.sum_duplicates()
    offsets = offsets_of(np.array([len(actions) for _, _, actions, _ in events]))
    pool = Pool(features, offsets, tuple(column_of), as_ids(ids, len(events)), has_ids=has_ids)
    pool.check_finite()
    return view_of(pool)
