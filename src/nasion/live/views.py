"""From which side the camera sees a face, and where in the frame."""

import math

import numpy as np

from nasion.arrays import Array
from nasion.faces import Face
from nasion.faces.detection.search import reach_mm
from nasion.scans import Camera
from nasion.scans.cameras.lens import distorted

_MIDDLE_MM, _HALF_SIDE_MM = np.array([0.0, 15.0, -55.0]), 115.0
_NEAR_SHARE = 0.65  # Of the camera's reach.


def turn_deg(face: Face) -> tuple[float, float]:
    """How far a depth frame's face is turned from the camera: to its own left, and upward."""
    x, y, z = face.nose_tip_mm @ face.rotation
    return math.degrees(math.atan2(x, -z)), math.degrees(math.atan2(y, math.hypot(x, z)))


def is_far(face: Face) -> bool:
    """Whether a depth frame's face would be seen much better from nearer by."""
    return bool(face.camera and face.nose_tip_mm[2] > _NEAR_SHARE * reach_mm(face.camera))


def box_px(rotation: Array, nose_tip_mm: Array, camera: Camera) -> tuple[int, ...]:
    """Left, top, right and bottom of a square around a face."""
    assert camera.cx is not None and camera.cy is not None
    x, y, z = distorted(nose_tip_mm + rotation @ _MIDDLE_MM, camera)
    u, v = camera.cx + camera.fx * (-x if camera.mirrored else x) / z, camera.cy + camera.fy * y / z
    across, down = camera.fx * _HALF_SIDE_MM / z, camera.fy * _HALF_SIDE_MM / z
    return tuple(map(round, (u - across, v - down, u + across, v + down)))
