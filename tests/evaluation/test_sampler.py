import json

import numpy as np
import pytest
from scipy import sparse

from skcfl import BanditLog, InputError, NBest, evaluate, read_log
from skcfl.evaluation import Sampler


@pytest.mark.parametrize(
    ("scores", "options", "expected"),
    [
        ([0, -1], {"alpha": 2}, [0.881, 0.119]),
        ([-800, -801], {"alpha": 1}, [0.731, 0.269]),
        ([0, 3, 1, 2], {"epsilon": 0.2}, [0.05, 0.85, 0.05, 0.05]),
        ([0, 3], {"epsilon": 0}, [0, 1]),
        ([0, -1], {"alpha": 2, "epsilon": 0.5}, [0.690, 0.310]),
        ([3, 9], {"alpha": 1e308}, [0, 1]),
        ([7], {"alpha": 1, "epsilon": 0.3}, [1]),
    ],
)
def test_it_draws_with_the_propensity_that_it_logs(scores, options, expected):
    lists = NBest([np.reshape(scores, (-1, 1))])[np.zeros(20_000, int)]
    chosen, propensity = Sampler([1], random_state=0, **options).sample(lists)
    assert np.bincount(chosen) / 20_000 == pytest.approx(expected, abs=0.01)
    np.testing.assert_allclose(propensity, np.array(expected)[chosen], atol=5e-4)
    assert propensity.max() <= 1


def test_the_logger_has_weight_one_on_its_own_log(uniform_log):
    lists, sampler = uniform_log().lists, Sampler([1, 2], alpha=2, random_state=0)
    chosen, propensity = sampler.sample(lists)
    logs = BanditLog(lists, chosen, chosen % 2, propensity)
    for report in evaluate(sampler, logs), evaluate([1, 2], logs, mode="softmax", alpha=2):
        facts = report.diagnostics
        assert (facts.mean_weight, facts.max_weight) == pytest.approx((1, 1))
        assert (report.verdict, report.identified) == ("cannot tell", True)
    assert evaluate([1, 2], logs, reward_model=None).diagnostics.max_weight > 1


def test_a_seed_fixes_a_stream_that_runs_on(uniform_log, fixed):
    lists = uniform_log().lists
    first, twin = (Sampler(fixed().fit(lists), epsilon=0.5, random_state=3) for _ in range(2))
    draws = [first.sample(lists)[0].tolist() for _ in range(2)]
    assert draws == [twin.sample(lists)[0].tolist() for _ in range(2)]
    assert draws[0] != draws[1]


@pytest.mark.parametrize("options", [{}, {"alpha": -1}, {"epsilon": 1.5}, {"epsilon": "0.1"}])
def test_bad_options(options):
    with pytest.raises(InputError, match=r"alpha|epsilon"):
        Sampler([1], **options)


@pytest.mark.parametrize("options", [{"alpha": 2}, {"epsilon": 0.3}, {"alpha": 2, "epsilon": 0.3}])
def test_one_request_at_a_time_draws_as_a_batch_does(uniform_log, fixed, options):
    lists = uniform_log(40, feature_names=["a", "b"]).lists
    for policy in [1, 2], {"b": 2, "a": 1}, fixed([1, 2]).fit(lists):
        batch, single = (Sampler(policy, random_state=0, **options) for _ in range(2))
        requests = [[lists[i]] if type(policy) is list else lists[[i]] for i in range(40)]
        np.testing.assert_allclose(
            np.hstack([single.sample(x) for x in requests]), batch.sample(lists)
        )


def test_one_request_meets_a_new_fit_and_the_usual_checks(fixed):
    rows = np.eye(2)
    learner = fixed([1, 0]).fit([rows])
    sampler = Sampler(learner, epsilon=0)
    assert sampler.sample([rows])[0] == 0
    learner.set_params(weights=[0, 1]).fit([rows])
    assert sampler.sample([rows])[0] == 1
    for bad in rows * np.nan, np.eye(3), rows[:0]:
        with pytest.raises(InputError):
            sampler.sample([bad])


def test_thompson_shows_each_candidate_as_often_as_it_may_be_best(fixed):
    lists = NBest([[[1, 0], [0, 1], [0, 1], [-1, -1]]])
    learner = fixed().fit(lists)
    with pytest.raises(InputError, match="no coef_samples_"):
        Sampler(learner, thompson=True).sample(lists)
    learner.coef_samples_ = np.array([[2.0, -3]] * 3 + [[2, 13]])
    chances = Sampler(learner, thompson=True, epsilon=0.2).predict_proba(lists)[0]
    assert chances == pytest.approx(0.05 + 0.8 * np.array([0.75, 0.125, 0.125, 0]))


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_the_records_are_a_log(tmp_path, kind):
    sampler, path = Sampler({"lm": 1, "n": 0}, epsilon=0.5, random_state=0), tmp_path / "log.jsonl"
    records = []
    for number in range(30):
        request = NBest(
            [kind([[1.5, number], [2.0, 1.0]])],
            texts=[["=a", "b\n"]],
            systems=[["x", "y"]],
            sources=["q"],
            feature_names=["lm", "n"],
        )
        records += sampler.serve(request, user=f"u{number}")
        records[-1]["reward"] = number if number % 3 else None
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    logs, kept = read_log(path), [record for record in records if record["reward"]]
    assert (len(set(logs.groups)), len(logs.unrated)) == (20, 10)
    assert (logs.texts[0], logs.systems[0], logs.user[0]) == (["=a", "b\n"], ["x", "y"], "u1")
    assert logs.chosen.tolist() == [record["chosen"] for record in kept]
    assert logs.propensity.tolist() == [0.25 + 0.5 * record["chosen"] for record in kept]


def test_ids_that_it_makes_are_unique_and_given_ones_are_kept():
    sampler = Sampler({"text.system:a": 1}, epsilon=0.3)
    ids = [each["id"] for _ in range(3) for each in sampler.serve(NBest(systems=[["a", "b"]] * 2))]
    assert len(set(ids)) == 6
    assert sampler.serve(NBest(systems=[["a", "b"]], ids=[0]))[0]["id"] == 0


@pytest.mark.parametrize(
    ("name", "given", "live"),
    [
        ("live:pick", {"live": [1, 1]}, 1),
        ("live:score", {"model_score": [[0, 1, 0]] * 2}, 1),
        ("live:first", {}, 0),
        ("live:first", {"model_score": [[0, 1, 0]] * 2}, 0),
    ],
)
def test_it_logs_the_live_pick_and_its_own(name, given, live):
    lists = NBest(systems=[["a", "b", "c"], ["a", "b", "d"]], **given)
    records = Sampler({name: 1, "text.system:c": 2}, epsilon=1, random_state=0).serve(lists)
    assert [(each["live"], each["best"]) for each in records] == [(live, 2), (live, live)]


@pytest.mark.parametrize("name", ["live:pick", "live:score"])
def test_lists_that_lack_the_live_system_are_refused(name):
    with pytest.raises(InputError, match="corrects the live system"):
        Sampler({name: 1, "x0": 1}, epsilon=0.1).sample([np.eye(2)[:, :1]])


def test_a_deterministic_log_shows_a_policy_the_live_pick(deterministic_log):
    assert evaluate({"live:pick": 1}, deterministic_log).diagnostics.changed == 0
