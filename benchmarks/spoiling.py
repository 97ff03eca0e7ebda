"""Faults simulated on real depth frames. None of this is the training generator's code."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter, grey_closing

from nasion import Camera, Scan, find_face
from nasion.arrays import Array

Spoiler = Callable[[Array, Camera, np.random.Generator], Scan]
"""From a frame in millimetres, with 0 for no reading, to the spoiled scan."""


def unspoiled(depth: Array, camera: Camera, rng: np.random.Generator) -> Scan:
    return Scan.from_depth(depth, replace(camera, depth_unit_mm=1.0))


def focal_length(factor: float) -> Spoiler:
    """The frame is read with its focal length times the factor."""

    def spoil(depth, camera, rng):
        return unspoiled(depth, replace(camera, fx=camera.fx * factor, fy=camera.fy * factor), rng)

    return spoil


def depth_scale(factor: float) -> Spoiler:
    return lambda depth, camera, rng: unspoiled(depth * factor, camera, rng)


def depth_steps(step_mm: float) -> Spoiler:
    return lambda depth, camera, rng: unspoiled(np.round(depth / step_mm) * step_mm, camera, rng)


def blotches(deviation_mm: float, width_px: float = 3.0) -> Spoiler:
    """Noise that is correlated over a Gaussian of that width, as stereo matching leaves."""

    def spoil(depth, camera, rng):
        noise = gaussian_filter(rng.standard_normal(depth.shape), width_px)
        return unspoiled((depth + noise * deviation_mm / noise.std()) * (depth > 0), camera, rng)

    return spoil


def smoothing(width_px: float) -> Spoiler:
    """A Gaussian filter over the head, which leaves the background out."""

    def spoil(depth, camera, rng):
        head = (depth > 0) & (depth < np.quantile(depth[depth > 0], 0.02) + 150)
        total, weight = (gaussian_filter(plane, width_px) for plane in (depth * head, head * 1.0))
        return unspoiled(np.where(head, total / np.maximum(weight, 1e-9), depth), camera, rng)

    return spoil


def _in_face_axes(depth: Array, camera: Camera) -> tuple[Array, Array]:
    """Each pixel's point in the face's own frame, and its change for a millimetre of depth."""
    scan = unspoiled(depth, camera, None)
    face, rays = find_face(scan), np.zeros((*depth.shape, 3))
    rays[scan.values > 0] = scan.points / scan.points[:, 2:]
    return (rays * depth[..., None] - face.nose_tip_mm) @ face.rotation, rays @ face.rotation


def glasses(depth: Array, camera: Camera, rng: np.random.Generator) -> Scan:
    """Rims 4 mm wide in a plane before the eyes, and no depth in the lenses."""
    points, slopes = _in_face_axes(depth, camera)
    move = (rng.uniform(-16, -10) - points[..., 2]) / np.minimum(slopes[..., 2], -1e-3)
    x, y, _ = np.moveaxis(points + move[..., None] * slopes, -1, 0)
    y -= rng.uniform(30, 36)
    radius, before = np.hypot((np.abs(x) - 33) / 26, y / 19), (depth > 0) & (move < 0)
    frame = (radius < 1) | ((np.abs(x) < 9) & (np.abs(y - 4) < 2))
    worn = np.where(before & frame, depth + move, depth)
    return unspoiled(np.where(before & (radius < 0.82), 0, worn), camera, rng)


def mask(depth: Array, camera: Camera, rng: np.random.Generator) -> Scan:
    """Cloth that hangs from the nose over the mouth and chin."""
    x, y, z = np.moveaxis(_in_face_axes(depth, camera)[0], -1, 0)
    under = (
        (depth > 0) & (z > -90) & (z < 10) & (y < rng.uniform(12, 24) - np.abs(x) / 4) & (y > -95)
    )
    nearness = np.where((depth > 0) & (z > -90), -depth, -depth[under].max() - 30)
    pixel_mm = np.median(depth[under]) / camera.fx
    reach = np.arange(-(cells := int(40 / pixel_mm)), cells + 1) * pixel_mm
    sag = -(reach[:, None] ** 2 + reach**2) / rng.uniform(50, 150)
    cloth = grey_closing(nearness, structure=sag) + rng.uniform(1, 4)
    return unspoiled(np.where(under, -cloth + rng.normal(0, 1, depth.shape), depth), camera, rng)
