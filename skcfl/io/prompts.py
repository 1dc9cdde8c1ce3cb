"""What a router is asked: a prompt, perhaps with facts about the request."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from skcfl.data.intake import as_contexts, as_ids
from skcfl.data.nbest import NBest, storage, view_of, with_live
from skcfl.exceptions import InputError, some_of
from skcfl.features.context import context_columns
from skcfl.features.routes import router_lists, systems_named_by
from skcfl.io.files.json_text import parse_json
from skcfl.io.nbest.formats.layouts import message_text


class Menu:
    """The models that a policy with these features chooses among, and the context that it needs."""

    def __init__(self, names: Iterable[str]) -> None:
        names = list(names)
        self._systems, self._context = systems_named_by(names), context_columns(names)

    def lists(self, requests: Sequence[str | Mapping[str, Any]]) -> NBest:
        """A request is a prompt, or a dict with ``prompt``, context, ``id`` and ``live``."""
        if not self._systems:
            raise InputError("This policy names no models, so it needs lists and not just prompts.")
        given = [each if isinstance(each, Mapping) else {"prompt": each} for each in requests]
        if lacking := [key for key in self._context if any(key not in each for each in given)]:
            raise InputError(f"Each request must be a dict that has {some_of(lacking)}.")
        if any("role" in each for each in given):
            raise InputError('Give a conversation as one request: [{"prompt": messages}].')
        has_ids, live = (all(key in each for each in given) for key in ("id", "live"))
        picks = [each["live"] for each in given if live]
        systems = sorted({*self._systems, *picks})
        ids = as_ids([each["id"] for each in given] if has_ids else range(len(given)), len(given))
        prompts = [each.get("prompt", each.get("messages")) for each in given]
        texts = None if None in prompts else list(map(prompt_text, prompts))
        lists = router_lists(systems, np.ones((len(given), len(systems)), bool), texts, ids)
        facts = [{key: each[key] for key in self._context} for each in given]
        contexts = as_contexts(facts, len(given)) if self._context else None
        lists = view_of(replace(storage(lists)[0], contexts=contexts, has_ids=has_ids))
        return with_live(lists, list(map(systems.index, picks))) if live else lists


def prompt_text(cell: Any) -> str:
    """A text, chat messages, or the arguments of a call. CSV holds messages as JSON."""
    if isinstance(cell, str):
        chat = unpacked(cell)
        is_chat = isinstance(chat, list) and all(type(m) is dict and "role" in m for m in chat)
        cell = chat if is_chat else cell
    if isinstance(cell, dict) and not message_text(cell):
        texts = [value for value in cell.values() if isinstance(value, str)]
        cell = cell.get("messages") or cell.get("input") or cell.get("prompt") or "\n".join(texts)
    return str(cell) if isinstance(cell, int | float) else message_text(cell)


def unpacked(cell: Any) -> Any:
    """What a cell holds as JSON, or else the cell."""
    with suppress(InputError):
        if isinstance(cell, str) and cell.startswith(("[", "{", '"')):
            return parse_json(cell, "")
    return cell
