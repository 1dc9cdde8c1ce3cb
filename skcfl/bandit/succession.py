"""Find the logs, in a merged one, that are from before the live system was replaced.

Each row holds its own logger's pick or score. An earlier black box says nothing of today's, but
one weight would stand for both. Logs do not name their system, so the ratings must tell.
"""

import numpy as np
from scipy import stats

from skcfl.data.kernels import list_centred, list_mean
from skcfl.data.log import BanditLog, explored
from skcfl.data.nbest import flat_offsets
from skcfl.features.live import live_picks
from skcfl.features.names import is_live
from skcfl.linear.scores import flat_scores

# How often older logs of an unchanged system are given up.
FALSE_ALARMS = 0.01


def oldest_usable_logger(logs: BanditLog, residuals: np.ndarray) -> int:
    """The logger from which on the ratings follow the live columns in another way, or the first.

    ``residuals`` are those of one model for all rows. This is Chow's test, at each change of log.
    """
    assert logs.logger is not None
    names, offsets = np.array(logs.feature_names), flat_offsets(logs)
    columns = (flat_scores(logs, names == name) for name in names if is_live(name))
    shown = np.column_stack([_standing(each, offsets, logs.chosen) for each in columns])
    first, *later = np.unique(logs.logger).tolist()
    chances = [_chance_alike(logs, logs.logger >= each, shown, residuals) for each in later]
    return later[np.argmin(chances)] if min(chances) * len(later) < FALSE_ALARMS else first


def _standing(values: np.ndarray, offsets: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """How far what was shown stands out from its list, in that list's standard deviations."""
    centred = list_centred(values, offsets)
    deviation = np.sqrt(list_mean(centred**2, offsets))
    return centred[offsets[:-1] + chosen] / np.where(deviation > 0, deviation, 1)


def _chance_alike(
    logs: BanditLog, is_new: np.ndarray, shown: np.ndarray, residuals: np.ndarray
) -> float:
    shared = np.column_stack([np.ones(len(logs)), shown])
    apart = np.column_stack([shared, is_new, is_new[:, None] * shown])
    # Without exploring, what a pick is worth shows only in the mean reward. With it, that may move,
    # as it should once a policy has shipped on top of the same system.
    new = logs[is_new]
    has_shipped = new.best is not None and np.any(new.best != live_picks(new))
    if has_shipped or (explored(new) and explored(logs[~is_new])):
        shared = np.column_stack([shared, is_new])
    (error, rank), (least_error, full_rank) = (_fit(each, residuals) for each in (shared, apart))
    extra, free = full_rank - rank, len(logs) - full_rank
    if not (extra and free and least_error):
        return 1.0
    return float(stats.f.sf((error - least_error) / extra / (least_error / free), extra, free))


def _fit(columns: np.ndarray, values: np.ndarray) -> tuple[float, int]:
    weights, _, rank, _ = np.linalg.lstsq(columns, values)
    return float(np.sum((values - columns @ weights) ** 2)), int(rank)
