"""Reading a table of lists, beside the csv module, which only splits it and parses the numbers."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Cost, in_turns, isolated
from benchmarks.speed.bench import N_FEATURES, Bench, Row
from skcfl import NBest, read_nbest, write_nbest

N_LISTS, N_CANDIDATES = 1000, 100


def table(bench: Bench) -> Iterator[Row]:
    features = np.random.default_rng(0).normal(size=(N_LISTS, N_CANDIDATES, N_FEATURES)).round(5)
    texts = [[f"candidate {at}, of list {n}" for at in range(N_CANDIDATES)] for n in range(N_LISTS)]
    write_nbest(NBest(features, texts=texts), path := bench.scratch / "lists.csv")
    ours, theirs = isolated(_time_reading, path)[0]
    job = f"`read_nbest`, CSV of {N_LISTS * N_CANDIDATES:,} rows and {N_FEATURES} features"
    yield Row(job, "`csv.reader` and `float`, with no checks", ours, theirs)


def _time_reading(path: Path) -> list[Cost]:
    def theirs() -> int:
        with path.open(newline="", encoding="utf-8") as file:
            _, *rows = csv.reader(file)
        return len(np.array([list(map(float, row[2:])) for row in rows]))

    return in_turns(lambda: len(read_nbest(path)), theirs)
