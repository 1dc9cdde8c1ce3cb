"""Convert lists from file to file in bounded memory, by way of arrays on disk."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skcfl.data.collect import gather, list_sizes, runs_by_id
from skcfl.data.kernels import blocks
from skcfl.data.merge import without_duplicates
from skcfl.data.pool import Pool
from skcfl.exceptions import InputError, note, some_of
from skcfl.io.files.spool import disk_spools
from skcfl.io.files.streams import PathLike, Paths, as_paths, is_same_file
from skcfl.io.nbest.blocks import rows_per_block
from skcfl.io.nbest.formats.moses_write import unwritten_parts
from skcfl.io.nbest.reading import read_rows
from skcfl.io.nbest.recognition import format_for_output
from skcfl.io.references.joining import matched


def converted_blocks(
    paths: Paths,
    output: PathLike,
    to: str | None,
    *,
    sources: PathLike | None,
    format: Any,
    strip_subwords: bool,
    strip_traces: bool | None,
    skip_unmatched: bool,
    encoding: str | None = None,
    allow_missing: bool = False,
) -> Iterator[Pool]:
    """What `read_nbest` would return, as blocks of whole lists."""
    files = as_paths(paths, "lists")
    with disk_spools(output) as new_spool:
        rows = read_rows(
            files, format, encoding, allow_missing, strip_subwords, strip_traces, new_spool
        )
        runs = rows.runs
        dropped = ["the totals, which differ between the files"] * rows.lost_totals
        dropped += ["the candidates' grades"] * (runs.statistics is not None)
        is_moses = (to or format_for_output(output)) == "moses"
        for path, file in zip(files, rows.files, strict=True):
            lost = [*sorted(file.unread), *dropped, *(unwritten_parts(runs) if is_moses else ())]
            lost += ["the positions"] * (runs.stated_position is not None)
            if lost and is_same_file(path, output):
                raise InputError(
                    f"Replacing {path} would lose {some_of(lost)}. Name another output."
                )
        if dropped:
            note(f"Not written: {' and '.join(dropped)}.")
        if rows.are_lists:
            order, bounds = np.arange(len(runs)), np.arange(len(runs) + 1)
        else:
            order, bounds = runs_by_id(runs.ids)
        ids, sizes = runs.ids[order[bounds[:-1]]], list_sizes(runs, order, bounds)
        rows.check_sizes(sizes, ids)
        found = matched(ids, [], sources, strip_subwords, skip_unmatched, encoding, runs.id_shift)
        for block in blocks(sizes, rows_per_block(runs)):
            pool = found.with_sources(
                gather(runs, order, bounds[block.start : block.stop + 1]), block
            )
            if not (kept := found.kept[block]).all():
                pool = pool.take(np.flatnonzero(kept))
            if len(pool):
                pool = without_duplicates(pool) if rows.are_rounds else pool
                pool.check_live(rows.name)
                yield pool
