"""What a model reads of a list: the turns of its source, and its answers."""

import json
import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Any, NamedTuple

from skcfl import NBest

# Other services' names for the roles that chat templates know.
ROLES = {"developer": "system", "human": "user", "model": "assistant", "ai": "assistant"}
# The finish reasons of OpenAI, Anthropic, Gemini and vLLM that say: the model had not ended.
CUT_OFF = frozenset(
    "length max_tokens max_output_tokens model_length model_context_window_exceeded "  # noqa: SIM905
    "content_filter safety recitation abort error".split()
)


class Turn(NamedTuple):
    role: str
    text: str


class Answer(NamedTuple):
    text: str
    has_ended: bool = True


Turns = tuple[Turn, ...]


def asked(text: str) -> Turns:
    return (Turn("user", text),)


def turns_of(lists: NBest) -> list[Turns]:
    """Each list's conversation. A plain source is one turn, and a missing one is blank."""
    sources, chats = lists.sources or [""] * len(lists), lists.messages or [None] * len(lists)
    return [
        tuple(map(_turn, chat)) if chat else asked(source)
        for source, chat in zip(sources, chats, strict=True)
    ]


def answers_of(lists: NBest) -> list[list[Answer]]:
    texts = lists.texts or []
    reasons = lists.finish_reasons or [[""] * len(each) for each in texts]
    # An empty text keeps its end: with no token at all, it would be likelier than any answer.
    return [
        [
            Answer(text, reason.lower() not in CUT_OFF or not text.strip())
            for text, reason in zip(*each, strict=True)
        ]
        for each in zip(texts, reasons, strict=True)
    ]


def joined(turns: Turns) -> str:
    """For a model that knows no roles."""
    return "\n".join(turn.text for turn in turns)


def newest(turns: Turns, fits: Callable[[Turns], bool], *, keep_system: bool = False) -> Turns:
    """Drop the oldest turns until the rest fit. The user's last turn stays, even if it does not."""
    if fits(turns):
        return turns
    system = turns[:1] if keep_system and turns[0].role == "system" else ()
    starts = [at for at, turn in enumerate(turns) if turn.role == "user"] or [len(turns) - 1]
    first = bisect_left(starts, True, key=lambda start: fits(system + turns[start:]))
    return system + turns[starts[first] :] if first < len(starts) else turns[starts[-1] :]


def shortened(turns: Turns, fits: Callable[[Turns], bool]) -> Turns:
    """Cut the middle out of long turns: a question may stand before its material, or after it."""

    def within(limit: int) -> Turns:
        return tuple(Turn(role, _ends(text, limit)) for role, text in turns)

    if fits(turns):
        return turns
    limits = range(max(len(turn.text) for turn in turns))
    return within(max(bisect_left(limits, True, key=lambda limit: not fits(within(limit))) - 1, 0))


def pieces(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halve a text, at a space if there is one, until each piece fits."""
    if len(text) < 2 or fits(text):
        return [text]
    space = text.rfind(" ", len(text) // 4, len(text) // 2 + 1)
    middle = space if space > 0 else len(text) // 2
    return pieces(text[:middle], fits) + pieces(text[middle:], fits)


def _ends(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    # Pieces of words are left out. A longer run is of a script that has no spaces.
    start = re.sub(r" \w{1,20}$", "", text[: limit // 2])
    end = re.sub(r"^\w{0,20} ", "", text[len(text) - limit // 2 :])
    return f"{start} {end}"


def _turn(message: dict[str, Any]) -> Turn:
    role = str(message["role"]).lower()
    calls = message.get("tool_calls") or message.get("function_call")
    texts = _text(message.get("content", message.get("parts"))), _as_json(calls)
    return Turn(ROLES.get(role, role), "\n".join(filter(None, texts)))


def _text(content: Any) -> str:
    """A message's content is a text, or a list of parts. Images and thoughts give no text."""
    if isinstance(content, list):
        return "".join(map(_text, content))
    if not isinstance(content, dict):
        return "" if content is None else str(content)
    if content.get("type") == "tool_use" or "functionCall" in content:
        return _as_json(content)
    return "" if content.get("thought") else _text(content.get("text", content.get("content")))


def _as_json(call: Any) -> str:
    return json.dumps(call, ensure_ascii=False) if call else ""
