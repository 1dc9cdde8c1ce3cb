"""`TextFeatures`, which lets every learner start from texts."""

from typing import Any

from skcfl.data.nbest import NBest
from skcfl.features.appender import Appender
from skcfl.features.computed import MAX_FEATURES, with_named_features, with_text_features
from skcfl.features.people import MIN_PEOPLE
from skcfl.parameters import require, require_flag


class TextFeatures(Appender):
    """Append features that are computed from the candidates' text, source and system.

    These are lengths, agreement with the rest of the list, overlap with the source, repetition and
    marks, words and bigrams, the system, and products of the system with features of the input.
    Those that never differ within a list are left out. A word or a system that `fit` did not see
    has no column, and so weight 0. Texts, references and feedback pass through unchanged.

    Parameters
    ----------
    plugins : sequence of str, default=()
        More features by name, as ``NAME`` or ``NAME:MODEL``; see ``skcfl plugins``.
    words : bool, default=True
        Add a sparse column for each word and bigram. In Chinese, Japanese and Thai each character
        counts as a word.
    routing : bool, default=True
        Multiply the system with the source's length and words, and with each given or plugin's
        feature that is the same for all candidates of a list.
    min_lists : int, default=5
        Keep a word or bigram only if it tells candidates apart for this many users, or in this many
        different inputs if no users are known. skcfl's learners give no weight to a rarer one.
    max_features : int or None, default=2000
        Keep at most this many words, as many bigrams, and as many products with words.

    Attributes
    ----------
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> lists = NBest(texts=[["Yes.", "No."]], systems=[["small", "large"]])
    >>> TextFeatures(min_lists=1).fit_transform(lists).feature_names[-6:-2]
    ('text.system:large', 'text.system:small', 'text.word:no', 'text.word:yes')
    """

    def __init__(
        self,
        plugins: Any = (),
        *,
        words: bool = True,
        routing: bool = True,
        min_lists: int = MIN_PEOPLE,
        max_features: int | None = MAX_FEATURES,
    ) -> None:
        self.plugins = plugins
        self.words = words
        self.routing = routing
        self.min_lists = min_lists
        self.max_features = max_features

    def _choose(self, lists: NBest) -> NBest:
        require(self, "plugins", _are_names, 'a list of names, such as ["embedding"]')
        require_flag(self, "words")
        require_flag(self, "routing")
        return with_text_features(lists, **self.get_params())

    def _append(self, lists: NBest) -> NBest:
        return with_named_features(lists, self._added)


def _are_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
