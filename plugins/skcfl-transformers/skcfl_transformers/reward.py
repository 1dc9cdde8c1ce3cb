"""`SentenceEncoderReward`: a reward model that reads the source and the text."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import StandardScaler

from skcfl import BanditLog, InputError, NBest
from skcfl_transformers.conversations import Turns, asked, turns_of
from skcfl_transformers.features import ENCODER, Embedding, embeddings
from skcfl_transformers.versions import pinned

PENALTIES = np.logspace(-2, 5, 8)
MAX_SPARSE_FEATURES = 200
LISTS_AT_ONCE = 64


class SentenceEncoderReward(BaseEstimator):
    """Predict rewards by ridge regression on sentence embeddings.

    It sees the text's embedding; with sources, also the source's, their absolute difference and
    their cosine. The penalty is chosen on folds that keep each input whole. The encoder is not
    trained, and embeddings are kept on disk, so no fold encodes a text again.

    Parameters
    ----------
    encoder : str
        A sentence-transformers model: its name on the hub, or its folder.
    use_features : bool
        Also see the candidate's features, as their list's mean and the difference from it. Of
        sparse features, only the 200 that the shown candidates hold most often.
    device : str
        A PyTorch device.

    Attributes
    ----------
    penalty_ : float
        The ridge penalty that predicted held-out rewards best.
    """

    def __init__(
        self,
        encoder: str = ENCODER,
        *,
        use_features: bool = True,
        device: str = "cpu",
    ) -> None:
        self.encoder = encoder
        self.use_features = use_features
        self.device = device

    def fit_log(self, logs: BanditLog) -> Self:
        """Learn from what was shown and its reward. Only the shown texts are encoded."""
        self._reads_sources = logs.sources is not None
        self._feature_names = _useful_features(logs) if self.use_features else []
        shown = logs.texts_at(logs.chosen)
        features = [rows[at] for rows, at in zip(self._features(logs), logs.chosen, strict=True)]
        self._encoder = Embedding(str(self.encoder)).pinned()
        sources = turns_of(logs) if self._reads_sources else None
        few, many = self._columns(shown, sources, np.array(features))
        self._scaler = StandardScaler().fit(few)
        design = np.hstack([self._scaler.transform(few), many])
        self.penalty_ = _best_penalty(design, logs.reward, logs.groups)
        self._ridge = Ridge(self.penalty_).fit(design, logs.reward)
        self._reward_range = logs.reward_range
        return self

    def predict_lists(self, lists: NBest) -> list[np.ndarray]:
        """Predict each candidate's reward, within the log's range."""
        if not hasattr(self, "penalty_"):
            raise NotFittedError("Call fit_log before predict_lists.")
        predictions = []
        for start in range(0, len(lists), LISTS_AT_ONCE):
            predictions += self._predict_block(lists[start : start + LISTS_AT_ONCE])
        return predictions

    def _predict_block(self, lists: NBest) -> list[np.ndarray]:
        texts, sources = lists.texts, turns_of(lists) if self._reads_sources else None
        if texts is None:
            raise InputError("The sentence encoder reads text, but these lists hold none.")
        if self._reads_sources and lists.sources is None:
            raise InputError("The reward model learnt from sources, but these lists hold none.")
        few, many = self._columns(
            [text for each in texts for text in each],
            sources and [s for s, each in zip(sources, texts, strict=True) for _ in each],
            np.vstack(self._features(lists)),
        )
        rewards = self._ridge.predict(np.hstack([self._scaler.transform(few), many]))
        return np.split(rewards.clip(*self._reward_range), np.cumsum(lists.sizes)[:-1])

    def _columns(
        self, texts: list[str], sources: list[Turns] | None, features: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The few columns that get unit variance, and the embeddings' many.

        An embedding keeps its unit length, so that it weighs as much as one feature.
        """
        encoder = pinned(self._encoder)  # its folder may have changed since the fit
        text = embeddings(encoder, list(map(asked, texts)), "document", self.device)
        if sources is None:
            return np.column_stack([features, np.zeros(len(text))]), text
        source = embeddings(encoder, sources, "query", self.device)
        cosine = (text * source).sum(axis=1)
        return np.column_stack([features, cosine]), np.hstack([text, source, abs(text - source)])

    def _features(self, lists: NBest) -> list[np.ndarray]:
        """For each list, the features less their mean, then that mean. Columns match by name."""
        column = {name: at for at, name in enumerate(lists.feature_names)}
        present = np.array([name in column for name in self._feature_names], bool)
        if not present.all() and not sparse.issparse(lists[0]):
            missing = self._feature_names[present.argmin()]
            raise InputError(f"The reward model learnt from {missing}, which these lists lack.")
        wanted = np.array([column.get(name, 0) for name in self._feature_names], np.int64)
        blocks = []
        for matrix in lists:
            rows = matrix[:, wanted]
            rows = (rows.toarray() if sparse.issparse(rows) else rows).astype(np.float64) * present
            mean = np.broadcast_to(rows.mean(axis=0), rows.shape)
            blocks.append(np.hstack([rows - mean, mean]))
        return blocks


def _useful_features(logs: BanditLog) -> list[str]:
    names = logs.feature_names
    if not sparse.issparse(logs[0]):
        return list(names)
    held = [rows[[at]].indices for rows, at in zip(logs, logs.chosen, strict=True)]
    counts = np.bincount(np.concatenate(held), minlength=len(names))
    return [names[at] for at in np.argsort(-counts, kind="stable")[:MAX_SPARSE_FEATURES]]


def _best_penalty(design: np.ndarray, reward: np.ndarray, groups: np.ndarray) -> float:
    """RidgeCV's quick leave-one-out would put one input's ratings on both sides."""
    n_folds = min(3, len(np.unique(groups)))
    if n_folds == 1:
        return float(PENALTIES[-1])
    # One copy of the rewards for each penalty, so that the fits share their Gram matrix.
    targets = np.tile(reward[:, None], len(PENALTIES))
    errors = np.zeros(len(PENALTIES))
    for train, test in GroupKFold(n_folds).split(design, groups=groups):
        predicted = Ridge(PENALTIES).fit(design[train], targets[train]).predict(design[test])
        errors += ((predicted - targets[test]) ** 2).sum(axis=0)
    return float(PENALTIES[errors.argmin()])
