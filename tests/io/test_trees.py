"""A model that LightGBM trained gets the columns that LightGBM would give it, or is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skcfl import InputError, NBest, read_nbest
from skcfl.evaluation.row_models import row_scores
from skcfl.io.trees import read_policy

lightgbm = pytest.importorskip("lightgbm")

ROWS = np.random.default_rng(0).uniform(0.1, 1, (200, 3)).round(3)
ROWS[0, 0] = ROWS[5, 1] = 0
GRADES = (ROWS @ [3, 2, 1]).astype(int)


@pytest.fixture
def trained(tmp_path):
    def trained(data, grades=GRADES, **options):
        settings = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 5}
        booster = lightgbm.train(settings, lightgbm.Dataset(data, grades, **options), 5)
        booster.save_model(tmp_path / "model.txt")
        return booster, tmp_path / "model.txt"

    return trained


def letor(path, rows, first=1, name="qid:{} "):
    lines = (
        f"{GRADES[at]} {name.format(at // 4)}"
        + " ".join(f"{number}:{value}" for number, value in enumerate(row, first) if value)
        for at, row in enumerate(rows)
    )
    path.write_text("\n".join(lines) + "\n")
    return path


def test_columns_without_names_go_in_order(trained):
    booster, path = trained(ROWS)
    lists = NBest(ROWS.reshape(-1, 4, 3), feature_names=["c", "b", "a"])
    assert read_policy(path).scores(lists) == pytest.approx(booster.predict(ROWS))


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("kept", [[1, 1, 1], [1, 0, 1]])
def test_letors_features_go_by_their_numbers(trained, tmp_path, first, kept):
    booster, path = trained(ROWS)
    lists = read_nbest(letor(tmp_path / "l.txt", ROWS * kept, first))
    assert list(lists.feature_names) == sorted(lists.feature_names)
    expected = pytest.approx(booster.predict(ROWS * kept))
    assert read_policy(path).scores(lists) == expected
    assert row_scores(booster, lists) == expected


def test_lightgbms_own_reader_leaves_a_column_for_feature_0(trained, tmp_path):
    booster, path = trained(own := letor(tmp_path / "own.txt", ROWS, name=""), None)
    lists = read_nbest(letor(tmp_path / "l.txt", ROWS))
    assert read_policy(path).scores(lists) == pytest.approx(booster.predict(own))


def test_numbers_that_could_start_at_0_or_1_are_refused(trained, tmp_path):
    lists = read_nbest(letor(tmp_path / "l.txt", ROWS[:, :2]))
    with pytest.raises(InputError, match=r"3 columns without names.* from f1 to f2"):
        read_policy(trained(ROWS)[1]).scores(lists)


def test_sparse_features_with_names_have_no_order(trained):
    lists = NBest([sparse.csr_array(ROWS)], feature_names=["c", "b", "a"])
    with pytest.raises(InputError, match="no order"):
        read_policy(trained(ROWS)[1]).scores(lists)


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_a_space_in_a_name_is_saved_as_an_underscore(trained, kind):
    booster, path = trained(ROWS, feature_name=["lm score", "tm_score", "size"])
    lists = NBest([kind(ROWS[:, ::-1])], feature_names=["size", "tm_score", "lm score"])
    assert read_policy(path).scores(lists) == pytest.approx(booster.predict(ROWS))


def test_a_command_reads_each_column_that_the_model_names(trained, tmp_path, skcfl_command):
    _, path = trained(ROWS[:, :1], feature_name=["num_clicks"])
    (tmp_path / "l.csv").write_text("id,text,num_clicks\n0,few,0.1\n0,many,0.9\n")
    assert skcfl_command("rerank", tmp_path / "l.csv", "--weights", path).stdout == "many\n"


@pytest.mark.parametrize("lowest", [0, 1])
def test_a_pandas_category_counts_only_if_its_values_are_its_codes(trained, lowest):
    tiers = np.arange(200) % 4 + lowest
    frame = pd.DataFrame({"tier": pd.Categorical(tiers)})
    booster, path = trained(frame, tiers == 2)
    lists = NBest([tiers[:, None]], feature_names=["tier"])
    for scores in (lambda: read_policy(path).scores(lists), lambda: row_scores(booster, lists)):
        if lowest:
            with pytest.raises(InputError, match="category with the values 1, 2, 3, 4"):
                scores()
        else:
            assert scores() == pytest.approx(booster.predict(frame))
