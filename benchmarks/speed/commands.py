"""Whole commands beside their peers, from the start of the process to its end."""

import lzma
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import vowpal
from benchmarks.measure import Cost, command
from benchmarks.speed.bench import SKCFL, Bench, Row, Run, one_after_another
from benchmarks.tuning import read_captions, score_of
from skcfl import read_log, read_nbest, read_weights, write_nbest
from skcfl.metrics import corpus_score

N_COPIES = 10


def learn(bench: Bench) -> Iterator[Row]:
    folder, scratch = bench.data / "captions-en-de", bench.scratch
    nbest, feedback = scratch / "train.nbest", folder / "train.feedback.csv"
    nbest.write_bytes(lzma.decompress((folder / "train.nbest.xz").read_bytes()))
    logs, test = read_log(feedback, read_nbest(nbest)), read_captions(bench.data, "test")
    ours = _warm(bench, "learn", nbest, feedback, "-o", "learned.json")
    bleu = score_of(read_weights(scratch / "learned.json"), test)

    # Vowpal Wabbit gets standardised features and centred costs for nothing.
    examples, questions, model = (scratch / name for name in ("train.vw", "test.vw", "model.vw"))
    vowpal.write_examples(examples, vowpal.standardised(logs, logs), baseline=logs.reward.mean())
    vowpal.write_examples(questions, vowpal.standardised(test, logs))
    theirs = command(vowpal.training_command(examples, model, ["--cb_type", "dr"]), scratch)
    their_bleu = corpus_score(test, vowpal.predict(model, questions))
    result = f"Test BLEU {bleu:.2f} against {their_bleu:.2f}; logger {corpus_score(test):.2f}"
    job = f"`skcfl learn`, {len(logs):,} lists of captions"
    peer = "One pass of `vw --cb_adf --cb_type dr`"
    yield Row(job, peer, ours, theirs, result)

    _repeat(nbest, len(logs), b" ")
    _repeat(
        feedback := Path(shutil.copyfile(feedback, scratch / "ratings.csv")),
        len(logs),
        b",",
        n_headers=1,
    )
    examples.write_bytes(examples.read_bytes() * N_COPIES)
    ours = command([*SKCFL, "learn", nbest, feedback, "-o", "more.json"], scratch)
    theirs = command(vowpal.training_command(examples, model, ["--cb_type", "dr"]), scratch)
    bleu = score_of(read_weights(scratch / "more.json"), test)
    job = f"`skcfl learn`, {N_COPIES} copies of these lists"
    yield Row(job, peer, ours, theirs, f"Test BLEU {bleu:.2f}")


def _repeat(path: Path, n_lists: int, separator: bytes, n_headers: int = 0) -> None:
    """Each copy gets new ids, which stand first in a line."""
    lines = path.read_bytes().splitlines(keepends=True)
    parts = [line.split(separator, 1) for line in lines[n_headers:]]
    with path.open("ab") as file:
        for shift in range(n_lists, N_COPIES * n_lists, n_lists):
            file.writelines(b"%d%b%b" % (int(at) + shift, separator, rest) for at, rest in parts)


def tune(bench: Bench) -> Iterator[Row]:
    run, moses = Run.under(bench.data), bench.moses
    options = "--ref", run.references, "--tokenize", "none", "--init", run.start
    ours = _warm(bench, "tune", run.nbest, *options, "-o", "tuned.json")
    theirs = one_after_another(moses.extraction, moses.mert) if moses else None
    result = run.scores(read_weights(bench.scratch / "tuned.json"), theirs)
    yield Row(
        "`skcfl tune`, 999 lists of 100", "Moses `extractor` and `mert`", ours, theirs, result
    )


def demo(bench: Bench) -> Iterator[Row]:
    env = {"NUMBA_CACHE_DIR": str(bench.scratch / "kernels")}
    first, second = (command([*SKCFL, "demo"], bench.scratch, runs=1, env=env) for _ in range(2))
    yield Row("The first `skcfl demo`, with nothing compiled", "The second", first, second)


def rerank(bench: Bench) -> Iterator[Row]:
    folder = bench.data / "captions-en-de"
    write_nbest(read_nbest(folder / "test.nbest.xz")[:100], bench.scratch / "few.nbest")
    ours = _warm(bench, "rerank", "few.nbest", "--weights", folder / "logging.weights", runs=11)
    theirs = command([sys.executable, "-c", "import numpy"], bench.scratch, runs=11)
    yield Row("`skcfl rerank`, 100 lists", '`python -c "import numpy"`', ours, theirs)


def _warm(bench: Bench, *arguments: object, runs: int = 3) -> Cost:
    command([*SKCFL, *arguments], bench.scratch, runs=1)  # compiles whatever is not cached
    return command([*SKCFL, *arguments], bench.scratch, runs=runs)
