"""Splits and sums that keep all rows of one input together."""

import zlib
from copy import copy
from typing import Any

import numpy as np

from skcfl.data.log import BanditLog
from skcfl.data.nbest import spans, storage
from skcfl.data.text import TextColumn
from skcfl.data.users import joint_groups
from skcfl.parameters import as_random_state

# A prompt on a larger share of the rows is a kind of traffic, or a placeholder, and not one input.
COMMON_PROMPT = 0.1
N_FOLDS = 5


def by_prompt(logs: BanditLog) -> BanditLog:
    """The same log, with `prompt_groups` as its groups."""
    joined = copy(logs)
    joined._groups = prompt_groups(logs)
    return joined


def prompt_groups(logs: BanditLog) -> np.ndarray:
    """``logs.groups``, joined where a source, or else a list of texts, recurs under new ids."""
    pool, index = storage(logs)
    if pool.sources is not None:
        keys = text_keys(pool.sources, index, index + 1)
    else:
        keys = text_keys(pool.texts, *spans(logs)[1:])
    _, prompt, counts = np.unique(keys, return_inverse=True, return_counts=True)
    recurs = ((counts > 1) & (counts <= COMMON_PROMPT * len(logs)))[prompt] & (keys != 0)
    if not recurs.any():
        return logs.groups
    inputs = joint_groups(logs.lists.groups, np.where(recurs, prompt.astype(str), ""))
    return inputs if logs.user is None else joint_groups(inputs, logs.user)


def numbered(values: np.ndarray) -> np.ndarray:
    """From 0, with one number for equal values."""
    return np.unique(values, return_inverse=True)[1]


def text_keys(column: TextColumn | None, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """A checksum of each run of strings, which is 0 if they are empty or absent."""
    if column is None:
        return np.zeros(len(starts), np.uint64)
    first, last, raw = column.offsets[starts], column.offsets[stops], np.asarray(column.buffer).data
    bounds = zip(first.tolist(), last.tolist(), strict=True)
    sums = np.fromiter((zlib.crc32(raw[a:b]) for a, b in bounds), np.uint64, len(starts))
    return sums + ((last - first).astype(np.uint64) << np.uint64(32))


def fold_numbers(groups: np.ndarray, n_folds: int, random_state: Any) -> np.ndarray:
    """A fold for each row, dealt by input. With fewer inputs than folds, each gets its own."""
    _, first_row, group_of = np.unique(groups, return_index=True, return_inverse=True)
    # Dealing in order of appearance makes the folds independent of what the inputs are called.
    appearance = np.argsort(np.argsort(first_row))
    dealt = as_random_state(random_state).permutation(len(first_row)) % n_folds
    return dealt[appearance[group_of]]
