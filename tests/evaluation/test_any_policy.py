"""Models over candidates' rows, functions and text weights serve wherever a policy does."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from skcfl import BanditLog, InputError, NBest, evaluate
from skcfl.evaluation import LogScorer, Sampler

ROWS = np.random.default_rng(1).random((400, 2))
GOOD, STARS = ROWS[:, 0], (5 * ROWS[:, 0]).astype(int)


class OnRows(BaseEstimator):
    def predict(self, rows):
        return rows[:, 0]


class ScoresRows(BaseEstimator):
    def decision_function(self, rows):
        return rows @ np.array([1, 0])


class OnLists:
    def predict(self, lists):
        return [each[:, 0].argmax() for each in lists]


class ScoresLists:
    def decision_function(self, lists):
        return [each[:, 0] for each in lists]


def trees(kind, *target, **options):
    lightgbm = pytest.importorskip("lightgbm")
    return getattr(lightgbm, kind)(n_estimators=20, verbose=-1, n_jobs=1).fit(*target, **options)


POLICIES = {
    "function": lambda: lambda features: features[:, 0],
    "regressor": lambda: Ridge().fit(ROWS, GOOD),
    "search": lambda: GridSearchCV(Ridge(), {"alpha": [1, 2]}).fit(ROWS, GOOD),
    "binary": lambda: LinearSVC().fit(ROWS, GOOD > 0.5),
    "probabilities": lambda: GaussianNB().fit(ROWS, GOOD > 0.5),
    "stars": lambda: LogisticRegression().fit(ROWS, STARS),
    "boosted": lambda: trees("LGBMRegressor", ROWS, GOOD),
    "boosted stars": lambda: trees("LGBMClassifier", ROWS, STARS),
    "ranker": lambda: trees("LGBMRanker", ROWS, STARS, group=[10] * 40),
    "booster": lambda: trees("LGBMRegressor", ROWS, GOOD).booster_,
    "booster of classes": lambda: trees("LGBMClassifier", ROWS, STARS).booster_,
} | {kind.__name__: kind for kind in (OnRows, ScoresRows, OnLists, ScoresLists)}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", POLICIES)
def test_it_is_judged_scored_and_sampled(uniform_log, kind):
    logs, policy = uniform_log(300), POLICIES[kind]()
    picks, _ = Sampler(policy, epsilon=0).sample(logs)
    assert np.array(list(logs))[np.arange(300), picks, 0].mean() > 0.75
    report = evaluate(policy, logs, reward_model=Ridge())
    assert report.verdict == "better"
    assert report.value == evaluate(np.eye(4)[picks], logs, reward_model=Ridge()).value
    assert LogScorer(Ridge())(policy, logs) == pytest.approx(report.estimates["plain-dr"].value)


@pytest.mark.parametrize("kind", ["OnRows", "ScoresRows", "OnLists", "ScoresLists"])
def test_any_class_may_meet_lists_of_several_sizes(kind):
    assert Sampler(POLICIES[kind](), epsilon=0).sample([np.eye(2), [[0, 1]] * 2 + [[1, 0]]])[
        0
    ].tolist() == [0, 2]


def test_a_softmax_is_of_the_scores(uniform_log):
    logs = uniform_log(50)
    found, expected = (Sampler(each, alpha=3).predict_proba(logs) for each in (OnRows(), [1, 0]))
    np.testing.assert_allclose(np.vstack(found), np.vstack(expected))
    with pytest.raises(InputError, match="needs alpha"):
        evaluate(POLICIES["stars"](), logs, mode="softmax", reward_model=None)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["pipeline", "trees", "booster"])
def test_a_model_fitted_on_a_frame_finds_its_columns_by_name(uniform_log, kind):
    frame = pd.DataFrame(ROWS[:, ::-1], columns=["noise", "how good"])
    if kind == "pipeline":
        picker = make_column_transformer(("passthrough", ["how good"]))
        model = make_pipeline(picker, Ridge()).fit(frame, GOOD)
    else:
        model = trees("LGBMRegressor", frame, GOOD)
        model = model.booster_ if kind == "booster" else model
    logs = uniform_log(300, feature_names=["how good", "noise"])
    assert evaluate(model, logs, reward_model=None).difference.low > 0.15
    with pytest.raises(InputError, match=r"that the lists lack: how.good"):
        evaluate(model, uniform_log(9, feature_names=["other", "noise"]), reward_model=None)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda: Ridge().fit(ROWS[:, :1], GOOD), "2 features, but Ridge was fitted on 1"),
        (lambda: GaussianNB().fit(ROWS, np.where(GOOD > 0.5, "correct", "wrong")), "are words"),
        (lambda: lambda features: features[0], "4 candidates but 2 values"),
        (lambda: lambda features: features[:, 0] * np.nan, "list 0"),
    ],
)
def test_a_policy_that_cannot_rank_says_why(uniform_log, policy, message):
    with pytest.raises(InputError, match=message):
        evaluate(policy(), uniform_log(9), reward_model=None)


def test_weights_may_name_computed_features():
    lists = NBest(texts=[["no", "yes indeed"]] * 80, systems=[["a", "b"]] * 80)
    logs = BanditLog(lists, np.arange(80) % 2, np.arange(80) % 2, [0.5] * 80)
    ours, theirs = {"text.system:b": 1.0}, {"text.word:no": 1.0}
    report = evaluate(ours, logs, baseline=theirs)
    assert (report.verdict, report.difference.value) == ("better", pytest.approx(1, abs=0.01))
    assert LogScorer()(ours, logs) == pytest.approx(1, abs=0.01)
    assert Sampler(ours, epsilon=0).sample(lists[:1])[0].tolist() == [1]
