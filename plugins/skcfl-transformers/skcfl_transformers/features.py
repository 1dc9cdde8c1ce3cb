"""Features that pretrained models compute from text, for the hook ``skcfl_features``.

torch is imported only when a text is not in the cache.

Learning puts the model's version into the features' names. Weights with no version in a name come
from skcfl 0.2, whose encoders got no prompt and only the start of a text. They still get just that.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from typing import Any, ClassVar

import numpy as np

from skcfl import InputError, NBest
from skcfl_transformers.conversations import Answer, Turns, answers_of, asked, turns_of
from skcfl_transformers.versions import is_pinned, pinned

ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# A tokenizer cannot serve two threads, and a second thread should wait for the first's results.
_in_use = Lock()


@dataclass
class _Pretrained:
    model: str
    owner: ClassVar[str] = ""  # on the hub, for a name without one

    def pinned(self) -> str:
        return pinned(str(self.model), self.owner)


@dataclass
class _Encoded(_Pretrained):
    model: str = ENCODER
    owner = "sentence-transformers"

    def _embedded(self, conversations: list[Turns], texts: list[str], task: str) -> np.ndarray:
        if is_pinned(str(self.model)):
            return embeddings(self.pinned(), conversations, task)
        return _rows("embedding", "encoder", self.pinned(), list(zip(texts)), _cut_embeddings)

    def _of_sources(self, lists: NBest, feature: str) -> np.ndarray:
        rows = self._embedded(turns_of(lists), _sources(lists, feature), "query")
        return rows.repeat(lists.sizes, axis=0)


class Embedding(_Encoded):
    """The sentence embedding of each text, of unit length, and its cosine with the source's."""

    def compute(self, lists: NBest) -> dict[str, np.ndarray]:
        texts = [answer.text for answer in _answers(lists, "embedding")]
        rows = self._embedded(list(map(asked, texts)), texts, "document")
        columns = _numbered(rows)
        if lists.sources is not None:
            columns["cosine"] = (rows * self._of_sources(lists, "embedding")).sum(axis=1)
        return columns


class SourceEmbedding(_Encoded):
    """The sentence embedding of the source. It needs no text, so it serves for routing."""

    def compute(self, lists: NBest) -> dict[str, np.ndarray]:
        return _numbered(self._of_sources(lists, "source_embedding"))


@dataclass
class LogProbability(_Pretrained):
    """A language model's log-probability of each text and its end, given the source if any."""

    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"

    def compute(self, lists: NBest) -> dict[str, np.ndarray]:
        pairs = _paired(turns_of(lists), lists, _answers(lists, "log_prob"))
        total, length = _rows("log_prob", "generator", self.pinned(), pairs, _log_probs).T
        return {"total": total, "mean": total / length}


@dataclass
class CrossEncoderScore(_Pretrained):
    """A cross-encoder's logit for the source and the text; one for each label, if it has more."""

    model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    owner = "cross-encoder"

    def compute(self, lists: NBest) -> dict[str, np.ndarray]:
        sources = _sources(lists, "cross_encoder")
        texts = [answer.text for answer in _answers(lists, "cross_encoder")]
        pairs = _paired(turns_of(lists) if is_pinned(str(self.model)) else sources, lists, texts)
        score = _cross_scores if is_pinned(str(self.model)) else _cut_cross_scores
        rows = _rows("cross_encoder", "cross_encoder", self.pinned(), pairs, score)
        return {"score": rows[:, 0]} if rows.shape[1] == 1 else _numbered(rows)


def embeddings(
    model: str, conversations: Sequence[Turns], task: str, device: str = "auto"
) -> np.ndarray:
    """A row of unit length for each, as a "query" or as a "document"."""

    def compute(encoder: Any, block: Any) -> np.ndarray:
        from skcfl_transformers.encoders import embed

        return embed(encoder, [turns for turns, _ in block], task)

    items = [(turns, task) for turns in conversations]
    return _rows("embedding", "encoder", model, items, compute, device)


def _answers(lists: NBest, feature: str) -> list[Answer]:
    if not (answers := answers_of(lists)):
        raise InputError(f"The feature {feature} reads text, but these lists hold none.")
    return [answer for each in answers for answer in each]


def _sources(lists: NBest, feature: str) -> list[str]:
    if (sources := lists.sources) is None:
        raise InputError(f"The feature {feature} reads sources, but these lists hold none.")
    return sources


def _paired(sources: Sequence[Any], lists: NBest, candidates: Sequence[Any]) -> list[Any]:
    owners = np.repeat(np.arange(len(lists)), lists.sizes).tolist()
    return [(sources[at], each) for at, each in zip(owners, candidates, strict=True)]


def _numbered(rows: np.ndarray) -> dict[str, np.ndarray]:
    return {str(at): column for at, column in enumerate(rows.T)}


def _cut_embeddings(encoder: Any, block: Any) -> np.ndarray:
    texts = [text for (text,) in block]
    return encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)


def _cross_scores(encoder: Any, pairs: Any) -> np.ndarray:
    from skcfl_transformers.encoders import cross_scores

    return cross_scores(encoder, pairs)


def _cut_cross_scores(encoder: Any, pairs: Any) -> np.ndarray:
    from skcfl_transformers.encoders import logits

    return logits(encoder, pairs)


def _log_probs(loaded: Any, pairs: Any) -> np.ndarray:
    from skcfl_transformers.scoring import list_log_probs

    model, prompter = loaded
    # Each alone, or else a value would depend on which of a list's others were in the cache.
    lists = [prompter.list_tokens(turns, [answer]) for turns, answer in pairs]
    lengths = [len(tokens) for _, [tokens] in lists]
    return np.column_stack([np.concatenate(list_log_probs(model, lists)), lengths])


def _rows(
    feature: str,
    kind: str,
    model: str,
    items: Any,
    compute: Callable[[Any, Any], Any],
    device: str = "auto",
) -> np.ndarray:
    from skcfl_transformers.cache import cached_rows

    with _in_use:
        return cached_rows(
            feature, model, items, lambda new: compute(_load(kind, model, device), new)
        )


@lru_cache(maxsize=3)
def _load(kind: str, model: str, device: str) -> Any:
    from skcfl_transformers.models import best_device, load_model, load_tokenizer
    from skcfl_transformers.tokens import Prompter

    if kind == "generator":
        generator = load_model(model, best_device(device))
        return generator, Prompter(generator, load_tokenizer(model))
    from skcfl_transformers.encoders import load_cross_encoder, load_encoder

    return (load_encoder if kind == "encoder" else load_cross_encoder)(model, best_device(device))
