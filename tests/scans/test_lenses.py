"""Lenses, crops, presets' modes, and calibration files as the makers write them."""

import json
from dataclasses import replace

import numpy as np
import OpenEXR
import pytest
from scans import samples
from scans.samples import DEPTH
from scans.test_cameras import BY_COLUMNS, BY_ROWS, EXPECTED, ROS, SDK, SIZE, VIEWER

from nasion import Camera, NasionError, Reading, Scan, read_scan, read_scans
from nasion.scans import read_depth
from nasion.scans.cameras.lens import pixel_rays

LENS = (0.55, -0.02, 0.002, -0.001, -0.003, 0.89, 0.086, -0.014)
ROWS = [BY_ROWS[k : k + 3] for k in (0, 3, 6)]


def through(x, y, k1, k2, p1, p2, k3, k4, k5, k6):
    r2 = x * x + y * y
    f = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
    return (
        x * f + 2 * p1 * x * y + p2 * (r2 + 2 * x * x),
        y * f + 2 * p2 * x * y + p1 * (r2 + 2 * y * y),
    )


@pytest.mark.parametrize("mirrored", [False, True])
def test_points_project_back_onto_their_pixels_through_the_lens(mirrored):
    camera = Camera(50, 51, 20.5, 18, mirrored=mirrored, distortion=LENS)
    x, y, z = Scan.from_depth(DEPTH, camera).points.T
    u, v = through((-x if mirrored else x) / z, y / z, *LENS)
    pixels = np.indices(DEPTH.shape).reshape(2, -1)
    np.testing.assert_allclose([51 * v + 18, 50 * u + 20.5], pixels, atol=1e-2)


def test_an_inverse_model_maps_pixels_to_rays():
    camera = Camera(50, 50, 0, 0, distortion=LENS, inverse_distortion=True)
    x, y, z = Scan.from_depth(DEPTH, camera).points.T
    v, u = np.indices(DEPTH.shape).reshape(2, -1) / 50
    np.testing.assert_allclose([x / z, y / z], through(u, v, *LENS), atol=1e-5)


def test_two_makers_units_have_the_same_lens():
    azure, femto = (Camera.load(n).for_frame(576, 640) for n in ("azure-kinect", "femto-bolt"))
    np.testing.assert_allclose(pixel_rays(azure)[328], pixel_rays(femto)[328], 0.01, 1e-4)


def test_depth_along_the_ray():
    points = Scan.from_depth(DEPTH, Camera(50, 50, distortion=LENS, along_ray=True)).points
    np.testing.assert_allclose(np.linalg.norm(points, axis=1), DEPTH.ravel(), 1e-5)


@pytest.mark.parametrize("camera", [Camera(500, 500, 320, 240), EXPECTED, Camera.load("d435")])
def test_a_crop_needs_its_offset_and_then_gives_the_whole_frames_points(camera):
    whole = np.zeros((480, 640), "u2")
    whole[30:70, 500:548] = DEPTH
    with pytest.raises(NasionError, match="where it begins") as refusal:
        Scan.from_depth(DEPTH, camera)
    assert refusal.value.reason == "needs_crop_offset"
    crop = Scan.from_depth(DEPTH, camera.cropped(500, 30, 640, 480))
    np.testing.assert_allclose(crop.points, Scan.from_depth(whole, camera).points, 1e-6)


@pytest.mark.parametrize(
    ("name", "columns", "rows", "fx", "fy"),
    [
        ("truedepth-iphone-11-pro", 320, 180, 239, 239),
        ("truedepth-iphone-11-pro", 160, 120, 108.75, 108.75),
        ("sr300", 640, 240, 473, 236.5),
        ("d435", 480, 270, 240, 240),
    ],
)
def test_native_modes_have_their_own_focal_lengths(name, columns, rows, fx, fy):
    camera = Camera.load(name).for_frame(rows, columns)
    assert (camera.fx, camera.fy) == (fx, fy)


def test_truedepth_needs_its_device():
    with pytest.raises(NasionError, match=r"from one device to another.*truedepth-iphone"):
        Camera.load("truedepth")


APPLE = [2502.5, 0, 0, 0, 2551.25, 0, 1602, 1202, 1]  # EXPECTED, at five times the size.
ECHO = f"header:\n  seq: 1\nheight: 480\nwidth: 640\nD: []\nK: {BY_ROWS}\nroi:\n  width: 0\n---\n"
FORMS = {
    "viewer.json": {f"rectified.0.{n}": str(v) for n, v in SDK.items()}
    | {f"rectified.1.{n}": "0" if n in SIZE else "1e-9" for n in SDK},
    "nested.json": {
        "depth": SIZE,
        "calibration": {
            "intrinsicMatrix": APPLE,
            "intrinsicMatrixReferenceDimensions": {"width": 3200, "height": 2400},
        },
    },
    "spelt.json": {"data": {"camera_intrinsics": APPLE, "refHeight": 2400, "refWidth": 3200}},
    "frames.json": [
        SIZE
        | {f"IntrinsicMatrix.{k}": str(tuple(row)) for k, row in enumerate(ROWS)}
        | {"IntrinsicMatrixReferenceDimensions": "(4032.0, 3024.0)"}
    ]
    * 3,
    "depthai.json": {
        "cameraData": [
            [0, {"width": 1920, "height": 1080, "intrinsicMatrix": APPLE}],
            [2, SIZE | {"intrinsicMatrix": ROWS, "distortionCoeff": [1.0] * 14}],
        ],
        "stereoRectificationData": {"rightCameraSocket": 2},
    },
    "echo.txt": ECHO * 900,
}


@pytest.mark.parametrize("name", FORMS)
def test_files_as_tools_and_apps_write_them(save, name):
    text = FORMS[name] if isinstance(FORMS[name], str) else json.dumps(FORMS[name]) + "\0"
    camera = Camera.load(save(name, text))
    assert camera.for_frame(480, 640) == EXPECTED and camera.source == f"file {name}"


def test_record3ds_metadata_is_scaled_to_its_depth(save):
    about = {"w": 720, "h": 960, "K": BY_COLUMNS, "poses": [[0.0] * 7] * 3000}
    camera = Camera.load(save("metadata", json.dumps(about))).for_frame(256, 192)
    assert camera.fx == pytest.approx(500.5 * 192 / 720)


def test_two_cameras_in_one_file_are_not_guessed_between(save):
    with pytest.raises(NasionError, match="several cameras"):
        Camera.load(save("a.json", json.dumps({"left": SDK, "right": SDK | {"fx": 610}})))


NAMED = dict(zip(["k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"], LENS, strict=True))
AZURE = [0.5] * 4 + [NAMED[f"k{n}"] for n in range(1, 7)] + [0, 0, NAMED["p2"], NAMED["p1"]]


@pytest.mark.parametrize(
    "form",
    [
        SDK | {"coeffs": LENS},
        SIZE | {"fx": 500, "fy": 500} | NAMED,
        {"depth_intrinsic": {"fx": 500, "fy": 500}, "depth_distortion": NAMED},
        {"CalibrationInformation": {"Cameras": [{"Intrinsics": {"ModelParameters": AZURE}}]}},
        ROS.format("", BY_ROWS) + f"distortion_coefficients:\n  data: {list(LENS)}\n",
        ECHO.replace("D: []", f"D: {list(LENS)}"),
    ],
    ids=range(6),
)
def test_the_lens_is_read_from_each_form(save, form):
    path = save("a.txt", form if isinstance(form, str) else json.dumps(form))
    assert Camera.load(path).distortion == LENS


def test_a_fisheye_is_refused(save):
    text = ECHO.replace("D: []", "distortion_model: equidistant\nD: [0.1, 0, 0, 0]")
    with pytest.raises(NasionError, match="fisheye"):
        Camera.load(save("a.yaml", text))


def test_a_file_can_state_a_crop_and_ray_depth(save):
    form = SDK | {"crop_offset": [300, 200], "along_ray": True}
    camera = Camera.load(save("a.json", json.dumps(form)))
    assert camera == replace(EXPECTED.cropped(300, 200), along_ray=True)


def test_real_calibration_files(shared_data):
    folder = shared_data / "recordings"
    assert read_scan(folder / "iphone-board.png").camera.fx == pytest.approx(436.78, abs=0.01)
    unit = Camera.load(folder / "azure-kinect-calibration.json")
    assert unit.distortion == pytest.approx(Camera.load("azure-kinect").distortion, abs=1e-4)


def test_a_camera_file_beside_the_frames_is_used_unless_one_is_given(save):
    frame = save("1.png", samples.FRAMES["a.png"])
    save("1.json", '{"label": "Ada"}')
    save("camera.json", '{"fx": 400, "fy": 400}')
    assert str(read_scan(frame).camera).startswith("file camera.json beside the frames (fx 400")
    assert read_scan(frame, Camera(365, 365)).camera.fx == 365
    assert read_scan(frame, Reading(depth_unit_mm=0.5)).values[0, 0] == 300
    save("me_Depth_metadata.csv", VIEWER)
    assert read_scan(save("me_Depth.raw", b"\1" * (2 * 640 * 480))).camera.fx == 500.5


@pytest.mark.parametrize(("name", "shape"), [("d435", (480, 848)), ("sr300", (480, 640))])
def test_a_raw_video_shows_its_own_frame_size(save, name, shape):
    v, u = np.indices(shape)
    video = np.stack([600 + u + 2 * v + k for k in range(4)]).astype("<u2")
    scans = read_scans(save("a.raw", video.tobytes()), Camera.load(name))
    assert [scan.values.shape for scan in scans] == [shape] * 4


def test_depth_in_other_containers(save, tmp_path):
    import av

    np.savez(tmp_path / "a.npz", rgb=np.ones((40, 48, 3), "u1"), depth=DEPTH, K=np.eye(3))
    OpenEXR.File({}, {"Z": DEPTH.astype("f4")}).write(str(tmp_path / "a.exr"))
    save("a.pgm", b"P5\n# 1\n48 40\n4095\n" + DEPTH.astype(">u2").tobytes())
    save("text.pgm", "P2 48 40 4095\n" + samples.lines(DEPTH))
    coder, picture = av.CodecContext.create("png", "w"), av.VideoFrame(48, 40, "ya16be")
    coder.width, coder.height, coder.pix_fmt = 48, 40, "ya16be"
    picture.planes[0].update(np.dstack([DEPTH, DEPTH * 0 + 65535]).astype(">u2").tobytes())
    save("alpha.png", b"".join(map(bytes, [*coder.encode(picture), *coder.encode()])))
    for name in ("a.npz", "a.exr", "a.pgm", "text.pgm", "alpha.png"):
        np.testing.assert_array_equal(read_depth(tmp_path / name), DEPTH, name)
