"""Changing the model, and backups."""

import os

import pytest

from benchmarks.durability import enrol_people, holds
from benchmarks.stand_in import StandInRecognizer
from benchmarks.stand_in import stand_in_face as face
from nasion import NoFaceError
from nasion.gallery import ConflictError, Gallery, Sample, StorageError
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
        gallery.migrate()
    assert holds(location, "first", people)
    with Gallery(location, second, progress=count) as gallery:
        gallery.migrate()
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
        second.migrate()
    expected = {p: 1 for p in [*range(40), 50] if p not in (1, 35)} | {0: 2, 34: 2}
    assert holds(location, "second", expected)


def test_nobody_is_lost_to_a_fussier_model(gallery, location):
    gallery.enroll("Ada", [face(1, points=200), face(1, 1)])
    gallery.enroll("Bo", face(2, points=200))
    with Gallery(location, Fussy("fussy")) as fussy:
        fussy.migrate()
        assert [c.name for c in fussy.identify(face(1)).candidates] == ["Ada"]
        assert [(p.scans, p.quality) for p in fussy.people()] == [(2, 1), (1, 0)]
        with pytest.raises(NoFaceError, match="enrol a new one"):
            fussy.verify("Bo", face(2))
        assert [scan.quality for scan in fussy.scans("Ada")] == [0, 1]
        with pytest.raises(ConflictError, match="cannot tell"):
            fussy.enroll("Bo", Sample(face(3).points_mm, fussy.recognizer.embed(face(3))))
    with Gallery(location, StandInRecognizer("third")) as third:
        third.migrate()
        assert third.identify(face(2)).name == "Bo"


@pytest.mark.parametrize("by_import", [False, True])
def test_those_whom_a_new_model_would_not_enrol_are_flagged(gallery, tmp_path, caplog, by_import):
    gallery.enroll("Ada", [face(1, points=200), face(1, 1)])
    gallery.enroll("Bob", face(2, points=200))
    gallery.enroll("Two", [face(3), face(3, 1), face(4), face(4, 1)], force=True)
    gallery.export_to(tmp_path / "backup.db")
    with Gallery(tmp_path / "other.db", Fussy("fussy")) as other:
        if by_import:
            other.import_from(tmp_path / "backup.db")
        else:
            gallery.migrate(Fussy("fussy"))
        entries = (other if by_import else gallery).log()
        flags = [(entry.name, entry.detail) for entry in entries if entry.action == "flagged"]
    assert flags == [("Bob", "no usable scan"), ("Two", "scans of several people")]
    assert "several people: 2" in caplog.text and "Bob" not in caplog.text


def test_a_program_left_on_the_old_model_stops_and_does_not_switch_back(gallery, location):
    gallery.enroll("1", face(1))
    with Gallery(location, StandInRecognizer("second")) as second:
        second.migrate()
    for call in (
        gallery.identify,
        lambda f: gallery.verify("1", f),
        lambda f: gallery.enroll("2", f),
    ):
        with pytest.raises(StorageError, match=r"different model \(second\)"):
            call(face(1))
    assert holds(location, "second", {1: 1})


def test_only_a_migration_changes_the_model(gallery, location):
    gallery.enroll("1", face(1))
    with Gallery(location, StandInRecognizer("second")) as other:
        for call in (
            other.identify,
            lambda f: other.verify("1", f),
            lambda f: other.enroll("2", f),
        ):
            with pytest.raises(StorageError, match="gallery migrate"):
                call(face(1))
    assert gallery.identify(face(1)).name == "1"


def test_a_query_gives_a_new_gallery_no_model_and_a_server_does(gallery, location):
    with Gallery(location, StandInRecognizer("second")) as other:
        assert other.identify(face(1)).name is None
        gallery.prepare()
        with pytest.raises(StorageError, match="different model"):
            other.enroll("1", face(1))


def test_housekeeping_leaves_the_model_alone(location, tmp_path):
    enrol_people(location, range(3))
    with Gallery(location, StandInRecognizer("second")) as gallery:
        gallery.remove("2")
        gallery.rename("1", "1")
        assert gallery.export_to(tmp_path / "backup.db") == len(gallery.people()) == 2
    assert holds(location, "first", {0: 1, 1: 1})
