"""Language models' answers, scored by a key, by tests or by another model."""

import ast
import csv
from collections import defaultdict
from collections.abc import Iterator
from io import StringIO

from benchmarks.data.layout import Row, rows_of
from benchmarks.data.sources import ALPACA_EVAL, GSM8K, ROUTER_DC

MATHS_SYSTEMS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
INSTRUCTION_SYSTEMS = (
    "claude-2",
    "claude-2.1",
    "claude",
    "claude-instant-1.2",
    "Mixtral-8x7B-Instruct-v0.1_concise",
    "OpenHermes-2.5-Mistral-7B",
    "gpt4_0613_concise",
    "gpt-3.5-turbo-1106",
    "gpt-3.5-turbo-0301",
    "humpback-llama2-70b",
    "Qwen-14B-Chat",
    "gemma-7b-it",
)
# The start of a list's id, which names its task, and the file that it comes from.
ROUTE_FILES = {
    "mmlu-train": "mmlu_train",
    "mmlu-test": "mmlu_test",
    "gsm8k-train": "gsm8k-train",
    "gsm8k-test": "gsm8k-test",
    "cmmlu-train": "cmmlu_train",
    "cmmlu-test": "cmmlu_test",
    "arc-train": "arc_challenge_train",
    "arc-test": "arc_challenge_test",
    "humaneval-train": "humaneval_train",
    "humaneval-test": "humaneval_test",
    "prealgebra-ood": "MATH_prealgebra",
    "mbpp-ood": "mbpp",
    "ceval-ood": "ceval",
}
MULTIPLE_CHOICE = ("mmlu", "cmmlu", "arc", "ceval")
PRICED_FILES = {"arc": "arc_challenge", "winogrande": "winograde", "mbpp": "mbpp"}


def maths() -> Iterator[Row]:
    problems = GSM8K.json_lines("grade_school_math/data/example_model_solutions.jsonl")
    for number, problem in enumerate(problems):
        solutions = (
            {"system": s, "text": problem[s]["solution"], "score": int(problem[s]["is_correct"])}
            for s in MATHS_SYSTEMS
        )
        yield from rows_of(f"gsm8k-{number}", solutions, source=problem["question"])


def instructions() -> Iterator[Row]:
    """The score is the judge's chance that the answer beats that of a fixed rival."""
    answers, tasks = defaultdict(list), {}
    for system in INSTRUCTION_SYSTEMS:
        path = f"results/{system}/weighted_alpaca_eval_gpt4_turbo/annotations.json"
        for verdict in ALPACA_EVAL.json(path):
            score = round(verdict["preference"] - 1, 6)  # given from 1, the rival wins, to 2
            answer = {"system": system, "text": verdict["output_2"], "score": score}
            answers[verdict["instruction"]].append(answer)
            tasks[verdict["instruction"]] = verdict["dataset"]
    for number, (source, candidates) in enumerate(answers.items()):
        yield from rows_of(f"alpaca-{number}", candidates, task=tasks[source], source=source)


def routes() -> Iterator[Row]:
    """A multiple-choice answer is right or wrong. Elsewhere, the share of right samples."""
    for part, file in ROUTE_FILES.items():
        task = part.partition("-")[0]
        for number, prompt in enumerate(ROUTER_DC.json(f"datasets/split2_model7/{file}.json")):
            # For a right choice, the file has the probability that the model gave it.
            models = (
                {
                    "system": s,
                    "score": int(score > 0) if task in MULTIPLE_CHOICE else round(score, 4),
                }
                for s, score in prompt["scores"].items()
            )
            yield from rows_of(f"{part}-{number}", models, task=task, source=prompt["question"])


def priced() -> Iterator[Row]:
    """The prompts for which every model has a score."""
    for task, file in PRICED_FILES.items():
        for part in ("train", "test"):
            text = ROUTER_DC.read(f"datasets/routerbench_zs/{file}_{part}.csv").decode()
            for row in csv.DictReader(StringIO(text, newline="")):
                systems = [name.partition("|")[0] for name in row if name.endswith("|total_cost")]
                if not all(row[system] for system in systems):
                    continue
                prompt = _only_turn(row["prompt"])
                yield from rows_of(
                    row["sample_id"],
                    (_priced_answer(row, system) for system in systems),
                    task=task,
                    # Except for code, worked examples come before the question.
                    source=prompt if task == "mbpp" else prompt.rpartition("\n\n")[2],
                )


def _priced_answer(row: Row, system: str) -> Row:
    return {
        "system": system,
        "text": _only_turn(row[f"{system}|model_response"]),
        "cost": round(float(row[f"{system}|total_cost"]), 9),
        "score": float(row[system]),
    }


def _only_turn(cell: str) -> str:
    """RouterBench writes a conversation as Python would print a list."""
    (turn,) = ast.literal_eval(cell)
    return turn
