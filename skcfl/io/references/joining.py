"""Find each list's line in the files of references and sources."""

import re
from dataclasses import dataclass, replace

import numpy as np

from skcfl.data.pool import Pool
from skcfl.data.text import TextColumn
from skcfl.exceptions import InputError, note, some_of, warn
from skcfl.io.files.streams import PathLike
from skcfl.io.references.marks import without_subword_marks
from skcfl.io.references.reading import (
    Lines,
    reference_lines,
    source_lines,
    without_blank_end,
    without_padding,
)


@dataclass(frozen=True)
class Matches:
    """One entry for each list, whether it is kept or not."""

    kept: np.ndarray
    references: list[list[str]]
    sources: list[str] | None

    def with_sources(self, pool: Pool, which: slice) -> Pool:
        if self.sources is None:
            return pool
        return replace(pool, sources=TextColumn.from_strings(self.sources[which]), messages=None)


def matched(
    ids: np.ndarray,
    references: list[PathLike],
    sources: PathLike | None,
    strip_subwords: bool,
    skip_unmatched: bool | None,
    encoding: str | None = None,
    id_shift: int = 0,
) -> Matches:
    """``skip_unmatched`` is None where the user has no such option. See `Pool.id_shift`."""
    clean = without_subword_marks if strip_subwords else str
    kept = np.ones(len(ids), bool)
    by_file, inputs = [], None
    either = np.union1d(ids, ids + id_shift) if id_shift else ids

    def keys_in(file: Lines, noun: str) -> list[int | str]:
        counts_as_the_file = id_shift and file.by_id and int(ids.min()) not in file.texts
        own_ids = ids + id_shift if counts_as_the_file else ids
        keys = _checked_keys(own_ids, file, noun, skip_unmatched)
        kept[[key not in file.texts for key in keys]] = False
        return keys

    for path in references:
        keys = keys_in(file := reference_lines(path, either, encoding), "reference")
        by_file.append([list(map(clean, file.texts.get(key, []))) for key in keys])
        if file.sources and inputs is None:
            inputs = [clean(file.sources.get(key, "")) for key in keys]
    if sources is not None:
        keys = keys_in(file := source_lines(sources, either, encoding), "source")
        inputs = [clean(file.texts.get(key, [""])[0]) for key in keys]
    if not kept.any():
        raise InputError("No list has a line in every file of references and sources.")
    return Matches(kept, [without_padding(parts) for parts in zip(*by_file, strict=True)], inputs)


def line_numbers(ids: np.ndarray) -> np.ndarray | None:
    """The ids as integers, if they are integers or digits such as ``007``."""
    if ids.dtype.kind == "i":
        return ids
    distinct = set(ids)
    numbers = {int(each) for each in distinct if re.fullmatch(r"[0-9]{1,18}", each)}
    return ids.astype(np.int64) if len(numbers) == len(distinct) else None


def _checked_keys(
    ids: np.ndarray, file: Lines, noun: str, skip_unmatched: bool | None
) -> list[int | str]:
    """Each list's key in the file. Unless asked to skip them, refuses what only one side has."""
    keys = _keys(ids, file, noun)
    wanted = dict.fromkeys(keys)
    present = without_blank_end(file, set(wanted))
    lacking = [key for key in wanted if key not in file.texts]
    unused = [key for key in present if key not in wanted]
    if not (lacking or unused):
        return keys
    report = f"There are {len(wanted):,} lists, and {len(present):,} {noun}s in {file.name}."
    if lacking:
        report += f" {len(lacking):,} list(s) have no {noun}: id {some_of(lacking)}."
    if unused:
        report += f" {len(unused):,} {noun}(s) have no list: id {some_of(unused)}."
    if unused == [0] and lacking == [len(present)]:
        raise InputError(f"{report} The first line belongs to id 0: do the lists count from 1?")
    if lacking == [0] and unused == [len(wanted)]:
        raise InputError(f"{report} The lists count from 0: do the {noun}s count from 1?")
    if unused and not file.by_id and sum(map(any, file.texts.values())) == len(wanted):
        report += " Its blank lines count too: if they are only spacing, remove them."
    if not (lacking or file.by_id or skip_unmatched) and unused == [len(wanted)]:
        first = "".join(file.texts[0])
        raise InputError(
            f"{report} If its first line, {first!r:.60}, is a header, remove it. Otherwise remove "
            "the line that has no list."
        )
    if len(lacking) == len(wanted) or skip_unmatched is None:
        raise InputError(report)
    if not skip_unmatched:
        raise InputError(f"{report} To go on without them, use skip_unmatched (--skip-unmatched).")
    warn(f"{report} These are skipped.")
    return keys


def _keys(ids: np.ndarray, file: Lines, noun: str) -> list[int | str]:
    keys = ids.tolist()
    if ids.dtype.kind != "i" and isinstance(next(iter(file.texts), 0), str):
        return keys
    if (numbers := line_numbers(ids)) is not None:
        return numbers.tolist()
    line_of = {key: line for line, key in enumerate(dict.fromkeys(keys))}
    n_lines = len(without_blank_end(file, set(line_of.values())))
    advice = f"Begin each line of {file.name} with its id and a tab"
    if n_lines != len(line_of):
        raise InputError(
            f"There are {len(line_of):,} lists, and {n_lines:,} {noun}s in {file.name}. The ids "
            f"are not line numbers ({some_of(line_of, 3)}), so none can be matched. {advice}."
        )
    note(
        f"The ids are not line numbers, so the {noun}s are taken in the order in which the lists "
        f"first appear ({some_of(line_of, 3)}). {advice} to join by id."
    )
    return [line_of[key] for key in keys]
