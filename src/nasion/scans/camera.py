"""The pinhole model of a depth camera."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Camera:
    """Intrinsics of a depth camera, in pixels."""

    fx: float
    fy: float
    cx: float | None = None
    cy: float | None = None
    depth_unit_mm: float | None = None
    mirrored: bool = False
