"""STL and glTF, which trimesh reads once their sizes have been checked.

trimesh opens nothing itself: it is handed the buffers that lie in a glTF's own folder.
"""

import io
import itertools
import json
import re
import struct
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.scans import limits
from nasion.scans.files import damaged, decoding, open_file, read_exactly, to_text, truncated
from nasion.scans.formats.numerals import fans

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
            version, length, json_length = struct.unpack_from("<III", start, 4)
            if max(length, json_length) > size:
                raise truncated()
        tree = json.loads(file.read(json_length) if binary else start + file.read())
        if (binary and version < 2) or isinstance(tree.get("accessors"), dict):
            raise NasionError("This is glTF 1; export it as glTF 2.", "unsupported")
        buffers = _buffers_beside(tree, Path(file.name).parent)
        _check_gltf(tree, size + sum(map(len, buffers.values())))
        _mark_fans(tree)
        data = json.dumps(tree).encode()
        if binary:
            data, rest = data + b" " * (-len(data) % 4), file.read(length - 20 - json_length)
            lengths = struct.pack("<II", 20 + len(data) + len(rest), len(data))
            data = start[:8] + lengths + b"JSON" + data + rest
        # Whole trimesh objects would copy each array several times, in double precision.
        load: Any = load_glb if binary else load_gltf
        scene = load(io.BytesIO(data), resolver=buffers, skip_materials=True)
        graph, parts = SceneGraph(scene["base_frame"]), []
        for edge in scene["graph"]:
            graph.update(**edge)
        for node in graph.nodes_geometry:
            transform, name = graph[node]
            if "entities" not in (part := scene["geometry"][name]):  # Those are lines.
                vertices = part["vertices"]
                if not np.array_equal(transform, np.eye(4)):
                    vertices = vertices @ transform[:3, :3].T + transform[:3, 3]
                parts.append((vertices, _faces(part)))
    return join_parts(parts)


def _buffers_beside(tree: dict[str, Any], folder: Path) -> dict[str, bytes]:
    """The files that a scene names, which must lie in its own folder."""
    buffers, room = {}, limits.MAX_FILE_BYTES
    for uri in {buffer.get("uri", "data:") for buffer in tree.get("buffers", [])}:
        if uri.startswith("data:"):
            continue
        path = (folder / unquote(uri)).resolve()
        if path.parent != folder.resolve() or not path.is_file():
            raise NasionError(
                f"The glTF keeps its mesh in another file, {uri!r:.80}, which is not beside it; "
                "give the two together, or export one .glb file.",
                "missing_file",
            )
        with open_file(path, room) as file:
            buffers[uri] = file.read()
        room -= len(buffers[uri])
    return buffers


def _mark_fans(tree: dict[str, Any]) -> None:
    """trimesh skips triangle fans, so each becomes a strip, with its corners as an attribute."""
    for primitive in (p for mesh in tree.get("meshes", []) for p in mesh["primitives"]):
        if primitive.get("mode") == 6:
            attributes, primitive["mode"] = primitive["attributes"], 5
            attributes["_FAN"] = primitive.get("indices", attributes["POSITION"])


def _faces(part: dict[str, Any]) -> Array | None:
    if (fan := part.get("vertex_attributes", {}).get("_FAN")) is None:
        return part.get("faces")
    count = len(part["vertices"])
    return fans(np.arange(count) if fan.dtype.kind == "f" else fan.ravel(), count)


def _check_gltf(tree: dict[str, Any], file_bytes: int) -> None:
    """Refuse a scene that is compressed, or that would grow far past its files' size."""
    if any(re.search("draco|meshopt", name) for name in tree.get("extensionsRequired", [])):
        raise NasionError(
            "The glTF's mesh is compressed; export it without Draco or meshopt.", "unsupported"
        )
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
