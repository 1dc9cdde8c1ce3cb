"""`read_nbest`: lists from files of any known kind, with their references and sources."""

import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from skcfl.data.collect import MemorySpool, Spool, grouped
from skcfl.data.merge import chained, share_ids, without_duplicates
from skcfl.data.nbest import NBest, flat_pool, view_of
from skcfl.data.pool import Pool
from skcfl.exceptions import InputError, note, some_of
from skcfl.hookspecs import Format
from skcfl.io.files import limits
from skcfl.io.files.streams import (
    PathLike,
    Paths,
    as_paths,
    chunks,
    display_name,
    open_input,
    peek,
    uncompressed_name,
)
from skcfl.io.nbest.formats.base import BlockFormat, ListFile, joined_runs
from skcfl.io.nbest.recognition import HEAD_BYTES, as_format, recognised
from skcfl.io.nbest.store import Store
from skcfl.io.references import marks
from skcfl.io.references.joining import matched
from skcfl.io.references.reading import reference_files


def read_nbest(
    paths: Paths,
    *,
    references: Paths | None = None,
    sources: PathLike | None = None,
    metric: Any = "bleu",
    trust_references: bool = False,
    format: str | Format | None = None,
    strip_subwords: bool = False,
    strip_traces: bool | None = None,
    skip_unmatched: bool = False,
    encoding: str | None = None,
    allow_missing: bool = False,
) -> NBest:
    """Read n-best lists. Their format and compression are recognised by content.

    Rows with the same id form one list, in the order of the file. Integer ids are sorted; strings
    stay in the order in which they first appear.

    Parameters
    ----------
    paths : path or sequence of paths
        ``"-"`` is standard input. Files that share ids are rounds of decoding, and are joined as
        `skcfl.io.merge_lists` does it.
    references : path or sequence of paths, optional
        Line ``i``, counted from 0, belongs to the list with the id ``i``. A path may also be the
        prefix of ``REF0``, ``REF1``, ..., or a file of ``source ||| reference ||| reference``.
    sources : path, optional
        The input of each list, joined in the same way.
    metric : str or Metric, default="bleu"
        What to score the candidates with, if there are references.
    trust_references : bool, default=False
        Go on even if the candidates score as well against other lists' references.
    format : str or Format, optional
        Read the files as this format, whatever they look like.
    strip_subwords : bool, default=False
        Join the pieces of BPE, WordPiece and SentencePiece in candidates, references and sources.
    strip_traces : bool, optional
        Remove Moses' segment marks, such as ``|0-1|``. By default, if the candidates end in one.
    skip_unmatched : bool, default=False
        Leave out, with a warning, lists that have no reference or source, and lines that have no
        list. By default either is an error.
    encoding : str, optional
        The encoding of all these files, such as ``"cp1251"``. By default they are UTF-8, UTF-16 or
        UTF-32; for any other file a code page is guessed, with a warning.
    allow_missing : bool, default=False
        Read a blank, null or absent feature value as NaN. Only trees can learn from such lists.

    Returns
    -------
    NBest
        Dense if every candidate has every feature, and otherwise sparse. Texts alone have no
        feature columns. The grades in LETOR and preference data take the place of references.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "dev.nbest")
    ...     _ = path.write_text("0 ||| a cat ||| lm= -4 tm= -1 -2 ||| -7")
    ...     lists = read_nbest(path)
    >>> lists.feature_names, lists.texts
    (('lm', 'tm_0', 'tm_1'), [['a cat']])
    """
    files = as_paths(paths, "lists")
    reference_paths = [] if references is None else list(_checked_references(references))
    if sum(os.fspath(path) == "-" for path in [*files, *reference_paths, sources or ""]) > 1:
        raise InputError("Standard input (-) can be given only once.")
    rows = read_rows(files, format, encoding, allow_missing, strip_subwords, strip_traces)
    pool = rows.runs if rows.are_lists else grouped(rows.runs)
    pool = without_duplicates(pool) if rows.are_rounds else pool
    rows.check_sizes(np.diff(pool.offsets), pool.ids)
    pool.check_live(rows.name)
    del rows
    found = matched(
        pool.ids, reference_paths, sources, strip_subwords, skip_unmatched, encoding, pool.id_shift
    )
    lists = view_of(found.with_sources(pool, slice(None)))[found.kept]
    if not reference_paths:
        return lists
    from skcfl.metrics.references import with_references

    entries = list(compress(found.references, found.kept))
    return with_references(lists, entries, metric, trust_references=trust_references)


def _checked_references(references: Any) -> list[PathLike]:
    try:
        return list(reference_files(references))
    except InputError as error:
        raise InputError(f"{error} For references in memory, use with_references.") from None


@dataclass
class FileRows:
    """The candidates of some files, one file after the other."""

    runs: Pool
    files: list[ListFile]
    are_lists: bool  # and not runs of rows, whose ids may repeat
    are_rounds: bool
    lost_totals: bool

    @property
    def name(self) -> str:
        return ", ".join(file.name for file in self.files)

    def check_sizes(self, sizes: np.ndarray, ids: np.ndarray) -> None:
        limits.check_list_length(sizes.max(), f"{self.name}: list {ids[sizes.argmax()]}")
        if sizes.max() == 1 and len(sizes) >= 10:
            note(f"{self.name}: each of the {len(sizes):,} rows has its own id and list.")


def read_rows(
    paths: list[PathLike],
    format: Any,
    encoding: str | None,
    allow_missing: bool,
    strip_subwords: bool,
    strip_traces: bool | None,
    new_spool: Callable[[], Spool] = MemorySpool,
) -> FileRows:
    pools, files = [], []
    for path in paths:
        pool, file, found = _read_file(path, format, encoding, allow_missing, new_spool)
        pools.append(marks.stripped(pool, file.name, strip_subwords, strip_traces, new_spool))
        if not (isinstance(found, Store) or getattr(found, "notes_what_it_skips", False)):
            file.unread.add(f"the rest of its {type(found).__name__} format")
        if pools[-1].texts is not pool.texts and not (strip_subwords or strip_traces):
            file.unread.add("the segment marks")
        files.append(file)
    unnamed = [
        file.name
        for pool, file in zip(pools, files, strict=True)
        if not pool.has_ids and pool.sources is None
    ]
    if len(unnamed) > 1:
        raise InputError(
            f"{some_of(unnamed)} have neither ids nor prompts, so they may hold different inputs, "
            "or more candidates for the same ones. Give each record an id, or join the files."
        )
    runs = chained(pools, [file.name for file in files], new_spool)
    return FileRows(
        runs,
        files,
        are_lists=len(pools) == 1 and not isinstance(found, BlockFormat),
        are_rounds=len(pools) > 1 and share_ids(pools),
        lost_totals=runs.model_score is None and any(p.model_score is not None for p in pools),
    )


def _read_file(
    path: PathLike,
    format: Any,
    encoding: str | None,
    allow_missing: bool,
    new_spool: Callable[[], Spool],
) -> tuple[Pool, ListFile, Format]:
    if Path(path).is_dir():
        from skcfl.io.nbest.from_table import TableReader
        from skcfl.io.table.reading import folder_blocks

        file = ListFile(io.BytesIO(), display_name(path), encoding, allow_missing)
        blocks = TableReader(file).blocks(folder_blocks(Path(path)))
        return joined_runs(blocks, file, new_spool), file, as_format("parquet")
    with open_input(path) as stream:
        head, stream = peek(stream, HEAD_BYTES)
        file = ListFile(stream, display_name(path), encoding, allow_missing)
        if not head:
            raise InputError(f"{file.name} is empty.")
        found = recognised(head, file.name) if format is None else as_format(format)
        if isinstance(found, BlockFormat):
            return joined_runs(found.blocks(file), file, new_spool), file, found
        if stream.seekable():
            return _read_whole(found, Path(path), file.name), file, found
        return _read_copy(found, stream, path), file, found


def _read_copy(format: Format, stream: BinaryIO, path: PathLike) -> Pool:
    """A `Format` is given a plain file, so it need not know of compression or pipes."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="skcfl-", ignore_cleanup_errors=True) as folder:
        copy = Path(folder, uncompressed_name(path))
        with copy.open("wb") as output:
            output.writelines(chunks(stream))
        try:
            pool = _read_whole(format, copy, display_name(path))
            return pool.take(np.arange(len(pool)))  # it may be a map of the copy
        except InputError as error:
            raise InputError(str(error).replace(str(copy), display_name(path))) from None


def _read_whole(format: Format, path: Path, name: str) -> Pool:
    kind = type(format).__name__
    try:
        lists = format.read(path)
    except (InputError, OSError):
        raise
    except Exception as error:
        raise InputError(f"{name}: the format {kind} failed to read it: {error!r}.") from error
    if not isinstance(lists, NBest) or len(lists) == 0:
        raise InputError(f"{name}: the format {kind} must return an NBest, and gave {lists!r:.60}.")
    return flat_pool(lists)
