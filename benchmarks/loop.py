"""Twenty rounds of serve, log and fit on the rated sets, against Vowpal Wabbit's explorers.

The ratings are real, and the traffic is simulated. All contenders meet the same requests, begin
with the same log from a weak logger, and learn only between rounds.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import click
import numpy as np

from benchmarks.common import IMAGES, write_table
from benchmarks.rated_sets import NAMES, Rated, rated_set
from skcfl import BanditLog, DoublyControlledPolicy, NBest, SkcflWarning
from skcfl.data.kernels import list_mean
from skcfl.data.nbest import flat_offsets
from skcfl.evaluation import Sampler
from skcfl.io import merge_logs
from skcfl.linear.export import raw_weights
from skcfl.linear.scores import best_positions

N_ROUNDS, N_REQUESTS, WEAK, ARRIVAL = 20, 200, 1.5, 10


class Ours:
    def __init__(self, start: Any, generator: np.random.Generator, **exploring: Any) -> None:
        # A first round with no opinion is nothing to build on.
        self.learner = DoublyControlledPolicy(coef_init=start, use_live=start is not None)
        self.sampler = Sampler(self.learner, random_state=generator, **exploring)
        self.logs: list[BanditLog] = []

    def learn(self, log: BanditLog) -> None:
        if self.logs:  # what was served is now the live system, as in `Sampler.serve`'s records
            log.best = self.learner.predict(log.lists)
            self.learner.set_params(coef_init=raw_weights(self.learner))
        self.logs.append(log)
        self.learner.fit(merge_logs(self.logs))

    def sample(self, lists: NBest) -> tuple[np.ndarray, np.ndarray]:
        return self.sampler.sample(lists)


class Vowpal:
    """It gets each list's centred features and the weak logger's score, and standardised costs."""

    def __init__(self, start: Any, generator: np.random.Generator, options: str) -> None:
        from vowpalwabbit import Workspace

        self.model = Workspace(f"--cb_explore_adf --quiet {options}")
        self.start, self.generator, self.scale = start, generator, None

    def learn(self, log: BanditLog) -> None:
        self.scale = self.scale or (log.reward.mean(), log.reward.std())
        costs = (self.scale[0] - log.reward) / self.scale[1]
        for lines, *label in zip(
            self._examples(log), log.chosen, costs, log.propensity, strict=True
        ):
            lines[label[0]] = f"0:{label[1]}:{label[2]} {lines[label[0]]}"
            self.model.learn(lines)

    def sample(self, lists: NBest) -> tuple[np.ndarray, np.ndarray]:
        drawn = []
        for lines in self._examples(lists):
            chances = np.array(self.model.predict(lines))
            chosen = self.generator.choice(len(lines), p=chances / chances.sum())
            drawn.append((chosen, min(chances[chosen], 1)))
        chosen, propensity = zip(*drawn, strict=True)
        return np.array(chosen), np.array(propensity)

    def _examples(self, lists: NBest) -> Iterator[list[str]]:
        if self.start is None:
            yield from ([f"| {system}" for system in systems] for systems in lists.systems)
            return
        for features in lists:
            rows = np.column_stack([features, features @ self.start])
            varying = np.flatnonzero(np.ptp(rows, axis=0))
            template = "| " + " ".join(f"f{column}:%.4g" for column in varying)
            yield [template % tuple(row) for row in (rows - rows.mean(axis=0))[:, varying].tolist()]


CONTENDERS: dict[str, Callable[..., Any]] = {
    "thompson=True": partial(Ours, thompson=True),
    "epsilon=0.1": partial(Ours, epsilon=0.1),
    "VW, epsilon": partial(Vowpal, options="--epsilon 0.05"),
    "VW, SquareCB": partial(Vowpal, options="--squarecb"),
}


def serve(
    contender: Callable[..., Any], rounds: list[Rated], start: Any, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each round after the first, which inputs came, and which positions were shown."""
    traffic, generator = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    player = contender(start, generator)
    opener = Sampler(_no_opinion if start is None else start, epsilon=0.1, random_state=generator)
    for number, data in enumerate(rounds):
        inputs = traffic.integers(len(data.lists), size=N_REQUESTS)
        lists = data.requests(inputs, traffic)
        chosen, propensity = (player if number else opener).sample(lists)
        if number:
            yield inputs, chosen
        if number < N_ROUNDS:
            player.learn(BanditLog(lists, chosen, data.rate(inputs, chosen, generator), propensity))


def _no_opinion(features: np.ndarray) -> np.ndarray:
    return np.zeros(features.shape[0])


def earnings(data: Rated, seeds: range) -> np.ndarray:
    """By contender, seed and round: 0 is a random pick, and 100 a ridge that saw every score."""
    chance = list_mean(data.scores, flat_offsets(data.lists))
    best = best_positions(data.lists, data.weights(0, np.random.default_rng(0)))
    full = (data.scores_at(slice(None), best) - chance).mean()
    gains = np.empty((len(CONTENDERS), len(seeds), N_ROUNDS))
    for column, seed in enumerate(seeds):
        start = data.weights(WEAK, np.random.default_rng(seed))
        start /= np.concatenate([each @ start - (each @ start).mean() for each in data.lists]).std()
        for row, contender in enumerate(CONTENDERS.values()):
            gains[row, column] = [
                (data.scores_at(inputs, chosen) - chance[inputs]).mean()
                for inputs, chosen in serve(contender, [data] * (N_ROUNDS + 1), start, seed)
            ]
    return 100 * gains / full


def newcomer(data: Rated, seeds: range, *, runner_up: bool = True) -> np.ndarray:
    """Routing by the system alone, where the best arrives late: its share of each round."""
    systems = np.array(data.lists.systems)
    flat, names = systems.ravel(), np.unique(systems)
    *_, second, best = sorted(names, key=lambda name: data.scores[flat == name].mean())
    present = (flat != second) | runner_up
    late = flat[present].reshape(len(systems), -1)

    def offered(kept: np.ndarray) -> Rated:
        return replace(
            data,
            lists=NBest(systems=flat[kept].reshape(len(systems), -1).tolist()),
            scores=data.scores[kept],
            ratings=[each for each, keep in zip(data.ratings, kept, strict=True) if keep],
        )

    rounds = [offered(present & (flat != best))] * ARRIVAL + [offered(present)] * (
        N_ROUNDS + 1 - ARRIVAL
    )
    shares = [
        [
            [np.mean(late[at] == best) for at in serve(contender, rounds, None, seed)]
            for seed in seeds
        ]
        for contender in CONTENDERS.values()
    ]
    return 100 * np.array(shares) * (np.arange(1, N_ROUNDS + 1) >= ARRIVAL)


def draw(gains: np.ndarray, shares: np.ndarray) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = {
        "Reward: 0 is a random pick, 100 the best ridge": gains,
        "Traffic to the best system, added at round 10 (%)": shares,
    }
    for ax, (title, curves) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name, curve in zip(CONTENDERS, curves, strict=True):
            ax.plot(range(1, N_ROUNDS + 1), curve, "--" if "VW" in name else "-", label=name)
        ax.set(title=title, xlabel="Round", xticks=[1, 5, 10, 15, 20])
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.3)
    ax.legend(frameon=False)
    figure.savefig(IMAGES / "loop.png", dpi=110)


@click.command(help=__doc__)
@click.option(
    "--seeds", nargs=2, default=(0, 3), help="From, and up to. Only the default is saved."
)
def main(seeds: tuple[int, int]) -> None:
    warnings.simplefilter("ignore", SkcflWarning)
    gains = np.array([earnings(rated_set(name), range(*seeds)) for name in NAMES])
    routing = partial(newcomer, rated_set("qa-answers"), range(seeds[0], 2 * seeds[1] - seeds[0]))
    shares, clear = routing(), routing(runner_up=False)
    totals, by_seed = gains.mean(axis=(2, 3)), gains.mean(axis=(0, 3))
    errors = by_seed.std(axis=1, ddof=1) / np.sqrt(by_seed.shape[1])
    rows = [
        [f"`{name}`", *(f"{x:.0f}" for x in row)] for name, row in zip(NAMES, totals, strict=True)
    ]
    rows.append(["**Mean**", *map("{:.0f} ± {:.0f}".format, totals.mean(axis=0), errors)])
    for name, each in (
        ("The new system's share of round 20", shares),
        ("The same, without the runner-up", clear),
    ):
        rows.append([name, *map("{:.0f}%".format, each[..., -1].mean(axis=1))])
    write_table("loop", ["Set", *CONTENDERS], rows, save=seeds == (0, 3))
    if seeds == (0, 3):
        draw(gains.mean(axis=(0, 2)), shares.mean(axis=1))


if __name__ == "__main__":
    main()
