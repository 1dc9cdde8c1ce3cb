"""Learn from texts and one real rating a list, through the commands, against two ridge regressions.

Each set is split 65/35 by group. One candidate of each training list is shown, chosen uniformly
(this choice is simulated), and one real rating of it is all that a learner sees. The commands get
files with only id, source, system and text. A learner earns the mean human score of its picks on
the test lists, minus that of a random pick.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import chdir
from dataclasses import dataclass
from functools import cached_property, partial
from tempfile import TemporaryDirectory
from typing import Any

import click
import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV

from benchmarks.common import data_folder, write_table
from benchmarks.rated_sets import read_rated
from skcfl.cli import main as skcfl
from skcfl.data.kernels import list_argmax, list_centred, list_mean, offsets_of

SETS = ("translations", "qa-answers", "headlines", "long-answers")
EMBEDDING = "embedding:sentence-transformers/all-MiniLM-L6-v2"
MARKS = (r"[,;:]", r"\?", r"[!\"“„]", r"\d", r"\b[A-Z]")


class RatedSet:
    def __init__(self, name: str) -> None:
        self.data = read_rated(data_folder(), name)
        self.lists, self.sizes = self.data.lists, self.data.lists.sizes
        self.offsets, self.frame = offsets_of(self.sizes), self.lists.to_frame()
        self.owner, self.texts = self.frame["id"].to_numpy(), self.frame["text"].to_numpy(object)
        self.sources = self.lists.sources or [""] * len(self.lists)
        systems = self.frame.get("system", [""] * len(self.frame))
        self.systems = np.unique(systems, return_inverse=True)[1]
        self.gains = list_centred(self.data.scores, self.offsets)

    @cached_property
    def hand_made(self) -> np.ndarray:
        """Lengths, agreement with the list and the source, marks and the system, standardised."""
        hashing = HashingVectorizer(analyzer="char", ngram_range=(3, 3), alternate_sign=False)
        grams, sources = hashing.transform(self.texts), hashing.transform(self.sources)
        n_rows, sizes = len(self.texts), self.sizes[self.owner]
        sums = sparse.csr_array((np.ones(n_rows), np.arange(n_rows), self.offsets)) @ grams
        sums.sort_indices()
        others, source = (
            np.ravel(grams.multiply(each).sum(axis=1))
            for each in (sums[self.owner] - grams, sources[self.owner])
        )
        length = np.log1p([len(text) for text in self.texts])
        median = np.array([np.median(part) for part in np.split(length, self.offsets[1:-1])])
        copies = [each.count(text) for each in self.lists.texts or [] for text in each]
        marks = np.log1p([[len(re.findall(mark, text)) for mark in MARKS] for text in self.texts])
        one_hot = np.eye(self.systems.max() + 1)[self.systems]
        own = length, abs(length - median[self.owner]), others / (sizes - 1), source, copies / sizes
        columns = np.column_stack([*own, marks, one_hot])
        columns = columns[:, list_centred(columns, self.offsets).any(axis=0)]
        return (columns - columns.mean(axis=0)) / columns.std(axis=0)


@dataclass
class Log:
    rated: RatedSet
    train: np.ndarray
    test: np.ndarray
    shown: np.ndarray  # rows
    reward: np.ndarray

    @classmethod
    def draw(cls, rated: RatedSet, seed: int) -> "Log":
        rng = np.random.default_rng(seed)
        groups = rng.permutation(np.unique(rated.data.groups))
        in_train = np.isin(rated.data.groups, groups[: int(0.65 * len(groups))])
        train, test = np.flatnonzero(in_train), np.flatnonzero(~in_train)
        chosen = rng.integers(rated.sizes[train])
        shown = rated.offsets[train] + chosen
        return cls(rated, train, test, shown, rated.data.rate(train, chosen, rng))

    def best(self, scores: np.ndarray) -> np.ndarray:
        return list_argmax(scores, self.rated.offsets)[self.test]

    def gain(self, positions: np.ndarray) -> float:
        return float(self.rated.gains[self.rated.offsets[self.test] + positions].mean())


# A learner takes a log, and returns a position for each test list.


def context_ridge(log: Log) -> np.ndarray:
    features, offsets = log.rated.hand_made, log.rated.offsets
    centred, means = list_centred(features, offsets), list_mean(features, offsets)
    shown = np.hstack([centred[log.shown], means[log.train]])
    weights = RidgeCV(np.logspace(-1, 5, 13)).fit(shown, log.reward).coef_
    return log.best(centred @ weights[: centred.shape[1]])


def tfidf_ridge(log: Log) -> np.ndarray:
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    shown = vectorizer.fit_transform(log.rated.texts[log.shown])
    search = GridSearchCV(Ridge(), {"alpha": [0.3, 1, 3, 10, 30, 100]}).fit(shown, log.reward)
    in_test, scores = np.isin(log.rated.owner, log.test), np.zeros(len(log.rated.texts))
    scores[in_test] = search.predict(vectorizer.transform(log.rated.texts[in_test]))
    return log.best(scores)


def best_system(log: Log) -> np.ndarray:
    """With hindsight: of each list's systems, the one with the best mean on the test lists."""
    rated, in_test = log.rated, np.isin(log.rated.owner, log.test)
    counts = np.maximum(np.bincount(rated.systems, in_test), 1)
    return log.best((np.bincount(rated.systems, rated.gains * in_test) / counts)[rated.systems])


def commands(log: Log, options: Iterable[str] = ()) -> np.ndarray:
    rated = log.rated
    with TemporaryDirectory() as folder, chdir(folder):
        for path, part in ("train.jsonl", log.train), ("test.jsonl", log.test):
            rated.frame[np.isin(rated.owner, part)].to_json(path, orient="records", lines=True)
        chosen, propensity = log.shown - rated.offsets[log.train], 1 / rated.sizes[log.train]
        table = {"id": log.train, "chosen": chosen, "reward": log.reward, "propensity": propensity}
        pd.DataFrame(table).to_csv("ratings.csv", index=False)
        run("learn", "train.jsonl", "ratings.csv", "-o", "weights.json", "--jobs", "1", *options)
        run("rerank", "test.jsonl", "--weights", "weights.json", "--json", "-o", "picks.jsonl")
        return pd.read_json("picks.jsonl", lines=True)["chosen"].to_numpy()


def run(*arguments: str) -> None:
    if (result := CliRunner().invoke(skcfl, arguments, catch_exceptions=False)).exit_code:
        raise SystemExit(result.stderr)


def gains(name: str, learners: dict[str, Callable[..., Any]], seeds: Iterable[int]) -> list[str]:
    """Each learner's mean gain, with its standard error over the seeds."""
    rated, found = RatedSet(name), defaultdict(list)
    for seed in seeds:
        log = Log.draw(rated, seed)
        for label, learner in learners.items():
            if rated.systems.any() or "system" not in label.lower():
                found[label].append(log.gain(learner(log)))
    cells = {
        label: f"{np.mean(each):.3f} ± {np.std(each) / np.sqrt(max(len(each) - 1, 1)):.3f}"
        for label, each in found.items()
    }
    return [cells.get(label, "") for label in learners]


@click.command(help=__doc__)
@click.argument("only", metavar="[SET]...", nargs=-1, type=click.Choice(SETS))
@click.option("--embeddings", is_flag=True, help="What they add, on the small sets.")
def main(only: tuple[str, ...], embeddings: bool) -> None:
    learners: dict[str, Callable[..., Any]] = {"skcfl": commands}
    if embeddings:
        table, sets = "text-embeddings", SETS[2:]
        learners["With embeddings"] = partial(commands, options=["--features", EMBEDDING])
    else:
        table, sets = "text-gains", SETS
        learners |= {"Context ridge": context_ridge, "TF-IDF ridge": tfidf_ridge}
        learners["Best single system"] = best_system
    rows: list[list[Any]] = []
    for name in only or sets:
        seeds = range(4 if embeddings or name in SETS[:2] else 16)
        rows.append([f"`{name}`", len(seeds), *gains(name, learners, seeds)])
        print(*rows[-1], flush=True)
    write_table(table, ["Set", "Seeds", *learners], rows, save=not only)


if __name__ == "__main__":
    main()
