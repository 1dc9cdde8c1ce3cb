from pathlib import Path

import pytest

from skcfl import read_weights
from skcfl.metrics import corpus_score, oracle_positions


def prepare():
    Path("dev.ref").rename("dev.text")  # for the opening command


def check(page):
    tuned = read_weights("tuned.json")
    assert tuned["am"] == 1
    assert read_weights("shipped.json") == pytest.approx(tuned)

    test = page.test
    before = corpus_score(test, page.picks(test, "current.json"))
    assert corpus_score(test, oracle_positions(test)) < page.wer < before - 1
    assert page.tuner.score(test) == -page.wer
    lines = zip(test.ids, test.texts_at(page.tuner.predict(test)), strict=True)
    assert Path("test.hyp").read_text().splitlines() == list(map("\t".join, lines))
