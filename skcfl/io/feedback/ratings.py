"""Read a column of ratings: numbers, percentages, stars or thumbs, on one scale."""

import re
from itertools import combinations

import numpy as np
import polars as pl

from skcfl.column_roles import column_key, first_named, words_in
from skcfl.exceptions import InputError, some_of
from skcfl.io.feedback.columns import Options, with_columns
from skcfl.io.feedback.scales import (
    change_of_scale,
    differ_in_scale,
    labels_in_header,
    scale_in_header,
    span,
    strays,
    top_in,
)
from skcfl.io.table import Table
from skcfl.log_checks import ENOUGH_ROWS

Range = tuple[float, float]

LARGEST = 1e100  # a fit squares rewards, and sums the squares
NUMBER, PERCENTAGE, THUMB = "a plain number", "a percentage", "a thumb or boolean"

_UP = "up thumbsup thumbup upvote like liked yes y true t good positive helpful wahr vrai ja oui 👍"
_DOWN = (
    "down thumbsdown thumbdown downvote dislike disliked no n false f bad negative unhelpful "
    "nothelpful falsch faux nein non 👎"
)
_THUMBS = dict.fromkeys(_UP.split(), "1") | dict.fromkeys(_DOWN.split(), "0")
_WITH_UNIT = (
    r"^(?<number>[^a-z%/★⭐*]*[0-9])\s*"
    r"(?:(?<percent>%)|(?:(?:/|out of|of)\s*(?<top>[0-9]{1,3}))?\s*(?:stars?|[★⭐*])?)$"
)
# The scales that a word allows. The first that holds the most ratings is taken, but one with a
# higher top only if a rating reaches that.
_NAMED_SCALES: dict[str, list[Range]] = {
    r"^(user )?(thumbs?|liked|clicked)$": [(0, 1), (-1, 1)],
    r"\bstars?\b|[★⭐☆]": [(1, 5), (0.5, 5), (1, 10)],
}
# People's ratings, which forms count from 1 as often as from 0, and the tops of their usual scales.
_RATING, _USUAL_TOPS = (
    {"rating", "ratings", "csat", "satisfaction", "likert", "feedback", "star", "stars"},
    (5, 7, 10),
)
# Words after which we ask which way is better. Time and money may be the user's or ours.
_COST = re.compile(
    r"cost|loss|regret|penalt(y|ies)|error|mistake|latency|delay|price|distance|edits|ter|wer|cer"
    r"|hter|disliked?|down|downvoted?|complaint|churn|bounce|refund|failure|failed|thumbsdown|bad"
    r"|wait|toxic(ity)?|perplexity|ppl|nll|regenerated|retry|retries|escalated|reported|flagged"
    r"|unsafe|harm(ful(ness)?)?|dissatisfied|abandoned|hallucinat(ed|ion)|rejected|negative"
    r"|unhelpful|incorrect|wrong|spam|time|duration|seconds|ms|spend|tokens|rank|effort"
    r"|not|non|lower|worse|badness|risk|bug|defect|issue|problem|violation|refus(al|ed)|mse|rmse|mae"
    r"|cancel(l?ed|lation)?|unsubscribed?|skip(ped)?|dismiss(ed|al)?|edited|blocked|hidden|timeout"
    r"|inaccura(te|cy)|irrelevant|inappropriate|offensive|abus(e|ive)|unhappy|unsatisfied|unresolved"
    r"|(frustrat|dissatisf|complain|regenerat|escalat|abandon|churn|bounce|refund|fail|reject).*"
)
# Beside one of these, the others are no costs, as in thumbs_up_down and dwell_time.
_CANCELLED = {"up": {"down"}, "good": {"bad"}, "positive": {"negative"}} | {
    word: {"time", "duration", "seconds", "ms"} for word in ("dwell", "watch", "reading")
}
_GOOD = {"best", "excellent", "good", "great", "perfect"}
_POOR = {"poor", "worst", "terrible", "awful", "no", "low", "lowest", "useless", "disagree"}
_STATE_IT = "give the range with reward_range= (--reward-range)"


def numbers_with_units(table: Table, column: str) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's value, or NaN, and its unit. 80% is 0.8, as in the spreadsheet that shows it."""
    cells = table.frame[column]
    is_plain = cells.dtype == pl.String and not cells.str.contains("[^0-9.]").any()
    if is_plain or cells.dtype.is_numeric():
        return table.numbers(column, strict=False), np.full(len(table), NUMBER, object)
    words = table.strings(column).str.replace_all("[\ufe0f\U0001f3fb-\U0001f3ff]", "")
    words = words.str.strip_chars().str.to_lowercase()
    word = pl.first()
    parts = word.str.extract_groups(_WITH_UNIT).struct
    thumb = word.str.replace_all(r"[\s\p{P}]", "").replace_strict(_THUMBS, default=None)
    stars = pl.when(word.str.contains("^([★⭐*]+☆*|☆+)$")).then(word.str.count_matches("[★⭐*]"))
    bare, units = words.to_frame().select(
        bare=pl.coalesce(thumb, stars.cast(pl.String), parts.field("number"), word),
        unit=pl.coalesce(
            pl.when(thumb.is_not_null()).then(pl.lit(THUMB)),
            pl.when(parts.field("percent").is_not_null()).then(pl.lit(PERCENTAGE)),
            "out of " + parts.field("top"),
            pl.lit(NUMBER),
        ),
    )
    values = with_columns(table, {column: bare}).numbers(column, strict=False)
    is_percentage = (units == PERCENTAGE).to_numpy()
    # Rounded, so that 58.23% is the same float as 0.5823.
    values[is_percentage] = [float(f"{value / 100:.15g}") for value in values[is_percentage]]
    return values, units.to_numpy()


def probabilities(table: Table, column: str) -> np.ndarray:
    """Numbers, percentages or fractions such as 1/3, and NaN for all else."""
    values, units = numbers_with_units(table, column)
    for unit in set(units):
        values[units == unit] /= np.nan if unit in (THUMB, "out of 0") else top_in(unit) or 1
    return values


def read_rewards(
    table: Table,
    column: str,
    kind_column: str | None,
    lists: np.ndarray,
    options: Options,
    has_blanks: bool,
) -> tuple[np.ndarray, Range | None]:
    """The rewards of rated rows, where higher is better, and their range if it is stated."""
    table = _with_langfuse_categories(table, column)
    rewards, units = numbers_with_units(table, column)
    why = "not a finite number, a percentage, stars or a thumb. Leave an unrated row blank"
    table.refuse(~np.isfinite(rewards), column, why)
    table.refuse(abs(rewards) > LARGEST, column, f"past the limit of {LARGEST:g} for a reward")
    names = [column, *_kind(table, column, kind_column, lists, rewards)]
    if options.lower_is_better is None and (cost := next(filter(_is_cost, names), None)):
        raise InputError(
            f"{table.name}: {cost!r} may be a cost or a complaint. Say which way is better: "
            "lower_is_better=True (--lower-is-better) or False (--higher-is-better)."
        )
    unit = _one_unit(table, column, rewards, units)
    if options.reward_range is not None:
        stated: Range | None = _given_range(table, rewards, unit, options.reward_range)
    elif (stated := _stated_range(names, rewards, unit)) is None:
        _require_one_scale(table, column, rewards)
        stated = _range_by_word([*names, str(table.values(column)[rewards.argmax()])], rewards)
    has_only_a_top = options.reward_range is None and unit == NUMBER and any(map(top_in, names))
    if (stated is None or has_only_a_top) and not has_blanks:
        _refuse_unclear_zeros(table, column, names, rewards)
    if stated is not None:
        why = (
            f"which lies outside the reward range, {stated[0]:g} to {stated[1]:g}. Leave an "
            f"unrated row blank, or {_STATE_IT}"
        )
        table.refuse(rewards != rewards.clip(*stated), column, why)
    if options.lower_is_better:
        return 0.0 - rewards, stated and (0.0 - stated[1], 0.0 - stated[0])
    return rewards, stated


def _with_langfuse_categories(table: Table, column: str) -> Table:
    """A categorical score without a config has the value 0, and its rating in ``stringValue``."""
    kind, word, config = (
        first_named(table.columns, [name]) for name in ("dataType", "stringValue", "configId")
    )
    if column_key(column) != "value" or kind is None or word is None:
        return table
    is_word = (table.strings(kind).str.to_uppercase() == "CATEGORICAL").fill_null(False)
    is_word &= pl.Series(table.blank(config or "configId"))
    words = table.strings(word).zip_with(is_word, table.strings(column))
    return with_columns(table, {column: words})


def _kind(
    table: Table, column: str, kind_column: str | None, lists: np.ndarray, rewards: np.ndarray
) -> list[str]:
    """The one kind of score, if it has a name. Tracing tools export all kinds in one column."""
    if kind_column is None:
        return []
    rows = pl.DataFrame({"kind": table.texts(kind_column), "list": lists, "reward": rewards})
    rows = rows.filter(pl.col("kind") != "")
    if rows["kind"].n_unique() > 50:
        return []
    by_kind = {
        str(kind): part["reward"].to_numpy()
        for (kind,), part in rows.group_by("kind", maintain_order=True)
    }
    # A column such as "name" may as well hold the raters, whose ratings belong together.
    is_sure = column_key(kind_column) not in ("name", "type") or column_key(column) == "value"
    enough = 2 if is_sure else ENOUGH_ROWS
    differ = any(differ_in_scale(*pair, enough) for pair in combinations(by_kind.values(), 2))
    # A kind with only the lowest value, as thumbs_down beside thumbs_up, names the rating itself.
    costs = (values for kind, values in by_kind.items() if _is_cost(kind) and len(by_kind) > 1)
    differ |= any(values.max() > rewards.min() or not np.ptp(rewards) for values in costs)
    if differ or (is_sure and rows.n_unique(["list", "kind"]) > rows["list"].n_unique()):
        raise InputError(
            f"{table.name}: by the column {kind_column!r}, the rewards are of several kinds: "
            f"{some_of(f'{kind} ({span(values)})' for kind, values in by_kind.items())}. Choose "
            "one with reward_kind= (--reward-kind). To pool them, give it the empty name."
        )
    return list(by_kind) if len(by_kind) == 1 else []


def _is_cost(name: str) -> bool:
    """Whether less may be better. A scale with labels must rise from poor, or to good."""
    if not (labels := labels_in_header(name)):
        return _speaks_of_cost(name)
    low = labels[min(labels)] if min(labels) <= 1 else ""
    high = labels[max(labels)] if max(labels) > 1 else ""
    rises = _speaks_of_cost(low) or _POOR & {*words_in(low)} or _GOOD & {*words_in(high)}
    return not rises or _speaks_of_cost(name.replace(low, "", 1))


def _speaks_of_cost(text: str) -> bool:
    words = set(words_in(text))
    words -= {each for word in words for each in _CANCELLED.get(word, ())}
    return any(_COST.fullmatch(w) or _COST.fullmatch(w.removesuffix("s")) for w in words)


def _one_unit(table: Table, column: str, rewards: np.ndarray, units: np.ndarray) -> str:
    is_plain = units == NUMBER
    # 0 and 1 beside thumbs are thumbs, and 0 is 0%. Beside 4/5, it may well mean unrated.
    are_bits = (units == THUMB).any() and np.isin(rewards[is_plain], (0, 1)).all()
    rows = np.flatnonzero(~(is_plain & (are_bits | (rewards == 0) & (units == PERCENTAGE).any())))
    if len(others := rows[units[rows] != units[rows[:1]]]):
        first, other, cells = rows[0], others[0], table.values(column)
        raise table.error(
            other,
            f"the reward {cells[other]!r} is {units[other]}, but {cells[first]!r} in {table.unit} "
            f"{table.lines[first]} is {units[first]}. Put all rewards on one scale, and leave an "
            "unrated row blank",
        )
    return units[rows[0]] if len(rows) else NUMBER


def _given_range(table: Table, rewards: np.ndarray, unit: str, given: Range) -> Range:
    try:
        low, high = map(float, given)
    except (TypeError, ValueError):
        low = high = np.nan
    if not -np.inf < low < high < np.inf:
        raise InputError(f"reward_range must be (lowest, highest), but is {given!r}.")
    if unit == PERCENTAGE and high >= 100 and rewards.max() <= 1:
        raise InputError(
            f"{table.name}: percentages are read as fractions, so give the reward range as "
            f"{low / 100:g} to {high / 100:g}."
        )
    return low, high


def _stated_range(names: list[str], rewards: np.ndarray, unit: str) -> Range | None:
    """The range that the cells, the header or the kind's name state."""
    if unit == THUMB or (unit == PERCENTAGE and 0 <= rewards.min() <= rewards.max() <= 1):
        return 0, 1
    if scale := next(filter(None, map(scale_in_header, names)), None):
        return scale
    if top := next(filter(None, map(top_in, [unit, *names])), None):
        return float(rewards.min() >= 1 < top), top
    return None


def _range_by_word(texts: list[str], rewards: np.ndarray) -> Range | None:
    """Thumbs and stars have their usual scales, in a name or in a cell."""
    for pattern, scales in _NAMED_SCALES.items():
        if any(re.search(pattern, " ".join(words_in(text)) or text) for text in texts):
            scales = [ends for ends in scales if ends[1] in (scales[0][1], rewards.max())]
            return max(scales, key=lambda ends: np.sum(rewards == rewards.clip(*ends)))
    return None


def _refuse_unclear_zeros(table: Table, column: str, names: list[str], rewards: np.ndarray) -> None:
    """With no blank to show how "unrated" is saved, the file cannot tell what its 0 means."""
    is_rating = any(_RATING.intersection(words_in(name)) for name in names)
    if (
        is_rating
        and rewards.min() == 0
        and rewards.max() in _USUAL_TOPS
        and not (rewards % 0.5).any()
    ):
        why = (
            "which may mean unrated. If so, leave such rows blank. If it is a rating, "
            f"{_STATE_IT} as 0 to {rewards.max():g}"
        )
        table.refuse(rewards == 0, column, why)


def _require_one_scale(table: Table, column: str, rewards: np.ndarray) -> None:
    if (is_stray := strays(rewards)).any():
        why = (
            f"but all except {is_stray.sum():,} row(s) run from {span(rewards[~is_stray])}. "
            f"Correct it, or leave it blank if it means unrated. If it is right, {_STATE_IT}"
        )
        table.refuse(is_stray, column, why)
    if ends := change_of_scale(rewards):
        raise InputError(
            f"{table.name}: the first rewards run from {span(ends[0])}, and the last from "
            f"{span(ends[1])}. Put all rewards on one scale. If they are on one, {_STATE_IT}."
        )
