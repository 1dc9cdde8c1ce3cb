"""Sets of candidates that people have rated, from which benchmarks simulate logs."""

import csv
import gzip
import json
import lzma
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import data_folder
from skcfl import BanditLog, NBest
from skcfl.data.kernels import is_sparse, list_centred
from skcfl.data.nbest import flat_offsets, flat_pool, pool_rows, view_of
from skcfl.features.computed import with_text_features

NAMES = ("translations", "qa-answers", "headlines", "search-results", "long-answers")
TALKS = "mqm-ted-en-de"
ANSWERS = ("maths", "instructions")  # scored by a key or a model, and not by people


@dataclass(frozen=True)
class Rated:
    lists: NBest
    scores: np.ndarray  # flat: each candidate's mean rating
    ratings: list[list[float]]  # flat: each rater's own
    groups: np.ndarray  # for each list: what to split by

    def with_features(self) -> "Rated":
        """Standardised features, the given ones or else the dense text features, and no text."""
        lists = self.lists
        if not lists.feature_names:
            lists = with_text_features(lists, words=False, routing=False)
        pool = flat_pool(lists)
        features = pool.features.toarray() if is_sparse(pool.features) else pool.features
        varies = list_centred(features, pool.offsets).any(axis=0)
        features = features[:, varies].astype(float)
        pool = replace(
            pool,
            features=np.ascontiguousarray((features - features.mean(0)) / features.std(0)),
            feature_names=tuple(f"x{column}" for column in range(varies.sum())),
            texts=None,
            sources=None,
        )
        return replace(self, lists=view_of(pool))

    def weights(self, noise: float, generator: np.random.Generator) -> np.ndarray:
        """A ridge that saw every score, plus a random direction ``noise`` times as strong."""
        best, gram = self._ridge
        turn = generator.normal(size=len(best))
        return best + noise * turn * np.sqrt(best @ gram @ best / (turn @ gram @ turn))

    @cached_property
    def _ridge(self) -> tuple[np.ndarray, np.ndarray]:
        pool = flat_pool(self.lists)
        contrasts = list_centred(pool.features, pool.offsets)
        gram = contrasts.T @ contrasts
        return np.linalg.solve(gram + 100 * np.eye(len(gram)), contrasts.T @ self.scores), gram

    def advantages(self, inputs: np.ndarray) -> np.ndarray:
        """For each candidate of these lists, its score less its list's mean."""
        lists = self.lists[inputs]
        return list_centred(self.scores[pool_rows(lists)], flat_offsets(lists))

    def scores_at(self, inputs: Any, positions: np.ndarray) -> np.ndarray:
        return self.scores[flat_offsets(self.lists)[:-1][inputs] + positions]

    def rate(self, inputs: Any, positions: np.ndarray, generator: np.random.Generator) -> Any:
        """One rater's score for each shown candidate."""
        rows = flat_offsets(self.lists)[:-1][inputs] + positions
        picks = generator.random(len(rows))
        ratings = (self.ratings[row] for row in rows)
        return np.array(
            [each[int(at * len(each))] for each, at in zip(ratings, picks, strict=True)]
        )

    def requests(self, inputs: np.ndarray, generator: np.random.Generator) -> NBest:
        """Requests are drawn independently, so each gets an id of its own."""
        ids = generator.integers(2**62, size=len(inputs))
        return view_of(replace(flat_pool(self.lists[inputs]), ids=ids))

    def log(self, sampler: Any, n_rows: int, generator: np.random.Generator) -> BanditLog:
        inputs = generator.integers(len(self.lists), size=n_rows)
        lists = self.requests(inputs, generator)
        chosen, propensity = sampler.sample(lists)
        rewards = self.rate(inputs, chosen, generator)
        return BanditLog(lists, chosen, rewards, propensity, reward_range=self.reward_range)

    @cached_property
    def reward_range(self) -> tuple[float, float]:
        return min(map(min, self.ratings)), max(map(max, self.ratings))


@cache
def rated_set(name: str) -> Rated:
    return read_rated(data_folder(), name).with_features()


def read_rated(folder: Path, name: str) -> Rated:
    rows = _talks(folder) if name == TALKS else records_of(folder, name)
    lists = [list(members) for _, members in groupby(rows, lambda row: row["id"])]

    def column(key: str) -> Any:
        return [[row[key] for row in each] for each in lists] if rows[0].get(key) else None

    sources = column("source")
    return Rated(
        NBest(
            column("features"),
            texts=column("text"),
            systems=column("system"),
            sources=sources and [each[0] for each in sources],
        ),
        np.array([row["score"] for row in rows], float),
        [row.get("ratings") or [row["score"]] for row in rows],
        np.array([each[0]["group"] for each in lists]),
    )


def records_of(folder: Path, name: str) -> list[dict[str, Any]]:
    path = folder / ("rated" if name in NAMES else "answers") / f"{name}.jsonl.xz"
    with lzma.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _talks(folder: Path) -> list[dict[str, Any]]:
    with gzip.open(folder / TALKS / "en-de.tsv.gz", "rt", encoding="utf-8") as stream:
        table = csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE)
        rows = sorted(table, key=lambda row: (int(row["seg_id"]), row["system"]))
    return [
        {"id": row["seg_id"], "group": row["seg_id"], "system": row["system"]}
        | {"text": row["hypothesis"], "score": float(row["score"])}
        for row in rows
        if row["is_human"] == "0"
    ]
