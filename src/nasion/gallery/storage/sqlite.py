"""A gallery in one file, set up so that a commit lasts and a removal erases.

The rollback journal with `secure_delete` zeroes a deleted row, but not the stale copies that
SQLite leaves in a B-tree page's free space when it moves rows between pages. So no personal byte
is ever stored in a B-tree page: a column of zeros, as long as a page, comes first in each row and
pushes the rest into overflow pages, which never move and are zeroed when freed.
"""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from nasion.files import partial_name, writing
from nasion.gallery.errors import StorageError
from nasion.gallery.storage.database import LOCK_WAIT_S, Connection, Database, Lane

PAGE_BYTES = 1024
SMALL_BYTES = 64 << 20

_SETTINGS = (
    f"page_size = {PAGE_BYTES}",
    "secure_delete = ON",
    "synchronous = EXTRA",
    "fullfsync = ON",
    "temp_store = MEMORY",
)
_FIXES = {
    "FULL": "free some disk space",
    "IOERR": "check that the disk is sound and has space",
    "BUSY": "another program is holding it; try again",
    "READONLY": "you need to be allowed to write the file and its folder",
    "CANTOPEN": "it must be a file that you may read, in a folder that you may write",
}
_REASONS = {"BUSY": "busy", "READONLY": "read_only"}
_FIRST_TRY_S, _LONGEST_TRY_S = 0.02, 0.2


def open_sqlite(path: Path, *, create: bool) -> Database:
    label, path = str(path), path.expanduser().absolute()
    try:
        if create:
            with suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)
        if path.stat().st_size == 0 and create and path.is_file():
            path.chmod(0o600)
    except OSError as error:
        fix = "check the folder" if create else "check the path, or enrol somebody first"
        raise StorageError(f"Cannot open the gallery {label} ({error.strerror}); {fix}.") from None
    return Database(label, partial(SqliteConnection, label, path), path)


@contextmanager
def new_file(path: Path) -> Iterator[Connection]:
    """An empty database, which takes the place of `path` if the block ends well.

    SQLite can only open a file that has a name, so the draft loses its name before it is filled,
    and is copied at the end. A kill then leaves no faces behind.
    """
    draft = partial_name(path)
    with ExitStack() as stack:
        draft.touch(0o600, exist_ok=False)
        stack.callback(draft.unlink, missing_ok=True)
        content = stack.enter_context(draft.open("rb"))
        connection = stack.enter_context(closing(SqliteConnection(str(path), draft)))
        connection.open()
        for statement in ("PRAGMA journal_mode = OFF", "PRAGMA synchronous = OFF", "BEGIN"):
            connection.run(statement)
        if os.name == "posix":  # Windows neither unlinks nor replaces an open file.
            draft.unlink()
        yield connection
        connection.run("COMMIT")
        if os.name == "posix" and path.exists():
            # Hold off the old file's writers, whose journal would be taken for the new file's.
            old = stack.enter_context(closing(SqliteConnection(str(path), path)))
            with suppress(StorageError):  # It need not be a database.
                old.begin("long read", LOCK_WAIT_S)
        with writing(path) as file:
            shutil.copyfileobj(content, file)


class SqliteConnection(Connection):
    column_types: ClassVar = {
        "integer": "INTEGER",
        "counter": "INTEGER",
        "bytes": "BLOB",
        "padding": f"padding BLOB DEFAULT (zeroblob({PAGE_BYTES})),",
    }

    def __init__(self, label: str, path: Path) -> None:
        self.label, self._path = label, path
        self._driver: Any = None
        self._opened: tuple[int, ...] = ()
        self._in_wal = False

    def open(self) -> None:
        """Connect, unless the file is just as it was: SQLite misses one that has been replaced."""
        if (state := self._file_state()) == self._opened:
            return
        self.close()
        try:
            self._driver = sqlite3.connect(
                self._path, timeout=LOCK_WAIT_S, isolation_level=None, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise self._explain(error) from None
        for setting in _SETTINGS:
            self.run(f"PRAGMA {setting}")
        self._opened, self._in_wal = state, self.run("PRAGMA journal_mode") == [("wal",)]

    def begin(self, lane: Lane, wait_s: float) -> None:
        self.open()
        if lane == "write":
            self._await_quiet(wait_s)
            self.run("BEGIN IMMEDIATE")
        elif lane == "long read":
            # As a writer, so that real ones wait at their start, where they hold up no search.
            try:
                self.run("BEGIN IMMEDIATE")
            except StorageError as error:
                if error.reason != "read_only":
                    raise
                self.run("BEGIN")
        else:
            self.run("BEGIN")

    def run(self, sql: str, *values: object) -> list[Any]:
        if self._driver is None:
            raise StorageError(f"The gallery {self.label} is not open.")
        try:
            return self._driver.execute(sql, values).fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:  # SQLite quotes a damaged schema.
            raise self._explain(error) from None

    def close(self) -> None:
        if self._driver:
            self._driver.close()
        self._driver, self._opened = None, ()

    def rest(self) -> None:
        if self._in_wal:  # Even an idle connection would keep the next writer from leaving WAL.
            self.close()

    def table_names(self) -> list[str]:
        return [name for (name,) in self.run("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def schema_name(self) -> str:
        return "main"

    def check_pages(self) -> None:
        [(outcome,)] = self.run("PRAGMA integrity_check(1)")
        if outcome != "ok":
            raise self.damaged(outcome.splitlines()[-1])

    def is_small(self) -> bool:
        return self.run("PRAGMA main.page_count")[0][0] * PAGE_BYTES <= SMALL_BYTES

    def _await_quiet(self, wait_s: float) -> None:
        """Wait for any long read to end, in short tries.

        A writer that simply waited in its commit would keep every new reader out meanwhile.
        """
        deadline, try_s = time.monotonic() + wait_s, _FIRST_TRY_S
        while True:
            self.run(f"PRAGMA busy_timeout = {1000 * try_s:.0f}")
            try:
                self.run("PRAGMA journal_mode = DELETE")  # A database browser may have chosen WAL.
                self.run("BEGIN EXCLUSIVE")
                self.run("ROLLBACK")
                break
            except StorageError as error:
                if error.reason != "busy" or time.monotonic() > deadline:
                    raise
            finally:
                self.run(f"PRAGMA busy_timeout = {1000 * wait_s:.0f}")
            time.sleep(2 * try_s)
            try_s = min(2 * try_s, _LONGEST_TRY_S)
        self.open()

    def _file_state(self) -> tuple[int, ...]:
        try:
            state = self._path.stat()
        except OSError as error:
            self.close()
            raise StorageError(
                f"The gallery {self.label} is gone ({error.strerror}); put it back."
            ) from None
        return state.st_dev, state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns

    def _explain(self, error: Exception) -> StorageError:
        code = getattr(error, "sqlite_errorname", None)
        if code is None:  # Python's own complaint, which would quote the row.
            return self.damaged("it holds text that cannot be read")
        if fix := _FIXES.get(kind := code.split("_")[1]):
            message = f"Cannot use the gallery {self.label} ({error}); {fix}."
            return StorageError(message, _REASONS.get(kind, "unusable"))
        return self.damaged(error)
