"""The ``skcfl`` command. Its modules import the heavy libraries only once a command runs."""

import atexit
import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from skcfl import __version__
from skcfl.exceptions import InputError, SkcflWarning, printable

# Each is `command` in the module of its name.
COMMANDS = (
    "demo",
    "learn",
    "tune",
    "rerank",
    "evaluate",
    "compare",
    "simulate",
    "convert",
    "decode-loop",
    "plugins",
)


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"skcfl.cli.{cmd_name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with _warnings_as_notes(), _account_printed():
                return super().invoke(ctx)
        except InputError as error:
            raise BadInput(str(error)) from error
        except click.ClickException as error:
            error.message = printable(error.message)  # type: ignore[misc, unused-ignore]
            raise
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except OSError as error:
            place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
            raise BadInput(printable(f"{place}{error.strerror or error}")) from error


@contextmanager
def _warnings_as_notes() -> Iterator[None]:
    def show(message: Warning | str, *_where: Any, **_rest: Any) -> None:
        print(printable(f"Warning: {message}"), file=sys.stderr)

    with warnings.catch_warnings():
        warnings.simplefilter("default", SkcflWarning)
        warnings.showwarning = show
        yield


@contextmanager
def _account_printed() -> Iterator[None]:
    account, printer = logging.getLogger("skcfl"), logging.StreamHandler(sys.stderr)
    level = account.level
    account.setLevel(logging.INFO)
    account.addHandler(printer)
    try:
        yield
    finally:
        account.removeHandler(printer)
        account.setLevel(level)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="skcfl")
def main() -> None:
    """Learn which candidate of an n-best list to show."""
    # Searching the libraries' objects for garbage, as they load and again at exit, would take a
    # sixth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
