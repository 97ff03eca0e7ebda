"""The options that say how to read scans, which a command takes as one `Reading`."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nasion.cli.options import CameraOption, load_camera
from nasion.errors import NasionError

if TYPE_CHECKING:
    from nasion.scans import Reading

_UNITS_MM = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}


def _reading(
    camera_name: CameraOption = None,
    stream: Annotated[
        str | None, typer.Option(help="The depth stream of a recording that has several.")
    ] = None,
    unit: Annotated[
        str | None, typer.Option(help="A mesh's or cloud's unit: mm, cm, m, in, or a number of mm.")
    ] = None,
    depth_unit: Annotated[
        float | None, typer.Option(help="The millimetres in one count of a depth frame.")
    ] = None,
    crop: Annotated[
        str | None,
        typer.Option(help="Frames are crops that begin at X,Y, or X,Y,WIDTHxHEIGHT of the whole."),
    ] = None,
    along_ray: Annotated[
        bool, typer.Option("--along-ray", help="Frames hold the distance along each pixel's ray.")
    ] = False,
) -> "Reading":
    camera = load_camera(camera_name)
    from nasion.scans import Reading

    if crop is not None and not re.fullmatch(r"\d{1,6},\d{1,6}(,\d{1,6}x\d{1,6})?", crop):
        raise NasionError(f"--crop is {crop!r}; write it as 200,120 or as 200,120,640x480.")
    if unit is not None and unit not in _UNITS_MM and not re.fullmatch(r"[\d]*\.?\d+", unit):
        raise NasionError(f"--unit is {unit!r}; give mm, cm, m, in or a number of millimetres.")
    return Reading(
        camera,
        stream=stream,
        unit_mm=None if unit is None else _UNITS_MM.get(unit) or float(unit),
        depth_unit_mm=depth_unit,
        crop=None if crop is None else tuple(map(int, re.split("[,x]", crop))),
        along_ray=along_ray,
    )


def require_camera(paths: Sequence[Path], reading: "Reading") -> None:
    """Refuse once, before anything is written, a batch of frames of which none has a camera."""
    from nasion.scans import Camera, read_scans
    from nasion.scans.reading import FRAME_SUFFIXES, scan_suffix

    if reading.camera or not all(scan_suffix(path) in FRAME_SUFFIXES for path in paths):
        return
    for path in paths:
        with suppress(NasionError):  # A bad calibration file is reported with its frames.
            if Camera.beside(path) is None:
                continue
        return
    next(read_scans(paths[0], reading))


def reads_scans(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options in place of its keyword-only parameter `reading`."""
    shared = inspect.signature(_reading).parameters
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    parameters = [*own, *(p.replace(kind=p.KEYWORD_ONLY) for p in shared.values())]

    @functools.wraps(command)
    def with_options(**given: Any) -> None:
        reading = _reading(**{name: given.pop(name) for name in shared})
        command(**given, reading=reading)

    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_options
