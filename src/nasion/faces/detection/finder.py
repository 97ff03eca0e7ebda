"""From a scan in any unit and orientation to its face, or to the reason why there is none."""

import numpy as np

from nasion.arrays import Array
from nasion.errors import NoFaceError
from nasion.faces.average import SIZE, STEP_MM, average_face
from nasion.faces.detection.bumps import Voxels
from nasion.faces.detection.denoising import cleaned, denoised
from nasion.faces.detection.detector import Detection, detect
from nasion.faces.detection.foreground import around, foreground, thinned
from nasion.faces.face import CROP_RADIUS_MM, Face, crop_face
from nasion.geometry.meshes import sample_surface, triangle_areas
from nasion.geometry.radial import outermost, splat, unproject
from nasion.geometry.registration import to_frame
from nasion.scans import Camera, Scan

MAX_TURN_DEG = 68.0
MAX_SPACING_MM = 4.6

_UNITS_MM = (1.0, 10.0, 1000.0)
_SPANS_MM = (90.0, 12_000.0)  # From a child's face to a room.
_USUAL_SPAN_MM = 350.0
_CORE_MM = 60.0  # Density is judged within this distance of the nose tip.
_CORE_AREA_MM2 = 7000.0  # About how much of that a camera sees.
_LEAST_POINTS = int(_CORE_AREA_MM2 / MAX_SPACING_MM**2)
_LEAST_TRIANGLES = 50
_SAMPLE_AREA_MM2 = 6.0
_MOST_SAMPLES = 3_000_000
_THINNED_FROM = 25_000


def find_face(scan: Scan) -> Face:
    """Find and align the face; of several, the one nearest to the camera or the scan's zero.

    Raises:
        NoFaceError: There is no face, or it is too sparse, too far, turned too far, or of a size
            that fits no unit. The message says which.
    """
    if scan.triangles is None and scan.point_count < _LEAST_POINTS:
        raise _too_thin(scan, f"it has {scan.point_count} points")
    for unit_mm in _possible_units(scan):
        if faces := _detect(scan, unit_mm):
            zero = -scan.origin * unit_mm
            nearest = min(faces, key=lambda face: np.linalg.norm(face.origin_mm - zero))
            return _cut_out(scan, unit_mm, nearest, others=len(faces) - 1)
    raise _why_no_face(scan)


def _span(scan: Scan) -> float:
    """The diagonal of the scan's box, less stray points, in its own unit."""
    low, high = np.quantile(scan.points, [0.01, 0.99], axis=0).astype(float)
    return max(float(np.linalg.norm(high - low)), 1e-12)


def _possible_units(scan: Scan) -> list[float]:
    if scan.unit_mm is not None:
        return [scan.unit_mm]
    span = _span(scan)
    units = [unit for unit in _UNITS_MM if _SPANS_MM[0] < span * unit < _SPANS_MM[1]]
    return sorted(units, key=lambda unit: abs(np.log(span * unit / _USUAL_SPAN_MM)))


def _reach_mm(camera: Camera) -> float:
    """The distance up to which the camera resolves a face."""
    return MAX_SPACING_MM * min(camera.fx, camera.fy)


def _in_mm(scan: Scan, unit_mm: float) -> Array:
    return scan.values if unit_mm == 1 else scan.values * np.float32(unit_mm)


def _detect(scan: Scan, unit_mm: float) -> list[Detection]:
    if scan.camera is not None:
        return detect(_frame_voxels(_in_mm(scan, unit_mm), scan.camera), from_camera=True)
    points = _in_mm(scan, unit_mm)
    if scan.triangles is not None:
        expected = triangle_areas(points, scan.triangles) / _SAMPLE_AREA_MM2
        expected *= _MOST_SAMPLES / max(expected.sum(), _MOST_SAMPLES)
        points = sample_surface(points, scan.triangles, np.nan_to_num(expected))
    return detect(Voxels.of(points), from_camera=False)


def _frame_voxels(depth_mm: Array, camera: Camera) -> Voxels:
    points = denoised(foreground(depth_mm, camera, 1.5 * _reach_mm(camera)), camera)
    if len(points) < _THINNED_FROM:
        return Voxels.of(points)
    return Voxels.of(*thinned(points, camera.fx, camera.fy))


def _cut_out(scan: Scan, unit_mm: float, found: Detection, others: int) -> Face:
    if scan.camera is None:
        points = _in_mm(scan, unit_mm)
    else:
        near = around(scan.values, scan.camera, found.origin_mm, CROP_RADIUS_MM + 25)
        points = cleaned(near, scan.camera)
    if scan.triangles is not None:
        distances = np.linalg.norm(points - found.origin_mm.astype(np.float32), axis=1)
        nearest = distances[scan.triangles].min(axis=1)
        if (count := np.count_nonzero(nearest < _CORE_MM)) < _LEAST_TRIANGLES:
            raise _too_thin(scan, f"the middle of the face has {count} triangles")
        points = _outer_surface(points, scan.triangles[nearest < 160], found)

    core = to_frame(points, found.rotation, found.origin_mm, _CORE_MM)
    if scan.camera is not None:
        if found.origin_mm[2] > _reach_mm(scan.camera):
            raise _too_far(scan.camera, found.origin_mm[2])
        facing = -found.rotation[:, 2] @ found.origin_mm / np.linalg.norm(found.origin_mm)
        if (turn_deg := np.degrees(np.arccos(min(facing, 1.0)))) > MAX_TURN_DEG:
            raise NoFaceError(
                f"The head is turned too far, about {turn_deg:.0f}° from the camera. "
                "Look toward the camera."
            )
    if len(core) < _LEAST_POINTS * (1.0 if scan.camera is None else 0.5):
        raise _too_thin(scan, f"the middle of the face has {len(core)} points")

    tip_mm = found.origin_mm + found.rotation @ _nose_tip(core)
    crop = crop_face(points, found.rotation, tip_mm)
    return Face(crop, tip_mm + scan.origin * unit_mm, found.rotation, others, unit_mm)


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


def _too_thin(scan: Scan, finding: str) -> NoFaceError:
    fix = "Move closer, and uncover the face" if scan.camera else "Scan or export it more finely"
    return NoFaceError(f"The scan is too sparse: {finding}. {fix}.")


def _too_far(camera: Camera, distance_mm: float) -> NoFaceError:
    return NoFaceError(
        f"The person is too far away, at about {distance_mm / 1000:.1f} m. "
        f"Move closer: this camera resolves a face up to {_reach_mm(camera) / 1000:.1f} m."
    )


def _why_no_face(scan: Scan) -> NoFaceError:
    if scan.camera is not None:
        nearest_mm = float(np.quantile(scan.points[:, 2], 0.02))
        for factor in (0.25, 0.125, 0.1, 10.0):
            if 120 < nearest_mm * factor < 1500 and _detect(scan, factor):
                unit_mm = (scan.camera.depth_unit_mm or 1.0) * factor
                return NoFaceError(
                    f"The face is about {1 / factor:g} times life size, so the depth unit is "
                    f"wrong: it seems to be near {unit_mm:g} mm. Use the camera's own preset (an "
                    "L515 counts in 0.25 mm, an SR300 in 0.125 mm), or set depth_unit_mm."
                )
        if nearest_mm > _reach_mm(scan.camera):
            return _too_far(scan.camera, nearest_mm)
        return NoFaceError(
            "No face found. Look toward the camera with the nose and eyes uncovered, and check "
            "that the intrinsics are this camera's."
        )
    span = _span(scan)
    for span_mm in (220.0, 330.0, 500.0, 750.0):
        if _detect(scan, span_mm / span):
            return NoFaceError(
                "The face's size fits no unit: it is life size in neither metres, centimetres nor "
                f"millimetres, but where one unit is roughly {span_mm / span:.2g} mm. Size is part "
                "of identity, so export the scan at its true scale."
            )
    if scan.triangles is None and len(scan.points) < 5 * _LEAST_POINTS:
        return _too_thin(scan, f"no face shows in its {len(scan.points)} points")
    return NoFaceError("No face found. The scan must show the nose, the eyes and a cheek.")
