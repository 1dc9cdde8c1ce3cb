"""Write lists as current Moses does, refusing what would not read back the same."""

import re
from collections.abc import Iterable, Iterator

from skcfl.data.kernels import is_sparse
from skcfl.data.pool import Pool, default_names
from skcfl.exceptions import InputError, note
from skcfl.io.nbest.blocks import candidates
from skcfl.io.nbest.formats.base import excerpt

_UNFIT_TEXT = re.compile(r"\A\s|\s\Z|\n|(?:\A|\s)\|\|\|(?!\|)|(?<!\|)\|\|\|(?:\s|\Z)", re.ASCII)
_UNFIT_NAME = re.compile(r"\A\Z|\s|\|\|\||\AWordScores(=|\Z)", re.ASCII)
_UNFIT_ID = re.compile(r"\A[\s\ufeff{]|[\s|]\Z|\A\Z|\n|\|\|\|")


def moses_lines(blocks: Iterable[Pool]) -> Iterator[bytes]:
    labels = None
    for block in blocks:
        if labels is None:
            labels = _Labels(block)
            if lost := unwritten_parts(block):
                note(f"Moses' format has no place for the {', '.join(lost)}, which are left out.")
        for row in candidates(block):
            list_id, text = row.cells["id"], row.cells.get("text", "")
            if _UNFIT_TEXT.search(text):
                raise _refusal(f"The text {excerpt(text)} in list {list_id}")
            if isinstance(list_id, str) and _UNFIT_ID.search(list_id):
                raise _refusal(f"The id {excerpt(list_id)}")
            total = f" ||| {row.cells['model_score']!r}" if "model_score" in row.cells else ""
            features = labels.field(row.columns, row.values)
            yield f"{list_id} ||| {text} ||| {features}{total}\n".encode()


def unwritten_parts(block: Pool) -> list[str]:
    parts = {"sources": block.sources, "systems": block.systems, "live picks": block.live}
    parts |= {"candidates' ids": block.candidate_ids, "live ranks": block.live_rank}
    parts |= {"users": block.askers}
    return [name for name, part in parts.items() if part is not None]


def _refusal(what: str) -> InputError:
    return InputError(
        f"{what} cannot be written in Moses' format, where spaces, newlines and '|||' separate "
        "things. JSON Lines, Parquet and the store can hold it."
    )


class _Labels:
    """Puts ``tm_0``, ``tm_1``, ... back under the one label ``tm=``."""

    def __init__(self, block: Pool) -> None:
        names = block.feature_names
        if unfit := next(filter(None, map(_UNFIT_NAME.search, names)), None):
            raise _refusal(f"The feature name {excerpt(unfit.string)}")
        self._spans: list[tuple[str, range]] = []  # for each column: its label, and that's columns
        taken = set(names)
        while (start := len(self._spans)) < len(names):
            stem, stop = names[start].removesuffix("_0"), start
            while stop < len(names) and names[stop] == f"{stem}_{stop - start}":
                stop += 1
            if stop - start < 2 or stem in taken or _UNFIT_NAME.search(stem):
                stem, stop = names[start], start + 1
            self._spans += [(stem, range(start, stop))] * (stop - start)
        self._is_dense = not is_sparse(block.features)
        bare = names == default_names(len(names))
        self._prefixes = [
            f"{label}= " if column == span.start and not bare else ""
            for column, (label, span) in enumerate(self._spans)
        ]

    def field(self, columns: Iterable[int], values: list[float]) -> str:
        if self._is_dense:
            return " ".join(map("{}{!r}".format, self._prefixes, values))
        value_of = dict(zip(columns, values, strict=True))
        return " ".join(
            f"{label}= {' '.join(repr(value_of.get(column, 0.0)) for column in span)}"
            for label, span in dict.fromkeys(self._spans[column] for column in value_of)
        )
