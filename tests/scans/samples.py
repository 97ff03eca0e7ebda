"""One small surface, written in every format by code that shares nothing with the readers."""

import gzip
import io
import struct

import numpy as np
import trimesh
from PIL import Image

ROWS, COLUMNS = 6, 5
_V, _U = np.mgrid[:ROWS, :COLUMNS].reshape(2, -1)
# Eighths are exact in float32 and in print.
POINTS = np.stack([_U * 10.5 - 20.25, _V * 12.25 - 30.5, 500.125 - (_U - 2) ** 2 * 3.5 + _V], 1)
_CORNERS = np.flatnonzero((_U < COLUMNS - 1) & (_V < ROWS - 1))
_QUADS = [[k, k + 1, k + 1 + COLUMNS, k + COLUMNS] for k in _CORNERS]
POLYGONS = [_QUADS[0][:3], *_QUADS[1:], [0, 1, 2, 7, 5]]
TRIANGLES = np.array([[p[0], p[k], p[k + 1]] for p in POLYGONS for k in range(1, len(p) - 1)])
DEPTH = (600 + 7 * np.arange(40 * 48).reshape(40, 48) % 300).astype(np.uint16)


def lines(rows, separator=" ", prefix=""):
    return "".join(prefix + separator.join(map(str, row)) + "\n" for row in rows)


def ply(encoding="ascii", real="float", polygons=POLYGONS):
    header = (
        f"ply\nformat {encoding} 1.0\ncomment made for a test\nelement vertex {len(POINTS)}\n"
        f"property uchar red\nproperty {real} x\nproperty {real} y\nproperty {real} z\n"
        f"element face {len(polygons)}\nproperty list uchar int vertex_indices\n"
        "property list uchar float texcoord\nproperty short flags\n"
        "element camera 1\nproperty float focal\nend_header\n"
    )
    code = "f" if real.startswith("float") else "d"
    records = [("B" + code * 3, [200, *point]) for point in POINTS]
    records += [(f"B{len(p)}iB2fh", [len(p), *p, 2, 0.5, 0.25, -1]) for p in polygons]
    records.append(("f", [525.0]))
    if encoding == "ascii":
        return (header + lines(values for _, values in records)).encode()
    order = ">" if "big" in encoding else "<"
    return header.encode() + b"".join(struct.pack(order + f, *values) for f, values in records)


def obj():
    faces = [
        f"usemtl m{k % 3}\nf " + " ".join(f"{i + 1}/1/1" for i in p) for k, p in enumerate(POLYGONS)
    ]
    vertices = lines(POINTS, prefix="v ")
    return f"mtllib a.mtl\n{vertices}vt 0 0\nvn 0 0 1\n{chr(10).join(faces)}\n".encode()


def off():
    faces = lines([len(t), *t, 255, 0, 0] for t in POLYGONS)
    vertices = lines([*point, 9, 9, 9, 255] for point in POINTS)
    return f"COFF\n# note\n{len(POINTS)} {len(POLYGONS)} 0\n{vertices}{faces}".encode()


def wrl():
    return f"""#VRML V2.0 utf8
Transform {{ scale 1 1 1 translation 0 0 0 children [ Shape {{
  appearance Appearance {{ texture ImageTexture {{ url "a#1.bmp" }} }}
  geometry IndexedFaceSet {{
    texCoord TextureCoordinate {{ point [ 0 0, 1 0, 1 1 ] }}
    texCoordIndex [ 0 1 2 -1 ]
    coord DEF c Coordinate {{ point [ # the vertices
      {", ".join(" ".join(f"{x:.6e}" for x in point) for point in POINTS)} ] }}
    coordIndex [ {lines(([*p, -1] for p in POLYGONS), ",")} ]
}} }} ] }}""".encode()


def pcd(mode, points=POINTS, rows=1):
    cloud = np.zeros(len(points), [("h", "<u2", 2), ("x", "<f4"), ("y", "<f4"), ("z", "<f8")])
    cloud["x"], cloud["y"], cloud["z"] = points.T
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS h x y z\nSIZE 2 4 4 8\nTYPE U F F F\nCOUNT 2 1 1 1\n"
        f"WIDTH {len(points) // rows}\nHEIGHT {rows}\nPOINTS {len(points)}\nDATA {mode}\n"
    ).encode()
    if mode == "ascii":
        return header + lines([0, 0, *point] for point in points).encode()
    if mode == "binary":
        return header + cloud.tobytes()
    rest = b"".join(cloud[axis].tobytes() for axis in "xyz")
    # The zeros of h are one literal and one long, overlapping repeat; the rest are literals.
    packed = bytes([0, 0, 0xE0, 4 * len(points) - 1 - 9, 0])
    for at in range(0, len(rest), 32):
        packed += bytes([len(rest[at : at + 32]) - 1]) + rest[at : at + 32]
    return header + struct.pack("<II", len(packed), cloud.nbytes) + packed


def frgc():
    """With one more row, which is flagged invalid."""
    planes = np.vstack([np.ones(len(POINTS), int), POINTS.T])
    planes = np.hstack([planes, np.repeat([[0], [-999999], [0], [5]], COLUMNS, axis=1)])
    header = f"{ROWS + 1} rows\r\n{COLUMNS} columns\r\npixels (flag X Y Z):\r\n"
    return (header + lines(planes)).encode()


def bosphorus():
    """With one more row, whose y alone is marked missing."""
    planes = np.ones((5, (ROWS + 1) * COLUMNS))
    planes[:3, : len(POINTS)], planes[1, len(POINTS) :] = POINTS.T, -1e9
    header = struct.pack("<HHdH5sI", ROWS + 1, COLUMNS, -1e9, 5, b"a.png", planes.size)
    return header + planes.astype("<f8").tobytes()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def image(array, kind="PNG", **options):
    Image.fromarray(array).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def mesh():
    return trimesh.Trimesh(POINTS, TRIANGLES, process=False)


MESHES = {
    "text.ply": ply(),
    "little.ply": ply("binary_little_endian", "float32"),
    "big.ply": ply("binary_big_endian", "double"),
    "a.obj": obj(),
    "a.off": off(),
    "a.wrl": wrl(),
    "packed.wrl": gzip.compress(wrl(), mtime=0),
    "binary.stl": b"solid" + mesh().export(file_type="stl")[5:],
    "text.stl": mesh().export(file_type="stl_ascii").encode(),
    "a.glb": mesh().export(file_type="glb"),
    "a.gltf": trimesh.exchange.gltf.export_gltf(mesh().scene(), embed_buffers=True)["model.gltf"],
}
CLOUDS = {
    "cloud.ply": ply("binary_little_endian", polygons=[]),
    "cloud.obj": lines(POINTS, prefix="v ").encode(),
    "cloud.off": f"OFF{len(POINTS)} 0 0\n{lines(POINTS)}".encode(),
    "cloud.glb": trimesh.PointCloud(POINTS).export(file_type="glb"),
    "text.pcd": pcd("ascii"),
    "binary.pcd": pcd("binary"),
    "packed.pcd": pcd("binary_compressed"),
    "a.xyz": lines(POINTS).encode(),
    "a.csv": ("x,y,z\n" + lines(POINTS, ",")).encode(),
    "a.pts": (f"{len(POINTS)}\n" + lines([*p, -5, 1, 2, 3] for p in POINTS)).encode(),
    "cloud.npy": npy(POINTS),
    "a.abs": frgc(),
    "a.abs.gz": gzip.compress(frgc(), mtime=0),
    "a.bnt": bosphorus(),
}
FRAMES = {
    "a.png": image(DEPTH),
    "a.tif": image(DEPTH, "TIFF", compression="tiff_lzw"),
    "metres.tiff": image((DEPTH / 1000).astype(np.float32), "TIFF"),
    "frame.npy": npy(DEPTH.astype(">u2")),
    "metres.csv": lines(DEPTH / 1000, ",").encode(),
    "a.raw": DEPTH.astype("<u2").tobytes(),
}
FILES = MESHES | CLOUDS | FRAMES
