"""Improve a live system that is no weighted sum of known features, from texts and ratings.

The ratings come with the sets. The live systems are simulated.
"""

import warnings
from dataclasses import replace

import click
import numpy as np
from sklearn.linear_model import RidgeCV

from benchmarks.common import write_table
from benchmarks.live_systems import KINDS, TEXT_SETS, Live, live_systems, split, text_set
from benchmarks.rated import PENALTIES, beside_list_means, marked_rows, plus_start
from skcfl import BanditLog, DoublyControlledPolicy, NBest, TextFeatures
from skcfl.data.kernels import list_argmax, list_centred
from skcfl.data.nbest import flat_offsets, flat_pool, view_of
from skcfl.features.computed import with_named_features
from skcfl.linear.columns import Columns, with_features


def _dense(lists: NBest, common: np.ndarray) -> NBest:
    """The features that skcfl fits one by one, and the live system's score."""
    pool = flat_pool(lists)
    features = np.column_stack([pool.features[:, common].toarray(), pool.model_score])
    return with_features(lists, pool, np.arange(len(pool)), features.astype(float))


def _ridge(logs: BanditLog, lists: NBest) -> np.ndarray:
    logs, lists = (_dense(each, Columns.of(logs).common) for each in (logs, lists))
    rows = beside_list_means(logs)
    scale = np.where(rows.std(axis=0) > 1e-9, rows.std(axis=0), np.inf)
    ridge = RidgeCV(PENALTIES).fit(rows[flat_offsets(logs)[:-1] + logs.chosen] / scale, logs.reward)
    return ridge.predict(beside_list_means(lists) / scale)


def _reference(logs: BanditLog, truth: np.ndarray, lists: NBest) -> np.ndarray:
    """A ridge that saw every score."""
    pools = [flat_pool(_dense(each, Columns.of(logs).common)) for each in (logs, lists)]
    rows, new = (list_centred(pool.features, pool.offsets) for pool in pools)
    scale = np.where(rows.std(axis=0) > 1e-9, rows.std(axis=0), np.inf)
    return new / scale @ RidgeCV(PENALTIES).fit(rows / scale, truth).coef_


def _scores(logs: BanditLog, lists: NBest) -> dict[str, np.ndarray]:
    live, ridge = flat_pool(lists).model_score, _ridge(logs, lists)
    return {
        "The live system": live,
        "skcfl": np.concatenate(DoublyControlledPolicy().fit(logs).decision_function(lists)),
        "Ridge": ridge,
        "Ridge and live": plus_start(ridge, live, logs, lists),
    }


def _trial(
    live: Live, inputs: list[np.ndarray], featured: list[NBest], generator: np.random.Generator
) -> dict[str, float]:
    """Each learner's gain over a random pick."""
    seen, new = (
        view_of(replace(flat_pool(lists), model_score=flat_pool(live.data.lists[at]).model_score))
        for lists, at in zip(featured, inputs, strict=True)
    )
    drawn = live.log(inputs[0], generator)
    logs = BanditLog(seen, drawn.chosen, drawn.reward, drawn.propensity)
    truth, held_out = (live.data.advantages(at) for at in inputs)
    offsets = flat_offsets(new)
    scores = _scores(logs, new) | {"": _reference(logs, truth, new)}
    return {
        name: held_out[offsets[:-1] + list_argmax(each, offsets)].mean()
        for name, each in scores.items()
    }


def play(name: str, seeds: range) -> tuple[list[str], np.ndarray]:
    """The learners, and their scaled scores on each kind of log; NaN if the set has no such log."""
    data, gains = text_set(name), {kind: [] for kind in KINDS}
    for seed in seeds:
        generator = np.random.default_rng(seed)
        inputs = split(data, generator)
        seen = TextFeatures().fit_transform(data.lists[inputs[0]])
        featured = [seen, with_named_features(data.lists[inputs[1]], seen.feature_names)]
        for kind, live in live_systems(data, generator):
            found = _trial(live, inputs, featured, generator)
            gains[kind].append(list(found.values()))
    totals = np.array([np.sum(each or [[np.nan] * len(found)], axis=0) for each in gains.values()])
    return list(found)[:-1], 100 * totals[:, :-1] / totals[:, -1:]


@click.command(help=__doc__)
@click.option("--seeds", type=click.IntRange(1), default=6, show_default=True)
def main(seeds: int) -> None:
    warnings.simplefilter("ignore")
    names, scores = zip(*(play(name, range(seeds)) for name in TEXT_SETS), strict=True)
    by_log = np.nanmean(scores, axis=0)
    rows = marked_rows([*map(str.capitalize, KINDS), "Mean"], np.vstack([by_log, by_log.mean(0)]))
    for table in ("black-box", "black-box-readme"):
        write_table(table, ["Live system and log", *names[0]], rows)
    by_set = marked_rows(TEXT_SETS, np.nanmean(scores, axis=1))
    write_table("black-box-sets", ["Set", *names[0]], by_set)


if __name__ == "__main__":
    main()
