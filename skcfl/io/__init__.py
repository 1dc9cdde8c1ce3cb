"""Read and write n-best lists, feedback tables and weights."""

from typing import TYPE_CHECKING

from skcfl.lazy import lazy_getattr

# Names load at first use, so that writing a file or reading weights does not import numba.
_HOMES = {
    "merge_lists": "data.merge",
    "merge_logs": "io.feedback.merging",
    "read_log": "io.feedback",
    "read_nbest": "io.nbest.reading",
    "read_pairs": "io.feedback.pairs",
    "read_policy": "io.trees",
    "read_weights": "io.weights",
    "write_log": "io.feedback",
    "write_nbest": "io.nbest.writing",
    "write_preferences": "io.feedback.writing",
    "write_policy": "io.trees",
    "write_weights": "io.weights",
}
__all__ = [
    "merge_lists",
    "merge_logs",
    "read_log",
    "read_nbest",
    "read_pairs",
    "read_policy",
    "read_weights",
    "write_log",
    "write_nbest",
    "write_policy",
    "write_preferences",
    "write_weights",
]

if TYPE_CHECKING:
    from skcfl.data.merge import merge_lists
    from skcfl.io.feedback import read_log, write_log
    from skcfl.io.feedback.merging import merge_logs
    from skcfl.io.feedback.pairs import read_pairs
    from skcfl.io.feedback.writing import write_preferences
    from skcfl.io.nbest.reading import read_nbest
    from skcfl.io.nbest.writing import write_nbest
    from skcfl.io.trees import read_policy, write_policy
    from skcfl.io.weights import read_weights, write_weights


__getattr__ = lazy_getattr(__name__, _HOMES)


def __dir__() -> list[str]:
    return __all__
