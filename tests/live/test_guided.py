"""Guided enrolment, and the choice of frames."""

import numpy as np
import people
import pytest

from nasion import (
    Camera,
    GuidedEnrolment,
    MixtureError,
    NasionError,
    NoFaceError,
    Scan,
    find_face,
    read_scan,
    read_scans,
)
from nasion.demo.walkups import Walker, frame_at
from nasion.live.choosing import Chooser
from nasion.live.views import turn_deg


def scene(*places_mm):
    rng = np.random.default_rng(0)
    walkers = [
        Walker(people.head(n), rng, from_mm=z, to_mm=z, aside_mm=x, turn_deg=lambda _: (0, 0, 0))
        for n, (x, z) in enumerate(places_mm)
    ]
    return frame_at(0.0, walkers, rng)


@pytest.mark.parametrize("roll", [0, 90])
def test_a_turn_is_measured_in_the_heads_own_axes(roll):
    # A positive yaw points the nose along x, which is the subject's left.
    left, up = turn_deg(find_face(people.shot(yaw=25, roll=roll).scan()))
    assert abs(left - 25) < 5 and abs(up) < 8


def test_a_head_turn_is_guided_and_gives_nine_frames(empty, turns):
    guided = GuidedEnrolment(empty)
    said = [guided.update(scan) for scan in turns[0]]
    prompts = [p for p in dict.fromkeys(guidance.prompt for guidance in said) if p != "nod"]
    assert prompts == ["turn_left", "turn_right", "done"]
    progress = [guidance.progress for guidance in said]
    assert progress == sorted(progress) and progress[-1] == 1 and not empty.names()
    done = guided.enroll("Ada")
    assert (done.added, done.warnings) == (9, [])
    assert empty.identify(people.shot(0).scan()).name == "Ada"


@pytest.mark.parametrize(
    ("places_mm", "prompt"),
    [
        (None, "no_face"),
        ([(0, 1500)], "closer"),
        ([(0, 2200)], "closer"),
        ([(-200, 700), (200, 800)], "one_person"),
    ],
)
def test_it_says_what_to_change_and_stores_nothing_meanwhile(empty, places_mm, prompt):
    guided = GuidedEnrolment(empty)
    guidance = guided.update(places_mm and scene(*places_mm))
    assert (guidance.prompt, guidance.progress) == (prompt, 0)
    with pytest.raises(NoFaceError, match=guidance.text):
        guided.enroll("Ada")
    assert not empty.names()


def test_an_unfinished_turn_is_stored_with_a_warning(empty, turns):
    guided = GuidedEnrolment(empty)
    for scan in turns[0][:6]:
        guided.update(scan)
    with pytest.raises(NoFaceError, match="nothing was stored or erased"):
        guided.enroll("Ada", replace=True)
    assert "your right" in guided.enroll("Ada").warnings[0]


@pytest.mark.parametrize("others", [4, 20])
def test_two_people_in_turn_store_nothing(empty, turns, others):
    guided = GuidedEnrolment(empty)
    for scan in turns[1][:others] + turns[0]:
        guided.update(scan)
    with pytest.raises(MixtureError, match="frame"):
        guided.enroll("Ada", force=True)
    assert not empty.names()


def test_chosen_frames_span_the_turn_and_leave_out_a_stray(empty, turns):
    faces, chooser = [find_face(scan) for scan in [turns[1][5], *turns[0]]], Chooser(empty)
    for number, face in enumerate(faces + faces[1:] * 3):
        chooser.add(face, number)
    numbers = [int(sample.source) for sample in chooser.choose(str)]
    lefts = [turn_deg(faces[(number - 1) % 20 + 1])[0] for number in numbers]
    assert len(set(numbers)) == 9 and 0 not in numbers
    assert abs(lefts[0]) < 10 and min(lefts) < -24 and max(lefts) > 24


def test_clouds_are_refused(empty):
    with pytest.raises(NasionError, match="depth frames"):
        GuidedEnrolment(empty).update(Scan.from_points(people.cloud()))


def test_a_real_head_turn_gives_a_person_whom_the_fused_cloud_matches(empty, shared_data):
    folder, guided = shared_data / "truedepth", GuidedEnrolment(empty)
    video = read_scans(folder / "video", Camera.load(folder / "video-camera.json"))
    assert any(guided.update(scan).done for scan in video)
    assert guided.enroll("Real").added == 9
    assert empty.verify("Real", read_scan(folder / "fused.ply")).match
