import numpy as np

from skcfl import read_weights
from skcfl.evaluation import Sampler


def check(page):
    router = Sampler(read_weights("router.json"), epsilon=0)
    called = [record["model"] for record in router.serve(page.prompts[4000:])]
    liked = page.liked[4000:]
    earned = liked[np.arange(len(called)), list(map(page.models.index, called))].mean()
    assert earned > liked.mean(axis=0).max()
    assert np.mean([page.dollars[model] for model in called]) <= 0.001
