"""What `evaluate` takes, and what it hands back."""

import dataclasses
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcfl import BanditLog, InputError, NBest, PerCandidate, evaluate
from skcfl.evaluation import LogScorer
from skcfl.evaluation.rows import same_as_shown, total_lengths


def test_weights_estimators_pipelines_and_searches_agree(uniform_log, fixed):
    logs = uniform_log(feature_names=["good", "noise"])
    policies = [
        {"noise": 0, "good": 2},
        fixed([1, 0]).fit(logs),
        make_pipeline(PerCandidate(StandardScaler()), fixed([1, 0])).fit(logs),
        GridSearchCV(fixed(), {"weights": [[-1, 0], [1, 0]]}, scoring=LogScorer(Ridge())).fit(logs),
    ]
    expected = evaluate([1, 0], logs, reward_model=Ridge())
    for policy in policies:
        assert evaluate(policy, logs, reward_model=Ridge()) == expected


def test_greedy_and_softmax_are_told_apart(uniform_log, fixed):
    logs = uniform_log()
    probabilities = special.softmax(2 * np.array(list(logs))[:, :, 0], axis=1)
    estimator = fixed([2, 0]).fit(logs)
    estimator.predict_proba = lambda lists: probabilities
    reports = [
        evaluate(probabilities, logs, reward_model=None),
        evaluate([1, 0], logs, mode="softmax", alpha=2, reward_model=None),
        evaluate(estimator, logs, mode="softmax", alpha=1, reward_model=None),
        evaluate(estimator, logs, mode="softmax", reward_model=None),
    ]
    greedy = evaluate(estimator, logs, reward_model=None)
    assert [report.policy for report in [greedy, *reports[:2]]] == ["greedy", "given", "softmax"]
    assert [each.value.value for each in reports] == pytest.approx([reports[0].value.value] * 4)
    assert greedy.value.low > reports[0].value.high
    assert "logger, as it sampled" in greedy.details()


def test_sparse_lists_give_the_dense_report(uniform_log):
    logs = uniform_log(60, texts=[["same"] * 4] * 60)
    lists = NBest([sparse.csr_array(each) for each in logs], texts=logs.texts)
    twin = BanditLog(lists, logs.chosen, logs.reward, logs.propensity)
    assert evaluate([1, 0], twin, reward_model=None) == evaluate([1, 0], logs, reward_model=None)


def test_the_report_is_frozen_and_is_its_json(uniform_log):
    report = evaluate([1, 0], uniform_log(), reward_model=None)
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.verdict = "worse"
    fields = json.loads(report.to_json())
    assert list(fields) == [field.name for field in dataclasses.fields(report)]
    assert fields["difference"] == vars(report.difference)
    assert pickle.loads(pickle.dumps(report)) == report
    assert str(report).startswith("Verdict: better.")


def test_the_seed_fixes_the_report(uniform_log):
    logs = uniform_log()
    first, again, other = (evaluate([1, 0], logs, random_state=seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    st.lists(
        st.tuples(
            st.integers(0, 1),
            st.sampled_from([0, 1, -3, 1e9]),
            st.sampled_from([1, 0.5, 1e-30]),
            st.sampled_from([0, 1, 0.3, 1e-200, 1e-90]),
        ),
        min_size=1,
        max_size=6,
    )
)
def test_any_tiny_log_gives_a_finite_report_and_no_verdict(rows):
    chosen, reward, propensity, first = zip(*rows, strict=True)
    logs = BanditLog(np.zeros((len(rows), 2, 1)), chosen, reward, propensity)
    report = evaluate([[each, 1 - each] for each in first], logs, reward_model=None)
    assert json.loads(report.to_json())["verdict"] == "cannot tell"
    assert report.difference.low <= report.difference.high
    assert "nan" not in str(report)


@given(st.lists(st.lists(st.text("aä語", max_size=2), min_size=1, max_size=4), min_size=1))
def test_text_kernels_equal_their_plain_twins(texts):
    chosen = [len(each) // 2 for each in texts]
    lists = NBest([np.zeros((len(each), 1)) for each in texts], texts=texts)
    logs = BanditLog(lists, chosen, [0] * len(texts))
    shown = logs.texts_at(chosen)
    same = [text == mine for each, mine in zip(texts, shown, strict=True) for text in each]
    lengths = [len(text) for each in texts for text in each]
    mass = np.arange(len(same)) % 3.0
    assert same_as_shown(logs).tolist() == same
    assert total_lengths(logs, mass) == (mass @ lengths, sum(map(len, shown)))


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ([1, 0, 0], {}, "3 weights for 2 features"),
        ("weights.json", {}, "read_weights"),
        (None, {}, "fitted estimator or weights"),
        (Ridge, {}, r"write Ridge\(\).fit"),
        ([[0.5, 0.5, 0.5, 0]] * 5, {}, "list 0: .*sum is 1.5"),
        ([[1.5, -0.5, 0, 0]] * 5, {}, "least is -0.5"),
        ([[1, 0, 0, 0]] * 4, {}, "4 entries for 5 lists"),
        ([1, 0], {"mode": "softmax"}, "needs alpha"),
        ([1, 0], {"alpha": 2}, "mode='softmax'"),
        ([1, 0], {"mode": "best"}, "mode must be"),
        ([1, 0], {"estimator": "switch"}, "choose from ips"),
        ([1, 0], {"clip": 0}, "clip must be"),
        ([1, 0], {"shrinkage": float("nan")}, "shrinkage must be"),
        ([1, 0], {"clip": 2, "shrinkage": 2}, "not both"),
        ([1, 0], {"confidence": 95}, "confidence must"),
        ([1, 0], {"random_state": -1}, "random_state must"),
        ([1, 0], {"reward_model": [[0, 1]] * 5}, "4 candidates but 2 values of predicted"),
    ],
)
def test_bad_arguments(uniform_log, policy, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(policy, uniform_log(5), **{"reward_model": None, **options})


@pytest.mark.parametrize("table", [pd.DataFrame, lambda rows: pd.Series(list(rows))])
def test_probabilities_and_predictions_may_be_pandas_rows(uniform_log, table):
    logs = uniform_log()
    rows = np.random.default_rng(0).dirichlet(np.ones(4), len(logs))
    expected = evaluate(rows, logs, reward_model=rows)
    assert evaluate(table(rows), logs, reward_model=table(rows)) == expected


def test_a_seed_may_be_a_64_bit_hash(uniform_log):
    assert evaluate([1, 0], uniform_log(), random_state=2**63).verdict == "better"


def test_it_needs_a_log_and_a_fitted_estimator(uniform_log, fixed):
    with pytest.raises(InputError, match="Expected a BanditLog"):
        evaluate([1, 0], uniform_log().lists)
    with pytest.raises(NotFittedError):
        evaluate(fixed(), uniform_log(), reward_model=None)
