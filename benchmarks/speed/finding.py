"""Finding the face in a scan, and embedding it, in the library and on one core."""

import os
from functools import partial

import numpy as np
import trimesh

from benchmarks.speed import inputs
from benchmarks.speed.measuring import CORES, cost, row
from nasion import Recognizer, Scan, find_face, read_scan
from nasion.encodings import ENCODINGS
from nasion.faces.runtime import open_network
from nasion.recognition import shipped_models
from nasion.settings import choose
from nasion.synthesis.dataset import CAMERA

POINTS = 100_000


def cloud(count):
    mesh = trimesh.Trimesh(*inputs.head())
    return Scan.from_points(trimesh.sample.sample_surface(mesh, count, seed=0)[0])


def mesh(count):
    """The head with as many of its triangles split as gives about so many vertices."""
    vertices, triangles = inputs.head()
    while (missing := count - len(vertices)) > count // 50:
        split = np.arange(min(missing // 2, len(triangles)))
        vertices, triangles = trimesh.remesh.subdivide(vertices, triangles, split)
    return Scan.from_points(vertices, triangles)


def thin_by_open3d(scan):
    import open3d

    points = open3d.utility.Vector3dVector(scan.points.astype(float))
    return cost(partial(open3d.geometry.PointCloud(points).voxel_down_sample, 7.0))


def rows(folder):
    shapes = (inputs.VGA, inputs.HD)
    paths = {s: inputs.frames(inputs.dataset(folder, 40, 2, s), "00")[:12] for s in shapes}
    os.sched_setaffinity(0, CORES[:1])
    finds = []
    for shape in shapes:
        scans = [read_scan(path, CAMERA) for path in paths[shape]]
        finds.append((f"a {inputs.size(shape)} scene", scans[0], cost(find_face, scans * 3), None))
    faces = [find_face(scan) for scan in scans]
    del scans
    for make in (cloud, mesh):
        scan = make(POINTS)
        costs = cost(partial(find_face, scan)), cost(partial(find_face, make(10 * POINTS)))
        finds.append((f"a {make.__name__} of {POINTS:,} points", scan, *costs))

    for name in shipped_models():
        model = Recognizer(name)
        encoding = choose(ENCODINGS, model.description.encoding, "encoding")
        batch = {key: array[None] for key, array in encoding.encode(faces[0]).items()}
        network = cost(partial(open_network(model.model_bytes).run, None, batch))
        yield row(f"Embed a face, `{name}`", cost(model.embed, faces * 3), "Its network", network)
    for label, scan, ours, large in finds:
        floor = thin_by_open3d(scan)
        yield row(f"Find the face in {label}", ours, "Open3D, only thinning it", floor, large)
