"""Load sentence encoders and cross-encoders, and let them read texts of any length."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from sentence_transformers import CrossEncoder, SentenceTransformer

from skcfl import InputError
from skcfl_transformers.conversations import Turns, joined, newest, pieces, shortened
from skcfl_transformers.versions import announce, loading

# The names under which models save the words that they expect before each kind of text.
PROMPT_NAMES = {"query": ("query",), "document": ("document", "passage", "corpus")}


def load_encoder(model: str, device: str, kind: Any = SentenceTransformer) -> Any:
    announce(model)
    with loading(model) as (path, options):
        # A model's own choice of attention may be code on the hub.
        return kind(path, device=device, model_kwargs={"attn_implementation": None}, **options)


def load_cross_encoder(model: str, device: str) -> Any:
    encoder = load_encoder(model, device, CrossEncoder)
    # Unless it was saved as one, the library makes a cross-encoder of any model: with a head of
    # random weights, or from a language model's odds of "yes" and "no".
    loaded_as, trained_as = type(encoder.model).__name__, encoder.model.config.architectures
    is_classifier = loaded_as.endswith("Classification") and loaded_as in (
        trained_as or [loaded_as]
    )
    if not (encoder.module_kwargs or is_classifier):
        raise InputError(
            f"{model} is no cross-encoder, so its scores would mean nothing. For a language model "
            "use log_prob, and for a sentence encoder embedding."
        )
    return encoder


def embed(encoder: Any, conversations: Sequence[Turns], task: str) -> np.ndarray:
    """A row of unit length for each: the mean over the pieces of its newest turns."""
    prompt = _prompt(encoder, PROMPT_NAMES[task])

    def fits(text: str) -> bool:
        return _size(encoder, text, prompt=prompt, task=task) < _limit(encoder)

    texts = [joined(newest(each, lambda turns: fits(joined(turns)))) for each in conversations]
    encode = partial(
        encoder.encode, prompt=prompt, task=task, normalize_embeddings=True, show_progress_bar=False
    )
    split = [pieces(text, fits) for text in texts]
    rows = _means(encode([piece for each in split for piece in each]), split)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def cross_scores(encoder: Any, pairs: Sequence[tuple[Turns, str]]) -> np.ndarray:
    """The logits of each source with its text: the mean over the text's pieces."""
    size = partial(_size, encoder, prompt=_prompt(encoder, ()))
    fitted = [_fitted_pair(size, _limit(encoder), *pair) for pair in pairs]
    rows = logits(encoder, [(source, piece) for source, each in fitted for piece in each])
    return _means(rows, [each for _, each in fitted])


def logits(encoder: Any, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
    """What does not fit the model is cut off."""
    return encoder.predict(pairs, activation_fn=torch.nn.Identity(), show_progress_bar=False)


def _fitted_pair(
    size: Callable[[Any], int], limit: float, turns: Turns, text: str
) -> tuple[str, list[str]]:
    def fits(turns: Turns) -> bool:  # if both are long, each gets half
        return size((joined(turns), text)) < limit or size((joined(turns), ".")) <= limit / 2

    source = joined(shortened(newest(turns, fits), fits))
    return source, pieces(text, lambda piece: size((source, piece)) < limit)


def _prompt(encoder: Any, names: Sequence[str]) -> str | None:
    saved = map(encoder.prompts.get, (*names, encoder.default_prompt_name))
    return next(filter(None, saved), None)


def _limit(encoder: Any) -> float:
    return encoder.max_seq_length or math.inf


def _size(encoder: Any, text: str | tuple[str, str], **options: Any) -> int:
    """The number of tokens. It stops at the limit, since the encoder cuts there."""
    mask = encoder.preprocess([text], **options).get("attention_mask")
    return 0 if mask is None else int(mask.sum())


def _means(rows: np.ndarray, split: Sequence[Sequence[str]]) -> np.ndarray:
    """Each piece counts by its length."""
    by_text = np.split(np.asarray(rows, np.float64), np.cumsum(list(map(len, split)))[:-1])
    weights = [[len(piece) or 1 for piece in each] for each in split]
    return np.array([np.average(r, 0, w) for r, w in zip(by_text, weights, strict=True)])
