"""Put new weights into the text of an existing file, and change nothing else."""

import re
from collections import Counter
from collections.abc import Mapping

from skcfl.exceptions import InputError, note, some_of
from skcfl.io.weights.reading import TextFile, is_json, weights_elsewhere
from skcfl.io.weights.syntax import Layout, find_weights
from skcfl.linear.names import check_component_counts


def fill_template(
    template: TextFile, weights: Mapping[str, float], sparse_file: str
) -> tuple[str, dict[str, float], dict[str, float]]:
    """The new text, the weights that it should read as, and those that go in ``sparse_file``."""
    text = template.text
    if is_json(text):
        raise InputError(f"{template.name} is JSON, which needs no template.")
    layout = find_weights(text, template.name)
    if layout.kind == "row" and len(weights) == len(layout.numbers):
        weights = dict(zip(layout.numbers, weights.values(), strict=True))
    is_moses = layout.kind == "moses-ini"
    before = weights_elsewhere(layout, template) if is_moses else {}
    added, apart = _additions(layout, weights, before, template.name), {}
    if is_moses and (before or any(map(needs_weight_file, added))):
        outside = {**before, **weights}.items()
        added, apart = {}, {f: w for f, w in outside if f not in layout.numbers}
        apart = {} if apart == before else apart

    line_end = found[0] if (found := re.search(r"\r\n|\r|\n", text)) else "\n"
    edits = [
        (token.start, token.stop, repr(weights[feature]))
        for feature, token in layout.numbers.items()
        if feature in weights and weights[feature] != float(token.text)
    ]
    new_lines = [f"{f}= {w!r}" if is_moses else name_value(f, w) for f, w in added.items()]
    edits.append((layout.end, layout.end, "".join(line_end + line for line in new_lines)))
    if apart and layout.elsewhere:
        edits.append((layout.elsewhere.start, layout.elsewhere.stop, sparse_file))
    elif apart:
        edits.append((len(text), len(text), line_end.join(["", "[weight-file]", sparse_file, ""])))
    pieces, done = [], 0
    for start, stop, new in sorted(edits):
        pieces += [text[done:start], new]
        done = stop
    expected = {feature: weights.get(feature, old) for feature, old in layout.weights.items()}
    return "".join([*pieces, text[done:]]), expected | added, apart


def needs_weight_file(feature: str) -> bool:
    """In a moses.ini a # starts a comment, even inside a sparse feature's name."""
    return "#" in feature and "_" in feature


def name_value(feature: str, weight: float) -> str:
    """cdec splits a line at its last = or tab, so a name that holds = needs a tab after it."""
    return feature + ("\t" if "=" in feature else " ") + repr(weight)


def _additions(
    layout: Layout, weights: Mapping[str, float], elsewhere: Mapping[str, float], name: str
) -> dict[str, float]:
    """The sparse weights that the template lacks. Any other that it lacks is a mismatch."""
    lacking = [
        feature for feature in weights if feature not in layout.numbers and feature not in elsewhere
    ]
    if layout.kind in ("joshua", "name-value"):
        misfits = []
    else:
        is_current_moses = layout.kind == "moses-ini"
        labelled = _without_sparse(layout) if is_current_moses else layout.numbers
        check_component_counts(labelled, weights, "the weights to write", f" in {name}")
        misfits = [feature for feature in lacking if not (is_current_moses and "_" in feature)]
    if misfits or len(lacking) == len(weights):
        raise InputError(
            f"{name} has no place for these weights: {some_of(misfits or lacking)}. It has "
            f"{some_of(layout.numbers)}."
        )
    added = {feature: weights[feature] for feature in lacking if weights[feature] != 0}
    if added:
        note(f"These weights are not in {name}, and were added: {some_of(added)}.")
    return added


def _without_sparse(layout: Layout) -> list[str]:
    """``word_1984= 0.1`` is a feature of its own, not one value of the label ``word``."""
    per_line = Counter(token.line for token in layout.numbers.values())
    return [f for f, token in layout.numbers.items() if "_" not in f or per_line[token.line] > 1]
