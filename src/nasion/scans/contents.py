"""What a file holds before it becomes a `Scan`, and what its reader can be told."""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.scans.cameras.camera import Camera, not_a_camera


class Surface(NamedTuple):
    """A mesh or a cloud, with its unit and time if the file states them."""

    points: Array
    triangles: Array | None = None
    unit_mm: float | None = None
    time_s: float | None = None


class Frame(NamedTuple):
    """Depth values, with their camera and time if the file states them."""

    values: Array
    camera: Camera | None = None
    time_s: float | None = None


@dataclass(frozen=True)
class Reading:
    """What files do not say themselves. The readers take it wherever they take a camera.

    Attributes:
        camera: For depth frames, but for those of a recording that has its own.
        stream: The depth stream of a recording, or the array of an .npz, that has several.
        unit_mm: Millimetres in one unit of a mesh or a cloud.
        depth_unit_mm: Millimetres in one count of a frame, whatever its camera says.
        crop: The arguments of `Camera.cropped`, for frames that are crops.
        along_ray: Frames hold the distance along each pixel's ray.
    """

    camera: Camera | None = None
    _: KW_ONLY
    stream: str | None = None
    unit_mm: float | None = None
    depth_unit_mm: float | None = None
    crop: tuple[int, ...] | None = None
    along_ray: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.camera, Camera | None):
            raise not_a_camera(self.camera)

    def adjusted(self, camera: Camera) -> Camera:
        """The camera, with what has been stated about its frames."""
        if self.crop is not None:
            camera = camera.cropped(*self.crop)
        if self.depth_unit_mm is not None:
            camera = replace(camera, depth_unit_mm=self.depth_unit_mm)
        return replace(camera, along_ray=True) if self.along_ray else camera


def choose_stream(names: Collection[str], wanted: str | None) -> str:
    """The stream that is wanted, or else the only one."""
    if not names:
        raise NasionError("It holds no depth stream; record depth, not only colour.", "not_depth")
    if wanted in names or (wanted is None and len(names) == 1):
        return wanted or next(iter(names))
    problem = "It has several depth streams" if wanted is None else f"It has no stream {wanted!r}"
    raise NasionError(f"{problem}; choose one of {', '.join(sorted(names)):.1000}.", "needs_stream")
