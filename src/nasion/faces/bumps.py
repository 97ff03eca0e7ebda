"""Bumps on a surface that might be a nose, and the relief around each."""

from dataclasses import dataclass

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.geometry.voxels import (
    assign_voxels,
    gather_adjacent,
    group_by_voxel,
    local_planes,
    voxel_means,
)

VOXEL_MM = 7.0
RELIEF_SIZE, RELIEF_STEP_MM = 19, 7.5
_RELIEF_RADIUS_MM = 72.0
_NOSE_RADIUS_MM = 32.0
_APART_MM = 20.0
_MOST_BUMPS = 64


@dataclass(frozen=True, eq=False, repr=False)
class Voxels:
    """A scan thinned to the mean and the count of its points in each 7 mm voxel."""

    means_mm: Array
    counts: Array

    @classmethod
    def of(cls, points_mm: Array) -> "Voxels":
        """Thin (N, 3) float32 points."""
        return cls(*voxel_means(points_mm, np.ones(len(points_mm), np.float32), VOXEL_MM))


def find_bumps(voxels: Voxels, *, from_camera: bool) -> tuple[Array, Array]:
    """The places that stand out most from their surroundings.

    Args:
        voxels: The surface.
        from_camera: The surface was seen from zero, so a dent can be told from a bump.

    Returns:
        (K, 3) places, and (K, 3, 3) frames whose last column points out of the surface.
    """
    seeds, counts = voxel_means(voxels.means_mm, voxels.counts, 2 * VOXEL_MM)
    normals, shapes = local_planes(seeds, counts, _NOSE_RADIUS_MM)
    chosen = _strongest_apart(seeds, counts, normals, shapes, from_camera)
    return seeds[chosen], _frames(normals[chosen])


@kernel
def _strongest_apart(
    seeds: Array, counts: Array, normals: Array, shapes: Array, from_camera: bool
) -> Array:
    strength = np.zeros(len(seeds), np.float32)
    for i in range(len(seeds)):
        height, aside, thickness, total = shapes[i, 0], shapes[i, 1], shapes[i, 2], shapes[i, 3]
        away = 0.0
        for axis in range(3):
            away += normals[i, axis] * seeds[i, axis]
        behind = from_camera and away > 0.4 * seeds[i, 2]
        if height > 1.8 and thickness < 10.5 and aside < 16 and total > 10 and not behind:
            # Stray points stand out too, but few of them share a voxel. Dense means near.
            strength[i] = min(height, 8.0) * (total * counts[i]) ** 0.25
    rows = np.flatnonzero(strength)
    chosen = np.empty(_MOST_BUMPS, np.int64)
    count = 0
    for i in rows[np.argsort(-strength[rows])]:
        nearest = np.inf
        for j in chosen[:count]:
            square = 0.0
            for axis in range(3):
                square += (seeds[i, axis] - seeds[j, axis]) ** 2
            nearest = min(nearest, square)
        if nearest > _APART_MM**2:
            chosen[count] = i
            count += 1
            if count == _MOST_BUMPS:
                break
    return chosen[:count]


@kernel
def _frames(normals: Array) -> Array:
    """Complete each normal to a rotation (Duff et al., "Building an Orthonormal Basis")."""
    frames = np.empty((len(normals), 3, 3))
    for k in range(len(normals)):
        x, y, z = normals[k, 0], normals[k, 1], normals[k, 2]
        sign = 1.0 if z >= 0 else -1.0
        a = -1.0 / (sign + z)
        frames[k, 0, 0], frames[k, 0, 1], frames[k, 0, 2] = 1 + sign * x * x * a, x * y * a, x
        frames[k, 1, 0], frames[k, 1, 1], frames[k, 1, 2] = sign * x * y * a, sign + y * y * a, y
        frames[k, 2, 0], frames[k, 2, 1], frames[k, 2, 2] = -sign * x, -y, z
    return frames


@kernel
def reliefs(means_mm: Array, counts: Array, places_mm: Array, frames: Array) -> Array:
    """The surface around each place, on a grid in the plane of its frame's first two axes.

    Returns:
        (K, 3, 19 × 19) sums per cell: of voxels, of points, and of the points' heights. The
        last two are divided by the mean number of points in a voxel.
    """
    block_of, keys, table = assign_voxels(means_mm, _RELIEF_RADIUS_MM)
    order, starts = group_by_voxel(block_of, len(keys))
    place_block, place_keys, _ = assign_voxels(places_mm, _RELIEF_RADIUS_MM)
    rows = np.empty(len(means_mm), np.int32)
    sums = np.zeros((len(places_mm), 3, RELIEF_SIZE * RELIEF_SIZE), np.float32)
    middle = 0.5 * (RELIEF_SIZE - 1)
    for k in range(len(places_mm)):
        frame, cells = frames[k], sums[k]
        voxels = points = 1e-6
        for j in range(
            gather_adjacent(place_keys[place_block[k]], keys, table, order, starts, rows)
        ):
            i = rows[j]
            x = means_mm[i, 0] - places_mm[k, 0]
            y = means_mm[i, 1] - places_mm[k, 1]
            z = means_mm[i, 2] - places_mm[k, 2]
            if x * x + y * y + z * z > _RELIEF_RADIUS_MM**2:
                continue
            u = middle + (frame[0, 0] * x + frame[1, 0] * y + frame[2, 0] * z) / RELIEF_STEP_MM
            v = middle + (frame[0, 1] * x + frame[1, 1] * y + frame[2, 1] * z) / RELIEF_STEP_MM
            if -0.5 < u < RELIEF_SIZE - 0.5 and -0.5 < v < RELIEF_SIZE - 0.5:
                cell = int(v + 0.5) * RELIEF_SIZE + int(u + 0.5)
                cells[0, cell] += 1
                cells[1, cell] += counts[i]
                cells[2, cell] += counts[i] * (frame[0, 2] * x + frame[1, 2] * y + frame[2, 2] * z)
                voxels, points = voxels + 1, points + counts[i]
        share = np.float32(voxels / points)
        for cell in range(RELIEF_SIZE * RELIEF_SIZE):
            cells[1, cell] *= share
            cells[2, cell] *= share
    return sums
