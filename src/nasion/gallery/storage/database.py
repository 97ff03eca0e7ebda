"""The little that the gallery asks of a database: statements, inside transactions."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, Literal, get_args

from nasion.gallery.errors import StorageError
from nasion.gallery.storage.forking import no_fork, reset_in_child

LOCK_WAIT_S = 60.0

Lane = Literal["read", "long read", "write"]
"""Each has its own connection, so that a search waits for neither an export nor an enrolment."""

_inherited: list["Connection"] = []  # Never closed: that would end the parent's session.


class Connection(ABC):
    """One connection, which opens itself when needed. Its methods raise only StorageError.

    Attributes:
        label: The database's name in messages; it never holds a password.
    """

    label: str
    column_types: ClassVar[Mapping[str, str]]

    @abstractmethod
    def begin(self, lane: Lane, wait_s: float) -> None:
        """Start to read from one snapshot, or to write as the only writer."""

    @abstractmethod
    def run(self, sql: str, *values: object) -> list[Any]:
        """The rows of one statement, in which each ? stands for a value."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def table_names(self) -> list[str]:
        """The tables that stand where a gallery's would."""

    @abstractmethod
    def schema_name(self) -> str:
        """What reaches those tables when temporary ones have their names."""

    def rest(self) -> None:  # noqa: B027
        """Called after each transaction."""

    def check_pages(self) -> None:  # noqa: B027
        """Raise if the database's own structure is unsound."""

    def is_small(self) -> bool:
        """Whether reading all of it takes only a moment."""
        return False

    def damaged(self, detail: object) -> StorageError:
        return StorageError(
            f"{self.label} is damaged or is not a gallery ({detail}). It was left as it is;"
            " check the path, or import a backup into a new gallery."
        )


class Database:
    """A connection for each lane, which threads take in turn. A forked child gets its own.

    Attributes:
        path: The file, if the database is one.
    """

    def __init__(self, label: str, connect: Callable[[], Connection], path: Path | None) -> None:
        self.label, self.path, self._connect = label, path, connect
        self._lanes: dict[Lane, tuple[threading.RLock, Connection]] = {}
        self._closed = False
        reset_in_child(self, Database._start)

    @contextmanager
    def transaction(self, lane: Lane = "read", wait_s: float = LOCK_WAIT_S) -> Iterator[Connection]:
        """All of it happens, or none. One in another lane may begin inside it."""
        turn, connection = self._lanes[lane]
        with no_fork, turn:
            if self._closed:
                raise StorageError(f"The gallery {self.label} is closed; open it again.")
            try:
                connection.begin(lane, wait_s)
                yield connection
                connection.run("COMMIT")
            except BaseException:
                with suppress(StorageError):  # A full disk has rolled back already.
                    connection.run("ROLLBACK")
                raise
            finally:
                connection.rest()

    def is_at(self, path: Path) -> bool:
        """Whether this database is that file."""
        path = path.expanduser()
        return bool(self.path and self.path.exists() and path.exists() and path.samefile(self.path))

    def close(self) -> None:
        self._closed = True
        for turn, connection in self._lanes.values():
            with no_fork, turn:
                connection.close()

    def _start(self) -> None:
        _inherited.extend(connection for _, connection in self._lanes.values())
        self._lanes = {lane: (threading.RLock(), self._connect()) for lane in get_args(Lane)}
