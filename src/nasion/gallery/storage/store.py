"""Open a gallery's database, and start transactions on it in the present format."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from nasion.gallery.errors import StorageError
from nasion.gallery.storage import format_1
from nasion.gallery.storage.database import LOCK_WAIT_S, Database, Lane
from nasion.gallery.storage.schema import FORMAT_VERSION, create_gallery
from nasion.gallery.storage.sqlite import open_sqlite
from nasion.gallery.storage.tables import Tables, read_header

Location = str | os.PathLike[str]


class Store:
    """A gallery's tables.

    Args:
        create: Whether to start a gallery where there is none.
        as_backup: It will be read once, and must stay as it is even if its format is old.

    Attributes:
        created: Whether opening it started a new gallery.
    """

    def __init__(self, location: Location, *, create: bool, as_backup: bool = False) -> None:
        self.database, self._as_backup = _connect(os.fspath(location), create), as_backup
        self.label = self.database.label
        try:
            self.created = self._create_if_empty(create)
            with self.transaction() as tables:
                if tables.connection.is_small():
                    tables.check()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def transaction(self, lane: Lane = "read", wait_s: float = LOCK_WAIT_S) -> Iterator[Tables]:
        """The tables, after any migration: a restored backup can bring an old format back."""
        for may_shadow in (self._as_backup, True):
            with self.database.transaction(lane, wait_s) as connection:
                header = read_header(connection)
                if header[0] == 1 and may_shadow and lane != "write":
                    format_1.shadow(connection)
                    header = read_header(connection)
                if header[0] == FORMAT_VERSION:
                    yield (tables := Tables(connection, header))
                    tables.save()
                    return
            if header[0] != 1:
                break
            try:
                self._migrate()
            except StorageError as error:
                # Only a file's connections notice a change, and so can be trusted with a copy.
                if error.reason != "read_only" or lane == "write" or not self.database.path:
                    raise
        raise StorageError(
            f"{self.label} has format {header[0]} and this Nasion reads format"
            f" {FORMAT_VERSION}. It was left as it is; upgrade Nasion to open it."
        )

    def _migrate(self) -> None:
        with self.database.transaction("write") as connection:
            if read_header(connection)[0] == 1:  # Else another process got there first.
                connection.check_pages()
                format_1.migrate(connection)

    def _create_if_empty(self, create: bool) -> bool:
        if _has_tables(self.database, required=not create):
            return False
        with self.database.transaction("write") as connection:
            if connection.table_names():  # Another process got there first.
                return False
            create_gallery(connection)
        return True


def check_exists(location: Location) -> None:
    """Raise StorageError where there is no gallery, and neither read nor change one."""
    with closing(_connect(os.fspath(location), create=False)) as database:
        _has_tables(database, required=True)


def _has_tables(database: Database, *, required: bool) -> bool:
    with database.transaction() as connection:
        found = bool(connection.table_names())
    if required and not found:
        raise StorageError(f"{database.label} holds no gallery; check it, or enrol somebody first.")
    return found


def _connect(location: str, create: bool) -> Database:
    scheme, is_url, _ = location.partition("://")
    if not is_url:
        return open_sqlite(Path(location), create=create)
    if scheme not in ("postgresql", "postgres"):
        raise StorageError(f"A gallery is a file's path or postgresql://…, not {scheme}://….")
    try:
        from nasion.gallery.storage.postgres import open_postgres
    except ImportError:
        raise StorageError(
            "PostgreSQL needs Nasion's postgres extra: in the checkout, pip install '.[postgres]'."
        ) from None
    return open_postgres(location)
