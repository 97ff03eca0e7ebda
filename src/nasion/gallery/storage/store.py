"""The gallery's tables, the same in either database."""

import os
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nasion.arrays import Array
from nasion.gallery.errors import NotEnrolledError, StorageError
from nasion.gallery.results import Person
from nasion.gallery.storage.database import Database
from nasion.gallery.storage.sqlite import SqliteDatabase

if TYPE_CHECKING:
    from nasion.recognition import Template

FORMAT_VERSION = 1

# Every change takes the next revision, which is also the key of a new person or template, so a
# search catches up by reading the templates and removals past the revision that it last saw.
# Personal data come after {padding}, and names are indexed by a 12-bit bucket: see sqlite.py.
# A person has a template of the gallery's model and, while it is being changed, one of the next.
_SCHEMA = """
CREATE TABLE nasion_gallery (
    format_version {integer} NOT NULL, revision {integer} NOT NULL,
    model_id TEXT NOT NULL, model_name TEXT NOT NULL);
CREATE TABLE nasion_people (
    id {integer} PRIMARY KEY, bucket {integer} NOT NULL, enrolled_at {integer} NOT NULL,
    {padding} name TEXT NOT NULL);
CREATE INDEX nasion_people_bucket ON nasion_people (bucket);
CREATE TABLE nasion_scans (
    person {integer} NOT NULL, number {integer} NOT NULL,
    {padding} points {bytes} NOT NULL, PRIMARY KEY (person, number));
CREATE TABLE nasion_templates (
    revision {integer} PRIMARY KEY, person {integer} NOT NULL, model_id TEXT NOT NULL,
    {padding} fused {bytes} NOT NULL, parts {bytes} NOT NULL, UNIQUE (person, model_id));
CREATE TABLE nasion_removals (revision {integer} PRIMARY KEY, person {integer} NOT NULL)
"""

_BATCH_ROWS = 512  # Few enough for a batch to stay in the processor's cache.
_CHECKSUM_OF_SEALED = 0x2144DF1C  # The CRC-32 of any bytes that end with their own CRC-32.

Location = str | os.PathLike[str]


class Store:
    """Rows in and out. Call the other methods inside `with store.transaction()`.

    Attributes:
        revision, model_id, model_name: The gallery's, as the current transaction sees them.
    """

    revision: int
    model_id: str
    model_name: str

    def __init__(self, location: Location, *, create: bool) -> None:
        self.database = _connect(os.fspath(location), create)
        self._run = self.database.run
        try:
            self.created = self._create_if_empty(create)
            with self.transaction():
                if self.database.is_small():
                    self.check()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[None]:
        with self.database.transaction(write=write):
            self._read_header()
            yield
            if write:
                self._run(
                    "UPDATE nasion_gallery SET revision = ?, model_id = ?, model_name = ?",
                    *(self.revision, self.model_id, self.model_name),
                )

    def check(self) -> None:
        """Read everything, and raise StorageError unless it is sound."""
        self.database.check_pages()
        for person, name, _ in self.roll():
            if self.find(name) != person or len(self.scans(person)) != len(self.qualities(person)):
                raise self.database.damaged("a person's name or scans are not as stored")

    # People

    def count(self) -> int:
        return self._run("SELECT count(*) FROM nasion_people")[0][0]

    def roll(self) -> list[tuple[int, str, int]]:
        """Everybody's key, name and time of enrolment."""
        rows = self._run("SELECT id, bucket, name, enrolled_at FROM nasion_people ORDER BY id")
        return [(key, self._checked(name, bucket), at) for key, bucket, name, at in rows]

    def people(self) -> Iterator[Person]:
        for name, bucket, at, person, fused, parts_bytes in self._run(
            "SELECT name, bucket, enrolled_at, person, fused, length(parts) FROM nasion_people"
            " JOIN nasion_templates ON person = id WHERE model_id = ?",
            self.model_id,
        ):
            row = self._unseal(fused, person)
            scans, when = (parts_bytes - 4) // row.nbytes, datetime.fromtimestamp(at, UTC)
            yield Person(self._checked(name, bucket), scans, float(row[0]), when)

    def find(self, name: str) -> int | None:
        sql = "SELECT id FROM nasion_people WHERE bucket = ? AND name = ?"
        rows = self._run(sql, _bucket(name), name)
        return rows[0][0] if rows else None

    def require(self, name: str) -> int:
        person = self.find(name)
        if person is None:
            raise NotEnrolledError(f"Nobody is enrolled as {name!r}; check the spelling and case.")
        return person

    def name(self, person: int) -> str:
        return self._checked(
            *self._one("SELECT name, bucket FROM nasion_people WHERE id = ?", person)
        )

    def add_person(self, name: str, enrolled_at: int | None = None) -> int:
        person = self._next_revision()
        self._run(
            "INSERT INTO nasion_people (id, bucket, enrolled_at, name) VALUES (?, ?, ?, ?)",
            *(person, _bucket(name), enrolled_at or int(time.time()), name),
        )
        return person

    def rename(self, person: int, name: str) -> None:
        sql = "UPDATE nasion_people SET bucket = ?, name = ? WHERE id = ?"
        self._run(sql, _bucket(name), name, person)

    def remove(self, person: int) -> None:
        self.drop_templates(person)
        self._run("DELETE FROM nasion_scans WHERE person = ?", person)
        self._run("DELETE FROM nasion_people WHERE id = ?", person)
        self._run("INSERT INTO nasion_removals VALUES (?, ?)", self._next_revision(), person)

    # Scans

    def scans(self, person: int) -> list[Array]:
        """The (M, 3) float32 points of each of a person's scans, bit for bit as given."""
        rows = self._run("SELECT points FROM nasion_scans WHERE person = ? ORDER BY number", person)
        return [self._unseal(points, person).reshape(-1, 3).copy() for (points,) in rows]

    def add_scan(self, person: int, points_mm: Array) -> bool:
        """Store a scan, unless the person has that very one; say whether it was stored."""
        blob = _seal(points_mm, person)
        twin = "SELECT 1 FROM nasion_scans WHERE person = ? AND length(points) = ? AND points = ?"
        if self._run(twin, person, len(blob), blob):
            return False
        self._run(
            "INSERT INTO nasion_scans (person, number, points)"
            " SELECT ?, count(*), ? FROM nasion_scans WHERE person = ?",
            *(person, blob, person),
        )
        return True

    # Templates

    def templates(self, person: int) -> "list[Template | None]":
        """The template of each of a person's scans; None where the model cannot use the scan."""
        from nasion.recognition import Template

        rows = self._rows(person)
        return [Template(row[1:], float(row[0]), self.model_id) if row[0] else None for row in rows]

    def qualities(self, person: int) -> Array:
        return self._rows(person)[:, 0]

    def fused(self, person: int) -> "Template | None":
        """The template that is searched."""
        return _fusion(self.templates(person))

    def add_templates(self, person: int, model_id: str, scans: "Sequence[Template | None]") -> None:
        fused = _fusion(scans)
        rows = np.zeros((1 + len(scans), 1 + (len(fused.vector) if fused else 0)))
        for row, template in zip(rows, [fused, *scans], strict=True):
            if template:
                row[0], row[1:] = template.quality, template.vector
        self._add_rows(person, model_id, rows[0], rows[1:])

    def copy_templates(self, person: int, source: "Store", original: int) -> None:
        sql = "SELECT fused FROM nasion_templates WHERE person = ? AND model_id = ?"
        fused = source._unseal(source._one(sql, original, source.model_id)[0], original)
        self._add_rows(person, self.model_id, fused, source._rows(original))

    def _rows(self, person: int) -> Array:
        sql = "SELECT fused, parts FROM nasion_templates WHERE person = ? AND model_id = ?"
        fused, parts = (self._unseal(b, person) for b in self._one(sql, person, self.model_id))
        return parts.reshape(-1, len(fused))

    def _add_rows(self, person: int, model_id: str, fused: Array, parts: Array) -> None:
        self._run(
            "INSERT INTO nasion_templates (revision, person, model_id, fused, parts)"
            " VALUES (?, ?, ?, ?, ?) ON CONFLICT (person, model_id) DO NOTHING",
            *(self._next_revision(), person, model_id, _seal(fused, person), _seal(parts, person)),
        )

    def drop_templates(self, person: int) -> None:
        self._run("DELETE FROM nasion_templates WHERE person = ?", person)

    def vectors_since(self, revision: int) -> Iterator[tuple[Array, Array]]:
        """Batches of (N,) keys and (N, D) fused vectors written after a revision."""
        while rows := self._run(
            "SELECT revision, person, fused FROM nasion_templates"
            " WHERE revision > ? AND model_id = ? ORDER BY revision LIMIT ?",
            *(revision, self.model_id, _BATCH_ROWS),
        ):
            revision = rows[-1][0]
            if usable := {key: blob for _, key, blob in rows if any(self._sound(blob, key)[:4])}:
                table = np.frombuffer(b"".join(usable.values()), "<f4").reshape(len(usable), -1)
                yield np.array(list(usable), np.int64), table[:, 1:-1]

    def removals_since(self, revision: int) -> list[int]:
        rows = self._run("SELECT person FROM nasion_removals WHERE revision > ?", revision)
        return [person for (person,) in rows]

    # Changing the model

    def lacking(self, model_id: str) -> list[int]:
        """The people who have no template of this model yet."""
        rows = self._run(
            "SELECT id FROM nasion_people WHERE NOT EXISTS"
            " (SELECT 1 FROM nasion_templates WHERE person = id AND model_id = ?) ORDER BY id",
            model_id,
        )
        return [person for (person,) in rows]

    def scan_count(self, person: int) -> int:
        return self._run("SELECT count(*) FROM nasion_scans WHERE person = ?", person)[0][0]

    def switch_model(self, model_id: str, model_name: str) -> None:
        self._run("DELETE FROM nasion_templates WHERE model_id <> ?", model_id)
        self.model_id, self.model_name = model_id, model_name
        self._next_revision()

    def _create_if_empty(self, create: bool) -> bool:
        with self.database.transaction():
            if self.database.table_names():
                return False
        if not create:
            raise StorageError(
                f"{self.database.label} holds no gallery; check it, or enrol somebody first."
            )
        with self.database.transaction(write=True):
            if self.database.table_names():  # Another process got there first.
                return False
            for statement in _SCHEMA.format_map(self.database.column_types).split(";"):
                self._run(statement)
            self._run("INSERT INTO nasion_gallery VALUES (?, 0, '', '')", FORMAT_VERSION)
        return True

    def _read_header(self) -> None:
        version, *header = self._one("SELECT * FROM nasion_gallery")
        if version != FORMAT_VERSION:
            raise StorageError(
                f"{self.database.label} has format {version} and this Nasion reads format"
                f" {FORMAT_VERSION}. It was left as it is; upgrade Nasion to open it."
            )
        self.revision, self.model_id, self.model_name = header

    def _next_revision(self) -> int:
        self.revision += 1
        return self.revision

    def _one(self, sql: str, *values: object) -> Any:
        rows = self._run(sql, *values)
        if len(rows) != 1:
            raise self.database.damaged("a row is missing")
        return rows[0]

    def _checked(self, name: str, bucket: int) -> str:
        if not isinstance(name, str) or _bucket(name) != bucket:
            raise self.database.damaged("a name fails its checksum")
        return name

    def _unseal(self, blob: bytes, person: int) -> Array:
        return np.frombuffer(self._sound(blob, person), "<f4")[:-1]

    def _sound(self, blob: bytes, person: int) -> bytes:
        if not isinstance(blob, bytes) or _checksum(blob, person) != _CHECKSUM_OF_SEALED:
            raise self.database.damaged("a face fails its checksum")
        return blob


def _connect(location: str, create: bool) -> Database:
    scheme, is_url, _ = location.partition("://")
    if not is_url:
        return SqliteDatabase(Path(location), create=create)
    if scheme not in ("postgresql", "postgres"):
        raise StorageError(f"A gallery is a file's path or postgresql://…, not {scheme}://….")
    try:
        from nasion.gallery.storage.postgres import PostgresDatabase
    except ImportError:
        raise StorageError(
            "PostgreSQL needs Nasion's postgres extra: in the checkout, pip install '.[postgres]'."
        ) from None
    return PostgresDatabase(location)


def _fusion(scans: "Sequence[Template | None]") -> "Template | None":
    from nasion.recognition.templates import fuse

    usable = [template for template in scans if template]
    return fuse(usable) if usable else None


def _bucket(name: str) -> int:
    """Enough of a hash to find a name fast, and too little to give it away."""
    return zlib.crc32(name.encode()) & 0xFFF


def _seal(numbers: Array, person: int) -> bytes:
    """Little-endian float32, then a checksum that ties the numbers to their owner."""
    data = numbers.astype("<f4").tobytes()
    return data + _checksum(data, person).to_bytes(4, "little")


def _checksum(data: bytes, person: int) -> int:
    return zlib.crc32(data, person & 0xFFFFFFFF)
