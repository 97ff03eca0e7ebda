"""When a frame is worth a search for faces: something has come near, or it is time again."""

from collections.abc import Sequence

import numpy as np

from nasion.arrays import Array
from nasion.faces.detection.search import reach_mm
from nasion.live.following import Trace
from nasion.scans import Scan
from nasion.scans.cameras.backprojection import backproject, rays

_SOONEST_S, _LATEST_S = 0.06, 0.39
_SAMPLES_PER_RADIAN = 40
_NEARER_MM, _LEAST_AREA_MM2 = 50.0, 8000.0
# A followed person, in their face's axes: a ball around the head, and one around the chest.
_OWN_MM = (np.array([0.0, 10, -100]), 190.0), (np.array([0.0, -520, -150]), 480.0)


class Lookout:
    """Compares a few of each frame's pixels with those of the last frame that was searched."""

    def __init__(self) -> None:
        self._searched_s, self._searched_mm = -np.inf, np.zeros((0, 0), np.float32)

    def searched(self, scan: Scan, time_s: float) -> None:
        self._searched_s, self._searched_mm = time_s, _samples(scan)[0].copy()

    def calls(self, scan: Scan, time_s: float, followed: Sequence[Trace]) -> bool:
        """Whether to search this frame. What the followed people do is no cause."""
        waited_s = time_s - self._searched_s
        if waited_s >= _LATEST_S or (camera := scan.camera) is None:
            return True
        if waited_s < _SOONEST_S:
            return False
        (now_mm, step), before_mm = _samples(scan), self._searched_mm
        if now_mm.shape != before_mm.shape:
            return True
        nearer = (now_mm < reach_mm(camera)) & (
            (now_mm < before_mm - _NEARER_MM) | (before_mm == 0)
        )
        points = backproject(now_mm * nearer, *(slopes[::step] for slopes in rays(camera)))
        for trace in followed:
            for centre_mm, radius_mm in _OWN_MM:
                offsets = points - (trace.origin_mm + trace.rotation @ centre_mm)
                points = points[np.einsum("ij,ij->i", offsets, offsets) > radius_mm**2]
        return bool(points[:, 2] @ points[:, 2] * (step / camera.fx) ** 2 > _LEAST_AREA_MM2)


def _samples(scan: Scan) -> tuple[Array, int]:
    if scan.camera is None:
        return np.zeros((0, 0), np.float32), 1
    step = max(round(scan.camera.fx / _SAMPLES_PER_RADIAN), 1)
    return scan.values[::step, ::step], step
