"""Slips that must give no wrong name and lose no data, and the commands that look after a site."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import run
from PIL import Image

from nasion import Gallery, Recognizer, Template
from nasion.demo import PEOPLE, demo_scans
from nasion.scans import Camera, read_depth, read_scan

ADA, BO, CY, *_ = demo_scans().values()
CAMERA = "--camera", PEOPLE / "camera.json"


@pytest.fixture(autouse=True)
def ada(tmp_path, monkeypatch):
    """people.db, with one scan of Ada."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NASION_GALLERY", "people.db")
    assert run("enroll", "Ada", ADA[0], *CAMERA).status == 0


def listed():
    return [(p["name"], p["scans"]) for p in json.loads(run("gallery", "list", "--json").out)]


def folder_of(name, paths):
    Path(name).mkdir()
    return [shutil.copy(path, f"{name}/{number}.png") for number, path in enumerate(paths)]


@pytest.mark.parametrize("form", ["files", "folder", "video"])
def test_every_command_refuses_a_mixture_and_names_its_frames(form):
    frames = [ADA[0], ADA[0], BO[0], BO[0]]
    files = folder_of("mix", frames)
    np.save("mix.npy", [read_depth(path) for path in frames])
    given = {"files": files, "folder": ["mix"], "video": ["mix.npy"]}[form]
    commands = [["enroll", "Bo"], ["identify", "--fuse"], ["verify", "Ada"]]
    if form != "files":
        commands += [["compare", ADA[0]], ["embed", "--out", "v.npz"]]
    group = "(mix.npy frame 3, mix.npy frame 4)" if form == "video" else "(mix/2.png, mix/3.png)"
    for words in commands:
        done = run(*words, *given, *CAMERA)
        assert (done.status, done.out, "one person" in done.err) == (2, "", True), words
        assert group in done.err
    assert (listed(), Path("v.npz").exists()) == ([("Ada", 1)], False)


def test_a_stray_frame_is_left_out_and_named():
    folder_of("visit", [*[ADA[0]] * 5, BO[0]])
    for words in (["identify"], ["verify", "Ada"], ["compare", ADA[0]]):
        done = run(*words, "visit", *CAMERA, "--json")
        assert (done.status, json.loads(done.out)["left_out"]) == (0, ["visit/5.png"])
        assert "visit/5.png" in done.err
    done = run("enroll", "Ada", "visit", *CAMERA)
    assert (done.status, "visit/5.png" in done.err, listed()) == (0, True, [("Ada", 1)])


def test_a_strangers_scan_and_a_second_name_are_refused_by_file():
    for name, path in [("Ada", BO[0]), ("Eve", ADA[0])]:
        done = run("enroll", name, path, *CAMERA)
        assert (done.status, str(path) in done.err, "--force" in done.err) == (2, True, True)
    assert listed() == [("Ada", 1)]


@pytest.mark.parametrize("slip", ["typo.png", BO[0]], ids=["unreadable", "somebody else"])
def test_a_replacement_that_fails_erases_nothing(slip):
    before = run("gallery", "scans", "Ada", "--json").out
    done = run("enroll", "Ada", *folder_of("new", [CY[0]] * 5), slip, "--replace", *CAMERA)
    assert (done.status, "Nothing was stored or erased" in done.err) == (2, True)
    assert run("gallery", "scans", "Ada", "--json").out == before


def test_every_answer_has_its_false_match_probability():
    for words in (["identify"], ["verify", "Ada"], ["compare", ADA[0]]):
        answers = [json.loads(run(*words, p, *CAMERA, "--json").out) for p in (ADA[0], BO[0])]
        own, other = (a.get("candidates", [a])[0]["false_match_probability"] for a in answers)
        assert own < 1e-3 < other
        assert f"false match probability {other:.2g}" in run(*words, BO[0], *CAMERA).out


def test_embedded_templates_get_the_decision_of_compare():
    folder_of("clip", [ADA[0], ADA[1]])
    run("embed", "clip", BO[0], *CAMERA, "--out", "v.npz")
    with np.load("v.npz") as saved:
        pair = [
            Template.from_bytes(t.tobytes(), str(saved["model_id"])) for t in saved["templates"]
        ]
    printed = json.loads(run("compare", "clip", BO[0], *CAMERA, "--json").out)
    result = vars(Recognizer().compare(*pair))
    assert result == pytest.approx({key: printed[key] for key in result}, rel=1e-4)


def command(*words, **options):
    return subprocess.run([sys.executable, "-m", "nasion", *map(str, words)], **options)


def test_a_closed_pipe_does_not_change_the_answer():
    reader, writer = os.pipe()
    os.close(reader)
    assert command("verify", "Ada", ADA[0], *CAMERA, stdout=writer, stderr=writer).returncode == 0
    os.close(writer)


def test_a_name_that_the_terminal_cannot_show_is_escaped():
    legacy = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = command("gallery", "rename", "Ada", "李伟 Zoë", env=legacy, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"Renamed Ada to \\u674e\\u4f1f Zo\xeb.\n")


def test_scans_are_listed_drawn_merged_and_removed():
    run("enroll", "ada", BO[0], *CAMERA, "--force")
    assert run("gallery", "merge", "ada", "--into", "Ada").status == 2
    assert run("gallery", "merge", "ada", "Ada", "--force").status == 0
    _, second = json.loads(run("gallery", "scans", "Ada", "--json", "--picture", "ada.png").out)
    with Image.open("ada.png") as picture:
        assert picture.width == 2 * 160
    assert run("gallery", "remove-scan", "Ada", second["id"]).status == 0
    assert (listed(), run("verify", "Ada", BO[0], *CAMERA).status) == ([("Ada", 1)], 1)


def test_an_expiry_date_shuts_the_door():
    assert run("gallery", "set", "Ada", "--expires", "31/12/2020").status == 2
    assert (
        "ID E7  expired"
        in run("gallery", "set", "Ada", "--id", "E7", "--expires", "2020-12-31").out
    )
    for words in (["identify"], ["verify", "Ada"]):
        done = run(*words, ADA[0], *CAMERA)
        assert (done.status, "expired" in done.out) == (1, True)
    run("gallery", "set", "Ada", "--expires", "never")
    assert run("identify", ADA[0], *CAMERA).status == 0
    assert run("gallery", "list", "--search", "e7").out.startswith("Ada")


def test_an_import_says_whom_it_leaves_out():
    run("gallery", "export", "backup.db")
    run("gallery", "rename", "Ada", "Lovelace")
    done = run("gallery", "import", "backup.db")
    assert (done.status, "enrolled as Lovelace" in done.err) == (2, True)
    run("gallery", "remove", "Lovelace")
    assert ("was removed" in run("gallery", "import", "backup.db").err, listed()) == (True, [])
    run("gallery", "import", "backup.db", "--restore-removed")
    assert listed() == [("Ada", 1)]


def test_tokens_and_the_log():
    secret = run("gallery", "token", "create", "door", "--role", "identify").out.strip()
    with Gallery("people.db") as gallery:
        assert gallery.check_token(secret).name == "door"
    assert run("gallery", "token", "list").out.split()[:2] == ["door", "identify"]
    assert [run("gallery", "token", "revoke", "door").status for _ in range(2)] == [0, 2]
    run("identify", ADA[0], *CAMERA)
    entries = [json.loads(line) for line in run("gallery", "log", "--json").out.splitlines()]
    actions = ["enrolled", "token_created", "token_revoked", "identified"]
    assert ([entry["action"] for entry in entries], entries[-1]["name"]) == (actions, "Ada")
    assert [run("gallery", "log", "Ada", "--csv", "log.csv").status for _ in range(2)] == [0, 2]
    assert len(Path("log.csv").read_bytes().splitlines()) == 3
    run("gallery", "keep-log", 0)
    assert run("gallery", "log").out == ""


def test_a_bad_first_file_does_not_stop_frames_that_have_their_camera_beside_them():
    files = folder_of("bo", BO[:1])
    shutil.copy(PEOPLE / "camera.json", "bo")
    assert run("enroll", "Bo", "bo/typo.png", *files).status == 2
    assert listed() == [("Ada", 1), ("Bo", 1)]


def test_a_refused_enrolment_gives_its_reason():
    done = run("enroll", "Bo", BO[0], CY[0], *CAMERA, "--json")
    assert json.loads(done.out)["reason"] == "mixture"


def test_a_refused_enrolment_says_when_size_alone_differs():
    np.save("small.npy", 0.8 * read_scan(ADA[0], Camera.load(CAMERA[1])).points)
    done = run("enroll", "Ada", "small.npy")
    assert done.status == 2 and "the size does not" in done.err
