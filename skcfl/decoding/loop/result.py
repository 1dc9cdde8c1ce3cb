"""What the decoding loop returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

EXPLANATIONS = {
    "max_rounds": "it reached the limit on rounds",
    "converged": "the learner returned weights that were already tried",
    "no_new_candidates": "the decoder found no new candidates",
    "no_trusted_gain": "the ratings support no further change",
    "decoder_ignores_weights": "the decoder ignores its weights",
}


class Verdict(NamedTuple):
    score: float
    outside: float = 0.0
    trusted: bool = True


@dataclass(frozen=True)
class Round:
    """One decoding of all inputs, and how it was judged.

    Attributes
    ----------
    number : int
        Round 0 decodes with the starting weights.
    weights : dict of str to float
        What the decoder was given.
    score : float
        The value of the decoder's first choices. With references it is the corpus metric, in its
        own direction. With a log it is the estimated mean reward.
    outside : float
        The share of those choices whose features leave the range that the log covers; 0 with
        references.
    trusted : bool
        Whether this round could be chosen as the best.
    step : float
        How far the weights went toward the learner's proposal: 1 is all the way.
    new_candidates : int
        How many of this round's candidates the pool lacked.
    pool_size : int
        The number of candidates in the pool after this round.
    """

    number: int
    weights: Mapping[str, float]
    score: float
    outside: float
    trusted: bool
    step: float
    new_candidates: int
    pool_size: int


@dataclass(frozen=True)
class LoopResult:
    """The outcome of `decode_loop`. Printing it gives a table of the rounds.

    Attributes
    ----------
    rounds : tuple of Round
    best_round : int
        The number of the best trusted round; 0 if none beat the start.
    stop_reason : str
        ``"max_rounds"``, ``"converged"``, ``"no_new_candidates"``, ``"no_trusted_gain"`` or
        ``"decoder_ignores_weights"``.
    measure : str
        What the scores are: the metric's name, or ``"estimated reward"``.
    """

    rounds: tuple[Round, ...]
    best_round: int
    stop_reason: str
    measure: str

    @property
    def weights(self) -> dict[str, float]:
        """The weights of the best round, in the features' own units."""
        return dict(self.rounds[self.best_round].weights)

    @property
    def score(self) -> float:
        """The score of the best round."""
        return self.rounds[self.best_round].score

    def __str__(self) -> str:
        rows = [table_row(each, self.measure) for each in self.rounds]
        return "\n".join([table_header(self.measure), *rows, summary(self)])


def summary(result: LoopResult) -> str:
    reason = EXPLANATIONS[result.stop_reason]
    return f"Round {result.best_round} is the best. The loop stopped because {reason}."


def table_header(measure: str) -> str:
    return f"round  {measure:>9}  outside   step        new       pool"


def table_row(round: Round, measure: str) -> str:
    return (
        f"{round.number:5}  {round.score:{max(9, len(measure))}.4f}  {round.outside:7.1%}  "
        f"{round.step:5.3g}  {round.new_candidates:9,}  {round.pool_size:9,}"
        f"{'' if round.trusted else '  not trusted'}"
    )
