import warnings
from datetime import timedelta

import numpy as np
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from skcfl import (
    BanditLog,
    DoublyControlledPolicy,
    DPMRegressor,
    InputError,
    NBest,
    NoImprovementWarning,
)
from tests.bandit.toy_logs import cosine, linear_log, uniform_log

LEARNERS = pytest.mark.parametrize("kind", [DoublyControlledPolicy, DPMRegressor])


@LEARNERS
@pytest.mark.parametrize("seed", range(3))
def test_shuffled_rewards_keep_the_logger(task_log, kind, seed):
    reward = np.random.default_rng(seed).permutation(task_log.reward)
    with pytest.warns(NoImprovementWarning, match="Kept the starting weights"):
        learner = kind(random_state=seed).fit(BanditLog(task_log, task_log.chosen, reward))
    np.testing.assert_array_equal(learner.coef_, learner.coef_init_)
    assert learner.best_epoch_ == 0


@LEARNERS
def test_a_logger_that_is_right_is_kept(kind):
    with pytest.warns(NoImprovementWarning):
        learner = kind().fit(linear_log([1, 1, 0], [1, 1, 0]))
    np.testing.assert_allclose(learner.coef_, [1, 1, 0], atol=1e-9)


@LEARNERS
def test_a_gain_no_larger_than_a_logs_usual_bias_is_taken_only_at_face_value(kind):
    logs = linear_log([1, 1, 0], truth := [0.25, 0.25, 0.06], n_rows=6000, noise=1.5, level=0)
    learner = kind(reward_model="face-value").fit(logs)
    assert cosine(learner.coef_, truth) > cosine([1, 1, 0], truth)
    with pytest.warns(NoImprovementWarning):
        kind().fit(logs)


def test_exploration_lets_a_small_correction_through():
    truth = [1, 1, 0.4]
    learner = DoublyControlledPolicy().fit(linear_log([1, 1, 0], truth, explore=True))
    assert cosine(learner.coef_, truth) > 0.995


def test_exploration_can_reverse_a_logger_that_is_wrong():
    learner = DoublyControlledPolicy().fit(linear_log([0, 1, 0], [0, -1, 0.5], explore=True))
    assert cosine(learner.coef_, [0, -1, 0.5]) > 0.98


def test_what_makes_an_input_easy_is_not_taken_for_what_makes_a_candidate_good():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        learner = DoublyControlledPolicy().fit(linear_log([0, 1, 0], [0, 0.5, 0.5], level=1))
    assert cosine(learner.coef_, [0, 1, 1]) > 0.95


@pytest.mark.filterwarnings("ignore::skcfl.NoImprovementWarning")
def test_short_logs_seldom_harm_a_logger_that_is_right():
    new, kept = np.random.default_rng(99).normal(size=(3000, 5, 6)), []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        lists = rng.normal(size=(200, 5, 6))
        best = lists[..., 0].argmax(axis=1)
        shown = np.where(rng.random(200) < 0.5, rng.integers(5, size=200), best)
        reward = 0.1 * lists[np.arange(200), shown, 0] + rng.normal(size=200)
        logs = BanditLog(lists, shown, reward, 0.1 + 0.5 * (shown == best))
        picks = DoublyControlledPolicy(coef_init=np.eye(6)[0]).fit(logs).predict(new)
        kept.append(new[np.arange(3000), picks, 0].mean() / new[..., 0].max(axis=1).mean())
    assert np.quantile(kept, 0.15) > 0.9 and np.mean(kept) > 0.95


def test_short_steps_end_where_long_ones_do():
    logs = linear_log([0, 1, 0], [0, 0.5, 0.5])
    short, usual = (DoublyControlledPolicy(1, eta=eta).fit(logs).coef_ for eta in (0.001, 0.1))
    assert cosine(short, usual) > 0.995


def test_a_climb_that_is_cut_short_says_so():
    logs = linear_log([0, 1, 0], [0, 0.5, 0.5], explore=True)
    assert "still improving" in DPMRegressor(max_epochs=3).fit(logs).summary()
    assert "still improving" not in DPMRegressor().fit(logs).summary()


@pytest.mark.parametrize("change", ["feature", "weights", "rewards"])
@LEARNERS
@pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
def test_units_do_not_matter(task_log, kind, change):
    factor = np.ones(len(task_log.feature_names))
    factor[2] = 1000 if change == "feature" else 1
    lists = NBest(
        [rows * factor for rows in task_log],
        model_score=[each * (100 if change == "weights" else 1) for each in task_log.model_score],
    )
    reward = 4 * task_log.reward + 1 if change == "rewards" else task_log.reward
    logs = BanditLog(lists, task_log.chosen, reward)
    same = kind().fit(logs).predict(logs) == kind().fit(task_log).predict(task_log)
    assert same.mean() >= 0.99


def test_a_constant_feature_keeps_its_weight():
    logs = linear_log([0, 1, 0], [0, 0.5, 0.5])
    lists = [np.column_stack([rows, np.full(8, i)]) for i, rows in enumerate(logs)]
    learner = DoublyControlledPolicy(coef_init=[0, 1, 0, 1e6])
    learner.fit(BanditLog(lists, logs.chosen, logs.reward))
    assert learner.coef_[3] == 1e6
    assert np.linalg.norm(learner.coef_[:3]) == pytest.approx(1, abs=0.05)


@LEARNERS
@pytest.mark.parametrize("safe", [True, False])
@pytest.mark.parametrize("lists", [np.zeros((9, 3, 2)), np.arange(18.0).reshape(9, 1, 2)])
def test_nothing_to_learn(kind, safe, lists):
    with pytest.warns(NoImprovementWarning, match="nothing to learn"):
        learner = kind(safe=safe).fit(BanditLog(lists, np.zeros(9), np.arange(9)))
    assert np.isfinite(learner.coef_).all()


@pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
def test_the_step_grows_with_the_evidence():
    logs = [linear_log([0, 1, 0], [1, 0, 0], n_rows=n, explore=True) for n in (1, 5, 30, 500)]
    turned = [cosine(DoublyControlledPolicy().fit(each).coef_, [1, 0, 0]) for each in logs]
    assert (np.diff(turned) > -1e-9).all()
    assert abs(turned[0]) < 1e-9 < 0.99 < turned[-1]


@pytest.mark.parametrize("seed", range(6))
def test_the_best_of_13_arms_is_found(seed):
    rng = np.random.default_rng(seed)
    shown = np.where(rng.random(10_000) < 0.2, rng.integers(13, size=10_000), 0)
    clicks = rng.random(10_000) < np.where(shown == 7, 0.75, 0.55)
    lists = NBest(np.tile(np.eye(13), (10_000, 1, 1)))
    logs = BanditLog(lists, shown, clicks, 0.2 / 13 + 0.8 * (shown == 0))
    with warnings.catch_warnings(action="ignore"):
        assert DoublyControlledPolicy(coef_init=np.eye(13)[0]).fit(logs).predict(lists[:1]) == [7]


@pytest.mark.parametrize(("width", "least"), [(384, 0.99), (700, 0.75)])
def test_a_signal_is_found_in_any_column(width, least):
    lists, found = np.random.default_rng(1).normal(size=(2000, 3, width)), []
    for column in (3, 300):
        order = np.roll(np.arange(width), column)
        logs = uniform_log(lists[..., order], lambda x, column=column: x[:, column])
        found.append(cosine(DoublyControlledPolicy().fit(logs).coef_, np.eye(width)[column]))
    assert found[0] == pytest.approx(found[1], abs=0.01)
    assert found[0] > least


def test_any_of_100_000_sparse_features_can_move():
    rng = np.random.default_rng(0)
    good, bad = 77_777, 99_999
    words = np.column_stack(
        [
            rng.integers(good, size=(12_000, 5)),
            rng.choice([good, bad, 0], 12_000, p=[0.03, 0.03, 0.94]),
        ]
    )
    rows = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(12_001) * 6))
    shown = rng.integers(4, size=3000)
    marks = words[4 * np.arange(3000) + shown, -1]
    reward = 1.0 * (marks == good) - (marks == bad) + 0.3 * rng.normal(size=3000)
    logs = BanditLog([rows[i : i + 4] for i in range(0, 12_000, 4)], shown, reward, [0.25] * 3000)
    learner = DoublyControlledPolicy().fit(logs)
    assert (learner.coef_.argmax(), learner.coef_.argmin()) == (good, bad)
    assert learner.coef_samples_.shape == (400, 100_000)


@pytest.mark.parametrize("options", [{}, {"batch_size": 300}, {"reward_model": "forest"}])
@pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
def test_the_order_of_the_rows_does_not_matter(task_log, options):
    order = np.random.default_rng(0).permutation(len(task_log))
    mixed = task_log[order]
    rebuilt = BanditLog(
        NBest(list(mixed), model_score=mixed.model_score), mixed.chosen, mixed.reward
    )
    one, other = (DoublyControlledPolicy(**options).fit(logs) for logs in (task_log, rebuilt))
    np.testing.assert_allclose(one.coef_, other.coef_, rtol=1e-6)


def test_a_pattern_in_the_rows_cannot_hide_a_feature_from_the_sample():
    lists = np.random.default_rng(0).normal(size=(9000, 100, 2))
    lists[::2, :, 1] = 0
    learner = DoublyControlledPolicy(coef_init=[1, 0]).fit(uniform_log(lists, lambda x: x @ [1, 2]))
    assert cosine(learner.coef_, [1, 2]) > 0.99


@LEARNERS
def test_probabilities_do_not_depend_on_the_units_of_the_loggers_weights(kind):
    logs = linear_log([0, 1, 0], [0, 0.5, 0.5])
    small, large = (kind(coef_init=[0, size, 0]).fit(logs) for size in (0.01, 100))
    np.testing.assert_allclose(*(np.stack(each.predict_proba(logs)) for each in (small, large)))


def test_a_non_linear_reward_model_decides_what_is_learned():
    """A line through these rewards rises with the first feature, whose highest value is a trap."""
    steps = np.tile(np.arange(8.0), (3000, 1))
    lists = np.dstack([steps, np.random.default_rng(0).normal(size=steps.shape)])
    quality = np.array([0.5, 0, 0, 0.2, 0.8, 1, 1.2, 0])
    logs = uniform_log(lists, lambda x: quality[x[:, 0].astype(int)] + 0.1 * x[:, 1], noise=0.1)

    def value(model):
        with warnings.catch_warnings(action="ignore"):
            learner = DoublyControlledPolicy(reward_model=model, coef_init=[0, 0.1]).fit(logs)
        return learner.coef_

    assert not np.allclose(value(DecisionTreeRegressor(max_depth=6)), value("auto"), rtol=0.05)


@pytest.mark.parametrize(("explore", "basis"), [(True, "on exploration"), (False, "model alone")])
def test_the_summary_has_the_gain_and_what_it_rests_on(explore, basis):
    truth = np.array([0, 0.5, 0.5])
    logs = linear_log([0, 1, 0], truth, explore=explore)
    learner = DoublyControlledPolicy().fit(logs)
    gains = [
        (x @ truth)[new] - (x @ truth)[x[:, 1].argmax()]
        for x, new in zip(logs, learner.predict(logs), strict=True)
    ]
    low, high = learner.support_.interval
    assert 0 < low < np.mean(gains) < high < 2 * np.mean(gains)
    assert basis in learner.summary()
    assert f"{low:+.2g} to {high:+.2g}" in learner.summary()


@pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
def test_lucky_rows_do_not_swell_the_measured_gain():
    errors = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        lists, truth = rng.normal(size=(600, 3, 80)), rng.normal(0, 0.04, 80)
        logs = uniform_log(lists, lambda shown, truth=truth: shown @ truth, noise=1, seed=seed)
        learner = DoublyControlledPolicy(coef_init=np.eye(80)[0]).fit(logs)
        new, old = learner.predict(logs), lists[..., 0].argmax(axis=1)
        gains = (lists[np.arange(600), new] - lists[np.arange(600), old]) @ truth
        errors.append(learner.held_out_gain_.value - gains.mean())
    assert abs(np.mean(errors)) < 0.08


@pytest.fixture(scope="module")
def changed_taste():
    """For 30 days people liked the first feature. On the last two they like the second."""
    lists = np.random.default_rng(1).normal(size=(3200, 4, 2))
    day = np.arange(3200) // 100
    logs = uniform_log(lists, lambda x: np.where(day < 30, x[:, 0], x[:, 1]))
    return BanditLog(lists, logs.chosen, logs.reward, logs.propensity, time=day * 86_400), day


@LEARNERS
def test_old_rows_can_be_discounted_or_weighted(changed_taste, kind):
    logs, day = changed_taste
    assert cosine(kind().fit(logs).coef_, [1, 0]) > 0.95
    aged = kind(half_life=timedelta(hours=12)).fit(logs).coef_
    assert cosine(aged, [0, 1]) > 0.95
    np.testing.assert_allclose(kind().fit(logs, sample_weight=4.0**day).coef_, aged, rtol=1e-4)


def test_rows_of_weight_zero_take_no_part(changed_taste):
    logs, day = changed_taste
    weighted = DoublyControlledPolicy().fit(logs, sample_weight=day >= 30)
    np.testing.assert_allclose(weighted.coef_, DoublyControlledPolicy().fit(logs[day >= 30]).coef_)


def test_bad_row_weights_are_explained(task_log):
    with pytest.raises(InputError, match="this log has no times"):
        DoublyControlledPolicy(half_life=7).fit(task_log)
    with pytest.raises(InputError, match="must not be negative"):
        DoublyControlledPolicy().fit(task_log, sample_weight=-np.ones(len(task_log)))


def test_explored_rows_overrule_a_model_that_is_wrong():
    """Reward rises with the feature, but the top candidate is a trap that a line cannot see."""
    rng = np.random.default_rng(0)
    quality = np.array([0, 0.1, 0.2, 0.3, 0.6, 0.8, 1, 0.2])
    lists = np.tile(np.column_stack([np.arange(8.0), np.eye(8)[3]]), (4000, 1, 1))
    shown = rng.integers(8, size=4000)
    logs = BanditLog(lists, shown, quality[shown], np.full(4000, 1 / 8))
    with pytest.warns(NoImprovementWarning, match="no reason to think"):
        learner = DoublyControlledPolicy(coef_init=[0, 1]).fit(logs)
    assert learner.predict(lists[:1]) == [3]


def test_many_small_batches_stop_once_the_objective_has_levelled():
    logs = linear_log([0, 1, 0], [0, 0.5, 0.5], noise=0.05, level=0, explore=True)
    learner = DoublyControlledPolicy(batch_size=250).fit(logs)
    assert learner.history_["epoch"][-1] <= 10
    assert cosine(learner.coef_, [0, 1, 1]) > 0.99
