import itertools

import numpy as np
import pytest
from scipy import sparse, special
from sklearn.tree import DecisionTreeRegressor

from skcfl import BanditLog, InputError, NBest
from skcfl.bandit.fused import objective as objective_module
from skcfl.bandit.fused.objective import Batch, Objective
from skcfl.bandit.weighing import Weighing
from skcfl.data.shards import LocalShards, as_shards
from skcfl.objectives import doubly_controlled, dpm
from skcfl.rewards.cross_fit import cross_fit

ALPHA = 1.7
# name: (reward model, c, reweight)
OBJECTIVES = {
    "DPM": (False, 0, False),
    "DPM+R": (False, 0, True),
    "DC": (True, 1, True),
    "cDC": (True, "optimal", True),
}
CASES = list(itertools.product(OBJECTIVES, [False, True], [False, True], range(2)))


def ragged_log(seed, *, explored, is_sparse, dtype=np.float64):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 40, 30)
    lists = [(rng.normal(size=(n, 5)) * (rng.random((n, 5)) < 0.6)).astype(dtype) for n in sizes]
    shown = rng.integers(0, 30, 45)  # with repeats, and out of order
    pool = NBest([sparse.csr_array(rows) for rows in lists] if is_sparse else lists)
    propensity = rng.uniform(0.05, 1, 45) if explored else None
    return BanditLog(pool[shown], rng.integers(0, sizes[shown]), rng.random(45), propensity)


def build(name, logs, shards=None, **options):
    has_model, c, reweight = OBJECTIVES[name]
    rewards = cross_fit(logs, DecisionTreeRegressor(max_depth=3)) if has_model else None
    objective = Objective(
        shards or as_shards(logs), rewards, alpha=ALPHA, reweight=reweight, **options
    )
    objective.c = objective.optimal_c if c == "optimal" else c
    return objective, rewards


def plain_value(name, logs, rewards, weights):
    _, c, reweight = OBJECTIVES[name]
    policy = [special.softmax(ALPHA * (rows @ weights)) for rows in logs]
    flat = np.zeros(logs.sizes.sum()) if rewards is None else rewards.predict(logs)
    predicted = np.split(flat, np.cumsum(logs.sizes)[:-1])
    shown = np.array([q[y] for q, y in zip(predicted, logs.chosen, strict=True)])
    if c == "optimal":
        c = np.cov(logs.reward, shown)[0, 1] / shown.var(ddof=1)
    rho = np.array([p[y] for p, y in zip(policy, logs.chosen, strict=True)])
    rho /= 1 if logs.propensity is None else logs.propensity
    rho /= rho.mean() if reweight else 1
    direct = np.array([p @ q for p, q in zip(policy, predicted, strict=True)])
    return np.mean((logs.reward - c * shown) * rho + c * direct)


@pytest.mark.parametrize(("name", "explored", "is_sparse", "seed"), CASES)
def test_value_and_gradient_follow_the_definition(name, explored, is_sparse, seed):
    logs = ragged_log(seed, explored=explored, is_sparse=is_sparse)
    objective, rewards = build(name, logs)
    weights = np.random.default_rng(seed).normal(size=5)
    value, gradient = objective(weights)
    assert value == pytest.approx(plain_value(name, logs, rewards, weights), abs=1e-9)
    differences = [
        plain_value(name, logs, rewards, weights + step)
        - plain_value(name, logs, rewards, weights - step)
        for step in 1e-5 * np.eye(5)
    ]
    np.testing.assert_allclose(gradient, np.array(differences) / 2e-5, atol=1e-7)


def test_float32_features_give_nearly_the_same_sums():
    weights = np.linspace(-1, 1, 5)
    single, double = (
        build("DPM+R", ragged_log(0, explored=True, is_sparse=False, dtype=dtype))[0](weights)
        for dtype in (np.float32, np.float64)
    )
    assert single[0] == pytest.approx(double[0], abs=1e-5)
    np.testing.assert_allclose(single[1], double[1], atol=1e-5)


def test_threads_change_no_bit_and_shards_only_rounding(monkeypatch):
    monkeypatch.setattr(objective_module, "BLOCK_ROWS", 50)
    logs, weights = ragged_log(1, explored=True, is_sparse=False), np.ones(5)
    value, gradient = build("cDC", logs)[0](weights)
    threaded = build("cDC", logs, n_jobs=3)[0](weights)
    assert threaded[0] == value
    np.testing.assert_array_equal(threaded[1], gradient)
    shards = LocalShards([logs[logs.groups % 3 == part] for part in range(3)])
    sharded = build("cDC", logs, shards)[0](weights)
    assert sharded[0] == pytest.approx(value)
    np.testing.assert_allclose(sharded[1], gradient, atol=1e-12)


def test_an_epochs_batches_cover_each_row_once():
    logs, weights = ragged_log(2, explored=False, is_sparse=False), np.ones(5)
    objective = build("DPM", logs)[0]
    parts = [objective(weights, Batch(number, 3, seed=7)) for number in range(3)]
    assert len({value for value, _ in parts}) == 3
    np.testing.assert_allclose(np.mean([g for _, g in parts], axis=0), objective(weights)[1])


def test_a_policy_that_avoids_everything_shown_stays_finite():
    logs = BanditLog([[[0.0], [1.0]]] * 2, [0, 0], [0.2, 0.6])
    value, gradient = Objective(as_shards(logs), None, alpha=1, reweight=True)(np.array([1e6]))
    assert value == pytest.approx(0.4)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize(("name", "explored", "is_sparse", "seed"), CASES)
def test_the_fused_kernel_agrees_with_the_public_functions(name, explored, is_sparse, seed):
    logs, rng = (
        ragged_log(seed, explored=explored, is_sparse=is_sparse),
        np.random.default_rng(seed),
    )
    counts, weights = rng.uniform(0.1, 3, len(logs)), rng.normal(size=5)
    shards, _ = Weighing.applied(as_shards(logs), counts, None)
    objective, rewards = build(name, logs, shards)
    features = sparse.vstack([sparse.csr_array(rows) for rows in logs])
    columns = features @ weights, np.r_[0, np.cumsum(logs.sizes)], logs.chosen, logs.reward
    options = {"alpha": ALPHA, "reweight": objective.reweight, "sample_weight": counts}
    if rewards is None:
        value, by_score = dpm(*columns, logs.propensity, **options)
    else:
        predicted = rewards.predict(logs)
        value, by_score = doubly_controlled(
            *columns, predicted, logs.propensity, c=objective.c, **options
        )
    assert objective(weights)[0] == pytest.approx(value, abs=1e-9)
    np.testing.assert_allclose(objective(weights)[1], by_score @ features, atol=1e-9)


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_small_logs_get_the_same_gradient_without_the_kernel(name, is_sparse):
    logs, batch = ragged_log(0, explored=False, is_sparse=is_sparse), Batch(1, 3, seed=7)
    fused, plain = (build(name, logs, n_steps=n)[0](np.ones(5), batch) for n in (np.inf, 1))
    np.testing.assert_allclose(np.hstack(plain), np.hstack(fused), atol=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 0], [0, 2], [2], [1]), "row 0: chosen must be a position"),
        (([0, 0], [0, 2], [0], [1], [0]), "propensity must be above 0"),
        (([0, 0], [0, 0, 2], [0, 0], [1, 1]), "no list may be empty"),
        (([0, 0, 0], [0, 2], [0], [1]), "scores must be 2 numbers"),
    ],
)
def test_the_public_functions_check_their_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        dpm(*arguments)
