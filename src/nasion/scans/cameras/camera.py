"""The model of a depth camera, and how it carries over to a frame of another size."""

import os
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any

from nasion.errors import NasionError
from nasion.scans.cameras.intrinsics import read_intrinsics
from nasion.scans.cameras.presets import PRESETS
from nasion.scans.files import decoding, naming

# A frame with a shorter side than this is more likely a head crop than a scaled whole frame.
_SMALLEST_WHOLE_FRAME_PX, _SMALLEST_SCALABLE_FRAME_PX = 192, 120
NAMES_BESIDE = (
    *("{}.json", "{}_metadata.csv", "camera.json", "intrinsics.json", "calibration.json"),
    *("camera_info.yaml", "camera.yaml", "metadata.json"),
)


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
        distortion: k1, k2, p1, p2 and optionally k3 to k6, in OpenCV's order; empty for none.
        inverse_distortion: The coefficients undo the lens, as RealSense's inverse model does.
        along_ray: Frames hold the distance along each pixel's ray, not along the camera's axis.
        is_crop: The principal point is stated for a crop, as by `cropped`, and may lie anywhere.
        source: Where the numbers came from, such as "preset kinect-v2" or "file camera.json".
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
    distortion: tuple[float, ...] = ()
    inverse_distortion: bool = False
    along_ray: bool = False
    is_crop: bool = False
    source: str = field(default="", compare=False)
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
                raise NasionError(
                    f"The camera's {name} is {value!r:.40}; it must be {wanted}.", "bad_camera"
                )
            object.__setattr__(self, name, kind(value))
        if (self.width is None) != (self.height is None):
            raise NasionError("The camera has only one of width and height; give both or neither.")
        for name in ("mirrored", "along_ray"):
            if getattr(self, name) not in (True, False):
                raise NasionError(f"The camera's `{name}` must be true or false.", "bad_camera")
        object.__setattr__(self, "distortion", _eight_coefficients(self.distortion))

    def __str__(self) -> str:
        notes = [
            f"fx {self.fx:.5g}, fy {self.fy:.5g}",
            self.depth_unit_mm and f"{self.depth_unit_mm:g} mm a count",
            self.distortion and "lens distortion",
            self.mirrored and "mirrored",
            self.along_ray and "depth along the ray",
            self.is_crop and "crop",
        ]
        return f"{self.source or 'given intrinsics'} ({', '.join(map(str, filter(None, notes)))})"

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> "Camera":
        """The camera of a preset's name or of a calibration file."""
        name = str(source).strip().lower().replace("_", "-").replace(" ", "-")
        for preset in (name, f"realsense-{name}", f"orbbec-{name}"):
            if preset in PRESETS and isinstance(source, str):
                return _preset(preset)
        if not os.path.exists(source):  # noqa: PTH110 (Path.exists raises on an overlong name.)
            devices = [preset for preset in PRESETS if preset.startswith(name + "-")]
            cause = "differs from one device to another" if name == "truedepth" else None
            raise NasionError(
                f"The camera {os.fspath(source)!r} {cause or 'is neither a file nor a preset'}; "
                f"the presets are {', '.join(devices if cause else PRESETS)}.",
                "unknown_camera",
            )
        if Path(source).suffix.lower() in (".bag", ".mcap", ".db3", ".mkv", ".r3d"):
            raise NasionError(
                f"{os.fspath(source)}: This is a recording, not a calibration file. Give it as the "
                "scan, and it brings its own camera.",
                "no_intrinsics",
            )
        modes = read_intrinsics(source)
        with naming(source), decoding("a calibration file"):
            return cls.of_modes(modes, f"file {Path(source).name}")

    @classmethod
    def beside(cls, path: Path) -> "Camera | None":
        """The camera of a calibration file in the same folder as a frame, if there is one."""
        for name in NAMES_BESIDE:
            if os.path.isfile(file := path.with_name(name.format(path.stem))):  # noqa: PTH113
                try:
                    return replace(cls.load(file), source=f"file {file.name} beside the frames")
                except NasionError as error:
                    if error.reason != "no_intrinsics":
                        raise
        return None

    @classmethod
    def of_modes(cls, modes: list[dict[str, Any]], source: str) -> "Camera":
        """The camera with these fields at each of its resolutions, the usual one first."""
        crop = modes[0].get("crop")
        usual, *others = (
            cls(**{name: value for name, value in mode.items() if name != "crop"}, source=source)
            for mode in modes
        )
        camera = replace(usual, other_modes=tuple(others))
        return camera.cropped(*crop) if crop else camera

    @staticmethod
    def presets() -> dict[str, "Camera"]:
        """Each preset's name, and its camera in the most usual mode."""
        return {name: _preset(name) for name in PRESETS}

    def cropped(
        self, left: float, top: float, width: int | None = None, height: int | None = None
    ) -> "Camera":
        """The camera of crops that begin at this pixel of a whole frame of `width` x `height`.

        That size is needed only where the camera has several.
        """
        if width is None or height is None:
            width, height = self.width, self.height
            if self.other_modes or self.scalable or (width is None and None in (self.cx, self.cy)):
                raise NasionError(
                    "The size of the whole frame is unknown; state it with the crop's offset.",
                    "needs_crop_offset",
                )
        whole: Any = self.for_frame(height, width) if width and height else self
        centre: Any = {"cx": whole.cx - left, "cy": whole.cy - top}
        return replace(whole, width=None, height=None, is_crop=True, **centre)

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
        size: Any = {"width": columns, "height": rows, "scalable": False, "other_modes": ()}
        return replace(self, fx=fx, fy=fy, cx=cx, cy=cy, **size)

    def _intrinsics_at(self, rows: int, columns: int) -> tuple[float, float, Any, Any]:
        if self.width is None and not self.is_crop and self._centred_on_more(rows, columns):
            raise NasionError(
                f"The frame is {columns}x{rows}, but the principal point ({self.cx:.0f}, "
                f"{self.cy:.0f}) is the middle of a larger one. If it is a crop, state where it "
                "begins in the whole frame: at 0, 0 if cx and cy already allow for that.",
                "needs_crop_offset",
            )
        if self.width is None or (self.height, self.width) == (rows, columns):
            return self.fx, self.fy, self.cx, self.cy
        modes = [self, *self.other_modes]
        for mode in sorted(modes, key=lambda m: (abs((m.width or 0) - columns), m.height != rows)):
            if scale := mode._scale_to(rows, columns):
                cx, cy = (c if c is None else (c + 0.5) * scale - 0.5 for c in (mode.cx, mode.cy))
                return mode.fx * scale, mode.fy * scale, cx, cy
            if scale := mode._scale_to(columns, rows):  # Turned on its side, either way round.
                return mode.fy * scale, mode.fx * scale, None, None
        smaller = columns <= self.width and rows <= (self.height or 0)
        if self.preset and smaller and not self.other_modes:
            return self.fx, self.fy, None, None
        sizes = ", ".join(f"{mode.width}x{mode.height}" for mode in modes)
        raise NasionError(
            f"The frame is {columns}x{rows}, but the camera's intrinsics are for {sizes}, so its "
            "focal length is unknown. Give the intrinsics of this frame or, if it is a crop, state "
            "where it begins in the whole frame.",
            "needs_crop_offset" if smaller else "needs_camera",
        )

    def _centred_on_more(self, rows: int, columns: int) -> bool:
        """Whether the principal point is the middle of a usual frame that is much larger."""
        if self.cx is None or self.cy is None or self.cx < 0.65 * columns or self.cy < 0.65 * rows:
            return False
        return min(self.cx, self.cy) > 700 or any(
            abs(2 * self.cx / mode["width"] - 1) < 0.07 > abs(2 * self.cy / mode["height"] - 1)
            for modes in PRESETS.values()
            for mode in modes
            if mode["width"] >= 512
        )

    def _scale_to(self, rows: int, columns: int) -> float | None:
        """The factor from the stated size, if such a frame is surely the whole view."""
        if self.width is None or self.height is None:
            return None
        scale = columns / self.width
        same_shape = abs(self.height * scale - rows) < 0.5
        whole_factor = max(columns, self.width) % min(columns, self.width) == 0
        least = _SMALLEST_SCALABLE_FRAME_PX if self.scalable else _SMALLEST_WHOLE_FRAME_PX
        sure = min(rows, columns) >= least and (whole_factor or self.scalable)
        return scale if same_shape and (sure or scale == 1) else None


_RANGES: list[tuple[str, float, float, type, str]] = [
    *((name, 10, 1e7, float, "a focal length in pixels, such as 525") for name in ("fx", "fy")),
    *((name, -1e7, 1e7, float, "a position in pixels") for name in ("cx", "cy")),
    ("depth_unit_mm", 1e-6, 1e6, float, "the millimetres in one count, such as 1 or 0.25"),
    *((name, 1, 1e8, int, "a count of pixels") for name in ("width", "height")),
]


def not_a_camera(given: object) -> NasionError:
    """The error for a preset's name, or anything else, in place of a `Camera`."""
    return NasionError(
        f"Expected a Camera, not {type(given).__name__}; Camera.load makes one of a preset's name "
        "or a calibration file.",
        "needs_camera",
    )


def _eight_coefficients(given: Iterable[float] | None) -> tuple[float, ...]:
    """All of k1 to k6, p1 and p2; or none, if all are zero."""
    try:
        values = tuple(map(float, () if given is None else given))
    except (TypeError, ValueError):
        values = (1.0,)
    if any(values) and (len(values) < 4 or any(values[8:]) or not sum(map(abs, values)) < 1e4):
        raise NasionError(
            "The camera's distortion must be the numbers k1, k2, p1, p2 and optionally k3 to k6.",
            "bad_camera",
        )
    return (*values, 0.0, 0.0, 0.0, 0.0)[:8] if any(values) else ()


def _preset(name: str) -> Camera:
    return Camera.of_modes([mode | {"preset": name} for mode in PRESETS[name]], f"preset {name}")
