"""Enrolment's checks, with the default model, on the six people of kinect-six."""

from itertools import combinations, permutations

import pytest

from nasion import Camera, Face, Gallery, MixtureError, Recognizer, read_scan
from nasion.gallery import ConflictError

PEOPLE, NEUTRAL_POSES = range(1, 7), range(2, 54, 6)
MORE = 26, 27, 28


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer()


@pytest.fixture
def gallery(tmp_path, recognizer):
    with Gallery(tmp_path / "people.db", recognizer) as gallery:
        yield gallery


@pytest.fixture(scope="module")
def frames(shared_data, recognizer, tmp_path_factory):
    """Gives the samples of a person's frames."""
    camera, samples = Camera(365.0, 365.0), {}
    with Gallery(tmp_path_factory.mktemp("real") / "unused.db", recognizer) as gallery:
        for person in PEOPLE:
            for frame in {*NEUTRAL_POSES, *MORE, 29}:
                path = shared_data / "kinect-six" / f"person-{person}" / f"{frame:02}.png"
                samples[person, frame] = gallery.sample(read_scan(path, camera))
    return lambda person, numbers: [samples[person, frame] for frame in numbers]


def test_no_two_people_are_stored_or_named_as_one(gallery, frames):
    for first, second in combinations(PEOPLE, 2):
        mixture = frames(first, (26, 20, 32)) + frames(second, (26, 20, 32))
        with pytest.raises(MixtureError):
            gallery.enroll("both", mixture)
        with pytest.raises(MixtureError):
            gallery.identify([Face.from_aligned(sample.points_mm) for sample in mixture])


@pytest.mark.parametrize("enrolled", [NEUTRAL_POSES, [26]], ids=["head turn", "one frame"])
def test_no_strangers_frames_are_added(gallery, frames, enrolled):
    for owner, stranger in permutations(PEOPLE, 2):
        gallery.enroll("owner", frames(owner, enrolled), replace=True)
        with pytest.raises(ConflictError, match="does not match"):
            gallery.enroll("owner", frames(stranger, MORE))


def test_everybody_enrols_adds_frames_and_gets_no_second_name(gallery, frames):
    for person in PEOPLE:
        assert gallery.enroll(str(person), frames(person, NEUTRAL_POSES)).scans == 9
    for person in PEOPLE:
        with pytest.raises(ConflictError, match=f"already, as '{person}'"):
            gallery.enroll("again", frames(person, (27, 28, 29)))
        assert gallery.enroll(str(person), frames(person, (27, 28, 29))).added == 3
