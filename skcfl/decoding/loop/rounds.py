"""Run the rounds of a decode loop: choose weights, decode, judge, save."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

from scipy import sparse

from skcfl.data.nbest import NBest, storage
from skcfl.decoding.decoders.failures import DecoderError, Fault
from skcfl.decoding.decoders.ranking import contradicted_share, first_texts, ignores_change
from skcfl.decoding.decoders.runner import Runner
from skcfl.decoding.loop.checkpoint import Checkpoint
from skcfl.decoding.loop.fitting import Proposer, between, nearly_equal
from skcfl.decoding.loop.from_log import LogTask
from skcfl.decoding.loop.from_references import ReferenceTask
from skcfl.decoding.loop.result import Round, Verdict, table_header, table_row
from skcfl.exceptions import InputError, note, some_of

SHORTEST_STEP = 1 / 16
PATIENCE = 2
# Up to this share of lists, a first choice that is not the best is put down to unprinted scores.
TOLERATED_CONTRADICTIONS = 0.05


@dataclass
class Loop:
    """With references, each fit starts from the last round, and its result is taken whole.

    With a log, each fit starts from the logger's weights. The loop steps from the best round toward
    the result, and halves the step whenever a round is no better or is not trusted.

    All state follows from the rounds and their lists, so replaying them resumes a run exactly.
    """

    task: ReferenceTask | LogTask
    proposer: Proposer
    runner: Runner
    start: Mapping[str, float]
    n_best: int
    verbose: int
    checkpoint: Checkpoint | None = None
    rounds: list[Round] = field(default_factory=list)
    _step = 1.0
    _proposal: dict[str, float] | None = None
    _last_lists: NBest | None = None
    _ignores_weights = _has_noted = False

    @property
    def best(self) -> Round:
        sign = 1 if self.task.greater_is_better else -1
        return max((r for r in self.rounds if r.trusted), key=lambda r: sign * r.score)

    @property
    def _from_log(self) -> bool:
        return isinstance(self.task, LogTask)

    def run(self, max_rounds: int) -> str:
        """Returns why it stopped."""
        if self.checkpoint and self.checkpoint.rounds:
            self._replay(self.checkpoint, max_rounds)
        while not (reason := self._stop_reason(max_rounds)):
            weights = self._next_weights()
            if any(nearly_equal(weights, each.weights) for each in self.rounds):
                return "converged"
            try:
                self._decode(weights)
            except DecoderError as error:
                saved = self.rounds and self.checkpoint and self.checkpoint.folder
                where = f"; the earlier ones are saved in {saved}" if saved else ""
                error.args = (f"Round {len(self.rounds)} failed{where}. {error}",)
                raise
        return reason

    def _stop_reason(self, max_rounds: int) -> str | None:
        if len(self.rounds) > 1:
            last = self.rounds[-1]
            if self._ignores_weights:
                return "decoder_ignores_weights"
            gain_has_stalled = self._from_log and 0 < self.best.number <= last.number - PATIENCE
            if self._step < SHORTEST_STEP or gain_has_stalled:
                return "no_trusted_gain"
            if last.new_candidates == 0 and last.trusted and self._step == 1:
                return "no_new_candidates"
        return "max_rounds" if len(self.rounds) > max_rounds else None

    def _next_weights(self) -> dict[str, float]:
        if not self.rounds:
            return dict(self.start)
        if self._proposal is None:
            origin = self.start if self._from_log else self.rounds[-1].weights
            self._proposal = self.proposer.propose(self.task.pool, origin)
        return between(self.best.weights, self._proposal, self._step)

    def _decode(self, weights: Mapping[str, float]) -> None:
        decoded = self.runner.decode(self.task.sources, weights, self.n_best)
        try:
            verdict = self.task.judge(decoded)
        except Fault as fault:
            raise self.runner.error(fault.problem) from None
        if not self.rounds:
            _check_names(decoded, weights)
        self._record(weights, decoded, verdict)
        # Such a round is not saved, so that the run can go on once the decoder is mended.
        if self.checkpoint and not self._ignores_weights:
            self.checkpoint.save(self.rounds, decoded, self.best)
        self._report()
        share = contradicted_share(decoded, weights)
        if share > TOLERATED_CONTRADICTIONS and not (self._has_noted or self._ignores_weights):
            self._has_noted = True
            note(
                f"The decoder {self.runner.name} does not put the highest weighted sum first in "
                f"{share:.0%} of the lists. Tuning works only if it does: switch off length "
                "normalisation, and any score that it does not print as a feature."
            )

    def _replay(self, checkpoint: Checkpoint, max_rounds: int) -> None:
        if not checkpoint.same_decoder:
            # A decoder that crashed needs mending, so other settings pass if the output is equal.
            last, size = checkpoint.rounds[-1], self.runner.chunk_size
            again = self.runner.decode(self.task.sources[:size], last.weights, self.n_best)
            saved = checkpoint.lists(last.number)[:size]
            if (first_texts(again), list(again.sizes)) != (first_texts(saved), list(saved.sizes)):
                raise checkpoint.refusal("decoder")
        for old in checkpoint.rounds[: max_rounds + 1]:
            verdict = Verdict(old.score, old.outside, old.trusted)
            self._record(old.weights, checkpoint.lists(old.number), verdict)
            self._report()
        if self.verbose:
            print(f"These rounds were resumed from {checkpoint.folder}.", file=sys.stderr)

    def _record(self, weights: Mapping[str, float], decoded: NBest, verdict: Verdict) -> None:
        if self._last_lists is not None:
            unmoved = ignores_change(self._last_lists, self.rounds[-1].weights, decoded, weights)
            self._ignores_weights = unmoved or contradicted_share(decoded, weights) > 0.9
        self._last_lists = decoded
        # The start is what the user has, so it needs no trust.
        trusted = not self.rounds or (verdict.trusted and not self._ignores_weights)
        new = self.task.absorb(decoded, weights) if trusted else 0
        if new:
            self._proposal = None
        step = self._step if self.rounds else 0.0
        figures = verdict.score, verdict.outside, trusted, step, new, self.task.pool_size
        self.rounds.append(Round(len(self.rounds), weights, *figures))
        if self._from_log and self.best is not self.rounds[-1]:
            self._step /= 2

    def _report(self) -> None:
        if self.verbose:
            if len(self.rounds) == 1:
                print(table_header(self.task.measure), file=sys.stderr)
            print(table_row(self.rounds[-1], self.task.measure), file=sys.stderr)


def _check_names(decoded: NBest, weights: Mapping[str, float]) -> None:
    """Catch misspelt weights. A feature with no weight counts as 0."""
    if weights.keys().isdisjoint(decoded.feature_names):
        raise InputError(
            f"The weights ({some_of(weights)}) name none of the decoder's features "
            f"({some_of(decoded.feature_names)})."
        )
    unweighted = [name for name in decoded.feature_names if name not in weights]
    unused = sorted(set(weights).difference(decoded.feature_names))
    if unweighted and unused and not sparse.issparse(storage(decoded)[0].features):
        raise InputError(
            f"These features have no weight: {some_of(unweighted)}. These weights match no "
            f"feature: {some_of(unused)}. Correct the names in the starting weights (--init), or "
            "give each feature a weight."
        )
