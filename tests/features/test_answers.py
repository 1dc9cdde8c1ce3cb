import numpy as np
import pytest

from skcfl import NBest, TextFeatures
from skcfl.features.answers import final_answer
from skcfl.features.computed import with_named_features

# The texts of one line agree with each other, and with those of no other line.
ANSWERS = [
    ["1,000", "1000.0", "The answer is $1,000.", r"\boxed{1{,}000}", '{"answer": 1e3, "why": 2}'],
    ["$18.", "9 * 2 = 18\nShe earns $18 a day.", "So, after 2 days, she has 18 eggs.", "A: 18"],
    ["#### 7", "**Final Answer:**\n7 apples", "<answer>7</answer>", "There are 7 eggs."],
    ["-7", "Answer: x = −7", r"Hence $\boxed{-7}$ after 3 steps."],
    ["1/2", "The answer is 0.5. I hope that helps 2 of you.", r"\boxed{\dfrac{1}{2}}", ".50"],
    ["B", "(B)", "b) 12", "B. Paris", "Not A. The answer is (B) 12.", r"\boxed{\text{B}}"],
    ["C.", "The correct option is C because 2 is even.", '{"Answer": "(C)"}', "答案是C"],
    ['{"a": 1, "b": [2.0]}', 'Here:\n```json\n{"b":[2],"a":1}\n```'],
    ['{"a": 1, "b": [3]}'],
    ["Answer: Paris.", "The answer is **paris**"],
    [r"\boxed{\sqrt{2}}", r"So it is \boxed{ \sqrt{2} }."],
    [r"\boxed{2}"],
    [r"\boxed{2x}"],
]


def test_equal_answers_agree_and_others_do_not():
    found = [{final_answer(text) for text in texts} for texts in ANSWERS]
    assert [each for each in found if len(each) > 1 or None in each] == []
    assert len(set().union(*found)) == len(ANSWERS)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "A man walks his dog.",
        "I agree.",
        "So far, 142 firms have joined.",
        "Is it true? 1 man reflects.",
        "In 1990, 3 of them left for Rome.",
        "The answer is not as simple as many people like to think.",
        "Steps:\n1. Boil water.\n2. Add the tea.",
        "#### 3 tips for travel\nPack light.",
        "A) Tea\nB) Coffee",
        "[citation needed]",
        r"\boxed{unclosed",
        "[" * 5000 + "]" * 5000,
    ],
    ids=lambda text: text[:20],
)
def test_prose_has_no_final_answer(text):
    assert final_answer(text) is None


def test_one_weight_is_a_majority_vote():
    texts = [["It is 3.", "Answer: 4", "So we get 4.0", "No idea.", "No idea."], ["4"]]
    lists = with_named_features(NBest(texts=texts, sources=["3", "4"]), ["text.answer:votes"])
    assert np.concatenate(list(lists)).ravel().tolist() == [0, 0.25, 0.25, 0, 0, 0]


def test_lists_of_prose_get_no_such_feature():
    lists = NBest(texts=[["It rained in 1990.", "In 1990 it rained.", "It snowed."]])
    assert "text.answer:votes" not in TextFeatures().fit_transform(lists).feature_names
