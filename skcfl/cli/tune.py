"""``skcfl tune``: find weights from references, grades or preferences."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import skcfl
from skcfl.cli.options import (
    INPUT_FILE,
    OUTPUT_FILE,
    TUNERS,
    Reading,
    References,
    TextOptions,
    init_option,
    jobs_option,
    optional_weights,
    param_option,
    parameter,
    plot_option,
    reading_options,
    reference_options,
    seed_option,
    text_options,
)
from skcfl.cli.plotting import check_plot_path, save_fit_plot
from skcfl.cli.weights_output import check_can_save, save_weights, weights_format_option
from skcfl.exceptions import InputError, some_of

if TYPE_CHECKING:
    from skcfl.data import NBest

# These parameters have flags of their own, or need a Python object.


@click.command("tune", short_help="Tune weights with references, grades or preferences.")
@click.argument("nbest", type=INPUT_FILE, nargs=-1, required=True)
@reference_options(required=False)
@click.option(
    "--pairs",
    type=INPUT_FILE,
    help="Preferences between the candidates of NBEST: rows of id, chosen and rejected.",
)
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help="Where the weights go.")
@click.option(
    "--method",
    type=click.Choice(list(TUNERS)),
    help="[default: mert, but pro for preferences and for lists with no numbers]",
)
@init_option
@click.option(
    "--fix",
    metavar="FEATURE[=VALUE]",
    multiple=True,
    help="MERT: keep a weight, or all of a label's, at the start or at this value.",
)
@click.option(
    "--bound",
    metavar="FEATURE=LOW:HIGH",
    multiple=True,
    help="MERT: keep a weight, or all of a label's, in this range. Either end may be left out.",
)
@param_option
@seed_option
@click.option(
    "--seeds",
    type=click.IntRange(1),
    default=1,
    metavar="N",
    help="Tune with N seeds from --seed on, report the spread, and write the best weights.",
)
@jobs_option
@text_options
@reading_options
@weights_format_option
@plot_option
def command(
    nbest: tuple[str, ...],
    references: References,
    pairs: str | None,
    output: str,
    method: str | None,
    init: str | None,
    fix: tuple[str, ...],
    bound: tuple[str, ...],
    param: tuple[str, ...],
    seed: int,
    seeds: int,
    jobs: int,
    texts: TextOptions,
    reading: Reading,
    weights_format: str | None,
    plot: str | None,
) -> None:
    """Tune weights on the lists in NBEST, which are merged if they are rounds of decoding.

    Without --ref the lists must carry grades, as LETOR's do, or NBEST is a file of preferences
    (prompt, chosen, rejected). Prints the score at the start, after tuning, and of the best
    possible pick from each list. A run that finds nothing better replaces no file.

    \b
      skcfl tune dev.nbest --ref dev.ref -o weights.json
      skcfl tune run*.best100.out.gz --ref dev.ref --init moses.ini -o tuned.ini
      skcfl tune preferences.jsonl -o weights.json
    """
    from skcfl.io.files.streams import is_replaceable
    from skcfl.tuners.trial import run_trial

    if pairs and references.paths:
        raise click.UsageError("Give --ref or --pairs, but not both.")
    if len(nbest) == 1 and not (pairs or references.paths):
        from skcfl.io.feedback.pairs import holds_pairs

        if holds_pairs(nbest[0], reading.encoding):
            pairs, nbest = nbest[0], ()
    check_plot_path(plot)
    start = optional_weights(init)
    lists: Any = reading.lists(nbest, references) if nbest else None
    if pairs:
        from skcfl.io import read_pairs

        lists = read_pairs(pairs, lists, encoding=reading.encoding)
    _check_has_quality(lists, pairs)

    # PRO takes pairs as they are, and can weigh words. Only MERT has limits.
    suits_pro = (pairs or not (param or lists.feature_names)) and not (fix or bound)
    tuner = getattr(skcfl, TUNERS[method or ("pro" if suits_pro else "mert")])()
    tuner.set_params(coef_init=start, n_jobs=jobs, verbose=int(sys.stderr.isatty()))
    tuner.set_params(**dict(parameter(text, tuner) for text in param))
    lists = texts.added_to(lists, start, words=tuner.takes_words)
    if fix or bound:
        if "bounds" not in tuner.get_params():
            raise click.UsageError("--fix and --bound need --method mert.")
        fixed = dict(_fixed(text, lists) for text in fix)
        tuner.set_params(fixed=fixed, bounds=dict(map(_bound, bound)))
    check_can_save(lists.feature_names, output, init, weights_format)

    size = "pairs" if pairs else f"lists, {lists.sizes.sum():,} candidates"
    click.echo(f"Tuning on {len(lists):,} {size}.", err=True)
    trial = run_trial(tuner, lists, [number % 2**32 for number in range(seed, seed + seeds)])
    if constant := trial.constant_features():
        click.echo(f"Constant inside every list, so not tuned: {some_of(constant)}.", err=True)
    click.echo(trial, err=output in ("-", "/dev/stdout"))
    weights = trial.weights()
    if not (trial.is_accepted or any(weights.values())):
        raise InputError(f"Nothing was learned that beats the start, so {output} was not written.")
    if not trial.is_accepted and is_replaceable(output) and Path(output).exists():
        click.echo(f"{output} is left as it was.", err=True)
    else:
        save_weights(weights, output, init, weights_format)
    if plot:
        save_fit_plot(trial.tuner, trial.lists, plot)


def _check_has_quality(lists: "NBest", pairs: str | None) -> None:
    from skcfl.data.nbest import storage

    if not pairs and storage(lists)[0].metric is None:
        raise click.UsageError(
            "These lists do not say which candidates are good. Give references with --ref, or "
            "preferences with --pairs. To learn from ratings, use `skcfl learn`."
        )


def _fixed(text: str, lists: "NBest") -> tuple[str, str | None]:
    feature, equals, value = text.rpartition("=")
    return (feature, value) if equals and text not in lists.feature_names else (text, None)


def _bound(text: str) -> tuple[str, tuple[float | None, float | None]]:
    feature, _, interval = text.rpartition("=")
    try:
        low, high = (float(end) if end else None for end in interval.split(":"))
    except ValueError:
        feature = ""
    if not feature:
        raise click.UsageError(f"--bound {text}: give FEATURE=LOW:HIGH, such as LM0=0:1 or LM0=0:.")
    return feature, (low, high)
