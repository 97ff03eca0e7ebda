import numpy as np
import pytest
from people import cloud, head, shot

from nasion import Face, Scan, find_face
from nasion.faces.face import crop_face
from nasion.faces.landmarks import NAMES, find_landmarks, landmark_model
from nasion.geometry.meshes import sample_surface, triangle_areas
from nasion.geometry.rotations import head_rotation
from nasion.training.finder import landmarks as learning


def face_of(points):
    return Face(crop_face(points.astype(np.float32), np.eye(3), np.zeros(3)))


def width(face, name):
    return np.linalg.norm(face.landmarks_mm[f"left_{name}"] - face.landmarks_mm[f"right_{name}"])


def test_landmarks_lie_on_the_skin_in_anatomical_order():
    marks = find_face(Scan.from_points(*head())).landmarks_mm
    assert tuple(marks) == NAMES
    assert np.linalg.norm(marks["pronasale"]) < 4
    assert max(np.linalg.norm(cloud() - mark, axis=1).min() for mark in marks.values()) < 4
    heights = [
        marks[n][1] for n in ("nasion", "pronasale", "subnasale", "left_cheilion", "pogonion")
    ]
    assert heights == sorted(heights, reverse=True)
    assert (
        marks["left_exocanthion"][0] > marks["left_endocanthion"][0] > 0 > marks["right_alare"][0]
    )


def test_landmarks_are_in_millimetres_in_the_scans_own_axes():
    (vertices, triangles), turn, shift = head(), head_rotation(70, -40, 130), [300, -50, 900]
    before = find_face(Scan.from_points(vertices, triangles)).landmarks_mm
    after = find_face(Scan.from_points((vertices @ turn.T + shift) / 1000, triangles)).landmarks_mm
    for name in NAMES:
        assert np.linalg.norm(after[name] - (turn @ before[name] + shift)) < 1


def test_landmarks_follow_the_shape():
    narrow, wide = (face_of(cloud() * (scale, 1, 1)) for scale in (0.93, 1.07))
    for name in ("exocanthion", "alare"):
        assert width(wide, name) / width(narrow, name) == pytest.approx(1.07 / 0.93, abs=0.08)


@pytest.mark.parametrize("occluded", [False, True])
def test_a_missing_or_occluded_chin_is_marked(occluded):
    points = cloud().copy()
    chin = (points[:, 1] < -52) & (np.abs(points[:, 0]) < 35)
    points[chin, 2] += 22 if occluded else -500
    face = face_of(points)
    assert np.isnan(face.landmarks_mm["pogonion"]).all()
    assert np.isfinite([face.landmarks_mm[name] for name in NAMES[:3] + NAMES[4:10]]).all()
    estimate = find_landmarks(face).points_mm[NAMES.index("pogonion")]
    assert np.linalg.norm(estimate - face_of(cloud()).landmarks_mm["pogonion"]) < (
        22 if occluded else 12
    )


def test_a_face_without_points_has_no_seen_landmark():
    assert np.isnan([*Face.from_aligned(np.zeros((0, 3))).landmarks_mm.values()]).all()


def test_the_mesh_has_one_topology_and_lies_on_each_face():
    meshes = [find_landmarks(face_of(cloud(number))).mesh() for number in (0, 1)]
    np.testing.assert_array_equal(meshes[0][1], meshes[1][1])
    for number, (vertices, triangles, seen) in enumerate(meshes):
        skin = sample_surface(*head(number), triangle_areas(*head(number)))
        gaps = [np.linalg.norm(skin - vertex, axis=1).min() for vertex in vertices[::20]]
        assert np.median(gaps) < 0.8
        assert seen.mean() > 0.9
        a, b, c = vertices[triangles].transpose(1, 0, 2)
        assert np.mean(np.cross(b - a, c - a)[:, 2] > 0) > 0.97


def test_the_truth_of_a_sheared_frame_lies_on_its_points():
    frame = shot(noise_mm=0, pixel_mm=1.0, shear=(0.1, 0.2))
    marks = find_landmarks(face_of(cloud())).points_mm
    for mark in learning._as_measured(marks, frame):
        assert np.linalg.norm(frame.scan().points - mark, axis=1).min() < 3


def test_learning_beats_the_mean_on_new_people(model, monkeypatch):
    monkeypatch.setattr(learning, "_RIDGE", 10.0)  # For a hundredth of the usual examples.
    rng = np.random.default_rng(0)
    shots = learning.marked_shots(model, 14, rng, "laser")
    examples = [learning.example(*marked, rng) for marked in shots]
    learned = learning.learn_landmarks(examples[:-16])
    truth = np.array([places for _, places in examples[-16::2]])
    found = [learned.descend(learned.complete(surface)) for surface, _ in examples[-16::2]]
    assert np.abs(found - truth).mean() < 0.9 * np.abs(learned.start - truth).mean()


def test_real_people_left_out_of_the_fit(shared_data):
    frames = [frame[1:] for frame in learning.labelled_frames(shared_data / "kinect-six")][::5]
    model, gaps = learning.with_shift(landmark_model(), frames[33:]), []
    for face, rays in frames[:33]:
        points = find_landmarks(face, model).points_mm[learning.LABELLED_ROWS]
        gaps.append(np.cross(points @ face.rotation.T + face.nose_tip_mm, rays))
    assert np.linalg.norm(gaps, axis=2).mean() < 3.7
