"""Systems' translations with their MQM scores, from WMT 2020, 2021 and 2023."""

import csv
import gzip
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from benchmarks.data.layout import Row, rows_of
from benchmarks.data.sources import MQM, WMT20, WMT21, WMT23

WORST = -25.0
HUMAN = re.compile("ref|Human")  # how the names of people's translations start
WMT21_FILE_NAMES = {"Nemo": "NVIDIA-NeMo"}
TED_REFERENCES = {"en-de": "ref", "zh-en": "refB"}
# Both directions translate the same five talks, under other numbers.
SAME_TALKS = {"talk.2": "talk.1", "talk.5": "talk.3", "talk.6": "talk.4"}
SAME_TALKS |= {"talk.7": "talk.5", "talk.9": "talk.6"}
WMT23_FOLDER = "data/mt-metrics-eval-v2/wmt23"
WMT23_REFERENCES = {"en-de": "refA", "zh-en": "refA", "he-en": "refB"}
WMT23_RATERS = {"zh-en": 8}  # where each rater has a file

Scores = dict[int, dict[str, float]]  # by segment, from 1, and then by system


def translations() -> Iterator[Row]:
    for pair in ("en-de", "zh-en"):
        yield from _news_2020(pair)
        yield from _news_2021(pair)
    for pair in TED_REFERENCES:
        yield from _talks(pair)
    for pair in WMT23_REFERENCES:
        yield from _general_2023(pair)


def talks_table() -> bytes:
    """The English-German talks as a gzipped table, with the human translation as a system."""
    texts, scores = _talk_texts("en-de"), _mqm_scores("ted", "en-de")
    lines = ["seg_id\tdoc\tsystem\tis_human\tsource\thypothesis\tscore"]
    for (segment, system), row in sorted(texts.items()):
        system = "ref-A" if system == "ref" else system
        cells = [segment, row["doc"], system, int(system == "ref-A"), row["source"], row["target"]]
        lines.append("\t".join(map(str, [*cells, scores[segment][system]])))
    return gzip.compress(("\n".join(lines) + "\n").encode(), mtime=0)


def _news_2020(pair: str) -> Iterator[Row]:
    name, scores = f"wmt20-{pair}", _mqm_scores("newstest2020", pair)
    sources = WMT20.json_lines(f"submissions/{name}/source/{name}_src.jsonl")
    outputs = {
        system: WMT20.json_lines(f"submissions/{name}/generators/{name}_{system}.jsonl")
        for system in _machines(scores)
    }
    for segment, scored in scores.items():
        source = sources[segment - 1]
        yield from rows_of(
            f"{name}/{segment}",
            (_candidate(name, s, outputs[s][segment - 1]["hyp"], scored[s]) for s in outputs),
            group=f"{name}/{source['seg_id'].partition('::')[0]}",
            source=_unquoted(source["src"]).strip(),
        )


def _news_2021(pair: str) -> Iterator[Row]:
    name, scores = f"wmt21-{pair}", _mqm_scores("newstest2021", pair)

    def lines(folder: str, kind: str, language: str) -> list[str]:
        return WMT21.lines(f"txt/{folder}/newstest2021.{pair}.{kind}.{language}")

    sources = lines("sources", "src", pair[:2])
    references = lines("references", "ref.A", pair[3:])
    outputs = {
        system: lines("system-outputs", f"hyp.{WMT21_FILE_NAMES.get(system, system)}", pair[3:])
        for system in _machines(scores)
        if not system.startswith("metricsystem")  # their texts are not in that repository
    }
    for segment, scored in scores.items():
        # Whole articles were rated, so an unbroken run of rated segments splits none.
        if segment - 1 not in scores:
            group = f"{name}/run-{segment}"
        yield from rows_of(
            f"{name}/{segment}",
            (_candidate(name, s, outputs[s][segment - 1], scored[s]) for s in outputs),
            group=group,
            source=sources[segment - 1].strip(),
            reference=references[segment - 1].strip(),
        )


def _talks(pair: str) -> Iterator[Row]:
    name, scores, texts = f"ted21-{pair}", _mqm_scores("ted", pair), _talk_texts(pair)
    systems = _machines(scores)
    for segment, scored in scores.items():
        human = texts[segment, TED_REFERENCES[pair]]
        talk = human["doc"] if pair == "en-de" else SAME_TALKS[human["doc"]]
        yield from rows_of(
            f"{name}/{segment}",
            (_candidate(name, s, texts[segment, s]["target"], scored[s]) for s in systems),
            group=f"ted21/en-de-{talk}",
            source=human["source"],
            reference=human["target"],
        )


def _general_2023(pair: str) -> Iterator[Row]:
    name, scores = f"wmt23-{pair}", defaultdict(dict)
    for segment, system, score in _in_blocks(f"{pair}.mqm.seg.score"):
        scores[segment][system] = float(score)
    ratings = defaultdict(list)
    for rater in range(1, WMT23_RATERS.get(pair, 0) + 1):
        for segment, system, rating in _in_blocks(f"{pair}.mqm.rater{rater}.seg.rating"):
            penalty = sum(error["score"] for error in json.loads(rating)["errors"])
            ratings[segment, system].append(_clipped(-penalty))
    sources = WMT23.lines(f"{WMT23_FOLDER}/sources/{pair}.txt")
    documents = WMT23.lines(f"{WMT23_FOLDER}/documents/{pair}.docs")
    references = WMT23.lines(f"{WMT23_FOLDER}/references/{pair}.{WMT23_REFERENCES[pair]}.txt")
    outputs = {
        system: WMT23.lines(f"{WMT23_FOLDER}/system-outputs/{pair}/{system}.txt")
        for system in _machines(scores)
    }
    for segment, scored in sorted(scores.items()):
        candidates = [
            _candidate(name, system, texts[segment - 1], scored[system])
            | (_mean_of(own) if len(own := ratings[segment, system]) > 1 else {})
            for system, texts in outputs.items()
        ]
        yield from rows_of(
            f"{name}/{segment}",
            candidates,
            group=f"{name}/{documents[segment - 1].split()[1]}",
            source=sources[segment - 1].strip(),
            reference=references[segment - 1].strip(),
        )


def _mean_of(ratings: list[float]) -> Row:
    return {"score": round(fmean(ratings), 4), "ratings": sorted(ratings)}


def _in_blocks(file: str) -> Iterator[tuple[int, str, str]]:
    """Segment, system and value, from a file in which each system has a line for every segment."""
    segments: dict[str, int] = defaultdict(int)
    for line in WMT23.lines(f"{WMT23_FOLDER}/human-scores/{file}"):
        system, value = line.split("\t")
        segments[system] += 1
        if value != "None":
            yield segments[system], system, value


def _mqm_lines(test_set: str, pair: str, ending: str) -> list[str]:
    pair = pair.replace("-", "")
    return MQM.lines(f"{test_set}/{pair}/mqm_{test_set}_{pair}.{ending}")


def _mqm_scores(test_set: str, pair: str) -> Scores:
    scores: Scores = defaultdict(dict)
    for line in _mqm_lines(test_set, pair, "avg_seg_scores.tsv")[1:]:
        system, score, segment = line.split()
        if score != "None":
            scores[int(segment)][system] = _clipped(float(score))
    return dict(sorted(scores.items()))


def _talk_texts(pair: str) -> dict[tuple[int, str], Row]:
    """By segment and system. The file has a row for each error, which it marks in the texts."""
    rows = csv.DictReader(_mqm_lines("ted", pair, "tsv"), delimiter="\t", quoting=csv.QUOTE_NONE)
    return {
        (int(row["seg_id"]), row["system"]): row
        | {key: re.sub("</?v>", "", row[key]).strip() for key in ("source", "target")}
        for row in rows
    }


def _unquoted(text: str) -> str:
    """Undo the quoting of a CSV cell, which the sources of 2020 have kept."""
    is_quoted = re.fullmatch('"(?:[^"]|"")*""(?:[^"]|"")*"', text)
    return text[1:-1].replace('""', '"') if is_quoted else text


def _machines(scores: Scores) -> list[str]:
    return [system for system in next(iter(scores.values())) if not HUMAN.match(system)]


def _candidate(name: str, system: str, text: str, score: float) -> Row:
    return {"system": f"{name}/{system}", "text": text.strip(), "score": _clipped(score)}


def _clipped(score: float) -> float:
    return round(max(score, WORST), 4) + 0.0  # which turns -0.0 into 0.0
