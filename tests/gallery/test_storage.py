"""Crashes, damage, erasure and the file itself."""

import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from benchmarks import durability
from benchmarks.durability import enrol_people
from benchmarks.stand_in import StandInRecognizer
from benchmarks.stand_in import stand_in_face as face
from nasion.gallery import Gallery, StorageError
from nasion.gallery.storage import sqlite
from nasion.gallery.storage.store import Store
from nasion.recognition import Template


@pytest.fixture
def path(tmp_path):
    enrol_people(tmp_path / "people.db", range(5))
    return tmp_path / "people.db"


def test_kills_lose_nothing(location):
    assert durability.survive_kills(location, kills=6).total() == 6


def test_eight_processes_enrol_at_once(location):
    assert durability.survive_crowd(location, processes=8, people_each=4) == 32


def test_a_full_disk_loses_nothing(tmp_path):
    count, messages = durability.survive_full_disk(tmp_path / "people.db", limit_bytes=120_000)
    assert count > 5
    assert [("space" in message) for message in messages] == [True, True]


def test_a_newer_format_is_refused(gallery, location):
    with closing(Store(location, create=False)) as store, store.transaction("write") as tables:
        tables.run("UPDATE nasion_gallery SET format_version = 3")
    for call in (lambda: Gallery(location), lambda: gallery.enroll("Ada", face(1))):
        with pytest.raises(StorageError, match="upgrade Nasion"):
            call()


def flip(data, needle):
    at = data.index(needle)
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "text": lambda data: b"name,face\n" * 200,
    "cut short": lambda data: data[: len(data) // 2],
    "last bytes lost": lambda data: data[:-900],
    "pages overwritten": lambda data: data[:20_000] + b"\xff" * 4096 + data[24_096:],
    "a bit of a scan": lambda data: flip(data, face(3).points_mm.tobytes()[2000:2004]),
    "a bit of a name": lambda data: flip(data, b"Lovelace"),
    "a bit of a template": lambda data: flip(
        data, StandInRecognizer().embed(face(3)).vector.tobytes()[100:108]
    ),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_file_is_refused_and_left_untouched(path, damage):
    with Gallery(path, StandInRecognizer()) as gallery:
        gallery.enroll("Lovelace", face(9))
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    with pytest.raises(StorageError, match="damaged"):
        Gallery(path, StandInRecognizer("second"))
    assert (path.read_bytes(), list(path.parent.iterdir())) == (damaged, [path])


def test_no_damage_to_the_schema_gives_a_traceback(path):
    data, refused = path.read_bytes(), 0
    start = data.index(b"CREATE TABLE nasion_gallery")
    for at in range(start - 40, start + 260, 3):
        for byte in (b"\xff", b"x"):
            path.write_bytes(data[:at] + byte + data[at + 1 :])
            try:
                Gallery(path).close()
            except StorageError:
                refused += 1
    assert refused > 40


def test_sqlite_gets_a_plain_path_and_keywords(path, monkeypatch):
    """A Windows share has no URI that SQLite takes, and Python 3.15 takes no positional timeout."""
    connect, asked = sqlite3.connect, set()

    def strict(database, /, **options):
        asked.add((database, options.get("uri", False)))
        return connect(database, **options)

    monkeypatch.setattr(sqlite3, "connect", strict)
    Gallery(path).close()
    assert asked == {(path, False)}


def test_damage_in_a_large_file_is_found_when_it_is_read(path, monkeypatch):
    monkeypatch.setattr(sqlite, "SMALL_BYTES", 0)
    path.write_bytes(DAMAGE["a bit of a template"](path.read_bytes()))
    with Gallery(path, StandInRecognizer()) as gallery:
        for call in (gallery.check, lambda: gallery.identify(face(1))):
            with pytest.raises(StorageError, match="checksum"):
                call()


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE invoices (total)",
        "CREATE TABLE nasion_gallery (format_version); INSERT INTO nasion_gallery VALUES (3)",
    ],
    ids=["another program's", "newer"],
)
def test_another_database_is_left_untouched(tmp_path, script):
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.executescript(f"PRAGMA journal_mode = WAL; {script}")
    before = (tmp_path / "other.db").read_bytes()
    with pytest.raises(StorageError, match="left as it is"):
        Gallery(tmp_path / "other.db")
    assert (tmp_path / "other.db").read_bytes() == before


def test_only_the_owner_can_read_the_file_whatever_its_name(tmp_path):
    path = tmp_path / "who? #1 100%.db"
    enrol_people(path, [1])
    assert [(file, file.stat().st_mode & 0o777) for file in tmp_path.iterdir()] == [(path, 0o600)]
    for unusable in (tmp_path, tmp_path / "absent" / "people.db", "mysql://localhost/people"):
        with pytest.raises(StorageError):
            Gallery(unusable)


def files_beside(path):
    return b"".join(file.read_bytes() for file in path.parent.iterdir())


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_removal_erases_names_points_and_every_models_templates(path, journal):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA journal_mode = {journal}")
    faces, models = [face(9, take) for take in range(2)], ["first", "second"]
    arrays = [f.points_mm for f in faces]
    arrays += [StandInRecognizer(m).embed(f).vector for m in models for f in [*faces, faces]]
    secrets = [b"Byron", b"Lovelace", b"lovelace", b"staff-1815"]
    secrets += [row.tobytes() for array in arrays for row in array.reshape(-1, 2)]
    with Gallery(path, StandInRecognizer()) as gallery:
        gallery.enroll("Byron", faces[0])
        gallery.enroll("Byron", faces[1])
        gallery.rename("Byron", "Lovelace")
        gallery.update("Lovelace", outside_id="staff-1815")
        assert gallery.identify(faces[0]).name == "Lovelace"
    with Gallery(path, StandInRecognizer("second")) as gallery:
        gallery.migrate()
        before = files_beside(path)
        assert sum(secret in before for secret in secrets) > 0.8 * len(secrets)
        gallery.remove("Lovelace")
        after = files_beside(path)
    assert [secret for secret in secrets if secret in after] == []


def test_erasure_survives_rows_moving_between_pages(tmp_path):
    """`secure_delete` alone leaves a few of these behind."""
    chance = random.Random(0)
    names = [chance.randbytes(chance.randint(6, 40)).hex() for _ in range(2000)]
    with closing(Store(tmp_path / "people.db", create=True)) as store:
        with store.transaction("write") as tables:
            for name in names:
                row = np.frombuffer(name[:12].encode() * chance.randint(1, 8), np.float32)
                tables.put_templates(tables.add_person(name).key, {1: Template(row, 1, "")})
        chance.shuffle(names)
        with store.transaction("write") as tables:
            for name in names[1000:]:
                tables.remove(tables.require(name).key)
    data = files_beside(tmp_path / "people.db").replace(bytes(16), b"")
    assert names[0].encode() in data
    assert [name for name in names[1000:] if name[:12].encode() in data] == []


def test_postgres_reconnects_and_never_shows_its_password(new_postgres_url):
    import psycopg

    url = new_postgres_url()
    with Gallery(url, StandInRecognizer()) as gallery, psycopg.connect(url) as connection:
        gallery.enroll("Ada", face(1))
        dropped = connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        assert set(dropped.fetchall()) == {(True,)}
        assert gallery.identify(face(1)).name == "Ada"
        assert "hunter2" not in gallery.label
    for wrong in (url.replace("/postgres?", "/absent?"), url.replace("hunter2", "%hunter2")):
        with pytest.raises(StorageError) as refusal:
            Gallery(wrong)
        assert "hunter2" not in str(refusal.value)
