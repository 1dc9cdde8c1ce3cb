import json
from pathlib import Path

import numpy as np


def prepare():
    """The live system is `large`, and explores in half of the requests. `small` is as good."""
    generator = np.random.default_rng(0)
    prices, liked = {"large": 10, "medium": 3, "small": 1}, [0.8, 0.7, 0.8]
    candidates = [{"system": system, "price": price} for system, price in prices.items()]
    shown = generator.integers(3, size=4000) * (generator.random(4000) < 0.5)
    records = (
        {"id": number, "candidates": candidates, "live": 0, "chosen": at}
        | {"propensity": 1 / 6 + (at == 0) / 2, "reward": int(generator.random() < liked[at])}
        for number, at in enumerate(shown.tolist())
    )
    Path("requests.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in records))
    Path("new.json").write_text(json.dumps({"text.system:small": 1}))
