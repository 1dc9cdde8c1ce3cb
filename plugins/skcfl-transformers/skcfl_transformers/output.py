"""The folder that a fit writes. It gets one whole model, and no model is ever written over."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from skcfl import InputError

RECORD, CHECKPOINT = "fine_tuning.json", "checkpoint.safetensors"
_LEFT_BY_A_KILLED_FIT = {RECORD, CHECKPOINT, "checkpoint.part"}


@contextmanager
def claimed(folder: Path) -> Iterator[Path]:
    """Hold a folder that is new, empty, or that of a fit that was killed."""
    _require_free(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another fit is writing to {folder}.") from None
    with lock:
        _require_free(folder)  # another fit may have ended just now
        yield folder


@contextmanager
def staged(folder: Path, *, owns_checkpoint: bool) -> Iterator[Path]:
    """A place to save a model. Its files move into the claimed folder once all are written."""
    if (folder / CHECKPOINT).exists() and not owns_checkpoint:
        raise InputError(f"{folder} holds another fit's checkpoint. Choose a new or empty folder.")
    stage = folder / ".saving"
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir()
    yield stage
    for path in list(stage.iterdir()):
        path.replace(folder / path.name)
    stage.rmdir()
    (folder / CHECKPOINT).unlink(missing_ok=True)


def _require_free(folder: Path) -> None:
    held = {path.name for path in folder.glob("[!.]*")} - _LEFT_BY_A_KILLED_FIT
    if folder.is_file() or held:
        state = "already holds a model" if "config.json" in held else "is in use"
        raise InputError(f"{folder} {state}. Choose a new or empty folder.")
