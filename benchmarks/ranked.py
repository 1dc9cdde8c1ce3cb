"""Learn to rank from simulated clicks, beside LightGBM's lambdarank.

The relevance comes with the sets. The rankers, the traffic and the clicks are simulated. The part
`learning` gives NDCG@5 on test queries, and `verdicts` how often `evaluate`'s interval holds the
true gain in clicks. With `--dev` the test queries are left out, and others take their place.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import click
import numpy as np

from benchmarks.common import write_table
from benchmarks.rated_sets import Rated, rated_set
from skcfl import BanditLog, DoublyControlledPolicy, NBest, evaluate
from skcfl.data.kernels import list_centred, list_order, list_sum, row_numbers
from skcfl.data.nbest import flat_offsets, flat_pool, pool_rows, rows_at, storage, view_of
from skcfl.evaluation import Sampler, rank
from skcfl.rewards import predict_rewards

TOP, N_IMPRESSIONS, TEST_SHARE, EPSILON = 5, 4000, 0.3, 0.2
SETS = ("search-results", "headlines")
# The chance of a look at each slot, or None for a reader who stops at the first click.
READERS = {"1/slot": 1 / np.arange(1, TOP + 1), "1/√slot": np.arange(1, TOP + 1) ** -0.5}
READERS["cascade"] = None
# Whether it is a weighted sum of the features, its noise, and whether its scores are logged.
RANKERS = {
    "Weak, linear": (True, 8, False),
    "Good, linear": (True, 0, False),
    "Weak black box": (False, 8, False),
    "Good black box": (False, 1, False),
    "Good black box, scored": (False, 1, True),
}
CASES = [(ranker, "1/slot") for ranker in RANKERS] + [
    (ranker, reader)
    for reader in ("1/√slot", "cascade")
    for ranker in ("Weak, linear", "Good black box")
]


@dataclass(frozen=True)
class World:
    """The lists come in the live ranker's order. The other arrays have a value for each row."""

    lists: NBest
    relevance: np.ndarray
    liking: np.ndarray  # the chance of a click, given a look
    live: np.ndarray

    def ndcg(self, queries: np.ndarray, scores: np.ndarray) -> float:
        """The mean over the queries whose candidates are not all alike."""
        lists = self.lists[queries]
        gains, offsets = self.relevance[pool_rows(lists)], flat_offsets(lists)
        starts = np.repeat(offsets[:-1], lists.sizes)
        places = np.arange(len(gains)) - starts
        discounts = (places < TOP) / np.log2(places + 2)
        found, ideal, worst = (
            list_sum(gains[starts + list_order(each, offsets)] * discounts, offsets)
            for each in (scores, gains, -gains)
        )
        return float(np.mean(found[ideal > worst] / ideal[ideal > worst]))

    def click_chances(self, rows: np.ndarray, slots: np.ndarray, reader: str) -> np.ndarray:
        """For whole pages, one after the other."""
        liking = self.liking[rows]
        if (looks := READERS[reader]) is not None:
            return liking * looks[slots]
        passed = np.cumsum(np.log1p(-liking)) - np.log1p(-liking)
        return liking * np.exp(passed - passed[np.arange(len(rows)) - slots])

    def clicks(self, policy: Any, reader: str) -> float:
        """The true mean over all lists of the clicks on a page."""
        pages = rank(policy, self.lists, TOP)
        sizes = np.array([len(page) for page in pages])
        chosen = np.array([each["chosen"] for page in pages for each in page])
        rows = np.repeat(flat_offsets(self.lists)[:-1], sizes) + chosen
        return self.click_chances(rows, row_numbers(0 * sizes, sizes), reader).sum() / len(pages)

    def log(
        self, queries: np.ndarray, reader: str, generator: np.random.Generator, epsilon: float = 0
    ) -> BanditLog:
        """An impression for each of these queries."""
        lists = self.lists[queries]
        sizes = np.minimum(lists.sizes, TOP)
        pages, slots = np.repeat(np.arange(len(lists)), sizes), row_numbers(0 * sizes, sizes)
        chosen, explored = slots, {}
        if epsilon:
            sampler = Sampler({"live:order": 1}, epsilon=epsilon, top=TOP, random_state=generator)
            chosen, propensity = map(np.concatenate, sampler.sample(lists))
            explored = {"propensity": propensity, "best": slots}
        chances = self.click_chances(rows_at(lists[pages], chosen), slots, reader)
        draws = generator.random(len(slots))
        if READERS[reader] is None:  # one draw for a page falls on at most one of its rows
            before = np.cumsum(chances) - chances
            firsts = np.arange(len(slots)) - slots
            draws = draws[firsts] - (before - before[firsts])
        clicks = (draws >= 0) & (draws < chances)
        return BanditLog(lists[pages], chosen, clicks, slot=slots, impression=pages, **explored)


@cache
def queries_of(name: str, is_dev: bool) -> tuple[np.ndarray, np.ndarray]:
    """The queries to learn from, and those to measure on. No seed changes them."""
    groups = rated_set(name).groups
    names = np.random.default_rng(0).permutation(np.unique(groups))
    n_test = int(TEST_SHARE * len(names))
    names = names[n_test:] if is_dev else names
    train, test = (
        np.flatnonzero(np.isin(groups, part)) for part in (names[n_test:], names[:n_test])
    )
    return train, test


def world_of(data: Rated, ranker: str, train: np.ndarray, generator: np.random.Generator) -> World:
    is_linear, noise, is_scored = RANKERS[ranker]
    pool = flat_pool(data.lists)
    if is_linear:
        known = replace(
            data, lists=data.lists[train], scores=data.scores[pool_rows(data.lists[train])]
        )
        live = pool.features @ known.weights(noise, generator)
    else:
        spread = list_centred(data.scores, pool.offsets).std()
        live = data.scores + noise * spread * generator.normal(size=len(data.scores))
    rows = np.repeat(pool.offsets[:-1], data.lists.sizes) + list_order(live, pool.offsets)
    pool = pool.take_rows(np.arange(len(pool)), rows, pool.offsets)
    pool = replace(pool, model_score=live[rows] if is_scored else None, systems=None)
    relevance = data.scores[rows] - data.scores.min()
    if set(relevance) == {0, 1, 2}:
        relevance = 2**relevance - 1
    liking = 0.05 + 0.85 * np.minimum(relevance / np.quantile(relevance, 0.99), 1)
    return World(view_of(pool), relevance, liking, live[rows])


def skcfl_scores(logs: BanditLog, lists: NBest, looks: np.ndarray | None = None) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # that the live ranker was kept
        learner = DoublyControlledPolicy(looks=looks).fit(logs)
    return np.concatenate(learner.decision_function(lists))


def lambdarank_scores(logs: BanditLog, lists: NBest) -> list[np.ndarray]:
    """With its defaults; then with small trees: alone, beside the live ranker, and on top of it."""
    import lightgbm

    def columns(lists: NBest, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        pool = storage(lists)[0]
        live = -np.log1p(places) if pool.model_score is None else pool.model_score[rows]
        return np.column_stack([pool.features[rows], live])

    shown = columns(logs, rows_at(logs, logs.chosen), logs.chosen)
    new = columns(lists, pool_rows(lists), row_numbers(0 * lists.sizes, lists.sizes))
    options = {"objective": "lambdarank", "verbose": -1, "num_threads": 1}
    scores = []
    for leaves, width, start in (31, -1, 0), (4, -1, 0), (4, None, 0), (4, -1, 1):
        rows = lightgbm.Dataset(
            shown[:, :width],
            logs.reward,
            group=np.bincount(logs.impression),
            position=logs.slot,
            init_score=start * shown[:, -1],
        )
        booster = lightgbm.train(options | {"num_leaves": leaves}, rows)
        scores.append(booster.predict(new[:, :width]) + start * new[:, -1])
    return scores


def learning(name: str, runs: int, is_dev: bool) -> Iterator[list[str]]:
    train, test = queries_of(name, is_dev)
    for ranker, reader in CASES:
        results = []
        for generator in map(np.random.default_rng, range(runs)):
            world = world_of(rated_set(name), ranker, train, generator)
            logs = world.log(generator.choice(train, N_IMPRESSIONS), reader, generator)
            lists = world.lists[test]
            scores = [world.live[pool_rows(lists)], skcfl_scores(logs, lists)]
            scores += lambdarank_scores(logs, lists)
            if READERS[reader] is not None:
                scores.append(skcfl_scores(logs, lists, READERS[reader]))
            results.append([world.ndcg(test, each) for each in scores])
        live, ours, plain, *others = np.mean(results, axis=0)
        figures = [live, plain, max(plain, *others[:3]), ours, *others[3:]]
        cells = [f"{figure:.3f}" for figure in figures]
        yield [f"`{name}`", ranker, reader, *cells, *[""] * (5 - len(cells))]


def verdicts(name: str, runs: int) -> Iterator[list[str]]:
    """Each log of a weak black box judges a ridge, its opposite, and weights drawn at random."""
    data = rated_set(name)
    everything = np.arange(len(data.lists))
    for reader in "1/slot", "cascade":
        found = []
        for generator in map(np.random.default_rng, range(runs)):
            world = world_of(data, "Weak black box", everything, generator)
            queries = generator.choice(everything, N_IMPRESSIONS)
            logs = world.log(queries, reader, generator, EPSILON)
            judged = predict_rewards(logs)  # what evaluate would fit, once for the three
            ridge, live = data.weights(0, generator), world.clicks({"live:order": 1}, reader)
            for weights in ridge, -ridge, data.weights(100, generator):
                report = evaluate(weights, logs, reward_model=judged)
                gain, gap = world.clicks(weights, reader) - live, report.difference
                found.append([gap.low <= gain <= gap.high, gain > 0, report.passed])
        holds, is_better, passed = np.array(found).T
        counts = holds, passed[~is_better], passed[::3]
        yield [f"`{name}`", reader, *(f"{each.sum()} of {len(each)}" for each in counts)]


@click.command()
@click.argument("part", type=click.Choice(["learning", "verdicts"]))
@click.option("--runs", type=int, help="Simulated logs for each row.  [default: 4, or 30]")
@click.option("--dev", is_flag=True, help="Leave the test queries out, and only print.")
def main(part: str, runs: int | None, dev: bool) -> None:
    if part == "learning":
        header = ["Set", "Live ranker", "Reader", "Live", "LightGBM", "LightGBM, best of 4"]
        header += ["skcfl", "skcfl, told the looks"]
        rows = [row for name in SETS for row in learning(name, runs or 4, dev)]
    else:
        header = ["Set", "Reader", "Interval holds the gain", "No better, but passed"]
        header += ["Ridge passed"]
        rows = [row for name in SETS for row in verdicts(name, runs or 30)]
    write_table(f"ranked-{part}", header, rows, save=not dev)


if __name__ == "__main__":
    main()
