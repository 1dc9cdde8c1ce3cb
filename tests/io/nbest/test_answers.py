"""Lists as language-model products have them: texts, systems, and the services' own JSON."""

import itertools
import json
import math
import re
import subprocess
import sys

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

from skcfl import InputError, NBest, SkcflWarning, read_log, read_nbest, write_nbest
from skcfl.column_roles import can_head_a_feature
from skcfl.io import read_pairs
from skcfl.metrics import corpus_score

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")


@pytest.fixture
def read(tmp_path):
    def read(*content, indent=None, **options):
        lines = (c if isinstance(c, str) else json.dumps(c, indent=indent) for c in content)
        (tmp_path / "lists").write_text("\n".join(lines), "utf-8")
        return read_nbest(tmp_path / "lists", **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        ["id,source,system,text", "7,q,a,yes", "7,q,b,42"],
        ["Question ID;Question;Model;Answer", "7;q;a;yes", "7;q;b;42"],
        [
            {"id": 7, "prompt": "q", "model": "a", "completion": "yes", "error": None},
            {"id": 7, "prompt": "q", "model": "b", "completion": "42", "error": None},
        ],
        [
            {
                "id": 7,
                "messages": [{"role": "user", "content": [{"type": "text", "text": "q"}]}],
                "model": "a",
                "responses": ["yes", {"system": "b", "text": "42"}],
            }
        ],
    ],
)
def test_texts_alone(read, content):
    lists = read(*content)
    assert (lists.ids.tolist(), lists.sources, lists.feature_names) == ([7], ["q"], ())
    assert (lists.systems, lists.texts) == ([["a", "b"]], [["yes", "42"]])


def test_an_instruction_and_its_input_are_one_prompt(read):
    record = {"id": 0, "instruction": "Translate", "input": "Hund", "candidates": ["dog"]}
    assert read(record).sources == ["Translate\n\nHund"]
    assert read(record | {"input": ""}).sources == ["Translate"]
    assert read("id,Instruction,Input,text", "0,Translate,Hund,dog").sources == read(record).sources


def test_a_stated_position_orders_the_candidates(read, monkeypatch):
    monkeypatch.setattr("skcfl.io.table.delimited.BLOCK_CHARACTERS", 30)
    lists = read("id,position,text", "0,2,b", "1,1,x", "0,,unshown", "0,10,c", "0,1,a")
    assert (lists.texts, lists.feature_names) == ([["a", "b", "c", "unshown"], ["x"]], ())


@pytest.mark.parametrize(
    "rows", [["Total,2,3"], ["Total:,,3", "q2,c,1"], ["q1 Total,,3", "q2,c,1"], ["Average,,1.5"]]
)
def test_a_row_of_sums_is_no_list(read, rows):
    with pytest.raises(InputError, match=r"line 4: .* a row of sums"):
        read("id,text,price", "q1,a,1", "q1,b,2", *rows)


def test_a_rating_cannot_name_a_position_where_the_lists_skip_some(read, tmp_path):
    (ratings := tmp_path / "r.csv").write_text("id,position,reward\n0,0,1\n0,2,0")
    lists = read("id,position,text", "0,2,c", "0,0,a", "0,1,b")
    assert read_log(ratings, lists).chosen.tolist() == [0, 2]
    with pytest.raises(InputError, match="skip numbers"):
        read_log(ratings, read("id,position,text", "0,2,c", "0,0,a", "0,5,f"))
    (gaps := tmp_path / "gaps.csv").write_text("id,position,text\n0,2,c\n0,0,a\n0,5,f")
    (plain := tmp_path / "plain.csv").write_text("id,text\n1,y\n1,x")
    both = read_nbest([gaps, plain])
    assert both.texts == [["a", "c", "f"], ["y", "x"]]
    with pytest.raises(InputError, match="skip numbers"):
        read_log(ratings, both)


def test_a_query_may_be_a_word_for_sums(read):
    assert read("id,text", "total,a", "total,b", "mean,c").ids.tolist() == ["total", "mean"]


def test_several_texts_in_a_cell_are_never_one_candidate(read):
    for cell in ('"[""a"", ""b""]"', "\"['a', 'b']\""):
        assert read("id,responses", f"0,{cell}").texts == [["a", "b"]]
        with pytest.raises(InputError, match=r"line 2: .* call it candidates"):
            read("id,response", f"0,{cell}")
    with pytest.raises(InputError, match=r"line 2: .*not valid JSON"):
        read("id,responses", "0,['a' 'b']")


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": [{"from": "system", "value": "Be brief"}, {"from": "human", "value": "Hi"}]},
        {"model": "m", "system": "Be brief", "messages": [{"role": "user", "content": "Hi"}]},
    ],
)
def test_a_conversation_keeps_its_roles(read, record):
    turns = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hi"}]
    assert read(record | {"candidates": ["a"]}).messages == [turns]


def test_an_answer_with_no_words_is_no_empty_text(read):
    with pytest.raises(InputError, match=r"line 1: a candidate has no text, but only .*image"):
        read({"candidates": [{"role": "assistant", "content": [{"type": "image", "url": "u"}]}]})


@pytest.mark.parametrize("failed", [{"error": {"code": 429}}, {"choices": None}, {"choices": []}])
def test_one_failed_request_among_saved_responses_is_skipped(read, failed):
    with pytest.warns(SkcflWarning, match="no list: number 1"):
        assert read(failed, completion("a")).texts == [["a"]]


def test_sources_that_look_the_same_are_one(read):
    assert read("id,prompt,text", "0,café,a", "0, cafe\u0301 ,b").sources == ["café"]
    assert read("id,text", "max,a", "sum,b", "sum,c").ids.tolist() == ["max", "sum"]


def test_later_records_of_a_long_file_are_held_to_the_first(read, monkeypatch):
    monkeypatch.setattr("skcfl.io.table.reading.JSON_BLOCK_RECORDS", 1)
    plain = {"id": 0, "text": "a"}
    for records in itertools.permutations([plain, plain | {"lm": 1}]):
        with pytest.raises(InputError, match=r"lm is (absent|blank)"):
            read(*records)
        assert np.isnan(sparse.csr_array(read(*records, allow_missing=True)[0]).data).sum() == 1
    for records in itertools.permutations([plain, plain | {"total": 1}]):
        with pytest.raises(InputError, match=r"line 2: .*total"):
            read(*records)


def test_markers_of_the_services_are_no_values(read):
    tokens = [{"logprob": -0.5}, {"logprob": -9999.0}]
    assert read(completion("a", logprobs={"content": tokens}))[0].item() == -0.5 + math.log(1 / 21)
    answer = {"content": {"parts": [{"text": "a"}]}, "finishReason": "STOP", "avgLogprobs": -3}
    lists = read({"candidates": [{"finishReason": "SAFETY", "content": None}, answer]})
    assert (lists.texts, lists[0].argmax()) == ([["", "a"]], 1)


@pytest.mark.parametrize(
    "response", [{}, {"choices": []}, {"candidates": [{"finishReason": "SAFETY"}]}]
)
def test_a_request_with_an_empty_answer_is_skipped(read, response):
    with pytest.warns(SkcflWarning, match="no list: k0"):
        lists = read(
            {"key": "k0", "response": response}, {"key": "k1", "response": completion("a")}
        )
    assert lists.texts == [["a"]]


def test_responses_and_tool_calls_have_a_text(read):
    message = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
    response = {"id": "r", "object": "response", "text": {"format": {}}, "model": "m"}
    assert read(response | {"output": [{"type": "reasoning"}, message]}).texts == [["Hi"]]
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "look"}]}
    assert read({"candidates": [call]}).texts == [['{"type": "tool_use", "name": "look"}']]


def test_equal_sides_of_a_pair_are_a_tie(read):
    lists = read({"prompt": "q", "chosen": "a", "rejected": "a"})
    assert corpus_score(lists, [0]) == corpus_score(lists, [1])


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "skcfl"])
def test_systems_without_text_and_missing_values_are_written_back(read, tmp_path, suffix):
    lists = read("id,source,system,price", "0,q,a,0.5", "0,q,b,", allow_missing=True)
    write_nbest(lists, path := tmp_path / f"again.{suffix}")
    again = read_nbest(path, allow_missing=True)
    assert (again.systems, again.texts, again.feature_names) == ([["a", "b"]], None, ("price",))
    np.testing.assert_array_equal(again[0], [[0.5], [np.nan]])


@pytest.mark.parametrize("other", ["CAFÉ", "café."])
def test_two_spellings_of_a_system_are_refused(read, other):
    with pytest.raises(InputError, match="one system or two"):
        read("id,system", "0,café", f"0,{other}")


def test_names_that_look_the_same_are_one_system(read):
    lists = read({"candidates": {"café": "a", " cafe\u0301": "b"}})
    assert lists.systems == [["café", "café"]]


def test_a_questions_own_choices_are_no_candidates(read):
    assert read("qid,choices,answer", '0,"[""a"", ""b""]",b').texts == [["b"]]


def test_a_note_below_a_table_of_texts_is_no_candidate(read):
    with pytest.raises(InputError, match="line 3: id is 'Exported today'"):
        read("id,system,text", "q1,a,b", "Exported today")


def test_a_model_beside_a_system_is_named(noted, read):
    with noted("not read: model"):
        read({"id": 0, "system": "Be brief.", "model": "m", "text": "a", "key": 1, "error": None})


def test_a_column_called_model_may_hold_a_score(read):
    assert read("id,text,model", "0,a,-1.5").feature_names == ("model",)
    assert read("id,text,model", "0,a,2").systems == [["2"]]


def completion(*texts, **more):
    choices = [
        {"index": at, "message": {"role": "assistant", "content": text}, "logprobs": None}
        | {"finish_reason": "stop", "stop_reason": 2 if at else None, **more}
        for at, text in enumerate(texts)
    ]
    return {"id": "c0", "created": 17, "model": "m", "choices": choices, "usage": {"n": 3}}


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (completion("a", finish_reason="length"), "length"),
        ({"candidates": [{"content": [{"text": "a"}], "stop_reason": "max_tokens"}]}, "max_tokens"),
        ({"candidates": [{"text": "a", "finishReason": "MAX_TOKENS"}]}, "MAX_TOKENS"),
        ({"object": "response", "output": ["a"], "incomplete_details": {"reason": "cut"}}, "cut"),
        ("ID,Answer,Finish Reason\n0,a,length", "length"),
    ],
)
def test_lists_keep_why_a_text_ends(read, tmp_path, record, reason):
    lists = read(record)
    assert (lists.texts, lists.finish_reasons) == ([["a"]], [[reason]])
    for name in "lists.jsonl", "lists.csv", "lists.parquet", "lists.skcfl":
        write_nbest(lists, tmp_path / name)
        assert read_nbest(tmp_path / name).finish_reasons == [[reason]]


@pytest.mark.parametrize("indent", [None, 2])
def test_openai(read, indent):
    lists = read(completion("a", "b"), completion("c") | {"id": "c1"}, indent=indent)
    assert (lists.ids.tolist(), lists.texts) == (["c0", "c1"], [["a", "b"], ["c"]])
    assert (lists.systems[0], lists.feature_names) == (["m", "m"], ())
    tokens = [{"token": "a", "logprob": -1}, {"token": "b", "logprob": -0.5}]
    lists = read(completion("ab", logprobs={"content": tokens}, judge=3))
    assert (lists.feature_names, lists[0].tolist()) == (("judge", "logprob"), [[3, -1.5]])
    old = {"text": "a", "logprobs": {"token_logprobs": [None, -2]}, "finish_reason": "stop"}
    assert read({"id": "c", "choices": [old]})[0].tolist() == [[-2]]
    refused = {"message": {"content": None, "refusal": "No."}}
    assert read({"id": "c", "choices": [refused]}).texts == [["No."]]


def test_batch_output_names_the_requests_that_failed(read):
    def line(name, response, error=None):
        return {"id": "batch_req", "custom_id": name, "response": response, "error": error}

    with pytest.warns(SkcflWarning, match="no answer, and no list: r1, r3"):
        lists = read(
            line("r1", None, {"code": "batch_expired"}),
            line("r2", {"status_code": 200, "body": completion("a", "b")}),
            line("r3", {"status_code": 400, "body": {"error": {"message": "no"}}}),
        )
    assert (lists.ids.tolist(), lists.texts) == (["r2"], [["a", "b"]])


def test_vllm(read):
    outputs = [
        {"index": at, "text": text, "token_ids": [1], "cumulative_logprob": -at, "logprobs": None}
        for at, text in enumerate("ab")
    ]
    record = {"request_id": "0", "prompt": "q", "prompt_token_ids": [4, 5], "finished": True}
    lists = read(record | {"outputs": outputs})
    assert (lists.texts, lists.sources, lists[0].tolist()) == ([["a", "b"]], ["q"], [[0], [-1]])


def test_gemini(read):
    parts = [{"text": "hm", "thought": True}, {"text": "a"}, {"text": "b"}]
    candidates = [
        {"content": {"role": "model", "parts": parts}, "avgLogprobs": -1, "index": 0},
        {"finishReason": "SAFETY", "avgLogprobs": -2, "safetyRatings": [{"category": "x"}]},
    ]
    response = {"candidates": candidates, "responseId": "r", "modelVersion": "g"}
    lists = read(response)
    assert (lists.ids.tolist(), lists.texts, lists.systems) == (["r"], [["ab", ""]], [["g", "g"]])
    assert lists[0].tolist() == [[-1], [-2]]
    blocked = {"key": "k0", "response": {"promptFeedback": {"blockReason": "SAFETY"}}}
    with pytest.warns(SkcflWarning, match="no list: k0"):
        assert read(blocked, {"key": "k1", "response": response}).ids.tolist() == ["k1"]


def test_grades_are_no_features_and_can_be_tuned_on(noted, read, tmp_path):
    def chat(answer):
        return [{"role": "user", "content": "q"}, {"role": "assistant", "content": answer}]

    pair = {"prompt": "q", "prompt_id": "p", "chosen": chat("a"), "rejected": chat("b")}
    pair |= {"messages": chat("a"), "score_chosen": 8.0, "score_rejected": 3.0}
    parquet.write_table(pa.Table.from_pylist([pair]), tmp_path / "pairs")
    completions = [
        {"model": "m", "response": "a", "annotations": {}, "fine-grained_score": 8},
        {
            "model": "n",
            "response": "b",
            "annotations": {"x": {"Rating": "3"}, "y": {"Rating": "N/A"}},
        },
    ]
    original = {"source": "flan", "instruction": "q", "completions": completions}
    for lists in (read(pair), read_nbest(tmp_path / "pairs"), read(original)):
        assert (lists.texts, lists.sources, lists.feature_names) == ([["a", "b"]], ["q"], ())
        assert (corpus_score(lists, [0]), corpus_score(lists, [1])) == (8, 3)
    assert read("prompt,chosen,rejected", "q,a,b").texts == [["a", "b"]]
    lists = read("2 qid:1 1:5", "0 qid:1 1:6")
    assert (lists.feature_names, corpus_score(lists, [0])) == (("f1",), 2)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"id": "x", "created": 1, "results": [{"body": "a"}]}, "keys id, created, results"),
        ({"id": "x", "created": 1, "message": {"content": "a"}}, "keys id, created, message"),
        ({"id": "x", "model": "m", "output": [{"type": "message"}]}, "keys id, model, output"),
        ({"id": "x", "model": "m", "content": [{"text": "a"}]}, "keys id, model, content"),
        ({"custom_id": "x", "method": "POST", "body": {"model": "m"}}, "keys custom_id, method"),
        ({"id": 0, "input": {"article": "a"}, "text": "b"}, "input must be a text"),
        ({"data": [{"id": 0, "text": "a"}]}, "keys data"),
        ({"id": "x", "choices": [{"delta": {"content": "a"}}]}, "streamed"),
    ],
)
def test_unknown_json_is_refused_by_name(read, record, message):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        read(record)


@pytest.mark.parametrize(
    "name",
    ["clicked", "stars", "was_shown", "pscore", "Thumbs Up", "isCorrect", "num_likes",
     "Rating (1-5)", "rank_in_beam", "is_best", "sentence_bleu", "dwell_time", "doc_no",
     "human_score", "action_prob", "relevance", "team_id", "sample_idx", "timestamp", "row",
     "overall_rating", "click_through", "inverse_propensity", "nbest_rank", "timestamp_ms"],
)  # fmt: skip
def test_outcomes_and_bookkeeping_are_left_out_and_named(noted, read, name):
    for content in (
        [f"id,text,lm,{name}", "0,a,-1,1"],
        [{"id": 0, "text": "a", "lm": -1, name: 1}],
    ):
        with noted(f"not read: {re.escape(name)}"):
            assert read(*content).feature_names == ("lm",)


def test_predictions_and_prices_stay_features():
    names = "reward_model predicted_clicks relevance_score score prob price cost latency_ms n_words"
    names += " log_prob beam_score mbr_bleu response_time"
    assert all(map(can_head_a_feature, names.split()))


def test_a_log_inside_the_lists_is_named(noted, read):
    entry = {"text": "a", "features": {"lm": 1}, "shown": True, "propensity": 0.5}
    with noted("not read: rating, scores, shown, propensity"):
        read({"id": 0, "rating": 1, "scores": [0.5], "candidates": [entry]})


def test_ids_that_number_the_rows_or_were_rounded(noted, read):
    with noted("each of the 24 rows has its own id"):
        read("ID,question,text,lm", *(f"{n},q{n // 2},a,0" for n in range(24)))
    for content in (["id;text", "1,23457E+17;a"], [{"id": 1.23457e17, "text": "a"}]):
        with pytest.raises(InputError, match="was rounded"):
            read(*content)
    assert read("id,text", "123456789012345678,a").ids.tolist() == [123456789012345678]


@pytest.mark.parametrize(
    "line",
    [
        lambda features: {"id": 0, "text": "a", "features": features},
        lambda features: {"id": 0, "text": "a", **features},
        lambda features: "0 ||| a ||| " + " ".join(f"{k}= {v}" for k, v in features.items()),
    ],
)
def test_an_absent_value_is_no_silent_zero(read, line):
    lines = [line({"len": 3, "logprob": -2}), line({"len": 4}), line({"len": 5, "logprob": -1})]
    with pytest.raises(InputError, match=r"(line 2|candidate 1): logprob is (absent|blank)"):
        read(*lines)
    np.testing.assert_array_equal(read(*lines, allow_missing=True)[0][:, 1], [-2, np.nan, -1])


def test_counts_that_are_absent_are_zero(read):
    counts = [{"the": 1}, {"the": 2, "cat": 0.5}, {"dog": 1}]
    assert read(*({"id": 0, "features": each} for each in counts))[0].sum() == 4.5


def test_a_workbook(tmp_path, monkeypatch):
    book, path = openpyxl.Workbook(), tmp_path / "lists.xlsx"
    table = [["Answers"], [], ["ID", "Model", "Text", "price"], [1, "a", "=1+1", 0.5], []]
    for row in [*table, [1, "b", 42, "2"], [2, "a", None, 1]]:
        book.active.append(row)
    book.save(path)
    lists = read_nbest(path)
    assert (lists.texts, lists[0].tolist()) == ([["=1+1", "42"], [""]], [[0.5], [2]])

    book.create_sheet("Notes", 0).append(["made by", "a script"])
    book["Sheet"].append([1.23456789012345e17, "a", "c", 1])
    book.save(path)
    with pytest.raises(InputError, match=r"row 8: .* rounded"):
        read_nbest(path)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match=r"pip install openpyxl"):
        read_nbest(path)


def test_small_lists_need_no_heavy_import(noted, tmp_path):
    lists = NBest(np.ones((100, 2, 3)), texts=[["a", "é"]] * 100)
    paths = [tmp_path / f"lists.{suffix}" for suffix in ("nbest", "csv", "jsonl", "skcfl")]
    for path in paths:
        write_nbest(lists, path)
    heavy = {"numba", "scipy.sparse", "sklearn", "pandas", "pyarrow", "openpyxl", "chardetng_py"}
    code = (
        "import importlib.metadata as m; m.entry_points = lambda **_: []; "  # no plugins
        "import sys, skcfl; list(map(skcfl.read_nbest, sys.argv[1:])); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, *paths], text=True)
    assert not heavy.intersection(loaded.split())


@pytest.mark.parametrize(
    "record",
    [{"id": 0, "model": "x", "words": "good day"}, {"words": "say hi", "candidates": ["a", "b"]}],
)
def test_a_text_or_prompt_under_an_unknown_key_is_named(noted, read, record):
    with noted("not read: words"):
        read(record)


@pytest.mark.parametrize(
    "about",
    [
        {"system": "Be brief.", "messages": [{"role": "user", "content": "Hi"}]},
        {"system_prompt": "Be brief.", "prompt": "Hi"},
        {
            "messages": [
                {"type": "system", "content": "Be brief."},
                {"type": "human", "content": "Hi"},
            ]
        },
    ],
)
def test_a_system_prompt_is_a_turn_of_its_own(read, about):
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    record = about | {"id": 0, "candidates": ["a", "b"]}
    assert read(record).messages == [turns]
    assert read_log([record | {"shown": 0, "rating": 1}]).messages == [turns]
    pair = {"system": "Be brief.", "question": "Hi", "chosen": "a", "rejected": "b"}
    assert read_pairs([pair]).messages == [turns]


@pytest.mark.parametrize("logprobs", [None, {"content": []}])
def test_a_choice_that_openai_blocked_has_the_lowest_logprob(read, logprobs):
    answer = {"message": {"content": "a"}, "logprobs": {"content": [{"logprob": -3}]}}
    blocked = {"message": {}, "finish_reason": "content_filter", "logprobs": logprobs}
    assert read({"id": "x", "choices": [answer, blocked]})[0].tolist() == [[-3], [-4]]


def test_tool_calls_count_beside_a_text(read):
    choices = [{"message": {"content": "Wait.", "tool_calls": [{"name": n}]}} for n in "ab"]
    texts = [f'Wait.\n[{{"name": "{n}"}}]' for n in "ab"]
    assert read({"id": "x", "choices": choices}).texts == [texts]


def test_files_without_ids_or_prompts_are_not_joined_line_by_line(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_text(json.dumps({"candidates": [name, "c"]}))
    with pytest.raises(InputError, match="neither ids nor prompts"):
        read_nbest(sorted(tmp_path.iterdir()))


def test_a_table_that_keeps_its_deleted_rows_is_refused(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    write_nbest(NBest(texts=[["a", "b"]]), tmp_path / "part-0.parquet")
    with pytest.raises(InputError, match="rows that were deleted"):
        read_nbest(tmp_path)


@pytest.mark.parametrize("name", ["live", "live_rank"])
def test_a_column_with_a_weight_is_a_feature_whatever_its_name(name, tmp_path, skcfl_command):
    (lists := tmp_path / "lists.csv").write_text(f"id,text,f,{name}\n0,a,1,1\n0,b,2,1\n0,c,3,0\n")
    (weights := tmp_path / "w.json").write_text(json.dumps({"f": 1, name: 2}))
    assert skcfl_command("rerank", lists, "--weights", weights).stdout == "b\n"


def test_only_some_records_may_have_a_system_prompt(read):
    records = [{"prompt": "Hi", "system_prompt": own, "candidates": ["a"]} for own in ("", "Be.")]
    assert read(*records).sources == ["Hi", "Be.\nHi"]
    named = {"system": "GPT-4 Turbo", "messages": [{"role": "user", "content": "Hi"}]}
    lists = read(named | {"candidates": ["a"]})
    assert (lists.sources, lists.systems) == (["Hi"], [["GPT-4 Turbo"]])
