import pickle

import numpy as np
import pytest
from pytest import approx

from skcfl import InputError
from skcfl.metrics import BLEU, CHRF, TER, WER
from skcfl.metrics.lookup import as_metric

CANDIDATES = [["the ferry is very late today", "the ferry is late", "", "no"]]
REFERENCES = [["the ferry is very late"]]
each_metric = pytest.mark.parametrize("metric", [BLEU(), CHRF(), TER(), WER()], ids=repr)


@each_metric
def test_the_formula_works_along_the_last_axis(metric):
    statistics = metric.statistics(CANDIDATES, REFERENCES)
    one_by_one = [float(metric.score(row)) for row in statistics]
    assert metric.score(statistics.reshape(2, 2, -1)).ravel() == approx(one_by_one)


@each_metric
def test_fractional_statistics_are_not_rounded(metric):
    total = metric.statistics(CANDIDATES, REFERENCES).sum(axis=0)
    assert metric.score(total / 700) == approx(metric.score(total))


@each_metric
@pytest.mark.filterwarnings("error")
def test_empty_text_scores_zero(metric):
    assert metric.score(metric.statistics([[""]], [[""]])).tolist() == [0]


def test_sentence_scores_leave_the_statistics_alone():
    row = BLEU().statistics(CANDIDATES, REFERENCES)[0]
    before = row.copy()
    BLEU().sentence_score(row)
    assert (row == before).all()


def test_r_plus_one_costs_an_exact_match():
    statistics = BLEU().statistics([["a b c d e"]], [["a b c d e"]])
    assert BLEU().sentence_score(statistics) == approx([100 * np.exp(1 - 6 / 5)])
    assert BLEU(extra_length=0).sentence_score(statistics) == approx([100])
    assert BLEU().score(statistics) == approx([100])


def test_wer_takes_the_closest_reference_and_the_mean_length():
    assert WER().statistics([["a b"]], [["x y z w", "a c"]]).tolist() == [[1, 3]]


def test_metrics_pickle_and_compare_by_settings():
    metrics = [BLEU(), BLEU(lowercase=True), BLEU(tokenize="intl"), BLEU(smoothing="exp")]
    metrics += [BLEU(extra_length=0), CHRF(), CHRF(word_order=2), TER(lowercase=False), WER()]
    assert pickle.loads(pickle.dumps(metrics)) == metrics
    assert len(set(metrics)) == len({metric.signature for metric in metrics}) == len(metrics)
    assert as_metric("BLEU", tokenize="intl", lowercase=None) == BLEU(tokenize="intl")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("bleu", {"smoothing": "laplace"}, "smoothing must be one of 'add-one'"),
        ("bleu", {"extra_length": -1}, "extra_length must be 0 or more"),
        ("wer", {"lowercase": "no"}, "lowercase must be one of"),
        ("chrf", {"word_order": 1.5}, "word_order must be one of"),
        ("blue", {}, "no metric named 'blue'"),
        (BLEU, {}, r"write BLEU\(\)"),
        (BLEU(), {"lowercase": True}, "pass them to its class"),
        (object(), {}, "lacks greater_is_better, signature, statistics, score"),
    ],
)
def test_bad_settings(name, options, message):
    with pytest.raises(InputError, match=message):
        as_metric(name, **options)


@pytest.mark.parametrize(
    ("candidates", "references", "message"),
    [
        (["a b"], [["a b"]], "row 0: the candidates must be a sequence"),
        ([["a b"]], [[]], "row 0: the references must be a sequence"),
        ([["a b"]], [["a", None]], "row 0: the references must be a sequence"),
        ([["a"], ["b"]], [["a"]], "2 lists and references for 1"),
    ],
)
def test_statistics_check_their_layout(candidates, references, message):
    with pytest.raises(InputError, match=message):
        BLEU().statistics(candidates, references)
