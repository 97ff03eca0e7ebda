"""Timed frames from a folder, a video, a recording, a RealSense or standard input."""

import math
import os
import sys
from collections.abc import Callable, Generator
from dataclasses import replace
from pathlib import Path

from nasion.errors import NasionError
from nasion.live.sources.moments import Moment
from nasion.live.sources.pipe import frame_shape, pipe_frames
from nasion.scans import Camera, Reading, scan_suffix
from nasion.scans.reading import read_timed

__all__ = ["Moment", "open_source"]


def open_source(
    source: str | os.PathLike[str],
    reading: Camera | Reading | None = None,
    *,
    fps: float = 30.0,
    size: tuple[int, int] | None = None,
    notice: Callable[[str], object] = lambda text: None,
) -> Generator[Moment, None, None]:
    """A source's frames. Close the generator to release a camera.

    A file or a folder gives every frame. A live source drops those that are not taken in time, and
    gives a `Moment` without a scan twice a second while it is silent.

    Args:
        source: A path; "realsense" or "realsense:SERIAL"; or "-" for standard input, which holds
            headerless frames of little-endian 16-bit counts.
        fps: The rate of frames that carry no time, and that which a RealSense is asked for.
        size: The width and height of raw frames, or those which a RealSense is asked for.
        notice: Is told when a camera is lost, and when it is back.
    """
    reading = reading if isinstance(reading, Reading) else Reading(reading)
    if not 0 < fps < math.inf:
        raise NasionError(f"The frame rate is {fps}; give a positive number of frames a second.")
    if source == "-":
        if sys.stdin.isatty():
            raise NasionError("Standard input is a terminal; pipe a camera's frames into it.")
        shape = frame_shape(reading.camera, size)
        return pipe_frames(sys.stdin.fileno(), shape, reading, fps, notice)
    if isinstance(source, str) and source.partition(":")[0] == "realsense":
        from nasion.live.sources.realsense import realsense_frames

        return realsense_frames(source.partition(":")[2], reading, size, fps, notice)
    if size and scan_suffix(source) == ".raw" and not reading.crop:
        camera = reading.camera or Camera.beside(Path(source))
        reading = replace(reading, camera=camera and camera.for_frame(*frame_shape(camera, size)))
    return _file_frames(source, reading, fps)


def _file_frames(
    path: str | os.PathLike[str], reading: Reading, fps: float
) -> Generator[Moment, None, None]:
    first_s = None
    for number, (scan, time_s) in enumerate(read_timed(path, reading)):
        if time_s is None:
            yield Moment(scan, number / fps)
        else:
            first_s = time_s if first_s is None else first_s
            yield Moment(scan, time_s - first_s)
