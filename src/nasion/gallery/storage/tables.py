"""People, scans and templates, as one transaction sees them.

The recognition layer is imported only where a template is opened, so that listing, renaming and
backing up load neither numba nor ONNX Runtime.
"""

import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.gallery.errors import ConflictError, NotEnrolledError
from nasion.gallery.names import folded
from nasion.gallery.results import Person, StoredScan
from nasion.gallery.storage.database import Connection
from nasion.gallery.storage.schema import bucket, checksum, digest, seal, unseal

if TYPE_CHECKING:
    from nasion.recognition import Template

BATCH_ROWS = 512  # Few enough for a batch to stay in the processor's cache.
NOBODY = 0  # The key of a person who is not in this gallery.

_RECORD = "id, enrolled_at, name, outside_id, expires, checksum"
_WITH_TEMPLATE = "nasion_people JOIN nasion_templates ON person = id WHERE model_id = ?"


class Record(NamedTuple):
    """A person's row. `expires` is an ISO date."""

    key: int
    enrolled_at: int
    name: str
    outside_id: str | None = None
    expires: str | None = None

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires < date.today().isoformat()


class Moment(NamedTuple):
    """A point in one gallery's history."""

    revision: int = 0
    stamp: int = 0


class Tables:
    """Rows in and out.

    Attributes:
        moment: The state in which the transaction found the gallery.
        model_id, model_name: The gallery's model; empty until it has one.
        log_days: How long the audit log keeps an entry.
    """

    def __init__(self, connection: Connection, header: Sequence[Any] = ()) -> None:
        header = header or read_header(connection)
        if [*map(type, header)] != [int, int, str, str, int, int]:
            raise connection.damaged("its header is not a gallery's")
        _, self._revision, self.model_id, self.model_name, stamp, self.log_days = header
        self.moment = Moment(self._revision, stamp)
        self.connection, self.run = connection, connection.run

    def save(self) -> None:
        """End a transaction that may have changed people or the model."""
        if self._revision != self.moment.revision:
            moment = Moment(self._revision, secrets.randbits(63))
            self.run("INSERT INTO nasion_history VALUES (?, ?)", *moment)
            self.run(
                "UPDATE nasion_gallery SET revision = ?, stamp = ?, model_id = ?, model_name = ?",
                *(*moment, self.model_id, self.model_name),
            )

    def follows(self, moment: Moment) -> bool:
        """Whether the gallery has been in that state, and so was not swapped for another since."""
        sql = "SELECT 1 FROM nasion_history WHERE revision = ? AND stamp = ?"
        return moment == self.moment or bool(self.run(sql, *moment))

    def check(self) -> None:
        """Read everything, and raise StorageError unless it is sound."""
        self.connection.check_pages()
        for record in self.records():
            self._fused_row(record.key)
            scans, parts = self.points(record.key), self._part_rows(record.key)
            if self.find(record.name) != record or not scans or parts.keys() - scans.keys():
                raise self.connection.damaged("a person's name or scans are not as stored")

    # People

    def count(self) -> int:
        return self.run("SELECT count(*) FROM nasion_people")[0][0]

    def everybody(self) -> list[int]:
        return [key for (key,) in self.run("SELECT id FROM nasion_people ORDER BY id")]

    def records(self, since: int = 0) -> list[Record]:
        """The people who were added or changed after a revision, the first enrolled first."""
        rows = self.run(f"SELECT {_RECORD} FROM nasion_people WHERE revision > ?", since)
        return sorted(map(self._record, rows))

    def records_of(self, people: Sequence[int]) -> list[Record]:
        return [*map(self._record, self._among(people, f"{_RECORD} FROM {_WITH_TEMPLATE}"))]

    def people(self, keys: Sequence[int]) -> list[Person]:
        """Those of them who are still enrolled, in the order given."""
        scans = "(SELECT count(*) FROM nasion_scans s WHERE s.person = nasion_people.id)"
        found = {}
        for *row, count, quality in self._among(
            keys, f"{_RECORD}, {scans}, quality FROM {_WITH_TEMPLATE}"
        ):
            own = self._record(row)
            expires = date.fromisoformat(own.expires) if own.expires else None
            since = datetime.fromtimestamp(own.enrolled_at, UTC)
            details = own.outside_id, expires, own.expired
            found[own.key] = Person(own.name, count, quality, since, *details)
        return [found[key] for key in keys if key in found]

    def find(self, name: str) -> Record | None:
        sql = f"SELECT {_RECORD} FROM nasion_people WHERE bucket = ? AND name = ?"
        return next(map(self._record, self.run(sql, bucket(name), name)), None)

    def find_alike(self, name: str) -> list[Record]:
        """Whoever has this name, but for case, spacing and invisible characters."""
        rows = self.run(f"SELECT {_RECORD} FROM nasion_people WHERE bucket = ?", bucket(name))
        wanted = folded(name)
        return [self._record(row) for row in rows if folded(row[2]) == wanted]

    def check_name_is_free(self, name: str, owner: Record | None = None, *, force: bool) -> None:
        """Refuse a name that is somebody else's or, unless forced, only looks like theirs."""
        if not folded(name):
            raise NasionError(f"The name {name!r} has nothing that can be seen; choose another.")
        others = [record.name for record in self.find_alike(name) if record != owner]
        if name in others:
            raise ConflictError(f"{name!r} is enrolled already; choose another name, or merge.")
        if others and not force:
            raise ConflictError(
                f"{name!r} differs from the enrolled {others[0]!r} only by case, spacing or"
                " invisible characters. Use that name or another, or force this one (--force)."
            )

    def require(self, name: str) -> Record:
        if record := self.find(name):
            return record
        raise NotEnrolledError(f"Nobody is enrolled as {name!r}; check the spelling and case.")

    def add_person(self, name: str) -> Record:
        return self.put_person(Record(self._revision + 1, int(time.time()), name))

    def put_person(self, record: Record) -> Record:
        """Write a person's row, in place of any with that key."""
        self.run("DELETE FROM nasion_people WHERE id = ?", record.key)
        self.run(
            f"INSERT INTO nasion_people (revision, bucket, {_RECORD}) VALUES ({_marks(8)})",
            *(self._next_revision(), bucket(record.name), *record, _record_checksum(record)),
        )
        return record

    def remove(self, person: int) -> None:
        self.drop_scans(person)
        self.run("DELETE FROM nasion_people WHERE id = ?", person)
        self.run("INSERT INTO nasion_removals VALUES (?, ?)", self._next_revision(), person)

    def removals_since(self, revision: int) -> list[int]:
        rows = self.run("SELECT person FROM nasion_removals WHERE revision > ?", revision)
        return [person for (person,) in rows]

    # Scans

    def scans(self, person: int) -> list[StoredScan]:
        rows = self.run(
            "SELECT id, coalesce(quality, 0), added_at FROM nasion_scans s LEFT JOIN nasion_parts p"
            " ON p.person = s.person AND scan = id AND model_id = ? WHERE s.person = ? ORDER BY id",
            *(self.model_id, person),
        )
        return [StoredScan(key, float(q), datetime.fromtimestamp(at, UTC)) for key, q, at in rows]

    def points(self, person: int, only: int | None = None) -> dict[int, Array]:
        """The (M, 3) float32 points of each of a person's scans, bit for bit as given."""
        sql = "SELECT id, points FROM nasion_scans WHERE person = ? AND id BETWEEN ? AND ?"
        rows = self.run(f"{sql} ORDER BY id", person, only or 0, only or self._revision)
        return {
            scan: np.frombuffer(self._unseal(blob, person), "<f4").reshape(-1, 3).copy()
            for scan, blob in rows
        }

    def add_scan(self, person: int, points_mm: Array, added_at: int | None = None) -> int | None:
        """Store a scan and give its ID, unless the person has that very one."""
        data = points_mm.astype("<f4").tobytes()
        mark = digest(data)
        if self.run("SELECT 1 FROM nasion_scans WHERE person = ? AND digest = ?", person, mark):
            return None
        scan = self._next_revision()
        self.run(
            f"INSERT INTO nasion_scans (person, id, added_at, digest, points) VALUES ({_marks(5)})",
            *(person, scan, added_at or int(time.time()), mark, seal(data, person)),
        )
        self.remember(person, [mark])
        return scan

    def copy_scans(self, person: int, source: "Tables", original: int) -> dict[int, int]:
        """Give a person another's scans; say what ID each has now, if it was new to them."""
        points, copies = source.points(original), {}
        for scan in source.scans(original):
            if copy := self.add_scan(person, points[scan.id], int(scan.added_at.timestamp())):
                copies[scan.id] = copy
        self.remember(person, source.digests(original))
        return copies

    def remove_scan(self, person: int, scan: int) -> None:
        self.put_templates(person, {s: t for s, t in self.templates(person).items() if s != scan})
        self.run("DELETE FROM nasion_scans WHERE person = ? AND id = ?", person, scan)

    def drop_scans(self, person: int) -> None:
        self._drop_templates(person)
        self.run("DELETE FROM nasion_scans WHERE person = ?", person)

    # The digests of scans, by which a removed person is known in a backup

    def digests(self, person: int) -> list[int]:
        """Of every scan that the person has or has had."""
        return [
            d for (d,) in self.run("SELECT digest FROM nasion_digests WHERE person = ?", person)
        ]

    def removed_digests(self) -> list[int]:
        rows = self.run(
            "SELECT DISTINCT digest FROM nasion_digests"
            " WHERE NOT EXISTS (SELECT 1 FROM nasion_people WHERE id = person)"
        )
        return [mark for (mark,) in rows]

    def remember(self, person: int, digests: Iterable[int]) -> None:
        for mark in digests:
            self.run(
                "INSERT INTO nasion_digests VALUES (?, ?) ON CONFLICT DO NOTHING", mark, person
            )

    def was_removed(self, digests: Iterable[int]) -> bool:
        """Whether some of these scans have been here, and nobody who had one still is."""
        sql = (
            "SELECT id FROM nasion_digests LEFT JOIN nasion_people ON id = person WHERE digest = ?"
        )
        return {owner for mark in digests for (owner,) in self.run(sql, mark)} == {None}

    # Templates

    def templates(self, person: int) -> "dict[int, Template]":
        """The template of each scan that the gallery's model can use."""
        return {scan: self._open(data) for scan, (_, data) in self._part_rows(person).items()}

    def fused(self, people: Sequence[int]) -> "list[tuple[Record, Template]]":
        """The templates that are searched, of those who have one, the first enrolled first."""
        rows = self._among(people, f"{_RECORD}, fused FROM {_WITH_TEMPLATE}")
        return [
            (self._record(row[:-1]), self._open(self._unseal(row[-1], row[0])))
            for row in sorted(rows)
            if row[-1] is not None
        ]

    def put_templates(self, person: int, parts: "Mapping[int, Template]") -> None:
        """Set the templates of a person's scans, and their fusion, and drop any other model's."""
        self._drop_templates(person)
        self.add_templates(person, self.model_id, parts)

    def add_templates(self, person: int, model_id: str, parts: "Mapping[int, Template]") -> None:
        """Give a person templates of a model, unless they have them."""
        from nasion.recognition.templates import fuse

        sql = "SELECT 1 FROM nasion_templates WHERE person = ? AND model_id = ?"
        if not self.run(sql, person, model_id):
            fused = _pack(fuse([*parts.values()])) if parts else (0.0, None)
            self._add_rows(person, model_id, fused, {s: _pack(t) for s, t in parts.items()})

    def copy_templates(
        self, person: int, source: "Tables", original: int, copies: Mapping[int, int]
    ) -> None:
        """After `copy_scans` from a gallery with this one's model, copy their templates."""
        parts = {copies[scan]: row for scan, row in source._part_rows(original).items()}
        self._add_rows(person, self.model_id, source._fused_row(original), parts)

    def vectors_since(self, revision: int) -> Iterator[tuple[Array, Array]]:
        """Batches of (N,) keys and (N, D) fused vectors that were written after a revision."""
        while rows := self.run(
            "SELECT revision, person, fused FROM nasion_templates"
            " WHERE revision > ? AND model_id = ? AND fused IS NOT NULL ORDER BY revision LIMIT ?",
            *(revision, self.model_id, BATCH_ROWS),
        ):
            revision = rows[-1][0]
            packed = [unseal(self.connection, blob, person) for _, person, blob in rows]
            keys = np.array([person for _, person, _ in rows], np.int64)
            yield keys, _template_type().vectors_from_bytes(packed)

    def rewritten_since(self, revision: int) -> list[int]:
        """The people whose template was written after a revision."""
        sql = "SELECT person FROM nasion_templates WHERE revision > ? AND model_id = ?"
        return [person for (person,) in self.run(sql, revision, self.model_id)]

    # Changing the model

    def lacking(self, model_id: str) -> list[int]:
        """The people who have no template of this model yet."""
        rows = self.run(
            "SELECT id FROM nasion_people WHERE NOT EXISTS"
            " (SELECT 1 FROM nasion_templates WHERE person = id AND model_id = ?) ORDER BY id",
            model_id,
        )
        return [person for (person,) in rows]

    def switch_model(self, model_id: str, model_name: str) -> None:
        for table in ("nasion_templates", "nasion_parts"):
            self.run(f"DELETE FROM {table} WHERE model_id <> ?", model_id)
        self.model_id, self.model_name = model_id, model_name
        self._next_revision()

    def _fused_row(self, person: int) -> tuple[float, bytes | None]:
        sql = "SELECT quality, fused FROM nasion_templates WHERE person = ? AND model_id = ?"
        for quality, blob in self.run(sql, person, self.model_id):
            return quality, None if blob is None else self._unseal(blob, person)
        raise self.connection.damaged("a template is missing")

    def _part_rows(self, person: int) -> dict[int, tuple[float, bytes]]:
        rows = self.run(
            "SELECT scan, quality, template FROM nasion_parts"
            " WHERE person = ? AND model_id = ? ORDER BY scan",
            *(person, self.model_id),
        )
        return {scan: (quality, self._unseal(blob, person)) for scan, quality, blob in rows}

    def _add_rows(
        self,
        person: int,
        model_id: str,
        fused: tuple[float, bytes | None],
        parts: Mapping[int, tuple[float, bytes]],
    ) -> None:
        self.run(
            "INSERT INTO nasion_templates (revision, person, model_id, quality, fused)"
            f" VALUES ({_marks(5)})",
            *(self._next_revision(), person, model_id),
            *(fused[0], fused[1] and seal(fused[1], person)),
        )
        for scan, (quality, data) in parts.items():
            self.run(
                "INSERT INTO nasion_parts (person, model_id, scan, quality, template)"
                f" VALUES ({_marks(5)})",
                *(person, model_id, scan, quality, seal(data, person)),
            )

    def _drop_templates(self, person: int) -> None:
        for table in ("nasion_templates", "nasion_parts"):
            self.run(f"DELETE FROM {table} WHERE person = ?", person)

    def _among(self, people: Sequence[int], select: str) -> Iterator[Any]:
        for start in range(0, len(people), BATCH_ROWS):
            batch = people[start : start + BATCH_ROWS]
            sql = f"SELECT {select} AND id IN ({_marks(len(batch))})"
            yield from self.run(sql, self.model_id, *batch)

    def _record(self, row: Sequence[Any]) -> Record:
        record = Record(*row[:-1])
        if _record_checksum(record) != row[-1]:
            raise self.connection.damaged("a name fails its checksum")
        return record

    def _open(self, data: bytes) -> "Template":
        return _template_type().from_bytes(data, self.model_id)

    def _unseal(self, blob: bytes, person: int) -> bytes:
        return unseal(self.connection, blob, person)

    def _next_revision(self) -> int:
        self._revision += 1
        return self._revision


def read_header(connection: Connection) -> Sequence[Any]:
    """The gallery's one row, whose first value is its format."""
    rows = connection.run("SELECT * FROM nasion_gallery")
    if len(rows) != 1 or not isinstance(rows[0][0], int):
        raise connection.damaged("its header is missing")
    return rows[0]


@cache
def _template_type() -> "type[Template]":
    from nasion.recognition import Template

    return Template


def _pack(template: "Template") -> tuple[float, bytes]:
    return float(np.float32(template.quality)), template.to_bytes()


def _record_checksum(record: Record) -> int:
    text = f"{record.enrolled_at}\0{record.name}\0{record.outside_id or ''}\0{record.expires or ''}"
    return checksum(text.encode(), record.key)


def _marks(count: int) -> str:
    return ", ".join("?" * count)
