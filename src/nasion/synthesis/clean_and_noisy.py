"""The flow paper's pre-training set: laser scans, each once as it is and once with noise."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nasion.errors import NasionError
from nasion.faces import Face
from nasion.scans import Scan
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.synthesis.population import Population
from nasion.synthesis.sensor import SENSOR_KINDS


def with_depth_noise(
    scan: Scan, variance_mm2: float, rng: np.random.Generator, face: Face | None = None
) -> Scan:
    """The scan with independent Gaussian noise on each point's depth.

    Depth is the camera's z in a depth frame, and otherwise the direction in which `face` looks.
    Without a `face`, the scan is taken to be aligned, in millimetres.
    """
    face, values = face or Face(scan.values), scan.values.copy()
    noise_mm = rng.normal(0, variance_mm2**0.5, scan.point_count)
    if scan.camera:
        values[values > 0] += noise_mm
        np.maximum(values, 0, out=values)
    else:
        values += np.outer(noise_mm / face.unit_mm, face.rotation[:, 2])
    return replace(scan, values=values, unit_mm=face.unit_mm)


@dataclass(frozen=True)
class CleanAndNoisy:
    """Unrelated people before a laser scanner, standing in for FRGC v2 and Bosphorus.

    Attributes:
        people: In each group.
        scans: Of each person, half of them noisy copies of the others.
        variance_mm2: Of the noise.
    """

    people: int = 30
    scans: int = 10
    variance_mm2: float = 16.0

    def __post_init__(self) -> None:
        if self.people < 1 or self.scans < 2 or self.scans % 2 or self.variance_mm2 < 0:
            raise NasionError(
                "The population needs people, an even number of scans and no negative variance."
            )

    def faces(
        self, model: MorphableModel, people_rng: np.random.Generator, rng: np.random.Generator
    ) -> Iterator[Face]:
        """One visit's faces, each clean one followed by its noisy copy."""
        clean = Population(
            self.people,
            self.scans // 2,
            group_spread=0.0,
            person_spread=(1.0, 1.0),
            sensors=tuple(float(kind == "laser") for kind in SENSOR_KINDS),
            coarse_mesh=0.0,
        )
        for face in clean.faces(model, people_rng, rng):
            yield face
            yield Face(with_depth_noise(Scan(face.points_mm), self.variance_mm2, rng).points)
