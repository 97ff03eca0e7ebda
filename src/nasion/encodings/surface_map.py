"""The default model's input: the registered surface as three maps."""

from dataclasses import dataclass

import numpy as np

from nasion.arrays import Array
from nasion.faces.face import Face
from nasion.faces.surface import channels, surface_map


@dataclass(frozen=True)
class SurfaceEncoding:
    """The registered surface: its offset from the average face, its density and its roughness."""

    size: int = 64

    def encode(self, face: Face, rng: np.random.Generator | None = None) -> dict[str, Array]:
        """`surface`, (3, size, size) float32."""
        surface = surface_map(face, self.size)
        return {"surface": channels(surface.density, surface.offset_mm, surface.roughness_mm)}
