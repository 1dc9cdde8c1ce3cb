"""Save the loop's rounds in a folder, and take them up again.

A round's lists are written first and ``loop.json`` last, each atomically, so a round is either
whole or absent.
"""

import hashlib
import inspect
import json
import os
import sys
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from skcfl.data import NBest
from skcfl.decoding.loop.result import Round
from skcfl.exceptions import InputError
from skcfl.io.files.atomic import atomic_write
from skcfl.io.nbest.reading import read_nbest
from skcfl.io.nbest.store import write_store

FORMAT = "skcfl decode-loop"
VERSION = 1
STATE = "loop.json"
BEST_WEIGHTS = "best-weights.json"
LOCK = "lock"
# These settings change how a result is reached, and not the result.
INCIDENTAL = {"n_jobs", "verbose", "timeout", "memory"}


class Checkpoint:
    def __init__(self, folder: str | os.PathLike[str], job: dict[str, Any], decoder: str) -> None:
        self.folder, self._job, self._decoder = Path(folder), job, decoder
        self.rounds: list[Round] = []
        self.same_decoder = True
        if (self.folder / STATE).exists():
            self._load()

    def lists(self, number: int) -> NBest:
        path = self.folder / _lists_name(number)
        if not path.is_file():
            raise InputError(f"{path} is missing. Delete {self.folder} to start again.")
        return read_nbest(path)

    def save(self, rounds: list[Round], decoded: NBest, best: Round) -> None:
        write_store(decoded, self.folder / _lists_name(rounds[-1].number))
        state = {"format": FORMAT, "version": VERSION, "job": self._job, "decoder": self._decoder}
        self._write(BEST_WEIGHTS, best.weights)
        self._write(STATE, {**state, "rounds": [asdict(each) for each in rounds]})

    def refusal(self, difference: str) -> InputError:
        return InputError(
            f"The checkpoint {self.folder} belongs to another job, which differs in its "
            f"{difference}. Name another folder, or delete this one to start again."
        )

    def _write(self, name: str, content: Any) -> None:
        with atomic_write(self.folder / name) as stream:
            stream.write(json.dumps(content, indent=1).encode() + b"\n")

    def _load(self) -> None:
        path = self.folder / STATE
        try:
            state = json.loads(path.read_bytes())
            if state["format"] != FORMAT:
                raise ValueError(f"its format is {state['format']!r}")
            if state["version"] > VERSION:
                raise InputError(f"{path} was written by a later skcfl. Upgrade to resume it.")
            self.rounds = [_round(at, **entry) for at, entry in enumerate(state["rounds"])]
            job = dict(state["job"])
            self.same_decoder = state["decoder"] == self._decoder
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{path} is damaged, or is not a checkpoint of the decoding loop ({error!r}). Name "
                "another folder, or delete this one to start again."
            ) from None
        if differing := [part for part in job | self._job if job.get(part) != self._job.get(part)]:
            raise self.refusal(" and ".join(differing))


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other loops out of it. The lock ends with the process."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: a checkpoint is a folder, but this is a file.")
    folder.mkdir(parents=True, exist_ok=True)
    if sys.platform == "win32" or not os.access(folder, os.W_OK):
        yield
        return
    import fcntl

    with (folder / LOCK).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"Another decode loop is using the checkpoint {folder}. Wait for it to end, or "
                "name another folder."
            ) from None
        except OSError:
            pass  # some network file systems have no locks
        for name in (STATE, BEST_WEIGHTS, "round-*.skcfl"):
            for draft in folder.glob(f".{name}.*.part"):  # left by a kill
                draft.unlink()
        try:
            yield
        finally:
            (folder / LOCK).unlink(missing_ok=True)


def remove_checkpoint(folder: Path) -> None:
    """Delete the loop's own files, and the folder if that leaves it empty."""
    for path in [folder / STATE, folder / BEST_WEIGHTS, *folder.glob("round-*.skcfl")]:
        path.unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()


def _lists_name(number: int) -> str:
    return f"round-{number}.skcfl"


def _round(at: int, /, number: int, weights: Any, score: Any, step: Any, **rest: Any) -> Round:
    if number != at:
        raise ValueError(f"round {at} is missing")
    weights = {name: float(value) for name, value in dict(weights).items()}
    return Round(number, weights, float(score), step=float(step), **rest)


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()


def describe(value: Any, depth: int = 8) -> Any:
    """Plain JSON that holds across releases: an object is its class and non-default settings."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.random.RandomState):
        return digest(describe(value.get_state()))
    if depth == 0 or inspect.isroutine(value) or isinstance(value, type):
        return getattr(value, "__qualname__", type(value).__name__)
    if isinstance(value, Mapping) or hasattr(value, "iloc"):
        return {str(key): describe(item, depth - 1) for key, item in value.items()}
    if isinstance(value, Set):
        return sorted((describe(item, depth - 1) for item in value), key=str)
    if isinstance(value, list | tuple | range):
        return [describe(item, depth - 1) for item in value]
    return {"class": type(value).__name__, **_settings(value, depth - 1)}


def _settings(value: Any, depth: int) -> dict[str, Any]:
    given = value.get_params(deep=False) if hasattr(value, "get_params") else None
    try:
        parameters = dict(inspect.signature(type(value)).parameters)
    except ValueError:  # a class written in C
        parameters = {}
    settings = {}
    for name, item in (getattr(value, "__dict__", {}) if given is None else given).items():
        if name.startswith("_") or name in INCIDENTAL:
            continue
        described = describe(item, depth)
        if name not in parameters or described != describe(parameters[name].default, depth):
            settings[name] = described
    return settings
