import numpy as np
import pytest
from scipy import sparse

from benchmarks.planted import rated
from skcfl import BanditLog, InputError, NBest
from skcfl.data.log import Shown
from skcfl.features.live import baseline
from skcfl.io import merge_logs

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")


def log(names=("a", "b"), seed=0, reward=(0, 1), feedback=None, **lists):
    features = np.random.default_rng(seed).normal(size=(len(reward), 2, len(names)))
    lists = NBest(features, feature_names=names, **lists)
    return BanditLog(lists, [0] * len(reward), reward, **(feedback or {}))


def test_each_row_keeps_its_logger_propensity_time_and_user():
    march = log(feedback={"time": [1, 2], "user": [7, 8]}, model_score=[[1, 0], [2, 0]])
    april = log(
        seed=1, feedback={"time": [3, 4], "propensity": [0.5, 0.25]}, model_score=[[3, 0]] * 2
    )
    both = merge_logs([march, april])
    assert both.logger.tolist() == [0, 0, 1, 1]
    assert both.propensity.tolist() == [1, 1, 0.5, 0.25]
    assert (both.time.tolist(), both.user.tolist()) == ([1, 2, 3, 4], ["7", "8", "", ""])
    assert [totals[0] for totals in both.model_score] == [1, 2, 3, 3]
    assert merge_logs([both[1:], march]).logger.tolist() == [0, 1, 1, 2, 2]
    assert merge_logs([march, march]).propensity is None


def test_features_and_systems_join_by_name_and_an_absent_one_is_named():
    march, april = log(systems=[["x", "y"]] * 2), log(("c", "b", "a"), seed=1)
    with pytest.raises(InputError, match=r"log 1 lacks the feature\(s\) c,.*--absent-features"):
        merge_logs([march, april])
    both = merge_logs([march, april], absent="zero")
    assert both.feature_names == ("a", "b", "c")
    assert both[0].tolist() == np.c_[march[0], [0, 0]].tolist()
    assert both[2].tolist() == april[0][:, ::-1].tolist()
    assert both.systems[1:3] == [["x", "y"], ["", ""]]


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_a_feature_that_one_log_lacks_can_be_dropped(kind, noted):
    march = log(("b", "a"))
    april = NBest([kind([[1.0, 2, 3], [4, 5, 6]])] * 2, feature_names=["a", "c", "b"])
    april = rated(Shown(april, [0, 1]), np.array([1, np.nan]))
    with pytest.raises(InputError, match="log 1 lacks"):
        merge_logs([march, april])
    with noted("log 1 lacks c"):
        both = merge_logs([march, april], absent="drop")
    assert set(both.feature_names) == set(both.unrated.feature_names) == {"a", "b"}
    assert sparse.csr_array(both[2]).toarray().tolist() == [[3, 1], [6, 4]]


def test_an_absent_feature_is_nan_for_trees_and_zero_if_it_is_sparse():
    both = merge_logs([log(allow_missing=True), log(("a",), allow_missing=True)])
    assert np.isnan(both[2][:, 1]).all()
    rows = [sparse.csr_array([[1.0], [0.0]])]
    words = [BanditLog(NBest(rows, feature_names=[name]), [0], [1]) for name in ("cat", "dog")]
    assert merge_logs(words)[1].toarray().tolist() == [[0, 1], [0, 0]]


def test_an_id_that_recurs_is_one_group_only_for_the_same_input():
    months = [log(seed=n, sources=["same", f"month {min(n, 1)}"]) for n in range(3)]
    assert merge_logs(months).ids.tolist() == ["0", "1", "0", "1#2", "0", "1#2"]
    assert merge_logs([log(), log()]).ids.tolist() == [0, 1, 0, 1]
    twice = merge_logs([merge_logs([log(), log(seed=1)]), log(seed=2)])
    assert len(set(twice.groups)) == 6


def test_unrated_rows_stay_with_their_log():
    def month(seed):
        return rated(Shown(log(seed=seed).lists, [0, 1]), np.array([1, np.nan]))

    both = merge_logs([month(0), log(seed=1), month(2)])
    assert (both.unrated.ids.tolist(), both.unrated.logger.tolist()) == (["1", "1#3"], [0, 2])
    assert both[1:].unrated.ids.tolist() == ["1#3"]


def test_mixed_scales_are_named():
    stars = log(reward=[1, 2, 3, 4, 5] * 4)
    with pytest.raises(InputError, match="log 1 run from 0 to 1, and those of log 2 from 1 to 5"):
        merge_logs([log(feedback={"reward_range": (0, 1)}), stars])
    with pytest.raises(InputError, match=r"Put them on one scale.*--reward-range"):
        merge_logs([stars, log(reward=[0, 1] * 10)])


@pytest.mark.parametrize(
    ("logs", "message"),
    [
        (log(), "a sequence of logs"),
        ([log(), log().lists], "Expected a BanditLog"),
        ([log(("x0",)), log(("x0", "x1"))], "no names to join them by"),
    ],
)
def test_refusals(logs, message):
    with pytest.raises(InputError, match=message):
        merge_logs(logs)


def served(chosen, **feedback):
    lists = NBest(texts=[["a", "b", "c"]] * 2, live=feedback.pop("live", None))
    return BanditLog(lists, chosen, [0, 1], **feedback)


SAMPLED = {"propensity": [0.1, 0.8], "live": [0, 2], "best": [1, 1]}


def test_what_a_deterministic_log_showed_is_its_live_and_best_pick():
    both = merge_logs([served([2, 1]), served([0, 1], **SAMPLED)])
    assert (both.live.tolist(), both.best.tolist()) == ([2, 1, 0, 2], [2, 1, 1, 1])
    assert both.propensity.tolist() == [1, 1, 0.1, 0.8]


def test_a_deterministic_log_that_overruled_its_live_pick_stays_the_baseline():
    both = merge_logs([served([2, 1], live=[0, 0]), served([0, 2], **SAMPLED | {"best": None})])
    assert (both.live.tolist(), baseline(both).tolist()) == ([0, 0, 0, 2], [2, 1, 0, 2])


def test_a_live_pick_is_not_lost_to_a_log_that_cannot_give_it(noted):
    blind, sampled = served([0, 1], propensity=[0.3, 0.3]), served([0, 1], **SAMPLED)
    with pytest.raises(InputError, match="log 2 marks the live system's pick, but log 1"):
        merge_logs([blind, sampled])
    with noted("log 1: its best picks, live picks are left out"):
        assert merge_logs([sampled, blind]).live is None
