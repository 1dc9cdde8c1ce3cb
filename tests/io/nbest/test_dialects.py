import bz2
import gzip
import json
import lzma

import numpy as np
import pytest
from scipy import sparse

from skcfl import InputError, read_nbest

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "lists"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_nbest(path, **options)

    return read


def rows(lists):
    """Each candidate as (id, text, the features that are not 0, total)."""
    found = []
    for at, matrix in enumerate(lists):
        matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
        for position, row in enumerate(matrix):
            named = {name: v for name, v in zip(lists.feature_names, row, strict=True) if v}
            total = None if lists.model_score is None else lists.model_score[at][position]
            found.append((lists.ids[at], lists.texts[at][position], named, total))
    return found


DIALECTS = {
    "moses": (
        "0 ||| a b  ||| LM0= -4.5 TM0= -1 -2 ||| -7 ||| 0-1=0-1 ||| 0-0 1-1\n",
        [(0, "a b", {"LM0": -4.5, "TM0_0": -1, "TM0_1": -2}, -7)],
    ),
    "moses sparse": (
        "0 ||| a ||| LM0= -1 WT_=~== 2 TM0= 3 4\n0 ||| b ||| LM0= -2 TM0= 5 6\n",
        [
            (0, "a", {"LM0": -1, "WT_=~=": 2, "TM0_0": 3, "TM0_1": 4}, None),
            (0, "b", {"LM0": -2, "TM0_0": 5, "TM0_1": 6}, None),
        ],
    ),
    "old moses": (
        "3||| a ||| d: 1 -7.5 lm: -4 w: -1 lm: -5 ||| -2\n",
        [(3, "a", {"d_0": 1, "d_1": -7.5, "lm_0": -4, "lm_1": -5, "w": -1}, -2)],
    ),
    "traced and factored": (
        "0 ||| the|DT |0-0| cat|NN |1-2,wa=0-0 |  ||| w: -2 ||| 1\n",
        [(0, "the|DT cat|NN", {"w": -2}, 1)],
    ),
    "cdec": (
        "0 ||| a ||| Glue=3 R:x=y=1 ||| 0\n0 ||| b ||| tm_pt_3=-2e-1 Glue=1 ||| 2\n"
        "0 ||| c ||| ||| 1",
        [
            (0, "a", {"Glue": 3, "R:x=y": 1}, 0),
            (0, "b", {"Glue": 1, "tm_pt_3": -0.2}, 2),
            (0, "c", {}, 1),
        ],
    ),
    "bare numbers": ("0 ||| a ||| -1 .5 ||| 3.\n", [(0, "a", {"x0": -1, "x1": 0.5}, 3)]),
    "nematus": ("0 ||| a ||| 0.25\n", [(0, "a", {"x0": 0.25}, None)]),
    "no spaces": ("0|||a b|||1 2|||3\n", [(0, "a b", {"x0": 1, "x1": 2}, 3)]),
    "phrasal": (
        "0 ||| a ||| TM:lex(f|t): -2.5E1 LexR::swap: 1E0 \r\n",
        [(0, "a", {"TM:lex(f|t)": -25, "LexR::swap": 1}, None)],
    ),
    "marian": (
        "0 ||| a ||| 0-0 1-1 ||| WordScores= -1 -2 ||| F0= -3 ||| -3\n"
        "0 ||| b ||| 0.9,0.1 0.2,0.8 ||| WordScores= -4 ||| F0= -4 ||| -4\n"
        "0 |||  |||  ||| WordScores= ||| F0= -5 ||| -5\n",
        [(0, "a", {"F0": -3}, -3), (0, "b", {"F0": -4}, -4), (0, "", {"F0": -5}, -5)],
    ),
    "marian, word scores among the features": (
        "0 ||| a ||| WordScores= -0.1 -2e-1 F0= -0.3 ||| -0.3\n"
        "0 ||| b ||| 0-0 ||| F0= -6 WordScores= -1 -2 -3 ||| -6\n",
        [(0, "a", {"F0": -0.3}, -0.3), (0, "b", {"F0": -6}, -6)],
    ),
    "phrasal with a total and an alignment": (
        "0 ||| a ||| LM: -2.5E1 ||| -1.2E0 ||| 0-0 1-1\n",
        [(0, "a", {"LM": -25}, -1.2)],
    ),
    "sockeye with a blank source": (
        '{"score": -Infinity, "sentence_id": 1, "translation": ""}\n'
        '{"sentence_id": 2, "translations": ["a", "b"], "scores": [1, 2]}\n',
        [(0, "", {}, None), (1, "a", {"cost": 1}, None), (1, "b", {"cost": 2}, None)],
    ),
    "letor": (
        "# a comment\n2 qid:7 1:0.5 3:-1 #docid = a\n0 qid:7 2:4\n",
        [(7, "docid = a", {"f1": 0.5, "f3": -1}, None), (7, "", {"f2": 4}, None)],
    ),
    "empty text": (
        "0 |||  ||| lm= -1\n0 ||| ||| lm= -2\n0 ||| a ||| lm= -3\n",
        [(0, "", {"lm": -1}, None), (0, "", {"lm": -2}, None), (0, "a", {"lm": -3}, None)],
    ),
    "bars and odd breaks in text": (
        "u-1 ||| a|||b |||| c\rd\u2028e\u00a0 ||| lm= 1\n",
        [("u-1", "a|||b |||| c\rd\u2028e\u00a0", {"lm": 1}, None)],
    ),
    "fairseq": (
        "2024 | INFO | fairseq.tasks | loaded\nS-1\tzwei\nT-1\ttwo\nH-1\t-0.5\ttw@@ o\n"
        "D-1\t-0.5\ttwo\nP-1\t-0.2 -0.8\nH-1\t-1\t\nD-1\t-1\t\n"
        " 50%|## | 1/2 [00:01]S-0\teins\nH-0\t-2\tone\nD-0\t-2\tone\nGenerate test with beam=2\n",
        [
            (0, "one", {"score": -2}, -2),
            (1, "two", {"score": -0.5}, -0.5),
            (1, "", {"score": -1}, -1),
        ],
    ),
    "sockeye": (
        '{"sentence_id": 1, "translations": ["a", "b"], "scores": [0.5, 0.75]}\n'
        '{"sentence_id": 2, "translations": ["c"], "scores": [[1]]}\n',
        [
            (0, "a", {"cost": 0.5}, None),
            (0, "b", {"cost": 0.75}, None),
            (1, "c", {"cost": 1}, None),
        ],
    ),
    "jsonl": (
        '{"id": "q", "text": "a\\n ||| b", "features": {"lm": -1}, "total": 2, "note": 1}\n',
        [("q", "a\n ||| b", {"lm": -1}, 2)],
    ),
    "jsonl, flat": (
        '{"qid": 4, "hyp": "a", "lm": -1, "system": "x", "rank": 1}\n',
        [(4, "a", {"lm": -1}, None)],
    ),
    "jsonl, a list a line": (
        '{"candidates": [{"text": "a", "features": [1, 2]}, {"text": "b", "features": [3, 0]}]}',
        [(0, "a", {"x0": 1, "x1": 2}, None), (0, "b", {"x0": 3}, None)],
    ),
    "jsonl, a list a line with two ids": (
        '{"id": 3, "request_id": "r", "candidates": [{"id": 9, "text": "a", "features": [1]}]}',
        [(3, "a", {"x0": 1}, None)],
    ),
    "json array": ('[\n {"id": 0, "text": "a", "lm": 1}\n]', [(0, "a", {"lm": 1}, None)]),
    "csv": (
        ',id,text,lm,total\n0,7,"a,\n""b""",-1.5,2\n1,7,,2,1\n',
        [(7, 'a,\n"b"', {"lm": -1.5}, 2), (7, "", {"lm": 2}, 1)],
    ),
    "csv with ids as floats": ("id,text,%\n2.0,a,1\n", [(2, "a", {"%": 1}, None)]),
    "spreadsheet": (
        "Export of lists\r\n\r\nID;Hypothesis;LM\r\n0;a;-1,5\r\n;;\r\n",
        [(0, "a", {"LM": -1.5}, None)],
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialect(read, dialect):
    content, expected = DIALECTS[dialect]
    assert rows(read(content)) == expected


SAVED_AS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz members": lambda t: (
        lzma.compress(t[:9].encode()) + bytes(4) + lzma.compress(t[9:].encode())
    ),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-be"),
    "cr lf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize(
    "dialect", ["moses sparse", "marian", "fairseq", "sockeye", "jsonl", "letor"]
)
def test_how_a_file_was_saved_changes_nothing(read, dialect, saved_as):
    content, expected = DIALECTS[dialect]
    assert rows(read(SAVED_AS[saved_as](content))) == expected


def test_dense_when_every_line_has_the_same_features(read):
    lists = read("0 ||| a ||| b=2 a=1\n0 ||| b ||| a=3 b=4\n")
    assert lists[0].tolist() == [[2, 1], [4, 3]]
    assert sparse.issparse(read("0 ||| a ||| b=2 a=1\n0 ||| b ||| a=3\n")[0])


def test_a_feature_that_first_appears_in_a_later_block(read, monkeypatch):
    monkeypatch.setattr("skcfl.io.files.streams.CHUNK_BYTES", 32)
    lists = read("0 ||| a ||| a=1 b=2\n" * 9 + "0 ||| a ||| c=5 b=4 a=3\n" * 9)
    assert lists[0].toarray().tolist() == [[1, 2, 0]] * 9 + [[3, 4, 5]] * 9


def test_ids_are_grouped_and_positions_kept(read):
    lines = [(10, "a"), (2, "b"), (10, "a"), (0, "c"), (10, "d")]
    lists = read("".join(f"{i} ||| {text} ||| f= 1\n" for i, text in lines))
    assert (lists.ids.tolist(), lists.texts) == ([0, 2, 10], [["c"], ["b"], ["a", "a", "d"]])


def test_string_ids_keep_their_order_and_spelling(read):
    lists = read("".join(f"{i} ||| a ||| f= 1\n" for i in ["z", "007", "7", "z", "\ufeff7"]))
    assert (lists.ids.tolist(), lists.sizes.tolist()) == (["z", "007", "7"], [2, 1, 2])


GOOD = "0 ||| a ||| lm= -1 tm= 1 2 ||| 3\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD + "4 ||| b ||| lm= -inf tm= 1 2 ||| 3", "line 2: in list 4, feature lm is -inf"),
        (GOOD + "4 ||| b ||| lm= 1 tm= 1 nan ||| 3", "line 2: in list 4, feature tm_1 is nan"),
        (GOOD + "4 ||| b ||| lm= 1e999 tm= 1 2 ||| 3", "feature lm is inf"),
        (GOOD + "4 ||| b ||| lm= 1 tm= 1 2 ||| nan", "line 2: in list 4, the total is nan"),
        (GOOD + "0 ||| b ||| lm= -1,5 tm= 1 2 ||| 3", "line 2: '-1,5' among the features"),
        (GOOD + "0 ||| b ||| lm= 1_0 tm= 1 2 ||| 3", "line 2: '1_0' among the features"),
        (GOOD + "0 ||| b ||| lm= -1 tm= 1 ||| 3", r"line 2: the label 'tm' has 1 value.*but 2"),
        (GOOD + "0 ||| b ||| lm= -1 tm= 1 2", "line 2: this candidate lacks a total"),
        (GOOD + "0 ||| b ||| lm= tm= 1 2 ||| 3", "line 2: the label 'lm' has no value"),
        (GOOD + "0 ||| b ||| lm= 1 lm= 2 ||| 3", "line 2: the feature 'lm' is given twice"),
        (GOOD + "0 ||| b ||| tm_0=1 ||| 3", "line 2: two different features .* 'tm_0'"),
        (GOOD + "0 ||| b ||| lm=1 2 ||| 3", "line 2: the number '2' belongs to no feature"),
        (GOOD + "0 ||| b ||| 1 2 3 ||| 3", "line 2: this candidate has bare numbers"),
        (GOOD + "0 ||| b ||| 5 ||| lm= 1 tm= 1 2 ||| 3", "line 2: the total should be one number"),
        (GOOD + "\n0 ||| b", "line 3: expected 'id"),
        (GOOD + " ||| b ||| lm= 1 tm= 1 2 ||| 3", "line 2: the id is missing"),
        (b"0 ||| \xe4 ||| 1\n0 ||| \xc3\xa4 ||| 1", "line 1: the text is not valid utf-8"),
        (GOOD.replace("\n", " ||| 0-0\r") * 2 + "\r\n", "CR alone"),
        ("0 ||| a ||| 1 2\n0 ||| b ||| 1\n", "line 2: the features have 1 value"),
        ("0 ||| a ||| ||| 1\n0 ||| b ||| 1 ||| 1\n", "line 2: this candidate has bare numbers"),
        ('{"id": 0, "features": {}}', "holds no features"),
        ("", "is empty"),
        ("just some text\n", "no kind of n-best list.*'just some text'"),
        ("H-0\t-1\ta\nD-0\t-1\ta\nH-0\t-2\tb\n", "2 H- lines but 1 D- lines"),
        ('{"translations": ["a", "b"], "scores": [1]}', "line 1: there are 2 translations and 1"),
        ('{"id": 0, "features": {"a": 1, "a": 2}}', "line 1: a is a duplicate"),
        ('{"id": 0, "features": {"a": null}}', "line 1: a must be a finite number"),
        ('{"id": 0, "features": [1, 2]}\n{"id": 0, "features": [1]}', "line 2: there are 1 feat"),
        ('{"id": 0, "lm": 1}\n{"id": 0, "lm": "n/a"}', "line 2: lm is 'n/a'"),
        ('{"id":0,"source":"a","f":1}\n{"id":0,"source":"b","f":1}', "two different sources"),
        ("id,text,lm\n0,a,1\n0,b,\n", "line 3: lm is blank"),
        ("id,text,lm\n0,a,oops\n0,b,1\n", "line 2: lm is 'oops'"),
        ("id,lm\n0,1\n1,2\nTotal,3\n", "line 4: .* a row of sums"),
        ("id,query_id,text,f\n0,7,a,1\n1,7,b,2\n", "'id' and 'query_id' could each be the id"),
        ('{"id": 0, "qid": 7, "f": 1}', "'id' and 'qid' could each be the id"),
        ('{"id": 0, "text": "Hund", "output": "dog", "f": 1}', "could each be the text"),
        ('{"id": 0, "candidates": [{"sentence": "a"}]}', "no column holds.*'sentence'"),
        ("id,chosen,reward\n0,1,0.5\n", "no column holds a feature"),
        ("1 qid:1 1:2\n1 qid:1 1:2,5\n", "line 2: expected 'grade qid"),
        ("1 qid:1 1:2 # a\r0 qid:1 1:3 # b\n", "line 1: expected 'grade qid"),
        ("1 qid:1 1:2 1:3\n", "line 1: a feature is given twice"),
        (b"\x28\xb5\x2f\xfd....", "Zstandard"),
    ],
)
def test_refusals_name_the_place_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("compress", [gzip.compress, lzma.compress, bz2.compress])
def test_damaged_compression_is_never_a_shorter_data_set(read, compress):
    member = compress(GOOD.encode() * 20)
    for cut in range(11, len(member), 3):
        for content in (member[:cut], member + member[:cut]):
            with pytest.raises(InputError, match="truncated"):
                read(content)
    with pytest.raises(InputError, match="damaged"):
        read(member + b"?" + member[1:])


@pytest.mark.parametrize(
    ("limit", "content", "message"),
    [
        ("MAX_LINE_BYTES", "0 ||| a ||| 1\n", "line 1 is longer than the limit of 4 bytes"),
        ("MAX_LIST_LENGTH", GOOD * 5 + "broken" * 10, "list 0 has more than the limit of 4"),
        ("MAX_LIST_LENGTH", (GOOD + "1" + GOOD[1:]) * 5, "list 0 has more than the limit of 4"),
        ("MAX_FEATURES", "0 ||| a ||| 1 2 3 4 5\n", "limit of 4 features"),
        ("MAX_FEATURES", "id,a,b,c,d,e\n0,1,2,3,4,5\n", "limit of 4 features"),
        ("MAX_JSON_DEPTH", '{"id": 0, "a": 1, "b": [[[[0]]]]}', "line 1: .* limit of 4 levels"),
    ],
)
def test_limits(read, monkeypatch, limit, content, message):
    monkeypatch.setattr(f"skcfl.io.files.limits.{limit}", 4)
    with pytest.raises(InputError, match=message):
        read(content)


def test_brackets_in_text_are_no_nesting(read):
    text = '\\"' + "[" * 500
    assert read(json.dumps({"id": 0, "text": text, "f": 1})).texts == [[text]]


def test_columns_that_are_no_features_are_reported(noted, read):
    with noted("not read: note, reward"):
        assert read("id,note,lm,reward\n0,a,1,1\n").feature_names == ("lm",)


@pytest.mark.parametrize("text", ["ca@@ t s@@", "▁ca t ▁s", "ca ##t s"])
def test_subword_marks_are_stripped_on_request(read, text):
    assert read(f"0 ||| {text} ||| 1").texts == [[text]]
    assert read(f"0 ||| {text} ||| 1", strip_subwords=True).texts == [["cat s"]]


def test_traces(noted, read):
    assert read("0 ||| a |0-1| ||| 1", strip_traces=False).texts == [["a |0-1|"]]
    unclear = "0 ||| won |3-1| today ||| 1"
    assert read(unclear, strip_traces=True).texts == [["won today"]]
    with noted("--strip-traces"):
        assert read(unclear).texts == [["won |3-1| today"]]


@pytest.mark.parametrize(
    ("name", "n_lists", "n_candidates", "first_names", "n_features"),
    [
        ("cdec_sparse_toy.kbest", 2, 36, ("Glue", "F1bad2"), 12),
        ("joshua_labelled_toy.nbest", 1, 50, ("lm_0", "tm_pt_0"), 3),
        ("joshua_old_unlabelled.nbest", 5, 50, ("x0", "x1"), 5),
        ("marian.nbest", 10, 50, ("F0",), 1),
        ("marian_alignment.nbest", 17, 50, ("F0",), 1),
        ("marian_wordscores.nbest", 17, 50, ("F0",), 1),
        ("moses_mert_example.nbest", 3, 60, ("d_0", "d_1"), 15),
        ("moses_promix_segments.nbest", 1, 60, ("d_0", "d_1"), 14),
        ("moses_sparse.nbest", 1, 96, ("Distortion0", "KENLM0"), 15),
        ("nematus.nbest", 10, 50, ("x0",), 1),
        ("phrasal.nbest", 2, 50, ("LM", "LexR::discontinousWithNext"), 15),
    ],
)
def test_real_samples(real_data, name, n_lists, n_candidates, first_names, n_features):
    path = real_data / "dialects" / name
    lists = read_nbest(path)
    assert (len(lists), lists.sizes.sum()) == (n_lists, n_candidates)
    assert (lists.feature_names[:2], len(lists.feature_names)) == (first_names, n_features)
    lines = [line.split("|||") for line in path.read_text("utf-8").splitlines()]
    for fields, (list_id, text, named, _) in zip(lines, rows(lists), strict=True):
        field = fields[3 if name.startswith("marian_") else 2]
        numbers = [token.split("=")[-1] for token in field.split() if token[-1] not in ":="]
        assert list_id == int(fields[0])
        assert text.split() == [word for word in fields[1].split() if word[0] != "|"]
        assert sorted(named.values()) == sorted(filter(None, map(float, numbers)))


def test_real_fairseq_and_sockeye(real_data):
    path = real_data / "dialects" / "fairseq_generate_1best.txt"
    lines = [line.split("\t") for line in path.read_text("utf-8").splitlines()]
    shown = sorted((int(f[0][2:]), f[2], float(f[1])) for f in lines if f[0][:2] == "D-")
    assert rows(read_nbest(path)) == [(i, text, {"score": s}, s) for i, text, s in shown]

    path = real_data / "dialects" / "sockeye_toy.jsonl"
    record, lists = json.loads(path.read_bytes()), read_nbest(path)
    assert lists.texts == [record["translations"]]
    np.testing.assert_array_equal(lists[0].ravel(), record["scores"])


def test_a_file_without_totals_that_stops_inside_a_line(read):
    with pytest.raises(InputError, match="cut short"):
        read("0 ||| a ||| f= 1 g= 2\n" * 30 + "0 ||| b ||| f= 1")


def test_dates_are_no_features_and_infinities_are(noted, read):
    with noted("not read: day"):
        assert read("id,text,f,day\n0,a,1,2024-01-02\n").feature_names == ("f",)
    with pytest.raises(InputError, match="line 2: g is '-inf'"):
        read("id,text,f,g\n0,a,1,-inf\n")
