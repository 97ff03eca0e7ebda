"""Lenses, advice on depth units, and long recordings: the figures of docs/cameras.md."""

import csv
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

import nasion
from benchmarks.population import DATA
from nasion.geometry.meshes import grid_triangles
from nasion.geometry.rotations import head_rotation
from nasion.synthesis import render_depth

KINECT = nasion.Camera(365, 365)


def kinect_six():
    with (DATA / "kinect-six" / "scans.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [r | {"scan": nasion.read_scan(DATA / "kinect-six" / r["path"], KINECT)} for r in rows]


def seen_aside(scan, camera, angle_deg):
    """The frame's surface, turned about the camera and seen through another's lens."""
    grid = np.zeros((*scan.values.shape, 3), np.float32)
    grid[scan.values > 0] = scan.points
    vertices, triangles = grid.reshape(-1, 3), grid_triangles(scan.values > 0)
    triangles = triangles[np.ptp(vertices[triangles, 2], axis=1) < 30]
    depth = render_depth(vertices @ head_rotation(angle_deg, 0, 0).T, triangles, camera, (576, 640))
    return depth.round().astype(np.uint16)


def lens(rows, matches):
    camera, probes = nasion.Camera.load("azure-kinect"), [r for r in rows if r["role"] == "probe"]
    pinhole = nasion.Camera(camera.fx, camera.fy, camera.cx, camera.cy)
    for angle in (0, 10, 20, 30):
        frames = [(row, seen_aside(row["scan"], camera, angle)) for row in probes[::3]]
        ours, without = (
            np.mean([matches(row, nasion.Scan.from_depth(depth, c)) for row, depth in frames])
            for c in (camera, pinhole)
        )
        print(f"{angle}° off the axis: {ours:.1%} of {len(frames)}; {without:.1%} without the lens")


def units(rows, matches):
    frontal = [row for row in rows if row["pose"] == "4"]
    for unit_mm in (0.1, 0.125, 0.2, 0.25):
        right = matched = 0
        for row in frontal:
            counts = (row["scan"].values / unit_mm).round().clip(0, 65535).astype(np.uint16)
            try:
                nasion.find_face(nasion.Scan.from_depth(counts, KINECT))
            except nasion.NoFaceError as error:
                if named := re.search(r"count is ([\d.]+)", str(error)):
                    advised = nasion.Camera(365, 365, depth_unit_mm=float(named[1]))
                    right += advised.depth_unit_mm == unit_mm
                    matched += matches(row, nasion.Scan.from_depth(counts, advised))
        clean = sum(matches(row, row["scan"]) for row in frontal)
        print(
            f"{unit_mm} mm: {right} of {len(frontal)} named first, {matched} match ({clean} in mm)"
        )


def recording(count=10_000):
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from scans.recordings.writing import bag

    frame = next(nasion.read_scans(DATA / "recordings" / "realsense.bag")).values.astype("u2")
    with tempfile.TemporaryDirectory() as folder:
        path = bag(Path(folder, "a.bag"), [frame] * count, compression="LZ4")
        start, sizes = time.process_time(), []
        for number, _ in enumerate(nasion.read_scans(path)):
            if number in (count // 10, count - 1):
                sizes.append(psutil.Process().memory_info().rss // 10**6)
        rate = count / (time.process_time() - start)
    print(f"{count} frames of 640×480: {rate:.0f} a second; {sizes} MB after a tenth and after all")


def main():
    rows, recognizer = kinect_six(), nasion.Recognizer()
    enrolled = {r["subject"]: recognizer.embed(r["scan"]) for r in rows if r["role"] == "gallery"}

    def matches(row, scan):
        try:
            return recognizer.compare(scan, enrolled[row["subject"]]).match
        except nasion.NoFaceError:
            return False

    units(rows, matches)
    lens(rows, matches)
    recording()


if __name__ == "__main__":
    main()
