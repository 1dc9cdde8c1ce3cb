"""``skcfl learn``: better weights from a log of ratings."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import skcfl
from skcfl.cli.evaluate import correct_unrated_option
from skcfl.cli.log_options import Feedback, log_options
from skcfl.cli.options import (
    BANDIT_LEARNERS,
    INPUT_FILE,
    OUTPUT_FILE,
    POSITIVE,
    Reading,
    TextOptions,
    init_option,
    jobs_option,
    optional_weights,
    param_option,
    parameter,
    plot_option,
    reading_options,
    seed_option,
    text_options,
)
from skcfl.cli.plotting import check_plot_path, save_fit_plot, save_price_plot
from skcfl.cli.prices import Pricing, curve_table, price_in, price_options
from skcfl.cli.weights_output import check_can_save, save_weights, weights_format_option
from skcfl.exceptions import InputError, printable, some_of
from skcfl.features.names import family_of, is_computed

if TYPE_CHECKING:
    from skcfl.data import BanditLog


@click.command()
@click.argument("files", nargs=-1, required=True, type=INPUT_FILE)
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help="The weights to write.")
@click.option(
    "--method",
    type=click.Choice(list(BANDIT_LEARNERS)),
    default="dc",
    show_default=True,
    help="Doubly controlled learning, propensity matching, or dc with boosted trees on top.",
)
@click.option("--reward-model", metavar="NAME", help="See `skcfl plugins`.  [default: auto]")
@click.option("--alpha", type=POSITIVE, metavar="X", help="The policy's sharpness.  [default: 5]")
@click.option("--eta", type=POSITIVE, metavar="X", help="The step size.  [default: 0.1]")
@click.option(
    "--batch-size",
    type=click.IntRange(1),
    metavar="N",
    help="Ratings in each step.  [default: 10000]",
)
@click.option(
    "--half-life",
    type=POSITIVE,
    metavar="DAYS",
    help="A rating this much older than the newest counts half. The log must have times.",
)
@click.option(
    "--looks",
    metavar="1,0.5,...",
    help="For clicks on a ranked list: how much each slot is looked at.  [default: estimated]",
)
@param_option
@click.option(
    "--without-live",
    is_flag=True,
    help="Learn a policy that needs nothing of the live system, even if it is worse.",
)
@click.option(
    "--fail-unless-better",
    is_flag=True,
    help="Exit with status 1 unless held-out ratings show a gain. The log must have explored.",
)
@correct_unrated_option
@init_option
@seed_option
@jobs_option
@weights_format_option
@plot_option
@text_options
@price_options
@log_options
@reading_options
def command(
    files: tuple[str, ...],
    output: str,
    method: str,
    param: tuple[str, ...],
    without_live: bool,
    fail_unless_better: bool,
    init: str | None,
    seed: int,
    jobs: int,
    weights_format: str | None,
    plot: str | None,
    correct_unrated: str | None,
    texts: TextOptions,
    pricing: Pricing,
    feedback: Feedback,
    reading: Reading,
    **settings: Any,
) -> None:
    """Learn from a log of ratings to pick better than the live system.

    FILES are the candidates and then their feedback: a table with a row for each rated output,
    which has the list's id, what was shown (a position or the text), the reward and, if the system
    sampled, the propensity. A service's log has all that in one file. Several logs are merged;
    give the newest last. A gateway's log has a row for each call, with its prompt and its model.

    Candidates with no features get text features. If the log supports no change, an existing
    output is left as it is, and a new one picks as the live system does.

    \b
      skcfl learn answers.jsonl thumbs.csv -o weights.json
      skcfl learn calls.csv --randomized --budget 0.002 -o router.json
      skcfl learn march.jsonl april.jsonl -o weights.json
      skcfl learn answers.jsonl thumbs.csv --method boosted -o model.txt
    """
    from skcfl.data.log import explored
    from skcfl.data.nbest import storage
    from skcfl.evaluation.unrated import rating_weights
    from skcfl.features.live import serving_needs
    from skcfl.features.routes import SYSTEM

    settings["looks"] = settings["looks"] and settings["looks"].split(",")
    learner = _learner(method, settings, param)
    has_trees = hasattr(type(learner), "booster_")
    is_priced = bool(pricing.price_column or pricing.goals)
    if has_trees and (weights_format or (plot and not is_priced)):
        flag = "weights-format" if weights_format else "plot"
        raise click.UsageError(f"--method {method} takes no --{flag}.")
    check_plot_path(plot)
    start = optional_weights(init)
    reading = replace(reading, allow_missing=has_trees)
    logs = as_read = feedback.logs(files, reading, pricing.price_column, start or ())
    price = price_in(logs, pricing.price_column) if is_priced else None
    start = {name: weight for name, weight in (start or {}).items() if name != price} or None
    logs = texts.added_to_log(logs, start or ())
    if not has_trees:
        names = [*logs.feature_names, *[SYSTEM] * bool(storage(logs)[0].systems)]
        check_can_save(names, output, init, weights_format)
    learner.set_params(coef_init=start, use_live=not without_live, random_state=seed, n_jobs=jobs)
    if price is None:
        row_weights = rating_weights(logs, correct_unrated) if correct_unrated else None
        fitted = learner.fit(logs, sample_weight=row_weights)
    else:
        options: dict[str, Any] = pricing.goals | {"correct_unrated": correct_unrated}
        fitted = skcfl.PricedPolicy(learner, price=price, **options).fit(logs)

    report = _held_out_report(fitted, as_read, correct_unrated is not None)
    has_failed = fail_unless_better and not (report and report.passed)
    # With a price, the user may have asked for less reward.
    is_worse = report is not None and report.verdict == "worse" and price is None
    _write(fitted, output, init, weights_format, is_rejected=has_failed or is_worse)
    if price is None:
        click.echo(_summary(learner, logs), err=True)
    else:
        click.echo(curve_table(fitted, explored(logs)), err=output in ("-", "/dev/stdout"))
        weights = fitted.policy_.weights if has_trees else fitted.coef_
        for line in serving_needs(fitted.feature_names_in_[weights != 0]):
            click.echo(line, err=True)
    if plot is not None and price is None:
        save_fit_plot(learner, logs, plot)
    elif plot is not None:
        save_price_plot(fitted.curve_, plot)
    if report is not None:
        click.echo(f"\n{report.summary(printable(Path(output).name))}", err=True)
    elif not getattr(fitted, "kept_", False):
        click.echo("Try it on some traffic, or with `skcfl compare` on references.", err=True)
    if has_failed:
        raise SystemExit(1)


def _learner(method: str, settings: dict[str, Any], param: tuple[str, ...]) -> Any:
    learner = getattr(skcfl, BANDIT_LEARNERS[method])()
    if hasattr(type(learner), "booster_"):
        from skcfl.io.trees import import_lightgbm

        import_lightgbm()
    settings = {name: value for name, value in settings.items() if value is not None}
    if unknown := sorted(settings.keys() - learner.get_params().keys()):
        raise click.UsageError(f"--method {method} takes no --{unknown[0].replace('_', '-')}.")
    return learner.set_params(**settings | dict(parameter(text, learner) for text in param))


def _write(
    learner: Any, output: str, init: str | None, format: str | None, is_rejected: bool
) -> None:
    """Write the policy, unless that would replace a file for nothing, or with a rejected one."""
    from skcfl.io.files.streams import is_replaceable
    from skcfl.io.trees import trees_of, write_policy

    name = "standard output" if output == "-" else printable(output)
    is_kept = getattr(learner, "kept_", False)
    if (is_kept or is_rejected) and is_replaceable(output) and Path(output).exists():
        click.echo(f"{name} is left as it was.", err=True)
        return
    if is_kept and "live:best" in learner.feature_names_in_:
        raise InputError(
            f"Go on serving the policy that was shipped. {name} was not written, as the log does "
            "not hold that policy's weights: give them with --init."
        )
    if has_trees := trees_of(learner) is not None:
        write_policy(learner, output)
    else:
        save_weights(learner, output, init, format)
    what = "a new model" if has_trees else "new weights"
    click.echo(f"Wrote {'the live policy' if is_kept else what} to {name}.", err=True)


def _summary(learner: Any, logs: "BanditLog") -> str:
    from skcfl.data.nbest import storage

    pool, uses_texts = storage(logs)[0], any(map(_is_of_text, learner.feature_names_in_))
    if learner.kept_:  # a warning has said why
        lines = learner.summary().splitlines()[1:]
    else:
        lines = [learner.summary()]
        lines += [_influence(learner, logs)] if uses_texts and hasattr(learner, "coef_") else []
    is_sure = learner.support_ is not None and learner.support_.interval[0] > 0
    if not uses_texts and ((pool.sources and pool.systems) or (pool.texts and not is_sure)):
        lines.append(
            "Only the given features were used. --text-features also learns from the texts."
        )
    return "\n".join(lines)


def _is_of_text(name: str) -> bool:
    return is_computed(name) and not name.startswith(("text.system:", "text.context:", "live:"))


def _held_out_report(learner: Any, logs: "BanditLog", is_corrected: bool) -> Any:
    """What the held-out ratings show, if the log explored."""
    from skcfl.evaluation.held_out import held_out_report

    gain = learner.held_out_gain_
    priced = {
        "prices": getattr(learner, "prices_", None),
        "margin": getattr(learner, "margin", None),
    }
    return None if gain is None else held_out_report(gain, logs, corrected=is_corrected, **priced)


def _influence(learner: Any, logs: "BanditLog") -> str:
    """Users know their own features, but not the computed ones."""
    import numpy as np

    from skcfl.data.kernels import list_centred
    from skcfl.data.nbest import flat_offsets
    from skcfl.data.sampling import bounded_sample
    from skcfl.features.computed import with_named_features
    from skcfl.linear.scores import flat_scores

    names = learner.feature_names_in_
    families = np.array([family_of(n) if is_computed(n) else "" for n in names], object)
    sample = with_named_features(bounded_sample(logs, 10_000), names)
    spreads = {
        family or "your own": list_centred(
            flat_scores(sample, learner.coef_ * (families == family)), flat_offsets(sample)
        ).std()
        for family in dict.fromkeys(families)
    }
    total, ranked = sum(spreads.values()), sorted(spreads.items(), key=lambda pair: -pair[1])
    shares = [f"{name} {spread / total:.0%}" for name, spread in ranked if spread > 0.05 * total]
    return f"The features that move the scores most: {some_of(shares)}."
