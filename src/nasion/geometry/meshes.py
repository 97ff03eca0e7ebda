"""Triangle meshes: sampling their surface, rasterising them, and building them from grids."""

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel


@kernel
def triangle_areas(vertices: Array, triangles: Array) -> Array:
    """The area of each triangle."""
    areas = np.empty(len(triangles))
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        uu = vv = uv = 0.0
        for axis in range(3):
            u = np.float64(vertices[b, axis]) - vertices[a, axis]
            v = np.float64(vertices[c, axis]) - vertices[a, axis]
            uu, vv, uv = uu + u * u, vv + v * v, uv + u * v
        areas[t] = 0.5 * np.sqrt(max(uu * vv - uv * uv, 0.0))
    return areas


@kernel
def sample_surface(vertices: Array, triangles: Array, expected: Array) -> Array:
    """Spread about `expected[t]` points evenly over each triangle t, as (N, 3) float32.

    Each triangle's points depend on its own corners alone, so the order of the rows does not
    change the sample. They follow the R2 low-discrepancy sequence, folded into the triangle.
    """
    phases = np.empty(len(triangles))
    counts = np.empty(len(triangles), np.int64)
    total = 0
    for t in range(len(triangles)):
        phase = 0.0
        for corner in range(3):
            p = triangles[t, corner]
            phase += 37.719 * vertices[p, 0] + 91.173 * vertices[p, 1] + 53.377 * vertices[p, 2]
        phases[t] = phase - np.floor(phase)
        counts[t] = int(expected[t] + phases[t])
        total += counts[t]
    points = np.empty((total, 3), np.float32)
    row = 0
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        for k in range(counts[t]):
            u = 113.0 * phases[t] + 0.7548776662466927 * k
            v = 271.0 * phases[t] + 0.5698402909980532 * k
            u, v = u - np.floor(u), v - np.floor(v)
            if u + v > 1.0:
                u, v = 1.0 - u, 1.0 - v
            for axis in range(3):
                points[row, axis] = (
                    (1.0 - u - v) * vertices[a, axis]
                    + u * vertices[b, axis]
                    + v * vertices[c, axis]
                )
            row += 1
    return points


@kernel
def rasterise(projected: Array, triangles: Array, buffer: Array) -> None:
    """Draw triangles into `buffer`, keeping the largest value at each pixel centre.

    Args:
        projected: (V, 3) column, row, and a value that is linear across the picture, such as
            inverse depth. A triangle with a value of zero or less at a corner is left out.
        triangles: (T, 3) rows of `projected`, of either winding.
        buffer: (rows, columns), changed in place.
    """
    last_row, last_column = buffer.shape[0] - 1.0, buffer.shape[1] - 1.0
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ax, bx, cx = projected[a, 0], projected[b, 0], projected[c, 0]
        ay, by, cy = projected[a, 1], projected[b, 1], projected[c, 1]
        left, right = np.ceil(max(min(ax, bx, cx), 0.0)), min(max(ax, bx, cx), last_column)
        top, bottom = np.ceil(max(min(ay, by, cy), 0.0)), min(max(ay, by, cy), last_row)
        if (left > right) | (top > bottom):
            continue
        av, bv, cv = projected[a, 2], projected[b, 2], projected[c, 2]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area == 0 or min(av, bv, cv) <= 0:
            continue
        ux, uy = (cy - ay) / area, (ax - cx) / area
        vx, vy = (ay - by) / area, (bx - ax) / area
        for row in range(int(top), int(bottom) + 1):
            for column in range(int(left), int(right) + 1):
                u = (column - ax) * ux + (row - ay) * uy
                v = (column - ax) * vx + (row - ay) * vy
                inside = min(u, v, 1.0 - u - v) >= -1e-5
                value = av + u * (bv - av) + v * (cv - av)
                buffer[row, column] = max(buffer[row, column], value if inside else 0.0)


def grid_triangles(valid: Array) -> Array:
    """Triangles over a (rows, columns) grid of vertices, where all three corners are valid."""
    index = np.arange(valid.size, dtype=np.int32).reshape(valid.shape)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, :-1], index[1:, 1:]
    triangles = np.stack([a, c, b, b, c, d], axis=-1).reshape(-1, 3)
    return triangles[valid.ravel()[triangles].all(axis=1)]
