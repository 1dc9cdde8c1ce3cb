"""Join the logs of several periods or systems into one, each under its own logger."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from skcfl.data.collect import collect
from skcfl.data.intake import as_matrix
from skcfl.data.kernels import is_sparse
from skcfl.data.log import (
    BanditLog,
    Shown,
    as_log,
    explored,
    joined_marks,
    logger_of,
    stated_range,
    unrated_counts,
    with_unrated,
)
from skcfl.data.nbest import NBest, own_storage, storage, view_of, with_live, with_pool
from skcfl.data.pages import joined_pages
from skcfl.data.pool import Pool, default_names
from skcfl.exceptions import InputError, note, some_of
from skcfl.features.live import baseline, live_picks
from skcfl.io.feedback.scales import differ_in_scale


def merge_logs(logs: Sequence[BanditLog], *, absent: str | None = None) -> BanditLog:
    """Put logs one after the other. Each row remembers its own logger.

    Features and systems are joined by name. A log without propensities gets 1 for each row, if
    another has them, and what it showed counts as its ``live`` and ``best`` pick. An id that stands
    for another input in a later log gets that log's number as a suffix, as in ``7#2``; the same
    input under the same id stays one group.

    Parameters
    ----------
    logs : sequence of BanditLog
        Oldest first: the last one's logger is taken to be live. Their rewards must be on one scale.
    absent : {"drop", "zero"}, optional
        For a dense feature that a log lacks: leave it out of all logs, or say that it was 0 there.
        By default that is an error, or NaN if all the lists were made with ``allow_missing=True``.

    Returns
    -------
    BanditLog
        Its ``logger`` counts from 0.

    Examples
    --------
    >>> march = BanditLog([[[1], [2]]], chosen=[0], reward=[1])
    >>> april = BanditLog([[[3], [4]]], chosen=[1], reward=[0], propensity=[0.25])
    >>> both = merge_logs([march, april])
    >>> both.ids.tolist(), both.logger.tolist(), both.propensity.tolist()
    (['0', '0#2'], [0, 1], [1.0, 0.25])
    """
    if isinstance(logs, NBest | str) or not (logs := list(logs)):
        raise InputError("merge_logs takes a sequence of logs, such as [march, april].")
    if absent not in (None, "drop", "zero"):
        raise InputError(f"absent must be 'drop' or 'zero', but is {absent!r}.")
    return merged(list(map(as_log, logs)), [f"log {n + 1}" for n in range(len(logs))], absent)


def merged(logs: Sequence[BanditLog], names: Sequence[str], absent: str | None) -> BanditLog:
    """`merge_logs`, with a name for each log in messages."""
    if len(logs) == 1:
        return logs[0]
    reward_range = _shared_range(logs, names)
    dropped = _dropped_features([storage(each)[0] for each in logs], names, absent)
    unrated = {n: rows for n, each in enumerate(logs) if (rows := each.unrated) is not None}
    # Rated and unrated rows are renamed together, so that they agree about an input's id.
    numbers, n_logs = [*range(len(logs)), *unrated], len(logs)
    parts = [with_pool(each, *own_storage(each)) for each in (*logs, *unrated.values())]
    pools = [_without(storage(part)[0], dropped) for part in parts]
    pools = with_distinct_ids(
        pools, [np.full(len(pool), n + 1) for pool, n in zip(pools, numbers, strict=True)]
    )
    pools = _widened(pools[:n_logs], absent) + _widened(pools[n_logs:], absent)
    rated = _chained(parts[:n_logs], pools[:n_logs], numbers[:n_logs], logs)
    if logs[-1].live is not None and rated.live is None:
        lacking = (name for each, name in zip(logs, names, strict=True) if each.live is None)
        raise InputError(
            f"{names[-1]} marks the live system's pick, but {some_of(lacking)} explored and did "
            "not. Add the column live there too, or leave that log out."
        )
    for each, name in zip(logs, names, strict=True):
        if lost := sorted(_optional_parts(each) - _optional_parts(rated)):
            note(f"{name}: its {some_of(lost)} are left out, as another log has none.")
    return with_unrated(
        rated,
        np.concatenate([each.reward for each in logs]),
        reward_range,
        _chained(parts[n_logs:], pools[n_logs:], numbers[n_logs:], logs) if unrated else None,
        np.concatenate([unrated_counts(each) for each in logs]),
    )


def with_distinct_ids(pools: Sequence[Pool], labels: Sequence[np.ndarray]) -> list[Pool]:
    """Where an id comes again for another input, append ``#`` and that list's label."""
    ids = [pool.ids.astype(str).astype(object) for pool in pools]
    uses = defaultdict(list)
    for part, keys in enumerate(ids):
        for at, key in enumerate(keys):
            uses[key].append((labels[part][at], part, at))
    taken = set(uses)
    for key, places in uses.items():
        if len(places) == 1:
            continue
        places.sort()
        inputs = _inputs([(pools[part], at) for _, part, at in places])
        name_of_input: dict[Hashable, str] = {inputs[0]: key}
        name_of_label = {places[0][0]: key}
        for (label, part, at), given in zip(places, inputs, strict=True):
            if (name := name_of_label.get(label) or name_of_input.get(given)) is None:
                name = f"{key}#{label}"
                while name in taken:  # an earlier merge made this name
                    name += "+"
                taken.add(name)
            ids[part][at] = name_of_label[label] = name
            name_of_input.setdefault(given, name)
    if len(taken) == len(uses):
        return list(pools)
    return [replace(pool, ids=keys) for pool, keys in zip(pools, ids, strict=True)]


def _inputs(lists: Sequence[tuple[Pool, int]]) -> Sequence[Hashable]:
    """What tells inputs apart: the source, or else the candidates' texts, or their features."""
    if all(sources := [pool.sources and pool.sources[at] for pool, at in lists]):
        return sources
    spans = [(pool, pool.offsets[at], pool.offsets[at + 1]) for pool, at in lists]
    if all(texts := [pool.texts and frozenset(pool.texts.between(a, b)) for pool, a, b in spans]):
        return texts
    rows = (pool.features[start:stop] for pool, start, stop in spans)
    return [(each.data if is_sparse(each) else each).astype(float).tobytes() for each in rows]


def _shared_range(logs: Sequence[BanditLog], names: Sequence[str]) -> tuple[float, float] | None:
    for (one, name), (other, other_name) in permutations(zip(logs, names, strict=True), 2):
        (low, high), (other_low, other_high) = one.reward_range, other.reward_range
        is_outside = stated_range(one) and not low <= other_low <= other_high <= high
        are_stated = stated_range(one) and stated_range(other)
        if is_outside or (not are_stated and differ_in_scale(one.reward, other.reward)):
            raise InputError(
                f"The rewards of {name} run from {low:g} to {high:g}, and those of {other_name} "
                f"from {other_low:g} to {other_high:g}. Put them on one scale. If they are on one, "
                "give both the same reward_range (--reward-range)."
            )
    return next(filter(None, map(stated_range, logs)), None)


def _dropped_features(pools: Sequence[Pool], names: Sequence[str], absent: str | None) -> set[str]:
    """Refuse what cannot be joined: as a 0, an unknown value would be learned from and judged."""
    dropped: set[str] = set()
    differ = len({pool.feature_names for pool in pools if pool.feature_names}) > 1
    dense = dict.fromkeys(feature for pool in pools for feature in _dense_features(pool))
    for pool, name in zip(pools, names, strict=True):
        if differ and pool.feature_names == default_names(len(pool.feature_names)) != ():
            raise InputError(
                f"The logs' features differ, and those of {name} have no names to join them by. "
                "Give feature_names."
            )
        own = set(pool.feature_names)
        if (lacking := [f for f in dense if f not in own]) and absent == "drop":
            note(f"{name} lacks {some_of(lacking)}, so no log has that now.")
            dropped.update(lacking)
        elif lacking and absent is None and not _allow_missing(pools):
            raise InputError(
                f"{name} lacks the feature(s) {some_of(lacking)}, which another log has. Add them "
                'there, or leave them out of all logs with absent="drop" (--absent-features drop). '
                'If they were truly 0, pass "zero".'
            )
    return dropped


def _without(pool: Pool, names: set[str]) -> Pool:
    kept = {name: at for at, name in enumerate(pool.feature_names) if name not in names}
    if len(kept) == len(pool.feature_names):
        return pool
    features = as_matrix(pool.features[:, list(kept.values())])
    return replace(pool, features=features, feature_names=tuple(kept))


def _dense_features(pool: Pool) -> Sequence[str]:
    """Those that every candidate has. A sparse feature is 0 where absent, by convention."""
    if not is_sparse(pool.features):
        return pool.feature_names
    counts = np.bincount(pool.features.indices, minlength=len(pool.feature_names))
    return [pool.feature_names[at] for at in np.flatnonzero(counts == pool.offsets[-1])]


def _allow_missing(pools: Sequence[Pool]) -> bool:
    return all(pool.allow_missing and not is_sparse(pool.features) for pool in pools)


def _optional_parts(rows: Shown) -> set[str]:
    pool = storage(rows)[0]
    parts = {"texts": pool.texts, "totals": pool.model_score, "times": rows.time}
    parts |= {"live picks": pool.live, "live ranks": pool.live_rank, "best picks": rows.best}
    return {name for name, values in parts.items() if values is not None}


def _chained(
    parts: Sequence[Shown], pools: Sequence[Pool], numbers: Sequence[int], logs: Sequence[BanditLog]
) -> Shown:
    """The parts' rows in one. ``numbers`` says which of the logs each part is from."""
    starts = np.cumsum([0, *map(len, pools[:-1])])
    index = [storage(part)[1] + start for part, start in zip(parts, starts, strict=True)]
    first_loggers = np.cumsum([0, *(logger_of(each).max() + 1 for each in logs)])
    propensities, users, live, best, loggers = [], [], [], [], []
    for part, number in zip(parts, numbers, strict=True):
        is_deterministic = not explored(logs[number])
        propensities.append(np.ones(len(part)) if is_deterministic else part.propensity)
        users.append(np.full(len(part), "", object) if part.user is None else part.user)
        loggers.append(logger_of(part) + first_loggers[number])
        # Unrated rows may lack the propensities of their log, and so only seem deterministic.
        known = part if is_deterministic or explored(part) else part.lists
        picks, liked = live_picks(known), baseline(known) if part.best is None else part.best
        live.append(liked if picks is None and part.best is None else picks)
        # That an earlier log shows no picks must not cost the last its own. See `shows_live`.
        best.append(part.chosen if liked is None and logs[-1].best is not None else liked)

    def if_any_has(name: str, columns: Sequence[np.ndarray | None]) -> np.ndarray | None:
        return _joined(columns) if any(getattr(p, name) is not None for p in parts) else None

    rows = Shown(
        view_of(_chained_pools(pools))[np.concatenate(index)],
        np.concatenate([part.chosen for part in parts]),
        if_any_has("propensity", propensities),
        time=_joined([part.time for part in parts]),
        user=if_any_has("user", users),
    )
    rows.logger = np.concatenate(loggers)
    vars(rows).update(joined_marks(parts))
    # The merged log states the picks that its parts stated, or showed in a way that is now lost.
    picks, liked = _joined(live), _joined(best)
    rows.best = if_any_has("best", best)
    vars(rows).update(joined_pages(parts))
    is_marked = any(pool.live is not None for pool in pools)
    if picks is not None and rows.slot is None and (is_marked or _differ(live_picks(rows), picks)):
        rows = with_live(rows, picks)
    if liked is not None and _differ(baseline(rows), liked):
        rows.best = liked
    return rows


def _differ(implied: np.ndarray | None, picks: np.ndarray) -> bool:
    return implied is None or not np.array_equal(implied, picks)


def _joined(columns: Sequence[np.ndarray | None]) -> np.ndarray | None:
    present = [each for each in columns if each is not None]
    return np.concatenate(present) if len(present) == len(columns) else None


def _chained_pools(pools: Sequence[Pool]) -> Pool:
    for column in ("texts", "model_score", "live", "live_rank"):
        if any(getattr(pool, column) is None for pool in pools):
            pools = [replace(pool, **{column: None}) for pool in pools]  # type: ignore[arg-type]
    if len({pool.metric and pool.metric.signature for pool in pools}) > 1:
        pools = [replace(pool, statistics=None, metric=None) for pool in pools]
    chained = collect(pools, np.result_type(*(pool.features.dtype for pool in pools)))
    assert chained is not None
    return chained


def _widened(pools: list[Pool], absent: str | None) -> list[Pool]:
    if any(is_sparse(pool.features) for pool in pools):
        return pools
    names = tuple(dict.fromkeys(name for pool in pools for name in pool.feature_names))
    value = np.nan if absent is None and _allow_missing(pools) else 0
    return [_with_columns(pool, names, value) for pool in pools]


def _with_columns(pool: Pool, names: tuple[str, ...], absent: float) -> Pool:
    if len(pool.feature_names) == len(names):
        return pool
    column_of = {name: column for column, name in enumerate(names)}
    features = np.full((pool.offsets[-1], len(names)), absent, pool.features.dtype)
    features[:, [column_of[name] for name in pool.feature_names]] = pool.features
    return replace(pool, features=features, feature_names=names)
