"""Smooth fields: blurring a grid, and Gaussian-process samples over space."""

from functools import cache

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel

_LATTICE = 64  # A random field repeats after this many lattice steps.


@kernel
def blur(image: Array, sigma: float) -> Array:
    """Gaussian blur of a float32 image, taking it to be zero beyond its border."""
    reach = int(2.5 * sigma + 0.5)
    taps = np.empty(2 * reach + 1, np.float32)
    total = np.float32(0)
    for k in range(len(taps)):
        taps[k] = np.exp(-0.5 * ((k - reach) / max(sigma, 1e-6)) ** 2)
        total += taps[k]
    rows, columns = image.shape
    line = np.zeros(columns + 2 * reach, np.float32)
    result = np.zeros((rows, columns), np.float32)
    middle = line[reach : reach + columns]
    for row in range(rows):
        middle[:] = 0
        for source in range(max(row - reach, 0), min(row + reach + 1, rows)):
            tap, other = taps[source - row + reach] / total, image[source]
            for column in range(columns):
                middle[column] += tap * other[column]
        target = result[row]
        for k in range(len(taps)):
            tap, other = taps[k] / total, line[k : k + columns]
            for column in range(columns):
                target[column] += tap * other[column]
    return result


@kernel
def spline_field(points: Array, lattice: Array, start: Array) -> Array:
    """Quadratic B-spline of a periodic (64, 64, 64, 3) lattice at points + start, as (N, 3)."""
    values = np.empty((len(points), 3), np.float32)
    taps = np.empty((3, 3), np.float32)
    first = np.empty(3, np.int64)
    for i in range(len(points)):
        for axis in range(3):
            position = points[i, axis] + start[axis]
            cell = np.floor(position)
            t = position - cell
            first[axis] = int(cell)
            taps[axis, 0], taps[axis, 2] = 0.5 * (1 - t) ** 2, 0.5 * t * t
            taps[axis, 1] = 0.5 + t * (1 - t)
        x = y = z = np.float32(0)
        for a in range(3):
            for b in range(3):
                for c in range(3):
                    w = taps[0, a] * taps[1, b] * taps[2, c]
                    p = (first[0] + a) & (_LATTICE - 1)
                    q = (first[1] + b) & (_LATTICE - 1)
                    r = (first[2] + c) & (_LATTICE - 1)
                    x += w * lattice[p, q, r, 0]
                    y += w * lattice[p, q, r, 1]
                    z += w * lattice[p, q, r, 2]
        values[i, 0], values[i, 1], values[i, 2] = x, y, z
    return values


@cache
def _white_noise() -> Array:
    return np.random.default_rng(0).standard_normal((_LATTICE,) * 3 + (3,), np.float32)


def random_field(points_mm: Array, scale_mm: float, rng: np.random.Generator) -> Array:
    """Draw three independent Gaussian processes of unit variance at the points, as (N, 3).

    White noise on a lattice of pitch `scale_mm` is smoothed by a B-spline, which gives a kernel
    close to exp(−d² / scale²) at a cost that is linear in the number of points. A draw is a
    random place and sign in one large lattice.
    """
    positions = (points_mm / scale_mm).astype(np.float32)
    field = spline_field(positions, _white_noise(), rng.uniform(0, _LATTICE, 3))
    # The spline keeps 0.55 of white noise's variance along each axis.
    return field * np.float32(0.55**-1.5 * rng.choice([-1, 1]))
