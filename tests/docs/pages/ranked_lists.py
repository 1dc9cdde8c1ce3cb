import json
from pathlib import Path

import numpy as np
import pytest

from skcfl import evaluate, read_log


def check(page):
    records = [json.loads(line) for line in Path("top.jsonl").read_text("utf-8").splitlines()]
    pages = np.array([[each["chosen"] for each in record["top"]] for record in records])
    in_python = page.policy.rank(page.lists, top=5)
    assert pages.tolist() == [[each["chosen"] for each in top] for top in in_python]
    assert records[0]["top"][0]["candidate_id"] == f"d400-{pages[0, 0]}"

    looks = 1 / np.arange(1, 6)
    assert page.policy.looks_ == pytest.approx(looks, abs=0.1)
    live = np.argsort(-page.features[400:, :, 0], kind="stable")[:, :5]
    new, old = (np.take_along_axis(page.liking[400:], each, 1) @ looks for each in (pages, live))
    gain = evaluate(page.policy, read_log("served.jsonl")).difference
    assert 0 < gain.low < np.mean(new - old) < gain.high
