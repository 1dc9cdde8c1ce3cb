"""Which rows may judge a policy, and whether they show it and the live system."""

from collections.abc import Callable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any
from urllib.parse import unquote

import numpy as np

from skcfl.data.log import BanditLog, is_newest, is_randomized, logger_of
from skcfl.data.nbest import own_storage
from skcfl.data.sampling import bounded_sample, sample_log
from skcfl.data.shards import LocalShards, Shards
from skcfl.evaluation.policies import names_in, picks_of
from skcfl.evaluation.ranking import described
from skcfl.evaluation.sampler import Sampler
from skcfl.exceptions import InputError, some_of
from skcfl.features.choice import with_choice_features
from skcfl.features.live import baseline, is_likeliest, live_picks
from skcfl.features.matching import as_stored
from skcfl.features.names import is_computed
from skcfl.features.routes import is_routed, numbered_systems, systems_named_by
from skcfl.features.sketch import Sketch
from skcfl.features.words import escaped
from skcfl.io.prompts import Menu
from skcfl.io.weights.record import rows_seen_by
from skcfl.linear.columns import filled
from skcfl.linear.live_system import LiveSystem
from skcfl.linear.names import finite_weights

# Ties and rounded totals may make a few rows contradict the live pick.
TOLERATED_SHARE = 0.05


def unexplored(policy: Any) -> Any:
    return policy.policy if isinstance(policy, Sampler) else policy


def unseen_rows(shards: Shards, policies: Sequence[Any]) -> tuple[Shards, np.ndarray]:
    """Without the rows that any of the policies was learned from; and a mask of those that stay."""
    sketches = [seen for each in policies if (seen := rows_seen_by(unexplored(each)))]
    if not (kept := np.concatenate(shards.map(_is_unseen, sketches))).any():
        raise InputError(
            f"The policy or its baseline was learned from all {len(kept):,} of these ratings, so "
            "they cannot judge it. Use ratings that came later. With only one log, `skcfl learn` "
            "reports the gain on the rows that it holds out."
        )
    return _only(shards, kept, _is_unseen, sketches), kept


def replaced_loggers(shards: Shards) -> list[int]:
    """Those of a merged log whose picks may not be the ones that today's system would make."""
    numbers = np.unique(np.concatenate(shards.map(_loggers_in))).tolist()
    if len(numbers) == 1:
        return []
    logs = sample_log(shards)
    if not (is_randomized(logs) or all(shards.map(shows_live))):
        return []  # the report does not claim to compare with what is live
    logs = filled(with_choice_features(logs, words=False))
    live = LiveSystem.of(logs)
    return [n for n in numbers[:-1] if not live.wrote(logs[logger_of(logs) == n])]


def without_loggers(shards: Shards, numbers: list[int]) -> tuple[Shards, np.ndarray]:
    if not (kept := np.concatenate(shards.map(_is_of_others, numbers))).any():
        raise InputError(
            "The policy was learned from all of the last log, and the earlier ones may be from "
            "another live system. Use ratings that came later, or give --baseline (baseline=)."
        )
    return _only(shards, kept, _is_of_others, numbers), kept


def require_favourite(policy: Any, logs: BanditLog) -> None:
    """Refuse weights whose top system is in no list: with a misspelt name, they are another policy.

    A fit spells its names right, so its favourite has just been retired.
    """
    if not isinstance(policy, Mapping) or rows_seen_by(policy):
        return
    systems = finite_weights({n: w for n, w in policy.items() if str(n).startswith("text.system:")})
    favourite = max(systems, key=systems.__getitem__, default=None)
    if favourite is None or systems[favourite] <= 0:
        return
    present = sorted(set(own_storage(logs)[0].systems or ()))
    if as_stored(favourite) not in [f"text.system:{escaped(system)}" for system in present]:
        name = unquote(favourite.partition(":")[2])
        raise InputError(
            f"The weights favour the system {name}, but no list has it. The nearest names here "
            f"are: {some_of(get_close_matches(name, present, cutoff=0)) or 'none'}. Correct that "
            "name, or remove its weight."
        )


def unoffered_models(policy: Any, logs: BanditLog) -> str | None:
    """Say if a router, given only these prompts, would call models that the log did not offer."""
    if not is_routed(logs) or not all(map(is_computed, logs.feature_names)):
        return None
    names = names_in(policy)
    if not (absent := set(systems_named_by(names)).difference(numbered_systems(logs)[0])):
        return None
    logs = bounded_sample(logs, 10_000)
    prompts: Sequence[Any] = logs.sources or [None] * len(logs)
    facts = logs.context or [{}] * len(logs)
    requests = [{"prompt": prompt} | own for prompt, own in zip(prompts, facts, strict=True)]
    if (live := live_picks(logs)) is not None:
        for each, system in zip(requests, described(logs, live)["system"], strict=True):
            each["live"] = system
    lists = Menu(names).lists(requests)
    picked = described(lists, picks_of(policy, lists))["system"]
    if not (called := [system for system in picked if system in absent]):
        return None
    return (
        f"The policy would send {len(called) / len(lists):.0%} of these prompts to "
        f"{some_of(sorted(set(called)))}, which the log never offered. Learn from a recent log."
    )


def shows_live(logs: BanditLog) -> bool:
    """Whether the log shows what users get today, and its propensities do not speak against it."""
    if (picks := baseline(logs)) is None:
        return False
    # In a merged log, what an earlier logger drew stands in for picks that it did not log.
    if logs.logger is not None and logs.propensity is not None:
        drew = (logs.propensity <= 0.5) & ~is_newest(logs)
        if set(logs.logger[drew]) - set(logs.logger[picks != logs.chosen]):
            return False
    likeliest = is_likeliest(logs)
    contrary = np.sum(likeliest & (picks != logs.chosen))
    return logs.best is not None or bool(contrary <= TOLERATED_SHARE * likeliest.sum())


def _is_unseen(logs: BanditLog, sketches: Sequence[Sketch]) -> np.ndarray:
    return ~np.any([np.zeros(len(logs), bool), *(each.holds(logs) for each in sketches)], axis=0)


def _loggers_in(logs: BanditLog) -> np.ndarray:
    return np.unique(logger_of(logs))


def _is_of_others(logs: BanditLog, loggers: list[int]) -> np.ndarray:
    return ~np.isin(logger_of(logs), loggers)


def _only(shards: Shards, kept: np.ndarray, mask: Callable[..., np.ndarray], given: Any) -> Shards:
    """``kept`` is what ``mask`` gave for each shard, joined."""
    if kept.all():
        return shards
    if isinstance(shards, LocalShards):
        return LocalShards([shards.parts[0][kept]])
    return _Remaining(shards.derive(_masked, mask, given))


def _masked(logs: BanditLog, mask: Callable[..., np.ndarray], given: Any) -> BanditLog | None:
    kept = mask(logs, given)
    return logs[kept] if kept.any() else None


class _Remaining:
    """Shards, of which those that hold None are passed over."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards

    def map(self, function: Any, *arguments: Any) -> list[Any]:
        found = self._shards.map(_if_present, function, *arguments)
        return [each for each in found if each is not None]

    def derive(self, function: Any, *arguments: Any) -> Shards:
        return _Remaining(self._shards.derive(_if_present, function, *arguments))


def _if_present(part: Any, function: Any, *arguments: Any) -> Any:
    return None if part is None else function(part, *arguments)
