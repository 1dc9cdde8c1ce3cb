import subprocess
import sys
from functools import partial

import joblib
import pytest
import sacrebleu
from skcfl_hypergraph import HypergraphDecoder, make_lattices

from skcfl import DoublyControlledPolicy, MERTLineSearch, MIRATuner, PROTuner, with_references
from skcfl.datasets import simulate_log
from skcfl.decoding import check_decoder, decode_loop

DECODER = HypergraphDecoder()
TEST_SOURCES, TEST_REFERENCES, START = make_lattices(100, random_state=99)


def held_out_bleu(weights):
    if hasattr(weights, "coef_"):
        weights = dict(zip(weights.feature_names_in_, weights.coef_, strict=True))
    outputs = [texts[0] for texts in DECODER.decode(TEST_SOURCES, weights, 1).texts]
    return sacrebleu.corpus_bleu(outputs, [TEST_REFERENCES]).score


@pytest.mark.filterwarnings("ignore:These features are constant")
@pytest.mark.parametrize(
    "tuner",
    [MERTLineSearch, partial(PROTuner, interpolation=0.1), MIRATuner],
    ids=["mert", "pro", "mira"],
)
def test_the_loop_beats_fixed_lists_with_references(tuner):
    sources, references, _ = make_lattices(40)
    first_lists = with_references(DECODER.decode(sources, START, 20), references)
    fixed = tuner(coef_init=START, random_state=0).fit(first_lists)
    job = {"references": references, "weights": START, "n_best": 20, "max_rounds": 4}
    result = decode_loop(tuner(), DECODER, sources, timeout=None, **job)
    assert held_out_bleu(result.weights) > max(held_out_bleu(START), held_out_bleu(fixed)) + 2


def test_the_loop_beats_fixed_lists_with_a_deterministic_log():
    sources, references, _ = make_lattices(400)
    logs = simulate_log(with_references(DECODER.decode(sources, START, 20), references))
    fixed = DoublyControlledPolicy(coef_init=START, random_state=0).fit(logs)
    job = {"weights": START, "n_best": 20, "timeout": None}
    result = decode_loop(DoublyControlledPolicy(), DECODER, logs, **job)
    assert held_out_bleu(result.weights) > max(held_out_bleu(START), held_out_bleu(fixed)) + 2


def test_the_real_forests_are_tuned(real_forests, cdec_weights):
    files = [(real_forests / f"c2e.txt.{n}").read_text().splitlines() for n in range(4)]
    decoder, references = HypergraphDecoder(real_forests), list(zip(*files, strict=True))
    result = decode_loop(
        MERTLineSearch(),
        decoder,
        ["0", "1"],
        references=references,
        weights=cdec_weights,
        max_rounds=3,
    )
    outputs = [texts[0] for texts in decoder.decode(["0", "1"], result.weights, 1).texts]
    assert sacrebleu.corpus_bleu(outputs, files, force=True).score == pytest.approx(result.score)
    assert result.score > result.rounds[0].score + 5


def test_it_conforms_by_name():
    assert check_decoder("hypergraph", TEST_SOURCES[:3], START) is None


@pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
def test_it_works_by_name_in_joblib_workers():
    job = {"references": TEST_REFERENCES[:20], "weights": START, "max_rounds": 1, "timeout": None}
    job["n_best"] = 10
    alone = decode_loop(PROTuner(), DECODER, TEST_SOURCES[:20], **job)
    with joblib.parallel_config("loky"):
        spread = decode_loop(
            PROTuner(), "hypergraph", TEST_SOURCES[:20], chunk_size=7, n_jobs=2, **job
        )
    assert spread == alone


def test_the_command_line_lists_it():
    command = [sys.executable, "-m", "skcfl", "plugins"]
    assert "skcfl-hypergraph" in subprocess.run(command, capture_output=True, text=True).stdout
