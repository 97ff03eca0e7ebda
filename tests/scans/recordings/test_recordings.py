import sys
import tracemalloc

import numpy as np
import pytest
from scans.recordings import writing
from scans.samples import DEPTH

from nasion import Camera, NasionError, Reading, read_scans

FRAMES = [DEPTH + k for k in range(12)]


def first_depths(scans):
    return [round(float(scan.points[0, 2])) for scan in scans]


def noisy(rows, columns):
    noise = np.random.default_rng(0).integers(0, 50, (12, rows, columns))
    noise[:, 0, 0] = np.arange(12)
    return (600 + noise).astype("u2")


def read_until_the_cut(path):
    path.write_bytes(path.read_bytes()[: int(0.6 * path.stat().st_size)])
    scans = []
    with pytest.raises(NasionError, match="truncated"):
        scans.extend(read_scans(path))
    return first_depths(scans)


@pytest.mark.parametrize("name", ["a.bag", "a.mcap", "a.db3"])
@pytest.mark.parametrize(
    "form", ["16UC1", "32FC1", "16UC1; compressedDepth png", "32FC1; compressedDepth", "cloud"]
)
def test_a_bag_gives_its_frames_with_their_camera_and_times(tmp_path, name, form):
    scans = list(read_scans(writing.bag(tmp_path / name, FRAMES, form), Camera(100, 100)))
    assert [scan.time_s for scan in scans] == pytest.approx(100 + np.arange(12) / 10)
    np.testing.assert_allclose(scans[3].points[:, 2] * scans[3].unit_mm, FRAMES[3].ravel(), 1e-4)
    if form != "cloud":
        camera = scans[0].camera
        assert (camera.fx, camera.cy, camera.distortion[:2]) == (400, 18, (0.1, -0.02))
        assert str(camera).startswith("recording a")


def test_a_ros_2_bag_can_be_given_as_its_folder(tmp_path):
    folder = writing.bag(tmp_path / "a.db3", FRAMES).parent
    assert first_depths(read_scans(folder)) == list(range(600, 612))


def test_several_streams_are_listed_and_one_can_be_chosen(tmp_path):
    path = writing.bag(tmp_path / "a.bag", FRAMES, topics=["/left", "/right", "/ir"])
    with pytest.raises(NasionError, match=r"one of /left/image_raw, /right/image_raw\.") as refusal:
        next(read_scans(path))
    assert refusal.value.reason == "needs_stream"
    assert len(list(read_scans(path, Reading(stream="/right/image_raw")))) == 12


@pytest.mark.parametrize("compression", [None, "LZ4", "BZ2"])
def test_a_truncated_bag_gives_its_whole_frames_first(tmp_path, compression):
    path = writing.bag(tmp_path / "a.bag", noisy(100, 120), compression=compression)
    depths = read_until_the_cut(path)
    assert depths == list(range(600, 600 + len(depths))) and len(depths) >= 6


@pytest.mark.parametrize("name", ["a.mcap", "a.mkv"])
def test_other_truncated_recordings(tmp_path, name):
    write, shape = (writing.mkv, (288, 320)) if "mkv" in name else (writing.bag, (600, 900))
    depths = read_until_the_cut(write(tmp_path / name, noisy(*shape)))
    assert depths == list(range(600, 600 + len(depths))) and len(depths) >= 6


@pytest.mark.parametrize(
    ("write", "name", "shape", "fx"),
    [(writing.mkv, "a.mkv", (288, 320), 256), (writing.r3d, "a.r3d", (256, 192), 200)],
)
def test_azure_kinect_and_record3d(tmp_path, write, name, shape, fx):
    scans = list(read_scans(write(tmp_path / name, frames := noisy(*shape))))
    np.testing.assert_allclose([scan.values for scan in scans], frames, 1e-6)
    assert [scan.time_s for scan in scans] == pytest.approx(np.arange(12) / 10)
    assert scans[0].camera.fx == pytest.approx(fx)


def test_a_long_recording_is_not_held_in_memory(tmp_path):
    path = writing.bag(tmp_path / "a.bag", [noisy(200, 250)[0]] * 300)
    next(read_scans(path))
    tracemalloc.start()
    count, peak = sum(1 for _ in read_scans(path)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 300 and peak < path.stat().st_size / 4


@pytest.mark.parametrize("name", ["a.bag", "a.mcap", "a.db3", "a.mkv", "a.r3d"])
def test_what_is_no_recording(tmp_path, name):
    (tmp_path / name).write_bytes(b"#EXTM3U\nother.mkv\n" * 20)
    with pytest.raises(NasionError, match="truncated"):
        next(read_scans(tmp_path / name))


def test_without_the_extra_the_error_names_it(tmp_path, monkeypatch):
    path = writing.r3d(tmp_path / "a.r3d", [])
    monkeypatch.delitem(sys.modules, "nasion.scans.recordings.record3d", raising=False)
    monkeypatch.setitem(sys.modules, "lzfse", None)
    with pytest.raises(NasionError, match=r"nasion\[recordings\]"):
        next(read_scans(path))


@pytest.mark.parametrize(
    ("name", "count", "fx", "k1"),
    [("realsense.bag", 2, 390.43, ()), ("azure-kinect.mkv", 1, 504.61, (0.54794,))],
)
def test_real_recordings(shared_data, name, count, fx, k1):
    scans = list(read_scans(shared_data / "recordings" / name))
    camera = scans[0].camera
    assert len(scans) == count and camera.depth_unit_mm == 1 and scans[0].time_s > 0
    assert (camera.fx, *camera.distortion[:1]) == pytest.approx((fx, *k1), rel=1e-4)
    assert 1000 < np.median(scans[0].points[:, 2]) < 2000
