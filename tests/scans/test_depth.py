import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from scans import samples
from scans.samples import DEPTH, FRAMES

from nasion import NasionError, NoFaceError
from nasion.scans import Camera, Scan, read_depth, read_scan, read_scans, scan_files

CAMERA = Camera(400, 410, 20.5, 18, width=48, height=40)
PLAIN = Camera(fx=365.0, fy=365.0)


def depths(scans):
    return [float(scan.points[0, 2]) for scan in scans]


@pytest.mark.parametrize("name", FRAMES)
def test_points_project_back_onto_their_pixels_in_row_major_order(save, name):
    scan = read_scan(save(name, FRAMES[name]), camera=CAMERA)
    x, y, z = scan.points.T
    np.testing.assert_allclose(z, DEPTH.ravel(), atol=1e-3)
    pixels = np.indices(DEPTH.shape).reshape(2, -1)
    np.testing.assert_allclose([410 * y / z + 18, 400 * x / z + 20.5], pixels, atol=1e-3)
    assert scan.unit_mm == 1


def test_a_scan_keeps_its_frame_when_the_camera_fills_the_buffer_again():
    buffer = np.full((40, 48), 700, np.float32)
    scan = Scan.from_depth(buffer, CAMERA)
    buffer[:] = 900
    assert (scan.points[:, 2] == 700).all() and scan.point_count == 40 * 48
    with pytest.raises(NasionError, match="not this frame's"):
        Scan(scan.points, camera=CAMERA)


def test_a_16_bit_png_keeps_its_values_whole(save):
    values = np.array([[0, 255, 256], [4097, 40000, 65535]], np.uint16)
    np.testing.assert_array_equal(read_depth(save("a.png", samples.image(values))), values)


def test_an_interlaced_png_with_a_gamma_and_a_transparent_value_keeps_its_values(save):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    values = np.random.default_rng(0).integers(0, 65536, (16, 24)).astype(">u2")
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2)]
    rows = [row for a, b, c, d in [*passes, (1, 2, 0, 1)] for row in values[a::b, c::d]]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 24, 16, 16, 0, 0, 0, 1),
        b"gAMA" + struct.pack(">I", 45455),
        b"tRNS\0\0",
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    path = save("a.png", b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks)))
    np.testing.assert_array_equal(read_depth(path), values)


@pytest.mark.parametrize(
    ("values", "camera"),
    [
        (np.array([0, 65535, 500], np.uint16), PLAIN),
        (np.array([-1, 0, 500]), PLAIN),
        (np.array([np.nan, -np.inf, np.inf, -1, 0, 9999, 9999, 0.5], np.float32), PLAIN),
        (np.array([9999, 0.5], np.float16), PLAIN),
        (np.array([np.nan, 1e300, 500.0]), PLAIN),
        (np.array([50.0]), Camera(365, 365, depth_unit_mm=10)),
        (np.array([2000], np.uint16), Camera(365, 365, depth_unit_mm=0.25)),
        (np.array([2000.0]), Camera(365, 365, depth_unit_mm=0.25)),
        (np.array([0.5]), Camera(365, 365, depth_unit_mm=0.25)),
    ],
)
def test_units_and_missing_readings(values, camera):
    scan = Scan.from_depth(values[None], camera)
    assert scan.points[:, 2].tolist() == [500]
    assert scan.camera.depth_unit_mm * values[-1] == 500


@pytest.mark.parametrize(("preset", "counts"), [("l515", 2000), ("sr300", 4000), ("d435", 500)])
def test_a_preset_knows_its_depth_unit(preset, counts):
    scan = Scan.from_depth(np.full((480, 640), counts, np.uint16), Camera.load(preset))
    assert (scan.points[:, 2] == 500).all()


def test_a_mirrored_frame_gives_the_unmirrored_surface():
    mirrored = Scan.from_depth(DEPTH[:, ::-1], Camera(365, 365, mirrored=True))
    np.testing.assert_allclose(
        mirrored.points.reshape(40, 48, 3)[:, ::-1].reshape(-1, 3),
        Scan.from_depth(DEPTH, PLAIN).points,
    )


@pytest.mark.parametrize(
    ("frame", "camera", "message"),
    [
        (DEPTH, None, "needs its camera"),
        (DEPTH * 0, PLAIN, "frame is empty"),
        (DEPTH * np.nan, PLAIN, "frame is empty"),
        (DEPTH / 10, PLAIN, "depth unit is unclear"),
        (DEPTH.astype(np.uint8), PLAIN, "8 bits"),
        (np.ones((40, 48, 3), np.uint8), PLAIN, "colourised"),
    ],
)
def test_refusals_name_the_file_and_the_cause(save, frame, camera, message):
    with pytest.raises(NasionError, match=f"a.npy: .*{message}"):
        read_scan(save("a.npy", samples.npy(frame)), camera)


def test_a_colourised_snapshot_points_to_the_raw_file_beside_it(save):
    save("me_Depth.raw", FRAMES["a.raw"])
    picture = save("me_Depth.png", samples.image(np.ones((40, 48, 3), np.uint8)))
    with pytest.raises(NasionError, match=r"colourised.*Give me_Depth\.raw"):
        read_scan(picture, CAMERA)


@pytest.mark.parametrize("name", ["a.png", "a.tif", "metres.tiff", "frame.npy", "a.raw"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_truncated_frame_is_called_so(save, name):
    with pytest.raises(NasionError, match="truncated"):
        read_scan(save(name, FRAMES[name][: len(FRAMES[name]) // 2]), CAMERA)


@pytest.mark.parametrize("name", ["a.raw", "a.npy", "a.tif"])
def test_a_video_is_streamed_past_its_empty_frames(save, name):
    video = np.stack([DEPTH * 0, DEPTH, DEPTH + 1, DEPTH + 2])
    pages = [Image.fromarray(frame) for frame in video[1:]]
    data = {
        "a.raw": video.tobytes(),
        "a.npy": samples.npy(video),
        "a.tif": samples.image(video[0], "TIFF", save_all=True, append_images=pages),
    }
    path = save(name, data[name])
    assert depths(read_scans(path, CAMERA)) == [600, 601, 602]
    with pytest.raises(NasionError, match="is a video"):
        read_scan(path, CAMERA)


def test_a_video_of_empty_frames_is_an_error(save):
    with pytest.raises(NoFaceError, match=r"a\.raw: The frame is empty"):
        list(read_scans(save("a.raw", bytes(4 * DEPTH.size)), CAMERA))


def test_the_size_of_raw_frames_must_be_unambiguous(save):
    assert read_depth(save("a.RAW", bytes(2 * 512 * 424))).shape == (424, 512)
    d435 = Camera.load("realsense-d435")
    assert read_depth(save("a.raw", bytes(2 * 1280 * 720)), d435).shape == (720, 1280)
    with pytest.raises(NasionError, match="may be 640x360 or 640x480 or 1280x720"):
        next(read_scans(save("a.raw", bytes(2 * 640 * 480 * 6)), d435))


def test_a_folder_is_a_video_in_the_order_of_its_numbers(save, tmp_path):
    for number in (10, 2, 1):
        save(f"{number}.png", samples.image(DEPTH + number))
    assert depths(read_scans(tmp_path, CAMERA)) == [601, 602, 610]
    save("3.png", b"broken")
    with pytest.raises(NasionError, match=r"3\.png: "):
        list(read_scans(tmp_path, CAMERA))


def test_a_folders_other_files_are_not_scans(save, tmp_path):
    scans = ["Irene.PNG", "a.abs.gz", "b.obj", "c_Depth.raw", "d.csv", "e.txt"]
    others = ["._b.obj", "b.png", "b.mtl", "c_Depth.png", "c_Color.png", "rgb_1.png", "camera.json"]
    for name in scans + others:
        save(name, samples.CLOUDS["a.csv"])
    save("README.txt", "Taken on 3 5 2024.\n")
    save("c_Depth_metadata.csv", "Fx,385.1\nFy,385.1\n")
    save("labels.csv", "path,pose,u,v\n" + "1.png,0,52,51\n" * 50)
    (tmp_path / "folder.ply").mkdir()
    assert [path.name for path in scan_files(tmp_path)] == sorted(scans, key=str.lower)


def test_paths_that_lead_to_no_scan(save, tmp_path):
    with pytest.raises(NasionError, match="holds no scan"):
        next(read_scans(tmp_path))
    for path, message in [
        (tmp_path / "missing.ply", "No such file"),
        (tmp_path, "folder"),
        (save("a.ply", b""), "file is empty"),
        (save("a.jpg", b"\xff\xd8"), "is a JPEG"),
        (save("a.png", b"\xff\xd8"), "is a JPEG"),
        (save("a.doc", b"1"), r"give one of \.ply"),
        ("a\0.ply", "null"),
    ]:
        with pytest.raises(NasionError, match=message):
            read_scan(path)


def test_real_frames(shared_data):
    camera = Camera.load(shared_data / "truedepth" / "camera.json")
    scan = read_scan(shared_data / "truedepth" / "frame-055.npy", camera)
    assert scan.camera.fx == pytest.approx(2881.156 * 320 / 3088)
    assert 200 < scan.points[:, 2].min() < 300 and scan.points[:, 2].max() < 10_000
    crop = read_scan(shared_data / "kinect-six" / "person-1" / "26.png", Camera.load("kinect-v2"))
    assert crop.camera.fx == 365.456 and crop.camera.mirrored
