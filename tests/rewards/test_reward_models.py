import numpy as np
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVC

from skcfl import BanditLog, InputError, NBest
from skcfl.data.nbest import rows_at
from skcfl.rewards import WithListContext, description, predict_rewards, reward_model_error
from skcfl.rewards.cross_fit import cross_fit
from skcfl.rewards.posterior import ALONG, Prior, fit_posterior, log_normal


def random_log(reward, n_ratings=1, **options):
    rng = np.random.default_rng(0)
    lists = NBest(rng.normal(size=(len(reward), 3, 2)), **options)
    rows = np.repeat(np.arange(len(reward)), n_ratings)
    return BanditLog(lists[rows], np.zeros(len(rows)), np.asarray(reward, float)[rows])


class TextLength(BaseEstimator):
    def __init__(self, lost=0):
        self.lost = lost

    def fit_log(self, logs):
        return self

    def predict_lists(self, lists):
        assert not isinstance(lists, BanditLog)
        return [[len(text) for text in texts[self.lost :]] for texts in lists.texts]


def test_no_input_is_judged_by_a_model_that_saw_it():
    logs = random_log(np.arange(6), n_ratings=3)
    predicted = cross_fit(logs, KNeighborsRegressor(1)).predict_at(logs, logs.chosen)
    assert (predicted != logs.reward).all()


def test_the_default_model_ignores_an_inputs_own_rewards(task_log):
    reward = task_log.reward.copy()
    reward[0] += 0.5
    before = cross_fit(task_log).predict_at(task_log, task_log.chosen)
    after = cross_fit(BanditLog(task_log, task_log.chosen, reward)).predict_at(
        task_log, task_log.chosen
    )
    assert after[0] == pytest.approx(before[0], abs=1e-10)
    assert abs(after - before).max() > 1e-4


def test_the_papers_forest_is_fitted_on_all_rows_but_judged_in_folds():
    logs = random_log(np.random.default_rng(1).random(200))
    fitted = cross_fit(logs, "forest")
    assert [len(model.estimator_.estimators_) for model in fitted.models] == [10]
    in_sample = abs(fitted.predict_at(logs, logs.chosen) - logs.reward).mean()
    assert in_sample < 0.15 < 0.22 < reward_model_error(logs, "forest").micro


@pytest.mark.parametrize("model", ["auto", "boosting", WithListContext(LinearRegression())])
def test_one_position_is_predicted_as_in_the_whole_list(task_log, model):
    logs = task_log[:300]
    fitted, positions = cross_fit(logs, model), logs.sizes - 1
    np.testing.assert_allclose(
        fitted.predict_at(logs, positions), fitted.predict(logs)[rows_at(logs, positions)]
    )


def test_the_default_model_beats_a_constant(task_log):
    error = reward_model_error(task_log)
    assert error.macro < 0.005
    assert error.micro < 0.9 * reward_model_error(task_log, DummyRegressor()).micro


@pytest.mark.parametrize("classifier", [LogisticRegression(), LinearSVC()])
def test_a_classifier_gives_probabilities_even_with_one_thumb_up(classifier):
    logs = random_log(np.eye(20)[0])
    predicted = cross_fit(logs, classifier).predict_at(logs, logs.chosen)
    assert predicted[0] == 0  # its fold saw only thumbs down
    assert ((predicted > 0) & (predicted < 1)).sum() == 16


def test_a_classifier_of_stars_gives_the_expected_rating():
    logs = random_log([1, 2.5, 5, 5])
    predicted = cross_fit(logs, DummyClassifier()).predict_at(logs, logs.chosen)
    np.testing.assert_allclose(predicted, (logs.reward.sum() - logs.reward) / 3)


def test_a_model_of_whole_lists_gets_text_and_no_feedback():
    logs = random_log([1, 2], texts=[["a", "bb", "ccc"]] * 2)
    assert cross_fit(logs, TextLength()).predict(logs).tolist() == [1, 2, 3] * 2
    with pytest.raises(
        InputError, match="3 candidates but 2 values of the prediction of TextLength"
    ):
        cross_fit(logs, TextLength(lost=1)).predict(logs)


@pytest.mark.parametrize("model", ["auto", "forest", HistGradientBoostingRegressor(max_iter=3)])
def test_sparse_features_give_what_dense_ones_do(model):
    dense = random_log(np.arange(60) % 7, model_score=[[3, 2, 1]] * 60)
    lists = NBest(map(sparse.csr_array, dense), model_score=dense.model_score)
    logs = BanditLog(lists, dense.chosen, dense.reward)
    expected = cross_fit(dense, model).predict(dense)
    np.testing.assert_allclose(cross_fit(logs, model).predict(logs), expected, atol=1e-6)


def test_columns_are_matched_by_name():
    logs = random_log(np.arange(30), feature_names="ab")
    swapped = NBest([rows[:, ::-1] for rows in logs], feature_names="ba")
    fitted = cross_fit(logs)
    np.testing.assert_allclose(fitted.predict(swapped), fitted.predict(logs))


@pytest.mark.parametrize(
    ("model", "message"), [("oak", "auto, boosting"), (3, "A reward model is")]
)
def test_an_unknown_model_is_explained(model, message):
    with pytest.raises(InputError, match=message):
        cross_fit(random_log([1, 2]), model)


@pytest.mark.parametrize("moments", [description._moments, description._moments_in_one_pass])
def test_list_moments_equal_numpys(moments):
    rng = np.random.default_rng(0)
    features, starts = 1e6 + rng.normal(size=(60, 4)), rng.integers(0, 50, 12)
    stops, weights = starts + rng.integers(1, 10, 12), rng.random(4)
    means, variance = moments(features, starts, stops, weights)
    parts = [features[a:b] for a, b in zip(starts, stops, strict=True)]
    np.testing.assert_allclose(means, [part.mean(axis=0) for part in parts], rtol=1e-13)
    np.testing.assert_allclose(variance, [part.var(axis=0) @ weights for part in parts], atol=1e-8)


def test_with_many_randomised_rows_the_posterior_is_least_squares():
    rng = np.random.default_rng(0)
    columns = np.column_stack([np.ones(50_000), rng.normal(size=(50_000, 4))])
    columns[:, 3] += columns[:, 1]  # a contrast that goes with the context
    reward = columns @ [3, 2, 0, 0.5, -1] + rng.normal(size=50_000)
    table = np.column_stack([columns[:, :3], np.zeros((50_000, 2)), columns[:, 3:], reward])
    prior = Prior(np.array([1.0, 0]), log_normal(ALONG, 0.1, 1), np.zeros(2, int), np.ones(2))
    posterior = fit_posterior(table.T @ table, 50_000, prior)
    found = [posterior.intercept, *posterior.effects, *posterior.slope]
    np.testing.assert_allclose(found, np.linalg.lstsq(columns, reward)[0], atol=2e-3)
    expected = np.linalg.inv(columns.T @ columns).diagonal()[3:]
    np.testing.assert_allclose(posterior.draws.var(axis=0), expected, rtol=0.3)


def test_the_default_model_takes_no_features_and_absent_values():
    bare = BanditLog(NBest(texts=[["a", "b"]] * 20), [0, 1] * 10, np.arange(20), [0.5] * 20)
    assert np.concatenate(predict_rewards(bare)) == pytest.approx(9.5, abs=2)
    rng = np.random.default_rng(0)
    features, shown = rng.normal(size=(600, 4, 2)), rng.integers(4, size=600)
    reward = features[np.arange(600), shown, 0]
    features[::3, 1, 1] = np.nan
    logs = BanditLog(NBest(features, allow_missing=True), shown, reward, np.full(600, 0.25))
    predicted = np.concatenate(predict_rewards(logs))
    assert np.corrcoef(predicted, features[..., 0].ravel())[0, 1] > 0.9
