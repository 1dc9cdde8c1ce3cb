import csv
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from skcfl import BanditLog, InputError, read_weights
from skcfl.datasets import make_answers
from skcfl.evaluation import price_curve

N = 1500
PRICES = {"small": 0.1, "maths": 0.4, "code": 0.4, "large": 2.0}
ANSWERS, LIKED = make_answers(N, random_state=1)
CHOSEN = np.random.default_rng(0).integers(4, size=N)
THUMBS = (np.random.default_rng(1).random(N) < LIKED[np.arange(N), CHOSEN]).astype(int)


@pytest.fixture(autouse=True)
def in_a_folder_with_thumbs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f"{at},{CHOSEN[at]},{THUMBS[at]},0.25\n" for at in range(N))
    (tmp_path / "thumbs.csv").write_text("id,chosen,reward,propensity\n" + "".join(rows))


def save(path, lists, *, text=True, price=False):
    frame = lists.to_frame().drop(columns=[] if text else ["text"])
    frame = frame.assign(price=frame["system"].map(PRICES)) if price else frame
    frame.to_json(path, orient="records", lines=True)


def picks(skcfl_command, lists):
    lines = skcfl_command("rerank", lists, "--weights", "w.json", "--json").stdout.splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("text", [True, False])
def test_weights_learned_from_thumbs_beat_the_best_model_on_new_prompts(skcfl_command, text):
    new, liked = make_answers(500, random_state=2)
    save("old.jsonl", ANSWERS, text=text), save("new.jsonl", new, text=text)
    result = skcfl_command("learn", "old.jsonl", "thumbs.csv", "-o", "w.json")
    assert result.exit_code == 0 and "Warning" not in result.stderr
    chosen = [pick["chosen"] for pick in picks(skcfl_command, "new.jsonl")]
    assert liked[np.arange(500), chosen].mean() > liked.mean(axis=0).max()
    printed = skcfl_command("rerank", "new.jsonl", "--weights", "w.json").stdout.splitlines()
    offered = new.texts if text else new.systems
    assert printed == [each[at] for each, at in zip(offered, chosen, strict=True)]

    again = skcfl_command("learn", "old.jsonl", "thumbs.csv", "--init", "w.json", "-o", "v.json")
    assert again.exit_code == 0 and "no weight" not in again.stderr


def test_given_features_get_text_features_only_on_request(skcfl_command):
    save("a.jsonl", ANSWERS.with_features({"age": np.arange(4 * N) % 7}))
    result = skcfl_command("learn", "a.jsonl", "thumbs.csv", "-o", "w.json", "--plot", "w.svg")
    assert set(read_weights("w.json")) == {"age", *(f"text.system:{name}" for name in PRICES)}
    assert result.exit_code == 0 and "--text-features also learns" in result.stderr
    skcfl_command("learn", "a.jsonl", "thumbs.csv", "-o", "w.json", "--text-features")
    assert {"age", "text.length:words"} < set(read_weights("w.json"))


@pytest.mark.parametrize("method", ["dc", "boosted"])
def test_the_price_curve_describes_the_weights_that_are_written(skcfl_command, tmp_path, method):
    pytest.importorskip("lightgbm" if method == "boosted" else "skcfl")
    save("a.jsonl", ANSWERS, text=False, price=True)
    options = (
        "--price-column",
        "price",
        "--price-weight",
        0.3,
        "--plot",
        "curve.svg",
        "--method",
        method,
    )
    result = skcfl_command("learn", "a.jsonl", "thumbs.csv", "-o", "w.json", *options)
    assert method == "boosted" or read_weights("w.json")["price"] == -0.3
    rows = [line.split() for line in result.stdout.splitlines()[1:]]
    prices = [float(row[1]) for row in rows]
    assert prices == sorted(prices, reverse=True) and prices[0] > 0.4 and prices[-1] == 0.1
    [(_, price, _, low, _, high, _)] = [row for row in rows if row[-1] == "written"]
    chosen = picks(skcfl_command, "a.jsonl")
    assert np.mean([PRICES[each["system"]] for each in chosen]) == pytest.approx(float(price), 0.2)
    assert (
        float(low) < LIKED[np.arange(N), [each["chosen"] for each in chosen]].mean() < float(high)
    )
    assert "Mean price" in (tmp_path / "curve.svg").read_text()


def test_a_price_weight_moves_the_pick_where_it_outweighs_the_score():
    logs = BanditLog(ANSWERS, CHOSEN, THUMBS, np.full(N, 0.25))
    points = price_curve({"text.system:large": 1}, logs, PRICES, price_weights=[0.52, 0.53])
    assert [point.price for point in points] == pytest.approx([2.0, 0.1])
    for point, truth in zip(points, LIKED.mean(axis=0)[[3, 0]], strict=True):
        assert point.reward.low < truth < point.reward.high
    with pytest.raises(InputError, match="no price: 'code', 'large', 'maths'"):
        price_curve({"text.system:large": 1}, logs, {"small": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o w.json --price-weight 1", "Name the column of prices"),
        ("-o w.json --price-column cents", "no column of numbers called cents"),
        ("-o w.json --no-text-features", "no other features"),
        ("-o w.json --features absent", "no feature named 'absent'"),
        ("-o w.opt", "JSON"),
        ("-o w.txt --method boosted --eta 1", "takes no --eta"),
    ],
)
def test_learn_refuses_before_the_work(skcfl_command, tmp_path, options, message):
    save("a.jsonl", ANSWERS)
    result = skcfl_command("learn", "a.jsonl", "thumbs.csv", *options.split())
    assert result.exit_code and message in result.stderr and not list(tmp_path.glob("w*"))


def test_trees_learn_and_rerank_lists_with_blanks(skcfl_command):
    pytest.importorskip("lightgbm")
    blank = np.random.default_rng(0).random(4 * N) < 0.1
    frame = ANSWERS.to_frame().assign(judge=np.where(blank, np.nan, LIKED.ravel()))
    frame.to_csv("a.csv", index=False)
    assert "judge" in skcfl_command("learn", "a.csv", "thumbs.csv", "-o", "w.json").stderr
    result = skcfl_command("learn", "a.csv", "thumbs.csv", "-o", "w.json", "--method", "boosted")
    assert "Wrote a new model" in result.stderr
    chosen = [pick["chosen"] for pick in picks(skcfl_command, "a.csv")]
    assert LIKED[np.arange(N), chosen].mean() > LIKED.max(axis=1).mean() - 0.05
    assert "not write .xlsx" in skcfl_command("rerank", "a.csv", "-o", "picks.xlsx").stderr


def lines_of(*texts):
    return "".join(json.dumps({"id": at, "text": text}) + "\n" for at, text in enumerate(texts))


@pytest.mark.parametrize(("output", "delimiter"), [("out.csv", ","), ("out.TSV", "\t")])
def test_no_text_becomes_a_formula_in_a_table(skcfl_command, tmp_path, output, delimiter):
    texts = "=1+1", "a,=1", "a\t=1", '"=1"'
    skcfl_command("rerank", "-", "--with-ids", "-o", output, stdin=lines_of(*texts))
    rows = csv.reader((tmp_path / output).read_text().splitlines(), delimiter=delimiter)
    assert [text for _, text in rows] == ["'=1+1", *texts[1:]]


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_control_characters_reach_a_pipe_but_not_a_terminal(skcfl_command, tmp_path):
    (tmp_path / "a.jsonl").write_text(lines_of("\x1b[31mred"))
    assert skcfl_command("rerank", "a.jsonl").stdout_bytes == b"\x1b[31mred\n"
    screen, terminal = os.openpty()
    skcfl_command("rerank", "a.jsonl", "-o", os.ttyname(terminal))
    assert os.read(screen, 100).strip() == rb"\x1b[31mred"
    os.close(screen), os.close(terminal)


def test_a_feature_that_one_candidate_lacks_is_named(skcfl_command, tmp_path):
    rows = [{"id": n // 2, "text": "a", "features": {"len": n, "logprob": -1}} for n in range(20)]
    del rows[7]["features"]["logprob"]
    (tmp_path / "w.json").write_text('{"len": 0, "logprob": 1}')
    stdin = "\n".join(map(json.dumps, rows))
    assert "logprob" in skcfl_command("rerank", "-", "--weights", "w.json", stdin=stdin).stderr


def test_reranking_texts_loads_neither_scikit_learn_nor_numba(tmp_path):
    save("a.jsonl", ANSWERS[:5])
    (tmp_path / "w.json").write_text('{"text.word:it": 1, "text.agreement:characters": 1}')
    command = [sys.executable, "-X", "importtime", "-m", "skcfl", "rerank", "a.jsonl"]
    result = subprocess.run([*command, "--weights", "w.json"], capture_output=True, check=True)
    assert len(result.stdout.splitlines()) == 5
    assert b" sklearn" not in result.stderr and b" numba" not in result.stderr
