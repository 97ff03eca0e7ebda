"""The face as a map of its offset from the average face."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from nasion.arrays import Array
from nasion.faces.average import MAP_SIZE, STEP_MM, average_face, central, halved
from nasion.faces.face import Face
from nasion.geometry.radial import CENTRE_Z_MM, splat, unproject
from nasion.geometry.registration import to_frame

SEEN = 0.05  # Points per cell from which the cell counts as seen.
_SCALES_MM = np.array([(14, 3.5), (12, 3), (9, 2.5), (7, 2), (3, 3), *[(2.5, 2.5)] * 3])


@dataclass(frozen=True, eq=False, repr=False)
class SurfaceMap:
    """A registered face on the grid of `geometry.radial`; row 0 is the top.

    Attributes:
        density: Points per cell.
        offset_mm: How far the surface lies outside the average face; zero where there is none.
        roughness_mm: The standard deviation of that offset among a cell's points.
    """

    density: Array
    offset_mm: Array
    roughness_mm: Array
    step_mm: float = STEP_MM

    @property
    def residual_mm(self) -> Array:
        """`offset_mm`, with NaN where the surface was not seen."""
        return np.where(self.density >= SEEN, self.offset_mm, np.float32(np.nan))

    @property
    def height_mm(self) -> Array:
        """The surface's radius less that of the average nose tip, with NaN where not seen."""
        return self.residual_mm + average_face().window(len(self.density)) + CENTRE_Z_MM


def surface_map(face: Face, size: int = MAP_SIZE) -> SurfaceMap:
    """Register the face finely to the average, and resample it on `size` x `size` cells."""
    average = average_face()
    # Registering a first map, not the points, evens out their density and averages their noise.
    reference = average.window(MAP_SIZE)
    density, offset, _ = splat(face.points_mm, reference, STEP_MM, 0.8)
    cells = unproject(reference + offset, STEP_MM)[::2, ::2].reshape(-1, 3)
    areas = (2 * STEP_MM) ** 2 * np.minimum(density[::2, ::2].ravel() / 0.3, 1.0)
    rotation, origin = average.register(cells, areas, _SCALES_MM)
    points = to_frame(face.points_mm, rotation, origin, np.inf)
    return SurfaceMap(*splat(points, average.window(size), STEP_MM, 0.5))


def channels(density: Array, offset_mm: Array, roughness_mm: Array) -> Array:
    """Scale a splatted map to numbers near 1 that fade to zero where nothing was seen."""
    seen = np.minimum(density * 10, 1)
    return np.stack(
        [seen * 4 * np.tanh(offset_mm / 16), density / (density + 1), seen * np.log1p(roughness_mm)]
    )


@cache
def _coarse_weights() -> Array:
    weights = halved(average_face().weight > 0)
    return weights / weights.sum()


def coverage(face: Face) -> float:
    """The share of the face, from brow to chin, that was seen and is not covered."""
    density, offset, _ = splat(face.points_mm, average_face().coarse_mm, 2 * STEP_MM, 0.3)
    return float(_coarse_weights()[(density > 0.3) & (offset < 15)].sum())


def weakness(face: Face) -> str:
    """What most likely makes a poor scan poor, and its fix."""
    surface = surface_map(face)
    middle = central(average_face().weight) > 0.05
    seen = middle & (surface.density >= SEEN)
    if seen.sum() < 0.9 * middle.sum():
        return "part of the face is unseen. Look straight at the camera."
    if np.mean(surface.offset_mm[seen] > 12) > 0.04:
        return "something covers part of the face. Move hair, hands, glasses and masks aside."
    if np.median(surface.density[seen]) < 0.6:
        return "the face has few points. Move closer."
    if np.median(surface.roughness_mm[seen]) > 1.5:
        return "the depth is noisy. Move closer, and out of sunlight."
    return "look straight at the camera, from close by, with a calm and uncovered face."
