from dataclasses import replace

import numpy as np
import pytest

from nasion import Camera, Face, NasionError, find_face, read_scan
from nasion.geometry.meshes import sample_surface, triangle_areas
from nasion.geometry.rotations import angle_between_deg, head_rotation
from nasion.synthesis.face_models.expressions import random_expression
from nasion.synthesis.face_models.fitting import Fitter, on_face
from nasion.synthesis.gpmm import Gpmm
from nasion.training.data.guidance import guide
from nasion.training.data.real import RealFaces, validation_loss

TURN = head_rotation(4, -3, 2)


def planted(model, alpha, beta, turn=TURN):
    """A noisy scan of the face with these coefficients, a little out of line."""
    vertices = model.mean_mm + model.shape(alpha) + model.expression(beta)
    front = model.triangles[(model.triangles < 96 * 96).all(1)]
    points = sample_surface(vertices, front, triangle_areas(vertices, front) / 2)
    noise = np.random.default_rng(0).normal(0, 0.2, points.shape)
    return Face.from_aligned((points + noise) @ turn.T + (1, -2, 1.5))


def expression(model, **amounts):
    return np.array([amounts.get(name, 0.0) for name in model.expression_names])


@pytest.mark.parametrize("components", [False, True])
def test_fitting_recovers_planted_coefficients_and_pose(model, components):
    alpha = np.random.default_rng(1).normal(size=len(model.shape_mm))
    beta = expression(model, jawOpen=0.7, mouthSmile_L=0.5, browDown_R=0.8, cheekPuff_L=0.4)
    if components:
        model, beta = replace(model, expression_names=()), beta - expression(model, browDown_L=0.6)
    fitter = Fitter(model, noise_mm=0.3)
    shape = fitter.shape(planted(model, alpha, 0 * beta))
    np.testing.assert_allclose(shape.coefficients, alpha, atol=0.05)
    assert angle_between_deg(shape.rotation, TURN) < 0.3
    fit = fitter.expression(planted(model, alpha, beta, TURN.T), shape)
    np.testing.assert_allclose(fit.coefficients, beta, atol=0.15)
    assert angle_between_deg(fit.rotation, TURN.T) < 0.3
    assert components or fit.coefficients.min() >= 0


def test_a_real_open_mouth_is_fitted_to_near_the_sensors_noise(model, shared_data):
    folder, fitter = shared_data / "kinect-six" / "person-1", Fitter(model)
    scans = (read_scan(folder / f"{frame}.png", Camera(365, 365)) for frame in (26, 28, 24))
    neutral, closed, wide = map(find_face, scans)
    shape, jaw = fitter.shape(neutral), model.expression_names.index("jawOpen")
    fit = fitter.expression(wide, shape)
    assert fit.coefficients[jaw] > fitter.expression(closed, shape).coefficients[jaw] + 0.2
    gaps = fitter.gaps_mm(fit, wide.points_mm[on_face(wide.points_mm)])
    assert 1.4826 * np.median(np.abs(gaps)) < 2


def test_draws_follow_equation_11(model):
    guides = 3 * np.eye(len(model.expression_mm))[:2]
    guided, shares, chosen = replace(model, guides=guides), [], set()
    for seed in range(200):
        beta, mixed = (random_expression(m, np.random.default_rng(seed)) for m in (model, guided))
        which = int(np.argmax(mixed[:2] - beta[:2]))
        shares.append((mixed - beta)[which] / (3 - beta[which]))
        np.testing.assert_allclose(mixed, shares[-1] * guides[which] + (1 - shares[-1]) * beta)
        chosen.add(which)
    assert chosen == {0, 1}
    assert np.quantile(shares, [0, 0.5, 1]) == pytest.approx([0, 0.5, 1], abs=0.1)


def test_guidance_pairs_each_scan_with_its_own_neutral_and_renames_the_model(model):
    alphas = np.random.default_rng(2).normal(size=(2, len(model.shape_mm)))
    betas = np.array([expression(model, jawOpen=0.6), expression(model, cheekPuff_R=0.9)])
    faces = [planted(model, alphas[i], amount * betas[i]) for amount in (0, 1) for i in (0, 1)]
    guided = guide(model, RealFaces(faces, ["a", "b", "a", "b"]))
    np.testing.assert_allclose(guided.guides, betas, atol=0.25)
    names = [guide(model, RealFaces(faces[i::2], ["a", "a"])).name for i in (0, 1)]
    assert len({model.name, guided.name, *names}) == 4
    with pytest.raises(NasionError, match="guided=false"):
        guide(model, RealFaces(faces[:2], ["a", "b"]))


def test_equation_12_on_known_angles():
    def loss(degrees):
        angles = np.radians(degrees)
        return validation_loss(np.c_[np.cos(angles), np.sin(angles)], ["a", "a", "b", "b"])

    assert loss([0, 10, 80, 90]) == 0
    # The genuine pairs are 50° and 5° apart; the impostors 30°, 35°, 80° and 85°.
    assert loss([0, 50, 80, 85]) == pytest.approx(1 - 0.5 * 0.5 * 0.75)


def test_equation_9_keeps_the_people_and_adds_the_stated_noise(model):
    still = replace(model, expression_mm=0 * model.expression_mm)
    fitter, alphas = Fitter(model, 0.5), np.random.default_rng(5).normal(size=len(model.shape_mm))
    for visit in (1, 2):
        rngs = np.random.default_rng(5), np.random.default_rng(visit)
        (face,) = Gpmm(1, 1, noise_mm=0.8, rotation_deg=3, spacing_mm=1.5).faces(still, *rngs)
        fit = fitter.shape(face)
        np.testing.assert_allclose(fit.coefficients, alphas, atol=0.2)
        gaps = fitter.gaps_mm(fit, face.points_mm[on_face(face.points_mm)])
        assert gaps.std() == pytest.approx(0.8, rel=0.1)
        assert 0.5 < angle_between_deg(fit.rotation, np.eye(3)) < 15
