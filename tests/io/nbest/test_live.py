"""The live system's pick, a candidate's own id and a prompt's turns survive every route."""

import json

import polars as pl
import pytest

from skcfl import InputError, NBest, read_nbest, write_nbest
from skcfl.io import merge_lists

TURNS = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
BOTH = [{"id": "d1", "model": "small", "text": "a"}, {"id": "d2", "model": "large", "text": "b"}]


@pytest.fixture
def saved(tmp_path):
    def saved(*lines, name="lists"):
        text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in lines)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return saved


@pytest.mark.parametrize(
    "lines",
    [
        ["id,text,live,best", "0,a,0,1", "0,b,1,0"],
        ["id;text;Live", "0;a;", "0;b;x"],
        ["id,text,live", "0,a,no", "0,b,Yes"],
        ["id,model,live", "0,small,large", "0,large,large"],
        [{"id": 0, "text": "a"}, {"id": 0, "text": "b", "live": True}],
        [{"candidates": ["a", {"text": "b", "live": True}]}],
        [{"candidates": BOTH, "live": 1}],
        [{"candidates": BOTH, "live": "large"}],
        [{"candidates": {"small": "a", "large": "b"}, "live": "large", "best": 0}],
    ],
)
def test_ways_to_mark_the_pick(saved, lines):
    lists = read_nbest(saved(*lines))
    assert (lists.live.tolist(), lists.feature_names) == ([1], ())


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["id,text,live", "0,a,1", "0,b,1"], "marks 2 candidates of list 0"),
        (["id,text,live", "0,a,1", "1,b,0"], "marks 0 candidates of list 1"),
        (["id,text,live", "0,a,0.3"], "line 2: live is '0.3'"),
        ([{"candidates": BOTH, "live": 2}], "line 1: live is 2, .* from 0 to 1"),
        ([{"candidates": BOTH, "live": "medium"}], "line 1: live is 'medium'"),
    ],
)
def test_each_list_has_one_pick(saved, skcfl_command, lines, message):
    with pytest.raises(InputError, match=message):
        read_nbest(path := saved(*lines))
    assert skcfl_command("convert", str(path), "-o", f"{path}.skcfl").exit_code == 2


@pytest.mark.parametrize(
    "route", ["csv", "jsonl", "parquet", "skcfl", "pandas", "polars", "pyarrow"]
)
def test_all_reads_back(saved, tmp_path, route):
    records = [{"messages": TURNS, "live": 1}, {"messages": [TURNS[1]], "live": 0}]
    lists = read_nbest(saved(*(record | {"candidates": BOTH} for record in records)))
    if route in ("pandas", "polars", "pyarrow"):
        again = NBest.from_frame(lists.to_frame(route))
    else:
        write_nbest(lists, path := tmp_path / f"again.{route}")
        again = read_nbest(path)
    assert (again.live.tolist(), again.candidate_ids) == ([1, 0], [["d1", "d2"]] * 2)
    assert (again.messages, again.sources) == ([TURNS, None], ["Be brief.\nHi", "Hi"])


def test_merging_keeps_the_pick(saved):
    first, second = NBest(texts=[["a", "b"]]), NBest(texts=[["c", "b"]], live=[1])
    merged = merge_lists([first, second])
    assert (merged.texts, merged.live.tolist()) == ([["a", "b", "c"]], [1])
    with pytest.raises(InputError, match="marks 2 candidates"):
        merge_lists([second, NBest(texts=[["a"]], live=[0])])
    files = saved("id,text", "0,new", name="new"), saved("id,text,live", "0,old,1", name="old")
    assert read_nbest(files).live.tolist() == [1]


def test_converting_in_place_never_loses_the_pick(saved, skcfl_command):
    path = str(saved("id,text,f,live", "0,a,1,1"))
    assert "would lose live picks" in skcfl_command("convert", path, "-o", path).stderr


def test_commands_take_a_folder_of_parts(tmp_path, skcfl_command):
    for n in range(2):
        frame = pl.DataFrame({"id": [n, n], "text": [f"a{n}", "b"], "total": [1, 0]})
        frame.write_parquet(tmp_path / f"part-{n}.parquet")
    assert skcfl_command("rerank", str(tmp_path)).stdout == "a0\na1\n"
