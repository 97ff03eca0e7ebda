"""Raw frames from a pipe, which may be fed by a camera or, much faster, from a file.

A thread reads ahead. A frame that it had to wait for is timed by its arrival, and one that was
there already comes a frame's interval after the last, so a recording keeps its own pace. Stale
frames are dropped if the thread has mostly had to wait, or if their taker is slower than that pace.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator
from typing import NamedTuple

import numpy as np

from nasion.errors import NasionError
from nasion.live.sources.moments import SILENCE_S, Moment, scan_or_none
from nasion.scans import Camera, Reading, limits

_STALE_S, _MOST_BEHIND_S = 0.2, 1.0
_WAITED_S = 0.006
_MOST_HELD = 48


class _Frame(NamedTuple):
    content: bytearray
    arrived_s: float  # On the monotonic clock.
    time_s: float


def frame_shape(camera: Camera | None, size: tuple[int, int] | None) -> tuple[int, int]:
    """The rows and columns of raw frames: as stated, or else the camera's only size."""
    if camera is None:
        raise NasionError("Raw frames need their camera: a preset, or its file.", "needs_camera")
    if size is None and len(camera.frame_sizes()) != 1:
        raise NasionError("The size of the raw frames is unknown; state it.", "needs_size")
    rows, columns = size[::-1] if size else camera.frame_sizes()[0]
    if min(rows, columns) < 1:
        raise NasionError(f"A frame cannot be {columns}x{rows}; state its size.", "needs_size")
    limits.check_counts(rows * columns)
    return rows, columns


def pipe_frames(
    descriptor: int,
    shape: tuple[int, int],
    reading: Reading,
    fps: float,
    notice: Callable[[str], object],
) -> Generator[Moment, None, None]:
    """The frames of an open file, until its end."""
    camera = reading.camera and reading.adjusted(reading.camera)
    reader = _Reader(descriptor, 2 * shape[0] * shape[1], 1 / fps)
    reader.start()
    try:
        while (taken := reader.take()) is not None:
            content, _, time_s = taken
            depth = np.frombuffer(content, "<u2")
            yield Moment(scan_or_none(depth.reshape(shape), camera) if content else None, time_s)
    finally:
        reader.stop()
    if reader.failure:
        raise reader.failure
    if reader.leftover:
        ending = f"The input ended {reader.leftover:,} bytes into a frame of {shape[1]}x{shape[0]}"
        if not reader.count:
            raise NasionError(f"{ending}; check the frames' size.", "needs_size")
        notice(f"{ending}. If it was not cut off, check the frames' size.")


class _Reader(threading.Thread):
    def __init__(self, descriptor: int, size: int, interval_s: float) -> None:
        super().__init__(daemon=True)
        self._descriptor, self._size, self._interval_s = descriptor, size, interval_s
        self._held: deque[_Frame] = deque()
        self._changed, self._ended = threading.Condition(), False
        self._ticked_s = self._taken_s = time.monotonic()
        self._time_s = self._behind_s = self._waited_share = 0.0
        self.count = self.leftover = 0
        self.failure: OSError | None = None

    def run(self) -> None:
        try:
            while not self._ended:
                # Unbuffered, since a buffer's lock would keep Python from exiting.
                asked_s, content = time.monotonic(), bytearray(os.read(self._descriptor, 1))
                waited = time.monotonic() - asked_s > _WAITED_S
                while content and (missing := self._size - len(content)):
                    if not (part := os.read(self._descriptor, missing)):
                        break
                    content += part
                if len(content) < self._size:
                    self.leftover = len(content)
                    break
                self._hold(content, waited)
        except OSError as error:
            self.failure = error
        finally:
            self.stop()

    def stop(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def take(self) -> _Frame | None:
        """The next fresh frame; one without content after a silence; None at the end."""
        with self._changed:
            busy_s = min(time.monotonic() - self._taken_s, _STALE_S)  # One stall is no slowness.
            self._behind_s = max(self._behind_s + busy_s - self._interval_s, 0)
            given = self._changed.wait_for(lambda: self._held or self._ended, SILENCE_S)
            self._taken_s = time.monotonic()
            if not given:
                return self._timed(bytearray(), waited=True)
            self._drop_stale()
            self._changed.notify_all()
            return self._held.popleft() if self._held else None

    def _hold(self, content: bytearray, waited: bool) -> None:
        with self._changed:
            self._held.append(self._timed(content, waited))
            self._waited_share += (waited - self._waited_share) / 8
            self.count += 1
            self._changed.notify_all()
            while self._drop_stale() >= _MOST_HELD and not self._ended:
                self._changed.wait(_STALE_S / 4)
            self._ticked_s = time.monotonic()

    def _timed(self, content: bytearray, waited: bool) -> _Frame:
        before_s, self._ticked_s = self._ticked_s, time.monotonic()
        if self.count:
            self._time_s += self._ticked_s - before_s if waited else self._interval_s
        return _Frame(content, self._ticked_s, self._time_s)

    def _drop_stale(self) -> int:
        while (
            (self._waited_share > 0.5 or self._behind_s > _MOST_BEHIND_S)
            and len(self._held) > 1
            and self._held[0].arrived_s < time.monotonic() - _STALE_S
        ):
            self._held.popleft()
            self._behind_s = max(self._behind_s - self._interval_s, 0)
        return len(self._held)
