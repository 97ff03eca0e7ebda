"""Why a scan shows no face: each likely cause is tried, and named only if a face then shows."""

from dataclasses import replace

import numpy as np

from nasion.errors import NoFaceError
from nasion.faces.average import STEP_MM, average_face, halved
from nasion.faces.detection.detector import Detection
from nasion.faces.detection.search import MAX_SPACING_MM, reach_mm, search, span
from nasion.faces.face import CROP_RADIUS_MM
from nasion.geometry.radial import splat
from nasion.geometry.registration import to_frame
from nasion.scans import Camera, Scan

_CORE_AREA_MM2 = 7000.0  # About how much a camera sees within 60 mm of the nose tip.
LEAST_POINTS = int(_CORE_AREA_MM2 / MAX_SPACING_MM**2)

_DEPTH_UNITS_MM = (0.1, 0.125, 0.2, 0.25, 1.0, 10.0)
_CLOSE = 1.3
_SIZE_RANGE = 1.3  # The most by which a real face is larger or smaller than the best fit.
_INCH_MM = 25.4


def too_sparse(scan: Scan, finding: str) -> NoFaceError:
    """The refusal of a face with too few points or triangles."""
    fix = "Move closer, and uncover the face" if scan.camera else "Scan or export it more finely"
    return NoFaceError(f"The scan is too sparse: {finding}. {fix}.", "too_sparse")


def too_far(camera: Camera, distance_mm: float) -> NoFaceError:
    """The refusal of a face beyond the camera's reach."""
    return NoFaceError(
        f"The person is too far away, at about {distance_mm / 1000:.1f} m. "
        f"Move closer: this camera resolves a face up to {reach_mm(camera) / 1000:.1f} m.",
        "too_far",
    )


def why_no_face(scan: Scan) -> NoFaceError:
    """The refusal of a scan in which the search found nothing."""
    return _of_surface(scan) if scan.camera is None else _of_frame(scan, scan.camera)


def _ranked(scan: Scan, scales: list[float]) -> list[float]:
    """Of the scales at which a face shows, the best fitting, and the runner-up if it is close.

    The detector is trained to tolerate size, so its own score cannot tell 0.2 from 0.25.
    """
    misfits = {s: _misfit_mm(scan, s, faces[0]) for s in scales if (faces := search(scan, s))}
    best = sorted(misfits, key=lambda scale: misfits[scale])[:2]
    return [scale for scale in best if misfits[scale] <= _CLOSE * misfits[best[0]]]


def _misfit_mm(scan: Scan, scale: float, face: Detection) -> float:
    """The mean distance of the surface from the average face."""
    average = average_face()
    points = to_frame(
        scan.points * np.float32(scale), face.rotation, face.origin_mm, CROP_RADIUS_MM
    )
    density, offset_mm, _ = splat(points, average.coarse_mm, 2 * STEP_MM, 0.5)
    weights = halved(average.weight) * (density > 0.1) + 1e-9
    return float(np.average(np.abs(offset_mm), weights=weights))


def _of_frame(scan: Scan, camera: Camera) -> NoFaceError:
    readings, stated_mm = scan.values[scan.values > 0], camera.depth_unit_mm or 1.0
    counts = np.round(readings[:: len(readings) // 5000 + 1] / stated_mm)
    if counts.max() < 65536 and stated_mm <= 10:
        steps, swapped = (
            np.abs(np.diff(values.astype(float))).mean()
            for values in (counts, counts.astype(np.uint16).byteswap())
        )
        if steps > max(8 * swapped, 256):
            return NoFaceError(
                "The two bytes of each depth value are swapped. Save the frame again in the "
                "other byte order.",
                "byte_swapped",
            )
    nearest_mm = float(np.quantile(readings, 0.02))
    scales = [unit / stated_mm for unit in _DEPTH_UNITS_MM if unit != stated_mm]
    if best := _ranked(scan, [scale for scale in scales if 70 < nearest_mm * scale < 2500]):
        units = ", or perhaps ".join(f"{scale * stated_mm:g} mm" for scale in best)
        return NoFaceError(
            f"The depth unit is wrong: the face is life size if one count is {units}, not "
            f"{stated_mm:g} mm. State that unit, or give the camera's own preset.",
            "wrong_depth_unit",
        )
    largest = np.float32(np.quantile(readings, 0.98))
    inverse = np.divide(largest, scan.values, np.zeros_like(scan.values), where=scan.values > 0)
    if any(search(replace(scan, values=inverse), mm) for mm in (280, 400, 570, 810)):
        return NoFaceError(
            "The frame holds disparity, which is larger for nearer things, and not depth. "
            "Convert it: depth is the focal length times the baseline, over the disparity.",
            "disparity",
        )
    if nearest_mm > reach_mm(camera):
        return too_far(camera, nearest_mm)
    return NoFaceError(
        "No face found. Look toward the camera with the nose and eyes uncovered, and check "
        "that the intrinsics are this camera's."
    )


def _of_surface(scan: Scan) -> NoFaceError:
    size = span(scan)
    sizes = [mm / size for mm in (180.0, 220.0, 270.0, 330.0, 400.0, 500.0, 610.0, 750.0)]
    named = {1.0: "millimetres", 10.0: "centimetres", _INCH_MM: "inches", 1000.0: "metres"}
    best = _ranked(scan, sizes + [unit for unit in named if 90 < unit * size < 3000])
    if best and (
        usual := [unit for unit in named if 1 / _SIZE_RANGE < unit / best[0] < _SIZE_RANGE]
    ):
        return NoFaceError(
            f"The scan seems to be in {named[usual[0]]}: the face is life size where one unit is "
            f"{usual[0]:g} mm. If that is right, state that unit.",
            "wrong_unit",
        )
    if best:
        return NoFaceError(
            "The face's size fits no unit: it is life size in none of metres, centimetres, "
            "millimetres and inches. Size is part of identity, so measure the face, and export "
            "the scan at its true scale or state its unit.",
            "wrong_unit",
        )
    if scan.triangles is None and len(scan.points) < 5 * LEAST_POINTS:
        return too_sparse(scan, f"no face shows in its {len(scan.points)} points")
    return NoFaceError("No face found. The scan must show the nose, the eyes and a cheek.")
