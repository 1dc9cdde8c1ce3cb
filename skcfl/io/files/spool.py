"""Arrays that grow on disk, for work on more than fits in memory."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from skcfl.io.files.streams import is_replaceable


class DiskSpool:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def write(self, values: np.ndarray) -> None:
        self.file.write(np.ascontiguousarray(values).reshape(-1).data)

    def array(self, dtype: Any) -> np.ndarray:
        self.file.flush()
        if os.fstat(self.file.fileno()).st_size == 0:  # an empty file cannot be mapped
            return np.zeros(0, dtype)
        return np.asarray(np.memmap(self.file, dtype, "r"))


def folder_beside(output: object) -> Path | None:
    """Where an output's temporary files go, if not in ``/tmp``, which may itself be memory."""
    if isinstance(output, str | os.PathLike) and is_replaceable(output):
        folder = Path(output).resolve().parent
        return folder if os.access(folder, os.W_OK) else None
    return None


@contextmanager
def disk_spools(output: object) -> Iterator[Callable[[], DiskSpool]]:
    """Make spools, which vanish afterwards."""
    folder = folder_beside(output)
    with ExitStack() as files:
        yield lambda: DiskSpool(files.enter_context(tempfile.TemporaryFile(dir=folder)))
