"""python -m benchmarks.data, on made-up files from a loopback server."""

import csv
import gzip
import json
import lzma
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO, StringIO
from itertools import groupby
from urllib import request
from urllib.parse import unquote

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from benchmarks.common import ROOT
from benchmarks.data import answers, layout, rated, sources, speech, translations
from benchmarks.data.__main__ import main
from benchmarks.data.catalogue import NOT_OFFERED, SETS
from benchmarks.rated_sets import read_rated
from skcfl import read_nbest

HTTPS_ONLY = sources.OPENER


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if (content := self.server.files.get(unquote(self.path))) is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.missing_bytes))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.asked, self.missing_bytes = {}, [], 0

    def put(self, source, path, content):
        """Lists and dicts are served as JSON."""
        if isinstance(content, list | dict):
            content = json.dumps(content)
        content = content.encode() if isinstance(content, str) else content
        self.files[f"/{source.name}/{source.commit}/{path}"] = content


@pytest.fixture(autouse=True)
def server(monkeypatch):
    with Server() as server:
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setattr(sources, "HOST", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(sources, "OPENER", request.build_opener())
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def fetch(folder, *names):
    return CliRunner().invoke(main, [str(folder), *names])


def fetched_lists(folder, name):
    result = fetch(folder, name)
    assert result.exit_code == 0, result.output
    (file,) = SETS[name].files
    rows = map(json.loads, lzma.decompress((folder / file).read_bytes()).splitlines())
    return {list_id: list(each) for list_id, each in groupby(rows, lambda row: row["id"])}


def by(key, rows, value="score"):
    return {row[key]: row[value] for row in rows}


def lines(items):
    return "".join(f"{item}\n" for item in items)


def everything_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


def put_maths(server, n_problems=1):
    problem = {"question": "Two and two?"} | {
        system: {"solution": f"A: {answer}", "is_correct": answer == 4}
        for answer, system in enumerate(answers.MATHS_SYSTEMS, 1)
    }
    path = "grade_school_math/data/example_model_solutions.jsonl"
    server.put(sources.GSM8K, path, lines([json.dumps(problem)] * n_problems))


def test_a_set_comes_with_its_terms_and_the_benchmarks_read_it(server, tmp_path):
    put_maths(server, 40)
    result = fetch(tmp_path / "new" / "data", "maths")
    assert result.exit_code == 0
    assert "Cobbe et al." in result.output
    assert "openai/grade-school-math at 3101c7d. Terms: MIT" in result.output
    data = read_rated(tmp_path / "new" / "data", "maths")
    right = data.scores.reshape(40, 4).argmax(axis=1)
    assert {texts[at] for texts, at in zip(data.lists.texts, right, strict=True)} == {"A: 4"}
    assert set(right) == {0, 1, 2, 3}


def test_the_order_of_a_list_is_that_of_the_published_tables():
    assert layout.shuffled("nq-0", range(5)) == [0, 3, 1, 4, 2]


@pytest.mark.parametrize("fault", ["missing", "cut off", "malformed", "disk full"])
def test_a_failure_leaves_no_file_and_a_second_run_mends_it(server, tmp_path, monkeypatch, fault):
    def fail(_):
        raise OSError("No space left on device")

    put_maths(server)
    with monkeypatch.context() as patch:
        if fault == "missing":
            patch.setattr(server, "files", {})
        elif fault == "cut off":
            patch.setattr(server, "missing_bytes", 100)
        elif fault == "malformed":
            patch.setattr(server, "files", {k: v + b"{}\n" for k, v in server.files.items()})
        else:
            patch.setattr(layout.os, "fsync", fail)
        assert fetch(tmp_path, "maths").exit_code == 1
    assert everything_in(tmp_path) == ["answers"]
    assert fetch(tmp_path, "maths").exit_code == 0
    assert everything_in(tmp_path) == ["answers", "answers/maths.jsonl.xz"]


def test_an_existing_file_is_kept_and_not_fetched(server, tmp_path):
    put_maths(server)
    (path := tmp_path / "answers/maths.jsonl.xz").parent.mkdir()
    path.write_text("mine")
    assert f"Kept {path}" in fetch(tmp_path, "maths").output
    assert not server.asked
    with pytest.raises(FileExistsError):
        layout.save(b"new", path)
    assert path.read_text() == "mine"


def test_all_sets_are_tried_and_what_is_lacking_is_named(server, tmp_path):
    put_maths(server)
    result = fetch(tmp_path)
    assert result.exit_code == 1
    assert (tmp_path / "answers/maths.jsonl.xz").exists()
    assert "EVOUNA/NQ.json: HTTP Error 404" in result.stderr
    assert f"Not complete: {', '.join(name for name in SETS if name != 'maths')}." in result.stderr
    assert "captions-en-de. Its lists were decoded" in result.stdout


@pytest.mark.parametrize(
    ("name", "message"), [("math", "The sets: qa-answers"), ("captions-en-de", "t5-small")]
)
def test_a_wrong_name_is_refused_before_any_download(server, tmp_path, name, message):
    result = fetch(tmp_path, "maths", name)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not server.asked


def test_plain_http_is_refused(server, tmp_path, monkeypatch):
    put_maths(server)
    monkeypatch.setattr(sources, "OPENER", HTTPS_ONLY)
    assert "unknown url type: http" in fetch(tmp_path, "maths").stderr
    assert not server.asked


def test_the_manual_has_every_set_with_its_sources():
    page = (ROOT / "docs/data.md").read_text("utf-8")
    for name in NOT_OFFERED:
        assert f"`{name}`" in page
    for name, data in SETS.items():
        row = next(line for line in page.splitlines() if line.startswith(f"| `{name}` "))
        for source, terms in data.terms.items():
            assert f"https://github.com/{source.name}/tree/{source.commit[:7]}): {terms}" in row


def test_qa_answers(server, tmp_path):
    question = {"question": "Who?", "golden_answer": "Ann", "improper": False}
    for system in rated.QA_SYSTEMS:
        question |= {f"answer_{system}": f" {system} ", f"judge_{system}": system == "gpt4"}
    flaws = {"improper": True}, {"answer_fid": None}, {"answer_fid": " "}, {"judge_fid": None}
    server.put(sources.QA_EVAL, "EVOUNA/NQ.json", [*(question | flaw for flaw in flaws), question])
    server.put(sources.QA_EVAL, "EVOUNA/TQ.json", [question, question | {"question": "Why?"}])
    lists = fetched_lists(tmp_path, "qa-answers")
    groups = by("id", (rows[0] for rows in lists.values()), "group")
    assert groups == {"nq-4": "nq-4", "tq-0": "nq-4", "tq-1": "tq-1"}
    assert by("text", lists["tq-1"]) == dict.fromkeys(rated.QA_SYSTEMS, 0) | {"gpt4": 1}


def test_long_answers(server, tmp_path):
    question = {"question": "Why?", "gold": "So.", "preference": [1, 1, 0, 2, 1, 1]}
    question |= {f"prediction {number}": text for number, text in enumerate("abcd", 1)}
    server.put(sources.FINE_GRAINED, "tasks/qa_feedback/data/dev_feedback.json", [question])
    rows = fetched_lists(tmp_path, "long-answers")["dev-0"]
    shares = {"a": 2.5 / 3, "b": 1 / 3, "c": 2 / 3, "d": 0.5 / 3}
    assert by("text", rows) == pytest.approx(shares, abs=1e-6)
    of_c = {rows[other]["text"]: share for other, share in by("text", rows, "pairs")["c"]}
    assert of_c == {"a": 0, "b": 1, "d": 1}


def test_headlines(server, tmp_path):
    packages = [
        ("t1", 201420, "cat", "Look", 1, 100),
        ("t1", 201420, "cat", "Look ", 5, 100),
        ("t1", 201420, "cat", "See this", 2, 100),
        ("t1", 201420, "ant", "Under another picture", 9, 100),
        ("t2", 201420, "cat", "See *this*!", 1, 50),
        ("t2", 201420, "cat", "Wow", 1, 50),
        ("t3", 201420, "cat", "Only the picture differs", 1, 50),
        ("t3", 201420, "dog", "Only the picture differs", 1, 50),
        *(("t4", 201330, "cat", text, 1, 50) for text in ("In a doubtful", "week")),
        *(("t5", 201420, None, text, 1, 50) for text in ("Picture", "unknown")),
        *(("t6", 201324, "cat", text, 1, 50) for text in ("Another", "story")),
    ]
    names = "clickability_test_id test_week eyecatcher_id headline clicks impressions"
    pl.DataFrame(packages, names.split(), orient="row").write_parquet(file := BytesIO())
    server.put(sources.UPWORTHY, "data/processed/upworthy_clean.parquet", file.getvalue())
    lists = fetched_lists(tmp_path, "headlines")
    groups = by("id", (rows[0] for rows in lists.values()), "group")
    assert groups == {"t1": "t1", "t2": "t1", "t6": "t6"}
    assert by("text", lists["t1"]) == {"Look": 3, "See this": 2}


def test_search_results(server, tmp_path):
    for query, part in enumerate(("train", "vali", "test")):
        columns = {"group": [query] * 2, "feature": [[0.5, 1], [0.25, 0]], "label": [2, 0]}
        for column, values in columns.items():
            np.save(file := BytesIO(), values)
            server.put(sources.LETOR, f"data/processed/{part}_{column}.npy", file.getvalue())
    lists = fetched_lists(tmp_path, "search-results")
    assert list(lists) == ["0", "1", "2"]
    assert by("score", lists["2"], "features") == {2: [0.5, 1], 0: [0.25, 0]}


def test_instructions_are_matched_by_their_text(server, tmp_path):
    for number, system in enumerate(answers.INSTRUCTION_SYSTEMS):
        verdicts = [
            {
                "instruction": text,
                "dataset": "toy",
                "output_2": f"{text}!",
                "preference": preference,
            }
            for text, preference in (("Sing", 1.25), ("Dance", 2))
        ]
        path = f"results/{system}/weighted_alpaca_eval_gpt4_turbo/annotations.json"
        server.put(sources.ALPACA_EVAL, path, verdicts[:: -1 if number % 2 else 1])
    first, second = fetched_lists(tmp_path, "instructions").values()
    assert len(first) == 12
    assert (by("text", first), by("text", second)) == ({"Sing!": 0.25}, {"Dance!": 1})


def test_routes(server, tmp_path):
    for file in answers.ROUTE_FILES.values():
        prompts = [{"question": "Which?", "scores": {"big": 0.4, "small": 0.0}}]
        server.put(sources.ROUTER_DC, f"datasets/split2_model7/{file}.json", prompts)
    lists = fetched_lists(tmp_path, "routes")
    assert by("system", lists["mmlu-test-0"]) == {"big": 1, "small": 0}
    assert by("system", lists["gsm8k-test-0"]) == {"big": 0.4, "small": 0}


def test_priced(server, tmp_path):
    header = ["sample_id", "prompt", "big", "small"]
    header += [f"{s}|{kind}" for kind in ("model_response", "total_cost") for s in ("small", "big")]
    for file in answers.PRICED_FILES.values():
        for part in ("train", "test"):
            cells = [["Example\n\nQuestion"], 1.0, 0.0, ["No"], ["It's\nso"], 0.001, 0.02]
            unscored = ["unscored", cells[0], "", *cells[2:]]
            csv.writer(text := StringIO()).writerows([header, [f"{file}.{part}", *cells], unscored])
            server.put(
                sources.ROUTER_DC, f"datasets/routerbench_zs/{file}_{part}.csv", text.getvalue()
            )
    lists = fetched_lists(tmp_path, "priced")
    assert len(lists) == 6
    rows = lists["winograde.test"]
    assert {(row["system"], row["text"], row["cost"], row["score"]) for row in rows} == {
        ("big", "It's\nso", 0.02, 1),
        ("small", "No", 0.001, 0),
    }
    assert rows[0]["source"] == "Question"
    assert lists["mbpp.test"][0]["source"] == "Example\n\nQuestion"


def put_mqm(server, test_set, pair, scores):
    """``scores`` has a score for each segment, by system. Gives how the files' names start."""
    stem = "{0}/{1}/mqm_{0}_{1}".format(test_set, pair.replace("-", ""))
    rows = (f"{s}\t{x} {at}" for s, own in scores.items() for at, x in enumerate(own, 1))
    server.put(sources.MQM, f"{stem}.avg_seg_scores.tsv", lines(["system score seg_id", *rows]))
    return stem


def put_talks(server):
    for pair, talk, human in (("en-de", "talk.1", "ref"), ("zh-en", "talk.2", "refB")):
        stem = put_mqm(server, "ted", pair, {"A": [-6, None], "ref-A": [0, None]})
        targets = ("A", '"<v>Bad</v> word'), ("A", '"Bad <v>word</v>'), (human, "Good word")
        rows = [f"{system}\t{talk}\t1\tWord\t{target}" for system, target in targets]
        server.put(
            sources.MQM, f"{stem}.tsv", lines(["system\tdoc\tseg_id\tsource\ttarget", *rows])
        )


def put_news_2020(server, pair):
    put_mqm(server, "newstest2020", pair, {"A.1": [-1, -30], "Human-A.0": [0, 0], "B.2": [-2, -3]})
    name = f"wmt20-{pair}"
    rows = [{"seg_id": "doc::1", "src": '"""Hi,"" I said."'}, {"seg_id": "doc::2", "src": '"Hi"'}]
    path = f"submissions/{name}/source/{name}_src.jsonl"
    server.put(sources.WMT20, path, lines(map(json.dumps, rows)))
    for system in ("A.1", "B.2"):
        path = f"submissions/{name}/generators/{name}_{system}.jsonl"
        server.put(sources.WMT20, path, lines(json.dumps({"hyp": f"{system} {n}"}) for n in (1, 2)))


def put_news_2021(server, pair):
    scores = dict.fromkeys(("Nemo", "metricsystem1", "ref-A"), (-1, -2, None, -4))
    put_mqm(server, "newstest2021", pair, scores)
    for folder, kind in (
        ("sources", f"src.{pair[:2]}"),
        ("references", f"ref.A.{pair[3:]}"),
        ("system-outputs", f"hyp.NVIDIA-NeMo.{pair[3:]}"),
    ):
        texts = lines(f"{kind[:3]}\N{LINE SEPARATOR}{segment}" for segment in range(1, 5))
        server.put(sources.WMT21, f"txt/{folder}/newstest2021.{pair}.{kind}", texts)


def put_general_2023(server, pair, reference):
    files = {
        f"human-scores/{pair}.mqm.seg.score": ["A\tNone", "A\t-7", "refA\tNone", "refA\t0"],
        f"documents/{pair}.docs": ["news\tfirst", "news\tsecond"],
        f"sources/{pair}.txt": ["src 1", "src 2"],
        f"references/{pair}.{reference}.txt": ["ref 1", "ref 2"],
        f"system-outputs/{pair}/A.txt": ["hyp 1", "hyp 2"],
    }
    for rater in range(1, translations.WMT23_RATERS.get(pair, 0) + 1):
        rating = json.dumps({"errors": [{"score": 5}] * rater}) if rater in (1, 6) else None
        files[f"human-scores/{pair}.mqm.rater{rater}.seg.rating"] = ["A\tNone", f"A\t{rating}"]
    for path, content in files.items():
        server.put(sources.WMT23, f"{translations.WMT23_FOLDER}/{path}", lines(content))


def test_translations(server, tmp_path):
    put_talks(server)
    for pair in ("en-de", "zh-en"):
        put_news_2020(server, pair)
        put_news_2021(server, pair)
    for pair, reference in translations.WMT23_REFERENCES.items():
        put_general_2023(server, pair, reference)
    lists = fetched_lists(tmp_path, "translations")
    assert len(lists) == 2 * 2 + 2 * 3 + 2 + 3

    assert by("text", lists["wmt20-zh-en/2"]) == {"A.1 2": -25, "B.2 2": -3}
    assert [lists[f"wmt20-en-de/{n}"][0]["source"] for n in (1, 2)] == ['"Hi," I said.', '"Hi"']

    assert by("text", lists["wmt21-en-de/4"]) == {"hyp\N{LINE SEPARATOR}4": -4}
    first, second, fourth = (lists[f"wmt21-en-de/{n}"][0]["group"] for n in (1, 2, 4))
    assert first == second != fourth

    assert by("text", lists["ted21-zh-en/1"]) == {'"Bad word': -6}
    assert lists["ted21-zh-en/1"][0]["group"] == lists["ted21-en-de/1"][0]["group"]

    assert by("text", lists["wmt23-he-en/2"]) == {"hyp 2": -7}
    (row,) = lists["wmt23-zh-en/2"]
    assert (row["ratings"], row["score"], row["group"]) == ([-25, -5], -15, "wmt23-zh-en/second")


def test_talks(server, tmp_path):
    put_talks(server)
    server.put(sources.MQM, "LICENSE", "Terms")
    assert fetch(tmp_path, "mqm-ted-en-de").exit_code == 0
    data = read_rated(tmp_path, "mqm-ted-en-de")
    assert (list(data.lists.texts[0]), data.scores.tolist()) == (['"Bad word'], [-6])


def test_speech(server, tmp_path):
    utterances = "7-1-0001", "7-1-0002"
    for rank in range(1, speech.LIST_SIZE + 1):
        features = json.dumps({"ctc": f"tensor(-{rank}.5)", "lm": "tensor(-2.)"})
        for kind, value in (
            ("text", f"RANK {rank}"),
            ("scores", features),
            ("score", "tensor(-3.)"),
        ):
            path = f"{speech.FOLDER}/raw_hypotheses/{rank}best_recog/{kind}"
            server.put(sources.ESPNET, path, lines(f"{each} {value}" for each in utterances))
    references = lines(["SECOND\t(7-1-7-1-0002)", "FIRST\t(7-1-7-1-0001)"])
    server.put(sources.ESPNET, f"{speech.FOLDER}/references/ref_wer.trn", references)
    assert fetch(tmp_path, "asr-librispeech").exit_code == 0
    assert (tmp_path / "asr-librispeech/dev_other.ref").read_text() == "FIRST\nSECOND\n"
    path = tmp_path / "asr-librispeech/dev_other.nbest.gz"
    assert read_nbest(path).sizes.tolist() == [30, 30]
    last = gzip.decompress(path.read_bytes()).splitlines()[-1]
    assert last == b"1 ||| RANK 30 ||| ctc= -30.5 lm= -2. ||| -3."


def test_copied_files_come_whole_and_only_the_missing_ones_are_fetched_again(server, tmp_path):
    for path in ("obd/bts/men/men.csv", "obd/bts/men/item_context.csv", "obd/random/men/men.csv"):
        server.put(sources.OPEN_BANDIT, path, path)
    server.put(sources.OPEN_BANDIT, "LICENSE", "Terms")
    for file in SETS["moses-en-sw"].files:
        name = file.partition("/")[2]
        server.put(sources.MOSES_RUN, f"working/mert-work/{name}", name)
    assert fetch(tmp_path, "moses-en-sw", "open-bandit").exit_code == 1
    assert (tmp_path / "moses-en-sw/run7.dense").read_text() == "run7.dense"
    clicks = gzip.decompress((tmp_path / "open-bandit/random_men.csv.gz").read_bytes())
    assert clicks == b"obd/random/men/men.csv"

    server.put(sources.MOSES_RUN, "corpus/data-test.true.sw", "Habari")
    server.asked.clear()
    assert fetch(tmp_path, "moses-en-sw", "open-bandit").exit_code == 0
    assert len(server.asked) == 1
    assert (tmp_path / "moses-en-sw/ref.sw").read_text() == "Habari"
