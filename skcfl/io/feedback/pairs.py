"""`read_pairs`: tables that say which of two candidates was preferred."""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations, count
from typing import Any

import numpy as np

from skcfl.column_roles import KEYS, OTHER_NAMES, column_key, first_named
from skcfl.data.nbest import NBest, as_nbest, storage, view_of
from skcfl.data.pairs import Pairs
from skcfl.exceptions import InputError, note, some_of, warn
from skcfl.io.feedback.columns import ID_NAMES, Options
from skcfl.io.feedback.matching import Candidates, list_numbers
from skcfl.io.feedback.sources import first_rows, open_table
from skcfl.io.files.json_text import parse_json
from skcfl.io.nbest.formats.layouts import (
    SYSTEM_PROMPT_KEYS,
    FailedRequest,
    Record,
    message_text,
    plain_record,
)
from skcfl.io.nbest.from_table import lists_from_table
from skcfl.io.table import Table

_NOUNS = "response answer output completion text conversation candidate position index model system"
# The first three name the better one first. The others need a column with the verdict.
_SIDES = ["chosen rejected", "winner loser", "better worse"]
_SIDES += [f"{noun}_{a} {noun}_{b}" for noun in _NOUNS.split() for a, b in ("ab", "01", "12")]
_SIDES += ["a b", "first second", "left right"]
_VERDICTS = ("winner", "preferred", "preference", "choice", "chosen", "label")
_SHARES = ("first_wins", "a_wins", "outcome", "result")  # 1, 0.5 or 0 for the first
_FIRST, _SECOND = ("a", "modela", "first", "left"), ("b", "modelb", "second", "right")
_TIES = "tie tied draw equal same both neither tiebothbad bothbad bothgood"
_PROMPTS = ("prompt", "question", "instruction", *KEYS["source"])
_SCORES = (
    "score_chosen chosen_score chosen_rating",
    "score_rejected rejected_score rejected_rating",
)
_MODELS = ("chosen_model model_chosen model_a", "rejected_model model_rejected model_b")
_HEADER_NAMES = " ".join(_SIDES).split()

# The columns of the two sides, and of the verdict if the first side is not always the better.
Layout = tuple[str, str, str | None]


def read_pairs(
    path: Any,
    lists: Any = None,
    *,
    first_position: int | None = None,
    first_id: int | None = None,
    encoding: str | None = None,
) -> Pairs:
    """Read preferences between two candidates, for `PROTuner`.

    A row has ``chosen`` and ``rejected``, and perhaps a flag ``tie``; or two sides such as ``a``
    and ``b``, and a ``winner`` that is ``a``, ``b`` or ``tie``. Without ``lists`` the sides are
    texts or chat messages, beside a ``prompt``, as in TRL and UltraFeedback. With ``lists`` the row
    has an ``id``, and the sides are positions, texts or systems in that list.

    Parameters
    ----------
    path : path, data frame or sequence of dicts
        A table of any kind that `read_log` takes.
    lists : NBest, optional
    first_position : {0, 1}, optional
        The number that the table gives to a list's first candidate. By default 0.
    first_id : int, optional
        As for `read_log`.
    encoding : str, optional
        The file's text encoding. By default it is detected.

    Returns
    -------
    NBest
        One sample for each comparison, with the positions ``chosen`` and ``rejected`` and the flag
        ``tied``. Comparisons for one prompt share a group. Equal texts are a tie. Rows with no
        verdict or an empty side are left out, with a warning.

    Examples
    --------
    >>> pairs = read_pairs([{"prompt": "2 + 2?", "chosen": "4", "rejected": "5"}])
    >>> pairs.sources, pairs.texts_at(pairs.chosen)
    (['2 + 2?'], ['4'])
    """
    table = open_table(
        path, Options(first_position=first_position, encoding=encoding), _HEADER_NAMES
    )
    if lists is None and {"instruction", "completions"} <= set(table.columns):
        return _from_grades(table)
    if (layout := _layout(table)) is None:
        raise InputError(
            f"{table.name} has neither the columns 'chosen' and 'rejected', nor two such as 'a' "
            f"and 'b' beside a 'winner'. {table.describe()}"
        )
    if (verdict := layout[2]) is not None:
        table = _without(table, table.blank(verdict), "have no verdict")
    if lists is None:
        return _from_texts(table, layout)
    return _from_positions(table, layout, as_nbest(lists), first_position, first_id)


def holds_pairs(path: str, encoding: str | None = None) -> bool:
    """Whether `read_pairs` is the reader for this file. A pipe cannot be tried."""
    table = first_rows(path, Options(encoding=encoding), _HEADER_NAMES)
    return table is not None and _layout(table) is not None


def _layout(table: Table) -> Layout | None:
    verdict = first_named(table.columns, (*_VERDICTS, *_SHARES))
    for rank, names in enumerate(_SIDES):
        first, second = (first_named(table.columns, [name]) for name in names.split())
        if first and second and (rank < 3 or verdict):
            return first, second, None if rank < 3 else verdict
    return None


def _without(table: Table, is_skipped: np.ndarray, why: str) -> Table:
    if is_skipped.all():
        cause = f": all rows {why}" if len(table) else ""
        raise InputError(f"{table.name} holds no preference{cause}.")
    if is_skipped.any():
        place = table.place(int(is_skipped.argmax()))
        warn(f"{place}: {is_skipped.sum():,} row(s) {why}: left out.")
    return table.take(~is_skipped)


def _shares(table: Table, layout: Layout) -> np.ndarray:
    """1 where the first side won, 0 where the second did, and 0.5 for a tie."""
    *sides, verdict = layout
    tie = first_named(table.columns, ("tie", "tied", "is_tie", "draw"))
    is_tie = np.zeros(len(table), bool) if tie is None else table.flags(tie)
    if verdict is None:
        one, other = (first_named(table.columns, names.split()) for names in _SCORES)
        if one and other:
            is_tie = is_tie | (
                table.numbers(one, strict=False) == table.numbers(other, strict=False)
            )
        return np.where(is_tie, 0.5, 1)
    words = np.array([word.strip() for word in table.texts(verdict)], object)
    keys = list(map(column_key, words))
    shares = np.where(np.isin(keys, _TIES.split()), 0.5, np.nan)
    for share, side, names in ((0, sides[1], _SECOND), (1, sides[0], _FIRST)):
        shares[np.isin(keys, [*names, column_key(side)])] = share
        # Under a name such as "label", 1 may mean the first side, the second, or position 1.
        if column_key(verdict) in ("winner", "preferred", "chosen"):
            shares[words == np.array([cell.strip() for cell in table.texts(side)], object)] = share
    if first_named([verdict], _SHARES):
        numbers = table.numbers(verdict, strict=False)
        shares = np.where(np.isin(numbers, (0, 0.5, 1)), numbers, shares)
    shares[is_tie] = 0.5
    why = "which names neither side. Write a, b or tie; or 1, 0 or 0.5 under 'first_wins'"
    table.refuse(np.isnan(shares), verdict, why)
    return shares


def _pairs(lists: NBest, first: Any, second: Any, shares: np.ndarray) -> Pairs:
    is_first = shares >= 0.5
    return Pairs(
        lists, np.where(is_first, first, second), np.where(is_first, second, first), shares == 0.5
    )


def _from_positions(
    table: Table, layout: Layout, lists: NBest, first_position: int | None, first_id: int | None
) -> Pairs:
    if (id_column := first_named(table.columns, ID_NAMES)) is None:
        raise InputError(f"{table.name}: call the column of list ids 'id'. {table.describe()}")
    numbers = list_numbers(table, id_column, lists, np.ones(len(table), bool), first_id)
    unknown = some_of(table.take(numbers < 0).texts(id_column), 5)
    why = f"have no list: id {unknown}, where the lists have {some_of(lists.ids, 5)}"
    table, lists = _without(table, numbers < 0, why), lists[numbers[numbers >= 0]]
    candidates = Candidates(table, lists, np.ones(len(table), bool), first_position)
    sides = {column: candidates.named_in(column) for column in layout[:2]}
    for column, positions in sides.items():
        table.refuse(positions < 0, column, "but a comparison needs two sides")
    candidates.require_a_start(sides)
    first, second = sides.values()
    if (is_same := first == second).any():
        raise table.error(is_same.argmax(), f"both sides are candidate {first[is_same][0]}")
    return _pairs(lists, first, second, _shares(table, layout))


def _from_texts(table: Table, layout: Layout) -> Pairs:
    sides, prompt = layout[:2], first_named(table.columns, _PROMPTS)
    models = [first_named(table.columns, names.split()) for names in _MODELS]
    are_numbers = all(text.isdecimal() for side in sides for text in table.texts(side))
    if len(table) and (models[0] == sides[0] or (prompt is None and are_numbers)):
        what = "systems" if models[0] == sides[0] else "positions"
        raise InputError(f"{table.name} compares {what}, so give their lists too.")
    for side in sides:
        table.refuse(table.strings(side).is_null(), side, "but a comparison needs two sides")
    is_empty = (table.strings(sides[0]) == "") | (table.strings(sides[1]) == "")
    table = _without(table, is_empty.to_numpy(), "have an empty side")
    # In Alpaca's layout the prompt is an instruction and its input.
    given = (
        first_named(table.columns, ["input"]) if column_key(prompt or "") == "instruction" else None
    )
    is_orca = table.strings("system").str.contains(r"\S \S").any()
    shared = {
        "system_prompt": first_named(table.columns, [*SYSTEM_PROMPT_KEYS, "system" * is_orca]),
        "user_id": first_named(table.columns, OTHER_NAMES["user"].split()),
    }
    if unread := set(table.columns) - {*layout, prompt, given, *models, *shared.values()}:
        note(
            f"{table.name}: these columns are no part of the texts: {some_of(sorted(unread), 20)}."
        )

    parts = prompt or "", *sides

    def as_list(record: Record) -> list[Record]:
        asked, texts = _prompt_and_answers(*(_content(record.get(c)) for c in parts))
        systems = (record.get(column or "") for column in models)
        candidates = [{"text": text, "system": by} for text, by in zip(texts, systems, strict=True)]
        about = (
            {"instruction": asked, "input": record.get(given, "")} if given else {"prompt": asked}
        )
        own = {key: record.get(column) for key, column in shared.items() if column}
        return [{"candidates": candidates} | own | (about if any(about.values()) else {})]

    lists = _by_prompt(lists_from_table(table.expanded(as_list))[0])
    are_equal = np.array([first == second for first, second in lists.texts or ()])
    return _pairs(lists, 0, 1, np.where(are_equal, 0.5, _shares(table, layout)))


def _content(cell: Any) -> Any:
    """A text, or chat messages, which CSV holds as JSON."""
    if isinstance(cell, str) and cell.startswith('[{"') and '"role"' in cell:
        return parse_json(cell, "its messages")
    return cell if isinstance(cell, list | dict | None) else str(cell)


def _prompt_and_answers(prompt: Any, first: Any, second: Any) -> tuple[Any, list[str]]:
    """Each side may begin with the conversation that they share."""
    if isinstance(first, list) and isinstance(second, list):
        shared = 0
        while shared + 1 < min(len(first), len(second)) and first[shared] == second[shared]:
            shared += 1
        return first[:shared] or prompt, [message_text(side[shared:]) for side in (first, second)]
    texts = [message_text(first), message_text(second)]
    if prompt is not None:
        return prompt, texts
    from rapidfuzz.distance import Prefix

    start = texts[0][: Prefix.similarity(*texts)]
    turn = start.rfind("Assistant:")
    end = turn + len("Assistant:") if turn >= 0 else max(start.rfind(" "), 0)
    return start[:end], [text[end:] for text in texts]


def _by_prompt(lists: NBest) -> NBest:
    """The same lists, with one id for each prompt."""
    pool, number_of = storage(lists)[0], defaultdict[Any, int](count().__next__)
    prompts = zip(pool.sources or [""] * len(pool), pool.messages or [""] * len(pool), strict=True)
    ids = [number_of[prompt if any(prompt) else at] for at, prompt in enumerate(prompts)]
    return view_of(replace(pool, ids=np.array(ids), has_ids=True))


def _from_grades(table: Table) -> Pairs:
    """UltraFeedback grades four answers, which makes six comparisons."""
    grades: list[list[Any]] = []

    def as_list(record: Record) -> list[Record]:
        try:
            plain, given = plain_record(record)
        except FailedRequest:
            return []
        if given is None:
            raise InputError("the completions have no annotations")
        grades.append(given)
        candidates = [each | {"text": each["text"] or ""} for each in plain["candidates"]]
        return [{"prompt": plain["source"], "candidates": candidates}]

    records = table.expanded(as_list)
    rows = [
        (at, first, second, (np.sign(one - other) + 1) / 2)
        for at, given in enumerate(grades)
        for (first, one), (second, other) in combinations(enumerate(given), 2)
        if isinstance(one, int | float) and isinstance(other, int | float)
    ]
    if not rows:
        raise InputError(f"{table.name} holds no preference.")
    numbers, first, second, shares = map(np.array, zip(*rows, strict=True))
    return _pairs(_by_prompt(lists_from_table(records)[0])[numbers], first, second, shares)
