"""Read references and sources, and find the line that belongs to each list."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from skcfl.column_roles import KEYS, column_key, first_named
from skcfl.exceptions import InputError, note, some_of
from skcfl.io.files.streams import PathLike, Paths, as_paths, display_name
from skcfl.io.files.text import read_lines

if TYPE_CHECKING:
    from skcfl.io.table import Table

_CDEC_BARS = re.compile(r"(?:(?<=\s)|\A)\|\|\|(?=\s|\Z)")
_FAIRSEQ_TARGET = re.compile(r"T-([0-9]{1,18})\t(.*)", re.DOTALL)
_ID_AND_TAB = re.compile(r"\S++\t")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_KEYED = re.compile(r"([^\t]*?)(?:\t| \|\|\|(?: |\Z))(.*)", re.DOTALL)
_PUNCTUATED = re.compile(r'"?([^\s",;:|]+?)"?(?:[,;:|]|[.)] ) *(.*)', re.DOTALL)
# What a user made of the text that was shown.
EDIT_NAMES = (
    "edit edited edited_text user_edit post_edit postedit correction corrected corrected_text"
)
# In order of preference. A number may follow, as in ref1 and ref2.
_REFERENCE_NAMES = [
    {column_key(name) for name in names.split()}
    for names in (
        "reference references ref refs reference_text target tgt gold ground_truth",
        EDIT_NAMES,
        "text translation transcript transcription sentence answer",
    )
]
_ANY_NAME = set.union(*_REFERENCE_NAMES)


@dataclass(frozen=True)
class Lines:
    """What one file says about each list. A key is a line number from 0, or an id."""

    name: str
    texts: dict[int | str, list[str]]
    sources: dict[int | str, str] | None = None
    by_id: bool = False


def read_references(paths: Paths, encoding: str | None = None) -> list[list[str]]:
    """One entry for each line, with that line's references from all the files.

    A path may be the prefix of ``REF0``, ``REF1``, ..., or a file of ``source ||| ref ||| ref``.
    """
    files = [reference_lines(path, None, encoding) for path in reference_files(paths)]
    for file in files:
        if list(file.texts) != list(range(len(file.texts))):
            raise InputError(f"{file.name} lacks the references of some lines.")
    lengths = {len(without_blank_end(file, set())) for file in files}
    n_lines = min(len(file.texts) for file in files)
    if max(lengths) > n_lines:
        counts = ", ".join(f"{file.name} has {len(file.texts):,}" for file in files)
        raise InputError(f"The reference files differ in their number of lines: {counts}.")
    return [without_padding([file.texts[line] for file in files]) for line in range(n_lines)]


def without_padding(parts: Sequence[list[str]]) -> list[str]:
    """Parallel files hold an empty line where a sentence has fewer references than others."""
    return [text for part in parts for text in part if text.strip()] or [""]


def reference_files(paths: Paths) -> Iterator[PathLike]:
    for path in as_paths(paths, "references"):
        numbered = (f"{os.fspath(path)}{number}" for number in count())
        is_prefix = os.fspath(path) != "-" and (not Path(path).exists() or Path(path).is_dir())
        found: list[PathLike] = list(takewhile(os.path.isfile, numbered)) if is_prefix else []
        yield from found or [path]


def reference_lines(path: PathLike, ids: np.ndarray | None, encoding: str | None = None) -> Lines:
    if Path(path).suffix.lower() in (".xlsx", ".parquet") or Path(path).is_dir():
        return _table(path, ids, encoding)
    name, lines = display_name(path), read_lines(path, encoding)
    targets = [found for found in map(_FAIRSEQ_TARGET.match, lines) if found]
    if targets and (len(targets) == len(lines) or any(line.startswith("H-") for line in lines)):
        return Lines(name, _distinct(name, sorted((int(t[1]), t[2]) for t in targets)).texts)
    if any(map(_is_header, lines[:5])) and Path(path).is_file():
        return _table(path, ids, encoding)
    if lines and _key(lines[0]) in _ANY_NAME:
        is_needed = ids is not None and len(set(ids.tolist())) == sum(map(bool, lines))
        if not is_needed and (ids is not None or _key(lines[0]) in _REFERENCE_NAMES[0]):
            note(f"{name}: the first line, {lines[0]!r}, is taken for a header and left out.")
            lines = lines[1:]
    if (found := _keyed(name, lines, ids) or _cdec(name, lines)) is None:
        found = _plain(name, lines)
        _refuse_columns(name, lines)
    return _split_at_tabs(found)


def _key(name: str) -> str:
    return column_key(name).rstrip("0123456789")


def _is_header(line: str) -> bool:
    """Whether it names a column of references, beside another that a table of them would have."""
    if re.match(r'\s*[\[{]*\s*"[^"]+"\s*:', line):
        keys = map(_key, re.findall(r'"([\w -]{1,40})"\s*:', line))
        return not set.union(*_REFERENCE_NAMES[:2]).isdisjoint(keys)
    keys = map(_key, re.split(r"[\t,;]", line))
    known = [key for key in keys if key in _ANY_NAME or key in KEYS["id"] + KEYS["source"]]
    return len(known) > 1 and not _ANY_NAME.isdisjoint(known)


def _table(path: PathLike, ids: np.ndarray | None, encoding: str | None) -> Lines:
    """Rows with one id give that list several references."""
    from skcfl.io.table import cell_text, read_table  # plain lines need no polars

    table = read_table(path, [*KEYS["id"], *_ANY_NAME], encoding)
    found = ([name for name in table.columns if _key(name) in keys] for keys in _REFERENCE_NAMES)
    if not (columns := next(filter(None, found), None)):
        raise InputError(
            f"{table.name}: call the column of references 'reference'. {table.describe()}"
        )
    id_column = table.find("id", ["id"]) or table.find("id", KEYS["id"])
    source = first_named(table.columns, KEYS["source"])
    keys: list[Any] = list(range(len(table))) if id_column is None else _keys(table, id_column, ids)
    rows = zip(keys, *map(table.values, columns), strict=True)
    texts: dict[Any, list[str]] = {}
    for key, *cells in rows:
        flat = chain.from_iterable(cell if isinstance(cell, list) else [cell] for cell in cells)
        given = [text for text in map(cell_text, flat) if text and text.strip()]
        # A blank edit is no reference, whereas a blank reference is an empty one.
        if given or _key(columns[0]) not in _REFERENCE_NAMES[1] or id_column is None:
            texts.setdefault(key, []).extend(given)
    if not any(texts.values()):
        raise InputError(f"{table.name}: the column {columns[0]!r} holds no text.")
    if ids is None:
        return Lines(table.name, dict(enumerate(texts.values())))
    sources = None if source is None else dict(zip(keys, table.texts(source), strict=True))
    return Lines(table.name, texts, sources, by_id=id_column is not None)


def _keys(table: "Table", column: str, ids: np.ndarray | None) -> list[Any]:
    """The table's ids, of the same type as those of the lists."""
    spelled = table.ids(column).astype(str).tolist()
    if ids is None or ids.dtype.kind != "i":
        return spelled
    keys = [int(key) if re.fullmatch(r"-?[0-9]{1,18}", key) else key for key in spelled]
    if len(set(keys)) < len(set(spelled)):
        raise InputError(f"{table.name} spells one id in two ways, such as 7 and 007.")
    return keys


def _split_at_tabs(file: Lines) -> Lines:
    """Tabs in many lines, but not in all, part references. In all, they may part other columns."""
    lines = [texts[0].strip() for texts in file.texts.values() if texts[0].strip()]
    n_split = sum("\t" in line for line in lines)
    if file.sources or not len(lines) / 5 <= n_split < len(lines) + file.by_id or not n_split:
        return file
    note(f"{file.name}: {n_split:,} line(s) hold tabs, which are taken to separate references.")
    return replace(file, texts={key: texts[0].split("\t") for key, texts in file.texts.items()})


def _refuse_columns(name: str, lines: list[str]) -> None:
    """A table that is taken for plain sentences would give plausible scores, all of them wrong."""
    filled = [line for line in lines if line.strip()]
    if pairs := with_leading_ids(lines):
        shown = some_of((key for key, _ in pairs), 3)
        doubt = f"begins with what looks like an id ({shown}), but not one of the outputs' ids"
    elif filled and all("\t" in line.strip() for line in filled):
        doubt = "has columns, separated by tabs"
    elif filled and all(line.startswith(('{"', '["')) for line in filled):
        doubt = "looks like JSON"
    else:
        return
    raise InputError(
        f"Every line of {name} {doubt}. Give plain sentences, or a table whose header names its "
        "columns, such as id, source and reference."
    )


def with_leading_ids(lines: list[str]) -> list[tuple[str, str]] | None:
    """Each line's id and text, if the lines show by themselves that they begin with one."""
    filled = [line for line in lines if line.strip()]
    if filled and all(_ID_AND_TAB.match(line) for line in filled):
        pairs = [line.partition("\t")[::2] for line in filled]
    elif len(filled) > 1 and all(re.match(r"[0-9]+[,;][^0-9]", line) for line in filled):
        pairs = list(map(_after_punctuation, filled))
    else:
        # Without a tab, it takes more to tell an id from a first word.
        pairs = [line.partition(" ")[::2] for line in filled]
        has_digits = all(any(map(str.isdigit, key)) for key, _ in pairs)
        if not has_digits or sum(bool(text.strip()) for _, text in pairs) < max(5, len(pairs) / 2):
            return None
    return pairs if len(dict(pairs)) == len(pairs) else None


def source_lines(path: PathLike, ids: np.ndarray, encoding: str | None = None) -> Lines:
    name, lines = display_name(path), read_lines(path, encoding)
    found = _keyed(name, lines, ids) or _cdec(name, lines) or _plain(name, lines)
    return Lines(name, {key: [s] for key, s in found.sources.items()}) if found.sources else found


def _plain(name: str, lines: list[str]) -> Lines:
    return Lines(name, {number: [line] for number, line in enumerate(lines)})


def _cdec(name: str, lines: list[str]) -> Lines | None:
    barred = sum("|||" in line and bool(_CDEC_BARS.search(line)) for line in lines)
    if 2 * barred <= sum(bool(line.strip()) for line in lines):
        return None
    rows = [[field.strip() for field in _CDEC_BARS.split(line)] for line in lines]
    for number, row in enumerate(rows, 1):
        if len(row) == 1 and row[0]:
            raise InputError(
                f"{name}, line {number}: expected 'source ||| reference', as on the other lines."
            )
    texts: dict[int | str, list[str]] = {at: row[1:] or [""] for at, row in enumerate(rows)}
    return Lines(name, texts, {at: row[0] for at, row in enumerate(rows)})


def _keyed(name: str, lines: list[str], ids: np.ndarray | None) -> Lines | None:
    """Lines that begin with the lists' ids, as in Kaldi's ``text`` files."""
    if ids is None:
        return None
    known = set(ids.tolist())
    for split in (_after_space, _after_punctuation):
        pairs: list[tuple[Any, str]] = list(map(split, filter(str.strip, lines)))
        if ids.dtype.kind == "i":
            pairs = [(int(key), text) for key, text in pairs] if _are_numbered(pairs) else []
        if 2 * sum(key in known for key, _ in pairs) > min(len(pairs), len(known)):
            return _distinct(name, pairs)
    return None


def _after_space(line: str) -> tuple[str, str]:
    found = _KEYED.match(line)
    key, text = found.groups() if found else line.partition(" ")[::2]
    return key.strip(), text


def _after_punctuation(line: str) -> tuple[str, str]:
    """As in CSV, where the text may be quoted, or in a numbered list."""
    if (found := _PUNCTUATED.match(line)) is None:
        return "", line
    is_quoted = re.fullmatch(r'"(?:[^"]|"")*+"', found[2])
    return found[1], found[2][1:-1].replace('""', '"') if is_quoted else found[2]


def _are_numbered(pairs: list[tuple[str, str]]) -> bool:
    """Sentences may begin with a number too, but hardly all of them, and each with another."""
    is_numbered = (_INTEGER.fullmatch(key) and "|||" not in text for key, text in pairs)
    return all(is_numbered) and len(dict(pairs)) > max(1, 0.9 * len(pairs))


def _distinct(name: str, pairs: list[tuple[int | str, str]]) -> Lines:
    texts: dict[int | str, list[str]] = {}
    for key, text in pairs:
        if texts.setdefault(key, [text]) != [text]:
            raise InputError(f"{name} has two different lines for the id {key}.")
    return Lines(name, texts, by_id=True)


def without_blank_end(file: Lines, wanted: set[int | str]) -> list[int | str]:
    """The file's keys, less the empty lines at its end that no list asks for."""
    keys = list(file.texts)
    while keys and keys[-1] not in wanted and not "".join(file.texts[keys[-1]]).strip():
        keys.pop()
    return keys
