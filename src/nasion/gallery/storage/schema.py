"""Gallery format 2: its tables, the same in either database, and the checksums in them."""

import hashlib
import zlib

from nasion.gallery.names import folded
from nasion.gallery.storage.database import Connection

FORMAT_VERSION = 2
DEFAULT_LOG_DAYS = 90

# The header of every format starts with these columns.
_HEADER = """
CREATE TABLE nasion_gallery (
    format_version {integer} NOT NULL, revision {integer} NOT NULL,
    model_id TEXT NOT NULL, model_name TEXT NOT NULL);
INSERT INTO nasion_gallery VALUES (0, 0, '', '')
"""

# Every change to a person takes the next revision, which is also the key of a new person or scan.
# So what is held in memory catches up by reading the rows and removals past the revision that it
# last saw. The random stamp in `history` tells it when the gallery was swapped for another.
#
# Personal data come after {padding}, and names are indexed by a 12-bit bucket: see sqlite.py.
#
# A person has a fused template of the gallery's model and, while that is being changed, one of the
# next. `parts` has the template of each scan that the model can use.
#
# `digests` has a hash of each scan that a person has ever had, and outlives the person. The log
# names people by key alone, so a removal takes the name out of it.
_TABLES = """
ALTER TABLE nasion_gallery ADD COLUMN stamp {integer} NOT NULL DEFAULT 0;
ALTER TABLE nasion_gallery ADD COLUMN log_days {integer} NOT NULL DEFAULT {log_days};
UPDATE nasion_gallery SET format_version = {version};
CREATE {temporary} TABLE nasion_people (
    id {integer} PRIMARY KEY, revision {integer} NOT NULL UNIQUE, bucket {integer} NOT NULL,
    enrolled_at {integer} NOT NULL,
    {padding} name TEXT NOT NULL, outside_id TEXT, expires TEXT, checksum {integer} NOT NULL);
CREATE INDEX nasion_people_by_bucket ON nasion_people (bucket);
CREATE {temporary} TABLE nasion_scans (
    person {integer} NOT NULL, id {integer} NOT NULL, added_at {integer} NOT NULL,
    digest {integer} NOT NULL, {padding} points {bytes} NOT NULL, PRIMARY KEY (person, id));
CREATE {temporary} TABLE nasion_templates (
    revision {integer} PRIMARY KEY, person {integer} NOT NULL, model_id TEXT NOT NULL,
    quality DOUBLE PRECISION NOT NULL, {padding} fused {bytes}, UNIQUE (person, model_id));
CREATE {temporary} TABLE nasion_parts (
    person {integer} NOT NULL, model_id TEXT NOT NULL, scan {integer} NOT NULL,
    quality DOUBLE PRECISION NOT NULL, {padding} template {bytes} NOT NULL,
    PRIMARY KEY (person, model_id, scan));
CREATE {temporary} TABLE nasion_removals (
    revision {integer} PRIMARY KEY, person {integer} NOT NULL);
CREATE {temporary} TABLE nasion_history (revision {integer} PRIMARY KEY, stamp {integer} NOT NULL);
CREATE {temporary} TABLE nasion_digests (
    digest {integer} NOT NULL, person {integer} NOT NULL, PRIMARY KEY (digest, person));
CREATE INDEX nasion_digests_by_person ON nasion_digests (person);
CREATE {temporary} TABLE nasion_tokens (
    name TEXT PRIMARY KEY, role TEXT NOT NULL, created_at {integer} NOT NULL,
    hash TEXT NOT NULL UNIQUE);
CREATE {temporary} TABLE nasion_log (
    id {counter} PRIMARY KEY, at_us {integer} NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL,
    person {integer}, detail TEXT NOT NULL);
CREATE INDEX nasion_log_by_time ON nasion_log (at_us, id);
CREATE INDEX nasion_log_by_person ON nasion_log (person, at_us, id)
"""

_CHECKSUM_OF_SEALED = 0x2144DF1C  # The CRC-32 of any bytes that end with their own CRC-32.


def create_gallery(connection: Connection) -> None:
    """Make an empty gallery."""
    for statement in _HEADER.format_map(connection.column_types).split(";"):
        connection.run(statement)
    add_tables(connection)


def add_tables(connection: Connection, *, temporary: bool = False) -> None:
    """Make this format's tables beside a bare header."""
    words = {"version": FORMAT_VERSION, "log_days": DEFAULT_LOG_DAYS}
    script = _TABLES.format(**connection.column_types, **words, temporary="TEMP" * temporary)
    for statement in script.split(";"):
        connection.run(statement)


def bucket(name: str) -> int:
    """Enough of a hash to find a name and its like fast, and too little to give it away."""
    return zlib.crc32(folded(name).encode()) & 0xFFF


def digest(points: bytes) -> int:
    """63 bits of a hash of a scan. They recognise that very scan, and say nothing of the face."""
    return int.from_bytes(hashlib.sha256(points).digest()[:8]) >> 1


def checksum(data: bytes, person: int) -> int:
    """A CRC-32 that ties the data to their owner."""
    return zlib.crc32(data, person & 0xFFFFFFFF)


def seal(data: bytes, person: int) -> bytes:
    return data + checksum(data, person).to_bytes(4, "little")


def unseal(connection: Connection, blob: bytes, person: int) -> bytes:
    if not isinstance(blob, bytes) or checksum(blob, person) != _CHECKSUM_OF_SEALED:
        raise connection.damaged("a face fails its checksum")
    return blob[:-4]
