"""The final answer that a text gives, in a form that is equal for equal answers.

Stored weights name the feature that counts these, so what is found here must never change.
"""

import json
import re
from collections.abc import Hashable
from decimal import Decimal
from fractions import Fraction
from typing import Any

# An answer stands at the end, so only this many characters are searched.
_TAIL = 300

_NUMBER = re.compile(
    r"(?<![\w.])(?P<sign>[-−](?<![\w)]-))?[$€£¥]?"
    r"(?P<digits>\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)"
    r"(?:[/⁄](?P<below>[1-9]\d*))?",
    re.ASCII,
)
_CHOICE = re.compile(
    r"(?:(?i:option|choice) )?"
    r"(?:[(\[]?([A-Ja-j])[)\]](?:[ .:,].*)?|([A-J])(?:[.:,](?: .*)?| (?:-|because) .*)?)"
)
_MARKED = re.compile(
    r"(?:^(?:A:|####(?= *[-$]?[\d,.]+$))|(?i:\b(?:answer|final result|correct (?:option|choice))"
    r" ?(?:is\b:?|[:=]))|答案[是为:]+)\s*(.+)",
    re.MULTILINE,
)
_MARKER_PARTS = ("a:", "####", "answer", "result", "correct", "答案")
_TAGGED = re.compile(r"<answer>([^<]*)</answer>")
_SENTENCE_ENDS = (". ", "! ", "? ", "\n", "。")
_SENTENCE_END = re.compile("|".join(map(re.escape, _SENTENCE_ENDS)))
_DIGIT = re.compile("[0-9]")
_CONCLUSION = re.compile(r"(?i)(?:so(?! far)|therefore|thus|hence)\b[^?]*$")
_WORKING = re.compile(r"(?:[\d)%]|\b[a-z]) ?= ?[-$€£¥]?\d")
_STATED = re.compile(r"(?:^|\b(?:is|are|equals) )[-−$€£¥]*[\d.][\d,./⁄]*%?(?: [^\W\d]+){0,2}\.?$")
_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_TEX_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}")
_MARKUP = re.compile(r"\*\*|[`$]|\\(?:[,!$()\[\]]|left|right|(?=%))")


def final_answer(text: str) -> Hashable | None:
    """A JSON, boxed or marked value, a choice letter, or a concluding number. None for prose."""
    if (value := _json_at_end(text)) is not None:
        return _from_json(value)
    if (boxed := _last_boxed(text)) is not None:
        return _from_phrase(_plain(boxed), exact=True)
    tail = _plain(text[-_TAIL:])
    # Most texts have no marker, and looking for its parts is ten times as fast as the pattern.
    folded = tail.casefold()
    has_marker = any(part in folded for part in _MARKER_PARTS)
    if has_marker and (marked := _TAGGED.findall(tail) or _MARKED.findall(tail)):
        return _from_phrase(marked[-1].strip(), exact=False)
    if len(text) <= _TAIL and (letter := _letter(tail)):
        return letter
    if not _DIGIT.search(sentence := _last_sentence(tail)):
        return None
    numbers = list(_NUMBER.finditer(sentence))
    if numbers and (_CONCLUSION.match(sentence) or _STATED.search(tail) or _WORKING.search(tail)):
        return _value(numbers[-1])
    return None


def _last_sentence(text: str) -> str:
    for end in _SENTENCE_ENDS:
        text = text.rpartition(end)[2]
    return text.strip()


def _plain(text: str) -> str:
    """Without the markup of Markdown and TeX."""
    if "{" in text:
        text = _TEX_TEXT.sub(r"\1", _FRACTION.sub(r"\1/\2", text.replace("{,}", ",")))
    return (_MARKUP.sub("", text) if any(mark in text for mark in "*`$\\") else text).strip()


def _from_phrase(phrase: str, *, exact: bool) -> Hashable | None:
    """What is given as the answer. Unless it is ``exact``, a sentence may run on around it."""
    if letter := _letter(phrase):
        return letter
    phrase = _SENTENCE_END.split(phrase)[0].rstrip(". ")
    result = phrase.rpartition("=")[2]
    numbers = list(_NUMBER.finditer(result))
    # 2^x and sqrt(2) hold one number each, but are not that number.
    if len(numbers) == 1 and not re.search(r"[\\^√(]|\d[a-z]\b", result):
        return _value(numbers[0])
    words = phrase.casefold().split()
    return "".join(words) if words and (exact or len(words) <= 5) else None


def _letter(phrase: str) -> str | None:
    found = _CHOICE.fullmatch(phrase)
    return (found[1] or found[2]).lower() if found else None


def _value(number: re.Match[str]) -> Fraction:
    value = Fraction(Decimal(number["digits"].replace(",", "")))
    return (-value if number["sign"] else value) / Fraction(Decimal(number["below"] or 1))


def _last_boxed(text: str) -> str | None:
    _, box, rest = text.rpartition("\\boxed{")
    depth = 1
    for at, letter in enumerate(rest[:_TAIL] if box else ""):
        depth += (letter == "{") - (letter == "}")
        if not depth:
            return rest[:at]
    return None


def _json_at_end(text: str) -> Any:
    """The object or array that is the whole text, or the fenced block that ends it."""
    if text.endswith("```"):
        text = text[:-3].rpartition("```")[2].removeprefix("json").strip()
    if not (text.startswith(("{", "[")) and text.endswith(("}", "]"))):
        return None
    try:
        return json.loads(text, parse_int=_json_number, parse_float=_json_number)
    except (ValueError, RecursionError):
        return None


def _json_number(digits: str) -> int | float:
    """Equal for 1 and 1.0, and exact for long whole numbers."""
    if digits.lstrip("-").isdigit():
        return int(digits)
    return int(value) if (value := float(digits)).is_integer() else value


def _from_json(value: Any) -> Hashable | None:
    """Its field for the answer, since the reasons beside that differ; else all of it."""
    if isinstance(value, dict):
        fields = {key.lower(): each for key, each in value.items()}
        value = fields.get("final_answer", fields.get("answer", value))
    if isinstance(value, dict | list):
        return json.dumps(value, sort_keys=True)
    return _from_phrase(_plain(str(value)), exact=True)
