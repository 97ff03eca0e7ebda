"""The usable frames of a file, which may be one scan or a video."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from nasion.errors import NasionError, NoFaceError
from nasion.scans import Camera, Scan, read_scans

Result = TypeVar("Result")

MAX_FRAMES = 1000


def map_frames(job: Callable[[Scan], Result], path: Path, camera: Camera | None) -> list[Result]:
    """job(frame) for each frame in which the job finds a face.

    Raises:
        NoFaceError: It finds none; the cause is that of the last frame.
    """
    results, refusal = [], "It holds no frames."
    for count, frame in enumerate(read_scans(path, camera=camera)):
        if count == MAX_FRAMES:
            raise NasionError(f"{path}: It has over {MAX_FRAMES} frames; use a shorter clip.")
        try:
            results.append(job(frame))
        except NoFaceError as error:
            refusal = str(error)
    if not results:
        raise NoFaceError(f"{path}: {refusal}")
    return results
