"""The commands and the first file format, with the shipped model and generated people."""

import json
import shutil
import subprocess
import sys
import zlib
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from commands import run

from nasion import Gallery, NasionError, Recognizer, read_scan
from nasion.demo import CAMERA, demo_scans
from nasion.recognition.model_file import MODELS, describe

ADA, BO, STRANGER, *_ = demo_scans().values()
FORMAT_1 = Path(__file__).parents[1] / "released" / "format-1.sqlite"


@pytest.fixture
def nasion(tmp_path, monkeypatch):
    """Runs a command on people.db."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NASION_GALLERY", "people.db")
    Path("camera.json").write_text(json.dumps(asdict(CAMERA)))
    return lambda *words: run(*words, *["--camera", "camera.json"] * (words[0] != "gallery"))


def test_enrol_identify_and_verify(nasion):
    assert nasion("enroll", "Ada", ADA[0])[0] == nasion("enroll", "Bo", *BO[:2])[0] == 0
    status, output, _ = nasion("identify", ADA[1], STRANGER[0], "--json")
    assert (status, [json.loads(line)["name"] for line in output.splitlines()]) == (
        1,
        ["Ada", None],
    )
    status, output, _ = nasion("identify", *ADA[:2], "--fuse")
    assert (status, output.count("\n"), ": Ada (" in output) == (0, 1, True)
    assert [nasion("verify", name, ADA[1])[0] for name in ("Ada", "Bo", "Cy")] == [0, 1, 2]
    assert nasion("enroll", "Ada", STRANGER[0])[0] == 2
    assert "name first" in nasion("enroll", *STRANGER[:2])[2]
    assert nasion("enroll", "Ada", STRANGER[0], "--replace")[0] == 0
    assert nasion("verify", "Ada", ADA[1])[0] == 1


def test_a_batch_goes_on_past_a_bad_file(nasion):
    for name, paths in {"O'Brien": ADA[:2], "李雷": BO[:1], ".trash": STRANGER[:1]}.items():
        Path("staff", name).mkdir(parents=True)
        for path in paths:
            shutil.copy(path, Path("staff", name))
    bad = Path("staff", "O'Brien", "0-cut.png")
    bad.write_bytes(ADA[0].read_bytes()[:200])
    for _ in range(2):
        status, _, errors = nasion("enroll", "--folder", "staff")
        assert (status, errors.count(str(bad))) == (2, 1)
        listed = json.loads(nasion("gallery", "list", "--json")[1])
        assert [(p["name"], p["scans"]) for p in listed] == [("O'Brien", 2), ("李雷", 1)]
    status, output, errors = nasion("identify", bad, BO[1])
    assert (status, "李雷" in output, str(bad) in errors) == (2, True, True)


def test_a_mistyped_path_makes_no_gallery(nasion):
    for words in (
        ["identify", ADA[0]],
        ["verify", "Ada", ADA[0]],
        ["gallery", "list"],
        ["gallery", "remove", "Ada"],
        ["gallery", "export", "backup.db"],
        ["gallery", "import", "backup.db"],
    ):
        status, output, errors = nasion(*words)
        assert (status, output, "check the path" in errors) == (2, "", True)
    assert list(Path().glob("*.db")) == []


def test_frames_without_a_camera_are_refused_once_and_make_no_gallery(tmp_path):
    people = next(iter(demo_scans().values()))[0].parents[1]
    done = run("enroll", "--folder", people, "--gallery", tmp_path / "people.db")
    assert done.status == 2 and done.err.count("needs its camera") == 1
    assert not (tmp_path / "people.db").exists()


def test_housekeeping_loads_no_model(nasion):
    Gallery(shutil.copy(FORMAT_1, "people.db")).close()
    script = """
import sys
from nasion.cli import app
for line in [
    "rename Ada Al", "set Al --id 7", "scans Al", "export b.db", "remove Al", "check", "log",
    "token create door --role identify", "import b.db --gallery c.db", "list --gallery c.db",
]:
    app(["gallery", *line.split()], standalone_mode=False)
assert not {"numba", "onnxruntime", "fastapi", "psycopg"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert [line.split()[0] for line in done.stdout.decode().splitlines()[-2:]] == ["Al", "李雷"]


def test_the_gallery_remembers_its_model(nasion):
    pytest.importorskip("onnx")
    default = Recognizer()
    own = replace(default.description, provenance={"made by": "a test"})
    Path("own.onnx").write_bytes(describe(default.model_bytes, own))
    nasion("enroll", "Ada", ADA[0])

    def re_embeds(*options):
        status, _, errors = nasion("identify", ADA[1], *options)
        assert status == 0
        return "re-embedding 1 person" in errors

    refused = nasion("identify", ADA[1], "--model", "own.onnx")
    assert (refused.status, "gallery migrate" in refused.err, re_embeds()) == (2, True, False)
    assert "re-embedding 1 person" in nasion("gallery", "migrate", "--model", "own.onnx").err
    assert [re_embeds("--model", "own.onnx"), re_embeds()] == [False, False]
    with Gallery("people.db") as gallery, pytest.raises(NasionError, match="another model's"):
        gallery.identify(default.embed(read_scan(ADA[1], CAMERA)))
    Path("own.onnx").unlink()
    status, _, errors = nasion("identify", ADA[1])
    assert (status, "own.onnx, which is not at hand" in errors) == (2, True)
    assert nasion("gallery", "migrate", "--model", "default").status == 0
    assert not re_embeds()


def test_the_first_format_opens_whole(tmp_path):
    """The fixture holds generated faces, under weights that never shipped. Never remake it."""
    with Gallery(shutil.copy(FORMAT_1, tmp_path), create=False) as gallery:
        assert [(p.name, p.scans) for p in gallery.people()] == [("Ada", 2), ("李雷", 1)]
        faces = [(name, face) for name in gallery.names() for face in gallery.faces(name)]
        checksums = sorted(zlib.crc32(face.points_mm.tobytes()) for _, face in faces)
        assert checksums == [936044531, 2051957119, 3798354265]
        nearest = [gallery.identify(face).candidates[0].name for _, face in faces]
        assert nearest == [name for name, _ in faces]
        gallery.check()


def test_a_gallery_made_with_earlier_weights_recognises_everyone(nasion):
    shutil.copy(FORMAT_1.with_name("earlier-weights.sqlite"), "people.db")
    people = demo_scans()
    done = nasion("identify", *(path for paths in people.values() for path in paths[:2]), "--json")
    assert "re-embedding 5 people" in done.err
    found = [json.loads(line) for line in done.out.splitlines()]
    names = [paths[0].parent.name for paths in people.values()]
    assert [enrolled["name"] for enrolled in found[::2]] == names
    assert [new["candidates"][0]["name"] for new in found[1::2]] == names


def test_a_gallery_holds_fusions_to_the_threshold_of_compare(tmp_path):
    recognizer, scans = Recognizer(), [read_scan(path, CAMERA) for path in BO]
    expected = recognizer.compare(scans[2:], scans[:2]).threshold
    assert expected != pytest.approx(recognizer.compare(scans[2], scans[0]).threshold, abs=1e-3)
    with Gallery(tmp_path / "people.db", recognizer) as gallery:
        gallery.enroll("Bo", scans[:2])
        assert gallery.verify("Bo", scans[2:]).threshold == pytest.approx(expected)
        assert gallery.identify(scans[2:]).candidates[0].threshold == pytest.approx(expected)


def test_a_moved_model_is_named_once(nasion):
    shutil.copy(MODELS / "led3d-flow.onnx", "mine.onnx")
    nasion("enroll", "Bo", BO[0], "--model", "mine.onnx")
    Path("mine.onnx").rename("moved.onnx")
    assert "not at hand" in nasion("identify", BO[0]).err
    assert nasion("identify", BO[0], "--model", "moved.onnx").status == 0
    assert nasion("identify", BO[0]).status == 0


def test_a_fused_probe_passes_over_a_file_with_no_face(nasion):
    np.save("wall.npy", np.full((240, 320), 900, np.uint16))
    nasion("enroll", "Bo", BO[0])
    done = nasion("identify", BO[1], "wall.npy", "--fuse")
    assert done.status == 0 and "Left out wall.npy" in done.err
