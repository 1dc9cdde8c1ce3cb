from skcfl import read_nbest
from skcfl.metrics import corpus_score


def check(page):
    test = read_nbest("test.nbest", references="test.ref")
    for picks in (page.picks(test, "dc.json"), page.policy.predict(test)):
        assert corpus_score(test, picks) > corpus_score(test)
