"""Who is behind each list, so that nothing that only a few people wrote becomes a name."""

import numpy as np

from skcfl.data.nbest import NBest, storage
from skcfl.data.splits import numbered, text_keys

# Twice as many would cost short texts in a small log a fifth of their gain.
MIN_PEOPLE = 5
_NOBODY = {"", "anonymous", "anon", "guest", "unknown"}


def people_of(lists: NBest) -> np.ndarray:
    """A number for each sample's user. Where none is known, each input stands for a person.

    Lists with the same source are one input, and so are lists with the same id and no source.
    """
    pool, index = storage(lists)
    people = numbered(pool.groups[index])
    sources = text_keys(pool.sources, index, index + 1)
    people = np.where(sources != 0, len(index) + numbered(sources), people)
    has_user = np.zeros(len(index), bool)
    if (users := getattr(lists, "user", None)) is not None:
        has_user = _is_someone(users)
        people = np.where(has_user, 2 * len(index) + numbered(users), people)
    if pool.askers is not None:
        # The words are those of whoever asked, even if many others rated the answers. But an asker
        # whose ratings all come from one user may be that user, under one of several names.
        names = np.array(list(pool.askers.take(index)), object)
        askers = numbered(names)
        n_raters = np.bincount(np.unique([askers, people], axis=1)[0])
        is_own = _is_someone(names) & ~(has_user & (n_raters[askers] == 1))
        people = np.where(is_own, 3 * len(index) + askers, people)
    return numbered(people)


def _is_someone(names: np.ndarray) -> np.ndarray:
    distinct, numbers = np.unique(names, return_inverse=True)
    return np.array([str(name).lower() not in _NOBODY for name in distinct], bool)[numbers]


def lists_by_person(
    index: np.ndarray, people: np.ndarray, enough: int
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of a list and a person, by person, with ``enough`` at most for a list."""
    lists, people = np.divmod(np.unique(index * len(index) + people), len(index))
    kept = np.flatnonzero(np.arange(len(lists)) - lists.searchsorted(lists) < enough)
    kept = kept[people[kept].argsort(kind="stable")]
    return lists[kept], people[kept]
