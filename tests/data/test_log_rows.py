"""Times, users, unrated rows and pairs follow their rows wherever those go."""

import pickle
from datetime import date, datetime

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from benchmarks.planted import rated
from skcfl import BanditLog, InputError, NBest, PerCandidate
from skcfl.data.log import Shown
from skcfl.data.pairs import Pairs


def lists_of(count):
    return NBest(np.arange(count * 2.0).reshape(count, 2, 1))


def log_of(inputs, users):
    rows = len(inputs)
    return BanditLog(
        lists_of(max(inputs) + 1)[np.array(inputs)], [0] * rows, [1] * rows, user=users
    )


def together(groups, keys):
    return len(set(zip(groups, keys, strict=True))) == len(set(keys))


@pytest.mark.parametrize(
    "day",
    [86400, "1970-01-02", "1970-01-02T01:00:00+01:00", date(1970, 1, 2), datetime(1970, 1, 2)],
)
def test_times_become_seconds(day):
    assert BanditLog(lists_of(1), [0], [1], time=[day]).time.tolist() == [86400]


def test_numpy_dates_become_seconds_and_words_are_refused():
    days = np.array(["1970-01-02"], "datetime64[ns]")
    assert BanditLog(lists_of(1), [0], [1], time=days).time.tolist() == [86400]
    with pytest.raises(InputError, match="row 0: time is soon"):
        BanditLog(lists_of(1), [0], [1], time=["soon"])


def test_dates_are_spelled_as_in_a_file():
    def times(*days):
        return BanditLog(lists_of(2), [0, 0], [1, 1], time=days).time.tolist()

    assert times("02/01/1970", "13/01/1970") == [86400, 12 * 86400]
    with pytest.raises(InputError, match="whether the day or the month comes first"):
        times("02/01/1970", "03/01/1970")


def test_groups_join_users_and_inputs():
    groups = log_of([0, 1, 1, 2, 3, 4, 5, 6], ["a", "a", "b", "b", "c", "c", None, ""]).groups
    assert groups.tolist() == [0, 0, 0, 0, 1, 1, 2, 3]


def test_an_input_that_everyone_asks_does_not_chain_the_users():
    inputs = [each for user in range(50) for each in (0, 1 + 2 * user, 2 + 2 * user)]
    users = np.repeat(np.arange(50), 3)
    groups, own = log_of(inputs, users).groups, np.array(inputs) > 0
    assert len(set(groups)) == 51
    assert together(groups, inputs)
    assert together(groups[own], users[own])


@pytest.mark.parametrize("users", [["a", "b", "c"] * 6, ["anonymous"] * 18])
def test_raters_of_everything_leave_the_inputs_as_groups(users):
    inputs = np.repeat(np.arange(6), 3)
    assert log_of(inputs, users).groups.tolist() == inputs.tolist()


def test_all_columns_survive_slices_transformers_and_pickles():
    shown = Shown(lists_of(6), [0, 1] * 3, [0.5] * 6, time=range(6), user=list("aabbcc"))
    logs = rated(shown, np.array([np.nan, 1, np.nan, 2, 3, np.nan]))
    assert logs.unrated.ids.tolist() == [0, 2, 5]
    assert logs[1:2].unrated is None
    part = PerCandidate(StandardScaler()).fit_transform(logs[[2, 0]])
    for each in (part, pickle.loads(pickle.dumps(part.compact()))):
        assert (each.time.tolist(), each.user.tolist()) == ([4, 1], ["c", "a"])
        assert each.groups.tolist() == logs.groups[[2, 0]].tolist()
        assert each.unrated.time.tolist() == [5, 0, 2]
        assert each.unrated.chosen.tolist() == [1, 0, 0]
        assert each.unrated.lists[0].tolist() == [[10], [11]]


def test_pairs_survive_too_and_need_two_candidates():
    pairs = Pairs(lists_of(2)[[0, 0, 1]], [0, 1, 1], [1, 0, 0], [False, True, False])
    part = pickle.loads(pickle.dumps(PerCandidate(StandardScaler()).fit_transform(pairs[1:])))
    assert (part.rejected.tolist(), part.tied.tolist()) == ([0, 0], [True, False])
    with pytest.raises(InputError, match="both the chosen and the rejected"):
        Pairs(lists_of(1), [0], [0])
