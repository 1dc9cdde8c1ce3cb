"""Learn from one real rating a list, beside what a user would pick instead.

The ratings are people's own. Only the choice of what was shown is simulated.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import numpy as np
from sklearn.linear_model import RidgeCV

import skcfl
from benchmarks import vowpal
from benchmarks.common import data_folder, write_table
from benchmarks.rated_sets import NAMES, Rated, read_rated
from skcfl import BanditLog, NBest
from skcfl.data.kernels import list_argmax, list_centred, list_mean
from skcfl.data.nbest import flat_offsets, flat_pool, pool_rows
from skcfl.linear.scores import best_positions, flat_scores

# The noise in the logger's weights, and how often it shows a candidate at random.
LOGS = {
    "Good logger, always shows its best": (0.0, 0.0),
    "Good logger, explores 10%": (0.0, 0.1),
    "Weak logger, always shows its best": (1.5, 0.0),
    "Weak logger, explores 10%": (1.5, 0.1),
    "Every candidate equally often": (1.5, 1.0),
}
TRAINING_SHARE = 0.65
PENALTIES = np.logspace(-1, 5, 13)

# From a log and the logger's weights, to a pick for each held-out list.
Learner = Callable[[BanditLog, np.ndarray, NBest], np.ndarray]


def _ours(name: str) -> Learner:
    return lambda logs, start, lists: getattr(skcfl, name)(coef_init=start).fit(logs).predict(lists)


def beside_list_means(lists: NBest) -> np.ndarray:
    pool = flat_pool(lists)
    means = np.repeat(list_mean(pool.features, pool.offsets), lists.sizes, axis=0)
    return np.hstack([pool.features - means, means])


def plus_start(scores: np.ndarray, start: np.ndarray, logs: BanditLog, lists: NBest) -> np.ndarray:
    """Add the live system's scores, at a tenth of the rewards' spread."""
    return scores + start * 0.1 * logs.reward.std() / list_centred(start, flat_offsets(lists)).std()


def _regression(make: Callable[[], object], *, with_start: bool = False) -> Learner:
    def learn(logs: BanditLog, start: np.ndarray, lists: NBest) -> np.ndarray:
        shown = beside_list_means(logs)[flat_offsets(logs)[:-1] + logs.chosen]
        scores = make().fit(shown, logs.reward).predict(beside_list_means(lists))
        if with_start:
            scores = plus_start(scores, flat_scores(lists, start), logs, lists)
        return list_argmax(scores, flat_offsets(lists))

    return learn


def _lightgbm() -> object:
    from lightgbm import LGBMRegressor

    return LGBMRegressor(learning_rate=0.05, num_leaves=15, n_jobs=1, verbose=-1)


def _vowpal(logs: BanditLog, _start: np.ndarray, lists: NBest) -> np.ndarray:
    rewards = (logs.reward - logs.reward.mean()) / logs.reward.std()
    scaled = BanditLog([x - x.mean(axis=0) for x in logs], logs.chosen, rewards, logs.propensity)
    with TemporaryDirectory() as folder:
        train, test, model = (Path(folder, name) for name in ("train", "test", "model"))
        vowpal.write_examples(train, scaled)
        vowpal.write_examples(test, NBest([x - x.mean(axis=0) for x in lists]))
        vowpal.train(train, model, ["--cb_type", "mtr"])
        return vowpal.predict(model, test)


LEARNERS: dict[str, Learner] = {
    "The logger": lambda _logs, start, lists: best_positions(lists, start),
    "skcfl": _ours("DoublyControlledPolicy"),
    "skcfl, trees": _ours("BoostedPolicy"),
    "Ridge and logger": _regression(lambda: RidgeCV(PENALTIES), with_start=True),
    "LightGBM and logger": _regression(_lightgbm, with_start=True),
    "Ridge": _regression(lambda: RidgeCV(PENALTIES)),
    "Vowpal Wabbit": _vowpal,
}


class Trial(NamedTuple):
    kind: int  # its place in LOGS
    logs: BanditLog
    start: np.ndarray
    held_out: NBest
    gains: Callable[[np.ndarray], np.ndarray]  # of a pick from each held-out list, over its mean
    best: float  # the good logger's mean gain


def trials(rated: Rated, seeds: Iterable[int]) -> Iterator[Trial]:
    advantage = list_centred(rated.scores, flat_offsets(rated.lists))
    for seed in seeds:
        generator = np.random.default_rng(seed)
        groups = generator.permutation(np.unique(rated.groups))
        is_training = np.isin(rated.groups, groups[: int(TRAINING_SHARE * len(groups))])
        inputs, held_out = np.flatnonzero(is_training), rated.lists[~is_training]
        seen, firsts = rated.lists[inputs], flat_offsets(rated.lists)[:-1][~is_training]
        # The loggers know every score of the training lists, and none of the others.
        training = Rated(seen, rated.scores[pool_rows(seen)], [], rated.groups[inputs])
        loggers = {noise: training.weights(noise, generator) for noise in (0.0, 1.5)}
        best = advantage[firsts + best_positions(held_out, loggers[0.0])].mean()
        for kind, (noise, share) in enumerate(LOGS.values()):
            favourite = best_positions(seen, loggers[noise])
            at_random = generator.random(len(seen)) < share
            chosen = np.where(at_random, generator.integers(seen.sizes), favourite)
            propensity = share / seen.sizes + (1 - share) * (chosen == favourite)
            reward = rated.rate(inputs, chosen, generator)
            logs = BanditLog(seen, chosen, reward, propensity if share else None)
            yield Trial(
                kind, logs, loggers[noise], held_out, lambda at, f=firsts: advantage[f + at], best
            )


def play(rated: Rated, learner: Learner, seeds: Iterable[int]) -> np.ndarray:
    """For each kind of log, the gain over a random pick, as a share of the good logger's."""
    gains, best = np.zeros(len(LOGS)), 0.0
    for trial in trials(rated, seeds):
        if trial.kind == 0:
            best += trial.gains(best_positions(trial.held_out, trial.start)).mean()
        gains[trial.kind] += trial.gains(learner(trial.logs, trial.start, trial.held_out)).mean()
    return 100 * gains / best


def check_summary(trial: Trial) -> list[bool]:
    """Whether the weights moved; and then the interval held, they lost, and they lost much."""
    learner = skcfl.DoublyControlledPolicy(coef_init=trial.start).fit(trial.logs)
    if (said := learner.support_) is None:
        return [False] * 4
    gains = trial.gains(learner.predict(trial.held_out))
    gains -= trial.gains(best_positions(trial.held_out, trial.start))
    margins = np.hypot(
        np.subtract(said.interval, said.gain), 1.96 * gains.std() / len(gains) ** 0.5
    )
    is_covered = -margins[0] <= gains.mean() - said.gain <= margins[1]
    return [True, is_covered, gains.mean() < 0, gains.mean() < -0.1 * trial.best]


def marked_rows(names: Iterable[str], table: np.ndarray) -> list[list[str]]:
    """The first column is the live system. The best of the others stand in bold."""
    return [
        [name, f"{logger}", *(f"**{x}**" if x == max(row) else f"{x}" for x in row)]
        for name, (logger, *row) in zip(names, table.round().astype(int).tolist(), strict=True)
    ]


def report(scores: np.ndarray) -> None:
    """``scores`` is by set, learner and kind of log."""
    by_log = np.vstack([scores.mean(axis=0).T, scores.mean(axis=(0, 2))])
    write_table("rated", ["Log", *LEARNERS], marked_rows([*LOGS, "Mean"], by_log))
    write_table("rated-sets", ["Set", *LEARNERS], marked_rows(NAMES, scores.mean(axis=2)))


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=6, show_default=True)
def main(seeds: int) -> None:
    warnings.simplefilter("ignore")
    scores, counts = [], np.zeros((len(LOGS), 4), int)
    for name in NAMES:
        rated = read_rated(data_folder(), name).with_features()
        scores.append([play(rated, each, range(seeds)) for each in LEARNERS.values()])
        for trial in trials(rated, range(seeds)):
            counts[trial.kind] += check_summary(trial)
    report(np.array(scores))
    header = ["Log", "New weights", "The interval held", "Worse", "Worse by over 10 points"]
    write_table(
        "rated-summaries", header, ([log, *row] for log, row in zip(LOGS, counts, strict=True))
    )


if __name__ == "__main__":
    main()
