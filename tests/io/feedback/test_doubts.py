"""Ratings and propensities that cannot be right are read right, or named."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from skcfl import BanditLog, InputError, NBest, SkcflWarning, read_log, read_nbest
from skcfl.log_checks import impossible_propensities

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")

IDS = np.arange(200)
LISTS = NBest(texts=[["same", "same", "other"]] * 200, systems=[["x", "y", "z"]] * 200)


def read(options=None, **columns):
    table = pd.DataFrame({"id": IDS, "chosen": IDS % 3} | columns).dropna(axis=1, how="all")
    return read_log(table, LISTS, **(options or {}))


COSTS = ["cost", "Latency (ms)", "n_errors", "editDistance", "cost_savings", "response_time"]


@pytest.mark.parametrize("name", [*COSTS, "negative_user_feedback", "thumbs_down", "not_good"])
@pytest.mark.parametrize("is_kind", [False, True])
def test_the_user_says_which_way_a_cost_is_better(name, is_kind):
    columns = {"name": name, "value": IDS % 2} if is_kind else {name: IDS % 2}
    options = {"reward": "value" if is_kind else name, "reward_range": (0, 2)}
    with pytest.raises(InputError, match=f"'{re.escape(name)}' may be a cost.*--lower-is-better"):
        read(options, **columns)
    logs = read(options | {"lower_is_better": True}, **columns)
    assert (logs.reward[:2].tolist(), logs.reward_range) == ([0, -1], (-2, 0))
    assert read(options | {"lower_is_better": False}, **columns).reward[1] == 1


@pytest.mark.parametrize(("name", "top"), [("rating", 5), ("User Rating", 10), ("csat", 7)])
def test_a_zero_that_may_mean_unrated_is_refused_until_something_settles_it(name, top):
    ratings, named = IDS % (top + 1), {"reward": name}
    with pytest.raises(InputError, match=f"may mean unrated.*--reward-range.* 0 to {top}"):
        read(named, **{name: ratings})
    assert read(named | {"reward_range": (0, top)}, **{name: ratings}).reward[0] == 0
    assert read(named, **{name: np.where(IDS == 1, np.nan, ratings)}).reward[0] == 0
    assert read(named, **{name: np.where(IDS == 1, 0.37, ratings)}).reward[0] == 0
    assert read(reward=ratings).reward[0] == 0


def test_a_kind_may_name_the_rating_itself():
    logs = read(event_type=["thumbs_down", "thumbs_up"] * 100, rating=IDS % 2)
    assert logs.reward.tolist() == [0, 1] * 100
    with pytest.raises(InputError, match="several kinds"):  # 1 is then no more than "it happened"
        read(event_type=["thumbs_down", "thumbs_up"] * 100, rating=1)


def test_two_kinds_of_score_for_one_list_are_pooled_only_on_request():
    columns = {"id": IDS // 2, "metric": ["fluency", "adequacy"] * 100, "score": IDS % 5}
    with pytest.raises(InputError, match="several kinds"):
        read(**columns)
    assert len(read({"reward_kind": ""}, **columns)) == 200


@pytest.mark.parametrize("keys", [("dataType", "stringValue"), ("data_type", "string_value")])
def test_a_categorical_score_of_langfuse_is_its_word(keys):
    columns = {"value": 0, keys[0]: "CATEGORICAL", keys[1]: ["down", "up"] * 100}
    assert read({"reward": "value"}, **columns).reward[:2].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "cells", "scale"),
    [
        ("Rating (1-7)", [4, 5], (1, 7)),
        ("rating", ["4/5", "5/5"], (1, 5)),
        ("rating", ["0/10", "5/10"], (0, 10)),
        ("stars", [4, 5], (1, 5)),
        ("thumbs", [-1, 1], (-1, 1)),
        ("rating", [4, 5], (4, 5)),
        ("rating", ["3 stars", "4 stars"], (1, 5)),
        ("stars", [3, 10], (1, 10)),
        ("score_0_10", [4, 5], (0, 10)),
        ("mood (-2 to +2)", [0, 1], (-2, 2)),
        ("Rating (out of 10)", [4, 5], (1, 10)),
        ("q1_2", [4, 5], (4, 5)),
        ("rating 2025-01-31", [4, 5], (4, 5)),
    ],
)
def test_a_stated_scale_is_the_range(name, cells, scale):
    assert read({"reward": name}, **{name: cells * 100}).reward_range == scale


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        *[(name, [3, 0]) for name in ("Rating (1-5)", "rating_1_5", "Rating [1–5]", "user_stars")],
        *[("rating", cells) for cells in (["3/5", "6/5"], ["★★★", "☆☆☆"], ["3 stars", "0"])],
        ("How was it? (1 = bad, 5 = good)", [3, 0]),
        ("stars", [5, 6]),
        ("thumbs", [1, 2]),
    ],
)
def test_a_stated_scale_binds(name, cells):
    with pytest.raises(InputError, match=r"row 1: .* outside the reward range"):
        read({"reward": name}, **{name: cells * 100})


def test_a_bare_zero_is_no_mark_out_of_five():
    with pytest.raises(InputError, match="leave an unrated row blank"):
        read(rating=["4/5", "0"] * 100)


@pytest.mark.parametrize("ratings", [[0, 1] * 5 + [5], [1, 2, 3, 4, 5] * 2 + [999]])
def test_a_stray_shows_in_a_short_log(ratings):
    with pytest.raises(InputError, match=f"record 10: rating is {ratings[-1]}, but"):
        read_log([{"id": 0, "chosen": 0, "rating": each} for each in ratings], LISTS)


def test_a_propensity_may_be_a_fraction():
    assert read(reward=1, propensity="1/3").propensity[0] == 1 / 3
    for cell in ("yes", "1/0"):
        with pytest.raises(InputError, match="must lie in"):
            read(reward=1, propensity=cell)


@pytest.mark.parametrize("column", [{"log_propensity": -1.1}, {"ips_weight": 3}])
def test_a_propensity_in_another_form_is_not_lost(column):
    with pytest.raises(InputError, match="--propensity-column"):
        read(reward=1, **column)


def test_ids_that_only_skip_the_first_list_may_count_from_one():
    with pytest.raises(InputError, match="off by one"):
        read(id=1 + IDS // 2, reward=1)
    assert read({"first_id": 1}, id=1 + IDS // 2, reward=1).ids[0] == 0
    assert read(id=1 + IDS // 2, chosen=2, text="other", reward=1).ids[0] == 1
    assert read(id=1 + IDS // 4 * 2, reward=1).ids[0] == 1


def test_a_ratings_own_id_is_not_taken_for_its_requests():
    with pytest.raises(InputError, match=r"'id' and 'trace_id' could each be.*--id-column"):
        read(trace_id=IDS[::-1], reward=1)
    assert read({"id": "trace_id"}, trace_id=IDS[::-1], reward=1).ids[0] == 199
    assert read(run_id=3, reward=1).ids[0] == 0


def test_a_place_on_the_page_must_agree_with_the_system():
    columns = {"chosen": None, "position": IDS % 2, "reward": 1}
    with pytest.raises(InputError, match="the position and the system disagree"):
        read(model=["z", "y"] * 100, **columns)
    assert read(model=["x", "y"] * 100, **columns).chosen[:2].tolist() == [0, 1]


def test_the_account_names_the_columns_that_are_not_read(noted):
    with noted("Not read: 'sample_rate'"):
        read(reward=1, sample_rate=0.5)


def test_a_reward_too_large_to_square_is_refused():
    with pytest.raises(InputError, match=r"row 1: reward is 1e\+300, past the limit"):
        read(reward=IDS % 2 * 1e300)


def test_kinds_of_score_are_not_pooled():
    columns = {"name": ["thumbs", "latency"] * 100, "value": [1, 300, 0, 900] * 50}
    with pytest.raises(
        InputError, match=r"thumbs \(0 to 1\), latency \(300 to 900\).*--reward-kind"
    ):
        read({"reward": "value"}, **columns)
    assert (
        read({"reward": "value", "reward_kind": "thumbs"}, **columns).reward.tolist() == [1, 0] * 50
    )
    assert len(read(name=["Ann", "Bo"] * 100, rating=IDS % 5)) == 200


@pytest.mark.parametrize(
    "strays", [{7: 999}, {7: -99, 9: -99}, {7: 9999, 9: -999}, {7: 999, 9: 99999}]
)
def test_a_stray_rating_is_named(strays):
    stars = [strays.get(row, 1 + row % 5) for row in IDS]
    with pytest.raises(InputError, match=r"row [79]: rating is -?9+, but.*--reward-range"):
        read(rating=stars)
    read({"reward_range": (-1e5, 1e5)}, rating=stars)


def test_a_change_of_scale_is_named():
    with pytest.raises(InputError, match="first rewards run from 0 to 1, and the last from 1 to 5"):
        read(rating=np.where(IDS < 100, IDS % 2, 1 + IDS % 5))


@pytest.mark.parametrize("seed", range(5))
def test_skewed_rare_and_sorted_rewards_pass(seed):
    random = np.random.default_rng(seed)
    penalties = random.choice([0, -0.1, -1, -5, -25], 200, p=[0.5, 0.1, 0.25, 0.13, 0.02])
    counts, prices = random.poisson(2, 200), random.lognormal(sigma=1.5, size=200)
    rare, in_order = random.random(200) < 0.02, np.sort(random.exponential(size=200))
    for reward in (penalties, counts, prices, rare, in_order):
        assert read(reward=reward, propensity=1 / 3).reward.tolist() == reward.tolist()


def test_a_text_that_occurs_twice_spoils_the_propensities():
    shown = {"chosen": None, "text": ["same", "other", "other", "same"] * 50, "reward": IDS % 2}
    read(**shown)
    with pytest.raises(InputError, match=r"row 0: the text shown occurs twice.*100 row"):
        read(**shown, propensity=0.5)


def test_impossible_propensities_are_named():
    with pytest.raises(InputError, match=r"position 0 was shown 2.0 times.*--no-check"):
        read(chosen=0, reward=IDS % 2, propensity=0.5)
    assert len(read({"check": False}, chosen=0, reward=IDS % 2, propensity=0.5)) == 200
    shuffled = NBest(texts=[["a", "b"]] * 200, systems=[["x", "y"], ["y", "x"]] * 100)
    assert "system 'x'" in impossible_propensities(BanditLog(shuffled, IDS % 2, IDS, [0.5] * 200))


def test_propensities_are_checked_without_a_copy_of_the_list_for_each_row():
    shown = np.arange(100_000) % 20_000
    logs = BanditLog(NBest(np.zeros((1, 20_000, 1)))[shown * 0], shown, shown, [5e-5] * len(shown))
    assert impossible_propensities(logs) is None


def test_selective_rating_leaves_true_propensities_alone():
    assert len(read(reward=np.where(IDS % 3, np.nan, 1), propensity=1 / 3).unrated) == 133


def test_what_was_shown_may_be_a_system():
    assert read(chosen=None, model=["z", "y"] * 100, reward=1).chosen[:2].tolist() == [2, 1]
    with pytest.raises(InputError, match="row 0: model is 'w', but no candidate"):
        read(chosen=None, model="w", reward=1)


def test_an_edit_is_a_reward():
    logs = read(edited_text=["same", "some"] * 100, chosen=0)
    assert (logs.reward[:2].tolist(), logs.reward_range) == ([1, 0.75], (0, 1))
    assert read(edited_text="some", chosen=0, rating=4).reward[0] == 4
    assert read({"edit": "fixed"}, fixed="some", chosen=0, rating=4).reward[0] == 0.75


def test_dates_are_read_as_people_spell_them():
    assert read(reward=1, date=["3/25/1970", "3/1/1970"] * 100).time[1] == 59 * 86_400
    for day in ("25/03/2025", "25.03.2025", "25 Mar 2025", "2025-03-25"):
        assert read(reward=1, date=day).time[0] == 1_742_860_800
    assert read(reward=1, date=45_741.416_666_666_7).time[0] == 1_742_860_800 + 10 * 3600
    assert read(reward=1, date=45_000).time[0] == read(reward=1, date="2023-03-15").time[0]


@pytest.mark.parametrize("time", ["01/02/2024", 45_000, "soon"])
def test_a_time_in_doubt_is_refused(time):
    with pytest.raises(InputError, match=r"time.*--time-column"):
        read(reward=1, time=time)
    assert read({"time": ""}, reward=1, time=time).time is None


def test_sockeyes_own_ids_join_to_their_lists(tmp_path):
    lines = ({"sentence_id": n + 1, "translations": [f"w{n}"], "scores": [1]} for n in range(4))
    (tmp_path / "lists").write_text("\n".join(map(json.dumps, lines)))
    table = pd.DataFrame({"sentence_id": [1, 2], "chosen": 0, "reward": [1, 0]})
    assert read_log(table, read_nbest(tmp_path / "lists")).texts == [["w0"], ["w1"]]
    with pytest.raises(InputError, match="--first-id"):
        read_log(table.rename(columns={"sentence_id": "id"}), read_nbest(tmp_path / "lists"))
    (tmp_path / "refs").write_text("1\tw0\n2\tw1\n3\tw2\n")
    with pytest.warns(SkcflWarning, match="no reference: id 4"):
        lists = read_nbest(tmp_path / "lists", references=tmp_path / "refs", skip_unmatched=True)
    assert lists.texts == [["w0"], ["w1"], ["w2"]]


def test_the_account_gives_the_direction_of_an_unknown_reward(capsys):
    read({"reward": "grumbles", "verbose": True}, grumbles=IDS % 2)
    assert "'grumbles' as the reward. A higher reward counts as better" in capsys.readouterr().err


@pytest.mark.parametrize(("stray", "every"), [(-1, 7), (7, 150), (44, 150), (80, 3)])
def test_what_is_no_star_is_named_among_stars(stray, every):
    with pytest.raises(InputError, match=f"rating is {stray}, .* from 1 to 5"):
        read(rating=np.where(IDS % every, 1 + IDS % 5, stray))


def test_the_top_probability_in_every_row_cannot_be_true():
    columns = {"chosen": (IDS % 10 == 0).astype(int), "reward": IDS % 2}
    with pytest.raises(InputError, match=r"imply about 22 rows .* only 0"):
        read(propensity=0.9, **columns)
    read(propensity=np.where(IDS % 10, 0.9, 0.1), **columns)


@pytest.mark.parametrize("value", [1 + IDS % 5, 1], ids=["the rating", "a flag"])
def test_feedback_among_the_features_is_named_whatever_it_is_called(value):
    features = np.zeros((200, 3, 2))
    features[:, :, 0], features[IDS, IDS % 3, 1] = [0, 1, 2], value
    table = pd.DataFrame({"id": IDS, "chosen": IDS % 3, "reward": 1 + IDS % 5, "prob": 1 / 3})
    with pytest.raises(InputError, match=r"were shown have a value for Note[.]"):
        read_log(table, NBest(features, feature_names=["lm", "Note"]))


@pytest.mark.parametrize("candidates", [{"models": ["x", "y"]}, {"answers": {"x": "a", "y": "b"}}])
def test_a_request_may_go_by_its_systems(candidates):
    logs = read_log([candidates | {"shown": "y", "propensities": {"x": 0.7, "y": 0.3}, "stars": 2}])
    assert (logs.systems, logs.chosen[0], logs.propensity[0]) == ([["x", "y"]], 1, 0.3)


def test_a_prompt_under_an_unknown_name_is_named(noted):
    with noted("not read: context"):
        read_log([{"context": "say hi", "candidates": ["a", "b"], "shown": 0, "rating": 1}])


@pytest.mark.parametrize(
    ("name", "ratings"),
    [
        ("rating", np.where(IDS % 3, -1, IDS % 5 + 1)),
        ("rating", np.where(IDS % 3, 99, IDS % 5 + 1)),
        ("score", np.where(IDS % 3, -999, IDS / 200)),
        ("score", np.where(IDS % 3, -1, IDS / 200)),
        ("score", np.where(IDS % 19, IDS % 101, 999)),
        ("Rating (out of 5)", IDS % 6),
        ("stars_out_of_5", IDS % 6),
    ],
)
def test_a_marker_for_unrated_is_no_rating_however_common(name, ratings):
    with pytest.raises(InputError, match="unrated"):
        read({"reward": name}, **{name: ratings})


def test_the_labels_of_a_scale_say_whether_to_ask_which_way_is_better():
    scales = "1=best, 5=worst", "5 = poor, 1 = good", "1 = no errors, 5 = many errors", "1 is best"
    for name in *(f"Rating ({scale})" for scale in (*scales, "best = 1")), "failed_follow_up":
        with pytest.raises(InputError, match="Say which way is better"):
            read({"reward": name}, **{name: IDS % 5 + 1})
    for name in "Rating (1 = poor, 5 = excellent)", "q1 (1=not at all, 5=very)", "(5 = best)":
        assert read({"reward": name}, **{name: IDS % 5 + 1}).reward[4] == 5


@pytest.mark.parametrize(("column", "cells"), [("engine", ["x", "y"]), ("said", ["same", "other"])])
def test_the_live_pick_does_not_stand_in_for_a_column_that_names_another(column, cells):
    lists = NBest(texts=LISTS.texts, systems=LISTS.systems, live=[0] * 200)
    table = pd.DataFrame({"id": IDS, "reward": IDS % 2, "comment": "same", column: cells * 100})
    with pytest.raises(InputError, match=f"'{column}' names other candidates"):
        read_log(table, lists)
    assert not read_log(table.drop(columns=column), lists).chosen.any()


def test_positions_follow_the_numbers_that_the_lists_state():
    def lists(column, numbers):
        rows = [{"id": i, column: n, "text": f"t{n}"} for i in range(3) for n in numbers]
        return NBest.from_frame(pd.DataFrame(rows))

    ratings = pd.DataFrame({"id": [0, 1, 2], "choice_index": [0, 1, 2], "reward": [1, 0, 1]})
    choices = [{"index": n, "message": {"content": f"t{n}"}} for n in (2, 0, 1)]
    for given in (
        lists("choice_index", (2, 0, 1)),
        [{"id": i, "choices": choices} for i in range(3)],
    ):
        logs = read_log(ratings, given)
        assert logs.texts_at(logs.chosen) == ["t0", "t1", "t2"]
    ratings = pd.DataFrame({"id": [0, 1, 2], "position": [1, 2, 0], "reward": [1, 0, None]})
    with pytest.raises(InputError, match="may count from 1"):
        read_log(ratings, lists("position", (1, 2, 3)))


def read_at(*times):
    return read_log([{"models": ["a", "b"], "shown": 0, "rating": 1, "ts": t} for t in times])


@pytest.mark.parametrize(
    "time",
    [
        "2025-03-25 12:00:00 UTC+02:00",
        "Tue Mar 25 2025 11:00:00 GMT+0100 (Central European Standard Time)",
        "2025-03-25 02:00 PST",
        "25 Mar 2025 10:00 GMT",
        "20250325100000",
        202503251000,
    ],
)
def test_a_time_is_the_same_in_any_zone_and_spelling(time):
    assert read_at(time).time == read_at("2025-03-25T10:00Z").time


@pytest.mark.parametrize("time", ["2025-03-25 10:00 IST", "25-03-26"])
def test_a_time_with_several_readings_is_refused(time):
    with pytest.raises(InputError, match="clear year and zone"):
        read_at(time)


@pytest.mark.parametrize(
    "values", [[-1, -1, 0, 1], [1, 2, 5, 5, 5], [0] * 8 + [10, 11], [0, 0, 4.99, 9.99, 79.99]]
)
def test_a_common_or_a_large_reward_is_no_marker(values):
    assert set(read(reward=np.resize(values, 200)).reward) == set(values)
