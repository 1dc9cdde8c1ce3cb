"""`write_weights`."""

import json
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from skcfl.data.pool import default_names
from skcfl.exceptions import InputError, note, some_of
from skcfl.features.names import is_computed, is_live
from skcfl.io.files.atomic import atomic_write
from skcfl.io.files.streams import compressing, is_replaceable, uncompressed_name
from skcfl.io.weights.reading import is_json, read_file, read_weights
from skcfl.io.weights.record import rows_seen_by, write_record
from skcfl.io.weights.syntax import find_weights
from skcfl.io.weights.templates import fill_template, name_value, needs_weight_file
from skcfl.linear.export import raw_weights

Weights = Mapping[str, float]


def write_weights(
    model: Any,
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    template: str | os.PathLike[str] | None = None,
    encoding: str | None = None,
) -> None:
    """Write weights in the features' own units, so that a dot product ranks as the model does.

    A model that was learned from a log also leaves a record of its fit in ``PATH.record``.

    Parameters
    ----------
    model : mapping, fitted estimator, search object or Pipeline
        Linear steps of a pipeline, such as scalers, are undone. Any other step is an error.
    path : path
    format : str, optional
        ``"json"``, ``"name-value"``, ``"moses-ini"``, ``"moses-dense"``, ``"moses-opt"`` or
        ``"row"``. By default the extension decides, and an unknown one gives JSON.
    template : path, optional
        A ``moses.ini``, a Joshua config or any other weights file but JSON. It is copied with only
        the weights changed; those that the model lacks stay as they are.
    encoding : str, optional
        That of the template and the output. By default the template's is detected, and without a
        template it is UTF-8.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "weights.ini")
    ...     write_weights({"LM0": 0.5, "TM0_0": 0.2, "TM0_1": 0.3}, path)
    ...     print(path.read_text(), end="")
    [weight]
    LM0= 0.5
    TM0= 0.2 0.3
    """
    files = encoded_weights(raw_weights(model), path, format, template, encoding)
    for name, content in files.items():
        with atomic_write(name) as stream, compressing(stream, name) as output:
            output.write(content)
    if rows_seen_by(model) and Path(path).is_file():
        write_record(model, path, read_weights(path, encoding=encoding))
    if len(files) > 1:
        note(f"The sparse weights are in {next(iter(files))}, which {path} names. Keep both files.")


def encoded_weights(
    weights: dict[str, float],
    path: str | os.PathLike[str],
    format: str | None,
    template: str | os.PathLike[str] | None,
    encoding: str | None = None,
) -> dict[str, bytes]:
    """The content of each file to write: ``path``, and before it any file that it points to."""
    if template is not None and format is not None:
        raise InputError("A template decides the format: give one or the other.")
    if set(weights) == set(bare := default_names(len(weights))):
        weights = {name: weights[name] for name in bare}
    kind = format or format_by_extension(path) or "json"
    is_for_decoder = template is not None or kind.startswith("moses")
    if is_for_decoder and (live := [name for name in weights if is_live(name) and weights[name]]):
        raise InputError(
            f"These weights correct the live system ({some_of(live)}), which a decoder cannot do. "
            "Write JSON, for `skcfl rerank`. For a decoder, give the weights that it ran with as "
            "coef_init (--init), or learn with use_live=False (--without-live)."
        )
    sparse_file = f"{Path(path).absolute()}.sparse"
    if template is not None:
        file = read_file(template, encoding)
        text, expected, apart = fill_template(file, weights, sparse_file)
        encoding, kind = file.encoding, file.name
    else:
        if kind not in WRITERS:
            raise InputError(f"There is no weights format {kind!r}. Choose {some_of(WRITERS)}.")
        if kind in ("row", "moses-opt") and any(map(is_computed, weights)):
            raise InputError(f"{kind} holds no names, which text features need. Use JSON.")
        apart = {f: w for f, w in weights.items() if kind == "moses-ini" and needs_weight_file(f)}
        expected = {feature: weights[feature] for feature in weights if feature not in apart}
        text = WRITERS[kind](expected) + (f"\n[weight-file]\n{sparse_file}\n" if apart else "")
    if template is not None or kind in ("name-value", "moses-ini", "moses-dense"):
        _check_reads_back(text, expected, kind)
    files = {}
    if apart:
        if not is_replaceable(path) or "#" in sparse_file:
            raise InputError(
                f"Moses needs these weights in a second file, which cannot be {sparse_file}: "
                f"{some_of(apart)}. Write to an ordinary file with no # in its path."
            )
        _check_reads_back(pairs := _name_value(apart), apart, "name-value")
        files[sparse_file] = _encoded(pairs, "utf-8")
    return files | {os.fspath(path): _encoded(text, encoding or "utf-8")}


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding. Use a name such as utf-8.") from None
    except UnicodeEncodeError as error:
        shown = text[error.start : error.end]
        raise InputError(f"A feature's name holds {shown!r}, which {encoding} lacks.") from None


def format_by_extension(path: str | os.PathLike[str]) -> str | None:
    return _EXTENSIONS.get(Path(uncompressed_name(path)).suffix.lower())


def suits_as_template(start: str, output: str, format: str | None) -> bool:
    """Whether ``start`` is a decoder's config, and the output is not meant to be something else."""
    wanted = format or format_by_extension(output)
    if wanted == "json" or not Path(start).is_file():  # a pipe cannot be read again
        return False
    file = read_file(start)
    kind = "json" if is_json(file.text) else find_weights(file.text, file.name).kind
    if kind == "joshua":
        return wanted is None or (format is None and output.lower().endswith(".config"))
    return kind.endswith("moses-ini") and wanted in (None, "moses-ini")


def _check_reads_back(text: str, expected: Weights, kind: str) -> None:
    """These formats have no quoting, so some names would turn into others, or into comments."""
    text = text.removeprefix("\ufeff")  # as reading a file does
    try:
        found = {} if is_json(text) else find_weights(text, kind).weights
    except InputError:
        found = {}
    if found != expected:
        odd = [name for name in expected if not re.fullmatch(r"[^\W\d][^\s#=]*", name)]
        raise InputError(
            f"{kind} cannot hold these feature names: {some_of(map(repr, odd or expected))}. "
            "JSON can hold any."
        )


def _labels(weights: Weights) -> dict[str, list[float]]:
    """Gather ``TM0_0``, ``TM0_1``, ... under ``TM0``. Beside ``twi_the``, ``twi_0`` is a word."""
    sizes = Counter(name[: at.start()] for name in weights for at in re.finditer("_", name))
    label_of: dict[str, str] = {}
    for label in (name.removesuffix("_0") for name in weights if name.endswith("_0")):
        names = [f"{label}_{number}" for number in range(sizes[label])]
        if label and label not in weights and names[1:] and all(map(weights.__contains__, names)):
            label_of |= dict.fromkeys(names, label)
    labels: dict[str, list[float]] = {}
    for name in weights:
        values = labels.setdefault(label := label_of.get(name, name), [])
        values.append(weights[f"{label}_{len(values)}" if name in label_of else name])
    return labels


def _json(weights: Weights) -> str:
    return json.dumps(weights, indent=2, ensure_ascii=False) + "\n"


def _name_value(weights: Weights) -> str:
    return "".join(name_value(name, value) + "\n" for name, value in weights.items())


def _moses_ini(weights: Weights) -> str:
    lines = [f"{label}= {' '.join(map(repr, v))}\n" for label, v in _labels(weights).items()]
    return "".join(["[weight]\n", *lines])


def _moses_dense(weights: Weights) -> str:
    return "".join(
        f"{label}= {v!r}\n" for label, values in _labels(weights).items() for v in values
    )


def _row(weights: Weights) -> str:
    return " ".join(map(repr, weights.values())) + "\n"


def _moses_opt(weights: Weights) -> str:
    """The other two rows bound Moses' random restarts; 0 and 1 are its defaults."""
    return _row(weights) + "".join(" ".join(bound * len(weights)) + "\n" for bound in "01")


WRITERS: dict[str, Callable[[Weights], str]] = {
    "json": _json,
    "name-value": _name_value,
    "moses-ini": _moses_ini,
    "moses-dense": _moses_dense,
    "moses-opt": _moses_opt,
    "row": _row,
}
_EXTENSIONS = {
    ".json": "json",
    ".ini": "moses-ini",
    ".dense": "moses-dense",
    ".opt": "moses-opt",
    **dict.fromkeys([".weights", ".wts", ".txt", ".sparse", ".config"], "name-value"),
}
