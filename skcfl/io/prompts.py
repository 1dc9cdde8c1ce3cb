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
from skcfl.io.nbest.formats.layouts import CANDIDATE_KEYS, message_text


class Menu:
    """The models that a policy with these features chooses among, and the context that it needs."""

    def __init__(self, names: Iterable[str]) -> None:
        names = list(names)
        self._systems, self._context = systems_named_by(names), context_columns(names)

    def lists(self, requests: Sequence[str | Mapping[str, Any]]) -> NBest:
        """A request is a prompt, or a dict as in a log: ``prompt``, context, ``id``, ``live``.

        Its ``models`` narrow or widen the choice, and its ``candidates`` are a whole list.
        """
        given = [each if isinstance(each, Mapping) else {"prompt": each} for each in requests]
        if lacking := [key for key in self._context if any(key not in each for each in given)]:
            raise InputError(f"Each request must be a dict that has {some_of(lacking)}.")
        if any("role" in each for each in given):
            raise InputError('Give a conversation as one request: [{"prompt": messages}].')
        has_ids = all("id" in each for each in given)
        ids = as_ids([each["id"] for each in given] if has_ids else range(len(given)), len(given))
        are_lists = any(not each.keys().isdisjoint(CANDIDATE_KEYS) for each in given)
        lists = self._as_given(given) if are_lists else self._offered(given)
        facts = [{key: each[key] for key in self._context} for each in given]
        contexts = as_contexts(facts, len(given)) if self._context else None
        return view_of(replace(storage(lists)[0], ids=ids, contexts=contexts, has_ids=has_ids))

    def _offered(self, requests: Sequence[Mapping[str, Any]]) -> NBest:
        has_live = all("live" in each for each in requests)
        menus = [
            {*each.get("models", self._systems), *([each["live"]] if has_live else ())}
            for each in requests
        ]
        if any(isinstance(each.get("models"), str) for each in requests):
            raise InputError("A request's models must be a list of names.")
        if not all(each.get("models", self._systems) for each in requests):
            raise InputError(
                "Neither the policy nor the request names any models. Give lists, and not just "
                "prompts."
            )
        systems = sorted(set().union(*menus))
        is_offered = np.array([[system in menu for system in systems] for menu in menus])
        prompts = [each.get("prompt", each.get("messages")) for each in requests]
        texts = None if None in prompts else list(map(prompt_text, prompts))
        lists = router_lists(systems, is_offered, texts, np.arange(len(requests)))
        if not has_live:
            return lists
        pairs = zip(menus, requests, strict=True)
        return with_live(lists, [sorted(menu).index(each["live"]) for menu, each in pairs])

    def _as_given(self, requests: Sequence[Mapping[str, Any]]) -> NBest:
        from skcfl.io.nbest.from_table import lists_from_table
        from skcfl.io.table import Table

        rows = [
            (at, {key: cell for key, cell in each.items() if key not in self._context} | {"id": at})
            for at, each in enumerate(requests)
        ]
        table = Table.from_rows("the requests", rows, "request")
        if len(lists := lists_from_table(table)[0]) < len(rows):
            raise InputError("Each request must have at least one candidate.")
        return lists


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
