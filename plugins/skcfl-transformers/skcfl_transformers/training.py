"""Run transformers' Trainer on a policy, with early stopping and a checkpoint free of pickles."""

import json
import random
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
import transformers
from tqdm.auto import tqdm

from skcfl import InputError
from skcfl_transformers.examples import Example
from skcfl_transformers.policy import Policy
from skcfl_transformers.scoring import list_log_probs

CHECKS_IN_A_RUN = 4
MOST_STEPS_BETWEEN_CHECKS = 200
PATIENCE = 2
WARM_UP = 0.05


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch, and afterwards restore the global generators, all of which Trainer reseeds."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng():
            torch.manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


@dataclass(eq=False)
class Training(transformers.TrainerCallback):
    """One run. It leaves the policy with the weights that had the lowest held-out loss.

    Trainer's own checkpoints hold pickles, so they are off. A resumed run is a new Trainer that
    gets the saved weights and moments, and the batches that are left.
    """

    policy: Policy
    batches: Sequence[Sequence[Example]]
    held_out: Sequence[Example]
    max_change: float
    checkpoint: Path | None
    fingerprint: str
    history: list[dict[str, float]] = field(default_factory=list)

    def run(self, learning_rate: float, verbose: bool) -> None:
        self.best = self.policy.start
        self.optimizer = torch.optim.AdamW(
            self.policy.parameter_groups(learning_rate), weight_decay=0, fused=True
        )
        if self.checkpoint and self.checkpoint.exists():
            self._resume(self.checkpoint)
        else:
            self.history.append({"step": 0, "held_out_loss": self._held_out_loss()})
        self.done = int(self.history[-1]["step"])
        if self.done < len(self.batches) and not self._stalled():
            self._train(verbose)
        self.policy.set_weights(self.best)

    @property
    def best_check(self) -> int:
        losses = [check["held_out_loss"] for check in self.history]
        return int(np.nan_to_num(losses, nan=np.inf).argmin())

    def _stalled(self) -> bool:
        return len(self.history) - self.best_check > PATIENCE

    def _train(self, verbose: bool) -> None:
        total, device = len(self.batches), self.policy.model.device.type

        def rate(step: int) -> float:
            step += self.done
            return min((step + 1) / (WARM_UP * total + 1), (total - step) / total)

        with tempfile.TemporaryDirectory() as unused:
            arguments = _OneDevice(
                unused,
                max_steps=total - self.done,
                per_device_train_batch_size=1,
                use_cpu=device == "cpu",
                bf16=device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False),
                save_strategy="no",
                logging_strategy="no",
                report_to="none",
                remove_unused_columns=False,
                dataloader_pin_memory=False,
                accelerator_config={"dispatch_batches": False},
            )
            trainer = _InBlocks(
                self.policy,
                arguments,
                data_collator=lambda one: {"examples": self.batches[one[0]]},
                train_dataset=_Steps(range(self.done, total)),
                optimizers=(
                    self.optimizer,
                    torch.optim.lr_scheduler.LambdaLR(self.optimizer, rate),
                ),
                callbacks=[self],
            )
            trainer.remove_callback(transformers.PrinterCallback)
            trainer.remove_callback(transformers.ProgressCallback)
            with tqdm(
                desc="Fine-tuning", total=total, initial=self.done, disable=not verbose
            ) as self.bar:
                trainer.train()

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.policy.hold(self.max_change)
        self.bar.update()
        step, total = self.done + state.global_step, len(self.batches)
        if step % min(-(-total // CHECKS_IN_A_RUN), MOST_STEPS_BETWEEN_CHECKS) and step < total:
            return
        self.history.append({"step": step, "held_out_loss": self._held_out_loss()})
        self.bar.set_postfix(held_out_loss=self.history[-1]["held_out_loss"])
        if self.best_check == len(self.history) - 1:
            self.best = {
                name: weight.detach().to("cpu", copy=True)
                for name, weight in self.policy.trained.items()
            }
        if self.checkpoint:
            self._save(self.checkpoint)
        control.should_training_stop |= self._stalled()

    def _held_out_loss(self) -> float:
        lists = [(each.prompt, each.outputs) for each in self.held_out]
        scores = np.concatenate(list_log_probs(self.policy.model, lists))
        return float(self.policy.loss(torch.from_numpy(scores), self.held_out))

    def _save(self, path: Path) -> None:
        tensors: dict[str, torch.Tensor] = {}
        for name, weight in self.policy.trained.items():
            kinds = {"now": weight, "best": self.best[name], **self.optimizer.state[weight]}
            tensors |= {
                f"{kind}/{name}": each.detach().contiguous() for kind, each in kinds.items()
            }
        notes = {"fingerprint": self.fingerprint, "history": json.dumps(self.history)}
        safetensors.torch.save_file(tensors, path.with_suffix(".part"), notes)
        path.with_suffix(".part").replace(path)

    def _resume(self, path: Path) -> None:
        saved: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
        try:
            with safetensors.safe_open(path, "pt") as file:
                notes = file.metadata() or {}
                for key in file.keys():  # noqa: SIM118, as it is no dictionary
                    kind, _, name = key.partition("/")
                    saved[kind][name] = file.get_tensor(key).clone()
        except safetensors.SafetensorError as error:
            raise InputError(f"{path} is damaged ({error}). Delete it to start again.") from error
        if notes.get("fingerprint") != self.fingerprint:
            raise InputError(
                f"{path} is from a fit with another model, another log or other settings. Repeat "
                "that fit to resume it, choose another folder, or delete the file."
            )
        self.history = json.loads(notes["history"])
        self.best = saved.pop("best")
        self.policy.set_weights(saved.pop("now"))
        state = {
            at: {kind: tensors[name] for kind, tensors in saved.items() if name in tensors}
            for at, name in enumerate(self.policy.trained)
        }
        state = {at: moments for at, moments in state.items() if moments}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})


class _InBlocks(transformers.Trainer):
    """A step leaves it to the policy to accumulate the gradient. Its loss is never read."""

    def training_step(self, model: Policy, inputs: Any, *_: Any, **__: Any) -> torch.Tensor:
        model.backward(inputs["examples"])
        return torch.zeros((), device=self.args.device)


class _Steps(torch.utils.data.IterableDataset):
    """The batches' numbers, in an order that Trainer cannot shuffle."""

    def __init__(self, steps: range) -> None:
        self.steps = steps

    def __iter__(self) -> Iterator[int]:
        return iter(self.steps)


class _OneDevice(transformers.TrainingArguments):
    """With several GPUs, Trainer would cut a batch's lists apart."""

    @property
    def n_gpu(self) -> int:
        return min(super().n_gpu, 1)
