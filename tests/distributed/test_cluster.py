"""All tests that need a cluster, in one module so that it starts once."""

import os
import signal
from functools import partial
from itertools import count

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

from skcfl import (
    BanditLog,
    DoublyControlledPolicy,
    DPMRegressor,
    InputError,
    MERTLineSearch,
    NBest,
    evaluate,
    read_log,
    read_nbest,
)
from skcfl.bandit.fused.objective import Objective
from skcfl.data.shards import as_shards
from skcfl.decoding import decode_loop
from skcfl.distributed import DaskLog, agreement, parts
from skcfl.evaluation import LogScorer
from skcfl.rewards.cross_fit import cross_fit


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for each in value for leaf in leaves(each)]
    return [value]


def assert_same_report(found, expected):
    assert leaves(found.to_dict()) == pytest.approx(leaves(expected.to_dict()), abs=1e-9)


def shard(ids, names="ab", propensity=None, reward_range=None, kind=np.array):
    """Each feature's value is its letter's number."""
    features = kind([[float(ord(name)) for name in names]])
    lists = NBest([features] * len(ids), ids=ids, feature_names=list(names))
    zeros = [0] * len(ids)
    return partial(BanditLog, lists, zeros, zeros, propensity, reward_range=reward_range)


@pytest.mark.parametrize("options", [{}, {"mode": "softmax", "alpha": 4, "clip": 3}])
@pytest.mark.parametrize("explored", [True, False])
def test_evaluate_equals_one_process(client, logs, options, explored):
    logs = logs if explored else BanditLog(logs, logs.chosen, logs.reward)
    shards = DaskLog.from_log(logs, 5, client=client)
    assert_same_report(
        evaluate([1, 0, 0], shards, reward_model=Ridge(), **options),
        evaluate([1, 0, 0], logs, reward_model=Ridge(), **options),
    )


def test_shards_stay_on_the_workers(client, logs):
    shards = DaskLog.from_log(logs, 4, client=client)
    assert repr(shards) == "DaskLog(1,200 rows in 4 shards)"
    assert os.getpid() not in shards.map(lambda _: os.getpid())
    assert shards.derive(lambda part, n: n * len(part), 2).map(int) == [600] * 4
    assert sum(client.nbytes(summary=True).values()) > 600 * 5 * 3 * 8


def test_workers_read_their_own_files(client, tmp_path):
    files, lines, rows = [], [], []
    for number in range(2):
        ids = range(20 * number, 20 * number + 20)
        lines.append(
            "".join(f"{i} ||| t{j} ||| q= {i % 3 - j} ||| 0\n" for i in ids for j in (0, 1))
        )
        rows.append("".join(f"{i},{i % 2},{i % 5},0.5\n" for i in ids))
    for number, (text, table) in enumerate(
        [*zip(lines, rows, strict=True), map("".join, (lines, rows))]
    ):
        files.append((tmp_path / f"{number}.nbest", tmp_path / f"{number}.csv"))
        files[-1][0].write_text(text)
        files[-1][1].write_text("id,chosen,reward,propensity\n" + table)
    shards = DaskLog.from_files(files[:2], log_options={"reward_range": (0, 5)})
    whole = read_log(files[2][1], read_nbest(files[2][0]), reward_range=(0, 5))
    assert_same_report(*(evaluate([1], each, reward_model=None) for each in (shards, whole)))


@pytest.mark.parametrize(
    ("loaders", "message"),
    [
        ([shard([0, 1]), shard([2]), shard([3, 1])], "Input 1 is in shards 0 and 2"),
        ([shard([0, 1]), shard(["x", "1"])], "Input 1 is in shards 0 and 1"),
        ([shard([0]), shard([1], "ac")], "Missing: b. New: c"),
        ([shard([0]), shard([1], propensity=[0.5])], "Shard 1 has propensities and shard 0"),
        ([shard([0]), shard([1], reward_range=(0, 1))], "reward_range is None in shard 0"),
        ([shard([0]), list], "Shard 1: Expected a BanditLog"),
        (["a.nbest"], "from_files"),
        ([], "a function for each shard"),
    ],
)
def test_shards_that_do_not_belong_together(client, monkeypatch, loaders, message):
    monkeypatch.setattr(agreement, "IDS_AT_ONCE", 2)
    with pytest.raises(InputError, match=message):
        DaskLog(loaders, client=client)


def test_columns_are_matched_by_name(client):
    dense = DaskLog([shard([0], "abc"), shard([1], "bca")], client=client)
    assert dense.map(lambda part: part[0].tolist()) == [[[97, 98, 99]]] * 2
    mixed = DaskLog([shard([0]), shard([1], "ca", kind=sparse.csr_array)], client=client)
    assert mixed.map(lambda part: part[0].toarray().tolist()) == [[[97, 98, 0]], [[97, 0, 99]]]


def test_local_ids(client):
    shards = DaskLog([shard([0, 1]), shard([0])], client=client, local_ids=True)
    assert shards.map(lambda part: part.ids.tolist()) == [["0/0", "0/1"], ["1/0"]]


def test_given_probabilities_cannot_be_matched_to_shards(client, logs):
    with pytest.raises(InputError, match="need a log in memory"):
        evaluate(np.full((1200, 5), 0.2), DaskLog.from_log(logs, client=client))


@pytest.mark.parametrize("reweight", [True, False])
@pytest.mark.parametrize("controlled", [True, False])
def test_objective_and_gradient_equal_one_process(client, logs, reweight, controlled):
    rewards, weights = cross_fit(logs) if controlled else None, np.array([0.3, -0.2, 0.1])
    spread, local = (
        Objective(shards, rewards, alpha=5, reweight=reweight)
        for shards in (DaskLog.from_log(logs, 3, client=client), as_shards(logs))
    )
    assert spread.optimal_c == pytest.approx(local.optimal_c, rel=1e-6)
    assert np.hstack(spread(weights)) == pytest.approx(np.hstack(local(weights)), rel=1e-6)


def true_value(policy, logs):
    return np.array(list(logs))[np.arange(len(logs)), policy.predict(logs), 0].mean()


@pytest.mark.parametrize("kind", [DPMRegressor, DoublyControlledPolicy])
def test_the_learned_policy_is_as_good(client, logs, kind):
    learner = kind(eta=0.1, batch_size=400, max_epochs=12)
    local = true_value(learner.fit(logs), logs)
    spread = true_value(learner.fit(DaskLog.from_log(logs, 2, client=client)), logs)
    assert local > logs.reward.mean() + 0.2
    assert spread > local - 0.01


def test_grid_search_through_joblib(client, logs):
    search = GridSearchCV(
        DoublyControlledPolicy(max_epochs=5),
        {"eta": [0.01, 0.2]},
        scoring=LogScorer(Ridge()),
        cv=2,
        error_score="raise",
    )
    local = search.fit(logs).cv_results_["mean_test_score"]
    with joblib.parallel_config("dask", n_jobs=-1):
        search.set_params(scoring={"value": search.scoring, "pid": lambda *_: os.getpid()})
        found = search.set_params(refit="value").fit(logs).cv_results_
    assert found["mean_test_value"] == pytest.approx(local)
    assert set(found["split0_test_pid"]) <= set(client.run(os.getpid).values())


@pytest.mark.parametrize("timeout", [None, 600])
def test_decoding_through_joblib(client, timeout):
    class Shouter:
        def decode(self, sources, weights, n_best):
            rows = sorted([[0], [1]], key=lambda row: -row[0] * weights["upper"])
            texts = [[text.upper() if up else text for [up] in rows] for text in sources]
            return NBest([rows] * len(sources), texts=texts, feature_names=["upper"])

    lines = [f"the cat sat on mat {number}" for number in range(6)]
    tune = partial(
        decode_loop, MERTLineSearch(), Shouter(), lines, references=lines, weights={"upper": 1}
    )
    with joblib.parallel_config("dask"):
        spread = tune(timeout=timeout, chunk_size=3, n_jobs=2)
    assert spread.weights == tune(timeout=None).weights
    assert spread.score == pytest.approx(100)


def test_killing_a_worker_in_mid_fit_loses_nothing(client, logs, monkeypatch):
    shards = DaskLog.from_log(logs, 4, client=client)
    learner = DoublyControlledPolicy(batch_size=400, max_epochs=7)
    expected = learner.fit(shards).coef_
    plain_map, calls, killed = parts.DaskParts.map, count(), []

    def map_and_kill(self, *arguments):
        if next(calls) == 10:
            killed.append(plain_map(self, lambda _: os.getpid())[0])
            os.kill(killed[0], getattr(signal, "SIGKILL", signal.SIGTERM))
        return plain_map(self, *arguments)

    monkeypatch.setattr(parts.DaskParts, "map", map_and_kill)
    np.testing.assert_array_equal(learner.fit(shards).coef_, expected)
    assert learner.best_epoch_ > 0
    assert next(calls) > 15
    assert killed[0] not in shards.map(lambda _: os.getpid())
    assert sum(shards.map(len)) == len(logs)
