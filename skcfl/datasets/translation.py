"""`make_translation_task`: a system that was tuned in one domain meets another."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from skcfl.data.kernels import blocks, list_centred, offsets_of
from skcfl.data.nbest import NBest, flat_pool, view_of
from skcfl.data.pool import Pool
from skcfl.data.text import TextColumn
from skcfl.datasets import language
from skcfl.datasets.system import FEATURE_NAMES, System
from skcfl.linear.scores import flat_scores
from skcfl.metrics import BLEU
from skcfl.metrics.references import with_statistics
from skcfl.metrics.scoring import flat_gains
from skcfl.parameters import as_random_state, check_count


class _Domain(NamedTuple):
    casual_share: float  # of the words in its references
    confusion: float  # how far off the system's model is


_OLD, _NEW = _Domain(0.15, 1.0), _Domain(0.85, 1.4)
_CORPUS_SENTENCES = 600
_TUNING_SENTENCES = 400


@dataclass(frozen=True)
class TranslationTask:
    """A synthetic task from `make_translation_task`.

    Attributes
    ----------
    train, dev, test : NBest
        Lists from the new domain, with text, sources and BLEU statistics. Each is sorted by the
        logger's totals, and has ids from 0.
    logger_weights : dict
        Weights that were fitted in the old domain.
    references : dict
        For ``"train"``, ``"dev"`` and ``"test"``, the reference of each list.
    """

    train: NBest
    dev: NBest
    test: NBest
    logger_weights: dict[str, float]
    references: dict[str, list[str]] = field(repr=False)


def make_translation_task(
    n_train: int = 3000,
    n_dev: int = 500,
    n_test: int = 500,
    *,
    n_best: int = 16,
    random_state: Any = None,
) -> TranslationTask:
    """Generate a synthetic translation task with a shift of domain.

    A simulated system translates a small grammar from word-for-word Esperanto into English. It
    picks wrong words, drops, copies and swaps them, and prints twelve features. Its weights were
    fitted on formal references; the new domain's are casual, and its model is less sure there.

    Parameters
    ----------
    n_train, n_dev, n_test : int
        The number of lists in each part.
    n_best : int, default 16
        The most candidates in a list. Duplicates are removed, so some lists have fewer.
    random_state : int, RandomState or Generator, optional
        The size of one part changes neither the logger nor the other parts.

    Examples
    --------
    >>> task = make_translation_task(20, 10, 5, random_state=0)
    >>> len(task.train), len(task.references["test"]), len(task.logger_weights)
    (20, 5, 12)
    """
    sizes = {"train": n_train, "dev": n_dev, "test": n_test}
    for part, size in sizes.items():
        check_count(f"n_{part}", size)
    check_count("n_best", n_best, least=2)
    seed = as_random_state(random_state).randint(2**31 - 1)
    rng, *part_rngs = np.random.default_rng(seed).spawn(1 + len(sizes))

    formal, casual = (
        language.translate(
            language.draw_sentences(_CORPUS_SENTENCES, rng), domain.casual_share, rng
        )
        for domain in (_OLD, _NEW)
    )
    system = System(rng, formal, casual)
    weights = _fit_logger(_decode(system, _OLD, _TUNING_SENTENCES, n_best, rng)[0])
    parts, references = {}, {}
    for (part, size), part_rng in zip(sizes.items(), part_rngs, strict=True):
        lists, references[part] = _decode(system, _NEW, size, n_best, part_rng)
        parts[part] = _ranked(lists, weights)
    logger_weights = dict(zip(FEATURE_NAMES, weights.tolist(), strict=True))
    return TranslationTask(**parts, logger_weights=logger_weights, references=references)


def _decode(
    system: System, domain: _Domain, n_lists: int, n_best: int, rng: np.random.Generator
) -> tuple[NBest, list[str]]:
    meanings = language.draw_sentences(n_lists, rng)
    references = language.spelled(language.translate(meanings, domain.casual_share, rng))
    texts: list[str] = []
    matrices = []
    # Consensus compares all pairs of a list's candidates, so that is what bounds a block.
    for block in blocks(np.full(n_lists, n_best**2)):
        decoded = system.decode(meanings[block], n_best, domain.confusion, rng)
        for words, features in zip(*decoded, strict=True):
            distinct = {text: row for row, text in enumerate(language.spelled(words))}
            texts += distinct
            matrices.append(features[list(distinct.values())])
    pool = Pool(
        np.concatenate(matrices),
        offsets_of(np.array([len(matrix) for matrix in matrices])),
        FEATURE_NAMES,
        np.arange(n_lists),
        texts=TextColumn.from_strings(texts),
        sources=TextColumn.from_strings(language.spelled(language.SOURCE[meanings])),
    )
    return with_statistics(view_of(pool), [[text] for text in references], BLEU()), references


def _fit_logger(lists: NBest) -> np.ndarray:
    """Ridge regression of sentence BLEU inside the lists, scaled so that totals spread by 1."""
    pool = flat_pool(lists)
    features = list_centred(pool.features, pool.offsets)
    gains = list_centred(flat_gains(lists), pool.offsets)
    gram = features.T @ features
    weights = np.linalg.solve(gram + np.diag(0.05 * gram.diagonal() + 1e-9), features.T @ gains)
    return (weights / (features @ weights).std()).round(6)


def _ranked(lists: NBest, weights: np.ndarray) -> NBest:
    pool = replace(flat_pool(lists), model_score=(totals := flat_scores(lists, weights)))
    every = np.arange(len(pool))
    order = np.lexsort((-totals, np.repeat(every, lists.sizes)))
    return view_of(pool.take_rows(every, order, pool.offsets))
