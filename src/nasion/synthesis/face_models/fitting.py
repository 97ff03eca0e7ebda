"""Fit a morphable model to a person's scans: equation 10 of Sur3dNet-Face."""

from dataclasses import dataclass, replace

import numpy as np

from nasion.arrays import Array
from nasion.errors import NoFaceError
from nasion.faces.average import SIZE, STEP_MM
from nasion.faces.face import Face
from nasion.geometry.neighbours import ball_query, nearest
from nasion.geometry.radial import outermost, project
from nasion.geometry.rotations import rotvec_to_matrix
from nasion.geometry.voxels import voxel_means
from nasion.synthesis.face_models.expressions import FULLEST
from nasion.synthesis.face_models.morphable import MorphableModel

# The scale of the robust loss in each step. Every start takes the rough ones; the best goes on.
_ROUGH_MM, _FINE_MM = (12.0, 9.0, 6.0), (5.0, 4.0, 3.0, 3.0, 3.0)
_REACH_MM = 15.0
_VOXEL_MM = 3.0
_DETAIL_MM = 7.0  # The radius over which what the shape leaves of a neutral scan is averaged.
_BLENDSHAPE_SPREAD = 0.3


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A model's face laid on a scan.

    Attributes:
        coefficients: α or β.
        vertices_mm: The face that they give, on `Fitter.triangles`.
        rotation: With `shift_mm`, takes a point p of the scan to the model: p @ rotation + shift.
        shift_mm: (3,).
    """

    coefficients: Array
    vertices_mm: Array
    rotation: Array
    shift_mm: Array

    def place(self, points_mm: Array) -> Array:
        """The scan's points in the model's frame."""
        return (points_mm @ self.rotation + self.shift_mm).astype(np.float32)


@dataclass(frozen=True, eq=False)
class _Basis:
    """(V, 3, K) offsets, each triangle's mean of them, and a normal prior cut off at bounds."""

    offsets_mm: Array
    of_triangles_mm: Array
    spread: Array
    bounds: Array


def on_face(points_mm: Array, margin_mm: float = 0.0) -> Array:
    """Which points lie in the oval from the forehead to an open jaw, short of ears and neck."""
    x, y, z = points_mm.T
    return (np.hypot(x / (62 + margin_mm), (y + 15) / (88 + margin_mm)) < 1) & (z > -75 - margin_mm)


class Fitter:
    """Finds the most probable coefficients, with the pose, by robust point-to-plane steps.

    Args:
        model: What to fit.
        noise_mm: The error of the scan's mean surface over 3 mm, which weighs it against the prior.
    """

    def __init__(self, model: MorphableModel, noise_mm: float = 2.0) -> None:
        kept = on_face(model.mean_mm, 30.0)
        self.triangles = (np.cumsum(kept, dtype=np.int32) - 1)[
            model.triangles[kept[model.triangles].all(axis=1)]
        ]
        self._mean_mm, self._noise_mm = model.mean_mm[kept], noise_mm

        def basis(offsets_mm: Array, blendshapes: Array) -> _Basis:
            offsets_mm = np.ascontiguousarray(offsets_mm[:, kept].transpose(1, 2, 0))
            return _Basis(
                offsets_mm,
                np.asarray(sum(offsets_mm[corner] for corner in self.triangles.T)) / 3,
                np.where(blendshapes, _BLENDSHAPE_SPREAD, 1.0),
                np.where(blendshapes, [[0.0], [FULLEST]], [[-np.inf], [np.inf]]),
            )

        self._shape = basis(model.shape_mm, np.zeros(len(model.shape_mm), bool))
        self._expression = basis(model.expression_mm, model.blendshapes)
        # An open jaw is out of reach from a neutral start, so the widest movement is tried too.
        widest = np.argmax(np.square(self._expression.offsets_mm).sum(axis=(0, 1)))
        amounts = (0, 0.5, 1) if model.blendshapes[widest] else (0, -2, 2)
        self._starts = np.outer(amounts, np.arange(len(model.expression_mm)) == widest)

    def shape(self, neutral: Face) -> Fit:
        """α_N = argmax p(α) p(Γ_N | α). The vertices also take on the detail that α leaves."""
        points, alpha = _thinned(neutral), np.zeros(len(self._shape.spread))
        start = Fit(alpha, self._mean_mm, np.eye(3), np.zeros(3))
        fit = self._refine(start, self._shape, points, _ROUGH_MM + _FINE_MM * 2)
        placed = fit.place(points)
        _, normals, gaps = self._match(fit.vertices_mm, placed)
        close = np.abs(gaps) < 2 * _FINE_MM[-1]
        # The last row, of zeros, is what an empty ball picks.
        left = np.vstack([(gaps[:, None] * normals)[close], np.zeros(3, np.float32)])
        detail = left[ball_query(placed[close], fit.vertices_mm, _DETAIL_MM, 32)].mean(axis=1)
        return replace(fit, vertices_mm=fit.vertices_mm + detail)

    def expression(self, expressive: Face, neutral: Fit) -> Fit:
        """β_E = argmax p(β) p(Γ_E | β, Γ_N), given the same person's `shape`."""
        points, basis = _thinned(expressive), self._expression
        fits = []
        for beta in self._starts:
            vertices = neutral.vertices_mm + basis.offsets_mm @ beta.astype(np.float32)
            start = replace(neutral, coefficients=beta, vertices_mm=vertices)
            fits.append(self._refine(start, basis, points, _ROUGH_MM))
        best = min(fits, key=lambda fit: np.abs(self.gaps_mm(fit, points)).clip(max=4).sum())
        return self._refine(best, basis, points, _FINE_MM)

    def gaps_mm(self, fit: Fit, points_mm: Array) -> Array:
        """The signed distance of each of a scan's points from the fitted surface, to 15 mm."""
        return self._match(fit.vertices_mm, fit.place(points_mm))[2]

    def _match(self, vertices_mm: Array, points_mm: Array) -> tuple[Array, Array, Array]:
        """Each point's nearest visible triangle, its normal (zero if out of reach), and the gap."""
        a, b, c = vertices_mm.take(self.triangles.T, axis=0)
        middles = (a + b + c) / 3
        visible = _visible(middles, outermost(vertices_mm, self.triangles, STEP_MM, SIZE))
        found = nearest(middles[visible], points_mm, _REACH_MM)
        rows = visible[found]
        normals = np.cross(b[rows] - a[rows], c[rows] - a[rows])
        normals *= ((found >= 0) / (np.linalg.norm(normals, axis=1) + 1e-12))[:, None]
        gaps = np.einsum("ij,ij->i", normals, points_mm - middles[rows])
        return rows, normals, np.where(found >= 0, gaps, np.float32(_REACH_MM))

    def _refine(self, fit: Fit, basis: _Basis, points: Array, scales_mm: tuple[float, ...]) -> Fit:
        """Gauss-Newton steps in a turn, a shift and the coefficients, with Geman-McClure loss."""
        prior = np.diag(np.r_[[10.0] * 3, [0.01] * 3, basis.spread**-2])
        bounds = np.hstack([[[-np.inf] * 6, [np.inf] * 6], basis.bounds])
        for scale_mm in scales_mm:
            placed, before = fit.place(points), np.r_[np.zeros(6), fit.coefficients]
            rows, normals, gaps = self._match(fit.vertices_mm, placed)
            weights = 1 / (self._noise_mm * (1 + (gaps / scale_mm) ** 2))
            along = (normals[:, None] @ basis.of_triangles_mm[rows])[:, 0]
            slopes = np.hstack([np.cross(normals, placed), -normals, along]) * weights[:, None]
            system = (slopes.T @ slopes).astype(float)
            target = slopes.T @ (weights * gaps) + system @ before
            after = _solve_within(system + prior, target, bounds, before)
            turn = rotvec_to_matrix(*after[:3]).T
            vertices = fit.vertices_mm + np.tensordot(
                basis.offsets_mm, (after - before)[6:].astype(np.float32), 1
            )
            fit = Fit(after[6:], vertices, fit.rotation @ turn, fit.shift_mm @ turn + after[3:6])
        return fit


def _thinned(face: Face) -> Array:
    points = face.points_mm[on_face(face.points_mm)]
    if not len(points):
        raise NoFaceError("The scan has no points on the face to fit to.")
    return voxel_means(points, np.ones(len(points), np.float32), _VOXEL_MM)[0]


def _visible(points_mm: Array, outer: Array) -> Array:
    """The rows that are not well under a radial map's surface, as teeth and sockets are."""
    outer = np.minimum.reduce([outer[:-1, :-1], outer[:-1, 1:], outer[1:, :-1], outer[1:, 1:]])
    projected = project(points_mm, STEP_MM, SIZE)
    column, row = projected[:, :2].clip(0, SIZE - 2).astype(int).T
    return np.flatnonzero(projected[:, 2] > outer[row, column] - 1.5)


def _solve_within(system: Array, target: Array, bounds: Array, x: Array) -> Array:
    """Minimise ½ xᵀ system x − targetᵀ x between bounds, by the primal-dual active set method."""
    for _ in range(20):
        before, pulled = x, x + (target - system @ x) / system.diagonal()
        x = pulled.clip(*bounds)
        free = x == pulled
        rest = target[free] - system[np.ix_(free, ~free)] @ x[~free]
        x[free] = np.linalg.solve(system[np.ix_(free, free)], rest)
        if np.abs(x - before).max() < 1e-9:
            break
    return x.clip(*bounds)
