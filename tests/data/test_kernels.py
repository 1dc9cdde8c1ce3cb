import numpy as np
import pytest
from scipy import sparse, special

from skcfl import BanditLog, NBest
from skcfl.data import kernels
from skcfl.data.kernels import blocks
from skcfl.data.nbest import flat_pool
from skcfl.data.sampling import sample_log
from skcfl.data.shards import LocalShards
from skcfl.features.spread import feature_spread
from skcfl.linear.scores import best_positions, flat_scores
from skcfl.linear.start import starting_weights
from skcfl.linear.whitening import Whitening

WEIGHTS = np.array([2.0, -1, 0.5, 0])
KINDS = pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])


def ragged(seed, n_lists=40):
    """Small whole numbers, so that there are ties. The last feature is constant in each list."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 9, n_lists)
    return [np.column_stack([rng.integers(-3, 4, (n, 3)), np.full(n, rng.random())]) for n in sizes]


@KINDS
@pytest.mark.parametrize("seed", range(5))
def test_kernels_equal_their_plain_twins(kind, seed):
    rows, order = ragged(seed), np.random.default_rng(seed).integers(40, size=50)
    view, rows = NBest(map(kind, rows))[order], [rows[i] for i in order]
    scores, offsets = [each @ WEIGHTS for each in rows], kernels.offsets_of(view.sizes)
    flat = flat_scores(view, WEIGHTS)
    np.testing.assert_array_equal(flat, np.concatenate(scores))
    assert best_positions(view, WEIGHTS).tolist() == [each.argmax() for each in scores]
    softmax = np.concatenate([special.softmax(each) for each in scores])
    np.testing.assert_allclose(kernels.list_softmax(flat, offsets), softmax)
    centred = np.vstack([each - each.mean(axis=0) for each in rows])
    spread = feature_spread(flat_pool(view))
    np.testing.assert_allclose(spread[:3], centred.std(axis=0)[:3])
    assert spread[3] == 0
    starts, stops = offsets[:-1][::-1].copy(), offsets[1:][::-1].copy()
    gathered = kernels.gather_spans(flat, starts, stops)
    np.testing.assert_array_equal(gathered, np.concatenate(scores[::-1]))


@KINDS
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rows_score_does_not_depend_on_its_place(kind, dtype):
    rng = np.random.default_rng(0)
    features, weights = kind(rng.normal(size=(20_000, 23)).astype(dtype)), rng.normal(size=23)
    whole = kernels.linear_scores(features, np.array([0]), np.array([20_000]), weights)
    for rows in (rng.permutation(20_000), np.array([7]), np.array([], int)):
        scores = kernels.linear_scores(features, rows, rows + 1, weights)
        np.testing.assert_array_equal(scores, whole[rows])


def test_the_first_largest_value_wins_and_nan_beats_nothing():
    values = np.array([9, 1, 2, 2, np.nan, 5, 0, np.nan, 3, -np.inf, -np.inf])
    assert kernels.list_argmax(values, np.array([1, 4, 6, 9, 11])).tolist() == [1, 0, 2, 0]


def test_blocks_hold_whole_lists():
    assert list(blocks(np.array([2, 2, 9, 1, 1]), 4)) == [slice(0, 2), slice(2, 3), slice(3, 5)]


@KINDS
def test_whitened_features_are_uncorrelated(kind):
    rows = [each @ np.triu(np.ones((4, 4))) * [1, 1000, 1, 0] for each in ragged(0)]
    whitening = Whitening.of(NBest(map(kind, rows)))
    white = np.vstack([each - each.mean(axis=0) for each in rows])[:, :3] @ whitening.matrix
    assert whitening.common.tolist() == [0, 1, 2]
    np.testing.assert_allclose(white.T @ white / len(white), np.eye(3), atol=0.02)


@KINDS
def test_the_start_is_recovered_from_totals(kind):
    rows = ragged(1)
    totals = [each @ WEIGHTS + 100 * i for i, each in enumerate(rows)]
    lists = NBest(map(kind, rows), model_score=totals)
    np.testing.assert_allclose(starting_weights(lists, None), WEIGHTS, atol=1e-7)


def test_an_unprinted_penalty_in_a_few_totals_does_not_bend_the_start():
    rows = ragged(1, 200)
    totals = [each @ WEIGHTS for each in rows]
    for each in totals[:3]:
        each[each.argmin()] -= 100
    np.testing.assert_allclose(
        starting_weights(NBest(rows, model_score=totals), None), WEIGHTS, atol=1e-7
    )


def test_without_totals_the_start_imitates_the_choices():
    lists = np.random.default_rng(0).normal(size=(300, 6, 4))
    logs = BanditLog(lists, (lists @ WEIGHTS).argmax(axis=1), np.ones(300))
    assert (best_positions(logs, starting_weights(logs, None)) == logs.chosen).all()


def test_totals_that_did_not_make_the_choices_give_way_to_them(noted):
    lists = np.random.default_rng(0).normal(size=(300, 6, 4))
    first_pass = NBest(lists, model_score=lists[:, :, 3])
    logs = BanditLog(first_pass, (lists @ WEIGHTS).argmax(axis=1), np.ones(300))
    with noted("a fit to its choices instead"):
        assert (best_positions(logs, starting_weights(logs, None)) == logs.chosen).all()


def test_a_start_that_contradicts_the_log_is_reported(noted):
    lists = np.random.default_rng(0).normal(size=(50, 6, 4))
    logs = BanditLog(lists, (lists @ WEIGHTS).argmax(axis=1), np.ones(50))
    with noted("pick what the system picked in only 0%"):
        starting_weights(logs, -WEIGHTS)


def test_a_sample_of_shards_keeps_whole_inputs_with_their_feedback():
    lists = NBest(np.arange(400.0).reshape(100, 4, 1), texts=[list("abcd")] * 100)
    ids = np.repeat(np.arange(100), 2)
    logs = BanditLog(lists[ids], ids % 4, ids)
    sample = sample_log(LocalShards([logs[:120], logs[120:]]), rows=200)
    assert np.unique(sample.ids, return_counts=True)[1].tolist() == [2] * 25
    assert sample.reward.tolist() == sample.ids.tolist() == [rows[0, 0] // 4 for rows in sample]
    assert sample.texts_at(sample.chosen) == ["abcd"[i % 4] for i in sample.ids]
