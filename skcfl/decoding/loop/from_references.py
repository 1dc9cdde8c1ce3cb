"""The loop's judge and pool for sources with references."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skcfl.data import NBest
from skcfl.decoding.decoders.columns import merged
from skcfl.decoding.loop.checkpoint import digest
from skcfl.decoding.loop.result import Verdict
from skcfl.metrics.lookup import as_metric, metric_name
from skcfl.metrics.mismatch import check_pairing
from skcfl.metrics.references import checked_references, unlabelled, with_statistics
from skcfl.metrics.scoring import corpus_score


class ReferenceTask:
    pool: NBest

    def __init__(
        self, sources: Sequence[str], references: Any, metric: Any, is_trusted: bool
    ) -> None:
        self.sources, self._is_trusted = list(sources), is_trusted
        self._metric = as_metric(metric)
        self.measure = metric_name(self._metric)
        self.greater_is_better = self._metric.greater_is_better
        self._references = checked_references(unlabelled(references), np.arange(len(self.sources)))
        # Whatever is wrong with the metric should show before any decoding is paid for.
        self._scored(NBest([[[0]]] * len(self.sources), texts=[[""]] * len(self.sources)))
        self.pool_size = 0

    def identity(self) -> dict[str, Any]:
        """What a checkpoint must share with this task."""
        settings = [part for part in self._metric.signature.split("|") if "version" not in part]
        return {
            "sources": digest(self.sources),
            "references": digest(self._references),
            "metric": "|".join(settings),
        }

    def judge(self, decoded: NBest) -> Verdict:
        """Value the first candidate of each list."""
        texts = [[text] for text in decoded.texts_at([0] * len(decoded))]
        return Verdict(corpus_score(self._scored(NBest([[[0]]] * len(texts), texts=texts))))

    def absorb(self, decoded: NBest, weights: Mapping[str, float]) -> int:
        """Merge lists into the pool, and count the candidates that were new."""
        if not self.pool_size:
            check_pairing(decoded, self._references, self._metric, self._is_trusted)
        scored = self._scored(decoded)
        self.pool = merged([self.pool, scored]) if self.pool_size else scored
        before, self.pool_size = self.pool_size, int(self.pool.sizes.sum())
        return self.pool_size - before

    def _scored(self, lists: NBest) -> NBest:
        return with_statistics(lists, self._references, self._metric)
