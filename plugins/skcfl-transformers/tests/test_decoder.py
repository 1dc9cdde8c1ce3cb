import pickle
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from skcfl_transformers import TransformersDecoder, generation
from skcfl_transformers.agreement import agreement

from skcfl import InputError, SkcflWarning

T5, GPT2 = "google-t5/t5-small", "distilbert/distilgpt2"
PROMPT = "translate English to German: {source}"
SOURCES = ["The house is small.", "I like to read old books in the garden."]

translator = TransformersDecoder(T5, prompt=PROMPT, n_candidates=4, max_new_tokens=20)
sampler = TransformersDecoder(GPT2, search="sample", n_candidates=3, max_new_tokens=4)


pytestmark = pytest.mark.filterwarnings("ignore:.*cut at the length limit")


def column(lists, name):
    return [rows[:, lists.feature_names.index(name)] for rows in lists]


def test_translates():
    lists = translator.decode(SOURCES, {}, 10)
    assert lists.texts[0][0] == "Das Haus ist klein."
    assert lists.feature_names == ("log_prob", "mean_log_prob", "length", "agreement")
    assert lists.sizes.tolist() == [4, 4]
    assert lists.sources == SOURCES


def test_translation_features_equal_the_models_loss():
    lists = translator.decode(SOURCES[:1], {}, 10)
    tokenizer = transformers.AutoTokenizer.from_pretrained(T5)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5)
    inputs = tokenizer(PROMPT.format(source=SOURCES[0]), return_tensors="pt")
    assert len(set(column(lists, "length")[0])) > 1, "padding must be part of the test"
    for text, row in zip(lists.texts[0], lists[0], strict=True):
        labels = tokenizer(text, return_tensors="pt").input_ids
        mean, length = -model(**inputs, labels=labels).loss.item(), labels.shape[1]
        np.testing.assert_allclose(row[:3], [mean * length, mean, length], rtol=1e-3)


@pytest.mark.parametrize("search", ["beam", "sample"])
def test_causal_features_equal_the_models_loss_whatever_the_temperature(search):
    options = {"temperature": 0.6, "top_k": 3} if search == "sample" else {}
    decoder = replace(sampler, search=search, generate_options=options)
    lists = decoder.decode(["I went to the"], {}, 3)
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)
    model = transformers.AutoModelForCausalLM.from_pretrained(GPT2)
    for text, row in zip(lists.texts[0], lists[0], strict=True):
        tokens = tokenizer(f"I went to the {text}", return_tensors="pt").input_ids
        labels = torch.where(torch.arange(tokens.shape[1]) < 4, -100, tokens)
        mean = -model(tokens, labels=labels).loss.item()
        np.testing.assert_allclose(row[:3], [4 * mean, mean, 4], rtol=1e-3)


def test_a_candidate_ends_with_its_end_token():
    full_stop = 13
    options = {"eos_token_id": full_stop, "top_k": 3}
    decoder = replace(sampler, n_candidates=12, generate_options=options)
    lists = decoder.decode(["Thank you very"], {"length": -1}, 12)
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)
    tokens = [tokenizer.encode(f" {text}") for text in lists.texts[0]]
    assert column(lists, "length")[0].tolist() == [len(each) for each in tokens]
    assert tokens[0][-1] == full_stop and len(tokens[0]) < len(tokens[-1])


@pytest.mark.parametrize("name", ["log_prob", "mean_log_prob", "length", "agreement"])
@pytest.mark.parametrize("sign", [1, -1])
def test_the_weights_order_the_candidates_before_the_cut(name, sign):
    whole, cut = (translator.decode(SOURCES, {name: sign}, n_best) for n_best in (4, 1))
    for values, totals in zip(column(whole, name), whole.model_score, strict=True):
        assert totals.tolist() == sorted(sign * values, reverse=True)
    assert cut.texts == [texts[:1] for texts in whole.texts]
    np.testing.assert_array_equal(cut[1], whole[1][:1])


def test_samples_depend_on_the_seed_and_the_source_alone():
    state = torch.get_rng_state()
    together = sampler.decode(SOURCES, {}, 3).texts
    assert torch.equal(state, torch.get_rng_state())
    generation._remembered.cache_clear()
    torch.manual_seed(123)
    with ThreadPoolExecutor(2) as threads:
        apart = list(threads.map(lambda s: sampler.decode([s], {}, 3).texts[0], SOURCES[::-1]))
    assert apart[::-1] == together
    assert replace(sampler, seed=1).decode(SOURCES, {}, 3).texts != together


def test_repeated_samples_merge():
    lists = replace(sampler, generate_options={"top_k": 1}).decode(SOURCES[:1], {}, 3)
    assert lists.sizes.tolist() == [1]


def test_new_weights_generate_nothing_again():
    translator.decode(SOURCES, {}, 2)
    misses = generation._remembered.cache_info().misses
    packed = pickle.dumps(translator)
    pickle.loads(packed).decode(SOURCES, {"length": 1}, 4)
    assert generation._remembered.cache_info().misses == misses
    assert len(packed) < 1000


def test_a_chat_template_wraps_the_prompt():
    template = "Q: {{ messages[0].content }}{% if add_generation_prompt %} A:{% endif %}"
    chat = replace(sampler, search="beam", tokenizer_options={"chat_template": template})
    plain = replace(sampler, search="beam", prompt="Q: {source} A:")
    np.testing.assert_array_equal(*(each.decode(["{why}"], {}, 3)[0] for each in (chat, plain)))


@pytest.mark.parametrize("decoder", [translator, sampler])
def test_blank_sources_get_lists(decoder):
    assert len(replace(decoder, max_new_tokens=2).decode(["", "  "], {}, 2)) == 2


def test_a_source_that_does_not_fit_is_refused():
    options = {"model_max_length": 16}
    decoder = replace(translator, n_candidates=1, tokenizer_options=options)
    with pytest.raises(InputError, match=r"too long.*Split it"):
        decoder.decode(["The house is small. " * 50], {}, 1)
    with pytest.raises(InputError, match="1024 positions"):
        replace(sampler, max_new_tokens=1024).decode(["a"], {}, 1)


@pytest.mark.parametrize(
    "options", [{"search": "greedy"}, {"prompt": "x"}, {"n_candidates": 0}, {"seed": "1"}]
)
def test_refuses_bad_options(options):
    with pytest.raises(InputError, match=next(iter(options))):
        TransformersDecoder(T5, **options)


def test_refuses_what_it_cannot_use(tmp_path):
    with pytest.raises(InputError, match="weights for lm"):
        translator.decode(SOURCES, {"lm": 1}, 1)
    with pytest.raises(InputError, match="weights must be finite"):
        translator.decode(SOURCES, {"length": np.nan}, 1)
    with pytest.raises(InputError, match="Cannot load the model"):
        TransformersDecoder(tmp_path).decode(SOURCES, {}, 1)
    with pytest.raises(InputError, match="not trained to generate"):
        TransformersDecoder("sentence-transformers/all-MiniLM-L6-v2").decode(SOURCES, {}, 1)
    with pytest.raises(InputError, match="tempurature"):
        replace(sampler, generate_options={"tempurature": 2}).decode(SOURCES, {}, 1)


def token_log_probs(folder, source, tokens):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(source, return_tensors="pt")
    logits = model(inputs.input_ids, labels=torch.tensor([tokens])).logits[0]
    return logits.log_softmax(-1)[range(len(tokens)), tokens].detach().numpy()


def with_settings(folder, copy, **settings):
    shutil.copytree(folder, copy)
    config = transformers.GenerationConfig.from_pretrained(copy)
    config.update(**settings)
    config.save_pretrained(copy)
    return copy


@pytest.mark.parametrize("search", ["beam", "sample"])
@pytest.mark.parametrize("given_by", ["user", "model"])
def test_forced_tokens_are_not_scored(tiny_t5, tmp_path, search, given_by):
    forced = {"forced_bos_token_id": 5, "forced_eos_token_id": 1}
    options = {"suppress_tokens": [0, 2]} | (forced if given_by == "user" else {})
    folder = with_settings(tiny_t5, tmp_path / "m", **forced) if given_by == "model" else tiny_t5
    decoder = TransformersDecoder(
        folder, search=search, max_new_tokens=4, generate_options=options | {"min_new_tokens": 3}
    )
    with pytest.warns(SkcflWarning, match="3 of 3 candidates were cut"):
        lists = decoder.decode(["red cat"], {}, 3)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for text, row in zip(lists.texts[0], lists[0], strict=True):
        tokens = tokenizer.encode(text, add_special_tokens=False)
        assert tokens[0] == 5 and len(tokens) == 3
        total = token_log_probs(folder, "red cat", tokens)[1:].sum()
        np.testing.assert_allclose(row[:3], [total, total / 2, 2], rtol=1e-4)


def test_sampling_drops_the_models_own_penalties(tiny_gpt2, tmp_path):
    penalties = {"repetition_penalty": 5.0, "no_repeat_ngram_size": 1, "min_new_tokens": 6}
    penalties |= {"do_sample": True, "min_p": 0.9, "temperature": 0.1}
    plain = TransformersDecoder(tiny_gpt2, search="sample", max_new_tokens=8)
    strict = replace(plain, model=with_settings(tiny_gpt2, tmp_path / "m", **penalties))
    asked = replace(plain, generate_options=penalties)
    texts = [each.decode(["red cat"], {}, 16).texts for each in (plain, strict, asked)]
    assert texts[0] == texts[1] != texts[2]


def test_candidates_cut_at_the_limit_are_counted_each_time():
    for _ in range(2):
        with pytest.warns(SkcflWarning, match="2 of 4 candidates were cut"):
            replace(translator, max_new_tokens=9).decode(SOURCES, {}, 2)
    with warnings.catch_warnings(action="error", category=SkcflWarning):
        translator.decode(SOURCES, {}, 2)


@pytest.mark.parametrize("search", ["beam", "sample"])
def test_a_candidate_ends_with_its_stop_string(search):
    options = {"stop_strings": ["."]} | ({"top_k": 3} if search == "sample" else {})
    decoder = replace(sampler, search=search, n_candidates=6, generate_options=options)
    lists = decoder.decode(["Thank you very"], {"length": -1}, 6)
    tokenizer = transformers.AutoTokenizer.from_pretrained(GPT2)
    lengths = [len(tokenizer.encode(f" {text}")) for text in lists.texts[0]]
    assert column(lists, "length")[0].tolist() == lengths
    assert lists.texts[0][0].endswith(".") and lengths[0] < lengths[-1]


def test_return_dict_in_generate_changes_nothing(tiny_gpt2, tmp_path):
    plain = TransformersDecoder(tiny_gpt2, n_candidates=3, max_new_tokens=3)
    option = {"return_dict_in_generate": True}
    folder = with_settings(tiny_gpt2, tmp_path / "m", **option)
    for other in replace(plain, generate_options=option), replace(plain, model=folder):
        np.testing.assert_array_equal(*(each.decode(["cat"], {}, 3)[0] for each in (plain, other)))


def test_agreement():
    # "ab" has the n-grams a, b and ab, and shares one of them with "ac".
    np.testing.assert_allclose(agreement(["ab", "ac", "x", ""]), [1 / 9, 1 / 9, 0, 0])
    assert agreement([""]).tolist() == [1]
