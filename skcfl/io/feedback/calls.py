"""A gateway's log has one row for each call. Its candidates are the models that were in use."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from skcfl.column_roles import OTHER_NAMES, first_named
from skcfl.data.nbest import NBest, storage, view_of
from skcfl.data.text import TextColumn
from skcfl.exceptions import InputError, some_of
from skcfl.features.routes import MOST_MODELS, router_lists
from skcfl.io.feedback.account import Account
from skcfl.io.feedback.columns import (
    Columns,
    Options,
    find_columns,
    id_column,
    option,
    with_columns,
)
from skcfl.io.feedback.joining import is_rated, of_wanted_kind, times_in
from skcfl.io.feedback.periods import counts_by_period, in_use
from skcfl.io.nbest.formats.base import spelled_alike
from skcfl.io.prompts import prompt_text
from skcfl.io.table import Table
from skcfl.io.table.table import Record

_MODELS = (
    "model model_name llm engine served_model chosen_model selected_model routed_model model_used "
    "deployment system system_name model_id"
)
MODEL_NAMES = _MODELS.split()
_PROMPTS = f"prompt {OTHER_NAMES['source']} input query source_text".split()


def model_column(table: Table, options: Options) -> str | None:
    """The column of the model that was called, if the table has one row for each call."""
    named, prompt = options.names.get("chosen"), prompt_column(table, options)
    model = first_named(table.columns, MODEL_NAMES if named is None else [named])
    if model is None or not (prompt or first_named([model], MODEL_NAMES)):
        return None
    if (own := id_column(table, options)) is None:
        return model
    # Lists have a row for each candidate, and so several models for each request.
    keys = {"id": table.strings(own), "prompt": table.strings(prompt or "")}
    rows = pl.DataFrame(keys | {"model": table.strings(model)}).drop_nulls("model")
    by = ["id"] if rows["prompt"].has_nulls() else ["id", "prompt"]
    n_models = rows.group_by(by).agg(pl.col("model").n_unique())["model"]
    return model if 2 * (n_models > 1).sum() < max(len(n_models), 1) else None


def prompt_column(table: Table, options: Options) -> str | None:
    # The last two as often say where a request came from.
    names = [*_PROMPTS, "src", "source"] if options.prompt is None else [options.prompt]
    return first_named(table.columns, names)


def _require_one_prompt(table: Table, prompt: str) -> None:
    """One column may hold a template or an instruction, and another what the user asked."""
    for name in _PROMPTS:
        other = first_named(table.columns, [name])
        if other is None or other == prompt or table.strings(other).equals(table.strings(prompt)):
            continue
        if (~table.blank(other) & np.isnan(table.numbers(other, strict=False))).any():
            raise InputError(
                f"{table.name}: the columns {prompt!r} and {other!r} could each be the prompt. "
                "Name the one to route by with prompt= (--prompt-column), or join them."
            )


def read_calls(
    table: Table, model: str, options: Options, has_ratings: bool, account: Account
) -> tuple[NBest, Table, Columns, np.ndarray]:
    """The lists; the table, with a row for each; its columns; and the position that was called."""
    own, prompt = id_column(table, options), prompt_column(table, options)
    if options.prompt:
        table.find("prompt", (), options.prompt)
    # The answer came after the choice, so it is not read.
    off = dict.fromkeys(("id", "chosen", "text", "candidate_id", "edit"), "")
    columns = find_columns(with_columns(table, {}, [prompt or ""]), options.names_in(table) | off)
    if has_ratings:
        options.require_names(table.columns, table.name)
        table = table.take(of_wanted_kind(table, columns, options, account))
    is_call = ~table.blank(model)
    for tally, rows in ((account.skipped, True), (account.set_aside, False)):
        if count := int(np.sum(~is_call & (is_rated(table, columns) == rows))):
            tally[f"{'rated, but ' * rows}with no answer from a model"] = count
    table = table.take(is_call)
    if own and not has_ratings:  # exports overlap
        keys = pl.DataFrame([table.strings(own).alias("a"), table.strings(model).alias("b")])
        table = table.take(keys.select(pl.struct("a", "b").is_first_distinct())["a"].to_numpy())

    cells = table.strings(model).str.strip_chars().str.normalize("NFC")
    models, called = np.unique(cells.to_numpy(), return_inverse=True)
    spelled_alike(TextColumn.from_strings(models), table.name)
    if not 2 <= len(models) <= MOST_MODELS:
        raise InputError(
            f"{table.name} has a row for each call, and {model!r} names {len(models):,} model(s): "
            f"{some_of(models) or 'none'}. A router chooses among 2 to {MOST_MODELS}, and learns "
            "only of models that were called. To name another column, use chosen= "
            "(--chosen-column)."
        )
    if np.isnan(times := times_in(table, columns, options)).all():
        account.notes.append(f"It has no times, or {option('time')} must name them.")
    else:
        why = "but the times tell which models were in use. Fill it in, or give an empty "
        table.refuse(np.isnan(times), columns["time"], why + option("time"))
    period, counts = counts_by_period(called, times)
    is_offered = in_use(counts)[period]
    lists = call_lists(table, models.tolist(), is_offered, options)
    account.notes.append(_about_models(models, is_offered.all(axis=0), in_use(counts)[-1]))
    if prompt is None:
        account.notes.append("It has no prompts; prompt= (--prompt-column) names their column.")
    read = {"id": own, "model": model, "prompt": prompt}
    columns = {role: name for role, name in read.items() if name} | columns
    return lists, table, columns, is_offered.cumsum(axis=1)[np.arange(len(table)), called] - 1


def call_lists(
    table: Table, systems: Sequence[str], is_offered: np.ndarray, options: Options
) -> NBest:
    own, prompt = id_column(table, options), prompt_column(table, options)
    prompts = None
    if prompt is not None:
        if options.prompt is None:
            _require_one_prompt(table, prompt)
        texts = replace(table, frame=table.frame.select(cell=prompt)).expanded(_prompt_row)
        prompts = texts.texts("text")
    ids = np.arange(len(table)) if own is None else table.ids(own)
    pool = storage(router_lists(systems, is_offered, prompts, ids))[0]
    return view_of(replace(pool, has_ids=own is not None))


def _prompt_row(record: Record) -> list[Record]:
    return [{"text": prompt_text(record.get("cell"))}]


def _about_models(models: np.ndarray, is_always_used: np.ndarray, is_current: np.ndarray) -> str:
    kinds = {
        "Each row is a call to one of": np.ones(len(models), bool),
        "In use for only a part of the time:": ~is_always_used & is_current,
        "No longer in use:": ~is_current,
    }
    return " ".join(
        f"{kind} {some_of(models[rows], 12)}." for kind, rows in kinds.items() if rows.any()
    )
