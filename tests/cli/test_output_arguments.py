import os
from pathlib import Path

import pytest

from skcfl import read_weights

FILES = {
    "lists": "0 ||| a ||| f= 1\n0 ||| b ||| f= 0\n",
    "ref": "b\n",
    "R0": "a\n",
    "R1": "b\n",
    "ratings": "id,chosen,reward\n0,0,1\n",
    "weights": '{"f": 1}',
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    Path("link").symlink_to("ratings")


@pytest.mark.parametrize(
    "arguments",
    [
        "learn lists ratings -o ratings",
        "learn -o link lists ./ratings",
        "tune lists --ref ref -o ref",
        "tune lists -o lists --ref ref",
        "tune lists --ref R -o R1",
        "tune lists -o R0 --ref R",
        "rerank lists --weights weights -o weights",
        "simulate lists --ref ref -o lists",
    ],
)
def test_an_output_does_not_replace_an_input(skcfl_command, arguments):
    result = skcfl_command(*arguments.split())
    assert result.exit_code == 2
    assert "is also an input" in result.stderr
    assert {name: Path(name).read_text() for name in FILES} == FILES


@pytest.mark.parametrize(
    ("content", "to", "message"),
    [
        ("id,text,lm,rating,note\n0,a,-1,5,keep\n", "csv", "not read: rating, note"),
        ('{"id": 0, "text": "a", "features": {"f": 1}, "note": "keep"}', "jsonl", "lose note"),
        ('{"id": 0, "choices": [{"message": {"content": "a"}}]}', "jsonl", "lose message"),
        ("id,source,text\n0,q,a\n", "moses", "would lose sources"),
        ("0 ||| a ||| f= 1 ||| 1 ||| 0-0\n", "moses", "lose the alignments"),
        ("0 ||| a |0-0| ||| f= 1\n", "moses", "lose the segment marks"),
        ("1 qid:1 1:2\n", "csv", "lose the rest of its LETOR format"),
        ("[distortion-limit]\n6\n[weight]\nLM0= 1\n", "moses-ini", "lose all but its weights"),
    ],
)
def test_convert_does_not_replace_what_it_cannot_keep(skcfl_command, content, to, message):
    Path("mine").write_text(content)
    result = skcfl_command("convert", "mine", "-o", "./mine", "--to", to)
    assert (result.exit_code, Path("mine").read_text()) == (2, content)
    assert message in result.stderr


def test_weights_can_be_updated_in_place(skcfl_command):
    result = skcfl_command(
        "tune", "lists", "--ref=ref", "--metric=wer", "--init=weights", "-oweights"
    )
    assert result.exit_code == 0
    assert read_weights("weights")["f"] < 0


@pytest.mark.parametrize("outputs", ["-o absent/a.png", "-o new --plot absent/a.png"])
def test_a_missing_folder_is_refused_before_any_work(skcfl_command, outputs):
    result = skcfl_command("learn", "lists", "ratings", *outputs.split())
    assert result.exit_code == 2
    assert result.stderr == "Error: absent/a.png: its folder does not exist.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learn - - -o new", "Only one input"),
        ("learn - ratings --init - -o new", "Only one input"),
        ("rerank - --weights -", "Only one input"),
        ("evaluate - - --weights weights", "Only one input"),
        ("convert - --template - -o new", "Only one input"),
        ("learn lists ratings -o new.png --plot ./new.png", "named for two outputs"),
        ("rerank lists -o new/", "'new/' is not the name of a file"),
    ],
)
def test_arguments_that_cannot_work_are_refused_at_once(skcfl_command, arguments, message):
    result = skcfl_command(*arguments.split(), stdin=FILES["lists"])
    assert result.exit_code == 2
    assert message in result.stderr and "rows used" not in result.stderr
    assert not list(Path().glob("new*"))


@pytest.mark.parametrize(
    ("locked", "message"),
    [(".", "weights: its folder is read-only"), ("weights", "weights is read-only")],
)
def test_a_read_only_output_is_refused_before_any_work(skcfl_command, monkeypatch, locked, message):
    # Permissions do not bind root, who may be running the tests.
    monkeypatch.setattr(
        os, "access", lambda path, mode: mode != os.W_OK or not path.samefile(locked)
    )
    result = skcfl_command("learn", "lists", "ratings", "-o", "weights")
    assert (result.exit_code, result.stderr) == (2, f"Error: {message}.\n")
