"""Find the list and the candidate that each row of a table is about. -1 stands for none."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import polars as pl

from skcfl.column_roles import column_key, first_named
from skcfl.data.nbest import NBest, storage
from skcfl.data.text import TextColumn
from skcfl.exceptions import InputError
from skcfl.io.feedback.columns import USUAL_NAMES, option
from skcfl.io.feedback.scales import scale_in_header
from skcfl.io.files.csv_text import unguarded
from skcfl.io.table import Table, positions_of
from skcfl.log_checks import ENOUGH_ROWS

_OUR_POSITIONS = ("chosen", "live", "best")  # places in the list, wherever they can be
_FROM_ONE = " If positions count from 1, pass first_position=1 (--first-position 1)."


def normalised(text: str) -> str:
    """Without what saving a table may change: the form of accents, spaces and line ends."""
    return unicodedata.normalize("NFC", text).strip().replace("\r\n", "\n").replace("\xa0", " ")


def names_a_system(column: str) -> bool:
    return column_key(column).endswith(("system", "model"))


def list_numbers(
    table: Table, column: str, lists: NBest, needed: np.ndarray, first_id: int | None
) -> np.ndarray:
    """Join by id. Only a bad id in a ``needed`` row is an error."""
    ids, texts = lists.ids.tolist(), table.texts(column)
    if lists.ids.dtype.kind == "i":
        numbers = _whole_ids(table, column, needed)
        shift = _id_shift(table, column, numbers, lists, first_id)
        found = positions_of((numbers - shift).to_list(), ids)
    elif (found := positions_of(texts, ids)).min(initial=0) < 0:
        loose = positions_of(map(normalised, texts), map(normalised, ids))
        found = np.where(found < 0, loose, found)
    table.refuse(needed & (found < 0) & table.blank(column), column, "so the row has no list")
    # Samples that share an id may be repeats of one stored list, or different lists.
    stored, last = storage(lists)[1], positions_of(ids, ids)
    is_shared = np.isin(found, last[stored != stored[last]])
    table.refuse(needed & is_shared, column, "but several different lists have that id")
    return np.where(is_shared, -1, found)


def _whole_ids(table: Table, column: str, needed: np.ndarray) -> pl.Series:
    texts = table.strings(column).str.strip_chars()
    if not (whole := texts.cast(pl.Int64, strict=False)).has_nulls():
        return whole
    values = pl.Series(table.numbers(column, strict=False)).fill_nan(None)
    # A spreadsheet rounds long ids to the likes of 1.23457E+11.
    is_inexact = (values % 1 != 0) | (values.abs() >= 2**53) | texts.str.contains("[eE]")
    is_bad = (whole.is_null() & values.is_not_null() & is_inexact).fill_null(False)
    why = "but the lists' ids are whole numbers. Save the ids as plain digits"
    table.refuse(needed & is_bad.to_numpy(), column, why)
    return whole.fill_null(values.set(is_bad, None).cast(pl.Int64, strict=False))


def _id_shift(
    table: Table, column: str, numbers: pl.Series, lists: NBest, first_id: int | None
) -> int:
    """How far the table's ids are ahead. One off, each rating would go to its neighbour."""
    first, last, own_shift = int(lists.ids.min()), int(lists.ids.max()), storage(lists)[0].id_shift
    if first_id is not None:
        return first_id - first
    if own_shift and column_key(column) == "sentenceid":  # Sockeye's own numbers
        return own_shift
    given = set(numbers.drop_nulls())
    if not given:
        return 0
    # A table that has list after list would have the first too. Its texts would show a slip.
    has_texts = storage(lists)[0].texts and first_named(table.columns, USUAL_NAMES["text"].split())
    is_dense = not has_texts and given.issuperset(range(first + 1, first + 1 + ENOUGH_ROWS))
    is_ahead = first not in given and (max(given) == last + 1 or is_dense or own_shift)
    if is_ahead or (last not in given and min(given) == first - 1):
        raise InputError(
            f"{table.name}: the ids run from {min(given)} to {max(given)}, and the lists' from "
            f"{first} to {last}, so they may be off by one. Give the table's id for the first list "
            f"with first_id= (--first-id): {first + (1 if is_ahead else -1)} if they are, and "
            f"{first} if not."
        )
    return 0


class Candidates:
    """Row ``i`` of the table is about list ``i``. Only a ``needed`` row can be an error."""

    def __init__(
        self, table: Table, lists: NBest, needed: np.ndarray, first_position: int | None
    ) -> None:
        self.table, self.lists, self.needed = table, lists, needed
        self.first_position = first_position
        self.pool, self._stored = storage(lists)
        self.starts, self.sizes = self.pool.offsets[self._stored], lists.sizes
        self.has_copies = np.zeros(len(lists), bool)  # the text named several, and the first won
        self._numbered: dict[str, np.ndarray] = {}  # rows that gave a number, by column

    def named_in(self, column: str) -> np.ndarray:
        """The candidates in a column of positions, ids, systems or texts."""
        table, pool = self.table, self.pool
        is_given = ~table.blank(column)
        if names_a_system(column):
            return self._only_one(column, pool.systems, is_given, "system")
        numbers = table.numbers(column, strict=False)
        numbers[table.strings(column).str.contains("(?i)true|false").fill_null(False)] = np.nan
        if self._holds_ids(column, numbers, is_given):
            return self._only_one(column, pool.candidate_ids, is_given, "id")
        # In CSV a number is a string too. Elsewhere its quotes say that it may be a name.
        is_word = np.isnan(numbers) & table.strings(column).is_not_null().to_numpy()
        if table.kind == "typed":
            is_word = np.array([isinstance(cell, str) for cell in table.values(column)], bool)
        is_word &= is_given | (table.strings(column).fill_null("") != "").to_numpy()
        positions = np.full(len(table), -1)
        for names in (pool.candidate_ids, pool.systems, pool.texts):
            found, counts = self._search(column, names, is_word & (positions < 0))
            if names is pool.texts:
                self.has_copies |= counts > 1
            else:
                self._refuse(counts > 1, column, "which several candidates of list {id} are called")
            positions = np.where(counts > 0, found, positions)
        unknown = is_given & is_word & np.isnan(numbers) & (positions < 0)
        self._refuse_unknown(unknown, column, "")
        return self._with_numbers(column, numbers, is_given & (positions < 0), positions)

    def _holds_ids(self, column: str, numbers: np.ndarray, is_given: np.ndarray) -> bool:
        key = column_key(column)
        if self.pool.candidate_ids is None or key.endswith(("index", "idx", "position")):
            return False
        if key.endswith("id"):
            return True
        found, counts = self._search(column, self.pool.candidate_ids, is_given)
        if self.first_position is not None or not counts[is_given].all():
            return False
        may_be_positions = ((numbers >= 0) & (numbers < self.sizes))[is_given].all()
        if may_be_positions and key not in _OUR_POSITIONS and (found != numbers)[is_given].any():
            raise InputError(
                f"{self.table.name}: {column!r} may be the position of what was shown, or its id. "
                "Call it 'shown_id', or say where positions start with first_position= "
                "(--first-position)."
            )
        return not may_be_positions

    def _with_numbers(
        self, column: str, numbers: np.ndarray, rows: np.ndarray, positions: np.ndarray
    ) -> np.ndarray:
        if self.pool.stated_position is not None and column_key(column) not in _OUR_POSITIONS:
            why = "but the positions that the lists state skip numbers. Give its id or its text."
            self._refuse(rows, column, why)
        if (first := self._first(column)) is None:
            self._numbered[column], first = rows, 0
        fits = (first <= numbers) & (numbers < first + self.sizes) & (numbers == numbers.round())
        is_one_past = (rows & self.needed & (numbers == self.sizes)).any()
        why = f"but list {{id}} has {{size}} candidates, and positions count from {first}."
        self._refuse(rows & ~fits, column, why + (_FROM_ONE if is_one_past and not first else ""))
        return np.where(rows & fits, numbers - first, positions).astype(np.int64)

    def _first(self, column: str) -> int | None:
        if self.first_position is None and (scale := scale_in_header(column)) and scale[0] >= 0:
            return int(scale[0])
        return self.first_position

    def require_a_start(self, positions: dict[str, np.ndarray]) -> None:
        """Refuse the first of these columns if none of them shows where the count starts."""
        column, from_one = next(iter(positions)), self.pool.counts_from_one
        rows = self.needed | (not from_one)  # against the lists' own count, a 0 may be a blank
        counted = [each[rows & self._numbered.get(name, False)] for name, each in positions.items()]
        is_likely = column_key(column) == "rank" or (
            from_one and column_key(column) not in _OUR_POSITIONS
        )
        enough = 1 if is_likely else ENOUGH_ROWS
        if (counted[0] >= 0).sum() >= enough and all(each.all() for each in counted):
            raise InputError(
                f"{self.table.name}: {column} is never 0, so it may count from 1. "
                "Say where it starts with first_position= (--first-position), 0 or 1."
            )

    def with_text(self, column: str, positions: np.ndarray, may_skip: bool) -> np.ndarray:
        """Confirm the positions by a column of texts, and find those that are missing."""
        assert self.pool.texts is not None
        texts, has_position = self.table.texts(column), positions >= 0
        there = self.pool.texts.take(self.starts + positions.clip(0))
        rows = zip(has_position.tolist(), texts, there, strict=True)
        agree = np.array([has and (a in ("", b) or _key(a) == _key(b)) for has, a, b in rows], bool)
        is_filled = np.array(texts, object) != ""
        is_given = is_filled | (self.needed & self.table.strings(column).is_not_null().to_numpy())
        found, counts = self._search(column, self.pool.texts, is_given & ~agree)
        self._refuse_rivals(column, "text", positions, np.where(agree, positions, found))
        if not may_skip:
            advice = (
                " To leave such rows out, pass skip_unmatched=True (--skip-unmatched-text). If "
                f"that column holds the prompt, give the empty name for {option('text')}."
            )
            self._refuse_unknown(is_filled & ~agree & (counts == 0), column, advice)
        self.has_copies |= counts > 1
        return np.where(agree, positions, found)

    def with_id(self, column: str, positions: np.ndarray) -> np.ndarray:
        """Confirm the positions by a column of candidates' ids, and find those that are missing."""
        found = self._only_one(column, self.pool.candidate_ids, ~self.table.blank(column), "id")
        self._refuse_rivals(column, "id", positions, found)
        return np.where(found < 0, positions, found)

    def refuse_other_systems(self, column: str, positions: np.ndarray) -> None:
        """A column that names a candidate's system in every row, and not always the same one."""
        found, counts = self._search(column, self.pool.systems, self.needed)
        if (counts[self.needed] == 1).all() and self.table.strings(column).n_unique() > 1:
            self._refuse_rivals(column, "system", positions, found)

    def names_others(self, column: str, positions: np.ndarray) -> bool:
        """Whether the column names a candidate in every row, and not always these."""
        for names in (self.pool.systems, self.pool.texts, self.pool.candidate_ids):
            if names is not None and self._search(column, names, _first_of(self.needed))[1].any():
                found, counts = self._search(column, names, self.needed)
                if counts[self.needed].all() and ((found != positions) & (counts == 1)).any():
                    return True
        return False

    def _only_one(
        self, column: str, names: TextColumn | None, rows: np.ndarray, what: str
    ) -> np.ndarray:
        found, counts = self._search(column, names, rows)
        why = f"candidate of list {{id}} has that {what}"
        self._refuse(rows & (counts == 0), column, f"but no {why}. Add it, or remove the row")
        self._refuse(counts > 1, column, f"but more than one {why}. Give the position or the text")
        return np.where(counts == 1, found, -1)

    def _search(
        self, column: str, names: TextColumn | None, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """For these rows: the first candidate that has the cell as its name, and how many do."""
        found, counts = np.full(len(rows), -1), np.zeros(len(rows), np.int64)
        if names is None or not rows.any():
            return found, counts

        @lru_cache(2)
        def index(stored: int, is_exact: bool) -> dict[str, list[int]]:
            places: dict[str, list[int]] = {}
            for at, name in enumerate(names.between(*self.pool.offsets[stored : stored + 2])):
                places.setdefault(name if is_exact else _key(name), []).append(at)
            return places

        cells, order = self.table.texts(column), self._stored.argsort(kind="stable")
        for row in order[rows[order]].tolist():
            stored, cell = self._stored[row], cells[row]
            if places := index(stored, True).get(cell) or index(stored, False).get(_key(cell)):
                found[row], counts[row] = places[0], len(places)
        return found, counts

    def _refuse(self, is_bad: np.ndarray, column: str, why: str, tail: str = "") -> None:
        if (is_bad := is_bad & self.needed).any():
            row = is_bad.argmax()
            why = why.format(id=self.lists.ids[row], size=self.sizes[row])
            self.table.refuse(is_bad, column, why + tail)

    def _refuse_rivals(self, column: str, what: str, one: np.ndarray, other: np.ndarray) -> None:
        if (differ := (one >= 0) & (other >= 0) & (one != other) & self.needed).any():
            row = differ.argmax()
            why = (
                f"which is candidate {other[row]} of list {{id}}, but the position is {one[row]}: "
                f"the position and the {what} disagree."
            )
            is_one_past = other[row] == one[row] - 1 and not self.first_position
            self._refuse(differ, column, why, _FROM_ONE if is_one_past else "")

    def _refuse_unknown(self, is_bad: np.ndarray, column: str, advice: str) -> None:
        """Beside the nearest text, a user can see what changed it: an encoding, or a tokeniser."""
        if (is_bad := is_bad & self.needed).any() and (names := self.pool.texts) is not None:
            row = is_bad.argmax()
            texts = names.between(self.starts[row], self.starts[row] + self.sizes[row])
            advice = (
                f" The nearest is {_nearest(self.table.texts(column)[row], texts)!r:.200}.{advice}"
            )
        self._refuse(is_bad, column, "which is no candidate of list {id}.", advice)


def _first_of(rows: np.ndarray) -> np.ndarray:
    return rows & (rows.cumsum() == 1)


def _key(text: str) -> str:
    """A reader of CSV cannot tell a text's own apostrophe from one that guards a formula."""
    return unguarded(normalised(text))


def _nearest(text: str, among: Sequence[str]) -> str:
    from rapidfuzz import fuzz

    return max(among, key=lambda other: fuzz.ratio(text[:1000], other[:1000]))
