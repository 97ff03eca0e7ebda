"""Scans and faces as the page draws them."""

from typing import Any

import numpy as np

from nasion.arrays import Array
from nasion.faces import Face, surface_map
from nasion.faces.difference import difference_map
from nasion.geometry.radial import CENTRE_Z_MM, unproject
from nasion.scans import Scan
from nasion.server.schemas import Surface

CLOUD_POINTS = 20_000
CLOUD_RADIUS_MM = 400.0


def cloud_around(face: Face, scan: Scan) -> list[Any]:
    """Some of the scan's points near its face, in the face's axes."""
    nose_tip = face.nose_tip_mm / face.unit_mm - scan.origin
    offsets = scan.points - nose_tip.astype(np.float32)
    near = np.linalg.norm(offsets, axis=1) * face.unit_mm < CLOUD_RADIUS_MM
    return _listed(_thinned(offsets[near]) * face.unit_mm @ face.rotation)


def whole_cloud(scan: Scan) -> list[Any]:
    """Some points of a scan that has no face, scaled to about a head's size."""
    points = _thinned(scan.points) * ([1, -1, -1] if scan.camera else 1.0)
    points -= np.median(points, axis=0)
    points *= 100 / (np.median(np.linalg.norm(points, axis=1)) or 1)
    return _listed(points)


def face_surface(face: Face, other: Face | None = None) -> Surface:
    """A face's grid, with how far it stands out from another face if one is given."""
    surface = surface_map(face)
    points = unproject(surface.height_mm - CENTRE_Z_MM, surface.step_mm)
    difference = None
    if other is not None:
        difference = _listed(difference_map(face, other).distance_mm.ravel())
    return Surface(
        size=len(points), points_mm=_listed(points.reshape(-1, 3)), difference_mm=difference
    )


def _thinned(points: Array) -> Array:
    """A random share, since a stride would leave a depth frame in stripes."""
    count = min(len(points), CLOUD_POINTS)
    return points[np.random.default_rng(0).choice(len(points), count, replace=False)]


def _listed(rows: Array) -> list[Any]:
    """Rows to 0.01, with None for those that hold a NaN."""
    seen = np.isfinite(rows.reshape(len(rows), -1).sum(axis=1))
    rounded = rows.astype(np.float64).round(2).tolist()
    return [row if ok else None for row, ok in zip(rounded, seen, strict=True)]
