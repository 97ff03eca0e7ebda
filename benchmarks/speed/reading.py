"""Reading a file of 100,000 points, or a 640×480 frame, with `read_scan`."""

import gzip
import struct
from functools import partial

import numpy as np
import open3d
import trimesh
from PIL import Image

import nasion
from benchmarks.speed.measuring import cost, in_turn, row

POINTS, ROUNDS = 100_000, 11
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


def points_in(path):
    return nasion.read_scan(path, CAMERA).points


def open3d_frame(path):
    intrinsics = open3d.camera.PinholeCameraIntrinsic(640, 480, 525, 525, 319.5, 239.5)
    return open3d.geometry.PointCloud.create_from_depth_image(
        open3d.io.read_image(path), intrinsics
    )


def peers(path):
    """The other libraries' readers of a file, by name."""
    if path.name in MESHES and path.suffix != ".wrl":
        yield "Open3D", open3d.io.read_triangle_mesh
    if path.suffix in (".ply", ".obj", ".stl", ".off", ".glb", ".xyz"):
        yield "trimesh", partial(trimesh.load, process=False)
    if path.suffix in (".pcd", ".xyz"):
        yield "Open3D", open3d.io.read_point_cloud
    if path.suffix == ".png":
        yield "Open3D", open3d_frame


def rows(folder):
    for name in MESHES + CLOUDS + FRAMES:
        path, large = (folder / f"reading-{times}" / name for times in (1, 10))
        for file, count in ((path, POINTS), (large, 10 * POINTS))[: 1 if name in FRAMES else 2]:
            file.parent.mkdir(exist_ok=True)
            if not file.exists():
                write_frame(file) if name in FRAMES else write_surface(file, count)
        files = [path] if name in FRAMES else [path, large]
        others = [(peer, partial(read, path)) for peer, read in peers(path)]
        others = others or [("Only reading its bytes", path.read_bytes)]
        peer, fastest = min(others, key=lambda other: cost(other[1]))
        points_in(path)
        jobs = [fastest, *(partial(points_in, file) for file in files)]
        runs = [partial(cost, job, warm=False) for job in jobs]
        theirs, ours, *grown = in_turn(*runs, rounds=ROUNDS)
        yield row(name, ours, peer, theirs, *grown)
