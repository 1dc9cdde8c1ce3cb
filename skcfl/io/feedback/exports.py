"""Bring the exports of Langfuse, LiteLLM and OpenTelemetry into the shape of a table of calls.

A row that is no successful call of a model keeps its place, with a blank model. It keeps its trace
only if it may enclose a call, as an agent does, so that its ratings can go to that call.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from skcfl.column_roles import column_key, first_named
from skcfl.io.prompts import unpacked
from skcfl.io.table import Table, positions_of
from skcfl.io.table.table import Record, series_of

# From the most exact. A trace may hold several calls.
_RATED_IDS = ("observation_id", "response_id", "request_id", "span_id", "trace_id")
_CALL_IDS = ("id", "request_id", "litellm_call_id", "span_id", "trace_id")
_ANSWERING = ("completion", "responses", "messages", "generate_content", "chat")


def as_calls(table: Table) -> Table:
    """Any other table stays as it is."""
    keys = {column_key(name): name for name in table.columns}
    if keys.keys() & {"resourcespans", "resourcelogs"}:
        return _with_evaluations(table.expanded(_spans))
    if keys.keys() >= {"traceid", "type", "starttime"}:
        return _langfuse(table, keys)
    if keys.keys() >= {"calltype", "starttime", "model"}:
        return _litellm(table, keys)
    if keys.keys() >= {"traceid", "datatype", "value"}:  # Langfuse's scores
        is_text = table.strings(keys["datatype"]).eq_missing("TEXT")  # whose value is always 0
        return _with(table, {keys["value"]: _blanked(table, keys["value"], is_text)})
    return table


def with_call_ids(ratings: Table, calls: Table, model: str, named: str | None) -> Table | None:
    """The ratings, each with its call's id as ``id``. None unless the calls are from traces.

    A rating's most exact id decides. One of a whole trace goes to the call that answered.
    """
    trace, own = _named(calls, "trace_id"), first_named(calls.columns, [named or "", *_CALL_IDS])
    columns = [c for name in ([named] if named else _RATED_IDS) if (c := _named(ratings, name))]
    columns = columns or [c for c in [_named(ratings, "id")] if c]  # else it is the rating's own
    if not (trace and own and columns):
        return None
    is_call, traces = ~calls.blank(model), np.array(calls.texts(trace), object)
    ids = np.array(calls.texts(own), object)
    stated, rows = _rated_rows(ratings, columns, calls)
    is_exact = (rows >= 0) & is_call[rows]
    of_trace = positions_of(np.where(rows < 0, stated, traces[rows]), np.where(is_call, traces, ""))
    is_of_trace = ~is_exact & (of_trace >= 0) & (traces[of_trace] != "")
    n_calls = Counter(trace for trace, _ in {*zip(traces[is_call], ids[is_call], strict=True)})
    ratings.refuse(
        is_of_trace & np.array([n_calls[each] > 1 for each in traces[of_trace]], bool),
        columns[-1],
        f"a trace with several calls in {calls.name}, so it is unclear which was rated. Keep only "
        "the calls that are routed, or give each rating its call's own id",
    )
    ids = np.where(is_of_trace, ids[of_trace], np.where(rows < 0, stated, ids[rows]))
    return _with(ratings, {"id": series_of(ids.tolist())}, _named(ratings, "id"), *columns)


def _rated_rows(ratings: Table, columns: list[str], calls: Table) -> tuple[np.ndarray, np.ndarray]:
    """Each rating's most exact id; and the call or step that any of its ids names, or -1."""
    aliases = (_named(calls, name) for name in _CALL_IDS[:-1])
    names = [each for column in aliases if column for each in calls.texts(column)]
    stated, rows = np.full(len(ratings), "no call", object), np.full(len(ratings), -1)
    for column in columns[::-1]:
        is_given, given = ~ratings.blank(column), np.array(ratings.texts(column), object)
        found = positions_of(given, names)
        stated = np.where(is_given, given, stated)
        rows = np.where(is_given & (found >= 0), found % len(calls), rows)
    return stated, rows


def _named(table: Table, name: str) -> str | None:
    return first_named(table.columns, [name])


def _with(table: Table, columns: dict[str, pl.Series], *dropped: str | None) -> Table:
    kept = {cells.name: cells for cells in table.frame if cells.name not in dropped}
    kind = "sheet" if table.kind == "csv" else table.kind  # in which a cell may be an object
    return replace(table, frame=pl.DataFrame(kept | columns), kind=kind)


def _blanked(table: Table, column: str, rows: Any) -> pl.Series:
    return table.strings(column).set(pl.Series(rows), None)


def _says(table: Table, column: str | None, pattern: str) -> np.ndarray:
    cells = table.strings(column or "").fill_null("")
    return cells.str.contains(f"(?i){pattern}").to_numpy()


def _objects(table: Table, column: str | None) -> list[Any]:
    """CSV holds an object as JSON, and Parquet holds a map as pairs."""
    cells = map(unpacked, table.values(column or ""))
    return [
        {pair["key"]: pair["value"] for pair in cell} if _are_pairs(cell) else cell
        for cell in cells
    ]


def _are_pairs(cell: Any) -> bool:
    pairs = cell if isinstance(cell, list) else ()
    return bool(pairs) and all(isinstance(p, dict) and p.keys() == {"key", "value"} for p in pairs)


def _metadata(table: Table, keys: dict[str, str]) -> dict[str, pl.Series]:
    column = keys.get("metadata")
    return {"metadata": series_of(_objects(table, column))} if column else {}


def _langfuse(table: Table, keys: dict[str, str]) -> Table:
    """Its observations, from blob storage, the API or a download."""
    if (model := first_named(table.columns, ["provided_model_name", "model"])) is None:
        return table
    is_call = _says(table, keys["type"], "^generation$") & ~_says(table, keys.get("level"), "error")
    encloses = _says(table, keys["type"], "^(span|agent|chain)$")
    columns = {
        "model": _blanked(table, model, ~is_call),
        keys["traceid"]: _blanked(table, keys["traceid"], ~(is_call | encloses)),
        "prompt": series_of(_objects(table, keys.get("input"))),
    } | _metadata(table, keys)
    return _with(table, columns, model, *map(keys.get, ("input", "output", "promptid")))


def _litellm(table: Table, keys: dict[str, str]) -> Table:
    """Its standard logging payload, or the proxy's spend logs."""
    is_call = _says(table, keys["calltype"], "|".join(_ANSWERING))
    # A cached answer says neither which model chance chose, nor what a call costs.
    is_call &= ~_says(table, keys.get("status"), "fail") & ~_says(table, keys.get("cachehit"), "^t")
    sent = (_objects(table, keys.get(key)) for key in ("messages", "proxyserverrequest"))
    columns = {
        keys["model"]: _blanked(table, keys["model"], ~is_call),
        "prompt": series_of([own or whole or None for own, whole in zip(*sent, strict=True)]),
    } | _metadata(table, keys)
    if trace := keys.get("traceid"):
        columns[trace] = _blanked(table, trace, ~is_call)
    # Its column user is the owner of the API key.
    return _with(table, columns, *map(keys.get, ("messages", "response", "user")))


def _spans(record: Record) -> Iterator[Record]:
    """OTLP as JSON: a row for each span, and one for each evaluation in its events or in a log."""
    for kind, items in (("Spans", "spans"), ("Logs", "logRecords")):
        for resource in record.get(f"resource{kind}") or ():
            scopes = resource.get(f"scope{kind}", ())
            for span in (each for scope in scopes for each in scope.get(items, ())):
                own = {"span_id": span.get("spanId"), "trace_id": span.get("traceId")}
                for owner in (span, *span.get("events", ())):
                    about = _attributes(owner)
                    response = about.pop("gen_ai.response.id", own["span_id"])
                    if name := about.get("gen_ai.evaluation.name"):
                        label = about.get("gen_ai.evaluation.score.label")
                        rating = about.get("gen_ai.evaluation.score.value", label)
                        yield own | {"response_id": response, "rating": rating, "score_name": name}
                    if kind == "Spans" and "gen_ai.request.model" in about and not name:
                        yield own | {"id": response} | _call(span, about)
                    elif kind == "Spans" and owner is span and own["span_id"]:
                        yield own | {"id": own["span_id"]} | _not_a_call(about)


def _call(span: Record, about: Record) -> Record:
    has_failed = "error.type" in about or span.get("status", {}).get("code") == 2
    is_call = about.get("gen_ai.operation.name", "chat").endswith(_ANSWERING) and not has_failed
    model, prompt = about.pop("gen_ai.request.model"), about.pop("gen_ai.input.messages", None)
    seconds = float(span.get("startTimeUnixNano", "nan")) / 1e9
    about |= {"model": model, "prompt": unpacked(prompt), "ts": seconds}
    return about if is_call else about | _not_a_call({"gen_ai.operation.name": "chat"} | about)


def _not_a_call(about: Record) -> Record:
    encloses = about.get("gen_ai.operation.name", "invoke").startswith("invoke")
    return {"model": None} | ({} if encloses else {"trace_id": None})


def _attributes(owner: Record, key: str = "attributes") -> Record:
    return {pair["key"]: _value(pair.get("value", {})) for pair in owner.get(key, ())}


def _value(typed: Record) -> Any:
    if "kvlistValue" in typed:
        return _attributes(typed["kvlistValue"], "values")
    if "arrayValue" in typed:
        return list(map(_value, typed["arrayValue"].get("values", ())))
    return next(iter(typed.values()), None)


def _with_evaluations(table: Table) -> Table:
    """Where one file holds both, a call gets a row for each of its evaluations."""
    if not {"model", "score_name"} <= set(table.columns):
        return table
    is_rating = ~table.blank("score_name")
    calls = table.take(~is_rating)
    if (ratings := with_call_ids(table.take(is_rating), calls, "model", None)) is None:
        return table
    rated = positions_of(ratings.texts("id"), calls.texts("id"))
    ratings, rated = ratings.take(rated >= 0), rated[rated >= 0]
    unrated = np.setdiff1d(np.arange(len(calls)), rated)
    columns = {
        name: series_of([*ratings.values(name), *[None] * len(unrated)])
        for name in ("rating", "score_name")
    }
    return _with(calls.take(np.r_[rated, unrated]), columns, "response_id")
