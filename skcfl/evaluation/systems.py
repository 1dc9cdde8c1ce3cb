"""The best single system: the simplest rival of any policy over lists that name their systems."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skcfl.data.kernels import blocks
from skcfl.data.nbest import flat_offsets, pool_rows, storage
from skcfl.evaluation.costs import prices_of
from skcfl.evaluation.gain import ENOUGH_INPUTS
from skcfl.evaluation.report import SingleSystem
from skcfl.evaluation.rows import Rows, for_judge, predict_all

# A system that is missing from more lists cannot serve alone, and has met other inputs.
LEAST_PRESENCE = 0.95

SystemSums = dict[str, np.ndarray]


def system_sums(rows: Rows, judge: Any, price: Any) -> SystemSums:
    """By system, sums for the policy that shows its first candidate in each list."""
    logs, share = rows.logs, rows.share
    sums: SystemSums = {}
    if (column := storage(logs)[0].systems) is None:
        return sums
    judged = for_judge(judge, logs, price)
    inverse = np.ones(len(logs)) if logs.propensity is None else 1 / logs.propensity
    for block in blocks(logs.sizes):
        part = logs[block]
        offsets, owner = flat_offsets(part), np.repeat(np.arange(len(part)), part.sizes)
        names, system = np.unique(list(column.take(pool_rows(part))), return_inverse=True)
        firsts = np.unique(owner * len(names) + system, return_index=True)[1]
        owners = block.start + owner[firsts]
        is_shown = firsts == (offsets[:-1] + part.chosen)[owner[firsts]]
        weight = is_shown * inverse[owners]
        terms = [
            1.0,
            np.broadcast_to(predict_all(judge, judged, block), len(owner))[firsts],
            weight,
            weight * (logs.reward - rows.predicted)[owners],
            is_shown,
            0.0 if price is None else prices_of(part, price)[firsts],
        ]
        table = np.column_stack([np.bincount(system[firsts], share[owners] * t) for t in terms])
        for name, line in zip(names.tolist(), table, strict=True):
            sums[name] = sums.get(name, 0) + line
    return sums


def best_system(parts: Sequence[SystemSums], n_rows: float, priced: bool) -> SingleSystem | None:
    """By doubly robust value, among the systems that were tried and are nearly always there."""
    found = []
    for name in sorted(set().union(*parts) - {""}):
        totals = np.sum([each[name] for each in parts if name in each], axis=0)
        present, direct, weight, residual, shown, price = totals
        if present >= LEAST_PRESENCE * n_rows and shown >= ENOUGH_INPUTS:
            value = float(direct / present + residual / weight)
            found.append(SingleSystem(name, value, float(price / present) if priced else None))
    return max(found, key=lambda each: each.value, default=None)
