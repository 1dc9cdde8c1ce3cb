"""Tell what each column of a long table, with one row for each candidate, stands for."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache

from skcfl.exceptions import InputError, some_of

USUAL_NAMES = {
    "id": "id list_id input_id sentence_id sent_id segment_id seg_id utterance_id utt_id "
    "query_id qid request_id prompt_id group_id group",
    "text": "text hypothesis hyp translation candidate_text output response",
    "system": "system",
    "model_score": "model_score total total_score",
    "source": "source src source_text input query prompt",
    "features": "features",
    "live": "live",
    "live_rank": "live_rank live_slot live_position",
}
# These count where a role has no usual name, and the first that is there wins.
OTHER_NAMES = {
    "id": "custom_id question_id example_id response_id impression impression_id",
    "text": "completion answer candidate generation content generated_text reply answer_text "
    "response_text output_text",
    "system": "model system_name model_name system_id model_id model_version",
    "source": "question instruction messages user_prompt user_message user_input prompt_text "
    "input_text",
    "candidate_id": "candidate_id doc_id document_id item_id product_id sku ad_id",
    "position": "position candidate_index candidate_idx choice_index choice_idx rank",
    "user": "user_id user end_user username user_name user_email customer_id account_id "
    "distinct_id visitor_id member_id",
    "finish_reason": "finish_reason stop_reason done_reason",
}
# Beside a rival, "id" may number the rows and "text" may be the source. These names are plain.
_PLAIN_NAMES = ("model_score", "source")

# As features, these would hand a learner the answer or the old ranking. A name counts if it has
# no other words than these and the qualifiers: was_shown does, and reward_model_score does not.
_FEEDBACK = re.compile(
    r"reward|rating|rated|rater|label|grade|star|thumb|thumbs(up|down)|like|liked|disliked?|ctr"
    r"|click|clicked|clickthrough|(up|down)?vote|(up|down)voted|feedback|outcome|human|annotator"
    r"|annotation|likert|judge?ment|verdict|gold|truth|correct|correctness|win|won|winner"
    r"|preferred|preference|accepted|rejected|helpful|satisfaction|satisfied|conversion|converted"
    r"|purchased?|bought|booked|revenue|regenerated|bookmarked|reported|abandoned"
    r"|engaged|impression|exposed|chosen|shown|served|selected|display(ed)?|picked"
    r"|propensity|propensitie|pscore|logging|behaviou?r|rank|position|selection|sampling|ips|ipw"
    r"|explored?|exploration|oracle|success|resolved|approved|useful|csat|nps|dwell|watch"
    r"|bleu|chrf|h?ter|wer|mqm"
)
_QUALIFIER = re.compile(
    r"was|is|has|did|user|n|num|count|total|avg|mean|rate|score|value|flag|up|down|true|of|to"
    r"|logged|observed|candidate|answer|response|prob|probability|p|by|in|log|weight|time|beam"
    r"|list|original|sentence|overall|final|quality|helpfulness|relevance|through|given|ratio|eval"
    r"|inverse|policy|nbest|hyp|order|amount|ground|ms|seconds|\d+"
)
# With a qualifier these are as often a model's own numbers: relevance_score, pos_count.
_FEEDBACK_ALONE = re.compile(
    r"(is|was)?(relevance|relevant|target|gain|pos|action|best|good|bad|sent|ranking|slot)"
    r"|action(prob|probability)|importanceweight|ytrue|exactmatch|addtocart|wascopied"
)
_NUMBERING = re.compile(
    r"(.* )?(u?u?ids?|idx|index|date|datetime|ts|at|no|nr|utc)|(.* )?timestamp( .*)?"
    r"|(unnamed|index level|level) \d+|(event |request |unix )?time|created|user|session|seed|fold"
    r"|(row|line|candidate|sample|seq|serial|record|user|session) ?(num|number|id)|row|line"
    r"|candidate|sample|seq"
)

# The names in a command's weights. A column that has a weight is a feature, whatever it is called.
WEIGHTED: ContextVar[frozenset[str]] = ContextVar("weighted", default=frozenset())


@lru_cache(1 << 12)
def column_key(name: str) -> str:
    """What is left of a header without letter case, spaces, punctuation and a scale: ``(1-5)``."""
    return re.sub(r"\(\d+ ?(?:[-–]|to) ?\d+\)|[\W_]", "", name).casefold()


KEYS = {role: [column_key(name) for name in names.split()] for role, names in USUAL_NAMES.items()}
OTHER_KEYS = {role: list(map(column_key, names.split())) for role, names in OTHER_NAMES.items()}
KNOWN_KEYS = frozenset().union(*KEYS.values(), *OTHER_KEYS.values())
_NEVER_WEIGHTED = frozenset().union(*KEYS.values()) - {"system", "live", "liverank"} | {"best"}


def first_named(columns: Iterable[str], names: Iterable[str]) -> str | None:
    """The column with the earliest of these names."""
    by_key = {column_key(column): column for column in columns}
    return next((by_key[key] for key in map(column_key, names) if key and key in by_key), None)


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_feedback(name: str) -> bool:
    """Whether the name is that of an outcome, or of a log's record of what was shown."""
    words = [word for word in words_in(name) if not _QUALIFIER.fullmatch(word)]
    known = (_FEEDBACK.fullmatch(word) or _FEEDBACK.fullmatch(word.rstrip("s")) for word in words)
    if column_key(name) == "rewardscore":  # a reward model's, in best-of-n data
        return False
    return (bool(words) and all(known)) or bool(_FEEDBACK_ALONE.fullmatch(column_key(name)))


def is_numbering(name: str) -> bool:
    """Whether the name is that of an id, a row number or a time stamp."""
    return name in ("", "#") or _NUMBERING.fullmatch(" ".join(words_in(name))) is not None


def can_head_a_feature(name: str) -> bool:
    """Whether a column with this name reads back as the feature of this name."""
    is_plain = name == name.strip() and name.isprintable() and "|||" not in name
    return is_plain and not (
        column_key(name) in KNOWN_KEYS or is_feedback(name) or is_numbering(name)
    )


@dataclass(frozen=True)
class Roles:
    """Column names. ``packed`` holds all features of a row, as a list or as names with values."""

    id: str | None
    text: str | None
    system: str | None
    model_score: str | None
    source: str | None
    live: str | None
    live_rank: str | None
    candidate_id: str | None
    position: str | None
    finish_reason: str | None
    user: str | None
    packed: str | None
    prompt_parts: list[str]  # beside the source: Alpaca's instruction, or its chat messages
    possible_features: list[str]
    left_out: list[str]


# For a column's name, its first cells that are not blank: a number, or None for anything else.
Sample = Callable[[str], Sequence[float | None]]


def column_roles(
    columns: Sequence[str],
    sample: Sample,
    given: Mapping[str, str | None],
    taken: Sequence[str] = (),
) -> Roles:
    """``given`` names columns by role, and ``taken`` are features whatever they are called.

    Errors give the cause alone; the caller knows the place.
    """
    if repeated := [
        name for name, count in Counter(map(str.rstrip, columns)).items() if count > 1 and name
    ]:
        raise InputError(f"these columns appear twice: {some_of(repeated)}.")
    named = {name for name in (*given.values(), *taken) if name is not None}
    if missing := sorted(named.difference(columns)):
        raise InputError(
            f"there is no column {some_of(map(repr, missing))}. "
            f"The columns are {some_of(columns, 20)}."
        )
    free = {name: column_key(name) for name in columns if name not in named}
    weighted = WEIGHTED.get().intersection(free)
    unclaimed = {n: key for n, key in free.items() if n not in weighted or key in _NEVER_WEIGHTED}
    roles = USUAL_NAMES | OTHER_NAMES
    found = {role: given.get(role) or _find(role, unclaimed, sample) for role in roles}
    is_input = column_key(found["source"] or "") == "input"
    part_keys = ("messages", "instruction") if is_input else ("messages",)
    rest = [name for name in free if name not in found.values()]
    parts = [name for name in rest if free[name] in part_keys and None in sample(name)]
    parts = parts if found["source"] and not given.get("source") else []
    rest = [name for name in rest if name not in parts]
    packed = found.pop("features")
    unfit = {name for name in rest if is_feedback(name) or is_numbering(name)} - weighted
    possible = [] if packed else [name for name in rest if name not in unfit]
    left_out = sorted(set(rest).difference(possible), key=rest.index)
    return Roles(
        **found, packed=packed, prompt_parts=parts, possible_features=possible, left_out=left_out
    )


def _find(role: str, columns: dict[str, str], sample: Sample) -> str | None:
    found = [name for name, key in columns.items() if key in KEYS.get(role, ())]
    if role == "system":
        found = [name for name in found if _may_play(role, sample(name))]
    if role in _PLAIN_NAMES:
        found = [name for name in found if columns[name] == column_key(role)] or found
    if len(found) > 1:
        raise InputError(
            f"the columns {' and '.join(map(repr, found))} could each be the {role}. "
            f"Keep the right one, and rename or remove the rest."
        )
    others = (name for key in OTHER_KEYS.get(role, ()) for name in columns if columns[name] == key)
    return found[0] if found else next((n for n in others if _may_play(role, sample(n))), None)


def _may_play(role: str, cells: Sequence[float | None]) -> bool:
    """A column of numbers called ``model`` may number the models, or hold a model's score."""
    if role == "position":
        return None not in cells
    if role in ("id", "candidate_id", "user") or None in cells or not cells:
        return True
    return role == "system" and all(
        cell is not None and cell >= 0 and cell % 1 == 0 for cell in cells
    )
