"""`TransformersDecoder`: the settings, and the ranking of what the model generates."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from skcfl import InputError, NBest, SkcflWarning

FEATURES = ("log_prob", "mean_log_prob", "length", "agreement")


@dataclass
class TransformersDecoder:
    """Generate candidates with a Hugging Face model, and order them by the weights.

    The weights choose among the candidates and do not steer the search. Each source is generated
    alone, so its list does not depend on the other sources or on the number of workers. Each
    process remembers its last 50,000 lists, so a loop's later rounds generate nothing.

    A token that was forced, such as a language's code, counts in no feature. A stop string ends a
    candidate and stays in its text. A blank source goes to the model like any other. One that is
    too long for the model is refused.

    Parameters
    ----------
    model : str or path
        A translation (encoder-decoder) or causal model: its name on the hub, or its folder.
    search : {"beam", "sample"}
        Samples are from the model's whole distribution, without its own temperature and penalties.
    n_candidates : int
        The beam's width or the number of samples, whatever ``n_best`` is. Repeated texts merge.
    prompt : str
        The model's input, in which ``{source}`` stands for the source. If the tokenizer has a chat
        template, this is the user's message.
    max_new_tokens : int
        A warning counts the candidates that were cut at this limit.
    seed : int
        With the source's text, it seeds the samples.
    device : str
        A PyTorch device.
    generate_options : dict, optional
        More arguments for ``generate``, such as ``temperature`` or ``forced_bos_token_id``.
    tokenizer_options : dict, optional
        More arguments for loading the tokenizer, such as ``src_lang``.
    """

    model: str | Path
    _: KW_ONLY
    search: str = "beam"
    n_candidates: int = 16
    prompt: str = "{source}"
    max_new_tokens: int = 128
    seed: int = 0
    device: str = "cpu"
    generate_options: dict[str, Any] = field(default_factory=dict)
    tokenizer_options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.search not in ("beam", "sample"):
            raise InputError(f"search is {self.search!r}, but must be 'beam' or 'sample'.")
        if "{source}" not in str(self.prompt):
            raise InputError(f"prompt must hold {{source}}, but is {self.prompt!r}.")
        for name, least in ("n_candidates", 1), ("max_new_tokens", 1), ("seed", 0):
            value = getattr(self, name)
            if not isinstance(value, int | np.integer) or value < least:
                raise InputError(f"{name} is {value!r}, not a whole number of at least {least}.")
            setattr(self, name, int(value))
        for name in "generate_options", "tokenizer_options":
            if not isinstance(getattr(self, name), dict):
                raise InputError(f"{name} is {getattr(self, name)!r}, not a dictionary.")
        # A worker may run in another folder.
        folder = Path(str(self.model)).expanduser()
        self.model = str(folder.absolute() if folder.is_dir() else self.model)

    @property
    def default_weights(self) -> dict[str, float]:
        """Rank by the mean log-probability, as beam search does."""
        return dict.fromkeys(FEATURES, 0.0) | {"mean_log_prob": 1.0}

    def decode(self, sources: Sequence[str], weights: Mapping[str, float], n_best: int) -> NBest:
        """Return each source's best ``n_best``. Empty ``weights`` stand for `default_weights`."""
        if n_best < 1:
            raise InputError(f"n_best is {n_best}, but must be at least 1.")
        weights = weights or self.default_weights
        if unknown := sorted(set(weights) - set(FEATURES)):
            raise InputError(
                f"There are weights for {', '.join(unknown)}, but the decoder's features are "
                f"{', '.join(FEATURES)}."
            )
        vector = np.array([weights.get(name, 0.0) for name in FEATURES], np.float64)
        if not np.isfinite(vector).all():
            raise InputError(f"The weights must be finite, but are {dict(weights)}.")
        from skcfl_transformers.generation import candidates

        texts, features, n_unfinished = [], [], 0
        for all_texts, rows, unfinished in candidates(self, sources):
            best = np.argsort(-(rows @ vector), kind="stable")[:n_best]
            texts.append([all_texts[at] for at in best])
            features.append(rows[best])
            n_unfinished += unfinished[best].sum()
        if n_unfinished:
            warnings.warn(
                f"{n_unfinished:,} of {sum(map(len, texts)):,} candidates were cut at the length "
                "limit before the model had ended them. Raise max_new_tokens to get them whole.",
                SkcflWarning,
                stacklevel=2,
            )
        return NBest(
            features,
            texts=texts,
            model_score=[rows @ vector for rows in features],
            sources=sources,
            feature_names=FEATURES,
        )
