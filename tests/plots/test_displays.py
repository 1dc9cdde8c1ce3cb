import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import pyplot
from pytest import approx
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcfl import (
    BanditLog,
    DPMRegressor,
    InputError,
    MIRATuner,
    NBest,
    PerCandidate,
    PROTuner,
    evaluate,
    with_references,
)
from skcfl.cli.plotting import check_plot_path, save_fit_plot, save_report_plot
from skcfl.metrics import corpus_score
from skcfl.plots import EstimatesDisplay, HistoryDisplay, MetricCurveDisplay, WeightsDisplay

NAMES = ["$\\broken{$", "<b>--&\x07", "_" + "long" * 60]


@pytest.fixture(scope="module")
def lists():
    features = np.random.default_rng(0).normal(size=(80, 4, 3))
    errors = np.digitize(-features.sum(axis=2), [-1, 0, 1])
    texts = [[" ".join("x" * n + "abcd"[n:]) for n in row] for row in errors]
    lists = NBest(features, texts=texts, model_score=features[..., 0], feature_names=NAMES)
    return with_references(lists, ["a b c d"] * 80, "wer")


@pytest.fixture(scope="module")
def logs(lists):
    chosen = np.random.default_rng(1).integers(4, size=len(lists))
    reward = [4 - text.count("x") for text in lists.texts_at(chosen)]
    return BanditLog(lists, chosen, reward, np.full(len(lists), 0.25))


@pytest.fixture(scope="module")
def tuner(lists):
    return MIRATuner(random_state=0).fit(lists)


def bar_lengths(display):
    return np.array([[bar.get_width() for bar in bars] for bars in display.ax_.containers])


def test_the_scale_of_a_weight_vector_does_not_show():
    display = WeightsDisplay(["a", "b"], [3, 4], [3000, 4000]).plot()
    assert bar_lengths(display) == approx(np.array([[0.8, 0.6], [0.8, 0.6]]))
    assert bar_lengths(WeightsDisplay(["a"], [0], [2]).plot()).tolist() == [[0], [1]]


def test_a_features_unit_does_not_show(lists):
    rescaled = NBest([rows * [1, 1000, 1] for rows in lists], texts=lists.texts)
    rescaled = with_references(rescaled, ["a b c d"] * 80, "wer")
    plain, other = (
        WeightsDisplay.from_estimator(MIRATuner(coef_init=[1, 0, 0], random_state=0).fit(X), X)
        for X in (lists, rescaled)
    )
    assert bar_lengths(other) == approx(bar_lengths(plain), abs=1e-3)


def test_of_thousands_the_largest_changes_are_drawn():
    before, after = np.ones((2, 5000))
    after[[7, 4321]] = 3, -4
    display = WeightsDisplay([f"f{n}" for n in range(5000)], before, after).plot(max_features=2)
    assert display.features_ == ["f4321", "f7"]
    assert "5,000" in display.ax_.get_ylabel()


def test_the_curve_is_the_corpus_metric(lists, tuner):
    curve = MetricCurveDisplay.from_estimator(tuner, lists, NAMES[1])
    features = np.array(list(lists))
    assert len(curve.values) > 20
    for weight, value in zip((curve.edges[1:] + curve.edges[:-1]) / 2, curve.values, strict=True):
        picks = (features @ [tuner.coef_[0], weight, tuner.coef_[2]]).argmax(axis=1)
        assert value == approx(corpus_score(lists, picks))
    assert (curve.weight, curve.ax_.get_ylabel()) == (tuner.coef_[1], "WER")


def test_any_policy_can_be_drawn(lists):
    def policy(features):
        return np.tanh(features[:, 1] / 9)

    before, after = bar_lengths(WeightsDisplay.from_estimator(policy, lists))
    assert sorted(abs(after)) == approx([0, 0, 1], abs=0.01)
    assert before @ after == approx(0, abs=0.01)
    curve = MetricCurveDisplay.from_estimator(policy, lists, 0)
    at_present = curve.values[np.searchsorted(curve.edges, 0) - 1]
    assert at_present == approx(corpus_score(lists, [each[:, 1].argmax() for each in lists]))


def test_a_pipeline_is_seen_through(lists):
    pipeline = make_pipeline(PerCandidate(StandardScaler()), MIRATuner()).fit(lists)
    curve = MetricCurveDisplay.from_estimator(pipeline, lists, 0)
    at_present = curve.values[np.searchsorted(curve.edges, curve.weight) - 1]
    assert at_present == approx(corpus_score(lists, pipeline.predict(lists)))


@pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
def test_the_history_is_drawn_on_the_given_axes(logs):
    learner, ax = DPMRegressor().fit(logs), pyplot.subplots()[1]
    assert HistoryDisplay.from_estimator(learner, ax=ax).ax_ is ax
    objective, kept = ax.lines
    assert objective.get_ydata() == approx(learner.history_["objective"])
    assert kept.get_xdata()[0] == learner.best_epoch_


def test_a_history_without_validation_has_one_scale():
    history = {"epoch": [0, 1], "objective": [1, 2], "validation": [np.nan, np.nan]}
    assert len(HistoryDisplay(history).plot().figure_.axes) == 1


def test_estimates_are_drawn_with_their_intervals(logs, tuner):
    display = EstimatesDisplay.from_estimator(tuner, logs, confidence=0.9)
    report = display.report
    drawn = [lines.get_segments()[0][:, 0].tolist() for lines in display.ax_.collections]
    rows = [report.logger, report.baseline, report.value, *report.estimates.values()]
    assert drawn == [[row.low, row.high] for row in rows]
    assert display.ax_.get_xlabel() == "Mean reward, with 90% intervals"


@pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
def test_an_extrapolation_is_marked(logs, tuner):
    deterministic = BanditLog(logs.lists, logs.chosen, logs.reward)
    ax = EstimatesDisplay.from_estimator(tuner, deterministic).ax_
    assert "extrapolated" in ax.get_title("left")
    assert [line.get_markerfacecolor() == "white" for line in ax.lines[:2]] == [False, True]


def test_what_cannot_be_drawn_says_why(lists, tuner):
    with pytest.raises(InputError, match="MIRATuner is not a fitted learner"):
        WeightsDisplay.from_estimator(MIRATuner())
    with pytest.raises(InputError, match="history_, but PROTuner does not keep one"):
        HistoryDisplay.from_estimator(PROTuner().fit(lists))
    with pytest.raises(InputError, match="no feature 'lm'"):
        MetricCurveDisplay.from_estimator(tuner, lists, "lm")
    with pytest.raises(InputError, match="limits"):
        MetricCurveDisplay.from_estimator(tuner, lists, 0, limits=(1, 1))


@pytest.mark.filterwarnings("error")
def test_names_stay_text_in_a_saved_figure(lists, tuner, tmp_path):
    with pyplot.rc_context({"svg.fonttype": "none"}):
        save_fit_plot(tuner, lists, tmp_path / "fit.svg")
    texts = set(ElementTree.parse(tmp_path / "fit.svg").getroot().itertext())
    assert {NAMES[0], "<b>--&\\x07", "Epoch", "WER"} <= texts
    assert pyplot.get_fignums() == []


@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")]
)
def test_the_same_report_gives_the_same_file(logs, tuner, tmp_path, name, start):
    report, path = evaluate(tuner, logs), tmp_path / name
    check_plot_path(path)
    save_report_plot(report, path)
    first = path.read_bytes()
    save_report_plot(report, path)
    assert first.startswith(start)
    assert path.read_bytes() == first
    assert list(tmp_path.iterdir()) == [path]


def test_a_bad_path_is_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="must end in"):
        check_plot_path(tmp_path / "a.txt")


def test_without_matplotlib(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        WeightsDisplay(["a"], [1], [2]).plot()
    with pytest.raises(InputError, match="pip install matplotlib"):
        check_plot_path(tmp_path / "a.png")
