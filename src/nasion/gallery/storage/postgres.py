"""A gallery in PostgreSQL, which several servers can share."""

from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from nasion.gallery.errors import StorageError
from nasion.gallery.storage.database import LOCK_WAIT_S, Database

# Writers queue on one advisory lock, so they commit in the order of their revisions.
_WRITE = f"""
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = '{LOCK_WAIT_S}s';
SELECT pg_advisory_xact_lock({int.from_bytes(b"nasion")})
"""
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"


class PostgresDatabase(Database):
    column_types: ClassVar = {"integer": "BIGINT", "bytes": "BYTEA", "padding": ""}
    _driver_errors = (psycopg.Error,)

    def __init__(self, url: str) -> None:
        super().__init__()
        # The driver's complaints about a URL quote it, password and all.
        try:
            parts: dict[str, Any] = conninfo_to_dict(url)
        except psycopg.Error:
            parts = {}
        where = "{host}:{port}/{dbname}".format_map(
            {"host": "", "port": 5432, "dbname": ""} | parts
        )
        if not parts or "@" in where:
            raise StorageError(
                "Cannot read the gallery's URL. Write postgresql://USER:PASSWORD@HOST/DATABASE,"
                " and percent-encode any @, / or % in the password."
            )
        self.label = f"postgresql://{where}"
        self._parts: dict[str, Any] = {"connect_timeout": 10, "client_encoding": "utf8"} | parts
        with self._explained():
            self._connect()

    def run(self, sql: str, *values: object) -> list[Any]:
        cursor = self._connection.execute(sql.replace("?", "%s"), values, binary=bool(values))
        return cursor.fetchall() if cursor.description else []

    def table_names(self) -> list[str]:
        rows = self.run(
            "SELECT tablename FROM pg_tables"
            " WHERE schemaname = current_schema() AND starts_with(tablename, 'nasion_')"
        )
        return [name for (name,) in rows]

    def check_pages(self) -> None:
        """The server guards its own pages."""

    def is_small(self) -> bool:
        return False

    def _connect(self) -> None:
        self._connection = psycopg.connect(autocommit=True, **self._parts)

    def _begin(self, write: bool) -> None:
        statement = _WRITE if write else _READ
        try:
            self._connection.execute(statement, prepare=False)
        except psycopg.OperationalError:
            if not self._connection.closed:
                raise
            self._connect()  # The server restarted, or dropped an idle connection.
            self._connection.execute(statement, prepare=False)

    def _explain(self, error: Exception) -> StorageError:
        cause = str(error).partition("\n")[0]  # Later lines may quote the row.
        return StorageError(
            f"Cannot use the gallery {self.label} ({cause});"
            " check the server, its disk space and this user's rights."
        )
