"""A policy of weights and trees, and its file: LightGBM's text model.

The weights stand first, as trees with one linear leaf, so that LightGBM alone gives the whole
score. Such a leaf gives a constant if any of its features is missing, so each dense feature has a
tree of its own. Sparse features share one.
"""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote

import numpy as np
import scipy

from skcfl.data.kernels import Matrix, blocks, is_sparse, list_argmax, nested
from skcfl.data.nbest import NBest, as_nbest, bare_pool, flat_offsets
from skcfl.data.pool import Pool, default_names
from skcfl.exceptions import InputError, some_of
from skcfl.features.computed import with_named_features
from skcfl.features.matching import require_known_systems
from skcfl.features.names import is_computed
from skcfl.io.files.atomic import atomic_write
from skcfl.io.files.streams import compressing
from skcfl.io.weights.reading import is_tree_model, read_file, weights_in
from skcfl.io.weights.record import existing_record, with_record, write_record
from skcfl.io.weights.writing import write_weights
from skcfl.linear.export import model_steps
from skcfl.linear.names import SparseWeights
from skcfl.linear.prepared import PreparedWeights

Tree = dict[str, str]  # its lines, which are all "key=value"

_NO_SPLITS = dict.fromkeys(
    ("split_feature", "split_gain", "threshold", "decision_type", "left_child", "right_child"), ""
)


def import_lightgbm() -> Any:
    try:
        import lightgbm
    except ModuleNotFoundError:
        raise InputError("Trees need LightGBM. Install it with: pip install lightgbm") from None
    return lightgbm


@dataclass(frozen=True, eq=False)
class TreeModel:
    feature_names_in_: Sequence[str]
    weights: np.ndarray
    fill: np.ndarray  # what a weight multiplies if its feature is missing; NaN if that is sparse
    trees: Sequence[Tree] = ()
    record: Path | None = None  # that of its fit, if one lay beside its file
    starts_blank: bool = False  # whether LightGBM saw no values in its first column

    @property
    def _fitted_on_sparse(self) -> bool:
        return bool(np.isnan(self.fill).any())

    def scores(self, lists: NBest, n_threads: int = 1) -> np.ndarray:
        """A flat score for each candidate. LightGBM would visit every weight for every row."""
        from skcfl.estimator import fitted_columns

        require_known_systems(self.feature_names_in_, lists)
        if self._fitted_on_sparse:  # an absent feature will count as 0, so say what weights would
            self._weights_alone.vector_for(lists)
        lists, parts = with_named_features(lists, self.feature_names_in_), [np.zeros(0)]
        for block in blocks(lists.sizes):
            rows = fitted_columns(self, self._renamed(bare_pool(lists[block])))
            parts.append(filled_with(rows, self.fill) @ self.weights)
            if self.trees:
                rows = scipy.sparse.csr_matrix(rows) if is_sparse(rows) else rows  # or it warns
                parts[-1] += self._trees_alone.predict(rows, num_threads=n_threads)
        return np.concatenate(parts)

    def decision_function(self, lists: Any) -> np.ndarray:
        return nested(self.scores(lists := as_nbest(lists)), flat_offsets(lists))

    def predict(self, lists: Any) -> np.ndarray:
        return list_argmax(self.scores(lists := as_nbest(lists)), flat_offsets(lists))

    def plus(self, name: str, weight: float, fill: float) -> Self:
        """With more weight on a feature, which may be a new one."""
        if (is_own := np.array(self.feature_names_in_, object) == name).any():
            return replace(self, weights=self.weights + weight * is_own)
        return replace(
            self,
            feature_names_in_=[*self.feature_names_in_, name],
            weights=np.r_[self.weights, weight],
            fill=np.r_[self.fill, fill],
        )

    def without_unused(self, optional: np.ndarray) -> Self:
        """Without the features of this mask that have no weight, and on which no tree splits."""
        splits = [np.array(tree["split_feature"].split(), int) for tree in self.trees]
        kept = ~optional | (self.weights != 0)
        for columns in splits:
            kept[columns] = True
        place = np.cumsum(kept) - 1
        return replace(
            self,
            feature_names_in_=tuple(compress(self.feature_names_in_, kept)),
            weights=self.weights[kept],
            fill=self.fill[kept],
            trees=[
                tree | {"split_feature": " ".join(map(str, place[columns]))}
                for tree, columns in zip(self.trees, splits, strict=True)
            ],
        )

    def text(self) -> str:
        shared = np.isnan(self.fill)
        leaves = [
            self._leaf([column], self.weights[column] * self.fill[column])
            for column in np.flatnonzero(~shared).tolist()
        ]
        if shared.any():
            leaves.append(self._leaf(np.flatnonzero(shared).tolist(), 0.0))
        return _model_text(self.feature_names_in_, [*leaves, *self.trees])

    def write(self, path: str | os.PathLike[str]) -> None:
        with atomic_write(path) as stream, compressing(stream, path) as output:
            output.write(self.text().encode())

    def _renamed(self, pool: Pool) -> Pool:
        """With the features called as this model calls them."""
        names, given = tuple(self.feature_names_in_), pool.feature_names
        if names == given:
            return pool
        if names != default_names(len(names)):
            lacking = set(names).difference(given)
            spelled = ((name, name.replace(" ", "_")) for name in given)  # as LightGBM saves it
            return replace(pool, feature_names=tuple(b if b in lacking else a for a, b in spelled))
        if (rows := rows_by_number(pool, len(names), self.starts_blank)) is not None:
            return replace(pool, features=rows, feature_names=names)
        if is_sparse(pool.features) and not set(given) <= set(names):
            raise InputError(
                "The model has no names for its columns, and sparse features have no order to "
                f"match them by ({some_of(given)}). Train it with LightGBM's feature_name."
            )
        return pool

    @cached_property
    def _weights_alone(self) -> PreparedWeights:
        named = zip(self.feature_names_in_, self.weights.tolist(), strict=True)
        return PreparedWeights(SparseWeights(named))

    @cached_property
    def _trees_alone(self) -> Any:
        text = _model_text(default_names(len(self.weights)), self.trees)
        return import_lightgbm().Booster(model_str=text)

    def _leaf(self, columns: list[int], if_missing: float) -> Tree:
        return {"num_leaves": "1", "num_cat": "0", **_NO_SPLITS} | {
            "leaf_value": str(if_missing),
            "is_linear": "1",
            "leaf_const": "0",
            "num_features": str(len(columns)),
            "leaf_features": " ".join(map(str, columns)),
            "leaf_coeff": " ".join(map(str, self.weights[columns].tolist())),
        }


def rows_by_number(pool: Pool, width: int, starts_blank: bool = False) -> Matrix | None:
    """LETOR's f1, f2, ... in the columns of a model without names. None for other features.

    scikit-learn's reader puts the lowest of f0 and f1 first. LightGBM's leaves a column for f0.
    """
    names, is_dense = pool.feature_names, not is_sparse(pool.features)
    if is_dense and len(names) == width:
        return None
    if not (names and all(re.fullmatch(r"f(0|[1-9][0-9]{0,9})", name) for name in names)):
        return None
    numbers = np.array([int(name[1:]) for name in names])
    first = 0 if numbers.min() == 0 or (starts_blank and numbers.max() < width) else 1
    if numbers.max() - first >= width or (first and numbers.max() < width):
        raise InputError(
            f"The model has {width} columns without names, and the lists have features from "
            f"f{numbers.min()} to f{numbers.max()}. If they omit the first or the last feature, "
            "write it on one line, even as 0."
        )
    places = np.ones(len(names)), (np.arange(len(names)), numbers - first)
    selection = scipy.sparse.csr_array(places, (len(names), width))
    return scipy.sparse.csr_array(pool.features) @ selection


def refuse_pandas_categories(categories: Sequence[Sequence[Any]] | None) -> None:
    """LightGBM learns from a category's place among its values, and does not keep its column."""
    for values in categories or ():
        if list(values) != list(range(len(values))):
            raise InputError(
                f"LightGBM renumbered the pandas category with the values {some_of(values)}. Train "
                "on a column of integers, and name it in categorical_feature"
            )


def filled_with(rows: Matrix, fill: np.ndarray) -> Matrix:
    """The rows, with its column's ``fill`` in place of each missing value."""
    values = rows.data if is_sparse(rows) else rows
    if not (missing := np.isnan(values)).any():
        return rows
    rows, fill = rows.copy(), np.nan_to_num(fill)
    if is_sparse(rows):
        rows.data[missing] = fill[rows.indices[missing]]
    else:
        rows[missing] = fill[missing.nonzero()[1]]
    return rows


def read_policy(path: str | os.PathLike[str]) -> Mapping[str, float] | TreeModel:
    """Weights in any format, or a LightGBM text model."""
    file = read_file(path)
    if not is_tree_model(file.text):
        return with_record(weights_in(file), path)
    try:
        return replace(_parsed(file.text), record=existing_record(path))
    except (LookupError, TypeError, ValueError) as error:
        cause = error if isinstance(error, InputError) else f"it is damaged ({error!r:.100})"
        raise InputError(f"{file.name} cannot be used as a model: {cause}.") from None


def write_policy(policy: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted learner, with or without trees, and the record of its fit beside it."""
    if (trees := trees_of(policy)) is None:
        write_weights(policy, path)
        return
    trees.write(path)
    if Path(path).is_file():
        write_record(policy, path, read_policy(path))


def trees_of(policy: Any) -> TreeModel | None:
    if hasattr(policy, "fit"):
        from skcfl.features.text import TextFeatures

        *steps, policy = list(model_steps(policy)) or [policy]
        if not all(type(step) is TextFeatures for step in steps):  # whose names say it all
            return None
    parts = policy, getattr(policy, "policy_", None), getattr(policy, "model_", None)
    return next((each for each in parts if isinstance(each, TreeModel)), None)


def sections(text: str) -> list[Tree]:
    """The header of a text model, and then each tree."""
    body, end, _ = "\n".join(map(str.strip, text.splitlines())).partition("\nend of trees")
    if not end:
        raise InputError("it is cut short, before the line 'end of trees'")
    parts = re.split(r"^Tree=\d+", body, flags=re.MULTILINE)
    return [dict(re.findall(r"(\w+)=(.*)", part)) for part in parts]


def _parsed(text: str) -> TreeModel:
    header, *trees = sections(text)
    if int(header["num_class"]) != 1:
        raise InputError("it gives a score for each class, and a policy needs one")
    if categories := re.search(r"^pandas_categorical:(.+)", text, re.MULTILINE):
        refuse_pandas_categories(json.loads(categories[1]))
    names = [
        name if is_computed(name) else unquote(name) for name in header["feature_names"].split()
    ]
    if names == [f"Column_{column}" for column in range(len(names))]:
        names = list(default_names(len(names)))
    weights, fill, others = np.zeros(len(names)), np.zeros(len(names)), []
    for tree in trees:
        if int(tree["num_leaves"]) > 1 or not tree.get("leaf_features", "").strip():
            others.append(_checked(tree, len(names)))
            continue
        columns = np.array(tree["leaf_features"].split(), int)
        weights[columns] = _numbers(tree["leaf_coeff"], len(columns))
        (if_missing,) = _numbers(tree["leaf_value"], 1)
        fill[columns] = np.nan if len(columns) > 1 else if_missing / (weights[columns[0]] or 1)
    first, *rest = header.get("feature_infos", "none").split()
    starts_blank = first == "none" and any(info != "none" for info in rest)
    return TreeModel(names, weights, fill, others, starts_blank=starts_blank)


def _checked(tree: Tree, n_features: int) -> Tree:
    """LightGBM trusts a file, and would crash on a damaged one or score with whatever it finds."""
    n_leaves = int(tree["num_leaves"])
    _numbers(tree["leaf_value"], n_leaves)
    splits = {key: np.array(tree[key].split(), float).reshape(n_leaves - 1) for key in _NO_SPLITS}
    children = np.sort(np.r_[splits["left_child"], splits["right_child"], 0])
    is_tree = n_leaves == 1 or np.array_equal(children, np.arange(-n_leaves, n_leaves - 1))
    if not is_tree or not all(0 <= column < n_features for column in splits["split_feature"]):
        raise InputError("a tree points to a branch or a feature that does not exist")
    return tree


def _numbers(line: str, count: int) -> np.ndarray:
    return np.asarray_chkfinite(line.split(), float).reshape(count)


def _model_text(names: Sequence[str], trees: Sequence[Tree]) -> str:
    escaped = (
        name if is_computed(name) else re.sub(r'[\s%"\\]', lambda found: quote(found[0]), name)
        for name in names
    )
    lines = ["tree", "version=v4", "num_class=1", "num_tree_per_iteration=1", "label_index=0"]
    lines += [f"max_feature_idx={len(names) - 1}", f"feature_names={' '.join(escaped)}"]
    lines += [f"feature_infos={' '.join(['none'] * len(names))}", ""]
    for number, tree in enumerate(trees):
        lines += [f"Tree={number}", *map("=".join, tree.items()), "", ""]
    return "\n".join([*lines, "end of trees", "", "pandas_categorical:null", ""])
