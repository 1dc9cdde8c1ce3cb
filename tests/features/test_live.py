import numpy as np
import pytest

from skcfl import BanditLog, InputError, NBest
from skcfl.features.computed import with_named_features
from skcfl.features.live import baseline

TEXTS = [["a", "b", "c"], ["d", "e"]]
SCORES = [[1, 3, 2], [5, 4]]


def column(lists, *names):
    return np.vstack(list(with_named_features(lists, names)))[:, -1].tolist()


def test_the_pick_comes_from_a_mark_a_score_or_what_was_shown():
    wanted = [0, 1, 0, 1, 0]
    assert column(NBest(texts=TEXTS, live=[1, 0]), "live:pick") == wanted
    assert column(NBest(texts=TEXTS, model_score=SCORES), "live:pick") == wanted
    assert column(BanditLog(NBest(texts=TEXTS), [1, 0], [0, 1]), "live:pick") == wanted


def test_the_first_candidate_stands_for_a_pick_that_is_not_marked():
    assert column(NBest(texts=TEXTS), "live:first") == [1, 0, 0, 1, 0]
    assert column(NBest(texts=TEXTS, live=[2, 0]), "live:first") == [0, 0, 1, 1, 0]


@pytest.mark.parametrize("name", ["live:pick", "live:score", "live:best"])
def test_lists_that_lack_the_live_system_are_refused(name):
    with pytest.raises(InputError, match="corrects the live system"):
        column(NBest(texts=TEXTS), name)


def test_a_score_does_not_stand_for_a_pick_that_differed_from_it():
    with pytest.raises(InputError, match="a column live"):
        column(NBest(texts=TEXTS, model_score=SCORES), "live:score", "live:pick")


def test_the_baseline_is_the_shipped_policy_and_live_the_system_underneath():
    logs = BanditLog(NBest(texts=TEXTS, live=[1, 0]), [0, 0], [0, 1], [0.1, 0.1], best=[2, 1])
    assert baseline(logs).tolist() == [2, 1]
    assert baseline(logs[1:]).tolist() == [1]
    assert column(logs, "live:pick") == [0, 1, 0, 1, 0]
    assert baseline(BanditLog(NBest(texts=TEXTS), [0, 0], [0, 1], [0.1, 0.9])) is None
