"""Raw frames from a pipe."""

import os
import threading
import time

import numpy as np
import pytest

from nasion import Camera, NasionError, Reading
from nasion.live.sources.pipe import frame_shape, pipe_frames

SHAPE, READING = (12, 16), Reading(Camera(365, 365))


def frame(number):
    return np.full(SHAPE, 1000 + number, "<u2").tobytes()


def number_of(moment):
    return int(moment.scan.values[0, 0]) - 1000


def test_a_recording_loses_no_frame_and_keeps_its_own_pace(tmp_path):
    (path := tmp_path / "a.raw").write_bytes(b"".join(map(frame, range(200))) + bytes(384 + 10))
    notices = []
    with path.open("rb") as file:
        *moments, blank = pipe_frames(file.fileno(), SHAPE, READING, 1.0, notices.append)
    assert [*map(number_of, moments)] == [*range(200)] and blank.scan is None
    assert np.median(np.diff([moment.time_s for moment in moments])) == pytest.approx(1)
    assert "10 bytes into a frame of 16x12" in notices[0]


def test_a_slow_taker_of_a_camera_gets_fresh_frames_and_hears_of_a_silence():
    source, sink = os.pipe()

    def camera():
        for number in range(1, 41):
            time.sleep(0.02)
            os.write(sink, frame(number))

    os.write(sink, frame(0))
    moments = pipe_frames(source, SHAPE, READING, 50.0, print)
    assert number_of(next(moments)) == 0
    (thread := threading.Thread(target=camera)).start()
    thread.join()
    taken = list(iter(lambda: next(moments).scan, None))
    assert len(taken) < 20 and taken[-1].values[0, 0] == 1040
    os.close(sink)
    assert list(moments) == []
    os.close(source)


def test_input_shorter_than_a_frame_is_refused(tmp_path):
    (path := tmp_path / "a.raw").write_bytes(bytes(100))
    with path.open("rb") as file, pytest.raises(NasionError, match="size"):
        list(pipe_frames(file.fileno(), SHAPE, READING, 30.0, print))


def test_the_size_is_stated_or_the_cameras_only_one():
    assert frame_shape(Camera.load("kinect-v2"), None) == (424, 512)
    assert frame_shape(READING.camera, (16, 12)) == SHAPE
    for camera, size in [
        (None, (4, 4)),
        *((READING.camera, s) for s in (None, (0, 4), (9999,) * 2)),
    ]:
        with pytest.raises(NasionError):
            frame_shape(camera, size)
