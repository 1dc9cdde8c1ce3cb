"""File arguments that refuse, before any work is done, what would fail or do harm.

They come in any order, so each one is checked against all that came before.
"""

import os
from collections.abc import Iterable
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import click

from skcfl.exceptions import InputError
from skcfl.io.files.streams import is_replaceable, is_same_file

_KEPT, _WRITTEN, _PIPED = "skcfl.kept", "skcfl.written", "skcfl.piped"


class Input(click.Path):
    """A file to read, which an output of the same command may replace."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = os.fsdecode(super().convert(value, param, ctx))
        if path in ("-", "/dev/stdin") and len(_noted(ctx, _PIPED, path)) > 1:
            raise InputError("Only one input can come from standard input: give - only once.")
        return path


class KeptInput(Input):
    """A file that no output of the same command may replace."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = super().convert(value, param, ctx)
        files = [path]
        if self.dir_okay and not Path(path).is_file():  # it may be the prefix of REF0, REF1, ...
            files = list(takewhile(os.path.isfile, (f"{path}{number}" for number in count())))
            files += map(str, Path(path).rglob("*.parquet"))  # or a folder of parts
        _refuse_overlap(_noted(ctx, _KEPT, *files), _noted(ctx, _WRITTEN))
        return path


class Output(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = os.fsdecode(super().convert(value, param, ctx))
        if not path or path.endswith(("/", os.sep)):
            self.fail(f"{path!r} is not the name of a file.", param, ctx)
        _refuse_overlap(_noted(ctx, _KEPT), [path])
        if is_replaceable(path):
            _check_writable(path)
        written = _noted(ctx, _WRITTEN, path)
        if len(set(map(os.path.realpath, written))) < len(written):
            raise InputError(f"{path} is named for two outputs. Give each its own file.")
        return path


def keep_as_features(names: Iterable[str]) -> None:
    """Until the command ends, read the columns that its weights name, whatever they are called."""
    from skcfl.column_roles import WEIGHTED

    token = WEIGHTED.set(WEIGHTED.get().union(names))
    click.get_current_context().call_on_close(lambda: WEIGHTED.reset(token))


def _noted(ctx: click.Context | None, role: str, *paths: str) -> list[str]:
    """All the paths of this role so far."""
    noted = [] if ctx is None else ctx.meta.setdefault(role, [])
    noted.extend(paths)
    return noted


def _refuse_overlap(inputs: list[str], outputs: list[str]) -> None:
    for output in outputs:
        if any(is_same_file(output, each) for each in inputs):
            raise InputError(f"{output} is also an input, and would be lost. Name another output.")


def _check_writable(path: str) -> None:
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"{path}: its folder does not exist.")
    # Even a file that exists is replaced by a new one in its folder.
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"{path}: its folder is read-only.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"{path} is read-only.")
