import csv
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict
from urllib.parse import quote

import numpy as np
import pytest
import trimesh
from serving import KIOSK, npy, only_sqlite, post

from benchmarks.stand_in import StandInRecognizer
from nasion import Camera, Gallery, read_scan
from nasion.demo import CAMERA
from nasion.scans import read_depth


def test_the_answers_are_the_librarys(client, gallery, frames):
    ada, bo, stranger = frames[:3]
    assert post(client, "/enroll", ada[0], name="Ada").json()["added"] == 1
    assert post(client, "/enroll", *bo[:2], name="Bo").json()["scans"] == 2
    found = post(client, "/identify", ada[1]).json()
    expected = gallery.identify(read_scan(ada[1], CAMERA))
    assert found["name"] == "Ada"
    assert found["candidates"] == [pytest.approx(asdict(c)) for c in expected.candidates]
    unknown = post(client, "/identify", stranger[0], top=1).json()
    assert (unknown["name"], unknown["match"], len(unknown["candidates"])) == (None, False, 1)
    assert [post(client, "/verify", ada[1], name=n).json()["match"] for n in ("Ada", "Bo")] == [
        True,
        False,
    ]
    assert post(client, "/verify", ada[1], name="Cy").status_code == 404
    assert post(client, "/enroll", stranger[0], name="Ada").status_code == 409
    assert (
        post(client, "/enroll", ada[1], name="Eve", force=True).json()["lookalike"]["name"] == "Ada"
    )
    listed = client.get("/people", params={"contains": "A", "limit": 1}).json()
    assert ([person["name"] for person in listed["people"]], listed["total"]) == (["Ada"], 1)

    metrics = client.get("/metrics").text
    assert 'nasion_requests_total{route="identify",status="200"} 2.0' in metrics
    assert "nasion_people 3.0" in metrics
    assert "Ada" not in metrics


def test_the_map_differs_more_between_people_than_within_one(client, frames):
    def compare(a, b):
        answer = post(client, "/compare", a, other=[b], difference=True).json()
        return answer["match"], np.nanmean(
            np.abs(np.array(answer["difference"]["difference_mm"], float))
        )

    ada, bo = frames[2:4]
    assert compare(ada[0], ada[0]) == (True, 0)
    (same, within_mm), (other, between_mm) = compare(ada[0], ada[1]), compare(ada[0], bo[0])
    assert (same, other) == (True, False)
    assert 0 < within_mm < between_mm


@pytest.mark.parametrize("unit_mm", [1, 1000])
def test_inspect_shows_the_face_on_its_scan(client, frames, unit_mm):
    points = read_scan(frames[0][0], CAMERA).points / unit_mm
    shown = client.post("/inspect", files={"scan": ("face.npy", npy(points))}).json()
    face = np.array([point for point in shown["face"]["points_mm"] if point])[::20]
    gaps_mm = np.linalg.norm(face[:, None] - np.array(shown["cloud"]), axis=2).min(axis=1)
    assert np.median(gaps_mm) < 4
    assert 0 < shown["quality"] <= 1


def test_names_stay_text(client, gallery, frames):
    post(client, "/enroll", frames[0][0], name="first")
    name = "first"
    for new in ["<script>", "O'Brien", "李雷", "a/b", "../x?y#z%41", "end/", "a/scans"]:
        assert (
            client.patch(f"/people/{quote(name, safe='')}", json={"name": new}).status_code == 204
        )
        assert [person["name"] for person in client.get("/people").json()["people"]] == [new]
        name = new
    assert client.delete(f"/people/{quote(name, safe='')}").status_code == 204
    assert gallery.names() == []


def test_clouds_videos_and_intrinsics_can_be_uploaded(serve, frames, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    client, ada = serve(camera=None), frames[0]
    assert "camera" in post(client, "/identify", ada[0]).json()["detail"]
    depth = read_depth(ada[0])
    files = {
        "scan": ("clip.npy", npy([0 * depth, depth, depth + (depth > 0)])),
        "intrinsics": ("camera.json", json.dumps(asdict(CAMERA))),
    }
    assert client.post("/enroll", files=files, data={"name": "Ada"}).json()["scans"] == 2
    cloud = trimesh.PointCloud(read_scan(ada[1], CAMERA).points)
    for name, kind in [("../../李 雷.PLY", "ply"), ("face.glb", "glb"), ("face.obj", "obj")]:
        answer = client.post("/identify", files={"scan": (name, cloud.export(file_type=kind))})
        assert answer.json()["name"] == "Ada"
    assert list(scratch.iterdir()) == []


def test_refusals_name_the_upload_and_the_cause(client, frames, tmp_path):
    cut = client.post("/identify", files={"scan": ("mine.png", frames[0][0].read_bytes()[:300])})
    assert (cut.status_code, cut.json()["no_face"]) == (422, False)
    assert cut.json()["detail"].startswith("mine.png: The file is truncated")
    wall = {"scan": ("wall.npy", npy(np.full_like(read_depth(frames[0][0]), 700)))}
    refusal = client.post("/identify", files=wall).json()
    shown = client.post("/inspect", files=wall).json()
    assert (refusal["no_face"], refusal["detail"]) == (True, f"wall.npy: {shown['refusal']}")
    assert shown["cloud"]
    mixed = [*wall.items(), ("scan", ("good.png", frames[0][0].read_bytes()))]
    done = client.post("/enroll", files=mixed, data={"name": "Ada"}).json()
    assert (done["scans"], done["warnings"]) == (1, [f"Left out {refusal['detail']}"])

    (tmp_path / "camera.json").write_text(json.dumps(asdict(CAMERA)))
    for fields in ({"camera": str(tmp_path / "camera.json")}, {"tpo": 3}, {"top": 0}):
        answer = post(client, "/identify", frames[0][0], **fields)
        assert (answer.status_code, answer.json()["detail"].split(":")[0]) == (422, *fields)


def test_the_identify_token_learns_only_the_answer(client, frames):
    ada, stranger = frames[0], frames[1]
    post(client, "/enroll", ada[0], name="Ada")

    def ask(route, path, **fields):
        return post(client, route, path, headers=KIOSK, **fields).json()

    assert ask("/identify", ada[1]) == {"name": "Ada", "match": True, "others": 0}
    assert ask("/identify", stranger[0]) == {"name": None, "match": False, "others": 0}
    assert ask("/verify", ada[1], name="Ada", difference=True) == {"match": True, "others": 0}
    assert ask("/verify", stranger[0], name="Ada") == {"match": False, "others": 0}
    assert ask("/verify", stranger[0], name="Nobody") == {"match": False, "others": 0}


def test_a_server_left_on_an_old_model_turns_unhealthy(client, gallery, site, frames):
    assert client.get("/health").json() == {"status": "ok"}
    with Gallery(site[0], StandInRecognizer()) as other:
        other.migrate()
    health, answer = client.get("/health"), post(client, "/identify", frames[0][0])
    assert (health.status_code, answer.status_code) == (503, 503)
    assert "Restart" in answer.json()["detail"]
    assert gallery.label not in health.text


@only_sqlite
def test_a_server_whose_file_is_deleted_or_replaced_follows_it(client, gallery, site, frames):
    post(client, "/enroll", frames[0][0], name="Ada")
    gallery.export_to(backup := site[0].with_name("backup.db"))
    post(client, "/enroll", frames[1][0], name="Bo")
    shutil.copy(backup, site[0])
    assert post(client, "/identify", frames[1][0]).json()["name"] is None
    site[0].unlink()
    assert client.get("/health").status_code == 503
    assert post(client, "/identify", frames[0][0]).status_code == 503
    shutil.copy(backup, site[0])
    assert client.get("/health").status_code == 200


def named(folder, **paths):
    return [shutil.copy(path, folder / f"{name}.png") for name, path in paths.items()]


def test_a_mixture_is_refused_with_its_files_named(client, gallery, frames, tmp_path):
    post(client, "/enroll", frames[0][0], name="Ada")
    mixed = named(tmp_path, hers=frames[0][0], his=frames[1][0])
    for status, answer in [
        (422, post(client, "/identify", *mixed, headers=KIOSK)),
        (422, post(client, "/verify", *mixed, name="Ada")),
        (422, post(client, "/compare", frames[0][0], other=mixed)),
        (409, post(client, "/enroll", *mixed, name="Bo")),
    ]:
        assert (answer.status_code, answer.json()["reason"]) == (status, "mixture")
        assert "(hers.png), (his.png)" in answer.json()["detail"]
        assert "--" not in answer.json()["detail"]
    assert gallery.names() == ["Ada"]


def test_what_is_left_out_is_named_and_never_replaces_anybody(client, gallery, frames, tmp_path):
    ada = frames[0]
    (cut := tmp_path / "cut.png").write_bytes(ada[0].read_bytes()[:300])
    files = [cut, *named(tmp_path, his=frames[1][0], a=ada[0], b=ada[0], c=ada[1])]
    for route, fields in [("/enroll", {"name": "Ada"}), ("/identify", {}), ("/inspect", {})]:
        unused = post(client, route, *files, **fields).json()["unused"]
        assert [(u["position"], u["file"]) for u in unused] == [(0, "cut.png"), (1, "his.png")]
    before = gallery.scans("Ada")
    for bad in files[:2]:
        refusal = post(client, "/enroll", bad, *files[2:], name="Ada", replace=True)
        assert (refusal.status_code, bad.name in refusal.json()["detail"]) == (422, True)
    assert gallery.scans("Ada") == before


def test_a_door_learns_that_somebody_else_was_in_view(client, frames):
    near, far = (read_scan(own[0], CAMERA).points for own in frames[:2])
    post(client, "/enroll", frames[0][0], name="Ada")
    pair = {"scan": ("two.npy", npy(np.concatenate([near, far + np.array([350, 0, 150])])))}
    assert client.post("/identify", files=pair, headers=KIOSK).json()["others"] == 1


def test_a_camera_file_with_the_frames_beats_the_servers_but_blocks_no_mesh(serve, frames):
    client = serve(camera=Camera(900, 900))
    frame = ("scan", ("a.png", frames[0][0].read_bytes()))
    good, bad = (("scan", ("my.json", text)) for text in (json.dumps(asdict(CAMERA)), "{"))
    notes = ("scan", ("notes.md", "Taken on Monday."))
    shown = client.post("/inspect", files=[notes, good, frame]).json()
    assert (shown["cameras"][0][:12], shown["unused"][0]["reason"]) == (
        "file my.json",
        "not_a_scan",
    )
    assert client.post("/inspect", files=[bad, frame]).json()["reason"] == "bad_camera"
    cloud = ("scan", ("a.npy", npy(read_scan(frames[0][0], CAMERA).points)))
    assert client.post("/inspect", files=[("intrinsics", bad[1]), cloud]).json()["face"]


@only_sqlite
def test_the_fields_say_how_to_read_a_frame(client, frames):
    depth = read_depth(frames[0][0])
    post(client, "/enroll", frames[0][0], name="Ada")
    doubled = {"scan": ("a.npy", npy(depth[4:, 8:].astype(np.int32) * 2))}
    fields = {
        "crop": f"8,4,{depth.shape[1]},{depth.shape[0]}",
        "depth_unit_mm": (CAMERA.depth_unit_mm or 1) / 2,
    }
    found = client.post("/identify", files=doubled, data=fields).json()
    assert found.get("name") == "Ada", found
    assert "crop" in found["cameras"][0]


def test_a_refused_change_changes_nothing(client, gallery, frames):
    for name, own in zip(("Ada", "Bo"), frames, strict=False):
        post(client, "/enroll", own[0], name=name)
    before = gallery.person("Ada")
    change = {"name": "Bo", "outside_id": "7", "expires": "2001-01-01"}
    assert client.patch("/people/Ada", json=change).status_code == 409
    assert gallery.person("Ada") == before
    assert [entry.action for entry in gallery.log("Ada")] == ["enrolled"]


def test_the_log_says_which_token_did_what(client, frames):
    secret = client.post("/tokens", json={"name": "=door", "role": "identify"}).json()["secret"]
    post(client, "/enroll", frames[0][0], name="=Ada")
    post(client, "/identify", frames[0][0], headers={"Authorization": f"Bearer {secret}"})
    rows = csv.DictReader(io.StringIO(client.get("/log.csv").content.decode("utf-8-sig")))
    assert [(row["actor"], row["action"], row["name"]) for row in rows] == [
        ("env:NASION_TOKEN", "token_created", ""),
        ("env:NASION_TOKEN", "enrolled", "'=Ada"),
        ("token:=door", "identified", "'=Ada"),
    ]
    always = {"since": "0001-01-01T00:00:00+01:00", "until": "9999-12-31T23:59:59-05:00"}
    assert len(client.get("/log", params=always).json()["entries"]) == 3


@only_sqlite
def test_schemathesis_finds_nothing(client, frames, tmp_path):
    """Set NASION_EXAMPLES for a longer search."""
    post(client, "/enroll", frames[0][0], name="Ada")
    # Random bytes fit the schema of a file but are no scan, so 422 is a right answer to them.
    (tmp_path / "schemathesis.toml").write_text(
        'checks.positive_data_acceptance.expected-statuses = ["2xx", "404", "409", "422"]'
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.base_url}/openapi.json"]
    command += ["--checks", "all", "--seed", "1", "-H", "Authorization: Bearer full"]
    command += ["--max-examples", os.environ.get("NASION_EXAMPLES", "2")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 23" in done.stdout


def test_a_comparison_says_when_size_alone_differs(client, frames, tmp_path):
    points = read_scan(frames[0][0], CAMERA).points
    for name, scale in (("own", 1.0), ("large", 1.25)):
        np.save(tmp_path / name, scale * points)
    answer = post(client, "/compare", tmp_path / "large.npy", other=[tmp_path / "own.npy"]).json()
    assert not answer["match"] and "% larger" in answer["size_notice"]
    assert "size_notice" not in post(client, "/compare", frames[0][0], other=frames[1][:1]).json()
