import json

import numpy as np
import pytest

from nasion import NasionError
from nasion.scans import Camera, Scan, read_scan

EXPECTED = Camera(500.5, 510.25, 320, 240, width=640, height=480)
SIZE = {"width": 640, "height": 480}
BY_ROWS = [500.5, 0, 320, 0, 510.25, 240, 0, 0, 1]
BY_COLUMNS = [500.5, 0, 0, 0, 510.25, 0, 320, 240, 1]
SDK = SIZE | {"fx": 500.5, "fy": 510.25, "ppx": 320, "ppy": 240, "model": 4, "coeffs": [0] * 5}
VIEWER = (
    "Frame Info: \nType,Depth\nFormat,Z16\nResolution x,640\nResolution y,480\n\nIntrinsic:,\n"
    "Fx,500.5\nFy,510.25\nPPx,320\nPPy,240\nDistorsion,Brown Conrady\n"
)
ROS = "image_width: 640\nimage_height: 480\ncamera_matrix:{}\n  rows: 3\n  cols: 3\n  data: {}\n"
FORMS = {
    "plain.json": json.dumps(SIZE | {"fx": 500.5, "fy": "510.25", "cx": 320, "cy": 240}),
    "open3d.json": json.dumps(SIZE | {"intrinsic_matrix": BY_COLUMNS}),
    "nested.json": json.dumps({"intrinsic": SIZE | {"K": [BY_ROWS[k : k + 3] for k in (0, 3, 6)]}}),
    "sdk.json": json.dumps(SDK),
    "streams.json": json.dumps({"color": SDK | {"fx": 610}, "depth": SDK}),
    "viewer.csv": VIEWER,
    "semicolons.csv": VIEWER.replace(",", ";").replace(".", ","),
    "noted.csv": VIEWER.replace("\n", ",checked\n"),
    "ros.yaml": ROS.format("", BY_ROWS),
    "opencv.yml": "%YAML:1.0\n---\n" + ROS.format(" !!opencv-matrix", BY_ROWS),
    "echo.yaml": f"header:\n  seq: 1\nheight: 480\nwidth: 640\nK: {BY_ROWS}\n---\n",
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_as_saved_on_unix_and_on_windows(save, name):
    assert Camera.load(save(name, FORMS[name])) == EXPECTED
    windows = "\ufeff" + FORMS[name].replace("\n", "\r\n")
    assert Camera.load(str(save(name.upper(), windows))) == EXPECTED


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, Camera(365, 365)),
        ({"cx": None, "mirrored": True, "depth_unit_mm": 2}, Camera(365, 365, None, None, 2, True)),
        ({"mirrored": "false", "depth_scale": 0.00025}, Camera(365, 365, depth_unit_mm=0.25)),
        ({"depth_scale": 5000}, Camera(365, 365, depth_unit_mm=0.2)),
    ],
)
def test_optional_fields(save, fields, expected):
    assert Camera.load(save("a.json", json.dumps({"fx": 365, "fy": 365} | fields))) == expected


def test_apples_form_is_rescaled_from_its_reference_size(save):
    matrix = [2895, 0, 0, 0, 2895, 0, 1543.5, 1157.5, 1]
    form = {"intrinsicMatrix": matrix, "intrinsicMatrixReferenceDimensions": [3088, 2316]}
    camera = Camera.load(save("a.json", json.dumps(form))).for_frame(480, 640)
    assert (camera.fx, camera.cx, camera.cy) == pytest.approx((600, 319.5, 239.5))


def test_calibration_tables_serve_each_of_their_resolutions(save):
    entries = [SDK, SDK | {"width": 848, "fx": 425}]
    table = {f"rectified.{k}.{n}": str(v) for k, e in enumerate(entries) for n, v in e.items()}
    camera = Camera.load(save("realsense.json", json.dumps(table)))
    assert camera.for_frame(480, 640) == EXPECTED
    assert camera.for_frame(480, 848).fx == 425

    sensor = {"Intrinsics": {"ModelParameters": [0.5, 0.5, 0.5, 0.25, 0]}}
    azure = {"CalibrationInformation": {"Cameras": [sensor]}}
    camera = Camera.load(save("azure.json", json.dumps(azure)))
    assert camera.for_frame(576, 640) == Camera(512, 256, 319.5, 331.5, 1, width=640, height=576)
    assert camera.for_frame(512, 512) == Camera(256, 128, 255.5, 255.5, 1, width=512, height=512)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"fx": 365,5, "fy": 365,5}', "Line 1 is not valid JSON"),
        ("a.json", '{"fx": 365}', "no focal lengths"),
        ("a.json", '{"fx": null, "fy": 365}', "no focal lengths"),
        ("a.json", '{"fx": 0.49, "fy": 0.49}', "focal length in pixels"),
        ("a.json", '{"fx": NaN, "fy": 365}', "focal length in pixels"),
        ("a.json", '{"fx": [], "fy": 365}', "fx is not a plain number"),
        ("a.json", '{"fx": 365, "fy": 365, "depth_unit": 0.25}', "resembles depth_unit_mm"),
        ("a.json", '{"fx": 365, "fy": 365, "mirror": true}', "resembles mirrored"),
        ("a.json", '{"fx": 365, "fy": 365, "mirrored": "maybe"}', "true or false"),
        ("a.json", '{"fx": 365, "fy": 365, "depth_scale": 1}', "several units"),
        ("a.yaml", ROS.format("", BY_ROWS).replace(".", ","), "decimal commas"),
        ("a.yaml", "K: [1, 2\nwidth: 3", "not valid YAML"),
        ("a.csv", VIEWER + "Fx,610\n", "Fx twice"),
    ],
)
def test_a_bad_intrinsics_file_is_named_with_its_cause(save, name, text, message):
    with pytest.raises(NasionError, match=f"{name}: .*{message}"):
        Camera.load(save(name, text))


def test_presets_by_name():
    assert all(Camera.load(name) == camera for name, camera in Camera.presets().items())
    assert Camera.load("D435") == Camera.load("RealSense_D435") == Camera.load("realsense-d435")
    with pytest.raises(NasionError, match=r"neither a file nor a preset.*kinect-v2"):
        Camera.load("kinect")


@pytest.mark.parametrize(
    ("camera", "columns", "rows", "focal_and_centre"),
    [
        (Camera(365, 365), 100, 80, (365, 49.5, 39.5)),
        (EXPECTED, 320, 240, (250.25, 159.75, 119.75)),
        (EXPECTED, 480, 640, (510.25, 239.5, 319.5)),
        (Camera.load("kinect-v2"), 512, 424, (365.456, 254.878, 205.395)),
        (Camera.load("kinect-v2"), 113, 109, (365.456, 56, 54)),
        (Camera.load("kinect-v2"), 128, 106, (365.456, 63.5, 52.5)),  # A crop of the same shape.
        (Camera.load("kinect-v1"), 400, 300, (525, 199.5, 149.5)),
        (Camera.load("kinect-v1"), 320, 240, (262.5, 159.5, 119.5)),
        (Camera.load("d435"), 1280, 720, (640, 639.5, 359.5)),
        (Camera.load("d435"), 424, 240, (212.5, 211.5, 119.5)),
    ],
)
def test_intrinsics_follow_the_frame(camera, columns, rows, focal_and_centre):
    resolved = camera.for_frame(rows, columns)
    assert (resolved.fx, resolved.cx, resolved.cy) == pytest.approx(focal_and_centre)


@pytest.mark.parametrize(
    ("camera", "columns", "rows"),
    [
        (EXPECTED, 848, 480),
        (EXPECTED, 400, 300),
        (EXPECTED, 128, 96),
        (Camera.load("kinect-v2"), 640, 480),
        (Camera.load("d435"), 110, 110),
    ],
)
def test_an_unknown_focal_length_is_never_guessed(camera, columns, rows):
    with pytest.raises(NasionError, match=f"frame is {columns}x{rows}.*focal length is unknown"):
        camera.for_frame(rows, columns)


def test_a_name_or_a_recording_in_place_of_a_camera_is_called_that(tmp_path):
    np.save(tmp_path / "a.npy", frame := np.full((424, 512), 700, np.uint16))
    with pytest.raises(NasionError, match="Expected a Camera, not str"):
        read_scan(tmp_path / "a.npy", "kinect-v2")
    with pytest.raises(NasionError, match="Expected a Camera, not str"):
        Scan.from_depth(frame, "kinect-v2")
    (tmp_path / "a.bag").write_bytes(bytes(9))
    with pytest.raises(NasionError, match="This is a recording"):
        Camera.load(tmp_path / "a.bag")
