"""Let a package load its public names at first use."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def lazy_getattr(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's ``__getattr__``. ``homes`` gives each name's module, below ``skcfl``.

    A name that is its own home stands for that module.
    """

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        home = import_module(f"skcfl.{homes[name]}")
        return home if homes[name] == name else getattr(home, name)

    return load
