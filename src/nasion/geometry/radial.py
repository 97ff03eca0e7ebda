"""Radial maps: a face as its distance from a point inside the head, over a square grid.

Directions from that point are laid out stereographically. Unlike a height map, this keeps the
cheeks and the temples gently sloped. Points are in the canonical frame: millimetres, x to the
subject's left, y up, z out of the face, and zero at the average face's nose tip.
"""

import numpy as np

from nasion.arrays import Array
from nasion.geometry.fields import blur
from nasion.geometry.jit import kernel
from nasion.geometry.meshes import rasterise

CENTRE_Y_MM, CENTRE_Z_MM = 5.0, -130.0
_SPREAD_MM = 220.0  # Twice the radius at which a grid step has its nominal length.
_REACH_MM = 40.0  # A point this far from the reference surface is no part of the face.


@kernel
def locate(x: float, y: float, z: float, step_mm: float, size: int) -> tuple[float, float, float]:
    """The column, row and radius of a point on a grid of `size` x `size` cells."""
    y, z = y - CENTRE_Y_MM, z - CENTRE_Z_MM
    radius = np.sqrt(x * x + y * y + z * z)
    scale = _SPREAD_MM / (step_mm * (radius + z) + 1e-6)
    middle = 0.5 * (size - 1)
    return middle + x * scale, middle - y * scale, radius


@kernel
def project(points_mm: Array, step_mm: float, size: int) -> Array:
    """`locate` for each of (N, 3) points, as (N, 3) float32."""
    projected = np.empty((len(points_mm), 3), np.float32)
    for i in range(len(points_mm)):
        projected[i, 0], projected[i, 1], projected[i, 2] = locate(
            points_mm[i, 0], points_mm[i, 1], points_mm[i, 2], step_mm, size
        )
    return projected


@kernel
def unproject(radius_mm: Array, step_mm: float) -> Array:
    """The (size, size, 3) float32 points of a radial map."""
    size = len(radius_mm)
    points = np.empty((size, size, 3), np.float32)
    for row in range(size):
        for column in range(size):
            u = (column - 0.5 * (size - 1)) * step_mm / _SPREAD_MM
            v = (0.5 * (size - 1) - row) * step_mm / _SPREAD_MM
            scale = radius_mm[row, column] / (1.0 + u * u + v * v)
            points[row, column, 0] = 2.0 * u * scale
            points[row, column, 1] = 2.0 * v * scale + CENTRE_Y_MM
            points[row, column, 2] = (1.0 - u * u - v * v) * scale + CENTRE_Z_MM
    return points


def outermost(vertices_mm: Array, triangles: Array, step_mm: float, size: int) -> Array:
    """The radial map of a mesh's outermost surface, with zero where there is none."""
    projected = project(vertices_mm, step_mm, size)
    projected[np.abs(projected[:, :2]).max(axis=1) > 2 * size, 2] = 0  # Behind the centre.
    radius_mm = np.zeros((size, size), np.float32)
    rasterise(projected, triangles, radius_mm)
    return radius_mm


@kernel
def splat(points_mm: Array, reference_mm: Array, step_mm: float, sigma: float) -> Array:
    """Resample points as their radial offset from a reference map.

    Each point is shared bilinearly among four cells, with a weight that falls to zero at 40 mm
    from the reference, and the sums are then blurred by `sigma` cells.

    Returns:
        (3, size, size) float32: points per cell, their mean offset, and its standard deviation.
    """
    size = len(reference_mm)
    projected = project(points_mm, step_mm, size)
    sums = np.zeros((size, size, 3))
    for i in range(len(projected)):
        u, v = projected[i, 0], projected[i, 1]
        if not (0 <= u < size - 1 and 0 <= v < size - 1):
            continue
        column, row = int(u), int(v)
        du, dv = u - column, v - row
        shares = ((1 - dv) * (1 - du), (1 - dv) * du, dv * (1 - du), dv * du)
        offset = np.float64(projected[i, 2])
        for corner in range(4):
            offset -= shares[corner] * reference_mm[row + (corner >> 1), column + (corner & 1)]
        weight = max(1.0 - (offset / _REACH_MM) ** 4, 0.0)
        for corner in range(4):
            r, c, w = row + (corner >> 1), column + (corner & 1), weight * shares[corner]
            sums[r, c, 0] += w
            sums[r, c, 1] += w * offset
            sums[r, c, 2] += w * offset * offset

    maps = np.empty((3, size, size), np.float32)
    for channel in range(3):
        plane = maps[channel]
        for row in range(size):
            for column in range(size):
                plane[row, column] = sums[row, column, channel]
        smooth = blur(plane, sigma)
        for row in range(size):
            for column in range(size):
                value = smooth[row, column]
                if channel > 0:
                    value /= maps[0, row, column] + 1e-6
                if channel == 2:
                    value = np.sqrt(max(value - maps[1, row, column] ** 2, 0.0))
                plane[row, column] = value
    return maps
