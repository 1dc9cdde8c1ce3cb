"""``skcfl compare``: is one system better than another?"""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from skcfl.cli.files import keep_as_features
from skcfl.cli.options import (
    INPUT_FILE,
    Reading,
    References,
    reading_options,
    reference_options,
    seed_option,
)
from skcfl.exceptions import InputError

if TYPE_CHECKING:
    import numpy as np

    from skcfl.data import NBest

_FOR_OUTPUTS_TOO = ("strip_subwords", "encoding")


@click.command("compare", short_help="Test whether one system beats another.")
@click.argument("baseline", type=INPUT_FILE)
@click.argument("system", type=INPUT_FILE)
@click.option(
    "--nbest",
    type=INPUT_FILE,
    multiple=True,
    help="Lists to rerank. BASELINE and SYSTEM are then weights files.",
)
@reference_options()
@click.option(
    "--resamples",
    type=click.IntRange(1),
    metavar="N",
    default=10_000,
    help="Resamples for each test.  [default: 10000]",
)
@seed_option
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
@reading_options
def command(
    baseline: str,
    system: str,
    nbest: tuple[str, ...],
    references: References,
    resamples: int,
    seed: int,
    as_json: bool,
    reading: Reading,
) -> None:
    """Say from references whether SYSTEM is better than BASELINE.

    They are files with one output a line, which may begin with its id, or, with --nbest, weights
    files. The exit status is 0 whatever the verdict.

    \b
      skcfl compare old.txt new.txt --ref test.ref
      skcfl compare old.json new.json --nbest test.nbest --ref test.ref
    """
    from skcfl.io.references.outputs import read_outputs
    from skcfl.io.weights import read_weights
    from skcfl.metrics import compare

    settings: dict[str, Any] = {"n_resamples": resamples, "random_state": seed}
    if nbest:
        old, new = read_weights(baseline), read_weights(system)
        keep_as_features([*old, *new])
        lists = reading.lists(nbest, references)
        picks = _picks(old, baseline, lists), _picks(new, system, lists)
        result = compare(*picks, lists, **settings)
    else:
        if any(value for name, value in asdict(reading).items() if name not in _FOR_OUTPUTS_TOO):
            raise click.UsageError("The options for reading lists need --nbest.")
        outputs = read_outputs(
            baseline, system, references.paths, reading.strip_subwords, reading.encoding
        )
        result = compare(*outputs, metric=references.metric(), **settings)
    click.echo(json.dumps(asdict(result), indent=2) if as_json else result)


def _picks(weights: dict[str, float], path: str, lists: "NBest") -> "np.ndarray":
    from skcfl.linear.names import weighted
    from skcfl.linear.scores import best_positions

    try:
        return best_positions(*weighted(weights, lists))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
