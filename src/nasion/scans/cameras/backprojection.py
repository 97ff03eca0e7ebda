"""Depth values to points in millimetres."""

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.geometry.jit import kernel
from nasion.scans import limits
from nasion.scans.cameras.camera import Camera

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
            "the depth values themselves, one number a pixel.",
            "not_depth",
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
            "save the depth as a 16-bit PNG or as .npy.",
            "not_depth",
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
        "millimetres. State the depth unit, 10 mm for centimetres, or convert disparity to depth.",
        "wrong_depth_unit",
    )


def _readings(frame: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return frame[
            (frame > 0) & (frame != _NO_FLOAT_READING) & (frame < np.float32(_FARTHEST_MM))
        ]


def in_millimetres(frame: Array, unit_mm: float) -> Array:
    """A float32 copy of the frame's depths, with zero wherever there is no reading."""
    missing = _NO_INTEGER_READING
    if frame.dtype.kind == "f":
        missing = float(frame.dtype.type(_NO_FLOAT_READING))  # Half floats round it.
    with np.errstate(over="ignore", invalid="ignore"):
        depth_mm = np.array(frame, np.float32, order="C")
    _scale_readings(depth_mm.reshape(-1), np.float32(unit_mm), np.float32(missing))
    return depth_mm


@kernel
def _scale_readings(values: Array, unit_mm: np.float32, missing: np.float32) -> None:
    for i in range(len(values)):
        z = values[i] * unit_mm
        reading = (z > 0) & (z < np.float32(_FARTHEST_MM)) & (values[i] != missing)
        values[i] = z if reading else np.float32(0)


@kernel
def count_readings(depth_mm: Array) -> int:
    """How many pixels of `in_millimetres` have a depth."""
    values, count = depth_mm.reshape(-1), np.int32(0)
    for i in range(len(values)):
        count = np.int32(count + np.int32(values[i] != 0))
    return int(count)


def rays(camera: Camera) -> tuple[Array, Array]:
    """x / z of each column and y / z of each row, for a camera resolved for its frame."""
    assert camera.cx is not None and camera.cy is not None and camera.width and camera.height
    fx = -camera.fx if camera.mirrored else camera.fx
    columns, rows = np.arange(camera.width), np.arange(camera.height)
    return (columns - camera.cx) / fx, (rows - camera.cy) / camera.fy


def backproject(depth_mm: Array, x_per_z: Array, y_per_z: Array) -> Array:
    """(N, 3) float32 points in row-major order, from `in_millimetres` and `rays`."""
    points = np.empty((count_readings(depth_mm), 3), np.float32)
    _fill_points(depth_mm, x_per_z, y_per_z, points.reshape(-1))
    return points


@kernel
def _fill_points(depth_mm: Array, x_per_z: Array, y_per_z: Array, flat: Array) -> None:
    at = np.uint64(0)  # Unsigned, which spares the check for an index from the end.
    for v in range(depth_mm.shape[0]):
        for u in range(depth_mm.shape[1]):
            z = depth_mm[v, u]
            if z != 0:
                flat[at] = x_per_z[u] * z
                flat[at + np.uint64(1)] = y_per_z[v] * z
                flat[at + np.uint64(2)] = z
                at += np.uint64(3)
