"""Encodings: what a network is given of a face. Training and recognition share this code."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nasion.arrays import Array
from nasion.faces.face import Face
from nasion.faces.hierarchy import PointHierarchy
from nasion.faces.normal_map import NormalMap, SurfaceNormals
from nasion.faces.surface import surface_map


class Encoding(Protocol):
    """A frozen dataclass of settings that turns a face into a network's named inputs."""

    def encode(self, face: Face, rng: np.random.Generator | None = None) -> dict[str, Array]:
        """Arrays whose shapes depend on the settings alone; `rng` is given only in training."""


@dataclass(frozen=True)
class SurfaceEncoding:
    """The registered surface: its offset from the average face, its density and its roughness."""

    size: int = 64

    def encode(self, face: Face, rng: np.random.Generator | None = None) -> dict[str, Array]:
        """`surface`, (3, size, size) float32."""
        surface = surface_map(face, self.size)
        return {"surface": channels(surface.density, surface.offset_mm, surface.roughness_mm)}


def channels(density: Array, offset_mm: Array, roughness_mm: Array) -> Array:
    """Scale a splatted map to numbers near 1 that fade to zero where nothing was seen."""
    seen = np.minimum(density * 10, 1)
    return np.stack(
        [seen * 4 * np.tanh(offset_mm / 16), density / (density + 1), seen * np.log1p(roughness_mm)]
    )


ENCODINGS: dict[str, type[Encoding]] = {
    "surface": SurfaceEncoding,
    "point-hierarchy": PointHierarchy,
    "normal-map": NormalMap,
    "surface-normals": SurfaceNormals,
}
