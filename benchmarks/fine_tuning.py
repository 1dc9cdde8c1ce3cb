"""Fine-tune t5-small from the captions' simulated ratings, and decode it greedily.

Each row's translations are cached, so a second run repeats nothing and a killed fit resumes.
"""

import json
import shutil
import time
import warnings
from pathlib import Path
from typing import Any

import click
import numpy as np
import sacrebleu
import transformers
from skcfl_transformers import CounterfactualFineTuner
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyRegressor

from benchmarks.common import data_folder, write_table
from skcfl import BanditLog, NBest, SkcflWarning, read_log, read_nbest

MODEL = "google-t5/t5-small"
PROMPT = "translate English to German: {source}"
SPLITS = ("dev", "test")
ROWS = {
    "untouched": "Nothing",
    "best-half": "The best-rated half of what was shown",
    "picks": "The reranker's picks",
    "dpm": "The DPM objective",
    "dc": "The doubly controlled objective",
    "references": "References",
    "shuffled": "Shuffled ratings, with the default settings",
}


def lines(path: Path) -> list[str]:
    return path.read_text(encoding="utf-8").splitlines()


def translate(name: str | Path, sources: list[str]) -> list[str]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    prompts = [PROMPT.format(source=source) for source in sources]
    order = np.argsort([len(tokens) for tokens in tokenizer(prompts).input_ids])
    texts = np.empty(len(prompts), object)
    for batch in np.array_split(order, -(-len(order) // 64)):
        inputs = tokenizer([prompts[at] for at in batch], padding=True, return_tensors="pt")
        longest = 2 * inputs.input_ids.shape[1]
        tokens = model.generate(**inputs, num_beams=1, do_sample=False, max_new_tokens=longest)
        texts[batch] = tokenizer.batch_decode(tokens, skip_special_tokens=True)
    return texts.tolist()


class OnlyCandidate(BaseEstimator):
    """The reranker for lists of one text, which makes the fine-tuner a supervised one."""

    def fit(self, X: BanditLog) -> "OnlyCandidate":
        return self

    def predict(self, X: BanditLog) -> np.ndarray:
        return np.zeros(len(X), int)


def fit(row: str, data: Path, size: int, folder: Path) -> CounterfactualFineTuner:
    lists = read_nbest(data / "train.nbest.xz", sources=data / "train.src")
    logs = read_log(data / "train.feedback.csv", lists)[:size]
    # With safe=False, a row shows what its method does, and not whether the judge lets it pass.
    tuner = CounterfactualFineTuner(MODEL, folder, prompt=PROMPT, safe=False)
    if row in ("best-half", "references"):
        if row == "best-half":
            logs = logs[np.sort(np.argsort(-logs.reward, kind="stable")[: size // 2])]
        texts = logs.texts_at(logs.chosen) if row == "best-half" else lines(data / "train.ref")
        alone = NBest(
            np.zeros((len(logs), 1, 1)), texts=[[t] for t in texts[:size]], sources=logs.sources
        )
        tuner.set_params(reranker=OnlyCandidate(), reward_model=DummyRegressor())
        with warnings.catch_warnings(action="ignore", category=SkcflWarning):  # nothing to judge
            return tuner.fit(BanditLog(alone, np.zeros(len(logs), int), logs.reward))
    if row == "shuffled":
        logs = BanditLog(logs, logs.chosen, np.random.default_rng(0).permutation(logs.reward))
        return CounterfactualFineTuner(MODEL, folder, prompt=PROMPT).fit(logs)
    if row != "picks":  # time grows with the candidates of a list
        tuner.set_params(objective=row, n_candidates=2)
    return tuner.fit(logs)


def measure(row: str, data: Path, size: int, cache: Path) -> dict[str, Any]:
    path = cache / ("untouched.json" if row == "untouched" else f"{row}-{size}.json")
    if not path.exists():
        model, result = MODEL, {"minutes": 0.0}
        if row != "untouched":
            model, start = path.with_suffix(""), time.perf_counter()
            if (model / "config.json").exists():  # a run was killed after its fit
                shutil.rmtree(model)
            tuner = fit(row, data, size, model)
            result = {"minutes": (time.perf_counter() - start) / 60}
            print(tuner.summary())
        result |= {split: translate(model, lines(data / f"{split}.src")) for split in SPLITS}
        path.write_text(json.dumps(result), encoding="utf-8")
    return json.loads(path.read_text(encoding="utf-8"))


@click.command(help=__doc__)
@click.option("--size", type=click.IntRange(50, 12_000), default=12_000, help="Rows of the log.")
@click.option("--row", "only", type=click.Choice(list(ROWS)), multiple=True, help="Only these.")
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    default=Path.home() / ".cache" / "skcfl" / "fine-tuning-benchmark",
    help="For the models and their translations. Empty it after a change to the code.",
)
def main(size: int, only: tuple[str, ...], cache: Path) -> None:
    data = data_folder() / "captions-en-de"
    cache.mkdir(parents=True, exist_ok=True)
    table = []
    for row in only or ROWS:
        result = measure(row, data, size, cache)
        scores = [
            sacrebleu.corpus_bleu(result[split], [lines(data / f"{split}.ref")]).score
            for split in SPLITS
        ]
        table.append([ROWS[row], *(f"{x:.2f}" for x in scores), f"{result['minutes']:.0f}"])
        print(*table[-1], sep=" | ", flush=True)
    header = ["Fine-tuned on", "Dev BLEU", "Test BLEU", "Minutes"]
    write_table("fine-tuning", header, table, save=not only)


if __name__ == "__main__":
    main()
