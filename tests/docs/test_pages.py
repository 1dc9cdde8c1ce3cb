"""Every page's code and commands run as they stand, and its links lead somewhere.

A page is followed from top to bottom, in a folder that holds the files of `samples`:

- A `python` block is executed. All of a page's blocks share their variables.
- Each command of an `sh` block is run. Those that would install something or run for long (pip,
  make, pytest, a benchmark) are only checked to name things that exist.
- A block with a file's name for a title, as in ```csv title="thumbs.csv", is saved as that file.
- A block with the title "Output" must be what the block before it printed. Whole numbers must be
  equal, and others within 2% or one unit of the last digit shown: libraries round differently.
- A warning fails the page, unless the Output block shows one.

A page may have a module in `pages/`, named after it, with any of: `prepare()`, which writes more
files and may return variables; `check(page)`, which gets the variables at the end; and
`EXPECTED_WARNINGS`, a pattern.
"""

import importlib
import inspect
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
import warnings
from contextlib import redirect_stderr, redirect_stdout
from decimal import Decimal
from io import StringIO
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from skcfl import read_weights, write_nbest, write_weights
from skcfl.cli import main
from skcfl.datasets import simulate_log
from skcfl.io import write_log

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("plugins/*/README.md")])
BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
NUMBER = re.compile(r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?")
WARNING = re.compile(r"^\w*warning: .*", re.IGNORECASE | re.MULTILINE)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="session")
def samples(tmp_path_factory, task):
    """{train,dev,test}.{nbest,ref,src}; feedback.csv, for train; the logger's start.json."""
    folder = tmp_path_factory.mktemp("samples")
    for name in ("train", "dev", "test"):
        lists = getattr(task, name)
        with warnings.catch_warnings(action="ignore"):  # that the format holds no sources
            write_nbest(lists, folder / f"{name}.nbest")
        for suffix, lines in (
            ("ref", task.references[name]),
            ("src", lists.sources),
        ):
            (folder / f"{name}.{suffix}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    write_log(simulate_log(task.train, random_state=0), folder / "feedback.csv")
    write_weights(task.logger_weights, folder / "start.json")
    return folder


def run_python(code, names):
    printed = StringIO()
    with redirect_stdout(printed), redirect_stderr(printed), warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
        exec(compile(code, "<page>", "exec"), names)
    return printed.getvalue()


def run_commands(block):
    return "".join(map(run_command, block.replace("\\\n", " ").splitlines()))


def run_command(line):
    words = shlex.split(line, comments=True)
    while words and re.match(r"[A-Z_]+=|export$", words[0]):
        del words[0]
    match words:
        case []:
            return ""
        case ["pip", "install", *targets]:
            check_installable(targets)
        case ["pytest", *paths]:
            assert all(p[0] == "-" or Path(p).exists() or (ROOT / p).exists() for p in paths), line
        case ["make", *targets]:
            subprocess.run(["make", "-n", *targets], cwd=ROOT, check=True, capture_output=True)
        case ["python", "-m", module, *arguments] if module.startswith("benchmarks."):
            check_benchmark(module, arguments)
        case ["skcfl", *arguments, ">", target] if "|" not in arguments:
            result = run_skcfl(arguments)
            Path(target).write_text(result.stdout, encoding="utf-8")
            return result.stderr
        case ["skcfl", *arguments] if not {"|", "<", "&&"} & set(arguments):
            return run_skcfl(arguments).output
        case _:
            done = subprocess.run(line, shell=True, capture_output=True, text=True)
            assert done.returncode == 0, f"{line}\n{done.stderr}"
            return done.stderr + done.stdout
    return ""


def run_skcfl(arguments):
    # In this process, since starting Python takes longer than most of the commands.
    expanded = [
        str(match)
        for word in arguments
        for match in ("*" in word and sorted(Path().glob(word))) or [word]
    ]
    result = CliRunner().invoke(main, expanded, catch_exceptions=False)
    assert result.exit_code == 0, f"skcfl {shlex.join(arguments)}\n{result.output}"
    return result


def check_installable(targets):
    for target in targets:
        folder, _, extras = target.rstrip("]").partition("[")
        assert not folder.startswith("skcfl"), "It is on no index: install it by its path."
        if folder.startswith("."):
            file = ROOT / folder / "pyproject.toml"
            offered = tomllib.loads(file.read_text("utf-8"))["project"]["optional-dependencies"]
            assert set(extras.split(",")) <= {"", *offered}, target


def check_benchmark(name, arguments):
    is_package = ROOT.joinpath(*name.split(".")).is_dir()
    try:
        module = importlib.import_module(f"{name}.__main__" if is_package else name)
    except ModuleNotFoundError as error:
        if error.name.startswith("benchmarks"):
            raise
        return  # It needs a peer that the tests do not install.
    for word in arguments:
        if word.startswith("path/to/"):
            Path(word).mkdir(parents=True, exist_ok=True)
    module.main.make_context(name, arguments)


def shows(printed, line):
    """Whether the line was printed, apart from its spacing, rounding and a final "..."."""
    line = " ".join(line.removesuffix("...").split())
    pattern = f"({NUMBER.pattern})".join(map(re.escape, NUMBER.split(line)))
    return any(
        all(map(is_close, found.groups(), NUMBER.findall(line)))
        for found in re.finditer(rf"(?<![\d.,])(?={pattern})", " ".join(printed.split()))
    )


def is_close(printed, shown):
    printed, shown = (Decimal(text.replace(",", "")) for text in (printed, shown))
    last_digit = shown.as_tuple().exponent
    slack = max(abs(shown) / 50, Decimal(10) ** last_digit) if last_digit else 0
    return abs(printed - shown) <= slack


def test_a_wrong_figure_fails_its_page():
    printed = "Used 1,200 ratings.\nGain  +0.412 (p = 1e-04)"
    assert shows(printed, "Used 1,200 ratings. Gain +0.41 ...")
    for line in ("Used 1,201", "200 ratings", "Gain +0.45", "Gain -0.412", "Loss +0.412"):
        assert not shows(printed, line), line


def picks(lists, weights_file):
    """What a server that knows only the weights file would show."""
    weights = read_weights(weights_file)
    vector = [weights[name] for name in lists.feature_names]
    return [int(np.argmax(rows @ vector)) for rows in lists]


def module_for(page):
    name = page.stem.lower()
    if page.parent.parent.name == "plugins":
        name = page.parent.name
        pytest.importorskip(name.replace("-", "_"))
    path = Path(__file__).parent / "pages" / f"{name.replace('-', '_')}.py"
    return runpy.run_path(str(path)) if path.exists() else {}


@every_page
def test_page_runs(page, samples, tmp_path, monkeypatch):
    module = module_for(page)
    shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    programs = [str(tmp_path / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
    monkeypatch.setenv("PATH", os.pathsep.join(programs))

    prepare = module.get("prepare", lambda: None)
    wanted = {"monkeypatch": monkeypatch} if inspect.signature(prepare).parameters else {}
    names = prepare(**wanted) or {}
    blocks = [*BLOCK.findall(page.read_text(encoding="utf-8")), ("", "", "")]
    for (language, title, code), (_, next_title, next_code) in pairwise(blocks):
        if "." in title:
            Path(title).write_text(code, encoding="utf-8")
        elif language in ("python", "sh"):
            printed = run_python(code, names) if language == "python" else run_commands(code)
            shown = next_code if next_title == "Output" else ""
            missing = [line for line in shown.splitlines() if not shows(printed, line)]
            assert not missing, printed
            for warning in [] if WARNING.search(shown) else WARNING.findall(printed):
                assert re.search(module.get("EXPECTED_WARNINGS", "^$"), warning), warning
        else:
            assert language, "Say what each block holds: sh, python, text, csv, json, ..."
    if "check" in module:
        module["check"](SimpleNamespace(**{"picks": picks} | names))


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


@every_page
def test_links_lead_somewhere(page):
    dead = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists():
            dead.append(link)
        elif anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            if anchor not in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ]:
                dead.append(link)
    assert not dead


@every_page
def test_no_table_is_empty(page):
    assert not re.findall(r"<!-- table: (\S+) -->\s*<!-- end -->", prose(page))


def test_the_navigation_has_every_page():
    listed = re.findall(r"- (\S+\.md)", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"))
    assert {ROOT / "docs" / name for name in listed} == set(ROOT.glob("docs/**/*.md"))
