"""Visits, their names, and the rate that a stranger gets."""

import gc
import tracemalloc
from dataclasses import replace
from datetime import date
from functools import cache
from unittest import mock

import numpy as np
import people
import pytest

from nasion import Camera, NasionError, Scan, Tracker, read_scan, read_scans
from nasion.demo.walkups import CAMERA, Walker, frame_at
from nasion.live.visit import Searches

ADA, BEN, STRANGER = range(3)


@cache
def standing(person, take=0, yaw=0.0, aside_mm=0.0, beside=None):
    """A frame. Everybody stands at the same spot, in the same pose, unless it is stated."""
    walkers = [
        Walker(
            people.head(head),
            np.random.default_rng(0),
            **{"from_mm": 600.0, "to_mm": 600.0, "aside_mm": x},
            turn_deg=lambda _: (yaw, 0, 0),
        )
        for head, x in [(person, aside_mm), (beside, aside_mm + 400)]
        if head is not None
    ]
    return frame_at(0.0, walkers, np.random.default_rng([take, 1]))


def stay(person, frames, **pose):
    return [standing(person, take % 4, **pose) for take in range(frames)]


def watch(gallery, frames, fps=30):
    """The events as (kind, track, name), and the names that show in each frame."""
    tracker, events, names = Tracker(gallery), [], []
    for number, scan in enumerate(frames):
        events += tracker.update(scan, number / fps)
        names.append({track.name for track in tracker.tracks} - {None})
    return [(e.kind, e.track, e.name) for e in events + tracker.finish()], names


def visit(track, name):
    answer = "identified" if name else "unknown"
    return [("arrived", track, None), (answer, track, name), ("left", track, name)]


def test_a_member_who_walks_up_is_named_once_and_logged_once(gallery):
    gallery.update("Ada", outside_id="E17")
    rng = np.random.default_rng(0)
    walker, tracker = Walker(people.head(ADA), rng, stay_s=0.3), Tracker(gallery)
    times_s = np.arange(0, walker.end_s + 1.2, 1 / 15).tolist()
    events = [e for time_s in times_s for e in tracker.update(frame_at(time_s, [walker], rng))]
    assert [(e.kind, e.track, e.name) for e in events] == visit(1, "Ada")
    assert events[1].outside_id == "E17" and events[1].time_s - events[0].time_s < 1
    assert events[2].time_s > walker.leaves_s and not tracker.tracks
    assert [e.action for e in gallery.log()][3:] == ["identified"]


def test_two_side_by_side_keep_their_own_names_and_boxes(gallery):
    tracker = Tracker(gallery)
    for number, scan in enumerate(stay(ADA, 8, aside_mm=-200, beside=BEN)):
        tracker.update(scan, number / 30)
    tracks = {track.name: track for track in tracker.tracks}
    for name, aside_mm in (("Ada", -200), ("Ben", 200)):
        (x, _, z), (left, _, right, _) = tracks[name].nose_tip_mm, tracks[name].box_px
        assert abs(x - aside_mm) < 25 and left < CAMERA.cx + CAMERA.fx * x / z < right


def test_a_newcomer_is_noticed_before_the_regular_search(gallery):
    frames = stay(ADA, 3, aside_mm=-200) + stay(ADA, 3, aside_mm=-200, beside=BEN)
    assert watch(gallery, frames)[1][-1] == {"Ada", "Ben"}


@pytest.mark.parametrize(("second", "name"), [(BEN, "Ben"), (STRANGER, None)])
@pytest.mark.parametrize("gap", [0, 10])
def test_a_name_never_passes_to_whoever_takes_the_same_place(gallery, second, name, gap):
    events, names = watch(gallery, stay(ADA, 20) + [None] * gap + stay(second, 10))
    assert events == visit(1, "Ada") + visit(2, name)
    assert names[19] == {"Ada"} and not any("Ada" in shown for shown in names[20:])


def test_a_member_does_not_lend_their_name_to_the_stranger_before_them(gallery):
    assert watch(gallery, stay(STRANGER, 10) + stay(ADA, 10))[0] == visit(1, None) + visit(2, "Ada")


def test_frames_of_two_people_are_never_fused(gallery):
    owner, recognizer, embed = {}, gallery.recognizer, gallery.recognizer.embed
    frames = [*stay(STRANGER, 7), *stay(3, 2), *stay(STRANGER, 5), *stay(4, 9)]
    whose = [STRANGER] * 7 + [3] * 2 + [STRANGER] * 5 + [4] * 9
    decision = type(recognizer.decision)

    def noting(face):
        template = embed(face)
        owner[template] = person
        return template

    with (
        mock.patch.object(recognizer, "embed", noting),
        mock.patch.object(decision, "fuse", autospec=True, side_effect=decision.fuse) as fuse,
    ):
        tracker = Tracker(gallery)
        for number, scan in enumerate(frames):
            person = whose[number]
            tracker.update(scan, number / 30)
    fusions = [call.args[1] for call in fuse.call_args_list]
    assert max(map(len, fusions)) > 3
    assert {len({owner[template] for template in fusion}) for fusion in fusions} == {1}


def test_dropped_frames_and_a_short_absence_do_not_split_a_visit(gallery):
    jumps = [standing(ADA, 0, yaw, x) for yaw, x in [(25, 40), (0, 0), (-25, -40), (0, 0)]]
    assert watch(gallery, stay(ADA, 5) + jumps + [None] * 15 + stay(ADA, 5))[0] == visit(1, "Ada")


def test_the_shares_of_a_visit_of_any_length_sum_to_at_most_the_rate():
    searches = Searches()
    assert 0.9 < sum(1 / searches.spend(far) for far in (False, True) * 100_000) <= 1


def test_a_stranger_gets_the_rate_once_though_they_linger_step_away_and_come_back(gallery):
    frames = stay(STRANGER, 40) + [None] * 15 + stay(STRANGER, 20)
    with mock.patch.object(gallery, "identify", wraps=gallery.identify) as identify:
        events, _ = watch(gallery, frames, fps=5)
    shares = [1 / call.kwargs["looks"] for call in identify.call_args_list]
    assert events == visit(1, None) + visit(2, None)
    assert len(shares) > 10 and sum(shares) < 1 and shares == sorted(set(shares), reverse=True)


def test_a_followed_face_is_seldom_embedded(gallery):
    recognizer = gallery.recognizer
    with mock.patch.object(recognizer, "embed", wraps=recognizer.embed) as embed:
        watch(gallery, stay(ADA, 120))
    assert 8 <= embed.call_count <= 20


def test_an_expired_member_is_unknown(gallery):
    gallery.update("Ada", expires=date(2001, 1, 1))
    assert watch(gallery, stay(ADA, 6))[0] == visit(1, None)
    assert list(gallery.log())[-1].action == "expired"


def test_nobody_is_named_from_an_empty_gallery(empty):
    assert watch(empty, stay(ADA, 3) + stay(BEN, 4))[0] == visit(1, None) + visit(2, None)


def test_clouds_are_tracked_too(gallery):
    near = [scan.points[scan.points[:, 2] < 900] for scan in stay(ADA, 3)]
    assert watch(gallery, [Scan.from_points(p, unit_mm=1) for p in near])[0] == visit(1, "Ada")


def test_clocks(gallery):
    tracker, scan = Tracker(gallery), standing(ADA)
    assert tracker.update(replace(scan, time_s=50.0))[0].time_s == 50
    assert tracker.update(scan, 50) == []
    for time_s in (3, 100):
        assert [e.kind for e in tracker.update(scan, time_s)] == ["left", "arrived", "identified"]
    for frame, time_s in ((replace(scan, time_s=None), None), (scan, np.nan), (scan.values, 1)):
        with pytest.raises(NasionError):
            tracker.update(frame, time_s)


def test_memory_does_not_grow(gallery):
    tracker, frames = Tracker(gallery), stay(STRANGER, 8) + stay(3, 8) + [None] * 4

    def held_after(start, stop):
        for number in range(start, stop):
            tracker.update(frames[number % len(frames)], number / 2)
        gallery.log()  # Writes the entries that wait.
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = held_after(0, 80), held_after(80, 160)
    finally:
        tracemalloc.stop()
    assert after - before < 40_000  # Keeping each template would take more.


def test_a_real_head_turn_is_one_visit(empty, shared_data):
    folder = shared_data / "truedepth"
    empty.enroll("Real", read_scan(folder / "fused.ply"))
    video = read_scans(folder / "video", Camera.load(folder / "video-camera.json"))
    events, names = watch(empty, video)
    assert events == visit(1, "Real") and any(names[21:31])
