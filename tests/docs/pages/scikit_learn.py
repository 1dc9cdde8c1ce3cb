import pickle

import pytest

from skcfl.metrics import corpus_score

EXPECTED_WARNINGS = "Kept the"  # on the small folds of a search, as the page says


def check(page):
    test = page.task.test
    assert page.positions.tolist() == [1, 1]
    assert not set(page.train.ids) & set(page.held_out.ids)
    for model in (page.search, page.pipeline, page.validated, page.step_search.best_estimator_):
        assert model.score(test) > corpus_score(test) + 1
    assert page.dev_search.best_score_ == page.dev_search.best_estimator_.score(page.dev)
    assert page.dev_search.best_score_ > corpus_score(page.dev) + 1
    assert corpus_score(test, [each.argmax() for each in page.expected]) > corpus_score(test) + 1
    assert page.picks(test, "weights.json") == page.restored.predict(test).tolist()
    assert len(page.small) < len(pickle.dumps(page.held_out)) / 2

    at_start = page.validated[-1].history_["validation"][0]
    assert at_start == pytest.approx(corpus_score(page.task.dev))
