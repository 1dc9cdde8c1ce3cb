import json
import sys

import numpy as np
import pytest

import skcfl
from skcfl import read_weights
from skcfl.cli.options import TUNERS

NBEST = """\
0 ||| the fairy is late today ||| LM0= -1 TM0= -3 -1 ||| -5
0 ||| the ferry is late today ||| LM0= -4 TM0= -1 -2 ||| -7
1 ||| we mist the last boat ||| LM0= -2 TM0= -4 -2 ||| -8
1 ||| we missed the last boat ||| LM0= -6 TM0= -2 -1 ||| -9
"""
INI = "# mine\n[distortion-limit]\n6\n\n[weight]\nUnknownWordPenalty0= 1\nLM0= 1\nTM0= 1 1\n"


@pytest.fixture
def tune(skcfl_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dev.nbest").write_text(NBEST)
    (tmp_path / "dev.ref").write_text("the ferry is late today\nwe missed the last boat\n")
    (tmp_path / "moses.ini").write_text(INI)
    return lambda *options: skcfl_command("tune", "dev.nbest", "--ref", "dev.ref", *options)


@pytest.mark.parametrize("method", ["mert", "pro", "mira"])
def test_the_three_scores_are_printed_and_the_weights_rerank(tune, skcfl_command, method):
    result = tune("-o", "w.json", "--method", method, "--metric", "wer", "--init", "moses.ini")
    signature, *lines = result.stdout.splitlines()
    assert signature.startswith("WER|")
    assert [line.rsplit(None, 1) for line in lines] == [
        ["start", "20.00"],
        ["tuned", "0.00"],
        ["best possible", "0.00"],
    ]
    assert "ferry" in skcfl_command("rerank", "dev.nbest", "--weights", "w.json").stdout


def test_a_moses_ini_is_written_back_with_its_limits_kept(tune, tmp_path):
    limits = "--fix", "LM0=0.5", "--fix", "TM0_1", "--bound", "TM0=0:3"
    assert "100.00" in tune("--init", "moses.ini", "-o", "new.ini", *limits).stdout.splitlines()[2]
    assert (tmp_path / "new.ini").read_text().startswith(INI[: INI.index("LM0")])
    weights = read_weights("new.ini")
    assert (weights["LM0"], weights["TM0_1"]) == (0.5, 1)
    assert 1 < weights["TM0_0"] <= 3


def test_several_seeds_are_summarised(tune):
    result = tune("-o", "w.json", "--seed", 4, "--seeds", 3, "--param", "directions=axes,random")
    assert "3 seeds: mean 100.00, standard deviation 0.000" in result.stdout
    assert result.stdout.endswith("the best is seed 4\n")


def test_weights_on_standard_output_stand_alone(tune):
    result = tune("-o", "-")
    assert list(json.loads(result.stdout)) == ["LM0", "TM0_0", "TM0_1"]
    assert "best possible" in result.stderr


def test_a_start_that_cannot_be_beaten_is_kept_with_a_warning(tune):
    tune("-o", "first.json")
    assert "kept the start" in tune("-o", "second.json", "--init", "first.json").stderr
    assert read_weights("first.json") == read_weights("second.json")


def test_a_run_that_keeps_its_start_replaces_no_file(tune, tmp_path):
    tune("-o", "first.json")
    (tmp_path / "live.json").write_text('{"LM0": 7}')
    assert "left as it was" in tune("-o", "live.json", "--init", "first.json").stderr
    assert read_weights("live.json") == {"LM0": 7}


def test_a_constant_feature_is_named(tune, tmp_path):
    (tmp_path / "dev.nbest").write_text(NBEST.replace("LM0=", "level= 3 LM0="))
    assert "so not tuned: level." in tune("-o", "w.json").stderr


def test_a_tuner_that_is_added_is_the_one_that_runs(tune, monkeypatch):
    class Contrary(skcfl.MIRATuner):
        def _search(self, problem, start, random):
            return np.array([-self.C, 0, 0])

    monkeypatch.setattr(skcfl, "Contrary", Contrary, raising=False)
    monkeypatch.setitem(TUNERS, "contrary", "Contrary")
    monkeypatch.delitem(sys.modules, "skcfl.cli.tune", raising=False)  # it lists the choices
    tune("-o", "w.json", "--method", "contrary", "--param", "C=5")
    del sys.modules["skcfl.cli.tune"]
    assert read_weights("w.json") == {"LM0": -5, "TM0_0": 0, "TM0_1": 0}


def test_a_plot_is_drawn(tune, tmp_path):
    tune("-o", "w.json", "--plot", "fit.svg")
    assert "<svg" in (tmp_path / "fit.svg").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fix", "LM"], "LM0, TM0_0"),
        (["--fix", "LM0=high"], "finite number"),
        (["--bound", "LM0=1"], "FEATURE=LOW:HIGH"),
        (["--bound", "LM0=2:1"], "bounds of LM0"),
        (["--fix", "LM0", "--method", "pro"], "--method mert"),
        (["--param", "C=1"], "n_restarts"),
        (["--param", "n_restarts=many"], "whole number"),
        (["-o", "absent/w.json"], "folder"),
        (["--pairs", "dev.ref"], "not both"),
    ],
)
def test_bad_options_exit_with_2_and_write_nothing(tune, tmp_path, options, message):
    result = tune("-o", "w.json", *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not (tmp_path / "w.json").exists()


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def answer(random, *words):
    return " ".join(random.permutation([*words, *random.choice(list("abcdefgh"), 5)]))


def write_contradicting_pairs(path):
    """Each word wins 6 pairs and loses 5, so it is likelier to lose in the pairs that are left."""
    rows = [
        {
            "prompt": f"q{n}",
            "chosen": f"w{n // 11}{'ab'[n % 11 % 2]}",
            "rejected": f"w{n // 11}{'ba'[n % 11 % 2]}",
        }
        for n in range(220)
    ]
    write_lines(path, rows)


def scores_in(result):
    return {line[:15].strip(): float(line[15:]) for line in result.stdout.splitlines()[1:]}


@pytest.mark.usefixtures("tune")
@pytest.mark.parametrize("method", [[], ["--method", "mira"], ["--plot", "fit.svg"]])
def test_preferences_between_texts_give_weights_that_rerank(skcfl_command, tmp_path, method):
    random = np.random.default_rng(0)
    rows = [
        {"prompt": f"q{n}", "chosen": answer(random, "yes!"), "rejected": answer(random, "nay")}
        for n in range(40)
    ]
    write_lines(tmp_path / "pairs.jsonl", rows)
    scores = scores_in(skcfl_command("tune", "pairs.jsonl", "-o", "w.json", *method))
    assert scores["start"] == 0.5
    assert scores["held out"] > 0.9
    write_lines(
        tmp_path / "new.jsonl",
        [{"id": 0, "prompt": "q", "text": t} for t in ("a nay", "a yes!", "nay")],
    )
    assert skcfl_command("rerank", "new.jsonl", "--weights", "w.json").stdout == "a yes!\n"


@pytest.mark.usefixtures("tune")
@pytest.mark.parametrize("old", [None, '{"text.word:yes": 1}'])
def test_weights_that_fit_only_their_own_pairs_are_not_written(skcfl_command, tmp_path, old):
    write_contradicting_pairs(tmp_path / "pairs.jsonl")
    if old:
        (tmp_path / "w.json").write_text(old)
    result = skcfl_command("tune", "pairs.jsonl", "-o", "w.json")
    assert result.exit_code == 2
    assert "held out, the tuned weights do no better" in result.stderr
    assert [path.read_text() for path in tmp_path.glob("w.json")] == ([old] if old else [])


@pytest.mark.usefixtures("tune")
def test_a_start_that_holds_out_better_is_written_unless_safe_is_off(skcfl_command, tmp_path):
    write_contradicting_pairs(tmp_path / "pairs.jsonl")
    (tmp_path / "start.json").write_text('{"text.word:w0a": 1}')
    arguments = "tune", "pairs.jsonl", "--init", "start.json"
    skcfl_command(*arguments, "-o", "kept.json")
    skcfl_command(*arguments, "-o", "bold.json", "--param", "safe=false")
    assert {name: w for name, w in read_weights("kept.json").items() if w} == {"text.word:w0a": 1}
    assert np.count_nonzero(list(read_weights("bold.json").values())) > 1


@pytest.mark.usefixtures("tune")
def test_preferences_between_positions(skcfl_command, tmp_path):
    (tmp_path / "pairs.csv").write_text("id,chosen,rejected\n0,1,0\n1,1,0\n")
    result = skcfl_command("tune", "dev.nbest", "--pairs", "pairs.csv", "-o", "w.json")
    assert scores_in(result) == {"start": 0, "tuned": 1, "best possible": 1}


@pytest.mark.usefixtures("tune")
@pytest.mark.parametrize("method", ["mert", "pro", "mira"])
def test_lists_with_grades_need_no_references(skcfl_command, tmp_path, method):
    lines = [f"{g} qid:{q} 1:{g + q} 2:{(g * q) % 3}\n" for q in range(1, 9) for g in (0, 2, 1)]
    (tmp_path / "train.txt").write_text("".join(lines))
    result = skcfl_command("tune", "train.txt", "-o", "w.json", "--method", method)
    assert scores_in(result) == {"start": 1, "tuned": 2, "best possible": 2}


@pytest.mark.usefixtures("tune")
@pytest.mark.parametrize("method", ["mert", "pro", "mira"])
def test_texts_with_references_need_no_numbers(skcfl_command, tmp_path, method):
    random = np.random.default_rng(0)
    references = [answer(random) for _ in range(30)]
    rows = [
        {"id": n, "text": text}
        for n, wanted in enumerate(references)
        for text in (wanted[:3], wanted, f"{wanted} uh uh uh uh")
    ]
    write_lines(tmp_path / "texts.jsonl", rows)
    (tmp_path / "texts.ref").write_text("\n".join(references) + "\n")
    options = "--ref", "texts.ref", "--metric", "wer", "--method", method
    assert (
        scores_in(skcfl_command("tune", "texts.jsonl", "-o", "w.json", *options))["held out"] == 0
    )
    assert (
        skcfl_command("rerank", "texts.jsonl", "--weights", "w.json").stdout.splitlines()
        == references
    )


@pytest.mark.usefixtures("tune")
def test_lists_with_no_measure_of_quality_are_refused(skcfl_command):
    result = skcfl_command("tune", "dev.nbest", "-o", "w.json")
    assert result.exit_code == 2
    assert "Give references with --ref" in result.stderr


@pytest.mark.usefixtures("tune")
def test_an_output_that_cannot_hold_the_weights_is_refused_before_tuning(skcfl_command, tmp_path):
    rows = [{"id": n // 2, "text": "a", "features": {"my lm": n}} for n in range(4)]
    write_lines(tmp_path / "lists.jsonl", rows)
    result = skcfl_command("tune", "lists.jsonl", "--ref", "dev.ref", "-o", "w.ini")
    assert result.exit_code == 2
    assert "my lm" in result.stderr
    assert "Tuning on" not in result.stderr
