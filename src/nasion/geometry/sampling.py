"""Choosing points from a cloud: an order of their own, and farthest point sampling."""

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.geometry.neighbours import TILE, cut_into_tiles, ranked, square_to, tiles_in_reach

_LAST_ROW = 0x7FFFFFFF


def scrambled(points_mm: Array) -> Array:
    """Rows of (N, 3) float32 points in an order that looks random, and depends on places alone."""
    return np.argsort(_hashes(points_mm))


@kernel
def _hashes(points_mm: Array) -> Array:
    """The high half hashes a point's cell of 0.25 mm, so that rounding seldom moves it."""
    hashes = np.empty(len(points_mm), np.int64)
    for i in range(len(points_mm)):
        cell = exact = 0
        for axis in range(3):
            value = points_mm[i, axis]
            cell = (cell ^ cell >> 29 ^ np.int64(np.floor(4 * value))) * 0x2545F4914F6CDD1D
            exact = (exact ^ exact >> 29 ^ np.float32(value).view(np.int32)) * 0x2545F4914F6CDD1D
        hashes[i] = cell >> 32 << 32 | exact >> 32 & 0xFFFFFFFF
    return hashes


def farthest_points(points: Array, weights: Array, count: int) -> Array:
    """Weighted farthest point sampling: equation 3 of Sur3dNet-Face, with `weights` as λ.

    The first point is the heaviest, and of those the nearest to zero. Each later one maximises
    λ × its distance from those before, the lowest row winning a tie. Sampling a sample again
    would therefore give its own beginning.

    Args:
        points: (N, 3) float32.
        weights: (N,) with at least one above zero. A point of weight zero is never taken.
        count: How many to take. If the distinct points run out, the sample repeats.

    Returns:
        (count,) rows of `points`.
    """
    allowed = np.flatnonzero(weights)
    points, factors = points.take(allowed, axis=0), weights[allowed].astype(np.float32) ** 2
    squares = np.einsum("ij,ij->i", points, points)
    first = np.where(factors == factors.max(), squares, np.inf).argmin()
    sample = _farthest_points(*cut_into_tiles(points), points, factors, first, count)
    return allowed[np.resize(sample, count)]


@kernel
def _farthest_points(
    rows: Array, xyz: Array, boxes: Array, points: Array, factors: Array, row: int, count: int
) -> Array:
    """A point's rank holds λ²d² and its row. A new sample visits only tiles that it can change."""
    tiles = len(rows)
    ranks, tiled = np.zeros((tiles, TILE), np.int64), np.zeros((tiles, TILE), np.float32)
    slack = np.zeros(tiles, np.float32)
    for tile in range(tiles):
        for place in range(TILE):
            if rows[tile, place] < len(points):
                ranks[tile, place] = ranked(np.float32(np.inf), 0)
                tiled[tile, place] = factors[rows[tile, place]]
                slack[tile] = max(slack[tile], 1.0001 / tiled[tile, place])
    tops, squares = np.zeros(tiles, np.int64), np.full(tiles, np.inf, np.float32)
    flags, found = np.empty(tiles, np.uint8), np.empty(tiles, np.int32)
    sample = np.empty(count, np.int32)
    for taken in range(count):
        sample[taken] = row
        x, y, z = points[row, 0], points[row, 1], points[row, 2]
        for turn in range(tiles_in_reach(boxes, squares, x, y, z, flags, found)):
            tile, top = found[turn], 0
            for place in range(TILE):
                score = tiled[tile, place] * square_to(xyz, tile, place, x, y, z)
                rank = min(ranks[tile, place], ranked(score, _LAST_ROW - rows[tile, place]))
                ranks[tile, place] = rank
                top = max(top, rank)
            tops[tile] = top
            squares[tile] = np.int32(top >> 32).view(np.float32) * slack[tile]
        top = 0
        for tile in range(tiles):
            top = max(top, tops[tile])
        if top >> 32 == 0:
            return sample[: taken + 1]
        row = _LAST_ROW - (top & _LAST_ROW)
    return sample
