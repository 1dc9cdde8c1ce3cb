"""Every shape of a log of ranked lists gives the same rows."""

import json

import pytest
from click.testing import CliRunner

from skcfl import InputError, read_log, read_nbest, write_nbest
from skcfl.cli import main
from skcfl.evaluation import Sampler, rank
from skcfl.io import merge_logs, write_log

DOCS = "qid,doc_id,bm25\nq1,a,1\nq1,b,3\nq1,c,2\nq2,d,5\nq2,e,4\n"
# The query, the impression, the slot, the document and the click.
ROWS = [
    ("q1", "i1", 0, "c", 0),
    ("q1", "i1", 1, "a", 1),
    ("q2", "i2", 0, "e", 0),
    ("q2", "i2", 1, "d", 0),
    ("q1", "i3", 0, "b", 1),
    ("q1", "i3", 1, "c", 1),
]
LONG = "impression,qid,doc_id,slot,clicked\n" + "".join(
    f"{page},{query},{doc},{slot + 1},{click}\n" for query, page, slot, doc, click in ROWS
)
SHOWN = "\n".join(line.rpartition(",")[0] for line in LONG.splitlines())
CLICKS = "impression,doc_id\ni1,a\ni3,b\ni3,c\ni3,c\n"
WHOLE = (
    "impression,qid,doc_id,bm25,slot,clicked\ni1,q1,a,1,2,1\ni1,q1,b,3,,\ni1,q1,c,2,1,0\n"
    "i2,q2,d,5,2,0\ni2,q2,e,4,1,0\ni3,q1,a,1,,\ni3,q1,b,3,1,1\ni3,q1,c,2,2,1\n"
)
# The clicks of the first and the last page, as two records of each give them.
TWICE = [([0, 0], [1, 0]), ([0, 1], [0, 1])]
PAGES = [("i1", "q1", "ca"), ("i2", "q2", "ed"), ("i3", "q1", "bc")]


def records(**columns):
    return "\n".join(
        json.dumps(
            {"impression": page, "qid": query, "shown": list(docs)}
            | {key: cells[at] for key, cells in columns.items()}
        )
        for at, (page, query, docs) in enumerate(PAGES)
    )


@pytest.fixture
def saved(tmp_path):
    def save(text, name="log.csv"):
        (path := tmp_path / name.replace("csv", "jsonl" if text[0] == "{" else "csv")).write_text(
            text
        )
        return str(path)

    return save


def rows_of(logs):
    docs = [ids[at] for ids, at in zip(logs.candidate_ids, logs.chosen, strict=True)]
    columns = logs.ids, logs.impression, logs.slot, docs, logs.reward
    return sorted(zip(*columns, strict=True), key=lambda row: row[1:3])


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        LONG.replace(",0\n", ",\n"),
        LONG.replace("slot", "position"),
        LONG.replace("impression", "request_id"),
        LONG.replace("clicked", "is_clicked"),
        "\n".join(records(clicked=[each, [0, 0], last]) for each, last in TWICE),
        LONG.replace(",1,", ",10,").replace(",2,", ",25,"),
        LONG.replace(",0\n", ",no\n").replace(",1\n", ",yes\n"),
        records(clicked=[["a"], [], ["c", "b"]]),
        records(clicks=[[False, True], [False, False], [True, True]]),
        "impression,qid,shown,doc_id\ni1,q1,c a,a\ni2,q2,e d,\ni3,q1,b c,b\ni3,q1,b c,c\n",
        "impression,qid,doc_ids,clicked\ni1,q1,c|a,a\ni2,q2,e|d,\ni3,q1,\"['b', 'c']\",b;c\n",
    ],
)
def test_pages_beside_their_lists(saved, text):
    assert rows_of(read_log(saved(text), saved(DOCS, "docs.csv"))) == ROWS


@pytest.mark.parametrize("shown", [SHOWN, records()])
def test_only_the_clicked_rows_beside_the_order_shown(saved, shown):
    logs = read_log(saved(CLICKS), saved(DOCS, "docs.csv"), shown=saved(shown, "shown.csv"))
    assert rows_of(logs) == ROWS


def test_a_table_of_clicks_must_say_which_rows_are_clicks(saved):
    def read(text, **options):
        return read_log(saved(text), saved(DOCS, "d.csv"), shown=saved(SHOWN, "s.csv"), **options)

    table = "id,impression,doc_id,{}\n7,i1,a,{yes}\n8,i1,c,{no}\n9,i3,b,{yes}\n6,i3,c,{yes}\n"
    events, flags = table.format("event", yes="tap", no="view"), table.format("hit", yes=1, no=0)
    for text, options in (events, {"reward_kind": "tap"}), (flags, {"reward": "hit"}):
        with pytest.raises(InputError, match="--reward-"):
            read(text)
        assert rows_of(read(text, **options)) == ROWS


def test_products_are_candidates_and_several_weeks_share_them(saved, tmp_path):
    docs = saved(DOCS.replace("doc_id", "product_id"), "docs.csv")
    weeks = [saved(LONG.replace("doc_id", "product_id"), f"week{at}.csv") for at in (1, 2)]
    assert rows_of(read_log(weeks[0], docs)) == ROWS
    result = CliRunner().invoke(main, ["learn", docs, *weeks, "-o", str(tmp_path / "w.json")])
    assert result.exit_code == 0 and result.stderr.count("6 of 6 rows used") == 2


def test_no_page_holds_a_candidate_twice(saved):
    with pytest.raises(InputError, match="has the candidate b more than once"):
        rank({"bm25": 1}, read_nbest(saved(DOCS + "q1,b,3\n")), top=2)


def test_the_candidates_in_the_same_file(saved):
    logs = read_log(saved(WHOLE))
    assert rows_of(logs) == ROWS and logs.feature_names == ("bm25",)
    assert logs.sizes.tolist() == [3, 3, 2, 2, 3, 3]
    served = "\n".join(line.rpartition(",")[0] for line in WHOLE.splitlines())
    for clicks in CLICKS, "impression,slot\ni1,2\ni3,1\ni3,2\n", LONG:
        assert rows_of(read_log(saved(clicks), saved(served, "served.csv"))) == ROWS
    candidates = [{"doc_id": "a", "x": 1}, {"doc_id": "b", "x": 2, "slot": 1, "clicked": 0}]
    candidates.append({"doc_id": "c", "x": 3, "slot": 0, "clicked": 1})
    logs = read_log([{"id": "q", "candidates": candidates}])
    assert rows_of(logs) == [("q", "q", 0, "c", 1), ("q", "q", 1, "b", 0)]
    assert logs.feature_names == ("x",)


def test_one_page_for_each_query_serves_all_its_impressions(saved):
    docs = saved("qid,doc_id,bm25,slot\nq1,a,1,2\nq1,b,3,\nq1,c,2,1\n", "docs.csv")
    logs = read_log(saved("impression,qid,doc_id\n1,q1,a\n2,q1,c\n"), docs)
    assert [row[1:] for row in rows_of(logs)] == [
        ("1", 0, "c", 0),
        ("1", 1, "a", 1),
        ("2", 0, "c", 1),
        ("2", 1, "a", 0),
    ]


def test_lists_in_the_order_shown_need_no_ids(saved):
    text, docs = "impression,qid,slot,clicked\n1,q1,2,1\n1,q1,1,0\n", saved(DOCS, "docs.csv")
    with pytest.raises(InputError, match="which candidate stood in each slot"):
        read_log(saved(text), docs)
    assert read_log(saved(text), docs, chosen="").chosen.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("impression,qid,doc_id,slot\ni1,q1,a,2\ni3,q1,b,1\n", "shown and not clicked"),
        (LONG.replace("i2,q2,d,2,0", "i2,q2,d,2,"), "line 5: clicked is blank, but other rows"),
        (LONG.replace("impression", "visit"), "line 6: .*--impression-column"),
        ("impression,qid,doc_id,slot,clicked\n1,q1,a,1,0\n2,q1,b,2,1\n", "rows of one page share"),
        (LONG.replace("i2,q2,d", "i2,q2,z"), "line 5: .*no candidate of list q2"),
        (LONG.replace("a,2,1", "a,,1"), "line 3: slot is blank, but the row has a click"),
        (LONG.replace("a,2,1", "a,2,-1"), "line 3: .*0 or false for no click"),
        (records(clicked=[["b"], [], []]), "line 1: clicked has 'b', which is not in shown"),
        (records(reward=[1, 0, 1]), "a value for each entry of shown"),
    ],
)
def test_what_is_unclear_is_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_log(saved(text), saved(DOCS, "docs.csv"))


def test_a_ranked_log_reads_back(saved, tmp_path):
    lists = read_nbest(saved(DOCS, "docs.csv"))
    logs = read_log(saved(LONG), lists)
    write_log(logs, tmp_path / "back.csv")
    assert rows_of(read_log(tmp_path / "back.csv", lists)) == ROWS
    assert rows_of(read_log(logs.to_frame("polars"), lists)) == ROWS
    write_log(merge_logs([logs, logs]), tmp_path / "twice.csv")
    assert read_log(tmp_path / "twice.csv", lists).slot.tolist() == [0, 1] * 6


def test_a_samplers_records_read_back(saved):
    lists = read_nbest(saved(DOCS, "docs.csv"))[[0, 1, 0]]
    served = Sampler({"bm25": 1}, epsilon=0.9, top=2, random_state=0).serve(lists, user="ann")
    served[2]["reward"][1] = 1
    clicked = served[2]["candidates"][served[2]["chosen"][1]]["candidate_id"]
    clicks = [{"impression": served[2]["impression"], "doc_id": clicked}]
    for logs in read_log(served), read_log(clicks, served):
        for key in "chosen", "best", "propensity", "reward":
            assert getattr(logs, key).tolist() == [x for record in served for x in record[key]]
        assert logs.ids.tolist() == ["q1", "q1", "q2", "q2", "q1", "q1"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "skcfl"])
def test_the_live_order_is_kept_in_files(saved, tmp_path, suffix):
    lists = read_nbest(saved("qid,doc_id,x,live_rank\nq,a,0,\nq,b,0,2\nq,c,0,1\n"))
    write_nbest(lists, path := tmp_path / f"lists.{suffix}")
    [page] = Sampler({"live:rank": 1}, epsilon=0, top=3).serve(read_nbest(path))
    assert page["chosen"] == [2, 1, 0]


@pytest.mark.filterwarnings("ignore::skcfl.NoImprovementWarning")
def test_the_commands(saved, tmp_path):
    docs, weights = saved(DOCS, "docs.csv"), saved('{"bm25": -1}', "weights.json")

    def run(*arguments):
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        return result

    for files in (
        [docs, saved(LONG)],
        [docs, saved(SHOWN, "shown.csv"), saved(CLICKS, "clicks.csv")],
        [saved(WHOLE, "whole.csv")],
    ):
        told = run("learn", *files, "-o", str(tmp_path / "new.json"), "--looks", "2,1").stderr
        assert "3 impressions" in told and "100%, 50%, as given" in told
    lines = run("rerank", docs, "--weights", weights, "--top", "2", "--json").stdout.splitlines()
    best = {"chosen": 1, "candidate_id": "e", "score": -4}
    assert json.loads(lines[1]) == {
        "id": "q2",
        **best,
        "top": [best, {"chosen": 0, "candidate_id": "d", "score": -5}],
    }
    run("rerank", docs, "--weights", weights, "--top", "1", "-o", str(tmp_path / "top.csv"))
    assert (tmp_path / "top.csv").read_text() == (
        "id,slot,chosen,candidate_id,score\nq1,1,0,a,-1.0\nq2,1,1,e,-4.0\n"
    )
    assert run("rerank", docs, "--weights", weights, "--with-ids").stdout == "q1\ta\nq2\te\n"
