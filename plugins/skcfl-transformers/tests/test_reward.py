import pickle

import numpy as np
import pytest
from scipy import sparse
from sentence_transformers import SentenceTransformer
from skcfl_transformers import SentenceEncoderReward
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from skcfl import BanditLog, DoublyControlledPolicy, InputError, NBest

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
model = SentenceEncoderReward(ENCODER)


def test_finds_the_relevant_answer_on_topics_it_never_saw(logs):
    train, test = logs[:120], logs[120:]
    fitted = pickle.loads(pickle.dumps(clone(model).fit_log(train)))
    rated_up = test[test.reward == 1]
    predictions = np.array(fitted.predict_lists(rated_up.lists))
    assert np.mean(predictions.argmax(axis=1) == rated_up.chosen) >= 0.9
    assert predictions.min() >= 0 and predictions.max() <= 1


def test_reads_the_text_alone_where_there_are_no_sources():
    good = ["wonderful", "excellent", "lovely", "superb", "great", "delightful", "splendid"]
    bad = ["awful", "terrible", "dreadful", "horrible", "lousy", "disgusting", "miserable"]
    texts = [[f"a {a} day", f"a {b} day"] for a, b in zip(good, bad, strict=True)]
    lists = NBest(np.zeros((7, 2, 1)), texts=texts)
    train = BanditLog(lists[np.repeat(np.arange(5), 2)], [0, 1] * 5, [5, 1] * 5)
    fitted = SentenceEncoderReward(ENCODER, use_features=False).fit_log(train)
    assert all(first > 3 > second for first, second in fitted.predict_lists(lists[5:]))


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_array])
def test_uses_features_and_matches_them_by_name(matrix):
    features = np.random.default_rng(0).normal(size=(100, 2, 2))

    def lists(columns):
        names = np.array(["useful", "noise"])[columns]
        rows = [matrix(each[:, columns]) for each in features]
        return NBest(rows, texts=[["a", "b"]] * 100, feature_names=names)

    train = BanditLog(lists([0, 1]), [0] * 100, features[:, 0, 0], reward_range=(-9, 9))
    fitted = clone(model).fit_log(train)
    np.testing.assert_allclose(fitted.predict_lists(lists([1, 0])), features[:, :, 0], atol=0.01)
    if matrix is np.asarray:
        with pytest.raises(InputError, match="noise, which these lists lack"):
            fitted.predict_lists(lists([0]))
    else:
        np.testing.assert_allclose(fitted.predict_lists(lists([0])), features[:, :, 0], atol=0.01)


def test_repeated_ratings_of_noise_do_not_lower_the_penalty(logs):
    lists = logs.lists[::3]
    rows = np.repeat(np.arange(len(lists)), 5)
    noise = np.random.default_rng(0).normal(size=len(lists))[rows]
    assert clone(model).fit_log(BanditLog(lists[rows], rows * 0, noise)).penalty_ >= 10


@pytest.mark.filterwarnings("ignore::skcfl.NoImprovementWarning")
def test_a_learner_encodes_each_text_once_across_its_folds(logs, monkeypatch):
    encoded, encode = [], SentenceTransformer.encode

    def counting(self, texts, **options):
        encoded.extend(texts)
        return encode(self, texts, **options)

    monkeypatch.setattr(SentenceTransformer, "encode", counting)
    DoublyControlledPolicy(reward_model=model, coef_init=[1.0], safe=False).fit(logs)
    assert sorted(encoded) == sorted({*logs.sources, *logs.texts_at(logs.chosen)})


def test_says_what_is_missing(logs, tmp_path):
    bare = NBest(np.zeros((1, 1, 1)), feature_names=["noise"])
    with pytest.raises(NotFittedError):
        model.predict_lists(bare)
    with pytest.raises(InputError, match="no text"):
        clone(model).fit_log(BanditLog(bare, [0], [1]))
    with pytest.raises(InputError, match="learnt from sources"):
        clone(model).fit_log(logs).predict_lists(NBest(np.zeros((1, 1, 1)), texts=[["a"]]))
    with pytest.raises(InputError, match="Cannot load the model"):
        SentenceEncoderReward(str(tmp_path / "absent")).fit_log(logs)
