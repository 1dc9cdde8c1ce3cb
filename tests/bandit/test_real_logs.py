import pytest

from skcfl import DoublyControlledPolicy, NoImprovementWarning, read_log, read_nbest
from skcfl.datasets import simulate_log
from skcfl.metrics import BLEU, corpus_score


@pytest.fixture(scope="module")
def captions(real_data):
    folder = real_data / "captions-en-de"
    dev = read_nbest(folder / "dev.nbest.xz", references=folder / "dev.ref")
    return folder, read_nbest(folder / "train.nbest.xz"), dev


@pytest.mark.parametrize("table", ["feedback", "stars", "explore"])
def test_each_captions_log_gains_four_bleu_on_dev(captions, table):
    folder, train, dev = captions
    policy = DoublyControlledPolicy().fit(read_log(folder / f"train.{table}.csv", train))
    assert policy.score(dev) > corpus_score(dev) + 4


def test_a_tuned_logger_is_kept(captions):
    folder, train, dev = captions
    policy = DoublyControlledPolicy().fit(read_log(folder / "train.feedback.csv", train))
    weights = dict(zip(policy.feature_names_in_, policy.coef_, strict=True))
    with pytest.warns(NoImprovementWarning):
        again = DoublyControlledPolicy(coef_init=weights).fit(simulate_log(dev, weights))
    assert again.score(dev) == policy.score(dev)


@pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
def test_a_short_log_does_not_harm_a_decoder_that_was_tuned(real_data):
    folder = real_data / "moses-en-sw"
    lists = read_nbest(
        folder / "run7.best100.out.gz", references=folder / "ref.sw", metric=BLEU(tokenize="none")
    )
    policy = DoublyControlledPolicy().fit(simulate_log(lists))
    assert policy.feature_names_in_.tolist() == list(lists.feature_names)
    assert policy.score(lists) > corpus_score(lists) - 0.15
