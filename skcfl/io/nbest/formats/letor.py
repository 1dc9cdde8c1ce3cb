"""Ranking data in lines of ``grade qid:7 1:0.5 2:-1 # comment``: LETOR, SVMlight and RankLib."""

import re
from collections.abc import Iterator
from dataclasses import replace
from math import nan

from skcfl.data.pool import Pool
from skcfl.io.files.text import head_text
from skcfl.io.nbest.formats.base import (
    BLOCK_ROWS,
    BlockBuilder,
    BlockFormat,
    ListFile,
    excerpt,
    parsed_id,
)

_LINE = re.compile(r"\ufeff?\s*+([-+.\deE]++)\s++qid:(\S++)((?:\s++\d++:[^\s:_]++)*+)\s*+")


class LETOR(BlockFormat):
    """Feature 1 is called ``f1``. The comment, which names the document, is the text."""

    def recognises(self, head: bytes) -> bool:
        return re.match(r"(?:\s*+#.*+)*+\s*+[-+.\deE]++\s++qid:", head_text(head)) is not None

    def blocks(self, file: ListFile) -> Iterator[Pool]:
        builder, has_comments = BlockBuilder(file.name, "line", file.allow_missing), None
        numbers: list[str] = []
        file.sparse, names = ".", []
        for number, line in file.lines():
            body, mark, comment = line.partition("#")
            if not body.strip():
                continue
            try:
                if (found := _LINE.fullmatch(body)) is None or "\r" in comment:
                    raise ValueError
                pairs = found[3].replace(":", " ").split()
                values = [nan if value == "NULL" else float(value) for value in pairs[1::2]]
                grade = float(found[1])
            except ValueError:
                expected = f"expected 'grade qid:id 1:value 2:value', but found {excerpt(line)}."
                raise builder.error(number, expected) from None
            if pairs[::2] != numbers:
                numbers, names = pairs[::2], [f"f{each}" for each in pairs[::2]]
                if len(set(names)) < len(names):
                    raise builder.error(number, "a feature is given twice.")
            has_comments = bool(mark) if has_comments is None else has_comments
            text = comment.strip() if has_comments else None
            builder.add(number, parsed_id(found[2]), text, names, values, None, grade=grade)
            yield from map(_in_number_order, builder.flush(BLOCK_ROWS))
        yield from map(_in_number_order, builder.flush())


def _in_number_order(block: Pool) -> Pool:
    """As other readers have the columns, whichever zeros the first line omits."""
    names = block.feature_names
    order = sorted(range(len(names)), key=lambda at: (len(names[at]), names[at]))
    return replace(
        block, features=block.features[:, order], feature_names=tuple(names[at] for at in order)
    )
