"""Rigid motion of points, and their registration to a deformable radial map."""

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.geometry.radial import project
from nasion.geometry.rotations import rotvec_to_matrix

_BLOCK = 256  # Points that are tested at once, and passed over together if none is near.


@kernel
def rows_within(points: Array, centre: Array, radius: float) -> Array:
    """The rows of the points within `radius` of `centre`."""
    rows = np.empty(len(points), np.int64)
    cx, cy, cz = np.float32(centre[0]), np.float32(centre[1]), np.float32(centre[2])
    inside = np.empty(_BLOCK, np.uint8)
    count = 0
    for start in range(0, len(points), _BLOCK):
        block, found = points[start : start + _BLOCK], np.uint8(0)
        for i in range(len(block)):
            x, y, z = block[i, 0] - cx, block[i, 1] - cy, block[i, 2] - cz
            inside[i] = x * x + y * y + z * z <= np.float32(radius * radius)
            found |= inside[i]
        for i in range(len(block) if found else 0):
            rows[count] = start + i
            count += inside[i]
    return rows[:count]


@kernel
def to_frame(points: Array, rotation: Array, origin: Array, radius: float) -> Array:
    """The points within `radius` of `origin`, as rotationᵀ (p − origin), in float32."""
    moved = np.empty((len(points), 3), np.float32)
    count = 0
    for i in range(len(points)):
        x, y, z = points[i, 0] - origin[0], points[i, 1] - origin[1], points[i, 2] - origin[2]
        if x * x + y * y + z * z <= radius * radius:
            for axis in range(3):
                moved[count, axis] = (
                    rotation[0, axis] * x + rotation[1, axis] * y + rotation[2, axis] * z
                )
            count += 1
    return moved[:count]


@kernel
def _dot(a: Array, b: Array, count: int) -> np.float32:
    total = np.float32(0)
    for i in range(count):
        total += a[i] * b[i]
    return total


@kernel
def _solve_in_place(system: Array) -> None:
    """Reduce [A | b], A positive definite, so that the last column holds A⁻¹ b."""
    size = len(system)
    for pivot in range(size):
        scale = 1.0 / system[pivot, pivot]
        for column in range(pivot, size + 1):
            system[pivot, column] *= scale
        for row in range(size):
            factor = system[row, pivot]
            if row != pivot:
                for column in range(pivot, size + 1):
                    system[row, column] -= factor * system[pivot, column]


@kernel
def register(
    points_mm: Array, weights: Array, cells: Array, step_mm: float, scales_mm: Array
) -> tuple[Array, Array]:
    """Robust point-to-plane registration, fitting the target's shape along with the pose.

    With the shape free, the pose hardly depends on which part of the face was seen or on its
    expression. Each Gauss-Newton step minimises Σ w ρ(n·p − d − m·c) + |c|², where the point's
    cell gives n, d and m, and ρ is the Geman-McClure loss.

    Args:
        points_mm: (N, 3) points within about 15 mm and 25° of the target.
        weights: (N,) precision of each point.
        cells: (size, size, 5 + K) per cell: weight, normal n, plane offset d, and K modes m.
        step_mm: The grid's step.
        scales_mm: (steps, 2) the scale of ρ in each step, for points under and over the target.
            An occlusion lies over the face, so a smaller second scale shakes that off.

    Returns:
        The rotation and origin to give `to_frame`.
    """
    size, unknowns = len(cells), cells.shape[2] + 1
    rotation, origin, state = np.eye(3), np.zeros(3), np.zeros(unknowns)
    # Rows are padded with zeros to a multiple of 64, which spares `_dot` a scalar tail; an odd
    # number of cache lines keeps the rows from evicting each other.
    rows = np.empty((unknowns + 1, len(points_mm) // 64 * 64 + 80), np.float32)
    system = np.empty((unknowns, unknowns + 1))
    for under_mm, over_mm in scales_mm:
        moved = to_frame(points_mm, rotation, origin, np.inf)
        projected = project(moved, step_mm, size)
        count = 0
        for i in range(len(moved)):
            u, v = projected[i, 0] + 0.5, projected[i, 1] + 0.5
            if not (0 <= u < size and 0 <= v < size):
                continue
            r, c = int(v), int(u)
            if cells[r, c, 0] * weights[i] <= 0:
                continue
            x, y, z = moved[i, 0], moved[i, 1], moved[i, 2]
            nx, ny, nz = cells[r, c, 1], cells[r, c, 2], cells[r, c, 3]
            gap = nx * x + ny * y + nz * z - cells[r, c, 4]
            left = np.float64(gap)
            for k in range(6, unknowns):
                left -= cells[r, c, k - 1] * state[k]
            scale = over_mm if left > 0 else under_mm
            w = np.float32(np.sqrt(cells[r, c, 0] * weights[i]) / (1.0 + (left / scale) ** 2))
            rows[0, count] = w * (y * nz - z * ny)
            rows[1, count] = w * (z * nx - x * nz)
            rows[2, count] = w * (x * ny - y * nx)
            rows[3, count], rows[4, count], rows[5, count] = w * nx, w * ny, w * nz
            for k in range(6, unknowns):
                rows[k, count] = w * cells[r, c, k - 1]
            rows[unknowns, count] = w * gap
            count += 1
        rows[:, count : count // 64 * 64 + 64] = 0
        count = count // 64 * 64 + 64
        for a in range(unknowns):
            for b in range(a, unknowns + 1):
                total = _dot(rows[a], rows[b], count)
                system[a, b] = total
                if b < unknowns:
                    system[b, a] = total
            # The prior on the shape, and damping of about 20° and 20 mm on a step of the pose.
            system[a, a] += 10.0 if a < 3 else 0.0025 if a < 6 else 1.0
        _solve_in_place(system)
        for k in range(unknowns):
            state[k] = system[k, unknowns]
        turn, turned = rotvec_to_matrix(state[0], state[1], state[2]), np.zeros((3, 3))
        for a in range(3):
            for b in range(3):
                origin[a] += rotation[a, b] * state[3 + b]
                for k in range(3):
                    turned[a, b] += rotation[a, k] * turn[k, b]
        rotation = turned
    return rotation, origin
