"""Anthropometric landmarks and a mesh of fixed topology, from a model fitted to the face.

A linear model of the surface is fitted to the face's radial map, and completes what was unseen or
occluded. A cascade of linear steps then moves the landmarks, each step reading the surface around
them: supervised descent (Xiong and De la Torre, 2013). `training.finder.landmarks` learns both.

A "place" is a point on the radial map: its column, row and radius, all in millimetres.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates, zoom

from nasion.arrays import Array
from nasion.faces.average import DATA, STEP_MM, average_face
from nasion.faces.face import Face
from nasion.faces.surface import SEEN
from nasion.geometry.fields import blur
from nasion.geometry.meshes import grid_triangles
from nasion.geometry.radial import CENTRE_Y_MM, CENTRE_Z_MM, project, splat, unproject
from nasion.geometry.registration import to_frame

NAMES = (
    "nasion",
    "pronasale",
    "subnasale",
    "pogonion",
    *(
        f"{side}_{name}"
        for name in ("exocanthion", "endocanthion", "alare", "cheilion")
        for side in ("left", "right")
    ),
)
SIZE = 72  # Cells along the map's side: room for an open jaw.

_REGISTRATION_SCALES_MM = np.array([(14, 3.5), (10, 3), (7, 2), (3, 3), (2.5, 2.5), (2.5, 2.5)])
_FIT_SCALES_MM = (8.0, 5.0, 4.0)
_OCCLUDED_MM = 6.0  # What lies this far over the fitted surface is not skin.
_PATCH_STEPS_MM = (6.0, 4.5, 3.0, 3.0)  # Between the samples around a landmark, step by step.
STEPS = len(_PATCH_STEPS_MM)
_PATCH = np.stack(np.meshgrid(np.arange(-3, 4), np.arange(-3, 4)), axis=-1).reshape(-1, 2)


@dataclass(frozen=True, eq=False, repr=False)
class Surface:
    """A face on the radial map, and the motion that registered it.

    Attributes:
        offset_mm: (SIZE, SIZE) from the average face.
        weight: (SIZE, SIZE) from 0, where there is no reading, to 1.
        roughness_mm: (SIZE, SIZE) the spread of a cell's points.
    """

    offset_mm: Array
    weight: Array
    roughness_mm: Array
    rotation: Array
    origin_mm: Array

    @classmethod
    def of(cls, face: Face) -> "Surface":
        average = average_face()
        reference = average.window(SIZE)
        density, offset, _ = splat(face.points_mm, reference, STEP_MM, 0.8)
        cells = unproject(reference + offset, STEP_MM)[::2, ::2].reshape(-1, 3)
        areas = (2 * STEP_MM) ** 2 * _weight(density)[::2, ::2].ravel()
        pose = average.register(cells, areas, _REGISTRATION_SCALES_MM)
        points = to_frame(face.points_mm, *pose, np.inf)
        density, offset, roughness = splat(points, reference, STEP_MM, 0.4)
        return cls(offset, _weight(density), roughness, *pose)

    def places(self, points_mm: Array) -> Array:
        """The (N, 3) places of points in the face's frame."""
        registered = to_frame(points_mm, self.rotation, self.origin_mm, np.inf)
        return project(registered, STEP_MM, SIZE) * (STEP_MM, STEP_MM, 1)

    def points_mm(self, places: Array) -> Array:
        """The inverse of `places`."""
        centre = np.array([0, CENTRE_Y_MM, CENTRE_Z_MM])
        directions = unproject(np.ones((SIZE, SIZE), np.float32), STEP_MM) - centre
        rays = np.stack([_sample(directions[..., axis], places) for axis in range(3)], axis=1)
        rays *= places[:, 2:] / np.linalg.norm(rays, axis=1, keepdims=True)
        return (rays + centre) @ self.rotation.T + self.origin_mm


@dataclass(frozen=True, eq=False, repr=False)
class Completed:
    """A surface, with the fitted model where the skin was not seen.

    Attributes:
        radius_mm: (SIZE, SIZE) radial map.
        skin: (SIZE, SIZE) the share of each cell's radius that was measured.
        coefficients: Of the model's modes, in standard deviations.
        noisy: From 0 for a laser scan to 1 for a consumer depth camera.
    """

    radius_mm: Array
    skin: Array
    coefficients: Array
    noisy: float

    def features(self, moved: Array, start: Array, step: int) -> Array:
        """What a step reads. Clean and noisy scans use separate halves, and so separate weights."""
        places = (start + moved)[: len(NAMES)]
        around = places[:, None, :2] + _PATCH_STEPS_MM[step] * _PATCH
        relief = _sample(self.radius_mm, around) - places[:, 2:]
        middle = relief.mean(axis=1, keepdims=True)
        parts = np.clip(relief - middle, -20, 20), middle, moved, self.coefficients, np.ones(1)
        flat = np.concatenate([part.ravel() for part in parts])
        return np.r_[flat * (1 - self.noisy), flat * self.noisy]


@dataclass(frozen=True, eq=False, repr=False)
class LandmarkModel:
    """What is learned. Its maps have half the resolution of a `Surface`.

    Attributes:
        mean_mm: The mean offset from the average face.
        modes_mm: (K, SIZE / 2, SIZE / 2) one standard deviation of shape or expression each.
        precision: The inverse variance of what the modes leave; zero off the face.
        start: (L, 3) the mean places of `NAMES`, then of further points that guide the mesh.
        steps: (steps, features, 3 L) from `Completed.features`, less `centres`, to a move.
        centres: (steps, features).
        shift_mm: (12, 3) the mean offset from the cascade's result to the labels of real people
            in a consumer depth camera. It applies in proportion to `Completed.noisy`.
    """

    mean_mm: Array
    modes_mm: Array
    precision: Array
    start: Array
    steps: Array
    centres: Array
    shift_mm: Array

    def complete(self, surface: Surface) -> Completed:
        """Fit the modes by reweighted least squares, distrusting most what lies over the skin."""
        offset, weight = pooled(surface)
        target, modes = (offset - self.mean_mm).ravel(), self.modes_mm.reshape(-1, offset.size)
        trust, left = (weight * self.precision).ravel(), target
        for scale_mm in _FIT_SCALES_MM:
            robust = trust / (1 + (left / np.where(left > 0, scale_mm, 2.5 * scale_mm)) ** 2) ** 2
            weighted = modes * robust
            system = weighted @ modes.T + np.eye(len(modes), dtype=np.float32)
            coefficients = np.linalg.solve(system, weighted @ target).astype(np.float32)
            left = target - coefficients @ modes
        coarse = self.mean_mm + (coefficients @ modes).reshape(offset.shape)
        fitted = zoom(coarse, 2, order=1, mode="nearest", grid_mode=True)
        gap = surface.offset_mm - fitted
        over = blur(gap * surface.weight, 0.7) / (blur(surface.weight, 0.7) + 1e-6)
        skin = surface.weight * np.clip(2.5 - 2 * over / _OCCLUDED_MM, 0, 1)
        radius = average_face().window(SIZE) + fitted + skin * gap
        return Completed(radius, skin, coefficients, _noisiness(surface, gap, skin))

    def descend(self, completed: Completed) -> Array:
        """The (L, 3) places of the landmarks."""
        moved = np.zeros_like(self.start)
        for step, (weights, centre) in enumerate(zip(self.steps, self.centres, strict=True)):
            features = completed.features(moved, self.start, step)
            moved = moved + ((features - centre) @ weights).reshape(-1, 3)
        return self.start + moved

    def save(self, path: Path) -> None:
        halved = {"modes_mm": self.modes_mm.astype("f2"), "steps": self.steps.astype("f2")}
        np.savez_compressed(path, **vars(self) | halved)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False, repr=False)
class Landmarks:
    """The fitted model of one face. Points are in the face's frame, as `Face.points_mm` are.

    Attributes:
        points_mm: (12, 3) in the order of `NAMES`. One that was not seen is the model's estimate.
        seen: (12,) whether the scan shows skin there.
    """

    points_mm: Array
    seen: Array
    _surface: Surface
    _completed: Completed
    _places: Array

    def mesh(self) -> tuple[Array, Array, Array]:
        """Vertices, triangles, and whether each vertex was seen; the same topology for all faces.

        A grid over the mean face is warped so that its landmarks meet this face's, and is then
        laid on the surface.
        """
        from scipy.interpolate import RBFInterpolator

        valid = face_region()
        grid = np.argwhere(valid)[:, ::-1] * STEP_MM
        flat = RBFInterpolator(landmark_model().start[:, :2], self._places[:, :2])(grid)
        vertices = self._surface.points_mm(np.c_[flat, _sample(self._completed.radius_mm, flat)])
        triangles = (np.cumsum(valid) - 1)[grid_triangles(valid)]
        return vertices, triangles, _sample(self._completed.skin, flat) > 0.5


def find_landmarks(face: Face, model: LandmarkModel | None = None) -> Landmarks:
    """Fit the model, by default the shipped one, to a face."""
    model, surface = model or landmark_model(), Surface.of(face)
    completed = model.complete(surface)
    places = model.descend(completed)
    named = places[: len(NAMES)]
    skin = blur(completed.skin.astype(np.float32), 1.0)
    # The modes can follow an occluder part of the way; the landmark then lies under it.
    weight = _sample(surface.weight, named)
    radius = (average_face().window(SIZE) + surface.offset_mm) * surface.weight
    on_surface = np.abs(_sample(radius, named) - weight * named[:, 2]) < weight * _OCCLUDED_MM
    seen = (_sample(skin, named) > 0.3) & on_surface
    points_mm = surface.points_mm(named) + completed.noisy * model.shift_mm
    return Landmarks(points_mm, seen, surface, completed, places)


@cache
def landmark_model() -> LandmarkModel:
    with np.load(DATA / "landmarks.npz") as arrays:
        return LandmarkModel(**{name: arrays[name].astype(np.float32) for name in arrays})


@cache
def face_region() -> Array:
    """(SIZE, SIZE) whether a cell lies between the forehead, the chin and the cheeks."""
    across, down = np.meshgrid(*[(np.arange(SIZE) - (SIZE - 1) / 2) * STEP_MM] * 2)
    return np.hypot(across / 70, (down - 5) / 80) < 1


def pooled(surface: Surface) -> tuple[Array, Array]:
    """The offset and the weight at the model's resolution."""
    total, weight = (
        plane.reshape(SIZE // 2, 2, SIZE // 2, 2).mean(axis=(1, 3))
        for plane in (surface.offset_mm * surface.weight, surface.weight)
    )
    return total / (weight + 1e-6), weight


def _weight(density: Array) -> Array:
    return np.minimum(density / (3 * SEEN), 1)


def _noisiness(surface: Surface, gap_mm: Array, skin: Array) -> float:
    """From the texture of the smoothest part of the face, which only noise can make rough."""
    gap_mm, solid = gap_mm.astype(np.float32), face_region() & (skin > 0.9)
    texture = np.abs(gap_mm - blur(gap_mm, 1.0)) + 0.2 * surface.roughness_mm
    return (
        float(np.interp(np.quantile(texture[solid], 0.3), (0.2, 0.3), (0, 1))) if solid.any() else 1
    )


def _sample(plane: Array, places: Array) -> Array:
    cells = np.moveaxis(places[..., 1::-1], -1, 0) / STEP_MM
    return map_coordinates(plane, cells, order=1, mode="nearest")
