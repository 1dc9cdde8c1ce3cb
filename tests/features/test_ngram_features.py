import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from skcfl import BanditLog, InputError, NBest, read_weights, write_weights
from skcfl.tuners import NgramFeatures


def lists_of(texts, **options):
    features = [np.arange(len(entry), dtype=float)[:, None] for entry in texts]
    return NBest(features, texts=texts, feature_names=["lm"], **options)


def rows_by_name(lists, i):
    names = np.array(lists.feature_names)
    return [dict(zip(names[row != 0], row[row != 0], strict=True)) for row in lists[i].toarray()]


def test_counts_are_appended_under_their_names():
    lists = NgramFeatures(min_lists=1).fit_transform(lists_of([["a a a", "", "b a"]]))
    assert rows_by_name(lists, 0) == [
        {"ng_a": 3, "ng_a+a": 2},
        {"lm": 1},
        {"lm": 2, "ng_a": 1, "ng_b": 1, "ng_b+a": 1},
    ]


def test_only_ngrams_that_vary_in_enough_inputs_are_kept():
    texts = [["the a", "the b"], ["the a", "the C"], ["the c", "the"], ["the a", "the"]]

    def kept(lists, min_lists=2, **options):
        return list(NgramFeatures((1, 1), min_lists=min_lists, **options).fit(lists).vocabulary_)

    assert kept(lists_of(texts)) == ["a"]
    assert kept(lists_of(texts), lowercase=True) == ["a", "c"]
    assert kept(lists_of(texts), min_lists=1, max_features=1) == ["a"]
    assert kept(lists_of(texts)[[0, 0, 2]]) == []
    assert kept(lists_of(texts, ids=[0, 0, 1, 0])) == []


def test_unseen_words_are_ignored_and_a_log_stays_a_log():
    transformer = NgramFeatures((1, 1), min_lists=1).fit(lists_of([["a", "b"]]))
    logs = BanditLog(lists_of([["z", "a"], ["b", "z b"]])[[1, 1]], [0, 1], [2, 5])
    result = transformer.transform(logs)
    assert (result.reward.tolist(), result.texts) == ([2, 5], logs.texts)
    assert rows_by_name(result, 1) == [{"ng_b": 1}, {"lm": 1, "ng_b": 1}]


def test_an_empty_vocabulary_leaves_the_old_features():
    assert NgramFeatures().fit_transform(lists_of([["", ""]])).feature_names == ("lm",)


def test_odd_words_get_distinct_names_that_survive_a_weights_file(tmp_path):
    words = ["a=b", "#", "|||", "a+b", "a b", "%2B", "+", "x_0", "x_1", "ü", "\x00", "\ufeff", "1:"]
    lists = NgramFeatures(min_lists=1).fit_transform(lists_of([words]))
    weights = {name: at + 0.5 for at, name in enumerate(lists.feature_names)}
    assert len(weights) == 1 + len(words) + 2
    write_weights(weights, tmp_path / "weights", format="name-value")
    assert read_weights(tmp_path / "weights") == weights


def test_a_pipeline_learns_which_word_is_bad(tuner, spoken):
    lists = spoken("wer")
    pipeline = make_pipeline(NgramFeatures((1, 1)), tuner()).fit(lists[:40])
    assert pipeline.score(lists[40:]) > tuner().fit(lists[:40]).score(lists[40:])
    weights = dict(zip(pipeline[-1].feature_names_in_, pipeline[-1].coef_, strict=True))
    assert weights["ng_uh"] < 0


def test_bad_input_is_explained():
    with pytest.raises(InputError, match="text"):
        NgramFeatures().fit([[[1.0]]])
    with pytest.raises(InputError, match="ngram_range"):
        NgramFeatures((2, 1)).fit(lists_of([["a"]]))
    once = NgramFeatures(min_lists=1).fit_transform(lists_of([["a", "b"]]))
    with pytest.raises(InputError, match="ng_a"):
        NgramFeatures(min_lists=1).fit_transform(once)
