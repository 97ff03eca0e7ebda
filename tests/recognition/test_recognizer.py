from dataclasses import replace
from itertools import combinations

import numpy as np
import onnx
import pytest
from commands import run
from people import cloud, head, shot
from scipy.ndimage import gaussian_filter, zoom

from nasion import Face, NasionError, NoFaceError, Recognizer, Scan, find_face
from nasion.faces.average import STEP_MM, average_face
from nasion.faces.screening import weakness
from nasion.geometry.meshes import grid_triangles
from nasion.geometry.radial import unproject
from nasion.parallel import map_in_order
from nasion.recognition import shipped_models
from nasion.recognition.model_file import MODELS, describe
from nasion.synthesis import props


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer()


def test_a_person_matches_across_pose_and_sensor_and_nobody_else_does(recognizer):
    meshes = [recognizer.embed(Scan.from_points(*head(n))) for n in range(6)]
    frames = [recognizer.embed(shot(n, yaw=25, noise_mm=1.5).scan()) for n in range(6)]
    matches = [[recognizer.compare(a, b).match for a in meshes] for b in frames]
    np.testing.assert_array_equal(matches, np.eye(6, dtype=bool))


@pytest.mark.parametrize("name", shipped_models())
def test_a_template_ignores_row_order_holes_and_company(name):
    recognizer, rng = Recognizer(name), np.random.default_rng(0)
    alone = recognizer.embed(Scan.from_points(cloud()))
    shuffled = rng.permutation(np.vstack([cloud(), np.full((500, 3), np.nan)]))
    scans = [Scan.from_points(points) for points in (cloud(1), cloud(), shuffled, cloud(2))]
    _, batched, reordered, _ = map_in_order(recognizer.embed, scans, workers=3)
    np.testing.assert_array_equal(batched.vector, alone.vector)
    np.testing.assert_allclose(reordered.vector, alone.vector, atol=1e-5)
    assert np.linalg.norm(alone.vector) == pytest.approx(1, abs=1e-5)


def test_stored_points_give_the_same_template(recognizer):
    face = find_face(shot().scan())
    stored = Face.from_aligned(face.points_mm.tolist())
    np.testing.assert_array_equal(recognizer.embed(stored).vector, recognizer.embed(face).vector)


def test_the_threshold_rises_with_the_number_of_comparisons(recognizer):
    template = recognizer.embed(shot().scan())
    usual, in_ten, in_a_million = (recognizer.threshold(template, n) for n in (1, 10, 10**6))
    assert usual < in_ten < in_a_million < 1
    assert Recognizer(false_match_rate=1e-4).threshold(template) == pytest.approx(in_ten)


def test_a_masked_face_is_refused_as_covered(recognizer):
    rng, reasons = np.random.default_rng(0), []
    for number in range(8):
        masked = props.join([head(number), props.cloth_mask(head(number), rng)])
        with pytest.raises(NoFaceError) as refusal:
            recognizer.embed(shot(subject=masked).scan())
        reasons.append(refusal.value.reason)
    assert reasons.count("covered") >= 6


def test_depth_in_coarse_steps_is_not_enrolled_and_the_cause_is_named(recognizer):
    stepped = find_face(shot(step_mm=15.0).scan())
    assert recognizer.embed(stepped).quality < 0.6 * recognizer.embed(shot().scan()).quality
    with pytest.raises(NoFaceError, match="steps of 15 mm"):
        recognizer.embed_for_enrolment(stepped)


def test_two_views_that_are_merged_6_mm_apart_still_match_their_owner(recognizer):
    doubled = Scan.from_points(np.vstack([cloud(), cloud() + np.array([3, 3, 4])]))
    assert recognizer.compare(doubled, Scan.from_points(cloud())).match
    assert not recognizer.compare(doubled, Scan.from_points(cloud(1))).match
    assert "merged badly" in weakness(find_face(doubled))


def test_a_mesh_as_coarse_as_one_fitted_to_a_photograph_is_refused():
    vertices = unproject(average_face().window(64), STEP_MM)[::3, ::3]
    triangles = grid_triangles(np.ones(vertices.shape[:2], bool))
    with pytest.raises(NoFaceError, match="too coarse to tell people apart"):
        find_face(Scan.from_points(vertices.reshape(-1, 3), triangles))


@pytest.mark.parametrize("factor", [0.8, 1.25])
def test_the_operator_is_told_when_size_alone_differs(recognizer, factor, tmp_path):
    for name, points in {"own": cloud(), "resized": factor * cloud(), "other": cloud(1)}.items():
        np.save(tmp_path / name, points)
    done = run("compare", tmp_path / "own.npy", tmp_path / "resized.npy")
    assert done.status == 1
    assert f"% {'larger' if factor > 1 else 'smaller'}" in done.err
    assert run("compare", tmp_path / "other.npy", tmp_path / "resized.npy").err == ""


def test_a_poor_scan_has_low_quality_and_is_not_enrolled(recognizer):
    face = find_face(shot().scan())
    half = Face.from_aligned(face.points_mm[face.points_mm[:, 0] < -3])
    assert recognizer.embed(half).quality < recognizer.embed_for_enrolment(face).quality
    with pytest.raises(NoFaceError, match=r"too poor.*unseen"):
        recognizer.embed_for_enrolment(half)


@pytest.mark.parametrize("radius_mm", [1, 15, 30])
def test_a_scrap_of_a_face_gives_no_template(recognizer, radius_mm):
    points = find_face(shot().scan()).points_mm
    with pytest.raises(NoFaceError, match="Too little"):
        recognizer.embed(Face.from_aligned(points[np.linalg.norm(points, axis=1) < radius_mm]))


@pytest.mark.parametrize("radius_mm", [60, 70, 80])
def test_the_middles_of_different_faces_do_not_match(recognizer, radius_mm):
    faces = [find_face(shot(n).scan()).points_mm for n in range(5)]
    middles = [Face.from_aligned(p[np.linalg.norm(p, axis=1) < radius_mm]) for p in faces]
    assert not any(recognizer.compare(a, b).match for a, b in combinations(middles, 2))


def test_another_models_template_is_refused(recognizer):
    other = Recognizer(describe(recognizer.model_bytes, replace(recognizer.description, name="x")))
    with pytest.raises(NasionError, match="another model"):
        recognizer.compare(other.embed(shot().scan()), shot().scan())


@pytest.mark.parametrize("wrong", ["face.png", np.zeros((9, 3)), [], 7, None])
def test_what_is_no_scan_is_refused(recognizer, wrong):
    with pytest.raises(NasionError):
        recognizer.embed(wrong)


@pytest.mark.parametrize("rate", [0, -1, 0.5, float("nan")])
def test_an_unsafe_rate_is_refused(rate):
    with pytest.raises(NasionError, match="false match rate"):
        Recognizer(false_match_rate=rate)


def test_bad_model_files_are_named(recognizer, tmp_path):
    with pytest.raises(NasionError, match="one of: default"):
        Recognizer("best")
    (tmp_path / "cut.onnx").write_bytes(recognizer.model_bytes[:100_000])
    with pytest.raises(NasionError, match=r"cut\.onnx is damaged"):
        Recognizer(tmp_path / "cut.onnx")
    model = onnx.load_model_from_string(recognizer.model_bytes)
    onnx.helper.set_model_props(model, {"nasion": '{"format": 99}'})
    with pytest.raises(NasionError, match="newer Nasion"):
        Recognizer(model.SerializeToString())


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_threshold_rests_on_real_people_too(name):
    assert "real people" in [tail.source for tail in Recognizer(name).rule.impostors]


def test_the_shipped_weights_fit_their_budget():
    assert sum(path.stat().st_size for path in MODELS.parent.rglob("*.onnx")) < 25e6


def test_a_face_that_is_smoothed_flat_is_refused_and_a_mildly_smoothed_one_is_not(recognizer):
    def smoothed(width_mm):
        radii = gaussian_filter(average_face().window(64), width_mm / STEP_MM, mode="nearest")
        return Face.from_aligned(unproject(zoom(radii, 2, order=1), STEP_MM / 2).reshape(-1, 3))

    assert recognizer.embed(smoothed(4)).quality > 0
    with pytest.raises(NoFaceError, match="smoothing filter") as refusal:
        recognizer.embed(smoothed(12))
    assert refusal.value.reason == "too_smooth"
