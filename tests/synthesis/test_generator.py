import json
from dataclasses import replace

import numpy as np
import pytest
from people import model, shot

from nasion import Camera, NasionError, Scan
from nasion.faces.average import SIZE, STEP_MM
from nasion.geometry.radial import outermost
from nasion.synthesis import props, render_depth
from nasion.synthesis.dataset import write_dataset
from nasion.synthesis.face_models import ict
from nasion.synthesis.face_models.proportions import proportion_modes
from nasion.synthesis.population import Population
from nasion.synthesis.sensor import Sensor, measure
from nasion.training.finder.average import learn_average

FLAT = np.full((200, 200), 700, np.float32)


def test_a_rendered_ball_is_the_near_side_of_that_ball():
    camera = Camera(300.0, 310.0, 70.0, 40.0, depth_unit_mm=1.0)
    ball = props.ellipsoid((20, 10, 500), 60, rings=80)
    points = Scan.from_depth(render_depth(*ball, camera, (100, 160)), camera).points
    np.testing.assert_allclose(np.linalg.norm(points - (20, 10, 500), axis=1), 60, atol=0.05)
    assert np.all(np.sum((points - (20, 10, 500)) * points, axis=1) < 500)
    assert len(points) == pytest.approx(np.pi * 300 * 310 * 60**2 / (500**2 - 60**2), rel=0.02)


def test_a_perfect_sensor_changes_nothing():
    np.testing.assert_array_equal(measure(FLAT, 650.0, Sensor(), np.random.default_rng(0)), FLAT)


@pytest.mark.parametrize(
    ("sensor", "sigma_mm", "correlation"),
    [(Sensor(noise_mm=2.0), 2.0, 0.0), (Sensor(blotch_mm=1.5, blotch_px=1.0), 1.5, np.exp(-0.25))],
)
def test_noise_has_its_stated_size_and_reach(sensor, sigma_mm, correlation):
    noise = measure(FLAT, 700.0, sensor, np.random.default_rng(0)) - FLAT
    assert noise.std() == pytest.approx(sigma_mm, rel=0.05)
    assert np.mean(noise[1:] * noise[:-1]) / noise.var() == pytest.approx(correlation, abs=0.04)


def test_holes_steps_and_grazing_surfaces():
    rng = np.random.default_rng(0)
    depth = measure(FLAT, 700.0, Sensor(noise_mm=3.0, step_mm=2.0, holes=0.1), rng)
    assert np.mean(depth == 0) == pytest.approx(0.1, abs=0.02) and not np.any(depth % 2)
    ramp = FLAT + 1.5 * np.tan(np.radians(70), dtype="f4") * np.arange(200, dtype="f4")
    seen = [measure(ramp, 700.0, Sensor(grazing_deg=limit), rng)[9, 9] > 0 for limit in (65, 75)]
    assert seen == [False, True]


def test_light_from_the_chest_pushes_back_what_faces_down():
    ridge = FLAT + 1.5 * np.abs(np.arange(len(FLAT), dtype="f4") - 50)[:, None]  # Slopes of 45°.
    error_mm = measure(ridge, 700.0, Sensor(bounce_mm=10), np.random.default_rng(0)) - ridge
    assert not error_mm[:50].any()
    np.testing.assert_allclose(error_mm[52:-1, 1:-1], 10 * np.sin(np.pi / 4), atol=0.01)


def test_each_time_of_flight_frame_draws_its_own_extra_bounce():
    def bounces(sensors, extra_mm):
        rng = np.random.default_rng(0)
        group = Population(1, 24, sensors=sensors, other_sensor=0.0, extra_bounce_mm=extra_mm)
        return np.array([taken.sensor.bounce_mm for taken in group.shots(model(), rng, rng)])

    extra_mm = bounces((1, 0, 0, 0), 12.0) - bounces((1, 0, 0, 0), 0.0)
    assert 0 < extra_mm.min() < 2 and 10 < extra_mm.max() < 12
    assert not bounces((0, 1, 0, 0), 12.0).any()


def test_a_shot_knows_where_its_nose_is_under_a_wrong_principal_point():
    taken = shot(yaw=20, shear=(0.1, -0.2), noise_mm=0.0)
    assert np.linalg.norm(taken.scan().points - taken.nose_tip_mm, axis=1).min() < 2


def test_deformations_are_mostly_symmetric():
    grid = model().deform(np.random.default_rng(0))[: 96 * 96].reshape(96, 96, 3)
    mirrored = grid[:, ::-1] * (-1, 1, 1)
    assert 0.05 < (grid - mirrored).std() / (grid + mirrored).std() < 0.6


def test_a_group_is_closer_within_than_to_another():
    population = Population(people=2, person_spread=(0.3, 0.3))
    a, b = (population.heads(model(), np.random.default_rng(seed)) for seed in (0, 1))
    assert (a[0] - a[1]).std() < 0.7 * (a[0] - b[0]).std()


def test_proportions_are_symmetric_and_can_flatten_a_nose_alone():
    left_mm = model().mean_mm[model().mean_mm[:, 0] > 0]
    both_mm = np.vstack([left_mm, left_mm * [-1, 1, 1]])
    left, right = np.split(proportion_modes(replace(model(), mean_mm=both_mm)), 2, axis=1)
    np.testing.assert_allclose(left * [-1, 1, 1], right, atol=1e-5)
    forward_mm = left[:, left_mm[:, 2].argmax(), 2]
    assert 2 < forward_mm.max() < 5
    assert np.abs(left[forward_mm.argmax(), left_mm[:, 0] > 55]).max() < 0.2


def test_a_dataset_depends_on_its_seed_and_never_overwrites(tmp_path):
    def frame(name, people, seed):
        list(write_dataset(tmp_path / name, model(), Population(people=people, scans=1), seed=seed))
        return (tmp_path / name / "person-0001" / "00.png").read_bytes()

    assert frame("a", 1, seed=0) == frame("b", 3, seed=0) != frame("c", 1, seed=1)
    with pytest.raises(NasionError, match="in use"):
        frame("a", 1, seed=0)


def test_the_learned_average_lies_on_the_mean_face():
    average = learn_average(model(), people=40)
    start = outermost(model().mean_mm, model().triangles, STEP_MM, SIZE)
    assert 0 < np.abs(average.radius_mm - start)[average.weight > 0].mean() < 1
    assert average.weight[40, 48] > 5 * average.weight[70, 48] > 0  # The bridge, and the chin.


def test_ict_is_read_in_millimetres_and_no_identity_parts_the_lips(tmp_path, monkeypatch):
    sizes = {"_VERTICES": 4, "_NOSE_TIP": 1, "_SKIN_END": 4, "_EYEBALLS_END": 4}
    for name, value in (sizes | {"_INNER_LIPS": (2, 1)}).items():
        monkeypatch.setattr(ict, name, value)
    folder = tmp_path / "FaceXModel"
    folder.mkdir()
    (folder / "vertex_indices.json").write_text(
        json.dumps({"expressions": ["jawOpen", "mouthUpperUp_L"]})
    )
    moves = {f"identity{k:03}": (k / 200, k / 100) for k in range(100)}
    moves |= {"generic_neutral_mesh": (0, 0), "jawOpen": (0, -2), "mouthUpperUp_L": (1, 0)}
    for stem, (lift, z) in moves.items():
        corners = ((0, 0), (3, 0), (3, 3 + lift), (0, 3 + lift))
        lines = "".join(f"v {x} {y} {z}\n" for x, y in corners)
        (folder / f"{stem}.obj").write_text(lines + "usemtl a\nf 1 2 3\nusemtl b\nf 1 3 4\n")
    read = ict.read_ict(tmp_path)
    assert sorted(read.mean_mm.tolist()) == [[-30, 0, 0], [-30, 30, 0], [0, 0, 0], [0, 30, 0]]
    np.testing.assert_allclose(read.shape_mm[:, 0, 2], np.arange(100) / 10, atol=1e-5)
    np.testing.assert_allclose(read.shape_mm[..., 1], 0, atol=1e-5)
    np.testing.assert_allclose(read.expression_mm[0, :, 2], -20)
    with pytest.raises(NasionError, match="vertex_indices"):
        ict.read_ict(tmp_path / "elsewhere")
