"""The logger, its logs, and one run of the decode loop for each learner."""

import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from skcfl_thot import ThotDecoder

from benchmarks.thot.corpus import read_tokenised
from benchmarks.thot.learners import Run
from skcfl import BanditLog, MERTLineSearch, NBest, NoImprovementWarning, with_references
from skcfl.datasets import simulate_log
from skcfl.decoding import decode_loop
from skcfl.io.files.atomic import atomic_write

N_BEST = 100
NEWS_SIZE, NEWS_ROUNDS = 400, 10
TUNING_SIZE, TUNING_ROUNDS = 500, 5
LOG_SIZE, LOG_ROUNDS = 1500, 2
ALPHA = 5
CHUNK_SIZE = 100

Pairs = tuple[list[str], list[str]]


@dataclass
class CachedDecoder:
    """Decodes a chunk once for each set of weights, so that runs share work and can resume."""

    decoder: ThotDecoder
    folder: Path

    def decode(self, sources: Sequence[str], weights: Mapping[str, float], n_best: int) -> NBest:
        remembered = joblib.Memory(self.folder, verbose=0).cache(_decode, ignore=["decoder"])
        settings = Path(self.decoder.model).read_text(encoding="utf-8")
        job = json.dumps([settings, list(sources), sorted(weights.items()), n_best])
        return remembered(self.decoder, job)


def _decode(decoder: ThotDecoder, job: str) -> NBest:
    _, sources, weights, n_best = json.loads(job)
    return decoder.decode(sources, dict(weights), n_best)


class Experiment:
    def __init__(self, captions: Path, model: Path, work: Path) -> None:
        self._captions, self._work = captions, work
        self.decoder = CachedDecoder(ThotDecoder(model), work / "decodes")

    def pairs(self, split: str) -> Pairs:
        sources = read_tokenised(self._captions / f"{split}.src")
        return sources, read_tokenised(self._captions / f"{split}.ref")

    def training_pairs(self, seed: int, size: int) -> Pairs:
        """Each seed has training captions of its own, with no source twice."""
        distinct = list(dict(zip(*self.pairs("train"), strict=True)).items())
        block = distinct[seed * size : (seed + 1) * size]
        return [source for source, _ in block], [reference for _, reference in block]

    def lists(self, pairs: Pairs, weights: Mapping[str, float], n_best: int = N_BEST) -> NBest:
        sources, references = pairs
        chunks = [
            self.decoder.decode(sources[start : start + CHUNK_SIZE], weights, n_best)
            for start in range(0, len(sources), CHUNK_SIZE)
        ]
        lists = NBest(
            [rows for chunk in chunks for rows in chunk],
            texts=[texts for chunk in chunks for texts in chunk.texts or []],
            sources=sources,
            feature_names=chunks[0].feature_names,
        )
        return with_references(lists, references)

    @cached_property
    def logger(self) -> dict[str, float]:
        sources, references = (side[:NEWS_SIZE] for side in self.pairs("news"))
        options = {"weights": self.decoder.decoder.default_weights, "max_rounds": NEWS_ROUNDS}
        return self.saved(
            "logger",
            lambda: self._loop(MERTLineSearch(), sources, references=references, **options),
        )["weights"]

    def log(self, seed: int, stochastic: bool) -> BanditLog:
        lists = self.lists(self.training_pairs(seed, LOG_SIZE), self.logger)
        alpha = ALPHA / np.abs(list(self.logger.values())).sum() if stochastic else None
        return simulate_log(lists, self.logger, alpha=alpha, random_state=seed)

    def adapt(self, run: Run) -> dict[str, Any]:
        loop = partial(self._loop, run.learner(), weights=self.logger, random_state=run.seed)
        if run.feedback == "references":
            sources, references = self.training_pairs(run.seed, TUNING_SIZE)
            return loop(sources, references=references, max_rounds=TUNING_ROUNDS)
        logs = self.log(run.seed, run.feedback == "stochastic log")
        judge = run.parameters.get("reward_model", "auto")
        return loop(logs, reward_model=judge, max_rounds=LOG_ROUNDS)

    def path_of(self, name: str) -> Path:
        return self._work / "runs" / f"{name}.json"

    def saved(self, name: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        path = self.path_of(name)
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            result = json.dumps(compute(), indent=1)
            with atomic_write(path) as stream:
                stream.write(result.encode())
        return json.loads(path.read_bytes())

    def _loop(self, learner: Any, data: Any, **options: Any) -> dict[str, Any]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NoImprovementWarning)  # the table shows it
            # With no time limit the decoder runs in this process, and all runs share one model.
            result = decode_loop(
                learner,
                self.decoder,
                data,
                n_best=N_BEST,
                chunk_size=CHUNK_SIZE,
                timeout=None,
                verbose=1,
                **options,
            )
        return asdict(result) | {"weights": result.weights}
