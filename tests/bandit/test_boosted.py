import pickle
import sys
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcfl import (
    BanditLog,
    BoostedPolicy,
    DoublyControlledPolicy,
    InputError,
    NBest,
    NoImprovementWarning,
    PerCandidate,
    SkcflWarning,
    evaluate,
    write_weights,
)
from skcfl.io import write_policy
from skcfl.io.trees import TreeModel, read_policy

lightgbm = pytest.importorskip("lightgbm")

START = np.array([1.0, 0.5, 0.0])
TEST = np.random.default_rng(1).normal(size=(1000, 8, 3))


def product(x):
    return x[..., 0] * x[..., 1]


def log_of(reward=product, n=1200, exploring=0.5, seed=0, seen=lambda x: x, **columns):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 8, 3))
    best = (x @ START).argmax(axis=1)
    shown = np.where(rng.random(n) < exploring, rng.integers(8, size=n), best)
    rewards = reward(x[np.arange(n), shown]) + 0.5 * rng.normal(size=n)
    propensity = exploring / 8 + (1 - exploring) * (shown == best)
    return BanditLog(seen(x), shown, rewards, propensity, **columns)


def fitted(logs, sample_weight=None, **parameters):
    policy = BoostedPolicy(**{"coef_init": START} | parameters)
    return policy.fit(logs, sample_weight=sample_weight)


def earned(picks, reward=product):
    return reward(TEST)[np.arange(len(TEST)), picks].mean()


def scores(policy, lists=TEST):
    return np.concatenate(policy.decision_function(lists))


@pytest.fixture(scope="module")
def policy():
    return fitted(log_of())


def test_it_closes_nine_tenths_of_the_gap_from_the_best_linear_policy(policy):
    linear = earned((TEST[..., 0] + TEST[..., 1]).argmax(axis=1))
    best = earned(product(TEST).argmax(axis=1))
    assert earned(policy.predict(TEST)) > linear + 0.9 * (best - linear)


def test_the_summary_gives_the_true_gain(policy):
    gain = earned(policy.predict(TEST)) - earned((TEST @ START).argmax(axis=1))
    assert policy.support_.gain == pytest.approx(gain, rel=0.25)
    assert "rests on exploration" in policy.summary()
    assert evaluate(policy, log_of(seed=2)).verdict == "better"


def test_probabilities_favour_the_pick(policy):
    probabilities = np.array(list(policy.predict_proba(TEST)))
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(probabilities.argmax(axis=1), policy.predict(TEST))
    assert 0.4 < probabilities.max(axis=1).mean() < 0.9


def test_a_linear_reward_gets_the_linear_learners_weights():
    logs = log_of(lambda x: x[:, 2])
    policy = fitted(logs)
    assert policy.n_estimators_ == 0
    assert "It is linear" in policy.summary()
    assert scores(policy) == pytest.approx(
        scores(DoublyControlledPolicy(coef_init=START).fit(logs))
    )


@pytest.mark.parametrize("seed", range(3))
def test_noise_keeps_the_loggers_scores(seed):
    with pytest.warns(NoImprovementWarning):
        policy = fitted(log_of(lambda x: 0, seed=seed))
    assert scores(policy) == pytest.approx((TEST @ START).ravel())


@pytest.mark.parametrize(
    "logs",
    [
        log_of(n=1),
        log_of(n=2),
        log_of(n=12),
        log_of(n=100, seen=np.ones_like),
        BanditLog(TEST[:100], [0] * 100, [1] * 100, [1 / 8] * 100),
        BanditLog(TEST[:100, :1], [0] * 100, TEST[:100, 0, 0]),
    ],
)
def test_a_log_with_little_in_it_gets_a_warning_and_no_trees(logs):
    with pytest.warns(SkcflWarning):
        assert fitted(logs).n_estimators_ == 0


def with_gaps(x):
    gaps = np.random.default_rng(0).random(x.shape) < 0.05
    return NBest(np.where(gaps, np.nan, x), allow_missing=True)


def test_row_order_and_threads_change_nothing(monkeypatch):
    monkeypatch.setattr("skcfl.bandit.boosting._VALUES_A_THREAD", 1)
    logs = log_of(n=600, seen=with_gaps)
    shuffled = logs[np.random.default_rng(0).permutation(len(logs))]
    one, other = fitted(logs, n_estimators=3), fitted(shuffled, n_estimators=3, n_jobs=2)
    assert one.n_estimators_ == 3
    assert np.array_equal(scores(one), scores(other))


def test_units_change_nothing(policy):
    logs, units = log_of(), np.array([1e-6, 1e4, 1])
    scaled = BanditLog(
        np.array(list(logs)) * units, logs.chosen, logs.reward / 1e6, logs.propensity
    )
    picks = fitted(scaled, coef_init=START / units * 1e-9).predict(TEST * units)
    assert earned(picks) == pytest.approx(earned(policy.predict(TEST)), abs=0.03)


def test_weights_and_ages_decide_which_rows_count():
    is_new = np.arange(1200) % 2
    logs = log_of(lambda x: product(x) * (2 * is_new - 1), time=is_new * 86_400 * 10.0)
    assert earned(fitted(logs, is_new + 1e-3).predict(TEST)) > 1.2
    assert earned(fitted(logs, half_life=1).predict(TEST)) > 1.2


def test_it_learns_what_a_missing_value_means():
    def hidden(x):
        return NBest(np.where(x > [9, 9, 1], np.nan, x), allow_missing=True)

    def reward(x):
        return 1.0 * (x[..., 2] > 1)

    picks = fitted(log_of(reward, seen=hidden)).predict(hidden(TEST))
    assert earned(picks, reward) > 0.95 * reward(TEST).max(axis=1).mean()


def wide(x):
    rare = sparse.random_array(
        (x.shape[0] * 8, 600), density=0.005, random_state=np.random.default_rng(0)
    )
    rows = sparse.hstack([rare, with_gaps(x)._pool.features], "csr")
    return NBest(
        [rows[first : first + 8] for first in range(0, rows.shape[0], 8)], allow_missing=True
    )


@pytest.mark.filterwarnings("ignore:Converting data")
@pytest.mark.parametrize("seen", [NBest, with_gaps, wide])
def test_one_file_gives_lightgbm_and_us_the_whole_score(seen, tmp_path):
    lists = seen(TEST)
    start = np.r_[np.zeros(len(lists.feature_names) - 3), START]
    policy = fitted(log_of(n=600, seen=seen), coef_init=start)
    assert earned(policy.predict(lists)) > 1.1
    policy.booster_.save_model(path := tmp_path / "model.txt")
    expected = pytest.approx(scores(policy, lists))
    assert lightgbm.Booster(model_file=path).predict(lists._pool.features) == expected
    assert scores(read_policy(path), lists) == expected
    assert scores(pickle.loads(pickle.dumps(policy)), lists) == expected


def test_a_written_policy_knows_the_rows_that_it_was_learned_from(tmp_path):
    policy = fitted(logs := log_of(n=600))
    write_policy(policy, path := tmp_path / "model.txt")
    assert scores(read_policy(path), TEST) == pytest.approx(scores(policy, TEST))
    with pytest.raises(InputError, match="learned from all 600"):
        evaluate(read_policy(path), logs)


def test_features_are_found_by_name_whatever_it_holds(tmp_path):
    names = ["a b", 'größe="100%20"', "c:[1],\\"]
    policy = fitted(log_of(n=600, seen=lambda x: NBest(x, feature_names=names)))
    policy.booster_.save_model(path := tmp_path / "model.txt")
    path.write_bytes(path.read_bytes().replace(b"\n", b" \r\n  "))
    reordered = NBest(TEST[..., ::-1], feature_names=names[::-1])
    assert scores(read_policy(path), reordered) == pytest.approx(scores(policy))
    with pytest.raises(InputError, match="Missing: a b"):
        read_policy(path).predict(NBest(TEST[..., 1:], feature_names=names[1:]))


def test_text_features_are_computed_and_a_given_one_is_missed():
    names = ["judge", "text.word:yes", "text.word:no"]
    model = TreeModel(names, np.array([1.0, 1, -1]), np.full(3, np.nan))
    texts = [["no", "yes"]]
    assert model.predict(NBest([[[1], [0]]], feature_names=["judge"], texts=texts)) == [1]
    with pytest.raises(InputError, match="lack: judge"):
        model.predict(NBest(texts=texts))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("end of trees", "", "cut short"),
        ("num_class=1", "num_class=3", "each class"),
        ("leaf_coeff=", "leaf_coeff=nan\nother=", "damaged"),
        ("num_leaves=16", "num_leaves=17", "damaged"),
        ("split_feature=1", "split_feature=7", "does not exist"),
    ],
)
def test_a_damaged_file_is_refused(policy, tmp_path, old, new, message):
    (path := tmp_path / "model.txt").write_text(policy.booster_.model_to_string().replace(old, new))
    with pytest.raises(InputError, match=f"model.txt.*{message}"):
        read_policy(path)


def test_it_works_in_a_pipeline_and_a_search():
    pipeline = make_pipeline(PerCandidate(StandardScaler()), BoostedPolicy())
    search = GridSearchCV(pipeline, {"boostedpolicy__n_estimators": [1, 30]}, cv=2)
    with warnings.catch_warnings(action="ignore", category=SkcflWarning):
        search.fit(log_of(exploring=1))
    assert search.best_params_ == {"boostedpolicy__n_estimators": 30}
    assert earned(search.predict(TEST)) > 1.2


def test_write_weights_refuses_it(policy, tmp_path):
    with pytest.raises(InputError, match="save_model"):
        write_weights(policy, tmp_path / "weights.json")


def test_evaluate_reads_a_model_as_the_policy_or_the_baseline(policy, tmp_path, skcfl_command):
    lists, ratings, model, start = (tmp_path / name for name in ("a.csv", "r.csv", "m", "w.json"))
    logs = log_of(n=600, seed=2, seen=with_gaps)
    logs.lists.to_frame().to_csv(lists, index=False)
    rows = enumerate(zip(logs.chosen, logs.reward, logs.propensity, strict=True))
    lines = (f"{at},{chosen},{reward},{chance}\n" for at, (chosen, reward, chance) in rows)
    ratings.write_text("id,chosen,reward,propensity\n" + "".join(lines))
    policy.booster_.save_model(model)
    fitted(log_of(lambda x: -product(x), n=600)).booster_.save_model(other := tmp_path / "other")
    for new, old, verdict in ((model, other, "better"), (other, model, "worse")):
        result = skcfl_command("evaluate", lists, ratings, "--weights", new, "--baseline", old)
        assert f"Verdict: {verdict}" in result.stdout
    result = skcfl_command("learn", lists, ratings, "--init", model, "-o", start)
    assert "is a model with trees" in result.stderr


def test_without_lightgbm_one_line_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(InputError, match=r"^[^\n]*pip install lightgbm$"):
        fitted(log_of(n=10))


def test_a_log_of_texts_alone_gets_text_features():
    rng = np.random.default_rng(0)
    texts = [rng.permutation(["no", "yes, by all means"]).tolist() for _ in range(200)]
    liked = np.array([each.index("yes, by all means") for each in texts])
    shown = rng.integers(2, size=200)
    logs = BanditLog(NBest(texts=texts), shown, shown == liked, np.full(200, 0.5))
    assert BoostedPolicy().fit(logs).predict(NBest(texts=texts)).tolist() == liked.tolist()
