"""`DaskLog`: a log whose shards stay on the workers of a Dask cluster."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from skcfl.data.log import BanditLog, as_log
from skcfl.data.nbest import storage, with_pool
from skcfl.data.shards import Shards
from skcfl.distributed.agreement import check_no_input_is_shared, common_layout, laid_out, layout_of
from skcfl.distributed.parts import DaskParts, load, sealed
from skcfl.exceptions import InputError
from skcfl.parameters import check_count

if TYPE_CHECKING:
    from distributed import Client


class DaskLog:
    """A log in shards on a Dask cluster, for the bandit learners' ``fit`` and for ``evaluate``.

    Only sums and a bounded sample leave the workers. If a worker is lost, others load its shards
    again. The shards are loaded and checked at once: they must agree on their features, on
    having propensities and on ``reward_range``, and no input may be in two. Needs Dask.

    Parameters
    ----------
    loaders : sequence of callables
        Each runs on a worker, takes no argument, and returns one shard as a ``BanditLog``. It must
        return the same shard if it is run again.
    client : distributed.Client, optional
        By default, the current one.
    local_ids : bool, default=False
        Whether each shard numbers its own inputs, so that one id in two shards is two inputs.

    Examples
    --------
    >>> from distributed import Client  # doctest: +SKIP
    >>> client = Client(n_workers=2)  # doctest: +SKIP
    >>> logs = DaskLog.from_files([("a.nbest", "a.csv"), ("b.nbest", "b.csv")])  # doctest: +SKIP
    >>> print(evaluate(DoublyControlledPolicy().fit(logs), held_out))  # doctest: +SKIP
    """

    def __init__(
        self,
        loaders: Iterable[Callable[[], BanditLog]],
        *,
        client: "Client | None" = None,
        local_ids: bool = False,
    ) -> None:
        if isinstance(loaders, BanditLog):
            raise InputError("For a log in memory, use DaskLog.from_log(logs).")
        loaders = list(loaders)
        if not loaders or not all(map(callable, loaders)):
            raise InputError(
                "DaskLog needs a function for each shard, which loads it. For paths, use "
                "DaskLog.from_files."
            )
        client = _current(client)
        calls = [sealed(_shard, (each, number, local_ids)) for number, each in enumerate(loaders)]
        parts = DaskParts(client, client.map(load, calls, pure=False))
        layouts = parts.map(layout_of)
        layout = common_layout(layouts)
        if any(each != layout for each in layouts):
            parts = parts.derive(laid_out, layout)
        self._parts, self._sizes = parts, parts.map(len)
        if not local_ids:
            check_no_input_is_shared(parts, sum(self._sizes))

    @classmethod
    def from_files(
        cls,
        files: Iterable[tuple[Any, Any]],
        *,
        client: "Client | None" = None,
        local_ids: bool = False,
        nbest_options: Mapping[str, Any] | None = None,
        log_options: Mapping[str, Any] | None = None,
    ) -> "DaskLog":
        """Let the workers read the shards.

        Parameters
        ----------
        files : sequence of (lists, feedback) pairs
            Paths that every worker can open. The files must not change while the log is in use.
        client, local_ids
            As for the class.
        nbest_options, log_options : dict, optional
            Keyword arguments for ``read_nbest`` and for ``read_log``.
        """
        loaders = []
        for pair in files:
            if isinstance(pair, str | PathLike) or len(pair) != 2:
                raise InputError(f"Each shard is a pair (lists, feedback), but one is {pair!r}.")
            loaders.append(partial(_read, *pair, nbest_options or {}, log_options or {}))
        return cls(loaders, client=client, local_ids=local_ids)

    @classmethod
    def from_log(
        cls, logs: BanditLog, n_shards: int | None = None, *, client: "Client | None" = None
    ) -> "DaskLog":
        """Split a log in memory by input. The scheduler keeps a copy, to replace lost shards.

        Parameters
        ----------
        logs : BanditLog
        n_shards : int, optional
            By default one for each of the cluster's threads; never more than there are inputs.
        client
            As for the class.
        """
        inputs, input_of = np.unique(as_log(logs).groups, return_inverse=True)
        if n_shards is None:
            n_shards = max(sum(_current(client).nthreads().values()), 1)
        check_count("n_shards", n_shards)
        shard_of = input_of * n_shards // len(inputs)
        shards = (logs[shard_of == number].compact() for number in np.unique(shard_of))
        return cls([partial(as_log, shard) for shard in shards], client=client)

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Bring back ``function(shard, *arguments)`` for each shard, in order."""
        return self._parts.map(function, *arguments)

    def derive(self, function: Callable[..., Any], *arguments: Any) -> Shards:
        """Keep ``function(shard, *arguments)`` beside each shard, as parts with these two methods.

        The function must be pure, since it is run again if its result is lost.
        """
        return self._parts.derive(function, *arguments)

    def __repr__(self) -> str:
        return f"DaskLog({sum(self._sizes):,} rows in {len(self._sizes):,} shards)"


def _current(client: "Client | None") -> "Client":
    try:
        from distributed import get_client
    except ImportError as error:
        raise ImportError('DaskLog needs Dask: pip install "dask[distributed]"') from error
    try:
        return client or get_client()
    except ValueError:
        raise InputError("There is no Dask client. Start one with distributed.Client().") from None


def _shard(loader: Callable[[], BanditLog], number: int, local_ids: bool) -> BanditLog:
    try:
        logs = as_log(loader())
    except InputError as error:
        raise InputError(f"Shard {number}: {error}") from error
    if not local_ids:
        return logs
    pool, index = storage(logs)
    ids = np.array([f"{number}/{each}" for each in pool.ids], object)
    return with_pool(logs, replace(pool, ids=ids), index)


def _read(
    lists: Any, feedback: Any, nbest_options: Mapping[str, Any], log_options: Mapping[str, Any]
) -> BanditLog:
    from skcfl.io import read_log, read_nbest

    return read_log(feedback, read_nbest(lists, **nbest_options), **log_options)
