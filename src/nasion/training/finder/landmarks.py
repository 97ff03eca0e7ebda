"""Learn the landmark model from generated ICT-FaceKit heads, seen through simulated sensors.

python -m nasion.training.finder.landmarks ICT_FOLDER KINECT_SIX_FOLDER landmarks.npz
"""

import csv
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nasion.arrays import Array, unit
from nasion.faces import find_face
from nasion.faces.average import STEP_MM, average_face
from nasion.faces.detection.denoising import cleaned
from nasion.faces.face import Face, crop_face
from nasion.faces.landmarks import (
    NAMES,
    SIZE,
    STEPS,
    Completed,
    LandmarkModel,
    Surface,
    face_region,
    find_landmarks,
    pooled,
)
from nasion.geometry.fields import blur
from nasion.geometry.rotations import rotvec_to_matrix
from nasion.scans import Camera, read_scan
from nasion.synthesis.face_models.loading import load_face_model
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.synthesis.population import Population
from nasion.synthesis.scenes import Shot, shoot
from nasion.synthesis.sensor import SENSOR_KINDS, random_sensor

# On ICT-FaceKit's mean head, from its nose tip. Nasion, pogonion and alare are vertices chosen by
# their definitions; the rest are among its own 68 landmarks.
_MIDLINE_MM = [(0, 39.9, -24.3), (0, 0, 0), (0, -16.1, -15.0), (0, -68.8, -20.3)]
_LEFT_MM = [
    (44.6, 30.3, -44.7),  # Exocanthion,
    (18.4, 28.5, -38.7),  # endocanthion,
    (18.5, -7.0, -20.3),  # alare,
    (25.3, -39.3, -28.8),  # cheilion.
    (37.9, 58.5, -32.4),  # The brow and the jaw only guide the mesh,
    (57.2, -48.9, -69.4),
]
_LIPS_MM = [(0, -28.9, -12.3), (0, -47.8, -15.2)]  # as do the lips.
_ON_MEAN_MM = np.array(
    [*_MIDLINE_MM, *((s * x, y, z) for x, y, z in _LEFT_MM for s in (1, -1)), *_LIPS_MM]
)
_MIRROR_ROWS = np.linalg.norm(_ON_MEAN_MM * (-1, 1, 1) - _ON_MEAN_MM[:, None], axis=2).argmin(1)
_POPULATION = Population(
    people=8, scans=2, group_spread=0.6, person_spread=(0.7, 1.0), proportions=(0.9, 0.5)
)
# kinect-six's labels. `a` is on the picture's left, which is the right of the face that it shows.
LABELLED = {
    "nose_tip": "pronasale",
    "outer_eye_b": "left_exocanthion",
    "outer_eye_a": "right_exocanthion",
    "inner_eye_b": "left_endocanthion",
    "inner_eye_a": "right_endocanthion",
    "mouth_corner_b": "left_cheilion",
    "mouth_corner_a": "right_cheilion",
}
LABELLED_ROWS = [NAMES.index(name) for name in LABELLED.values()]
_KINECT = Camera(365.0, 365.0)
_OPPOSITE = [0, 2, 1, 4, 3, 6, 5]
_SENSOR_ODDS = (0.4, 0.12, 0.43, 0.05)
_MODES, _RIDGE = 64, 0.1


def marked_shots(
    model: MorphableModel, groups: int, rng: np.random.Generator, kind: str | None = None
) -> Iterator[tuple[Shot, Array]]:
    """Two frames of each generated person, one plain, with the (L, 3) true landmarks in each."""
    rows = np.linalg.norm(model.mean_mm - _ON_MEAN_MM[:, None], axis=2).argmin(axis=1)
    for _ in range(groups):
        for head_mm in _POPULATION.heads(model, rng):
            for subject, pose in _POPULATION.poses(model, head_mm, rng):
                sensor = random_sensor(kind or rng.choice(SENSOR_KINDS, p=_SENSOR_ODDS), rng)
                shot = shoot(subject, pose, sensor, rng, distance_mm=rng.uniform(450, 1000))
                marks_mm = subject.vertices_mm[rows] + _ON_MEAN_MM - model.mean_mm[rows]
                yield shot, _as_measured(marks_mm, shot)


def _as_measured(marks_mm: Array, shot: Shot) -> Array:
    """Where the frame shows points of the head, after its shear and its bias in depth."""
    distance_mm, camera = shot.nose_tip_mm[2], shot.camera
    points = marks_mm @ shot.rotation.T + (0, 0, distance_mm)
    points[:, :2] += points[:, 2:] * shot.nose_tip_mm[:2] / distance_mm
    if shot.sensor.flattening:
        pixels = points[:, 1::-1] / points[:, 2:] * camera.fx + (camera.cy, camera.cx)
        row, column = np.clip(pixels.round(), 0, np.array(shot.depth_mm.shape) - 1).astype(int).T
        bias_mm = shot.depth_mm[row, column] - points[:, 2]
        if (visible := np.abs(bias_mm) < 12).any():
            points *= (
                1 + np.where(visible, bias_mm, bias_mm[visible].mean())[:, None] / points[:, 2:]
            )
    return points


def example(shot: Shot, marks_mm: Array, rng: np.random.Generator) -> tuple[Surface, Array]:
    """The face's surface, cut out with `find_face`'s usual error, and its landmarks' places."""
    rotation = shot.rotation @ rotvec_to_matrix(*rng.normal(0, 0.04, 3))
    tip_mm = marks_mm[1] + rng.normal(0, 2.0, 3)
    points = crop_face(cleaned(shot.scan().points, shot.camera), rotation, tip_mm)
    surface = Surface.of(Face(points))
    return surface, surface.places((marks_mm - tip_mm) @ rotation)


def learn_landmarks(examples: Iterable[tuple[Surface, Array]]) -> LandmarkModel:
    """Learn the modes of the surface, and then each step from where the last one ended."""
    both = (each for pair in examples for each in (pair, _mirrored(*pair)))
    surfaces, places = zip(*both, strict=True)
    truth = np.array(places)
    start, empty = truth.mean(axis=0), np.zeros(0)
    model = LandmarkModel(*_modes(surfaces), start, empty, empty, np.zeros((len(NAMES), 3)))
    completed: list[Completed] = [model.complete(surface) for surface in surfaces]
    now, steps, centres = np.broadcast_to(model.start, truth.shape), [], []
    for step in range(STEPS):
        rows = zip(completed, now, strict=True)
        features = np.array(
            [c.features(at - model.start, model.start, step) for c, at in rows], "f4"
        )
        moves = (truth - now).reshape(len(now), -1).astype(np.float32)
        # A failed registration must not pull the weights, so far misses count less.
        trust = 1 / np.sqrt(1 + np.mean(moves**2, axis=1, keepdims=True) / 4)
        centre = features.mean(axis=0)
        weighted = (features - centre) * trust
        gram = (weighted.T @ weighted).astype(float) + _RIDGE * np.sum(trust**2) * np.eye(
            len(centre)
        )
        weights = np.linalg.solve(gram, weighted.T @ (moves * trust))
        now = now + ((features - centre) @ weights).reshape(now.shape)
        steps.append(weights)
        centres.append(centre)
    return replace(model, steps=np.array(steps), centres=np.array(centres))


def labelled_frames(folder: Path) -> Iterator[tuple[str, Face, Array]]:
    """Each frame of kinect-six: its person, its face, and the unit rays through its labels."""
    with (folder / "landmarks.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        scan = read_scan(folder / row["path"], _KINECT)
        camera = _KINECT.for_frame(*scan.values.shape)
        pixels = np.array([[float(row[f"{name}_{axis}"]) for axis in "uv"] for name in LABELLED])
        rays = np.c_[(pixels - (camera.cx, camera.cy)) / camera.fx, np.ones(len(pixels))]
        yield Path(row["path"]).parent.name, find_face(scan), unit(rays)


def with_shift(model: LandmarkModel, frames: Sequence[tuple[Face, Array]]) -> LandmarkModel:
    """The model with the mirror-symmetric mean offset of real labels."""
    model, moves = replace(model, shift_mm=np.zeros((len(NAMES), 3))), []
    for face, rays in frames:
        found = find_landmarks(face, model).points_mm[LABELLED_ROWS]
        points = found @ face.rotation.T + face.nose_tip_mm
        moves.append((rays * np.sum(points * rays, axis=1, keepdims=True) - points) @ face.rotation)
    mean = np.mean(moves, axis=0)
    model.shift_mm[LABELLED_ROWS] = (mean + mean[_OPPOSITE] * (-1, 1, 1)) / 2
    return model


def _mirrored(surface: Surface, places: Array) -> tuple[Surface, Array]:
    reference = average_face().window(SIZE)
    offset = (reference + surface.offset_mm)[:, ::-1] - reference
    flipped = Surface(
        offset,
        surface.weight[:, ::-1].copy(),
        surface.roughness_mm[:, ::-1],
        np.eye(3),
        np.zeros(3),
    )
    return flipped, places[_MIRROR_ROWS] * (-1, 1, 1) + ((SIZE - 1) * STEP_MM, 0, 0)


def _modes(surfaces: Iterable[Surface]) -> tuple[Array, Array, Array]:
    """The mean, principal components and precision of the plainly seen faces.

    Unseen and occluded cells are imputed from the components, which are then found again.
    """
    offsets, weights = np.array([pooled(surface) for surface in surfaces]).transpose(1, 0, 2, 3)
    region = blur(face_region().astype(np.float32), 2.0)[::2, ::2].ravel() ** 2
    offsets, seen = offsets.reshape(len(offsets), -1), weights.reshape(len(offsets), -1) > 0.6
    plain = (seen & (offsets < 13)) @ (region > 0.5).astype(np.float32) > 0.94 * np.sum(
        region > 0.5
    )
    offsets, seen = np.clip(offsets[plain], -25, 15), seen[plain]
    fitted, known = np.zeros_like(offsets), seen
    for count in (12, 32, _MODES):
        filled = np.where(known, offsets, fitted)
        mean = filled.mean(axis=0)
        scaled = (filled - mean) * np.sqrt(region)
        mixes = scaled @ np.linalg.eigh(scaled.T @ scaled)[1][:, : -count - 1 : -1]
        mixes /= mixes.std(axis=0)
        modes = mixes.T @ (filled - mean) / len(mixes)
        fitted = mean + mixes @ modes
        known = seen & (offsets - fitted < 4)
    # Neighbouring cells share their errors, so each counts as a third of a measurement.
    precision = region / (3 * (0.3 + np.mean((filled - fitted) ** 2, axis=0)))
    shape = SIZE // 2, SIZE // 2
    return mean.reshape(shape), modes.reshape(-1, *shape), precision.reshape(shape)


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    shots = marked_shots(load_face_model(Path(sys.argv[1])), 800, generator)
    learned = learn_landmarks(example(*marked, generator) for marked in shots)
    real = [frame[1:] for frame in labelled_frames(Path(sys.argv[2]))]
    with_shift(learned, real).save(Path(sys.argv[3]))
