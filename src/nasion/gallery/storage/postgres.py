"""A gallery in PostgreSQL, which several servers can share."""

from functools import partial
from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from nasion.gallery.errors import StorageError
from nasion.gallery.storage.database import Connection, Database, Lane

# Writers queue on one advisory lock, so they commit in the order of their revisions.
_WRITE = f"""
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = '{{wait_s}}s';
SELECT pg_advisory_xact_lock({int.from_bytes(b"nasion")})
"""
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ"
_REASONS = {"55P03": "busy", "25006": "read_only", "42501": "read_only"}


def open_postgres(url: str) -> Database:
    # The driver's complaints about a URL quote it, password and all.
    try:
        parts: dict[str, Any] = conninfo_to_dict(url)
    except psycopg.Error:
        parts = {}
    where = "{host}:{port}/{dbname}".format_map({"host": "", "port": 5432, "dbname": ""} | parts)
    if not parts or "@" in where:
        raise StorageError(
            "Cannot read the gallery's URL. Write postgresql://USER:PASSWORD@HOST/DATABASE,"
            " and percent-encode any @, / or % in the password."
        )
    label = f"postgresql://{where}"
    return Database(label, partial(PostgresConnection, label, parts), None)


class PostgresConnection(Connection):
    column_types: ClassVar = {
        "integer": "BIGINT",
        "counter": "BIGINT GENERATED ALWAYS AS IDENTITY",
        "bytes": "BYTEA",
        "padding": "",
    }

    def __init__(self, label: str, parts: dict[str, Any]) -> None:
        self.label = label
        self._parts: dict[str, Any] = {"connect_timeout": 10, "client_encoding": "utf8"} | parts
        self._driver: Any = None

    def begin(self, lane: Lane, wait_s: float) -> None:
        statement = _WRITE.format(wait_s=wait_s) if lane == "write" else _READ
        try:
            if self._driver:
                try:
                    self._driver.execute(statement, prepare=False)
                    return
                except psycopg.OperationalError:
                    if not self._driver.closed:  # Else the server restarted, or dropped it.
                        raise
            self._driver = psycopg.connect(autocommit=True, **self._parts)
            self._driver.execute(statement, prepare=False)
        except psycopg.Error as error:
            raise self._explain(error) from None

    def run(self, sql: str, *values: object) -> list[Any]:
        if self._driver is None:
            raise StorageError(f"Cannot reach the gallery {self.label}.")
        try:
            cursor = self._driver.execute(sql.replace("?", "%s"), values, binary=bool(values))
            return cursor.fetchall() if cursor.description else []
        except psycopg.Error as error:
            raise self._explain(error) from None

    def close(self) -> None:
        if self._driver:
            self._driver.close()

    def table_names(self) -> list[str]:
        rows = self.run(
            "SELECT tablename FROM pg_tables"
            " WHERE schemaname = current_schema() AND starts_with(tablename, 'nasion_')"
        )
        return [name for (name,) in rows]

    def schema_name(self) -> str:
        return self.run("SELECT quote_ident(current_schema())")[0][0]

    def _explain(self, error: psycopg.Error) -> StorageError:
        cause = str(error).partition("\n")[0]  # Later lines may quote the row.
        return StorageError(
            f"Cannot use the gallery {self.label} ({cause});"
            " check the server, its disk space and this user's rights.",
            _REASONS.get(error.sqlstate or "", "unusable"),
        )
