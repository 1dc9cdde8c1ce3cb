"""``skcfl-fine-tune``: `CounterfactualFineTuner` as a command."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import skcfl

FILE = click.Path(exists=True, dir_okay=False)
COLUMNS = ("id", "chosen", "text", "reward", "propensity", "time", "user", "edit", "live", "best")
# The reader's errors name these as remedies, so this command must have them too.
FOR_LOG = (
    "reward_kind",
    "reward_range",
    "lower_is_better",
    "first_position",
    "first_id",
    "check",
    "skip_unmatched",
)


def _column_options(command: Any) -> Any:
    for role in reversed(COLUMNS):
        words = f"FEEDBACK's column for {role}, if it is not found by name."
        command = click.option(f"--{role}-column", role, metavar="NAME", help=words)(command)
    return command


@contextmanager
def _messages_printed() -> Iterator[None]:
    """Warnings, and the account of the run."""
    account, printer = logging.getLogger("skcfl"), logging.StreamHandler()
    account.setLevel(logging.INFO)
    account.addHandler(printer)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", skcfl.SkcflWarning)
            warnings.showwarning = lambda text, *_, **__: click.echo(f"Warning: {text}", err=True)
            yield
    finally:
        account.removeHandler(printer)


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("nbest", type=FILE)
@click.argument("feedback", type=FILE, required=False)
@click.option("--model", required=True, metavar="NAME", help="A name on the hub, or a folder.")
@click.option(
    "-o", "--output", type=click.Path(file_okay=False), required=True, help="A new or empty folder."
)
@click.option("--sources", type=FILE, help="The inputs, one a line, if NBEST does not hold them.")
@click.option("--prompt", help="The model's input, with {source} in it.  [default: {source}]")
@click.option("--objective", type=click.Choice(["picks", "dc", "dpm"]), help="[default: picks]")
@click.option("--init", type=FILE, help="The logger's weights, for the reranker to start from.")
@click.option("--reward-model", metavar="NAME", help="See `skcfl plugins`.  [default: auto]")
@click.option("--n-candidates", type=int, help="For dc, dpm and the judge.  [default: 4]")
@click.option("--learning-rate", type=float, help="A share of the weights.  [default: 0.001]")
@click.option("--max-change", type=float, help="A share of the weights.  [default: 0.1]")
@click.option("--max-epochs", type=int, help="[default: 1, or more for a small log]")
@click.option("--batch-size", type=int, help="Rows of the log in a step.  [default: 16]")
@click.option("--lora-rank", type=int, help="With 0, train without LoRA.  [default: 16]")
@click.option("--safe/--no-safe", default=True, help="Keep the start if the log shows no gain.")
@click.option("--device", type=click.Choice(["auto", "cpu"]), help="[default: a GPU if present]")
@click.option("--seed", "random_state", type=click.IntRange(0, 2**32 - 1), help="[default: 0]")
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
@click.option("--encoding", metavar="NAME", help="Of the files, if it is not UTF-8.")
@click.option("--reward-kind", metavar="KIND", help="As for `skcfl learn`.")
@click.option("--first-position", type=click.IntRange(0, 1), help="FEEDBACK counts from this.")
@click.option("--first-id", type=int, metavar="N", help="FEEDBACK's id for the first list.")
@click.option("--reward-range", type=(float, float), metavar="LOW HIGH", help="The ratings' scale.")
@click.option("--lower-is-better/--higher-is-better", default=None, help="Which way ratings run.")
@click.option("--check/--no-check", default=True, help="Refuse propensities that seem impossible.")
@click.option(
    "--skip-unmatched-text", "skip_unmatched", is_flag=True, help="Skip ratings of unknown texts."
)
@_column_options
def main(
    nbest: str,
    feedback: str | None,
    output: str,
    sources: str | None,
    init: str | None,
    quiet: bool,
    **options: Any,
) -> None:
    """Fine-tune a Hugging Face generator from a log of ratings.

    NBEST and FEEDBACK are as for `skcfl learn`; a service's whole log may stand alone. The lists
    need sources and text. If the command is killed, run it again and it resumes. If the log
    supports no improvement, the starting model is written, with a warning that says why.
    """
    if sources and not feedback:
        raise click.UsageError("--sources goes with two files: the lists, then their ratings.")
    import transformers
    from sklearn.pipeline import make_pipeline

    from skcfl_transformers.fine_tuner import CounterfactualFineTuner

    options = {name: value for name, value in options.items() if value is not None}
    reading = {name: options.pop(name) for name in (*COLUMNS, *FOR_LOG) if name in options}
    encoding = options.pop("encoding", None)
    transformers.logging.disable_progress_bar()
    try:
        with _messages_printed():
            lists: Any = nbest if feedback else None
            if sources:
                lists = skcfl.read_nbest(nbest, sources=sources, encoding=encoding)
            logs = skcfl.read_log(feedback or nbest, lists, encoding=encoding, **reading)
            if init:
                policy = skcfl.DoublyControlledPolicy(coef_init=skcfl.read_weights(init))
                options["reranker"] = make_pipeline(skcfl.TextFeatures(), policy)
            tuner = CounterfactualFineTuner(output_dir=output, verbose=not quiet, **options)
            tuner.fit(logs)
    except (skcfl.InputError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        raise SystemExit(2) from error
    # Without support, the summary was printed as a warning.
    click.echo(f"{tuner.summary() if tuner.supported_ else ''} Wrote {output}.".strip(), err=True)


if __name__ == "__main__":
    main()
