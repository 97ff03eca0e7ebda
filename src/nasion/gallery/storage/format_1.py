"""Bring a gallery of format 1 to the present format."""

import zlib

import numpy as np

from nasion.arrays import Array
from nasion.gallery.storage.database import Connection
from nasion.gallery.storage.schema import add_tables, unseal
from nasion.gallery.storage.tables import Tables

_TABLES = ("people", "scans", "templates", "removals")


def migrate(connection: Connection) -> None:
    """Rewrite the tables inside the caller's transaction, which a kill undoes whole."""
    for table in _TABLES:
        connection.run(f"ALTER TABLE nasion_{table} RENAME TO nasion_old_{table}")
    add_tables(connection)
    _copy(connection, "nasion_old_", erase=True)
    for table in _TABLES:
        connection.run(f"DROP TABLE nasion_old_{table}")


def shadow(connection: Connection) -> None:
    """Leave the gallery as it is, and give this connection a migrated copy in temporary tables."""
    old = f"{connection.schema_name()}.nasion_"
    connection.run(f"CREATE TEMP TABLE nasion_gallery AS SELECT * FROM {old}gallery")
    add_tables(connection, temporary=True)
    _copy(connection, old, erase=False)


def _copy(connection: Connection, old: str, *, erase: bool) -> None:
    """Copy everybody from the tables whose names start with `old`.

    With `erase`, each person's old scans make room for the next one's, so the file barely grows.
    """
    from nasion.recognition import Template

    def numbers(blob: bytes, person: int) -> Array:
        return np.frombuffer(unseal(connection, blob, person), "<f4")

    tables, run = Tables(connection), connection.run
    people = run(f"SELECT id, bucket, enrolled_at, name FROM {old}people ORDER BY id")
    for key, bucket, enrolled_at, name in people:
        if not isinstance(name, str) or zlib.crc32(name.encode()) & 0xFFF != bucket:
            raise connection.damaged("a name fails its checksum")
        scans = run(f"SELECT points FROM {old}scans WHERE person = ? ORDER BY number", key)
        sql = f"SELECT fused, parts FROM {old}templates WHERE person = ? AND model_id = ?"
        # A template was a row of its quality and its vector, or of zeros for an unusable scan.
        rows = [
            row
            for fused, parts in run(sql, key, tables.model_id)
            for row in numbers(parts, key).reshape(-1, len(numbers(fused, key)))
        ]
        if not scans or len(rows) != len(scans):
            raise connection.damaged("a person's scans are not as stored")
        if erase:
            run(f"DELETE FROM {old}scans WHERE person = ?", key)
        person = tables.put_person(tables.add_person(name)._replace(enrolled_at=enrolled_at)).key
        parts = {}
        for (points,), row in zip(scans, rows, strict=True):
            scan = tables.add_scan(person, numbers(points, key), enrolled_at)
            if scan and row.any():
                parts[scan] = Template(row[1:], float(row[0]), tables.model_id)
        tables.add_templates(person, tables.model_id, parts)
    tables.save()
