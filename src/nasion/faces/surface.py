"""The face as a map of its offset from the average face."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from nasion.arrays import Array
from nasion.faces.average import MAP_SIZE, STEP_MM, average_face, halved
from nasion.faces.face import Face
from nasion.geometry.fields import blur
from nasion.geometry.radial import CENTRE_Z_MM, splat, unproject
from nasion.geometry.registration import to_frame

SEEN = 0.05  # Points per cell from which the cell counts as seen.
_FEATURES = np.s_[6:32, 8:32]  # From the eyes to the mouth, in a map's middle 40 x 40 cells.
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


def coarse_map(face: Face) -> Array:
    """(3, 32, 32) density, offset and roughness, on cells twice as wide, as the face lies."""
    return splat(face.points_mm, average_face().coarse_mm, 2 * STEP_MM, 0.3)


def coverage(coarse: Array) -> float:
    """The share of a `coarse_map`, from brow to chin, that was seen and is not occluded."""
    density, offset, _ = coarse
    return float(_coarse_weights()[(density > 0.3) & (offset < 15)].sum())


def detail(maps: Array) -> float:
    """From `channels`, the RMS of the features' relief at 2 to 7 mm over the average face's."""
    average, margin = average_face().window(40), (maps.shape[1] - 40) // 2
    scaled, density, _ = maps[:, margin : margin + 40, margin : margin + 40]
    offset = 16 * np.arctanh(np.clip(scaled / 4, -0.99, 0.99))
    seen = ((density > 0.1) & (offset < 11)).astype(np.float32)
    fine, broad = (blur(seen, sigma) + np.float32(1e-6) for sigma in (0.8, 2.5))

    def energy(height: Array) -> float:
        relief = blur(height * seen, 0.8) / fine - blur(height * seen, 2.5) / broad
        return np.square(relief * seen)[_FEATURES].sum() + 1e-9

    return float(np.sqrt(energy(average + offset) / energy(average)))
