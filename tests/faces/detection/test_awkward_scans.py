"""Scans as cameras and scanners really give them, and advice that ends in a match."""

import json
from dataclasses import replace

import numpy as np
import pytest
from commands import run
from people import cloud, head, shot
from PIL import Image

import nasion
from nasion import Camera, NoFaceError, Scan, find_face, find_faces, refind_face
from nasion.geometry.rotations import head_rotation
from nasion.synthesis import render_depth
from nasion.synthesis.scenes import FACING_CAMERA


@pytest.fixture(scope="module")
def is_the_head():
    recognizer = nasion.Recognizer()
    enrolled = recognizer.embed(Scan.from_points(*head()))
    return lambda scan: recognizer.compare(scan, enrolled).match


def refusal_of(scan):
    with pytest.raises(NoFaceError) as refusal:
        find_face(scan)
    return refusal.value


@pytest.mark.parametrize(
    "camera",
    [Camera.load("azure-kinect"), Camera(500, 500, along_ray=True)],
    ids=["lens", "along the ray"],
)
@pytest.mark.parametrize("angle_deg", [20, 30])
def test_a_face_off_the_axis(is_the_head, camera, angle_deg):
    turn = head_rotation(angle_deg, 0, 0)
    mesh = head().moved(FACING_CAMERA, (0, 0, 750)).moved(turn)
    face = find_face(Scan.from_depth(render_depth(*mesh, camera, (576, 640)), camera))
    assert np.linalg.norm(face.nose_tip_mm - turn @ (0, 0, 750)) < 5
    assert is_the_head(face) and face.camera.fx == camera.fx


def test_every_face_is_found_nearest_first():
    behind = head(1).moved(FACING_CAMERA, (230, 0, 760))
    faces = find_faces(shot(shape=(200, 400), around=[behind]).scan())
    assert [face.nose_tip_mm[2] for face in faces] == pytest.approx([600, 760], abs=5)
    assert find_faces(Scan.from_depth(np.full((240, 320), 700), Camera(365, 365))) == []
    assert find_faces(Scan.from_points(np.eye(3))) == []


def test_a_face_is_found_again_from_its_last_pose_and_lost_when_it_goes():
    before, moved = find_face(shot().scan()), shot(yaw=15, distance_mm=615.0).scan()
    again = refind_face(moved, before)
    assert np.linalg.norm(again.nose_tip_mm - find_face(moved).nose_tip_mm) < 1
    back = head().moved(head_rotation(180, 0, 0), (0, 0, -220))
    for gone in (shot(distance_mm=1000.0), shot(subject=back)):
        assert refind_face(gone.scan(), before) is None


@pytest.mark.parametrize("unit_mm", [0.1, 0.125, 0.2, 0.25])
def test_the_true_depth_unit_is_named_first(is_the_head, unit_mm):
    taken = shot(distance_mm=450.0, pixel_mm=1.0)
    counts = (taken.depth_mm / unit_mm).round().astype(np.uint16)
    error = refusal_of(Scan.from_depth(counts, taken.camera))
    assert error.reason == "wrong_depth_unit" and f"count is {unit_mm} mm" in str(error)
    assert is_the_head(Scan.from_depth(counts, replace(taken.camera, depth_unit_mm=unit_mm)))


def test_swapped_bytes_and_disparity_are_named():
    taken = shot()
    swapped = taken.depth_mm.round().astype(np.uint16).byteswap()
    assert refusal_of(Scan.from_depth(swapped, taken.camera)).reason == "byte_swapped"
    per_metre = 1000 / np.where(taken.depth_mm > 0, taken.depth_mm, np.nan)
    for disparity in (per_metre, np.nan_to_num(per_metre * 800).astype(np.uint16)):
        assert refusal_of(Scan.from_depth(disparity, taken.camera)).reason == "disparity"


def with_more(vertices, triangles):
    own = head()
    joined = np.vstack([own.triangles, np.array(triangles) + len(own[0])])
    return Scan.from_points(np.vstack([own[0], vertices]), joined)


def test_a_huge_triangle_or_a_floor_does_not_hide_the_head(is_the_head):
    assert is_the_head(with_more([[0, -140, -90], [2e5, 0, -90], [0, -2e5, -90]], [[0, 1, 2]]))
    x, z = np.mgrid[-25e3:25e3:200j, -25e3:25e3:200j].reshape(2, -1)
    corners = np.arange(200 * 200).reshape(200, 200)[:-1, :-1].reshape(-1, 1)
    squares = (corners + np.array([0, 1, 200, 1, 201, 200])).reshape(-1, 3)
    assert is_the_head(with_more(np.column_stack([x, x * 0 - 1600, z]), squares))


def test_far_strays_do_not_hide_the_head(is_the_head):
    strays = np.random.default_rng(0).normal(0, 30_000, (len(cloud()) * 3 // 100, 3))
    assert is_the_head(Scan.from_points(np.vstack([cloud(), strays])))


@pytest.mark.parametrize("as_mesh", [True, False])
def test_a_second_shell_under_the_skin(is_the_head, as_mesh):
    def inner(points):
        out = points - (0, 5, -110)
        return points - 30 * out / np.linalg.norm(out, axis=1, keepdims=True)

    if as_mesh:
        assert is_the_head(with_more(inner(head()[0]), head().triangles))
    else:
        assert is_the_head(Scan.from_points(np.vstack([cloud(), inner(cloud())])))


def test_a_grid_mesh_whose_holes_are_vertices_at_zero(is_the_head):
    from nasion.geometry.meshes import grid_triangles

    scan = shot().scan()
    grid = np.zeros((*scan.values.shape, 3), np.float32)
    grid[scan.values > 0] = scan.points
    triangles = grid_triangles(np.ones(scan.values.shape, bool))
    assert is_the_head(Scan.from_points(grid.reshape(-1, 3), triangles))


def test_following_the_commands_advice_ends_in_a_match(tmp_path):
    np.save(mm := tmp_path / "mm.npy", cloud())
    np.save(inches := tmp_path / "inches.npy", cloud() / 25.4)
    assert "in inches" in (err := run("inspect", inches).err) and "--unit" in err
    assert run("compare", inches, mm, "--unit", "in").status == 0

    camera = Camera(500, 500, 320, 240)
    depth = render_depth(*head().moved(FACING_CAMERA, (150, 0, 600)), camera, (480, 640))
    Image.fromarray((depth[130:350, 350:560] * 5).astype("u2")).save(crop := tmp_path / "a.png")
    assert "Use --camera" in run("compare", crop, mm).err
    (tmp_path / "camera.json").write_text('{"fx": 500, "fy": 500, "cx": 320, "cy": 240}')
    assert "Use --crop" in run("compare", crop, mm).err
    err = run("compare", crop, mm, "--crop", "350,130").err
    assert "count is 0.2 mm" in err and "Use --depth-unit" in err
    done = run("compare", crop, mm, "--crop", "350,130", "--depth-unit", 0.2, "--json")
    assert done.status == 0 and "camera.json beside" in json.loads(done.out)["cameras"][0]
