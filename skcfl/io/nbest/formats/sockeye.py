"""Sockeye's JSON output."""

import re
from collections.abc import Iterator
from contextlib import suppress
from math import isinf
from typing import Any

from skcfl.data.pool import Pool
from skcfl.exceptions import InputError
from skcfl.io.files.json_text import is_json, json_records
from skcfl.io.files.text import head_text
from skcfl.io.nbest.formats.base import BLOCK_ROWS, BlockBuilder, BlockFormat, ListFile, excerpt
from skcfl.io.nbest.formats.layouts import Record, message_text


class Sockeye(BlockFormat):
    """Its own ``sentence_id`` may count from 0 or from 1, so a list's id is its line's place."""

    def recognises(self, head: bytes) -> bool:
        text = head_text(head)
        first = re.split(r'\}\s*+,?\s*+\{\s*+"', text, maxsplit=1)[0]
        keys = set(re.findall(r'"(translations?|scores?|sentence_id|features)"\s*:', first))
        is_best_only = keys == {"translation", "score", "sentence_id"}
        return is_json(text) and ({"translations", "scores"} <= keys or is_best_only)

    def blocks(self, file: ListFile) -> Iterator[Pool]:
        unit, records = json_records(file.lines(), file.name)
        builder, seen, shifts = BlockBuilder(file.name, unit), set(), set()
        for list_id, (line, record) in enumerate(records):
            own_id = record.get("sentence_id")
            # With an id that repeats, each line is a candidate and not a list.
            if "translations" not in record and repr(own_id) in seen:
                raise builder.error(line, "the sentence_id repeats. Use --format jsonl.")
            seen.add(repr(own_id))
            shifts.add(own_id - list_id if isinstance(own_id, int) else 0)
            try:
                source = message_text(record["text"]) if "text" in record else None
                translations = list(_translations(record))
            except InputError as error:
                raise builder.error(line, str(error)) from None
            for text, costs in translations:
                names = ["cost", *(f"factor{at}_cost" for at in range(1, len(costs)))]
                builder.add(line, list_id, text, names, costs, None, source)
            yield from builder.flush(BLOCK_ROWS)
        file.id_shift = shifts.pop() if len(shifts) == 1 else 0
        yield from builder.flush()


def _translations(record: Record) -> Iterator[tuple[str, list[float]]]:
    texts = record.get("translations") or [record.get("translation")]
    scores = record.get("scores") or [record.get("score")]
    if not (isinstance(texts, list) and isinstance(scores, list)):
        raise InputError("translations and scores must be lists.")
    if len(texts) != len(scores):
        raise InputError(f"there are {len(texts)} translations and {len(scores)} scores.")
    for text, score in zip(texts, scores, strict=True):
        if not isinstance(text, str):
            raise InputError(f"the translation {excerpt(text)} is no string.")
        # With target factors, the words' cost is followed by one for each factor.
        costs = list(map(_cost, score if isinstance(score, list) and score else [score]))
        # A blank source gets an empty translation with an infinite score, and no rival.
        yield text, [0.0] if not any(texts) and isinf(costs[0]) else costs


def _cost(score: Any) -> float:
    with suppress(TypeError, ValueError, OverflowError):
        return float(score)
    raise InputError(f"a score must be a number, but is {excerpt(score)}.")
