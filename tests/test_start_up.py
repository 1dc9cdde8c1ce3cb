"""Help and serving start fast. Each check needs an interpreter of its own."""

import subprocess
import sys

import pytest

from skcfl import write_weights
from skcfl.cli import COMMANDS

SLOW_TO_IMPORT = {"numba", "sklearn"}

COMPILED_FUNCTIONS = """
from numba import njit
from numba.core.event import install_recorder

@njit
def never_cached():
    pass

with install_recorder("numba:compile") as recorder:
    {command}
    never_cached()
print(*{{event.data["dispatcher"].__name__ for _, event in recorder.buffer}})
"""


def last_line_printed(script, folder):
    script = "import sys\nfrom skcfl.cli import main\n" + script
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()[-1]


def imported_by(script, folder):
    return set(last_line_printed(f"{script}\nprint(*sys.modules)", folder).split())


def command(line):
    return f"assert not main({line.split()}, standalone_mode=False)"


@pytest.fixture
def folder(tmp_path):
    lines = [f"{i} ||| w {i} x {j} ||| lm= {i * j % 5} tm= {j}" for i in range(9) for j in range(4)]
    (tmp_path / "dev.nbest").write_text("\n".join(lines) + "\n", encoding="utf-8")
    (tmp_path / "dev.ref").write_text("".join(f"w {i} x 1\n" for i in range(9)), encoding="utf-8")
    write_weights({"lm": 1.0, "tm": 0.5}, tmp_path / "weights.json")
    return tmp_path


def test_help_is_light(tmp_path):
    lines = ["--help", "--version", *(f"{name} --help" for name in COMMANDS)]
    assert not imported_by("\n".join(map(command, lines)), tmp_path) & {"numpy", *SLOW_TO_IMPORT}


def test_rerank_is_light(folder):
    script = command("rerank dev.nbest --weights weights.json")
    assert not imported_by(script, folder) & SLOW_TO_IMPORT


def test_serving_is_light(folder):
    script = """
from skcfl import read_nbest, read_weights
from skcfl.evaluation import Sampler
Sampler(read_weights("weights.json"), alpha=1).sample(read_nbest("dev.nbest"))
"""
    assert not imported_by(script, folder) & SLOW_TO_IMPORT


def test_a_second_run_compiles_nothing(folder):
    tune = command("tune dev.nbest --ref dev.ref --method mira -o tuned.json")
    script = COMPILED_FUNCTIONS.format(command=tune)
    last_line_printed(script, folder)
    assert last_line_printed(script, folder) == "never_cached"
