"""Time `read_scan` on generated files of each format, beside trimesh and Open3D.

python benchmarks/reading.py [--points 500000] [--formats binary.ply a.xyz] [--head MESH]

Each figure is the best wall time of a few reads from the page cache, after one to warm up.
The last column is Nasion's time for a scan of ten times the points, over its time for this one.
With a mesh of a head, the same is measured for reading a cloud of it and finding the face.
"""

import argparse
import gzip
import struct
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import open3d
import trimesh
from PIL import Image

import nasion

CAMERA = nasion.Camera(fx=525.0, fy=525.0)
MESHES = ["binary.ply", "text.ply", "a.obj", "a.stl", "a.off", "a.glb", "a.wrl"]
CLOUDS = ["binary.pcd", "packed.pcd", "text.pcd", "a.xyz", "a.npy", "a.abs.gz", "a.bnt"]
FRAMES = ["a.png", "a.tif", "frame.npy", "a.raw"]


def noisy_depth(rows, columns):
    v, u = np.indices((rows, columns))
    noise = np.random.default_rng(0).normal(0, 1.5, (rows, columns))
    return 700 + 80 * np.sin(7 * u / columns) * np.cos(5 * v / rows) + noise


def write_frame(path):
    frame = noisy_depth(480, 640).astype(np.uint16)
    if path.suffix == ".npy":
        np.save(path, frame)
    elif path.suffix == ".raw":
        frame.tofile(path)
    else:
        Image.fromarray(frame).save(path)


def write_surface(path, count):
    """A grid of `count` points; an STL has a sixth of them, since it stores each six times."""
    side = round((count / 6 if path.suffix == ".stl" else count) ** 0.5)
    points = np.dstack([*np.indices((side, side)) * 0.317, noisy_depth(side, side)]).reshape(-1, 3)
    k = np.arange(side * side).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    triangles = (k + np.array([0, 1, side, 1, side + 1, side])).reshape(-1, 3)
    options = {"write_ascii": path.stem == "text", "compressed": path.stem == "packed"}
    if path.suffix == ".npy":
        np.save(path, points)
    elif path.suffix == ".bnt":
        header = struct.pack("<HHdHI", side, side, -1e9, 0, 5 * len(points))
        path.write_bytes(header + points.T.tobytes() + bytes(16 * len(points)))
    elif path.suffix == ".gz":
        with gzip.open(path, "wb", compresslevel=1) as file:
            file.write(b"%d rows\n%d columns\npixels (flag X Y Z):\n" % (side, side))
            file.write(b"1 " * len(points) + b"\n")
            np.savetxt(file, points.T, "%.4f")
    elif path.suffix == ".wrl":
        with path.open("w") as file:
            np.savetxt(file, points, "%.4f %.4f %.4f,", header="Coordinate { point [", comments="")
            np.savetxt(file, triangles, "%d %d %d -1,", header="] } coordIndex [", comments="")
            file.write("]\n")
    elif path.suffix in (".glb", ".stl"):
        trimesh.Trimesh(points, triangles, process=False).export(path)
    elif path.name in MESHES:
        vectors = open3d.utility.Vector3dVector(points), open3d.utility.Vector3iVector(triangles)
        open3d.io.write_triangle_mesh(path, open3d.geometry.TriangleMesh(*vectors), **options)
    else:
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
        open3d.io.write_point_cloud(path, cloud, **options)


def open3d_frame(path):
    intrinsics = open3d.camera.PinholeCameraIntrinsic(640, 480, 525, 525, 319.5, 239.5)
    return open3d.geometry.PointCloud.create_from_depth_image(
        open3d.io.read_image(path), intrinsics
    )


def readers(path):
    """Nasion's, trimesh's and Open3D's reader of a file, or None where there is none."""
    mesh = path.name in MESHES and path.suffix != ".wrl"
    others = {".pcd": open3d.io.read_point_cloud, ".xyz": open3d.io.read_point_cloud}
    return (
        partial(nasion.read_scan, camera=CAMERA),
        partial(trimesh.load, process=False) if mesh or path.suffix == ".xyz" else None,
        open3d.io.read_triangle_mesh
        if mesh
        else (others | {".png": open3d_frame}).get(path.suffix),
    )


def best_ms(read, path):
    """The best of twenty reads, or of as many as fit in two seconds, but at least two."""
    read(path)
    times = []
    while len(times) < 2 or (len(times) < 20 and sum(times) < 2):
        start = time.perf_counter()
        read(path)
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def time_finding(head, count):
    """Print the time to read a PLY of points spread over a head and to find its face."""
    scan, times = nasion.read_scan(head), []
    mesh = trimesh.Trimesh(scan.points, scan.triangles)
    with tempfile.TemporaryDirectory() as folder:
        for size in (count, 10 * count):
            points = trimesh.sample.sample_surface(mesh, size, seed=0)[0]
            trimesh.PointCloud(points).export(path := Path(folder, "head.ply"))
            times.append(best_ms(lambda path: nasion.find_face(nasion.read_scan(path)), path))
    print(f"| head.ply, with `find_face` | {times[0]:,.1f} | | | {times[1] / times[0]:.1f}× |")


def main():
    every = MESHES + CLOUDS + FRAMES
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=500_000)
    parser.add_argument("--formats", nargs="*", choices=every, default=every)
    parser.add_argument("--head", type=Path)
    arguments = parser.parse_args()
    print(f"Meshes and clouds of {arguments.points:,} points, and 640x480 frames.\n")
    print(
        "| File | Nasion, ms | trimesh, ms | Open3D, ms | 10× the points |\n|---|--:|--:|--:|--:|"
    )
    for name in arguments.formats:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            write_frame(path) if name in FRAMES else write_surface(path, arguments.points)
            times = [read and best_ms(read, path) for read in readers(path)]
            cells = [f"{ms:,.1f}" if ms else "" for ms in times] + [""]
            if name not in FRAMES:
                write_surface(path, 10 * arguments.points)
                cells[-1] = f"{best_ms(nasion.read_scan, path) / times[0]:.1f}×"
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if arguments.head:
        time_finding(arguments.head, arguments.points)


if __name__ == "__main__":
    main()
