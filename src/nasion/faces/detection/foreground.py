"""Reduce a depth frame to what a search for faces needs: no walls, and no needless detail."""

import math

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.geometry.registration import rows_within
from nasion.scans import Camera
from nasion.scans.cameras.backprojection import backproject, rays

_TILES, _TILES_PER_RADIAN = 96, 24.0
_NEAREST_MM = 550.0  # Nearer than this, a tile is too small to show a head's curve.
_FLAT_RADIUS_MM = 300.0
_MOST_BEND_MM = 12.0
_HEAD_MM = 160.0
_LEAST_TILES = 150  # A smaller view is a crop, with little to drop.
_POINT_MM2 = 18.0  # One point on this much of a surface still puts several in a voxel.


def foreground(depth_mm: Array, camera: Camera, farthest_mm: float) -> Array:
    """The points of a depth frame that are near enough, and on or beside something that bulges.

    The view is cut into tiles of equal angle. Over a plane, 1 / z is linear in the tile's place,
    so a second difference shows a bulge. A tile beside an empty one is kept.
    """
    slopes = rays(camera)
    columns, rows = (
        (slope * _TILES_PER_RADIAN + _TILES / 2).clip(2, _TILES - 3).astype(np.int32)
        for slope in slopes
    )
    sums = _tile_sums(depth_mm, rows, columns)
    if np.count_nonzero(sums[:, 1]) >= _LEAST_TILES:
        depth_mm = _nearer(depth_mm, rows, columns, _kept_to_mm(sums, farthest_mm))
    return backproject(depth_mm, *slopes)


@kernel
def _tile_sums(depth_mm: Array, rows: Array, columns: Array) -> Array:
    """Each tile's sum of 1 / z and count, given the tiles' row and column for each pixel's."""
    sums = np.zeros((_TILES * _TILES, 2), np.float32)
    inverse, seen = np.zeros(len(columns), np.float32), np.zeros(len(columns), np.float32)
    for v in range(len(rows)):
        line = depth_mm[v]
        for u in range(len(columns)):
            reading = np.float32(line[u] > 0)
            inverse[u] += reading / max(line[u], np.float32(1))
            seen[u] += reading
        if v + 1 == len(rows) or rows[v + 1] != rows[v]:
            for u in range(len(columns)):
                sums[rows[v] * _TILES + columns[u], 0] += inverse[u]
                sums[rows[v] * _TILES + columns[u], 1] += seen[u]
                inverse[u] = seen[u] = 0
    return sums


@kernel
def _kept_to_mm(sums: Array, farthest_mm: float) -> Array:
    """The depth up to which each tile's points are kept."""
    first, last = (_TILES, _TILES), (0, 0)
    for tile in range(len(sums)):
        if sums[tile, 1]:
            first = min(first[0], tile % _TILES), min(first[1], tile // _TILES)
            last = max(last[0], tile % _TILES), tile // _TILES
    kept_to_mm = np.zeros(len(sums), np.float32)
    for tile in range(len(sums)):
        if not sums[tile, 1]:
            continue
        z = sums[tile, 1] / sums[tile, 0]
        allowed = min((z / _TILES_PER_RADIAN) ** 2 / _FLAT_RADIUS_MM, _MOST_BEND_MM)
        flat = z > _NEAREST_MM
        for axis, step in enumerate((1, _TILES)):
            place = tile // step % _TILES
            # A frame's outermost tiles are cut short, which would pass for a bend.
            if not first[axis] + 1 < place < last[axis] - 1:
                continue
            before, after = sums[tile - step], sums[tile + step]
            flat &= 2 * z - (before[0] / before[1] + after[0] / after[1]) * z * z < allowed
        if not flat:
            for row in (tile - _TILES, tile, tile + _TILES):
                for near in range(row - 1, row + 2):
                    kept_to_mm[near] = max(kept_to_mm[near], min(z + _HEAD_MM, farthest_mm))
    return kept_to_mm


@kernel
def _nearer(depth_mm: Array, rows: Array, columns: Array, kept_to_mm: Array) -> Array:
    """The frame without the readings that lie beyond their tile's limit."""
    kept, limits_mm = np.empty_like(depth_mm), np.empty(len(columns), np.float32)
    for v in range(len(rows)):
        if v == 0 or rows[v] != rows[v - 1]:
            for u in range(len(columns)):
                limits_mm[u] = kept_to_mm[rows[v] * _TILES + columns[u]]
        line, own = depth_mm[v], kept[v]
        for u in range(len(columns)):
            own[u] = line[u] if line[u] < limits_mm[u] else np.float32(0)
    return kept


def around(depth_mm: Array, camera: Camera, centre_mm: Array, radius_mm: float) -> Array:
    """A frame's points within a ball. Only the pixels that can show the ball are looked at."""

    def showing(slopes: Array, aside_mm: float) -> Array:
        distance_mm = math.hypot(aside_mm, centre_mm[2])
        reach = math.asin(radius_mm / distance_mm) if radius_mm < distance_mm else math.inf
        return abs(np.arctan(slopes) - math.atan2(aside_mm, centre_mm[2])) <= reach

    x_per_z, y_per_z = rays(camera)
    columns, rows = showing(x_per_z, centre_mm[0]), showing(y_per_z, centre_mm[1])
    window = depth_mm.compress(rows, axis=0).compress(columns, axis=1)
    points = backproject(window, x_per_z[columns], y_per_z[rows])
    return points.take(rows_within(points, centre_mm, radius_mm), axis=0)


@kernel
def thinned(points_mm: Array, fx: float, fy: float) -> tuple[Array, Array]:
    """An even share of a frame's points where pixels are small, and how many each stands for.

    Pixels are ranked by the R2 low-discrepancy sequence, which leaves neither stripes nor clumps.
    """
    kept, counts = np.empty_like(points_mm), np.empty(len(points_mm), np.float32)
    across, down = np.float32(0.7548777 * fx), np.float32(0.5698403 * fy)
    per_z2, one = np.float32(1 / (fx * fy * _POINT_MM2)), np.float32(1)
    count = np.uint64(0)
    for i in range(len(points_mm)):
        x, y, z = points_mm[i, 0], points_mm[i, 1], points_mm[i, 2]
        rank, share = (across * x + down * y) / z, min(z * z * per_z2, one)
        kept[count, 0], kept[count, 1], kept[count, 2], counts[count] = x, y, z, one / share
        count += np.uint64(rank - np.floor(rank) < share)
    return kept[: np.int64(count)], counts[: np.int64(count)]
