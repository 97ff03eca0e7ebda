"""A surface as a sensor or a file gave it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from nasion.arrays import Array
from nasion.errors import NasionError, NoFaceError
from nasion.scans import limits
from nasion.scans.cameras.backprojection import (
    as_frame,
    backproject,
    count_readings,
    depth_unit_mm,
    in_millimetres,
    rays,
)
from nasion.scans.cameras.camera import Camera, not_a_camera
from nasion.scans.cameras.lens import ray_lengths, undistorted

# Points that lie this many times their own spread from zero lose detail in float32.
_FAR_OUT = 100.0
_LARGEST = np.float32(1e30)  # Writers mark holes with the largest float32 as well as with NaN.


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """Points, and perhaps triangles, that may hold a face.

    Attributes:
        values: With a camera, the frame's (rows, columns) float32 depths in millimetres, zero
            where there is no reading. Otherwise `points`.
        triangles: (T, 3) int32 rows of `points` for a mesh, else None.
        unit_mm: Millimetres in one unit of `points`. None where the source does not say, and
            `find_face` then settles it by the size of the face.
        camera: The camera of a depth frame, whose points are in millimetres with the camera at
            zero, x right, y down and z away. None for meshes and clouds.
        origin: (3,) float64, zero unless the source lies too far out for float32.
        time_s: When a recording's frame was taken, on that recording's clock; else None.
    """

    values: Array
    triangles: Array | None = None
    unit_mm: float | None = None
    camera: Camera | None = None
    origin: Array = field(default_factory=lambda: np.zeros(3))
    time_s: float | None = None

    def __post_init__(self) -> None:
        if self.camera and self.values.shape != (self.camera.height, self.camera.width):
            raise NasionError("The camera is not this frame's; make the scan with Scan.from_depth.")

    @cached_property
    def points(self) -> Array:
        """(N, 3) finite, C-contiguous float32, relative to `origin`, in the source's unit.

        A frame's are worked out on first use, since finding its face needs only a few of them.
        """
        if self.camera is None:
            return self.values
        return undistorted(backproject(self.values, *rays(self.camera)), self.camera)

    @property
    def point_count(self) -> int:
        """The length of `points`."""
        return count_readings(self.values) if self.camera else len(self.values)

    def __repr__(self) -> str:
        mesh = "" if self.triangles is None else f", {len(self.triangles):,} triangles"
        return f"<Scan of {self.point_count:,} points{mesh}>"

    @classmethod
    def from_points(
        cls, xyz: ArrayLike, triangles: ArrayLike | None = None, *, unit_mm: float | None = None
    ) -> "Scan":
        """Make a scan of a cloud or a mesh, in any unit, orientation and position.

        Args:
            xyz: (N, 3) points, or an organised (rows, columns, 3) cloud. Points that are not
                finite are dropped with their triangles, as are zeros that mark holes.
            triangles: (T, 3) rows of `xyz`, counted from 0.
            unit_mm: Millimetres in one unit, if known.
        """
        points = _numbers(xyz, "points")
        if points.ndim not in (2, 3) or points.shape[-1] != 3:
            raise NasionError(f"The points have shape {points.shape}; give an (N, 3) array.")
        if unit_mm is not None and not 0 < unit_mm < math.inf:
            raise NasionError(f"unit_mm is {unit_mm}; give a positive number, 1000 for metres.")
        limits.check_counts(points.size // 3)
        organised, points = points.ndim == 3, points.reshape(-1, 3)
        faces = _checked_triangles(triangles, len(points))

        points, faces = _without_holes(
            points, faces, zero_is_hole=(organised and faces is None) or _many_zeros(points)
        )
        origin = _origin(points)
        points = np.array(points - origin if origin.any() else points, np.float32, order="C")
        faces = None if faces is None or not len(faces) else faces
        return cls(points, faces, unit_mm, None, origin)

    @classmethod
    def from_depth(cls, depth: ArrayLike, camera: Camera | None) -> "Scan":
        """Make a scan of a (rows, columns) depth frame, a point per reading in row-major order.

        Zero, negative and non-finite values mean "no reading", as do 65535 in a 16-bit frame
        and 9999 in a float frame. The scan's `camera` is the one resolved for this frame.
        """
        frame = as_frame(_numbers(depth, "depth values"))
        if not isinstance(camera, Camera | None):
            raise not_a_camera(camera)
        if camera is None:
            raise NasionError(
                "A depth frame needs its camera, since size is part of identity. Give its "
                'calibration file, holding at least {"fx": 365, "fy": 365}, or one of the presets '
                f"{', '.join(Camera.presets())}.",
                "needs_camera",
            )
        camera = camera.for_frame(*frame.shape)
        unit_mm = depth_unit_mm(frame, camera.depth_unit_mm)
        depth_mm = in_millimetres(frame, unit_mm)
        if camera.along_ray:
            depth_mm /= ray_lengths(camera)
        if not count_readings(depth_mm):
            raise NoFaceError(
                "The frame is empty: no pixel has a depth reading; check that the face is "
                "within the camera's range and capture it again.",
                "empty",
            )
        return cls(depth_mm, None, 1.0, replace(camera, depth_unit_mm=unit_mm))


def _numbers(values: ArrayLike, what: str) -> Array:
    try:
        array = np.asarray(values)
    except ValueError:
        raise NasionError(f"The rows of {what} differ in length; give one array.") from None
    if array.dtype.kind not in "iuf":
        raise NasionError(f"The {what} are of type {array.dtype.name}; give an array of numbers.")
    return array


def _checked_triangles(triangles: ArrayLike | None, point_count: int) -> Array | None:
    if triangles is None or not (faces := _numbers(triangles, "triangles")).size:
        return None
    if faces.ndim != 2 or faces.shape[1] != 3 or faces.dtype.kind == "f":
        raise NasionError(
            f"The triangles are {faces.dtype.name} of shape {faces.shape}; give (T, 3) integers."
        )
    limits.check_counts(point_count, len(faces))
    if faces.min() < 0 or faces.max() >= point_count:
        raise NasionError(
            f"A triangle names a vertex that is not among the mesh's {point_count:,}; the mesh "
            "is damaged or counts from the wrong number, so export it again."
        )
    return np.ascontiguousarray(faces, np.int32)


def _many_zeros(points: Array) -> bool:
    """Whether more points lie at zero than the triangles of one vertex could put there."""
    sample = points[:: len(points) // 20_000 + 1]
    return int(np.count_nonzero(~sample.any(axis=1))) > max(24, len(sample) // 500)


def _without_holes(
    points: Array, faces: Array | None, *, zero_is_hole: bool
) -> tuple[Array, Array | None]:
    with np.errstate(invalid="ignore"):
        if points.size and not zero_is_hole and -_LARGEST < points.min() <= points.max() < _LARGEST:
            return points, faces
        finite = np.abs(points) < _LARGEST
    keep = finite[:, 0] & finite[:, 1] & finite[:, 2]
    if zero_is_hole:
        keep[keep] = points[keep].any(axis=1)
    if not keep.any():
        raise NoFaceError("The scan is empty: it has no valid point; capture it again.", "empty")
    if faces is not None:
        new_row = np.cumsum(keep, dtype=np.int32) - 1
        faces = new_row[faces[keep[faces].all(axis=1)]]
    return points[keep], faces


def _origin(points: Array) -> Array:
    """Zero, or a point amid a cloud that lies far out, such as a georeferenced one."""
    sample = np.sort(points[:: len(points) // 1000 + 1].astype(np.float64), axis=0)
    low, middle, high = sample[[len(sample) // 10, len(sample) // 2, len(sample) * 9 // 10]]
    return middle if np.abs(middle).max() > _FAR_OUT * (high - low).max() > 0 else np.zeros(3)
