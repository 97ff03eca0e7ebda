"""Lens distortion in OpenCV's rational model, of which Brown-Conrady is the case k4..k6 = 0.

With r² = x² + y² for a ray (x, y, 1), the image shows it at

    x' = x f + 2 p1 x y + p2 (r² + 2 x²)      f = (1 + k1 r² + k2 r⁴ + k3 r⁶)
    y' = y f + 2 p2 x y + p1 (r² + 2 y²)          / (1 + k4 r² + k5 r⁴ + k6 r⁶)
"""

from functools import lru_cache

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.scans.cameras.backprojection import rays
from nasion.scans.cameras.camera import Camera

_RADII = np.linspace(0, 4, 8001)  # Up to 76° off the axis.


def _radial(r2: Array, k: tuple[float, ...]) -> Array:
    return (1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))) / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])))


def _tangential(x: Array, y: Array, k: tuple[float, ...]) -> Array:
    xy, r2 = 2 * x * y, x * x + y * y
    return np.array([k[2] * xy + k[3] * (r2 + 2 * x * x), k[3] * xy + k[2] * (r2 + 2 * y * y)])


def _forward(xy: Array, k: tuple[float, ...]) -> Array:
    return xy * _radial((xy * xy).sum(axis=0), k) + _tangential(xy[0], xy[1], k)


def _backward(shown: Array, k: tuple[float, ...]) -> Array:
    """Invert the radial part by a table, as far out as it rises; the rest is a small correction."""
    with np.errstate(all="ignore"):
        table = _RADII * _radial(_RADII**2, k)
    rising = 1 + np.argmin(np.append(np.diff(table) > 0, False))
    xy = np.zeros_like(shown)
    for _ in range(3):
        radial = shown - _tangential(xy[0], xy[1], k)
        radius = np.hypot(*radial) + 1e-12
        xy = radial * (np.interp(radius, table[:rising], _RADII[:rising]) / radius)
    return xy


@lru_cache(maxsize=8)
def pixel_rays(camera: Camera) -> Array:
    """(rows, columns, 2) float32: x / z and y / z of each pixel, worked out once for a camera."""
    shown = np.array(np.meshgrid(*rays(camera)))
    if camera.distortion:
        sides = np.array([-1.0 if camera.mirrored else 1.0, 1.0])[:, None, None]
        undo = _forward if camera.inverse_distortion else _backward
        shown = undo(shown * sides, camera.distortion) * sides
    return np.ascontiguousarray(np.moveaxis(shown, 0, -1), np.float32)


@lru_cache(maxsize=8)
def ray_lengths(camera: Camera) -> Array:
    """(rows, columns): each pixel's distance along its ray, for a depth of 1."""
    return np.sqrt(1 + np.square(pixel_rays(camera)).sum(axis=-1))


def distorted(point_mm: Array, camera: Camera) -> Array:
    """Where `backproject`, which knows no lens, would put a point that the camera sees."""
    if not camera.distortion:
        return point_mm
    sides = np.array([-1.0 if camera.mirrored else 1.0, 1.0])
    apply = _backward if camera.inverse_distortion else _forward
    shown = apply(point_mm[:2] / point_mm[2] * sides, camera.distortion) * sides
    return np.append(shown, 1.0) * point_mm[2]


def undistorted(points_mm: Array, camera: Camera) -> Array:
    """Points from `backproject`, each moved onto its pixel's true ray."""
    if not camera.distortion:
        return points_mm
    assert camera.cx is not None and camera.cy is not None
    fx = -camera.fx if camera.mirrored else camera.fx
    return _onto_rays(points_mm, pixel_rays(camera), fx, camera.fy, camera.cx, camera.cy)


@kernel
def _onto_rays(points: Array, table: Array, fx: float, fy: float, cx: float, cy: float) -> Array:
    moved = np.empty_like(points)
    for i in range(len(points)):
        z = points[i, 2]
        u = min(max(int(points[i, 0] / z * fx + cx + 0.5), 0), table.shape[1] - 1)
        v = min(max(int(points[i, 1] / z * fy + cy + 0.5), 0), table.shape[0] - 1)
        moved[i, 0], moved[i, 1], moved[i, 2] = table[v, u, 0] * z, table[v, u, 1] * z, z
    return moved
