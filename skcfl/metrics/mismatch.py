"""Check that candidates are scored against references that belong to them."""

import re
from collections.abc import Sequence

import numpy as np

from skcfl.data.nbest import NBest
from skcfl.exceptions import InputError, note
from skcfl.hookspecs import Metric
from skcfl.metrics.base import TextMetric
from skcfl.metrics.lookup import checked_scores, direction

SAMPLE_LISTS = 200
# With fewer, chance alone could make other lists' references score as well.
LEAST_LISTS = 10
_SUBWORD_MARK = re.compile(r"\S@@(?: |$)|▁|\S ##\w")


def check_pairing(
    lists: NBest, references: Sequence[Sequence[str]], metric: Metric, is_trusted: bool
) -> None:
    """Show one pair as it is scored, and test a sample of the lists."""
    stride = -(-len(lists) // SAMPLE_LISTS)
    sample, references = lists[::stride], references[::stride]
    firsts, lasts = sample.texts_at([0] * len(sample)), sample.texts_at(sample.sizes - 1)
    pair = f"{_quoted(firsts[0])} is scored against {_quoted(references[0][0])}"
    for candidates in (firsts, lasts):
        _refuse_pieces_against_words(candidates, [entry[0] for entry in references])
    # A plugin's metric may be slow, or make no use of the references.
    is_tested = isinstance(metric, TextMetric) and not is_trusted
    if is_tested and _others_score_as_well(firsts, references, metric):
        raise InputError(
            "The candidates score about as well against other lists' references as against their "
            f"own: {pair}. Check the references' order and language. If case or the lack of "
            "spaces is the cause, use --lowercase, or --tokenize zh, ja-mecab or char. If the "
            "references are right, pass --trust-references (trust_references=True in Python)."
        )
    note(f"To check the pairing: the candidate {pair}.")


def _quoted(text: str) -> str:
    return repr(text if len(text) <= 70 else f"{text[:67]}...")


def _refuse_pieces_against_words(candidates: list[str], references: list[str]) -> None:
    marked = {
        side: [text for text in texts if _SUBWORD_MARK.search(text)]
        for side, texts in (("candidates", candidates), ("references", references))
    }
    for side, texts in marked.items():
        # A stray sign in a line or two is text.
        if 10 * len(texts) > len(candidates) and not all(marked.values()):
            raise InputError(
                f"Only the {side} are split into subwords, as in {_quoted(texts[0])}, so split "
                "words would count as wrong. Join them with --strip-subwords, or with "
                "read_nbest(..., strip_subwords=True)."
            )


def _others_score_as_well(
    candidates: list[str], references: Sequence[Sequence[str]], metric: Metric
) -> bool:
    """Whether a typical pair scores no higher than a quarter of the unrelated pairs do."""
    half = len(references) // 2
    others = [*references[half:], *references[:half]]
    rows = [at for at, other in enumerate(others) if other != references[at]]
    if len(rows) < LEAST_LISTS:
        return False

    def gains(entries: Sequence[Sequence[str]]) -> np.ndarray:
        table = metric.statistics([[candidates[at]] for at in rows], [entries[at] for at in rows])
        return direction(metric) * checked_scores(metric, table, sentences=True)

    return bool(np.median(gains(references)) <= np.quantile(gains(others), 0.75))
