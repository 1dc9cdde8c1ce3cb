import gc
import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from skcfl import BanditLog, InputError, NBest, PerCandidate, PROTuner, registry
from skcfl.features import block, vocabulary
from skcfl.features.computed import with_named_features
from skcfl.features.text import TextFeatures
from skcfl.features.words import AS_IN_NAMES, AT_SPACES, Letters, keys_of, words_of
from skcfl.io import read_weights, write_weights
from skcfl.linear.names import weighted
from skcfl.linear.scores import flat_scores
from skcfl.tuners import NgramFeatures

WORDS = ["the", "ferry", "Ferry", "船", "が", "50%", "a+b", "#1", "x_0", "=", "!", "नमस्ते", "\n"]


def random_lists(seed, n_lists=40, given=False):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 6, n_lists)

    def text():
        return " ".join(rng.choice(WORDS, rng.integers(0, 7)))

    features = [np.c_[rng.normal(size=n), np.full(n, rng.normal())] for n in sizes]
    return NBest(
        features if given else None,
        texts=[[text() for _ in range(n)] for n in sizes],
        systems=[list(rng.choice(["llama3:8b", "gpt 4+", "x_0", ""], n)) for n in sizes],
        sources=[text() for _ in sizes],
        feature_names=["lm", "user tier"] if given else None,
    )


def matrix(lists):
    return sparse.vstack([sparse.csr_array(each) for each in lists]).toarray()


def column(lists, name):
    return matrix(with_named_features(lists, [name]))[:, -1]


def test_words_in_spaced_and_unspaced_scripts():
    assert words_of("Don't STOP, 50%") == ["don", "'", "t", "stop", ",", "50", "%25"]
    assert words_of("東京へ行くGPT4") == ["東", "京", "へ", "行", "く", "gpt4"]
    assert words_of("नमस्ते 한국어 co\u00adop") == ["नमस्ते", "한국어", "coop"]


@pytest.mark.parametrize(
    "transformer", [TextFeatures(min_lists=1), NgramFeatures((1, 3), min_lists=1)]
)
def test_names_compute_what_they_did_in_0_2_0(transformer):
    """The file holds what that release computed. Users' weights depend on it: never renew it."""
    stored = json.loads(Path(__file__).with_name("released_values.json").read_bytes())
    lists, expected = NBest(**stored["given"]), stored[type(transformer).__name__]
    made = transformer.fit_transform(lists)
    found = dict(zip(made.feature_names[2:], matrix(made).T[2:], strict=True))
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-6, err_msg=name)


@pytest.mark.parametrize("splitter", [AS_IN_NAMES, AT_SPACES])
def test_keys_stand_for_the_words_that_a_plain_split_finds(splitter):
    rng = np.random.default_rng(0)
    letters = [chr(code) for code in [*range(0x2100), *rng.integers(0x110000, size=500)]]
    letters += [*"ﬁﬆ\ufeff", *"ab " * 1000]
    texts = ["".join(part) for part in np.array_split(rng.permutation(np.array(letters, "O")), 300)]
    texts += ["", "\u00ad", "a" * 300_000]
    split = [splitter.words_of(text) for text in texts]
    for more, terms in enumerate(splitter.ngrams(Letters(texts), 3, " ")):
        expected = [
            (row, " ".join(words[at : at + more + 1]))
            for row, words in enumerate(split)
            for at in range(len(words) - more)
        ]
        spelt = list(map(terms.spell, range(len(terms.keys))))
        assert list(zip(terms.rows, spelt, strict=True)) == expected
        np.testing.assert_array_equal(terms.keys, keys_of(spelt, " "))
        assert len(set(terms.keys)) == len(set(spelt))


def test_a_word_matches_only_as_it_is_spelt_in_names():
    names = ["text.word:Yes", "text.word:%", "text.word:", "text.word:yes+%25", "text.bigram:yes"]
    names += ["text.word:yes\0", "text.word:yes ", "text.word:%25", "text.bigram:yes+%25"]
    found = matrix(with_named_features(NBest(texts=[["Yes %"]]), names))
    assert np.flatnonzero(found).tolist() == [7, 8]


def test_blocks_change_nothing(monkeypatch):
    lists = random_lists(5, given=True)
    logs = BanditLog(lists[np.arange(80) // 2], [0] * 80, [0] * 80, user=np.arange(80) % 7)
    whole = TextFeatures(min_lists=7).fit_transform(logs)
    monkeypatch.setattr(block, "BLOCK_BYTES", 500)
    monkeypatch.setattr(vocabulary, "_PENDING", 50)
    parts = TextFeatures(min_lists=7).fit_transform(logs)
    assert whole.feature_names == parts.feature_names
    np.testing.assert_array_equal(matrix(whole), matrix(parts))


def test_a_block_is_freed_as_soon_as_it_is_done():
    gc.collect()
    gc.disable()
    try:
        TextFeatures(min_lists=1).fit(random_lists(6, given=True))
        assert not any(type(each) is block.Block for each in gc.get_objects())
    finally:
        gc.enable()


def test_a_list_may_be_longer_than_a_block():
    lists = NBest(texts=[["a b", "a c", "d"] * 2000])
    expected = np.array([1999 + 1000, 1999 + 1000, 1999] * 2000) / 5999
    np.testing.assert_allclose(column(lists, "text.agreement:words_confirmed"), expected, 1e-6)


def test_measures_equal_a_comparison_of_every_pair(monkeypatch):
    monkeypatch.setattr(block, "BLOCK_BYTES", 500)
    lists = random_lists(0)

    def trigrams(text):
        return {f" {text} "[at : at + 3] for at in range(len(text))}

    def share(part, whole):
        return len(part) / whole if whole else 0

    def cosine(a, b):
        return share(a & b, np.sqrt(len(a) * len(b)))

    def bigrams(text):
        return set(zip(words_of(text), words_of(text)[1:], strict=False))

    rows = []
    for texts, source in zip(lists.texts, map(str.strip, lists.sources), strict=True):
        texts = [text.strip() for text in texts]
        for at, text in enumerate(texts):
            others, asked = texts[:at] + texts[at + 1 :], set(words_of(source))
            new, new_pairs = set(words_of(text)) - asked, bigrams(text) - bigrams(source)
            pairwise = {
                "characters": [cosine(trigrams(text), trigrams(other)) for other in others],
                "copies": [text == other for other in others],
                "words_confirmed": [share(new & set(words_of(o)), len(new)) for o in others],
                "bigrams_covered": [
                    share(new_pairs & bigrams(o), len(bigrams(o) - bigrams(source))) for o in others
                ],
            }
            lengths = np.log1p([len(each) for each in texts])
            rows.append(
                {f"text.agreement:{name}": np.mean(v or [0]) for name, v in pairwise.items()}
                | {
                    "text.source:characters": cosine(trigrams(text), trigrams(source)),
                    "text.source:words_covered": share(asked & set(words_of(text)), len(asked)),
                    "text.length:from_median": abs(lengths[at] - np.median(lengths)),
                    "text.marks:exclamations": np.log1p(text.count("!")),
                }
            )
    expected = [list(row.values()) for row in rows]
    np.testing.assert_allclose(matrix(with_named_features(lists, rows[0])), expected, atol=1e-6)


@pytest.mark.parametrize("unit", ["characters", "words_confirmed", "bigrams_confirmed"])
def test_the_odd_one_out_agrees_least_in_chinese_and_japanese(unit):
    texts = [
        ["今天早上我们坐火车去北京。", "他喜欢吃苹果。", "今天早晨我们乘火车去北京。"],
        ["私は東京へ行きます。", "猫が寝ている。", "私は東京に行きます。"],
    ]
    values = column(NBest(texts=texts), f"text.agreement:{unit}").reshape(2, 3)
    assert (values[:, 1] < values[:, 0] / 2).all()


def test_the_way_a_text_was_saved_changes_nothing():
    texts = ["Café ouvert?\nOui", "Fermé!"]
    saved = [unicodedata.normalize("NFD", text).replace("\n", "\r\n") + " " for text in texts]
    made = [TextFeatures(min_lists=1).fit_transform(NBest(texts=[each])) for each in (texts, saved)]
    assert made[0].feature_names == made[1].feature_names
    np.testing.assert_array_equal(*map(matrix, made))


@pytest.mark.parametrize("words", [True, False])
def test_a_name_gives_the_same_values_in_any_order_and_company(words):
    lists = random_lists(1, given=True)
    transformer = TextFeatures(words=words)
    whole = transformer.fit_transform(lists)
    assert whole.feature_names == tuple(transformer.get_feature_names_out())
    assert sparse.issparse(whole[0]) == words
    assert "text.route_given:user%20tier+gpt%204%2B" in whole.feature_names
    np.testing.assert_array_equal(matrix(transformer.transform(lists)), matrix(whole))
    order = np.random.default_rng(0).permutation(np.arange(2, len(whole.feature_names)))
    part = with_named_features(lists[[7, 3, 7]], [whole.feature_names[at] for at in order])
    np.testing.assert_allclose(matrix(part)[:, 2:], matrix(whole[[7, 3, 7]])[:, order], atol=1e-6)


@pytest.mark.parametrize("file", ["weights.json", "weights.txt"])
def test_the_weights_alone_score_new_texts_as_the_pipeline_does(tmp_path, file):
    train, test = random_lists(2), random_lists(3)
    gains = [[text.count("ferry") for text in texts] for texts in train.texts]
    steps = TextFeatures(), PerCandidate(MaxAbsScaler()), PROTuner(random_state=0)
    pipeline = make_pipeline(*steps).fit(train, gains)
    write_weights(pipeline, tmp_path / file)
    scores = flat_scores(*weighted(read_weights(tmp_path / file), test))
    np.testing.assert_allclose(scores, np.concatenate(pipeline.decision_function(test)), atol=1e-4)
    assert scores.std() > 0


@pytest.mark.filterwarnings("ignore:These features are constant")
def test_products_with_features_that_a_step_changed_are_not_exported(tmp_path):
    lists = random_lists(2, given=True)
    steps = PerCandidate(MaxAbsScaler()), TextFeatures(), PROTuner(random_state=0)
    pipeline = make_pipeline(*steps).fit(lists, [rows[:, 0] for rows in lists])
    with pytest.raises(InputError, match="Make TextFeatures the first step"):
        write_weights(pipeline, tmp_path / "weights.json")


def test_unseen_words_and_systems_weigh_nothing():
    weights = {"text.word:yes": 1.0, "text.system:a": 2.0, "text.route_word:why+a": 4.0}
    lists = NBest(texts=[["Yes", "new", "new"]], systems=[["z", "a", "z"]], sources=["Why"])
    assert flat_scores(*weighted(weights, lists)).tolist() == [1, 6, 0]


def test_what_the_weights_need_and_the_lists_lack_is_named():
    with pytest.raises(InputError, match=r"text.word:\* are computed from the candidates' text"):
        weighted({"text.word:a": 1}, NBest(systems=[["a"]]))
    with pytest.raises(InputError, match=r"text.system:\* are computed from the system"):
        weighted({"text.system:a": 1, "text.length:words": 1}, NBest(texts=[["a"]]))
    with pytest.raises(InputError, match="lack: judge"):
        weighted({"text.word:a": 1, "judge": 2}, NBest(texts=[["a"]]))
    with pytest.raises(InputError, match=r"text\.length:inches"):
        weighted({"text.length:inches": 1}, NBest(texts=[["a"]]))
    with pytest.raises(InputError, match="no feature named 'absent'"):
        weighted({"plugin.absent::0": 1}, NBest(texts=[["a"]]))


class LetterCounts:
    def __init__(self, model="e"):
        self.model = model

    def compute(self, lists):
        asked = np.repeat([source.count(self.model) for source in lists.sources], lists.sizes)
        return {"text": [t.count(self.model) for each in lists.texts for t in each], "in:": asked}


@pytest.fixture
def letters(monkeypatch):
    found = registry.Catalogue({"letters": registry.Entry(LetterCounts, "test")}, [])
    monkeypatch.setattr(registry, "catalogue", lambda kind: found)


def test_a_plugin_is_found_again_by_the_names_of_its_features(letters):
    lists = random_lists(4)
    made = TextFeatures(["letters", "letters:a+"]).fit_transform(lists)
    names = [name for name in made.feature_names if "plugin" in name]
    assert names[:2] == ["plugin.letters:e:text", "plugin.letters:a%2B:text"]
    assert "text.route_plugin:plugin.letters:e:in%253A+llama3:8b" in names
    expected = matrix(made)[:, [made.feature_names.index(name) for name in names]]
    np.testing.assert_array_equal(matrix(with_named_features(lists, names)), expected)
    assert expected[:, 0].tolist() == [t.count("e") for each in lists.texts for t in each]


def test_learning_pins_a_plugins_model_and_a_stored_name_stays_as_it_is(letters, monkeypatch):
    monkeypatch.setattr(LetterCounts, "pinned", lambda self: self.model + "e", raising=False)
    lists = NBest(texts=[["see", "sea"]], sources=["a"])
    assert "plugin.letters:ee:text" in TextFeatures(["letters"]).fit_transform(lists).feature_names
    names = ["plugin.letters:ee:text", "plugin.letters:e:text"]
    assert with_named_features(lists, names)[0].tolist() == [[1, 2], [0, 1]]


@pytest.mark.parametrize(
    ("values", "message"), [([1], "gave shape"), ([1, np.nan], "list 0, candidate 1")]
)
def test_a_plugins_wrong_values_are_refused(letters, monkeypatch, values, message):
    monkeypatch.setattr(LetterCounts, "compute", lambda self, lists: {"x": values})
    with pytest.raises(InputError, match=message):
        TextFeatures(["letters"]).fit(NBest(texts=[["a", "b"]]))
