import csv
import getpass
import time
from datetime import timedelta

import pytest

from benchmarks.durability import FORK, enrol_people
from benchmarks.stand_in import StandInRecognizer
from benchmarks.stand_in import stand_in_face as face
from nasion.gallery import ConflictError, Gallery, StorageError, acting_as, csv_lines
from nasion.gallery.access import log


def events(gallery, *name, **options):
    return [(entry.action, entry.name) for entry in gallery.log(*name, **options)]


def test_the_log_says_who_did_what_and_forgets_the_removed(gallery, tmp_path):
    gallery.enroll("Ada", face(1))
    with acting_as("token:door"):
        gallery.identify(face(1, 1))
        gallery.identify(face(2))
        gallery.verify("Ada", face(2))
    with pytest.raises(ConflictError):
        gallery.enroll("Ada", face(2))
    gallery.export_to(tmp_path / "backup.db")
    actions = ["enrolled", "identified", "unknown", "not_verified", "exported"]
    assert events(gallery) == [*zip(actions, ["Ada", "Ada", None, "Ada", None], strict=True)]
    user = f"user:{getpass.getuser()}"
    assert [entry.actor for entry in gallery.log()] == [user, *["token:door"] * 3, user]

    gallery.identify(face(1, 1))
    gallery.remove("Ada")
    gallery.enroll("Ada", face(3))
    *earlier, last = gallery.log()
    assert "Ada" not in repr(earlier)
    assert [entry.action for entry in earlier if entry.removed][-2:] == ["identified", "removed"]
    assert list(gallery.log("Ada")) == [last]


def test_a_tracker_logs_only_its_final_answer(gallery):
    gallery.enroll("Ada", face(1))
    answers = [gallery.identify(face(1, take), looks=3, log=False) for take in range(3)]
    gallery.record(answers[-1])
    gallery.record(None)
    assert events(gallery)[1:] == [("identified", "Ada"), ("unknown", None)]


def test_the_log_is_read_by_time_in_either_direction(gallery, monkeypatch):
    monkeypatch.setattr(log, "BATCH_ROWS", 2)
    for person in range(7):
        gallery.enroll(str(person), face(person))
    entries = list(gallery.log())
    assert [entry.name for entry in entries] == gallery.names()
    span = {"since": entries[1].at, "until": entries[6].at}
    assert list(gallery.log(**span)) == entries[1:6]
    assert list(gallery.log(**span, newest_first=True)) == entries[5:0:-1]


def test_entries_are_erased_after_the_retention_time(gallery, monkeypatch):
    gallery.keep_log(10)
    gallery.enroll("Ada", face(1))
    now = time.time_ns
    with monkeypatch.context() as later:
        later.setattr(time, "time_ns", lambda: now() + timedelta(11) // timedelta(0, 1) * 10**9)
        assert events(gallery) == []
        gallery.enroll("Bo", face(2))
    assert (events(gallery), gallery.log_days()) == ([("enrolled", "Bo")], 10)
    gallery.keep_log(0)
    gallery.identify(face(1))
    gallery.remove("Bo")
    gallery.keep_log(90)
    assert events(gallery) == [("retention_set", None)]


def test_a_program_that_never_closes_its_gallery_is_logged(gallery, location, monkeypatch):
    monkeypatch.setattr(log, "FLUSH_AFTER_S", 0.05)
    gallery.enroll("Ada", face(1))
    (child := FORK.Process(target=gallery.identify, args=(face(1),))).start()
    child.join()
    assert events(gallery)[-1] == ("identified", "Ada")


def test_a_spreadsheet_runs_no_name(gallery):
    gallery.enroll('=HYPERLINK("x"), 李', face(1))
    text = "".join(csv_lines(gallery.log())).encode().decode("utf-8-sig")
    [row] = csv.DictReader(text.splitlines())
    assert (row["action"], row["name"]) == ("enrolled", '\'=HYPERLINK("x"), 李')


def test_a_read_only_gallery_answers_and_exports(location, tmp_path, read_only):
    enrol_people(location, [1])
    with Gallery(read_only(location), StandInRecognizer()) as gallery:
        assert gallery.identify(face(1)).name == "1"
        assert gallery.export_to(tmp_path / "backup.db") == 1
        gallery.check()
        with pytest.raises(StorageError):
            gallery.remove("1")
        assert events(gallery) == [("enrolled", "1")]
