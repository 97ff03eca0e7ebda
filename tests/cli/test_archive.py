"""`nasion group`, `export`, `gallery duplicates` and `compare --picture`."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import open3d
import pytest
import trimesh
from commands import run
from people import head
from PIL import Image

from nasion import Recognizer, read_scan
from nasion.archive import cache, report
from nasion.demo import CAMERA, PEOPLE, demo_scans
from nasion.geometry.rotations import head_rotation
from nasion.scans import read_depth

WITH_CAMERA = "--camera", PEOPLE / "camera.json"


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    """Three people, each as one frame moved three ways, which every model matches clearly."""
    monkeypatch.chdir(tmp_path)
    for name, paths in zip("abc", demo_scans().values(), strict=False):
        Path("scans", name).mkdir(parents=True)
        for step in range(3):
            frame = np.roll(read_depth(paths[0]), step, axis=1)
            Image.fromarray(frame).save(f"scans/{name}/{name}{step}.png")


def rows(result):
    return [json.loads(line) for line in result.out.splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_group_sorts_scans_and_lists_bad_files():
    Path("scans/broken.ply").write_text("no mesh")
    Image.fromarray(np.full((200, 200), 700, np.uint16)).save("scans/wall.png")
    before = contents("scans")
    result = run("group", "scans", "scans/a/a0.png", "missing.ply", *WITH_CAMERA, "--json")
    assert result.status == 2
    assert [row["group"] for row in rows(result)] == [None, None, 1, 1, 1, 2, 2, 2, 3, 3, 3, None]
    assert all(name in result.err for name in ("broken.ply", "wall.png", "missing.ply"))
    assert contents("scans") == before
    with Path("nasion-groups/groups.csv").open() as file:
        assert [row["path"] for row in csv.DictReader(file)] == [r["path"] for r in rows(result)]
    assert Path("nasion-groups/index.html").read_text().count("base64,/9j/") == 9
    assert {path.stat().st_mode & 0o77 for path in contents("nasion-groups")} == {0}


def test_a_stopped_run_resumes_and_a_rerun_reads_only_new_files(monkeypatch):
    embed = cache.TemplateCache._embed

    def stopping(self, path):
        if path.name == "b1.png":
            raise KeyboardInterrupt
        return embed(self, path)

    with monkeypatch.context() as patch:
        patch.setattr(cache.TemplateCache, "_embed", stopping)
        assert run("group", ".", *WITH_CAMERA).status != 0
    assert "Read 5 new files" in run("group", ".", *WITH_CAMERA).out
    assert "Read 0 new files" in run("group", ".", *WITH_CAMERA).out

    shutil.copy2("scans/a/a0.png", "scans/c/c2.png")
    Path("scans/b/b0.png").unlink()
    found = rows(run("group", ".", *WITH_CAMERA, "--json"))
    assert [row["group"] for row in found] == [1, 1, 1, 2, 2, 3, 3, 1]
    with closing(sqlite3.connect("nasion-groups/templates.db")) as database:
        assert database.execute("SELECT count(*) FROM archive_scans").fetchone() == (8,)
    assert "Read 8 new files" in run("group", ".", *WITH_CAMERA, "--model", "led3d-flow").out


def test_a_changed_calibration_beside_the_frames_is_noticed():
    assert "Use --camera" in run("group", "scans/a").err
    for focal, read in ((365, 3), (365, 0), (366, 3)):
        Path("scans/a/camera.json").write_text(json.dumps({"fx": focal, "fy": focal}))
        assert f"Read {read} new files" in run("group", "scans/a").out


def test_labels_from_folders_and_from_a_manifest():
    Path("scans/a/a2.png").rename("scans/b/a2.png")
    Path("scans/=<i>").mkdir()
    Path("scans/c/c2.png").rename("scans/=<i>/c2.png")
    result = run("group", "scans", "--labels", *WITH_CAMERA)
    assert "a2.png is labelled b, but seems to be a." in result.out
    assert "c and =<i> seem to be one person." in result.out
    assert "<i>" not in Path("nasion-groups/index.html").read_text()
    assert ",=" not in Path("nasion-groups/groups.csv").read_text()

    lines = [f"{path},{path.parent.name}" for path in sorted(Path("scans").glob("[ab]/*"))]
    Path("list.csv").write_text("\n".join(["path,subject", *lines]))
    found = rows(run("group", "list.csv", *WITH_CAMERA, "--json"))
    wrong = [(row["path"], row["problem"], row["seems"]) for row in found if row["problem"]]
    assert wrong == [("scans/b/a2.png", "mislabelled", "a")]
    assert "has no label" in run("group", "scans/a", "--labels", *WITH_CAMERA).err


def test_the_report_has_pages_and_replaces_only_its_own_files(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(report, "FACES_PER_PAGE", 4)
        run("group", "scans", "--out", "out", *WITH_CAMERA)
    assert Path("out/page-3.html").read_text().count("<img") == 3
    run("group", "scans", "--out", "out", *WITH_CAMERA)
    assert not list(Path("out").glob("page-*"))

    Path("out/groups.csv").write_text("mine")
    assert "--overwrite" in run("group", "scans", "--out", "out", *WITH_CAMERA).err
    assert Path("out/groups.csv").read_text() == "mine"
    Path("out/templates.db").write_text("not a database")
    assert "delete it" in run("group", "scans", "--out", "out", "--overwrite", *WITH_CAMERA).err


def test_real_people_in_one_flat_folder(shared_data):
    Path("flat").mkdir()
    for path in sorted((shared_data / "kinect-six").glob("*/*.png"))[::2]:
        shutil.copy(path, f"flat/{path.parent.name}-{path.name}")
    found = rows(run("group", "flat", *WITH_CAMERA, "--json"))
    kinds = {(row["group"], row["path"].rsplit("-", 1)[0]) for row in found}
    assert len(kinds) == len(dict(kinds)) <= 8


def test_gallery_duplicates():
    for name, scan in {"Ada": "a/a0", "Bob": "b/b0", "ada2": "a/a1"}.items():
        run("enroll", name, f"scans/{scan}.png", "--force", "--gallery", "g.db", *WITH_CAMERA)
    found = rows(run("gallery", "duplicates", "--gallery", "g.db", "--json"))
    assert [(row["names"], row["match"]) for row in found] == [(["Ada", "ada2"], True)]


def test_compare_draws_the_difference():
    words = "compare", "scans/a/a0.png", "--picture", "d.png", *WITH_CAMERA, "--json"
    same, other = (run(*words, path) for path in ("scans/a", "scans/b/b0.png"))
    assert (same.status, other.status) == (0, 1)
    assert rows(same)[0]["difference"]["mean_mm"] < rows(other)[0]["difference"]["mean_mm"] / 2
    assert Image.open("d.png").width == 3 * 384


def test_an_exported_mesh_keeps_its_triangles_and_matches_its_source():
    vertices, triangles = head()
    vertices = (vertices @ head_rotation(50, 20, -100).T + (200, 0, -400)) / 1000
    trimesh.Trimesh(vertices, triangles, process=False).export("head.ply")
    assert (
        run("export", "head.ply", "--out", "out", "--mesh", "--maps", "--points", 512).status == 0
    )

    assert "resampled to" in run("inspect", "head.ply").out
    record = json.loads(Path("out/head.json").read_text())
    moved = trimesh.transform_points(vertices, record["scan_to_face"])
    near = (np.linalg.norm(moved, axis=1) <= 125)[triangles].any(axis=1)
    exported = trimesh.load("out/head.ply", process=False)
    np.testing.assert_allclose(exported.triangles, moved[triangles[near]], atol=1e-2)
    tip = record["landmarks"]["pronasale"]
    assert tip["seen"] and np.linalg.norm(tip["face_mm"]) < 4
    assert np.linalg.norm(np.subtract(tip["scan_mm"], (200, 0, -400))) < 4
    for name in ("out/head.ply", "out/head.mesh.ply"):
        assert (
            len(open3d.io.read_triangle_mesh(name).triangles) == len(trimesh.load(name).faces) > 0
        )
    assert Recognizer().compare(read_scan("head.ply"), read_scan("out/head.ply")).match

    maps, points = np.load("out/head.maps.npz"), np.load("out/head.points.npz")
    assert maps["depth_mm"][64, 64] == pytest.approx(0, abs=2)
    assert 10 < maps["depth_mm"][64, 96] < 60
    assert maps["normals"].shape == (3, 128, 128)
    assert len(np.unique(points["points_mm"], axis=0)) == 512
    assert points["normals"][:, 2].mean() > 0.5


def test_export_goes_on_past_bad_files_and_changes_no_input():
    Path("scans/a/a0.xyz").write_text("1 2 x")
    Path("scans/broken.ply").write_text("no mesh")
    trimesh.PointCloud(read_scan("scans/a/a0.png", CAMERA).points).export("scans/a/a1.npy.ply")
    before = contents("scans")
    result = run("export", "scans", "--out", "out", *WITH_CAMERA, "--json")
    assert result.status == 2
    assert [Path(r["path"]).name for r in rows(result) if r["error"]] == ["broken.ply", "a0.xyz"]
    assert len(open3d.io.read_point_cloud("out/a/a0.png.ply").points) > 1000
    assert (
        Recognizer().compare(read_scan("scans/b/b1.png", CAMERA), read_scan("out/b/b1.ply")).match
    )

    assert "--overwrite" in run("export", "scans/b/b1.png", "--out", "out/b", *WITH_CAMERA).err
    onto_itself = run("export", "scans/a/a1.npy.ply", "--out", "scans/a", "--overwrite")
    assert "is one of the scans" in onto_itself.err
    assert contents("scans") == before


def test_a_forgotten_camera_or_an_absent_drive_leaves_the_last_results():
    run("group", "scans/a", *WITH_CAMERA)
    before = contents("nasion-groups")
    for words in (["group"], ["export", "--out", "out"]):
        assert run(*words, "scans/a").err.count("needs its camera") == 1
    Path("scans").rename("elsewhere")
    assert "No such file" in run("group", "scans/a", *WITH_CAMERA).err
    assert contents("nasion-groups") == before

    Path("elsewhere").rename("scans")
    assert "Failed scans: 4" in run("group", "scans/a", "mesh.ply").out
    assert "Read 0 new files" in run("group", "scans/a", *WITH_CAMERA).out


def test_outputs_spare_a_frames_calibration_and_another_database():
    shutil.copy(PEOPLE / "camera.json", "scans/a/a0.json")
    run("enroll", "Ada", "scans/a/a0.png", "--gallery", "templates.db")
    before = contents(".")
    assert "calibration" in run("export", "scans/a/a0.png", "--out", "scans/a", "--overwrite").err
    assert "holds other data" in run("group", "scans/a/a0.png", "--out", ".").err
    assert "is a file" in run("group", "scans/a/a0.png", "--out", "templates.db").err
    assert "has no label" in run("group", "scans/a/a0.png", "--labels").err
    assert contents(".") == before


def test_inspect_and_export_take_a_videos_most_frontal_frame(turns):
    np.save("turn.npy", np.array([scan.values for scan in turns[0][::3]], "<u2"))
    Path("camera.json").write_text('{"fx": 400, "fy": 400}')
    [found] = rows(run("inspect", "turn.npy", "--json"))
    assert found["scan"].startswith("turn.npy frame") and found["rotation"][2][2] < -0.95
    assert run("export", "turn.npy", "--out", "out").status == 0
    record = json.loads(Path("out/turn.json").read_text())
    assert (record["source"], record["cameras"]) == (found["scan"], found["cameras"])


def test_group_names_each_camera_and_reason():
    shutil.copy(PEOPLE / "camera.json", "scans/a")
    words = "group", "scans/a/a0.png", "scans/b/b0.png"
    assert "camera.json beside the frames" in run(*words).out
    saved, failed = rows(run(*words, "--json"))
    assert saved["cameras"][0] in Path("nasion-groups/groups.csv").read_text()
    assert (saved["reason"], failed["reason"]) == (None, "needs_camera")
