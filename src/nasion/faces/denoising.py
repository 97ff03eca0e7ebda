"""Smooth a noisy depth frame along the camera's rays.

Depth noise lies along the rays. Once the points are turned into the face's frame it also lies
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
    if noise < _LEAST_NOISE_MM:
        return points_mm
    width_px = min(0.3 * noise**0.5, 1.2)
    x, y, z = points_mm.T
    pixels = np.stack([x / z * np.float32(camera.fx), y / z * np.float32(camera.fy)])
    pixels = pixels - pixels.min(axis=1, keepdims=True) + (_REACH + 0.5)
    width, height = pixels.max(axis=1).astype(float) + _REACH + 1
    if not width * height < _MOST_PIXELS_PER_POINT * len(points_mm):
        return points_mm  # They are too scattered to have neighbours.
    depth = np.full((int(height), int(width)), -1e30, np.float32)
    taps = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / width_px) ** 2)
    return _smooth(points_mm, pixels[0], pixels[1], depth, taps, 8 + 4 * noise)


@kernel
def _smooth(
    points_mm: Array, u: Array, v: Array, depth: Array, taps: Array, edge_mm: float
) -> Array:
    """Move each point to the weighted mean depth of the pixels around it, short of an edge."""
    for i in range(len(u)):
        depth[int(v[i]), int(u[i])] = points_mm[i, 2]
    smooth = np.empty_like(points_mm)
    for i in range(len(u)):
        top, left, z = int(v[i]) - _REACH, int(u[i]) - _REACH, points_mm[i, 2]
        total, shift = 1e-9, 0.0
        for a in range(2 * _REACH + 1):
            for b in range(2 * _REACH + 1):
                gap = depth[top + a, left + b] - z
                weight = taps[a] * taps[b] if abs(gap) < edge_mm else 0.0
                total, shift = total + weight, shift + weight * gap
        for axis in range(3):
            smooth[i, axis] = points_mm[i, axis] * (1 + shift / (total * z))
    return smooth
