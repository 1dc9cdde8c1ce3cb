"""Lists in lines of ``id ||| text ||| features ||| total``: Moses, cdec, Joshua, Marian and kin."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import BinaryIO

from skcfl.data.intake import as_ids
from skcfl.data.pool import Pool, default_names
from skcfl.exceptions import InputError
from skcfl.io.files import limits
from skcfl.io.files.text import head_text
from skcfl.io.nbest.blocks import for_tables
from skcfl.io.nbest.formats.base import BlockBuilder, BlockFormat, BlockWriter, ListFile, excerpt
from skcfl.io.nbest.formats.moses_parse import WORD_SCORES, list_id_of, parse_line
from skcfl.io.nbest.formats.moses_scan import scan
from skcfl.io.nbest.formats.moses_write import moses_lines


class Moses(BlockFormat, BlockWriter):
    notes_what_it_skips = True

    def recognises(self, head: bytes) -> bool:
        return "|||" in head_text(head).lstrip().partition("\n")[0]

    def blocks(self, file: ListFile) -> Iterator[Pool]:
        reader = MosesReader(file.name, file.allow_missing)
        for first, block in file.blocks():
            if first == 1:
                _note_dialect(block.lstrip().partition(b"\n")[0], file)
            scanned = reader.scanned(block, first)
            for pool in reader.parsed(block, first) if scanned is None else [scanned]:
                yield replace(pool, from_decoder=True)

    def write_blocks(self, blocks: Iterable[Pool], stream: BinaryIO) -> None:
        stream.writelines(moses_lines(for_tables(blocks)))


def _note_dialect(line: bytes, file: ListFile) -> None:
    name = file.name
    if line.count(b"|||") > 3 and re.search(rb"\r\d++ ?\|\|\|", line):
        raise InputError(f"{name}: some lines end with CR alone, and others with LF. Use one kind.")
    if line.count(b"|||") > 3 or WORD_SCORES in line:
        file.unread.add("the alignments or word scores")
    # Moses and Marian print a dense feature on every line, as `LM0= -4`, and a sparse one has an
    # underscore in its label. The others may omit any 0.
    file.sparse = r"_(?!\d+$)" if b"= " in line.split(b"|||", 2)[-1] else "."


class MosesReader:
    """Reads a file's blocks in either of two ways, and remembers what its labels mean."""

    def __init__(self, name: str, allow_missing: bool = False) -> None:
        self._builder = BlockBuilder(name, allow_missing=allow_missing)
        self._names_of: dict[bytes, tuple[str, ...]] = {}
        self._names: set[str] = set()

    def parsed(self, block: bytes, first: int) -> Iterator[Pool]:
        for number, raw in enumerate(block.split(b"\n"), first):
            if not raw.strip():
                continue
            try:
                line = parse_line(raw)
                groups = line.features.items()
                names = [name for label, group in groups for name in self._named(label, len(group))]
            except InputError as error:
                raise self._builder.error(number, str(error)) from None
            values = [value for _, group in groups for value in group]
            self._builder.check_bare(number, len(line.features.get(b"", ())))
            self._builder.add(number, line.list_id, line.text, names, values, line.total)
        return self._builder.flush()

    def scanned(self, block: bytes, first: int) -> Pool | None:
        """The same as `parsed` and far quicker, or None if the block holds anything unusual."""
        line = first + block.count(b"\n", 0, len(block) - len(block.lstrip()))
        try:
            rows = scan(block)
            ids = list(map(list_id_of, rows.ids))
            if "" in ids or any(label.startswith(WORD_SCORES) for label in rows.widths):
                return None
            self._builder.check_alike(line, "a total", rows.totals is not None)
            self._builder.check_bare(line, rows.widths.get(b"", 0))
            names = [n for label, width in rows.widths.items() for n in self._named(label, width)]
        except ValueError:
            return None
        parts = rows.features, rows.offsets, tuple(names), as_ids(ids, len(ids))
        return Pool(*parts, texts=rows.texts, model_score=rows.totals)

    def _named(self, label: bytes, width: int) -> tuple[str, ...]:
        """The names of a label's columns. It must have the same number of values on every line."""
        names = self._names_of.get(label) or self._new_names(label, width)
        if len(names) != width:
            what = f"the label {excerpt(label)} has" if label else "the features have"
            raise InputError(f"{what} {width} value(s) here, but {len(names)} above.")
        return names

    def _new_names(self, label: bytes, width: int) -> tuple[str, ...]:
        limits.check_feature_count(len(self._names) + width, "the file")
        stem = label.decode()
        numbered = (stem,) if width == 1 else tuple(f"{stem}_{i}" for i in range(width))
        names = numbered if label else default_names(width)
        if not self._names.isdisjoint(names):
            taken = next(name for name in names if name in self._names)
            raise InputError(f"two different features would both be called {excerpt(taken)}.")
        self._names.update(names)
        self._names_of[label] = names
        return names
