"""Run one job over many inputs on all cores."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from copy import copy
from functools import partial
from typing import Any, TypeVar

from nasion.errors import NasionError

Item = TypeVar("Item")
Result = TypeVar("Result")

_FORKED_FROM = 32  # Items. Fewer do not repay starting the processes.
_MOST_AT_ONCE = 8  # Items sent to a process. Each sending interrupts the work on some core.
_inherited_job: Callable[[Any], Any]


def core_count() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_in_order(
    job: Callable[[Item], Result], items: Iterable[Item], *, workers: int | None = None
) -> Iterator[Result]:
    """Yield job(item) for each item, in order, with only a few results held at a time.

    It runs on threads, since the kernels, the decoders and ONNX Runtime release the GIL.
    """
    workers = workers or core_count()
    return _in_order(ThreadPoolExecutor(workers), job, items, workers)


def try_each(
    job: Callable[[Item], Result], items: Iterable[Item], *, workers: int | None = None
) -> Iterator[Result | NasionError]:
    """Like `map_in_order`, but a bad input yields its error and the rest go on."""
    return map_in_order(partial(_attempt, job), items, workers=workers)


def try_each_forked(
    job: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result | NasionError]:
    """`try_each` for a command's long batch, in copies of the process where forking is safe.

    Threads lose a sixth of their time to handing over the GIL, and more with more cores. The job
    must use no database, and the items and results must pickle.
    """
    workers = min(core_count(), 2 * len(items) // _FORKED_FROM)
    if sys.platform != "linux" or workers < 2:
        yield from try_each(job, items)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from threadpoolctl import threadpool_limits

    yield _attempt(job, items[0])  # The copies then start with the kernels loaded.
    pool = ProcessPoolExecutor(workers, get_context("fork"), _start_copy, (job,))
    size = min(max(len(items) // (_FORKED_FROM * workers), 1), _MOST_AT_ONCE)
    lots = (items[start : start + size] for start in range(1, len(items), size))
    with threadpool_limits(1, "blas"):  # Its idle threads spin, on cores that have other work.
        for results in _in_order(pool, _attempt_inherited, lots, workers):
            yield from results


def _in_order(
    pool: Executor, job: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    with pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(job, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _attempt(job: Callable[[Item], Result], item: Item) -> Result | NasionError:
    try:
        return job(item)
    except NasionError as error:
        # A fresh error, since the traceback would keep the whole scan alive.
        return copy(error)


def _start_copy(job: Callable[[Any], Any]) -> None:
    """Leave Ctrl-C to the command, and end with it even if it is killed."""
    from multiprocessing import parent_process

    def follow_parent() -> None:
        parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    global _inherited_job
    _inherited_job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


def _attempt_inherited(items: Sequence[Any]) -> list[Any]:
    return [_attempt(_inherited_job, item) for item in items]
