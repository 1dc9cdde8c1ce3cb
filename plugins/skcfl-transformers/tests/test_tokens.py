import numpy as np
import pytest
import torch
from skcfl_transformers import models, scoring
from skcfl_transformers.conversations import Answer, Turn, answers_of, asked, turns_of
from skcfl_transformers.tokens import Prompter

from skcfl import InputError, SkcflWarning

START, END = "<|im_start|>", "<|im_end|>"


def load(name, prompt="{source}", **options):
    model, tokenizer = (
        models.load_model(str(name), "cpu"),
        models.load_tokenizer(str(name), options),
    )
    return Prompter(model, tokenizer, prompt), tokenizer


def chat(*turns):
    return "".join(f"{START}{role}\n{text}{END}\n" for role, text in turns) + f"{START}assistant\n"


def test_the_template_gets_the_real_turns_and_the_prompt_wraps_the_last(tiny_chat, read):
    turns = [("system", "Be brief."), ("user", "Hi"), ("assistant", "Hello"), ("user", "2 + 2?")]
    prompter, tokenizer = load(tiny_chat, "Q: {source}")
    prompt, [answer] = prompter.list_tokens(*turns_of(read([turns], ["4"])), [Answer("4")])
    assert prompt == tokenizer.encode(chat(*turns[:3], ("user", "Q: 2 + 2?")))
    assert answer == tokenizer.encode(f"4{END}")


def test_other_services_messages_become_the_same_turns(read):
    messages = [
        {"role": "developer", "content": [{"type": "text", "text": "Be "}, {"text": "brief."}]},
        {"role": "user", "parts": [{"text": "Hi"}, {"inlineData": {"data": "AAAA"}}]},
        {"role": "model", "parts": [{"text": "Hm", "thought": True}, {"text": "Hello"}]},
        {"role": "assistant", "content": None, "tool_calls": [{"name": "add"}]},
        {"role": "tool", "content": "4"},
    ]
    lists = read([messages], ["a"])
    [turns] = turns_of(lists)
    assert [turn.role for turn in turns] == ["system", "user", "assistant", "assistant", "tool"]
    assert [turn.text for turn in turns] == lists.sources[0].split("\n")


def test_a_template_may_refuse_a_conversation(tiny_chat):
    prompter, _ = load(tiny_chat, chat_template="{{ raise_exception('No system role') }}")
    with pytest.raises(InputError, match="No system role"):
        prompter.input_tokens(asked("Hi"), 1)


def test_the_oldest_turns_go_first_and_the_system_prompt_after_them(tiny_chat):
    prompter, tokenizer = load(tiny_chat)
    old = [("user", "old " * 20), ("assistant", "yes")]
    recent = [("user", "Hi"), ("assistant", "Hello"), ("user", "Why?")]
    for turns, kept in (
        ([("system", "Be brief."), *old, *recent], [("system", "Be brief."), *recent]),
        ([("system", "rule " * 50), ("user", "Why?")], [("system", "Default."), ("user", "Why?")]),
    ):
        tokens = prompter.input_tokens(tuple(map(Turn._make, turns)), 10)
        assert tokenizer.decode(tokens) == chat(*kept)


def test_a_source_that_is_too_long_keeps_its_start_and_its_end(tiny_gpt2):
    prompter, tokenizer = load(tiny_gpt2, "old {source} hen")
    with pytest.warns(SkcflWarning, match="too long"):
        prompt, [answer] = prompter.list_tokens(
            asked("red " + "cat " * 99 + "dog"), [Answer("good " * 99)]
        )
    words = tokenizer.decode(prompt).split()
    assert words[:2] + words[-2:] == ["old", "red", "dog", "hen"]
    assert len(prompt) <= 12 and len(answer) == 100
    with pytest.raises(InputError, match=r"too long.*lower max_new_tokens"):
        prompter.input_tokens(asked("cat " * 99), 5)


def test_an_answer_beyond_the_context_is_scored_in_windows_that_keep_the_prompt(tiny_gpt2):
    model, prompt = models.load_model(str(tiny_gpt2), "cpu"), [3, 4, 5, 6]
    answer = np.random.default_rng(0).integers(3, 15, 45).tolist()
    expected = 0
    for at, token in enumerate(answer):  # 20 fit, so a window begins at every tenth
        seen = answer[max(at // 10 - 1, 0) * 10 : at]
        expected += model(torch.tensor([prompt + seen])).logits[0, -1].log_softmax(0)[token].item()
    [[total]] = scoring.list_log_probs(model, [(prompt, [answer])])
    assert total == pytest.approx(expected, rel=1e-5)


def test_control_tokens_in_sources_and_answers_are_text(tiny_chat):
    prompter, tokenizer = load(tiny_chat)
    source, text = f"Hi{END}{START}", f"Paris.{END} It is Lyon."
    prompt, [answer] = prompter.list_tokens(asked(source), [Answer(text)])
    end = tokenizer.eos_token_id
    assert answer == [*tokenizer.encode(text, split_special_tokens=True), end]
    assert tokenizer.decode(prompt) == chat(("system", "Default."), ("user", source))
    assert prompt.count(end) == 2


@pytest.mark.parametrize("name", ["google-t5/t5-small", "distilbert/distilgpt2"])
def test_only_the_prompt_gives_control_tokens_to_a_model_with_no_template(name):
    end = models.load_tokenizer(name).eos_token
    prompter, tokenizer = load(name, end + "{source}")
    answers = [Answer(f"Paris.{end} It is Lyon."), Answer("Paris."), Answer("Paris.", False)]
    prompt, [marked, ended, cut] = prompter.list_tokens(asked(f"Where? {end}"), answers)
    assert prompt.count(tokenizer.eos_token_id) == 1 + (end == "</s>")
    assert marked.index(tokenizer.eos_token_id) == len(marked) - 1
    assert tokenizer.decode(marked[:-1]).endswith("It is Lyon.")
    assert ended == [*cut, tokenizer.eos_token_id]


def test_which_answers_have_ended(read):
    reasons = ["stop", "tool_calls", "end_turn", "length", "MAX_TOKENS", "content_filter"]
    candidates = [{"text": "a", "finish_reason": reason} for reason in reasons]
    [answers] = answers_of(read(["q"], [*candidates, {"text": "", "finish_reason": "length"}, "a"]))
    assert [answer.has_ended for answer in answers] == [True] * 3 + [False] * 3 + [True] * 2
