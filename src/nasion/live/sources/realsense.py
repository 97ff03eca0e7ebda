"""Frames from a RealSense camera, through its maker's SDK, which keeps only the newest one."""

import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from typing import Any

import numpy as np

from nasion.errors import NasionError
from nasion.live.sources.moments import SILENCE_S, Moment, scan_or_none
from nasion.scans import Camera, Reading, Scan

try:
    import pyrealsense2 as rs
except ImportError as error:
    raise NasionError(
        f'A RealSense needs: pip install "nasion[realsense]" ({error})', "needs_extra"
    ) from None

_MOST_SILENCES = 6  # Then the camera is opened anew.


def realsense_frames(
    serial: str,
    reading: Reading,
    size: tuple[int, int] | None,
    fps: float,
    notice: Callable[[str], object],
) -> Generator[Moment, None, None]:
    """Frames without end. A camera that is unplugged is waited for; no other takes its place."""
    began_s, lost = time.monotonic(), False
    try:
        pipeline, serial = _start(serial, size, fps)
    except RuntimeError as error:
        raise NasionError(
            f"The RealSense cannot be started ({error}). Check that it is plugged in, that no other"
            " program has it, and that it has this frame size and rate.",
            "no_camera",
        ) from None
    while True:
        if pipeline:
            with closing(_until_silent(pipeline, reading)) as frames:
                for given, scan in frames:
                    if given and lost:
                        notice("The camera is back.")
                    lost &= not given
                    yield Moment(scan, time.monotonic() - began_s)
            if not lost:
                notice("The camera has stopped; waiting for it to come back.")
            pipeline, lost = None, True
        time.sleep(SILENCE_S)
        yield Moment(None, time.monotonic() - began_s)
        with suppress(RuntimeError):
            pipeline, _ = _start(serial, size, fps)


def _start(serial: str, size: tuple[int, int] | None, fps: float) -> tuple[Any, str]:
    """A running pipeline, and its camera's serial number."""
    config, pipeline = rs.config(), rs.pipeline()
    if serial:
        config.enable_device(serial)
    config.enable_stream(rs.stream.depth, *(size or (0, 0)), rs.format.z16, round(fps))
    if not config.can_resolve(pipeline):  # `start` would wait for many seconds.
        raise RuntimeError("no camera offers such a depth stream")
    return pipeline, pipeline.start(config).get_device().get_info(rs.camera_info.serial_number)


def _until_silent(
    pipeline: Any, reading: Reading
) -> Generator[tuple[bool, Scan | None], None, None]:
    """Whether a frame came in time, and its scan."""
    silences = 0
    try:
        while silences < _MOST_SILENCES:
            given, frames = pipeline.try_wait_for_frames(int(1000 * SILENCE_S))
            depth = given and frames.get_depth_frame()
            silences = 0 if depth else silences + 1
            yield (True, _scan(depth, reading)) if depth else (False, None)
    except RuntimeError:  # The SDK's one kind of error.
        return
    finally:
        with suppress(RuntimeError):
            pipeline.stop()


def _scan(depth: Any, reading: Reading) -> Scan | None:
    lens = depth.profile.as_video_stream_profile().intrinsics
    camera = Camera(
        *(lens.fx, lens.fy, lens.ppx, lens.ppy, round(1000 * depth.get_units(), 6)),
        width=lens.width,
        height=lens.height,
        distortion=lens.coeffs,
        inverse_distortion=lens.model == rs.distortion.inverse_brown_conrady,
        source="the RealSense's own",
    )
    return scan_or_none(np.asarray(depth.get_data()), reading.adjusted(camera))
