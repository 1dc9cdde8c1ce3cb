"""`read_weights`."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from skcfl.data.pool import default_names
from skcfl.exceptions import InputError
from skcfl.io.files.json_text import parse_json
from skcfl.io.files.streams import display_name, open_input
from skcfl.io.files.text import Text
from skcfl.io.weights.record import with_record
from skcfl.io.weights.syntax import Layout, find_weights
from skcfl.linear.names import DecoderWeights, SparseWeights, finite_weights

MAX_CHARACTERS = 1 << 30

_JSON_START = re.compile(r'\s*(?:\{\s*["}]|\[\s*[-\d\[{"\]])')


class TextFile(NamedTuple):
    name: str
    text: str
    encoding: str


def read_weights(path: str | os.PathLike[str], *, encoding: str | None = None) -> dict[str, float]:
    """Read weights in any supported format, recognised by content.

    The formats are JSON, ``moses.ini`` old and new, Moses' ``runN.dense``, ``init.opt`` and
    ``weights.txt``, the ``name value`` files of Moses, cdec and Phrasal, and a Joshua config.

    Parameters
    ----------
    path : path
    encoding : str, optional
        By default it is detected.

    Returns
    -------
    dict
        ``{name: weight}``, named as `read_nbest` names features: ``TM0_0``, ``TM0_1``, ... for a
        label with several values, and ``x0``, ``x1``, ... for bare numbers.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "moses.ini")
    ...     _ = path.write_text("[weight]\\nLM0= 0.5\\nTM0= 0.2 0.3\\n")
    ...     read_weights(path)
    {'LM0': 0.5, 'TM0_0': 0.2, 'TM0_1': 0.3}
    """
    return with_record(weights_in(read_file(path, encoding)), path)


def weights_in(file: TextFile) -> dict[str, float]:
    if is_tree_model(file.text):
        raise InputError(
            f"{file.name} is a model with trees, and weights are needed here. `skcfl rerank`, "
            "`skcfl evaluate` and lightgbm.Booster read it."
        )
    if is_json(file.text):
        return _json_weights(parse_json(file.text, file.name), file.name)
    layout = find_weights(file.text, file.name)
    weights = weights_elsewhere(layout, file) | layout.weights
    return (
        SparseWeights(weights)
        if layout.kind in ("name-value", "joshua")
        else DecoderWeights(weights)
    )


def weights_elsewhere(layout: Layout, config: TextFile) -> dict[str, float]:
    """Those in the file that a config names, as Moses' does under ``[weight-file]``."""
    if layout.elsewhere is None:
        return {}
    name = layout.elsewhere.text
    # A decoder looks in the current folder. A config that was moved may have the file beside it.
    for path in (Path(name), Path(config.name).parent / name):
        if os.path.isfile(path):  # noqa: PTH113 (it never raises)
            file = read_file(path)
            return find_weights(file.text, file.name).weights if file.text.strip() else {}
    raise InputError(
        f"{config.name} points to more weights in {name}, which is not there. Put that file beside "
        "it, or remove the line that names it."
    )


def is_json(text: str) -> bool:
    return _JSON_START.match(text) is not None


def is_tree_model(text: str) -> bool:
    return re.match(r"\s*tree\s+version=", text) is not None


def _json_weights(parsed: Any, name: str) -> dict[str, float]:
    if isinstance(parsed, list):
        parsed = dict(zip(default_names(len(parsed)), parsed, strict=True))
    if not parsed:
        raise InputError(f"{name} holds no weights.")
    try:
        return finite_weights(parsed)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def read_file(path: str | os.PathLike[str], encoding: str | None = None) -> TextFile:
    name, lines, size = display_name(path), [], 0
    with open_input(path) as stream:
        text = Text(stream, name, encoding)
        for line in text.csv_lines():
            lines.append(line)
            if (size := size + len(line)) > MAX_CHARACTERS:
                raise InputError(f"{name} has over {MAX_CHARACTERS:,} bytes: too many for weights.")
    return TextFile(name, "".join(lines), text.encoding or "utf-8")
