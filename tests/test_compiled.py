import os
import pickle
import subprocess
import sys

from skcfl.tuners.mira import hope_fear_steps

KERNELS = """
import sys
from skcfl.compiled import kernel

@kernel(inline="always")
def twice(x):
    return 2 * x

@kernel
def plus_one(x):
    return x + 1

@kernel(fastmath=True)
def both(x):
    return plus_one(twice(x))

assert "numba" not in sys.modules
print(both(3), sum(both._compiled.stats.cache_hits.values()))
"""


def run(folder, **variables):
    (folder / "kernels.py").write_text(KERNELS)
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, str(folder / "kernels.py")]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stderr == ""
    return result.stdout.split()


def test_kernels_call_one_another_and_are_cached(tmp_path):
    assert [run(tmp_path), run(tmp_path)] == [["7", "0"], ["7", "1"]]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    # A file in the place of a folder stops root too, which permissions would not.
    blocked = tmp_path / "__pycache__"
    blocked.touch()
    assert run(tmp_path, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == ["7", "0"]


def test_a_kernel_travels_to_a_worker_by_name():
    assert pickle.loads(pickle.dumps(hope_fear_steps)) is hope_fear_steps
