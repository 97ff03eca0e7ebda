import json
import subprocess
import sys

import numpy as np
import pytest
from commands import run, run_apart
from PIL import Image

import nasion
from nasion.demo import CAMERA, PEOPLE, demo_scans

WITH_CAMERA = "--camera", PEOPLE / "camera.json"
ADA, BEN = demo_scans()["Ada"], demo_scans()["Ben"]


def test_the_demo_names_everyone_but_the_stranger(tmp_path):
    done = run("demo", "--picture", tmp_path / "demo.png")
    answers = [line.split()[3:5] for line in done.out.splitlines() if line.startswith("New")]
    assert answers == [[f"{n}:", "unknown" if n == "stranger" else n] for n in demo_scans()]
    assert Image.open(tmp_path / "demo.png").width == 1000


def test_inspect_reports_and_draws(tmp_path):
    report = json.loads(
        run("inspect", ADA[0], *WITH_CAMERA, "--json", "--picture", tmp_path / "a.png").out
    )
    face = nasion.find_face(nasion.read_scan(ADA[0], CAMERA))
    assert report["nose_tip_mm"] == face.nose_tip_mm.tolist() and report["others"] == 0
    assert np.ptp(Image.open(tmp_path / "a.png")) > 200
    assert (tmp_path / "a.png").stat().st_mode & 0o077 == 0
    assert "Nose tip:" in run("inspect", ADA[0], *WITH_CAMERA).out


def test_a_picture_never_replaces_the_depth_frame_it_shows(tmp_path):
    (frame := tmp_path / "frame.png").write_bytes(ADA[0].read_bytes())
    assert run("inspect", frame, *WITH_CAMERA, "--picture", frame).status == 2
    assert frame.read_bytes() == ADA[0].read_bytes()


def test_compare_tells_match_mismatch_and_error_apart():
    assert run("compare", ADA[0], ADA[1], *WITH_CAMERA).status == 0
    different = run("compare", ADA[0], BEN[0], *WITH_CAMERA, "--json")
    assert different.status == 1 and json.loads(different.out)["match"] is False
    failed = run("compare", ADA[0], ADA[1])
    assert (failed.status, failed.out) == (2, "") and "--camera" in failed.err


def test_embed_goes_on_past_a_bad_file(tmp_path):
    (bad := tmp_path / "cut.png").write_bytes(ADA[0].read_bytes()[:900])
    done = run("embed", ADA[0], bad, BEN[0], *WITH_CAMERA, "--out", tmp_path / "v.npz")
    assert done.status == 2 and "cut.png" in done.err
    with np.load(tmp_path / "v.npz") as arrays:
        assert arrays["paths"].tolist() == [str(ADA[0]), str(BEN[0])]
        expected = nasion.Recognizer().embed(nasion.read_scan(BEN[0], CAMERA)).vector
        np.testing.assert_array_equal(arrays["vectors"][1], expected)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("synth") / "people"
    assert run("synth", folder, "--people", 5, "--scans", 4).status == 0
    return folder


def test_adapt_writes_a_working_model_without_torch(dataset, tmp_path):
    words = [
        "adapt",
        dataset,
        "--camera",
        dataset / "camera.json",
        "--json",
        "--out",
        tmp_path / "m.onnx",
    ]
    result = json.loads(run_apart(*words, first="sys.modules['torch'] = None").out)
    assert result["people"] == 5 and result["after"]["probes"] == 15
    assert result["after"]["right_first"] >= 12 and result["after"]["false_matches"] == 0
    model = nasion.Recognizer(tmp_path / "m.onnx")
    assert model.rule.impostors[-1].people == 5
    assert model.model_id != nasion.Recognizer().model_id


def test_adapt_refuses_to_write_over_what_is_no_model(dataset):
    done = run("adapt", dataset, "--out", dataset / "scans.csv")
    assert done.status == 2 and ".onnx" in done.err


def test_help_loads_no_heavy_library():
    script = "import sys, nasion.cli; print({'numba', 'onnxruntime', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_adapt_counts_a_scrap_of_a_face_as_failed(dataset, monkeypatch):
    calls = iter([0.0])
    monkeypatch.setattr("nasion.faces.screening.coverage", lambda face: next(calls, 1.0))
    words = "--camera", dataset / "camera.json", "--json", "--out", dataset.parent / "scrap.onnx"
    assert json.loads(run("adapt", dataset, *words).out)["failed"] == 1


def test_a_folder_stands_for_its_manifest(dataset):
    words = "evaluate", dataset, "--camera", dataset / "camera.json", "--json"
    assert json.loads(run(*words).out)["protocol"] == "roles"
    assert json.loads(run(*words, "--layout", "folders").out)["protocol"] == "first"


def test_embedded_videos_get_the_threshold_of_their_fusion(dataset, tmp_path):
    videos, camera = sorted(dataset.glob("person-*"))[:2], ("--camera", dataset / "camera.json")
    run("embed", *videos, *camera, "--out", tmp_path / "v.npz")
    compared = json.loads(run("compare", *videos, *camera, "--json").out)
    with np.load(tmp_path / "v.npz") as arrays:
        assert arrays["vectors"][0] @ arrays["vectors"][1] == pytest.approx(compared["score"])
        assert compared["threshold"] - 1e-3 <= arrays["thresholds"].max() < 1
