"""STL and glTF, which trimesh reads once their sizes have been checked.

trimesh is given no resolver, so a file cannot make it open anything else.
"""

import io
import itertools
import json
import re
import struct
from typing import Any, BinaryIO

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.scans import limits
from nasion.scans.files import damaged, decoding, read_exactly, to_text, truncated

_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "V36"), ("colour", "<u2")])


def parse_stl(file: BinaryIO) -> tuple[Array, Array]:
    """(3T, 3) vertices, since STL repeats them for each triangle, and (T, 3) triangles."""
    start = file.read(512)
    # Binary files may begin with "solid" too, but no text holds a null.
    if b"\0" not in start and b"solid" in start[:80].lower():
        data = (start + file.read()).lower().replace(b"\r", b"\n").replace(b",", b".")
        limits.check_counts(data.count(b"vertex"))
        if b"endsolid" not in data[-1000:]:
            raise truncated()
        from trimesh.exchange.stl import load_stl_ascii

        data = data.replace(b"normal", b"")  # Normals are often garbled, and never needed.
        with decoding("STL"):
            loaded = load_stl_ascii(io.StringIO(to_text(data)))
            solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
            vertices = np.concatenate([solid["vertices"] for solid in solids])
    else:
        # The size check leaves one call to make, which is not worth importing trimesh for.
        file.seek(0)
        count = int.from_bytes(read_exactly(file, 84)[80:], "little")
        if count * _STL_TRIANGLE.itemsize <= file.seek(0, io.SEEK_END):
            limits.check_counts(3 * count)
        file.seek(84)
        records = read_exactly(file, count * _STL_TRIANGLE.itemsize).view(_STL_TRIANGLE)
        vertices = records["corners"].copy().view("<f4").reshape(-1, 3)
    return vertices, np.arange(len(vertices), dtype=np.int32).reshape(-1, 3)


def parse_gltf(file: BinaryIO) -> tuple[Array, Array | None]:
    """The vertices and triangles of every node of a glTF or GLB scene, with its transform."""
    from trimesh.exchange.gltf import load_glb, load_gltf
    from trimesh.scene.transforms import SceneGraph

    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    start = file.read(20)
    with decoding("glTF 2"):
        if binary := start.startswith(b"glTF"):
            length, json_length = struct.unpack_from("<II", start, 8)
            if max(length, json_length) > size:
                raise truncated()
        _check_gltf(json.loads(file.read(json_length) if binary else start + file.read()), size)
        file.seek(0)
        # Whole trimesh objects would copy each array several times, in double precision.
        scene = (load_glb if binary else load_gltf)(file, resolver=None, skip_materials=True)
        graph, parts = SceneGraph(scene["base_frame"]), []
        for edge in scene["graph"]:
            graph.update(**edge)
        for node in graph.nodes_geometry:
            transform, name = graph[node]
            if "entities" not in (part := scene["geometry"][name]):  # Those are lines.
                vertices = part["vertices"]
                if not np.array_equal(transform, np.eye(4)):
                    vertices = vertices @ transform[:3, :3].T + transform[:3, 3]
                parts.append((vertices, part.get("faces")))
    return join_parts(parts)


def _check_gltf(tree: dict[str, Any], file_bytes: int) -> None:
    """Refuse a scene that is kept elsewhere, or that would grow far past its file's size."""
    if any(not b.get("uri", "data:").startswith("data:") for b in tree.get("buffers", [])):
        raise NasionError(
            "The glTF keeps its mesh in another file, which is never opened; "
            "export it as one .glb file."
        )
    if any(re.search("draco|meshopt", name) for name in tree.get("extensionsRequired", [])):
        raise NasionError("The glTF's mesh is compressed; export it without Draco or meshopt.")
    accessors, nodes = tree.get("accessors", []), tree.get("nodes", [])
    meshes = [mesh["primitives"] for mesh in tree.get("meshes", [])]
    placed = [meshes[node["mesh"]] for node in nodes if "mesh" in node]
    limits.check_parts(max(len(nodes), sum(map(len, meshes)), sum(map(len, placed))))
    counts = [abs(accessor["count"]) for accessor in accessors]
    for group in (meshes, placed):
        primitives = list(itertools.chain(*group))
        limits.check_counts(
            sum(counts[p["attributes"]["POSITION"]] for p in primitives),
            sum(counts[p["indices"]] for p in primitives if "indices" in p) // 3,
        )
    view_bytes = sum(abs(view["byteLength"]) for view in tree.get("bufferViews", []))
    stored = sum(n for n, a in zip(counts, accessors, strict=True) if "bufferView" in a)
    if max(view_bytes, stored) > 4 * file_bytes or sum(counts) > 4 * file_bytes + limits.MAX_POINTS:
        raise damaged("it states more data than it holds")


def join_parts(parts: list[tuple[Array, Array | None]]) -> tuple[Array, Array | None]:
    """One mesh of several, or one cloud if any part is a cloud."""
    if not parts:
        raise NasionError("The file holds no mesh or point cloud; export the scan again.")
    if len(parts) == 1:
        return parts[0]
    vertices = np.concatenate([vertices for vertices, _ in parts])
    triangles, offset = [], 0
    for points, faces in parts:
        if faces is None:
            return vertices, None
        triangles.append(faces.astype(np.int64) + offset)
        offset += len(points)
    return vertices, np.concatenate(triangles)
