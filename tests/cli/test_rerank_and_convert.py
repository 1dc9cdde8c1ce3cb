import csv
import gzip
import json
import random
import tracemalloc
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest

from skcfl import InputError, NBest, SkcflWarning, hookimpl, read_nbest, registry, write_nbest

LISTS = "1 ||| süß ||| a= 1 b= 0\n0 ||| x ||| a= 1 b= 0\n0 ||| y ||| a= 0 b= 1\n"


@pytest.fixture(autouse=True)
def in_a_folder_with_lists(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lists").write_bytes(LISTS.encode())
    (tmp_path / "w.json").write_text('{"b": 2, "a": 1}')


def test_rerank(skcfl_command):
    result = skcfl_command("rerank", "lists", "--weights", "w.json")
    assert (result.stdout_bytes, result.stderr) == ("y\nsüß\n".encode(), "")
    result = skcfl_command("rerank", "-", stdin=gzip.compress(LISTS.encode()))
    assert result.stdout == "x\nsüß\n"


def test_rerank_needs_text(skcfl_command, tmp_path):
    (tmp_path / "bare.csv").write_text("id,f\n0,1\n")
    assert "bare.csv: there is no text" in skcfl_command("rerank", "bare.csv").stderr


def test_rerank_takes_padded_ids_as_line_numbers(skcfl_command):
    result = skcfl_command("rerank", "-", stdin="01 ||| b ||| 1\n00 ||| a ||| 1\n")
    assert (result.stdout, result.stderr) == ("a\nb\n", "")


def test_rerank_keeps_one_line_for_each_list_in_id_order(skcfl_command):
    write_nbest(NBest([[[1]], [[2]]], texts=[["a\r\nb\nc"], [""]], ids=[5, 2]), "s.skcfl")
    result = skcfl_command("rerank", "s.skcfl")
    assert result.stdout == "\na b c\n"
    assert "do not align" in result.stderr and "Line breaks" in result.stderr
    result = skcfl_command("rerank", "s.skcfl", "--with-ids")
    assert (result.stdout, "align" in result.stderr) == ("2\t\n5\ta b c\n", False)
    skcfl_command("rerank", "s.skcfl", "--with-ids", "-o", "picks.csv")
    assert b'5,"a\r\nb\nc"' in Path("picks.csv").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rerank absent", "absent: No such file"),
        ("rerank lists --format what", "no format named 'what'"),
        ("rerank - -", "only once"),
        ("convert lists -o out --to fairseq", "read, but not written"),
        ("convert lists -o out.csv --float32", "float32 is for the store"),
        ("convert lists -o out.tsv.gz", "does not write .tsv files"),
        ("convert lists -o out --to json", "For lists, give --to jsonl"),
        ("convert w.json -o out.skcfl", "no kind of n-best list"),
        ("convert lists -o absent/out", "absent/out: its folder does not exist"),
    ],
)
def test_bad_input_exits_with_2(skcfl_command, arguments, message):
    result = skcfl_command(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_convert_takes_weights_from_a_pipe(skcfl_command, tmp_path):
    assert skcfl_command("convert", "-", "-o", "w.ini", stdin='{"a": 1}').exit_code == 0
    assert (tmp_path / "w.ini").read_text() == "[weight]\na= 1.0\n"


def test_convert_through_every_format(skcfl_command, tmp_path):
    (tmp_path / "src").write_text("s0\ns1\n")
    assert skcfl_command("convert", "lists", "-o", "a.skcfl", "--source", "src").exit_code == 0
    chain = ["a.skcfl", "b.parquet.gz", "c.csv.bz2", "d.jsonl.xz", "e.skcfl.gz"]
    for source, target in pairwise(chain):
        assert skcfl_command("convert", source, "-o", target).exit_code == 0
    assert read_nbest(chain[-1]).sources == ["s0", "s1"]
    result = skcfl_command("convert", chain[-1], "-o", "-")
    assert result.stdout.splitlines() == [
        "0 ||| x ||| a= 1.0 b= 0.0",
        "0 ||| y ||| a= 0.0 b= 1.0",
        "1 ||| süß ||| a= 1.0 b= 0.0",
    ]
    assert "no place for the sources" in result.stderr


def test_convert_onto_its_own_input(skcfl_command):
    assert skcfl_command("convert", "lists", "-o", "lists", "--to", "store").exit_code == 0
    assert read_nbest("lists", format="store").texts == [["x", "y"], ["süß"]]


def test_convert_writes_a_log_for_trl(skcfl_command, tmp_path):
    def converted(*arguments):
        result = skcfl_command("convert", *arguments, "-o", "-")
        return [json.loads(line) for line in result.stdout.splitlines()]

    (tmp_path / "answers").write_text("id,prompt,text\n0,q,good\n0,q,bad\n")
    (tmp_path / "stars").write_text("id,chosen,points\n0,0,5\n0,1,2\n")
    log = ["answers", "stars", "--reward-column", "points"]
    pair = {"prompt": "q", "chosen": "good", "rejected": "bad"}
    assert converted(*log, "--to", "trl-paired") == [pair]
    assert [r["label"] for r in converted(*log, "--to=trl-unpaired", "--threshold=1")] == [True] * 2
    (tmp_path / "pairs").write_text(json.dumps(pair))
    assert [r["label"] for r in converted("pairs", "--to", "trl-unpaired")] == [True, False]
    assert "also an input" in skcfl_command("convert", *log, "--to=trl-paired", "-ostars").stderr
    assert "need --to trl" in skcfl_command("convert", *log, "-o", "out.csv").stderr


def test_weights_are_no_lists_whatever_their_names(skcfl_command, tmp_path):
    weights = {"paid": 1, 'word=":[': 2, "{": 3}
    (tmp_path / "old.json").write_text(json.dumps(weights))
    assert skcfl_command("convert", "old.json", "-o", "new.json").exit_code == 0
    assert json.loads((tmp_path / "new.json").read_text()) == weights


def test_convert_weights(skcfl_command, tmp_path):
    assert skcfl_command("convert", "w.json", "-o", "w.ini").exit_code == 0
    assert (tmp_path / "w.ini").read_text().startswith("[weight]")
    assert json.loads(skcfl_command("convert", "w.ini", "-o", "-").stdout) == {"a": 1, "b": 2}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("skcfl.io.files.streams.CHUNK_BYTES", 1 << 14)
    monkeypatch.setattr("skcfl.io.nbest.blocks.BLOCK_VALUES", 1 << 9)


def test_convert_merges_interleaved_sparse_rounds(skcfl_command, tmp_path, small_blocks):
    rng = random.Random(0)
    for name in ("r1", "r2"):
        lines = (
            f"q{rng.randrange(40)} ||| {rng.choice('ab')} ||| lm=1 w{rng.randrange(9)}=1 ||| 1\n"
            for _ in range(1000)
        )
        (tmp_path / name).write_text("".join(lines))
    assert "totals" in skcfl_command("convert", "r1", "r2", "-o", "s.skcfl").stderr
    converted, read = read_nbest("s.skcfl"), read_nbest(["r1", "r2"])
    assert (converted.ids.tolist(), converted.texts) == (read.ids.tolist(), read.texts)
    assert all((a != b).nnz == 0 for a, b in zip(converted, read, strict=True))


def test_convert_holds_a_fraction_of_the_file_in_memory(skcfl_command, tmp_path, small_blocks):
    (tmp_path / "big").write_text(
        "".join(f"{i % 500} ||| {'w' * 4000} ||| 1\n" for i in range(5000))
    )
    skcfl_command("convert", "big", "-o", "warm.skcfl")
    tracemalloc.start()
    skcfl_command("convert", "big", "-o", "big.skcfl")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "big").stat().st_size / 4
    assert read_nbest("big.skcfl").sizes.tolist() == [10] * 500


def test_text_in_csv_is_no_formula(tmp_path):
    texts = ["=1+1", "@a", "-x", "'=b"]
    write_nbest(NBest([[[-1]] * 4], texts=[texts], ids=["+id"], feature_names=["=f"]), "a.csv")
    header, *rows = csv.reader((tmp_path / "a.csv").read_text().splitlines())
    assert all(cell[0] == "'" for cell in [header[2], *(c for row in rows for c in row[:2])])
    assert read_nbest("a.csv").texts == [texts]


class Words:
    def recognises(self, head):
        return head.startswith(b"words ")

    def read(self, path):
        words = path.read_text().split()[1:]
        return NBest([[[1 / len(word.strip("?"))] for word in words]], texts=[words])

    def write(self, lists, stream):
        stream.write(" ".join(["words", *lists.texts[0]]).encode())


@pytest.fixture
def with_plugin(monkeypatch):
    class Plugin:
        @hookimpl
        def skcfl_formats(self):
            return {"broken": object, "words": Words}

    point = SimpleNamespace(name="mine", load=Plugin)
    monkeypatch.setattr(registry, "entry_points", lambda group: [point])
    registry.catalogue.cache_clear()
    yield
    registry.catalogue.cache_clear()


def test_a_plugins_format(with_plugin, tmp_path):
    write_nbest(NBest([[[1], [2]]], texts=[["a", "|||"]]), "a.words.gz")
    (tmp_path / "bad").write_text("words ?")
    with pytest.warns(SkcflWarning, match="The format broken of the plugin mine failed"):
        assert read_nbest("a.words.gz").texts == [["a", "|||"]]
    with pytest.raises(InputError, match=r"bad: the format Words failed.*ZeroDivision"):
        read_nbest("bad", format=Words())


@pytest.mark.parametrize("name", ["ctr", "time", "system"])
def test_a_column_that_the_weights_name_is_a_feature(skcfl_command, tmp_path, name):
    (tmp_path / "t.csv").write_text(f"id,text,lm,{name}\n0,a,-1,0\n0,b,-2,2\n")
    (tmp_path / "w.json").write_text(json.dumps({"lm": 1, name: 1}))
    result = skcfl_command("rerank", "t.csv", "--weights", "w.json")
    assert (result.stdout, result.stderr) == ("b\n", "")
    after = skcfl_command("convert", "t.csv", "-o", "-", "--to", "jsonl").stdout
    assert json.loads(after.splitlines()[0])["features"] == {"lm": -1}
