"""``skcfl evaluate``: tell from a log whether weights are better than what is live."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from skcfl.cli.files import keep_as_features
from skcfl.cli.log_options import Feedback, log_options
from skcfl.cli.options import (
    INPUT_FILE,
    POSITIVE,
    Reading,
    jobs_option,
    optional_weights,
    plot_option,
    reading_options,
    seed_option,
)
from skcfl.cli.plotting import check_plot_path, save_report_plot
from skcfl.cli.prices import price_in
from skcfl.exceptions import InputError, note

correct_unrated_option = click.option(
    "--correct-unrated",
    type=click.Choice(["shown", "reward"]),
    help="Weight the rated rows to stand for the unrated ones too, taking it that what was shown, "
    "or the reward, decides who rates.",
)


@click.command()
@click.argument("nbest", metavar="LISTS", type=INPUT_FILE)
@click.argument("more", metavar="[FEEDBACK]...", nargs=-1, type=INPUT_FILE)
@click.option(
    "--weights",
    type=INPUT_FILE,
    metavar="WEIGHTS",
    required=True,
    help="The weights or trees to judge.",
)
@click.option(
    "--baseline",
    type=INPUT_FILE,
    metavar="WEIGHTS",
    help="The weights that are live now.  [default: the live picks that the log shows]",
)
@click.option(
    "--against-logger",
    is_flag=True,
    help="Compare with the system that wrote the log as it ran, exploring included.",
)
@click.option(
    "--fail-unless-better", is_flag=True, help="Exit with 1 unless it is better or good enough."
)
@click.option(
    "--price-column",
    "price",
    metavar="NAME",
    help="The column of each candidate's price, or of what each call cost. Reports the cost.",
)
@click.option(
    "--margin",
    type=click.FloatRange(0),
    metavar="M",
    help="A cheaper policy is good enough if it is shown to be at most M worse.",
)
@click.option(
    "-v", "--verbose", is_flag=True, help="Also print every estimate and the diagnostics."
)
@click.option(
    "--sequential",
    is_flag=True,
    help="Widen the intervals, so that you may look every day and stop at the first verdict.",
)
@correct_unrated_option
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option(
    "--alpha",
    type=POSITIVE,
    metavar="X",
    help="Judge sampling from the softmax of X times the scores.  [default: show the best]",
)
@click.option(
    "--estimator",
    metavar="NAME",
    default="auto",
    help="What the verdict rests on: ips, ips+r, dm, plain-dr, dr or cdr. Without propensities: "
    "dpm, dpm+r, dm, plain-dc, dc or cdc.  [default: dr, or plain-dc]",
)
@click.option(
    "--reward-model",
    metavar="NAME",
    default="auto",
    show_default=True,
    help="One of those that `skcfl plugins` lists.",
)
@click.option("--clip", type=POSITIVE, metavar="X", help="Cap each importance weight at X.")
@click.option(
    "--shrinkage", type=POSITIVE, metavar="X", help="Shrink each weight w to wX / (w^2 + X)."
)
@click.option(
    "--confidence",
    type=click.FloatRange(0.5, 0.999),
    metavar="P",
    default=0.95,
    show_default=True,
    help="The level of the intervals.",
)
@plot_option
@seed_option
@jobs_option
@log_options
@reading_options
def command(
    nbest: str,
    more: tuple[str, ...],
    weights: str,
    baseline: str | None,
    against_logger: bool,
    fail_unless_better: bool,
    verbose: bool,
    as_json: bool,
    alpha: float | None,
    plot: str | None,
    seed: int,
    jobs: int,
    feedback: Feedback,
    reading: Reading,
    **options: Any,
) -> None:
    """Tell from ratings whether weights beat what is live.

    The files are as for `skcfl learn`: lists and their feedback, a service's log, or several of
    either. The verdict is better, good enough, worse or cannot tell. Ratings that the weights were
    learned from are left out, if the record that `learn` wrote lies beside them.

    \b
      skcfl evaluate later.nbest later.csv --weights new.json
      skcfl evaluate requests.jsonl --weights new.json --fail-unless-better
      skcfl evaluate calls.csv --weights new.json --price-column price --margin 0.02
    """
    if against_logger and baseline is not None:
        raise click.UsageError("Give --baseline or --against-logger, not both.")
    check_plot_path(plot)
    from skcfl.evaluation import evaluate

    new, live = (optional_weights(path, or_trees=True) for path in (weights, baseline))
    if getattr(new, "record", None) is None:
        note(f"{weights} has no record beside it, so any ratings that it was learned from stay in.")
    keep_as_features(filter(None, [options["price"]]))
    # Trees take absent values. Weights refuse them themselves.
    reading = replace(reading, allow_missing=hasattr(new, "predict") or hasattr(live, "predict"))
    names = [n for each in (new, live) for n in getattr(each, "feature_names_in_", each) or ()]
    logs = feedback.logs([nbest, *more], reading, options["price"], names)
    if options["price"] or options["margin"] is not None:
        options["price"] = price_in(logs, options["price"])
    report = evaluate(
        new,
        logs,
        baseline="logger" if against_logger else live,
        mode="greedy" if alpha is None else "softmax",
        alpha=alpha,
        random_state=seed,
        n_jobs=jobs,
        **options,
    )
    if fail_unless_better and report.baseline_source == "logger" and not against_logger:
        raise InputError(
            "The log does not show what is live, and the gate needs that. Give its weights with "
            "--baseline, or mark its pick in a column live. If users really get what the log "
            "showed, exploring included, pass --against-logger."
        )
    if as_json:
        click.echo(report.to_json())
    else:
        click.echo(report.summary(*_names(weights, baseline)))
        if verbose:
            click.echo(f"\n{report.details()}")
    if plot is not None:
        save_report_plot(report, plot)
    if fail_unless_better and not report.passed:
        click.get_current_context().exit(1)


def _names(weights: str, baseline: str | None) -> tuple[str, str | None]:
    """The files' names, with their folders only where those tell them apart."""
    short = Path(weights).name, baseline and Path(baseline).name
    return (weights, baseline) if short[0] == short[1] else short
