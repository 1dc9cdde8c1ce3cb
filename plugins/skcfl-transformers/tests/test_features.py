import shutil

import numpy as np
import pytest
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from skcfl_transformers import features, models, scoring

from skcfl import InputError, NBest, registry

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SOURCES = ["What is the capital of France?", "Which animal barks?"]
TEXTS = [["Bananas are yellow.", "Paris is its capital.", ""], ["A dog barks.", "It rains."]]
lists = NBest(texts=TEXTS, sources=SOURCES)
words = NBest(texts=[["good cat", "bad", ""], ["old red hen"]], sources=["red cat dog", "hen"])


def compute(name, lists, **options):
    """As in learning."""
    pinned = registry.create("features", name, **options).pinned()
    return registry.create("features", name, model=pinned).compute(lists)


def test_embeddings_are_the_encoders():
    encoder = SentenceTransformer(ENCODER)
    columns = compute("embedding", lists, model=ENCODER)
    cosine = columns.pop("cosine")
    assert cosine[1] > cosine[0] + 0.3 and cosine[3] > cosine[4] + 0.3
    expected = encoder.encode([*TEXTS[0], *TEXTS[1]])
    np.testing.assert_allclose(np.column_stack(list(columns.values())), expected, atol=1e-5)
    routes = NBest(systems=[["a", "b"], ["a"]], sources=SOURCES)
    columns = compute("source_embedding", routes, model="all-MiniLM-L6-v2")
    expected = encoder.encode(SOURCES)[[0, 0, 1]]
    np.testing.assert_allclose(np.column_stack(list(columns.values())), expected, atol=1e-5)


def test_a_cross_encoder_prefers_the_answer():
    score = compute("cross_encoder", lists)["score"]
    assert score[:3].argmax() == 1 and score[3] > score[4] + 5


@pytest.mark.parametrize("name", ["tiny_t5", "tiny_gpt2"])
@pytest.mark.parametrize("tokens_at_once", [1, 1000])
def test_log_probabilities_equal_the_models_loss(name, tokens_at_once, request, monkeypatch):
    monkeypatch.setattr(scoring, "TOKENS_AT_ONCE", tokens_at_once)
    folder = str(request.getfixturevalue(name))
    model, tokenizer = models.load_model(folder, "cpu"), models.load_tokenizer(folder)
    expected = []
    for source, texts in zip(words.sources, words.texts, strict=True):
        for text in texts:
            ids, labels = tokenizer.encode(source), tokenizer.encode(f"{text} </s>")
            length = len(labels)
            if name == "tiny_gpt2":
                ids, labels = ids + labels, [-100] * len(ids) + labels
            mean = -model(torch.tensor([ids]), labels=torch.tensor([labels])).loss.item()
            expected.append([mean * length, mean])
    columns = compute("log_prob", words, model=folder)
    np.testing.assert_allclose(np.c_[columns["total"], columns["mean"]], expected, rtol=1e-4)


def matrix(columns):
    return np.column_stack([values for name, values in columns.items() if name != "cosine"])


def test_an_encoder_gets_its_saved_prompts(tiny_encoder):
    encoder = SentenceTransformer(str(tiny_encoder))
    source, text = encoder.encode(["old hen", "green old red hen"], normalize_embeddings=True)
    columns = compute("embedding", words[[1]], model=str(tiny_encoder))
    np.testing.assert_allclose(matrix(columns), [text], atol=1e-5)
    np.testing.assert_allclose(columns["cosine"], [source @ text], atol=1e-5)


@pytest.mark.parametrize(
    ("feature", "name"),
    [("source_embedding", "tiny_encoder"), ("cross_encoder", "tiny_cross_encoder")],
)
def test_an_encoder_loses_the_oldest_turns_first(feature, name, request, read):
    rules, recent = ("system", "fine " * 30), [("user", "cow"), ("assistant", "bad")]
    chats = [[rules, *recent, ("user", question)] for question in ("cat", "dog")]
    model = str(request.getfixturevalue(name))
    found = matrix(compute(feature, read(chats, ["good"]), model=model))
    expected = matrix(compute(feature, read(["cow bad cat", "cow bad dog"], ["good"]), model=model))
    np.testing.assert_allclose(found, expected, atol=1e-5)
    # A source that is one long text keeps its end too.
    plain = read(["fine " * 30 + question for question in ("cat", "dog")], ["good"])
    for rows in found, matrix(compute(feature, plain, model=model)):
        assert abs(rows[0] - rows[1]).max() > 1e-3


@pytest.mark.parametrize(
    ("feature", "name"),
    [
        ("embedding", "tiny_encoder"),
        ("cross_encoder", "tiny_cross_encoder"),
        ("log_prob", "tiny_gpt2"),
    ],
)
def test_each_word_of_a_long_answer_counts(feature, name, request):
    texts = ["good " * at + "poor " + "good " * (49 - at) for at in range(50)]
    long = NBest(texts=[[*texts, "good " * 50]], sources=["red cat"])
    rows = matrix(compute(feature, long, model=str(request.getfixturevalue(name))))
    assert abs(rows[:-1] - rows[-1]).max(axis=1).min() > 1e-5


def test_a_name_with_no_version_computes_what_it_always_has(tiny_encoder, tiny_cross_encoder, read):
    source, text = "fine " * 20 + "\ncat", "good " * 20 + "bad"
    chat = read([[("system", "fine " * 20), ("user", "cat")]], [text])
    rows = SentenceTransformer(str(tiny_encoder)).encode([source, text], normalize_embeddings=True)
    columns = features.Embedding(str(tiny_encoder)).compute(chat)
    np.testing.assert_allclose(matrix(columns), rows[1:], atol=1e-5)
    np.testing.assert_allclose(columns["cosine"], [rows[0] @ rows[1]], atol=1e-5)
    encoder = CrossEncoder(str(tiny_cross_encoder), activation_fn=torch.nn.Identity())
    columns = features.CrossEncoderScore(str(tiny_cross_encoder)).compute(chat)
    np.testing.assert_allclose(columns["score"], encoder.predict([(source, text)]), atol=1e-5)


def test_log_prob_reads_the_turns_and_why_a_text_ends(tiny_chat, read):
    cut = {"text": "4", "finish_reason": "length"}
    chat = read([[("system", "Be brief."), ("user", "2 + 2?")]], ["4", cut])
    model, tokenizer = (
        models.load_model(str(tiny_chat), "cpu"),
        models.load_tokenizer(str(tiny_chat)),
    )
    prompt = tokenizer.apply_chat_template(chat.messages[0], add_generation_prompt=True).input_ids
    answer = tokenizer.encode("4<|im_end|>")
    chances = model(torch.tensor([prompt + answer[:1]])).logits[0, -2:].log_softmax(-1)
    four, end = chances[[0, 1], answer].tolist()
    total = compute("log_prob", chat, model=str(tiny_chat))["total"]
    np.testing.assert_allclose(total, [four + end, four], rtol=1e-4)


def test_the_cache_serves_until_the_model_changes(tiny_gpt2, tiny_t5, tmp_path, monkeypatch):
    folder = str(shutil.copytree(tiny_gpt2, tmp_path / "model"))
    first = compute("log_prob", words, model=folder)["total"]
    with monkeypatch.context() as patch:
        patch.delattr(features, "_load")
        assert compute("log_prob", words[[1]], model=folder)["total"] == first[3:]
    shutil.copytree(tiny_t5, folder, dirs_exist_ok=True)
    assert (compute("log_prob", words, model=folder)["total"] != first).all()


def test_works_with_nowhere_to_cache(tiny_gpt2, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SKCFL_CACHE", str(tmp_path / "file" / "cache"))
    assert (compute("log_prob", NBest(texts=words.texts), model=str(tiny_gpt2))["mean"] < 0).all()


def test_says_what_is_missing(tmp_path):
    with pytest.raises(InputError, match="reads sources"):
        compute("cross_encoder", NBest(texts=TEXTS))
    with pytest.raises(InputError, match="reads text"):
        compute("embedding", NBest(systems=[["a"]]))
    with pytest.raises(InputError, match="Cannot load the model"):
        compute("embedding", lists, model=str(tmp_path / "absent"))


@pytest.mark.parametrize("name", ["tiny_chat", "tiny_gpt2", "tiny_encoder"])
def test_other_models_are_no_cross_encoders(name, request):
    with pytest.raises(InputError, match="no cross-encoder"):
        compute("cross_encoder", words, model=str(request.getfixturevalue(name)))


def test_a_language_model_that_was_saved_as_a_cross_encoder_is_one(tiny_chat, tmp_path):
    template = "{% for m in messages %}{{ m.content }}:{% endfor %}"
    encoder = CrossEncoder(str(tiny_chat), processor_kwargs={"chat_template": template})
    encoder.save(str(tmp_path / "reranker"), create_model_card=False)
    scores = compute("cross_encoder", words[[1]], model=str(tmp_path / "reranker"))["score"]
    expected = encoder.predict([("hen", "old red hen")], activation_fn=torch.nn.Identity())
    np.testing.assert_allclose(scores, expected, rtol=1e-4)
