"""Typical intrinsics of common depth cameras. Single units differ by a percent or two."""

from typing import NamedTuple


class Mode(NamedTuple):
    """One resolution of a camera, in pixels."""

    width: int
    height: int
    focal: float
    cx: float | None = None
    cy: float | None = None


class Preset(NamedTuple):
    """A model of camera; its most usual mode comes first."""

    modes: list[Mode]
    depth_unit_mm: float | None = None
    mirrored: bool = False


_D435 = Preset([Mode(848, 480, 425), Mode(640, 480, 385), Mode(1280, 720, 640)], 1.0)

PRESETS = {
    "kinect-v1": Preset([Mode(640, 480, 525)], 1.0),
    "kinect-v2": Preset([Mode(512, 424, 365.456, 254.878, 205.395)], 1.0, mirrored=True),
    "azure-kinect": Preset(
        [
            Mode(640, 576, 504, 321, 328),
            Mode(320, 288, 252, 160.25, 163.75),
            Mode(1024, 1024, 504, 513, 508),
            Mode(512, 512, 252, 256.25, 253.75),
        ],
        1.0,
    ),
    "realsense-d415": Preset([Mode(1280, 720, 940), Mode(848, 480, 623), Mode(640, 480, 627)], 1.0),
    "realsense-d435": _D435,
    "realsense-d455": _D435,
    "realsense-sr300": Preset([Mode(640, 480, 473, 310, 245)], 0.125),
    "realsense-l515": Preset([Mode(1024, 768, 735), Mode(640, 480, 459)], 0.25),
    # The focal length of a real phone's calibration: 2881 px at a reference width of 3088.
    "truedepth": Preset([Mode(640, 480, 597), Mode(640, 360, 597)]),
}
