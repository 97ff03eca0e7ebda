"""Galleries and exports of the first format. Never remake the files, which hold generated people.

Commit 24ca517 wrote multi-scan.sqlite, and export.sqlite from it when Ada had one scan.
"""

import itertools
import os
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from benchmarks.durability import FORK
from nasion import Recognizer, read_scan
from nasion.demo import CAMERA, demo_scans
from nasion.gallery import Gallery, StorageError
from nasion.gallery.storage.store import Store
from nasion.gallery.storage.tables import Tables

RELEASED = Path(__file__).parents[1] / "released"
CHECKSUMS = {"Ada": [463831435, 617112269, 4068551569], "ada": [151002133]}


def rows_of(table):
    with closing(sqlite3.connect(RELEASED / "multi-scan.sqlite")) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(f"SELECT * FROM {table}")]


@pytest.fixture
def old(location):
    """multi-scan.sqlite, as that commit would have stored it in either database."""
    if isinstance(location, Path):
        return shutil.copyfile(RELEASED / "multi-scan.sqlite", location)
    import psycopg

    with psycopg.connect(location) as connection:
        for entry in filter(lambda entry: entry["sql"], rows_of("sqlite_master")):
            sql = entry["sql"].replace("padding BLOB DEFAULT (zeroblob(1024)),", "")
            connection.execute(sql.replace("INTEGER", "BIGINT").replace("BLOB", "BYTEA"))
            for row in rows_of(entry["name"]) if entry["type"] == "table" else ():
                row.pop("padding", None)
                marks = ", ".join(["%s"] * len(row))
                connection.execute(f"INSERT INTO {entry['name']} VALUES ({marks})", [*row.values()])
    return location


def checksums(gallery):
    return {
        name: sorted(zlib.crc32(face.points_mm.tobytes()) for face in gallery.faces(name))
        for name in gallery.names()
    }


def format_of(location):
    from nasion.gallery.storage.store import _connect

    with closing(_connect(str(location), False)) as database, database.transaction() as connection:
        return connection.run("SELECT format_version FROM nasion_gallery")[0][0]


def test_a_gallery_opens_whole(old):
    with closing(Store(old, create=False)) as store, store.transaction() as tables:
        tables.check()
        [(ada, fused)] = tables.fused([tables.require("Ada").key])
    [person] = [row for row in rows_of("nasion_people") if row["name"] == "Ada"]
    [stored] = [row for row in rows_of("nasion_templates") if row["person"] == person["id"]]
    np.testing.assert_allclose(fused.vector, np.frombuffer(stored["fused"], "<f4")[1:-1], atol=1e-6)
    assert (fused.frames, ada.enrolled_at, format_of(old)) == (3, person["enrolled_at"], 2)
    with Gallery(old) as gallery:
        assert checksums(gallery) == CHECKSUMS
        probes = [read_scan(demo_scans()[name][0], CAMERA) for name in ("Ada", "Ben")]
        assert [gallery.identify(probe).name for probe in probes] == ["Ada", "ada"]


def test_a_killed_migration_changes_nothing(old):
    def migrate(step):
        steps, real = itertools.count(), Tables.__init__

        def watch(tables, connection):
            run = connection.run

            def run_or_die(sql, *values):
                if next(steps) == step or sql == "COMMIT":
                    os.kill(os.getpid(), 9)
                return run(sql, *values)

            if isinstance(old, Path):
                run("PRAGMA cache_size = 1")  # So that the file itself is half rewritten.
            connection.run = run_or_die
            real(tables, connection)

        Tables.__init__ = watch
        Gallery(old)

    for step in (0, 12, 24, 36, None):
        (child := FORK.Process(target=migrate, args=(step,))).start()
        child.join()
        assert (child.exitcode, format_of(old)) == (-9, 1)
    with Gallery(old) as gallery:
        gallery.check()
        assert checksums(gallery) == CHECKSUMS


def test_programs_that_start_together_migrate_once(old):
    with FORK.Pool(3) as pool:
        assert pool.map(people_in, [old] * 3) == [2] * 3


def people_in(location):
    with Gallery(location) as gallery:
        return len(gallery.people())


def test_an_old_gallery_is_imported_and_left_as_it_is(old, tmp_path):
    with Gallery(tmp_path / "new.db") as gallery:
        assert gallery.import_from(old).added == ["Ada", "ada"]
        assert (checksums(gallery), format_of(old)) == (CHECKSUMS, 1)


def test_an_old_export_restores_but_not_the_removed(old, tmp_path):
    export = shutil.copyfile(RELEASED / "export.sqlite", tmp_path / "export.db")
    with Gallery(old, Recognizer()) as gallery:
        gallery.remove("Ada")
        imported = gallery.import_from(export)
        assert (imported.removed, imported.skipped) == (["Ada"], ["ada"])
        assert gallery.import_from(export, restore_removed=True, force=True).added == ["Ada"]
        assert gallery.identify(read_scan(demo_scans()["Ada"][0], CAMERA)).name == "Ada"
    assert export.read_bytes() == (RELEASED / "export.sqlite").read_bytes()


def test_a_read_only_file_is_read_as_it_is(tmp_path, read_only):
    path = shutil.copyfile(RELEASED / "multi-scan.sqlite", tmp_path / "people.db")
    with Gallery(read_only(path)) as gallery:
        assert checksums(gallery) == CHECKSUMS
        shutil.copyfile(RELEASED / "export.sqlite", path)
        assert [person.scans for person in gallery.people()] == [1, 1]
        with pytest.raises(StorageError, match="allowed to write"):
            gallery.remove("Ada")


def test_an_old_backup_that_is_copied_over_an_open_gallery_is_followed(tmp_path):
    with Gallery(tmp_path / "people.db") as gallery:
        shutil.copyfile(RELEASED / "multi-scan.sqlite", tmp_path / "people.db")
        assert checksums(gallery) == CHECKSUMS


def test_a_damaged_file_is_not_migrated(tmp_path):
    data = (RELEASED / "multi-scan.sqlite").read_bytes()
    damaged = data.replace(rows_of("nasion_scans")[-1]["points"][5000:5008], bytes(8))
    (path := tmp_path / "people.db").write_bytes(damaged)
    with pytest.raises(StorageError, match="checksum"):
        Gallery(path)
    assert path.read_bytes() == damaged


def test_a_migration_leaves_nothing_that_removal_cannot_reach(tmp_path):
    path = shutil.copyfile(RELEASED / "multi-scan.sqlite", tmp_path / "people.db")
    blobs = [row["points"] for row in rows_of("nasion_scans")]
    blobs += [row["parts"] for row in rows_of("nasion_templates")]
    with Gallery(path) as gallery:
        for name in gallery.names():
            gallery.remove(name)
    left = path.read_bytes().replace(bytes(16), b"")
    pieces = [
        b"Ada",
        *(blob[at : at + 12] for blob in blobs for at in range(0, len(blob) - 12, 400)),
    ]
    assert [piece for piece in pieces if piece in left] == []
