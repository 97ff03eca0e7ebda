"""Search a whole scan for faces, taking it to be in a given unit."""

import numpy as np

from nasion.arrays import Array
from nasion.faces.detection.bumps import Voxels
from nasion.faces.detection.denoising import denoised
from nasion.faces.detection.detector import Detection, detect
from nasion.faces.detection.foreground import foreground, thinned
from nasion.geometry.meshes import sample_surface, triangle_areas
from nasion.scans import Camera, Scan
from nasion.scans.cameras.lens import undistorted

MAX_SPACING_MM = 4.6

_SAMPLE_AREA_MM2 = 6.0
_BODY_MM2, _LARGEST_FACE_TRIANGLE_MM2 = 1e6, 1500.0
_MOST_SAMPLES = 3_000_000
_THINNED_FROM = 25_000
_SIGHT_CELL_MM, _SKIN_MM = 6.0, 14.0


def reach_mm(camera: Camera) -> float:
    """The distance up to which the camera resolves a face."""
    return MAX_SPACING_MM * min(camera.fx, camera.fy)


def span(scan: Scan) -> float:
    """The diagonal of the scan's box, less stray points, in its own unit."""
    low, high = np.quantile(scan.points, [0.01, 0.99], axis=0).astype(float)
    return max(float(np.linalg.norm(high - low)), 1e-12)


def in_mm(scan: Scan, unit_mm: float) -> Array:
    """The scan's `values` in millimetres."""
    return scan.values if unit_mm == 1 else scan.values * np.float32(unit_mm)


def search(scan: Scan, unit_mm: float) -> list[Detection]:
    """Every face, surest first."""
    if scan.camera is None:
        return detect(Voxels.of(_samples(scan, unit_mm)), from_camera=False)
    camera, depth_mm = scan.camera, in_mm(scan, unit_mm)
    voxels = frame_voxels(foreground(depth_mm, camera, 1.5 * reach_mm(camera)), camera)
    return detect(voxels, from_camera=True)


def frame_voxels(points_mm: Array, camera: Camera) -> Voxels:
    """Of some of a frame's points, which are still on their pinhole rays."""
    points, counts = denoised(points_mm, camera), None
    if len(points) >= _THINNED_FROM:
        points, counts = thinned(points, camera.fx, camera.fy)
    return Voxels.of(undistorted(points, camera), counts)


def search_from_outside(scan: Scan, unit_mm: float) -> list[Detection]:
    """The face of a surface with layers under its skin, as from CT, by looking from six sides."""
    points, found = _samples(scan, unit_mm), []
    for side in (*np.eye(3), *-np.eye(3)):
        axes = np.stack([np.roll(side, 1), np.roll(side, 2), side], axis=1)
        faces = detect(Voxels.of(visible(points, axes)), from_camera=False)
        found += [face for face in faces[:1] if face.rotation[:, 2] @ side > 0.3]
    return sorted(found, key=lambda face: -face.log_odds)[:1]


def visible(points_mm: Array, axes: Array) -> Array:
    """The points that nothing hides from far out along the last column of `axes`."""
    x, y, height = (points_mm @ axes).T
    _, cell = np.unique(x // _SIGHT_CELL_MM * 1e6 + y // _SIGHT_CELL_MM, return_inverse=True)
    top = np.full(len(points_mm), -np.inf)
    np.maximum.at(top, cell, height)
    return points_mm[height > top[cell] - _SKIN_MM]


def _samples(scan: Scan, unit_mm: float) -> Array:
    points = in_mm(scan, unit_mm)
    if scan.triangles is None:
        return points
    areas = np.nan_to_num(triangle_areas(points, scan.triangles))
    if areas.sum() > _BODY_MM2:  # Floors and stray triangles would use up the samples.
        areas[areas > _LARGEST_FACE_TRIANGLE_MM2] = 0
    expected = areas / _SAMPLE_AREA_MM2
    expected *= _MOST_SAMPLES / max(expected.sum(), _MOST_SAMPLES)
    return sample_surface(points, scan.triangles, expected)
