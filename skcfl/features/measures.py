"""The numbers that every text gets: length, agreement, overlap with the source, and marks.

Stored weights name these measures, so a measure's definition must never change.
Each gives a value for every row of a block, though only the candidates' values mean anything.
"""

import unicodedata
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from skcfl.features.answers import final_answer
from skcfl.features.block import Block, Held, once
from skcfl.features.words import LetterTable

_MARKS = {"commas": ",;:、،", "stops": ".。।", "questions": "?؟", "exclamations": "!"}
_MARKS |= {"quotes": '"“”„«»「」『』', "line_breaks": "\n"}
_CATEGORIES = {"Nd": "digits", "Lu": "capitals", "Ps": "brackets", "Pd": "dashes", "So": "symbols"}
_KINDS = [*_MARKS, *_CATEGORIES.values(), "other"]

Measure = Callable[[Block], np.ndarray]


class _Sharing:
    """Who else in a list holds each of a text's terms."""

    def __init__(self, held: Held, block: Block) -> None:
        self._rows, self._is_candidate, self.distinct = held.rows, block.is_candidate, held.distinct
        self._run = held.starts_run.astype(np.int64).cumsum()
        is_asked = np.zeros(len(self._run) + 1, bool)
        is_asked[self._run.compress((~block.is_candidate).take(held.rows))] = True
        self._in_source = is_asked.take(self._run)
        self.copied = np.bincount(held.rows.compress(self._in_source), minlength=held.n_rows)

    def among_others(self, weights: np.ndarray, *, in_source: bool) -> np.ndarray:
        """Over each text's terms, the sum of the weights of the other candidates that hold it."""
        own = (weights * self._is_candidate).take(self._rows)
        if not in_source:
            own[self._in_source] = 0
        others = np.bincount(self._run, own).take(self._run) - own
        return np.bincount(self._rows, others, len(weights))


@once
def _n_others(block: Block) -> np.ndarray:
    return block.sizes[block.owner] - 1


@once
def _length(block: Block) -> np.ndarray:
    return np.log1p(block.letters().sizes)


def _from_median(block: Block) -> np.ndarray:
    length, first, others = _length(block), block.offsets[block.owner], _n_others(block)
    ordered = length[np.lexsort((length, ~block.is_candidate, block.owner))]
    return abs(length - (ordered[first + others // 2] + ordered[first + (others + 1) // 2]) / 2)


@once
def _length_ratio(block: Block) -> np.ndarray:
    of_source = _length(block)[block.source]
    return (of_source > 0) * (_length(block) - of_source)


def _share_alike(values: Sequence[Hashable | None], block: Block) -> np.ndarray:
    """The share of the other candidates that have the very same value. None equals nothing."""
    first_row: dict[tuple[int, Hashable], int] = {}
    keys = enumerate(zip(block.owner.tolist(), values, strict=True))
    firsts = np.array(
        [row if key[1] is None else first_row.setdefault(key, row) for row, key in keys]
    )
    return _share(np.bincount(firsts, block.is_candidate)[firsts] - 1, _n_others(block))


def _votes(block: Block) -> np.ndarray:
    texts = zip(block.letters().texts, block.is_candidate.tolist(), strict=True)
    return _share_alike([final_answer(text) if counts else None for text, counts in texts], block)


@once
def _trigrams(block: Block) -> tuple[_Sharing, np.ndarray]:
    """By a 32-bit hash of the three characters around each one; and what makes a text's norm 1."""
    letters = block.letters()
    codes = letters.codes.astype(np.uint32)
    hashes = (codes[:-2] * np.uint32(0x9E3779B1) + codes[1:-1]) * np.uint32(0x85EBCA77) + codes[2:]
    is_inside, ends = np.ones(len(hashes), bool), letters.offsets[1:-1]
    is_inside[ends - 2] = is_inside[ends - 1] = False
    keys = hashes[is_inside].astype(np.int64) << 32
    sharing = _Sharing(Held(keys, np.arange(len(block.owner)).repeat(letters.sizes), block), block)
    return sharing, _share(1, np.sqrt(sharing.distinct))


def _cosine_with_others(block: Block) -> np.ndarray:
    sharing, scale = _trigrams(block)
    return _share(scale * sharing.among_others(scale, in_source=True), _n_others(block))


def _cosine_with_source(block: Block) -> np.ndarray:
    sharing, scale = _trigrams(block)
    return scale * scale[block.source] * sharing.copied


@once
def _n_terms(block: Block, order: int) -> np.ndarray:
    firsts = block.ngrams()[order - 1].rows.searchsorted(np.arange(len(block.owner) + 1))
    return firsts[1:] - firsts[:-1]


def _overlaps(unit: str, order: int) -> dict[str, Measure]:
    @once
    def shared(block: Block) -> _Sharing:
        return _Sharing(block.held(block.ngrams()[order - 1]), block)

    def repeated(block: Block) -> np.ndarray:
        return _share(_n_terms(block, order) - shared(block).distinct, _n_terms(block, order))

    # Answers that repeat the question agree on that, so only what they add is counted.
    def confirmed(block: Block) -> np.ndarray:
        added = shared(block).distinct - shared(block).copied
        found = shared(block).among_others(np.ones(len(added)), in_source=False)
        return _share(found, added * _n_others(block))

    def covered(block: Block) -> np.ndarray:
        added = shared(block).distinct - shared(block).copied
        found = shared(block).among_others(_share(1, added), in_source=False)
        return _share(found, _n_others(block))

    return {
        f"text.source:{unit}_copied": lambda b: _share(shared(b).copied, shared(b).distinct),
        f"text.source:{unit}_covered": lambda b: _share(
            shared(b).copied, shared(b).distinct[b.source]
        ),
        f"text.marks:{unit}_repeated": repeated,
        f"text.agreement:{unit}_confirmed": confirmed,
        f"text.agreement:{unit}_covered": covered,
    }


def _described(letter: str) -> tuple[int, int]:
    """Its kind of mark, and whether it is punctuation."""
    category = unicodedata.category(letter)
    by_category = _CATEGORIES.get(category, "other")
    kind = next((kind for kind, of in _MARKS.items() if letter in of), by_category)
    return _KINDS.index(kind) + 1, category[0] == "P"


_MARK_TABLE = LetterTable(_described)


@once
def _marks(block: Block) -> dict[str, np.ndarray]:
    letters, width = block.letters(), len(_KINDS)
    kinds = _MARK_TABLE.kinds(letters.codes)
    marks = (kinds != width).nonzero()[0]
    firsts = marks.searchsorted(letters.offsets)
    cells = np.arange(0, len(block.owner) * width, width).repeat(firsts[1:] - firsts[:-1])
    counts = np.bincount(cells + kinds.take(marks), minlength=len(block.owner) * width)
    found = dict(zip(_KINDS, np.log1p(counts).reshape(-1, width).T[1:], strict=False))
    return found | {"ends_in_mark": _MARK_TABLE.numbers[letters.codes[letters.offsets[1:] - 2]]}


def _mark(kind: str) -> Measure:
    return lambda block: _marks(block)[kind]


def _share(part: np.ndarray | int, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.zeros(len(whole)), where=whole > 0)


MEASURES: dict[str, Measure] = {
    "text.length:characters": _length,
    "text.length:words": lambda block: np.log1p(_n_terms(block, 1)),
    "text.length:from_median": _from_median,
    "text.source:length_ratio": _length_ratio,
    "text.source:length_gap": lambda block: abs(_length_ratio(block)),
    "text.agreement:copies": lambda block: _share_alike(block.letters().texts, block),
    "text.answer:votes": _votes,
    "text.agreement:characters": _cosine_with_others,
    "text.source:characters": _cosine_with_source,
    **_overlaps("words", 1),
    **_overlaps("bigrams", 2),
    **{f"text.marks:{kind}": _mark(kind) for kind in [*_KINDS[:-1], "ends_in_mark"]},
}
