"""The one way in which kernels are compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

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


class _Cache(FunctionCache):
    """Loads machine code without first setting up the compiler, which takes a third of a second."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk, and release the GIL while running.

    The cache lies beside the source or, in a read-only install, in the user's cache folder.
    """
    compiled: Any = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # Neither folder can be written.
        _CompileNotice.how_often = "each time, until NUMBA_CACHE_DIR names a folder you can write"
    return cast(Function, compiled)
