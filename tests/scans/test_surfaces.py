import json
import struct

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from scans import samples
from scans.samples import CLOUDS, MESHES, POINTS, TRIANGLES

from nasion import NasionError, NoFaceError
from nasion.scans import Scan, read_scan
from nasion.scans.formats.numerals import read_numbers
from nasion.scans.formats.wavefront import read_obj


def assert_is_the_mesh(scan):
    np.testing.assert_array_equal(scan.points[scan.triangles], POINTS[TRIANGLES])


@pytest.mark.parametrize("name", MESHES)
def test_meshes(save, name):
    scan = read_scan(save(name.upper(), MESHES[name]))
    assert_is_the_mesh(scan)
    assert (scan.points.dtype, scan.triangles.dtype) == (np.float32, np.int32)
    assert scan.unit_mm is None and scan.camera is None


@pytest.mark.parametrize("name", CLOUDS)
def test_clouds(save, name):
    scan = read_scan(save(name, CLOUDS[name]))
    np.testing.assert_array_equal(scan.points, POINTS)
    assert scan.triangles is None and scan.points.flags.c_contiguous


@pytest.mark.parametrize("name", ["text.ply", "a.obj", "a.off", "text.stl"])
@pytest.mark.parametrize(("old", "new"), [(b"\n", b"\r\n"), (b"\n", b"\r"), (b".", b",")])
def test_text_meshes_with_a_mark_other_line_ends_or_decimal_commas(save, name, old, new):
    assert_is_the_mesh(read_scan(save(name, b"\xef\xbb\xbf" + MESHES[name].replace(old, new))))


@pytest.mark.parametrize(
    "name", sorted({*MESHES, *CLOUDS} - {"cloud.obj", "a.obj", "a.xyz", "a.csv"})
)
@pytest.mark.parametrize("share", [0.3, 0.85])
def test_a_truncated_file_is_called_so(save, name, share):
    data = samples.FILES[name]
    with pytest.raises(NasionError, match=f"{name}: .*truncated"):
        read_scan(save(name, data[: int(share * len(data))]))


@pytest.mark.parametrize(("encoding", "order"), [("little", "<"), ("big", ">")])
@pytest.mark.parametrize("last", [[4, 5, 6], [4, 5, 6, 7]])
def test_a_long_binary_ply_of_triangles_that_may_end_in_a_quad(save, encoding, order, last):
    faces = np.random.default_rng(0).integers(len(POINTS), size=(40_000, 3)).tolist()
    header = (
        f"ply\nformat binary_{encoding}_endian 1.0\nelement vertex {len(POINTS)}\n"
        "property float x\nproperty float y\nproperty float z\n"
        f"element face {len(faces) + 1}\nproperty list uchar int vertex_indices\nend_header\n"
    )
    data = header.encode() + POINTS.astype(order + "f4").tobytes()
    data += b"".join(struct.pack(f"{order}B{len(f)}i", len(f), *f) for f in [*faces, last])
    scan = read_scan(save("a.ply", data))
    np.testing.assert_array_equal(scan.points, POINTS)
    assert scan.triangles.tolist() == faces + [[4, 5, 6], [4, 6, 7]][: len(last) - 2]
    with pytest.raises(NasionError, match="truncated"):
        read_scan(save("cut.ply", data[:-1]))


def test_obj_with_several_materials_keeps_vertex_count_and_order(save):
    vertices, triangles = read_obj(save("a.obj", samples.obj() + b"v 1 2 3\nv 1 2 3\n"))
    np.testing.assert_array_equal(vertices, [*POINTS, [1, 2, 3], [1, 2, 3]])
    np.testing.assert_array_equal(triangles, TRIANGLES)


def test_obj_with_relative_indices_colours_and_joined_lines(save):
    text = (
        "v 0 0 0 1 1 1\n  v\t1e0 0 \\\n 0 # one\nv 0 .5 -0\nf -3//1 -2//1 \\\r\n -1//1 # 9\nv 7 7 7"
    )
    vertices, triangles = read_obj(save("a.obj", text))
    assert vertices.tolist() == [[0, 0, 0], [1, 0, 0], [0, 0.5, 0], [7, 7, 7]]
    assert triangles.tolist() == [[0, 1, 2]]


@pytest.mark.parametrize("line", ["v 1 2", "v 1,2,3", "v 1 2 3mm", "f 1 2 4", "f 0 1 2", "f 1 2"])
def test_a_bad_obj_line_is_named(save, line):
    with pytest.raises(NasionError, match="line 4"):
        read_obj(save("a.obj", "v 0 0 0\n" * 3 + line))


@given(st.lists(st.floats(-1e30, 1e30), min_size=1), st.sampled_from(["r", ".3f", ".17E", ".25f"]))
def test_numbers_are_read_as_python_reads_them(values, form):
    words = [repr(value) if form == "r" else format(value, form) for value in values]
    read = read_numbers(" ".join(words).encode(), len(words))
    np.testing.assert_allclose(read, [float(word) for word in words], rtol=1e-14, atol=1e-280)


def test_gltf_nodes_are_placed_by_their_transforms(save):
    scene = trimesh.Scene()
    moved = trimesh.transformations.scale_and_translate(2, [100, 0, 0])
    scene.add_geometry(samples.mesh(), transform=moved)
    scene.add_geometry(samples.mesh())
    scan = read_scan(save("a.glb", scene.export(file_type="glb")))
    expected = np.vstack([POINTS[TRIANGLES], POINTS[TRIANGLES] * 2 + [100, 0, 0]])
    assert sorted(scan.points[scan.triangles].tolist()) == sorted(expected.tolist())


def test_gltf_opens_its_neighbours_and_nothing_else(save):
    files = samples.mesh().export(file_type="gltf")
    for name, data in files.items():
        folder = save(name, data).parent
    assert_is_the_mesh(read_scan(folder / "model.gltf"))
    (folder / "inner").mkdir()
    for prefix in ("", "../", f"{folder}/", "%2e%2e/"):
        tree = json.loads(files["model.gltf"])
        for buffer in tree["buffers"]:
            buffer["uri"] = prefix + buffer["uri"]
        with pytest.raises(NasionError, match=r"another file.*\.glb"):
            read_scan(save("inner/a.gltf", json.dumps(tree)))


@pytest.mark.parametrize("indexed", [True, False])
def test_a_gltf_triangle_fan(save, indexed):
    tree = json.loads(MESHES["a.gltf"])
    (primitive := tree["meshes"][0]["primitives"][0])["mode"] = 6
    corners = TRIANGLES.ravel() if indexed else np.arange(len(POINTS))
    if not indexed:
        del primitive["indices"]
    fan = [[corners[0], corners[k], corners[k + 1]] for k in range(1, len(corners) - 1)]
    assert read_scan(save("a.gltf", json.dumps(tree))).triangles.tolist() == fan


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.gltf", '{"asset": {"version": "1.0"}, "accessors": {}}', "glTF 1"),
        ("a.glb", b"glTF" + struct.pack("<IIII", 1, 22, 2, 0) + b"{}", "glTF 1"),
        ("a.pcd", CLOUDS["text.pcd"].replace(b"h x y z", b"h nx ny nz"), "no fields x, y and z"),
    ],
    ids=range(3),
)
def test_what_is_whole_but_unusable_is_not_called_damaged(save, name, data, message):
    with pytest.raises(NasionError, match=message):
        read_scan(save(name, data))


def test_compressed_gltf_is_refused_rather_than_read_as_zeros(save):
    tree = json.loads(MESHES["a.gltf"]) | {"extensionsRequired": ["KHR_draco_mesh_compression"]}
    with pytest.raises(NasionError, match="Draco"):
        read_scan(save("a.gltf", json.dumps(tree)))


def test_vrml_shapes_are_joined_unless_a_transform_would_be_lost(save):
    twice = read_scan(save("a.wrl", samples.wrl() + b"\n" + samples.wrl()))
    np.testing.assert_array_equal(twice.triangles, [*TRIANGLES, *TRIANGLES + len(POINTS)])
    moved = samples.wrl().replace(b"translation 0", b"translation 5")
    assert_is_the_mesh(read_scan(save("a.wrl", moved)))
    for text in (samples.wrl().replace(b"scale 1 1 1", b"scale 1 2 1"), moved + b"\n" + moved):
        with pytest.raises(NasionError, match="Transform"):
            read_scan(save("a.wrl", text))


@pytest.mark.parametrize("mode", ["ascii", "binary", "binary_compressed", "npy"])
def test_an_organised_cloud_loses_its_holes(save, mode):
    holed = POINTS.copy()
    holed[3], holed[11, 1], holed[12] = np.nan, np.inf, 0
    if mode == "npy":
        path = save("a.npy", samples.npy(holed.reshape(samples.ROWS, -1, 3)))
    else:
        path = save("a.pcd", samples.pcd(mode, holed, samples.ROWS))
    np.testing.assert_array_equal(read_scan(path).points, np.delete(POINTS, [3, 11, 12], axis=0))


@pytest.mark.parametrize("array", [POINTS.T, POINTS[None], np.hstack([POINTS, POINTS * 0])])
def test_other_shapes_of_a_cloud(save, array):
    np.testing.assert_array_equal(read_scan(save("a.npy", samples.npy(array))).points, POINTS)


@pytest.mark.parametrize(
    "array", [POINTS[:, :2], POINTS.ravel(), np.ones((4, 500, 3)), np.array([{}, {}])]
)
def test_arrays_that_are_no_scan(save, array):
    with pytest.raises(NasionError, match=r"shape|array of numbers"):
        read_scan(save("a.npy", samples.npy(array)))


@pytest.mark.parametrize("name", ["a.pcd", "a.ply", "a.xyzrgb", "a.pts"])
@pytest.mark.parametrize("options", [{}, {"write_ascii": True}, {"compressed": True}])
def test_clouds_that_open3d_wrote(tmp_path, name, options):
    import open3d

    points = np.random.default_rng(0).integers(-40, 40, (3000, 3)) / 8
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    open3d.io.write_point_cloud(tmp_path / name, cloud.paint_uniform_color([1, 0, 0]), **options)
    np.testing.assert_array_equal(read_scan(tmp_path / name).points, points)


def test_real_meshes_agree_with_trimesh(shared_data):
    paths = [p for p in (shared_data / "scans").iterdir() if p.suffix in (".obj", ".stl")]
    assert paths
    for path in paths:
        scan, other = read_scan(path), trimesh.load_mesh(path, process=False)
        np.testing.assert_allclose(scan.points[scan.triangles], other.triangles, atol=1e-4)
    cloud = shared_data / "truedepth" / "fused.ply"
    np.testing.assert_allclose(read_scan(cloud).points, trimesh.load(cloud).vertices, atol=1e-7)


def test_a_hole_takes_its_triangles_with_it():
    holed = POINTS.copy()
    holed[7, 2] = np.nan
    scan = Scan.from_points(holed, TRIANGLES)
    kept = TRIANGLES[(TRIANGLES != 7).all(axis=1)]
    np.testing.assert_array_equal(scan.points[scan.triangles], POINTS[kept])


def test_a_georeferenced_cloud_keeps_its_detail():
    far = POINTS / 1000 + [500_000, 5_400_000, 300]
    scan = Scan.from_points(far)
    np.testing.assert_allclose(scan.points + scan.origin, far, rtol=0, atol=1e-7)
    assert not Scan.from_points(POINTS).origin.any()


def test_a_scan_owns_its_points_and_never_prints_them():
    points = POINTS.astype(np.float32)
    scan = Scan.from_points(points, TRIANGLES)
    points[:] = 0
    np.testing.assert_array_equal(scan.points, POINTS)
    assert repr(scan) == "<Scan of 30 points, 42 triangles>"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((POINTS.T,), "shape"),
        (([[1, 2, 3], [1, 2]],), "differ in length"),
        (([["1", "2", "3"]],), "numbers"),
        ((POINTS, TRIANGLES + 1), "names a vertex"),
        ((POINTS, TRIANGLES - 1), "names a vertex"),
        ((POINTS, [[0, 1, 2, 3]]), r"\(T, 3\)"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(NasionError, match=message):
        Scan.from_points(*arguments)


@pytest.mark.parametrize("points", [np.empty((0, 3)), np.full((5, 3), np.nan)])
def test_a_cloud_without_points_is_called_empty(points):
    with pytest.raises(NoFaceError, match="empty"):
        Scan.from_points(points)
