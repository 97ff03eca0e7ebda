"""What a gallery does, on SQLite and on PostgreSQL alike."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.stand_in import StandInRecognizer
from benchmarks.stand_in import stand_in_face as face
from nasion import NasionError, NoFaceError
from nasion.faces import Face
from nasion.gallery import ConflictError, Gallery, NotEnrolledError, StorageError

AWKWARD_NAMES = ["<script>", "O'Brien", "李雷", "a/b", '"; DROP TABLE x; --', "100% ? %s", "007"]


def test_enrol_identify_verify_rename_remove(gallery):
    assert gallery.identify(face(1)).candidates == []
    for person, name in enumerate(["Ada", "Bo", "Cy"]):
        assert gallery.enroll(name, face(person)).warnings == []
    found = gallery.identify(face(1, take=1), top=2)
    assert (found.name, [c.match for c in found.candidates]) == ("Bo", [True, False])
    assert gallery.identify(face(9)).name is None
    assert gallery.verify("Bo", face(1, take=1)).score == pytest.approx(found.candidates[0].score)
    assert not gallery.verify("Ada", face(1)).match

    gallery.rename("Bo", "Al")
    assert gallery.identify(face(1, take=1)).name == "Al"
    with pytest.raises(ConflictError):
        gallery.rename("Al", "Ada")
    gallery.remove("Al")
    assert gallery.names() == ["Ada", "Cy"]
    assert gallery.identify(face(1)).name is None
    for call in (gallery.remove, gallery.faces, lambda name: gallery.verify(name, face(1))):
        with pytest.raises(NotEnrolledError, match="'Al'"):
            call("Al")


def test_names_stay_text_and_have_one_spelling(gallery):
    for person, name in enumerate(AWKWARD_NAMES):
        gallery.enroll(name, face(person))
    assert gallery.names() == sorted(AWKWARD_NAMES)
    assert [gallery.identify(face(p)).name for p in range(len(AWKWARD_NAMES))] == AWKWARD_NAMES
    assert gallery.enroll(" Zoe\u0308 ", face(20)).name == "Zo\u00eb"
    assert gallery.enroll("Zo\u00eb", face(20, take=1)).scans == 2
    for name in ["", " ", "x" * 201, "a\nb", "a\0b", "\ud800", ".."]:
        with pytest.raises(NasionError, match="name"):
            gallery.enroll(name, face(30))


def test_scans_are_kept_bit_for_bit_fused_and_never_twice(gallery):
    faces = [face(1, take) for take in range(3)]
    assert gallery.enroll("Ada", faces[:2]).added == 2
    again = gallery.enroll("Ada", faces)
    assert (again.added, again.scans, gallery.people()[0].scans) == (1, 3, 3)
    for stored, given in zip(gallery.faces("Ada"), faces, strict=True):
        np.testing.assert_array_equal(stored.points_mm, given.points_mm)
    assert gallery.verify("Ada", gallery.recognizer.embed(faces)).score == pytest.approx(1)


def test_the_threshold_follows_the_poorer_quality_and_the_head_count(gallery):
    gallery.enroll("poor", face(0, points=200))
    gallery.enroll("good", face(1, take=1))
    gallery.enroll("other", face(2))
    found = gallery.identify(face(1, points=260))
    thresholds = {candidate.name: candidate.threshold for candidate in found.candidates}
    assert thresholds["poor"] == pytest.approx(0.7 + 0.01 * np.log(3))
    assert thresholds["good"] == pytest.approx(0.67 + 0.01 * np.log(3))
    best = gallery.identify(face(1)).candidates[0]
    assert best.threshold == pytest.approx(0.6 + 0.01 * np.log(3))


def test_a_stranger_cannot_be_added_to_a_name(gallery):
    gallery.enroll("Ada", face(1))
    with pytest.raises(ConflictError, match="does not match"):
        gallery.enroll("Ada", [face(2, take) for take in range(3)])
    assert gallery.people()[0].scans == 1
    assert gallery.enroll("Ada", face(2), force=True).scans == 2
    assert gallery.enroll("Ada", face(3), replace=True).scans == 1
    assert [gallery.identify(face(p)).name for p in (1, 2, 3)] == [None, None, "Ada"]


def test_a_stray_scan_is_left_out_and_an_even_mix_is_refused(gallery):
    done = gallery.enroll("Ada", [face(2), face(1, 0), face(1, 1)])
    assert (done.left_out, done.scans, len(done.warnings)) == ([0], 2, 1)
    with pytest.raises(ConflictError, match="one person"):
        gallery.enroll("Bo", [face(3, 0), face(3, 1), face(4, 0), face(4, 1)])
    assert gallery.names() == ["Ada"]


def test_one_face_under_two_names_warns_and_is_then_unknown(gallery):
    gallery.enroll("Ada", face(1))
    done = gallery.enroll("Eve", face(1, take=1))
    assert done.lookalike.name == "Ada"
    assert "already enrolled as 'Ada'" in done.warnings[0]
    found = gallery.identify(face(1, take=2), top=1)
    assert (found.name, found.ambiguous, len(found.candidates)) == (None, True, 1)


def test_a_weaker_second_match_does_not_cloud_a_clear_first(gallery):
    gallery.enroll("Ada", face(1))
    gallery.enroll("sister", Face.from_aligned(face(1).points_mm + 0.8 * face(2).points_mm))
    found = gallery.identify(face(1, take=1))
    assert (found.name, found.candidates[1].match) == ("Ada", True)


def test_a_refused_enrolment_changes_nothing(gallery):
    gallery.enroll("Ada", face(1))
    with pytest.raises(NoFaceError):
        gallery.enroll("Ada", [face(2), replace(face(2, 1), others=1)], replace=True)
    with pytest.raises(NasionError, match="1 to 1000 scans"):
        gallery.enroll("Ada", [], replace=True)
    assert gallery.identify(face(1)).name == "Ada"


def test_a_face_that_fits_somebody_else_better_is_not_added(gallery):
    sister = Face.from_aligned(face(1).points_mm + 1.5 * face(2).points_mm)
    gallery.enroll("Ada", face(1))
    gallery.enroll("Bea", sister)
    with pytest.raises(ConflictError, match="more like 'Bea'"):
        gallery.enroll("Ada", sister)


def test_a_doubtful_second_scan_is_refused(gallery):
    gallery.enroll("Ada", face(1))
    with pytest.raises(ConflictError, match="does not match"):
        gallery.enroll("Ada", face(1, take=1, noise=1.6))


def test_each_sees_the_others_changes_at_its_next_search(gallery, location):
    gallery.enroll("Ada", face(1))
    with Gallery(location, StandInRecognizer()) as other:
        assert other.identify(face(1)).name == "Ada"
        gallery.enroll("Bo", face(2))
        gallery.remove("Ada")
        assert [other.identify(face(p)).name for p in (1, 2)] == [None, "Bo"]
        other.enroll("Bo", face(3), replace=True)
        assert [gallery.identify(face(p)).name for p in (2, 3)] == [None, "Bo"]


def test_threads_share_one_gallery(gallery):
    def visit(person):
        gallery.enroll(str(person), face(person))
        return gallery.identify(face(person, take=1)).name

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(visit, range(18))) == [str(person) for person in range(18)]


def test_a_missing_gallery_is_not_made_unless_asked(location):
    for _ in range(2):
        with pytest.raises(StorageError, match="enrol somebody first"):
            Gallery(location, create=False)
    with Gallery(location) as first, Gallery(location, create=False) as second:
        assert (first.created, second.created, second.names()) == (True, False, [])
    with pytest.raises(StorageError, match="closed"):
        first.names()
