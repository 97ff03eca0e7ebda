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
_LEAST_HEIGHT_MM = 1.8
_APART_MM = 20.0
_MOST_BUMPS = 64


@dataclass(frozen=True, eq=False, repr=False)
class Voxels:
    """A scan thinned to the mean and the count of its points in each 7 mm voxel."""

    means_mm: Array
    counts: Array

    @classmethod
    def of(cls, points_mm: Array, counts: Array | None = None) -> "Voxels":
        """Thin (N, 3) float32 points, each of which may stand for several."""
        counts = np.ones(len(points_mm), np.float32) if counts is None else counts
        return cls(*voxel_means(points_mm, counts, VOXEL_MM))


def find_bumps(voxels: Voxels, *, from_camera: bool) -> tuple[Array, Array]:
    """The places that stand out most from their surroundings.

    Args:
        voxels: The surface.
        from_camera: The surface was seen from zero, so a dent can be told from a bump.

    Returns:
        (K, 3) places, and (K, 3, 3) frames whose last column points out of the surface.
    """
    seeds, counts = voxel_means(voxels.means_mm, voxels.counts, 2 * VOXEL_MM)
    normals, shapes = local_planes(seeds, counts, _NOSE_RADIUS_MM, _LEAST_HEIGHT_MM)
    chosen = _strongest_apart(seeds, counts, normals, shapes, from_camera)
    return seeds[chosen], _frames(normals[chosen])


@kernel
def _strongest_apart(
    seeds: Array, counts: Array, normals: Array, shapes: Array, from_camera: bool
) -> Array:
    rows, bumps = np.empty(len(seeds), np.int64), np.empty((4, len(seeds)), np.float32)
    x, y, z, strength = bumps[0], bumps[1], bumps[2], bumps[3]
    count = 0
    for i in range(len(seeds)):
        height, aside, thickness, total = shapes[i, 0], shapes[i, 1], shapes[i, 2], shapes[i, 3]
        away = 0.0
        for axis in range(3):
            away += normals[i, axis] * seeds[i, axis]
        behind = from_camera and away > 0.4 * seeds[i, 2]
        if (
            height > _LEAST_HEIGHT_MM
            and thickness < 10.5
            and aside < 16
            and total > 10
            and not behind
        ):
            rows[count], x[count], y[count], z[count] = i, seeds[i, 0], seeds[i, 1], seeds[i, 2]
            # Stray points stand out too, but few of them share a voxel. Dense means near.
            strength[count] = min(height, 8.0) * np.sqrt(np.sqrt(total * counts[i]))
            count += 1
    chosen = np.empty(_MOST_BUMPS, np.int64)
    for k in range(_MOST_BUMPS):
        best, strongest = -1, np.float32(0)
        for j in range(count):
            if strength[j] > strongest:
                best, strongest = j, strength[j]
        if best < 0:
            return chosen[:k]
        chosen[k], bx, by, bz = rows[best], x[best], y[best], z[best]
        for j in range(count):
            strength[j] *= (x[j] - bx) ** 2 + (y[j] - by) ** 2 + (z[j] - bz) ** 2 > _APART_MM**2
    return chosen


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
    middle, per_mm = np.float32(RELIEF_SIZE / 2), np.float32(1 / RELIEF_STEP_MM)
    near = np.empty((4, len(means_mm) + 1), np.float32)
    x, y, z, weight = near[0], near[1], near[2], near[3]
    cell_of = np.empty(len(means_mm), np.int32)
    for k in range(len(places_mm)):
        cells, frame = sums[k], frames[k].astype(np.float32)
        px, py, pz = places_mm[k, 0], places_mm[k, 1], places_mm[k, 2]
        adjacent = gather_adjacent(place_keys[place_block[k]], keys, table, order, starts, rows)
        count = np.uint64(0)
        for j in range(adjacent):
            i = np.uint64(rows[j])
            dx, dy, dz = means_mm[i, 0] - px, means_mm[i, 1] - py, means_mm[i, 2] - pz
            x[count], y[count], z[count], weight[count] = dx, dy, dz, counts[i]
            count += np.uint64(dx * dx + dy * dy + dz * dz <= np.float32(_RELIEF_RADIUS_MM**2))
        ux, uy, uz = frame[0, 0] * per_mm, frame[1, 0] * per_mm, frame[2, 0] * per_mm
        vx, vy, vz = frame[0, 1] * per_mm, frame[1, 1] * per_mm, frame[2, 1] * per_mm
        nx, ny, nz = frame[0, 2], frame[1, 2], frame[2, 2]
        for j in range(count):
            u = middle + ux * x[j] + uy * y[j] + uz * z[j]
            v = middle + vx * x[j] + vy * y[j] + vz * z[j]
            inside = (min(u, v) > 0) & (max(u, v) < RELIEF_SIZE)
            cell_of[j] = np.int32(v) * RELIEF_SIZE + np.int32(u) if inside else -1
            z[j] = nx * x[j] + ny * y[j] + nz * z[j]
        voxels = points = 1e-6
        for j in range(count):
            if cell_of[j] >= 0:
                cells[0, cell_of[j]] += 1
                cells[1, cell_of[j]] += weight[j]
                cells[2, cell_of[j]] += weight[j] * z[j]
                voxels, points = voxels + 1, points + weight[j]
        share = np.float32(voxels / points)
        for cell in range(RELIEF_SIZE * RELIEF_SIZE):
            cells[1, cell] *= share
            cells[2, cell] *= share
    return sums
