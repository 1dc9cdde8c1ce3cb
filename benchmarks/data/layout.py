"""The files that the benchmarks read."""

import json
import lzma
import os
import random
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

Row = dict[str, Any]


def shuffled(list_id: str, items: Iterable[Any]) -> list[Any]:
    """The same order on every run, in which a position says nothing of system or score."""
    items = list(items)
    random.Random(list_id).shuffle(items)
    return items


def rows_of(list_id: str, candidates: Iterable[Row], **shared: Any) -> list[Row]:
    """One list. Unless ``shared`` names a group, the list is a group of its own."""
    return [
        {"id": list_id, "group": list_id} | shared | each for each in shuffled(list_id, candidates)
    ]


def packed(rows: Iterable[Row]) -> bytes:
    """The content of a ``.jsonl.xz`` file."""
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    return lzma.compress(lines.encode(), preset=1)


def save(content: bytes, path: Path) -> None:
    """Write a new file, which gets its name only once it is whole."""
    with TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if os.path.lexists(path):
            raise FileExistsError(f"{path} was made during the download, and is left as it is.")
        draft.rename(path)
