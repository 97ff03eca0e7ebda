import numpy as np
import pytest

from nasion import Camera, Scan
from nasion.faces.detection.denoising import cleaned, denoised, noise_mm

CAMERA = Camera(365.0, 365.0, mirrored=True)
EXACT_MM = 700 + 0.5 * np.indices((90, 120))[0] + 200.0 * (np.arange(120) >= 60)


def points(deviation_mm):
    noise = np.random.default_rng(0).normal(0, deviation_mm, EXACT_MM.shape)
    return Scan.from_depth(EXACT_MM + noise, CAMERA).points


@pytest.mark.parametrize("deviation_mm", [0.5, 3.0, 8.0])
def test_the_noise_is_measured_despite_a_slope_and_an_edge(deviation_mm):
    assert noise_mm(points(deviation_mm)) == pytest.approx(deviation_mm, rel=0.12)


def test_noise_falls_along_the_rays_and_the_edge_stays_sharp():
    before = points(8.0)
    after = denoised(before, CAMERA)
    errors_mm = after[:, 2].reshape(EXACT_MM.shape) - EXACT_MM
    assert errors_mm.std() < 3.2 and np.abs(errors_mm[:, 59:61].mean(axis=0)).max() < 1.5
    np.testing.assert_allclose(after / after[:, 2:], before / before[:, 2:], atol=1e-6)


@pytest.mark.parametrize("kept", [points(1.0), points(8.0)[:2], points(8.0)[::97]])
def test_quiet_and_scattered_points_are_left_alone(kept):
    np.testing.assert_array_equal(denoised(np.ascontiguousarray(kept), CAMERA), kept)


def kept_pixels(depth_mm):
    before = Scan.from_depth(depth_mm, CAMERA).points
    kept = set(map(bytes, cleaned(before, CAMERA)))
    mask = np.zeros(depth_mm.shape, bool)
    mask[depth_mm > 0] = [bytes(point) in kept for point in before]
    return mask


def test_a_quiet_frame_loses_its_edges_and_strays_but_not_a_small_hole_s_rim():
    depth_mm = EXACT_MM.copy()
    depth_mm[:, 60] -= 100  # Between the two surfaces.
    depth_mm[20, 20] -= 60
    depth_mm[40, 40] = 0
    expected = np.pad(np.ones((88, 118), bool), 1)
    expected[:, 59:62] = expected[20, 20] = expected[40, 40] = False
    np.testing.assert_array_equal(kept_pixels(depth_mm), expected)


def test_a_noisy_frame_keeps_every_point():
    np.testing.assert_array_equal(cleaned(points(8.0), CAMERA), denoised(points(8.0), CAMERA))


def test_a_frame_with_gaps_all_over_is_left_alone():
    depth_mm = EXACT_MM * (np.arange(120) % 3 > 0)
    np.testing.assert_array_equal(kept_pixels(depth_mm), depth_mm > 0)
    assert cleaned(np.empty((0, 3), np.float32), CAMERA).shape == (0, 3)
