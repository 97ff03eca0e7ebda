"""Run one job over many inputs on all cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from nasion.errors import NasionError

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_in_order(
    job: Callable[[Item], Result], items: Iterable[Item], *, workers: int | None = None
) -> Iterator[Result]:
    """Yield job(item) for each item, in order, with only a few results held at a time.

    Threads suffice because the kernels, the decoders and ONNX Runtime release the GIL.
    """
    workers = workers or core_count()
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(job, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def try_each(
    job: Callable[[Item], Result], items: Iterable[Item], *, workers: int | None = None
) -> Iterator[Result | NasionError]:
    """Like `map_in_order`, but a bad input yields its error and the rest go on."""

    def attempt(item: Item) -> Result | NasionError:
        try:
            return job(item)
        except NasionError as error:
            # A fresh error, since the traceback would keep the whole scan alive.
            return type(error)(*error.args)

    return map_in_order(attempt, items, workers=workers)
