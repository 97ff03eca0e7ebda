"""Changing the model, and backups."""

import os

import pytest

from benchmarks.durability import enrol_people, holds
from benchmarks.stand_in import StandInRecognizer
from benchmarks.stand_in import stand_in_face as face
from nasion import NoFaceError
from nasion.gallery import Gallery, StorageError
from nasion.gallery.reembedding import PEOPLE_PER_COMMIT


class Fussy(StandInRecognizer):
    """Enrols nobody, and cannot embed a small face at all."""

    def embed_for_enrolment(self, face):
        raise NoFaceError("Too poor.")

    def embed(self, face):
        if len(face.points_mm) < 400:
            raise NoFaceError("Too sparse.")
        return super().embed(face)


def test_an_interrupted_change_leaves_the_old_model_and_resumes(location):
    people = enrol_people(location, range(PEOPLE_PER_COMMIT + 4 * os.cpu_count() + 8))
    waiting = []

    def interrupt(keys):
        yield from keys
        raise KeyboardInterrupt

    def count(keys):
        waiting.append(len(keys))
        return keys

    second = StandInRecognizer("second", dimension=200)
    with Gallery(location, second, progress=interrupt) as gallery, pytest.raises(KeyboardInterrupt):
        gallery.prepare()
    assert holds(location, "first", people)
    with Gallery(location, second, progress=count) as gallery:
        assert [gallery.identify(face(p, 1)).name for p in people] == [str(p) for p in people]
    assert 0 < waiting[0] <= len(people) - PEOPLE_PER_COMMIT


def test_changes_made_during_re_embedding_are_kept(gallery, location):
    enrol_people(location, range(40))

    def meddle(keys):
        yield from keys
        gallery.enroll("0", face(0, 1))
        gallery.enroll("34", face(34, 1))
        gallery.enroll("50", face(50))
        gallery.remove("1")
        gallery.remove("35")

    with Gallery(location, StandInRecognizer("second"), progress=meddle) as second:
        second.prepare()
    expected = {p: 1 for p in [*range(40), 50] if p not in (1, 35)} | {0: 2, 34: 2}
    assert holds(location, "second", expected)


def test_nobody_is_lost_to_a_fussier_model(gallery, location):
    gallery.enroll("Ada", [face(1, points=200), face(1, 1)])
    gallery.enroll("Bo", face(2, points=200))
    with Gallery(location, Fussy("fussy")) as fussy:
        assert [c.name for c in fussy.identify(face(1)).candidates] == ["Ada"]
        assert [(p.scans, p.quality) for p in fussy.people()] == [(2, 1), (1, 0)]
        with pytest.raises(NoFaceError, match="enrol a new one"):
            fussy.verify("Bo", face(2))
    with Gallery(location, StandInRecognizer("third")) as third:
        assert third.identify(face(2)).name == "Bo"


def test_a_program_left_on_the_old_model_stops_and_does_not_switch_back(gallery, location):
    gallery.enroll("1", face(1))
    with Gallery(location, StandInRecognizer("second")) as second:
        second.prepare()
    for call in (
        gallery.identify,
        lambda f: gallery.verify("1", f),
        lambda f: gallery.enroll("2", f),
    ):
        with pytest.raises(StorageError, match=r"different model \(second\)"):
            call(face(1))
    assert holds(location, "second", {1: 1})


def test_housekeeping_leaves_the_model_alone(location, tmp_path):
    enrol_people(location, range(3))
    with Gallery(location, StandInRecognizer("second")) as gallery:
        gallery.remove("2")
        gallery.rename("1", "1")
        assert gallery.export_to(tmp_path / "backup.db") == len(gallery.people()) == 2
    assert holds(location, "first", {0: 1, 1: 1})


def test_a_backup_restores_into_either_database(location, tmp_path):
    people = enrol_people(tmp_path / "old.db", range(3))
    with Gallery(location) as gallery, Gallery(tmp_path / "old.db") as old:
        assert gallery.import_from(tmp_path / "old.db").added == ["0", "1", "2"]
        assert gallery.people() == old.people()
        gallery.export_to(tmp_path / "backup.db")
        with pytest.raises(StorageError, match="exists"):
            gallery.export_to(tmp_path / "backup.db")
        with pytest.raises(StorageError, match="itself"):
            old.export_to(tmp_path / "old.db", overwrite=True)
    assert holds(location, "first", people)
    assert holds(tmp_path / "backup.db", "first", people)
    assert (tmp_path / "backup.db").stat().st_mode & 0o777 == 0o600


def test_an_import_re_embeds_and_spares_a_taken_name(location, tmp_path):
    enrol_people(tmp_path / "backup.db", range(2))
    with Gallery(location, StandInRecognizer("second")) as gallery:
        gallery.enroll("0", face(7))
        imported = gallery.import_from(tmp_path / "backup.db")
        assert (imported.added, imported.skipped) == (["1"], ["0"])
        assert gallery.identify(face(7)).name == "0"
        gallery.import_from(tmp_path / "backup.db", replace=True)
    assert holds(location, "second", {0: 1, 1: 1})
    assert holds(tmp_path / "backup.db", "first", {0: 1, 1: 1})
