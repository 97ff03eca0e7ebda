"""Neighbour searches, on a cloud cut into tiles that fit vector registers."""

from math import ceil, sqrt
from typing import NamedTuple

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel

TILE = 64
_FAR = np.float32(1e18)  # Where a tile's empty places lie. Its square is still finite.


class Tiles(NamedTuple):
    """A cloud cut into strips along y, and each strip along x, since a face looks along z.

    Searches are exact for any cloud, and quickest for such a surface.

    Attributes:
        rows: (T, TILE) int32 rows of the cloud, with its length in empty places.
        xyz: (T, 3, TILE) float32.
        boxes: (6, T) each tile's least x, y and z, and then its greatest. 8 divides T.
    """

    rows: Array
    xyz: Array
    boxes: Array


def cut_into_tiles(points: Array) -> Tiles:
    """Tile (N, 3) float32 points."""
    count = len(points)
    strips = 2 * ceil(sqrt(count / TILE) / 2) or 2
    order = np.full(strips * 4 * TILE * ceil(count / (strips * 4 * TILE)), count, np.int32)
    order[:count] = np.argsort(points[:, 1])
    order = order.reshape(strips, -1)
    across = np.argsort(np.append(points[:, 0], _FAR)[order], axis=1)
    rows = np.take_along_axis(order, across, axis=1).reshape(-1, TILE)
    return Tiles(rows, *_fill(points, rows))


@kernel
def _fill(points: Array, rows: Array) -> tuple[Array, Array]:
    xyz = np.empty((len(rows), 3, TILE), np.float32)
    boxes = np.empty((6, len(rows)), np.float32)
    for tile in range(len(rows)):
        for axis in range(3):
            low, high = _FAR, -_FAR
            for place in range(TILE):
                value = _FAR
                if rows[tile, place] < len(points):
                    value = points[rows[tile, place], axis]
                    low, high = min(low, value), max(high, value)
                xyz[tile, axis, place] = value
            boxes[axis, tile], boxes[axis + 3, tile] = low, high
    return xyz, boxes


@kernel
def square_to(xyz: Array, tile: int, place: int, x: float, y: float, z: float) -> np.float32:
    """The squared distance from (x, y, z) to one of the tiles' points."""
    dx, dy, dz = xyz[tile, 0, place] - x, xyz[tile, 1, place] - y, xyz[tile, 2, place] - z
    return dx * dx + dy * dy + dz * dz


@kernel
def tiles_in_reach(
    boxes: Array, squares: Array, x: float, y: float, z: float, flags: Array, found: Array
) -> int:
    """Write into `found` each tile t within √squares[t] of (x, y, z), and return their number.

    `flags` is room for a byte a tile.
    """
    zero = np.float32(0)
    for tile in range(len(flags)):
        dx = max(boxes[0, tile] - x, x - boxes[3, tile], zero)
        dy = max(boxes[1, tile] - y, y - boxes[4, tile], zero)
        dz = max(boxes[2, tile] - z, z - boxes[5, tile], zero)
        flags[tile] = dx * dx + dy * dy + dz * dz <= squares[tile]
    count, eights = 0, flags.view(np.uint64)
    for eight in range(len(eights)):
        if eights[eight]:
            for tile in range(8 * eight, 8 * eight + 8):
                found[count] = tile
                count += flags[tile]
    return count


@kernel
def ranked(square: float, tag: int) -> int:
    """An integer that orders as `square`, a float32 ≥ 0, does, and then as the 32-bit `tag`."""
    return np.int64(np.float32(square).view(np.int32)) << 32 | tag


def ball_query(points: Array, centres: Array, radius: float, k: int) -> Array:
    """For each centre, the k lowest rows of `points` within `radius`, as (M, k) int32.

    A ball with fewer points repeats them, and an empty one holds −1. Points and centres are
    float32. Put points in `sampling.scrambled` order for a result that ignores their own.
    """
    return _ball_query(*cut_into_tiles(points), centres, np.float32(radius) ** 2, k)


@kernel
def _ball_query(
    rows: Array, xyz: Array, boxes: Array, centres: Array, square: float, k: int
) -> Array:
    balls = np.empty((len(centres), k), np.int32)
    squares = np.full(len(rows), square * np.float32(1.0001), np.float32)
    flags, found = np.empty(len(rows), np.uint8), np.empty(len(rows), np.int32)
    inside, hits = np.empty(rows.size + TILE, np.int32), np.empty(TILE, np.uint8)
    for centre in range(len(centres)):
        x, y, z = centres[centre, 0], centres[centre, 1], centres[centre, 2]
        count = np.uint64(0)
        for turn in range(tiles_in_reach(boxes, squares, x, y, z, flags, found)):
            tile = found[turn]
            for place in range(TILE):
                hits[place] = square_to(xyz, tile, place, x, y, z) <= square
            for place in range(TILE):
                inside[count] = rows[tile, place]
                count += hits[place]
        kept = _keep_lowest(inside, np.int64(count), k, rows.size)
        for place in range(k):
            if place >= kept:
                inside[place] = inside[place - kept] if kept else -1
            balls[centre, place] = inside[place]
    return balls


@kernel
def _keep_lowest(rows: Array, count: int, k: int, end: int) -> int:
    """Move the k lowest of `count` distinct rows below `end` to the front; return how many."""
    if count <= k:
        return count
    for place in range(TILE):
        rows[count + place] = end
    low, high = 0, end
    while True:  # Bisection. The rows are distinct, so some bar has just k below it.
        bar, below = np.int32((low + high) >> 1), 0
        for start in range(0, count, TILE):
            for place in range(TILE):
                below += rows[np.uint64(start + place)] < bar
        if below == k:
            break
        low, high = (bar, high) if below < k else (low, bar)
    kept = np.uint64(0)
    for place in range(count):
        row = rows[kept] = rows[place]
        kept += np.uint64(row < bar)
    return k


def nearest(points: Array, queries: Array, radius: float) -> Array:
    """The row of the point nearest each query, or −1 if none is within `radius`; all float32."""
    return _nearest(*cut_into_tiles(points), queries, np.float32(radius) ** 2)


@kernel
def _nearest(rows: Array, xyz: Array, boxes: Array, queries: Array, square: float) -> Array:
    result = np.empty(len(queries), np.int32)
    squares = np.full(len(rows), square, np.float32)
    flags, found = np.empty(len(rows), np.uint8), np.empty(len(rows), np.int32)
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        best = ranked(square, 0xFFFFFFFF)
        for turn in range(tiles_in_reach(boxes, squares, x, y, z, flags, found)):
            tile = found[turn]
            for place in range(TILE):
                best = min(best, ranked(square_to(xyz, tile, place, x, y, z), rows[tile, place]))
        result[query] = np.int32(best & 0xFFFFFFFF)
    return result
