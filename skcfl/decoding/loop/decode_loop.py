"""`decode_loop`: decode, judge, merge, fit, and again."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from skcfl.data import BanditLog
from skcfl.data.log import as_log
from skcfl.data.nbest import require_complete
from skcfl.decoding.decoders.calls import checked_sources, checked_weights
from skcfl.decoding.decoders.failures import IgnoredWeightsWarning
from skcfl.decoding.decoders.runner import Runner
from skcfl.decoding.loop.checkpoint import Checkpoint, describe, digest, locked
from skcfl.decoding.loop.fitting import Proposer, check_learner
from skcfl.decoding.loop.from_log import LogTask
from skcfl.decoding.loop.from_references import ReferenceTask
from skcfl.decoding.loop.result import EXPLANATIONS, LoopResult
from skcfl.decoding.loop.rounds import Loop
from skcfl.exceptions import InputError, NoImprovementWarning, warn
from skcfl.hookspecs import Decoder
from skcfl.linear.start import newest_sample, starting_weights, unmade_choices
from skcfl.parameters import check_count


def decode_loop(
    learner: Any,
    decoder: str | Decoder,
    data: Sequence[str] | BanditLog,
    *,
    references: Sequence[str | Sequence[str]] | None = None,
    weights: Mapping[str, float] | None = None,
    metric: Any = "bleu",
    trust_references: bool = False,
    reward_model: Any = "auto",
    decoder_options: Mapping[str, Any] | None = None,
    n_best: int = 100,
    max_rounds: int = 10,
    checkpoint: str | os.PathLike[str] | None = None,
    timeout: float | None = 3600,
    chunk_size: int = 100,
    random_state: int = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> LoopResult:
    """Tune a decoder's weights, decoding again as they move.

    Every set of weights is judged on what the decoder produces with it, and the best are returned.
    If those are the start, a `NoImprovementWarning` says so.

    Parameters
    ----------
    learner : estimator or pipeline
        A tuner for references, or a linear learner for a log. Each round fits a clone.
    decoder : str or Decoder
        The name of an installed decoder, or an object with ``decode(sources, weights, n_best)``.
    data : sequence of str, or BanditLog
        The sources that go with ``references``, or a log whose lists hold sources and text.
    references : sequence, optional
        One entry for each source: a string, or several.
    weights : mapping of str to float, optional
        Where to start. By default the learner's ``coef_init``; failing that, with a log, the
        weights recovered from its lists.
    metric : str or Metric, default="bleu"
        The judge, with references.
    trust_references : bool, default=False
        Go on even if the candidates score as well against other lists' references.
    reward_model : str, regressor, classifier or ListRewardModel, default="auto"
        The judge's model, with a log. The learner keeps its own.
    decoder_options : mapping, optional
        Keyword arguments for a decoder that is given by name.
    n_best : int, default=100
        Candidates to ask for in each round.
    max_rounds : int, default=10
        The most rounds after round 0, which decodes with the start.
    checkpoint : path, optional
        A folder in which each round is saved. The same call resumes from it.
    timeout : float or None, default=3600
        Seconds allowed for one chunk. The decoder runs in child processes, so that a crash or a
        hang ends in an error. With None it runs unwatched in joblib's workers, which for one job
        means in this process.
    chunk_size : int, default=100
        Sources in each call of the decoder.
    random_state : int, default=0
        Seeds the judge, and the learner if it has no seed.
    n_jobs : int, optional
        Chunks to decode at once. The result does not depend on it.
    verbose : int, default=0
        If positive, print each round to standard error.

    Returns
    -------
    LoopResult

    Raises
    ------
    DecoderError
        If the decoder crashes, hangs or returns unusable lists. One that ignores its weights ends
        the loop with a warning and that ``stop_reason``.

    Examples
    --------
    >>> from skcfl import MERTLineSearch, NBest
    >>> class Echo:
    ...     def decode(self, sources, weights, n_best):
    ...         rows = sorted([[0], [1]], key=lambda row: -row[0] * weights["upper"])
    ...         texts = [[text.upper() if up else text for [up] in rows] for text in sources]
    ...         return NBest([rows] * len(sources), texts=texts, feature_names=["upper"])
    >>> lines = ["a cat sat on the mat"]
    >>> result = decode_loop(
    ...     MERTLineSearch(), Echo(), lines, references=lines, weights={"upper": 1}, timeout=None
    ... )
    >>> result.weights, round(result.score), result.stop_reason
    ({'upper': -1.0}, 100, 'no_new_candidates')
    """
    check_count("n_best", n_best, 1)
    check_count("chunk_size", chunk_size, 1)
    check_count("max_rounds", max_rounds, 0)
    check_count("random_state", random_state, 0)
    proposer = Proposer(learner, random_state)
    runner = Runner(
        decoder,
        decoder_options,
        timeout=timeout,
        chunk_size=chunk_size,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    given = getattr(learner, "coef_init", None) if weights is None else weights
    task: ReferenceTask | LogTask
    if isinstance(data, BanditLog) == (references is not None):
        raise InputError("Pass either sources and their references, or a BanditLog.")
    check_learner(learner, is_log=isinstance(data, BanditLog))
    if isinstance(data, BanditLog):
        start = _logger_weights(as_log(data), given)
        task = LogTask(data, reward_model, random_state, n_jobs)
    else:
        start = checked_weights(given)
        task = ReferenceTask(checked_sources(data), references, metric, trust_references)
    loop = Loop(task, proposer, runner, start, int(n_best), verbose)
    with runner, ExitStack() as stack:
        if checkpoint is not None:
            job = {
                **task.identity(),
                "learner": describe(proposer.learner),
                "starting weights": None if given is None else digest(sorted(start.items())),
                "n_best": int(n_best),
                "seed": int(random_state),
            }
            stack.enter_context(locked(Path(checkpoint)))
            loop.checkpoint = Checkpoint(checkpoint, job, digest(describe(runner.decoder)))
        reason = loop.run(max_rounds)
    result = LoopResult(tuple(loop.rounds), loop.best.number, reason, task.measure)
    if reason == "decoder_ignores_weights":
        problem = "ignores its weights: they do not decide which candidate it puts first"
        warn(str(runner.error(problem)), IgnoredWeightsWarning)
    elif result.best_round == 0 and max_rounds:
        objection = proposer.objection and f" The learner said: {proposer.objection}"
        warn(
            f"No round beat the starting weights on the decoder's output, so they are kept. The "
            f"loop stopped because {EXPLANATIONS[reason]}.{objection}",
            NoImprovementWarning,
        )
    return result


def _logger_weights(logs: BanditLog, given: Any) -> dict[str, float]:
    require_complete(logs)
    named = checked_weights(given) if hasattr(given, "keys") else {}
    vector = starting_weights(logs, given)
    if given is None and unmade_choices(newest_sample(logs), vector) is not None:
        raise InputError(
            "No weights were found that pick what the log's system picked, so no round could be "
            "compared with it. Pass the weights that the decoder ran with as weights (--init)."
        )
    return {**named, **dict(zip(logs.feature_names, vector.tolist(), strict=True))}
