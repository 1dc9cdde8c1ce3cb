"""The best few candidates of each list, in order."""

from collections import Counter
from numbers import Integral
from typing import Any

import numpy as np

from skcfl.data.kernels import list_order, offsets_of, row_numbers
from skcfl.data.nbest import NBest, as_nbest, flat_offsets, rows_at, storage
from skcfl.evaluation.policies import check_match, check_policy, scores_of
from skcfl.exceptions import InputError


def rank(policy: Any, X: Any, top: int) -> list[list[dict[str, Any]]]:
    """The best ``top`` candidates of each list, best first. On a tie the earlier one leads.

    Parameters
    ----------
    policy : fitted estimator or pipeline, weights, or function
    X : NBest, or a matrix of features for each list
    top : int
        A shorter list gives all that it has.

    Returns
    -------
    list of list of dict
        For each candidate: ``chosen``, its position in the list; ``candidate_id``, ``system`` and
        ``text`` where the lists have them; and ``score``.

    Examples
    --------
    >>> rank([1.0], [[[2.0], [7.0], [3.0]]], top=2)
    [[{'chosen': 1, 'score': 7.0}, {'chosen': 2, 'score': 3.0}]]
    """
    check_top(top)
    check_policy(policy)
    check_match(policy, lists := as_nbest(X))
    scores, offsets = scores_of(policy, lists), flat_offsets(lists)
    sizes = np.minimum(lists.sizes, top)
    owners = np.repeat(np.arange(len(lists)), sizes)
    positions = list_order(scores, offsets)[row_numbers(offsets[:-1], offsets[:-1] + sizes)]
    columns = described(lists[owners], positions)
    _refuse_repeats(lists, owners, columns.get("candidate_id", []))
    columns["score"] = scores[offsets[owners] + positions].tolist()
    flat = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    return [
        flat[start : start + size] for start, size in zip(offsets_of(sizes), sizes, strict=False)
    ]


def _refuse_repeats(lists: NBest, owners: np.ndarray, ids: list[str]) -> None:
    for (owner, name), count in Counter(zip(owners.tolist(), ids, strict=False)).items():
        if name and count > 1:
            raise InputError(
                f"list {lists.ids[owner]} has the candidate {name} more than once. Give each "
                "candidate of a list one row, and not one for each impression."
            )


def described(lists: NBest, positions: np.ndarray) -> dict[str, list[Any]]:
    """One candidate of each list, by all the names that it has."""
    pool, rows = storage(lists)[0], rows_at(lists, positions)
    names = {"candidate_id": pool.candidate_ids, "system": pool.systems, "text": pool.texts}
    found = {name: list(column.take(rows)) for name, column in names.items() if column}
    return {"chosen": positions.tolist(), **found}


def check_top(top: Any) -> None:
    if isinstance(top, bool) or not isinstance(top, Integral) or int(top) < 1:
        raise InputError(f"top must be a whole number from 1 up, but is {top!r}.")


def shuffled_page(
    size: int, top: int, epsilon: float, generator: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The ranks to show, and the chance that each had of standing in its slot.

    From the top down, each slot trades places, with the chance ``epsilon``, with a random one at
    or below it. So most of a page that explores is still the usual page.
    """
    top, ranks = min(top, size), np.arange(size)
    for slot in np.flatnonzero(generator.random(top) < epsilon).tolist():
        other = int(generator.integers(slot, size))
        ranks[[slot, other]] = ranks[[other, slot]]
    # For each rank that is shown, the chance that it stands at each place so far.
    places = (ranks[:top, None] == np.arange(size)).astype(float)
    for slot in range(top):
        traded = epsilon / (size - slot) * (places[:, [slot]] - places[:, slot:])
        places[:, slot:] += traded
        places[:, slot] -= traded.sum(axis=1)
    return ranks[:top], np.minimum(places.diagonal(), 1)
