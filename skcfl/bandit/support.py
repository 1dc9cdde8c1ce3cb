"""Say what a log supports: the gain of new scores over the live system, and how sure that is."""

from dataclasses import dataclass, replace

import numpy as np

from skcfl.bandit.training import Model, Training
from skcfl.data.kernels import list_centred
from skcfl.data.log import explored
from skcfl.data.nbest import flat_offsets
from skcfl.data.pages import picks_by, rows_per_impression
from skcfl.data.sampling import sample_rows
from skcfl.evaluation.gain import Gain, gain_of_picks, unit_of
from skcfl.linear.scores import flat_scores
from skcfl.linear.whitening import quick_scores
from skcfl.rewards.regression import Regression

# However long the log is, the model has the wrong shape by about this share of what it finds. It
# widens the interval, lets explored rows overrule the model, and loosens the penalty.
MISFIT = 0.3
# A change is made only if it is at least this likely to be a gain.
ENOUGH_CHANCE = 0.75
# Less will do where explored ratings check the model.
ENOUGH_IF_MEASURED = 0.6
# Shorter and shorter steps: this many times as much of the live system's score is added.
_PULLS = 0, 0.25, 0.5, 1, 2, 4, 8
_MOST_CANDIDATES = 2_000_000


@dataclass(frozen=True)
class Support:
    """Gains are in mean reward, over the live system."""

    gain: float
    interval: tuple[float, float]  # of 95%
    chance_better: float
    changed: float  # the share of the picks
    held_out: Gain | None  # by the explored ratings alone, if there are any
    unit: str = "mean reward"

    def __str__(self) -> str:
        low, high = self.interval
        gain = (
            f"The new policy changes {self.changed:.0%} of the live system's picks. The expected "
            f"gain in {self.unit} is {self.gain:+.2g} (95% interval: {low:+.2g} to {high:+.2g})."
        )
        if (found := self.held_out) is None:
            return f"{gain} This rests on the model alone."
        basis = (
            "This rests on exploration: held-out ratings show a gain by themselves"
            if found.verdict() == "better"
            else "This rests mostly on the model: held-out ratings alone cannot tell"
        )
        return f"{gain} {basis} ({found.value:+.2g} ± {found.high - found.value:.2g})."


class Evidence:
    """What a regression and the explored ratings say about scores for a sample of a log's rows."""

    def __init__(self, training: Training, model: Model, regression: Regression) -> None:
        live, seen = training.live, np.arange(len(training.logs))[model.rows]
        usable = np.flatnonzero(live.comparable(training.shown)[seen])
        self.rows = rows = usable[sample_rows(training.logs.sizes[seen[usable]], _MOST_CANDIDATES)]
        self._training, self._model, self._regression = training, model, regression.on(rows)
        self._shown = logs = training.shown[seen[rows]]
        self._offsets, self._live_picks = flat_offsets(logs), live.picks(logs)
        self._start = flat_scores(logs, training.start)
        # The model's gains are in likings. A page adds them up, each as often as it is looked at.
        self._looks = training.looks.of(logs) if training.looks else np.ones(len(logs))
        self._weights = training.weighing(logs) if training.looks else self._regression.row_weights
        self._is_measured = explored(logs) and not live.is_guessed
        if self._is_measured:
            self._hold_out([each.on(rows) for each in regression.without_each_fold()])

    def scores(self, weights: np.ndarray) -> np.ndarray:
        rows = np.arange(len(self._training.logs))[self._model.rows][self.rows]
        return self._model.unseen_scores(self._training.logs, rows, weights)

    def longest_step(self, scores: np.ndarray) -> tuple[float, Support] | None:
        """The least multiple of the start that, added to these scores, makes a gain likely."""
        own, start = (list_centred(each, self._offsets).std() for each in (scores, self._start))
        enough = ENOUGH_IF_MEASURED if self._is_measured else ENOUGH_CHANCE
        for pull in _PULLS if start and not self._training.live.is_hidden else _PULLS[:1]:
            support = self.support(scores, pull := pull and pull * own / start)
            if support.chance_better >= enough or self._beats_keeping_chance(scores):
                return pull, support
        return None

    def _beats_keeping_chance(self, scores: np.ndarray) -> bool:
        """No weights pick by chance. Keeping it gives the first candidate, or the commonest.

        That is no safer than other weights, so these need only be likelier than not to beat it.
        """
        if (live := self._training.live).kind != "chance":
            return False
        kept = flat_scores(self._shown, live.exact)
        gains = self._expected_gains(self._picks(scores), self._picks(kept))
        return np.mean(gains > 0) * self._regression.posterior.chance_of_signal > 0.5

    def support(self, scores: np.ndarray, pull: float = 0.0) -> Support:
        scores = list_centred(scores + pull * self._start, self._offsets)
        new, old = self._picks(scores), self._live_picks
        gains, held_out = self._expected_gains(new, old), None
        noise = np.random.default_rng(0).standard_normal((2, len(gains)))
        misfit = MISFIT * gains * noise[0] + self._at_stake(new) * (1 + noise[1])
        if self._is_measured:
            measured, held_out = self._measured_gains(scores)
            # The model has used the same ratings, so a measured gain adds news only of its misfit.
            trust = misfit.var() / (misfit.var() + measured.error**2 or 1)
            misfit = trust * (measured.value - gains.mean()) + np.sqrt(1 - trust) * misfit
        gains += misfit
        low, high = np.quantile(gains, [0.025, 0.975]).tolist()
        chance = float(np.mean(gains > 0)) * self._regression.posterior.chance_of_signal
        changed = float(np.mean(new != old))
        return Support(
            float(gains.mean()), (low, high), chance, changed, held_out, unit_of(self._shown)
        )

    def _picks(self, scores: np.ndarray) -> np.ndarray:
        return picks_by(scores, self._offsets, self._shown.slot)

    def _mean(self, values: np.ndarray) -> np.ndarray:
        return np.average(values, 0, self._weights) * rows_per_impression(self._shown)

    def _at_stake(self, new: np.ndarray) -> float:
        """What the slots get credit for may be the ranker's skill, which new picks give up."""
        if not (looks := self._training.looks) or not looks.doubt:
            return 0.0
        scores, firsts = flat_scores(self._shown, self._training.live.weights), self._offsets[:-1]
        moved = self._mean((scores[firsts + new] - scores[firsts + self._live_picks]) * self._looks)
        return float(looks.doubt * moved / (list_centred(scores, self._offsets).std() or 1))

    def _expected_gains(self, new: np.ndarray, old: np.ndarray) -> np.ndarray:
        """One for each draw from the posterior."""
        model = self._regression
        changes = (model.contrast(new) - model.contrast(old)) * self._looks[:, None]
        return model.posterior.draws @ self._mean(changes)

    def _hold_out(self, without: list[Regression]) -> None:
        """A model that has seen a row picks it again if it was lucky, and swells the gain."""
        model, logs = self._regression, self._regression.logs
        self._seen = list_centred(quick_scores(logs, model.weights), self._offsets)
        self._predicted, self._shift = np.empty((2, self._offsets[-1]))
        for fold in np.unique(model.folds):
            own = model.folds == fold
            at, blind = np.repeat(own, logs.sizes), without[fold].on(own)
            self._predicted[at] = blind.predict()
            self._shift[at] = quick_scores(blind.logs, blind.weights - model.weights)

    def _measured_gains(self, scores: np.ndarray) -> tuple[Gain, Gain]:
        """As far as the scores follow the model, they follow the one without each row's fold.

        The rest of the scores has seen each row. The first gain counts that rest, and so is a
        little too high. The second holds only what the model expects that rest to lose.
        """
        parts = np.column_stack([self._seen, list_centred(self._start, self._offsets)])
        shares = np.linalg.lstsq(parts.T @ parts, scores @ parts)[0]
        explained, shift = parts @ shares, max(shares[0], 0) * self._shift
        picks = map(self._picks, (scores, explained))
        loss = min(float(self._expected_gains(*picks).mean()), 0)
        clean = self._gain_of(explained + shift)
        clean = replace(
            clean, **{end: getattr(clean, end) + loss for end in ("value", "low", "high")}
        )
        return self._gain_of(scores + shift), clean

    def _gain_of(self, scores: np.ndarray) -> Gain:
        return gain_of_picks(
            self._shown,
            self._picks(scores),
            None if self._training.live.kind == "chance" else self._live_picks,
            lambda picks: self._predicted[self._offsets[:-1] + picks] * self._looks,
            self._weights,
        )
