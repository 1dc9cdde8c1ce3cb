"""Keep a log in shards on a Dask cluster. Needs ``pip install "dask[distributed]"``."""

from skcfl.distributed.dask_log import DaskLog

__all__ = ["DaskLog"]
