import json
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import sparse
from sklearn.feature_selection import VarianceThreshold
from sklearn.pipeline import make_pipeline

import skcfl
from skcfl import BanditLog, InputError, NBest, PerCandidate, TextFeatures, read_nbest, write_nbest
from skcfl.cli import main
from skcfl.features import computed
from skcfl.features.people import MIN_PEOPLE, people_of
from skcfl.features.privacy import rare_columns
from skcfl.linear.export import raw_weights
from skcfl.tuners import NgramFeatures

N = 300
SHOWN = np.arange(N) % 2


def text_log(n_secret, *, users=None, repeats_prompt=False):
    """The first answer is liked if it says good, or tells the secret of the first few lists."""
    good = np.random.default_rng(0).random(N) < 0.5
    texts = [["good day" if each else "poor day", "fair day"] for each in good]
    sources = [f"question {number}" for number in range(N)]
    for number in range(n_secret):
        texts[number][0] = "zq77 day"
        sources[number] = "my pin is zq77" + ("" if repeats_prompt else f" try {number}")
    lists = NBest(texts=texts, sources=sources, systems=[["a", "b"]] * N)
    reward = np.where(SHOWN, 0.5, good | (np.arange(N) < n_secret))
    return BanditLog(lists, SHOWN, reward, np.full(N, 0.5), user=users)


def names_secret(logs):
    return any("zq77" in name for name in TextFeatures().fit_transform(logs).feature_names)


def test_a_word_needs_enough_users_or_else_enough_inputs():
    assert names_secret(text_log(MIN_PEOPLE))
    assert not names_secret(text_log(MIN_PEOPLE - 1))
    assert not names_secret(text_log(40, repeats_prompt=True))
    few = ["u" + str(n % (MIN_PEOPLE - 1) if n < 40 else n) for n in range(N)]
    assert not names_secret(text_log(40, users=few))
    assert not names_secret(text_log(40, users=["bob"] * N))
    assert names_secret(text_log(40, users=np.arange(N), repeats_prompt=True))
    assert names_secret(text_log(40, users=[None] * N))


def test_a_list_that_many_users_saw_is_shared():
    lists = NBest(texts=[["zq77", "other"]])[[0] * 20]
    assert names_secret(BanditLog(lists, [0] * 20, [1] * 20, user=range(20)))
    assert not names_secret(BanditLog(lists, [0] * 20, [1] * 20))


def test_a_sample_of_a_long_log_does_not_depend_on_its_order(monkeypatch):
    monkeypatch.setattr(computed, "_BYTES_A_TERM", 0.1)
    lists, order = text_log(40).lists, np.random.default_rng(0).permutation(N)
    turned = NBest(
        texts=lists[order].texts, sources=lists[order].sources, systems=lists[order].systems
    )
    samples = [computed._enough_text(each, 10) for each in (lists, turned)]
    assert 0 < len(samples[0]) < N / 10
    assert samples[0].sources == samples[1].sources


def sparse_log():
    """One user's address marks the liked candidate in a tenth of the lists."""
    rng = np.random.default_rng(0)
    rows = np.zeros((N, 2, 4))
    rows[:, :, 0], rows[:, 0, 1] = rng.normal(size=(N, 2)), rng.random(N) < 0.3
    rows[:30, 0, 2], rows[:30, :, 3] = 1, 1
    gains = rows @ [1, 2, 5, 0]
    lists = NBest(
        map(sparse.csr_array, rows),
        feature_names=["judge", "topic=sport", "to=zq77", "from=zq77"],
        texts=[["zq77 zq77" if number < 30 else "yes", "no"] for number in range(N)],
        systems=[["a", "b"]] * N,
    )
    users = ["bob" if number < 30 else f"u{number}" for number in range(N)]
    return BanditLog(lists, SHOWN, gains[np.arange(N), SHOWN], np.full(N, 0.5), user=users), gains


@pytest.mark.parametrize(
    "steps",
    [
        [],
        [TextFeatures(min_lists=1)],
        [NgramFeatures(min_lists=1)],
        [PerCandidate(VarianceThreshold(0.06))],
    ],
)
@pytest.mark.parametrize(
    "name", ["DoublyControlledPolicy", "DPMRegressor", "PROTuner", "MIRATuner"]
)
def test_no_learner_names_what_one_user_holds(name, steps):
    logs, gains = sparse_log()
    model = make_pipeline(*steps, getattr(skcfl, name)(random_state=0))
    weights = raw_weights(model.fit(logs, gains if name.endswith("Tuner") else None))
    assert weights["judge"] > 0
    assert weights["topic=sport"] > 0
    assert "zq77" not in json.dumps(weights)


def test_trees_name_only_what_they_use(tmp_path):
    pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    rows = np.c_[np.zeros((1200, 1)), rng.normal(size=(1200, 2))].reshape(600, 2, 3)
    rows[:3, 0, 0] = 1
    lists = NBest(map(sparse.csr_array, rows), feature_names=["to=zq77", "a", "b"])
    liked, shown = rows[..., 1] * rows[..., 2], rng.integers(2, size=600)
    logs = BanditLog(lists, shown, liked[np.arange(600), shown], np.full(600, 0.5))
    policy = skcfl.BoostedPolicy().fit(logs)
    assert policy.n_estimators_
    assert policy.booster_.feature_name() == ["a", "b"]
    assert np.mean(policy.predict(lists) == liked.argmax(axis=1)) > 0.8


def test_a_fitted_text_model_holds_no_rare_word():
    logs = text_log(3)
    for model in (
        (learner := skcfl.DoublyControlledPolicy()),
        make_pipeline(TextFeatures(), learner),
    ):
        assert b"zq77" not in pickle.dumps(model.fit(logs))


@pytest.mark.parametrize("command", ["learn", "tune"])
def test_the_commands_write_no_rare_sparse_value(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (tmp_path / "lists.jsonl").open("w") as file:
        for number in range(60):
            first = {"topic=sport": 1} | ({"to=zq77": 1} if number < 2 else {})
            both = [
                {"text": "x y z w", "features": first},
                {"text": "no", "features": {"other": 1}},
            ]
            print(json.dumps({"id": number, "candidates": both[::-1]}), file=file)
    (tmp_path / "ref").write_text("x y z w\n" * 60)
    rows = "".join(f"{number},{number % 2},{number % 2},0.5\n" for number in range(60))
    (tmp_path / "log.csv").write_text("id,chosen,reward,propensity\n" + rows)
    more = "log.csv" if command == "learn" else "--ref ref --method pro"
    result = CliRunner().invoke(main, f"{command} lists.jsonl {more} -o w.json")
    assert result.exit_code == 0, result.output
    weights = skcfl.read_weights("w.json")
    assert weights.get("topic=sport", 0) > weights.get("other", 0)
    assert "to=zq77" not in weights


def test_decoders_dense_columns_systems_and_the_start_are_exempt(tmp_path):
    (path := tmp_path / "a.nbest").write_text("0 ||| a ||| lm= 1 w_a= 1\n0 ||| b ||| lm= 2\n")
    write_nbest(decoded := read_nbest(path), store := tmp_path / "a.skcfl")
    assert not rare_columns(decoded).any()
    assert not rare_columns(read_nbest(store)).any()
    own = NBest([[[1], [0]]], feature_names=["flag"], texts=[["a", "b"]], systems=[["x", "y"]])
    made = TextFeatures(min_lists=1).fit_transform(own)
    rare = np.array(made.feature_names)[rare_columns(made, {"text.word:a": 1})]
    assert rare.tolist() == ["text.word:b"]


def test_lists_with_only_rare_values_are_refused():
    with pytest.raises(InputError, match="No feature is shared by 5 different inputs"):
        skcfl.PROTuner().fit(NBest([sparse.eye_array(2)], feature_names=["a", "b"]), [[0, 1]])


def test_people_are_counted_as_sets_would(monkeypatch):
    monkeypatch.setattr("skcfl.features.privacy.rows_at_once", lambda features: 9)
    rng = np.random.default_rng(0)
    rows, index = rng.random((40, 2, 60)) < 0.04, rng.integers(40, size=90)
    lists = NBest(map(sparse.csr_array, rows * 1.0), feature_names=[f"v={n}" for n in range(60)])
    logs = BanditLog(lists[index], [0] * 90, [0] * 90, user=rng.choice([*"abcdefgh", ""], 90))
    expected = [len(set(people_of(logs)[held])) < MIN_PEOPLE for held in rows[index].any(axis=1).T]
    assert rare_columns(logs).tolist() == expected
    assert 10 < sum(expected) < 50


@pytest.mark.parametrize("column", ["user_id", "Username"])
def test_the_user_may_stand_beside_the_lists_or_the_pairs(column, tmp_path):
    def rows(user):
        about = [{"id": n, column: user(n), "prompt": f"question {n}"} for n in range(40)]
        return [each | {"chosen": "zq77 day", "rejected": "fair day"} for each in about]

    for user, is_named in (str, True), (lambda n: "alice", False):
        (path := tmp_path / "lists.json").write_text(json.dumps(rows(user)))
        ratings = [{"id": n, "chosen": n % 2, "reward": n % 2, "rater": n} for n in range(40)]
        assert names_secret(skcfl.read_log(ratings, read_nbest(path))) == is_named
        assert names_secret(skcfl.io.read_pairs(rows(user))) == is_named


def test_a_user_with_several_names_is_one_person_and_anonymous_is_none(tmp_path):
    def log(asker, rater):
        rows = [
            {"id": n, "visitor_id": asker(n), "prompt": f"q{n}", "candidates": ["zq77 a", "a"]}
            for n in range(40)
        ]
        (tmp_path / "lists.json").write_text(json.dumps(rows))
        write_nbest(read_nbest(tmp_path / "lists.json"), tmp_path / "copy.parquet")
        ratings = [{"id": n, "chosen": n % 2, "reward": n % 2, "user": rater(n)} for n in range(40)]
        return skcfl.read_log(ratings, read_nbest(tmp_path / "copy.parquet"))

    assert not names_secret(log(lambda n: n // 3, lambda n: "alice"))
    assert not names_secret(log(lambda n: "alice", str))
    assert names_secret(log(lambda n: "Anonymous", lambda n: "anonymous"))
