"""The names and flags that the manual mentions exist. `docs/test_pages.py` runs its examples."""

import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

from skcfl.cli import main

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

# Not all flags in the manual are skcfl's: some are a plugin's, a benchmark's or another tool's.
OTHER_PROGRAMS = [*ROOT.glob("benchmarks/**/*.py"), *ROOT.glob("plugins/*/skcfl_*/*.py")]
FOREIGN_FLAGS = "--cb --memory-limit --normalize --word-penalty"
MOSES_TABLE = re.compile(r"^\| `mert-moses.pl` .*?\n\n", re.M | re.S)

every_page = pytest.mark.parametrize("page", MANUAL, ids=lambda page: str(page.relative_to(ROOT)))


def code_in_prose(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)
    prose = MOSES_TABLE.sub(lambda table: re.sub(r"(?m)^\|[^|]*", "", table[0]), prose)
    return re.findall(r"`([^`]+)`", prose)


def flags_of(*commands):
    parameters = [each for name in commands for each in main.get_command(None, name).params]
    return {"--help"} | {flag for each in parameters for flag in each.opts + each.secondary_opts}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


@every_page
def test_dotted_names_exist(page):
    for code in code_in_prose(page):
        for name in re.findall(r"(?<![\w./])skcfl(?:\.\w+)+", code):
            pkgutil.resolve_name(name)


@every_page
def test_commands_and_flags_exist(page):
    commands = main.list_commands(None)
    known = flags_of(*commands).union(*(flags_in(f.read_text("utf-8")) for f in OTHER_PROGRAMS))
    for code in code_in_prose(page):
        if command := re.match(r"skcfl ([a-z][\w-]*)", code):
            assert command[1] in commands, code
            assert flags_in(code) <= flags_of(command[1]), code
        elif code.startswith("--"):
            assert flags_in(code) <= known | flags_in(FOREIGN_FLAGS), code


@pytest.mark.parametrize(
    "name", re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
)
def test_the_reference_lists_only_what_can_be_imported(name):
    module = import_module(name)
    assert [each for each in module.__all__ if not hasattr(module, each)] == []
