"""The errors and warnings that skcfl raises, and helpers that word them."""

import inspect
import logging
import re
import warnings
from collections.abc import Iterable
from itertools import islice

# What steers a terminal or reorders a line. Tabs and line feeds are a message's own layout.
_CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class InputError(ValueError):
    """Data, a file or an argument cannot be used. The message names the place and the cause."""

    def __str__(self) -> str:
        return printable(super().__str__())


class SkcflWarning(UserWarning):
    """Work went on, but the result may not be what the user expects."""

    def __str__(self) -> str:
        return printable(super().__str__())


class NoImprovementWarning(SkcflWarning):
    """A learner found no support for better weights, and kept the ones it started from."""


def warn(message: str, category: type[SkcflWarning] = SkcflWarning) -> None:
    """Warn, and blame the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").split(".")[0] == "skcfl":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def note(message: str) -> None:
    """Add a line to the account of the run: commands print it, and Python logs it at INFO."""
    logging.getLogger("skcfl").info("%s", printable(message))


def printable(text: str) -> str:
    """Escape control characters, since messages quote users' ids, names and texts."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def some_of(items: Iterable[object], limit: int = 8) -> str:
    """List the first few items for a message, and count the rest."""
    rest = iter(items)
    shown = ", ".join(printable(str(item)) for item in islice(rest, limit))
    hidden = sum(1 for _ in rest)
    return f"{shown} and {hidden:,} more" if hidden else shown
