"""What models have computed, kept on disk so that no fold or later command repeats it."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

SAVED_AT_ONCE = 256

Item = tuple[Any, ...]  # texts, or tuples of them


def cached_rows(
    kind: str, version: str, items: Sequence[Item], compute: Callable[[list[Item]], np.ndarray]
) -> np.ndarray:
    """A row of numbers for each item. ``compute`` gets the new ones, in blocks of like length."""
    keys = {
        item: hashlib.sha256(json.dumps([kind, version, item]).encode()).digest() for item in items
    }
    rows = {}
    with closing(_database()) as database:
        for item, key in keys.items():
            if found := database.execute("SELECT row FROM rows WHERE key = ?", [key]).fetchone():
                rows[item] = np.frombuffer(found[0], np.float32)
        # The first part is the source, if there is one, so a list's candidates stay together.
        new = sorted(keys.keys() - rows.keys(), key=lambda item: (len(str(item[0])), item))
        with tqdm(desc=kind, total=len(new), unit="text", delay=2) as bar:
            for start in range(0, len(new), SAVED_AT_ONCE):
                block = new[start : start + SAVED_AT_ONCE]
                values = np.asarray(compute(block), np.float32).reshape(len(block), -1)
                rows.update(zip(block, values, strict=True))
                with suppress(sqlite3.OperationalError), database:  # full, or read-only
                    database.executemany(
                        "REPLACE INTO rows VALUES (?, ?)",
                        [(keys[item], rows[item].tobytes()) for item in block],
                    )
                bar.update(len(block))
    return np.array([rows[item] for item in items])


def _database() -> sqlite3.Connection:
    schema = "CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, row BLOB)"
    try:
        folder = Path(os.environ.get("SKCFL_CACHE") or "~/.cache/skcfl").expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(folder / "features.sqlite", timeout=60)
        database.execute(schema)
    except (OSError, RuntimeError, sqlite3.DatabaseError):  # nowhere to write: only speed is lost
        database = sqlite3.connect(":memory:")
        database.execute(schema)
    return database
