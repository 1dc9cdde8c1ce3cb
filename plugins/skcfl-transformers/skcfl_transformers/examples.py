"""What fine-tuning takes from a log: a few candidates of each row, in batches of like length."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skcfl import BanditLog
from skcfl_transformers.conversations import answers_of, turns_of
from skcfl_transformers.tokens import Prompter

# Rows are sorted by length within this many batches, which leaves little padding.
BATCHES_SORTED_TOGETHER = 32


@dataclass
class Example:
    """A row of the log, cut down to a few candidates. The first is the reranker's pick."""

    prompt: list[int]
    outputs: list[list[int]]
    shown: int  # its place among the outputs, or -1
    reward: float
    propensity: float
    predicted: np.ndarray

    @property
    def length(self) -> tuple[int, int]:
        return max(map(len, self.outputs)), len(self.prompt)


def held_out_rows(logs: BanditLog, fraction: float, generator: np.random.Generator) -> np.ndarray:
    """A mask of whole groups: ``fraction`` of the rows, or 100 if that is under a fifth."""
    wanted = max(fraction * len(logs), min(100, len(logs) / 5))
    groups, counts = np.unique(logs.groups, return_counts=True)
    order = generator.permutation(len(groups))
    n_groups = np.searchsorted(np.cumsum(counts[order]), wanted) + 1
    return np.isin(logs.groups, groups[order[: min(n_groups, len(groups) - 1)]])


@dataclass
class Rows:
    """A log, with each list's best position and each candidate's predicted reward."""

    logs: BanditLog
    picks: np.ndarray
    predicted: Sequence[np.ndarray]
    prompter: Prompter
    generator: np.random.Generator

    @property
    def unit(self) -> float:
        """Examples count rewards in standard deviations, so that their scale changes nothing."""
        return float(self.logs.reward.std()) or 1.0

    def examples(self, mask: np.ndarray, count: int, *, for_judge: bool = False) -> list[Example]:
        rows, unit = np.flatnonzero(mask), self.unit
        logs: Any = self.logs[rows]
        propensities = np.ones(len(logs)) if logs.propensity is None else logs.propensity
        found = []
        for at, (turns, answers) in enumerate(zip(turns_of(logs), answers_of(logs), strict=True)):
            chosen, propensity = logs.chosen[at], propensities[at]
            # An estimate is biased if the logger's dice decide what the policy may pick from.
            first = [self.picks[rows[at]], *([] if for_judge and propensity < 1 else [chosen])]
            order = dict.fromkeys([*first, *self.generator.permutation(len(answers))])
            few = list(order)[:count]
            found.append(
                Example(
                    *self.prompter.list_tokens(turns, [answers[position] for position in few]),
                    shown=few.index(chosen) if chosen in few else -1,
                    reward=float(logs.reward[at] / unit),
                    propensity=propensity,
                    predicted=np.asarray(self.predicted[rows[at]])[few] / unit,
                )
            )
        return found


def batches(
    examples: Sequence[Example], size: int, generator: np.random.Generator
) -> list[list[Example]]:
    """One pass over the examples."""
    shuffled = [examples[at] for at in generator.permutation(len(examples))]
    found = []
    for start in range(0, len(shuffled), size * BATCHES_SORTED_TOGETHER):
        block = shuffled[start : start + size * BATCHES_SORTED_TOGETHER]
        block.sort(key=lambda example: example.length)
        found += [block[at : at + size] for at in range(0, len(block), size)]
    return [found[at] for at in generator.permutation(len(found))]
