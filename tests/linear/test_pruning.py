import numpy as np
import pytest
from scipy import sparse

from skcfl import BanditLog, DoublyControlledPolicy, NBest
from skcfl.linear.export import raw_weights
from skcfl.linear.prepared import PreparedWeights
from skcfl.linear.pruning import NEGLIGIBLE, pruned
from skcfl.linear.scores import best_positions
from skcfl.linear.whitening import column_spread, score_spread


@pytest.mark.parametrize("live", [0, 1000])
def test_what_is_dropped_is_negligible_beside_what_was_learned(live):
    rng = np.random.default_rng(0)
    rows = (rng.random((500, 4, 300)) < 0.05) * 1.0
    lists, start = NBest(map(sparse.csr_array, rows)), live * np.eye(300)[0]
    change, optional = rng.normal(size=300) ** 5 * (np.arange(300) > 0), np.arange(300) > 9
    kept = pruned(lists, weights := start + change, start, optional, column_spread(lists))
    assert kept[:10].tolist() == weights[:10].tolist()
    assert np.count_nonzero(kept) < 100
    assert score_spread(lists, weights - kept) ** 2 <= NEGLIGIBLE * score_spread(lists, change) ** 2
    best = (rows @ weights)[np.arange(500), best_positions(lists, kept)]
    assert (rows @ weights).max(axis=1).mean() - best.mean() < 0.02 * score_spread(lists, change)


@pytest.mark.parametrize("words_matter", [True, False])
def test_only_words_that_tell_something_reach_the_file(words_matter):
    rng = np.random.default_rng(0)
    words, shown = rng.integers(100, 400, (1000, 3, 6)), rng.integers(3, size=1000)
    texts = [[" ".join(f"w{n}" for n in text) for text in each] for each in words]
    lists = NBest(texts=texts, systems=[["a", "b", "c"]] * 1000)
    liked = np.arange(3) + words_matter * 2 * (words < 110).sum(axis=2)
    reward = liked[np.arange(1000), shown] + rng.normal(0, 0.3, 1000)
    policy = DoublyControlledPolicy().fit(BanditLog(lists, shown, reward, np.full(1000, 1 / 3)))
    weights = raw_weights(policy)
    named = {name for name in weights if name.startswith("text.word")}
    assert named >= {f"text.word:w{n}" for n in range(100, 110)} if words_matter else not named
    np.testing.assert_array_equal(PreparedWeights(weights).best(lists), policy.predict(lists))
