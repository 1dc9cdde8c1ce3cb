import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

from skcfl import InputError, NBest, PROTuner, TextFeatures
from skcfl.datasets import make_answers
from skcfl.evaluation import Sampler
from skcfl.features import recipe
from skcfl.features.computed import with_named_features
from skcfl.linear.names import weighted
from skcfl.linear.prepared import PreparedWeights
from skcfl.linear.scores import flat_scores

LISTS, LIKED = make_answers(120)
NAMES = TextFeatures(min_lists=2).fit_transform(LISTS).feature_names
WEIGHTS = dict(zip(NAMES, np.random.default_rng(0).normal(size=len(NAMES)).tolist(), strict=True))


def test_scores_equal_those_of_the_columns_whatever_the_lists_bring():
    weights = WEIGHTS | {"live:first": 0.5, "plugin.absent::0": 0}
    prepared = PreparedWeights(weights)
    for lists in LISTS, LISTS[[7, 3, 7]], with_named_features(LISTS[5:6], NAMES[::3]), LISTS[9:10]:
        np.testing.assert_allclose(prepared.scores(lists), flat_scores(*weighted(weights, lists)))


def test_equal_candidates_tie_exactly():
    texts = [" ".join(each) for each in LISTS.texts[:3]]
    lists = NBest(texts=[texts * 2], systems=[["large"] * 6], sources=LISTS.sources[:1])
    scores = PreparedWeights(WEIGHTS).scores(lists)
    assert scores[:3].tolist() == scores[3:].tolist()


def test_sparse_requests_may_each_have_other_columns():
    prepared, rows = PreparedWeights({"a": 1, "b": 2, "c": 4}), [sparse.eye_array(2)]
    assert prepared.scores(NBest(rows, feature_names=["c", "new"])).tolist() == [4, 0]
    assert prepared.scores(NBest(rows, feature_names=["b", "a"])).tolist() == [2, 1]
    with pytest.raises(InputError, match="do not match"):
        prepared.scores(NBest(rows, feature_names=["new", "newer"]))


@pytest.mark.parametrize("kind", ["weights", "learner", "pipeline"])
def test_a_sampler_reads_the_names_once_for_each_fit(kind, monkeypatch):
    tuner = PROTuner(random_state=0)
    model = make_pipeline(TextFeatures(), tuner) if kind == "pipeline" else tuner
    sampler, made = Sampler(WEIGHTS if kind == "weights" else model, epsilon=0), []
    for gains in LIKED, -LIKED:
        model.fit(LISTS, gains)
        best = sampler.sample(LISTS)[0]
        if kind != "weights":
            np.testing.assert_array_equal(best, model.predict(LISTS))
        with monkeypatch.context() as patch:
            patch.setattr(recipe.Recipe, "__init__", lambda self, names: made.append(names))
            assert [sampler.serve(LISTS[[at]])[0]["best"] for at in range(9)] == best[:9].tolist()
    assert not made


def test_threads_share_a_sampler_and_a_copy_serves_too():
    sampler = Sampler(WEIGHTS, alpha=1)
    requests = [with_named_features(LISTS[[at]], NAMES[: at % 3]) for at in range(60)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as threads:
            found = [each[0] for each in threads.map(sampler.predict_proba, requests)]
    finally:
        sys.setswitchinterval(interval)
    expected = pickle.loads(pickle.dumps(sampler)).predict_proba(LISTS[:60])
    np.testing.assert_allclose(found, list(expected))
