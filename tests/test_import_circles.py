"""No files import each other in a circle, not even inside functions or for annotations."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "skcfl", *(f.parent for f in sorted(ROOT.glob("plugins/*/*/__init__.py")))]


def imports_of(package):
    """For each module of a package, the package's modules that it imports."""
    files = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts): file
        for file in package.rglob("*.py")
    }
    modules = {name.removesuffix(".__init__") for name in files}
    graph = {}
    for name, file in files.items():
        imported = set()
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                members = (f"{base}.{alias.name}" for alias in node.names)
                imported.update(member if member in modules else base for member in members)
        graph[name.removesuffix(".__init__")] = imported & modules
    return graph


def circle_in(package):
    try:
        TopologicalSorter(imports_of(package)).prepare()
    except CycleError as error:
        return " imports ".join(reversed(error.args[1]))
    return None


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_there_is_no_circle(package):
    assert circle_in(package) is None


def test_a_circle_through_a_function_is_found(tmp_path):
    (package := tmp_path / "toy").mkdir()
    (package / "a.py").write_text("from toy import b")
    (package / "b.py").write_text("def late():\n    from .a import thing")
    assert "toy.b imports toy.a" in circle_in(package)
