"""Rank the candidates of a view under a weight vector."""

import numpy as np

from skcfl.data.kernels import blocks, linear_scores, offsets_of
from skcfl.data.nbest import NBest, require_complete, spans
from skcfl.data.pages import picks_by, slots_of


def flat_scores(lists: NBest, weights: np.ndarray) -> np.ndarray:
    require_complete(lists)
    return linear_scores(*spans(lists), weights)


def best_positions(lists: NBest, weights: np.ndarray) -> np.ndarray:
    """Each list's highest-scoring position, the first on a tie, in bounded memory.

    For a row of a ranked log, it is the position that is due that row's slot.
    """
    require_complete(lists)
    features, starts, stops = spans(lists)
    sizes, slots = stops - starts, slots_of(lists)
    positions = np.empty(len(lists), np.int64)
    for block in blocks(sizes):
        scores = linear_scores(features, starts[block], stops[block], weights)
        due = None if slots is None else slots[block]
        positions[block] = picks_by(scores, offsets_of(sizes[block]), due)
    return positions
