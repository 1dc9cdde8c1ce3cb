"""``skcfl convert``: lists, weights or a log, from any format that we read to any that we write."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from skcfl.cli.log_options import Feedback, log_options
from skcfl.cli.options import OUTPUT_FILE, REPLACEABLE_FILE, Reading, reading_options
from skcfl.exceptions import InputError, SkcflWarning
from skcfl.io.files.streams import is_same_file, open_input


@click.command("convert")
@click.argument("files", nargs=-1, required=True, type=REPLACEABLE_FILE)
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help="- is standard output.")
@click.option(
    "--to",
    metavar="NAME",
    help="For lists: moses, jsonl, csv, parquet, store, or a plugin's format. For weights: json, "
    "name-value, moses-ini, moses-dense, moses-opt or row. For a log: trl-paired or "
    "trl-unpaired.  [default: by the output's extension]",
)
@click.option("--float32", is_flag=True, help="Halve the features' size in a store or in Parquet.")
@click.option(
    "--template",
    type=REPLACEABLE_FILE,
    help="For weights: a moses.ini or Joshua config to copy with only the weights changed.",
)
@click.option(
    "--threshold",
    type=float,
    help="For trl-unpaired: a higher reward is labelled good.  [default: the middle of the range]",
)
@click.option("--conversational", is_flag=True, help="For TRL: write chat messages, not strings.")
@reading_options
@log_options
def command(
    files: tuple[str, ...],
    output: str,
    to: str | None,
    float32: bool,
    template: str | None,
    threshold: float | None,
    conversational: bool,
    reading: Reading,
    feedback: Feedback,
) -> None:
    """Convert lists, weights or a log to another format.

    Lists may be larger than memory, and files that share ids are merged as rounds. An output named
    *.skcfl is the binary store, which opens memory-mapped. For TRL's preference data, give lists
    and their feedback, a service's log, or a file of pairs.
    """
    from skcfl.io.nbest.conversion import converted_blocks
    from skcfl.io.nbest.writing import write_blocks
    from skcfl.io.weights.writing import WRITERS

    if to in ("trl-paired", "trl-unpaired"):
        _convert_log(
            files, output, to == "trl-paired", threshold, conversational, reading, feedback
        )
        return
    for_log = (threshold, conversational, *asdict(feedback).values())
    if any(option is not None and option is not False and option != () for option in for_log):
        raise click.UsageError("The options for logs need --to trl-paired or --to trl-unpaired.")
    options = asdict(reading)
    for_lists = len(files) > 1 or float32 or any((options | {"encoding": None}).values())
    if template is not None or to in WRITERS:
        if for_lists:
            raise InputError("Weights are converted one file at a time, with no option for lists.")
        _convert_weights(files[0], output, to, template, reading.encoding)
    elif for_lists or to is not None or _are_lists(files[0], output):
        # A doubt about the input must not end with the input replaced.
        action: Any = "error" if any(is_same_file(path, output) for path in files) else None
        try:
            with warnings.catch_warnings(action=action, category=SkcflWarning):
                write_blocks(converted_blocks(files, output, to, **options), output, to, float32)
        except SkcflWarning as doubt:
            raise InputError(f"{doubt} So {output} is not replaced. Name another output.") from None
    else:
        _convert_weights(files[0], output, None, None, reading.encoding)


def _convert_log(
    files: tuple[str, ...],
    output: str,
    paired: bool,
    threshold: float | None,
    conversational: bool,
    reading: Reading,
    feedback: Feedback,
) -> None:
    from skcfl.io import read_pairs, write_preferences
    from skcfl.io.feedback.pairs import holds_pairs

    if any(is_same_file(path, output) for path in files):
        raise InputError(f"{output} is also an input, and would be lost. Name another output.")
    logs: Any
    if len(files) <= 2 and holds_pairs(files[-1], reading.encoding):
        lists = reading.lists(files[0]) if len(files) == 2 else None
        logs = read_pairs(
            files[-1],
            lists,
            first_position=feedback.first_position,
            first_id=feedback.first_id,
            encoding=reading.encoding,
        )
    else:
        logs = feedback.logs(files, reading)
    write_preferences(
        logs, output, paired=paired, threshold=threshold, conversational=conversational
    )


def _are_lists(path: str, output: str) -> bool:
    """By the output's name where that tells, and else by the input's content."""
    from skcfl.io.nbest.recognition import HEAD_BYTES, format_for_output, formats_that_recognise
    from skcfl.io.weights.writing import format_by_extension

    as_weights = format_by_extension(output)
    if as_weights is None and format_for_output(output) != "moses":
        return True
    if path == "-" or not Path(path).is_file():  # a pipe cannot be read twice
        return as_weights in (None, "json", "name-value")  # .json and .txt may hold either
    with open_input(path) as stream:
        return any(formats_that_recognise(stream.read(HEAD_BYTES)))


def _convert_weights(
    path: str, output: str, to: str | None, template: str | None, encoding: str | None
) -> None:
    from skcfl.io.weights import read_weights, write_weights
    from skcfl.io.weights.reading import is_json, read_file
    from skcfl.io.weights.syntax import find_weights

    try:
        weights = read_weights(path, encoding=encoding)
    except InputError as error:
        hint = "--to jsonl" if to == "json" else "--format" if to is None else "another --to"
        raise InputError(f"{error} (It was read as weights. For lists, give {hint}.)") from None
    if is_same_file(path, output) and not is_same_file(template or "-", output):
        text = read_file(path, encoding).text
        is_bare = is_json(text) or (
            find_weights(text, path).kind in ("name-value", "moses-dense") and "#" not in text
        )
        if not is_bare:
            raise InputError(
                f"Replacing {path} would lose all but its weights. Name another output."
            )
    write_weights(weights, output, format=to, template=template, encoding=template and encoding)
