"""Options that several commands share.

`reading_options` hands a command one argument, ``reading``, and `reference_options` one,
``references``. Then ``reading.lists(paths, references)`` gives the scored lists.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from skcfl.cli.files import Input, KeptInput, Output, keep_as_features

if TYPE_CHECKING:
    from skcfl.data import BanditLog, NBest
    from skcfl.data.nbest import Lists
    from skcfl.hookspecs import Metric

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Readers word the error for a missing file, and `--ref` may be a prefix of several.
INPUT_FILE = KeptInput(allow_dash=True)
# An input that a user may want to update in place.
REPLACEABLE_FILE = Input(allow_dash=True)
OUTPUT_FILE = Output(dir_okay=False, allow_dash=True, readable=False)
POSITIVE = click.FloatRange(0, min_open=True)

# A fit to a log has these features without text features too.
_UNASKED = ("text.system:", "text.context:")
# The classes behind the values of --method.
TUNERS = {"mert": "MERTLineSearch", "pro": "PROTuner", "mira": "MIRATuner"}
BANDIT_LEARNERS = {
    "dc": "DoublyControlledPolicy",
    "dpm": "DPMRegressor",
    "boosted": "BoostedPolicy",
}


@dataclass(frozen=True)
class References:
    paths: tuple[str, ...]
    metric_name: str
    tokenize: str | None
    lowercase: bool
    trusted: bool

    def metric(self) -> "Metric":
        """The metric, given only the options that the user set: a plugin's may take neither."""
        from skcfl.metrics.lookup import as_metric

        options = {"tokenize": self.tokenize, "lowercase": self.lowercase}
        return as_metric(self.metric_name, **{key: on for key, on in options.items() if on})


@dataclass(frozen=True)
class Reading:
    sources: str | None
    format: str | None
    strip_subwords: bool
    strip_traces: bool | None
    skip_unmatched: bool
    encoding: str | None
    allow_missing: bool = False  # no flag: commands set it for trees

    def lists(self, paths: str | Sequence[str], references: References | None = None) -> "NBest":
        from skcfl.io import read_nbest

        options = asdict(self)
        if references is not None and references.paths:
            options.update(references=references.paths, metric=references.metric())
            options.update(trust_references=references.trusted)
        return read_nbest(paths, **options)


def bundled(argument: str, bundle: type, *options: Decorator) -> Decorator:
    """Add the options to a command, and pass their values as one dataclass."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def gather(*arguments: Any, **values: Any) -> Any:
            parts = {
                field.name: values.pop(field.name)
                for field in fields(bundle)
                if field.name in values
            }
            return function(*arguments, **values, **{argument: bundle(**parts)})

        decorated: Callable[..., Any] = gather
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


encoding_option = click.option(
    "--encoding",
    metavar="NAME",
    help="The text encoding of the input files, such as cp1251.  [default: detected]",
)
reading_options = bundled(
    "reading",
    Reading,
    click.option("--source", "sources", type=INPUT_FILE, help="The inputs, one a line."),
    click.option("--format", metavar="NAME", help="The lists' format.  [default: by content]"),
    encoding_option,
    click.option("--strip-subwords", is_flag=True, help="Join subword pieces (@@, ##, U+2581)."),
    click.option(
        "--strip-traces/--keep-traces",
        default=None,
        help="Remove segment marks such as |0-1|.  [default: if the candidates end in one]",
    ),
    click.option(
        "--skip-unmatched",
        is_flag=True,
        help="Skip lists that have no reference or source, and lines that have no list.",
    ),
)


def reference_options(*, required: bool = True) -> Decorator:
    return bundled(
        "references",
        References,
        click.option(
            "--ref",
            "paths",
            type=KeptInput(allow_dash=True),
            multiple=True,
            required=required,
            help="References, one a line. Repeat it, or give the prefix of REF0, REF1, ...",
        ),
        click.option(
            "--metric",
            "metric_name",
            metavar="NAME",
            default="bleu",
            show_default=True,
            help="bleu, chrf, ter, wer, or a plugin's metric.",
        ),
        click.option(
            "--tokenize",
            metavar="NAME",
            help="A sacrebleu tokeniser; none for tokenised text.  [default: the metric's own]",
        ),
        click.option("--lowercase", is_flag=True, help="Score without regard to case."),
        click.option(
            "--trust-references",
            "trusted",
            is_flag=True,
            help="Go on even if the candidates score as well against other lists' references.",
        ),
    )


@dataclass(frozen=True)
class TextOptions:
    text_features: bool | None
    plugins: tuple[str, ...]

    def added_to(
        self, lists: "Lists", start: Iterable[str] | None = None, *, words: bool = True
    ) -> "Lists":
        """The lists with the features that were asked for, and those that ``start`` names."""
        from skcfl.features.computed import with_named_features, with_text_features
        from skcfl.features.names import is_computed

        if self.text_features is False and (self.plugins or not lists.feature_names):
            cause = "--features needs them" if self.plugins else "the lists have no other features"
            raise click.UsageError(f"--no-text-features cannot be used: {cause}.")
        of_texts = (name for name in start or () if not name.startswith(_UNASKED))
        named = any(map(is_computed, of_texts)) and self.text_features is None
        if self.text_features or self.plugins or named or not lists.feature_names:
            lists = with_text_features(lists, self.plugins, words=words)
        return with_named_features(lists, start or ())

    def added_to_log(self, logs: "BanditLog", start: Iterable[str]) -> "BanditLog":
        """Likewise, but with nothing of the models that have gone."""
        import numpy as np

        from skcfl.features.names import is_live
        from skcfl.features.routes import line_up
        from skcfl.linear.columns import with_only

        logs = self.added_to(logs, [name for name in start if not is_live(name)])
        keeps = line_up(logs).keeps
        return with_only(logs, np.array(list(map(keeps, logs.feature_names)), bool))


text_options = bundled(
    "texts",
    TextOptions,
    click.option(
        "--text-features/--no-text-features",
        default=None,
        help="Compute features from the texts, sources and systems.  [default: if the lists have "
        "no features, or --init has such weights]",
    ),
    click.option(
        "--features",
        "plugins",
        metavar="NAME[:MODEL]",
        multiple=True,
        help="Also compute a plugin's features, such as embedding; see `skcfl plugins`.",
    ),
)


def _nonzero(_context: click.Context, _option: click.Parameter, jobs: int) -> int:
    if jobs == 0:
        raise click.BadParameter("give a number of threads, or -1 for all cores.")
    return jobs


seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    metavar="N",
    default=0,
    help="The random seed.  [default: 0]",
)
jobs_option = click.option(
    "--jobs",
    type=int,
    metavar="N",
    default=-1,
    callback=_nonzero,
    help="Threads to use. The result does not depend on it.  [default: all cores]",
)
init_option = click.option(
    "--init",
    type=REPLACEABLE_FILE,
    metavar="WEIGHTS",
    help="The weights to start from.  [default: recovered from the lists]",
)
plot_option = click.option(
    "--plot", type=OUTPUT_FILE, help="Also draw a figure to this .png, .svg or .pdf file."
)


def optional_weights(path: str | None, *, or_trees: bool = False) -> Any:
    """The weights, or the model, that ``--init`` or ``--weights`` names, if it was given."""
    if path is None:
        return None
    from skcfl.io.trees import read_policy
    from skcfl.io.weights import read_weights

    policy: Any = (read_policy if or_trees else read_weights)(path)
    keep_as_features(policy if isinstance(policy, dict) else policy.feature_names_in_)
    return policy


param_option = click.option(
    "--param",
    metavar="NAME=VALUE",
    multiple=True,
    help="A parameter of the method, such as safe=false. The value is read as JSON.",
)
_NOT_PARAMS = "bounds classifier coef_init fixed n_jobs random_state use_live verbose"


def parameter(text: str, learner: Any) -> tuple[str, Any]:
    """The name and the value in one ``--param``."""
    name, equals, value = text.partition("=")
    known = sorted(learner.get_params(deep=False).keys() - _NOT_PARAMS.split())
    if not equals or name not in known:
        raise click.UsageError(f"--param {text}: give NAME=VALUE, with one of {', '.join(known)}.")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value.split(",") if name == "directions" else value
