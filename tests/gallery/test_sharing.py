"""One gallery among forks, threads and other programs, and a file that changes under it."""

import os
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from benchmarks.durability import FORK, enrol_people
from benchmarks.stand_in import StandInRecognizer
from benchmarks.stand_in import stand_in_face as face
from nasion.gallery import Gallery, StorageError
from nasion.gallery.storage.tables import Tables

PATIENCE_S = 30


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_children_get_their_own_answers(gallery, location):
    enrol_people(location, range(4))
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            assert gallery.identify(face(0), log=False).name == "0"
            gallery.rename("0", "0")

    def visit(person):
        gallery.enroll(str(person), face(person, take=1))
        assert {gallery.identify(face(person, take)).name for take in range(40)} == {str(person)}
        gallery.close()

    gallery.identify(face(1))
    children = [FORK.Process(target=visit, args=(person,), daemon=True) for person in (1, 2, 3)]
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        for child in children:
            child.start()
        stop.set()
        for child in children:
            child.join(PATIENCE_S)
        busy.result()
    assert [child.exitcode for child in children] == [0, 0, 0]
    assert [person.scans for person in gallery.people()] == [1, 2, 2, 2]
    assert sum(entry.action == "identified" for entry in gallery.log()) == 1 + 3 * 40


def export_over(source, path):
    with Gallery(source) as gallery:
        gallery.export_to(path, overwrite=True)


@pytest.mark.parametrize("swap", [export_over, shutil.copyfile, os.replace])
@pytest.mark.parametrize("others", [range(3, 5), range(3, 6), range(3, 9)], ids=len)
def test_a_replaced_file_is_followed(tmp_path, swap, others):
    enrol_people(path := tmp_path / "people.db", range(3))
    enrol_people(tmp_path / "other.db", others)
    with Gallery(path, StandInRecognizer()) as gallery:
        assert (gallery.identify(face(0)).name, len(gallery.people())) == ("0", 3)
        swap(tmp_path / "other.db", path)
        assert "identified" not in {entry.action for entry in gallery.log() if entry.name}
        assert [gallery.identify(face(person)).name for person in (0, 4)] == [None, "4"]
        assert [person.name for person in gallery.people()] == [*map(str, others)]
        gallery.remove("4")
    with Gallery(path) as reopened:
        assert "4" not in reopened.names()


def test_a_deleted_file_names_nobody_until_there_is_another(tmp_path):
    enrol_people(path := tmp_path / "people.db", [1])
    with Gallery(path, StandInRecognizer()) as gallery:
        gallery.prepare()
        path.unlink()
        for call in (gallery.prepare, lambda: gallery.identify(face(1))):
            with pytest.raises(StorageError, match="is gone"):
                call()
        enrol_people(path, [2])
        assert [gallery.identify(face(person)).name for person in (1, 2)] == [None, "2"]


@pytest.mark.parametrize("job", ["check", "export"])
def test_searches_go_on_during_a_long_read_and_an_enrolment(
    gallery, location, tmp_path, monkeypatch, job
):
    enrol_people(location, [1])
    begun, may_end, records = threading.Event(), threading.Event(), Tables.records

    def slow(tables):
        rows = records(tables)
        begun.set()
        may_end.wait(2 * PATIENCE_S)
        return rows

    def search():
        return {gallery.identify(face(1, take)).name for take in range(300)}

    monkeypatch.setattr(Tables, "records", slow)
    with ThreadPoolExecutor(3) as pool:
        jobs = {"check": gallery.check, "export": lambda: gallery.export_to(tmp_path / "b.db")}
        reading = pool.submit(jobs[job])
        begun.wait(PATIENCE_S)
        enrolment = pool.submit(gallery.enroll, "2", face(2))
        try:
            assert pool.submit(search).result(PATIENCE_S) == {"1"}
        finally:
            may_end.set()
        reading.result()
        assert enrolment.result().added == 1


def test_searches_go_on_while_an_enrolment_waits_for_another_programs_read(tmp_path):
    enrol_people(path := tmp_path / "people.db", [1])
    with (
        Gallery(path, StandInRecognizer()) as gallery,
        ThreadPoolExecutor(2) as pool,
        closing(sqlite3.connect(path)) as browser,
    ):
        browser.executescript("BEGIN; SELECT count(*) FROM nasion_people")
        enrolment = pool.submit(gallery.enroll, "2", face(2))
        searches = pool.submit(lambda: {gallery.identify(face(1, t)).name for t in range(300)})
        assert (searches.result(PATIENCE_S), enrolment.done()) == ({"1"}, False)
        browser.rollback()
        assert enrolment.result().added == 1
