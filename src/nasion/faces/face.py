"""A face, cut out of its scan."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.geometry.registration import to_frame
from nasion.geometry.voxels import voxel_means
from nasion.scans import Camera

CROP_RADIUS_MM = 125.0
_MOST_POINTS = 40_000


@dataclass(frozen=True, eq=False, repr=False)
class Face:
    """The points of one face, and where they lay in the scan.

    Attributes:
        points_mm: (M, 3) float32, with the nose tip at zero, x to the subject's left, y up and
            z out of the face. A template depends on nothing else.
        nose_tip_mm: (3,) in the scan's own axes.
        rotation: (3, 3) whose columns are the face's x, y and z in the scan's own axes.
        others: How many other faces were in view.
        unit_mm: Millimetres in one unit of the scan.
        camera: The camera that it was seen with; None for a mesh or a cloud.
    """

    points_mm: Array
    nose_tip_mm: Array = field(default_factory=lambda: np.zeros(3))
    rotation: Array = field(default_factory=lambda: np.eye(3))
    others: int = 0
    unit_mm: float = 1.0
    camera: Camera | None = None

    @classmethod
    def from_aligned(cls, points_mm: ArrayLike) -> "Face":
        """Rebuild a face from the `points_mm` of an earlier one."""
        points = np.array(points_mm, np.float32, order="C")
        if points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all():
            raise NasionError("A face's points must be finite and of shape (N, 3).")
        return cls(points)

    @cached_property
    def landmarks_mm(self) -> dict[str, Array]:
        """Each of `landmarks.NAMES`, as (3,) in the scan's own axes; NaN where it was not seen."""
        from nasion.faces.landmarks import NAMES, find_landmarks

        found = find_landmarks(self)
        points = np.where(found.seen[:, None], found.points_mm, np.nan)
        return dict(zip(NAMES, points @ self.rotation.T + self.nose_tip_mm, strict=True))

    def __repr__(self) -> str:
        return f"Face({len(self.points_mm)} points)"


def crop_face(points_mm: Array, rotation: Array, nose_tip_mm: Array) -> Array:
    """The points near the nose tip, in the face's frame, thinned to at most 40,000."""
    points = to_frame(points_mm, rotation, nose_tip_mm, CROP_RADIUS_MM)
    weights = np.ones(len(points), np.float32)
    voxel_mm = 1.25
    while len(points) > _MOST_POINTS:
        points, weights = voxel_means(points, weights, voxel_mm)
        voxel_mm *= 1.5
    return points.copy()
