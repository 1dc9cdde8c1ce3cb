"""Hugging Face models for skcfl: fine-tuning, features, a decoder and a reward model."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from skcfl import hookimpl
from skcfl_transformers.decoder import TransformersDecoder
from skcfl_transformers.features import (
    CrossEncoderScore,
    Embedding,
    LogProbability,
    SourceEmbedding,
)

if TYPE_CHECKING:
    from skcfl_transformers.fine_tuner import CounterfactualFineTuner
    from skcfl_transformers.losses import doubly_controlled_loss, dpm_loss
    from skcfl_transformers.reward import SentenceEncoderReward

__all__ = [
    "CounterfactualFineTuner",
    "SentenceEncoderReward",
    "TransformersDecoder",
    "doubly_controlled_loss",
    "dpm_loss",
]
# Any skcfl command may load this plugin, so what needs torch or scikit-learn loads at first use.
_HOMES = {
    "CounterfactualFineTuner": "fine_tuner",
    "SentenceEncoderReward": "reward",
    "doubly_controlled_loss": "losses",
    "dpm_loss": "losses",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


@hookimpl
def skcfl_decoders() -> dict[str, Callable[..., Any]]:
    return {"transformers": TransformersDecoder}


@hookimpl
def skcfl_features() -> dict[str, Callable[..., Any]]:
    return {
        "embedding": Embedding,
        "source_embedding": SourceEmbedding,
        "log_prob": LogProbability,
        "cross_encoder": CrossEncoderScore,
    }


@hookimpl
def skcfl_reward_models() -> dict[str, Callable[..., Any]]:
    from skcfl_transformers.reward import SentenceEncoderReward

    return {"sentence-encoder": SentenceEncoderReward}
