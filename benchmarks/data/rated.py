"""Answers, headlines and search results that people have rated."""

import re
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from itertools import combinations, groupby

import numpy as np
import polars as pl
from scipy.cluster.hierarchy import DisjointSet

from benchmarks.data.layout import Row, rows_of, shuffled
from benchmarks.data.sources import FINE_GRAINED, LETOR, QA_EVAL, UPWORTHY

QA_SYSTEMS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")
# Year and week. In these, Upworthy may not have dealt its readers out at random.
DOUBTFUL_WEEKS = (201325, 201401)


def qa_answers() -> Iterator[Row]:
    """The questions that are not marked improper, and have a judged answer from every system."""
    first_ids: dict[str, str] = {}
    for part in ("NQ", "TQ"):
        for number, question in enumerate(QA_EVAL.json(f"EVOUNA/{part}.json")):
            answers = [(s, question[f"answer_{s}"], question[f"judge_{s}"]) for s in QA_SYSTEMS]
            if question["improper"] or not all(
                text and text.strip() and isinstance(is_right, bool)
                for _, text, is_right in answers
            ):
                continue
            list_id = f"{part.lower()}-{number}"
            yield from rows_of(
                list_id,
                (
                    {"system": system, "text": text.strip(), "score": int(is_right)}
                    for system, text, is_right in answers
                ),
                group=first_ids.setdefault(question["question"], list_id),
                source=question["question"],
                reference=question["golden_answer"],
            )


def long_answers() -> Iterator[Row]:
    """Four answers, each scored by its share of wins over the other three."""
    share_of_first = {0: 0.5, 1: 1, 2: 0}  # by the number of the preferred answer
    for number, question in enumerate(
        FINE_GRAINED.json("tasks/qa_feedback/data/dev_feedback.json")
    ):
        list_id = f"dev-{number}"
        order = shuffled(list_id, range(4))
        pairs: list[list[list[float]]] = [[] for _ in order]
        preferences = zip(combinations(range(4), 2), question["preference"], strict=True)
        for (first, second), preferred in preferences:
            pairs[first].append([order.index(second), share_of_first[preferred]])
            pairs[second].append([order.index(first), 1 - share_of_first[preferred]])
        answers = (
            {
                "text": question[f"prediction {at + 1}"],
                "score": round(sum(share for _, share in own) / len(own), 6),
                "pairs": sorted(own),
            }
            for at, own in enumerate(pairs)
        )
        yield from rows_of(
            list_id, answers, source=question["question"], reference=question["gold"].strip()
        )


def headlines() -> Iterator[Row]:
    """Tests of two or more headlines. Tests that share a headline are one group."""
    table = pl.read_parquet(BytesIO(UPWORTHY.read("data/processed/upworthy_clean.parquet")))
    table = table.filter(~pl.col("test_week").is_between(*DOUBTFUL_WEEKS))
    table = table.drop_nulls("eyecatcher_id").sort("eyecatcher_id")
    tests = {}
    for test_id, packages in table.rows_by_key("clickability_test_id", named=True).items():
        if len(compared := _under_one_picture(packages)) > 1:
            tests[test_id] = compared
    stories, first_ids = DisjointSet(tests), {}
    for test_id, compared in tests.items():
        for headline in compared:
            letters = re.sub(r"\W", "", headline["text"].lower())
            stories.merge(test_id, first_ids.setdefault(letters, test_id))
    for test_id in sorted(tests):
        yield from rows_of(test_id, tests[test_id], group=min(stories.subset(test_id)))


def _under_one_picture(packages: list[Row]) -> list[Row]:
    """The headlines of the picture that had the most, so that only the text differs."""
    pictures: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for package in packages:
        pictures[package["eyecatcher_id"]][" ".join(package["headline"].split())].append(package)
    rows = []
    for text, shown in sorted(max(pictures.values(), key=len).items()):
        clicks, impressions = (
            sum(each[key] for each in shown) for key in ("clicks", "impressions")
        )
        score = round(100 * clicks / impressions, 5)
        rows.append({"text": text, "score": score, "clicks": clicks, "impressions": impressions})
    return rows


def search_results() -> Iterator[Row]:
    """Every query of MQ2008: the three parts of its first fold."""
    for part in ("train", "vali", "test"):
        columns = (
            np.load(BytesIO(LETOR.read(f"data/processed/{part}_{column}.npy"))).tolist()
            for column in ("group", "feature", "label")
        )
        for query, results in groupby(zip(*columns, strict=True), lambda result: result[0]):
            yield from rows_of(
                str(query), ({"features": values, "score": grade} for _, values, grade in results)
            )
