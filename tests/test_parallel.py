"""Batches on several processes. Each runs in its own Python, which is safe to fork and to kill."""

import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")

START = """
import os, time
from nasion import NoFaceError, parallel
parallel.core_count = lambda: 2
"""


def test_a_forked_batch_keeps_its_order_and_its_errors():
    code = """
def job(n):
    if n % 7 == 3:
        raise NoFaceError(str(n))
    return n * n, os.getpid()

results = list(parallel.try_each_forked(job, range(100)))
assert [str(r) for r in results if type(r) is NoFaceError] == [*map(str, range(3, 100, 7))]
squares, processes = zip(*(r for r in results if type(r) is tuple))
assert list(squares) == [n * n for n in range(100) if n % 7 != 3]
assert os.getpid() not in processes[1:]
"""
    subprocess.run([sys.executable, "-c", START + code], check=True, timeout=60)


def test_no_copy_outlives_a_killed_command():
    code = """
for n, _ in enumerate(parallel.try_each_forked(lambda _: time.sleep(0.01), range(10_000))):
    if n == 5:
        os.kill(os.getpid(), 9)
"""
    # A copy that lived on would hold the output open, and this would time out.
    done = subprocess.run([sys.executable, "-c", START + code], capture_output=True, timeout=60)
    assert done.returncode == -signal.SIGKILL
