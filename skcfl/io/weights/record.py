"""What a fit knows beyond its weights: the rows that it saw, and its doubt.

It is kept in a small JSON file beside the weights, which names no feature and no id.
"""

import base64
import hashlib
import json
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from skcfl.exceptions import InputError
from skcfl.features.names import WIDE, family_of, is_computed
from skcfl.features.sketch import Sketch
from skcfl.io.files.atomic import atomic_write
from skcfl.linear.export import model_steps, raw_draws
from skcfl.linear.names import Weights

VERSION = 1
N_DRAWS = 128
# In a larger family, and among words, a draw scales all weights by one factor.
LARGEST_FAMILY = 128


@dataclass(frozen=True)
class Record:
    seen: Sketch
    factors: np.ndarray | None  # draws of the weights, with a column for each of `_factor_of`

    def draws(self, weights: Mapping[str, float]) -> tuple[list[str], np.ndarray]:
        """The weights' names, and a row of plausible values for each draw."""
        assert self.factors is not None
        names, factor, scale = _factor_of(weights)
        return names, self.factors[:, factor] * scale.astype(np.float32)


def record_path(path: str | os.PathLike[str]) -> Path:
    return Path(f"{Path(path).resolve()}.record")


def existing_record(path: str | os.PathLike[str]) -> Path | None:
    return found if os.access(found := record_path(path), os.F_OK) else None


def with_record(weights: dict[str, float], path: str | os.PathLike[str]) -> dict[str, float]:
    """Note the record beside this file. It is read only when needed, so it cannot stop serving."""
    if (record := existing_record(path)) is None:
        return weights
    known = weights if isinstance(weights, Weights) else Weights(weights)
    known.record = record
    return known


def is_stale(policy: Any) -> bool:
    """Whether the record beside this policy's file belongs to other weights."""
    return _path_of(policy) is not None and read_record(policy) is None


def _path_of(policy: Any) -> Path | None:
    path = getattr(policy, "record", None)
    return path if isinstance(path, Path) and path.exists() else None


def rows_seen_by(policy: Any) -> Sketch | None:
    """What a fitted model, or a policy that was read from a file, was learned from."""
    if hasattr(policy, "fit"):
        return getattr([policy, *model_steps(policy)][-1], "seen_rows_", None)
    return record.seen if (record := read_record(policy)) else None


def read_record(policy: Any) -> Record | None:
    """The record beside the file that the policy came from, if it is that of this very policy."""
    if (path := _path_of(policy)) is None:
        return None
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] != VERSION:
            raise ValueError(f"its version is {fields['version']}, and this skcfl reads {VERSION}")
        if fields["weights_sha256"] != _digest(policy):
            return None
        if not (bits := base64.b64decode(fields["rows"], validate=True)):
            raise ValueError("it has no rows")
        factors = None
        if fields["draws"] is not None:
            width = _factor_of(policy)[1].max() + 1
            factors = np.frombuffer(base64.b64decode(fields["draws"]), "<f4").reshape(-1, width)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} cannot be read as the record of a fit ({error}). Learn again, or delete it: "
            "the weights serve without it."
        ) from None
    return Record(Sketch(bits), factors)


def write_record(model: Any, path: str | os.PathLike[str], stored: Any) -> None:
    """Leave what ``model`` knows beside its file. ``stored`` is that file, as it reads back."""
    if (seen := rows_seen_by(model)) is None:
        return
    factors = _factors(model, stored) if isinstance(stored, Mapping) else None
    fields = {
        "version": VERSION,
        "weights_sha256": _digest(stored),
        "rows": base64.b64encode(seen.bits).decode(),
        "draws": None if factors is None else base64.b64encode(factors.tobytes()).decode(),
    }
    with atomic_write(record_path(path)) as stream:
        stream.write(f"{json.dumps(fields, indent=2)}\n".encode())


def _digest(policy: Any) -> str:
    """Of the content, so that a file that was only laid out anew keeps its record."""
    if isinstance(policy, Mapping):
        text = json.dumps({name: float(value) for name, value in policy.items()}, sort_keys=True)
    else:
        text = policy.text()
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def _factors(model: Any, weights: Mapping[str, float]) -> np.ndarray | None:
    """The factors that come nearest to the model's draws. A weight that it lacks stays fixed."""
    if (record := read_record(model)) is not None:
        drawn = None if record.factors is None else record.draws(model)
    else:
        drawn = raw_draws(model, N_DRAWS)
    if drawn is None or weights.keys().isdisjoint(drawn[0]):
        return None
    columns = dict(zip(drawn[0], drawn[1].T, strict=True))
    names, factor, scale = _factor_of(weights)
    sums = np.zeros((factor.max() + 1, len(drawn[1])))
    for name, at, by in zip(names, factor, scale, strict=True):
        sums[at] += by * columns.get(name, weights[name])
    squares = np.bincount(factor, scale**2)
    return np.ascontiguousarray(sums.T / np.where(squares, squares, 1), "<f4")


def _factor_of(weights: Mapping[str, float]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The names in order; for each, its column of factors, and what a factor multiplies."""
    names = sorted(weights)
    families = [family_of(name) if is_computed(name) else "" for name in names]
    sizes = Counter(families)
    number_of: dict[tuple[bool, str], int] = {}
    factor, scale = [], []
    for name, family in zip(names, families, strict=True):
        is_shared = name.startswith(WIDE) or sizes[family] > LARGEST_FAMILY
        key = is_shared, family if is_shared else name
        factor.append(number_of.setdefault(key, len(number_of)))
        scale.append(weights[name] if is_shared else 1.0)
    return names, np.array(factor), np.array(scale)
