"""Templates and thumbnails of an archive's files, kept so that a run resumes."""

import hashlib
import io
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from nasion.errors import NasionError, NoFaceError
from nasion.faces import Face, find_face
from nasion.faces.picture import face_picture
from nasion.gallery.frames import fuse_frames, map_with_cameras
from nasion.parallel import try_each_forked
from nasion.recognition import Recognizer, Template
from nasion.scans import Camera, Reading, Scan

THUMBNAIL_PIXELS = 112

_SCHEMA = """
PRAGMA secure_delete = ON;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS archive_scans (
    path BLOB PRIMARY KEY, stamp TEXT, template BLOB, others INTEGER, thumbnail BLOB,
    error BLOB, reason TEXT, cameras TEXT
);
"""


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    """A file's template, or else why it has none. A video's is the fusion of its frames."""

    path: Path
    template: Template | None
    error: NasionError | None = None
    cameras: Sequence[str] = ()


class TemplateCache:
    """An SQLite file that only its owner can read. It holds biometric data.

    A file is embedded again when its size or times, the model, the camera or Nasion has changed.

    Attributes:
        embedded: How many files `entries` did not find here.
    """

    def __init__(
        self, path: Path, recognizer: Recognizer, camera: Camera | Reading | None = None
    ) -> None:
        self.path, self.recognizer, self.camera, self.embedded = path, recognizer, camera, 0
        self._settings = f"{version('nasion')} {recognizer.model_id} {camera!r}"

    def entries(
        self, paths: Sequence[Path], progress: Callable[[list[int]], Iterable[int]] = iter
    ) -> list[Entry]:
        """Each file's entry. Every new one is saved at once, and deleted files are forgotten."""
        stamps = [self._stamp(path) for path in paths]
        with self._open() as database:
            keys = database.execute("SELECT path FROM archive_scans").fetchall()
            gone = [key for key in keys if not os.path.lexists(key[0])]
            with database:
                database.executemany("DELETE FROM archive_scans WHERE path = ?", gone)
            entries = {
                position: entry
                for position, path in enumerate(paths)
                if (entry := self._stored(database, path, stamps[position]))
            }
            new = [position for position in range(len(paths)) if position not in entries]
            outcomes = try_each_forked(self._embed, [paths[position] for position in new])
            for position, outcome in zip(progress(new), outcomes, strict=True):
                entries[position] = _keep(database, paths[position], stamps[position], outcome)
        self.embedded = len(new)
        return [entries[position] for position in range(len(paths))]

    def thumbnails(self, paths: Iterable[Path]) -> dict[Path, bytes]:
        """A JPEG of the aligned face of each file that has one."""
        query = "SELECT thumbnail FROM archive_scans WHERE path = ? AND thumbnail IS NOT NULL"
        with self._open() as database:
            return {p: row[0] for p in paths for row in database.execute(query, [_key(p)])}

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.path.touch(0o600)
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database:
                tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
                if {name for (name,) in tables} - {"archive_scans"}:
                    raise NasionError(f"{self.path} holds other data; give --out another folder.")
                database.executescript(_SCHEMA)
                yield database
        except sqlite3.Error as error:
            raise NasionError(
                f"Cannot use {self.path} ({error}). If it is damaged, delete it and run again."
            ) from None

    def _stamp(self, path: Path) -> str | None:
        try:
            status, beside = path.stat(), Camera.beside(path)
        except (NasionError, OSError, ValueError):
            return None
        facts = status.st_size, status.st_mtime_ns, status.st_ctime_ns, self._settings, beside
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def _stored(self, database: sqlite3.Connection, path: Path, stamp: str | None) -> Entry | None:
        columns = "template, others, error, reason, cameras"
        query = f"SELECT {columns} FROM archive_scans WHERE path = ? AND stamp = ?"
        if not (row := database.execute(query, (_key(path), stamp)).fetchone()):
            return None
        if row[0] is None:
            return Entry(path, None, NoFaceError(os.fsdecode(row[2]), row[3]))
        template = Template.from_bytes(row[0], self.recognizer.model_id)
        return Entry(path, replace(template, others=row[1]), cameras=json.loads(row[4]))

    def _embed(self, path: Path) -> tuple[Template, bytes, list[str]]:
        best: list[tuple[float, Face]] = []

        def embed(scan: Scan) -> Template:
            template = self.recognizer.embed(face := find_face(scan))
            if not best or template.quality > best[0][0]:
                best[:] = [(template.quality, face)]
            return template

        frames, cameras = map_with_cameras(embed, path, self.camera)
        template = fuse_frames(self.recognizer, frames)
        face_picture(best[0][1], THUMBNAIL_PIXELS).save(thumbnail := io.BytesIO(), "JPEG")
        # As it is stored, so that a rerun gives the same result to the last digit.
        stored = Template.from_bytes(template.to_bytes(), template.model_id)
        return replace(stored, others=template.others), thumbnail.getvalue(), cameras


def _keep(
    database: sqlite3.Connection,
    path: Path,
    stamp: str | None,
    outcome: tuple[Template, bytes, list[str]] | NasionError,
) -> Entry:
    row: tuple[object, ...]
    if isinstance(outcome, NasionError):
        text = str(outcome).removeprefix(f"{path}: ")
        entry = Entry(path, None, NasionError(text, outcome.reason))
        if not isinstance(outcome, NoFaceError):
            return entry  # The cause may pass, so it is tried again and its last entry stays.
        row = None, 0, None, os.fsencode(text), outcome.reason
    else:
        entry = Entry(path, template := outcome[0], cameras=outcome[2])
        row = template.to_bytes(), template.others, outcome[1], None, None
    row = _key(path), stamp, *row, json.dumps(entry.cameras)
    with database:
        database.execute("REPLACE INTO archive_scans VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
    return entry


def _key(path: Path) -> bytes:
    return os.fsencode(path.absolute())
