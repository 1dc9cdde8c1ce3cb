"""A fit remembers its rows and its doubt, in the estimator and beside the weights."""

import json

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcfl import (
    BanditLog,
    DoublyControlledPolicy,
    InputError,
    NBest,
    PerCandidate,
    TextFeatures,
    evaluate,
    read_log,
    read_weights,
    write_weights,
)
from skcfl.evaluation import Sampler
from skcfl.features.sketch import Sketch
from skcfl.io import merge_logs


def texts_log(seed, n_rows=600, n_words=400):
    """The system decides the thumbs. The ids start anew in each log."""
    generator = np.random.default_rng(seed)
    words = generator.integers(n_words, size=(n_rows, 3, 8))
    texts = [[" ".join(f"secret{n}" for n in text) for text in each] for each in words]
    ids = [f"request{n}" for n in range(n_rows)]
    lists, chosen = NBest(texts=texts, systems=[list("abc")] * n_rows, ids=ids), words[:, 0, 0] % 3
    liked = generator.random(n_rows) < np.array([0.2, 0.6, 0.62])[chosen]
    return BanditLog(lists, chosen, liked, [1 / 3] * n_rows)


def routes_log(seed):
    """Nothing tells the rows apart but their ids."""
    generator = np.random.default_rng(seed)
    chosen, reward = generator.random((2, 2000)) < [[0.1], [0.8]]
    return BanditLog(NBest(systems=[["a", "b"]] * 2000), chosen, reward, 0.9 - 0.8 * chosen)


def test_a_row_is_the_same_if_its_id_content_choice_and_rating_are():
    logs = texts_log(0)
    seen = Sketch.of(logs[:400])
    assert seen.holds(logs).tolist() == [True] * 400 + [False] * 200
    assert seen.holds(logs[:400][::-1]).all()
    others = [
        BanditLog(NBest(texts=logs.texts, systems=logs.systems), logs.chosen, logs.reward),
        BanditLog(texts_log(1).lists, logs.chosen, logs.reward),
        BanditLog(logs.lists, (logs.chosen + 1) % 3, logs.reward),
        BanditLog(logs.lists, logs.chosen, logs.reward + 2),
    ]
    assert not any(seen.holds(each).any() for each in others)


def test_rows_without_ids_are_known_wherever_they_stand():
    def read(numbers, prompt):
        rows = [{"prompt": prompt(n), "candidates": ["a", "b"], "shown": 0} for n in numbers]
        return read_log([row | {"rating": n % 2} for row, n in zip(rows, numbers, strict=True)])

    held = Sketch.of(read(range(400), str)).holds(read(range(599, 199, -1), str))
    assert held.tolist() == [False] * 200 + [True] * 200
    # A prompt that recurs is asked anew, so only its line can say that it is the same row.
    old, new = (read(numbers, lambda n: str(n % 50)) for numbers in (range(400), range(401, 801)))
    assert Sketch.of(old).holds(old).all() and not Sketch.of(old).holds(new).any()


def test_rows_are_known_after_a_merge_has_renamed_them():
    old, new = texts_log(0), texts_log(1)
    assert Sketch.of(merge_logs([old, new])).holds(new).all()
    assert Sketch.of(new).holds(merge_logs([old, new])).tolist() == [False] * 600 + [True] * 600


def test_rows_that_are_equal_by_chance_stay_in():
    old, new = routes_log(0), routes_log(1)
    seen, both = Sketch.of(old), merge_logs([old, new])
    assert seen.holds(old).all()
    assert not seen.holds(new).any()
    assert both.reward[~seen.holds(both)].tolist() == new.reward.tolist()


def test_features_are_content_in_any_order_and_through_a_scaler(uniform_log):
    logs = uniform_log()
    seen = Sketch.of(PerCandidate(StandardScaler()).fit_transform(logs))
    features = np.array(list(logs), np.float32)
    assert seen.holds(BanditLog(features[:, :, ::-1], logs.chosen, logs.reward)).all()
    assert not seen.holds(BanditLog(features + 1, logs.chosen, logs.reward)).any()


def test_the_sketch_of_a_long_log_is_short_and_seldom_wrong(uniform_log):
    logs, other = uniform_log(100_000, size=2), uniform_log(20_000, size=2, seed=1)
    seen = Sketch.of(logs)
    assert len(seen.bits) == 2 * 150_000  # as its ids only count the lists
    assert seen.holds(logs).all()
    assert seen.holds(other).mean() < 0.005


@pytest.fixture(scope="module")
def fitted():
    learner = DoublyControlledPolicy(random_state=0)
    return make_pipeline(TextFeatures(), learner).fit(texts_log(0)[:400])


@pytest.fixture
def path(fitted, tmp_path):
    write_weights(fitted, tmp_path / "w.json")
    return tmp_path / "w.json"


def test_rows_that_were_learned_from_are_left_out(fitted, path):
    logs = texts_log(0)
    expected = evaluate(dict(read_weights(path)), logs[400:], reward_model=None)
    for policy in fitted, read_weights(path), Sampler(read_weights(path), epsilon=0):
        report = evaluate(policy, logs, reward_model=None)
        assert (report.left_out, report.value) == (400, expected.value)
        assert "Left out 400" in str(report)
        with pytest.raises(InputError, match="learned from all 400"):
            evaluate(policy, logs[:400])
    assert evaluate(np.full((600, 3), 1 / 3), logs, baseline=fitted).left_out == 400


def test_the_record_is_small_and_names_nothing(path):
    record = path.with_name("w.json.record").read_text()
    assert list(json.loads(record)) == ["version", "weights_sha256", "rows", "draws"]
    assert len(record) < 30_000
    assert "secret" not in record
    assert "request" not in record


def test_a_record_outlives_a_new_layout_but_not_new_weights(path):
    weights = json.loads(path.read_text())
    path.write_text(json.dumps(weights, sort_keys=True, indent=7))
    assert evaluate(read_weights(path), texts_log(0), reward_model=None).left_out == 400
    path.write_text(json.dumps(weights | {"text.system:a": 9}))
    report = evaluate(read_weights(path), texts_log(0), reward_model=None)
    assert (report.left_out, report.stale_record) == (0, True)
    with pytest.raises(InputError, match=r"its own \.record"):
        Sampler(read_weights(path), thompson=True)


@pytest.mark.parametrize("damage", ["", "[]", '{"version": 2}', '{"version": 1}'])
def test_a_damaged_record_stops_the_gate_but_not_serving(path, damage):
    path.with_name("w.json.record").write_text(damage)
    assert len(Sampler(read_weights(path), epsilon=0.1).serve(texts_log(1)[:2].lists)) == 2
    with pytest.raises(InputError, match=r"w\.json\.record cannot be read"):
        evaluate(read_weights(path), texts_log(0))


def test_thompson_explores_from_a_file_as_from_the_learner(fitted, path):
    write_weights(read_weights(path), copy := path.with_name("copy.json"))
    lists = texts_log(1)[:200].lists
    expected, *found = (
        np.vstack(Sampler(each, thompson=True).predict_proba(lists))
        for each in (fitted, read_weights(path), read_weights(copy))
    )
    greedy = np.vstack(Sampler(fitted, epsilon=0.02).predict_proba(lists))
    # Not exactly: in a record, all words share one factor.
    assert max(abs(each - expected).mean() for each in found) < 0.7 * abs(greedy - expected).mean()


def test_the_doubt_is_stored_in_the_features_own_units(uniform_log, tmp_path):
    logs = uniform_log(100)
    logs = BanditLog(np.array(list(logs)) * [1, 1000], logs.chosen, logs.reward, logs.propensity)
    model = make_pipeline(PerCandidate(StandardScaler()), DoublyControlledPolicy()).fit(logs)
    write_weights(model, tmp_path / "w.json")
    ours, theirs = (
        np.vstack(Sampler(each, thompson=True).predict_proba(logs.lists))
        for each in (read_weights(tmp_path / "w.json"), model)
    )
    assert abs(ours - theirs).mean() < 0.02
