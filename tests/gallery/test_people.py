"""What a gallery does, on SQLite and on PostgreSQL alike."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.stand_in import StandInRecognizer
from benchmarks.stand_in import stand_in_face as face
from nasion import MixtureError, NasionError, NoFaceError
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
    for name in ["", " ", "x" * 201, "a\nb", "a\0b", "\ud800", "..", "\u200b"]:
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


def test_a_mixed_enrolment_is_both_errors_and_names_its_scans(gallery):
    faces = {"a.png": face(3), "b.png": face(4), "c.png": face(3, 1), "d.png": face(4, 1)}
    samples = [replace(gallery.sample(f), source=name) for name, f in faces.items()]
    with pytest.raises(MixtureError, match=r"\(a.png, c.png\)") as refusal:
        gallery.enroll("Bo", samples)
    assert isinstance(refusal.value, ConflictError)
    assert sorted(refusal.value.groups) == [[0, 2], [1, 3]]


def test_a_mixed_probe_is_refused_and_a_stray_frame_is_reported(gallery):
    gallery.enroll("Ada", face(1))
    for ask in (gallery.identify, lambda probe: gallery.verify("Ada", probe)):
        with pytest.raises(MixtureError):
            ask([face(1, 1), face(2)])
        assert ask([face(1, 1), face(2), *(face(1, take) for take in range(2, 6))]).left_out == [1]


def test_an_answer_says_who_else_was_in_view_and_how_sure_it_is(gallery):
    gallery.enroll("Ada", face(1))
    gallery.enroll("Bo", face(2))
    probe = [face(1, 1), replace(face(1, 2), others=2)]
    found = gallery.identify(probe)
    assert (found.others, gallery.verify("Ada", probe).others) == (2, 2)
    ada, bo = (candidate.false_match_probability for candidate in found.candidates)
    assert ada < 1e-3 < bo


def test_looks_share_the_rate_as_people_do(gallery):
    gallery.enroll("Ada", face(1))
    best = gallery.identify(face(1), looks=20).candidates[0]
    assert best.threshold == pytest.approx(0.6 + 0.01 * np.log(20))


@pytest.mark.parametrize(
    "name", ["ada king", "Ada\u200b King", "Ada\u00a0 King", "Ａda King\ufe0f"]
)
def test_a_name_that_only_looks_new_needs_force(gallery, name):
    gallery.enroll("Ada King", face(1))
    gallery.enroll("Bo", face(2))
    for call in (lambda: gallery.enroll(name, face(3)), lambda: gallery.rename("Bo", name)):
        with pytest.raises(ConflictError, match="only by case"):
            call()
    gallery.rename("Ada King", "ADA KING")
    assert gallery.enroll(name, face(3), force=True).scans == 1


def test_two_names_for_one_face_cannot_slip_in_at_once(gallery, location):
    def enrol(take):
        with Gallery(location, StandInRecognizer()) as own, suppress(ConflictError):
            own.enroll(f"name {take}", face(1, take))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(enrol, range(4)))
    assert len(gallery.names()) == 1


def test_everybodys_templates_can_be_walked(gallery, monkeypatch):
    monkeypatch.setattr("nasion.gallery.gallery.BATCH_ROWS", 2)
    for person in range(5):
        gallery.enroll(str(person), [face(person), face(person, 1)])
    walked = dict(gallery.templates())
    assert list(walked) == gallery.names()
    assert walked["3"].to_bytes() == gallery.recognizer.embed([face(3), face(3, 1)]).to_bytes()


def test_a_second_name_for_a_face_needs_force_and_is_then_unknown(gallery):
    gallery.enroll("Ada", face(1))
    gallery.enroll("Bo", face(2))
    for name, options in [("Eve", {}), ("Bo", {"replace": True})]:
        with pytest.raises(ConflictError, match="enrolled already, as 'Ada'"):
            gallery.enroll(name, face(1, take=1), **options)
    assert [gallery.identify(face(p, take=2)).name for p in (1, 2)] == ["Ada", "Bo"]
    done = gallery.enroll("Eve", face(1, take=1), force=True)
    assert done.lookalike.name == "Ada"
    assert "also enrolled as 'Ada'" in done.warnings[0]
    found = gallery.identify(face(1, take=2), top=1)
    assert (found.name, found.ambiguous, len(found.candidates)) == (None, True, 1)


def test_a_weaker_second_match_does_not_cloud_a_clear_first(gallery):
    gallery.enroll("Ada", face(1))
    sister = Face.from_aligned(face(1).points_mm + 0.8 * face(2).points_mm)
    gallery.enroll("sister", sister, force=True)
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
