"""What the doubly controlled objective adds to the model of the ratings. Feedback is simulated."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import click
import numpy as np

from benchmarks.common import data_folder, write_table
from benchmarks.rated import trials
from benchmarks.rated_sets import NAMES, rated_set
from benchmarks.safety import Data
from skcfl import BanditLog, DoublyControlledPolicy, NBest
from skcfl.bandit.ascent import Ascent, Judge, Schedule
from skcfl.bandit.training import Model, Training
from skcfl.metrics import corpus_score


class ModelAlone(DoublyControlledPolicy):
    """Takes the model's weights in place of climbing the objective. All else is the same."""

    def _climb_cautiously(
        self, training: Training, model: Model, judge: Judge | None, schedule: Schedule
    ) -> Ascent:
        ascent = super()._climb_cautiously(training, model, judge, replace(schedule, max_epochs=0))
        return replace(ascent, weights=training.live.alone(model.coef_), best_epoch=1)


@dataclass(frozen=True)
class Case:
    logs: BanditLog
    start: Any
    test: NBest
    value: Callable[[np.ndarray], float]


def curved(n_rows: int, explores: float, seed: int) -> Case:
    """More of the first feature is better, up to a point. A line through it favours the extreme."""
    generator = np.random.default_rng(seed)
    lists, test = generator.normal(size=(n_rows, 8, 4)), generator.normal(size=(10_000, 8, 4))

    def quality(x: np.ndarray) -> np.ndarray:
        return np.where(x[..., 0] > 1.2, -0.5, x[..., 0]) + 0.3 * x[..., 1] + 0.1 * x[..., 2]

    favourite, rows = lists[..., 2].argmax(axis=1), np.arange(n_rows)
    at_random = generator.random(n_rows) < explores
    shown = np.where(at_random, generator.integers(8, size=n_rows), favourite)
    propensity = explores / 8 + (1 - explores) * (shown == favourite) if explores else None
    reward = quality(lists)[rows, shown] + generator.normal(0, 0.5, n_rows)
    logs, truth = BanditLog(lists, shown, reward, propensity), quality(test)
    return Case(logs, np.eye(4)[2], NBest(test), lambda at: truth[np.arange(10_000), at].mean())


def captions(table: str) -> Case:
    data = Data(data_folder())
    return Case(data.log(table), None, data.test, lambda at: corpus_score(data.test, at))


def rated(kind: int, seeds: range) -> Iterator[Case]:
    """Each set's gains are scaled so that a ridge which saw every rating gets 100."""
    for name in NAMES:
        for trial in (each for each in trials(rated_set(name), seeds) if each.kind == kind):

            def value(at: np.ndarray, trial: Any = trial) -> float:
                return 100 * trial.gains(at).mean() / trial.best

            yield Case(trial.logs, trial.start, trial.held_out, value)


def rows(seeds: range) -> Iterator[tuple[str, str, list[Case]]]:
    yield "Rated sets, weak logger, explores 10%", "auto", list(rated(3, seeds))
    yield "Rated sets, uniform", "auto", list(rated(4, seeds))
    for model in ("auto", "boosting"):
        for table, kind in {"feedback": "deterministic", "explore": "explores"}.items():
            yield f"Captions, {kind} (BLEU)", model, [captions(table)]
        for n_rows, explores in (2000, 0.5), (50_000, 0.5), (50_000, 0):
            kind = "explores 50%" if explores else "deterministic"
            cases = [curved(n_rows, explores, seed) for seed in seeds]
            yield f"Curved rewards, {n_rows:,} ratings, {kind}", model, cases


def mean_value(learner: type, model: str, cases: list[Case]) -> float:
    fits = (learner(reward_model=model, coef_init=case.start).fit(case.logs) for case in cases)
    return np.mean([c.value(fit.predict(c.test)) for c, fit in zip(cases, fits, strict=True)])


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=3, show_default=True)
def main(seeds: int) -> None:
    warnings.simplefilter("ignore")
    learners = ModelAlone, DoublyControlledPolicy
    table = (
        [name, f"`{model}`", *(f"{mean_value(each, model, cases):#.4g}" for each in learners)]
        for name, model, cases in rows(range(seeds))
    )
    write_table("objective", ["Log", "Reward model", "Without the objective", "With it"], table)


if __name__ == "__main__":
    main()
