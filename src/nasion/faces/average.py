"""The average face, to which every scan is registered."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from nasion.arrays import Array
from nasion.geometry.radial import unproject
from nasion.geometry.registration import register

DATA = Path(__file__).parent / "data"
STEP_MM = 2.75
SIZE = 96
MAP_SIZE = 64  # The central cells, from forehead to chin.

# Residuals are correlated over about this area, so each such patch counts as one measurement.
_PATCH_MM2 = 120.0


def central(full: Array, size: int = MAP_SIZE) -> Array:
    """The central `size` x `size` cells of a (SIZE, SIZE) map."""
    margin = (SIZE - size) // 2
    return np.ascontiguousarray(full[margin : SIZE - margin, margin : SIZE - margin])


def halved(full: Array) -> Array:
    """`central`, at twice the step."""
    return central(full).reshape(MAP_SIZE // 2, 2, MAP_SIZE // 2, 2).mean(axis=(1, 3))


@dataclass(frozen=True, eq=False)
class AverageFace:
    """A radial map of the average face, and how faces depart from it.

    Attributes:
        radius_mm: (SIZE, SIZE) distance of the surface from the map's centre.
        modes_mm: (K, SIZE, SIZE) radial offsets of one standard deviation of shape or expression.
        weight: (SIZE, SIZE) inverse variance of what the modes leave; zero on hair and neck.
    """

    radius_mm: Array
    modes_mm: Array
    weight: Array

    def window(self, size: int) -> Array:
        """The central `size` x `size` cells of `radius_mm`."""
        return central(self.radius_mm, size)

    @cached_property
    def coarse_mm(self) -> Array:
        """`halved` of `radius_mm`."""
        return halved(self.radius_mm)

    @cached_property
    def cells(self) -> Array:
        """The target in the form that `geometry.registration.register` takes."""
        points = unproject(self.radius_mm, STEP_MM)
        normals = np.cross(*np.gradient(points, axis=(0, 1)))
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
        facing = np.sum(normals * (unproject(self.radius_mm + 1, STEP_MM) - points), axis=-1)
        planes = [self.weight, *np.moveaxis(normals, -1, 0), np.sum(normals * points, axis=-1)]
        return np.stack([*planes, *(self.modes_mm * facing)], axis=-1).astype(np.float32)

    def register(self, points_mm: Array, areas_mm2: Array, scales_mm: Array) -> tuple[Array, Array]:
        """The rotation and origin of the canonical frame among roughly aligned points."""
        weights = (areas_mm2 / _PATCH_MM2).astype(np.float32)
        return register(points_mm, weights, self.cells, STEP_MM, scales_mm)

    def save(self, path: Path) -> None:
        """Write the three arrays to an .npz file."""
        np.savez_compressed(
            path,
            radius_mm=self.radius_mm,
            modes_mm=self.modes_mm.astype(np.float16),
            weight=self.weight,
        )


@cache
def average_face() -> AverageFace:
    """The shipped average. Model files are trained against it, so it must never change."""
    with np.load(DATA / "average.npz") as arrays:
        return AverageFace(**{name: arrays[name].astype(np.float32) for name in arrays})
