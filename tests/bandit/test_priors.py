"""Simulated logs, each with a trap that one of the reward model's priors is there for."""

import numpy as np
import pytest
from scipy import sparse

from skcfl import BanditLog, DoublyControlledPolicy, DPMRegressor
from skcfl.rewards import BayesianRewardModel
from tests.bandit.toy_logs import cosine, linear_log, uniform_log

pytestmark = pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
SEEDS = range(12)
START = np.eye(8)[0]


def fit(logs, start=START):
    return DoublyControlledPolicy(coef_init=start).fit(logs)


def random_lists(seed, n_rows, width=8):
    return np.random.default_rng(100 + seed).normal(size=(n_rows, 4, width))


def staying_with_a_right_logger():
    logs = (uniform_log(random_lists(s, 500), lambda x: 0.03 * x[:, 0], seed=s) for s in SEEDS)
    return np.mean([cosine(fit(each).coef_, START) for each in logs])


def keeping_a_right_logger():
    logs = (uniform_log(random_lists(s, 500), lambda x: 0.1 * x[:, 0], seed=s) for s in SEEDS)
    return np.mean([fit(each).best_epoch_ == 0 for each in logs])


def keeping_the_logger_on_noise():
    logs = (uniform_log(random_lists(s, 1000), lambda x: 0, seed=s) for s in SEEDS)
    return np.mean([fit(each).best_epoch_ == 0 for each in logs])


def resisting_confounding():
    """Easy inputs are those where the logger's pick stands out in the second feature."""
    lists, rng = random_lists(0, 8000), np.random.default_rng(0)
    shown = lists[..., 0].argmax(axis=1)
    contrast = lists[np.arange(8000), shown] - lists.mean(axis=1)
    reward = 0.15 * contrast[:, 0] + 0.08 * contrast[:, 1] + rng.normal(size=8000)
    return cosine(fit(BanditLog(lists, shown, reward)).coef_, START)


def learning_from_how_lists_differ():
    def found(seed):
        lists = random_lists(seed, 100) + 3 * random_lists(50 + seed, 100)[:, :1]
        logs = uniform_log(lists, lambda x: x[:, 1], noise=2, seed=seed)
        return cosine(fit(logs).coef_, np.eye(8)[1])

    return np.mean([found(seed) for seed in SEEDS])


def finding_one_feature_among_many():
    logs = uniform_log(random_lists(0, 400, 100), lambda x: x[:, 9])
    return cosine(fit(logs, np.zeros(100)).coef_, np.eye(100)[9])


def covering_a_gain_that_is_not_linear():
    def quality(x):
        return np.tanh(2 * x[..., 1]) + 0.5 * x[..., 0] ** 3 / 3

    lists = random_lists(0, 8000)
    learner = fit(uniform_log(lists, quality, noise=0.1))
    rows, truth = np.arange(8000), quality(lists)
    gain = np.mean(truth[rows, learner.predict(lists)] - truth[rows, lists[..., 0].argmax(axis=1)])
    low, high = learner.support_.interval
    return float(low < gain < high)


def coping_with_lists_of_copies():
    lists = random_lists(0, 600)
    lists[200:] = lists[200:, :1]
    learner = fit(uniform_log(lists, lambda x: x[:, 1], noise=1))
    return cosine(learner.coef_, np.eye(8)[1])


def avoiding_a_fault_that_was_never_shown():
    """Hard inputs have more faulty candidates. The logger shows none of them."""
    lists, rng = random_lists(0, 3000), np.random.default_rng(0)
    lists[..., 1] = rng.random((3000, 4)) < 0.4
    lists[:, 0, 1] = 0
    start = START - 100 * np.eye(8)[1]
    shown = (lists @ start).argmax(axis=1)
    spread = lists.std(axis=1).mean(axis=1)
    reward = -lists[..., 1].mean(axis=1) / spread**3 + 0.2 * rng.normal(size=3000)
    return -fit(BanditLog(lists, shown, reward), start).reward_weights()["x1"]


def surviving_a_tiny_propensity():
    logs = uniform_log(random_lists(0, 500), lambda x: x[:, 1])
    logs.propensity[:5] = 1e-6
    return cosine(DPMRegressor(coef_init=START).fit(logs).coef_, np.eye(8)[1])


def leaving_idle_words_alone():
    def idle(seed):
        logs = linear_log([0, 1, 0], [0, 0.5, 0.5], n_rows=300, explore=True, seed=seed)
        words = np.random.default_rng(seed).integers(2000, size=(2400, 5))
        words = sparse.csr_array(
            (np.ones(words.size), words.ravel(), np.arange(2401) * 5), (2400, 2000)
        )
        rows = sparse.hstack([np.vstack(list(logs)), words], "csr")
        lists = [rows[first : first + 8] for first in range(0, 2400, 8)]
        wide = BanditLog(lists, logs.chosen, logs.reward, logs.propensity)
        return not BayesianRewardModel().fit(wide).coef_[3:].any()

    return np.mean([idle(seed) for seed in range(4)])


@pytest.mark.parametrize(
    ("measure", "least"),
    [
        (staying_with_a_right_logger, 0.97),
        (keeping_a_right_logger, 0.7),
        (keeping_the_logger_on_noise, 0.8),
        (resisting_confounding, 0.97),
        (learning_from_how_lists_differ, 0.8),
        (finding_one_feature_among_many, 0.96),
        (covering_a_gain_that_is_not_linear, 1),
        (coping_with_lists_of_copies, 0.95),
        (avoiding_a_fault_that_was_never_shown, 0.1),
        (surviving_a_tiny_propensity, 0.97),
        (leaving_idle_words_alone, 1),
    ],
)
def test_the_fit_avoids_the_trap(measure, least):
    assert measure() >= least
