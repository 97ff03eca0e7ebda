"""The little that the gallery asks of a database: statements, inside transactions."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

from nasion.gallery.errors import StorageError

LOCK_WAIT_S = 60


class Database(ABC):
    """One connection, which threads take in turn.

    Attributes:
        label: The database's name in messages; it never holds a password.
    """

    label: str
    column_types: ClassVar[Mapping[str, str]]
    _driver_errors: ClassVar[tuple[type[Exception], ...]]
    _connection: Any

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._closed = False

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        """Read from one snapshot, or write as the only writer; all of it happens, or none."""
        with self._turn, self._explained():
            if self._closed:
                raise StorageError(f"The gallery {self.label} is closed; open it again.")
            try:
                self._begin(write)
                yield
                self.run("COMMIT")
            except BaseException:
                with suppress(*self._driver_errors):  # A full disk has rolled back already.
                    self.run("ROLLBACK")
                raise

    def close(self) -> None:
        with self._turn:
            self._closed = True
            self._connection.close()

    def damaged(self, detail: object) -> StorageError:
        return StorageError(
            f"{self.label} is damaged or is not a gallery ({detail}). It was left as it is;"
            " check the path, or import a backup into a new gallery."
        )

    def is_at(self, path: Path) -> bool:
        """Whether this database is that file."""
        return False

    @abstractmethod
    def run(self, sql: str, *values: object) -> list[Any]:
        """The rows of one statement, in which each ? stands for a value."""

    @abstractmethod
    def table_names(self) -> list[str]:
        """The tables that stand where a gallery's would."""

    @abstractmethod
    def check_pages(self) -> None:
        """Raise if the database's own structure is unsound."""

    @abstractmethod
    def is_small(self) -> bool:
        """Whether reading all of it takes only a moment."""

    @abstractmethod
    def _begin(self, write: bool) -> None: ...

    @abstractmethod
    def _explain(self, error: Exception) -> StorageError: ...

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._driver_errors as error:
            raise self._explain(error) from None
