from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pytest
from scipy import sparse

from skcfl import InputError, NBest, with_references
from skcfl.data.kernels import list_softmax, offsets_of
from skcfl.features.spread import typical_spread
from skcfl.metrics import corpus_score
from skcfl.tuners.expected import Sample
from skcfl.tuners.line_search import Climber, along_weight, line_through
from skcfl.tuners.problem import Problem, repeats, worst_of_best
from skcfl.tuners.space import Space

SLIDES = [[[2, 4], [3, 8], [6, 1]], [[-3, -3], [1, -5], [-5, -3]]]
SLIDES_GAINS = [[0.28, 0.42, 0.12], [0.15, 0.18, 0.34]]


def crowded_lists(random):
    """Small whole numbers, so that parallel lines, duplicates and shared crossings abound."""
    sizes = [1, *random.integers(1, 9, 5)]
    lists = [random.integers(-2, 3, (size, 3)) for size in sizes]
    return lists, [random.random(size) for size in sizes]


def fair_mean_gain(lists, gains, weights):
    """Of equal rows the first counts, and of other tied ones the worst."""
    total = 0
    for rows, values in zip(lists, gains, strict=True):
        first = {}
        for row, value in zip(map(tuple, rows.tolist()), values, strict=True):
            first.setdefault(row, value)
        total += first[max(first, key=lambda row: (np.dot(row, weights), -first[row]))]
    return total / len(lists)


def brute_force(lists, gains, weights, direction):
    """The value between each two crossings of any two lines, in exact arithmetic."""
    crossings = {Fraction(-100), Fraction(100)}
    for rows in lists:
        for a, b in combinations(rows, 2):
            if rise := int((a - b) @ direction):
                crossings.add(Fraction(int((b - a) @ weights), rise))
    steps = [(a + b) / 2 for a, b in pairwise(sorted(crossings))]
    points = (weights.astype(object) + step * direction.astype(object) for step in steps)
    return np.array(steps, float), [fair_mean_gain(lists, gains, point) for point in points]


def space_of(lists, gains=None):
    problem = Problem(lists, gains)
    ones = np.ones(len(lists.feature_names))
    return Space(problem, ones, -np.inf * ones, np.inf * ones)


@pytest.mark.parametrize("seed", range(60))
def test_the_line_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    lists, gains = crowded_lists(random)
    weights, direction = random.integers(-2, 3, (2, 3))
    steps, expected = brute_force(lists, gains, weights, direction)
    for reach in (np.inf, 0.7):
        line = line_through(Problem(NBest(lists), gains), weights, direction, reach)
        inside = abs(steps) < reach
        found = line.values[np.searchsorted(line.starts, steps[inside], "right") - 1]
        np.testing.assert_allclose(found, np.array(expected)[inside])
        # No interval holds a value that only a tie would give.
        assert set(line.values.round(9)) <= set(np.round(expected, 9))
        assert (line.starts[0], line.ends[-1]) == (-reach, reach)


@pytest.mark.parametrize("seed", range(30))
def test_a_search_moves_to_the_best_place_on_its_line(seed):
    random = np.random.default_rng(seed)
    lists, gains = crowded_lists(random)
    weights, axis = random.integers(1, 4, 3) * [1, 11, 101], np.eye(3, dtype=int)[2]
    space = space_of(NBest(lists), gains)
    climber = Climber(space, weights / space.factor)
    before = climber.value
    climber.search(axis.astype(float), space.column(2))
    best = max(brute_force(lists, gains, weights * [1, 1, 0], axis)[1])
    assert climber.value == pytest.approx(max(best, before))
    assert fair_mean_gain(lists, gains, climber.point * space.factor) == pytest.approx(
        climber.value
    )


def test_the_slides_worked_example():
    problem = Problem(NBest(SLIDES), SLIDES_GAINS)
    assert problem.scores(np.array([-2, 1])).tolist() == [0, 2, -11, 3, -7, 7]
    line = along_weight(SLIDES, [-2, 1], "x0", SLIDES_GAINS)
    np.testing.assert_allclose(line.ends[:-1], [-4, 0, 1 / 2, 7 / 3], atol=1e-12)
    np.testing.assert_allclose(2 * line.values, [0.62, 0.76, 0.57, 0.60, 0.30])


@pytest.mark.parametrize("metric", ["bleu", "chrf", "ter", "wer"])
def test_the_line_is_the_corpus_metric_of_the_picks(metric):
    random = np.random.default_rng(0)

    def sentence():
        return " ".join(random.choice(list("abc"), random.integers(3, 9)))

    features = random.normal(size=(12, 6, 2))
    lists = NBest(features, texts=[[sentence() for _ in range(6)] for _ in range(12)])
    lists = with_references(lists, [sentence() for _ in range(12)], metric, trust_references=True)
    line = along_weight(lists, [1, 0.5], 1)
    places = np.tan((np.arctan(line.starts) + np.arctan(line.ends)) / 2)
    expected = [corpus_score(lists, (features @ [1, place]).argmax(axis=1)) for place in places]
    assert len(places) > 10
    np.testing.assert_allclose(line.values, expected)


def test_a_line_through_zero_has_no_interval_of_rounding_noise():
    random = np.random.default_rng(0)
    problem = Problem(NBest(random.normal(size=(200, 9, 3))), random.random((200, 9)))
    weights = random.normal(size=3)
    assert len(line_through(problem, weights, -weights / 3, np.inf).values) == 2


def test_an_unknown_feature_is_named():
    with pytest.raises(InputError, match="no feature 'lm'"):
        along_weight(SLIDES, [-2, 1], "lm", SLIDES_GAINS)


@pytest.mark.parametrize("seed", range(5))
def test_the_expected_objective_and_its_gradient_equal_numpys(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 40, 20)
    gains = [random.random(size) for size in sizes]
    space = space_of(NBest([random.normal(size=(size, 4)) for size in sizes]), gains)

    def plain(point):
        mass = list_softmax(space.features @ point, space.offsets)
        return mass @ np.concatenate(gains) / len(sizes) / space.unit

    point = 3 * random.normal(size=4)
    value, gradient = Sample(space).expected_objective(point)
    assert value == pytest.approx(plain(point), rel=1e-5)
    differences = [(plain(point + step) - plain(point - step)) / 2e-5 for step in 1e-5 * np.eye(4)]
    np.testing.assert_allclose(gradient, differences, atol=1e-5)


@pytest.mark.parametrize(("sharpness", "tolerance"), [(3, 0.1), (60, 1e-3)])
def test_a_narrowed_sample_gives_nearly_the_same_gradient(sharpness, tolerance):
    random = np.random.default_rng(0)
    features = random.normal(size=(2000, 30, 4))
    space = space_of(NBest(features), features[..., 0] + random.normal(size=(2000, 30)))
    point, narrowed = np.array([0, 0.6, 0.8, 0]), Sample(space)
    narrowed.narrow(point, 10 / sharpness, random)
    assert narrowed.sizes.sum() < 2000 * 30 / 3
    full, part = (each.expected_objective(sharpness * point) for each in (Sample(space), narrowed))
    assert part[0] == pytest.approx(full[0], abs=tolerance)
    np.testing.assert_allclose(part[1], full[1], atol=tolerance * abs(full[1]).max())


@pytest.mark.parametrize("seed", range(10))
def test_repeats_and_ties_equal_their_plain_twins(seed):
    random = np.random.default_rng(seed)
    offsets = offsets_of(random.integers(1, 12, 30))
    values, order = random.integers(-3, 3, offsets[-1]) / 3, random.random(offsets[-1])
    spans = list(pairwise(offsets))
    repeated = [values[row] in values[a:row] for a, b in spans for row in range(a, b)]
    picks = [max(range(a, b), key=lambda row: (values[row], -order[row])) for a, b in spans]
    assert repeats(values, offsets).tolist() == repeated
    assert worst_of_best(values, order, offsets).tolist() == picks


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_the_typical_spread_counts_only_lists_that_vary(layout):
    rows = np.array([[0.1, 0, 1], [0.1, 0, 3], [0.1, 0, 2], [7, 4, 0], [7, 0, 0.0]])
    spread, share = typical_spread(layout(rows), np.array([0, 3, 5]))
    np.testing.assert_allclose(spread, [0, 2, np.sqrt(2 / 3)], rtol=1e-12)
    assert share.tolist() == [0, 0.5, 0.5]
