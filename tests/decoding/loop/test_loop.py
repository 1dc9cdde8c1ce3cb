import dataclasses
import pickle
from contextlib import nullcontext

import joblib
import numpy as np
import pandas as pd
import pytest
import sacrebleu
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcfl import (
    BanditLog,
    DPMRegressor,
    InputError,
    MERTLineSearch,
    MIRATuner,
    NBest,
    NoImprovementWarning,
    PerCandidate,
    PROTuner,
)
from skcfl.decoding import decode_loop
from skcfl.estimator import ListEstimator
from tests.decoding.learners import Scripted
from tests.decoding.toys import START, Toy, corpus

SOURCES, REFERENCES = corpus(30)
GOOD = {"lm": 0.0, "tm": 1.0, "lex": 1.0}


def run(learner, decoder=None, **options):
    job = {"references": REFERENCES, "weights": START, "n_best": 10, "timeout": None}
    return decode_loop(learner, decoder or Toy(), SOURCES, **job | options)


def decoded_bleu(weights):
    outputs = Toy().decode(SOURCES, weights, 1).texts_at([0] * len(SOURCES))
    return sacrebleu.corpus_bleu(outputs, [REFERENCES]).score


@pytest.mark.parametrize(
    "learner",
    [
        MERTLineSearch(),
        PROTuner(),
        MIRATuner(),
        make_pipeline(PerCandidate(StandardScaler()), PROTuner()),
    ],
    ids=["mert", "pro", "mira", "pipeline"],
)
def test_every_round_is_scored_on_what_the_decoder_produces(learner):
    result = run(learner, max_rounds=4)
    scores = [each.score for each in result.rounds]
    assert scores == pytest.approx([decoded_bleu(each.weights) for each in result.rounds])
    assert result.score == max(scores) > scores[0] + 15
    assert result.weights == result.rounds[result.best_round].weights
    assert (
        np.cumsum([each.new_candidates for each in result.rounds])[-1]
        == result.rounds[-1].pool_size
    )
    assert not hasattr(learner, "coef_")


def test_the_last_fit_is_judged_too():
    result = run(Scripted(GOOD), max_rounds=1)
    assert (result.best_round, result.stop_reason) == (1, "max_rounds")
    assert "Round 1 is the best. The loop stopped because it reached" in str(result)


def test_worse_weights_are_never_returned():
    with pytest.warns(NoImprovementWarning, match="already tried"):
        result = run(Scripted({"tm": -1.0}))
    assert result.rounds[1].score < result.rounds[0].score
    assert (result.weights, result.stop_reason) == (START, "converged")


def test_it_stops_when_the_decoder_has_nothing_new():
    result = run(Scripted(GOOD), n_best=729)
    assert (len(result.rounds), result.stop_reason) == (2, "no_new_candidates")


def test_an_error_rate_is_minimised():
    result = run(Scripted(GOOD), metric="wer")
    assert result.score == result.rounds[1].score < result.rounds[0].score


def test_each_fit_starts_from_the_last_round():
    starts = []
    result = run(Scripted(GOOD, spy=lambda _, start: starts.append(start.tolist())))
    assert starts == [list(each.weights.values()) for each in result.rounds]


def test_a_pipeline_starts_from_the_same_ranking():
    class Keeper(PROTuner):
        def fit(self, X, y=None):
            super().fit(X, y)
            self.coef_ = self.coef_init_
            return self

    with pytest.warns(NoImprovementWarning):
        result = run(
            make_pipeline(PerCandidate(StandardScaler()), Keeper()), weights=START | {"lex": 0.3}
        )
    assert len(result.rounds) == 1


def test_weights_that_no_list_shows_are_passed_on_unchanged():
    result = run(MERTLineSearch(), weights=START | {"unknown_word": -100.0}, max_rounds=1)
    assert (result.best_round, result.weights["unknown_word"]) == (1, -100)


def test_the_learners_own_start_serves():
    assert run(MERTLineSearch(coef_init=GOOD), weights=None, max_rounds=0).weights == GOOD


def test_sparse_lists_give_the_same_rounds():
    dense, thin = (run(Scripted(GOOD), Toy(as_sparse)) for as_sparse in (False, True))
    assert thin.weights == pytest.approx(dense.weights)
    assert [each.pool_size for each in thin.rounds] == [each.pool_size for each in dense.rounds]


def test_features_may_differ_between_chunks():
    class Growing(Toy):
        def decode(self, sources, weights, n_best):
            lists = super().decode(sources, weights, n_best)
            rows = [np.pad(each, ((0, 0), (0, 1))) for each in lists]
            return NBest(rows, texts=lists.texts, feature_names=[*lists.feature_names, sources[0]])

    result = run(Scripted(GOOD), Growing(), chunk_size=20)
    assert result.weights.keys() == {*START, "s0", "s20"}
    assert result.score == pytest.approx(decoded_bleu(GOOD))


@pytest.mark.parametrize(("backend", "timeout"), [(None, 60), ("loky", None)])
def test_parallel_decoding_changes_nothing(backend, timeout):
    with joblib.parallel_config(backend) if backend else nullcontext():
        spread = run(Scripted(GOOD), n_jobs=2, chunk_size=7, timeout=timeout)
    assert spread == run(Scripted(GOOD))


def test_decoding_on_dask():
    distributed = pytest.importorskip("distributed")
    client = distributed.Client(processes=False, n_workers=1, dashboard_address=None)
    with client, joblib.parallel_config("dask"):
        spread = run(Scripted(GOOD), n_jobs=2, chunk_size=30, timeout=60)
    assert spread == run(Scripted(GOOD))


def test_the_result_is_frozen_and_pickles():
    result = run(Scripted(GOOD))
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.best_round = 0
    result.weights.clear()
    assert pickle.loads(pickle.dumps(result)).weights == result.rounds[1].weights != {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"references": None}, "either sources and their references, or a BanditLog"),
        ({"references": [REFERENCES]}, "30 lists but references for 1"),
        ({"references": dict(zip(SOURCES, REFERENCES, strict=True))}, "30 lists have no reference"),
        ({"references": set(SOURCES)}, "but is a set"),
        ({"weights": None}, "needs the decoder's weights"),
        ({"weights": {"lm": np.nan}}, "The weight of lm is nan"),
        ({"weights": {"LM": 1}}, r"\(LM\) name none of the decoder's features \(lm, tm, lex\)"),
        ({"n_best": 0}, "n_best must be"),
        ({"timeout": -1}, "timeout must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"decoder": "absent"}, "no decoder named 'absent'"),
        ({"decoder": Toy}, "an object with the method decode"),
        ({"decoder_options": {"a": 1}}, "go with a decoder's name"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(InputError, match=message):
        run(PROTuner(), **options)


@pytest.mark.parametrize("sources", [{"id": "s0"}, {"s0"}, pd.DataFrame({"source": ["s0"]})])
def test_sources_whose_keys_or_order_would_mislead_are_refused(sources):
    with pytest.raises(InputError, match="must be a list of strings"):
        decode_loop(PROTuner(), Toy(), sources, references=["a0"], weights=START)


def test_references_come_in_any_layout_that_keeps_their_order():
    expected = run(Scripted(GOOD), max_rounds=0)
    frame = pd.DataFrame({"first": REFERENCES, "second": None}, index=range(29, -1, -1))
    for references in frame, frame["first"], zip(REFERENCES, REFERENCES, strict=True):
        assert run(Scripted(GOOD), references=references, max_rounds=0) == expected


def test_a_learner_for_the_other_kind_of_data_is_refused_before_any_decoding():
    with pytest.raises(InputError, match="DPMRegressor learns from a log"):
        run(make_pipeline(PerCandidate(StandardScaler()), DPMRegressor()), max_rounds=0)
    logs = BanditLog(Toy().decode(SOURCES, START, 2), [0] * 30, range(30))
    with pytest.raises(InputError, match="PROTuner learns from references"):
        decode_loop(PROTuner(), Toy(), logs, max_rounds=0)


def test_a_learner_without_weights_is_refused_before_any_decoding():
    class Trees(ListEstimator):
        def fit(self, X): ...

    for learner in Trees(), GridSearchCV(make_pipeline(Trees()), {}):
        with pytest.raises(InputError, match="Trees is not linear"):
            run(learner, max_rounds=0)


def test_a_misspelt_weight_is_refused():
    with pytest.raises(InputError, match=r"no weight: tm\. These weights match no feature: TM"):
        run(PROTuner(), weights={"lm": 1, "TM": 1, "lex": 0}, max_rounds=0)
