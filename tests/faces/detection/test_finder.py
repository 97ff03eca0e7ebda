"""Finding generated faces, and refusing what is none."""

from dataclasses import replace

import numpy as np
import pytest
from people import cloud, head, shot

import nasion
from nasion import Camera, NoFaceError, Scan, find_face
from nasion.geometry.rotations import angle_between_deg, head_rotation, random_rotation
from nasion.synthesis import props, render_depth
from nasion.synthesis.scenes import FACING_CAMERA, faceless_subject, surroundings


@pytest.fixture(scope="module")
def recognizer():
    return nasion.Recognizer()


@pytest.mark.parametrize("unit_mm", [1, 10, 1000])
@pytest.mark.parametrize("as_mesh", [False, True])
def test_a_planted_pose_is_recovered_in_any_unit(recognizer, unit_mm, as_mesh):
    rng = np.random.default_rng(unit_mm)
    turn, tip_mm = random_rotation(rng), rng.uniform(-3000, 3000, 3)
    points, triangles = head() if as_mesh else (cloud(), None)
    face = find_face(Scan.from_points((points @ turn.T + tip_mm) / unit_mm, triangles))
    assert face.unit_mm == unit_mm and face.others == 0
    assert np.linalg.norm(face.nose_tip_mm - tip_mm) < 5
    assert angle_between_deg(face.rotation, turn) < 6
    assert recognizer.compare(face, Scan.from_points(cloud())).match


def test_a_cloud_at_map_coordinates_is_found():
    place_m = np.array([500_000.0, 5_400_000.0, 300.0])
    face = find_face(Scan.from_points(cloud().astype(float) / 1000 + place_m))
    assert np.linalg.norm(face.nose_tip_mm - 1000 * place_m) < 5


def test_flipped_axes_match(recognizer):
    assert recognizer.compare(
        Scan.from_points(cloud()), Scan.from_points(cloud() * (1, -1, -1))
    ).match


@pytest.mark.parametrize(("yaw", "roll"), [(0, 0), (0, 90), (0, 180), (45, 0), (-60, 0), (60, -90)])
def test_a_head_in_a_room_is_found_at_its_nose(yaw, roll):
    taken = shot(
        yaw=yaw, roll=roll, shape=(300, 400), around=surroundings(600, np.random.default_rng(0))
    )
    assert np.linalg.norm(find_face(taken.scan()).nose_tip_mm - taken.nose_tip_mm) < 8


def test_a_mirrored_frame_matches_a_mesh_under_the_kinect_preset(recognizer):
    camera = Camera.load("kinect-v2")
    depth = render_depth(*head().moved(FACING_CAMERA, (90, 0, 650)), camera, (424, 512))
    face = find_face(Scan.from_depth(depth.round().astype(np.uint16), camera))
    assert face.nose_tip_mm[0] == pytest.approx(90, abs=4)
    assert recognizer.compare(face, Scan.from_points(*head())).match


@pytest.mark.parametrize("unit_mm", [0.25, 0.125])
def test_a_wrong_depth_unit_is_named_and_the_right_one_matches(recognizer, unit_mm):
    taken = shot(distance_mm=450.0, pixel_mm=1.0)
    counts = (taken.depth_mm / unit_mm).round().astype(np.uint16)
    with pytest.raises(NoFaceError, match="depth unit"):
        find_face(Scan.from_depth(counts, taken.camera))
    right = Scan.from_depth(counts, replace(taken.camera, depth_unit_mm=unit_mm))
    assert recognizer.compare(right, Scan.from_points(*head())).match


def test_the_nearest_of_two_faces_is_taken_and_enrolment_refuses(recognizer):
    behind = head(1).moved(FACING_CAMERA, (230, 0, 760))
    face = find_face(shot(shape=(200, 400), around=[behind]).scan())
    assert face.others == 1 and face.nose_tip_mm[2] == pytest.approx(600, abs=5)
    with pytest.raises(NoFaceError, match="2 faces"):
        recognizer.embed_for_enrolment(face)


@pytest.mark.parametrize(
    ("scan", "cause"),
    [
        (lambda: Scan.from_points(cloud()[:: len(cloud()) // 100]), "too sparse"),
        (lambda: Scan.from_points(cloud(0, 9.0)), "too sparse"),
        (lambda: shot(distance_mm=2500.0, pixel_mm=6.5).scan(), "too far"),
        (lambda: shot(yaw=76).scan(), "turned too far"),
        (lambda: Scan.from_points(cloud() / 25.4), "in inches"),
        (lambda: Scan.from_points(cloud() / 250), "fits no unit"),
        (lambda: Scan.from_points(np.ones((5000, 3))), "No face"),
        (lambda: Scan.from_points(cloud() * 1e8), "fits no unit"),
        (lambda: Scan.from_depth(np.full((240, 320), 700, np.uint16), Camera(365, 365)), "No face"),
        (lambda: shot(subject=props.ellipsoid((0, 0, -90), 90, rings=40)).scan(), "No face"),
        (
            lambda: shot(subject=head().moved(head_rotation(180, 0, 0), (0, 0, -220))).scan(),
            "No face",
        ),
    ],
)
def test_refusals_name_their_cause(scan, cause):
    with pytest.raises(NoFaceError, match=cause):
        find_face(scan())


@pytest.mark.parametrize("seed", range(20))
def test_bodies_photographs_and_clutter_are_no_faces(seed):
    subject, pose = faceless_subject(head(), np.random.default_rng(seed))
    with pytest.raises(NoFaceError):
        find_face(shot(subject=subject.moved(pose), shape=(180, 180)).scan())
