"""Encodings: what a network is given of a face. Training and recognition share this code."""

from typing import Protocol

import numpy as np

from nasion.arrays import Array
from nasion.encodings.normal_map import NormalMap, SurfaceNormals
from nasion.encodings.point_hierarchy import PointHierarchy
from nasion.encodings.surface_map import SurfaceEncoding
from nasion.faces import Face


class Encoding(Protocol):
    """A frozen dataclass of settings that turns a face into a network's named inputs."""

    def encode(self, face: Face, rng: np.random.Generator | None = None) -> dict[str, Array]:
        """Arrays whose shapes depend on the settings alone; `rng` is given only in training."""


ENCODINGS: dict[str, type[Encoding]] = {
    "surface": SurfaceEncoding,
    "point-hierarchy": PointHierarchy,
    "normal-map": NormalMap,
    "surface-normals": SurfaceNormals,
}
