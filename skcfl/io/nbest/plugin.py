"""Register the built-in formats, in the order in which they try to recognise a file."""

from collections.abc import Callable

from skcfl.hookspecs import Format, hookimpl
from skcfl.io.nbest.formats.fairseq import Fairseq
from skcfl.io.nbest.formats.letor import LETOR
from skcfl.io.nbest.formats.moses import Moses
from skcfl.io.nbest.formats.sockeye import Sockeye
from skcfl.io.nbest.formats.tables import CSV, JSONLines, Parquet, Workbook
from skcfl.io.nbest.store import Store


@hookimpl
def skcfl_formats() -> dict[str, Callable[..., Format]]:
    return {
        "store": Store,
        "parquet": Parquet,
        "xlsx": Workbook,
        "sockeye": Sockeye,
        "jsonl": JSONLines,
        "fairseq": Fairseq,
        "letor": LETOR,
        "moses": Moses,
        "csv": CSV,
    }
