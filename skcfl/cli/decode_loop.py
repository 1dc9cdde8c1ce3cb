"""``skcfl decode-loop``: tune with a decoder in the loop."""

import json
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from skcfl.cli.log_options import Feedback, log_options
from skcfl.cli.options import (
    BANDIT_LEARNERS,
    INPUT_FILE,
    OUTPUT_FILE,
    POSITIVE,
    TUNERS,
    Reading,
    References,
    init_option,
    optional_weights,
    param_option,
    parameter,
    plot_option,
    reading_options,
    reference_options,
    seed_option,
)
from skcfl.cli.plotting import check_plot_path, save_loop_plot
from skcfl.cli.weights_output import check_can_save, save_weights, weights_format_option
from skcfl.exceptions import InputError


def _number(flag: str, type: Any, default: int, help: str) -> Any:
    return click.option(flag, type=type, default=default, show_default=True, metavar="N", help=help)


@click.command("decode-loop")
@click.argument("nbest", type=INPUT_FILE, required=False)
@click.argument("table", metavar="[FEEDBACK]", type=INPUT_FILE, required=False)
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help="Where the best weights go.")
@click.option("--decoder", metavar="NAME", help="An installed decoder; see skcfl plugins.")
@click.option(
    "--command",
    "template",
    metavar="TEMPLATE",
    help="A program to decode with, run without a shell. It must hold {weights} or "
    "{weight_values}, and may hold {input}, {output} and {n_best}.",
)
@click.option(
    "--option",
    "options",
    metavar="KEY=VALUE",
    multiple=True,
    help="An option of the decoder. A value such as 5 or true is read as JSON.",
)
@click.option(
    "--method",
    type=click.Choice([*TUNERS, *BANDIT_LEARNERS]),
    help="The learner.  [default: mert with references, dc with a log]",
)
@param_option
@init_option
@_number("--n-best", click.IntRange(1), 100, "Candidates to ask for, for each source.")
@_number("--max-rounds", click.IntRange(0), 10, "The most rounds after the first decoding.")
@click.option(
    "--checkpoint",
    type=click.Path(file_okay=False),
    metavar="FOLDER",
    help="Keep the rounds here, and resume from them.  [default: OUTPUT.rounds, until the end]",
)
@_number("--timeout", POSITIVE, 3600, "Seconds allowed for each call of the decoder.")
@_number("--chunk-size", click.IntRange(1), 100, "Sources in each call of the decoder.")
@_number("--jobs", int, 1, "Copies of the decoder to run at once; -1 for one on each core.")
@click.option(
    "--reward-model",
    metavar="NAME",
    default="auto",
    show_default=True,
    help="With a log: predicts the ratings of each round's output; see `skcfl plugins`.",
)
@reading_options
@reference_options(required=False)
@log_options
@weights_format_option
@seed_option
@plot_option
def command(
    nbest: str | None,
    table: str | None,
    output: str,
    decoder: str | None,
    template: str | None,
    options: tuple[str, ...],
    method: str | None,
    param: tuple[str, ...],
    init: str | None,
    checkpoint: str | None,
    jobs: int,
    reading: Reading,
    references: References,
    feedback: Feedback,
    weights_format: str | None,
    seed: int,
    plot: str | None,
    **settings: Any,
) -> None:
    """Tune a decoder's weights, decoding again as they move.

    \b
    From references:
      skcfl decode-loop --source SRC --ref REF --init WEIGHTS -o WEIGHTS --decoder NAME
    From a log:
      skcfl decode-loop NBEST FEEDBACK --source SRC -o WEIGHTS --command TEMPLATE

    Each round is judged on what the decoder produces, and the best weights are written. After an
    interruption, the same command resumes.
    """
    from skcfl.decoding import decode_loop
    from skcfl.decoding.decoders.failures import IgnoredWeightsWarning
    from skcfl.decoding.loop.checkpoint import remove_checkpoint
    from skcfl.decoding.loop.result import summary
    from skcfl.io.files.streams import is_replaceable

    if (decoder is None) == (template is None):
        raise click.UsageError("Give either --decoder or --command.")
    if (nbest is None) != (table is None) or (nbest is None) != bool(references.paths):
        raise click.UsageError("Give either --ref, or the logged lists and their feedback.")
    if jobs == 0:
        raise click.UsageError("--jobs takes a number of decoders, or -1 for one on each core.")
    learner = _learner(method, from_log=nbest is not None, seed=seed)
    learner.set_params(**dict(parameter(text, learner) for text in param))
    check_plot_path(plot)
    if nbest is not None and table is not None:
        data: Any = feedback.read(table, _logged_lists(nbest, reading), reading.encoding)
    else:
        data, settings["references"] = _parallel_text(reading, references)
        settings.update(metric=references.metric(), trust_references=references.trusted)
    start = optional_weights(init)
    if names := [*(start or ()), *getattr(data, "feature_names", ())]:
        check_can_save(names, output, init, weights_format)
    scratch = Path(f"{output}.rounds") if checkpoint is None and is_replaceable(output) else None
    try:
        with warnings.catch_warnings(action="error", category=IgnoredWeightsWarning):
            result = decode_loop(
                learner,
                decoder or "command",
                data,
                weights=start,
                decoder_options=_decoder_options(options, template, init, reading),
                checkpoint=checkpoint or scratch,
                random_state=seed,
                n_jobs=jobs,
                verbose=1,
                **settings,
            )
    except IgnoredWeightsWarning as warning:
        raise InputError(str(warning)) from None
    finally:
        if scratch and scratch.is_dir() and not any(scratch.iterdir()):
            scratch.rmdir()
    click.echo(summary(result), err=True)
    if result.best_round == 0 and is_replaceable(output) and Path(output).exists():
        click.echo(f"{output} is left as it was.", err=True)
    else:
        save_weights(result.weights, output, init, weights_format)
    if plot:
        save_loop_plot(result, plot)
    if scratch:
        remove_checkpoint(scratch)


def _learner(method: str | None, from_log: bool, seed: int) -> Any:
    import skcfl

    learners = BANDIT_LEARNERS if from_log else TUNERS
    method = method or next(iter(learners))
    if method not in learners:
        data = "a log" if from_log else "references"
        raise click.UsageError(f"With {data}, --method is one of {', '.join(learners)}.")
    return getattr(skcfl, learners[method])(random_state=seed)


def _logged_lists(path: str, reading: Reading) -> Any:
    """The lists, with their sources as the decoder must get them: in pieces, if they came so."""
    from skcfl.data.nbest import flat_pool, view_of
    from skcfl.io.references.joining import matched

    pool = flat_pool(replace(reading, sources=None).lists(path))
    options = reading.skip_unmatched, reading.encoding, pool.id_shift
    found = matched(pool.ids, [], reading.sources, False, *options)
    return view_of(found.with_sources(pool, slice(None)))[found.kept]


def _parallel_text(reading: Reading, references: References) -> tuple[list[str], list[list[str]]]:
    import numpy as np

    from skcfl.io.references.marks import without_subword_marks
    from skcfl.io.references.reading import read_references, source_lines

    if reading.sources is None:
        raise click.UsageError("Give the decoder's input with --source.")
    if reading.format or reading.skip_unmatched or reading.strip_traces is not None:
        raise click.UsageError(
            "--format, --skip-unmatched and --strip-traces are for logged lists."
        )
    lines = source_lines(reading.sources, np.arange(0), reading.encoding)
    sources = [text for [text] in lines.texts.values()]
    targets = read_references(references.paths, reading.encoding)
    # Editors leave empty lines at the end of one file and not the other.
    while len(sources) > len(targets) and not sources[-1].strip():
        sources.pop()
    while len(targets) > len(sources) and targets[-1] == [""]:
        targets.pop()
    if len(sources) != len(targets):
        raise InputError(
            f"{reading.sources} has {len(sources):,} lines, but {references.paths[0]} has "
            f"{len(targets):,}."
        )
    if reading.strip_subwords:
        targets = [[without_subword_marks(text) for text in entry] for entry in targets]
    return sources, targets


def _decoder_options(
    pairs: tuple[str, ...], template: str | None, init: str | None, reading: Reading
) -> dict[str, Any]:
    from skcfl.io.weights.writing import suits_as_template

    options: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not equals or (key := key.replace("-", "_")) in options:
            raise click.UsageError(f"--option takes KEY=VALUE, each key once, but got {pair!r}.")
        try:
            options[key] = json.loads(text)
        except ValueError:
            options[key] = text
    if template is not None:
        if init and "weights_format" not in options and suits_as_template(init, init, None):
            options.setdefault("template", init)
        options = {"command": template, "strip_subwords": reading.strip_subwords, **options}
    elif reading.strip_subwords:
        raise click.UsageError("--strip-subwords goes with --command: a plugin joins its own.")
    return options
