"""Generate one source's candidates, and measure their features."""

import copy
import hashlib
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
import transformers

from skcfl import InputError
from skcfl_transformers.agreement import agreement
from skcfl_transformers.conversations import asked
from skcfl_transformers.models import load_model, load_tokenizer
from skcfl_transformers.scoring import token_log_probs
from skcfl_transformers.tokens import Prompter

# Scoring holds a number for each row, position and word of the vocabulary.
SCORED_AT_ONCE = 8

# What sampling keeps of a model's own settings: which tokens begin, end or may not be in a text.
TOKEN_SETTINGS = ("_token_id", "suppress_tokens", "bad_words_ids", "stop_strings")

# `generate` samples from PyTorch's global generator, which threads share.
_in_use = Lock()


class Settings(Protocol):
    """The parameters of `TransformersDecoder`."""

    model: str | Path
    search: str
    n_candidates: int
    prompt: str
    max_new_tokens: int
    seed: int
    device: str
    generate_options: dict[str, Any]
    tokenizer_options: dict[str, Any]


class Candidates(NamedTuple):
    """A source's distinct texts."""

    texts: list[str]
    features: np.ndarray
    unfinished: np.ndarray  # cut at the length limit


class Output(NamedTuple):
    tokens: tuple[int, ...]
    n_forced: int  # at the start, such as a language's code
    unfinished: bool


def candidates(settings: Settings, sources: Sequence[str]) -> list[Candidates]:
    key = pickle.dumps(settings)  # hashable, whatever the options hold
    with _in_use, torch.inference_mode():
        return [_remembered(key, source) for source in sources]


# The weights play no part, so the later rounds of a loop can reuse the first one's work.
@lru_cache(maxsize=50_000)
def _remembered(key: bytes, source: str) -> Candidates:
    settings = pickle.loads(key)
    model = _load_model(settings.model, settings.device)
    tokenizer = _load_tokenizer(settings.model, pickle.dumps(settings.tokenizer_options))
    with _configured(model, tokenizer, settings) as options:
        n_new = model.generation_config.max_new_tokens
        prompt = Prompter(model, tokenizer, settings.prompt).input_tokens(asked(source), n_new)
        outputs = _generate(settings, model, tokenizer, prompt, source, options)
        # The model's own probabilities. Those of the search are bent by its settings.
        totals = []
        for start in range(0, len(outputs), SCORED_AT_ONCE):
            block = outputs[start : start + SCORED_AT_ONCE]
            rows = token_log_probs(model, [prompt], [[list(each.tokens) for each in block]])
            totals += rows[:, block[0].n_forced :].sum(1).tolist()
    # Several token sequences can spell one text. The likeliest stands for it.
    likeliest: dict[str, int] = {}
    for at in np.argsort(np.negative(totals), kind="stable"):
        text = tokenizer.decode(list(outputs[at].tokens), skip_special_tokens=True)
        likeliest.setdefault(text.strip(), at)
    texts, kept = list(likeliest), [outputs[at] for at in likeliest.values()]
    total = np.array(totals)[list(likeliest.values())]
    length = np.array([len(each.tokens) - each.n_forced for each in kept])
    features = np.column_stack([total, total / np.maximum(length, 1), length, agreement(texts)])
    return Candidates(texts, features, np.array([each.unfinished for each in kept]))


_load_model = lru_cache(maxsize=2)(load_model)


@lru_cache(maxsize=2)
def _load_tokenizer(name: str, options: bytes) -> Any:
    return load_tokenizer(name, pickle.loads(options))


@contextmanager
def _configured(model: Any, tokenizer: Any, settings: Settings) -> Iterator[Any]:
    """Give the model this search's settings for a while, and yield the options that are none.

    ``generate`` fills whatever it is not told from the model's settings, so they must be replaced.
    """
    own = model.generation_config
    config = copy.deepcopy(own)
    options: dict[str, Any] = {"do_sample": False, "num_beams": settings.n_candidates}
    if settings.search == "sample":
        kept = {name: each for name, each in vars(own).items() if name.endswith(TOKEN_SETTINGS)}
        config = transformers.GenerationConfig(**kept)
        options = {"do_sample": True, "num_beams": 1, "top_k": 0}
    options |= {
        "max_length": None,
        "max_new_tokens": settings.max_new_tokens,
        "num_return_sequences": settings.n_candidates,
        "pad_token_id": tokenizer.pad_token_id or tokenizer.eos_token_id,
        **settings.generate_options,
        "return_dict_in_generate": False,
    }
    try:
        others = config.update(**options)
        model.generation_config = config
        yield others
    except ValueError as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"{settings.model} cannot generate with {options}: {error}") from error
    finally:
        model.generation_config = own


def _generate(
    settings: Settings,
    model: Any,
    tokenizer: Any,
    prompt: list[int],
    source: str,
    options: dict[str, Any],
) -> list[Output]:
    """The distinct token sequences, each up to and including what ended it."""
    config, ids = model.generation_config, torch.tensor([prompt], device=model.device)
    if config.stop_strings:
        options = options | {"tokenizer": tokenizer}
    digest = hashlib.sha256(f"{settings.seed} {source}".encode(errors="surrogatepass")).digest()
    with torch.random.fork_rng():
        torch.manual_seed(int.from_bytes(digest[:8]))
        rows = model.generate(ids, attention_mask=torch.ones_like(ids), **options)
    first = 1 if model.config.is_encoder_decoder else len(prompt)
    n_forced = int(config.forced_bos_token_id is not None and first == 1)
    if config.forced_eos_token_id is not None:  # at the limit, it hides that a text was cut
        rows = rows[:, : first + max(config.max_new_tokens - 1, 1)]
    ends = np.isin(rows[:, first:].cpu(), config.eos_token_id)
    if config.stop_strings:
        stops = transformers.StopStringCriteria(tokenizer, config.stop_strings)
        for at in range(ends.shape[1]):
            ends[:, at] |= stops(rows[:, : first + at + 1], None).cpu().numpy()
    outputs = (
        Output(tuple(row[: end.argmax() + 1] if end.any() else row), n_forced, not end.any())
        for row, end in zip(rows[:, first:].tolist(), ends, strict=True)
    )
    return list(dict.fromkeys(outputs))
