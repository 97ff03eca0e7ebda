"""Smooth a noisy depth frame along the camera's rays, and rid a quiet one of flying pixels.

Depth errors lie along the rays. Once the points are turned into the face's frame they also lie
across the surface, where no later averaging can undo the smear.
"""

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.scans import Camera

_LEAST_NOISE_MM = 1.9  # Below this, smoothing costs more detail than it removes noise.
_SAMPLES = 2000
_REACH = 2  # Pixels to each side.
_MOST_PIXELS_PER_POINT = 64
_LEAST_NEIGHBOURS, _NEIGHBOUR_MM = 7, 30.0  # Of a pixel's eight, and how near in depth they lie.


def noise_mm(points_mm: Array) -> float:
    """The deviation of each pixel's own noise, from a frame's points in row-major order."""
    z = points_mm[:, 2]
    if len(z) < 3:
        return 0.0
    step = len(z) // _SAMPLES + 1
    bends = np.abs(z[:-2:step] - 2 * z[1:-1:step] + z[2::step])
    return float(np.partition(bends, len(bends) // 2)[len(bends) // 2]) / (0.6745 * 6**0.5)


def denoised(points_mm: Array, camera: Camera) -> Array:
    """Some of a frame's points, smoothed as much as their noise needs; quiet ones are unchanged."""
    noise = noise_mm(points_mm)
    return points_mm if noise < _LEAST_NOISE_MM else _smoothed(points_mm, camera, noise)


def cleaned(points_mm: Array, camera: Camera) -> Array:
    """A face's points, `denoised` if they are noisy, and else without the pixels at an edge.

    Such a pixel mixes the face with what lies behind it, and beside a turned head it lands on the
    hidden cheek. Under heavy noise that error no longer stands out, and every point is needed.
    """
    if (noise := noise_mm(points_mm)) >= _LEAST_NOISE_MM:
        return _smoothed(points_mm, camera, noise)
    if not (pixels := _as_pixels(points_mm, camera)):
        return points_mm
    inner = _inner(*pixels)
    # A frame with gaps all over, as one mapped onto a finer colour image has, is all edge.
    return points_mm.compress(inner, axis=0) if inner.mean() > 0.5 else points_mm


def _smoothed(points_mm: Array, camera: Camera, noise: float) -> Array:
    if not (pixels := _as_pixels(points_mm, camera)):
        return points_mm
    width_px = min(0.3 * noise**0.5, 1.2)
    taps = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / width_px) ** 2)
    return _smooth(points_mm, *pixels, taps, 8 + 4 * noise)


def _as_pixels(points_mm: Array, camera: Camera) -> tuple[Array, Array, Array] | None:
    """Each point's column and row, and their frame; None if they are too scattered for one."""
    if not len(points_mm):
        return None
    x, y, z = points_mm.T
    pixels = np.stack([x / z * np.float32(camera.fx), y / z * np.float32(camera.fy)])
    pixels = pixels - pixels.min(axis=1, keepdims=True) + (_REACH + 0.5)
    width, height = pixels.max(axis=1).astype(float) + _REACH + 1
    if not width * height < _MOST_PIXELS_PER_POINT * len(points_mm):
        return None
    u, v = pixels.astype(np.intp)
    depth = np.full((int(height), int(width)), -1e30, np.float32)
    depth[v, u] = z
    return u, v, depth


@kernel
def _inner(u: Array, v: Array, depth: Array) -> Array:
    """Whether each of these pixels has its own surface on nearly every side."""
    inner = np.empty(len(u), np.bool_)
    for i in range(len(u)):
        z, near = depth[v[i], u[i]], 0
        for row in range(v[i] - 1, v[i] + 2):
            for column in range(u[i] - 1, u[i] + 2):
                near += abs(depth[row, column] - z) < _NEIGHBOUR_MM
        inner[i] = near > _LEAST_NEIGHBOURS
    return inner


@kernel
def _smooth(
    points_mm: Array, u: Array, v: Array, depth: Array, taps: Array, edge_mm: float
) -> Array:
    """Move each point to the weighted mean depth of the pixels around it, short of an edge."""
    smooth = np.empty_like(points_mm)
    for i in range(len(u)):
        top, left, z = v[i] - _REACH, u[i] - _REACH, points_mm[i, 2]
        total, shift = 1e-9, 0.0
        for a in range(2 * _REACH + 1):
            for b in range(2 * _REACH + 1):
                gap = depth[top + a, left + b] - z
                weight = taps[a] * taps[b] if abs(gap) < edge_mm else 0.0
                total, shift = total + weight, shift + weight * gap
        for axis in range(3):
            smooth[i, axis] = points_mm[i, axis] * (1 + shift / (total * z))
    return smooth
