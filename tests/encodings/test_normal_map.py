"""Led3D's preprocessing, on shapes whose normals are known."""

from itertools import combinations

import numpy as np
import pytest

from nasion import Face, NoFaceError
from nasion.encodings.normal_map import AUGMENTATIONS, NormalMap, SurfaceNormals, Variant, clean
from nasion.synthesis.clean_and_noisy import CleanAndNoisy
from nasion.synthesis.face_models.builtin import builtin_model


def grid(half_mm, height):
    x, y = np.meshgrid(*[np.arange(-half_mm, half_mm + 0.1, 1.5)] * 2)
    return np.stack([x, y, height(x, y)], axis=-1).reshape(-1, 3)


def encode(points):
    return NormalMap(32).encode(Face.from_aligned(points))["normals"]


@pytest.mark.parametrize(("half_mm", "slope"), [(45, 0.5), (30, 0.1)])
def test_a_slope_is_stretched_to_255_levels_over_128_pixels(half_mm, slope):
    tilt = np.array([255 / 128, 1]) / np.hypot(255 / 128, 1)
    across = encode(grid(half_mm, lambda x, y: slope * x))[:, 4:-4, 4:-4].mean(axis=(1, 2))
    upward = encode(grid(half_mm, lambda x, y: slope * y))[:, 4:-4, 4:-4].mean(axis=(1, 2))
    # The z-buffer's staircase shortens the mean normal, but leaves its heading.
    assert across[0] < -0.6 * tilt[0] and abs(across[1]) < 0.01
    assert upward[1] < -0.6 * tilt[0] and abs(upward[0]) < 0.01


def test_cleaning_drops_spikes_and_islands_and_fills_holes():
    wanted = np.zeros((80, 80), np.float32)
    wanted[5:60, 5:60] = 50
    spoiled = wanted.copy()
    spoiled[20:40, 20:40], spoiled[10, 10], spoiled[68:78, 68:78] = 0, 90, 70
    np.testing.assert_allclose(clean(spoiled), clean(wanted), atol=1e-3)
    np.testing.assert_allclose(clean(wanted)[7:58, 7:58], 50, atol=1e-3)


def test_what_lies_behind_or_beyond_80_mm_is_unseen():
    dome = grid(40, lambda x, y: -(x**2 + y**2) / 100)
    np.testing.assert_array_equal(encode(np.r_[dome, dome + np.array([0, 0, 90])]), encode(dome))
    behind = dome[np.abs(dome[:, :2]).max(axis=1) < 3] - (0, 0, 30)
    assert np.abs(encode(np.r_[dome, behind]) - encode(dome)).mean() < 0.05


def test_there_are_twelve_augmentations_and_only_training_sees_them(faces):
    encoding, rng = NormalMap(32), np.random.default_rng(0)
    views = [encoding.view(faces[0], variant, rng) for variant in (Variant(), *AUGMENTATIONS)]
    assert len(views) == 13
    assert all(np.abs(a - b).mean() > 0.005 for a, b in combinations(views, 2))
    np.testing.assert_array_equal(encoding.encode(faces[0])["normals"], views[0])
    np.testing.assert_array_equal(NormalMap(32, False).encode(faces[0], rng)["normals"], views[0])
    assert len({encoding.encode(faces[0], rng)["normals"].tobytes() for _ in range(20)}) > 6


@pytest.mark.parametrize("encoding", [NormalMap(), SurfaceNormals()])
def test_a_face_gives_outward_normals_in_any_row_order(faces, encoding):
    normals = encoding.encode(faces[0])["normals"]
    half = encoding.size // 2
    assert (normals.shape, normals.dtype) == ((3, encoding.size, encoding.size), np.float32)
    assert np.linalg.norm(normals, axis=0).max() == pytest.approx(1, abs=0.01)
    assert normals[0, :, :half].mean() < -0.1 < 0.1 < normals[0, :, half:].mean()
    assert normals[2].mean() > 0.2
    backward = Face.from_aligned(faces[0].points_mm[::-1])
    np.testing.assert_allclose(encoding.encode(backward)["normals"], normals, atol=1e-3)


def test_a_handful_of_points_is_refused():
    with pytest.raises(NoFaceError, match="only 9 points"):
        encode(grid(1.5, lambda x, y: x))


def test_pre_training_pairs_each_scan_with_a_copy_that_has_noise_on_z():
    rng = np.random.default_rng(0)
    plain, noisy = CleanAndNoisy(people=1, scans=2).faces(builtin_model(), rng, rng)
    variances = (noisy.points_mm - plain.points_mm).var(axis=0)
    np.testing.assert_allclose(variances, [0, 0, 16], rtol=0.1)
