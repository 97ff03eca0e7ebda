"""Reduce a depth frame to what a search for faces needs: no walls, and no needless detail."""

import math
from bisect import bisect

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.geometry.registration import rows_within

_TILES, _TILES_PER_RADIAN = 96, 24.0
_NEAREST_MM = 550.0  # Nearer than this, a tile is too small to show a head's curve.
_FLAT_RADIUS_MM = 300.0
_MOST_BEND_MM = 12.0
_HEAD_MM = 160.0
_LEAST_TILES = 150  # A smaller view is a crop, with little to drop.
_RUN = 5  # So many consecutive points are taken to share a tile.
_POINT_MM2 = 18.0  # One point on this much of a surface still puts several in a voxel.


@kernel
def _tiles_of_runs(points_mm: Array) -> tuple[Array, Array]:
    """The tile of each run's first point, and each tile's sum of 1 / z and count."""
    tiles = np.empty((len(points_mm) + _RUN - 1) // _RUN, np.int16)
    sums = np.zeros((_TILES * _TILES, 2), np.float32)
    middle, low, high = np.float32(_TILES / 2), np.float32(2), np.float32(_TILES - 3)
    for run in range(len(tiles)):
        inverse_z = np.float32(1) / points_mm[run * _RUN, 2]
        scale = inverse_z * np.float32(_TILES_PER_RADIAN)
        column = min(max(points_mm[run * _RUN, 0] * scale + middle, low), high)
        row = min(max(points_mm[run * _RUN, 1] * scale + middle, low), high)
        tile = np.uint32(row) * np.uint32(_TILES) + np.uint32(column)
        tiles[run] = tile
        sums[tile, 0] += inverse_z
        sums[tile, 1] += 1
    return tiles, sums


@kernel
def foreground(points_mm: Array, farthest_mm: float) -> Array:
    """The points of a depth frame that are near enough, and on or beside something that bulges.

    The view is cut into tiles of equal angle. Over a plane, 1 / z is linear in the tile's place,
    so a second difference shows a bulge. A tile beside an empty one is kept.
    """
    tiles, sums = _tiles_of_runs(points_mm)
    used, first, last = 0, (_TILES, _TILES), (0, 0)
    for tile in range(len(sums)):
        if sums[tile, 1]:
            used += 1
            first = min(first[0], tile % _TILES), min(first[1], tile // _TILES)
            last = max(last[0], tile % _TILES), tile // _TILES
    if used < _LEAST_TILES:
        return points_mm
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

    chosen = np.empty_like(points_mm)
    count = np.uint64(0)
    for run in range(len(tiles)):
        # A run may cross a gap or the end of a row, so the next run's tile counts too.
        limit_mm = max(kept_to_mm[tiles[run]], kept_to_mm[tiles[min(run + 1, len(tiles) - 1)]])
        if limit_mm:
            for i in range(np.uint64(run * _RUN), np.uint64(min((run + 1) * _RUN, len(points_mm)))):
                for axis in range(3):
                    chosen[count, axis] = points_mm[i, axis]
                count += np.uint64(points_mm[i, 2] < limit_mm)
    return chosen[: np.int64(count)]


def around(points_mm: Array, centre_mm: Array, radius_mm: float) -> Array:
    """A frame's points within a ball. Only the rows of pixels that show the ball are searched."""

    def elevation(point: Array) -> float:
        return math.atan2(point[1], point[2])

    sine = radius_mm / math.hypot(*centre_mm[1:])
    reach = math.asin(sine) if sine < 1 else math.pi
    first, last = (
        bisect(points_mm, elevation(centre_mm) + side, key=elevation) for side in (-reach, reach)
    )
    band = points_mm[first:last]
    return band.take(rows_within(band, centre_mm, radius_mm), axis=0)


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
