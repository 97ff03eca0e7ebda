"""The RealSense source, against the SDK's software device and its playback."""

import threading
from contextlib import closing
from itertools import islice

import numpy as np
import pyrealsense2 as rs
import pytest

from nasion import NasionError, read_scans
from nasion.live.sources import open_source, realsense

DEPTH = np.arange(4000, 4000 + 48 * 64, dtype=np.uint16).reshape(48, 64)


class Socket:
    """Where pipelines look for cameras: a context that holds only what a test puts in it."""

    def __init__(self):
        self.empty()

    def empty(self):
        self.context = rs.context({"dds": False, "device-mask": int(rs.product_line.sw_only)})
        self.held = held = []  # A context keeps only weak references to its devices.
        self.context.set_devices_changed_callback(lambda news: held.append(news.get_new_devices()))


class SoftwareCamera(threading.Thread):
    def __init__(self, socket, serial):
        super().__init__(daemon=True)
        self.socket, self.unplugged, self.device = socket, threading.Event(), rs.software_device()
        self.device.register_info(rs.camera_info.serial_number, serial)
        self.sensor, lens, stream = (
            self.device.add_sensor("Depth"),
            rs.intrinsics(),
            rs.video_stream(),
        )
        lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = 64, 48, 50, 51, 31, 23
        lens.model, lens.coeffs = rs.distortion.brown_conrady, [0.05, 0, 0, 0, 0]
        stream.type, stream.fmt, stream.bpp, stream.fps = rs.stream.depth, rs.format.z16, 2, 30
        stream.width, stream.height, stream.intrinsics = 64, 48, lens
        self.profile = self.sensor.add_video_stream(stream, True).as_video_stream_profile()
        self.device.add_to(socket.context)
        self.start()

    def run(self):
        number = 0
        while not self.unplugged.wait(0.01):
            frame, number = rs.software_video_frame(), number + 1
            frame.bpp, frame.stride, frame.profile, frame.depth_units = (
                2,
                128,
                self.profile,
                0.00025,
            )
            frame.pixels, frame.frame_number, frame.timestamp = DEPTH, number, 10.0 * number
            self.sensor.on_video_frame(frame)

    def unplug(self):
        self.unplugged.set()
        self.join()
        self.socket.empty()


@pytest.fixture
def socket(monkeypatch):
    socket, pipeline = Socket(), rs.pipeline
    monkeypatch.setattr(rs, "pipeline", lambda: pipeline(socket.context))
    monkeypatch.setattr(realsense, "SILENCE_S", 0.05)
    return socket


def first_scan(moments):
    return next(moment.scan for moment in islice(moments, 200) if moment.scan)


def test_frames_come_with_their_camera_and_go_on_after_it_is_plugged_in_again(socket):
    camera, notices = SoftwareCamera(socket, "111"), []
    with closing(open_source("realsense", notice=notices.append)) as moments:
        scan = first_scan(moments)
        np.testing.assert_array_equal(scan.values, DEPTH / 4)
        assert (scan.camera.fx, scan.camera.fy, scan.camera.cx, scan.camera.cy) == (50, 51, 31, 23)
        assert scan.camera.distortion[0] == pytest.approx(0.05)

        camera.unplug()
        other = SoftwareCamera(socket, "222")
        waiting = list(islice(moments, 16))[4:]
        assert not any(moment.scan for moment in waiting) and "stopped" in notices[-1]
        assert waiting[-1].time_s > waiting[0].time_s

        other.unplug()
        camera = SoftwareCamera(socket, "111")
        assert first_scan(moments) and "back" in notices[-1]
        camera.unplug()


def test_no_camera_is_an_error(socket):
    with pytest.raises(NasionError, match="plugged in"):
        next(open_source("realsense:111"))


def test_playback_gives_what_the_reader_of_recordings_does(socket, shared_data):
    bag = shared_data / "recordings" / "realsense.bag"
    socket.held.append(socket.context.load_device(str(bag)))
    stored = list(read_scans(bag))
    with closing(open_source("realsense", fps=6)) as moments:
        scan = first_scan(moments)
    assert any(np.array_equal(scan.values, frame.values) for frame in stored)
    assert scan.camera.fx == pytest.approx(stored[0].camera.fx)
