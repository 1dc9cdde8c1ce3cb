import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from skcfl import InputError, NBest

pytestmark = pytest.mark.filterwarnings("error::skcfl.SkcflWarning")
every_library = pytest.mark.parametrize(
    "make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table]
)
COLUMNS = {
    "Sentence ID": [10, 2, 10],
    "hyp": ["a\nb", "", "c"],
    "lm": [1.5, 2.5, 3.5],
    "copied": [True, False, False],
    "total": [3, 2, 1],
    "src": ["s", "t", "s"],
}


@every_library
def test_usual_names(make):
    lists = NBest.from_frame(make(COLUMNS))
    assert (lists.ids.tolist(), lists.sources) == ([2, 10], ["t", "s"])
    assert (lists.texts, lists.feature_names) == ([[""], ["a\nb", "c"]], ("lm", "copied"))
    assert (lists[1].tolist(), lists.model_score[1].tolist()) == ([[1.5, 1], [3.5, 0]], [3, 1])


@every_library
def test_named_columns(make):
    lists = NBest.from_frame(make(COLUMNS), id="src", features=["total"], model_score="lm")
    assert (lists.ids.tolist(), lists[0].tolist()) == (["s", "t"], [[3], [1]])


@every_library
@pytest.mark.parametrize(
    ("cells", "names"),
    [([[1.0, 2.0], [3.0, 4.0]], ("x0", "x1")), ([{"a": 1, "b": 2}, {"a": 3, "b": 4}], ("a", "b"))],
)
def test_features_in_one_column(make, cells, names):
    lists = NBest.from_frame(make({"id": [0, 0], "features": cells}))
    assert (lists.feature_names, lists[0].tolist()) == (names, [[1, 2], [3, 4]])


@every_library
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lm": [1.0, None, 2.0]}, r"row 1 \(list 2\): lm is blank, but must be a finite"),
        ({"lm": [1.0, 2.0, -np.inf]}, r"row 2 \(list 10\): lm is -inf"),
        ({"lm": ["1", "n/a", "2"]}, "row 1 .* 'n/a'"),
        ({"Sentence ID": [1, None, 2]}, "row 1: .* the id is missing"),
        ({"hyp": ["a", None, "b"]}, "row 1 .* hyp .* must be a string"),
        ({"Sentence ID": [1.23457e17] * 3}, "row 0: .* 1.23457e.17, so the id was rounded"),
        ({"qid": [1, 2, 3]}, "could each be the id"),
    ],
)
def test_refusals(make, change, message):
    with pytest.raises(InputError, match=message):
        NBest.from_frame(make(COLUMNS | change))


def test_feedback_is_no_feature_unless_named(
    noted,
):
    frame = pd.DataFrame({"id": [0], "lm": [1], "reward": [1], "system": ["a"]})
    with noted("not read: reward"):
        assert NBest.from_frame(frame).feature_names == ("lm",)
    assert NBest.from_frame(frame, features=["reward"]).feature_names == ("reward",)


@every_library
def test_texts_and_systems_alone(make):
    columns = {"id": [0, 0], "prompt": ["q", "q"], "model": ["small", "large"]}
    lists = NBest.from_frame(make(columns | {"answer": ["42", "b"]}))
    assert (lists.systems, lists.texts) == ([["small", "large"]], [["42", "b"]])
    assert (lists.sources, lists[0].shape) == (["q"], (2, 0))
    assert NBest.from_frame(make(columns)).texts is None
    assert NBest.from_frame(make({"id": [0], "by": [3]}), system="by").systems == [["3"]]


@every_library
def test_missing_values(make):
    lists = NBest.from_frame(make(COLUMNS | {"lm": [1.0, 2.0, None]}), allow_missing=True)
    np.testing.assert_array_equal(lists[1], [[1, 1], [np.nan, 0]])
    packed = make({"id": [0, 0], "features": [{"a": 2, "b": -3}, {"a": 4}]})
    with pytest.raises(InputError, match="list 0, candidate 1: b is absent"):
        NBest.from_frame(packed)
    lists = NBest.from_frame(packed, allow_missing=True)
    np.testing.assert_array_equal(lists[0], [[2, -3], [4, np.nan]])


def test_pandas_index_numbered_columns_and_float32():
    frame = pd.DataFrame(np.ones((2, 2), np.float32), index=pd.Index([3.0, 3.0], name="id"))
    lists = NBest.from_frame(frame)
    assert (lists.ids.tolist(), lists.feature_names) == ([3], ("0", "1"))
    assert lists[0].dtype == np.float32
    assert NBest.from_frame(frame, features=[1]).feature_names == ("1",)


def test_a_column_of_scores_called_system_stays_a_feature():
    lists = NBest.from_frame(pd.DataFrame({"id": [0, 0], "system": [-0.2, -0.4], "lm": [1, 2]}))
    assert (lists.feature_names, lists.systems) == (("system", "lm"), None)
