"""Drop the walls and floors of a depth frame, which are most of its points and hold no face."""

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel

_TILES, _TILES_PER_RADIAN = 96, 24.0
_NEAREST_MM = 550.0  # Nearer than this, a tile is too small to show a head's curve.
_FLAT_RADIUS_MM = 300.0
_MOST_BEND_MM = 12.0
_HEAD_MM = 160.0
_LEAST_TILES = 150  # A smaller view is a crop, with little to drop.


@kernel
def _tile_of(x: np.float32, y: np.float32, inverse_z: np.float32) -> int:
    scale, middle = inverse_z * np.float32(_TILES_PER_RADIAN), np.float32(_TILES / 2)
    low, high = np.float32(2), np.float32(_TILES - 3)
    column, row = min(max(x * scale + middle, low), high), min(max(y * scale + middle, low), high)
    return np.int32(row) * _TILES + np.int32(column)


@kernel
def foreground(points_mm: Array, farthest_mm: float) -> Array:
    """The points of a depth frame that are near enough, and on or beside something that bulges.

    The view is cut into tiles of equal angle. Over a plane, 1 / z is linear in the tile's place,
    so a second difference shows a bulge. A tile beside an empty one is kept.
    """
    tiles = np.empty(len(points_mm), np.int16)
    sums = np.zeros((_TILES * _TILES, 2), np.float32)
    for i in range(len(points_mm)):
        tiles[i] = _tile_of(points_mm[i, 0], points_mm[i, 1], np.float32(1) / points_mm[i, 2])
    for i in range(0, len(points_mm), 3):
        sums[tiles[i], 0] += np.float32(1) / points_mm[i, 2]
        sums[tiles[i], 1] += 1

    used = np.flatnonzero(sums[:, 1])
    if len(used) < _LEAST_TILES:
        return points_mm
    first = (used % _TILES).min(), used[0] // _TILES
    last = (used % _TILES).max(), used[-1] // _TILES
    kept_to_mm = np.zeros(_TILES * _TILES, np.float32)
    for tile in used:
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
    count = 0
    for i in range(len(points_mm)):
        if points_mm[i, 2] < kept_to_mm[tiles[i]]:
            for axis in range(3):
                chosen[count, axis] = points_mm[i, axis]
            count += 1
    return chosen[:count]
