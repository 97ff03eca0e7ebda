"""The usable frames of a file, which may be one scan or a video, and their fusion."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from nasion.errors import MixtureError, NasionError, NoFaceError
from nasion.recognition import Recognizer, Template
from nasion.scans import Camera, Reading, Scan, read_scans, scan_files

Result = TypeVar("Result")

MAX_FRAMES = 1000
_MOST_LISTED = 8


def map_frames(
    job: Callable[[Scan], Result],
    path: Path,
    camera: Camera | Reading | None,
    name: str = "",
    most: int = MAX_FRAMES,
) -> list[tuple[str, Result]]:
    """What messages call each frame in which the job finds a face, and job(frame).

    Args:
        name: What to call a file, if not by its path.
        most: More frames than this are refused.

    Raises:
        NoFaceError: It finds none; the cause is that of the last frame.
    """
    results, refusal = [], NoFaceError("It holds no frames.")
    for count, (source, frame) in enumerate(_frames(path, camera, name or str(path))):
        if count == most:
            raise NasionError(f"{path}: It has over {most} frames; use a shorter clip.")
        try:
            results.append((source, job(frame)))
        except NoFaceError as error:
            refusal = NoFaceError(str(error), error.reason)  # Its traceback holds the scan.
    if not results:
        raise NoFaceError(f"{path}: {refusal}", refusal.reason)
    return results


def map_with_cameras(
    job: Callable[[Scan], Result],
    path: Path,
    camera: Camera | Reading | None,
    name: str = "",
    most: int = MAX_FRAMES,
) -> tuple[list[tuple[str, Result]], list[str]]:
    """`map_frames`, and a description of each camera that its results were seen with."""
    cameras: dict[str, str] = {}  # One for each source, since focus moves between frames.

    def noting(scan: Scan) -> Result:
        result = job(scan)
        if scan.camera:
            cameras.setdefault(scan.camera.source, str(scan.camera))
        return result

    return map_frames(noting, path, camera, name, most), list(cameras.values())


def fuse_frames(recognizer: Recognizer, frames: Sequence[tuple[str, Template]]) -> Template:
    """`recognizer.fuse`, with a refusal that names the frames of each person.

    Raises:
        MixtureError: They show more than one person.
    """
    try:
        return recognizer.fuse([template for _, template in frames])
    except MixtureError as error:
        groups = [f"({listed([frames[i][0] for i in group])})" for group in error.groups]
        raise MixtureError(f"{error} They group as {listed(groups)}.", error.groups) from None


def listed(names: Sequence[str]) -> str:
    """The first few, for a message."""
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def _frames(path: Path, camera: Camera | Reading | None, name: str) -> Iterator[tuple[str, Scan]]:
    if path.is_dir() and (files := scan_files(path)):
        for file in files:
            with suppress(NoFaceError):  # Recordings often begin with empty frames.
                yield from _frames(file, camera, str(file))
        return
    frames = read_scans(path, camera=camera)
    first, second = next(frames), next(frames, None)
    if second is None:
        yield name, first
        return
    yield from ((f"{name} frame 1", first), (f"{name} frame 2", second))
    for number, frame in enumerate(frames, 3):
        yield f"{name} frame {number}", frame
