"""The generator of Sur3dNet-Face, equation 9: a model's face, with noise, turned at random."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nasion.errors import NasionError
from nasion.faces.face import Face, crop_face
from nasion.geometry.rotations import head_rotation
from nasion.synthesis.face_models.expressions import random_expression
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.synthesis.props import Mesh
from nasion.synthesis.scenes import FACING_CAMERA, shoot
from nasion.synthesis.sensor import Sensor


@dataclass(frozen=True)
class Gpmm:
    """Unrelated people as s = f(mean + Σ α·shape + Σ β·expression + δ).

    The paper takes the Basel model's vertices as the points. Other models have few vertices and
    hidden parts, so the points here are what an exact sensor would see. It gives no deviations.

    Attributes:
        people: In each group.
        scans: Of each person at a visit.
        shape_spread: σ_α.
        expression_spread: σ_β of principal components. Blendshapes make familiar expressions.
        noise_mm: σ_δ.
        rotation_deg: The standard deviation of f about each axis. The face is left so turned.
        spacing_mm: The distance between points.
    """

    people: int = 16
    scans: int = 2
    shape_spread: float = 1.0
    expression_spread: float = 1.0
    noise_mm: float = 0.3
    rotation_deg: float = 8.0
    spacing_mm: float = 0.9

    def __post_init__(self) -> None:
        spreads = self.shape_spread, self.expression_spread, self.noise_mm, self.rotation_deg
        if min(self.people, self.scans) < 1 or min(spreads) < 0 or self.spacing_mm < 0.2:
            raise NasionError(
                "A population needs a person and a scan, no negative spread, and a spacing_mm of "
                "0.2 or more."
            )

    def faces(
        self, model: MorphableModel, people_rng: np.random.Generator, rng: np.random.Generator
    ) -> Iterator[Face]:
        """One visit's faces, person after person; `people_rng` alone decides who they are."""
        alphas = people_rng.normal(0, self.shape_spread, (self.people, len(model.shape_mm)))
        sensor, tip = Sensor(pixel_mm=self.spacing_mm), model.nose_tip
        for head_mm in model.mean_mm + model.shape(alphas):
            for _ in range(self.scans):
                beta = random_expression(model, rng, self.expression_spread)
                vertices = head_mm + model.expression(beta)
                turn = head_rotation(*rng.normal(0, self.rotation_deg, 3))
                head = Mesh(vertices - vertices[tip], model.triangles)
                shot = shoot(head, turn, sensor, rng, distance_mm=1000.0)
                points = crop_face(shot.scan().points, FACING_CAMERA, shot.nose_tip_mm)
                delta = self.noise_mm * rng.standard_normal(points.shape, np.float32)
                yield Face(points + delta)
