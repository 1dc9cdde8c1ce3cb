"""Write a log as a table, or as preference data for fine-tuning."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from skcfl.data.log import BanditLog, Shown, as_log, unrated_counts
from skcfl.data.nbest import rows_at, storage
from skcfl.data.pages import slots_of
from skcfl.data.pairs import Pairs
from skcfl.exceptions import InputError, warn
from skcfl.io.files.atomic import atomic_write
from skcfl.io.files.csv_text import write_csv
from skcfl.io.files.streams import compressing
from skcfl.log_checks import ENOUGH_ROWS

Prompt = tuple[str, str]  # the text, and as JSON any chat messages that it was made from

_OTHER_KINDS = {".tsv", ".json", ".jsonl", ".parquet", ".xlsx"}


def write_log(logs: BanditLog, path: str | os.PathLike[str]) -> None:
    """Write a log's feedback as CSV, which `read_log` joins to the same lists again.

    The columns are ``id``, ``chosen``, ``reward`` and, where the log has them, ``propensity``,
    ``text``, ``time``, ``user``, ``live`` and ``best``; for a ranked list also ``impression``,
    ``slot`` and ``candidate_id``. Unrated rows have a blank reward. Text that a spreadsheet would
    take for a formula gets a leading apostrophe, which `read_log` removes.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "feedback.csv")
    ...     write_log(BanditLog([[[2], [3]]], chosen=[1], reward=[4]), path)
    ...     print(path.read_text(), end="")
    id,chosen,reward
    0,1,4.0
    """
    logs = as_log(logs)
    if other := _OTHER_KINDS.intersection(Path(os.fspath(path).lower()).suffixes[-2:]):
        raise InputError(f"Feedback is written as CSV, so {path} must not end in {other.pop()}.")
    columns = _columns(logs, logs.reward.tolist())
    rows = list(zip(*columns.values(), strict=True))
    if (unrated := logs.unrated) is not None:
        blanks = [None] * len(unrated)
        more = _columns(unrated, blanks)
        rows += zip(*(more.get(name, blanks) for name in columns), strict=True)
        numbers = np.arange(len(logs))
        places = np.concatenate([numbers, np.repeat(numbers, unrated_counts(logs))])
        rows = [rows[at] for at in places.argsort(kind="stable")]
    header = list(columns)
    if "text" not in columns and len(rows) >= ENOUGH_ROWS and logs.chosen.all():
        header[1] = f"chosen (0-{logs.sizes.max() - 1})"  # nothing else shows where they start
    with atomic_write(path) as stream, compressing(stream, path) as output:
        write_csv(output, header, rows)


def _columns(rows: Shown, reward: list[Any]) -> dict[str, list[Any]]:
    texts = None if storage(rows)[0].texts is None else rows.texts_at(rows.chosen)
    columns: dict[str, Any] = {"id": rows.ids, "chosen": rows.chosen, "reward": reward}
    columns |= {"propensity": rows.propensity, "text": texts, "time": rows.time, "user": rows.user}
    columns |= {"live": rows.live, "best": rows.best}
    if rows.slot is not None:
        labels, ids = rows.impression.tolist(), storage(rows)[0].candidate_ids
        if rows.logger is not None:  # two logs may have numbered their impressions alike
            pairs = zip(labels, rows.logger.tolist(), strict=True)
            labels = [f"{label}#{logger + 1}" if logger else label for label, logger in pairs]
        columns |= {"impression": labels, "slot": rows.slot}
        columns["candidate_id"] = ids and list(ids.take(rows_at(rows, rows.chosen)))
    return {
        k: v if isinstance(v, list) else v.tolist() for k, v in columns.items() if v is not None
    }


def write_preferences(
    logs: BanditLog | Pairs,
    path: str | os.PathLike[str],
    *,
    paired: bool = True,
    threshold: float | None = None,
    conversational: bool = False,
) -> None:
    """Write feedback as JSON Lines in one of TRL's two forms of preference data.

    Only texts that were shown and rated are written. Several ratings of one text for one prompt
    are averaged.

    Parameters
    ----------
    logs : BanditLog, or the result of `read_pairs`
        The lists must hold texts and sources.
    path : path
    paired : bool, default True
        Write ``prompt``, ``chosen`` and ``rejected``, for DPO: a prompt's best text against its
        worst, its second best against its second worst, and so on. Otherwise write ``prompt``,
        ``completion`` and ``label``, for KTO.
    threshold : float, optional
        The label is true above this reward and false below it; texts at it are left out. By
        default, the middle of the log's reward range.
    conversational : bool, default False
        Write chat messages in place of strings, so that TRL applies the model's chat template.
        Prompts that are conversations are always written so, since a string would lose the roles.
    """
    logs = logs if isinstance(logs, Pairs) else as_log(logs)
    if slots_of(logs) is not None:
        raise InputError("Clicks on a ranked list depend on the slot, so they are no preferences.")
    if storage(logs)[0].texts is None or not any(map(any, _prompts(logs))):
        raise InputError(
            "Preference data needs each candidate's text and each list's prompt. Give the lists a "
            "source, or a file of them with sources= (--source)."
        )
    as_chat = conversational or any(logs.messages or ())
    records = list(_paired(logs) if paired else _unpaired(logs, threshold))
    if not records:
        raise InputError(
            "No prompt has two texts with different ratings, so there are no pairs. Write unpaired "
            "data instead."
            if paired
            else "All rewards lie at the threshold. Give another one, or the log's reward range."
        )
    with atomic_write(path) as stream, compressing(stream, path) as output:
        for record in records:
            line = json.dumps(_worded(record, as_chat), ensure_ascii=False)
            output.write(f"{line}\n".encode(errors="backslashreplace"))


def _prompts(logs: BanditLog | Pairs) -> list[Prompt]:
    pool, index = storage(logs)
    columns = (
        [""] * len(logs) if each is None else each.take(index)
        for each in (pool.sources, pool.messages)
    )
    return list(zip(*columns, strict=True))


def _worded(record: dict[str, Any], as_chat: bool) -> dict[str, Any]:
    text, messages = record["prompt"]
    if not as_chat:
        return record | {"prompt": text}
    answers = {
        key: [{"role": "assistant", "content": value}] if isinstance(value, str) else value
        for key, value in record.items()
    }
    return answers | {
        "prompt": json.loads(messages) if messages else [{"role": "user", "content": text}]
    }


def _paired(logs: BanditLog | Pairs) -> Iterator[dict[str, Any]]:
    if isinstance(logs, Pairs):
        logs = logs[~logs.tied]
        sides = logs.texts_at(logs.chosen), logs.texts_at(logs.rejected)
        for prompt, chosen, rejected in zip(_prompts(logs), *sides, strict=True):
            if chosen != rejected:
                yield {"prompt": prompt, "chosen": chosen, "rejected": rejected}
        return
    for prompt, rewards in _mean_rewards(logs).items():
        ranked = sorted(rewards, key=rewards.__getitem__)
        for chosen, rejected in zip(ranked[::-1], ranked, strict=True):
            if rewards[chosen] > rewards[rejected]:
                yield {"prompt": prompt, "chosen": chosen, "rejected": rejected}


def _unpaired(logs: BanditLog | Pairs, threshold: float | None) -> Iterator[dict[str, Any]]:
    if isinstance(logs, Pairs):
        for pair in _paired(logs):
            for side, label in (("chosen", True), ("rejected", False)):
                yield {"prompt": pair["prompt"], "completion": pair[side], "label": label}
        return
    threshold = fmean(logs.reward_range) if threshold is None else threshold
    for prompt, rewards in _mean_rewards(logs).items():
        for text, reward in rewards.items():
            if reward != threshold:
                yield {"prompt": prompt, "completion": text, "label": bool(reward > threshold)}


def _mean_rewards(logs: BanditLog) -> dict[Prompt, dict[str, float]]:
    """By prompt and text, since one prompt may come in many requests."""
    ratings: dict[Prompt, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for prompt, text, reward in zip(
        _prompts(logs), logs.texts_at(logs.chosen), logs.reward, strict=True
    ):
        ratings[prompt][text].append(reward)
    if unknown := ratings.pop(("", ""), None):
        warn(f"{len(unknown):,} text(s) have no prompt, and are left out.")
    return {
        prompt: {text: fmean(values) for text, values in by_text.items()}
        for prompt, by_text in ratings.items()
    }
