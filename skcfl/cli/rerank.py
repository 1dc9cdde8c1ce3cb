"""``skcfl rerank``: print the text that the weights choose from each list."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from skcfl.cli.log_options import prompt_option
from skcfl.cli.options import INPUT_FILE, OUTPUT_FILE, Reading, optional_weights, reading_options
from skcfl.exceptions import InputError, note, printable, some_of

_LINE_BREAK = re.compile(r"\r\n|[\n\r]")


@click.command("rerank")
@click.argument("nbest", nargs=-1, required=True, type=INPUT_FILE)
@click.option(
    "--weights",
    type=INPUT_FILE,
    help="Weights, or a model with trees.  [default: the first of each list]",
)
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="K",
    help="Print a table of the best K of each list, in order, with their scores.",
)
@click.option("--with-ids", is_flag=True, help="Print the id and a tab before each text.")
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print JSON Lines with the ids, position, system and text. This keeps line breaks.",
)
@click.option(
    "--chosen-column", metavar="NAME", help="In a service's log, the column of shown positions."
)
@click.option(
    "--first-position",
    type=click.IntRange(0, 1),
    metavar="0|1",
    help="That column's number for a list's first candidate.  [default: 0]",
)
@prompt_option
@click.option("-o", "--output", type=OUTPUT_FILE, default="-", help="[default: standard output]")
@reading_options
def command(
    nbest: tuple[str, ...],
    weights: str | None,
    top: int | None,
    with_ids: bool,
    as_json: bool,
    chosen_column: str | None,
    first_position: int | None,
    prompt: str | None,
    output: str,
    reading: Reading,
) -> None:
    """Print the best text of each list, or else the system or the id of its candidate.

    There is one line for each list, in id order, in UTF-8. NBEST may be - for standard input.
    For a router, a table of prompts will do: the weights name the models.
    Text features that the weights name are computed. If they correct the live system, the lists
    need its pick (a column live, or what a service's log showed) or its score (total). In a .csv or
    .tsv file, a text that a spreadsheet would run as a formula gets an apostrophe in front.
    """
    import numpy as np

    from skcfl.data.nbest import storage
    from skcfl.evaluation.ranking import described, rank
    from skcfl.io.files.streams import uncompressed_name
    from skcfl.io.references.joining import line_numbers
    from skcfl.io.references.marks import has_subword_marks
    from skcfl.linear.prepared import PreparedWeights

    if (suffix := Path(uncompressed_name(output)).suffix.lower()) in (".xlsx", ".parquet"):
        raise InputError(f"{output}: rerank does not write {suffix} files. Name a .csv file.")
    named = optional_weights(weights, or_trees=True)
    has_trees = hasattr(named, "trees")
    reading = replace(reading, allow_missing=has_trees)
    names = named.feature_names_in_ if has_trees else named or ()
    needs_pick = "live:pick" in names or "live:first" in names
    served = _served(nbest, reading, names, needs_pick, chosen_column, first_position, prompt)
    lists = reading.lists(nbest) if served is None else served
    pool = storage(lists)[0]
    if not (pool.texts or pool.systems or pool.candidate_ids or as_json or top):
        raise InputError(f"{some_of(nbest)}: there is no text to print. Call its column text.")
    if (numbers := line_numbers(lists.ids)) is not None:  # a store need not be in order
        lists = lists[np.argsort(numbers, kind="stable")]
    aligned = numbers is not None and np.array_equal(np.sort(numbers), np.arange(len(lists)))
    ids = lists.ids.tolist()
    if top:
        policy = (lambda rows: np.zeros(rows.shape[0])) if named is None else named
        _write_pages(ids, rank(policy, lists, top), as_json, output, suffix)
        return
    if named is None:
        positions = np.zeros(len(lists), np.int64)
    elif has_trees:
        positions = named.predict(lists)
    else:
        positions = PreparedWeights(named).best(lists)
    picks = described(lists, positions)

    if not reading.strip_subwords and has_subword_marks(picks.get("text", [])):
        note("The text holds subword marks. --strip-subwords joins the pieces.")
    if as_json:
        records = zip(ids, *picks.values(), strict=True)
        _write_json((dict(zip(("id", *picks), each, strict=True)) for each in records), output)
        return
    if not (with_ids or aligned):
        note(
            f"The ids are not 0 to {len(ids) - 1:,} (they are {some_of(ids, 5)}), so these lines "
            "do not align with a file of sources or references. --with-ids prints each line's id."
        )
    names = picks.get("text") or picks.get("system") or picks["candidate_id"]
    _write_texts(ids, names, with_ids, output, suffix)


def _served(
    paths: tuple[str, ...],
    reading: Reading,
    names: Iterable[str],
    needs_pick: bool,
    chosen: str | None,
    first_position: int | None,
    prompt: str | None,
) -> Any:
    """The lists, if the weights need more of a table than `read_nbest` gives; or else None."""
    from skcfl.features.context import context_columns
    from skcfl.features.names import is_live
    from skcfl.features.routes import system_in, systems_named_by

    systems, context = systems_named_by(names), context_columns(names)
    is_router = bool(systems) and all(system_in(name) or is_live(name) for name in names)
    changes_lists = reading.sources or reading.format or reading.strip_subwords
    if len(paths) > 1 or changes_lists or not (needs_pick or is_router or context):
        return None
    from skcfl.io.feedback.columns import Options
    from skcfl.io.feedback.serving import lists_to_serve

    options = Options(
        {"chosen": chosen},
        first_position=first_position,
        encoding=reading.encoding,
        allow_missing=reading.allow_missing,
        context=tuple(context),
        prompt=prompt,
    )
    return lists_to_serve(paths[0], options, systems, needs_pick, is_router)


def _write_json(records: Iterable[dict[str, Any]], output: str) -> None:
    _write(([json.dumps(record, ensure_ascii=False)] for record in records), output, "")


def _write_pages(
    ids: list[object], pages: list[list[dict[str, Any]]], as_json: bool, output: str, suffix: str
) -> None:
    """In JSON, a record is that of the list's best, with the whole page under ``top``."""
    if as_json:
        records = zip(ids, pages, strict=True)
        _write_json(({"id": each, **page[0], "top": page} for each, page in records), output)
        return
    rows: list[list[Any]] = [["id", "slot", *pages[0][0]]]
    for list_id, page in zip(ids, pages, strict=True):
        rows += ([list_id, slot, *each.values()] for slot, each in enumerate(page, 1))
    _write(rows, output, suffix)


def _write_texts(
    ids: list[object], texts: list[str], with_ids: bool, output: str, suffix: str
) -> None:
    rows = zip(map(str, ids), texts, strict=True) if with_ids else zip(texts)
    if suffix == ".csv":  # a quoted cell can hold line breaks
        _write(map(list, rows), output, suffix)
        return
    if broken := [each for each, text in zip(ids, texts, strict=True) if _LINE_BREAK.search(text)]:
        note(
            f"Line breaks are printed as spaces in the text of list {some_of(broken)}. "
            "--json and a .csv file keep them."
        )
    cells = ([_LINE_BREAK.sub(" ", cell) for cell in row] for row in rows)
    _write(cells, output, suffix)


def _write(rows: Iterable[list[Any]], output: str, suffix: str) -> None:
    from skcfl.io.files.atomic import atomic_write
    from skcfl.io.files.csv_text import guarded, write_csv
    from skcfl.io.files.streams import compressing

    with atomic_write(output) as file, compressing(file, output) as stream:
        if suffix == ".csv":
            write_csv(stream, None, rows)
            return
        on_terminal = file.isatty()
        for row in rows:
            if suffix == ".tsv":
                row = [guarded(cell) if isinstance(cell, str) else cell for cell in row]
            row = [_LINE_BREAK.sub(" ", str(cell)) for cell in row]
            row = list(map(_tsv_cell, row)) if suffix == ".tsv" else row
            line = "\t".join(map(printable, row) if on_terminal else row)
            stream.write(f"{line}\n".encode(errors="replace"))


def _tsv_cell(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if "\t" in text or text.startswith('"') else text
