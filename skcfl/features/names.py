"""Tell computed features from given ones by name, without loading what computes them."""

WORDS = ("text.word:", "text.bigram:", "text.route_word:")
# Families with so many columns that the lists become sparse.
WIDE = (*WORDS, "text.route_plugin:")


def family_of(name: str) -> str:
    return name.partition(":")[0]


def is_live(name: object) -> bool:
    return isinstance(name, str) and name.startswith("live:")


def is_computed(name: object) -> bool:
    return isinstance(name, str) and name.startswith(("text.", "plugin.", "live:")) and ":" in name
