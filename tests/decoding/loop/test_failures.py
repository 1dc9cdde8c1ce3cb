import json
import threading
import time
import warnings
from contextlib import suppress

import pytest

from skcfl import SkcflWarning
from skcfl.decoding import DecoderError, decode_loop
from tests.decoding.learners import Scripted
from tests.decoding.toys import START, Faulty, Toy, corpus, has_ended

SOURCES, REFERENCES = corpus(10)


def run(decoder, **options):
    learner = Scripted({"tm": 1.0, "lex": 1.0})
    return decode_loop(
        learner, decoder, SOURCES, references=REFERENCES, weights=START, n_best=10, **options
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", "failed: RuntimeError: out of phrases"),
        ("segfault", "crashed: its process was killed by signal 11"),
        ("drop", "returned 9 lists for 10 sources"),
    ],
)
def test_a_failure_names_the_decoder_shows_its_output_and_loses_no_round(tmp_path, fault, message):
    with pytest.raises(
        DecoderError, match=f"(?s)Round 1 .*decoder Faulty {message}.*about to {fault}"
    ):
        run(Faulty(fault), checkpoint=tmp_path)
    assert json.loads((tmp_path / "best-weights.json").read_text()) == START
    assert run(Toy(), checkpoint=tmp_path, timeout=None) == run(Toy(), timeout=None)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("mismatch", "failed: list 0 is empty"),
        ("omit text", "returned lists without text"),
        ("return nothing", "returned NoneType"),
    ],
)
def test_unusable_lists_name_the_decoder(fault, message):
    with pytest.raises(DecoderError, match=f"The decoder Faulty {message}"):
        run(Faulty(fault), timeout=None)


def test_a_plugin_that_hangs_is_killed(tmp_path):
    decoder = Faulty("hang", str(tmp_path / "pid"))
    with pytest.raises(DecoderError, match=r"(?s)Faulty gave no answer .* of 1 s.*about to hang"):
        run(decoder, timeout=1)
    assert has_ended(int((tmp_path / "pid").read_text()))


def test_a_decoder_that_catches_exits_starts_no_program_after_its_time_is_up(tmp_path):
    marker = tmp_path / "went on"

    class Catching(Toy):
        def decode(self, *arguments):
            with suppress(Exception, SystemExit):  # as the registry does while it loads plugins
                time.sleep(60)
            marker.touch()

    with pytest.raises(DecoderError, match="gave no answer"):
        run(Catching(), timeout=1)
    assert not marker.exists()


def test_an_unwatched_plugin_that_kills_its_worker_is_named():
    with pytest.raises(DecoderError, match="Faulty crashed, and took its worker process down"):
        run(Faulty("exit"), timeout=None, n_jobs=2, chunk_size=5)


def test_a_decoder_that_ignores_its_weights_stops_the_loop(tmp_path):
    pattern = "(?s)Faulty ignores its weights: they do not decide.*about to ignore"
    with pytest.warns(SkcflWarning, match=pattern):
        result = run(Faulty("ignore", str(tmp_path / "pid")))
    assert (result.stop_reason, result.weights) == ("decoder_ignores_weights", START)
    assert has_ended(int((tmp_path / "pid").read_text()))


def test_an_unprinted_score_is_noted_and_no_reason_to_stop(caplog):
    class Biased(Toy):
        def decode(self, sources, weights, n_best):
            return super().decode(sources, weights | {"lm": weights["lm"] + 0.2}, n_best)

    caplog.set_level("INFO")
    result = run(Biased(), timeout=None)
    assert caplog.text.count("Biased does not put the highest weighted sum first in") == 1
    assert result.best_round == 1


def test_a_warning_in_the_decoders_process_reaches_the_user_once():
    class Worried(Toy):
        def decode(self, sources, weights, n_best):
            warnings.warn(f"scratch/{sources[0]}: a source was cut.", SkcflWarning, stacklevel=1)
            return super().decode(sources, weights, n_best)

    with pytest.warns(SkcflWarning) as caught:
        run(Worried(), chunk_size=5)
    expected = "The decoder Worried warns: scratch/s0: a source was cut."
    assert [str(each.message) for each in caught] == [expected]


def test_a_decoder_that_cannot_be_pickled_is_named():
    decoder = Toy()
    decoder.lock = threading.Lock()
    with pytest.raises(DecoderError, match="Toy cannot be pickled"):
        run(decoder)
