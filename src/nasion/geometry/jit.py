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
    how_often = "the first time only"

    def on_start(self, event: event.Event) -> None:
        module = event.data["dispatcher"].py_func.__module__ or ""  # Generated code has none.
        if not self.given and module.startswith("nasion."):
            self.given = True
            logging.getLogger("nasion").warning(
                f"Compiling for this machine. It takes up to a minute, {self.how_often}."
            )

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def kernel(function: Function, *, boundscheck: bool = False) -> Function:
    """Compile on first call, cache on disk, and release the GIL while running.

    The cache lies beside the source or, in a read-only install, in the user's cache folder.
    """
    options: Any = {"fastmath": _FAST_MATH, "error_model": "numpy", "boundscheck": boundscheck}
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
    except RuntimeError:  # Neither folder can be written.
        _CompileNotice.how_often = "each time, until NUMBA_CACHE_DIR names a folder you can write"
        return cast(Function, numba.njit(nogil=True, **options)(function))


def checked_kernel(function: Function) -> Function:
    """A `kernel` for a file's bytes, in which an index out of bounds raises IndexError."""
    return kernel(function, boundscheck=True)
