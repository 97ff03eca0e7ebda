"""The real scans beside the checkout."""

import csv
import json

import numpy as np
import pytest
from commands import run

import nasion
from nasion.geometry.rotations import random_rotation

MESHES = [
    "scans/menpo3d-head.obj",
    "scans/meshmonk-bust.obj",
    "scans/meshmonk-bust-coarse.obj",
    "scans/scalismo-01.stl",
    "scans/scalismo-06.stl",
    "scans/scalismo-21.stl",
    "truedepth/fused.ply",
]


@pytest.fixture(scope="module")
def recognizer():
    return nasion.Recognizer()


@pytest.fixture(scope="module")
def kinect(shared_data):
    with (shared_data / "kinect-six" / "scans.csv").open() as file:
        return [
            row | {"path": shared_data / "kinect-six" / row["path"]} for row in csv.DictReader(file)
        ]


@pytest.fixture(scope="module")
def templates(shared_data, recognizer):
    return {name: recognizer.embed(nasion.read_scan(shared_data / name)) for name in MESHES}


def test_kinect_nose_tips_lie_near_their_labels(kinect):
    errors_mm = []
    for row in kinect:
        scan = nasion.read_scan(row["path"], nasion.Camera(365, 365))
        try:
            x, y, z = nasion.find_face(scan).nose_tip_mm
        except nasion.NoFaceError:
            errors_mm.append(np.inf)
            continue
        pixels = 365 * scan.points[:, :2] / scan.points[:, 2:] + (scan.camera.cx, scan.camera.cy)
        label = np.abs(pixels - (int(row["nose_u"]), int(row["nose_v"]))).sum(axis=1).argmin()
        errors_mm.append(np.linalg.norm(scan.points[label] - (x, y, z)))
    assert np.mean(np.isfinite(errors_mm)) >= 0.99
    assert np.mean(np.array(errors_mm) < 10) >= 0.97


def test_kinect_people_are_identified_through_the_command(kinect, tmp_path):
    options = "--gallery", tmp_path / "people.db", "--camera", "kinect-v2"
    probes = [row for row in kinect if row["role"] == "probe"]
    for row in kinect:
        if row["role"] == "gallery":
            assert run("enroll", row["subject"], row["path"], *options).status == 0
    output = run("identify", *(row["path"] for row in probes), *options, "--json").out
    answers = list(zip(probes, map(json.loads, output.splitlines()), strict=True))
    right = [a["candidates"][0]["name"] == row["subject"] for row, a in answers if "error" not in a]
    assert sum(right) >= 0.98 * len(probes)
    assert all(a["name"] in (None, row["subject"]) for row, a in answers)


@pytest.mark.parametrize("name", MESHES)
@pytest.mark.parametrize("unit_mm", [1, 10, 1000])
def test_a_turned_scan_matches_itself(shared_data, recognizer, templates, name, unit_mm):
    scan = nasion.read_scan(shared_data / name)
    points_mm = scan.points * (1000 if "fused" in name else 1)
    turned = points_mm @ random_rotation(np.random.default_rng(unit_mm)) / unit_mm
    assert recognizer.compare(
        nasion.Scan.from_points(turned, scan.triangles), templates[name]
    ).match


def test_only_the_two_busts_match_each_other(recognizer, templates):
    pairs = [(a, b) for a in MESHES for b in MESHES if a < b]
    matched = [(a, b) for a, b in pairs if recognizer.compare(templates[a], templates[b]).match]
    assert matched == [("scans/meshmonk-bust-coarse.obj", "scans/meshmonk-bust.obj")]


@pytest.mark.parametrize("frame", ["030", "045", "055", "065", "080"])
def test_truedepth_frames_match_their_fused_cloud_alone(
    shared_data, recognizer, templates, kinect, frame
):
    camera = nasion.Camera.load(shared_data / "truedepth" / "camera.json")
    probe = recognizer.embed(nasion.read_scan(shared_data / f"truedepth/frame-{frame}.npy", camera))
    frontal = [nasion.read_scan(r["path"], nasion.Camera(365, 365)) for r in kinect[26::54]]
    results = [recognizer.compare(probe, other) for other in [*frontal, *templates.values()]]
    assert [result.match for result in results] == [False] * 12 + [True]
    assert max(results, key=lambda result: result.score) is results[-1]


@pytest.mark.parametrize("name", MESHES)
def test_a_scan_in_inches_is_told_so(shared_data, name):
    scan = nasion.read_scan(shared_data / name)
    unit_mm = 1000 if np.ptp(scan.points) < 3 else 1
    with pytest.raises(nasion.NoFaceError, match="seems to be in inches"):
        nasion.find_face(nasion.Scan.from_points(scan.points * unit_mm / 25.4, scan.triangles))
