"""Typical intrinsics of common depth cameras. Single units differ by a percent or two.

docs/cameras.md gives the source of each.
"""

from typing import Any

Mode = dict[str, Any]
"""The fields of a `Camera` at one resolution."""


def _modes(*rows: tuple[float, ...], unit_mm: float | None = 1.0, **common: Any) -> list[Mode]:
    """Rows of width, height, fx and perhaps cx, cy and fy; the most usual mode comes first."""
    names = ("width", "height", "fx", "cx", "cy", "fy")
    common["depth_unit_mm"] = unit_mm
    return [{"fy": row[2]} | dict(zip(names, row, strict=False)) | common for row in rows]


def _truedepth(focal: float, *others: tuple[float, ...]) -> list[Mode]:
    whole = ((640 // k, 480 // k, focal / k) for k in (1, 2, 4))
    return _modes(*whole, *others, unit_mm=None)


_D435 = [
    *((848, 480, 425), (640, 480, 385), (1280, 720, 640)),
    *((640, 360, 320), (480, 270, 240), (424, 240, 212.5)),
]
_AZURE = [
    *((640, 576, 504, 321, 328), (320, 288, 252, 160.25, 163.75)),
    *((1024, 1024, 504, 513, 508), (512, 512, 252, 256.25, 253.75)),
]
_AZURE_LENS = (0.54794, -0.02097, 0, 0, -0.00265, 0.88968, 0.08613, -0.01391)
_FEMTO_LENS = (16.1704, 8.44953, 0, 0, 0.324469, 16.4805, 13.9441, 1.99604)

PRESETS = {
    "kinect-v1": _modes((640, 480, 525)),
    "kinect-v2": _modes((512, 424, 365.456, 254.878, 205.395), mirrored=True),
    "azure-kinect": _modes(*_AZURE, distortion=_AZURE_LENS),
    "orbbec-femto-bolt": _modes(*_AZURE, distortion=_FEMTO_LENS),
    "realsense-d405": _modes(*_D435, unit_mm=0.1),
    "realsense-d415": _modes((1280, 720, 940), (848, 480, 623), (640, 480, 627)),
    "realsense-d435": _modes(*_D435),
    "realsense-d455": _modes(*_D435),
    "realsense-sr300": _modes(
        (640, 480, 473, 310, 245), (640, 240, 473, 310, 122.5, 236.5), unit_mm=0.125
    ),
    "realsense-l515": _modes((1024, 768, 735), (640, 480, 459), unit_mm=0.25),
    "truedepth-iphone-11-pro": _truedepth(435, (640, 360, 478), (320, 180, 239)),
    "truedepth-ipad-pro-4gen": _truedepth(597),
    # Calibrated on a board: this iPad's own files say 565, which is 6% too long.
    "truedepth-ipad-pro-5gen": _truedepth(530),
}
