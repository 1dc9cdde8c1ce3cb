"""A generator as a policy over lists: its loss on a batch, and how far its weights may move."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from skcfl_transformers.examples import Example
from skcfl_transformers.losses import doubly_controlled_loss, dpm_loss
from skcfl_transformers.scoring import Window, block_log_probs, blocks

# A low-rank product moves far more slowly than its factors do. With this, one learning rate served
# t5-small both with adapters and without.
LORA_SPEED = 30


class Policy(torch.nn.Module):
    """Scores each candidate by its log-probability, and trains all weights but the embeddings.

    With ``lora_rank``, it trains an adapter beside each linear layer instead.
    """

    def __init__(
        self, model: Any, objective: str, alpha: float, mean_length: float, lora_rank: int | None
    ) -> None:
        super().__init__()
        self.model = model
        self.objective = objective
        self.alpha = alpha
        self.mean_length = mean_length
        self.adapters = []
        if lora_rank:
            import peft

            config = peft.LoraConfig(r=lora_rank, lora_alpha=lora_rank, target_modules="all-linear")
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "fan_in_fan_out")  # peft sets it by itself
                self.merged = peft.get_peft_model(model, config).merge_and_unload
            self.adapters = [layer for layer in model.modules() if hasattr(layer, "lora_B")]
        else:
            self.merged = lambda: model
            for layer in model.get_input_embeddings(), model.get_output_embeddings():
                layer.requires_grad_(False)
        self.trained = {name: each for name, each in model.named_parameters() if each.requires_grad}
        self.start = {name: each.detach().clone() for name, each in self.trained.items()}
        self.train()

    def train(self, mode: bool = True) -> "Policy":
        """Dropout stays off: the policy is the model as it will be used, and a resume is exact."""
        return super().train(False)

    def forward(self, block: Sequence[Window], n_candidates: int) -> torch.Tensor:
        return block_log_probs(self.model, block, n_candidates)

    def backward(self, examples: Sequence[Example]) -> None:
        """Add the gradient of a batch's loss, with only one block of tokens in memory at a time.

        The objectives compare a batch's rows, so they need all scores before any gradient. For
        "picks" the slope by each score is the same whatever the scores are.
        """
        first, *others = blocks(self.model, [(each.prompt, each.outputs) for each in examples])
        n_candidates = sum(len(each.outputs) for each in examples)
        rest = torch.zeros(n_candidates, device=self.model.device)
        if self.objective != "picks":
            with torch.no_grad():
                for block in others:
                    rest += self(block, n_candidates)
        self.loss(self(first, n_candidates) + rest.requires_grad_(), examples).backward()
        for block in others:
            self(block, n_candidates).backward(rest.grad)

    def loss(self, scores: torch.Tensor, examples: Sequence[Example]) -> torch.Tensor:
        # The objectives only compare a list's candidates: all could become unlikely, and one that
        # is far behind gets no gradient. The cross-entropy of the candidates prevents both.
        sizes = [len(each.outputs) for each in examples]
        kept = torch.stack([each.mean() for each in scores.split(sizes)])
        loss = -kept.mean() / self.mean_length
        if self.objective == "picks":
            return loss
        rows = [(each.shown, each.reward, each.propensity, each.predicted) for each in examples]
        shown, reward, propensity, predicted = zip(*rows, strict=True)
        log = scores, np.cumsum([0, *sizes]), shown, reward
        if self.objective == "dpm":
            return loss + dpm_loss(*log, propensity, alpha=self.alpha)
        return loss + doubly_controlled_loss(
            *log, np.concatenate(predicted), propensity, alpha=self.alpha
        )

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        """Steps in proportion to each weight's size, so that one rate suits different models."""
        sizes = {weight: _size(weight) for weight in self.trained.values()}
        for layer in self.adapters:
            sizes[layer.lora_A["default"].weight] *= LORA_SPEED
            sizes[layer.lora_B["default"].weight] = LORA_SPEED * _size(layer.weight)
        return [{"params": [weight], "lr": learning_rate * size} for weight, size in sizes.items()]

    @torch.no_grad()
    def hold(self, max_change: float) -> None:
        """Pull back each matrix that has moved by more than this share of its norm."""
        for layer in self.adapters:
            down, up = layer.lora_A["default"].weight, layer.lora_B["default"].weight
            change = ((up.T @ up) * (down @ down.T)).sum().sqrt()
            up *= _share_allowed(change, layer.weight, max_change)
        if not self.adapters:
            for name, weight in self.trained.items():
                start = self.start[name]
                weight.lerp_(start, 1 - _share_allowed(weight.dist(start), start, max_change))

    @torch.no_grad()
    def set_weights(self, weights: dict[str, torch.Tensor]) -> None:
        for name, weight in self.trained.items():
            weight.copy_(weights[name])


def _size(weight: torch.Tensor) -> float:
    """The root mean square, with a floor so that a bias of zeros can move."""
    norm = torch.linalg.vector_norm(weight.detach(), dtype=torch.float32)
    return max(float(norm) / weight.numel() ** 0.5, 1e-3)


def _share_allowed(change: torch.Tensor, start: torch.Tensor, max_change: float) -> float:
    limit = max_change * _size(start) * start.numel() ** 0.5
    return limit / max(float(change), limit)
