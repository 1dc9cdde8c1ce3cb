import json
import sys
from pathlib import Path

from skcfl import read_nbest, read_weights, write_weights

# Stands in for all three decoders: it sorts stored lists by the weights that it is given.
DECODER = """
import json, sys
words = sys.argv[1:]
after = lambda flag: words[words.index(flag) + 1 :] if flag in words else []
if values := after("--weights"):
    weights = {f"F{at}": float(value) for at, value in enumerate(values)}
else:
    lines = open((after("-w") + after("-config"))[0]).read().replace("=", " ").splitlines()
    weights = {line.split()[0]: float(line.split()[1]) for line in lines if " " in line}
sources = open(after("-input-file")[0]) if "-input-file" in words else sys.stdin
output = open(after("-n-best-list")[0], "w") if "-n-best-list" in words else sys.stdout
stored = json.load(open("stored.json"))
for number, source in enumerate(sources):
    total = lambda candidate: sum(w * x for w, x in zip(weights.values(), candidate[1]))
    for text, row in sorted(stored[source.strip()], key=total, reverse=True):
        features = " ".join(f"{name}= {x}" for name, x in zip(weights, row))
        print(number, text, features, sep=" ||| ", file=output)
output.flush()
"""
EXPECTED_WARNINGS = "No round beat"  # the log is cut short to save time


def prepare():
    stored = {}
    for name, size in (("train", 200), ("dev", 40)):
        lists = read_nbest(f"{name}.nbest", sources=f"{name}.src")[:size]
        for source, texts, rows in zip(lists.sources, lists.texts, lists, strict=True):
            stored[source] = list(zip(texts, rows.tolist(), strict=True))
    for name, size in (("dev.src", 40), ("dev.ref", 40), ("feedback.csv", 201)):
        lines = Path(name).read_text("utf-8").splitlines(keepends=True)
        Path(name).write_text("".join(lines[:size]), "utf-8")
    Path("stored.json").write_text(json.dumps(stored))
    write_weights(read_weights("start.json"), "moses.ini")
    Path("bin").mkdir()
    for name in ("cdec", "moses", "marian-decoder"):
        Path("bin", name).write_text(f"#!{sys.executable} -SXutf8\n{DECODER}")
        Path("bin", name).chmod(0o755)


def check(page):
    assert page.result.score > page.result.rounds[0].score + 1
    for name in ("tuned.json", "tuned.ini", "learned.json"):
        assert read_weights(name).keys() == page.start.keys()
    assert read_weights("tuned.ini") != page.start
    assert list(read_weights("mix.json")) == ["F0", "F1"]
