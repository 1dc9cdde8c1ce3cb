from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from skcfl import BanditLog, InputError, NBest, with_references, write_nbest
from skcfl.metrics import BLEU, WER, corpus_score, oracle_positions, sentence_scores
from skcfl.metrics import references as references_module
from skcfl.metrics.scoring import flat_gains

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")


def lists_of(*texts, ids=None):
    return NBest([np.zeros((len(each), 1)) for each in texts], texts=texts, ids=ids)


def test_sacrebleus_layout_is_refused_with_both_counts():
    with pytest.raises(InputError, match=r"3 lists but references for 1.*zip\(\*references\)"):
        with_references(lists_of(["a"], ["b"], ["c"]), [["a", "b", "c"]])


@pytest.mark.parametrize(
    "references",
    [
        [["a b"], ["c d", "c e"]],
        ["a b", ("c d", "c e")],
        [["a b", ""], ["c d", "c e"]],
        [[None, "a b"], ["c d", "c e"]],
        zip(["a b", "c d"], [" ", "c e"], strict=True),
        {1: ["c d", "c e"], 0: "a b"},
        pd.DataFrame({"one": ["a b", "c d"], "two": [None, "c e"]}),
    ],
)
def test_padding_is_no_empty_reference(references):
    lists = with_references(lists_of(["", "a b"], ["c e"]), references, "wer")
    assert [scores.tolist() for scores in sentence_scores(lists)] == [[100, 0], [0]]


@pytest.mark.parametrize(
    ("references", "message"),
    [
        ("ab", "but is a str"),
        ({"a", "b"}, "but is a set"),
        (None, "but is a NoneType"),
        (["a", []], "list 9 has no reference"),
        (["a", None], "list 9 has no reference"),
        (["a", 3], "list 9: a reference must be a string"),
        (["a", [["b"]]], "list 9: a reference must be a string"),
        ({4: "a"}, "1 of 2 lists have no reference: 9"),
    ],
)
def test_bad_references(references, message):
    with pytest.raises(InputError, match=message):
        with_references(lists_of(["a"], ["b"], ids=[4, 9]), references)


def test_text_and_references_are_asked_for():
    with pytest.raises(InputError, match="no text"):
        with_references(np.zeros((1, 2, 1)), ["a"])
    with pytest.raises(InputError, match="no references"):
        corpus_score(lists_of(["a"]))


def test_corpus_wer_pools_the_words():
    nine = "a b c d e f g h i"
    assert corpus_score(with_references(lists_of(["x"], [nine]), ["y", nine], "wer")) == approx(10)


def test_an_empty_reference_keeps_gains_finite():
    lists = with_references(lists_of(["uh", ""], ["a b"]), ["", "a b"], "wer")
    assert corpus_score(lists) == approx(50)
    assert flat_gains(lists).tolist() == [-1, 0, 0]


@pytest.mark.parametrize("split", ["ca@@ t", "▁ca t", "ca ##t"])
def test_subword_marks_on_one_side_are_refused(split):
    for text, reference, side in [(split, "cat", "candidates"), ("cat", split, "references")]:
        with pytest.raises(InputError, match=f"Only the {side} are split.*strip-subwords"):
            with_references(lists_of([text], [text]), [reference] * 2)
    assert corpus_score(with_references(lists_of([split]), [split], "wer")) == 0
    stray = with_references(lists_of([split], *[["cat"]] * 19), ["cat"] * 20, "wer")
    assert corpus_score(stray) == 10


def test_a_long_text_is_cut_inside_its_quotes(caplog):
    caplog.set_level("INFO")
    with_references(NBest([[[0]]], texts=[["word " * 30]]), ["word"])
    assert caplog.messages[0].endswith("wo...' is scored against 'word'.")


def test_one_pair_is_shown(caplog):
    caplog.set_level("INFO")
    with_references(lists_of(["a cat </s>", "b"]), ["a cat"])
    assert caplog.messages == [
        "To check the pairing: the candidate 'a cat </s>' is scored against 'a cat'."
    ]


def test_a_log_with_repeats_stays_a_log():
    logs = BanditLog(lists_of(["a", "b"], ["unused"], ["c"])[[2, 0, 0]], [0, 1, 0], [1, 2, 3])
    scored = with_references(logs, ["c", "b", "b"], "wer")
    assert scored.reward.tolist() == [1, 2, 3]
    assert flat_gains(scored).tolist() == [0, -1, 0, -1, 0]
    assert flat_gains(with_references(logs, ["c", "b", "a"], "wer")).tolist() == [0, -1, 0, 0, -1]


def random_lists(seed, n_lists):
    random = np.random.default_rng(seed)

    def sentence():
        return " ".join(random.choice(list("abc"), random.integers(3, 12)))

    texts = [[sentence() for _ in range(3)] for _ in range(n_lists)]
    return lists_of(*texts), [[sentence() for _ in range(1 + n % 2)] for n in range(n_lists)]


@pytest.mark.parametrize("metric", ["bleu", "chrf", "ter", "wer"])
def test_blocks_change_nothing(metric, monkeypatch):
    lists, references = random_lists(0, 9)
    whole = flat_gains(with_references(lists, references, metric))
    monkeypatch.setattr(references_module, "BLOCK_ROWS", 7)
    assert flat_gains(with_references(lists, references, metric)).tolist() == whole.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_the_oracle(seed):
    lists, references = random_lists(seed, 4)
    wer = with_references(lists, references, "wer")
    least = min(corpus_score(wer, picks) for picks in product(range(3), repeat=4))
    assert corpus_score(wer, oracle_positions(wer)) == approx(least)

    bleu = with_references(lists, references)
    oracle = oracle_positions(bleu)
    for row, position in product(range(4), range(3)):
        neighbour = np.where(np.arange(4) == row, position, oracle)
        assert corpus_score(bleu, neighbour) <= corpus_score(bleu, oracle) + 1e-9


class ExactMatch:
    greater_is_better = True
    signature = "exact"

    def __init__(self, **replaced):
        vars(self).update(replaced)

    def statistics(self, candidates, references):
        pairs = zip(candidates, references, strict=True)
        return [[text in wanted, 1] for texts, wanted in pairs for text in texts]

    def score(self, statistics):
        return statistics[..., 0] / statistics[..., 1]


@pytest.mark.parametrize("scale", [1, 100])
def test_a_metric_from_elsewhere(scale):
    metric = ExactMatch(score=lambda statistics: scale * ExactMatch().score(statistics))
    lists = with_references(lists_of(["a", "b"], ["c"]), ["b", "c"], metric)
    assert corpus_score(lists) == scale / 2
    assert flat_gains(lists).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"statistics": lambda *_: [[1, 1]]}, r"exact.*expected shape \(3, 2\), got \(1, 2\)"),
        ({"statistics": lambda *_: [1, 1, 1]}, r"exact.*gave shape \(3,\)"),
        ({"statistics": lambda *_: [[1], [1, 2], [1]]}, "exact gave no table"),
        ({"statistics": lambda *_: [[1, 1], [np.nan, 1], [1, 1]]}, "list 0, candidate 1.*exact"),
        ({"score": lambda rows: rows[0] / rows[1]}, "exact: score must work along the last axis"),
        ({"score": lambda rows: float(rows[0])}, "exact: score failed"),
        ({"sentence_score": lambda rows: rows[:, 1] * np.inf}, "exact: sentence_score gave inf"),
        ({"signature": lambda: "exact"}, "attributes, not methods"),
    ],
)
def test_a_faulty_metric_is_named(fault, message):
    with pytest.raises(InputError, match=message):
        flat_gains(with_references(lists_of(["a", "b"], ["c"]), ["a", "c"], ExactMatch(**fault)))


def test_a_series_is_joined_by_string_ids_and_otherwise_by_position():
    backwards = pd.Series({"v": "b", "u": "a"})
    named = lists_of(["a"], ["b"], ids=["u", "v"])
    assert corpus_score(with_references(named, backwards, "wer")) == 0
    assert corpus_score(with_references(named, pd.Series(["a", "b"]), "wer")) == 0
    assert corpus_score(with_references(named, backwards.to_frame(), "wer")) == 0
    some_rows = pd.Series(["a", "b"], index=[7, 0])
    assert corpus_score(with_references(lists_of(["a"], ["b"]), some_rows, "wer")) == 0
    with pytest.raises(InputError, match="no reference: u"):
        with_references(named, pd.Series({"v": "b", "w": "a"}))


@pytest.mark.parametrize("table", [pd.Series, pd.DataFrame])
def test_an_index_that_can_be_read_in_two_ways_is_refused(table):
    lists = lists_of(["a"], ["b"])
    with pytest.raises(InputError, match="ids in another order"):
        with_references(lists, table(["b", "a"], index=[1, 0]))
    with pytest.raises(InputError, match="index repeats 'u'"):
        with_references(lists_of(["a"], ["b"], ids=["u", "v"]), table(["a", "c"], index=["u", "u"]))
    for index in [1, 0], None:
        references = table(["b", "a"], index=index)
        assert corpus_score(with_references(lists[[1, 0]], references, "wer")) == 0


def test_a_frames_missing_value_is_padding():
    frame = pd.DataFrame({"first": ["x", "x"], "second": [None, "b"]}).convert_dtypes()
    assert corpus_score(with_references(lists_of(["x"], ["b"]), frame, "wer")) == 0


@pytest.mark.parametrize("metric", ["bleu", "chrf", "ter", "wer"])
def test_references_that_fit_no_better_than_others_are_refused(task, metric):
    references = task.references["dev"]
    with_references(task.dev, references, metric)
    shifted = [*references[1:], references[0]]
    with pytest.raises(InputError, match="about as well against other lists' references"):
        with_references(task.dev, shifted, metric)
    assert len(with_references(task.dev, shifted, metric, trust_references=True)) == len(shifted)


def test_tune_writes_nothing_for_references_in_another_order(task, tmp_path, skcfl_command):
    write_nbest(task.dev, lists := tmp_path / "dev.skcfl")
    (references := tmp_path / "ref").write_text("\n".join(task.references["dev"][::-1]), "utf-8")
    tune = "tune", lists, "--ref", references, "--method", "pro", "-o", tmp_path / "w.json"
    assert "--trust-references" in skcfl_command(*tune).stderr
    assert not (tmp_path / "w.json").exists()
    assert skcfl_command(*tune, "--trust-references").exit_code == 0


def test_the_refusal_names_the_options_that_settle_it(task):
    capitals = [text.upper().rstrip(" .") for text in task.references["dev"]]
    with pytest.raises(InputError, match="--lowercase"):
        with_references(task.dev, capitals, "wer")
    with_references(task.dev, capitals, WER(lowercase=True))

    lines = ["".join(chr(0x4E00 + 9 * line + at) for at in range(9)) for line in range(20)]
    unspaced = lists_of(*([line[:-1]] for line in lines))
    with pytest.raises(InputError, match="--tokenize zh"):
        with_references(unspaced, lines)
    with_references(unspaced, lines, BLEU(tokenize="zh"))


def test_answers_from_a_small_set_are_not_refused():
    answers = ["yes", "no", "yes"] * 20
    assert corpus_score(with_references(lists_of(*zip(answers)), answers, "wer")) == 0
