"""The features that a fit to a log has, unasked."""

from collections.abc import Container
from itertools import compress

import numpy as np

from skcfl.data.nbest import Lists, NBest, own_storage, storage
from skcfl.features.computed import with_named_features, with_text_features
from skcfl.features.context import CONTEXT, product_names
from skcfl.features.families import FAMILIES
from skcfl.features.measures import MEASURES
from skcfl.features.names import is_computed
from skcfl.features.privacy import blanked
from skcfl.features.routes import MOST_MODELS, SYSTEM, is_price
from skcfl.features.sketch import keeping_keys
from skcfl.features.spread import n_lists_varying
from skcfl.features.vocabulary import Wanted, commonest


def with_choice_features(lists: Lists, *, words: bool = True, asked: Container[str] = ()) -> Lists:
    """The given features, or else text features; the systems; and products with the context.

    A system's price is blanked, unless it is ``asked`` for. A policy that took it for a sign of
    quality would turn to whichever model had become dearer.
    """
    pool, names = storage(lists)[0], lists.feature_names
    prices = np.array([bool(pool.systems) and is_price(name) for name in names], bool)
    if (unasked := prices & np.array([name not in asked for name in names], bool)).any():
        lists = blanked(keeping_keys(lists), unasked)
    if prices.all():
        lists = with_text_features(lists, words=words)
    elif pool.systems and not any(name.startswith(SYSTEM) for name in names):
        [found] = commonest(lists, [Wanted(FAMILIES["text.system"], 1, MOST_MODELS)])
        lists = with_named_features(lists, sorted(SYSTEM + system for _, system in found))
    if pool.contexts is None or any(name.startswith(CONTEXT) for name in names):
        return lists
    return with_named_features(lists, product_names(lists, _partners(lists)))


def _partners(lists: NBest) -> list[str]:
    """The systems and the given features that vary, or else the measures of the texts."""
    pool = own_storage(lists)[0]
    names = list(compress(pool.feature_names, n_lists_varying(pool.features, pool.offsets)))
    own = [name for name in names if name.startswith(SYSTEM) or not is_computed(name)]
    return own or [name for name in names if name in MEASURES]
