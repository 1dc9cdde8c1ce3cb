"""A log's times and users, and the groups of rows that a split must not separate."""

from typing import Any

import numpy as np

from skcfl.data.intake import as_ids
from skcfl.dates import as_seconds
from skcfl.exceptions import InputError


def as_times(values: Any) -> Any:
    """Numbers as they are, and dates as seconds since 1970."""
    values = np.asarray(values)
    if values.dtype.kind == "M":
        return (values - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if values.ndim != 1 or values.dtype.kind in "iuf":
        return values

    def refuse(is_bad: np.ndarray, why: str) -> None:
        if is_bad.any():
            raise InputError(f"row {(row := is_bad.argmax())}: time is {values[row]}, {why}.")

    return as_seconds(list(map(str, values)), refuse)


def as_users(values: Any, n_rows: int) -> np.ndarray:
    """Integers if all are, and otherwise strings, with "" for an unknown user."""
    users = ["" if str(user) in ("None", "nan", "<NA>") else user for user in values]
    if isinstance(values, str) or len(users) != n_rows:
        raise InputError(f"user needs one value for each of the {n_rows} lists.")
    return as_ids(users, n_rows)


def joint_groups(inputs: np.ndarray, users: np.ndarray) -> np.ndarray:
    """Join the rows that share an input or a user, short of leaving too few groups to split."""
    from scipy.sparse import coo_array, csgraph

    inputs = np.unique(inputs, return_inverse=True)[1]
    names, users, rows_of_user = np.unique(users, return_inverse=True, return_counts=True)
    # A name on most of the rows, such as "anonymous", sets nobody apart.
    is_person = (names.astype(str) != "") & (rows_of_user <= len(users) / 2)
    known, n_inputs = is_person[users], inputs.max() + 1

    def linked(rows: np.ndarray) -> np.ndarray:
        links = np.ones(rows.sum(), bool), (inputs[rows], n_inputs + users[rows])
        graph = coo_array(links, shape=(n_inputs + len(names),) * 2)
        return csgraph.connected_components(graph, directed=False)[1][inputs].astype(np.int64)

    groups = linked(known)
    # A group may fill one fold of five. In a small log no grouping could promise that.
    limit = max(len(users) / 5, rows_of_user[is_person].max(initial=0), 20)
    if np.bincount(groups).max() <= min(limit, len(users) - 1):
        return groups
    users_of_input = np.bincount(np.unique(inputs * len(names) + users) // len(names))
    return linked(known & (users_of_input[inputs] == 1))
