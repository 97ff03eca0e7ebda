"""The point hierarchy of Sur3dNet-Face (Yu, Da and Zhang): normals, samples and their balls."""

from dataclasses import dataclass

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError, NoFaceError
from nasion.faces.average import STEP_MM, average_face
from nasion.faces.face import Face
from nasion.faces.surface import MAP_SIZE, SEEN, surface_map
from nasion.geometry.neighbours import ball_query
from nasion.geometry.radial import CENTRE_Y_MM, CENTRE_Z_MM, unproject
from nasion.geometry.sampling import farthest_points, scrambled
from nasion.geometry.voxels import local_planes

_INSIDE_HEAD_MM = np.array([0, CENTRE_Y_MM, CENTRE_Z_MM], np.float32)
_LEAST_EIGENVALUE_MM2 = 1e-4  # Keeps a flat patch's weight finite.
_MOST_CENTRES = 32_767  # Balls hold int16 rows.


def pca_normals(points_mm: Array, radius_mm: float) -> tuple[Array, Array]:
    """Section III-B: (N, 3) outward unit normals, and each neighbourhood's least eigenvalue."""
    normals, shapes = local_planes(points_mm, np.ones(len(points_mm), np.float32), radius_mm)
    outward = np.einsum("ij,ij->i", normals, points_mm - _INSIDE_HEAD_MM)
    return normals * np.copysign(1, outward)[:, None], shapes[:, 2] ** 2


def sampling_weights(points_mm: Array, eigenvalues: Array, reach_mm: float, power: float) -> Array:
    """Equation 4: λ is e^p within R of the nose tip, and zero beyond."""
    return np.maximum(eigenvalues, _LEAST_EIGENVALUE_MM2) ** power * _within(points_mm, reach_mm)


def _within(points_mm: Array, radius_mm: float) -> Array:
    return np.einsum("ij,ij->i", points_mm, points_mm) <= radius_mm**2


@dataclass(frozen=True)
class PointHierarchy:
    """Centres from dithering farthest point sampling, and their neighbours, stage by stage.

    The defaults are the paper's. A face may have any number of points, in any order.

    Attributes:
        centres: N_B of each stage in Table I.
        radii_mm: r of each stage.
        neighbours: k of each stage.
        reach_mm: R in use.
        reach_dither_mm: How far R strays either way in training.
        power_dither: How far p strays from zero either way in training.
        training_points: N_0. A face with more is thinned at random, in training only.
        normal_radius_mm: The neighbourhood that gives a normal.
        resampled: Not in the paper. Register the face to the average, replace its points by means
            5.5 mm apart, and give each its offset from the average, its density and its roughness.
    """

    centres: tuple[int, ...] = (4096, 1024, 256, 64)
    radii_mm: tuple[float, ...] = (4.0, 8.0, 16.0, 32.0)
    neighbours: tuple[int, ...] = (24, 32, 48, 64)
    reach_mm: float = 65.0
    reach_dither_mm: float = 15.0
    power_dither: float = 0.2
    training_points: int = 24_576
    normal_radius_mm: float = 4.0
    resampled: bool = False

    def __post_init__(self) -> None:
        counts = (*self.centres, *self.neighbours, self.training_points)
        lengths = (*self.radii_mm, self.normal_radius_mm, self.reach_mm - self.reach_dither_mm)
        if not len(self.centres) == len(self.radii_mm) == len(self.neighbours) > 0:
            raise NasionError("centres, radii_mm and neighbours need one number for each stage.")
        if not all(type(count) is int and count > 0 for count in counts):
            raise NasionError("centres, neighbours and training_points must be whole and positive.")
        if not all(type(length) in (int, float) and 0 < length < 1e4 for length in lengths):
            raise NasionError("Radii, and reach_mm less its dither, must be positive millimetres.")
        if max(*self.centres, *self.neighbours) > _MOST_CENTRES:
            raise NasionError(f"centres and neighbours must not pass {_MOST_CENTRES:,}.")
        if list(self.centres) != sorted(self.centres, reverse=True):
            raise NasionError("No stage may have more centres than the one before.")

    def dither(self, rng: np.random.Generator | None) -> tuple[float, float]:
        """R and p. They follow from the generator's seed, so the faces of a batch share them."""
        if rng is None:
            return self.reach_mm, 0.0
        seed = rng.bit_generator.seed_seq.generate_state(4)
        reach, power = np.random.default_rng(seed).uniform(-1, 1, 2).tolist()
        return self.reach_mm + reach * self.reach_dither_mm, power * self.power_dither

    def weighted_cloud(self, face: Face, rng: np.random.Generator | None) -> tuple[Array, Array]:
        """(N, 6 or 9) each point's place, normal and any features; and its (N,) sampling weight."""
        reach_mm, power = self.dither(rng)
        points = face.points_mm.take(scrambled(face.points_mm), axis=0)
        if rng is not None and len(points) > self.training_points:
            points = points[rng.choice(len(points), self.training_points, replace=False)]
        cloud = _resample(Face(points)) if self.resampled else points
        needed_mm = reach_mm + self.radii_mm[0] + self.normal_radius_mm
        cloud = cloud.compress(_within(cloud[:, :3], needed_mm), axis=0)
        points = np.ascontiguousarray(cloud[:, :3])
        normals, eigenvalues = pca_normals(points, self.normal_radius_mm)
        weights = sampling_weights(points, eigenvalues, reach_mm, power)
        if not weights.any():
            raise NoFaceError(f"The scan has no points within {reach_mm:.0f} mm of the nose tip.")
        return np.hstack([points, normals, cloud[:, 3:]]), weights

    def encode(self, face: Face, rng: np.random.Generator | None = None) -> dict[str, Array]:
        """The first stage's neighbourhoods, and the rows that the later stages gather.

        Returns:
            `patches`, (N_B, k, 6 or 9): each neighbour's offset from its centre in mm, its normal
            and any features. `centres`, (N_B, 6): place and normal; a later stage's centres are
            the first of these. `balls_2` and so on, (N_B, k) int16: rows of `centres`.
        """
        cloud, weights = self.weighted_cloud(face, rng)
        points = np.ascontiguousarray(cloud[:, :3])
        sample = farthest_points(points, weights, self.centres[0])
        centres = points[sample]
        patches = cloud.take(ball_query(points, centres, self.radii_mm[0], self.neighbours[0]), 0)
        for axis in range(3):
            patches[..., axis] -= centres[:, axis, None]
        inputs = {"patches": patches, "centres": cloud[sample, :6]}
        distinct = centres[: np.count_nonzero(weights)]
        for stage in range(1, len(self.centres)):
            before, now = distinct[: self.centres[stage - 1]], centres[: self.centres[stage]]
            balls = ball_query(before, now, self.radii_mm[stage], self.neighbours[stage])
            inputs[f"balls_{stage + 1}"] = balls.astype(np.int16)
        return inputs


def _resample(face: Face) -> Array:
    """(N, 6) place and features of each seen block of 2 x 2 cells of the surface map, scrambled."""
    surface = surface_map(face)
    places = unproject(average_face().window(MAP_SIZE) + surface.offset_mm, STEP_MM)
    features = 16 * np.tanh(surface.offset_mm / 16), np.log1p(surface.roughness_mm)
    sums = np.dstack([places, *features, np.ones_like(surface.density)])
    sums *= surface.density[..., None]
    sums = sums[::2] + sums[1::2]
    sums = (sums[:, ::2] + sums[:, 1::2]).reshape(-1, 6)
    sums = sums[sums[:, 5] >= 4 * SEEN]
    density = sums[:, 5:]
    cloud = np.hstack([sums[:, :5] / density, density / (density + 4)])
    return cloud[scrambled(np.ascontiguousarray(cloud[:, :3]))]
