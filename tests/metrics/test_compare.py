import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
import sacrebleu
from pytest import approx
from sacrebleu.significance import PairedTest

from skcfl import InputError, NBest, with_references
from skcfl.metrics import compare

WORDS = list("abcdefghij")


def with_errors(counts):
    return [" ".join(["x"] * count + WORDS[count:]) for count in counts]


def test_randomisation_approaches_the_exact_test(caplog):
    first, second = np.array([3, 2, 4, 1, 0, 5, 2, 2]), np.array([1, 2, 1, 2, 0, 1, 1, 3])
    sums = [abs((first - second) @ signs) for signs in product([-1, 1], repeat=8)]
    exact = np.mean(np.array(sums) >= abs((first - second).sum()))
    caplog.set_level("INFO")
    result = compare(with_errors(first), with_errors(second), with_errors([0] * 8), metric="wer")
    assert "only 6 input" in caplog.text
    assert result.p_randomization == approx(exact, abs=0.015)
    assert (result.difference, result.verdict) == (approx(-10), "cannot tell")


def test_the_interval_is_that_of_a_paired_mean():
    random = np.random.default_rng(0)
    first = random.integers(1, 9, 400)
    second = first + random.integers(-1, 2, 400)
    result = compare(with_errors(first), with_errors(second), with_errors([0] * 400), metric="wer")
    changes = 10 * (second - first)
    margin = 1.96 * changes.std() / 20
    expected = changes.mean() - margin, changes.mean() + margin
    assert (result.low, result.high) == approx(expected, abs=0.05)
    assert result.p_bootstrap == approx(result.p_randomization, abs=0.03)


def test_bleu_randomisation_agrees_with_sacrebleu():
    first, second = map(with_errors, np.random.default_rng(3).integers(0, 9, (2, 150)))
    references = with_errors([0] * 150)
    metrics = {"BLEU": sacrebleu.BLEU()}
    _, results = PairedTest([("a", first), ("b", second)], metrics, [references], "ar", 4000)()
    expected = results["BLEU"][1].p_value
    assert compare(first, second, references).p_randomization == approx(expected, abs=0.03)


def test_equal_systems_are_seldom_told_apart():
    random, references = np.random.default_rng(0), with_errors([0] * 60)
    results = [
        compare(*map(with_errors, random.integers(0, 9, (2, 60))), references, n_resamples=199)
        for _ in range(200)
    ]
    assert 0.01 <= np.mean([result.verdict != "cannot tell" for result in results]) <= 0.09
    assert 0.01 <= np.mean([result.p_bootstrap <= 0.05 for result in results]) <= 0.11


def test_a_system_against_itself():
    result = compare(with_errors([1, 2]), with_errors([1, 2]), with_errors([0, 0]))
    assert (result.p_randomization, result.p_bootstrap, result.low, result.high) == (1, 1, 0, 0)


@pytest.mark.parametrize("metric", ["bleu", "wer"])
def test_the_verdict_follows_the_metrics_direction(metric):
    poor, good, references = (with_errors([count] * 30) for count in (4, 1, 0))
    assert compare(poor, good, references, metric=metric).verdict == "better"
    assert compare(good, poor, references, metric=metric).verdict == "worse"


def test_the_columns_of_a_shuffled_frame_are_paired_by_row():
    frame = pd.DataFrame({"text": ["a", "b", "c"]}, index=[2, 0, 1])
    assert compare(frame.text, frame.text, frame.text, metric="wer").system == 0


def test_repeats_of_an_input_are_no_new_evidence():
    texts = [with_errors(pair) for pair in np.random.default_rng(0).integers(0, 9, (40, 2))]
    lists = with_references(NBest(np.zeros((40, 2, 1)), texts=texts), with_errors([0] * 40), "wer")
    once = compare([0] * 40, [1] * 40, lists)
    repeated = compare([0] * 400, [1] * 400, lists[np.arange(400) % 40])
    assert repeated.p_randomization == once.p_randomization
    assert repeated.high == approx(once.high)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((["a"], ["a", "b"], ["a"]), {}, "baseline has 1 outputs and the system 2"),
        (([0], [1], ["a"]), {}, "To compare positions"),
        (({"id": "a"}, ["a"], ["a"]), {}, "baseline must be a sequence"),
        ((["a"], pd.DataFrame({"text": ["a"]}), ["a"]), {}, "system must be a sequence"),
        ((["a"], ["a"], ["a"]), {"n_resamples": 0}, "n_resamples"),
        ((["a"], ["a"], ["a"]), {"confidence": 95}, "confidence"),
        ((["a"], ["a"], ["a"]), {"random_state": -1}, "random_state"),
    ],
)
def test_bad_arguments(arguments, options, message):
    with pytest.raises(InputError, match=message):
        compare(*arguments, **options)


@pytest.fixture
def files(tmp_path, monkeypatch):
    poor, good, reference = with_errors([4, 1, 0])
    contents = {
        "poor.txt": f"{poor}\n" * 30,
        "good.txt": f"{good}\n" * 30,
        "split.txt": f"{good.replace('x', 'x@@ y')}\n" * 30 + "\n \n",
        "ref": f"{reference}\n" * 30,
        "poor.json": '{"lm": -1}',
        "good.json": '{"lm": 1}',
        "other.json": '{"tm": 1}',
        "nbest": "".join(
            f"{n} ||| {poor} ||| lm= 0 ||| 0\n{n} ||| {good} ||| lm= 1 ||| -1\n" for n in range(30)
        ),
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content)
    monkeypatch.chdir(tmp_path)


def test_the_command_takes_outputs_or_weights(files, skcfl_command):
    options = "--ref", "ref", "--metric", "wer", "--json"
    outputs = skcfl_command("compare", "poor.txt", "good.txt", *options)
    weights = skcfl_command("compare", "poor.json", "good.json", "--nbest", "nbest", *options)
    assert outputs.stdout == weights.stdout
    assert json.loads(outputs.stdout)["difference"] == approx(-30)
    assert "better" in skcfl_command("compare", "poor.txt", "good.txt", "--ref", "ref").stdout


def test_the_command_joins_subwords_and_ignores_surplus_blank_lines(files, skcfl_command):
    arguments = "compare", "good.txt", "split.txt", "--ref", "ref", "--json"
    assert "--strip-subwords" in skcfl_command(*arguments).stderr
    result = json.loads(skcfl_command(*arguments, "--strip-subwords").stdout)
    assert (result["n_sentences"], result["n_changed"]) == (30, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("poor.json good.json", "poor.json has 1 lines, but there are references for 30"),
        ("poor.json other.json --nbest nbest", "other.json: The policy matches nothing"),
        ("- -", "Only one input"),
        ("poor.txt absent.txt", "absent.txt"),
        ("poor.txt good.txt --skip-unmatched", "need --nbest"),
    ],
)
def test_the_command_names_bad_input(files, skcfl_command, arguments, message):
    result = skcfl_command("compare", *arguments.split(), "--ref", "ref")
    assert result.exit_code == 2
    assert message in result.stderr
