"""`evaluate`: check the arguments, gather sums from the log's shards, and write the report."""

from collections.abc import Sized
from itertools import compress
from numbers import Integral, Real
from typing import Any

import numpy as np

from skcfl.data.intake import flat_numbers
from skcfl.data.log import BanditLog, is_randomized
from skcfl.data.nbest import flat_offsets
from skcfl.data.pages import count_impressions
from skcfl.data.sampling import sample_log
from skcfl.data.shards import Shards, as_shards
from skcfl.data.splits import by_prompt
from skcfl.evaluation.costs import as_price, is_cheaper, without_price
from skcfl.evaluation.findings import Analysis, Findings, headline_name
from skcfl.evaluation.gain import unit_of
from skcfl.evaluation.intervals import Resamples
from skcfl.evaluation.loggers import logger_sums, reweighted, weigh_loggers
from skcfl.evaluation.policies import (
    Policy,
    check_match,
    check_policy,
    check_positive,
    checked_probabilities,
    is_blind,
)
from skcfl.evaluation.report import Report, label, of_pages
from skcfl.evaluation.rows import Given, Rows, Side, examine
from skcfl.evaluation.sampler import Sampler, as_generator
from skcfl.evaluation.selection import (
    replaced_loggers,
    require_favourite,
    shows_live,
    unexplored,
    unoffered_models,
    unseen_rows,
    without_loggers,
)
from skcfl.evaluation.sums import Overview, add_up, overview_of, summarise, survey
from skcfl.evaluation.systems import best_system, system_sums
from skcfl.evaluation.unrated import Cell, Selection, count_cells, has_unrated, row_weights
from skcfl.evaluation.verdict import Case, doubt_about
from skcfl.exceptions import InputError
from skcfl.features.choice import with_choice_features
from skcfl.io.weights.record import is_stale


def evaluate(
    policy: Any,
    logs: Any,
    *,
    baseline: Any = None,
    price: Any = None,
    margin: float | None = None,
    mode: str = "greedy",
    alpha: float | None = None,
    estimator: str = "auto",
    reward_model: Any = "auto",
    clip: float | None = None,
    shrinkage: float | None = None,
    confidence: float = 0.95,
    sequential: bool = False,
    correct_unrated: str | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Report:
    """Tell from a log whether a policy would earn more than what is live.

    Rows that one of skcfl's learners was fitted on are left out, also if its weights were read from
    a file that has its record beside it. For any other policy, that is up to you.

    Parameters
    ----------
    policy : fitted estimator, pipeline or search; weights; function; probabilities; or Sampler
        An estimator is one of skcfl's, or a scikit-learn or LightGBM model of candidates' rows.
        Weights are ``{name: value}`` or an array in column order. A function takes one list's
        features and gives scores. Probabilities have one entry for each row of the log, with a
        value for each candidate. They and a sampler are evaluated as they are, whatever the
        ``mode``.
    logs : BanditLog or DaskLog
    baseline : any policy or "logger", optional
        What is live now, under the same ``mode``. By default, the live picks that the log shows.
        "logger" is the system as it ran, exploring included. That also stands in if the log does
        not show the live picks, but then the report's ``passed`` is false. With no baseline, the
        earlier parts of a merged log count only if they are seen to be from the last one's system.
    price : str or {system: price}, optional
        The feature that holds each candidate's price, or the price of each system. If the log has
        only the cost of each call, pass "price": the other models' costs are predicted.
    margin : float, optional
        A cheaper policy is "good enough" if it is shown to lose less mean reward than this.
    mode : {"greedy", "softmax"}, default="greedy"
        Whether the policy shows its best candidate, or samples.
    alpha : float, optional
        The softmax is of ``alpha`` times the scores. By default it is ``predict_proba``.
    estimator : str, default="auto"
        The estimate that the difference and the verdict rest on; the report has them all. With
        propensities: "ips", "ips+r", "dm", "plain-dr", "dr" (the default) or "cdr". On a
        deterministic log: "dpm", "dpm+r", "dm", "plain-dc" (the default), "dc" or "cdc".
    reward_model : str, regressor, classifier, ListRewardModel, predictions or None, default="auto"
        A model is cloned and cross-fitted by input. Predictions are nested like probabilities.
        None predicts the mean reward for everything.
    clip : float, optional
        Cap each importance weight at this value.
    shrinkage : float, optional
        Replace each weight ``w`` by ``w * shrinkage / (w**2 + shrinkage)``.
    confidence : float, default=0.95
    sequential : bool, default=False
        Widen the intervals so that you may look at a growing log as often as you like, and stop at
        the first verdict. The policy and the baseline must stay the same.
    correct_unrated : {"shown", "reward"}, optional
        Weight the rated rows to stand for the unrated ones too, as `rating_weights` does.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the reward model and the resampling.
    n_jobs : int, optional
        For fitting the reward model. It does not change the result.

    Returns
    -------
    Report

    Examples
    --------
    >>> import numpy as np
    >>> from skcfl import BanditLog
    >>> generator = np.random.default_rng(0)
    >>> lists = generator.normal(size=(500, 4, 1))
    >>> chosen = generator.integers(4, size=500)
    >>> reward = lists[np.arange(500), chosen, 0] > 0
    >>> logs = BanditLog(lists, chosen, reward, propensity=np.full(500, 0.25))
    >>> evaluate([1.0], logs, estimator="ips+r", reward_model=None).verdict
    'better'
    """
    _check_options(mode, alpha, clip, shrinkage, confidence)
    _check_margin(margin, price)
    generator, is_given = as_generator(random_state), baseline is not None
    baseline = None if isinstance(baseline, str) and baseline == "logger" else baseline
    shards, left_out, earlier, (policy, baseline, reward_model) = _on_usable_rows(
        logs, list(map(_plain, (policy, baseline, reward_model))), is_given
    )
    overview = overview_of(shards.map(survey))
    name, centre = headline_name(estimator, overview.explored), overview.mean_reward
    unrated = None
    if correct_unrated is not None or any(shards.map(has_unrated)):
        unrated = Selection(shards.map(count_cells, centre))
    corrections = unrated.corrections(correct_unrated) if unrated and correct_unrated else [{}]

    sample = sample_log(shards)
    is_drawn = mode == "softmax" or isinstance(policy, Sampler) or isinstance(baseline, Sampler)
    if sample.slot is not None and (is_drawn or price is not None):
        raise InputError(
            "A log with slots judges a policy's own order, by its clicks. Give no Sampler, alpha "
            "or price."
        )
    price = as_price(price, sample)
    target = _as_policy(policy, sample, mode, alpha, price)
    if target.kind == "given" and alpha is not None and baseline is None:
        raise InputError("alpha does not apply to given probabilities or to a Sampler.")
    rival: Any = None
    if baseline is not None:
        source, rival = "given", _as_policy(baseline, sample, mode, alpha, price)
    elif not is_given and is_randomized(sample):
        source = "live"  # which is the logger as it ran
    elif not is_given and all(shards.map(shows_live)):
        # What a deterministic log showed is the logger itself.
        source, rival = "live", "live" if overview.explored else None
    else:
        source = "logger"
    paired = rival is not None
    if isinstance(price, str):  # what something costs says nothing of how good it is
        sample = without_price(sample, price)
    seed = int(random_state if isinstance(random_state, Integral) else generator.integers(2**31))
    judge = _as_judge(reward_model, sample, overview, seed % 2**32, n_jobs)  # scikit-learn's limit

    examined = shards.derive(examine, target, rival, judge, price)
    versions = [examined.derive(_corrected, centre, each) for each in corrections]
    loggers = weigh_loggers(versions[0].map(logger_sums, paired), overview)
    versions = [each.derive(reweighted, loggers.factors) for each in versions]

    def measure(rows: Shards) -> Findings:
        sums = add_up(rows.map(summarise, centre, clip, shrinkage))
        resamples = Resamples(sums, overview, confidence, sequential, generator)
        return Analysis(resamples, overview, name, paired).findings()

    found, *others = map(measure, versions)
    for other in others:
        found = found.spanning(other.value, other.baseline, other.difference)
    selective = unrated.dependence() if unrated and not correct_unrated else None
    on_unrated = unrated.note(correct_unrated) if unrated else None
    if unrated and selective:
        found = found.for_all_shown(unrated.share, overview.reward_range)
    elif unrated and not correct_unrated:
        widest = found.for_all_shown(unrated.share, overview.reward_range).value
        on_unrated = (
            f"{on_unrated} If they were all bad or all good, the policy's mean reward could be "
            f"as low as {widest.low:.3g} or as high as {widest.high:.3g}."
        )

    totals, n_rows = found.sums.totals, float(found.sums.sides[0].rows)
    prices = totals.policy_price / n_rows, totals.baseline_price / n_rows
    allowed, doubt = float(margin or 0) * is_cheaper(*prices), doubt_about(shards, selective)
    doubt = doubt or unoffered_models(unexplored(policy), sample)
    case = Case(found, overview, loggers, paired, doubt, confidence, source == "given", allowed)
    verdict, reason = case.decide()
    needed, advice = case.what_would_tell()
    undefined = f"{label(name)} is not defined without support." * (found.estimator != name)
    report = Report(
        verdict=verdict,
        reason=reason,
        identified=case.why_not_identified() is None,
        difference=found.difference,
        value=found.value,
        logger=found.logger,
        bounds=found.bounds,
        estimates=found.estimates,
        estimator=found.estimator,
        policy=target.kind,
        deterministic=not overview.explored,
        confidence=float(confidence),
        reward_range=overview.reward_range,
        reward_range_source=overview.range_source,
        diagnostics=found.diagnostics,
        notes=tuple(filter(None, [advice, on_unrated, undefined, *case.notes()])),
        baseline=found.baseline if paired else None,
        sequential=bool(sequential),
        ratings_needed=needed,
        rated=unrated.shares() if unrated else None,
        passed=verdict in ("better", "good enough") and (is_given or source == "live"),
        baseline_source=source,
        price=None if price is None else prices[0],
        baseline_price=None if price is None else prices[1],
        margin=None if margin is None else float(margin),
        best_system=best_system(
            versions[0].map(system_sums, judge, price), n_rows, priced=price is not None
        ),
        left_out=left_out,
        earlier=earlier,
        stale_record=any(is_stale(unexplored(each)) for each in (policy, baseline)),
        advice=advice,
    )
    if sample.slot is None:
        return report
    return of_pages(report, sum(shards.map(count_impressions)), unit_of(sample))


def _on_usable_rows(
    logs: Any, given: list[Any], has_baseline: bool
) -> tuple[Shards, int, int, list[Any]]:
    """The rows that may judge; the report's counts of the others; and the arguments to match."""
    shards = as_shards(logs)
    if not isinstance(logs, BanditLog) and any(map(_is_per_candidate, given)):
        raise InputError(
            "Given probabilities or predictions need a log in memory. For a log in shards, pass "
            "an estimator or weights, and a reward model."
        )
    replaced = [] if has_baseline else replaced_loggers(shards)
    shards, is_unseen = unseen_rows(shards, given[:2])
    shards, is_current = without_loggers(shards, replaced)
    kept = is_unseen.copy()
    kept[is_unseen] = is_current
    if not kept.all():
        given = [
            list(compress(each, kept))
            if _is_per_candidate(each) and len(each) == len(kept)
            else each
            for each in given
        ]
    return shards.derive(by_prompt), int(np.sum(~is_unseen)), int(np.sum(~is_current)), given


def _check_margin(margin: Any, price: Any) -> None:
    if margin is not None and price is None:
        raise InputError("A margin is for a cheaper policy, so it needs price (--price-column).")
    check_positive("margin", margin or None)


def _check_options(mode: Any, alpha: Any, clip: Any, shrinkage: Any, confidence: Any) -> None:
    if mode not in ("greedy", "softmax"):
        raise InputError(f"mode must be 'greedy' or 'softmax', but is {mode!r}.")
    if mode == "greedy" and alpha is not None:
        raise InputError("alpha does not change a greedy policy. Pass mode='softmax' with it.")
    check_positive("alpha", alpha)
    check_positive("clip", clip)
    check_positive("shrinkage", shrinkage)
    if clip is not None and shrinkage is not None:
        raise InputError("Give clip or shrinkage, not both.")
    if not (isinstance(confidence, Real) and 0.5 <= float(confidence) <= 0.999):
        raise InputError(f"confidence must lie between 0.5 and 0.999, but is {confidence!r}.")


def _plain(values: Any) -> Any:
    """A frame, or a series of sequences, as an array. A series of weights keeps its names."""
    if hasattr(values, "to_numpy") and _is_per_candidate(rows := values.to_numpy()):
        return rows
    return values


def _is_per_candidate(values: Any) -> bool:
    """Whether this is one sequence for each list, and no estimator or weight vector."""
    if isinstance(values, np.ndarray) and values.ndim == 0:
        return False
    is_sequence = isinstance(values, list | tuple | np.ndarray) and len(values) > 0
    return is_sequence and isinstance(values[0], Sized) and not isinstance(values[0], str)


def _as_policy(policy: Any, logs: BanditLog, mode: str, alpha: float | None, price: Any) -> Side:
    if _is_per_candidate(policy):
        return Given(checked_probabilities(policy, logs), flat_offsets(logs))
    check_policy(policy)
    check_match(unexplored(policy), logs)
    require_favourite(unexplored(policy), logs)
    hidden = price if is_blind(unexplored(policy), price) else None
    if isinstance(policy, Sampler):
        return Policy(policy, "given", None, hidden)
    return Policy(policy, mode, alpha, hidden)


def _as_judge(
    reward_model: Any, logs: BanditLog, overview: Overview, seed: int, n_jobs: int | None
) -> Any:
    if reward_model is None:
        return overview.mean_reward
    if _is_per_candidate(reward_model):
        flat = flat_numbers(reward_model, logs.sizes, logs.ids, "predicted rewards")
        return Given(flat, flat_offsets(logs))
    from skcfl.rewards.cross_fit import cross_fit

    logs = with_choice_features(logs, words=False)
    return cross_fit(logs, reward_model, random_state=seed, n_jobs=n_jobs)


def _corrected(rows: Rows, centre: float, correction: dict[Cell, float]) -> Rows:
    return rows._replace(share=row_weights(rows.logs, centre, correction))
