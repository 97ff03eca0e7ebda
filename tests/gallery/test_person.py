"""A person's scans, outside ID and expiry; merging; and the list of people."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from benchmarks.stand_in import StandInRecognizer
from benchmarks.stand_in import stand_in_face as face
from nasion import NasionError
from nasion.faces import Face
from nasion.gallery import ConflictError, Gallery, NotEnrolledError

YESTERDAY = date.today() - timedelta(1)


def test_a_scan_can_be_listed_drawn_and_removed(gallery):
    gallery.enroll("Ada", [face(1), face(1, 1, points=200)])
    gallery.enroll("Ada", face(2), force=True)
    first, poor, wrong = gallery.scans("Ada")
    assert [scan.quality for scan in (first, poor, wrong)] == [1, 0.5, 1]
    assert abs(wrong.added_at - datetime.now(UTC)) < timedelta(minutes=5)
    np.testing.assert_array_equal(gallery.face("Ada", wrong.id).points_mm, face(2).points_mm)
    assert gallery.identify(face(2)).name == "Ada"

    gallery.remove_scan("Ada", wrong.id)
    assert (gallery.identify(face(2)).name, gallery.scans("Ada")) == (None, [first, poor])
    gallery.enroll("Bo", face(3))
    for call in (gallery.remove_scan, gallery.face):
        for name, scan in [("Ada", wrong), ("Bo", first)]:
            with pytest.raises(NotEnrolledError, match="no scan"):
                call(name, scan.id)
    gallery.remove_scan("Ada", first.id)
    assert gallery.person("Ada").quality == 0.5
    with pytest.raises(ConflictError, match="only scan"):
        gallery.remove_scan("Ada", poor.id)


def test_a_removed_scan_is_erased(tmp_path):
    with Gallery(path := tmp_path / "people.db", StandInRecognizer()) as gallery:
        gallery.enroll("Ada", [face(1), face(1, 1)])
        arrays = face(1).points_mm, gallery.recognizer.embed(face(1)).vector
        pieces = [row.tobytes() for array in arrays for row in array.reshape(-1, 2)]
        assert sum(piece in path.read_bytes() for piece in pieces) > 600
        gallery.remove_scan("Ada", gallery.scans("Ada")[0].id)
    assert not any(piece in path.read_bytes() for piece in pieces)


def test_merging_makes_one_person_of_two_names(gallery):
    gallery.enroll("Ada", [face(1), face(1, 1)])
    gallery.enroll("ada", [face(1, 1), face(1, 2)], force=True)
    gallery.update("ada", outside_id="7", expires=YESTERDAY)
    assert gallery.identify(face(1, 3)).ambiguous
    done = gallery.merge("ada", into="Ada")
    assert (done.added, done.scans, gallery.identify(face(1, 3)).name) == (1, 3, "Ada")
    assert [(p.name, p.outside_id, p.expires) for p in gallery.people()] == [("Ada", "7", None)]
    assert [entry.action for entry in gallery.log("Ada")].count("enrolled") == 2
    gallery.check()


def test_merging_is_checked_like_enrolling(gallery):
    gallery.enroll("Ada", face(1))
    gallery.enroll("Bo", face(2))
    with pytest.raises(ConflictError, match="does not match"):
        gallery.merge("Bo", into="Ada")
    with pytest.raises(NasionError, match="itself"):
        gallery.merge("Ada", into="Ada", force=True)
    assert gallery.merge("Bo", into="Ada", force=True).scans == 2


def test_an_expired_person_is_neither_named_nor_verified(gallery):
    gallery.enroll("Ada", face(1))
    sister = Face.from_aligned(face(1).points_mm + 0.8 * face(2).points_mm)
    gallery.enroll("sister", sister, force=True)
    assert gallery.update("Ada", expires=YESTERDAY).expired
    found, result = gallery.identify(face(1)), gallery.verify("Ada", face(1))
    assert (found.name, found.expired, found.candidates[0].match) == (None, True, False)
    assert (result.match, result.expired) == (False, True)
    assert "expired" in gallery.enroll("Ada", face(1, 1), replace=True, force=True).warnings[-1]
    assert gallery.identify(face(1)).name is None
    for day in (date.today(), None):
        gallery.update("Ada", expires=day)
        assert (gallery.identify(face(1)).name, gallery.verify("Ada", face(1)).match) == (
            "Ada",
            True,
        )
    with pytest.raises(NasionError, match="date"):
        gallery.update("Ada", expires="2020-01-01")


def test_an_outside_id_belongs_to_one_person(gallery):
    gallery.enroll("Ada", face(1))
    gallery.enroll("Bo", face(2))
    gallery.update("Ada", outside_id="007")
    assert gallery.update("Ada", expires=date(2999, 1, 1)).outside_id == "007"
    assert gallery.identify(face(1)).candidates[0].outside_id == "007"
    with pytest.raises(ConflictError, match="'Ada' has"):
        gallery.update("Bo", outside_id="007")
    gallery.update("Ada", outside_id=None)
    gallery.update("Bo", outside_id="007")
    assert [person.name for person in gallery.find_people("007").people] == ["Bo"]


NAMES = ["de Vries", "Émile", "José", "Łukasz", "Müller", "O’Connor", "Priya Khan", "Zoë", "李雷"]


def found(gallery, *search, **options):
    return [person.name for person in gallery.find_people(*search, **options).people]


def test_people_are_found_and_sorted_as_a_reader_expects(gallery):
    for person, name in enumerate(reversed(NAMES)):
        gallery.enroll(name, face(person))
    assert found(gallery) == found(gallery, order="newest") == NAMES
    searches = ["VRIES", "emi", "jose", "lukasz", "muller", "O'Connor", "khan priya ", "zoë", "雷"]
    assert [found(gallery, search) for search in searches] == [[name] for name in NAMES]
    assert found(gallery, "%") == []
    page = gallery.find_people("o", offset=1, limit=1)
    assert ([person.name for person in page.people], page.total) == (["O’Connor"], 3)
    gallery.update("Zoë", expires=YESTERDAY)
    assert found(gallery, order="expiry", limit=2) == ["Zoë", "de Vries"]


def test_the_list_follows_other_programs_changes(gallery, location):
    for person, name in enumerate(["Bo", "Cy", "Di"]):
        gallery.enroll(name, face(person))
    assert found(gallery) == ["Bo", "Cy", "Di"]
    with Gallery(location, StandInRecognizer()) as other:
        other.rename("Di", "Al")
        other.remove("Bo")
        other.enroll("Ed", face(5))
    assert (found(gallery), gallery.find_people("di").total) == (["Al", "Cy", "Ed"], 0)
