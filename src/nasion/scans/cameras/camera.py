"""The pinhole model of a depth camera, and how it carries over to a frame of another size."""

import os
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from typing import Any

from nasion.errors import NasionError
from nasion.scans.cameras.intrinsics import read_intrinsics
from nasion.scans.cameras.presets import PRESETS
from nasion.scans.files import decoding, naming

# A frame with a shorter side than this is more likely a head crop than a scaled whole frame.
_SMALLEST_WHOLE_FRAME_PX = 192


@dataclass(frozen=True)
class Camera:
    """Intrinsics of a depth camera, in pixels.

    Attributes:
        fx, fy: Focal lengths.
        cx, cy: The principal point; the image's centre if None.
        depth_unit_mm: Millimetres in one count. If None, integer frames are in millimetres, and
            float frames in metres or millimetres as their values show.
        mirrored: Whether frames show the scene as a mirror does.
        width, height: The frame size that the intrinsics describe; any frame if None.
        scalable: The size is only a reference, as in Apple's form, and the intrinsics describe
            every whole frame of that shape.
        preset: The name of the preset that this came from.
        other_modes: The same camera at its other resolutions.
    """

    fx: float
    fy: float
    cx: float | None = None
    cy: float | None = None
    depth_unit_mm: float | None = None
    mirrored: bool = False
    _: KW_ONLY
    width: int | None = None
    height: int | None = None
    scalable: bool = False
    preset: str | None = None
    other_modes: tuple["Camera", ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        for name, low, high, kind, wanted in _RANGES:
            value = getattr(self, name)
            if value is None and name not in ("fx", "fy"):
                continue
            number = isinstance(value, Real) and not isinstance(value, bool)
            if not (number and low <= value <= high and (kind is float or value == int(value))):
                raise NasionError(f"The camera's {name} is {value!r:.40}; it must be {wanted}.")
            object.__setattr__(self, name, kind(value))
        if (self.width is None) != (self.height is None):
            raise NasionError("The camera has only one of width and height; give both or neither.")
        if self.mirrored not in (True, False):
            raise NasionError("The camera's `mirrored` must be true or false.")

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> "Camera":
        """The camera of a preset's name or of an intrinsics file."""
        if isinstance(source, str):
            name = source.strip().lower().replace("_", "-").replace(" ", "-")
            for preset in (name, f"realsense-{name}"):
                if preset in PRESETS:
                    return _preset(preset)
        if not os.path.exists(source):  # noqa: PTH110 (Path.exists raises on an overlong name.)
            raise NasionError(
                f"The camera {os.fspath(source)!r} is neither a file nor a preset; "
                f"the presets are {', '.join(PRESETS)}."
            )
        modes = read_intrinsics(source)
        with naming(source), decoding("an intrinsics file"):
            usual, *others = (cls(**mode) for mode in modes)
        return replace(usual, other_modes=tuple(others))

    @staticmethod
    def presets() -> dict[str, "Camera"]:
        """Each preset's name, and its camera in the most usual mode."""
        return {name: _preset(name) for name in PRESETS}

    def frame_sizes(self) -> list[tuple[int, int]]:
        """The (rows, columns) of the whole frames that this camera is known to give."""
        modes = [self, *self.other_modes]
        return [(m.height, m.width) for m in modes if m.height and m.width and not m.scalable]

    def for_frame(self, rows: int, columns: int) -> "Camera":
        """The intrinsics of a frame of this size, with its centre filled in.

        Raises:
            NasionError: The frame's focal length does not follow from the stated one.
        """
        fx, fy, cx, cy = self._intrinsics_at(rows, columns)
        cx = (columns - 1) / 2 if cx is None else cx
        cy = (rows - 1) / 2 if cy is None else cy
        return Camera(fx, fy, cx, cy, self.depth_unit_mm, self.mirrored, width=columns, height=rows)

    def _intrinsics_at(self, rows: int, columns: int) -> tuple[float, float, Any, Any]:
        if self.width is None or (self.height, self.width) == (rows, columns):
            return self.fx, self.fy, self.cx, self.cy
        modes = [self, *self.other_modes]
        for mode in sorted(modes, key=lambda mode: abs((mode.width or 0) - columns)):
            if scale := mode._scale_to(rows, columns):
                cx, cy = (c if c is None else (c + 0.5) * scale - 0.5 for c in (mode.cx, mode.cy))
                return mode.fx * scale, mode.fy * scale, cx, cy
            if scale := mode._scale_to(columns, rows):  # Turned on its side, either way round.
                return mode.fy * scale, mode.fx * scale, None, None
        cropped = columns <= self.width and rows <= (self.height or 0)
        if self.preset and cropped and all(mode.fx == self.fx for mode in modes):
            return self.fx, self.fy, None, None
        sizes = ", ".join(f"{mode.width}x{mode.height}" for mode in modes)
        raise NasionError(
            f"The frame is {columns}x{rows}, but the camera's intrinsics are for {sizes}, so its "
            "focal length is unknown. Give intrinsics for this frame: a crop keeps the focal "
            f'length of its whole frame, as in {{"fx": {self.fx:.1f}, "fy": {self.fy:.1f}}}.'
        )

    def _scale_to(self, rows: int, columns: int) -> float | None:
        """The factor from the stated size, if such a frame is surely the whole view."""
        if self.width is None or self.height is None:
            return None
        scale = columns / self.width
        same_shape = abs(self.height * scale - rows) < 0.5
        whole_factor = max(columns, self.width) % min(columns, self.width) == 0
        sure = min(rows, columns) >= _SMALLEST_WHOLE_FRAME_PX and (whole_factor or self.scalable)
        return scale if same_shape and (sure or scale == 1) else None


_RANGES: list[tuple[str, float, float, type, str]] = [
    *((name, 10, 1e7, float, "a focal length in pixels, such as 525") for name in ("fx", "fy")),
    *((name, -1e7, 1e7, float, "a position in pixels") for name in ("cx", "cy")),
    ("depth_unit_mm", 1e-6, 1e6, float, "the millimetres in one count, such as 1 or 0.25"),
    *((name, 1, 1e8, int, "a count of pixels") for name in ("width", "height")),
]


def _preset(name: str) -> Camera:
    modes, unit_mm, mirrored = PRESETS[name]
    usual, *others = (
        Camera(focal, focal, cx, cy, unit_mm, mirrored, width=width, height=height, preset=name)
        for width, height, focal, cx, cy in modes
    )
    return replace(usual, other_modes=tuple(others))
