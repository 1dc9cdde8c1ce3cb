"""Measure a generator's log-probability of outputs of any length, in bounded memory."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch.utils.checkpoint import checkpoint

from skcfl_transformers.tokens import Tokens

# Memory grows with the tokens: each has a number for each word, and in training for each layer.
TOKENS_AT_ONCE = 1024

Lists = Sequence[tuple[Tokens, list[Tokens]]]  # each one's prompt and outputs


class Window(NamedTuple):
    """As much of an output as the model can read at once."""

    candidate: int  # counted through all lists
    prompt: Tokens
    output: Tokens
    n_seen: int  # tokens at its start that an earlier window has scored

    @property
    def width(self) -> int:
        return len(self.prompt) + len(self.output)


@torch.inference_mode()
def list_log_probs(model: Any, lists: Lists) -> list[np.ndarray]:
    """For each prompt, its outputs' log-probabilities."""
    sizes = [len(outputs) for _, outputs in lists]
    totals = np.zeros(sum(sizes))
    for block in blocks(model, lists):
        totals += block_log_probs(model, block, len(totals)).cpu().numpy()
    return np.split(totals, np.cumsum(sizes)[:-1])


def blocks(model: Any, lists: Lists) -> list[list[Window]]:
    """All windows, in blocks of like width that hold at most `TOKENS_AT_ONCE` with padding."""
    found: list[list[Window]] = []
    for window in sorted(_windows(model.config, lists), key=lambda window: -window.width):
        if not found or (len(found[-1]) + 1) * found[-1][0].width > TOKENS_AT_ONCE:
            found.append([])
        found[-1].append(window)
    return found


def block_log_probs(model: Any, block: Sequence[Window], n_candidates: int) -> torch.Tensor:
    """This block's part of each candidate's log-probability."""
    by_prompt = defaultdict(list)
    for window in block:
        by_prompt[tuple(window.prompt)].append(window)
    outputs = [[window.output for window in each] for each in by_prompt.values()]
    with _recomputed_layers(model, torch.is_grad_enabled() and block[0].width > TOKENS_AT_ONCE):
        rows = token_log_probs(model, list(map(list, by_prompt)), outputs)
    places = [(window.candidate, window.n_seen) for each in by_prompt.values() for window in each]
    candidate, n_seen = torch.tensor(places, device=rows.device).T
    is_seen = torch.arange(rows.shape[1], device=rows.device) < n_seen[:, None]
    return rows.new_zeros(n_candidates).index_add(0, candidate, rows.masked_fill(is_seen, 0).sum(1))


def _windows(config: Any, lists: Lists) -> Iterator[Window]:
    """Each window of a long output has the whole prompt, and overlaps the last one by half."""
    positions = getattr(config, "max_position_embeddings", None)
    pairs = ((prompt, output) for prompt, outputs in lists for output in outputs)
    for candidate, (prompt, output) in enumerate(pairs):
        room = len(output)
        if positions:
            room = positions - (0 if config.is_encoder_decoder else len(prompt))
        yield Window(candidate, prompt, output[:room], 0)
        n_seen = room // 2
        for start in range(room - n_seen, len(output) - n_seen, room - n_seen):
            yield Window(candidate, prompt, output[start : start + room], n_seen)


@contextmanager
def _recomputed_layers(model: Any, is_needed: bool) -> Iterator[None]:
    """Keep only each layer's input for the gradient. transformers' own switch needs dropout on."""
    kind = transformers.modeling_layers.GradientCheckpointingLayer
    layers = [layer for layer in model.modules() if isinstance(layer, kind)] if is_needed else []
    for layer in layers:
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def token_log_probs(
    model: Any, prompts: Sequence[Tokens], outputs: Sequence[Sequence[Tokens]]
) -> torch.Tensor:
    """A row for each output of each prompt: its tokens' log-probabilities, then zeros."""
    flat = [tokens for each in outputs for tokens in each]
    owner = [at for at, each in enumerate(outputs) for _ in each]
    targets, wanted = _padded(flat, model.device)
    # Padding comes last, where no real position of a decoder can see it, so it needs no mask.
    if model.config.is_encoder_decoder:
        ids, mask = _padded(prompts, model.device)
        encoded = model.get_encoder()(input_ids=ids, attention_mask=mask.long())[0]
        start = torch.full_like(targets[:, :1], _decoder_start(model.generation_config))
        predicting = wanted
        inputs = {
            "encoder_outputs": transformers.modeling_outputs.BaseModelOutput(encoded[owner]),
            "attention_mask": mask[owner].long(),
            "decoder_input_ids": torch.cat([start, targets[:, :-1]], 1),
        }
    else:
        rows = [prompts[at] + tokens[:-1] for at, tokens in zip(owner, flat, strict=True)]
        ids, real = _padded(rows, model.device)
        first = ids.new_tensor([len(prompts[at]) - 1 for at in owner])
        predicting = real & (torch.arange(ids.shape[1], device=ids.device) >= first[:, None])
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    # Logits are a small model's main cost, so none are made for the prompt or the padding.
    head = model.get_output_embeddings()
    with head.register_forward_pre_hook(lambda _, states: states[0][predicting][None]):
        logits = model(**inputs, use_cache=False).logits[0]
    losses = torch.nn.functional.cross_entropy(logits.float(), targets[wanted], reduction="none")
    return losses.new_zeros(wanted.shape).masked_scatter(wanted, -losses)


def _padded(rows: Sequence[Tokens], device: Any) -> tuple[torch.Tensor, torch.Tensor]:
    width = max(map(len, rows))
    ids = torch.tensor([row + [0] * (width - len(row)) for row in rows], device=device)
    lengths = ids.new_tensor([len(row) for row in rows])
    return ids, torch.arange(width, device=device) < lengths[:, None]


def _decoder_start(config: Any) -> int:
    starts = config.decoder_start_token_id, config.bos_token_id, config.pad_token_id
    return next(token for token in starts if token is not None)
