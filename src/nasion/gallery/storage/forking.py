"""Let a process fork while it has galleries open.

A fork waits until no thread is inside a transaction, so the child inherits no lock, neither ours
nor SQLite's. Each gallery in the child then drops what belongs to the parent.
"""

import os
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

Owner = TypeVar("Owner")

_resets: WeakKeyDictionary[Any, Callable[[Any], None]] = WeakKeyDictionary()


def reset_in_child(owner: Owner, reset: Callable[[Owner], None]) -> None:
    """Call `reset(owner)` now, and again in every forked child for as long as the owner lives."""
    reset(owner)
    _resets[owner] = reset


class _ForkGuard:
    """Any number of threads may be inside, each any number of times. A fork waits for them."""

    def __init__(self) -> None:
        self._start()

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            while self._forks and not self._inside[thread]:
                self._changed.wait()
            self._inside[thread] += 1

    def __exit__(self, *error: object) -> None:
        thread = threading.get_ident()
        with self._changed:
            self._inside[thread] -= 1
            if not self._inside[thread]:
                del self._inside[thread]
            if self._forks:
                self._changed.notify_all()

    def before_fork(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: self._inside.keys() <= {threading.get_ident()})

    def in_parent(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()

    def in_child(self) -> None:
        self._start()
        for owner, reset in list(_resets.items()):
            reset(owner)

    def _start(self) -> None:
        self._changed, self._forks = threading.Condition(), 0
        self._inside: Counter[int] = Counter()


no_fork = _ForkGuard()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=no_fork.before_fork,
        after_in_parent=no_fork.in_parent,
        after_in_child=no_fork.in_child,
    )
