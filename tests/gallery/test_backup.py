"""Exports and imports."""

import os
import sys

import pytest

from benchmarks.durability import FORK, enrol_people, holds
from benchmarks.stand_in import StandInRecognizer
from benchmarks.stand_in import stand_in_face as face
from nasion.gallery import Gallery, StorageError
from nasion.gallery.storage.tables import Tables


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup.db"


def test_a_backup_restores_into_either_database(location, tmp_path, backup):
    people = enrol_people(tmp_path / "old.db", range(3))
    with Gallery(location) as gallery, Gallery(tmp_path / "old.db") as old:
        old.update("1", outside_id="E7")
        assert gallery.import_from(tmp_path / "old.db").added == ["0", "1", "2"]
        assert gallery.people() == old.people()
        gallery.export_to(backup)
        with pytest.raises(StorageError, match="exists"):
            gallery.export_to(backup)
        with pytest.raises(StorageError, match="itself"):
            old.export_to(tmp_path / "old.db", overwrite=True)
    assert holds(location, "first", people)
    assert holds(backup, "first", people)
    assert backup.stat().st_mode & 0o777 == 0o600


def test_an_import_re_embeds_and_spares_a_taken_name(location, backup):
    enrol_people(backup, range(2))
    with Gallery(location, StandInRecognizer("second")) as gallery:
        gallery.enroll("0", face(7))
        imported = gallery.import_from(backup)
        assert (imported.added, imported.skipped) == (["1"], ["0"])
        assert gallery.identify(face(7)).name == "0"
        gallery.import_from(backup, replace=True)
    assert holds(location, "second", {0: 1, 1: 1})
    assert holds(backup, "first", {0: 1, 1: 1})


@pytest.mark.parametrize("model", ["first", "second"])
def test_an_import_gives_nobody_a_second_name(gallery, backup, model):
    with Gallery(backup, StandInRecognizer(model)) as other:
        for person, name in enumerate(["Eve", "BO", "Cy", "Di"]):
            other.enroll(name, face(person))
        other.update("Cy", outside_id="7")
    gallery.enroll("Ada", face(0, take=1))
    gallery.enroll("Bo", face(9))
    gallery.update("Bo", outside_id="7")
    imported = gallery.import_from(backup)
    assert (imported.added, imported.duplicates) == (["Di"], {"Eve": "Ada", "BO": "Bo", "Cy": "Bo"})
    assert gallery.import_from(backup, force=True).added == ["Eve", "BO", "Cy"]
    assert [person.name for person in gallery.people() if person.outside_id] == ["Bo"]


def test_somebody_who_is_not_replaced_after_all_still_counts(gallery, backup):
    with Gallery(backup, StandInRecognizer()) as other:
        other.enroll("Ada", face(2))
        other.enroll("Cy", face(1))
    gallery.enroll("Ada", face(1, take=1))
    gallery.enroll("Bo", face(2, take=1))
    assert gallery.import_from(backup, replace=True).duplicates == {"Ada": "Bo", "Cy": "Ada"}


def test_twins_who_were_forced_are_restored_together(gallery, backup):
    with Gallery(backup, StandInRecognizer()) as other:
        other.enroll("Ada", face(1))
        other.enroll("Eve", face(1, take=1), force=True)
    assert gallery.import_from(backup).added == ["Ada", "Eve"]


def test_a_removed_person_comes_back_only_when_asked(gallery, backup):
    gallery.enroll("Ada", face(1))
    gallery.export_to(backup)
    gallery.enroll("Ada", face(1, take=1), replace=True)
    gallery.rename("Ada", "Lovelace")
    gallery.remove("Lovelace")
    for options in ({}, {"replace": True, "force": True}):
        assert (gallery.import_from(backup, **options).removed, gallery.names()) == (["Ada"], [])
    assert gallery.import_from(backup, restore_removed=True).added == ["Ada"]
    assert gallery.import_from(backup, replace=True).added == ["Ada"]


def test_a_later_backup_remembers_who_was_removed(gallery, backup, tmp_path):
    gallery.enroll("Ada", face(1))
    gallery.export_to(backup)
    gallery.remove("Ada")
    gallery.export_to(tmp_path / "later.db")
    with Gallery(tmp_path / "restored.db") as restored:
        restored.import_from(tmp_path / "later.db")
        assert restored.import_from(backup).removed == ["Ada"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has unnamed files.")
def test_a_killed_export_leaves_nothing(tmp_path, backup):
    enrol_people(tmp_path / "people.db", range(3))

    def export():
        Tables.removed_digests = lambda _: os.kill(os.getpid(), 9)  # After the last person.
        Gallery(tmp_path / "people.db").export_to(backup)

    (child := FORK.Process(target=export)).start()
    child.join()
    assert (child.exitcode, os.listdir(tmp_path)) == (-9, ["people.db"])  # noqa: PTH208
