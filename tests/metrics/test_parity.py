"""The metrics against sacrebleu, jiwer and Moses."""

import csv
import json
import tracemalloc

import jiwer
import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from skcfl import read_nbest
from skcfl.io.files.text import read_lines
from skcfl.metrics import BLEU, CHRF, TER, WER, corpus_score, sentence_scores, with_references

sentences = st.lists(st.sampled_from(["a", "b", "A", "cd", "e.", "(f)"]), max_size=9).map(" ".join)
several = st.lists(sentences, min_size=1, max_size=3)
corpora = st.lists(st.tuples(several, several), min_size=1, max_size=4)

TWINS = [
    (BLEU(), sacrebleu.BLEU()),
    (BLEU(tokenize="none", lowercase=True), sacrebleu.BLEU(tokenize="none", lowercase=True)),
    (CHRF(), sacrebleu.CHRF()),
    (CHRF(word_order=2, lowercase=True), sacrebleu.CHRF(word_order=2, lowercase=True)),
    (TER(), sacrebleu.TER()),
    (TER(lowercase=False), sacrebleu.TER(case_sensitive=True)),
]


@pytest.mark.parametrize(("ours", "theirs"), TWINS, ids=[ours.signature for ours, _ in TWINS])
@given(corpus=corpora)
def test_corpus_scores_equal_sacrebleus(ours, theirs, corpus):
    statistics = ours.statistics(*zip(*corpus, strict=True))
    texts = [text for candidates, _ in corpus for text in candidates]
    padded = [[*entry, None, None][:3] for candidates, entry in corpus for _ in candidates]
    expected = theirs.corpus_score(texts, list(zip(*padded, strict=True))).score
    assert ours.score(statistics.sum(axis=0)) == approx(expected)


@pytest.mark.parametrize(
    ("smoothing", "method"),
    [("add-one", "add-k"), ("exp", "exp"), ("floor", "floor"), ("none", "none")],
)
@given(candidates=several, references=several)
def test_sentence_bleu_equals_sacrebleus(smoothing, method, candidates, references):
    bleu = BLEU(smoothing=smoothing, extra_length=0)
    statistics = bleu.statistics([candidates], [references])
    expected = [sacrebleu.sentence_bleu(text, references, method) for text in candidates]
    assert statistics.tolist() == [
        [plain.sys_len, plain.ref_len, *plain.counts, *plain.totals]
        for plain in (sacrebleu.sentence_bleu(text, references) for text in candidates)
    ]
    assert bleu.sentence_score(statistics) == approx([each.score for each in expected])


@given(candidates=several, reference=sentences)
def test_wer_equals_jiwers(candidates, reference):
    scores = WER().score(WER().statistics([candidates], [[reference]]))
    assert scores == approx([100 * jiwer.wer(reference, text) for text in candidates])


@pytest.mark.parametrize(
    ("length", "reference_length", "n_words", "n_pairs"),
    [
        (12, 10, 4, 150),
        (30, 30, 2, 2),  # runs out of trials
        (70, 30, 40, 3),  # leaves the beam
        (30, 90, 60, 3),
        (2, 130, 30, 10),  # widens the beam
    ],
)
def test_ter_follows_sacrebleus_search(length, reference_length, n_words, n_pairs):
    random = np.random.default_rng(0)
    for _ in range(n_pairs):
        text, reference = (
            " ".join(map(str, random.integers(0, n_words, size)))
            for size in (length, reference_length)
        )
        expected = sacrebleu.sentence_ter(text, [reference]).num_edits
        assert TER().statistics([[text]], [[reference]])[0, 0] == expected


@pytest.mark.parametrize(("run", "distance"), [(10, 12), (11, 12), (2, 50), (2, 51)])
def test_ter_limits_on_a_move(run, distance):
    words = [f"w{n}" for n in range(run + distance)]
    text, reference = " ".join(words[run:] + words[:run]), " ".join(words)
    expected = sacrebleu.sentence_ter(text, [reference]).num_edits
    assert TER().statistics([[text]], [[reference]])[0, 0] == expected


def test_ter_needs_memory_linear_in_the_length():
    words = [f"w{n}" for n in range(30_000)]
    text, reference = " ".join([*words[3:9], *words[:3], *words[9:]]), " ".join(words)
    TER().statistics([["a"]], [["b"]])  # compiles, untraced
    tracemalloc.start()
    edits = TER().statistics([[text]], [[reference]])[0, 0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert edits == 1
    assert peak < 50e6


def test_golden_sentence_scores(real_data):
    cases = json.loads((real_data / "golden/bleu.json").read_text("utf-8"))["cases"]
    moses = BLEU(tokenize="none", smoothing="add-one-all", extra_length=0)
    add_k = BLEU(tokenize="none", extra_length=0)
    statistics = moses.statistics([[case["hyp"]] for case in cases], [c["refs"] for c in cases])
    assert add_k.sentence_score(statistics) / 100 == approx([c["sacrebleu_add1"] for c in cases])
    # Moses splits on the space character alone.
    plain = [not set("".join([c["hyp"], *c["refs"]])) & set("\t\xa0\r") for c in cases]
    assert plain.count(False) == 3
    expected = np.array([case["moses_sentence_bleu"] for case in cases])
    assert moses.sentence_score(statistics)[plain] / 100 == approx(expected[plain], abs=2e-6)
    counts = np.array([case["moses_stats"]["closest"] for case in cases])
    assert (statistics[:, [2, 6, 3, 7, 4, 8, 5, 9, 1]] == counts)[plain].all()


@pytest.fixture(scope="module")
def captions(real_data):
    folder = real_data / "captions-en-de"
    return read_nbest(folder / "dev.nbest.xz"), read_lines(folder / "dev.ref")


@pytest.mark.parametrize(("ours", "theirs"), TWINS[::2], ids=["bleu", "chrf", "ter"])
def test_real_translations(captions, ours, theirs):
    lists, references = captions
    positions = np.random.default_rng(0).integers(lists.sizes)
    expected = theirs.corpus_score(lists.texts_at(positions), [references]).score
    assert corpus_score(with_references(lists, references, ours), positions) == approx(expected)


def test_real_transcripts(real_data):
    folder = real_data / "asr-librispeech"
    references = folder / "dev_other.ref"
    lists = read_nbest(folder / "dev_other.nbest.gz", references=references, metric="wer")
    positions = np.random.default_rng(0).integers(lists.sizes)
    expected = 100 * jiwer.wer(read_lines(references), lists.texts_at(positions))
    assert corpus_score(lists, positions) == approx(expected)
    assert corpus_score(lists) == approx(3.61, abs=0.005)


def test_the_default_sentence_bleu_is_the_logged_reward(real_data):
    folder = real_data / "captions-en-de"
    scores = sentence_scores(read_nbest(folder / "train.nbest.xz", references=folder / "train.ref"))
    with (folder / "train.feedback.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    ours = [scores[int(row["id"])][0] / 100 for row in rows]
    assert ours == approx([float(row["reward"]) for row in rows], abs=1e-4)
