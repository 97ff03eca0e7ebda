"""What a job costs, and its row in a table."""

import ctypes
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

CORES = sorted(os.sched_getaffinity(0))[:2]
HEADER = (
    "Job",
    "Time",
    "Peak memory",
    "Beside",
    "Its time",
    "Its time over ours",
    "At 10× the size",
)

# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import os, subprocess, sys, time
os.sched_setaffinity(0, map(int, sys.argv[1].split()))
start = time.perf_counter()
child = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1000, os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    """Seconds; the process's peak memory; and how much of that the job added."""

    seconds: float
    peak_mb: float
    added_mb: float


def memory_mb(field: str, pid: int | str = "self") -> float:
    """A process's present (VmRSS) or peak (VmHWM) memory."""
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def cost(job: Callable[..., object], inputs: Sequence = (), *, warm: bool = True) -> Cost:
    """The median over the inputs, or over about a second of repeats if the job takes none.

    Free memory goes back to the system before each repeat. Otherwise a small job would reuse its
    own pages, which a large one cannot.
    """
    calls = [(item,) for item in inputs] or [()] * 25
    if warm:
        job(*calls[0])
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before_mb, times = memory_mb("VmRSS"), []
    for arguments in calls:
        if not inputs:
            ctypes.CDLL(None).malloc_trim(0)
        start = time.perf_counter()
        job(*arguments)
        times.append(time.perf_counter() - start)
        if not inputs and (not warm or (sum(times) > 1 and len(times) >= 3)):
            break
    peak_mb = memory_mb("VmHWM")
    return Cost(statistics.median(times), peak_mb, peak_mb - before_mb)


def command(*words: object, cores: Iterable[int] = CORES, worst: int = 0) -> Cost:
    """One run of Python with these arguments; a status above `worst` is an error."""
    launch = [sys.executable, "-c", _LAUNCHER, " ".join(map(str, cores)), sys.executable]
    done = subprocess.run([*launch, *map(str, words)], capture_output=True, text=True)
    seconds, peak_mb, status = map(float, done.stdout.split())
    if not 0 <= status <= worst or "Traceback" in done.stderr:
        raise RuntimeError(done.stderr)
    return Cost(seconds, peak_mb, peak_mb)


def in_turn(*measurements: Callable[[], Cost], rounds: int) -> list[Cost]:
    """The median of each, taken in turn so that all of them meet the same machine."""
    costs = [[measure() for measure in measurements] for _ in range(rounds)]
    return [
        Cost(*map(statistics.median, zip(*own, strict=True))) for own in zip(*costs, strict=True)
    ]


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{1000 * seconds:.{0 if seconds >= 0.1 else 1 if seconds >= 1e-3 else 2}f} ms"


def row(
    job: str, ours: Cost, beside: str = "", theirs: Cost | None = None, large: Cost | None = None
) -> list[str]:
    """A table's cells. `large` is the same job at ten times the size."""
    cells = [job, duration(ours.seconds), f"{ours.peak_mb:,.0f} MB", beside, "", "", ""]
    if theirs:
        ratio = theirs.seconds / ours.seconds
        cells[4:6] = duration(theirs.seconds), f"{ratio:.{0 if ratio >= 10 else 2}f}"
    if large:
        # Under a few megabytes, what a job adds is lost among the allocator's own moves.
        memory = large.added_mb / max(ours.added_mb, 4)
        cells[6] = f"{large.seconds / ours.seconds:.1f}× time, {memory:.1f}× memory"
    return cells
