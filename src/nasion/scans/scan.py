"""A surface as a sensor or a file gave it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from nasion.arrays import Array
from nasion.scans.camera import Camera


@dataclass(frozen=True, eq=False, repr=False)
class Scan:
    """Points, and perhaps triangles, that may hold a face.

    Attributes:
        points: (N, 3) finite, C-contiguous float32, relative to `origin`, in the source's unit.
        triangles: (T, 3) int32 rows of `points` for a mesh, else None.
        unit_mm: Millimetres in one unit of `points`. None where the source does not say, and
            `find_face` then settles it by the size of the face.
        camera: The camera of a depth frame, whose points are in millimetres with the camera at
            zero, x right, y down and z away. None for meshes and clouds.
        origin: (3,) float64, zero unless the source lies too far out for float32.
    """

    points: Array
    triangles: Array | None = None
    unit_mm: float | None = None
    camera: Camera | None = None
    origin: Array = field(default_factory=lambda: np.zeros(3))

    @classmethod
    def from_points(
        cls, xyz: ArrayLike, triangles: ArrayLike | None = None, *, unit_mm: float | None = None
    ) -> "Scan":
        faces = None if triangles is None else np.ascontiguousarray(triangles, np.int32)
        return cls(np.ascontiguousarray(xyz, np.float32), faces, unit_mm)

    @classmethod
    def from_depth(cls, depth: ArrayLike, camera: Camera) -> "Scan":
        frame = np.asarray(depth)
        v, u = np.nonzero(frame > 0)
        z = frame[v, u] * (camera.depth_unit_mm or 1.0)
        cx = (frame.shape[1] - 1) / 2 if camera.cx is None else camera.cx
        cy = (frame.shape[0] - 1) / 2 if camera.cy is None else camera.cy
        x = (u - cx) * z / camera.fx * (-1 if camera.mirrored else 1)
        points = np.stack([x, (v - cy) * z / camera.fy, z], axis=1).astype(np.float32)
        return cls(points, None, 1.0, camera)
