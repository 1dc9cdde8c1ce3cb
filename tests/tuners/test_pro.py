import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import RidgeClassifier, SGDClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from skcfl import InputError, MIRATuner, NBest, PROTuner, SkcflWarning
from skcfl.data.kernels import offsets_of
from skcfl.data.pairs import Pairs
from skcfl.io import read_pairs
from skcfl.tuners.pairs import DEFAULT_C, sample_pairs


@pytest.mark.parametrize("seed", range(12))
def test_the_sampler_equals_its_plain_twin(seed):
    random = np.random.default_rng(seed)
    sizes = [1, *random.integers(1, 12, 7)]
    offsets, n_draws = offsets_of(sizes), random.integers(1, 90, 8)
    gains, lengths = random.integers(0, 6, (2, offsets[-1])) / 4
    limits, min_gap, n_pairs = random.random(8) * 2, [0, 0.25, 0.6][seed % 3], 1 + seed**2
    draws, expected = np.random.default_rng(0).random((2, 8, n_draws.max())), []
    for i, size in enumerate(sizes):
        drawn = offsets[i] + (draws[:, i, : n_draws[i]].T * size).astype(int)
        gaps = [abs(gains[a] - gains[b]) for a, b in drawn if np.ptp(lengths[[a, b]]) <= limits[i]]
        expected += [(i, gap) for gap in sorted(gaps)[-n_pairs:] if gap and gap >= min_gap]
    arguments = gains, offsets, n_draws, min_gap, n_pairs, np.random.default_rng(0)
    better, worse = sample_pairs(*arguments, (lengths, limits)).T
    owners = offsets.searchsorted(better, "right") - 1
    assert sorted(zip(owners, gains[better] - gains[worse], strict=True)) == expected
    assert (owners == offsets.searchsorted(worse, "right") - 1).all()


def test_the_three_constants(task):
    def n_pairs(**options):
        return PROTuner(**options).fit(task.features, task.gains).n_pairs_

    assert n_pairs(n_draws=5000, min_gap=0.05, n_pairs=7) == 7 * 150
    assert 2 * 150 < n_pairs(n_draws=3, min_gap=0) <= 3 * 150
    with pytest.raises(InputError, match="Lower min_gap"):
        n_pairs(min_gap=1000)


def test_the_default_is_logistic_regression_on_pairs_both_ways_round(task):
    options = {"interpolation": 1, "coef_init": task.start}
    logistic = SGDClassifier("log_loss", alpha=1 / (DEFAULT_C * 150 * 50), tol=None, max_iter=100)
    both_ways = PROTuner(classifier=logistic, **options)
    np.testing.assert_allclose(
        PROTuner(**options).fit(task.features, task.gains).coef_,
        both_ways.fit(task.features, task.gains).coef_,
        atol=0.01,
    )


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "classifier", [LinearSVC(C=0.01), SGDClassifier(alpha=0.1), RidgeClassifier()]
)
def test_any_linear_classifier_serves_and_is_left_untouched(task, classifier, layout):
    model = PROTuner(classifier=classifier, coef_init=task.start)
    lists = [layout(rows) for rows in task.features]
    weights = model.fit(lists, task.gains).coef_
    np.testing.assert_allclose(weights, 0.8 * task.truth, atol=0.25)
    assert model.fit(lists, task.gains).coef_.tolist() == weights.tolist()
    assert classifier.fit_intercept
    assert not hasattr(classifier, "coef_")


def test_a_classifier_that_is_not_linear_is_refused(task):
    with pytest.raises(InputError, match=r"linear.*DecisionTreeClassifier"):
        PROTuner(classifier=DecisionTreeClassifier(max_depth=1)).fit(task.features, task.gains)


def test_interpolation_mixes_with_the_start(task):
    learned, mixed = (
        PROTuner(interpolation=share, coef_init=task.start).fit(task.features, task.gains).coef_
        for share in (1, 0.1)
    )
    ratios = mixed / (0.1 * learned + 0.9 * task.start)
    np.testing.assert_allclose(ratios, ratios[0])


def test_automatic_interpolation_is_no_worse_than_any_share(task):
    def score(share):
        model = PROTuner(interpolation=share, coef_init=task.start)
        return model.fit(task.features, task.gains).score(task.features, task.gains)

    assert score("auto") >= max(map(score, [0.5, 0.9, 0.97, 1]))


def test_the_length_filter_drops_pairs_with_a_far_longer_candidate():
    features = [[[0.0], [1.0], *[[0.5]] * 17, [-5.0]]]
    gains = [[0, 0.2, *[0.1] * 17, 1]]
    lists = NBest(features, texts=[["a b"] * 19 + ["a " * 30]])
    options = {"interpolation": 1, "min_gap": 0, "safe": False, "coef_init": [1]}
    assert PROTuner(**options).fit(lists, gains).coef_[0] < 0
    with pytest.warns(SkcflWarning, match="worse"):
        filtered = PROTuner(max_length_gap=2, **options).set_params(coef_init=[-1])
        assert filtered.fit(lists, gains).coef_[0] > 0
    with pytest.raises(InputError, match="no text"):
        PROTuner(max_length_gap=2).fit(features, gains)


@pytest.mark.parametrize("kind", [PROTuner, MIRATuner])
def test_sparse_features_by_the_hundred_thousand_stay_sparse(kind):
    random = np.random.default_rng(0)
    n_rows, width = 4000, 100_000
    columns = np.column_stack([random.integers(0, 20, n_rows), random.integers(20, width, n_rows)])
    matrix = sparse.csr_array(
        (np.ones(2 * n_rows), columns.ravel(), np.arange(n_rows + 1) * 2), (n_rows, width)
    )
    lists = NBest([matrix[row : row + 10] for row in range(0, n_rows, 10)])
    gains = columns[:, 0].reshape(-1, 10)
    model = kind(coef_init=np.zeros(width)).fit(lists[:5], gains[:5])  # compiles, untraced
    tracemalloc.start()
    model.fit(lists, gains)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n_rows * width / 4
    assert np.corrcoef(model.coef_[:20], np.arange(20))[0, 1] > 0.8


def test_given_pairs_count_once_each_and_ties_not_at_all(task):
    lists = NBest(task.features)[np.repeat(np.arange(150), 4)]
    first, gains = np.tile([0, 1, 2, 3], 150), np.repeat(task.gains, 4, axis=0)
    sides = np.array([first, first + 4])
    wins = gains[np.arange(600), sides].argmax(axis=0) == 0
    pairs = Pairs(lists, *np.where(wins, sides, sides[::-1]), tied=first == 3)
    model = PROTuner().fit(pairs)
    assert model.n_pairs_ == 450
    assert not model.coef_init_.any()
    assert np.corrcoef(model.coef_, task.truth)[0, 1] > 0.99
    with pytest.raises(InputError, match="Every pair is a tie"):
        PROTuner().fit(pairs[first == 3])


def test_pairs_of_texts_teach_which_words_are_liked():
    rows = [
        {"prompt": f"q{n}", "chosen": f"here is w{n % 7}", "rejected": f"nope is w{n % 5}"}
        for n in range(30)
    ]
    model = PROTuner().fit(read_pairs(rows))
    weights = dict(zip(model.feature_names_in_, model.coef_, strict=True))
    assert weights["text.word:here"] > 0 > weights["text.word:nope"]
    assert model.predict(NBest(texts=[["nope", "here"]], sources=["q"])).tolist() == [1]
    assert model.score(read_pairs(rows)) == 1
