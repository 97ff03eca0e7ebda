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
    return _smooth(points_mm, float(camera.fx), float(camera.fy), width_px, 8 + 4 * noise)


@kernel
def _smooth(points_mm: Array, fx: float, fy: float, width_px: float, edge_mm: float) -> Array:
    """Move each point to the Gaussian mean depth of the pixels around it, short of an edge."""
    u, v = points_mm[:, 0] / points_mm[:, 2] * fx, points_mm[:, 1] / points_mm[:, 2] * fy
    u += _REACH + 0.5 - u.min()
    v += _REACH + 0.5 - v.min()
    width, height = u.max() + _REACH + 1, v.max() + _REACH + 1
    if not width * height < _MOST_PIXELS_PER_POINT * len(u):  # Too scattered to have neighbours.
        return points_mm
    depth = np.full((int(height), int(width)), -1e30, np.float32)
    for i in range(len(u)):
        depth[int(v[i]), int(u[i])] = points_mm[i, 2]
    taps = np.exp(-0.5 * (np.arange(-_REACH, _REACH + 1) / width_px) ** 2)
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
