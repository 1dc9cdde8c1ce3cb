"""Whether evaluate's intervals and verdicts are honest, on logs drawn from people's ratings.

Every candidate's score is known, and so is each policy's true value. Only the choice of what was
shown, and of what was rated, is simulated.
"""

import warnings
from collections.abc import Callable
from typing import Any

import click
import numpy as np

from benchmarks.common import write_table
from benchmarks.planted import rated
from benchmarks.rated_sets import NAMES, TALKS, Rated, rated_set
from skcfl import BanditLog, InputError, SkcflWarning, evaluate
from skcfl.data.kernels import nested
from skcfl.data.log import Shown
from skcfl.data.nbest import flat_offsets
from skcfl.evaluation import Estimate, Sampler
from skcfl.io import merge_logs
from skcfl.linear.scores import best_positions
from skcfl.rewards.cross_fit import cross_fit

LOGGERS = {"uniform": 1.0, "explores 10%": 0.1}
N_ROWS, N_LOGGERS, WEAK = 2000, 4, 1.5
DAYS, ROWS_A_DAY = 20, 200


def true_value(data: Rated, weights: np.ndarray) -> float:
    return data.scores_at(slice(None), best_positions(data.lists, weights)).mean()


def policies(data: Rated, generator: np.random.Generator) -> list[tuple[float, np.ndarray]]:
    """From nearly the best linear policy to a poor one, each after its true value."""
    drawn = [data.weights(noise, generator) for noise in np.linspace(0, 3, 15)]
    return sorted(((true_value(data, each), each) for each in drawn), key=lambda pair: pair[0])


def covers(estimate: Estimate, truth: float) -> bool:
    return estimate.low - 1e-9 <= truth <= estimate.high + 1e-9


def coverage(data: Rated, epsilon: float, n_logs: int, seed: int) -> np.ndarray:
    """Coverage of the value, the difference and the peer's value; our width and the peers'."""
    from estimators.bandits import cressieread, gaussian

    generator, outcomes = np.random.default_rng(seed), []
    targets = policies(data, generator)
    for _ in range(N_LOGGERS):
        live = data.weights(WEAK, generator)
        sampler, live_value = (
            Sampler(live, epsilon=epsilon, random_state=generator),
            true_value(data, live),
        )
        # The default reward model, fitted on a log of its own.
        judge = cross_fit(data.log(sampler, N_ROWS, generator))
        for _ in range(n_logs // N_LOGGERS):
            logs = data.log(sampler, N_ROWS, generator)
            truth, weights = targets[generator.integers(len(targets))]
            predicted = nested(judge.predict(logs.lists), flat_offsets(logs))
            report = evaluate(weights, logs, baseline=live, reward_model=predicted)
            # The peer is told the largest possible weight, which makes its interval narrowest.
            largest = data.lists.sizes.max() / epsilon
            peers = cressieread.Interval(0, largest, *data.reward_range), gaussian.Interval()
            matches = np.flatnonzero(best_positions(logs, weights) == logs.chosen)
            for peer in peers:  # the rows of weight 0 go in as a count, which is quicker
                peer.add_example(1, data.reward_range[0], 0, n_drop=N_ROWS - len(matches) - 1)
                for row in matches:
                    peer.add_example(float(logs.propensity[row]), float(logs.reward[row]), 1)
            intervals = [report.value, *(Estimate(0, *peer.get()) for peer in peers)]
            outcomes.append(
                [
                    covers(report.value, truth),
                    covers(report.difference, truth - live_value),
                    covers(intervals[1], truth),
                    *(each.high - each.low for each in intervals),
                ]
            )
    return np.mean(outcomes, axis=0)


def intervals(n_logs: int, seed: int) -> tuple[list[str], list[list[str]]]:
    rows = []
    for logger, epsilon in LOGGERS.items():
        found = {}
        for name in (*NAMES, TALKS):
            *shares, ours, theirs, plain = coverage(rated_set(name), epsilon, n_logs, seed)
            found[f"`{name}`"] = [*shares, ours / theirs, ours / plain]
        found["**Mean**"] = np.mean(list(found.values()), axis=0)
        for name, (*shares, theirs, plain) in found.items():
            covered = (f"{share:.1%}" for share in shares)
            rows.append([name, logger, *covered, f"{theirs:.2f}", f"{plain:.2f}"])
    header = ["Set", "Logger", "Value covered", "Difference covered", "Cressie-Read covers"]
    return [*header, "Width over Cressie-Read's", "Width over Gaussian's"], rows


def power(n_logs: int, seed: int) -> tuple[list[str], list[list[str]]]:
    """Verdicts on single systems of the talks, where a segment's ratings count as one input."""
    data, generator = rated_set(TALKS), np.random.default_rng(seed)
    scores = data.scores.reshape(len(data.lists), -1)
    gains, (n_segments, n_systems) = scores.mean(axis=0) - scores.mean(), scores.shape
    average = np.where(gains <= 0, gains, -np.inf).argmax()
    targets = {"The best system": gains.argmax(), "The best that is below average": average}
    outcomes = []
    for _ in range(n_logs // 5):
        segment, system = generator.integers([[n_segments], [n_systems]], size=(2, N_ROWS))
        logs = BanditLog(
            data.lists[segment], system, scores[segment, system], [1 / n_systems] * N_ROWS
        )
        predicted = nested(cross_fit(logs).predict(logs.lists), flat_offsets(logs))
        for target in targets.values():
            always = np.eye(n_systems)[[target] * N_ROWS]
            report = evaluate(always, logs, reward_model=predicted)
            outcomes.append([report.verdict == "better", covers(report.difference, gains[target])])
    means = np.reshape(outcomes, (-1, len(targets), 2)).mean(axis=0)
    return ["Policy", "True gain", "Called better", "Difference covered"], [
        [name, f"{gains[target]:+.2f}", *(f"{share:.1%}" for share in shares)]
        for (name, target), shares in zip(targets.items(), means, strict=True)
    ]


def looks(n_logs: int, seed: int) -> tuple[list[str], list[list[str]]]:
    """A look after each day, until the first "better"."""
    generator, outcomes = np.random.default_rng(seed), {}
    for name in NAMES:
        data = rated_set(name)
        values, weights = zip(*policies(data, generator), strict=True)
        nearest = int(np.diff(values).argmin())
        cases = {"No better": (nearest, nearest + 1, 30), "Best against worst": (-1, 0, 150)}
        for case, (new, live, fewer) in cases.items():
            for epsilon in [*LOGGERS.values()] * (n_logs // fewer):
                sampler = Sampler(weights[live], epsilon=epsilon, random_state=generator)
                logs = data.log(sampler, DAYS * ROWS_A_DAY, generator)
                outcomes.setdefault(case, []).append(
                    _ever_better(weights[new], weights[live], logs)
                )
    return ["Policy against baseline", "Runs", "Last day only", "Daily", "Daily, sequential"], [
        [case, str(len(runs)), *(f"{share:.1%}" for share in np.mean(runs, axis=0))]
        for case, runs in outcomes.items()
    ]


def _ever_better(new: np.ndarray, live: np.ndarray, logs: BanditLog) -> list[bool]:
    def is_better(day: int, sequential: bool) -> bool:
        so_far = logs[: day * ROWS_A_DAY]
        report = evaluate(new, so_far, baseline=live, reward_model=None, sequential=sequential)
        return report.verdict == "better"

    # A sequential interval holds the plain one, so only these days can give its verdict.
    days = [day for day in range(1, DAYS + 1) if is_better(day, False)]
    return [DAYS in days, bool(days), any(is_better(day, True) for day in days)]


def merged(n_logs: int, seed: int) -> tuple[list[str], list[list[str]]]:
    """A short uniform log, a long one that explores 10%, and a long one that does not explore."""
    data, generator, outcomes = rated_set("qa-answers"), np.random.default_rng(seed), []
    targets = policies(data, generator)
    for _ in range(n_logs // 5):
        (_, old), (live_value, live), (truth, new) = (
            targets[i] for i in generator.permutation(15)[:3]
        )
        months = (old, 1, 500), (old, 0.1, 2000), (live, 0, 2000)
        logs = merge_logs(
            [
                data.log(Sampler(w, epsilon=e, random_state=generator), n, generator)
                for w, e, n in months
            ]
        )
        pooled = BanditLog(logs, logs.chosen, logs.reward, logs.propensity)
        for each in logs, pooled:
            gap = evaluate(new, each, baseline=live, reward_model=None).difference
            outcomes.append([covers(gap, truth - live_value), gap.high - gap.low])
    means = np.reshape(outcomes, (-1, 2, 2)).mean(axis=0)
    return ["Log", "Difference covered", "Width"], [
        [name, f"{share:.1%}", f"{width:.3f}"]
        for name, (share, width) in zip(["`merge_logs`", "Rows pooled by hand"], means, strict=True)
    ]


def selective(n_logs: int, seed: int) -> tuple[list[str], list[list[str]]]:
    """Of 10,000 answers shown uniformly some are rated. The policy is the strongest linear one."""
    data, generator, rows = rated_set("qa-answers"), np.random.default_rng(seed), []
    weights = data.weights(0, generator)
    truth, sampler = true_value(data, weights), Sampler(weights, epsilon=1, random_state=generator)
    systems = np.unique(data.lists.systems[0])

    def by_system(logs: BanditLog) -> np.ndarray:
        shown = [each[position] for each, position in zip(logs.systems, logs.chosen, strict=True)]
        return np.linspace(0.05, 0.6, len(systems))[np.searchsorted(systems, shown)]

    habits: dict[str, Callable[[BanditLog], Any]] = {
        "Any answer: 20%": lambda logs: 0.2,
        "By system: 5% to 60%": by_system,
        "Wrong answers 50%, right ones 10%": lambda logs: np.where(logs.reward > 0, 0.1, 0.5),
    }
    for habit, chance in habits.items():
        outcomes = []
        for _ in range(n_logs // 30):
            full = data.log(sampler, 10_000, generator)
            reward = np.where(generator.random(len(full)) < chance(full), full.reward, np.nan)
            logs = rated(Shown(full, full.chosen, full.propensity), reward)
            bare = BanditLog(logs, logs.chosen, logs.reward, logs.propensity)
            for each, by in (bare, None), (logs, None), (logs, "shown"), (logs, "reward"):
                try:
                    value = evaluate(weights, each, reward_model=None, correct_unrated=by).value
                    outcomes.append([value.low, value.high, covers(value, truth)])
                except InputError:  # the reward cannot explain the counts
                    outcomes.append([np.nan] * 3)
        cells = [_selective_cell(each) for each in np.reshape(outcomes, (-1, 4, 3)).swapaxes(0, 1)]
        rows.append([habit, *cells])
    header = [f"Who rates (the truth is {truth:.2f})", "Unrated rows dropped", "Kept"]
    return [*header, 'Corrected by `"shown"`', 'By `"reward"`'], rows


def _selective_cell(outcomes: np.ndarray) -> str:
    if (refused := np.isnan(outcomes[:, 0]).mean()) > 0.5:
        return f"refused ({refused:.0%})"
    return "{:.2f} to {:.2f} ({:.0%})".format(*np.nanmean(outcomes, axis=0))


PARTS = {part.__name__: part for part in (intervals, power, looks, merged, selective)}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--logs", "n_logs", type=click.IntRange(150), default=300, show_default=True)
@click.option("--seed", default=0, help="Only seed 0 at the default size is saved in the manual.")
def main(parts: tuple[str, ...], n_logs: int, seed: int) -> None:
    warnings.simplefilter("ignore", SkcflWarning)
    for part in parts or PARTS:
        table = PARTS[part](n_logs, seed)
        write_table(f"evaluation-{part}", *table, save=(n_logs, seed) == (300, 0))


if __name__ == "__main__":
    main()
