"""Marks that decoders leave in the text, and that are not part of any word."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from skcfl.data.collect import MemorySpool, Spool, Texts
from skcfl.data.pool import Pool
from skcfl.data.text import TextColumn
from skcfl.exceptions import note

_TRACE = re.compile(r"(?:\A| )\|[0-9]++-[0-9]++(?:,[^|]*+)?\|(?= |\Z)")
_JOINT = re.compile(r"@@(?: |\Z)| ##(?=\w)")  # BPE's, WordPiece's
_WORD_START = "\u2581"  # SentencePiece's


def without_subword_marks(text: str) -> str:
    if _WORD_START in text:
        return text.replace(" ", "").replace(_WORD_START, " ").strip(" ")
    return _JOINT.sub("", text)


def has_subword_marks(texts: Iterable[str]) -> bool:
    return any(_WORD_START in text or "@@ " in text for text in texts)


def _is_traced(column: TextColumn, name: str) -> bool:
    """Whether the candidates end in a segment mark, as all do in a trace."""
    sample = column.take(np.arange(0, len(column), len(column) // 200 + 1))
    texts = [text for text in sample if text]
    marked = [text for text in texts if _TRACE.search(text)]
    if marked and len(marked) == len(texts) and all(text.endswith("|") for text in texts):
        return True
    if marked:
        note(f"{name}: marks such as |0-1| are kept as text. --strip-traces removes them.")
    return False


def stripped(
    pool: Pool,
    name: str,
    subwords: bool,
    traces: bool | None,
    new_spool: Callable[[], Spool] = MemorySpool,
) -> Pool:
    """Remove the marks that the user named; traces also if that was left open and they are one."""
    if pool.texts is None:
        return pool
    texts, sources = pool.texts, pool.sources
    if _is_traced(texts, name) if traces is None else traces:
        texts = _mapped(lambda text: _TRACE.sub("", text).strip(" "), texts, new_spool)
    if subwords:
        texts = _mapped(without_subword_marks, texts, new_spool)
        sources = sources and _mapped(without_subword_marks, sources, new_spool)
    return replace(pool, texts=texts, sources=sources)


def _mapped(
    change: Callable[[str], str], column: TextColumn, new_spool: Callable[[], Spool]
) -> TextColumn:
    changed, texts = Texts(new_spool), map(change, column)
    while block := list(islice(texts, 1 << 14)):
        changed.extend(TextColumn.from_strings(block))
    return changed.column() or column
