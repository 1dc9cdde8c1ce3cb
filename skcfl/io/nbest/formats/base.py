"""What the built-in formats share: they work block by block, so files can exceed memory."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import isfinite, isnan
from pathlib import Path
from typing import BinaryIO
from unicodedata import normalize

import numpy as np

from skcfl.data.collect import MemorySpool, Spool, collect, grouped
from skcfl.data.intake import as_ids
from skcfl.data.kernels import Matrix, is_sparse
from skcfl.data.nbest import NBest, view_of
from skcfl.data.pool import Pool
from skcfl.data.text import TextColumn
from skcfl.exceptions import InputError
from skcfl.io.files import limits
from skcfl.io.files.streams import display_name, open_input
from skcfl.io.files.text import Text
from skcfl.io.nbest.blocks import blocks_of
from skcfl.io.nbest.gaps import with_gaps_settled

BLOCK_ROWS = 1 << 13
_ROWS_THAT_SET_A_RULE = 20
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class ListFile(Text):
    """A file of lists, and what its reader finds out besides the rows."""

    def __init__(
        self, stream: BinaryIO, name: str, encoding: str | None = None, allow_missing: bool = False
    ) -> None:
        super().__init__(stream, name, encoding)
        self.allow_missing = allow_missing
        self.sparse: str | None = None  # a pattern for features that the format omits if 0
        self.dense: set[str] = set()  # features that every candidate should have
        self.unread: set[str] = set()  # the columns or keys that were skipped
        self.id_shift = 0


class BlockFormat(ABC):
    """A `Format` that reads from a stream."""

    notes_what_it_skips = False  # in `ListFile.unread`

    @abstractmethod
    def recognises(self, head: bytes) -> bool: ...

    @abstractmethod
    def blocks(self, file: ListFile) -> Iterator[Pool]:
        """The file's rows, in its own order."""

    def read(self, path: Path) -> NBest:
        with open_input(path) as stream:
            file = ListFile(stream, display_name(path))
            return view_of(grouped(joined_runs(self.blocks(file), file)))


class BlockWriter(ABC):
    keeps_float32 = False

    @abstractmethod
    def write_blocks(self, blocks: Iterable[Pool], stream: BinaryIO) -> None:
        """There is at least one block, and all have the same columns."""

    def write(self, lists: NBest, stream: BinaryIO) -> None:
        self.write_blocks(blocks_of(lists), stream)


def joined_runs(
    blocks: Iterable[Pool], file: ListFile, new_spool: Callable[[], Spool] = MemorySpool
) -> Pool:
    runs = collect(_within_limits(blocks, file.name), new_spool=new_spool)
    if runs is None:
        raise InputError(f"{file.name} holds no candidates.")
    if not runs.feature_names and runs.texts is None and runs.systems is None:
        raise InputError(f"{file.name} holds no features, texts or systems to rank by.")
    runs = replace(runs, systems=runs.systems and spelled_alike(runs.systems, file.name))
    runs = replace(runs, allow_missing=file.allow_missing, id_shift=file.id_shift)
    n_rows, width = runs.features.shape
    # Where lines end with no total, a short last row is the only sign of a file that stops early.
    may_be_cut = file.lacks_last_line_feed and runs.model_score is None
    may_be_cut &= is_sparse(runs.features) and n_rows >= _ROWS_THAT_SET_A_RULE
    if may_be_cut and runs.features.indptr[-2] == (n_rows - 1) * width and file.sparse:
        raise InputError(
            f"{file.name}: the last line has no end, and lacks features. Is the file cut short?"
        )
    return with_gaps_settled(runs, file.name, file.dense, file.sparse)


def spelled_alike(systems: TextColumn, place: str) -> TextColumn:
    """Names that look the same are one system. Those that nearly do are refused."""
    plain = {name: normalize("NFC", name).strip() for name in dict.fromkeys(systems)}
    first_spelling: dict[str, str] = {}
    for name in plain.values():
        first = first_spelling.setdefault(normalize("NFKC", name).casefold().strip("."), name)
        if first != name:
            raise InputError(
                f"{place}: {first!a} and {name!a} may be one system or two. Spell it one way, or "
                "give them names that differ in more than case and punctuation."
            )
    if len(first_spelling) == len(plain):
        return systems
    return TextColumn.from_strings(map(plain.__getitem__, systems))


def _within_limits(blocks: Iterable[Pool], name: str) -> Iterator[Pool]:
    """Refuse an endless list, or endless new features, without reading to the end."""
    names: set[str] = set()
    last_id, last_size = None, 0
    for block in blocks:
        names.update(block.feature_names)
        limits.check_feature_count(len(names), name)
        sizes = np.diff(block.offsets)
        sizes[0] += last_size if block.ids[0] == last_id else 0
        limits.check_list_length(sizes.max(), f"{name}: list {block.ids[sizes.argmax()]}")
        last_id, last_size = block.ids[-1], sizes[-1]
        yield block


def parsed_id(text: str) -> int | str:
    """An integer only if it prints back the same, so that ``007`` and ``7`` stay two ids."""
    return int(text) if _PLAIN_INTEGER.fullmatch(text) else text


def excerpt(value: object) -> str:
    """Quote a piece of a file in a message, briefly."""
    shown = repr(value.decode(errors="replace") if isinstance(value, bytes) else value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."


class BlockBuilder:
    """Gathers candidates one by one. One builder serves a whole file, and checks across blocks."""

    def __init__(self, name: str, unit: str = "line", allow_missing: bool = False) -> None:
        self.name, self.unit, self.allow_missing = name, unit, allow_missing
        self._bare_width: int | None = None
        self._has: tuple[bool, ...] = ()
        self._first_seen: dict[str, tuple[bool, int]] = {}
        self._clear()

    def _clear(self) -> None:
        self._column_of: dict[str, int] = {}
        self._values: list[float] = []
        self._columns: list[int] = []
        self._indptr = [0]
        self._texts: list[str] = []
        self._totals: list[float] = []
        self._grades: list[float] = []
        self._last_row: tuple[Sequence[str], list[int]] = (), []
        self._runs: list[tuple[int | str, str | None]] = []
        self._starts: list[int] = []

    def __len__(self) -> int:
        return len(self._indptr) - 1

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.name}, {self.unit} {line}: {cause}")

    def check_alike(self, line: int, part: str, present: bool) -> None:
        """Every line has this part, or none has."""
        expected, first = self._first_seen.setdefault(part, (present, line))
        if present != expected:
            here, there = ("has", "lacks") if present else ("lacks", "has")
            raise self.error(
                line,
                f"this candidate {here} {part}, which {self.unit} {first} {there}. "
                "Is the file cut short, or joined from different files?",
            )

    def check_bare(self, line: int, width: int) -> None:
        """Without names, only a number's place says which feature it is. 0 is for named ones."""
        self.check_alike(line, "bare numbers as features", width > 0)
        self._bare_width = self._bare_width or width
        if width != self._bare_width:
            raise self.error(line, f"there are {width} features, but {self._bare_width} above.")

    def add(
        self,
        line: int,
        list_id: int | str,
        text: str | None,
        names: Sequence[str],
        values: Sequence[float],
        total: float | None,
        source: str | None = None,
        grade: float | None = None,
    ) -> None:
        if list_id == "":
            raise self.error(line, "the id is missing.")
        if (has := (text is not None, total is not None, grade is not None)) != self._has:
            for part, present in zip(("a text", "a total", "a grade"), has, strict=True):
                self.check_alike(line, part, present)
            self._has = has
        if not isfinite(sum(values, (total or 0.0) + (grade or 0.0))):
            parts = {f"feature {name}": value for name, value in zip(names, values, strict=True)}
            if self.allow_missing:
                parts = {part: value for part, value in parts.items() if not isnan(value)}
            for part, value in (parts | {"the total": total, "the grade": grade}).items():
                if not isfinite(value or 0.0):
                    advice = "It must be finite: drop the candidate, or floor the value."
                    raise self.error(line, f"in list {list_id}, {part} is {value}. {advice}")
        if not self._runs or self._runs[-1] != (list_id, source):
            self._runs.append((list_id, source))
            self._starts.append(len(self))
        if names != self._last_row[0]:
            column_of = self._column_of
            self._last_row = names, [column_of.setdefault(name, len(column_of)) for name in names]
        self._columns += self._last_row[1]
        self._values += values
        self._indptr.append(len(self._values))
        if text is not None:
            self._texts.append(text)
        if total is not None:
            self._totals.append(total)
        if grade is not None:
            self._grades.append(grade)

    def flush(self, at_least: int = 1) -> Iterator[Pool]:
        """Hand over what has gathered, if it is enough."""
        if len(self) < at_least:
            return
        ids, sources = zip(*self._runs, strict=True)
        values, columns = np.array(self._values, np.float64), np.array(self._columns, np.int32)
        block = Pool(
            matrix_of(values, columns, np.array(self._indptr), len(self._column_of)),
            np.array([*self._starts, len(self)], np.int64),
            tuple(self._column_of),
            as_ids(ids, len(ids)),
            texts=_column(self._texts),
            model_score=np.array(self._totals, np.float64) if self._totals else None,
            sources=_column(sources),
        )
        if self._grades:
            from skcfl.metrics.grades import with_grades

            block = with_grades(block, np.array(self._grades))
        self._clear()
        yield block


def matrix_of(values: np.ndarray, columns: np.ndarray, indptr: np.ndarray, width: int) -> Matrix:
    """Dense if every row has every column."""
    shape = len(indptr) - 1, width
    if len(values) < shape[0] * width:
        from scipy import sparse

        return sparse.csr_array((values, columns, indptr), shape)
    matrix = np.empty(shape)
    np.put_along_axis(matrix, columns.reshape(shape), values.reshape(shape), axis=1)
    return matrix


def _column(strings: Sequence[str | None]) -> TextColumn | None:
    if all(each is None for each in strings):
        return None
    return TextColumn.from_strings(each or "" for each in strings)
