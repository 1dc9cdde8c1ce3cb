"""What holds for all three tuners."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from skcfl import (
    BanditLog,
    InputError,
    MERTLineSearch,
    MIRATuner,
    NBest,
    NoImprovementWarning,
    PROTuner,
    SkcflWarning,
    with_references,
)


@pytest.fixture(autouse=True)
def no_unexpected_warning():
    with warnings.catch_warnings(action="error"):
        yield


@pytest.fixture
def any_outcome(no_unexpected_warning):
    warnings.simplefilter("ignore", SkcflWarning)


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def mean_gain(task, weights):
    picks = (task.features @ weights).argmax(axis=1)
    return task.gains[np.arange(len(picks)), picks].mean()


class WrongWords:
    """A plugin's error rate from 0 to 1, with no sentence formula, that takes only tables."""

    greater_is_better, signature = False, "wrong-words"

    def statistics(self, candidates, references):
        return np.array([[text.count("uh"), 9] for texts in candidates for text in texts])

    def score(self, statistics):
        return statistics[:, 0] / statistics[:, 1]


def test_the_true_weights_are_found_at_the_size_of_the_start(tuner, task):
    model = tuner(coef_init=50 * task.start).fit(task.features, task.gains)
    assert cosine(model.coef_, task.truth) > 0.98
    assert np.linalg.norm(model.coef_) == pytest.approx(100, rel=0.05)
    assert model.coef_init_.tolist() == [50] * 4


@pytest.mark.usefixtures("any_outcome")
def test_the_slides_example_ends_at_the_best_picks(tuner):
    lists = [[[2, 4], [3, 8], [6, 1]], [[-3, -3], [1, -5], [-5, -3]]]
    gains = [[0.28, 0.42, 0.12], [0.15, 0.18, 0.34]]
    for start in ([-2, 1], [1, -1]):
        assert tuner(coef_init=start).fit(lists, gains).score(lists, gains) == pytest.approx(0.38)


@pytest.mark.parametrize("metric", ["bleu", "chrf", "ter", "wer", WrongWords()])
def test_any_metric_is_improved_in_its_own_direction(tuner, spoken, metric):
    weights = tuner(coef_init={"noise": 1, "lm": 0}).fit(spoken(metric)).coef_
    assert weights[1] > 2 * abs(weights[0])


def test_gains_take_the_place_of_references(tuner, spoken):
    lists = spoken()
    weights = tuner(coef_init=[0, 1]).fit(lists, [rows[:, 0] for rows in lists]).coef_
    assert weights[0] > 5 * abs(weights[1])


def test_units_and_offsets_change_nothing(tuner, task):
    units = np.array([2.0**-30, 1, 2.0**40, 2.0**7])
    plain = tuner(coef_init=task.start).fit(task.features, task.gains)
    for gain_unit in (2.0**-40, 2.0**30):
        scaled = tuner(coef_init=task.start / units)
        scaled.fit(task.features * units, task.gains * gain_unit)
        np.testing.assert_allclose(scaled.coef_ * units, plain.coef_, rtol=1e-6)
    shifted = tuner(coef_init=task.start).fit(task.features + 1e7, task.gains - 1e5)
    assert cosine(shifted.coef_, plain.coef_) > 0.99


@pytest.mark.parametrize("layout", [sparse.csr_array, np.float32])
def test_other_storage_learns_as_well(tuner, task, layout):
    model = tuner(coef_init=task.start).fit([layout(rows) for rows in task.features], task.gains)
    assert cosine(model.coef_, task.truth) > 0.98


@pytest.mark.parametrize("floor", [-1e4, -1e9, -3.4e38])
def test_a_floored_feature_value_does_not_hide_the_feature(tuner, task, floor):
    task.features[[3, 70], [0, 5], 0] = floor
    task.gains[[3, 70], [0, 5]] = -10
    assert (
        cosine(tuner(coef_init=task.start).fit(task.features, task.gains).coef_, task.truth) > 0.97
    )


def test_values_too_large_to_compute_with_are_refused(tuner, task):
    task.features[3, 0, 2] = np.finfo(float).min
    with pytest.raises(InputError, match="x2"):
        tuner(coef_init=task.start).fit(task.features, task.gains)


def test_a_view_is_tuned_on_its_own_lists_alone(tuner, task):
    chosen = [5, 5, *range(100, 40, -1)]
    view = tuner(coef_init=task.start).fit(NBest(task.features)[chosen], task.gains[chosen])
    copy = tuner(coef_init=task.start).fit(task.features[chosen], task.gains[chosen])
    assert view.coef_.tolist() == copy.coef_.tolist()


def test_the_seed_decides_the_result_and_threads_do_not(tuner):
    random = np.random.default_rng(0)
    features, gains = random.normal(size=(40, 900, 6)), random.normal(size=(40, 900))
    gains += features[..., 0]

    def outcome(seed, jobs):
        model = tuner(coef_init=[0, 1, 1, 1, 1, 1], random_state=seed, n_jobs=jobs)
        model.fit(features, gains)
        # Two seeds of MERT may find the same peak, by different ways.
        way = model.history_["reached"] if tuner is MERTLineSearch else []
        return [*model.coef_, *way]

    assert outcome(3, 1) == outcome(3, 2) != outcome(4, 1)


def test_a_constant_feature_keeps_its_weight_and_is_reported(tuner, task):
    level = np.broadcast_to(np.arange(150)[:, None, None] * 0.1, (150, 12, 1))
    lists = NBest(np.dstack([task.features, level]), feature_names=[*"abcd", "level"])
    model = tuner(coef_init=[1, 1, 1, 1, 1e9]).fit(lists, task.gains)
    assert model.coef_[4] == 1e9
    assert model.constant_features_.tolist() == ["level"]
    assert np.linalg.norm(model.coef_[:4]) == pytest.approx(2, rel=0.05)
    assert cosine(model.coef_[:4], task.truth) > 0.98


@pytest.mark.parametrize("start", [None, [1, 2]])
@pytest.mark.parametrize(
    ("lists", "gains"),
    [
        (np.zeros((5, 3, 2)), np.arange(15).reshape(5, 3)),
        ([sparse.csr_array((3, 2))] * 5, np.arange(15).reshape(5, 3)),
        (np.arange(10).reshape(5, 1, 2), np.arange(5).reshape(5, 1)),
        (np.arange(30).reshape(5, 3, 2), np.ones((5, 3))),
    ],
)
def test_nothing_to_learn(tuner, lists, gains, start):
    with pytest.warns(NoImprovementWarning, match="nothing to learn"):
        model = tuner(coef_init=start).fit(lists, gains)
    assert np.isfinite(model.coef_).all()
    assert model.coef_.tolist() == model.coef_init_.tolist()


@pytest.mark.usefixtures("any_outcome")
@pytest.mark.parametrize("start", [None, "zeros", "ones"])
@pytest.mark.parametrize("width", [1, 2, 6])
def test_no_tuner_wins_by_ties_when_the_best_comes_first(tuner, start, width):
    features = np.random.default_rng(0).normal(size=(200, 8, width))
    gains = np.tile([1.0, *[0] * 7], (200, 1))
    model = tuner(coef_init=start and getattr(np, start)(width)).fit(features, gains)
    assert model.score(features, gains) < 0.35
    assert model.score(features[:, ::-1], gains[:, ::-1]) == model.score(features, gains)


def test_a_start_of_zeros_is_left(tuner):
    features = np.random.default_rng(0).normal(size=(50, 4, 2))
    assert tuner(coef_init=[0, 0]).fit(features, np.tile([1.0, 0, 0, 0], (50, 1))).coef_.any()


def test_a_subclass_with_a_parameter_of_its_own_fits(tuner, task):
    class Scaled(tuner):
        def __init__(self, *, scale=1, coef_init=None):
            super().__init__(coef_init=coef_init)
            self.scale = scale

        def fit(self, X, y=None):
            super().fit(X, y).coef_ *= self.scale
            return self

    scaled = clone(Scaled(scale=2, coef_init=task.start)).fit(task.features, task.gains)
    plain = tuner(coef_init=task.start).fit(task.features, task.gains)
    assert scaled.coef_.tolist() == (2 * plain.coef_).tolist()


@pytest.mark.parametrize("seed", range(5))
def test_no_result_is_worse_than_the_start(tuner, seed):
    random = np.random.default_rng(seed)
    features, gains = random.normal(size=(8, 5, 3)).round(1), random.random((8, 5))
    with warnings.catch_warnings(action="ignore", category=SkcflWarning):
        start = MERTLineSearch(random_state=99, n_restarts=1).fit(features, gains)
        model = tuner(coef_init=start.coef_).fit(features, gains)
    assert model.score(features, gains) >= start.score(features, gains)


def test_a_start_that_gains_from_some_ties_is_not_undercut(tuner):
    features = np.random.default_rng(0).normal(size=(50, 4, 2))
    features[..., 0] = [1, 1, 1, 0]
    with pytest.warns(NoImprovementWarning):
        model = tuner(coef_init=[1, 0]).fit(features, np.tile([1.0, 0, 0, 0], (50, 1)))
    assert model.coef_.tolist() == [1, 0]


@pytest.mark.parametrize("learner", [PROTuner(interpolation=1), MIRATuner(C=10, n_epochs=1)])
def test_a_worse_result_is_refused_or_else_announced(learner, task):
    start = MERTLineSearch().fit(task.features, task.gains).coef_
    with pytest.warns(NoImprovementWarning, match="worse than the start's.*start is kept"):
        learner.set_params(coef_init=start, safe=True).fit(task.features, task.gains)
    assert learner.coef_.tolist() == start.tolist()
    with pytest.warns(NoImprovementWarning, match="anyway, because safe=False"):
        learner.set_params(safe=False).fit(task.features, task.gains)
    assert mean_gain(task, learner.coef_) < mean_gain(task, start)


def test_an_empty_reference_leaves_gains_finite(tuner):
    lists = NBest([[[1.0], [0.0]], [[0.5], [0.0]]], texts=[["uh", ""], ["a c", "a b"]])
    lists = with_references(lists, ["", "a b"], "wer")
    model = tuner(coef_init=[1]).fit(lists)
    assert model.coef_ == pytest.approx([-1])
    assert model.score(lists) == 0


def test_columns_are_matched_by_name(tuner, task):
    lists = NBest(task.features, feature_names=list("abcd"))
    model = tuner(coef_init=dict(zip("dcba", [4, 3, 2, 1], strict=True))).fit(lists, task.gains)
    assert model.coef_init_.tolist() == [1, 2, 3, 4]
    reordered = NBest(task.features[..., ::-1], feature_names=list("dcba"))
    assert model.predict(reordered).tolist() == model.predict(lists).tolist()


def test_bad_data_is_explained(tuner, task):
    with pytest.raises(InputError, match="references"):
        tuner().fit(task.features)
    with pytest.raises(InputError, match="DoublyControlledPolicy"):
        tuner().fit(BanditLog(task.features, [0] * 150, [1] * 150))
    with pytest.raises(InputError, match="1800 entries for 150 lists"):
        tuner().fit(task.features, task.gains.ravel())
    with pytest.raises(InputError, match=r"tm has 2 value\(s\) in the lists but 1 weight"):
        lists = NBest(task.features[..., :2], feature_names=["tm_0", "tm_1"])
        tuner(coef_init={"tm": 1}).fit(lists, task.gains)
    task.gains[7, 2] = np.nan
    with pytest.raises(InputError, match="list 7, candidate 2: y is nan"):
        tuner().fit(task.features, task.gains)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (MERTLineSearch, "n_restarts", -1),
        (MERTLineSearch, "max_iter", 2.5),
        (MERTLineSearch, "directions", "axes"),
        (MERTLineSearch, "directions", []),
        (MERTLineSearch, "anneal", "no"),
        (MERTLineSearch, "n_jobs", 0),
        (MERTLineSearch, "random_state", "seed"),
        (PROTuner, "n_draws", 0),
        (PROTuner, "min_gap", -1),
        (PROTuner, "n_pairs", True),
        (PROTuner, "classifier", "svm"),
        (PROTuner, "interpolation", 0),
        (PROTuner, "max_length_gap", np.nan),
        (MIRATuner, "C", 0),
        (MIRATuner, "decay", 1.5),
        (MIRATuner, "n_epochs", 0),
    ],
)
def test_a_bad_parameter_is_named_at_fit(kind, name, value, task):
    learner = kind(**{name: value})
    with pytest.raises(InputError, match=name):
        learner.fit(task.features, task.gains)


def test_progress_goes_to_standard_error_on_request(tuner, task, capsys):
    tuner().fit(task.features, task.gains)
    assert capsys.readouterr() == ("", "")
    tuner(verbose=1).fit(task.features, task.gains)
    out, err = capsys.readouterr()
    assert not out
    assert tuner.__name__ in err


def test_weights_that_lose_to_totals_which_they_cannot_reproduce_are_refused():
    rng = np.random.default_rng(0)
    features, hidden = rng.normal(size=(100, 4, 2)), rng.normal(size=(100, 4))
    lists, gains = NBest(features, model_score=hidden), hidden + 0.3 * features[..., 0]
    with pytest.raises(InputError, match=r"worse than .* picking by the lists' totals.*--init"):
        PROTuner().fit(lists, gains)
    assert PROTuner(coef_init=[0, 1]).fit(lists, gains).coef_[0] > 0
    assert PROTuner().fit(lists, features[..., 0]).coef_[0] > 0
