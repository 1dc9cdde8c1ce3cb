import os
import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

from skcfl import MERTLineSearch, MIRATuner, NBest, PROTuner, with_references
from skcfl.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets."""
    folder = os.environ.get("SKCFL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SKCFL_DATA does not name a folder of real data")
    for name in ("captions-en-de", "dialects", "golden"):
        if not Path(folder, name).is_dir():
            pytest.skip(f"SKCFL_DATA lacks {name}, which benchmarks.data cannot fetch")
    return Path(folder).resolve()


@pytest.fixture
def skcfl_command():
    """Run the command line in this process. The result has exit_code, stdout and stderr."""

    def run(*arguments, stdin=None):
        return CliRunner().invoke(main, [*map(str, arguments)], stdin, catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def task():
    """A small synthetic translation task."""
    from skcfl.datasets import make_translation_task

    return make_translation_task(1500, 200, 300, random_state=0)


@pytest.fixture(scope="session")
def task_log(task):
    """Simulated ratings of what the task's logger ranked first."""
    from skcfl.datasets import simulate_log

    return simulate_log(task.train, random_state=0)


@pytest.fixture(params=[MERTLineSearch, PROTuner, MIRATuner])
def tuner(request):
    return request.param


@pytest.fixture
def spoken():
    """Makes lists with references, in which the second feature hints at the errors."""

    def make(metric="bleu"):
        random = np.random.default_rng(1)
        words = random.choice([f"w{number}" for number in range(30)], (60, 1, 9))
        wrong = random.random((60, 8, 9)) < 0.25
        texts = [[" ".join(row) for row in rows] for rows in np.where(wrong, "uh", words)]
        features = random.normal(size=(60, 8, 2))
        features[..., 1] -= wrong.sum(axis=2)
        lists = NBest(features, texts=texts, feature_names=["noise", "lm"])
        return with_references(lists, [" ".join(row[0]) for row in words], metric)

    return make


@pytest.fixture
def noted(caplog):
    """Like ``pytest.warns``, for a line in the account of the run."""

    @contextmanager
    def noted(pattern):
        caplog.clear()
        with caplog.at_level("INFO", "skcfl"):
            yield
        assert re.search(pattern, caplog.text)

    return noted
