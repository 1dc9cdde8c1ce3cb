"""The shapes of language-model services and preference data: from a record to its candidates' rows.

Errors give the cause alone; the caller knows the place.
"""

import json
from contextlib import suppress
from functools import lru_cache
from math import log
from operator import itemgetter
from statistics import fmean
from typing import Any, NamedTuple

from skcfl.column_roles import KEYS, OTHER_KEYS, column_key, column_roles, first_named
from skcfl.exceptions import InputError
from skcfl.io.files.json_text import parse_cell

CANDIDATE_KEYS = (
    "candidates",
    "choices",
    "outputs",
    "completions",
    "responses",
    "answers",
    "generations",
    "hypotheses",
)
LIST_KEYS = (*CANDIDATE_KEYS, "models", "systems")
# A record with objects or lists under one of these keys may stand for a whole request.
NESTING_KEYS = frozenset((*LIST_KEYS, "response", "output", "error", "promptfeedback"))
SYSTEM_PROMPT_KEYS = ("system_prompt", "system_message")
GRADE = "the candidate's grade"

# What OpenAI, vLLM and Gemini note about a candidate that is no feature, though it may be a number.
_NOTES = ("message", "content", "stop_reason", "token_ids")
_GRADED_KEYS = (
    "chosen",
    "rejected",
    "score_chosen",
    "score_rejected",
    "completions",
    "instruction",
)
TEXT_KEYS = frozenset(KEYS["text"] + OTHER_KEYS["text"])
_OWN_KEYS = frozenset(KEYS["text"] + KEYS["features"])
# OpenAI writes -9999 for a token outside its 20 likeliest, which has at most this log-probability.
_UNLISTED, _AT_MOST = -9999, log(1 / 21)

Record = dict[str, Any]


class FailedRequest(Exception):
    """The service gave no answer. The argument is the request's id, if it has one."""


class Request(NamedTuple):
    id: Any  # None if the record has none
    rows: list[Record]
    unread: list[str]


def request_of(record: Record, id_key: str | None = None) -> Request | None:
    """A row for each of the record's candidates, or None if the record is such a row itself."""
    plain, grades = plain_record(record)
    if (key := _candidates_key(plain)) is None:
        return None
    given, system_prompt = plain.keys(), _system_prompt_key(plain)
    plain = _with_system_prompt(plain, system_prompt) if system_prompt else plain
    about = {name: value for name, value in plain.items() if name != key}
    roles = _roles(about, id_key or ("id" if "id" in about else None))
    shared = {name: about[name] for name in (roles.source, *roles.prompt_parts, roles.user) if name}
    shared |= {"system": about[roles.system]} if roles.system else {}
    read = {key, roles.id, roles.system, roles.live, *shared, *(_GRADED_KEYS if grades else ())}
    read |= given - plain.keys()
    unread = [name for name in record | plain if name not in read]
    rows = [shared | _row(entry, unread) for entry in _entries(plain[key], key)]
    for row, grade in zip(rows, grades or (), strict=False):
        row[GRADE] = grade
    _floor_blocked(rows, about.get(roles.id))
    if roles.live:
        _mark_live(rows, about[roles.live])
    return Request(about.get(roles.id), rows, unread)


def _roles(record: Record, id_key: str | None) -> Any:
    numbers = tuple(key for key, value in record.items() if isinstance(value, float))
    return _roles_of(tuple(record), numbers, id_key)


@lru_cache(1 << 10)
def _roles_of(keys: tuple[str, ...], numbers: tuple[str, ...], id_key: str | None) -> Any:
    return column_roles(keys, lambda key: [0.5 if key in numbers else None], {"id": id_key})


def _candidates_key(record: Record) -> str | None:
    """Beside a text of its own, a record's answers or choices are not its candidates."""
    keys = {column_key(name): name for name in record}
    if "candidates" in keys or not _OWN_KEYS.isdisjoint(keys):
        return keys.get("candidates")
    for key in filter(keys.__contains__, LIST_KEYS):
        cell = record[keys[key]]
        if isinstance(cell, list) and key in CANDIDATE_KEYS:
            return keys[key]
        is_json = isinstance(cell, str) and cell.startswith(("[", "{"))
        if (is_json or isinstance(cell, list | dict)) and TEXT_KEYS.isdisjoint(keys):
            return keys[key]
    return None


def _entries(entries: Any, key: str) -> list[Any]:
    if isinstance(entries, str):  # a warehouse exports them as JSON in one cell
        entries = parse_cell(entries, key)
    if isinstance(entries, dict) and all(isinstance(each, str) for each in entries.values()):
        entries = [{"system": system, "text": text} for system, text in entries.items()]
    if not isinstance(entries, list) or not entries:
        raise InputError(f"{key} must be a list of at least one candidate.")
    if column_key(key) in ("models", "systems"):
        return [{"system": each} if isinstance(each, str) else each for each in entries]
    if key == "choices" and all(type(e) is dict and type(e.get("index")) is int for e in entries):
        return sorted(entries, key=itemgetter("index"))  # OpenAI's may come in any order
    return entries


def _row(entry: Any, unread: list[str]) -> Record:
    """Candidates of one list may spell their keys differently. An id here is the candidate's."""
    plain = plain_candidate(entry)
    roles = _roles(plain, "id" if "id" in plain else None)
    names = {roles.text: "text", roles.system: "system", roles.source: None, roles.id: None}
    if roles.id == "id" and not roles.candidate_id:
        names["id"] = "candidate_id"
    if isinstance(entry, dict):
        given = (key for key, value in entry.items() if value is not None)
        unread += (key for key in given if key not in plain or not names.get(key, key))
    return {name: value for key, value in plain.items() if (name := names.get(key, key))}


def _floor_blocked(rows: list[Record], own_id: Any) -> None:
    """A candidate that was blocked keeps its place, below every answer's log-probability."""
    blocked = [row for row in rows if row.get("text") == "" and first_named(row, ["finishReason"])]
    if not blocked:
        return
    for key in ("avgLogprobs", "avg_logprobs", "logprob"):
        if given := [row[key] for row in rows if isinstance(row.get(key), int | float)]:
            for row in blocked:
                row[key] = row.get(key) or min(given) - 1  # no tokens add up to 0
    if len(blocked) == len(rows) and all("finishReason" in row for row in rows):
        raise FailedRequest(own_id)


def _mark_live(rows: list[Record], pick: Any) -> None:
    text = str(pick).strip().removesuffix(".0")
    for key in ("system", "candidate_id") if isinstance(pick, str) else ():
        if len(found := [at for at, row in enumerate(rows) if row.get(key) == pick]) == 1:
            text = str(found[0])
            break
    if not (text.isdecimal() and int(text) < len(rows)):
        raise InputError(
            f"live is {pick!r:.60}, but must be the position of the live system's pick, from 0 to "
            f"{len(rows) - 1}, or the name of one candidate's system."
        )
    for at, row in enumerate(rows):
        row["live"] = at == int(text)


# Texts and prompts


def message_text(value: Any) -> str:
    """The text of a string, a chat message, its parts, or several messages, one a line."""
    if isinstance(value, str | None):
        return value or ""
    if isinstance(value, list):
        are_messages = any(isinstance(each, dict) and "role" in each for each in value)
        return ("\n" if are_messages else "").join(map(message_text, value))
    if not isinstance(value, dict):
        raise InputError(f"expected a text or chat messages, but found {value!r:.60}.")
    if value.get("thought") or value.get("type") == "reasoning":  # which users do not see
        return ""
    if value.get("type") in ("tool_use", "function_call"):
        return json.dumps(
            {k: v for k, v in value.items() if not k.endswith("id")}, ensure_ascii=False
        )
    said = next(filter(None, map(value.get, ("text", "content", "parts", "refusal"))), "")
    calls = next(filter(None, map(value.get, ("tool_calls", "function_call", "functionCall"))), "")
    return "\n".join(
        filter(None, [message_text(said), calls and json.dumps(calls, ensure_ascii=False)])
    )


def prompt_of(record: Record) -> tuple[str | None, list[Record] | None]:
    """The record's prompt as text, and its chat messages if the text does not say all."""
    roles = _roles({key: "" for key in record if column_key(key) not in KEYS["id"]}, None)
    prompt = _with_roles(record.get(roles.source))
    parts = {column_key(name): record[name] for name in roles.prompt_parts}
    if not prompt and parts.get("messages"):  # records may differ in which of the two they have
        return prompt_of({"messages": parts["messages"]})
    chat = parts.get("messages", prompt if column_key(roles.source or "") == "messages" else None)
    with suppress(InputError):
        chat = parse_cell(chat, "") if isinstance(chat, str) and chat.startswith("[{") else chat
        prompt = prompt if "messages" in parts or chat is None else chat
    if isinstance(prompt, dict) and not message_text(prompt):
        raise InputError(f"{roles.source} must be a text or chat messages, not {prompt!r:.60}.")
    text = str(prompt) if isinstance(prompt, int | float) else message_text(prompt)
    if instruction := message_text(parts.get("instruction")):  # Alpaca's prompt has two parts
        return "\n\n".join(filter(None, (instruction, text))), None
    # Beside a prompt, messages may go on to the answer.
    chat = chat if isinstance(chat, list) and message_text(chat) == text else prompt
    is_chat = isinstance(chat, list) and any(isinstance(each, dict) for each in chat)
    if not is_chat or chat == [{"role": "user", "content": text}]:
        return (None if prompt is None else text), None
    if not all(isinstance(each, dict) and "role" in each for each in chat):
        return text, [{"role": "user", "content": chat}]
    return text, [{k: v for k, v in turn.items() if v is not None} for turn in chat]


def _with_roles(prompt: Any) -> Any:
    """ShareGPT's and LangChain's turns, as the usual chat messages."""
    match prompt:
        case [{"from": _, "value": _}, *_]:
            role, content = "from", "value"
        case [{"type": "system" | "human" | "ai", "content": _}, *_]:
            role, content = "type", "content"
        case _:
            return prompt
    if not all(isinstance(turn, dict) for turn in prompt):
        return prompt
    usual = {"human": "user", "gpt": "assistant", "ai": "assistant"}
    return [
        {"role": usual.get(who := str(turn.get(role)), who), "content": turn.get(content)}
        for turn in prompt
    ]


def _system_prompt_key(record: Record) -> str | None:
    """Beside messages, ``system`` is Anthropic's name for it, unless it names a model."""
    own = record.get("system")
    is_prompt = "model" in record or _reads_as_prompt(own)
    if own is not None and isinstance(record.get("messages"), list) and is_prompt:
        return "system"
    return first_named(record, SYSTEM_PROMPT_KEYS)


def _reads_as_prompt(cell: Any) -> bool:
    """Whether it is a sentence, or its parts, where a name such as GPT-4 Turbo could stand."""
    if not isinstance(cell, str):
        return isinstance(cell, list)
    return cell.rstrip().endswith((".", "!", ":", "。")) or sum(map(str.isalpha, cell.split())) > 2


def _with_system_prompt(record: Record, key: str) -> Record:
    rest = {name: cell for name, cell in record.items() if name != key}
    if not record[key]:
        return rest
    text, turns = prompt_of(rest)
    if turns is None:
        turns = [] if text is None else [{"role": "user", "content": text}]
    roles = _roles(rest, "id" if "id" in rest else None)
    rest = {n: cell for n, cell in rest.items() if n not in (roles.source, *roles.prompt_parts)}
    first = {"role": "system", "content": record[key]}
    return rest | {"messages": turns if turns[:1] == [first] else [first, *turns]}


def has_text(value: Any) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(isinstance(each, str | dict) or has_text(each) for each in inner)


# Vendors


def plain_record(record: Record) -> tuple[Record, list[Any] | None]:
    """The record without a service's wrapping, and its candidates' grades if it has any."""
    if "candidates" not in record:
        if all(isinstance(record.get(key), str | list) for key in ("chosen", "rejected")):
            return _pair(record)
        match record:
            case {"instruction": _, "completions": [{"annotations": _}, *_] | []}:
                return _ultrafeedback(record)
        record = _responses_api(_batch_output(record))
    if first_named(record, ["promptFeedback"]) and not record.get("candidates"):
        raise FailedRequest(record.get("id"))
    if [] in (record.get("choices"), record.get("candidates")) and _OWN_KEYS.isdisjoint(record):
        raise FailedRequest(record.get("id"))
    return record, None


def _batch_output(record: Record) -> Record:
    """OpenAI's, Gemini's and Vertex AI's: the answer, or an error, beside the request's id."""
    response = record.get("response")
    is_batch = not isinstance(response, str) and ("response" in record or record.get("error"))
    if not (is_batch and record.keys() & {"custom_id", "key", "request"}):
        return record
    own_id = record.get("custom_id", record.get("key"))
    body = response.get("body", response) if isinstance(response, dict) else None
    if record.get("error") or not isinstance(body, dict) or not body or body.get("error"):
        raise FailedRequest(own_id)
    request = record.get("request")
    prompt = request.get("contents") if isinstance(request, dict) else None
    return body | {k: v for k, v in {"id": own_id, "prompt": prompt}.items() if v is not None}


def _responses_api(record: Record) -> Record:
    """OpenAI's: one answer, as a list of items. Its ``text`` holds settings."""
    if record.get("object") != "response":
        return record
    if record.get("error") or not isinstance(record.get("output"), list):
        raise FailedRequest(record.get("id"))
    answer = "".join(map(message_text, record["output"]))
    cut = record.get("incomplete_details")
    entry = {"text": answer, "finish_reason": cut.get("reason") if isinstance(cut, dict) else None}
    return {key: record[key] for key in ("id", "model") if key in record} | {"candidates": [entry]}


def plain_candidate(entry: Any) -> Record:
    """A candidate as flat keys. Those that the user added to a service's stay."""
    if isinstance(entry, str):
        return {"text": entry}
    if not isinstance(entry, dict):
        raise InputError(f"a candidate must be a text or an object, but is {entry!r:.60}.")
    entry = {key: value for key, value in entry.items() if value is not None}
    if "delta" in entry:
        raise InputError("this is a piece of a streamed answer. Save the whole response.")
    body = entry.get("message", entry.get("content"))
    has_ended = "finish_reason" in entry or "finishReason" in entry
    if not (isinstance(body, dict | list) or has_ended):
        return entry
    plain = {key: value for key, value in entry.items() if key not in _NOTES}
    if not has_ended and "stop_reason" in entry:  # Anthropic's name for it
        plain["finish_reason"] = str(entry["stop_reason"])
    if TEXT_KEYS.isdisjoint(map(column_key, plain)):  # a blocked answer has no content at all
        plain["text"] = message_text(body) or _empty_text(body)
    logprobs: list[Any]
    match entry.get("logprobs"):
        case {"content": [*tokens]} | {"refusal": [*tokens]}:
            logprobs = [token.get("logprob") if isinstance(token, dict) else "" for token in tokens]
        case {"token_logprobs": [*logprobs]}:
            logprobs = [each for each in logprobs if each is not None]
        case _:
            return plain
    if not all(isinstance(each, int | float) for each in logprobs):
        raise InputError("the logprobs must be numbers.")
    return plain | {"logprob": sum(_AT_MOST if each == _UNLISTED else each for each in logprobs)}


def _empty_text(body: Any) -> str:
    parts = body.get("parts", body.get("content")) if isinstance(body, dict) else body
    for part in parts if isinstance(parts, list) else ():
        if isinstance(part, dict) and part.keys().isdisjoint(("text", "thinking", "thought")):
            raise InputError(f"a candidate has no text, but only {part!r:.60}. Give it a text.")
    return ""


def _pair(record: Record) -> tuple[Record, list[Any]]:
    """UltraFeedback's binarized form, and TRL's. A side may repeat the conversation."""
    sides = [record["chosen"], record["rejected"]]
    texts = [message_text(side[-1:] if isinstance(side, list) else side) for side in sides]
    grades = [record.get("score_chosen", 1), record.get("score_rejected", 0)]
    if texts[0] == texts[1]:  # a tie, whichever side was preferred
        grades[1] = grades[0]
    used = ("chosen", "rejected", "score_chosen", "score_rejected", "messages")
    rest = {key: value for key, value in record.items() if key not in used}
    if prompt := rest.get("prompt") or (sides[0][:-1] if isinstance(sides[0], list) else None):
        rest |= {"prompt": prompt}
        rest.pop("source", None)  # beside a prompt, it names the data set
    return rest | {"candidates": texts}, grades


def _ultrafeedback(record: Record) -> tuple[Record, list[Any] | None]:
    entries, grades = [], []
    for completion in map(plain_candidate, record["completions"]):
        entries.append({"text": completion.get("response"), "system": completion.get("model")})
        aspects = completion.get("annotations")
        notes = aspects.values() if isinstance(aspects, dict) else ()
        ratings = [str(note.get("Rating")) for note in notes if isinstance(note, dict)]
        numbers = [int(rating) for rating in ratings if rating.isdecimal()]  # others are N/A
        mean = fmean(numbers) if numbers else completion.get("overall_score")
        grades.append(completion.get("fine-grained_score", mean))
    if not entries:
        raise FailedRequest(record.get("id"))
    own_id = {"id": record["id"]} if "id" in record else {}
    return own_id | {"source": record["instruction"], "candidates": entries}, grades
