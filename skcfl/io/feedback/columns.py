"""The options of `read_log`, and which column of a table of feedback holds what."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import polars as pl

from skcfl import column_roles
from skcfl.column_roles import column_key, first_named
from skcfl.exceptions import InputError, some_of
from skcfl.io.references.reading import EDIT_NAMES
from skcfl.io.table import Table
from skcfl.io.table.table import series_of

# Letter case, spaces and punctuation do not count. Two of these for one role are an error.
USUAL_NAMES = {
    "id": "id sentence_id sent_id segment_id seg_id list_id input_id source_id src_id query_id qid "
    "request_id prompt_id utterance_id utt_id example_id",
    "chosen": "chosen shown position pos rank choice action selected chosen_index chosen_position "
    "shown_index shown_position candidate_index",
    "text": "text translation hypothesis hyp output candidate response completion mt shown_text "
    "chosen_text output_text candidate_text",
    "reward": "reward rating ratings stars star star_rating user_rating score feedback "
    "user_feedback user_score feedback_score thumbs thumb thumbs_up vote like liked click clicked "
    "grade label",
    "propensity": "propensity propensities propensity_score pscore probability prob "
    "logging_probability action_probability action_prob",
    "live": "live",
    "best": "best",
    "slot": "",  # page_layout finds these two, and names them
    "impression": "",
    "pdrop": "pdrop drop_probability probability_of_drop",
}
# These count where a role has no usual name, and the first that is there wins.
OTHER_NAMES = {
    "id": "custom_id question_id call_id trace_id event_id run_id",
    "text": "answer served_text shown_response",
    "chosen": "served served_index selected_index choice_index action_index shown_idx chosen_idx "
    "displayed picked shown_id chosen_id selected_id served_id shown_system chosen_system "
    "shown_model chosen_model selected_model served_model system model",
    "candidate_id": column_roles.OTHER_NAMES["candidate_id"],
    "reward": "helpful accepted",
    "propensity": "probabilities probs",
    "edit": EDIT_NAMES,
    "time": "timestamp ts datetime start_time created_at created logged_at event_time "
    "request_time date time updated_at",
    "user": f"{column_roles.OTHER_NAMES['user']} rater_id rater annotator_id annotator worker_id "
    "session_id",
    "kind": "score_name metric_name feedback_key feedback_type score_type event_type metric kind "
    "criterion aspect dimension scale key event name type",
}
ROLE_OF = {
    column_key(name): role
    for names_by_role in (OTHER_NAMES, USUAL_NAMES)
    for role, names in names_by_role.items()
    for name in names.split()
}
ID_NAMES = f"id request_id {USUAL_NAMES['id']} {OTHER_NAMES['id']}".split()
_WRAPPERS = ("metadata", "meta", "annotation")
# Where logs keep what the caller said about a request.
_CONTEXT_INSIDE = ("", "context.", "metadata.", "metadata.requester_metadata.")

# The name of the column for each role that a table has.
Columns = dict[str, str]


@dataclass(frozen=True)
class Options:
    """The arguments of `read_log`. A name is None to look for the column, and "" to do without."""

    names: Mapping[str, str | None] = field(default_factory=dict)
    reward_range: tuple[float, float] | None = None
    reward_kind: str | None = None
    lower_is_better: bool | None = None
    first_position: int | None = None
    first_id: int | None = None
    skip_unmatched: bool = False
    check: bool = True
    vw_products: bool = True
    encoding: str | None = None
    allow_missing: bool = False
    randomized: bool = False
    context: tuple[str, ...] = ()
    prompt: str | None = None
    price: str | None = None  # of what was shown; the lists may have this column instead

    def __post_init__(self) -> None:
        if self.first_position not in (None, 0, 1):
            raise InputError(f"first_position must be 0 or 1, but is {self.first_position!r}.")

    def role_of(self, column: str) -> str | None:
        """What the user says that a column holds, or else what its name says."""
        key = column_key(column)
        named = (role for role, name in self.names.items() if name and column_key(name) == key)
        usual = ROLE_OF.get(key)
        return next(named, usual if self.names.get(usual or "") is None else None)

    def names_in(self, table: Table) -> dict[str, str | None]:
        """Of several tables, a column that the user names need be in only one."""
        keys = {"", *map(column_key, table.columns)}
        return {role: name for role, name in self.names.items() if column_key(name or "") in keys}

    def require_names(self, columns: Collection[str], place: str) -> None:
        for name in filter(None, self.names.values()):
            if first_named(columns, [name]) is None:
                raise InputError(
                    f"{place}: there is no column {name!r}. The columns are "
                    f"{some_of(map(repr, columns), 20)}."
                )


def option(role: str) -> str:
    return f"{role}= (--{role}-column)"


def find_columns(table: Table, given: Mapping[str, str | None]) -> Columns:
    found: Columns = {}
    taken = {column_key(name) for name in given.values() if name}
    for role in dict.fromkeys([*USUAL_NAMES, *OTHER_NAMES]):
        usual = [n for n in USUAL_NAMES.get(role, "").split() if column_key(n) not in taken]
        name = given.get(role)
        if name != "" and (column := table.find(role, usual, name, option(role))):
            if column in found.values():
                raise InputError(f"{table.name}: the column {column!r} is named twice.")
            found[role] = column
    for role, names in OTHER_NAMES.items():
        rivals = ("text", "chosen") if role in ("text", "chosen") else (role,)
        is_open = not any(each in found or given.get(each) == "" for each in rivals)
        free = [column for column in table.columns if column not in found.values()]
        if is_open and (column := first_named(free, names.split())):
            found[role] = column
    # An edit is the reward only where there is no other, or where the user asks for it.
    found.pop("reward" if given.get("edit") or "reward" not in found else "edit", None)
    return found


def id_column(table: Table, options: Options) -> str | None:
    """Of a table of requests."""
    if (name := options.names.get("id")) == "":
        return None
    return first_named(table.columns, [name or "", *ID_NAMES, "group_id", "group"])


def require(table: Table, columns: Columns, role: str, *stand_ins: str) -> None:
    if columns.keys().isdisjoint([role, *stand_ins]):
        raise InputError(
            f"{table.name}: found no column for the {role}. {table.describe()} Name it with "
            f"{option(role)}."
        )


def with_columns(
    table: Table, columns: Mapping[str, pl.Series], drop: Collection[str] = ()
) -> Table:
    kept = {cells.name: cells for cells in table.frame if cells.name not in drop}
    return replace(table, frame=pl.DataFrame(kept | dict(columns)))


def holds_objects(table: Table, column: str) -> bool:
    kind = table.frame[column].dtype
    return kind == pl.Object or kind.is_nested()


def unwrapped(table: Table, options: Options) -> Table:
    """Give columns of their own to keys as in ``"feedback": {"rating": 4}``, and to ``a.b``."""
    named = [name for name in (*options.names.values(), options.price) if name and "." in name]
    paths = [(name, name) for name in named]
    paths += [(name, outer + name) for outer in _CONTEXT_INSIDE[::-1] for name in options.context]
    inner = [(n, table.values(path)) for n, path in paths if not first_named(table.columns, [n])]
    lifted = {name: cells for name, cells in inner if cells.count(None) < len(cells)}
    opened = []
    for column in table.columns:
        role = ROLE_OF.get(column_key(column))
        if not ((role or column_key(column) in _WRAPPERS) and holds_objects(table, column)):
            continue
        cells = table.values(column)
        keys = dict.fromkeys(key for cell in cells if isinstance(cell, dict) for key in cell)
        known = [key for key in keys if options.role_of(str(key)) not in (None, "id", "kind")]
        own = first_named(map(str, keys), ["value", "index", "id"])
        # A value for each system, or one that we cannot read, must not be lost.
        if not keys or (role in ("propensity", "reward", "time", "user") and not (own or known)):
            continue
        opened.append(column)
        if own and role not in (None, "text", *map(options.role_of, known)):
            lifted[column] = [cell.get(own) if isinstance(cell, dict) else cell for cell in cells]
        for key in known:
            if key == column or first_named(table.columns, [key]) is None:
                lifted.setdefault(key, table.values(f"{column}.{key}"))
    return with_columns(table, {name: series_of(cells) for name, cells in lifted.items()}, opened)
