import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from skcfl import BanditLog, DoublyControlledPolicy, InputError, NBest, TextFeatures, evaluate
from skcfl.evaluation import LogScorer, Sampler
from skcfl.linear.names import weighted
from skcfl.linear.scores import best_positions

SYSTEMS = ["mini", "gpt 4+", "Claude 3.5 Sonnet"]
LISTS = NBest(texts=[["yes", "no", "maybe"]] * 90, systems=[SYSTEMS] * 90, sources=["why"] * 90)
LOGS = BanditLog(LISTS, np.arange(90) % 3, np.arange(90) % 3, [1 / 3] * 90)


@pytest.mark.parametrize(
    ("name", "pick"),
    [
        ("text.system:Claude 3.5 Sonnet", 2),
        ("text.system:Claude%203.5%20Sonnet", 2),
        ("text.system:gpt 4+", 1),
        ("text.route_word:why+gpt 4+", 1),
        ("text.word:no", 1),
    ],
)
def test_a_name_is_taken_as_people_type_it(name, pick):
    assert set(best_positions(*weighted({name: 1}, LISTS))) == {pick}


@pytest.mark.parametrize(
    "use",
    [
        lambda weights: weighted(weights, LISTS),
        lambda weights: evaluate(weights, LOGS),
        lambda weights: evaluate({"text.system:mini": 1}, LOGS, baseline=weights),
        lambda weights: LogScorer()(weights, LOGS),
        lambda weights: Sampler(weights, epsilon=0.1).serve(LISTS[:1]),
    ],
)
def test_a_misspelt_system_is_refused_with_the_nearest_name(use):
    with pytest.raises(InputError, match=r"here are text\.system:Claude 3\.5 Sonnet"):
        use({"text.system:Claude 3.5 Sonet": 1, "text.system:mini": 0})


def test_an_absent_word_is_refused_in_a_file_but_not_in_one_request():
    with pytest.raises(InputError, match=r"nearest names here are text\.word:maybe"):
        weighted({"text.word:Maybe": 1}, LISTS)
    assert Sampler({"text.word:never": 1}, epsilon=0).sample(LISTS[:1])[0].tolist() == [0]


def test_a_fitted_router_refuses_lists_of_other_systems():
    logs = BanditLog(NBest(systems=LISTS.systems), LOGS.chosen, LOGS.reward, LOGS.propensity)
    router = make_pipeline(TextFeatures(), DoublyControlledPolicy()).fit(logs)
    with pytest.raises(InputError, match="matches nothing"):
        router.predict(NBest(systems=[["Mini", "other"]]))


@pytest.mark.filterwarnings("error")
def test_the_live_policy_matches_and_needs_no_other_column():
    lists, weights = NBest(np.ones((2, 3, 1)), live=[2, 1]), {"live:pick": 1, "text.word:a": 0}
    assert best_positions(*weighted(weights, lists)).tolist() == [2, 1]
