import itertools
import json
import pickle
import re

import numpy as np
import pytest
import torch
import transformers
from click.testing import CliRunner
from filelock import FileLock
from safetensors.torch import load_file
from skcfl_transformers import CounterfactualFineTuner, cli, evidence, models, scoring, training
from skcfl_transformers.conversations import Answer, asked
from skcfl_transformers.examples import Example, Rows, held_out_rows
from skcfl_transformers.policy import Policy
from skcfl_transformers.tokens import Prompter
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyRegressor
from sklearn.exceptions import NotFittedError

from skcfl import BanditLog, InputError, NBest, NoImprovementWarning, SkcflWarning

ANIMALS, COLOURS = ["cat", "dog", "cow", "hen"], ["red", "blue", "green", "old"]
SOURCES = [" ".join(words) for words in itertools.product(*[COLOURS] * 3, ANIMALS)]
ANSWERS = ["good", "bad", "fine", "poor"]

pytestmark = pytest.mark.filterwarnings("ignore:From the reranker")


def bold(lora_rank=None):
    """A model with random weights has far to go."""
    rate = 0.02 if lora_rank else 0.1
    return {"learning_rate": rate, "max_change": 5, "max_epochs": 2, "lora_rank": lora_rank}


def make_log(liked, explores=True):
    """Simulated thumbs: mostly up for one word."""
    rng = np.random.default_rng(0)
    texts = [rng.permutation(ANSWERS).tolist() for _ in SOURCES]
    chosen = rng.integers(4, size=len(texts)) * explores
    lists = NBest(texts=texts, sources=SOURCES)
    up = rng.random(len(texts)) < np.where(np.array(lists.texts_at(chosen)) == liked, 0.95, 0.05)
    return BanditLog(lists, chosen, up, np.full(len(texts), 0.25) if explores else None)


def shuffled(logs, seed=0):
    reward = np.random.default_rng(seed).permutation(logs.reward)
    return BanditLog(logs, logs.chosen, reward, logs.propensity)


def least_likely(folder):
    model, tokenizer = models.load_model(str(folder), "cpu"), models.load_tokenizer(str(folder))
    prompter, answers = Prompter(model, tokenizer), list(map(Answer, ANSWERS))
    lists = [prompter.list_tokens(asked(source), answers) for source in SOURCES[::9]]
    return ANSWERS[np.mean(scoring.list_log_probs(model, lists), axis=0).argmin()]


def same_weights(first, second):
    first, second = (load_file(folder / "model.safetensors") for folder in (first, second))
    return first.keys() == second.keys() and all(first[key].equal(second[key]) for key in first)


@pytest.fixture(scope="module")
def thumbs(tiny_t5):
    return make_log(least_likely(tiny_t5))


@pytest.mark.parametrize(
    ("name", "objective", "lora_rank", "explores"),
    [
        ("tiny_t5", "picks", None, False),
        ("tiny_t5", "dc", 4, True),
        ("tiny_gpt2", "picks", 4, True),
        ("tiny_gpt2", "dpm", None, True),
        ("tiny_gpt2", "dc", None, False),
    ],
)
def test_the_saved_model_writes_what_was_liked(
    name, objective, lora_rank, explores, request, tmp_path
):
    start = request.getfixturevalue(name)
    liked = least_likely(start)
    tuner = CounterfactualFineTuner(start, tmp_path / "new", objective=objective, **bold(lora_rank))
    tuner.set_params(max_epochs=4).fit(make_log(liked, explores))
    assert tuner.changed_ and tuner.gain_ > 0.4 and not tuner.doubt_
    kind = "AutoModelForSeq2SeqLM" if name == "tiny_t5" else "AutoModelForCausalLM"
    model = getattr(transformers, kind).from_pretrained(tmp_path / "new")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "new")
    ids = tokenizer("old red blue cat", return_tensors="pt").input_ids
    [tokens] = model.generate(ids, max_new_tokens=4)
    assert tokenizer.decode(tokens[-2:]) == f"{liked} </s>"
    suffixes = {path.suffix for path in (tmp_path / "new").glob("[!.]*")}
    assert suffixes == {".json", ".safetensors"}


def test_is_an_estimator(tiny_t5, thumbs):
    tuner = clone(CounterfactualFineTuner(tiny_t5, **bold()))
    with pytest.raises(NotFittedError):
        tuner.predict(thumbs)
    state = torch.get_rng_state()
    copy = pickle.loads(pickle.dumps(tuner.fit(thumbs)))
    assert state.equal(torch.get_rng_state())
    assert set(thumbs.texts_at(copy.predict(thumbs))) == {least_likely(tiny_t5)}
    assert copy.score(thumbs) > 0.7


def test_the_scale_of_the_ratings_changes_only_the_gain(tiny_t5, thumbs):
    stars = BanditLog(thumbs, thumbs.chosen, 1 + 4 * thumbs.reward, thumbs.propensity)
    tuner = CounterfactualFineTuner(tiny_t5, objective="dpm", **bold())
    small, large = (clone(tuner).fit(logs) for logs in (thumbs, stars))
    assert large.gain_ == pytest.approx(4 * small.gain_, rel=0.02)


@pytest.mark.parametrize("seed", [0, 1, 2, None])
def test_ratings_that_say_nothing_leave_the_start(tiny_t5, thumbs, tmp_path, seed):
    all_up = BanditLog(thumbs, thumbs.chosen, np.ones(len(thumbs)), thumbs.propensity)
    logs = all_up if seed is None else shuffled(thumbs, seed)
    with pytest.warns(NoImprovementWarning, match="Kept the starting model.*no better than chance"):
        CounterfactualFineTuner(tiny_t5, tmp_path / "new", **bold()).fit(logs)
    assert same_weights(tiny_t5, tmp_path / "new")


@pytest.mark.parametrize("lora_rank", [None, 2])
def test_a_model_trained_on_bad_picks_is_not_handed_back_in_silence(
    tiny_t5, thumbs, tmp_path, monkeypatch, lora_rank
):
    ask = CounterfactualFineTuner._ask_reranker
    word = least_likely(tiny_t5)
    disliked = BanditLog(thumbs, thumbs.chosen, 1 - thumbs.reward, thumbs.propensity)
    picks = np.array([texts.index(word) for texts in thumbs.texts])
    monkeypatch.setattr(CounterfactualFineTuner, "_ask_reranker", lambda *a: (picks, ask(*a)[1]))
    tuner = CounterfactualFineTuner(tiny_t5, tmp_path / "new", **bold(lora_rank))
    with pytest.warns(NoImprovementWarning, match="may be worse"):
        tuner.fit(disliked)
    assert tuner.gain_ < -0.4 and same_weights(tiny_t5, tmp_path / "new")
    with pytest.warns(SkcflWarning, match="Fine-tuned.*may be worse"):
        tuner.set_params(safe=False, output_dir=tmp_path / "unsafe").fit(disliked)
    assert not same_weights(tiny_t5, tmp_path / "unsafe")


@pytest.mark.parametrize(
    ("n_moved", "level", "supported", "doubt"),
    [(20, 0, True, "^$"), (1, 0, True, "may be chance"), (20, -9, False, "turned away")],
)
def test_the_judge(n_moved, level, supported, doubt):
    examples = [Example([0], [[0], [1]], -1, 0.0, 1.0, np.array([1.0, 0.0]))] * 20
    before = [np.array([-2.0, -1.0])] * 20
    after = [each[::-1] + level for each in before[:n_moved]] + before[n_moved:]
    gain = evidence.held_out_gain(examples, np.arange(20), before, after, unit=2)
    assert gain.value == pytest.approx(n_moved / 10) and gain.supported == supported
    assert re.search(doubt, gain.doubt)


@pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
@pytest.mark.parametrize("lora_rank", [None, 2])
def test_no_matrix_moves_beyond_the_limit(tiny_t5, thumbs, lora_rank):
    tuner = CounterfactualFineTuner(tiny_t5, safe=False, **bold(lora_rank))
    new = tuner.set_params(max_change=0.03).fit(thumbs).model_.state_dict()
    start = load_file(tiny_t5 / "model.safetensors")
    changes = [float(new[key].dist(old) / old.norm()) for key, old in start.items()]
    assert max(changes) == pytest.approx(0.03, rel=1e-3)


def test_stops_when_the_held_out_loss_stalls_and_goes_back(tiny_t5, thumbs, monkeypatch):
    losses, seen = iter([3.0, 2.0, 2.5, float("nan")]), []

    def held_out_loss(self):
        seen.append({name: each.clone() for name, each in self.policy.trained.items()})
        return next(losses)

    monkeypatch.setattr(training.Training, "_held_out_loss", held_out_loss)
    tuner = CounterfactualFineTuner(tiny_t5, **bold()).set_params(max_epochs=4).fit(thumbs)
    assert [check["step"] for check in tuner.history_] == [0, 13, 26, 39]
    assert all(tuner.model_.get_parameter(name).equal(each) for name, each in seen[1].items())


@pytest.mark.parametrize("lora_rank", [None, 2])
def test_a_killed_fit_resumes_to_the_same_model(tiny_t5, thumbs, tmp_path, monkeypatch, lora_rank):
    steps, step_end = [], training.Training.on_step_end

    def dying(self, *arguments, **options):
        steps.append(1)
        if len(steps) == 17:
            raise KeyboardInterrupt
        step_end(self, *arguments, **options)

    tuner = CounterfactualFineTuner(tiny_t5, tmp_path / "whole", **bold(lora_rank))
    tuner.fit(thumbs).set_params(output_dir=tmp_path / "killed")
    monkeypatch.setattr(training.Training, "on_step_end", dying)
    with pytest.raises(KeyboardInterrupt):
        tuner.fit(thumbs)
    left = {path.name for path in (tmp_path / "killed").glob("[!.]*")}
    assert left == {"checkpoint.safetensors"}
    with pytest.raises(InputError, match="another log or other settings"):
        clone(tuner).set_params(learning_rate=0.2).fit(thumbs)
    with pytest.raises(InputError, match="another fit's checkpoint"):
        clone(tuner).fit(shuffled(thumbs))
    tuner.fit(thumbs)
    assert len(steps) == 17 + 26 - 14, "it goes on from the check at step 14 of 26"
    assert same_weights(tmp_path / "whole", tmp_path / "killed")


def test_an_inputs_rows_are_held_out_together(thumbs):
    logs = thumbs[np.repeat(np.arange(50), 3)]
    mask = held_out_rows(logs, 0.05, np.random.default_rng(0))
    assert mask.sum() == 30 and not set(logs.groups[mask]) & set(logs.groups[~mask])


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "ppo"},
        {"prompt": "x"},
        {"learning_rate": float("nan")},
        {"max_epochs": "many"},
        {"n_candidates": 1},
        {"validation_fraction": 1},
        {"batch_size": 1, "objective": "dpm"},
    ],
)
def test_refuses_bad_options(thumbs, options):
    with pytest.raises(InputError, match=next(iter(options))):
        CounterfactualFineTuner("unused", **options).fit(thumbs)


def test_refuses_what_it_cannot_use_or_would_overwrite(tiny_t5, thumbs, tmp_path):
    tuner = CounterfactualFineTuner(tiny_t5)
    with pytest.raises(InputError, match="no sources"):
        tuner.fit(BanditLog(NBest(texts=thumbs.texts), thumbs.chosen, thumbs.reward))
    for texts in ["good"], ["good", "good"]:
        alone = NBest(texts=[texts] * len(SOURCES), sources=SOURCES)
        with pytest.raises(InputError, match=r"only one answer.*several candidates"):
            tuner.fit(BanditLog(alone, 0 * thumbs.chosen, thumbs.reward))
    with pytest.raises(InputError, match="at least 5"):
        tuner.fit(thumbs[:3])
    with pytest.raises(InputError, match="already holds a model"):
        tuner.set_params(output_dir=tiny_t5).fit(thumbs)
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="new or empty folder"):
        tuner.set_params(output_dir=tmp_path).fit(thumbs)
    (tmp_path / "notes.txt").unlink()
    with FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="Another fit"):
        tuner.fit(thumbs)
    (tmp_path / "checkpoint.safetensors").write_text("cut")
    with pytest.raises(InputError, match="damaged"):
        tuner.fit(thumbs)


def test_no_model_is_written_over(tiny_t5, tiny_gpt2, thumbs, tmp_path):
    folder = tmp_path / "new"
    tuner = CounterfactualFineTuner(tiny_t5, folder, **bold()).fit(thumbs)
    before = {path: path.read_bytes() for path in folder.glob("[!.]*")}
    with pytest.raises(InputError, match="already holds a model"):
        CounterfactualFineTuner(tiny_gpt2, folder).fit(shuffled(thumbs))
    with pytest.raises(InputError, match="already holds a model"):
        tuner.save_pretrained(folder)
    assert before == {path: path.read_bytes() for path in folder.glob("[!.]*")}


@pytest.mark.filterwarnings("ignore::skcfl.NoImprovementWarning")
def test_a_fit_killed_while_saving_leaves_nothing_to_the_next(
    tiny_chat, tiny_gpt2, thumbs, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch, pytest.raises(FileNotFoundError):
        patch.setattr("skcfl_transformers.fine_tuner.RECORD", "absent/last.json")
        CounterfactualFineTuner(tiny_chat, tmp_path / "new").fit(shuffled(thumbs))
    CounterfactualFineTuner(tiny_gpt2, tmp_path / "new").fit(shuffled(thumbs))
    assert not transformers.AutoTokenizer.from_pretrained(tmp_path / "new").chat_template


def test_examples_hold_the_turns_and_no_end_after_a_cut(tiny_chat, read):
    cut = {"text": "It is", "finish_reason": "length"}
    logs = BanditLog(read([[("system", "Be brief."), ("user", "Hi")]], [cut, "Yes"]), [1], [1])
    model, tokenizer = (
        models.load_model(str(tiny_chat), "cpu"),
        models.load_tokenizer(str(tiny_chat)),
    )
    rows = Rows(logs, [0], [[0, 0]], Prompter(model, tokenizer), np.random.default_rng(0))
    [example] = rows.examples(np.array([True]), 2)
    assert tokenizer.decode(example.prompt).startswith("<|im_start|>system\nBe brief.<|im_end|>")
    assert list(map(tokenizer.decode, example.outputs)) == ["It is", "Yes<|im_end|>"]


@pytest.mark.parametrize(
    ("name", "objective", "lora_rank"),
    [("tiny_chat", "picks", 2), ("tiny_chat", "dc", None), ("tiny_t5", "dpm", None)],
)
def test_a_batch_goes_through_in_blocks_and_gets_its_whole_gradient(
    name, objective, lora_rank, request, monkeypatch
):
    rng = np.random.default_rng(0)
    examples = [
        Example(
            rng.integers(3, 15, 4).tolist(),
            [rng.integers(3, 15, size).tolist() for size in (longest, 3)],
            *(longest % 2, rng.random(), 0.5, rng.random(2)),
        )
        for longest in (2, 5, 8, 11, 60)
    ]
    model = models.load_model(str(request.getfixturevalue(name)), "cpu")
    policy, gradients, peaks = Policy(model, objective, 0.1, 5, lora_rank), [], []
    for tokens_at_once in 1000, 16:
        monkeypatch.setattr(scoring, "TOKENS_AT_ONCE", tokens_at_once)
        held = [0]  # the numbers kept for the gradient, as time goes by

        def kept(tensor, held=held):
            held.append(held[-1] + tensor.numel())
            return tensor

        def used(tensor, held=held):
            held.append(held[-1] - tensor.numel())
            return tensor

        policy.zero_grad()
        with torch.autograd.graph.saved_tensors_hooks(kept, used):
            policy.backward(examples)
        gradients.append(torch.cat([each.grad.ravel() for each in policy.trained.values()]))
        peaks.append(max(held))
    assert gradients[0].norm() > 0
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)
    assert peaks[1] < peaks[0] / 10, "less even than the longest row's share"


def test_the_command(tiny_t5, thumbs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers = [
        json.dumps({"id": at, "source": SOURCES[at], "text": text})
        for at, texts in enumerate(thumbs.texts)
        for text in texts
    ]
    rows = [f"{at},{thumbs.chosen[at]},{thumbs.reward[at]},0.25" for at in range(len(thumbs))]
    (tmp_path / "answers.jsonl").write_text("\n".join(answers))
    (tmp_path / "thumbs.csv").write_text("\n".join(["id,chosen,reward,propensity", *rows]))
    command = f"answers.jsonl thumbs.csv --model {tiny_t5} -o tuned --learning-rate 0.02"
    result = CliRunner().invoke(cli.main, f"{command} --max-change 5 --max-epochs 2")
    assert result.exit_code == 0, result.output
    assert "26/26" in result.stderr and "Fine-tuned the model." in result.stderr
    assert not same_weights(tiny_t5, tmp_path / "tuned")
    assert f"Loading the model '{tiny_t5}' from its folder." in result.stderr
    result = CliRunner().invoke(cli.main, f"{command} --reward-range 1 5")
    assert result.exit_code == 2 and "thumbs.csv" in result.stderr
    result = CliRunner().invoke(cli.main, f"{command} --prompt Translate")
    assert result.exit_code == 2 and "prompt must hold {source}" in result.stderr


class OnlyCandidate(BaseEstimator):
    def fit(self, X):
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


@pytest.mark.filterwarnings("ignore::skcfl.SkcflWarning")
def test_with_a_given_reranker_and_no_checks_one_answer_is_enough(tiny_t5, thumbs):
    word = least_likely(tiny_t5)
    alone = NBest(np.zeros((len(SOURCES), 1, 1)), texts=[[word]] * len(SOURCES), sources=SOURCES)
    tuner = CounterfactualFineTuner(tiny_t5, reranker=OnlyCandidate(), safe=False, **bold())
    tuner.set_params(reward_model=DummyRegressor())
    tuner.fit(BanditLog(alone, 0 * thumbs.chosen, thumbs.reward))
    assert set(thumbs.texts_at(tuner.predict(thumbs))) == {word}
