"""Depth values to points in millimetres."""

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.geometry.jit import kernel
from nasion.scans import limits
from nasion.scans.camera import Camera

_NO_FLOAT_READING = 9999.0  # TrueDepth apps write this.
_NO_INTEGER_READING = 65535.0  # A saturated 16-bit count.
_FARTHEST_MM = 1e9

# The near part of a scene with a face in it lies between these distances.
_NEAREST_MM = 100.0
_FARTHEST_SUBJECT_MM = 8000.0


def as_frame(depth: Array) -> Array:
    """The (rows, columns) values of one depth frame."""
    if depth.ndim == 3 and depth.shape[2] == 1:
        depth = depth[:, :, 0]
    if depth.ndim == 3 and depth.shape[2] in (3, 4):
        raise NasionError(
            "The frame has colour channels, so it is a photograph or colourised depth; give "
            "the depth values themselves, one number a pixel."
        )
    if depth.ndim != 2 or not depth.size:
        raise NasionError(f"The depth has shape {depth.shape}; give one (rows, columns) frame.")
    limits.check_counts(depth.size)
    return depth


def depth_unit_mm(frame: Array, stated_mm: float | None) -> float:
    """Millimetres in one unit of the frame's values."""
    if frame.dtype.itemsize == 1 and (stated_mm or 1.0) <= 1.0:
        raise NasionError(
            "The frame has 8 bits a pixel, so it is a picture of depth and has lost its scale; "
            "save the depth as a 16-bit PNG or as .npy."
        )
    if frame.dtype.kind != "f":
        return stated_mm or 1.0
    readings = _readings(frame[::4, ::4])
    readings = readings if readings.size else _readings(frame)
    if not readings.size:
        return stated_mm or 1.0
    near = float(np.partition(readings, readings.size // 10)[readings.size // 10])
    if stated_mm and near * stated_mm >= _NEAREST_MM / 2:
        return stated_mm
    # A camera's unit describes its counts, but its software often saves floats in metres.
    if near * 1000 <= _FARTHEST_SUBJECT_MM:
        return 1000.0
    if stated_mm or near >= _NEAREST_MM:
        return stated_mm or 1.0
    raise NasionError(
        f"The depth unit is unclear: near values of about {near:.0f} suit neither metres nor "
        "millimetres. State the camera's depth_unit_mm, 10 for centimetres."
    )


def _readings(frame: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return frame[
            (frame > 0) & (frame != _NO_FLOAT_READING) & (frame < np.float32(_FARTHEST_MM))
        ]


def unproject(frame: Array, camera: Camera) -> Array:
    """(N, 3) float32 points in millimetres, for a camera resolved for this frame."""
    assert camera.cx is not None and camera.cy is not None and camera.depth_unit_mm is not None
    missing = _NO_INTEGER_READING
    if frame.dtype.kind == "f":
        missing = float(frame.dtype.type(_NO_FLOAT_READING))  # Half floats round it.
    with np.errstate(over="ignore", invalid="ignore"):
        frame = np.ascontiguousarray(frame, np.uint16 if frame.dtype == np.uint16 else np.float32)
    rows, columns = frame.shape
    x_per_z = (np.arange(columns) - camera.cx) / (-camera.fx if camera.mirrored else camera.fx)
    y_per_z = (np.arange(rows) - camera.cy) / camera.fy
    points = np.empty((frame.size, 3), np.float32)
    read_only = frame.view()
    read_only.flags.writeable = False  # So that one compiled kernel serves every caller.
    count = _fill_points(read_only, x_per_z, y_per_z, camera.depth_unit_mm, missing, points)
    return points[:count] if 2 * count > frame.size else points[:count].copy()


@kernel
def _fill_points(
    frame: Array, x_per_z: Array, y_per_z: Array, unit_mm: float, missing: float, points: Array
) -> int:
    flat = points.reshape(-1)
    at = np.uint64(0)  # Unsigned, which spares the check for an index from the end.
    for v in range(frame.shape[0]):
        for u in range(frame.shape[1]):
            z = frame[v, u] * unit_mm
            if 0 < z < _FARTHEST_MM and frame[v, u] != missing:
                flat[at] = x_per_z[u] * z
                flat[at + np.uint64(1)] = y_per_z[v] * z
                flat[at + np.uint64(2)] = z
                at += np.uint64(3)
    return int(np.int64(at)) // 3
