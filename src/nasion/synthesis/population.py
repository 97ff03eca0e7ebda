"""Groups of people who are hard to tell apart, and their scans."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.faces.detection.denoising import cleaned
from nasion.faces.face import Face, crop_face
from nasion.geometry.fields import random_field
from nasion.geometry.meshes import grid_triangles, sample_surface, triangle_areas
from nasion.geometry.rotations import head_rotation, rotvec_to_matrix
from nasion.synthesis.face_models.expressions import random_expression
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.synthesis.face_models.proportions import proportion_modes
from nasion.synthesis.faults import Faults, gross_fault
from nasion.synthesis.props import Mesh, cloth_mask, join, spectacles
from nasion.synthesis.scenes import Shot, dress, random_pose, shoot
from nasion.synthesis.sensor import SENSOR_KINDS, random_sensor

_SKIN_AXES = np.array([1.3, 2.0, 1.0], np.float32)  # Skin slides more than it swells.


class People(Protocol):
    """A frozen dataclass that says how a group of people and their scans are drawn."""

    @property
    def people(self) -> int:
        """How many are in a group."""

    @property
    def scans(self) -> int:
        """How many scans each gives at a visit."""

    def faces(
        self, model: MorphableModel, people_rng: np.random.Generator, rng: np.random.Generator
    ) -> Iterator[Face]:
        """One visit's faces, person after person; `people_rng` alone decides who they are."""


@dataclass(frozen=True)
class Population:
    """How people and their scans are drawn.

    A group shares one offset from the mean face and, mostly, one sensor, as the people at one
    site do. Its members can be told apart only by what is their own.

    Attributes:
        people: In each group.
        scans: Of each person. The first is like an enrolment: near neutral, frontal and clear.
        group_spread: The size of a group's offset, in standard deviations of the model.
        person_spread: The range of the size of its members' own offsets.
        proportions: The size of `proportion_modes` in a group's offset, and in its members'.
        sensors: The odds of each of `SENSOR_KINDS`.
        other_sensor: The chance that a scan comes from another sensor than the group's.
        yaw_deg: The largest turn of the head.
        occlusion: The chance of glasses, a hand, a mask or a held object.
        coarse_mesh: The chance that a scan is reduced to triangles of 5 to 12 mm.
        skin_mm: Standard deviation of the soft tissue's movement between scans.
        extra_bounce_mm: The most that a time-of-flight frame adds to its sensor's `bounce_mm`.
            Clothes and posture change that multipath, so each frame draws its own.
        empty_lenses: The chance of glasses whose lenses give no reading.
        masks: The chance of a mask over the nose.
        faults: Of calibration and processing.
    """

    people: int = 32
    scans: int = 4
    group_spread: float = 1.0
    person_spread: tuple[float, ...] = (0.5, 1.0)
    proportions: tuple[float, ...] = (0.0, 0.0)
    sensors: tuple[float, ...] = (0.55, 0.17, 0.08, 0.2)
    other_sensor: float = 0.2
    yaw_deg: float = 60.0
    occlusion: float = 0.35
    coarse_mesh: float = 0.03
    skin_mm: float = 0.3
    extra_bounce_mm: float = 0.0
    empty_lenses: float = 0.0
    masks: float = 0.0
    faults: Faults = field(default_factory=Faults)

    def __post_init__(self) -> None:
        if min(self.people, self.scans) < 1:
            raise NasionError("A population needs at least one person and one scan.")
        if len(self.person_spread) != 2 or len(self.proportions) != 2 or min(self.proportions) < 0:
            raise NasionError("person_spread and proportions need two numbers each, from 0 up.")
        if len(self.sensors) != len(SENSOR_KINDS):
            raise NasionError(f"sensors needs one number for each of {SENSOR_KINDS}.")
        if min(self.sensors) < 0 or not sum(self.sensors):
            raise NasionError("The sensors' odds must not be negative, or all zero.")

    def heads(self, model: MorphableModel, rng: np.random.Generator) -> Array:
        """Draw the (people, V, 3) neutral heads of one group."""
        centre = model.mean_mm + np.float32(self.group_spread) * model.random_offsets(rng, 1)
        spread = np.float32(rng.uniform(self.person_spread[0], self.person_spread[1]))
        heads_mm = centre + spread * model.random_offsets(rng, self.people)
        if any(self.proportions):
            modes, (shared, own) = proportion_modes(model), self.proportions
            sizes = rng.normal(0, shared * self.group_spread, len(modes))
            sizes = rng.normal(sizes, own * spread, (self.people, len(modes)))
            heads_mm += np.tensordot(sizes.astype(np.float32), modes, 1)
        return heads_mm

    def poses(
        self, model: MorphableModel, head_mm: Array, rng: np.random.Generator
    ) -> Iterator[tuple[Mesh, Array]]:
        """Draw one person's dressed head, nose tip at zero, and its rotation, for each scan."""
        betas = np.array([random_expression(model, rng) for _ in range(self.scans)])
        betas[0] *= 0.15
        tip = model.nose_tip
        # Three fields, mixed anew along each axis for each scan. The mouth and jaw move most.
        loose = np.clip(1 - head_mm[:, 1:2] / 30, 1, 2.5) * np.float32(self.skin_mm / 3**0.5)
        skin = loose * random_field(head_mm, 40.0, rng)
        for scan, vertices in enumerate(head_mm + model.expression(betas)):
            vertices += skin @ (
                rng.standard_normal((3, 3), np.float32) * _SKIN_AXES * rng.lognormal(0, 0.4)
            )
            enrolment = head_rotation(*rng.normal(0, 6, 3))
            pose = random_pose(rng, yaw_deg=self.yaw_deg) if scan else enrolment
            head = Mesh(_dragged(vertices - vertices[tip], pose, rng), model.triangles)
            if self.masks and rng.random() < self.masks:
                head = join([head, cloth_mask(head, rng)])
            yield dress(head, rng, occlusion=self.occlusion if scan else 0.0), pose

    def shots(
        self, model: MorphableModel, people_rng: np.random.Generator, rng: np.random.Generator
    ) -> Iterator[Shot]:
        """Draw one group's frames, person after person; `people_rng` alone decides who they are."""
        heads_mm = self.heads(model, people_rng)
        odds = np.array(self.sensors) / sum(self.sensors)
        kind = rng.choice(SENSOR_KINDS, p=odds)
        usual = random_sensor(kind, rng)
        shared = gross_fault(rng) if rng.random() < self.faults.spoiled_group else {}
        for head_mm in heads_mm:
            for subject, pose in self.poses(model, head_mm, rng):
                sensor = usual
                if kind == "noisy-laser":  # As in the papers' tests across qualities.
                    sensor = replace(usual, noise_mm=max(rng.uniform(-3, 9), 0))
                if rng.random() < self.other_sensor:
                    sensor = random_sensor(rng.choice(SENSOR_KINDS, p=odds), rng)
                if self.extra_bounce_mm and sensor.bounce_mm:
                    extra_mm = self.extra_bounce_mm * rng.random()
                    sensor = replace(sensor, bounce_mm=sensor.bounce_mm + extra_mm)
                sensor = self.faults.of_scan(replace(sensor, **shared), rng)  # type: ignore[arg-type]
                lenses = None
                if rng.random() < self.empty_lenses:
                    frame, lenses = spectacles(rng)
                    subject = join([subject, frame])
                distance_mm = rng.uniform(350, 1100)
                yield shoot(subject, pose, sensor, rng, distance_mm=distance_mm, lenses=lenses)

    def faces(
        self, model: MorphableModel, people_rng: np.random.Generator, rng: np.random.Generator
    ) -> Iterator[Face]:
        """Draw one group's faces, cut out at their true pose with `find_face`'s usual error."""
        for shot in self.shots(model, people_rng, rng):
            coarse = shot.sensor.noise_mm < 1 and rng.random() < self.coarse_mesh
            points = _coarsened(shot, rng) if coarse else cleaned(shot.scan().points, shot.camera)
            rotation = shot.rotation @ rotvec_to_matrix(*rng.normal(0, 0.04, 3))
            tip_mm = shot.nose_tip_mm + rng.normal(0, 2.0, 3)
            yield Face(crop_face(points, rotation, tip_mm), tip_mm, rotation)


def _dragged(head_mm: Array, pose: Array, rng: np.random.Generator) -> Array:
    """The head as it turns: the neck holds back the lower face, and the brows follow the gaze."""
    x, y, z = head_mm.T
    aside, up, _ = pose[:, 2].astype(np.float32)
    lower = np.square(np.clip((20 - y) / 80, 0, 1.3))
    brows = np.exp(-np.square((y - 50) / 22) - np.square(x / 65))
    x -= lower * np.float32(aside * rng.uniform(-1, 7))
    y -= lower * np.float32(up * rng.uniform(-1, 6)) + brows * np.float32(up * rng.uniform(0, 6))
    z += lower * np.float32(up * rng.uniform(-2, 5))
    return head_mm


def _coarsened(shot: Shot, rng: np.random.Generator) -> Array:
    """Points on a coarse mesh through some of the frame's pixels."""
    seen = shot.depth_mm > 0
    grid = np.zeros((*seen.shape, 3), np.float32)
    grid[seen] = shot.scan().points
    stride = round(rng.uniform(5, 12) / shot.sensor.pixel_mm)
    vertices = grid[::stride, ::stride].reshape(-1, 3)
    triangles = grid_triangles(seen[::stride, ::stride])
    return sample_surface(vertices, triangles, triangle_areas(vertices, triangles) / 1.5**2)
