"""Sparse voxel grids: thinning a cloud, and the shape of each point's neighbourhood."""

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel

# A voxel's key packs its three indices into 21 bits each.
_X_STEP, _Y_STEP, _Z_STEP = 1, 1 << 21, 1 << 42
_INDEX_LIMIT = float(1 << 20)
_LANES = 16  # Rows are padded to a multiple of this, which spares a vector loop its scalar tail.


@kernel
def _slot(table: Array, keys: Array, key: int) -> int:
    """Where `key` is, or would go, in an open-addressed table of rows of `keys`."""
    mask = np.uint64(len(table) - 1)
    slot = np.uint64(key * 0x2545F4914F6CDD1D) >> np.uint64(37) & mask
    while (table[slot] >= 0) & (keys[np.uint64(max(table[slot], 0))] != key):
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def assign_voxels(points: Array, size: float) -> tuple[Array, Array, Array]:
    """Number the occupied voxels in order of first appearance.

    Returns:
        Each point's voxel, each voxel's key, and the hash table over those keys.
    """
    point_keys = np.empty(len(points), np.int64)
    per_unit, low, high = 1 / size, 2 - _INDEX_LIMIT, _INDEX_LIMIT - 2
    flat = points.reshape(-1)
    for i in range(len(points)):
        key = 0
        for axis in range(3):
            index = min(max(flat[3 * i + axis] * per_unit, low), high)
            key |= np.int64(np.int32(index + _INDEX_LIMIT)) << (21 * axis)
        point_keys[i] = key

    slots = 1 << 8
    while slots < min(4 * len(points), 1 << 17):
        slots *= 2
    keys, voxel_of = np.empty(len(points), np.int64), np.empty(len(points), np.int32)
    while True:
        table = np.full(slots, -1, np.int32)
        count = _number(point_keys, table, keys, voxel_of)
        if count >= 0:
            return voxel_of, keys[:count], table
        slots *= 8


@kernel
def _number(point_keys: Array, table: Array, keys: Array, voxel_of: Array) -> int:
    """Fill the arrays and count the voxels, or give -1 once the table is a third full."""
    count = 0
    for i in range(len(point_keys)):
        # Whether a voxel is new is a coin toss, so both outcomes take the same path.
        keys[count] = point_keys[i]
        slot = _slot(table, keys, point_keys[i])
        new = table[slot] < 0
        voxel_of[i] = table[slot] = count if new else table[slot]
        count += new
        if 3 * count > len(table):
            return -1
    return count


@kernel
def voxel_means(points: Array, weights: Array, size: float) -> tuple[Array, Array]:
    """The weighted mean (float32) and the total weight of the points in each occupied voxel."""
    voxel_of, keys, _ = assign_voxels(points, size)
    sums = np.zeros((len(keys), 4))
    for i in range(len(points)):
        voxel, weight = voxel_of[i], np.float64(weights[i])
        for axis in range(3):
            sums[voxel, axis] += weight * points[i, axis]
        sums[voxel, 3] += weight
    means = np.empty((len(keys), 3), np.float32)
    totals = np.empty(len(keys), np.float32)
    for voxel in range(len(keys)):
        totals[voxel] = sums[voxel, 3]
        for axis in range(3):
            means[voxel, axis] = sums[voxel, axis] / sums[voxel, 3]
    return means, totals


@kernel
def group_by_voxel(voxel_of: Array, voxel_count: int) -> tuple[Array, Array]:
    """Rows `order[starts[v]:starts[v + 1]]` are the points of voxel v."""
    starts = np.zeros(voxel_count + 2, np.int32)
    for voxel in voxel_of:
        starts[voxel + 2] += 1
    for voxel in range(2, voxel_count + 2):
        starts[voxel] += starts[voxel - 1]
    order = np.empty(len(voxel_of), np.int32)
    for i in range(len(voxel_of)):
        order[starts[voxel_of[i] + 1]] = i
        starts[voxel_of[i] + 1] += 1
    return order, starts[:-1]


@kernel
def gather_adjacent(
    key: int, keys: Array, table: Array, order: Array, starts: Array, rows: Array
) -> int:
    """Write into `rows` the points of the 27 voxels around `key`, and return their number."""
    count = 0
    for dz in (-_Z_STEP, 0, _Z_STEP):
        for dy in (-_Y_STEP, 0, _Y_STEP):
            for dx in (-_X_STEP, 0, _X_STEP):
                voxel = table[_slot(table, keys, key + dx + dy + dz)]
                if voxel >= 0:
                    for position in range(starts[voxel], starts[voxel + 1]):
                        rows[count] = order[position]
                        count += 1
    return count


@kernel
def least_axis(
    xx: float, xy: float, xz: float, yy: float, yz: float, zz: float
) -> tuple[float, float, float, float]:
    """The unit eigenvector (x, y, z) and the smallest eigenvalue of a 3 x 3 covariance.

    Newton's method on the characteristic cubic climbs from zero to its first root.
    """
    trace = xx + yy + zz
    minors = xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz
    det = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    value = 0.0
    for _ in range(24):
        slope = (3.0 * value - 2.0 * trace) * value + minors
        step = (((value - trace) * value + minors) * value - det) / max(slope, 1e-30)
        if not step < -1e-7 * trace:
            break
        value -= step
    a, b, c = xx - value, yy - value, zz - value
    cx, cy, cz = b * c - yz * yz, a * c - xz * xz, a * b - xy * xy
    if cx >= cy and cx >= cz:
        x, y, z = cx, xz * yz - xy * c, xy * yz - xz * b
    elif cy >= cz:
        x, y, z = xz * yz - xy * c, cy, xy * xz - a * yz
    else:
        x, y, z = xy * yz - xz * b, xy * xz - a * yz, cz
    length = np.sqrt(x * x + y * y + z * z)
    if not length > 1e-30:
        return 0.0, 0.0, 1.0, value
    return x / length, y / length, z / length, value


@kernel
def local_planes(
    points: Array, weights: Array, radius: float, least_offset: float = 0.0
) -> tuple[Array, Array]:
    """Fit a plane to the neighbours of each point, weighted by w (1 − d² / radius²).

    Returns:
        (N, 3) unit normals, on the side of the plane where the point lies; and (N, 4) rows of
        the point's height above the plane, its distance along the plane from the neighbours'
        mean, their RMS distance from the plane, and their total weight. Both are zero for a
        point that lies within `least_offset` of that mean.
    """
    voxel_of, keys, table = assign_voxels(points, radius)
    order, starts = group_by_voxel(voxel_of, len(keys))
    rows = np.empty(len(points), np.int32)
    near = np.zeros((4, len(points) + _LANES), np.float32)
    normals = np.zeros((len(points), 3), np.float32)
    shapes = np.zeros((len(points), 4), np.float32)
    zero, one, falloff = np.float32(0), np.float32(1), np.float32(1 / radius**2)
    for voxel in range(len(keys)):
        count = gather_adjacent(keys[voxel], keys, table, order, starts, rows)
        for j in range(count):
            for axis in range(3):
                near[axis, j] = points[rows[j], axis]
            near[3, j] = weights[rows[j]]
        near[3, count : count + _LANES] = 0
        count += -count % _LANES
        for position in range(starts[voxel], starts[voxel + 1]):
            i = order[position]
            px, py, pz = points[i, 0], points[i, 1], points[i, 2]
            total = x = y = z = xx = xy = xz = yy = yz = zz = zero
            for j in range(count):
                dx, dy, dz = near[0, j] - px, near[1, j] - py, near[2, j] - pz
                w = near[3, j] * max(one - (dx * dx + dy * dy + dz * dz) * falloff, zero)
                total += w
                x, y, z = x + w * dx, y + w * dy, z + w * dz
                xx, xy, xz = xx + w * dx * dx, xy + w * dx * dy, xz + w * dx * dz
                yy, yz, zz = yy + w * dy * dy, yz + w * dy * dz, zz + w * dz * dz
            share = 1.0 / total
            mx, my, mz = x * share, y * share, z * share
            if mx * mx + my * my + mz * mz < least_offset**2:
                continue
            nx, ny, nz, variance = least_axis(
                xx * share - mx * mx,
                xy * share - mx * my,
                xz * share - mx * mz,
                yy * share - my * my,
                yz * share - my * mz,
                zz * share - mz * mz,
            )
            height = -(nx * mx + ny * my + nz * mz)
            side = 1.0 if height >= 0 else -1.0
            normals[i, 0], normals[i, 1], normals[i, 2] = side * nx, side * ny, side * nz
            shapes[i, 0] = abs(height)
            shapes[i, 1] = np.sqrt(max(mx * mx + my * my + mz * mz - height * height, 0.0))
            shapes[i, 2] = np.sqrt(variance)
            shapes[i, 3] = total
    return normals, shapes
