"""The options of the commands that read feedback.

`log_options` hands a command one argument, ``feedback``. ``feedback.logs(paths, reading)`` gives
the log in a command's files, and prints the account of each join to standard error.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skcfl.cli.options import Decorator, Reading, bundled
from skcfl.exceptions import InputError

if TYPE_CHECKING:
    from skcfl.data import BanditLog, NBest
    from skcfl.io.feedback.columns import Options


@dataclass(frozen=True)
class Feedback:
    id: str | None
    chosen: str | None
    text: str | None
    reward: str | None
    propensity: str | None
    time: str | None
    user: str | None
    edit: str | None
    live: str | None
    best: str | None
    slot: str | None
    impression: str | None
    reward_range: tuple[float, float] | None
    reward_kind: str | None
    lower_is_better: bool | None
    first_position: int | None
    first_id: int | None
    skip_unmatched_text: bool
    absent_features: str | None
    no_check: bool
    no_vw_products: bool
    randomized: bool
    context: tuple[str, ...]
    prompt: str | None

    def logs(
        self,
        paths: Sequence[str],
        reading: Reading,
        price: str | None = None,
        weights: Iterable[str] = (),
    ) -> "BanditLog":
        """One or more logs: each is lists and their ratings, or a service's log with or without.

        The context that these ``weights`` name is read too.
        """
        from skcfl.features.context import context_columns
        from skcfl.io.feedback.merging import merged
        from skcfl.io.feedback.reading import read_with
        from skcfl.io.feedback.requests import is_request_log

        options = self._options(reading.encoding, reading.allow_missing)
        context = tuple(dict.fromkeys([*self.context, *context_columns(weights)]))
        options = replace(options, price=price, context=context)
        changes_lists = reading.sources or reading.format or reading.strip_subwords
        logs, rest, candidates = [], list(paths), None
        names: list[str] = []
        while rest:
            source = rest.pop(0)
            lists: NBest | str | None = None
            shown, (has_pages, has_clicks) = None, _pages_in(source, options)
            if has_pages and candidates is not None and _same_columns(source, names[-1], options):
                lists = candidates  # more pages of the same candidates
            elif has_pages and not changes_lists:
                if rest and not (has_clicks and _pages_in(rest[0], options)[1]):
                    source, lists = rest.pop(0), source
            elif rest and (changes_lists or not is_request_log(source, options)):
                keeps_columns = context and not changes_lists
                source, lists = rest.pop(0), source if keeps_columns else reading.lists(source)
                if rest and _pages_in(source, options) == (True, False):
                    source, shown = rest.pop(0), source
            elif changes_lists:
                raise click.UsageError(
                    f"Give the ratings of {source} too, or no options for lists."
                )
            elif rest and _are_ratings(rest[0], source, options, is_last=len(rest) == 1):
                source, lists = rest.pop(0), source
            if source != "-" and source in names:
                raise click.UsageError(f"{source} is given twice. Give each log once.")
            try:
                logs.append(read_with(source, lists, options, verbose=True, shown=shown))
            except InputError as error:
                raise (
                    error
                    if lists is not None or has_pages
                    else _with_advice(error, source, options)
                ) from None
            names.append(source)
            may_go_on = rest and shown is None and _pages_in(source, options)[1]
            candidates = lists if may_go_on else None
        return merged(logs, names, self.absent_features)

    def read(self, path: str, lists: "NBest", encoding: str | None = None) -> "BanditLog":
        from skcfl.io.feedback.reading import read_with

        return read_with(path, lists, self._options(encoding), verbose=True)

    def _options(self, encoding: str | None, allow_missing: bool = False) -> "Options":
        from skcfl.io.feedback.columns import Options

        return Options(
            names={role: getattr(self, role) for role in _COLUMNS},
            reward_range=self.reward_range,
            reward_kind=self.reward_kind,
            lower_is_better=self.lower_is_better,
            first_position=self.first_position,
            first_id=self.first_id,
            skip_unmatched=self.skip_unmatched_text,
            check=not self.no_check,
            vw_products=not self.no_vw_products,
            encoding=encoding,
            allow_missing=allow_missing,
            randomized=self.randomized,
            context=self.context,
            prompt=self.prompt,
        )


def _pages_in(path: str, options: "Options") -> tuple[bool, bool]:
    """Whether the file has the pages of a ranked list, and whether it has their clicks too."""
    from skcfl.io.feedback.page_layout import has_misses, holds_pages
    from skcfl.io.feedback.sources import first_rows

    table = first_rows(path, options)
    return holds_pages(table, options), has_misses(table, options)


def _same_columns(path: str, other: str, options: "Options") -> bool:
    from skcfl.io.feedback.sources import first_rows

    one, two = (first_rows(each, options) for each in (path, other))
    return one is not None and two is not None and set(one.columns) == set(two.columns)


def _are_ratings(path: str, log: str, options: "Options", is_last: bool) -> bool:
    """Whether the file after a service's log holds its ratings, or begins the next log."""
    from skcfl.io.feedback.requests import is_request_log
    from skcfl.io.feedback.sources import first_rows

    def is_rated(file: str) -> bool:
        columns = [] if (table := first_rows(file, options)) is None else table.columns
        return any(options.role_of(c) in ("reward", "edit") or c == "value" for c in columns)

    if is_request_log(
        path, options
    ):  # ratings that repeat the prompt and the model look like calls
        return is_rated(path) and first_rows(log, options) is not None and not is_rated(log)
    return is_last or not Path(path).exists() or Path(path).is_fifo() or is_rated(path)


def _with_advice(error: InputError, path: str, options: "Options") -> InputError:
    """A file that is given alone may be no whole log at all."""
    from skcfl.io.feedback.pairs import holds_pairs
    from skcfl.io.feedback.requests import is_request_log

    if not Path(path).is_file() or is_request_log(path, options):
        return error
    if holds_pairs(path, options.encoding):
        return InputError(f"{path} holds preferences. Learn from them with `skcfl tune`.")
    return InputError(
        f"If {path} holds lists, give the file of their ratings after it. It cannot be read as a "
        f"whole log: {error}"
    )


_COLUMNS = {
    "id": "list ids. Usual column names need no option",
    "chosen": "shown positions, or of the models called",
    "text": "shown texts",
    "reward": "ratings",
    "propensity": "propensities",
    "time": "times",
    "user": "users, whose rows no split separates",
    "edit": "users' edits, to reward the texts that were changed least",
    "live": "the live system's picks",
    "best": "a shipped policy's own picks, before exploring",
    "slot": "places on the page, for clicks on a ranked list",
    "impression": "impressions, each of which showed one page",
}


def _column(role: str, holds: str) -> Decorator:
    return click.option(f"--{role}-column", role, metavar="NAME", help=f"The column of {holds}.")


prompt_option = _column("prompt", "prompts, in a table with a row for each call")
log_options = bundled(
    "feedback",
    Feedback,
    *(_column(role, holds) for role, holds in _COLUMNS.items()),
    prompt_option,
    click.option(
        "--randomized",
        is_flag=True,
        help="Chance chose what was shown: a traffic split, or the first of several samples.",
    ),
    click.option(
        "--context",
        metavar="NAME",
        multiple=True,
        help="A column with a fact that is known before the choice, such as the user's plan.",
    ),
    click.option(
        "--reward-kind", metavar="NAME", help="Of several kinds of score in a table, read this one."
    ),
    click.option(
        "--reward-range",
        type=(float, float),
        metavar="LOW HIGH",
        help="The lowest and highest possible reward.  [default: as stated or observed]",
    ),
    click.option(
        "--lower-is-better/--higher-is-better",
        default=None,
        help="Which way the ratings run.  [default: higher, but a name such as cost is refused]",
    ),
    click.option(
        "--first-position",
        type=click.IntRange(0, 1),
        metavar="0|1",
        help="The table's number for a list's first candidate.  [default: 0]",
    ),
    click.option(
        "--first-id",
        type=int,
        metavar="N",
        help="The table's id for the first list, if it differs.",
    ),
    click.option(
        "--absent-features",
        type=click.Choice(["drop", "zero"]),
        help="If one of several logs lacks a feature: leave it out of all, or take it for 0.",
    ),
    click.option(
        "--no-check", is_flag=True, help="Accept propensities or features that seem impossible."
    ),
    click.option(
        "--no-vw-products",
        is_flag=True,
        help="Do not multiply Vowpal Wabbit's shared features with the actions'.",
    ),
    click.option(
        "--skip-unmatched-text",
        is_flag=True,
        help="Skip and count the ratings whose text is in no candidate of their list.",
    ),
)
