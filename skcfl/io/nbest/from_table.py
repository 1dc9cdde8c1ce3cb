"""The one reader of lists from a `Table`: a row for each candidate, or a record for each list."""

import io
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain, count
from typing import Any

import numpy as np
import polars as pl

from skcfl.column_roles import Roles, column_key, column_roles
from skcfl.data.collect import grouped, row_order
from skcfl.data.kernels import Matrix, blocks, offsets_of
from skcfl.data.nbest import NBest, view_of
from skcfl.data.pool import Pool, default_names
from skcfl.data.text import TextColumn
from skcfl.exceptions import InputError, note, some_of, warn
from skcfl.io.files.json_text import parse_cell
from skcfl.io.nbest.formats import layouts
from skcfl.io.nbest.formats.base import ListFile, excerpt, joined_runs, matrix_of
from skcfl.io.table.table import Table, as_strings


def lists_from_table(
    table: Table,
    not_features: Collection[str] = (),
    allow_missing: bool = False,
    given: Mapping[str, str | None] | None = None,
    features: Sequence[str] | None = None,
) -> tuple[NBest, Table]:
    """The lists, and a table with a row for each of their candidates, in the same order.

    ``given`` names columns by role. The columns ``not_features`` are left to the caller.
    """
    file = ListFile(io.BytesIO(), table.name, allow_missing=allow_missing)
    reader = TableReader(file, given, features, not_features)
    rows = reader.candidates(table)
    runs = joined_runs([reader.block(rows)] if len(rows) else [], file)
    reader.report()
    pool = grouped(runs)
    pool.check_live(table.name)
    return view_of(pool), rows.take(row_order(runs))


class TableReader:
    """Reads the blocks of one file. In JSON, any block may bring new columns."""

    def __init__(
        self,
        file: ListFile,
        given: Mapping[str, str | None] | None = None,
        features: Sequence[str] | None = None,
        not_features: Collection[str] = (),
    ) -> None:
        self._file, self._given, self._not_features = file, dict(given or {}), not_features
        self._named_features = features
        self._roles: Roles | None = None
        self._columns: dict[str, None] = {}
        self._samples: dict[str, Sequence[float | None]] = {}
        self._bare_width: int | None = None
        self._ordinals = count()
        self._has_ids: bool | None = None
        self._failed: list[object] = []

    def blocks(self, tables: Iterable[Table]) -> Iterator[Pool]:
        yield from map(self.block, filter(len, map(self.candidates, tables)))
        self.report()

    def report(self) -> None:
        name = self._file.name
        if self._failed:
            warn(f"{name}: these requests have no answer, and no list: {some_of(self._failed)}.")
        # pandas saves row numbers unasked. Of a message and its logprobs, what counts is read.
        unread = self._file.unread.difference(self._not_features, ("message", "logprobs"))
        if named := [
            n for n in self._columns if n in unread and not re.match("Unnamed|_*index", n)
        ]:
            note(f"{name}: these columns are not read: {some_of(named, 20)}.")

    def candidates(self, table: Table) -> Table:
        """The table with a row for each candidate."""
        keys = list(map(column_key, table.columns))
        is_nested = any(
            key in layouts.NESTING_KEYS and _holds_containers(table, name)
            for name, key in zip(table.columns, keys, strict=True)
        )
        sides = [name for name in ("chosen", "rejected") if name in table.columns]
        is_pairs = len(sides) == 2 and all(None in table.sample(side) for side in sides)
        if not (is_nested or is_pairs):
            return table
        are_requests = layouts.TEXT_KEYS.isdisjoint(keys) and "choices" in keys
        return table.expanded(partial(self._rows_of, are_requests))

    def _rows_of(self, is_request: bool, record: layouts.Record) -> list[layouts.Record]:
        ordinal = next(self._ordinals)
        try:
            request = layouts.request_of(record, self._given.get("id"))
            if request is None and is_request:  # an error stands in the place of its choices
                raise layouts.FailedRequest(record.get("id"))
        except layouts.FailedRequest as failure:
            self._failed.append(failure.args[0] or f"number {ordinal + 1}")
            return []
        if request is None:
            return [record]
        if self._has_ids not in (None, request.id is not None):
            raise InputError("some records have an id, and others have none")
        self._has_ids = request.id is not None
        self._file.unread.update(request.unread)
        self._columns |= dict.fromkeys(request.unread)
        return [{"id": ordinal if request.id is None else request.id} | row for row in request.rows]

    def block(self, table: Table) -> Pool:
        roles, features = self._settled(table)
        assert roles.id is not None
        ids = table.ids(roles.id)
        _refuse_remarks(table, roles.id)
        if (table.kind, table.unit) == ("typed", "row"):
            table = replace(table, id_column=roles.id)
        if roles.text and table.kind != "typed" and not (ids[1:] == ids[:-1]).any():
            _refuse_packed_texts(table, roles.text)
        sources, messages = _prompts(table, roles)
        begins = np.r_[True, ids[1:] != ids[:-1]]
        for cells in (each for each in (sources, messages) if each is not None):
            begins |= cells.ne_missing(cells.shift()).to_numpy()
        starts = np.flatnonzero(begins)
        matrix, names = (
            self._unpacked(table, roles.packed) if roles.packed else self._wide(table, features)
        )
        askers = _column(table.strings(roles.user)) if roles.user else None
        block = Pool(
            matrix,
            np.append(starts, len(table)),
            names,
            ids[starts],
            texts=_texts(table, roles.text),
            model_score=_finite(table, roles.model_score) if roles.model_score else None,
            sources=None if sources is None else _column(sources.gather(starts)),
            messages=None if messages is None else _column(messages.gather(starts)),
            systems=_names(table, roles.system),
            candidate_ids=_names(table, roles.candidate_id),
            finish_reasons=_names(table, roles.finish_reason),
            askers=None if askers is None else askers.take(starts),
            has_ids=self._has_ids is not False,
            live=_live(table, roles),
            live_rank=table.numbers(roles.live_rank) if roles.live_rank else None,
            stated_position=table.numbers(roles.position) if roles.position else None,
        )
        if layouts.GRADE not in self._columns:
            return block
        from skcfl.metrics.grades import with_grades

        return with_grades(block, _finite(table, layouts.GRADE))

    def _settled(self, table: Table) -> tuple[Roles, list[str]]:
        """The roles and the features, by all the columns so far."""
        self._columns |= dict.fromkeys(table.columns)
        for name in table.columns:
            self._samples[name] = self._samples.get(name) or table.sample(name)
        columns = [n for n in self._samples if n != layouts.GRADE and n not in self._not_features]
        given = self._given | ({} if self._has_ids is None else {"id": "id"})
        try:
            roles = column_roles(
                columns, self._samples.__getitem__, given, self._named_features or ()
            )
        except InputError as error:
            raise InputError(f"{table.name}: {error}") from None
        # One number is enough, so that a stray word in a feature is an error and no lost column.
        features = [
            name
            for name in roles.possible_features
            if any(cell is not None for cell in self._samples[name])
        ]
        if self._named_features is not None:
            features = list(self._named_features)
            is_packed = len(features) == 1 and _holds_containers(table, features[0])
            roles = replace(roles, packed=features[0] if is_packed else None)
        _check_roles(table, roles, features)
        for role in ("id", "text", "model_score", "live_rank", "packed"):
            if self._roles and (name := getattr(roles, role)) != getattr(self._roles, role):
                raise table.error(
                    0, f"the candidates from here on have {name}, and those above do not"
                )
        self._roles, file = roles, self._file
        file.unread.difference_update(features)
        file.unread.update({*roles.left_out, *roles.possible_features}.difference(features))
        file.dense.update(features)
        return roles, features

    def _wide(self, table: Table, names: list[str]) -> tuple[Matrix, tuple[str, ...]]:
        types = table.frame.schema
        floats = {types[name] for name in names if name in types and types[name].is_float()}
        matrix = np.empty((len(table), len(names)), "f4" if floats == {pl.Float32} else "f8")
        for at, name in enumerate(names):
            matrix[:, at] = _finite(table, name, self._file.allow_missing)
        return matrix, tuple(names)

    def _unpacked(self, table: Table, column: str) -> tuple[Matrix, tuple[str, ...]]:
        """All features of a row in one cell, as names with values or as bare numbers."""
        allow_missing = self._file.allow_missing
        # A struct has every field in every row, and so has the dict that pandas makes of it.
        drops_nulls = table.unit == "row" and (
            not allow_missing or table.frame.schema.get(column) == pl.Struct
        )
        rows = []
        for at, cell in enumerate(table.values(column)):
            if isinstance(cell, str):
                cell = parse_cell(cell, table.place(at))
            if (named := _named_values(cell)) is None:
                why = "must be a list of numbers, or names that each have one"
                raise table.error(at, f"{column} is {excerpt(cell)}, but {why}")
            width = len(cell) if cell and isinstance(cell, list) and named is cell else 0
            self._bare_width = width if self._bare_width is None else self._bare_width
            if width != self._bare_width:
                raise table.error(at, f"there are {width} features, but {self._bare_width} above")
            if isinstance(named, list):
                named = dict(zip(_default_names(width), named, strict=True))
            elif drops_nulls:
                named = {name: value for name, value in named.items() if value is not None}
            rows.append(named)
        names, indptr = list(chain.from_iterable(rows)), offsets_of(np.array(list(map(len, rows))))
        cells = list(chain.from_iterable(map(dict.values, rows)))
        values = np.fromiter(map(_float, cells), float, len(cells))
        if (is_bad := np.isinf(values) if allow_missing else ~np.isfinite(values)).any():
            at = int(is_bad.argmax())
            cause = f"{names[at]} must be a finite number, but is {excerpt(cells[at])}"
            raise table.error(int(indptr.searchsorted(at, "right")) - 1, cause)
        column_of = {name: at for at, name in enumerate(dict.fromkeys(names))}
        indices = np.fromiter(map(column_of.__getitem__, names), np.int32, len(names))
        return matrix_of(values, indices, indptr, len(column_of)), tuple(map(str, column_of))


_default_names = cache(default_names)


def _named_values(cell: Any) -> dict[str, Any] | list[Any] | None:
    if not isinstance(cell, list):
        return cell if isinstance(cell, dict) else None
    if not any(isinstance(item, dict | list | tuple) for item in cell):
        return cell
    # A map's entries come as structs, or as pairs.
    pairs = [tuple(item.values()) if isinstance(item, dict) else item for item in cell]
    named = dict(p for p in pairs if isinstance(p, tuple) and len(p) == 2 and isinstance(p[0], str))
    return named if len(named) == len(pairs) else None


def _float(cell: Any) -> float:
    """NaN for null, and infinity for what is no number."""
    try:
        return np.nan if cell is None else float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.inf


def _holds_containers(table: Table, column: str) -> bool:
    kind = table.frame.schema.get(column)
    if kind == pl.String and column_key(column) in layouts.LIST_KEYS:  # JSON in a cell
        return bool(table.frame[column].str.contains(r"""^\[\s*["'{]|^\{\s*["']""").all())
    if kind == pl.Object:
        return any(isinstance(cell, dict | list) for cell in table.values(column))
    return kind is not None and kind.is_nested()


def _check_roles(table: Table, roles: Roles, features: list[str]) -> None:
    has_body = roles.text or roles.packed
    # Without a text, a record that holds further objects with texts is of another kind.
    inner = filter(partial(_holds_containers, table), () if has_body else roles.possible_features)
    if any(layouts.has_text(cell) for name in inner for cell in table.values(name)) or (
        roles.text and _holds_containers(table, roles.text)
    ):
        raise table.error(
            0,
            f"skcfl does not know records with the keys {some_of(table.columns, 12)}. It needs "
            "one for each candidate, with an id and a text, a system or numbers; or one for each "
            'list, such as {"id": 0, "candidates": [{"text": "a"}, {"text": "b"}]}',
        )
    if roles.id is None:
        lacking = "says which list a row is in. Call it id"
    elif not (has_body or features or roles.system):
        lacking = "holds a feature, a text or a system"
    else:
        return
    raise InputError(f"{table.name}: no column {lacking}. {table.describe()}")


def _refuse_remarks(table: Table, id_column: str) -> None:
    """A remark below a spreadsheet's table stands in the first column."""
    if table.kind == "typed" or len(table.columns) < 3:
        return
    ids = table.strings(id_column).str.strip_chars()
    is_numbered = 2 * ids.str.contains("^[0-9]").sum() >= len(ids)
    is_prose = ids.str.contains("^[^0-9]*$" if is_numbered else " ")
    if is_prose.any():
        rows = table.take(is_prose.to_numpy())
        n_filled = sum((rows.strings(name).fill_null("") != "").to_numpy() for name in rows.columns)
        rows.refuse(np.equal(n_filled, 1), id_column, "and the rest of the row is blank. Remove it")


def _refuse_packed_texts(table: Table, column: str) -> None:
    """With one row to a list, a list of texts in each cell would be its only candidate."""
    are_lists = table.strings(column).str.contains(r"""(?s)^\[\s*["'].*["']\s*\]$""")
    if are_lists.fill_null(False).all():
        table.refuse(are_lists, column, "a list of texts. If they compete, call it candidates")


def _finite(table: Table, column: str, allow_missing: bool = False) -> np.ndarray:
    numbers = table.numbers(column)
    is_bad = np.isinf(numbers) if allow_missing else ~np.isfinite(numbers)
    table.refuse(is_bad, column, "but must be a finite number. Fill it in, or drop the candidate")
    return numbers


def _column(cells: pl.Series) -> TextColumn:
    cells = cells.fill_null("")
    sizes = cells.str.len_bytes().to_numpy().astype(np.int64)
    offsets = offsets_of(sizes)
    buffer = np.empty(offsets[-1], np.uint8)
    for part in blocks(sizes, 1 << 20):  # joining makes three copies
        joined = cells[part].str.join("").cast(pl.Binary).item()
        buffer[offsets[part.start] : offsets[part.stop]] = np.frombuffer(joined, np.uint8)
    return TextColumn(buffer, offsets)


def _texts(table: Table, column: str | None) -> TextColumn | None:
    if column is None:
        return None
    cells = table.strings(column)
    if table.kind == "typed":
        table.refuse(cells.is_null(), column, "but must be a string. An empty text is ''")
    return _column(cells)


def _names(table: Table, column: str | None) -> TextColumn | None:
    if column is None:
        return None
    if _holds_containers(table, column):
        is_bad = [isinstance(cell, dict | list) for cell in table.values(column)]
        table.refuse(np.array(is_bad), column, "but must be a name")
    cells = table.strings(column)
    return _column(cells if table.kind == "typed" else cells.str.strip_chars())


def _live(table: Table, roles: Roles) -> np.ndarray | None:
    """Marks, or on each row the name of the system that was picked."""
    if roles.live is None:
        return None
    if roles.system and None in table.sample(roles.live):
        named, systems = (
            table.strings(name).str.strip_chars() for name in (roles.live, roles.system)
        )
        if (is_named := (named == systems).fill_null(False)).any():
            return is_named.to_numpy()
    return table.flags(roles.live)


def _prompts(table: Table, roles: Roles) -> tuple[pl.Series | None, pl.Series | None]:
    """Each row's source, and as JSON the chat messages that it was made from."""
    if roles.source is None:
        return None, None
    names = [roles.source, *roles.prompt_parts]
    is_chat = column_key(roles.source) == "messages" or _holds_containers(table, roles.source)
    if not (is_chat or roles.prompt_parts):
        return table.strings(roles.source), None
    prompts, last = [], None
    for at, cells in enumerate(zip(*map(table.values, names), strict=True)):
        if cells != last:
            try:
                text, messages = layouts.prompt_of(dict(zip(names, cells, strict=True)))
            except InputError as error:
                raise table.error(at, str(error)) from None
            prompt = text, messages and json.dumps(messages, ensure_ascii=False, default=str)
        prompts.append(prompt)
        last = cells
    texts, chats = (as_strings(cells) for cells in zip(*prompts, strict=True))
    return texts, None if chats.is_null().all() else chats
