"""Tell which model a name stands for, so that no other can take its place.

A pinned name is ``NAME@VERSION``: the hub's commit, or a hash of a folder's files.
"""

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from skcfl import InputError

HASHED = "sha256-"
_COMMIT = re.compile(r"[0-9a-f]{40}")
# Notes, logs and skcfl's weights may lie beside these, and change.
_MODEL_FILE = re.compile(
    r".*\.(safetensors|bin|model|spm|jinja|tiktoken)"
    r"|(.*config|modules|.*token|vocab|merges).*\.(json|txt)"
)


def is_pinned(model: str) -> bool:
    return bool(_split(model)[1])


def pinned(model: str, owner: str = "") -> str:
    """The name with its version. If it has one, a model of another version is refused.

    A name on the hub that lacks its owner is first looked for under ``owner``.
    """
    name, version = _split(model)
    folder = Path(name).expanduser()
    if version.startswith(HASHED):
        if not folder.is_dir():
            raise InputError(
                f"The model {model} is a folder, but there is none at {folder.absolute()}. Copy it "
                "there, or run the command where it is."
            )
        if _folder_version(folder) != version:
            raise InputError(
                f"{folder.absolute()} holds another model than {model}. Put that one back, or "
                "learn again with this one."
            )
        return model
    if not folder.is_dir():
        return model if _COMMIT.fullmatch(version) else _on_hub(name, version, owner)
    if version:
        raise InputError(
            f"The model {model} is on the hub, but the folder {folder.absolute()} would be loaded "
            "in its place. Rename the folder, or run the command elsewhere."
        )
    return f"{name}@{_folder_version(folder)}"


def announce(model: str) -> None:
    """Loading may fetch gigabytes, so it gets a line in the account of the run beforehand."""
    name = _split(model)[0]
    where = "its folder" if Path(name).expanduser().is_dir() else "the hub, or from its cache"
    logging.getLogger("skcfl").info("Loading the model %r from %s.", name, where)


@contextmanager
def loading(model: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The name and the options for a loader. They keep it from running the model's own code."""
    name, version = _split(pinned(model) if is_pinned(model) else model)
    options = {"trust_remote_code": False, "revision": version or "main"}
    if (folder := Path(name).expanduser()).is_dir():
        name, options = str(folder), options | {"revision": "main"}
    try:
        yield name, options
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the model {model}. It must be whole, and need no code of its own, which "
            f"skcfl never runs. The loader says: {error}"
        ) from error


def _split(model: str) -> tuple[str, str]:
    name, _, version = model.rpartition("@")
    return (name, version) if name and not Path(model).expanduser().is_dir() else (model, "")


@lru_cache
def _on_hub(name: str, revision: str, owner: str) -> str:
    from huggingface_hub import hf_hub_download

    for repository in [f"{owner}/{name}", name] if owner and "/" not in name else [name]:
        for file in "config.json", "modules.json":
            try:
                path = hf_hub_download(repository, file, revision=revision or None)
            except (OSError, ValueError) as error:
                cause = error
            else:
                return f"{repository}@{Path(path).parent.name}"
    raise InputError(
        f"Cannot load the model {name}. It is no folder, and the hub's client says: {cause}"
    )


def _folder_version(folder: Path) -> str:
    """The same for each copy of a model, wherever it lies."""
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*")):
        path = folder / name
        is_aside = name.startswith((".", "checkpoint"))
        if _MODEL_FILE.fullmatch(path.name) and path.is_file() and not is_aside:
            state = path.stat()
            digest.update(name.encode())
            digest.update(_file_hash(path.resolve(), state.st_size, state.st_ctime_ns))
    return HASHED + digest.hexdigest()[:16]


@lru_cache(maxsize=1024)
def _file_hash(path: Path, _size: int, _changed_at: int) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
