"""A gallery in one file, set up so that a commit lasts and a removal erases.

The rollback journal with `secure_delete` zeroes a deleted row, but not the stale copies that
SQLite leaves in a B-tree page's free space when it moves rows between pages. So no personal byte
is ever stored in a B-tree page: a column of zeros, as long as a page, comes first in each row and
pushes the rest into overflow pages, which never move and are zeroed when freed.
"""

import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from nasion.gallery.errors import StorageError
from nasion.gallery.storage.database import LOCK_WAIT_S, Database

PAGE_BYTES = 1024
SMALL_BYTES = 64 << 20

_SETTINGS = f"""
PRAGMA page_size = {PAGE_BYTES};
PRAGMA secure_delete = ON;
PRAGMA synchronous = EXTRA;
PRAGMA fullfsync = ON;
PRAGMA temp_store = MEMORY;
"""

_FIXES = {
    "FULL": "free some disk space",
    "IOERR": "check that the disk is sound and has space",
    "BUSY": f"another program has held it for {LOCK_WAIT_S} s; try again",
    "READONLY": "you need to be allowed to write the file and its folder",
    "CANTOPEN": "it must be a file that you may read, in a folder that you may write",
}


class SqliteDatabase(Database):
    column_types: ClassVar = {
        "integer": "INTEGER",
        "bytes": "BLOB",
        "padding": f"padding BLOB DEFAULT (zeroblob({PAGE_BYTES})),",
    }
    _driver_errors = (sqlite3.Error,)

    def __init__(self, path: Path, *, create: bool) -> None:
        super().__init__()
        self.label = str(path)
        self._path = path = path.expanduser().absolute()
        try:
            if create:
                with suppress(FileExistsError):
                    path.touch(0o600, exist_ok=False)
            if path.stat().st_size == 0 and create and path.is_file():
                path.chmod(0o600)
        except OSError as error:
            fix = "check the folder" if create else "check the path, or enrol somebody first"
            raise StorageError(
                f"Cannot open the gallery {self.label} ({error.strerror}); {fix}."
            ) from None
        with self._explained():
            self._connection = sqlite3.connect(
                f"{path.as_uri()}?mode=rw",
                LOCK_WAIT_S,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            try:
                self._connection.executescript(_SETTINGS)
            except sqlite3.Error:
                self._connection.close()
                raise

    def is_at(self, path: Path) -> bool:
        return path.expanduser().exists() and path.expanduser().samefile(self._path)

    def run(self, sql: str, *values: object) -> list[Any]:
        return self._connection.execute(sql, values).fetchall()

    def table_names(self) -> list[str]:
        return [name for (name,) in self.run("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def check_pages(self) -> None:
        [(outcome,)] = self.run("PRAGMA integrity_check(1)")
        if outcome != "ok":
            raise self.damaged(outcome.splitlines()[-1])

    def is_small(self) -> bool:
        return self.run("PRAGMA page_count")[0][0] * PAGE_BYTES <= SMALL_BYTES

    def _begin(self, write: bool) -> None:
        if write:
            self.run("PRAGMA journal_mode = DELETE")  # A database browser may have chosen WAL.
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")

    def _explain(self, error: Exception) -> StorageError:
        code = getattr(error, "sqlite_errorname", None)
        if code is None:  # Python's own complaint, which would quote the row.
            return self.damaged("a row cannot be read")
        if fix := _FIXES.get(code.split("_")[1]):
            return StorageError(f"Cannot use the gallery {self.label} ({error}); {fix}.")
        return self.damaged(error)
