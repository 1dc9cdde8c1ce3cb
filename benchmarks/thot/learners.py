"""The rows of the benchmark. A learner has its defaults, apart from the parameters given."""

from dataclasses import dataclass, field
from typing import Any, Literal

import skcfl

Feedback = Literal["references", "deterministic log", "stochastic log"]
FACE_VALUE = {"reward_model": "face-value"}


@dataclass(frozen=True)
class Run:
    label: str
    feedback: Feedback
    estimator: str
    parameters: dict[str, Any] = field(default_factory=dict)
    seed: int = 0

    def learner(self) -> Any:
        return getattr(skcfl, self.estimator)(random_state=self.seed, **self.parameters)


RUNS = {
    "mert": Run("MERT", "references", "MERTLineSearch"),
    "pro": Run("PRO", "references", "PROTuner"),
    "mira": Run("MIRA", "references", "MIRATuner"),
    "dpm": Run("DPM+R", "deterministic log", "DPMRegressor", {"reweight": True}),
    "dpm-face": Run("DPM+R, at face value", "deterministic log", "DPMRegressor", FACE_VALUE),
    **{
        f"cdc-{seed}": Run("ĉDC", "deterministic log", "DoublyControlledPolicy", seed=seed)
        for seed in range(3)
    },
    "cdc-face": Run(
        "ĉDC, at face value", "deterministic log", "DoublyControlledPolicy", FACE_VALUE
    ),
    "ips": Run("IPS+R", "stochastic log", "DPMRegressor", {"reweight": True}),
    "cdr": Run("ĉDR", "stochastic log", "DoublyControlledPolicy"),
}
