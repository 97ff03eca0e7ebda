"""Each kernel against plain NumPy or SciPy, or against a planted answer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from nasion.faces.average import STEP_MM, average_face
from nasion.faces.detection.bumps import RELIEF_SIZE, RELIEF_STEP_MM, _frames, reliefs
from nasion.geometry import fields, meshes, radial, registration, rotations, voxels

seeds = st.integers(0, 2**32 - 1)


def scatter(seed, count=300, size=40):
    return np.random.default_rng(seed).uniform(-size, size, (count, 3)).astype(np.float32)


@given(seeds)
def test_rotations_agree_with_scipy(seed):
    vector = np.random.default_rng(seed).normal(size=3)
    turn = rotations.rotvec_to_matrix(*vector)
    np.testing.assert_allclose(turn, Rotation.from_rotvec(vector).as_matrix(), atol=1e-9)
    np.testing.assert_allclose(
        rotations.facing(2 * turn[:, 2], turn @ (0, 1, 0.4)), turn, atol=1e-9
    )
    expected = np.degrees(Rotation.from_rotvec(vector).magnitude())
    assert rotations.angle_between_deg(turn, np.eye(3)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("count", "size"), [(1, 5.0), (500, 9.0), (60_000, 1.0)])
def test_voxel_means_are_weighted_means(count, size):
    points = scatter(count, count)
    weights = np.random.default_rng(0).uniform(1, 2, count).astype(np.float32)
    _, first, voxel = np.unique(np.floor(points / np.float64(size)), True, True, axis=0)
    totals = np.bincount(voxel, weights)
    means = np.stack([np.bincount(voxel, weights * axis) / totals for axis in points.T], axis=1)
    found = voxels.voxel_means(points, weights, size)
    np.testing.assert_allclose(found[0], means[np.argsort(first)], atol=1e-4)
    np.testing.assert_allclose(found[1], totals[np.argsort(first)], rtol=1e-6)


@given(seeds)
def test_least_axis_is_the_smallest_eigenpair(seed):
    covariance = np.cov((scatter(seed, 20) * (1, 0.6, 0.1)).T)
    turn = rotations.random_rotation(np.random.default_rng(seed))
    covariance = turn @ covariance @ turn.T
    *axis, value = voxels.least_axis(*covariance[np.triu_indices(3)])
    values, vectors = np.linalg.eigh(covariance)
    assert value == pytest.approx(values[0], rel=1e-3)
    assert abs(vectors[:, 0] @ axis) == pytest.approx(1, abs=1e-6)


def test_local_planes_match_brute_force():
    points, weights = scatter(1, 400) * np.float32([1, 1, 0.1]), np.linspace(1, 2, 400, dtype="f4")
    normals, shapes = voxels.local_planes(points, weights, 20.0)
    for point, normal, shape in zip(points, normals, shapes, strict=True):
        w = weights * np.maximum(1 - np.sum((points - point) ** 2, axis=1) / 400, 0)
        values, vectors = np.linalg.eigh(np.cov(points.T, aweights=w, ddof=0))
        offset = point - np.average(points, axis=0, weights=w)
        height = abs(offset @ vectors[:, 0])
        expected = height, np.sqrt(offset @ offset - height**2), values[0] ** 0.5, w.sum()
        np.testing.assert_allclose(shape, expected, atol=0.02)
        assert normal @ offset == pytest.approx(height, abs=0.01)


def test_surface_samples_are_even_and_ignore_the_order_of_triangles():
    corners = np.float32([[0, 0, 0], [100, 0, 0], [0, 50, 0], [100, 50, 0]]) + np.float32(0.3)
    triangles = meshes.grid_triangles(np.ones((2, 2), bool))
    areas = meshes.triangle_areas(corners, triangles)
    np.testing.assert_allclose(areas, 2500, rtol=1e-6)
    points = meshes.sample_surface(corners, triangles, areas)
    counts, *_ = np.histogram2d(*points[:, :2].T, bins=(10, 5), range=((0.3, 100.3), (0.3, 50.3)))
    assert counts.sum() == pytest.approx(5000, abs=2) and np.abs(counts - 100).max() < 15
    again = meshes.sample_surface(corners, triangles[::-1].copy(), areas)
    np.testing.assert_array_equal(np.unique(points, axis=0), np.unique(again, axis=0))


@given(seeds)
def test_rasterising_keeps_the_largest_interpolated_value(seed):
    corners = scatter(seed, 12, 12) + np.float32([8, 8, 13])
    triangles = np.arange(12, dtype=np.int32).reshape(4, 3)
    pixels = np.stack([*np.mgrid[:16, :16][::-1], np.ones((16, 16))], axis=-1)
    expected, doubtful = np.zeros((16, 16)), np.zeros((16, 16), bool)
    for triangle in corners[triangles]:
        shares = pixels @ np.linalg.inv(np.c_[triangle[:, :2], np.ones(3)])
        expected = np.maximum(expected, (shares.min(axis=-1) >= 0) * (shares @ triangle[:, 2]))
        doubtful |= np.abs(shares.min(axis=-1)) < 1e-3
    meshes.rasterise(corners, triangles, buffer := np.zeros((16, 16), np.float32))
    np.testing.assert_allclose(buffer[~doubtful], expected[~doubtful], atol=0.01)


@pytest.mark.parametrize("sigma", [0.5, 1.0, 6.0])
def test_blur_agrees_with_scipy(sigma):
    image = scatter(0, 100).reshape(12, 25)
    expected = ndimage.gaussian_filter(image, sigma, mode="constant", truncate=2.5)
    np.testing.assert_allclose(fields.blur(image, sigma), expected, atol=1e-4)


def test_spline_field_agrees_with_scipy():
    lattice, points = fields._white_noise(), scatter(0)
    expected = [
        ndimage.map_coordinates(part, points.T + 2.5, order=2, mode="grid-wrap", prefilter=False)
        for part in np.moveaxis(lattice, -1, 0)
    ]
    found = fields.spline_field(points, lattice, np.full(3, 2.0))
    np.testing.assert_allclose(found.T, expected, atol=1e-4)


def test_random_fields_have_unit_variance_and_their_length_scale():
    points, rng = (
        np.float32([[0, 0, 0], [2, 0, 0], [20, 0, 0], [80, 0, 0]]),
        np.random.default_rng(0),
    )
    draws = np.hstack([fields.random_field(points, 20.0, rng) for _ in range(600)])
    np.testing.assert_allclose(np.cov(draws)[0], [1, 1, np.exp(-1), 0], atol=0.12)


def test_projection_undoes_unprojection():
    radius = np.random.default_rng(0).uniform(90, 140, (8, 8)).astype(np.float32)
    projected = radial.project(radial.unproject(radius, 9.0).reshape(-1, 3), 9.0, 8)
    expected = np.stack([*np.mgrid[:8, :8][::-1], radius], axis=-1).reshape(-1, 3)
    np.testing.assert_allclose(projected, expected, atol=1e-3)


def test_splat_matches_a_dense_sum():
    points, reference = scatter(0, 2000, 25), np.linspace(120, 135, 256, dtype="f4").reshape(16, 16)
    u, v, radius = radial.project(points, 3.0, 16).T
    u, v, radius = (
        part[(np.minimum(u, v) >= 0) & (np.maximum(u, v) < 15)] for part in (u, v, radius)
    )
    tent_u, tent_v = (np.maximum(1 - np.abs(part[:, None] - np.arange(16)), 0) for part in (u, v))
    offset = radius - np.einsum("nr,nc,rc->n", tent_v, tent_u, reference)
    weight = np.maximum(1 - (offset / 40) ** 4, 0)
    count, first, second = (
        ndimage.gaussian_filter(
            np.einsum("n,nr,nc->rc", weight * offset**k, tent_v, tent_u),
            1,
            mode="constant",
            radius=3,
        )
        for k in range(3)
    )
    expected = count, first / count, np.sqrt(second / count - (first / count) ** 2)
    np.testing.assert_allclose(radial.splat(points, reference, 3.0, 1.0), expected, atol=2e-3)


@given(seeds)
def test_to_frame_crops_and_moves(seed):
    points, turn = scatter(seed), rotations.random_rotation(np.random.default_rng(seed))
    origin = np.array([5.0, -3, 8])
    near = np.flatnonzero(np.linalg.norm(points - origin, axis=1) <= 30)
    np.testing.assert_array_equal(registration.rows_within(points, origin, 30.0), near)
    moved = registration.to_frame(points, turn, origin, 30.0)
    np.testing.assert_allclose(moved, (points[near] - origin) @ turn, atol=1e-4)


def test_the_solver_agrees_with_numpy():
    a, b = np.cov(scatter(0, 60).reshape(9, 20)), np.arange(9.0)
    registration._solve_in_place(system := np.c_[a, b])
    np.testing.assert_allclose(system[:, -1], np.linalg.solve(a, b))


@pytest.mark.parametrize("seed", range(5))
def test_registration_recovers_a_planted_pose_despite_shape_and_a_hand(seed):
    rng, average = np.random.default_rng(seed), average_face()
    radius = average.radius_mm + np.tensordot(rng.normal(0, 0.7, 16), average.modes_mm, 1)
    radius[35:55, 25:38] += 25
    turn, origin = rotations.rotvec_to_matrix(*rng.normal(0, 0.07, 3)), rng.normal(0, 3, 3)
    points = radial.unproject(radius.astype("f4"), STEP_MM).reshape(-1, 3) @ turn.T + origin
    scales = np.outer([8.0, 6, 5, 4, 4, 4, 3, 3, 3, 3], [1, 1])
    found = average.register(points.astype("f4"), np.full(len(points), STEP_MM**2), scales)
    assert rotations.angle_between_deg(found[0], turn) < 1
    assert np.linalg.norm(found[1] - origin) < 1


def test_reliefs_match_a_histogram():
    points, counts = scatter(0, 3000, 150), np.arange(1, 3001, dtype=np.float32)
    places = points[:4].copy()
    normals = places / np.linalg.norm(places, axis=1, keepdims=True)
    frames = _frames(normals)
    np.testing.assert_allclose(frames[..., 2], normals)
    np.testing.assert_allclose(np.linalg.det(frames), 1, atol=1e-5)
    edges = (np.arange(RELIEF_SIZE + 1) - RELIEF_SIZE / 2) * RELIEF_STEP_MM
    for place, frame, found in zip(
        places, frames, reliefs(points, counts, places, frames), strict=True
    ):
        near = np.linalg.norm(points - place, axis=1) <= 72
        x, y, z = ((points[near] - place) @ frame).T
        ones, total, heights = (
            np.histogram2d(y, x, edges, weights=w)[0].ravel()
            for w in (None, counts[near], counts[near] * z)
        )
        share = ones.sum() / total.sum()
        np.testing.assert_allclose(found, [ones, share * total, share * heights], atol=1e-3)
