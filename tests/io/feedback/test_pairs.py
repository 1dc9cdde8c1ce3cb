"""Preferences in, and preferences out."""

import json
from functools import partial

import pandas as pd
import pytest

from skcfl import BanditLog, InputError, NBest, SkcflWarning, read_log
from skcfl.io import read_pairs, write_preferences
from skcfl.io.feedback.pairs import holds_pairs

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")

LISTS = NBest(texts=[["p", "q", "r"]] * 2, systems=[["x", "y", "z"]] * 2, sources=["Hi", "Ho"])


def says(role, content):
    return {"role": role, "content": content}


ASKED, GOOD, BAD = says("user", "Sky?"), says("assistant", "Blue."), says("assistant", "Green.")


def triples(pairs):
    sides = pairs.texts_at(pairs.chosen), pairs.texts_at(pairs.rejected)
    return list(zip(*sides, pairs.tied.tolist(), strict=True))


@pytest.mark.parametrize(
    "record",
    [
        {"prompt": "Sky?", "chosen": "Blue.", "rejected": "Green."},
        {"prompt": [ASKED], "chosen": [GOOD], "rejected": [BAD]},
        {"chosen": [ASKED, GOOD], "rejected": [ASKED, BAD]},
        {"prompt": "Sky?", "prompt_id": "f", "chosen": [ASKED, GOOD], "rejected": [ASKED, BAD]}
        | {"messages": [ASKED, GOOD], "score_chosen": 8, "score_rejected": 3},
        {"question": "Sky?", "response_a": "Green.", "response_b": "Blue.", "winner": "model_b"},
    ],
)
def test_forms_of_text_pairs(tmp_path, record):
    (path := tmp_path / "pairs.jsonl").write_text(f"{json.dumps(record)}\n" * 2)
    pairs = read_pairs(path)
    assert triples(pairs) == [("Blue.", "Green.", False)] * 2
    assert (pairs.sources, pairs.groups.tolist()) == (["Sky?"] * 2, [0, 0])
    assert pairs.feature_names == ()
    assert holds_pairs(path)


def test_an_implicit_prompt_is_what_the_sides_share():
    start = "Human: Sky? Assistant:"
    pairs = read_pairs([{"chosen": f"{start} It is blue", "rejected": f"{start} It is black"}])
    assert (pairs.sources, pairs.texts) == ([start], [[" It is blue", " It is black"]])


def test_ultrafeedbacks_grades_become_comparisons():
    answers = [
        {"model": name, "response": name, "annotations": {}, "fine-grained_score": grade}
        for name, grade in zip("abc", (2, 4, 2), strict=True)
    ]
    pairs = read_pairs([{"source": "flan", "instruction": "Sky?", "completions": answers}])
    assert triples(pairs) == [("b", "a", False), ("a", "c", True), ("b", "c", False)]
    equal = {"prompt": "", "chosen": "a", "rejected": "b", "score_chosen": 8, "score_rejected": 8}
    assert read_pairs([equal]).tied.tolist() == [True]


@pytest.mark.parametrize(
    "columns",
    [
        {"chosen": [2, 0], "rejected": [0, 1], "tie": [False, True]},
        {"winner": ["r", "p"], "loser": ["p", "q"], "tie": [0, 1]},
        {"a": [0, 0], "b": [2, 1], "winner": ["B", "tie (bothbad)"]},
        {"first": [0, 0], "second": [2, 1], "winner": ["2", "draw"]},
        {"left": [0, 0], "right": [2, 1], "outcome": [0, 0.5]},
        {"model_a": ["x", "x"], "model_b": ["z", "y"], "winner": ["model_b", "tie"]},
    ],
)
def test_two_candidates_of_a_list(columns):
    pairs = read_pairs(pd.DataFrame({"id": [1, 0]} | columns), LISTS)
    assert triples(pairs) == [("r", "p", False), ("p", "q", True)]
    assert pairs.ids.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("record", "lists", "message"),
    [
        ({"id": 0, "a": 0, "b": 1, "label": 1}, LISTS, "label is 1, which names neither side"),
        ({"id": 0, "a": 0, "b": 1, "preference": 1}, LISTS, "names neither side"),
        ({"id": 0, "chosen": 1, "rejected": 1}, LISTS, "both sides are candidate 1"),
        ({"id": 0, "chosen": 3, "rejected": 1}, LISTS, "first_position=1"),
        ({"id": 9, "chosen": 0, "rejected": 1}, LISTS, "no list: id 9"),
        ({"id": 0, "chosen": 0, "rejected": 1}, None, "give their lists too"),
        ({"prompt": "a", "chosen": "b", "rejected": None}, None, "rejected is blank"),
        ({"prompt": "a", "completion": "b"}, None, "neither the columns.*'completion'"),
    ],
)
def test_refusals(record, lists, message):
    with pytest.raises(InputError, match=message):
        read_pairs([record], lists)


def test_rows_without_a_verdict_are_counted():
    rows = [{"id": 0, "a": 0, "b": 1, "winner": winner} for winner in ("a", None)]
    with pytest.warns(SkcflWarning, match="1 row.s. have no verdict"):
        assert len(read_pairs(rows, LISTS)) == 1


def test_a_log_as_trls_data(tmp_path):
    written = partial(written_to, tmp_path)
    logs = BanditLog(LISTS[[0, 0, 0, 0, 1]], [0, 1, 1, 2, 0], [1, 5, 4, 3, 5])
    assert written(logs) == [{"prompt": "Hi", "chosen": "q", "rejected": "p"}]
    assert triples(pairs := read_pairs(tmp_path / "out.jsonl")) == [("q", "p", False)]
    assert written(logs, conversational=True)[0]["chosen"] == [says("assistant", "q")]
    assert [each["label"] for each in written(pairs, paired=False)] == [True, False]
    assert written(logs, paired=False) == [
        {"prompt": "Hi", "completion": "p", "label": False},
        {"prompt": "Hi", "completion": "q", "label": True},
        {"prompt": "Ho", "completion": "p", "label": True},
    ]
    with pytest.raises(InputError, match="Write unpaired"):
        written(logs[3:])
    with pytest.raises(InputError, match="each list's prompt"):
        written(BanditLog(NBest(texts=[["a"]]), [0], [1]))


def test_a_file_of_one_pair_of_chats(tmp_path):
    sides = {
        side: [{"role": "user", "content": "q"}, {"role": "assistant", "content": text}]
        for side, text in (("chosen", "a"), ("rejected", "b"))
    }
    (tmp_path / "pairs").write_text(json.dumps(sides))
    assert read_pairs(tmp_path / "pairs").texts == [["a", "b"]]


def test_a_code_fence_is_no_row(tmp_path):
    (tmp_path / "pairs").write_text("```csv\nprompt,chosen,rejected\nq,a,b\n```\n")
    assert read_pairs(tmp_path / "pairs").texts == [["a", "b"]]


def written_to(tmp_path, logs, **options):
    write_preferences(logs, tmp_path / "out.jsonl", **options)
    return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]


def test_equal_texts_are_a_tie(tmp_path):
    pairs = read_pairs([{"prompt": "q", "chosen": "a", "rejected": text} for text in "ab"])
    assert pairs.tied.tolist() == [True, False]
    assert [each["completion"] for each in written_to(tmp_path, pairs, paired=False)] == ["a", "b"]


def test_an_instruction_keeps_its_input():
    rows = [{"instruction": "Name", "input": x, "chosen": "a", "rejected": "b"} for x in ("it", "")]
    assert read_pairs(rows).sources == ["Name\n\nit", "Name"]


def test_a_conversation_keeps_its_roles(tmp_path):
    chat = [says("system", "Be brief."), ASKED, GOOD, says("user", "Sure?")]
    request = {"messages": chat, "candidates": ["Yes", "No"]}
    logs = read_log([request | {"shown": n, "rating": 1 - n} for n in range(2)])
    pairs = read_pairs([{"chosen": [*chat, GOOD], "rejected": [*chat, BAD]}])
    assert (
        written_to(tmp_path, logs)[0]["prompt"] == written_to(tmp_path, pairs)[0]["prompt"] == chat
    )


def test_the_same_words_about_two_images_are_two_prompts(tmp_path):
    def request(image, rating):
        parts = [{"type": "text", "text": "What?"}, {"type": "image_url", "image_url": image}]
        return {"messages": [says("user", parts)], "candidates": [image], "rating": rating}

    with pytest.raises(InputError, match="no pairs"):
        written_to(tmp_path, read_log([request("cat", 1), request("dog", 0)]))


def test_compared_positions_may_count_from_one():
    rows = [{"id": 0, "chosen": 1, "rejected": 2}] * 20
    with pytest.raises(InputError, match="--first-position"):
        read_pairs(rows, LISTS)
    assert triples(read_pairs(rows, LISTS, first_position=1))[0] == ("p", "q", False)
