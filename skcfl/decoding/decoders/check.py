"""`check_decoder`, which holds a decoder to its contract."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from skcfl.data.nbest import NBest, flat_pool
from skcfl.decoding.decoders.calls import checked_sources, checked_weights
from skcfl.decoding.decoders.columns import in_columns
from skcfl.decoding.decoders.failures import DecoderError
from skcfl.decoding.decoders.ranking import first_texts, outscored
from skcfl.decoding.decoders.runner import Runner
from skcfl.exceptions import some_of
from skcfl.features.spread import feature_spread
from skcfl.hookspecs import Decoder
from skcfl.parameters import check_count

BLANKS = ("", " \t ")


def check_decoder(
    decoder: str | Decoder,
    sources: Sequence[str],
    weights: Mapping[str, float],
    *,
    decoder_options: Mapping[str, Any] | None = None,
    n_best: int = 10,
    timeout: float | None = 600,
) -> None:
    """Raise `DecoderError` unless a decoder keeps the contract that `decode_loop` relies on.

    The decoder must be picklable, before and after use, and must:

    - return an `NBest` with text, and one list of at most ``n_best`` candidates for each source;
    - name its features as the weights are named;
    - put first the candidate with the highest weighted sum of features, also under other weights;
    - give a source the same list each time, whatever else is decoded with it;
    - give a blank source a list too, normally one candidate with empty text.

    Parameters
    ----------
    decoder : str or Decoder
        Check an installed plugin by its name: that also proves that a new process finds it.
    sources : sequence of str
        A few ordinary inputs. At least one must have candidates whose features differ.
    weights : mapping of str to float
        Weights with which the decoder works well.
    decoder_options : mapping, optional
        Keyword arguments for a decoder that is given by name.
    n_best : int, default=10
    timeout : float or None, default=600
        As for `decode_loop`.

    Examples
    --------
    >>> class Stubborn:
    ...     def decode(self, sources, weights, n_best):
    ...         texts = [["yes", "no"][:n_best] for _ in sources]
    ...         return NBest([[[1], [0]][:n_best] for _ in sources], texts=texts)
    >>> check_decoder(Stubborn(), ["really?"], {"x0": 1.0}, timeout=None)  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    skcfl.decoding.decoders.failures.DecoderError: The decoder Stubborn ignores its weights: ...
    """
    check_count("n_best", n_best, 1)
    sources, weights = checked_sources(sources), checked_weights(weights)
    with Runner(decoder, decoder_options, timeout=timeout, chunk_size=len(sources) + 2) as runner:
        runner.packed()
        for problem in _problems(runner, sources, weights, n_best):
            raise runner.error(problem)
        # A model that is kept on the object spoils pickling only after the first call, and a copy
        # in a child process would hide that. By now a call is known to be safe.
        if timeout is not None and not isinstance(decoder, str):
            decoder.decode(sources[:1], weights, 1)
        runner.packed()


def _problems(
    runner: Runner, sources: list[str], weights: dict[str, float], n_best: int
) -> Iterator[str]:
    lists = runner.decode(sources, weights, n_best)
    if weights.keys().isdisjoint(lists.feature_names):
        names = some_of(lists.feature_names)
        yield f"names its features {names}, but the weights are named {some_of(weights)}"
    for asked, got in ((n_best, lists), (1, runner.decode(sources, weights, 1))):
        if got.sizes.max() > asked:
            yield f"returned {got.sizes.max()} candidates when n_best was {asked}"
    if (wrong := outscored(lists, weights, 0)).any():
        yield f"does not put its best candidate first for the source {sources[wrong.argmax()]!r}"
    if not _same(lists, runner.decode(sources, weights, n_best)):
        yield (
            "gave other lists when it was asked the same again. If it samples, derive the seed "
            "from the source"
        )
    try:
        mixed = runner.decode([BLANKS[0], *sources[::-1], BLANKS[1]], weights, n_best)
    except DecoderError as error:
        error.args = (f"Blank sources were among the input. {error}",)
        raise
    if not _same(lists, mixed[-2:0:-1]):
        yield "gave other lists when the sources came in another order, among blank ones"
    spread = feature_spread(flat_pool(lists))
    if not spread.any():
        yield "gave no list whose candidates differ in a feature, so its weights cannot be checked"
    for changed in _changed_weights(lists, weights, spread):
        again = runner.decode(sources, changed, n_best)
        if (wrong := outscored(again, changed, 0)).any():
            unmoved = first_texts(again) == first_texts(lists)
            yield (
                f"{'ignores' if unmoved else 'misapplies'} its weights: under {changed}, its first "
                f"candidate for the source {sources[wrong.argmax()]!r} is not the best of its list"
            )


def _changed_weights(
    lists: NBest, weights: dict[str, float], spread: np.ndarray, limit: int = 16
) -> Iterator[dict[str, float]]:
    """For each feature in turn, weights in which it pulls against the present first choices."""
    pool = flat_pool(lists)
    spread_of = dict(zip(lists.feature_names, spread.tolist(), strict=True))
    size = max(abs(value) * spread_of.get(name, 0) for name, value in weights.items()) or 1.0
    lead = pool.features[pool.offsets[:-1]].mean(axis=0) - pool.features.mean(axis=0)
    varying = [
        column for column in np.flatnonzero(spread) if lists.feature_names[column] in weights
    ]
    for column in varying[:limit]:
        pull = float(2 * size / spread[column])
        yield {**weights, lists.feature_names[column]: -pull if lead[column] > 0 else pull}


def _same(one: NBest, other: NBest) -> bool:
    if one.texts != other.texts:
        return False
    a, b = (in_columns(flat_pool(each), one.feature_names, False).features for each in (one, other))
    return np.allclose(a, b, rtol=1e-3, atol=1e-3)
