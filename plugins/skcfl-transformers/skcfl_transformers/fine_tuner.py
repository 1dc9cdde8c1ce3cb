"""`CounterfactualFineTuner`: teach a generator to write what a log's ratings favour."""

import hashlib
import json
import warnings
from contextlib import nullcontext
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

import skcfl
from skcfl import BanditLog, InputError, NBest, NoImprovementWarning, SkcflWarning
from skcfl.evaluation import LogScorer
from skcfl.rewards import predict_rewards
from skcfl_transformers.conversations import answers_of, turns_of
from skcfl_transformers.evidence import Evidence, doubt_of_ratings, held_out_gain, scores
from skcfl_transformers.examples import Example, Rows, batches, held_out_rows
from skcfl_transformers.models import best_device, load_model, load_tokenizer
from skcfl_transformers.output import CHECKPOINT, RECORD, claimed, staged
from skcfl_transformers.policy import Policy
from skcfl_transformers.scoring import list_log_probs
from skcfl_transformers.tokens import Prompter
from skcfl_transformers.training import Training, seeded
from skcfl_transformers.versions import pinned

OBJECTIVES = ("picks", "dc", "dpm")
# With max_epochs="auto", a small log is gone through again until the model has had this many steps.
FEWEST_STEPS, MOST_EPOCHS = 100, 10


class CounterfactualFineTuner(BaseEstimator):
    """Fine-tune a Hugging Face generator from a log of ratings, with no references.

    Some rows are held out. Their loss stops the training, and their ratings judge the result.
    The loss is checked four times, or every 200 steps in a long run. After two checks with no
    progress, training stops and keeps the best weights. Dropout is off.

    Parameters
    ----------
    model : str or path
        A sequence-to-sequence or causal model: its name on the hub, or its folder.
    output_dir : str or path, optional
        A new or empty folder for the result. A fit that was killed resumes from here.
    objective : {"picks", "dc", "dpm"}, default="picks"
        Learn to write the reranker's pick of each list; or maximise the doubly controlled or the
        DPM objective, with the model's log-probabilities as the scores.
    prompt : str, default="{source}"
        The model's input. If the tokenizer has a chat template, this is the user's last message.
    reranker : estimator or pipeline, optional
        It is cloned and fitted on the log. By default `TextFeatures`, then
        `DoublyControlledPolicy`. The reward model sees the features that its last step sees.
    reward_model : str, regressor, classifier or ListRewardModel, default="auto"
        For the objective "dc", and for judging the result.
    n_candidates : int, default=4
        How many of a list "dc", "dpm" and the judge look at: the reranker's pick, what was shown,
        and others at random.
    alpha : float, default=1
        For "dc" and "dpm": the policy is the softmax of this times the log-probabilities.
    learning_rate : float, default=0.001
        AdamW's largest step, as a share of the size of each matrix's weights.
    max_change : float, default=0.1
        No matrix moves from its start by more than this share of its norm.
    max_epochs : int or "auto", default="auto"
        "auto" is one pass, or up to ten where one would give fewer than 100 steps.
    batch_size : int, default=16
        Rows of the log in each step. They go through the model a few at a time.
    lora_rank : int or None, default=16
        Train LoRA adapters of this rank, and merge them into the model at the end. With None or 0,
        all weights but the embeddings are trained.
    validation_fraction : float, default=0.05
        The share of rows held out; but at least 100 rows, or a fifth of a smaller log.
    safe : bool, default=True
        Keep the starting model if the log does not support the new one. Either way, it warns.
    device : {"auto", "cpu"}, default="auto"
        "auto" is a GPU if there is one.
    tokenizer_options : dict, optional
        Arguments for loading the tokenizer, such as ``src_lang`` and ``tgt_lang``.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=True
        Show progress.

    Attributes
    ----------
    model_, tokenizer_
        The result, as transformers' objects.
    changed_ : bool
        False if ``model_`` is the starting model.
    supported_ : bool
        Whether the trained model passed the checks. If not, `fit` warns.
    gain_, gain_error_ : float
        The estimated gain in reward on the held-out lists, and its standard error. They are NaN if
        nothing was trained.
    doubt_ : str
        Why the result may be no better than the start, as in `summary`. Empty if it is better.
    history_ : list of dict
        The ``step`` and the ``held_out_loss`` of each check.
    """

    def __init__(
        self,
        model: str | Path,
        output_dir: str | Path | None = None,
        *,
        objective: str = "picks",
        prompt: str = "{source}",
        reranker: Any = None,
        reward_model: Any = "auto",
        n_candidates: int = 4,
        alpha: float = 1.0,
        learning_rate: float = 1e-3,
        max_change: float = 0.1,
        max_epochs: int | str = "auto",
        batch_size: int = 16,
        lora_rank: int | None = 16,
        validation_fraction: float = 0.05,
        safe: bool = True,
        device: str = "auto",
        tokenizer_options: dict[str, Any] | None = None,
        random_state: Any = 0,
        verbose: bool = True,
    ) -> None:
        self.model = model
        self.output_dir = output_dir
        self.objective = objective
        self.prompt = prompt
        self.reranker = reranker
        self.reward_model = reward_model
        self.n_candidates = n_candidates
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.max_change = max_change
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.lora_rank = lora_rank
        self.validation_fraction = validation_fraction
        self.safe = safe
        self.device = device
        self.tokenizer_options = tokenizer_options
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: BanditLog, y: Any = None) -> Self:
        """Learn from a log whose lists have sources and text. ``y`` is ignored."""
        self._check_parameters()
        if not isinstance(X, BanditLog):
            raise InputError(f"Expected a BanditLog, got {type(X).__name__}. See read_log.")
        _check_texts(X)
        # With a reranker of the user's and no checks, this is plain training on given texts.
        if (self.safe or self.reranker is None) and all(len(set(t)) < 2 for t in X.texts or ()):
            raise InputError(
                "Each request in this log has only one answer. Fine-tuning learns which of several "
                "candidates is best, so log a few different ones for each request. Only the one "
                "that was shown needs a rating."
            )
        if len(np.unique(X.groups)) < 5:
            raise InputError("Fine-tuning needs ratings for at least 5 separate inputs.")
        seed = int(check_random_state(self.random_state).randint(2**31))
        output = self.output_dir and claimed(Path(self.output_dir).expanduser())
        with output or nullcontext() as folder, seeded(seed):
            self._start, device = pinned(str(self.model)), best_device(self.device)
            # Small steps vanish in 16 bits, so only weights that stay frozen may have so few.
            model = load_model(self._start, device, "auto" if self.lora_rank else torch.float32)
            tokenizer = load_tokenizer(self._start, self.tokenizer_options)
            self._learn(X, model, tokenizer, folder, np.random.default_rng(seed))
            if folder:
                self._save(folder, owns_checkpoint=bool(self.history_))
        if not self.supported_:
            category = SkcflWarning if self.changed_ else NoImprovementWarning
            warnings.warn(self.summary(), category, stacklevel=2)
        return self

    def decision_function(self, X: NBest) -> list[np.ndarray]:
        """For each list, its candidates' log-probabilities."""
        check_is_fitted(self, "model_")
        _check_texts(X)
        prompter = Prompter(self.model_, self.tokenizer_, self.prompt)
        lists = list(map(prompter.list_tokens, turns_of(X), answers_of(X)))
        return list_log_probs(self.model_, lists)

    def predict(self, X: NBest) -> np.ndarray:
        """The position of each list's likeliest candidate."""
        return np.array([scores.argmax() for scores in self.decision_function(X)])

    def score(self, X: BanditLog, y: Any = None) -> float:
        """The doubly robust value of what `predict` picks, as for skcfl's own learners."""
        return LogScorer()(self, X)

    def summary(self) -> str:
        """What came of the fit, in plain words."""
        check_is_fitted(self, "model_")
        parts = ["Fine-tuned the model." if self.changed_ else "Kept the starting model."]
        if np.isfinite(self.gain_):
            parts.append(
                "On held-out lists, training changed the estimated reward of the likeliest "
                f"candidate by {self.gain_:+.3g} (standard error {self.gain_error_:.2g})."
            )
        return " ".join([*parts, self.doubt_]).strip()

    def save_pretrained(self, folder: str | Path) -> None:
        """Save the model, its tokenizer and a record of the fit into a new or empty folder."""
        check_is_fitted(self, "model_")
        with claimed(Path(folder).expanduser()) as free:
            self._save(free, owns_checkpoint=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False  # it takes lists, and no matrix of candidates
        return tags

    def _save(self, folder: Path, *, owns_checkpoint: bool) -> None:
        record = {
            "start": self._start,
            "objective": self.objective,
            "prompt": self.prompt,
            "summary": self.summary(),
            "history": self.history_,
        }
        with staged(folder, owns_checkpoint=owns_checkpoint) as stage:
            self.model_.save_pretrained(stage)
            self.tokenizer_.save_pretrained(stage)
            (stage / RECORD).write_text(json.dumps(record, indent=2), encoding="utf-8")

    def _learn(
        self, logs: BanditLog, model: Any, tokenizer: Any, folder: Path | None, generator: Any
    ) -> None:
        held_out = held_out_rows(logs, self.validation_fraction, generator)
        picks, predicted = self._ask_reranker(logs, logs[np.flatnonzero(~held_out)])
        doubt = doubt_of_ratings(logs, predicted)
        history, gain = [], Evidence(np.nan, np.nan, doubt)
        changed = False
        if not (self.safe and gain.doubt):
            rows = Rows(logs, picks, predicted, Prompter(model, tokenizer, self.prompt), generator)
            count = 1 if self.objective == "picks" else self.n_candidates
            train, check = (rows.examples(mask, count) for mask in (~held_out, held_out))
            judged = rows.examples(held_out, self.n_candidates, for_judge=True)
            mean_length = sum(len(each.outputs[0]) for each in train) / len(train)
            before = scores(model, judged)
            policy = Policy(model, self.objective, self.alpha, mean_length, self.lora_rank)
            training = Training(
                policy,
                [
                    b
                    for _ in self._epochs(train)
                    for b in batches(train, self.batch_size, generator)
                ],
                check,
                self.max_change,
                folder and folder / CHECKPOINT,
                self._fingerprint(train),
            )
            training.run(self.learning_rate, self.verbose)
            after = scores(model, judged)
            found = held_out_gain(judged, logs.groups[held_out], before, after, rows.unit)
            history, gain = training.history, found._replace(doubt=gain.doubt or found.doubt)
            changed = training.best_check > 0 and (gain.supported or not self.safe)
            if not changed:
                policy.set_weights(policy.start)
            model = policy.merged().requires_grad_()
        self.model_, self.tokenizer_, self.changed_, self.history_ = (
            model,
            tokenizer,
            changed,
            history,
        )
        self.gain_, self.gain_error_, self.doubt_ = gain.value, gain.error, gain.doubt
        self.supported_ = gain.supported and not doubt

    def _ask_reranker(self, logs: BanditLog, train: BanditLog) -> tuple[np.ndarray, Any]:
        """Each list's best position, and each candidate's cross-fitted reward."""
        if self.reranker is None:
            reranker = make_pipeline(skcfl.TextFeatures(), skcfl.DoublyControlledPolicy())
        else:
            reranker = clone(self.reranker)
        with warnings.catch_warnings(record=True) as caught:
            # It is about weights that the user never sees. The logger's picks may still teach.
            warnings.simplefilter("ignore", NoImprovementWarning)
            reranker.fit(train)
        for each in caught:
            warnings.warn(f"From the reranker: {each.message}", each.category, stacklevel=4)
        if isinstance(reranker, Pipeline) and len(reranker) > 1:
            logs, reranker = reranker[:-1].transform(logs), reranker[-1]
        return reranker.predict(logs), predict_rewards(logs, self.reward_model)

    def _epochs(self, train: list[Example]) -> range:
        if isinstance(self.max_epochs, str):
            return range(min(-(-FEWEST_STEPS * self.batch_size // len(train)), MOST_EPOCHS))
        return range(self.max_epochs)

    def _fingerprint(self, train: list[Example]) -> str:
        """What must be the same for a checkpoint to be resumed."""
        names = "objective alpha learning_rate max_change max_epochs batch_size lora_rank"
        settings = [self._start, *(getattr(self, name) for name in names.split())]
        rows = [(each.prompt, each.outputs, round(each.reward, 6)) for each in train]
        return hashlib.sha256(repr([settings, rows]).encode()).hexdigest()

    def _check_parameters(self) -> None:
        for name, allowed in ("objective", OBJECTIVES), ("device", ("auto", "cpu")):
            if (value := getattr(self, name)) not in allowed:
                raise InputError(f"{name} is {value!r}, but must be one of {', '.join(allowed)}.")
        if "{source}" not in str(self.prompt):
            raise InputError(f"prompt must hold {{source}}, but is {self.prompt!r}.")
        for name in "alpha", "learning_rate", "max_change", "validation_fraction":
            value, limit = getattr(self, name), 1 if name == "validation_fraction" else np.inf
            if not (isinstance(value, Real) and 0 < float(value) < limit):
                raise InputError(f"{name} is {value!r}, but must lie between 0 and {limit}.")
        least = {"n_candidates": 2, "batch_size": 1, "max_epochs": 1, "lora_rank": 0}
        for name, smallest in least.items():
            value = getattr(self, name)
            if (name, value) not in (("max_epochs", "auto"), ("lora_rank", None)):
                try:
                    check_scalar(value, name, Integral, min_val=smallest)
                except (TypeError, ValueError) as error:
                    raise InputError(str(error)) from None
        if self.objective != "picks" and self.batch_size == 1:
            raise InputError(f"{self.objective} compares ratings, so batch_size must be over 1.")


def _check_texts(lists: Any) -> None:
    sources, texts = getattr(lists, "sources", None), getattr(lists, "texts", None)
    if sources is None or texts is None:
        raise InputError(
            f"The lists hold no {'text' if texts is None else 'sources'}, and a generator needs "
            "each list's source and its candidates' text. See read_nbest(..., sources=)."
        )
