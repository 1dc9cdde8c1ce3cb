"""Load a generator and its tokenizer."""

from typing import Any

import torch
import transformers

from skcfl import InputError
from skcfl_transformers.versions import announce, loading


def best_device(device: str = "auto") -> str:
    """``auto`` is a GPU if there is one."""
    if device != "auto":
        return device
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def load_model(name: str, device: str, dtype: Any = "auto") -> Any:
    announce(name)
    with loading(name) as (path, options):
        translates = transformers.AutoConfig.from_pretrained(path, **options).is_encoder_decoder
        kind: Any = (
            transformers.AutoModelForSeq2SeqLM if translates else transformers.AutoModelForCausalLM
        )
        model, report = kind.from_pretrained(
            path,
            dtype=torch.float32 if device == "cpu" else dtype,
            attn_implementation=None,  # a model's own choice may be code on the hub
            output_loading_info=True,
            **options,
        )
    if report["missing_keys"]:  # transformers would fill them in at random
        raise InputError(
            f"The model {name} was not trained to generate: it has no weights for "
            f"{min(report['missing_keys'])}."
        )
    return model.to(device).eval()


def load_tokenizer(name: str, given: dict[str, Any] | None = None) -> Any:
    with loading(name) as (path, options):
        return transformers.AutoTokenizer.from_pretrained(path, **(given or {}) | options)
