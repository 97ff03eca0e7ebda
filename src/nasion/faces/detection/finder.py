"""From a scan in any unit and orientation to its face, or to the reason why there is none."""

from contextlib import suppress

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError, NoFaceError
from nasion.faces.average import SIZE, STEP_MM, average_face
from nasion.faces.detection.denoising import cleaned
from nasion.faces.detection.detector import Detection, follow
from nasion.faces.detection.foreground import around
from nasion.faces.detection.refusals import LEAST_POINTS, too_far, too_sparse, why_no_face
from nasion.faces.detection.search import (
    frame_voxels,
    in_mm,
    reach_mm,
    search,
    search_from_outside,
    span,
    visible,
)
from nasion.faces.face import CROP_RADIUS_MM, Face, crop_face
from nasion.geometry.radial import outermost, splat, unproject
from nasion.geometry.registration import to_frame
from nasion.scans import Camera, Scan
from nasion.scans.cameras.lens import distorted, undistorted

MAX_TURN_DEG = 68.0

_UNITS_MM = (1.0, 10.0, 1000.0)
_LEAST_SPAN_MM, _USUAL_SPAN_MM, _BUST_SPAN_MM = 90.0, 350.0, 1000.0
_CORE_MM = 60.0  # Density is judged within this distance of the nose tip.
_LEAST_TRIANGLES = 50
_LEAST_IN_MESH = 1000  # Triangles. Face meshes that are fitted to photographs have about 900.
_NEAR_MM, _STRAY_MM = 160.0, 400.0  # A triangle of the face has a corner near, and none astray.


def find_face(scan: Scan) -> Face:
    """Find and align the face; of several, the one nearest to the camera or the scan's zero.

    Raises:
        NoFaceError: There is no face that can be used; its `reason` says why.
    """
    if scan.triangles is None and scan.point_count < LEAST_POINTS:
        raise too_sparse(scan, f"it has {scan.point_count} points")
    surface, unit_mm, found = _nearest_first(scan)
    if not found:
        raise why_no_face(scan)
    return _cut_out(surface, unit_mm, found[0], len(found) - 1)


def find_faces(scan: Scan) -> list[Face]:
    """Every face that can be used, nearest first; an empty list if there is none.

    A face that is too far, too sparse or turned away is left out, but counts in `others`.
    """
    surface, unit_mm, found = _nearest_first(scan)
    faces = []
    for detection in found:
        with suppress(NoFaceError):
            faces.append(_cut_out(surface, unit_mm, detection, len(found) - 1))
    return faces


def refind_face(scan: Scan, previous: Face) -> Face | None:
    """The face that lies where one did in an earlier depth frame, without a search of the rest.

    None if it has gone, can no longer be used, or has moved over about 25 mm or 25°. It says
    nothing of who that is, and `others` is carried over from `previous`.
    """
    if scan.camera is None:
        raise NasionError("A face can be followed only in depth frames; search this scan afresh.")
    if previous.nose_tip_mm[2] <= 0:
        return None
    near = _around(scan, scan.camera, previous.nose_tip_mm)
    if len(near) < LEAST_POINTS / 2:
        return None
    if found := follow(frame_voxels(near, scan.camera), previous.rotation, previous.nose_tip_mm):
        with suppress(NoFaceError):
            return _cut_out(scan, 1.0, found, previous.others)
    return None


def _nearest_first(scan: Scan) -> tuple[Scan, float, list[Detection]]:
    """The scan less any layers under the skin, its unit, and its faces."""
    units = _possible_units(scan)
    for unit_mm in units:
        if found := search(scan, unit_mm):
            zero = -scan.origin * unit_mm
            return scan, unit_mm, sorted(found, key=lambda f: np.linalg.norm(f.origin_mm - zero))
    if scan.camera is None and units and span(scan) * units[0] < _BUST_SPAN_MM:
        found = search_from_outside(scan, units[0])
        if found and scan.triangles is None:
            skin = visible(in_mm(scan, units[0]), found[0].rotation) / np.float32(units[0])
            scan = Scan(skin, origin=scan.origin)
        return scan, units[0], found
    return scan, 1.0, []


def _possible_units(scan: Scan) -> list[float]:
    """The likeliest first. None is too large, since a floor or stray points can span anything."""
    if scan.unit_mm is not None and (scan.camera or scan.unit_mm in _UNITS_MM):
        return [scan.unit_mm]
    size = span(scan)
    units = [unit for unit in _UNITS_MM if size * unit > _LEAST_SPAN_MM]
    units.sort(key=lambda unit: abs(np.log(size * unit / _USUAL_SPAN_MM)))
    # An unusual unit is stated for one file, but applies to all that are read with it.
    return [scan.unit_mm, *units] if scan.unit_mm else units


def _around(scan: Scan, camera: Camera, centre_mm: Array) -> Array:
    return around(scan.values, camera, distorted(centre_mm, camera), CROP_RADIUS_MM + 25)


def _cut_out(scan: Scan, unit_mm: float, found: Detection, others: int) -> Face:
    if (camera := scan.camera) is None:
        points = in_mm(scan, unit_mm)
    else:
        points = undistorted(cleaned(_around(scan, camera, found.origin_mm), camera), camera)
    if scan.triangles is not None:
        distances = np.linalg.norm(points - found.origin_mm.astype(np.float32), axis=1)
        corners = distances[scan.triangles]
        nearest = corners.min(axis=1)
        if (count := np.count_nonzero(nearest < _CORE_MM)) < _LEAST_TRIANGLES:
            raise too_sparse(scan, f"the middle of the face has {count} triangles")
        if len(scan.triangles) < _LEAST_IN_MESH:
            raise NoFaceError(
                f"The mesh is too coarse to tell people apart: it has {len(scan.triangles)} "
                "triangles, as one fitted to a photograph does. Use a measured scan.",
                "too_coarse",
            )
        own = (nearest < _NEAR_MM) & (corners.max(axis=1) < _STRAY_MM)
        points = _outer_surface(points, scan.triangles[own], found)

    core = to_frame(points, found.rotation, found.origin_mm, _CORE_MM)
    if scan.camera is not None:
        if found.origin_mm[2] > reach_mm(scan.camera):
            raise too_far(scan.camera, found.origin_mm[2])
        facing = -found.rotation[:, 2] @ found.origin_mm / np.linalg.norm(found.origin_mm)
        if (turn_deg := np.degrees(np.arccos(min(facing, 1.0)))) > MAX_TURN_DEG:
            raise NoFaceError(
                f"The head is turned too far, about {turn_deg:.0f}° from the camera. "
                "Look toward the camera.",
                "turned_away",
            )
    if len(core) < LEAST_POINTS * (1.0 if scan.camera is None else 0.5):
        raise too_sparse(scan, f"the middle of the face has {len(core)} points")

    tip_mm = found.origin_mm + found.rotation @ _nose_tip(core)
    crop = crop_face(points, found.rotation, tip_mm)
    return Face(crop, tip_mm + scan.origin * unit_mm, found.rotation, others, unit_mm, camera)


def _outer_surface(vertices_mm: Array, triangles: Array, found: Detection) -> Array:
    """Even samples of a mesh's skin, without the mouth cavity and eyeballs that lie under it."""
    aligned = to_frame(vertices_mm, found.rotation, found.origin_mm, np.inf)
    radius = outermost(aligned, triangles, STEP_MM / 2, 2 * SIZE)
    skin = unproject(radius, STEP_MM / 2)[radius > 0]
    return (skin @ found.rotation.T + found.origin_mm).astype(np.float32)


def _nose_tip(core_mm: Array) -> Array:
    """The most forward place near the average nose tip, on the smoothed surface."""
    reference = average_face().window(18)
    density, offset, _ = splat(core_mm, reference, STEP_MM, 0.9)
    cells = unproject(reference + offset, STEP_MM).reshape(-1, 3).astype(float)
    lead = cells[:, 2] - (cells[:, 0] ** 2 + cells[:, 1] ** 2) / 60
    weights = np.exp(lead - lead.max()) * np.minimum(density.ravel() + 1e-9, 0.2)
    return weights @ cells / weights.sum()
