"""The account of a run: what became of each row of a table of feedback."""

from collections import Counter
from dataclasses import dataclass, field

from skcfl.column_roles import column_key
from skcfl.exceptions import warn
from skcfl.io.feedback.columns import ROLE_OF, Columns

_WORDS = {"chosen": "candidate shown", "candidate_id": "candidate's id"}


@dataclass
class Account:
    """Repeated rows are among the used ones. Only rows that are ``skipped`` deserve a warning."""

    name: str
    used: int = 0
    repeated: int = 0
    unrated: int = 0
    pages: int = 0  # of a ranked list
    set_aside: Counter[str] = field(default_factory=Counter)  # by the reason
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    of_requests: str = ""  # a second line, if they are in another file

    def note_names(self, columns: Columns, is_negated: bool) -> None:
        """Say how each column was taken whose name is not that of its role."""
        taken = [
            f"{name!r} as the {_WORDS.get(role, role)}"
            for role, name in columns.items()
            if column_key(name) != column_key(role) and role != "kind"
        ]
        if taken:
            self.notes.append(f"Read {', '.join(taken)}.")
        if "reward" in columns and (is_negated or column_key(columns["reward"]) not in ROLE_OF):
            self.notes.append(f"A {'lower' if is_negated else 'higher'} reward counts as better.")

    def warn_of_skipped(self) -> None:
        """For a service's log whose own account is not printed."""
        for reason, count in self.skipped.items():
            warn(f"{self.name}: {count:,} request(s) {reason}.")

    def __str__(self) -> str:
        others = self.skipped + self.set_aside
        counts = [f"{self.unrated:,} unrated", f"{self.repeated:,} repeated (kept)"]
        counts = [f"{self.pages:,} impressions"] if self.pages else counts
        counts += [f"{count:,} {reason}" for reason, count in others.items()]
        n_rows = self.used + self.unrated + others.total()
        rows = f"{self.name}: {self.used:,} of {n_rows:,} rows used; {', '.join(counts)}."
        return "\n".join(filter(None, [" ".join([rows, *self.notes]), self.of_requests]))
