"""What a policy, its baseline and a reward model say about each row of a log."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from skcfl.data.kernels import blocks, list_argmax, list_sum, offsets_of, one_hot, row_numbers
from skcfl.data.log import BanditLog
from skcfl.data.nbest import NBest, flat_offsets, pool_rows, spans, storage
from skcfl.evaluation.costs import prices_of, without_price
from skcfl.evaluation.policies import Policy, as_served
from skcfl.exceptions import InputError
from skcfl.features import live
from skcfl.features.computed import with_named_features


@dataclass(frozen=True)
class Given:
    """A value for each candidate of one particular log, handed over by the user."""

    flat: np.ndarray
    offsets: np.ndarray
    kind = "given"

    def of(self, block: slice) -> np.ndarray:
        return self.flat[self.offsets[block.start] : self.offsets[block.stop]].copy()


@dataclass(frozen=True)
class Picks:
    """A policy that is known by its position in each row of one particular log."""

    positions: np.ndarray
    sizes: np.ndarray
    kind = "greedy"

    def of(self, block: slice) -> np.ndarray:
        return one_hot(self.positions[block], offsets_of(self.sizes[block]))


Side = Policy | Given | Picks


class Rows(NamedTuple):
    """Where there are two lines of values, they are the policy's and the baseline's."""

    logs: BanditLog
    weight: np.ndarray  # two: the probability of what was shown, over the propensity
    direct: np.ndarray  # two: the reward that the model expects
    predicted: np.ndarray  # the model's reward for what was shown
    changed: np.ndarray  # the policy's probability of showing another output
    apart: np.ndarray  # the probability that the policy has and the baseline lacks
    lengths: np.ndarray  # two totals of characters: the policy's, and those shown
    prices: np.ndarray  # two: the expected price, or 0 if there is none
    share: np.ndarray  # how many times the row counts


def examine(
    logs: BanditLog, policy: Side, baseline: Side | Literal["live"] | None, judge: Any, price: Any
) -> Rows:
    """Go through the log in bounded memory. Without a baseline, the logger stands in its place.

    ``judge`` is a cross-fitted reward model, `Given` predictions, or one number for all.
    """
    served, n_rows = as_served(logs), len(logs)
    if isinstance(baseline, str):
        picks = live.baseline(logs)
        assert picks is not None
        baseline = Picks(picks, logs.sizes)
    sides = [policy] if baseline is None else [policy, baseline]
    propensity = np.ones(n_rows) if logs.propensity is None else logs.propensity
    judged = for_judge(judge, logs, price)
    predicted = _predict_at(judge, judged, np.arange(n_rows), logs.chosen)
    probability, direct = np.tile(propensity, (2, 1)), np.tile(predicted, (2, 1))
    changed, apart = np.empty((2, n_rows))
    lengths, prices = np.zeros(2), np.zeros((2, n_rows))
    for block in blocks(logs.sizes):
        part = logs[block]
        offsets, same = flat_offsets(part), same_as_shown(part)
        shown, certain = offsets[:-1] + part.chosen, propensity[block] == 1
        flats = [
            side.probabilities(served[block]) if isinstance(side, Policy) else side.of(block)
            for side in sides
        ]
        if price is not None:
            each = prices_of(part, price)
            prices[:, block] = each[shown]
            prices[: len(flats), block] = [list_sum(flat * each, offsets) for flat in flats]
        changed[block] = list_sum(flats[0] * ~same, offsets)
        lengths += total_lengths(part, flats[0])
        for side, flat in enumerate(flats):
            # A propensity below 1 belongs to a position. At 1 it belongs to all copies of the text.
            copies = list_sum(flat * same, offsets)
            flat[same & np.repeat(certain, part.sizes)] = 0
            flat[shown[certain]] = copies[certain]
            probability[side, block] = flat[shown]
            if np.count_nonzero(flat) > len(part):
                direct[side, block] = list_sum(flat * predict_all(judge, judged, block), offsets)
                continue
            # A policy that is sure of its pick needs the model at one candidate, not at all.
            picks = list_argmax(flat, offsets)
            if len(moved := np.flatnonzero(picks != part.chosen)):
                rows = block.start + moved
                direct[side, rows] = _predict_at(judge, judged, rows, picks[moved])
        apart[block] = list_sum(np.maximum(flats[0] - flats[-1], 0), offsets)
    weight = _weights(logs, probability, propensity)
    if baseline is None:  # of the logger's probabilities, only that of the shown one is known
        apart = np.maximum(1 - weight[0], 0)
    return Rows(logs, weight, direct, predicted, changed, apart, lengths, prices, np.ones(n_rows))


def _weights(logs: BanditLog, probability: np.ndarray, propensity: np.ndarray) -> np.ndarray:
    """Weights whose squares neither overflow nor vanish."""
    if (huge := probability.max(axis=0) > 1e100 * propensity).any():
        row = int(huge.argmax())
        raise InputError(
            f"list {logs.ids[row]}: the propensity is {propensity[row]:g}, which is too small to "
            "be the probability of something that happened."
        )
    weights = probability / propensity
    return np.where(weights > 1e-100, weights, 0.0)


def for_judge(judge: Any, lists: NBest, price: Any) -> NBest:
    lists = without_price(lists, price) if isinstance(price, str) else lists
    return with_named_features(lists, getattr(judge, "feature_names_in_", ()))


def predict_all(judge: Any, lists: NBest, block: slice) -> np.ndarray | float:
    if isinstance(judge, float):
        return judge
    return judge.of(block) if isinstance(judge, Given) else judge.predict(lists[block])


def _predict_at(judge: Any, lists: NBest, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    if isinstance(judge, float):
        return np.full(len(rows), judge)
    if isinstance(judge, Given):
        return judge.flat[judge.offsets[rows] + positions]
    return np.asarray(judge.predict_at(lists[rows], positions), np.float64)


def same_as_shown(logs: BanditLog) -> np.ndarray:
    """A flat mask of the shown candidates and their duplicates.

    A duplicate has the same text. Where a whole list has one text, that may be a placeholder, so
    the features must agree too. Without text nothing shows that two candidates are one output.
    """
    features, starts, stops = spans(logs)
    offsets, sizes = flat_offsets(logs), stops - starts
    rows, shown = pool_rows(logs), np.repeat(starts + logs.chosen, sizes)
    same = rows == shown
    if (texts := storage(logs)[0].texts) is None:
        return same
    ends = texts.offsets
    alike = ~same & (ends[rows + 1] - ends[rows] == ends[shown + 1] - ends[shown])
    ours, theirs = texts.take(rows[alike]), texts.take(shown[alike])
    same[alike] = _count(ours.buffer != theirs.buffer, ours.offsets) == 0
    if (uniform := list_sum(same, offsets) == sizes).any():
        members = row_numbers(offsets[:-1][uniform], offsets[1:][uniform])
        gaps = abs(features[rows[members]] - features[shown[members]])
        same[members] = (gaps > 0).sum(axis=1) == 0
    return same


def total_lengths(logs: BanditLog, probabilities: np.ndarray) -> tuple[float, float]:
    """The characters that the policy would show and that the logger showed; 0 without text."""
    if (texts := storage(logs)[0].texts) is None:
        return 0.0, 0.0

    def characters(rows: np.ndarray) -> np.ndarray:
        taken = texts.take(rows)  # all bytes but those that continue a character
        return np.diff(taken.offsets) - _count(taken.buffer & 0xC0 == 0x80, taken.offsets)

    possible = probabilities > 0
    lengths = characters(pool_rows(logs)[possible]) @ probabilities[possible]
    return float(lengths), float(characters(spans(logs)[1] + logs.chosen).sum())


def _count(marks: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """How many bytes of each text are marked. Decoding the texts would take far longer."""
    return np.diff(np.searchsorted(np.flatnonzero(marks), offsets))
