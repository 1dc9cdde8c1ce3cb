"""Each set's files, credit and terms."""

import gzip
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from benchmarks.data import answers, rated, sources, speech, translations
from benchmarks.data.layout import Row, packed
from benchmarks.data.sources import Repository

Files = dict[str, Callable[[], bytes]]  # by their path in the folder, what makes their content
UNSTATED = "none stated"


@dataclass(frozen=True)
class DataSet:
    files: Files
    credit: str
    terms: dict[Repository, str]


def _lists(name: str, rows: Callable[[], Iterable[Row]]) -> Files:
    return {f"{name}.jsonl.xz": lambda: packed(rows())}


def _moses_run() -> Files:
    names = [
        f"run{number}.{kind}" for number in range(1, 8) for kind in ("best100.out.gz", "dense")
    ]
    names += ["run1.init.opt", "run1.moses.ini", "run1.weights.txt", "run7.weights.txt"]
    paths = {name: f"working/mert-work/{name}" for name in names}
    paths["ref.sw"] = "corpus/data-test.true.sw"
    return {
        f"moses-en-sw/{name}": partial(sources.MOSES_RUN.read, path) for name, path in paths.items()
    }


def _clicks(path: str) -> bytes:
    return gzip.compress(sources.OPEN_BANDIT.read(path), mtime=0)


SETS = {
    "qa-answers": DataSet(
        _lists("rated/qa-answers", rated.qa_answers),
        "Judged by the annotators of Wang et al. (2023).",
        {sources.QA_EVAL: "Apache-2.0"},
    ),
    "headlines": DataSet(
        _lists("rated/headlines", rated.headlines),
        "Clicked by Upworthy's readers. The Upworthy Research Archive, Matias et al. (2021).",
        {sources.UPWORTHY: "CC BY 4.0"},
    ),
    "long-answers": DataSet(
        _lists("rated/long-answers", rated.long_answers),
        "Compared by the crowd workers of Wu et al. (2023).",
        {sources.FINE_GRAINED: "Apache-2.0"},
    ),
    "search-results": DataSet(
        _lists("rated/search-results", rated.search_results),
        "Graded by the assessors of TREC 2008. LETOR 4.0 MQ2008.",
        {sources.LETOR: UNSTATED},
    ),
    "translations": DataSet(
        _lists("rated/translations", translations.translations),
        "Scored by professional translators. Freitag et al. (2021), WMT 2021 and 2023.",
        {
            sources.MQM: "Apache-2.0",
            sources.WMT20: UNSTATED,
            sources.WMT21: UNSTATED,
            sources.WMT23: "GPL-3.0",
        },
    ),
    "maths": DataSet(
        _lists("answers/maths", answers.maths),
        "Scored by the answer key. GSM8K's example solutions, Cobbe et al. (2021).",
        {sources.GSM8K: "MIT"},
    ),
    "instructions": DataSet(
        _lists("answers/instructions", answers.instructions),
        "Model-labelled by GPT-4 Turbo. AlpacaEval.",
        {sources.ALPACA_EVAL: "CC BY-NC 4.0 (not for commercial use)"},
    ),
    "routes": DataSet(
        _lists("answers/routes", answers.routes),
        "Scored by answer keys and unit tests. Chen et al. (2024).",
        {sources.ROUTER_DC: UNSTATED},
    ),
    "priced": DataSet(
        _lists("answers/priced", answers.priced),
        "Scored by exact match; code is model-labelled by GPT-4. RouterBench, Hu et al. (2024).",
        {sources.ROUTER_DC: UNSTATED},
    ),
    "mqm-ted-en-de": DataSet(
        {
            "mqm-ted-en-de/en-de.tsv.gz": translations.talks_table,
            "mqm-ted-en-de/LICENSE": partial(sources.MQM.read, "LICENSE"),
        },
        "Scored by professional translators. Freitag et al. (2021).",
        {sources.MQM: "Apache-2.0"},
    ),
    "moses-en-sw": DataSet(
        _moses_run(),
        "A Moses tuning run by domieyegon.",
        {sources.MOSES_RUN: UNSTATED},
    ),
    "asr-librispeech": DataSet(
        {
            "asr-librispeech/dev_other.nbest.gz": speech.lists,
            "asr-librispeech/dev_other.ref": speech.references,
        },
        "ESPnet's lists for LibriSpeech, published by waynewu6250.",
        {sources.ESPNET: UNSTATED},
    ),
    "open-bandit": DataSet(
        {
            "open-bandit/bts_men.csv.gz": partial(_clicks, "obd/bts/men/men.csv"),
            "open-bandit/bts_men_item_context.csv.gz": partial(
                _clicks, "obd/bts/men/item_context.csv"
            ),
            "open-bandit/random_men.csv.gz": partial(_clicks, "obd/random/men/men.csv"),
            "open-bandit/LICENSE": partial(sources.OPEN_BANDIT.read, "LICENSE"),
        },
        "Clicked by ZOZO's customers. Saito et al. (2020).",
        {sources.OPEN_BANDIT: "Apache-2.0"},
    ),
}

NOT_OFFERED = {
    "captions-en-de": "Its lists were decoded by t5-small for skcfl, and are published nowhere.",
    "parallel-en-de": "It is a sample of news and captions that is only used with captions-en-de.",
    "golden": "It holds what other programs printed for made-up input. Only tests read it.",
    "dialects": "It holds samples cut from other tools' files. Only tests read it.",
    "hypergraphs": "It holds forests from cdec's tests. Only tests read it.",
}
