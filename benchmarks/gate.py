"""How often the gate passes a policy that is no better than the live one, and one that is better.

The ratings come with the sets, so each policy's true gain is known. The live systems and the
traffic are simulated. The part `later` judges made-up policies with `evaluate`, and `one-log`
judges the default learner on its own folds.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import click
import numpy as np
from sklearn.pipeline import make_pipeline

from benchmarks.common import write_table
from benchmarks.live_systems import TEXT_SETS, Live, blind, judge, one_system, split, text_set
from benchmarks.rated_sets import ANSWERS, NAMES, Rated, rated_set
from skcfl import BanditLog, DoublyControlledPolicy, SkcflWarning, TextFeatures, evaluate
from skcfl.data.intake import appended
from skcfl.data.kernels import list_argmax, nested, one_hot
from skcfl.data.nbest import flat_offsets, flat_pool, view_of
from skcfl.data.text import TextColumn
from skcfl.evaluation import held_out_report
from skcfl.rewards.cross_fit import cross_fit

N_ROWS, N_PROMPTS = 3000, 50
MARGIN = 0.25  # in standard deviations of the scores
# A system, and the share of requests on which it picks uniformly.
LIVE = {
    "Judge": (judge, 0.1),
    "One system": (one_system, 0.1),
    "Blind": (blind, 0.1),
    "Linear": (None, 0.1),
    "Blind, explores 50%": (blind, 0.5),
}

Outcomes = Iterator[tuple[str, bool]]  # a row of the table, and whether the gate passed


def policy_with_gain(live: Live, gain: float, generator: np.random.Generator) -> np.ndarray:
    """Random picks, of which enough become the best or the worst to fall just short of ``gain``."""
    data = live.data
    picks = generator.integers(data.lists.sizes)
    lacking = (gain - live.gain(slice(None), picks)) * len(picks)
    extremes = list_argmax(np.sign(lacking) * data.scores, flat_offsets(data.lists))
    order = generator.permutation(len(picks))
    steps = data.scores_at(order, extremes[order]) - data.scores_at(order, picks[order])
    moved = order[: np.searchsorted(abs(steps.cumsum()), abs(lacking)) + (lacking < 0)]
    picks[moved] = extremes[moved]
    return picks


def priced_log(live: Live, inputs: np.ndarray, prompts: bool, generator: Any) -> BanditLog:
    """The live system's pick costs double. Without ``prompts`` each request counts as new."""
    logs = live.log(inputs, generator)
    pool = flat_pool(logs)
    pool = appended(pool, 1 + one_hot(live.picks[inputs], pool.offsets)[:, np.newaxis], ["price"])
    if prompts:
        pool = replace(pool, sources=TextColumn.from_strings([f"prompt {each}" for each in inputs]))
    return BanditLog(view_of(pool), logs.chosen, logs.reward, logs.propensity)


def later(live: Live, n_runs: int, generator: np.random.Generator) -> Outcomes:
    """Policies of a known gain, on logs that they were not learned from."""
    data, offsets = live.data, flat_offsets(live.data.lists)
    n_lists, margin = len(data.lists), MARGIN * data.scores.std()
    halfway = live.gain(slice(None), list_argmax(data.scores, offsets)) / 2
    # The default reward model, fitted on a log of its own.
    model = cross_fit(live.log(generator.integers(n_lists, size=N_ROWS), generator))
    predicted = nested(model.predict(data.lists), offsets)

    def passes(gain: float, inputs: np.ndarray, prompts: bool = False, **cost: Any) -> bool:
        policy = nested(one_hot(policy_with_gain(live, gain, generator), offsets), offsets)
        logs = priced_log(live, inputs, prompts, generator)
        return evaluate(policy[inputs], logs, reward_model=predicted[inputs], **cost).passed

    cheaper = {"price": "price", "margin": margin}
    can_be_worse = live.gain(slice(None), list_argmax(-data.scores, offsets)) < -margin
    for run in range(n_runs):
        new = generator.integers(n_lists, size=N_ROWS)
        few = generator.choice(generator.integers(n_lists, size=N_PROMPTS), N_ROWS)
        yield "As good as live", passes(0, new)
        if can_be_worse:
            yield "Cheaper, but worse by the margin", passes(-margin, new, **cheaper)
        yield f"As good; {N_PROMPTS} prompts recur under new ids", passes(0, few, prompts=True)
        if run % 2:  # these need less precision
            yield "The same, if the log omits the prompts", passes(0, few)
            yield "Power: halfway from live to the best picks", passes(halfway, new)
            yield "Power: cheaper and as good", passes(0, new, **cheaper)


def shuffled(live: Live, generator: np.random.Generator) -> Live:
    """With each list's ratings dealt out anew, so that nothing carries over to another list."""
    data = live.data
    owner = np.repeat(np.arange(len(data.lists)), data.lists.sizes)
    order = np.lexsort((generator.random(len(owner)), owner))
    ratings = [data.ratings[row] for row in order]
    return replace(live, data=replace(data, scores=data.scores[order], ratings=ratings))


def one_log(live: Live, n_runs: int, generator: np.random.Generator) -> Outcomes:
    """The default learner's verdict on itself, against its true gain on lists that it never saw."""

    def learned(logs: BanditLog) -> tuple[Any, bool]:
        model = make_pipeline(TextFeatures(), DoublyControlledPolicy(random_state=0)).fit(logs)
        gain = model[-1].held_out_gain_  # None if the fit keeps the live system
        return model, gain is not None and held_out_report(gain, logs).passed

    for _ in range(n_runs):
        train, test = split(live.data, generator)
        train, noise = generator.permutation(train)[:1000], shuffled(live, generator)
        few = generator.choice(train[:N_PROMPTS], 1000)
        yield "Ratings shuffled within each list", learned(noise.log(train, generator))[1]
        yield f"The same; {N_PROMPTS} prompts recur", learned(noise.log(few, generator))[1]
        model, passed = learned(live.log(train, generator))
        is_better = live.gain(test, model.predict(live.data.lists[test])) > 0
        yield "True ratings: passed, but no better", passed and not is_better
        if is_better:
            yield "Power: true ratings, and the fit is better", passed


def live_on(name: str, data: Rated, kind: str, generator: np.random.Generator) -> Live | None:
    """The linear system has weights of the set's features, which are right in part."""
    system, epsilon = LIVE[kind]
    if system is None:
        features = rated_set(name)
        scores = flat_pool(features.lists).features @ features.weights(1.5, generator)
    elif (scores := system(text_set(name), generator)) is None:
        return None
    return Live.of(data, scores, system is None, epsilon)


# The experiment, its sets, how they are read, and the runs for each set and live system.
PARTS = {
    "later": (later, (*NAMES, *ANSWERS), rated_set, 20),
    "one-log": (one_log, TEXT_SETS, text_set, 4),
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--runs", type=click.IntRange(2), help="For each set and live system.")
@click.option("--without", multiple=True, metavar="SET", help="Leave this set out.")
@click.option("--seed", default=0, help="Only seed 0 at the default size is saved in the manual.")
def main(parts: tuple[str, ...], runs: int | None, without: tuple[str, ...], seed: int) -> None:
    warnings.simplefilter("ignore", SkcflWarning)
    for part in parts or PARTS:
        experiment, names, read, usual_runs = PARTS[part]
        generator = np.random.default_rng(seed)
        found: Any = defaultdict(lambda: defaultdict(list))
        for name in (each for each in names if each not in without):
            for kind in LIVE:
                if live := live_on(name, read(name), kind, generator):
                    for case, passed in experiment(live, runs or usual_runs, generator):
                        found[case][kind].append(passed)
        rows = []
        for case, by_kind in sorted(found.items(), key=lambda item: item[0].startswith("Power")):
            pooled = np.concatenate(list(by_kind.values()))
            cells = [f"{np.mean(by_kind[kind]):.0%}" if by_kind[kind] else "" for kind in LIVE]
            rows.append([case, *cells, f"**{pooled.mean():.1%}**", len(pooled)])
        header = ["Share that passed", *LIVE, "All", "Runs"]
        write_table(f"gate-{part}", header, rows, save=(runs, without, seed) == (None, (), 0))


if __name__ == "__main__":
    main()
