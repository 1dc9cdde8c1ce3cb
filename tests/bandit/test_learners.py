import json
import re

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import FunctionTransformer

from skcfl import (
    BanditLog,
    DoublyControlledPolicy,
    DPMRegressor,
    InputError,
    NBest,
    PerCandidate,
    write_nbest,
)
from skcfl.bandit.solvers import SGD, Adadelta
from skcfl.datasets import make_answers, simulate_log
from skcfl.io import read_log, read_nbest, write_log
from skcfl.metrics import corpus_score

pytestmark = pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
PAPER = {"safe": False, "standardize": False}


@pytest.fixture(scope="module")
def policy(task_log):
    return DoublyControlledPolicy().fit(task_log)


def test_a_deterministic_log_improves_the_logger(task, policy):
    assert policy.score(task.test) > corpus_score(task.test) + 3
    assert 0.5 < policy.c_ < 1.2


@pytest.mark.parametrize("learner", [DoublyControlledPolicy(), DPMRegressor()])
def test_a_stochastic_log_improves_the_logger(task, learner):
    spread = np.mean([totals.std() for totals in task.train.model_score])
    logs = simulate_log(task.train, alpha=1 / spread, n_ratings=3, random_state=0)
    assert learner.fit(logs).score(task.test) > corpus_score(task.test) + 2


def test_training_starts_from_the_loggers_weights(task, policy):
    # Three of the features are collinear, so the weights are known only through their scores.
    logger = [task.logger_weights[name] for name in policy.feature_names_in_]
    assert max(np.ptp(rows @ (policy.coef_init_ - logger)) for rows in task.test) < 1e-3


def test_the_history_ends_after_the_best_check(policy):
    history = policy.history_
    assert history["epoch"][0] == 0
    assert history["epoch"][history["validation"].argmax()] == policy.best_epoch_
    assert history["objective"][-1] > history["objective"][0]


@pytest.mark.parametrize("change", [{"alpha": 1}, {"eta": 0.3}, {"batch_size": 200}, {"c": 0.2}])
def test_each_main_parameter_has_an_effect(task_log, policy, change):
    other = DoublyControlledPolicy(**change).fit(task_log)
    assert not np.allclose(other.coef_, policy.coef_, rtol=1e-5)


def test_a_seed_gives_the_same_weights_at_any_n_jobs(task_log, monkeypatch):
    monkeypatch.setattr("skcfl.bandit.fused.objective.BLOCK_ROWS", 2000)
    options = {"batch_size": 500, "max_epochs": 5, "reward_model": "forest"}
    one, two, other = (
        DoublyControlledPolicy(n_jobs=n_jobs, random_state=seed, **options).fit(task_log).coef_
        for n_jobs, seed in [(1, 3), (2, 3), (1, 4)]
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def test_sparse_lists_learn_what_dense_ones_do(task_log, policy):
    lists = NBest(map(sparse.csr_array, task_log), model_score=task_log.model_score)
    logs = BanditLog(lists, task_log.chosen, task_log.reward)
    assert (DoublyControlledPolicy().fit(logs).predict(logs) == policy.predict(logs)).mean() > 0.99


@pytest.mark.parametrize("solver", ["sgd", "adadelta"])
def test_the_papers_protocol_stops_on_validation_bleu(task, task_log, solver):
    eta = 0.1 if solver == "sgd" else None
    learner = DoublyControlledPolicy(solver=solver, eta=eta, c=1, batch_size=300, **PAPER)
    learner.set_params(max_epochs=30).fit(task_log, X_val=task.dev)
    assert learner.history_["validation"][0] == pytest.approx(corpus_score(task.dev))
    assert learner.score(task.dev) == learner.history_["validation"].max() > corpus_score(task.dev)


@pytest.mark.parametrize("safe", [True, False])
def test_a_log_serves_as_validation_set(task, task_log, safe):
    learner = DoublyControlledPolicy(safe=safe).fit(task_log[:750], X_val=task_log[750:])
    assert learner.score(task.test) > corpus_score(task.test) + 1


def test_a_validation_set_that_skipped_the_scaler_is_refused(task, task_log):
    scaled = PerCandidate(FunctionTransformer(lambda rows: 10 * rows)).fit_transform(task_log)
    with pytest.raises(InputError, match="another scale in X_val"):
        DPMRegressor(max_epochs=1).fit(scaled, X_val=task.dev)


def test_unguarded_fits_stop_on_held_out_inputs(task_log, monkeypatch):
    from skcfl.bandit.fused import objective

    trained_on, prepare = [], objective._prepare

    def spy(*arguments):
        trained_on.append(prepare(*arguments))
        return trained_on[-1]

    monkeypatch.setattr(objective, "_prepare", spy)
    learner = DPMRegressor(safe=False, max_epochs=2).fit(task_log[np.repeat(np.arange(10), 3)])
    assert np.unique(trained_on[0].starts, return_counts=True)[1].tolist() == [3] * 8
    assert np.isfinite(learner.history_["validation"]).all()


def test_solvers_take_the_published_steps():
    gradient = np.array([2.0, -0.001])
    np.testing.assert_allclose(SGD(0.1).step(gradient), [0.2, -0.0001])
    expected = gradient * np.sqrt(1e-6 / (0.05 * gradient**2 + 1e-6))
    np.testing.assert_allclose(Adadelta(1).step(gradient), expected)


def test_probabilities_survive_very_low_scores():
    logs = BanditLog([[[-800.0], [-801.0]]], [0], [1])
    learner = DPMRegressor(alpha=1, coef_init=[1]).fit(logs)
    np.testing.assert_allclose(learner.predict_proba(logs)[0], [0.731, 0.269], atol=5e-4)


def test_score_depends_on_the_picks_alone(task_log, policy):
    other = DPMRegressor(alpha=0.1, max_epochs=1).fit(task_log)
    other.coef_ = 7 * policy.coef_
    assert other.score(task_log) == policy.score(task_log)


def test_progress_is_shown_on_request(task_log, capsys):
    DPMRegressor(max_epochs=2, verbose=1).fit(task_log)
    assert "Learning" in capsys.readouterr().err


@pytest.mark.parametrize(
    "setting",
    [
        {"alpha": 0},
        {"eta": float("nan")},
        {"batch_size": 2.5},
        {"solver": "newton"},
        {"c": "best"},
        {"validation_fraction": 1},
        {"patience": -1},
        {"safe": "no"},
        {"n_jobs": 0},
        {"random_state": -1},
    ],
)
def test_a_bad_parameter_is_named(task_log, setting):
    with pytest.raises(InputError, match=f"^(The )?{next(iter(setting))} (of|cannot)"):
        DoublyControlledPolicy(**setting).fit(task_log)


def test_a_generator_serves_as_the_seed(task_log):
    first, second = (
        DPMRegressor(batch_size=200, max_epochs=2, random_state=np.random.default_rng(1)).fit(
            task_log
        )
        for _ in range(2)
    )
    assert np.array_equal(first.coef_, second.coef_)


def test_data_of_the_wrong_kind_is_explained(task, task_log):
    with pytest.raises(InputError, match="Expected a BanditLog"):
        DPMRegressor().fit(task.train)
    with pytest.raises(InputError, match="y must be None"):
        DPMRegressor().fit(task_log, task_log.reward)
    with pytest.raises(InputError, match="X_val must be a log, or lists with references"):
        DPMRegressor().fit(task_log, X_val=task_log.lists)


@pytest.mark.parametrize(
    ("method", "kind"), [("dc", DoublyControlledPolicy), ("dpm", DPMRegressor)]
)
def test_the_command_writes_the_estimators_weights(task_log, tmp_path, skcfl_command, method, kind):
    nbest, table, weights = (tmp_path / name for name in ("a.nbest", "a.csv", "w.json"))
    write_nbest(task_log.lists, nbest)
    write_log(task_log, table)
    result = skcfl_command("learn", nbest, table, "-o", weights, "--method", method)
    assert (result.exit_code, result.stdout) == (0, "")
    learner = kind(alpha=5).fit(read_log(table, read_nbest(nbest)))
    expected = dict(zip(learner.feature_names_in_, learner.coef_, strict=True))
    assert json.loads(weights.read_text()) == expected


def test_the_demo_ranks_the_logger_last_and_the_oracle_first(skcfl_command):
    output = skcfl_command("demo").stdout
    bleu = {line.split()[0]: float(line.split()[-1]) for line in output.splitlines()[-7:]}
    judge, learned = (
        int(re.search(f"{name} +(\\d+)%", output)[1]) for name in ("judge", "corrected")
    )
    assert "synthetic" in output and learned > judge
    assert bleu["Logger"] == min(bleu.values()) < bleu["DoublyControlledPolicy"] - 5 < bleu["Best"]


def test_a_log_of_texts_alone_gets_text_features():
    lists, liked = make_answers(600)
    shown, rows = np.arange(600) % 4, np.arange(600)
    logs = BanditLog(lists, shown, liked[rows, shown], np.full(600, 0.25))
    policy = DoublyControlledPolicy().fit(logs)
    assert liked[rows, policy.predict(lists)].mean() > liked.mean() + 0.1
