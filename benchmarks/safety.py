"""What the log learners gain or lose on translation and speech lists, with simulated feedback."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid

from benchmarks.common import data_folder, write_table
from benchmarks.rated import LEARNERS
from benchmarks.tuning import read_captions
from skcfl import (
    BanditLog,
    DoublyControlledPolicy,
    DPMRegressor,
    NBest,
    PROTuner,
    SkcflWarning,
    read_log,
    read_nbest,
    read_weights,
)
from skcfl.datasets import simulate_log
from skcfl.metrics import BLEU, corpus_score

SEEDS = range(3)
OURS = {
    "`DoublyControlledPolicy`": DoublyControlledPolicy,
    "The same, at face value": partial(DoublyControlledPolicy, reward_model="face-value"),
    "`DPMRegressor`": DPMRegressor,
}
GRID = {"alpha": [0.5, 5, 50], "eta": [1e-4, 0.1], "safe": [True, False], "max_epochs": [20]}


@dataclass(frozen=True)
class Scenario:
    name: str
    make_log: Callable[[int], BanditLog]
    judged_on: NBest
    logger: Any = None


class Data:
    def __init__(self, folder: Path) -> None:
        self.folder, self.captions = folder, folder / "captions-en-de"

    @cached_property
    def train(self) -> NBest:
        return read_captions(self.folder, "train")

    @cached_property
    def test(self) -> NBest:
        return read_captions(self.folder, "test")

    def log(self, name: str) -> BanditLog:
        return read_log(self.captions / f"train.{name}.csv", self.train)

    def moses(self, run: int) -> NBest:
        folder, metric = self.folder / "moses-en-sw", BLEU(tokenize="none")
        path = folder / f"run{run}.best100.out.gz"
        return read_nbest(path, references=folder / "ref.sw", metric=metric)

    def speech(self) -> NBest:
        stem = self.folder / "asr-librispeech" / "dev_other"
        return read_nbest(f"{stem}.nbest.gz", references=f"{stem}.ref", metric="wer")


def _always(logs: BanditLog) -> Callable[[int], BanditLog]:
    return lambda seed: logs


def scenarios(data: Data) -> Iterator[Scenario]:
    feedback = data.log("feedback")

    def shuffled(seed: int) -> BanditLog:
        reward = np.random.default_rng(seed).permutation(feedback.reward)
        return BanditLog(feedback, feedback.chosen, reward)

    yield Scenario("Captions, sentence scores", _always(feedback), data.test)
    yield Scenario("Captions, noisy stars", _always(data.log("stars")), data.test)
    yield Scenario("Captions, with exploration", _always(data.log("explore")), data.test)
    yield Scenario("Captions, rewards shuffled", shuffled, data.test)
    tuned = PROTuner(random_state=0).fit(data.train).coef_
    logs = _always(simulate_log(data.train, tuned))
    yield Scenario("Captions, logger tuned by PRO", logs, data.test, tuned)
    for run in (1, 2, 7):
        lists, weights = data.moses(run), read_weights(data.folder / f"moses-en-sw/run{run}.dense")
        yield Scenario(f"Moses, round {run}", _always(simulate_log(lists, weights)), lists, weights)
    lists = data.speech()
    yield Scenario("Speech (WER, lower is better)", _always(simulate_log(lists)), lists)


def scenario_row(scenario: Scenario) -> list[str]:
    lists, cells = scenario.judged_on, []
    for kind in OURS.values():
        scores, kept = [], []
        for seed in SEEDS:
            learner = kind(coef_init=scenario.logger, random_state=seed)
            learner.fit(scenario.make_log(seed))
            scores.append(corpus_score(lists, learner.predict(lists)))
            kept.append(learner.kept_)
        cells.append(f"{np.mean(scores):.2f}" + ", kept" * all(kept))
    logger = corpus_score(lists, [(rows @ learner.coef_init_).argmax() for rows in lists])
    peer = LEARNERS["Ridge and logger"](scenario.make_log(0), learner.coef_init_, lists)
    return [scenario.name, f"{logger:.2f}", *cells, f"{corpus_score(lists, peer):.2f}"]


def search_row(data: Data, name: str) -> list[str]:
    logs, learner = data.log(name), DoublyControlledPolicy()
    folds = KFold(2, shuffle=True, random_state=0)
    search = GridSearchCV(learner, GRID, cv=folds, refit=False).fit(logs)
    bleu = [learner.set_params(**point).fit(logs).score(data.test) for point in ParameterGrid(GRID)]
    figures = min(bleu), max(bleu), bleu[search.best_index_]
    return [f"`train.{name}.csv`", *(f"{value:.2f}" for value in figures)]


@click.command(help=__doc__)
def main() -> None:
    data = Data(data_folder())
    warnings.simplefilter("ignore", SkcflWarning)
    header = ["Log", "Logger", *OURS, "Ridge and logger"]
    write_table("learning", header, map(scenario_row, scenarios(data)))
    header = ["Log", "The grid's worst", "The grid's best", "The one picked"]
    write_table("learning-search", header, [search_row(data, n) for n in ("feedback", "explore")])


if __name__ == "__main__":
    main()
