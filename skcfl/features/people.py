"""Who is behind each list, so that nothing that only a few people wrote becomes a name."""

import numpy as np

from skcfl.data.nbest import NBest, storage
from skcfl.data.splits import text_keys

# Twice as many would cost short texts in a small log a fifth of their gain.
MIN_PEOPLE = 5


def people_of(lists: NBest) -> np.ndarray:
    """A number for each sample's user. Where none is known, each input stands for a person.

    Lists with the same source are one input, and so are lists with the same id and no source.
    """
    pool, index = storage(lists)
    people = _numbered(pool.groups[index])
    sources = text_keys(pool.sources, index, index + 1)
    people = np.where(sources != 0, len(index) + _numbered(sources), people)
    if (users := getattr(lists, "user", None)) is not None:
        people = np.where(users.astype(str) != "", 2 * len(index) + _numbered(users), people)
    # The words are those of whoever asked, even if many others rated the answers.
    askers = text_keys(pool.askers, index, index + 1)
    return _numbered(np.where(askers != 0, 3 * len(index) + _numbered(askers), people))


def _numbered(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def lists_by_person(
    index: np.ndarray, people: np.ndarray, enough: int
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of a list and a person, by person, with ``enough`` at most for a list."""
    lists, people = np.divmod(np.unique(index * len(index) + people), len(index))
    kept = np.flatnonzero(np.arange(len(lists)) - lists.searchsorted(lists) < enough)
    kept = kept[people[kept].argsort(kind="stable")]
    return lists[kept], people[kept]
