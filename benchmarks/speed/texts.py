"""Learning from long answers and serving them, beside scikit-learn's hashing of the same texts."""

import json
import lzma
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import Cost, command, in_turns, isolated, timed
from benchmarks.speed.bench import SKCFL, Bench, Row
from skcfl import NBest, read_weights
from skcfl.evaluation import Sampler

N_ANSWERS, N_LOGGED, N_SERVED = 4, 10_000, 300
PEER = "`HashingVectorizer(ngram_range=(1, 2))` on the answers"


def rows(bench: Bench) -> Iterator[Row]:
    log, weights = bench.scratch / "requests.jsonl", bench.scratch / "texts.json"
    write_requests(bench.data, log, N_LOGGED)
    ours = command([*SKCFL, "learn", log, "-o", weights, "--jobs", 1], bench.scratch)
    theirs, (serving, hashing) = isolated(_time_in_process, log, weights)[0]
    size = log.stat().st_size
    result = (
        f"Peak memory {ours.peak_bytes / size:.1f}× the file of {size / 1e6:.0f} MB; "
        f"{len(read_weights(weights)):,} weights"
    )
    yield Row(f"`skcfl learn`, {N_LOGGED:,} requests of four answers", PEER, ours, theirs, result)
    yield Row(f"`Sampler`, {N_SERVED} such requests, one at a time", PEER, serving, hashing)


def write_requests(data: Path, path: Path, count: int) -> None:
    """A simulated log: each request draws four of a prompt's answers, and shows one at random.

    The set has 805 prompts, so they recur. The thumb is drawn from the answer's score.
    """
    with lzma.open(data / "answers" / "instructions.jsonl.xz", "rt", encoding="utf-8") as lines:
        prompts = [list(each) for _, each in groupby(map(json.loads, lines), lambda row: row["id"])]
    random = np.random.default_rng(0)
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            answers = prompts[number % len(prompts)]
            answers = [answers[at] for at in random.permutation(len(answers))[:N_ANSWERS]]
            shown = int(random.integers(N_ANSWERS))
            request = {
                "id": number,
                "user": f"u{number}",
                "source": answers[0]["source"],
                "candidates": [
                    {"system": each["system"], "text": each["text"]} for each in answers
                ],
                "chosen": shown,
                "propensity": 1 / N_ANSWERS,
                "reward": int(random.random() < answers[shown]["score"]),
            }
            file.write(json.dumps(request, ensure_ascii=False) + "\n")


def _time_in_process(log: Path, weights: Path) -> tuple[Cost, list[Cost]]:
    from sklearn.feature_extraction.text import HashingVectorizer

    with log.open(encoding="utf-8") as lines:
        requests = list(map(json.loads, lines))
    hashing = HashingVectorizer(ngram_range=(1, 2))
    whole = timed(lambda: hashing.transform(t for each in requests for t in _of(each, "text")))
    sampler = Sampler(read_weights(weights), epsilon=0.1, random_state=0)

    def serve(request: dict[str, Any]) -> Any:
        texts, systems = _of(request, "text"), _of(request, "system")
        return sampler.serve(NBest(texts=[texts], systems=[systems], sources=[request["source"]]))

    costs = in_turns(
        lambda: [serve(request) for request in requests[:N_SERVED]],
        lambda: [hashing.transform(_of(request, "text")) for request in requests[:N_SERVED]],
    )
    return replace(whole, result=None), [replace(cost, result=None) for cost in costs]


def _of(request: dict[str, Any], key: str) -> list[str]:
    return [candidate[key] for candidate in request["candidates"]]
