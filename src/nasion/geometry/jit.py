"""The one way in which kernels are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Every fast-math licence but "no NaN" and "no infinity", which mark holes in depth frames.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


class _CompileNotice(event.Listener):
    """Explains the wait, once, when a kernel is not in the cache."""

    given = False

    def on_start(self, event: event.Event) -> None:
        if not self.given and event.data["dispatcher"].py_func.__module__.startswith("nasion."):
            self.given = True
            logging.getLogger("nasion").warning(
                "Compiling for this machine. It takes up to a minute, the first time only."
            )

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk, and release the GIL while running.

    The cache lies beside the source or, in a read-only install, in the user's cache folder.
    """
    options: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither folder can be written, so each process compiles.
        return cast(Function, numba.njit(**options)(function))
