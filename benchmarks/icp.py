"""The baseline: Open3D's point-to-plane ICP between faces that our finder has aligned.

    enrolled = IcpFace(find_face(scan).points_mm)
    score = IcpFace(find_face(other).points_mm).score(enrolled)

The region, the smoothing and the score were chosen for ICP's accuracy on kinect-six and on
further people from the unseen population's generator.
"""

import numpy as np
import open3d as o3d

from nasion.arrays import Array

_STEP_MM = 2.0
_SMOOTHING_MM = 3.2
_X, _Y = np.arange(-84, 85, _STEP_MM), np.arange(-52, 105, _STEP_MM)
_MARGIN_MM = 12  # The gallery's surface reaches this far beyond the probe's.
_REACH_MM = 10.0

_registration = o3d.pipelines.registration
_METHOD = _registration.TransformationEstimationPointToPlane(_registration.TukeyLoss(6.0))
_STOP = _registration.ICPConvergenceCriteria(1e-3, 1e-3, max_iteration=8)


class IcpFace:
    """A face from the lips up, prepared once: smoothed, evenly resampled, and with normals."""

    def __init__(self, points_mm: Array) -> None:
        height, error, seen = _height_map(points_mm)
        x, y = np.meshgrid(_X, _Y)
        slope_y, slope_x = np.gradient(height, _STEP_MM)
        normals = np.stack([-slope_x, -slope_y, np.ones_like(x)], axis=-1)
        normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
        seen &= normals[..., 2] > 0.45
        sampled = np.zeros_like(seen)
        margin = int(_MARGIN_MM / _STEP_MM)
        sampled[margin:-margin:2, margin:-margin:2] = True
        points = np.stack([x, y, height], axis=-1)
        self._source = _cloud(points[seen & sampled], normals[seen & sampled])
        self._target = _cloud(points[seen], normals[seen])
        self._error_mm = (error * normals[..., 2])[seen & sampled]

    def score(self, gallery: "IcpFace") -> float:
        """How alike two faces are, higher being more so; NaN if they do not overlap.

        It is minus the mean of the capped distances and normal differences that ICP leaves,
        trusting well-measured points more, and forgiving what the probe's own noise explains.
        """
        distances_mm, bends, errors_mm = self.register(gallery)
        if not len(distances_mm):
            return np.nan
        costs = np.minimum(abs(distances_mm), 3) + 5 * np.minimum(bends, 0.3)
        mean = np.average(costs, weights=1 / (0.1 + errors_mm**2))
        return float(1.2 * np.median(errors_mm) - mean)

    def register(self, gallery: "IcpFace") -> tuple[Array, Array, Array]:
        """Run ICP. For each matched point: its distance to the gallery's tangent plane in mm,
        the length of the difference of their normals, and its own standard error in mm."""
        if not (self._source.has_points() and gallery._target.has_points()):
            return np.empty(0), np.empty(0), np.empty(0)
        fit = _registration.registration_icp(
            self._source, gallery._target, _REACH_MM, np.eye(4), _METHOD, _STOP
        )
        mine, theirs = np.asarray(fit.correspondence_set).T
        rotation, shift = fit.transformation[:3, :3], fit.transformation[:3, 3]
        points, normals = (values @ rotation.T for values in _rows(self._source, mine))
        targets, target_normals = _rows(gallery._target, theirs)
        distances_mm = np.einsum("ij,ij->i", points + shift - targets, target_normals)
        return distances_mm, np.linalg.norm(normals - target_normals, axis=1), self._error_mm[mine]


def _cloud(points: Array, normals: Array) -> o3d.geometry.PointCloud:
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    cloud.normals = o3d.utility.Vector3dVector(normals)
    return cloud


def _rows(cloud: o3d.geometry.PointCloud, rows: Array) -> tuple[Array, Array]:
    return np.asarray(cloud.points)[rows], np.asarray(cloud.normals)[rows]


def _height_map(points_mm: Array) -> tuple[Array, Array, Array]:
    """Over the grid: the Gaussian-smoothed z, its standard error, and where it was seen."""
    x, y, z = points_mm[points_mm[:, 2] > -75].astype(np.float64).T
    column, row = np.rint([(x - _X[0]) / _STEP_MM, (y - _Y[0]) / _STEP_MM]).astype(int)
    inside = (column >= 0) & (column < len(_X)) & (row >= 0) & (row < len(_Y))
    cell, z = (row * len(_X) + column)[inside], z[inside]
    across, down = (np.exp(-0.5 * (np.subtract.outer(a, a) / _SMOOTHING_MM) ** 2) for a in (_X, _Y))

    def blurred(values: Array) -> Array:
        return down @ np.bincount(cell, values, len(_X) * len(_Y)).reshape(len(_Y), -1) @ across

    mass = blurred(np.ones_like(z)) + 1e-9
    height = blurred(z) / mass
    variance = blurred((z - height.ravel()[cell]) ** 2) / mass
    return height, np.sqrt(variance / (2 * mass)), mass > 0.25 * np.median(mass.ravel()[cell])
