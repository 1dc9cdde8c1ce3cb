import json
import shlex
import sys
from pathlib import Path

import pytest

from skcfl import read_weights, with_references, write_nbest
from skcfl.datasets import simulate_log
from skcfl.decoding.loop import decode_loop as loop
from skcfl.io import write_log
from tests.decoding.toys import START, Toy, corpus

PROGRAM = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("program.py"))])
COMMAND = f"{PROGRAM} {{weights}} {{n_best}}"


@pytest.fixture
def tune(skcfl_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("text").write_text("the cat sat on the mat\n\na dog barks at the moon\n")
    Path("moses.ini").write_text("# kept\n[weight]\nupper= 1\nreversed= 0.5\n")

    def run(*arguments):
        files = ["--source", "text", "--ref", "text", "--init", "moses.ini", "-o", "tuned.ini"]
        return skcfl_command("decode-loop", *files, *arguments, stdin='{"a b": 1}')

    return run


def test_a_crash_keeps_the_rounds_and_a_mended_program_resumes(tune):
    failed = tune("--command", f"{COMMAND} crash-later")
    assert failed.exit_code == 2
    assert "program.py" in failed.stderr and "cannot open the phrase table" in failed.stderr
    assert Path("tuned.ini.rounds/round-0.skcfl").exists() and not Path("tuned.ini").exists()

    mended = tune("--command", COMMAND, "--plot", "rounds.svg")
    assert (mended.exit_code, mended.stdout) == (0, "")
    assert "resumed" in mended.stderr and "100.0000" in mended.stderr
    assert Path("tuned.ini").read_text().startswith("# kept\n[weight]\n")
    assert max(read_weights("tuned.ini").values()) < 0
    assert "Kept: round 1" in Path("rounds.svg").read_text()
    assert not Path("tuned.ini.rounds").exists()


def test_the_encoding_applies_to_sources_and_references(tune):
    Path("text").write_bytes("да да да да\n".encode("koi8-r"))
    result = tune("--command", COMMAND, "--max-rounds", 0, "--encoding", "koi8-r")
    assert result.exit_code == 0 and "Warning" not in result.stderr
    result = tune("--command", COMMAND, "--max-rounds", 0, "--encoding", "ascii")
    assert "not valid ascii" in result.stderr


def test_a_program_that_ignores_its_weights_is_an_error(tune):
    result = tune("--command", f"{COMMAND} ignore")
    assert result.exit_code == 2
    assert "ignore` ignores its weights" in result.stderr and "loaded 2 weights" in result.stderr
    assert not Path("tuned.ini").exists()


@pytest.mark.filterwarnings("ignore:Moses' format has no place")
def test_a_log_with_a_decoder_by_name(skcfl_command, tmp_path, monkeypatch):
    runner, seen = loop.Runner, []

    def toy_runner(name, options, **settings):
        seen.append((name, options))
        return runner(Toy(), None, **settings | {"timeout": None})

    monkeypatch.setattr(loop, "Runner", toy_runner)
    monkeypatch.chdir(tmp_path)
    sources, references = corpus(300)
    logs = simulate_log(with_references(Toy().decode(sources, START, 10), references))
    write_nbest(logs.lists, "lists")
    write_log(logs, "log.csv")
    Path("src").write_text("\n".join(sources))
    arguments = "lists log.csv --source src -o w.json --n-best 10 --max-rounds 2 --checkpoint run"
    options = "--decoder toy --option beam-size=5 --option model=big --param alpha=4"
    result = skcfl_command("decode-loop", *arguments.split(), *options.split())
    assert result.exit_code == 0
    assert seen == [("toy", {"beam_size": 5, "model": "big"})]
    weights = json.loads(Path("w.json").read_text())
    assert weights == json.loads(Path("run/best-weights.json").read_text())
    assert weights["lex"] / weights["lm"] > 0.05
    assert "alpha" in Path("run/loop.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either --decoder or --command"),
        (["--decoder", "absent"], "no decoder named 'absent'"),
        (["--decoder", "command"], "cannot be made with these options"),
        (["--command", COMMAND, "--option", "x"], "KEY=VALUE"),
        (["--command", COMMAND, "--method", "dc"], "one of mert, pro, mira"),
        (["--command", COMMAND, "--source", "moses.ini"], "has 4 lines, but text has 3"),
        (["--command", COMMAND, "-o", "absent/w.json"], "folder does not exist"),
        (["--command", COMMAND, "--plot", "rounds.gif"], "must end in"),
        (["--command", "absent {weights}", "-o", "w.dense", "--init", "-"], "cannot hold"),
        (["--command", COMMAND, "text", "text"], "either --ref, or the logged lists"),
    ],
)
def test_bad_usage(tune, arguments, message):
    result = tune(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["moses.ini", "text"]


def test_a_loop_that_keeps_its_start_replaces_no_file(tune):
    Path("tuned.ini").write_text("live")
    assert "left as it was" in tune("--command", COMMAND, "--max-rounds", 0).stderr
    assert Path("tuned.ini").read_text() == "live"
