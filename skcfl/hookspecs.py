"""The five plugin hooks, and the Protocols of what they provide.

A plugin is a module or object in the entry-point group ``skcfl``. Each hook returns
``{name: factory}``, and a factory takes the user's options as keyword arguments.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import pluggy

if TYPE_CHECKING:
    import numpy as np

    from skcfl.data import BanditLog, NBest

__all__ = ["Decoder", "Features", "Format", "ListRewardModel", "Metric", "hookimpl"]

hookspec = pluggy.HookspecMarker("skcfl")
hookimpl = pluggy.HookimplMarker("skcfl")


@runtime_checkable
class ListRewardModel(Protocol):
    """A reward model that sees whole lists, with their text and sources.

    It follows scikit-learn's conventions, so that it can be cloned for each fold.
    """

    def fit_log(self, logs: "BanditLog") -> Any:
        """Learn from what was shown and its reward."""

    def predict_lists(self, lists: "NBest") -> "Sequence[np.ndarray] | np.ndarray":
        """Predict the rewards: one entry for each list, with a value for each candidate."""


@runtime_checkable
class Decoder(Protocol):
    """A system that produces candidates. It holds only configuration, so it can be pickled."""

    def decode(self, sources: Sequence[str], weights: Mapping[str, float], n_best: int) -> "NBest":
        """Return one list for each source, in order, best first under ``weights``, with text."""


@runtime_checkable
class Metric(Protocol):
    """A corpus metric, as statistics that add up over sentences and one formula.

    A metric may also have ``sentence_score(statistics)``, a smoothed formula for single
    sentences. Without it, ``score`` serves.
    """

    @property
    def greater_is_better(self) -> bool:
        """False for error rates."""

    @property
    def signature(self) -> str:
        """The metric's name, then every setting that changes its value, separated by ``|``."""

    def statistics(
        self, candidates: Sequence[Sequence[str]], references: Sequence[Sequence[str]]
    ) -> "np.ndarray":
        """Given each list's texts and references, return one row for each candidate."""

    def score(self, statistics: "np.ndarray") -> "np.ndarray":
        """The score in percent, along the last axis. The statistics need not be whole numbers."""


@runtime_checkable
class Format(Protocol):
    """A kind of n-best file. It may also have ``write(lists, stream)``, for a binary stream."""

    def recognises(self, head: bytes) -> bool:
        """Whether a file that begins with these bytes, after decompression, is of this kind."""

    def read(self, path: Path) -> "NBest":
        """Read the whole file."""


@runtime_checkable
class Features(Protocol):
    """Numbers computed from candidates' text and sources, with nothing fitted.

    Users ask for them as ``NAME`` or ``NAME:MODEL``; the factory then gets no argument, or
    ``model=MODEL``. A column becomes the feature ``plugin.NAME:MODEL:COLUMN``, which is all that
    is needed to compute it again. So take no other option that changes the values, and if there
    is a default model, give its name in the attribute ``model``.

    If one name can stand for different models, add a method ``pinned()``. It returns a MODEL that
    stands for this one alone, which learning then uses in place of the user's.
    """

    def compute(self, lists: "NBest") -> "Mapping[str, np.ndarray]":
        """Return ``{column: values}``, with one value for each candidate, list after list."""


@hookspec
def skcfl_reward_models() -> Mapping[str, Callable[..., Any]]:
    """Name scikit-learn regressors or classifiers over candidate rows, or `ListRewardModel`."""
    raise NotImplementedError


@hookspec
def skcfl_decoders() -> Mapping[str, Callable[..., Decoder]]:
    """Name decoders."""
    raise NotImplementedError


@hookspec
def skcfl_metrics() -> Mapping[str, Callable[..., Metric]]:
    """Name metrics."""
    raise NotImplementedError


@hookspec
def skcfl_formats() -> Mapping[str, Callable[..., Format]]:
    """Name kinds of n-best files."""
    raise NotImplementedError


@hookspec
def skcfl_features() -> Mapping[str, Callable[..., Features]]:
    """Name features."""
    raise NotImplementedError
