"""Split texts into words, and give each word and n-gram a key, many texts at once.

A key is a 52-bit hash of the spelling. No word becomes a Python object until it is named, which
makes this several times as fast as ``str.split`` and a dictionary.
"""

import re
import sys
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from skcfl.data.kernels import offsets_of

# These mean something in n-best or weights files, or in our own names.
RESERVED = "%+=|#"
# A key leaves this many low bits empty, so that it can be sorted with its text's number.
SPARE_BITS = 12

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no spaces between words.
_UNSPACED = re.compile(
    "[\u0e00-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
)
_LETTER_BASE, _WORD_BASE = 0x5851F42D4C957F2D, 0x2545F4914F6CDD1D
_KEPT_POWERS = 1 << 18
# What a character is to a word. A rewritten one becomes several letters, or none.
_SPACE, _LETTER, _ALONE, _REWRITTEN = 1, 2, 3, 4


def escaped(text: str, reserved: str = RESERVED) -> str:
    """Percent-encode what could not stand in a feature's name in every kind of weights file."""
    return "".join(
        letter
        if letter.isprintable() and letter != " " and letter not in reserved
        else "".join(f"%{byte:02X}" for byte in letter.encode("utf-8", "surrogatepass"))
        for letter in text
    )


class Letters:
    """Texts as one array of code points, with a space before and after each text."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts, self.joined = texts, f" {'  '.join(texts)} "
        encoded = self.joined.encode("utf-32-le", "surrogatepass")
        self.codes = np.frombuffer(encoded, np.uint32).astype(np.int64)
        self.sizes = np.fromiter(map(len, texts), np.int64, len(texts))
        self.offsets = offsets_of(self.sizes + 2)


class LetterTable:
    """A kind, from 1 up, and a number for each character. Each is worked out when first met."""

    def __init__(self, describe: Callable[[str], tuple[int, int]]) -> None:
        self._describe = describe
        self._kinds = np.zeros(sys.maxunicode + 1, np.int8)
        self.numbers = np.zeros(sys.maxunicode + 1, np.int64)

    def kinds(self, codes: np.ndarray) -> np.ndarray:
        while np.count_nonzero(kinds := self._kinds.take(codes)) < len(codes):
            for code in np.unique(codes[kinds == 0]).tolist():
                kind, self.numbers[code] = self._describe(chr(code))
                self._kinds[code] = kind  # last, since it tells other threads that all is there
        return kinds


@dataclass(frozen=True, eq=False)
class Terms:
    """Words or n-grams as they occur: for each a key, and the number of its text."""

    keys: np.ndarray
    rows: np.ndarray
    spell: Callable[[int], str]  # from its place in these arrays
    values: np.ndarray | None = None


class Splitter:
    """Finds words by a rule, which rewrites a character so that spaces then part the words."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule, self._table = lru_cache(1 << 14)(rule), LetterTable(self._described)

    def words_of(self, text: str) -> list[str]:
        return "".join(map(self._rule, text)).split()

    def ngrams(self, letters: Letters, longest: int, joint: str) -> list[Terms]:
        """The words, then the bigrams, and so on."""
        found = [words := self.words(letters)]
        keys = words.keys
        for more in range(1, longest):
            keys = joined(keys[:-1], words.keys[more:])
            starts = np.flatnonzero(words.rows[:-more] == words.rows[more:])
            found.append(Terms(keys[starts], words.rows[starts], _run(words, starts, more, joint)))
        return found

    def words(self, letters: Letters) -> Terms:
        kinds = self._table.kinds(letters.codes)
        if kinds.max() == _REWRITTEN:
            texts = letters.texts
            for letter in map(chr, np.unique(letters.codes[kinds == _REWRITTEN]).tolist()):
                texts = [text.replace(letter, self._rule(letter)) for text in texts]
            kinds = self._table.kinds((letters := Letters(texts)).codes)
        goes_on = (kinds[1:] == _LETTER) & (kinds[:-1] == _LETTER)
        starts = np.flatnonzero((kinds[1:] != _SPACE) & ~goes_on) + 1
        keys = _hashed(self._table.numbers.take(letters.codes), starts)
        firsts = starts.searchsorted(letters.offsets)
        rows = np.arange(len(letters.sizes)).repeat(firsts[1:] - firsts[:-1])

        def spell(at: int) -> str:
            stop = starts[at + 1] if at + 1 < len(starts) else None
            return self.words_of(letters.joined[starts[at] : stop])[0]

        return Terms(keys, rows, spell)

    def _described(self, letter: str) -> tuple[int, int]:
        spelt = self._rule(letter)
        if spelt == " ":
            return _SPACE, 0
        if spelt.startswith(" "):
            digits = enumerate(spelt.strip(" "))
            return _ALONE, _signed(sum((ord(each) + 1) * _LETTER_BASE**at for at, each in digits))
        return (_LETTER, ord(spelt) + 1) if len(spelt) == 1 else (_REWRITTEN, 0)


def _run(words: Terms, starts: np.ndarray, more: int, joint: str) -> Callable[[int], str]:
    return lambda at: joint.join(map(words.spell, range(starts[at], starts[at] + more + 1)))


def _as_in_names(letter: str) -> str:
    """Lower-case words, fit for names. A mark, or a character of an unspaced script, is a word."""
    category = unicodedata.category(letter)
    if letter.isspace():
        return " "
    if category == "Cf":  # invisible, such as a soft hyphen
        return ""
    if category[0] in "LMN" and not _UNSPACED.match(letter):
        return letter.casefold()
    return f" {escaped(letter)} "


AS_IN_NAMES = Splitter(_as_in_names)
AT_SPACES = Splitter(lambda letter: " " if letter.isspace() else letter)
words_of = AS_IN_NAMES.words_of


def joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The key of a term that consists of two."""
    return first * _WORD_BASE + second


def keys_of(spellings: Sequence[str], joint: str) -> np.ndarray:
    """The keys of terms that are spelt out, with ``joint`` between their words."""
    terms = [spelling.split(joint) for spelling in spellings]
    letters = Letters([word for term in terms for word in term])
    numbers, starts = letters.codes + 1, letters.offsets[:-1]
    numbers[starts] = numbers[letters.offsets[1:] - 1] = 0
    words = _hashed(numbers, starts + 1) if terms else np.zeros(0, np.int64)
    sizes = np.fromiter(map(len, terms), np.int64, len(terms))
    keys, firsts = np.zeros(len(terms), np.int64), offsets_of(sizes)
    for at in range(sizes.max(initial=0)):
        longer = np.flatnonzero(sizes > at)
        keys[longer] = joined(keys[longer], words[firsts[longer] + at])
    return keys


def _hashed(numbers: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """From each start to the next, the polynomial that has these numbers as its coefficients."""
    size = len(numbers)
    powers, inverses = _usual_powers() if size <= _KEPT_POWERS else _powers(size)
    numbers *= powers[:size]
    keys = np.add.reduceat(numbers, starts) * inverses.take(starts - 1)
    return keys & -(1 << SPARE_BITS)


def _powers(count: int) -> list[np.ndarray]:
    bases = _LETTER_BASE, _signed(pow(_LETTER_BASE, -1, 2**64))
    return [np.full(count, base, np.int64).cumprod() for base in bases]


@lru_cache(1)
def _usual_powers() -> list[np.ndarray]:
    return _powers(_KEPT_POWERS)


def _signed(number: int) -> int:
    """As it would wrap around in an int64."""
    return (number + 2**63) % 2**64 - 2**63
