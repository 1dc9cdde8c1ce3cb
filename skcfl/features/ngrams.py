"""Sparse word and n-gram features, made from the candidates' text."""

from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from skcfl.data.intake import appended
from skcfl.data.nbest import NBest, own_storage, with_pool
from skcfl.data.pool import Pool
from skcfl.exceptions import InputError
from skcfl.features.appender import Appender
from skcfl.features.block import Block, Reading, blocks_of
from skcfl.features.people import MIN_PEOPLE
from skcfl.features.recipe import Part, stacked
from skcfl.features.vocabulary import Family, Vocabulary, Wanted, commonest
from skcfl.features.words import AT_SPACES, RESERVED, Terms, escaped
from skcfl.parameters import is_whole, require, require_flag


class NgramFeatures(Appender):
    """Append a sparse count of each word and n-gram in a candidate's text.

    Words are split at white space. The bigram "the ferry" is named ``ng_the+ferry``. In a word,
    ``% + = | # _`` and unprintable characters are percent-encoded, so that names survive any
    weights file. Text, references and feedback pass through unchanged.

    Parameters
    ----------
    ngram_range : (int, int), default=(1, 2)
        The shortest and the longest n-grams.
    min_lists : int, default=5
        Keep an n-gram only if its count differs between candidates for this many users, or in this
        many different inputs if no users are known. skcfl's learners give no weight to a rarer one.
    max_features : int, optional
        Keep at most this many: those that differ in the most inputs.
    lowercase : bool, default=False

    Attributes
    ----------
    vocabulary_ : dict
        Each n-gram, with spaces between its words, and its place among the new columns.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> lists = NBest([[[0.5], [0.2]]], texts=[["the ferry", "the fairy"]], feature_names=["lm"])
    >>> NgramFeatures(min_lists=1).fit_transform(lists).feature_names
    ('lm', 'ng_fairy', 'ng_ferry', 'ng_the+fairy', 'ng_the+ferry')
    """

    def __init__(
        self,
        ngram_range: tuple[int, int] = (1, 2),
        *,
        min_lists: int = MIN_PEOPLE,
        max_features: int | None = None,
        lowercase: bool = False,
    ) -> None:
        self.ngram_range = ngram_range
        self.min_lists = min_lists
        self.max_features = max_features
        self.lowercase = lowercase

    def _choose(self, lists: NBest) -> NBest:
        require(self, "ngram_range", _is_range, "(shortest, longest), counting from 1")
        require_flag(self, "lowercase")
        pool, index = own_storage(lists)
        wanted = [Wanted(family, self.min_lists, self.max_features) for family in self._families()]
        found = commonest(with_pool(lists, pool, index), wanted, self._reading(pool), by_count=True)
        kept = sorted(ngram for _, ngram in sorted(chain(*found))[: self.max_features])
        self.vocabulary_ = {ngram: column for column, ngram in enumerate(kept)}
        self._vocabulary, self._names = Vocabulary.of(self.vocabulary_, " "), list(map(_name, kept))
        return self._append(lists)

    def _append(self, lists: NBest) -> NBest:
        pool, index = own_storage(lists)
        parts = map(self._counts, blocks_of(pool, np.arange(len(pool)), self._reading(pool)))
        counts = stacked(parts, len(self._names), np.float32)
        return with_pool(lists, appended(pool, counts, self._names), index)

    def _counts(self, block: Block) -> Part:
        found = []
        for family in self._families():
            known, columns = self._vocabulary.find((terms := family(block)).keys)
            found.append((terms.rows[known], columns, np.ones(len(known), np.float32)))
        return Part.of(block, found)

    def _families(self) -> list[Family]:
        shortest, longest = self.ngram_range
        return [partial(_of_order, order) for order in range(shortest, longest + 1)]

    def _reading(self, pool: Pool) -> Reading:
        if pool.texts is None:
            raise InputError("NgramFeatures needs the candidates' text, but these lists hold none.")
        return Reading(str.lower if self.lowercase else str, AT_SPACES, self.ngram_range[1], " ")


def _of_order(order: int, block: Block) -> Terms:
    return block.ngrams()[order - 1]


def _is_range(value: Any) -> bool:
    is_pair = isinstance(value, tuple | list) and len(value) == 2 and all(map(is_whole, value))
    return is_pair and 1 <= value[0] <= value[1]


def _name(ngram: str) -> str:
    # A name that ends in _0 would be read as part of a Moses feature with several values.
    return "ng_" + "+".join(escaped(word, RESERVED + "_") for word in ngram.split(" "))
