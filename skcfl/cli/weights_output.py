"""How the commands that learn write their weights."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import click

from skcfl.exceptions import InputError

weights_format_option = click.option(
    "--weights-format",
    type=click.Choice(["json", "name-value", "moses-ini", "moses-dense", "moses-opt", "row"]),
    help="The output's format.  [default: by its extension, else JSON. If --init is a moses.ini "
    "or a Joshua config, a copy of it with the new weights, unless the extension is another's]",
)


def check_can_save(
    names: Iterable[str], output: str, init: str | None, format: str | None = None
) -> None:
    """Refuse, before any work, an output that cannot hold weights for these features."""
    from skcfl.io.weights.writing import encoded_weights

    with warnings.catch_warnings(action="ignore"):
        encoded_weights(dict.fromkeys(names, 1.0), output, **_target(output, init, format))


def save_weights(model: Any, output: str, init: str | None, format: str | None = None) -> None:
    """Write the weights to ``-o``: into a copy of ``--init`` if that is a decoder's config."""
    from skcfl.io.weights import write_weights
    from skcfl.linear.export import raw_weights

    weights = raw_weights(model)
    try:
        write_weights(model, output, **_target(output, init, format))
    except InputError as error:
        # Some names, such as those of n-grams, are known only after the work.
        folder = Path(output).parent if Path(output).suffix else Path()
        with NamedTemporaryFile(dir=folder, prefix="weights-", suffix=".json", delete=False) as new:
            pass
        write_weights(weights, new.name)
        raise InputError(f"{error} The weights were saved in {new.name} instead.") from None


def _target(output: str, init: str | None, format: str | None) -> dict[str, Any]:
    from skcfl.io.weights.writing import suits_as_template

    is_template = init is not None and suits_as_template(init, output, format)
    return {"template": init if is_template else None, "format": None if is_template else format}
