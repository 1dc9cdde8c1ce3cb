"""Routers that are learned from a gateway's log, against simple peers that get the same log.

Answer keys, unit tests and GPT-4 scored the sets, so each router's true reward is known. The
traffic is simulated: one model, drawn anew for each seed, gets 58% of the calls, and the others
share the rest. Each call gets one rating. The routers are judged on prompts that the log lacks.
"""

import warnings
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

import click
import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge, RidgeCV

from benchmarks.common import IMAGES, data_folder, write_table
from benchmarks.rated_sets import records_of
from skcfl import DoublyControlledPolicy, InputError, NBest, PricedPolicy, SkcflWarning, read_log

MAIN_SHARE = 0.58
SIZES = 1500, 11_000
N_PRICED = 2000
BUDGETS = 0.00015, 0.0003, 0.0006, 0.0012, 0.0025, 0.005
N_REFUSED = 500


@dataclass(frozen=True)
class Answers:
    """A row for each prompt, and a column for each model."""

    models: np.ndarray
    prompts: np.ndarray
    scores: np.ndarray
    costs: np.ndarray

    def traffic(self, n_calls: int, seed: int) -> tuple[pl.DataFrame, np.ndarray]:
        """A log of calls, and the prompts that are left to judge by."""
        generator, n_models = np.random.default_rng(seed), len(self.models)
        rows, rest = np.split(generator.permutation(len(self.prompts)), [n_calls])
        shares = np.full(n_models, (1 - MAIN_SHARE) / (n_models - 1))
        shares[generator.integers(n_models)] = MAIN_SHARE
        called = generator.choice(n_models, n_calls, p=shares)
        calls = {"id": rows, "prompt": list(self.prompts[rows]), "model": self.models[called]}
        rating = (generator.random(n_calls) < self.scores[rows, called]).astype(int)
        return pl.DataFrame(calls | {"cost": self.costs[rows, called], "rating": rating}), rest

    def lists(self, rows: np.ndarray) -> NBest:
        return NBest(systems=[self.models.tolist()] * len(rows), sources=list(self.prompts[rows]))

    def earned(self, rows: np.ndarray, picks: Any) -> tuple[float, float]:
        return self.scores[rows, picks].mean(), self.costs[rows, picks].mean()


@cache
def answers(name: str) -> Answers:
    rows = sorted(records_of(data_folder(), name), key=lambda row: (row["id"], row["system"]))
    models = np.unique([row["system"] for row in rows])
    scores, costs = (
        np.reshape([row.get(key, 0) for row in rows], (-1, len(models)))
        for key in ("score", "cost")
    )
    prompts = np.array([row["source"] for row in rows[:: len(models)]], object)
    return Answers(models, prompts, scores, costs)


def model_means(calls: pl.DataFrame) -> pl.DataFrame:
    return calls.group_by("model").agg(pl.mean("rating", "cost")).sort("model")


def ridge_picks(data: Answers, calls: pl.DataFrame, rows: np.ndarray) -> np.ndarray:
    """A ridge on TF-IDF for each model, with the one penalty that is best on left-out calls."""
    words = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(calls["prompt"])
    new, scores = words.transform(data.prompts[rows]), []
    for model in data.models:
        own = calls.filter(pl.col("model") == model)
        ridge = RidgeCV([1, 3, 10, 30, 100], gcv_mode="eigen") if len(own) < 2500 else Ridge(3)
        scores.append(ridge.fit(words.transform(own["prompt"]), own["rating"]).predict(new))
    return np.argmax(scores, axis=0)


def mixture(data: Answers, calls: pl.DataFrame, rows: np.ndarray, budget: float) -> np.ndarray:
    """The true reward and cost of the random mix that the log's means show best for the budget."""
    rating, cost = model_means(calls).select("rating", "cost").to_numpy().T
    mixes = [each for each in np.eye(len(cost)) if each @ cost <= max(budget, cost.min())]
    for cheap, dear in combinations(cost.argsort(), 2):
        if cost[cheap] < budget < cost[dear]:
            share = (budget - cost[cheap]) / (cost[dear] - cost[cheap])
            mixes.append(np.bincount([cheap, dear], [1 - share, share], len(cost)))
    best = max(mixes, key=rating.__matmul__)
    return np.array([data.scores[rows].mean(axis=0), data.costs[rows].mean(axis=0)]) @ best


def mean_and_error(values: Any, sign: str = "") -> str:
    return f"{np.mean(values):{sign}.3f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.3f}"


def quality(seeds: range) -> tuple[list[str], list[list[Any]]]:
    data, table = answers("routes"), []
    for size in SIZES:
        found = defaultdict(list)
        for seed in seeds:
            calls, rest = data.traffic(size, seed)
            router = DoublyControlledPolicy().fit(read_log(calls, randomized=True))
            shares = calls["model"].value_counts(normalize=True).sort("model")["proportion"]
            found["The split"].append(data.scores[rest].mean(axis=0) @ shares.to_numpy())
            for name, picks in {
                "The best-rated model": model_means(calls)["rating"].arg_max(),
                "A TF-IDF ridge for each model": ridge_picks(data, calls, rest),
                "skcfl": router.predict(data.lists(rest)),
            }.items():
                found[name].append(data.earned(rest, picks)[0])
        table.append([f"{size:,}", *map(mean_and_error, found.values())])
    return ["Ratings", *found], table


def prices(seeds: range) -> tuple[list[str], list[list[Any]]]:
    """The mix is given as much money as skcfl's router spent on the new prompts."""
    data, found = answers("priced"), np.zeros((len(BUDGETS), len(seeds), 2, 2))
    for seed in seeds:
        calls, rest = data.traffic(N_PRICED, seed)
        logs = read_log(calls, randomized=True)
        for at, budget in enumerate(BUDGETS):
            picks = PricedPolicy(budget=budget).fit(logs).predict(data.lists(rest))
            ours = data.earned(rest, picks)
            found[at, seed] = ours, mixture(data, calls, rest, ours[1])
    draw_curve(data, found.mean(axis=1))
    table = [
        [
            f"{1000 * budget:.2f}",
            *(f"{1000 * cost:.2f}" for cost in each[..., 1].mean(axis=0)),
            *(f"{reward:.3f}" for reward in each[..., 0].mean(axis=0)),
            mean_and_error(each[:, 0, 0] - each[:, 1, 0], "+"),
        ]
        for budget, each in zip(BUDGETS, found, strict=True)
    ]
    header = ["Budget", "skcfl spent", "The mix spent", "skcfl's score", "The mix's score"]
    return [*header, "Difference"], table


def draw_curve(data: Answers, curves: np.ndarray) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Dollars for 1,000 calls", ylabel="Mean score")
    for at, label in enumerate(["skcfl", "A random mix of models"]):
        axes.plot(1000 * curves[:, at, 1], curves[:, at, 0], "o-", label=label)
    singles = 1000 * data.costs.mean(axis=0), data.scores.mean(axis=0)
    axes.plot(*singles, "x", color="grey", label="Single models")
    axes.legend()
    figure.savefig(IMAGES / "routing-prices.png", dpi=110)


def is_refused(calls: pl.DataFrame) -> bool:
    try:
        read_log(calls, randomized=True)
    except InputError:
        return True
    return False


def refusals(seeds: range) -> tuple[list[str], list[list[Any]]]:
    """How often `randomized` is refused: for a true split, and if long prompts go to one model."""
    splits = [answers("routes").traffic(N_REFUSED, seed)[0] for seed in seeds]
    length = pl.col("prompt").str.len_chars()
    by_length = pl.when(length > length.quantile(0.8)).then(pl.first("model")).otherwise("model")
    routers = {
        "A traffic split": splits,
        "The same, but the longest fifth of the prompts goes to one model": [
            calls.with_columns(model=by_length) for calls in splits[:100]
        ],
    }
    return ["Router", "Refused"], [
        [name, f"{sum(map(is_refused, logs)):,} of {len(logs):,}"] for name, logs in routers.items()
    ]


PARTS = {"quality": (quality, 8), "prices": (prices, 8), "refusals": (refusals, 1000)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    warnings.simplefilter("ignore", SkcflWarning)
    for part in parts or PARTS:
        measure, n_seeds = PARTS[part]
        write_table(f"routing-{part}", *measure(range(n_seeds)))


if __name__ == "__main__":
    main()
