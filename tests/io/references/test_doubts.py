"""References that would be joined or scored wrongly are read right, or named."""

import json

import pytest

from skcfl import InputError, SkcflWarning, read_nbest
from skcfl.metrics import corpus_score

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")

FOUR = [
    "the cat sat on the mat",
    "a dog ran, and then slept",
    'we say "good morning" to them',
    "rain fell over the quiet town",
]


@pytest.fixture
def score(tmp_path):
    def score(references, lists=None, **options):
        lists = lists or [f"{at} ||| {text} ||| f= 1" for at, text in enumerate(FOUR)]
        for name, lines in (("lists", lists), ("refs", references)):
            (tmp_path / name).write_text("\n".join(lines) + "\n")
        found = read_nbest(tmp_path / "lists", references=tmp_path / "refs", **options)
        return round(corpus_score(found), 2)

    return score


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


@pytest.mark.parametrize(
    ("header", "line"),
    [
        (None, lambda at, text: f"{at},{text}"),
        (None, lambda at, text: f"{at};{quoted(text)}"),
        (None, lambda at, text: f"{at}: {text}"),
        ("id,reference", lambda at, text: f"{at},{quoted(text)}"),
        ("Source\tID\tRef 1\tRef 2", lambda at, text: f"quelle\t{at}\tother words\t{text}"),
        ("id,text,edit", lambda at, text: f"{at},what was shown,{quoted(text)}"),
        (None, lambda at, text: json.dumps({"id": at, "references": ["other words", text]})),
    ],
)
def test_ids_are_joined_by_and_never_scored(score, header, line):
    lines = [line(at, FOUR[at]) for at in (2, 0, 3, 1)]
    assert score([header, *lines] if header else lines) == 100


def test_a_blank_edit_is_no_reference(score):
    with pytest.warns(SkcflWarning, match="3 list.s. have no reference"):
        assert score(["id,edit", "1,", f"3,{FOUR[3]}"], skip_unmatched=True) == 100


def test_a_header_is_named_and_no_shift_is_advised(noted, score):
    with noted("'reference', is taken for a header"):
        assert score(["reference", *FOUR], skip_unmatched=True) == 100
    with pytest.raises(InputError, match="'German', is a header") as caught:
        score(["German", *FOUR])
    assert "skip" not in str(caught.value)


def test_tabs_separate_a_varying_number_of_references(noted, score):
    lines = [f"x y\t{FOUR[0]}", FOUR[1], f"{FOUR[2]}\tx\ty", FOUR[3]]
    with noted("separate references"):
        assert score(lines) == 100


def test_blank_lines_between_references_are_named(score):
    with pytest.raises(InputError, match="blank lines count too"):
        score([line for text in FOUR for line in (text, "")])
