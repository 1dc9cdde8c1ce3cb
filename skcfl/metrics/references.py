"""Score lists against their references."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from tqdm import tqdm

from skcfl.data.kernels import blocks
from skcfl.data.nbest import Lists, as_nbest, own_storage, storage, with_pool
from skcfl.data.pool import Pool
from skcfl.data.text import TextColumn
from skcfl.exceptions import InputError, some_of
from skcfl.hookspecs import Metric
from skcfl.metrics.lookup import as_metric, checked_scores, metric_name
from skcfl.metrics.mismatch import check_pairing
from skcfl.metrics.segments import TextLists

BLOCK_ROWS = 1 << 15


def with_references(
    lists: Any, references: Any, metric: Any = "bleu", *, trust_references: bool = False
) -> Any:
    """Attach a metric's statistics to every candidate, for tuning and scoring.

    Parameters
    ----------
    lists : NBest or BanditLog
        They must hold the candidates' text.
    references : sequence or mapping
        One entry for each list, in the lists' order, or ``{id: entry}``, which may be a pandas
        Series or DataFrame if the ids are strings. An entry is a string or a sequence of strings,
        and their numbers may differ. Beside a real reference, ``None`` and blanks are padding.
    metric : str or metric, default="bleu"
        ``"bleu"``, ``"chrf"``, ``"ter"``, ``"wer"``, a plugin's name, or an object such as
        ``BLEU(tokenize="none")``.
    trust_references : bool, default=False
        Go on even if the candidates score as well against other lists' references.

    Returns
    -------
    NBest or BanditLog
        The same samples. The lists that were passed in do not change.

    Examples
    --------
    >>> from skcfl import NBest
    >>> from skcfl.metrics import corpus_score
    >>> lists = NBest([[[0.0], [1.0]]], texts=[["a fairy", "a ferry"]])
    >>> corpus_score(with_references(lists, ["a ferry"], metric="wer"))
    50.0
    """
    lists, metric = as_nbest(lists), as_metric(metric)
    entries = checked_references(references, lists.ids)
    if storage(lists)[0].texts is None:
        raise InputError("These lists hold no text to compare with references: pass texts=.")
    check_pairing(lists, entries, metric, trust_references)
    return with_statistics(lists, entries, metric)


def with_statistics(lists: Lists, entries: Sequence[Sequence[str]], metric: Metric) -> Lists:
    """`with_references` for lists with text, and references that were checked already."""
    pool, index = own_storage(lists)
    _, first_sample = np.unique(index, return_index=True)
    if all(entries[first_sample[at]] == entry for at, entry in zip(index, entries, strict=True)):
        entries = [entries[sample] for sample in first_sample]
    else:  # samples that share a list have references of their own
        pool, index = pool.take(index), np.arange(len(index))
    assert pool.texts is not None
    statistics = candidate_statistics(metric, pool.texts, pool.offsets, entries)
    pool = replace(pool, statistics=statistics, metric=metric)
    _check_finite(pool, statistics, metric)
    return with_pool(lists, pool, index)


def checked_references(references: Any, ids: np.ndarray) -> list[list[str]]:
    """One or more references for each id, without the padding."""
    labels: Any = getattr(references, "index", None)
    references = unlabelled(references)
    if hasattr(labels, "isin") and _are_ids(labels, ids):
        references = dict(zip(labels.tolist(), references, strict=True))
    if isinstance(references, Mapping):
        if missing := [name for name in ids.tolist() if name not in references]:
            raise InputError(
                f"{len(missing):,} of {len(ids):,} lists have no reference: {some_of(missing)}."
            )
        references = [references[name] for name in ids.tolist()]
    if isinstance(references, str | bytes | PathLike | Set) or not isinstance(references, Iterable):
        raise InputError(
            f"references must hold one entry for each list, but is a {type(references).__name__}. "
            "To read a file, use read_nbest(..., references=path)."
        )
    entries = list(references)
    if len(entries) != len(ids):
        by_stream = entries and all(
            isinstance(entry, list | tuple) and len(entry) == len(ids) for entry in entries
        )
        hint = (
            " If each entry is a whole set of references, as in sacrebleu, pass zip(*references)."
            if by_stream
            else ""
        )
        raise InputError(
            f"There are {len(ids):,} lists but references for {len(entries):,}. Give one entry "
            f"for each list: a string, or a sequence of strings.{hint}"
        )
    return [_checked_entry(entry, name) for entry, name in zip(entries, ids.tolist(), strict=True)]


def unlabelled(references: Any) -> Any:
    """The rows of a series or a frame, in order. Anything else stays as it is."""
    is_table = hasattr(references, "columns") or hasattr(references, "iloc")
    return np.asarray(references, object) if is_table else references


def _are_ids(labels: Any, ids: np.ndarray) -> bool:
    """Whether to join by a pandas index. Integer labels may be ids, or shuffled row numbers."""
    if labels.nlevels > 1 or labels.tolist() == ids.tolist():
        return False
    if ids.dtype.kind != "i":
        if labels.isin(ids).any() and not labels.is_unique:
            raise InputError(
                f"The references' index repeats {labels[labels.duplicated()][0]!r}. Gather the "
                "references of one list in one entry, as groupby(level=0).agg(list) does."
            )
        return bool(labels.isin(ids).any())
    # Labels that count from 0 are the ones that pandas makes up.
    if set(labels) == set(ids.tolist()) and labels.tolist() != list(range(len(ids))):
        raise InputError(
            "The references' index holds the lists' ids in another order, so it is unclear how to "
            "join them. Pass {id: entry} to join by id, or references.to_numpy() by position."
        )
    return False


def _checked_entry(entry: Any, name: Any) -> list[str]:
    several = isinstance(entry, Iterable) and not isinstance(entry, str | bytes | Mapping)
    texts = [text for text in (entry if several else [entry]) if not _is_padding(text)]
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"list {name}: a reference must be a string, but one is {text!r}.")
    if not texts:
        raise InputError(f"list {name} has no reference. An empty one is written as ''.")
    return [text for text in texts if text.strip()] or [""]


def _is_padding(value: Any) -> bool:
    is_nan = isinstance(value, float) and np.isnan(value)
    return value is None or is_nan or type(value).__name__ == "NAType"  # pandas is optional


def candidate_statistics(
    metric: Metric, texts: TextColumn, offsets: np.ndarray, references: Sequence[Sequence[str]]
) -> np.ndarray:
    """A row for each text, computed in blocks of whole lists to bound the memory."""
    name, statistics = metric_name(metric), np.empty((0, 0))
    with tqdm(
        total=len(texts), desc=name, unit=" candidates", delay=2, disable=None, leave=False
    ) as progress:
        for block in blocks(np.diff(offsets), BLOCK_ROWS):
            bounds = offsets[block.start : block.stop + 1]
            rows = _as_table(metric.statistics(TextLists(texts, bounds), references[block]), name)
            if block.start == 0:
                statistics = np.empty((len(texts), rows.shape[1]))
            target = statistics[bounds[0] : bounds[-1]]
            if rows.shape != target.shape:
                raise InputError(
                    f"The metric {name} must give one row of statistics for each candidate, all of "
                    f"one width: expected shape {target.shape}, got {rows.shape}."
                )
            target[:] = rows
            progress.update(len(rows))
    return statistics


def _as_table(rows: Any, name: str) -> np.ndarray:
    try:
        table = np.asarray(rows, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The metric {name} gave no table of numbers: {error}") from error
    if table.ndim != 2 or table.shape[1] == 0:
        raise InputError(
            f"The metric {name} must give one row of statistics for each candidate, but gave "
            f"shape {table.shape}."
        )
    return table


def _check_finite(pool: Pool, statistics: np.ndarray, metric: Metric) -> None:
    if not (finite := np.isfinite(statistics)).all():
        row = int(finite.all(axis=1).argmin())
        raise InputError(
            f"{pool.place(row)}: the metric {metric_name(metric)} gave the statistics "
            f"{statistics[row].tolist()}. They must be finite."
        )
    # The tuners call the formula on tables, and trust it.
    total = statistics[pool.offsets[:-1]].sum(axis=0)
    checked_scores(metric, np.tile(total, (len(total) + 1, 1)))
