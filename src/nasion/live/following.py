"""Follow a face from one depth frame to the next, far more cheaply than finding it again.

A few hundred points are registered to the average face from the predicted pose, and what they
leave over is compared with the last frame's. An expression changes little in that time, so a sudden
change means that this may be somebody else. That only calls for a look: it decides nothing.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from nasion.arrays import Array
from nasion.faces.average import STEP_MM, average_face, halved
from nasion.faces.detection.foreground import around
from nasion.geometry.radial import splat
from nasion.geometry.registration import to_frame
from nasion.geometry.rotations import angle_between_deg
from nasion.scans import Scan
from nasion.scans.cameras.lens import distorted, undistorted

_RADIUS_MM, _AREA_MM2 = 100.0, 18_000.0  # What is followed, and about how much surface that is.
_REGISTERED, _COMPARED, _FEWEST = 350, 3000, 200  # Points.
_SCALES_MM = np.array([(12.0, 8), (8, 4), (4, 4), (4, 4)])
_SEEN = 0.3  # Points per cell.
_LEAST_OVERLAP = 0.3

# Changes are mean distances between two frames' surfaces.
_SUDDEN = 1.5  # Times the usual change.
_NEVER_SUDDEN_MM, _ALWAYS_SUDDEN_MM, _LOST_MM = 0.25, 0.9, 3.0
_JUMP_MM, _JUMP_DEG, _GAP_S = 30.0, 15.0, 0.25


@dataclass(frozen=True, eq=False)
class Trace:
    """A face in one frame.

    Attributes:
        rotation, origin_mm: Its pose in the camera's axes; the origin is near the nose tip.
        velocity_mm_s: (3,) of the origin.
        relief: (2, 32, 32) points per cell, and their offset from the average face; or None.
        usual_change_mm: How much the relief has lately changed from one frame to the next.
        smooth: Nothing about the step from the last frame was sudden.
    """

    time_s: float
    rotation: Array
    origin_mm: Array
    velocity_mm_s: Array
    relief: Array | None = None
    usual_change_mm: float = 0.0
    smooth: bool = False

    def expected_mm(self, time_s: float) -> Array:
        """Where the origin should be by then."""
        return self.origin_mm + self.velocity_mm_s * min(time_s - self.time_s, _GAP_S)


def begin(
    scan: Scan, time_s: float, rotation: Array, nose_tip_mm: Array, last: Trace | None = None
) -> Trace:
    """The trace of a face that was found afresh, perhaps after an earlier one that was lost."""
    velocity, usual_mm = np.zeros(3), last.usual_change_mm if last else 0.0
    if last and 0 < time_s - last.time_s <= _GAP_S:
        velocity = (nose_tip_mm - last.origin_mm) / (time_s - last.time_s)
    fit = _fit(scan, rotation, nose_tip_mm) or (rotation, nose_tip_mm, None)
    return Trace(time_s, fit[0], fit[1], velocity, fit[2], usual_mm)


def follow(scan: Scan, time_s: float, last: Trace) -> Trace | None:
    """The trace in this frame, or None if nothing like it lies where it should."""
    expected_mm, step_s = last.expected_mm(time_s), time_s - last.time_s
    if last.relief is None or not (fit := _fit(scan, last.rotation, expected_mm)):
        return None
    rotation, origin_mm, relief = fit
    shared = _weights() * (np.minimum(relief[0], last.relief[0]) > _SEEN)
    if (overlap := shared.sum()) < _LEAST_OVERLAP:
        return None
    change_mm = float(np.vdot(shared, np.abs(relief[1] - last.relief[1])) / overlap)
    if change_mm > _LOST_MM:
        return None
    usual_mm, off_mm = last.usual_change_mm, origin_mm - expected_mm
    smooth = bool(
        change_mm < min(max(_SUDDEN * usual_mm, _NEVER_SUDDEN_MM), _ALWAYS_SUDDEN_MM)
        and off_mm @ off_mm < _JUMP_MM**2
        and angle_between_deg(rotation, last.rotation) < _JUMP_DEG
        and step_s <= _GAP_S
    )
    usual_mm += 0.25 * (min(change_mm, 2 * usual_mm + _NEVER_SUDDEN_MM * 4) - usual_mm)
    velocity = (origin_mm - last.origin_mm) / step_s
    if not smooth:  # A jump is seldom repeated.
        velocity = (velocity + last.velocity_mm_s) / 2
    return Trace(time_s, rotation, origin_mm, velocity, relief, usual_mm, smooth)


@cache
def _weights() -> Array:
    weights = np.sqrt(halved(average_face().weight))
    return weights / weights.sum()


def _fit(scan: Scan, rotation: Array, origin_mm: Array) -> tuple[Array, Array, Array] | None:
    """The pose and the relief of a face that lies near this pose."""
    if (camera := scan.camera) is None or origin_mm[2] <= _RADIUS_MM:
        return None
    points = around(scan.values, camera, distorted(origin_mm, camera), _RADIUS_MM)
    if len(points) < _FEWEST:
        return None
    points = undistorted(_share(points, _COMPARED), camera)
    few, average = (
        to_frame(_share(points, _REGISTERED), rotation, origin_mm, np.inf),
        average_face(),
    )
    turn, shift = average.register(few, np.full(len(few), _AREA_MM2 / len(few)), _SCALES_MM)
    rotation, origin_mm = rotation @ turn, origin_mm + rotation @ shift
    aligned = to_frame(points, rotation, origin_mm, np.inf)
    return rotation, origin_mm, splat(aligned, average.coarse_mm, 2 * STEP_MM, 0.9)[:2]


def _share(points: Array, count: int) -> Array:
    """From `count` to twice as many of the points, or all of them."""
    return np.ascontiguousarray(points[:: max(len(points) // count, 1)])
