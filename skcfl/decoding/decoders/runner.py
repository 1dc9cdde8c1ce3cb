"""Decode many sources in fixed chunks, through joblib."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Self
from uuid import uuid4

import joblib
import numpy as np
from tqdm import tqdm

from skcfl.data.nbest import NBest, flat_pool, view_of
from skcfl.decoding.decoders.calls import Answer, Named, attempt, build, call
from skcfl.decoding.decoders.child_process import end_run, watched_call
from skcfl.decoding.decoders.columns import merged
from skcfl.decoding.decoders.command import CommandDecoder, program_name
from skcfl.decoding.decoders.failures import DecoderError, Fault, check_timeout
from skcfl.exceptions import InputError, warn
from skcfl.hookspecs import Decoder


class Runner:
    """A decoder and the way to run it. Leaving its context stops the processes that it started."""

    def __init__(
        self,
        decoder: str | Decoder,
        options: Mapping[str, Any] | None,
        *,
        timeout: float | None,
        chunk_size: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        if options and not isinstance(decoder, str):
            raise InputError("decoder_options go with a decoder's name, not with an object.")
        check_timeout(timeout)
        if n_jobs is not None and not (isinstance(n_jobs, int | np.integer) and n_jobs):
            raise InputError(f"n_jobs must be None, a count, or -1 for all cores, not {n_jobs!r}.")
        self._recipe = Named(decoder, dict(options or {})) if isinstance(decoder, str) else decoder
        self.name = decoder if isinstance(decoder, str) else type(decoder).__name__
        self.decoder = self._build()
        if isinstance(self.decoder, CommandDecoder):
            self.name = program_name(self.decoder)
        self.chunk_size, self.error_output = chunk_size, ""
        self._timeout = None if timeout is None else float(timeout)
        self._n_jobs, self._verbose = n_jobs, verbose
        self._run = uuid4().hex
        self._heard: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        end_run(self._run)

    def error(self, problem: str, output: str | None = None) -> DecoderError:
        return Fault(problem, self.error_output if output is None else output).of(self.name)

    def decode(self, sources: Sequence[str], weights: Mapping[str, float], n_best: int) -> NBest:
        """One list for each source, with the ids 0 to n - 1."""
        starts = range(0, len(sources), self.chunk_size)
        task = joblib.delayed(partial(_decode_chunk, self._caller()))
        tasks = (task(at, sources[at : at + self.chunk_size], weights, n_best) for at in starts)
        # A watched decoder has a process of its own, so a thread is enough to wait for it.
        prefer = "processes" if self._timeout is None else "threads"
        parallel = joblib.Parallel(self._n_jobs, prefer=prefer, return_as="generator")
        hidden = None if self._verbose else True
        try:
            answers = list(tqdm(parallel(tasks), "Decoding", len(starts), False, disable=hidden))
        except Fault as fault:
            raise fault.of(self.name) from fault
        except BrokenExecutor as error:
            raise self.error("crashed, and took its worker process down", str(error)) from error
        self.error_output = next((each.output for each in reversed(answers) if each.output), "")
        for answer in answers:
            for origin, message in answer.warnings:
                if origin not in self._heard:
                    warn(f"The decoder {self.name} warns: {message}")
            self._heard.update(origin for origin, _ in answer.warnings)
        return merged([each.lists for each in answers])

    def packed(self) -> bytes:
        try:
            # The wrapper lets classes from a script or a notebook travel.
            return pickle.dumps(joblib.wrap_non_picklable_objects(self._recipe, keep_wrapper=False))
        except Exception as error:
            raise DecoderError(
                f"The decoder {self.name} cannot be pickled ({error}). A decoder holds only its "
                "configuration, and loads its models inside decode."
            ) from error

    def _build(self) -> Decoder:
        try:
            decoder = build(self._recipe)
        except InputError:
            raise
        except Exception as error:
            raise DecoderError(f"The decoder {self.name} cannot be made: {error}") from error
        if isinstance(decoder, type) or not isinstance(decoder, Decoder):
            raise DecoderError(
                f"The decoder {self.name} must be a name, or an object with the method "
                f"decode(sources, weights, n_best), but is {decoder!r}."
            )
        return decoder

    def _caller(self) -> Callable[..., Answer]:
        if self._timeout is None:
            return partial(_direct_call, self._recipe)
        workers = joblib.effective_n_jobs(self._n_jobs)
        threads = max(1, joblib.cpu_count() // workers) if workers > 1 else None
        return partial(
            watched_call, self._run, self.packed(), timeout=self._timeout, threads=threads
        )


def _direct_call(recipe: Named | Decoder, *arguments: Any) -> Answer:
    return Answer(call(attempt("could not be loaded", build, recipe), *arguments))


def _decode_chunk(
    caller: Callable[..., Answer],
    start: int,
    sources: Sequence[str],
    weights: Mapping[str, float],
    n_best: int,
) -> Answer:
    ids = np.arange(start, start + len(sources))
    try:
        answer = caller(sources, weights, n_best)
    except Fault as fault:
        place = f"(in the chunk of sources {ids[0] + 1} to {ids[-1] + 1})"
        raise Fault(f"{fault.problem.rstrip('.')} {place}", fault.output) from fault.__cause__
    pool = replace(flat_pool(answer.lists), ids=ids, sources=None, statistics=None, metric=None)
    return answer._replace(lists=view_of(pool))
