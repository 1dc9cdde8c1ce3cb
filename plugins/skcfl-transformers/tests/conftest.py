import itertools
import json

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from sentence_transformers import SentenceTransformer

from skcfl import BanditLog, NBest, read_nbest

TOPICS = {
    "dog": "puppy", "car": "automobile", "doctor": "physician", "ocean": "sea", "song": "melody",
    "house": "cottage", "rain": "drizzle", "money": "cash", "forest": "woods", "book": "novel",
    "king": "monarch", "shoe": "sneaker",
}  # fmt: skip
FRAMES = ["Tell me about the {}.", "What is a {}?", "Describe this {}.", "I saw a {}.", "My {}"]


@pytest.fixture(scope="session")
def logs():
    """Simulated thumbs: up for the answer on the source's topic. The feature says nothing."""
    rng = np.random.default_rng(0)
    sources, texts, right = [], [], []
    for topic, frame in itertools.product(TOPICS, FRAMES):
        others = rng.choice([each for each in TOPICS if each != topic], 2, replace=False)
        topics = rng.permutation([topic, *others]).tolist()
        sources.append(frame.format(topic))
        texts.append([f"It is a {TOPICS[each]}." for each in topics])
        right.append(topics.index(topic))
    features = rng.normal(size=(len(texts), 3, 1))
    lists = NBest(features, texts=texts, sources=sources, feature_names=["noise"])
    rows = np.repeat(np.arange(len(lists)), 3)
    chosen = np.tile(np.arange(3), len(lists))
    reward = chosen == np.array(right)[rows]
    return BanditLog(lists[rows], chosen, reward, np.full(len(rows), 1 / 3))


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SKCFL_CACHE", str(tmp_path / "cache"))


WORDS = "<pad> </s> <unk> good bad fine poor red blue green old cat dog cow hen".split()  # noqa: SIM905


def save_tiny(folder, kind, config):
    vocabulary = {word: at for at, word in enumerate(WORDS)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unk>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    ).save_pretrained(folder)
    config.update({"vocab_size": len(WORDS), "pad_token_id": 0, "eos_token_id": 1})
    torch.manual_seed(0)
    kind(config).save_pretrained(folder)
    return folder


def save_tiny_t5(folder):
    config = transformers.T5Config(
        d_model=32, d_kv=16, d_ff=64, num_layers=1, num_heads=2, decoder_start_token_id=0
    )
    return save_tiny(folder, transformers.T5ForConditionalGeneration, config)


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    return save_tiny_t5(tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="session")
def tiny_gpt2(tmp_path_factory):
    config = transformers.GPT2Config(
        n_embd=32, n_layer=1, n_head=2, n_positions=24, bos_token_id=1, initializer_range=0.1
    )
    return save_tiny(tmp_path_factory.mktemp("gpt2"), transformers.GPT2LMHeadModel, config)


CHAT = (
    "{% if messages[0].role != 'system' %}<|im_start|>system\nDefault.<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@pytest.fixture(scope="session")
def tiny_chat(tmp_path_factory):
    """Each byte is a token."""
    folder, in_bytes = tmp_path_factory.mktemp("chat"), tokenizers.pre_tokenizers.ByteLevel
    letters = {letter: at for at, letter in enumerate(["yes", "no", *sorted(in_bytes.alphabet())])}
    words = tokenizers.Tokenizer(tokenizers.models.BPE(letters, []))
    words.pre_tokenizer = in_bytes(add_prefix_space=False)
    words.decoder = tokenizers.decoders.ByteLevel()
    words.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=words, eos_token="<|im_end|>", pad_token="<|im_end|>", chat_template=CHAT
    ).save_pretrained(folder)
    config = transformers.LlamaConfig(
        **SMALL, vocab_size=260, eos_token_id=259, max_position_embeddings=128
    )
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


SMALL = {
    "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2,
    "initializer_range": 0.3,
}  # fmt: skip


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """It reads 12 words, and has prompts."""
    config = transformers.BertConfig(**SMALL, max_position_embeddings=12)
    bare = save_tiny(tmp_path_factory.mktemp("bert"), transformers.BertModel, config)
    folder = tmp_path_factory.mktemp("encoder")
    encoder = SentenceTransformer(str(bare), prompts={"query": "old ", "passage": "green "})
    encoder.save(str(folder), create_model_card=False)
    return folder


@pytest.fixture(scope="session")
def tiny_cross_encoder(tmp_path_factory):
    config = transformers.BertConfig(**SMALL, max_position_embeddings=12, num_labels=1)
    kind = transformers.BertForSequenceClassification
    return save_tiny(tmp_path_factory.mktemp("cross"), kind, config)


@pytest.fixture
def read(tmp_path):
    """One list for each source: a text, messages, or (role, text) pairs."""

    def read(sources, candidates):
        def prompt(source):
            is_pairs = isinstance(source[0], tuple)
            return [{"role": r, "content": text} for r, text in source] if is_pairs else source

        lines = [
            json.dumps({"id": at, "prompt": prompt(source), "candidates": candidates})
            for at, source in enumerate(sources)
        ]
        (tmp_path / "lists.jsonl").write_text("\n".join(lines))
        return read_nbest(tmp_path / "lists.jsonl")

    return read
