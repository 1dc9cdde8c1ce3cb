"""Whether a log supports a fine-tuned model, and if not, the words that say why."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skcfl import BanditLog
from skcfl.evaluation import measure_gain
from skcfl.objectives import row_values
from skcfl_transformers.examples import Example
from skcfl_transformers.scoring import list_log_probs


class Evidence(NamedTuple):
    value: float
    error: float
    doubt: str  # empty if there is none
    supported: bool = False


def doubt_of_ratings(logs: BanditLog, predicted: Sequence[np.ndarray]) -> str:
    """Ratings that no reward model predicts can teach nothing, however well a model fits them."""
    shown = np.array([each[at] for each, at in zip(predicted, logs.chosen, strict=True)])
    products = (shown - shown.mean()) * (logs.reward - logs.reward.mean())
    if np.ptp(logs.reward) and measure_gain(products, logs.groups).verdict() == "better":
        return ""
    return (
        "The reward model predicts these ratings no better than chance. Collect more, check that "
        "each belongs to its text, or try another reward_model."
    )


def scores(model: Any, examples: Sequence[Example]) -> list[np.ndarray]:
    return list_log_probs(model, [(each.prompt, each.outputs) for each in examples])


def held_out_gain(
    examples: Sequence[Example],
    groups: np.ndarray,
    before: Sequence[np.ndarray],
    after: Sequence[np.ndarray],
    unit: float,
) -> Evidence:
    """Compare the doubly robust values of two models' likeliest candidates, row by row."""
    gains = unit * (_values(examples, after) - _values(examples, before))
    found = measure_gain(gains, groups)
    value, error = found.value, found.error
    n_tokens = sum(len(each.outputs[0]) for each in examples)
    lost = sum(old.max() - new.max() for old, new in zip(before, after, strict=True)) / n_tokens
    if not lost < np.log(2):  # per token, the likeliest candidates are half as likely as they were
        doubt = (
            "The trained model has turned away from all the logged candidates, so no rating speaks "
            "for what it would write. Lower learning_rate or max_change."
        )
        return Evidence(value, error, doubt)
    if value <= 0:
        doubt = (
            "That is no gain, so the trained model may be worse. Collect more ratings, or try "
            "another learning_rate."
        )
        return Evidence(value, error, doubt)
    doubt = "That may be chance, so compare the two models on some traffic before you switch."
    return Evidence(value, error, "" if found.verdict() == "better" else doubt, supported=True)


def _values(examples: Sequence[Example], scores: Sequence[np.ndarray]) -> np.ndarray:
    rows = [
        (each.reward, (pick == each.shown) / each.propensity, each.predicted[pick])
        for each, pick in zip(examples, map(np.argmax, scores), strict=True)
    ]
    reward, ratio, predicted = np.array(rows).T
    # Wherever the ratio is not 0, the pick is what was shown.
    return row_values(reward, ratio, predicted, predicted)
