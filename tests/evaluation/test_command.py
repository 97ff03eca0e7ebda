import csv
import hashlib
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from commands import run
from PIL import Image

from nasion import Face, NasionError, Recognizer, Scan
from nasion.demo import PEOPLE
from nasion.evaluation import embedding
from nasion.evaluation.datasets import fingerprint
from nasion.evaluation.report import mistakes
from nasion.geometry.rotations import head_rotation
from nasion.recognition.model_file import describe
from nasion.synthesis.clean_and_noisy import with_depth_noise

NAMES = ["=1+1", "<b>[/x]"]


@pytest.fixture
def manifest(tmp_path, frames):
    """Two people with awkward names, and a probe that is missing."""
    rows = [["path", "subject", "<i>light"]]
    for person, (name, own) in enumerate(zip(NAMES, frames, strict=True)):
        for k, depth in enumerate(own):
            Image.fromarray(depth).save(tmp_path / f"@{person}{k}.png")
            rows.append([f"@{person}{k}.png", name, f"<u>{person}"])
    with (tmp_path / "scans.csv").open("w", newline="") as file:
        csv.writer(file).writerows([*rows, ["<s>missing.png", NAMES[0], "<u>0"]])
    return tmp_path / "scans.csv"


def test_a_failed_scan_is_an_error_and_is_named(manifest, evaluate):
    found = evaluate(manifest, "--json")
    assert (found["rank1"], found["probes"], found["failed"]) == (2 / 3, 3, 1)
    assert found["tmr_at_fmr_0.001"] is None
    (result,) = found["results"]
    assert result["failures"][0]["path"].endswith("missing.png")
    assert result["groups"]["<i>light"]["<u>0"]["rank1"]["value"] == 0.5


def test_names_stay_text_in_the_table_the_csv_and_the_report(manifest, evaluate, tmp_path):
    table = evaluate(manifest, "--by", "subject", "--by", "<i>light", "--report", tmp_path / "r")
    assert all(name in table for name in NAMES)
    page = (tmp_path / "r/index.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;[/x]" in page
    assert not re.search(r"<b>\[|<[ius]>|https?:|<script", page)
    assert page.count("data:image/svg") == 5
    assert page.count("data:image/png") == 8
    with (tmp_path / "r/scores.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["probe_subject"] for row in rows} == {"'=1+1", "<b>[/x]"}
    assert {row["gallery"] for row in rows} == {"'@00.png", "'@10.png"}
    assert [(row["genuine"], bool(row["score"])) for row in rows] == [
        *[("1", True), ("0", True), ("0", True), ("1", True), ("1", False)]
    ]
    assert all(path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "r").iterdir())

    evaluate(manifest, "--report", tmp_path / "r", "--no-pictures")
    assert "image/png" not in (tmp_path / "r/index.html").read_text(encoding="utf-8")


def test_no_other_file_is_overwritten(manifest, evaluate, tmp_path):
    (tmp_path / "index.html").write_text("my home page")
    for option, path in (("--scores", manifest), ("--report", tmp_path)):
        with pytest.raises(NasionError, match="--overwrite"):
            evaluate(manifest, option, path)
    with pytest.raises(NasionError, match="File exists"):
        evaluate(manifest, "--report", manifest)


def test_all_pairs_writes_each_pair_once(manifest, evaluate, tmp_path):
    found = evaluate(manifest, "--all-pairs", "--json", "--scores", tmp_path / "pairs.csv")
    intervals = found["results"][0]["intervals"]
    assert (found["probes"], intervals["tmr"]["trials"], intervals["fmr"]["trials"]) == (5, 4, 4)
    assert len((tmp_path / "pairs.csv").read_text().splitlines()) == 1 + 8


def test_models_and_noise_levels_share_each_found_face(manifest, evaluate, monkeypatch):
    scans, find = [], embedding.find_face
    monkeypatch.setattr(embedding, "find_face", lambda scan: scans.append(scan) or find(scan))
    models = ["--model", "default"] * 2
    results = evaluate(manifest, *models, "--variance", 4, "--variance", 8, "--json")["results"]
    assert len(scans) == 4 * 3
    assert [(r["probe_variance_mm2"], r["gallery_variance_mm2"]) for r in results[::2]] == [
        *[(0, 0), (4, 4), (8, 8), (4, 0), (8, 0)]
    ]
    assert [r["model"] for r in results[:2]] == ["default (1)", "default (2)"]


def test_noise_has_its_variance_in_millimetres_of_depth(frames, camera):
    frame, rng = Scan.from_depth(frames[0][0], camera), np.random.default_rng(0)
    noisy = with_depth_noise(frame, 16, rng)
    assert np.var(noisy.points[:, 2] - frame.points[:, 2]) == pytest.approx(16, rel=0.1)

    cloud, rotation = Scan.from_points(frame.points / 1000), head_rotation(70, 20, 0)
    face = Face(frame.points, rotation=rotation, unit_mm=1000)
    moved_mm = 1000 * (with_depth_noise(cloud, 16, rng, face).points - cloud.points)
    assert np.var(moved_mm @ rotation, axis=0) == pytest.approx([0, 0, 16], rel=0.1, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("path,subject\nx.png,a\ny.png,a", [], "No gallery scan could be used.*x.png"),
        ("path,subject\n@00.png,a\n@10.png,b", [], "nobody has both"),
        ("path,subject\n@00.png,a\n@01.png,a", ["--by", "pose"], "no column 'pose'"),
        ("path,subject\n@00.png,a\n@01.png,a", ["--variance", "nan"], "variance"),
    ],
)
def test_refusals(manifest, evaluate, text, options, cause):
    manifest.write_text(text)
    with pytest.raises(NasionError, match=cause):
        evaluate(manifest, *options)


def test_a_report_survives_every_probe_failing(manifest, evaluate, tmp_path):
    manifest.write_text("path,subject\n@00.png,a\n@10.png,b\nx.png,a")
    assert evaluate(manifest, "--json", "--report", tmp_path / "r")["rank1"] == 0


def test_evaluation_needs_no_torch():
    code = "import sys, nasion.evaluation.report.files; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_model_says_when_it_was_fitted_on_these_scans(manifest, evaluate, tmp_path):
    model, marks = Recognizer(), [fingerprint(tmp_path / name) for name in ("@00.png", "@11.png")]
    assert marks[0] == hashlib.sha256((tmp_path / "@00.png").read_bytes()).hexdigest()[:12]
    words = [manifest]
    for name, facts in {"a": {"fitted_on": marks}, "b": {"fitted_on": ["0" * 12]}, "c": {}}.items():
        content = describe(model.model_bytes, replace(model.description, provenance=facts))
        (tmp_path / f"{name}.onnx").write_bytes(content)
        words += ["--model", tmp_path / f"{name}.onnx"]
    assert [r["fitted_scans"] for r in evaluate(*words, "--json")["results"]] == [2, 0, None]
    done = run("evaluate", *words, "--camera", PEOPLE / "camera.json", "--report", tmp_path / "r")
    assert re.search(r"Scans that it.* 2 +0 +–", done.out)
    for text in (done.err, (tmp_path / "r/index.html").read_text(encoding="utf-8")):
        assert re.findall(r"model (\w) was fitted on (\d)", text) == [("a", "2")]


def test_a_video_of_two_people_is_a_miss(manifest, evaluate, tmp_path):
    for person in "01":
        shutil.copy(tmp_path / f"@{person}0.png", tmp_path / f"v{person}.png")
    manifest.write_text("path,subject,video\n@00.png,a,\n@10.png,b,\nv0.png,a,v\nv1.png,a,v")
    fused = evaluate(manifest, "--json", "--report", tmp_path / "r")["results"][-1]
    assert (fused["unit"], fused["rank1"], fused["tmr"]) == ("video fusion", 0, 0)
    assert "Fusion was refused" in fused["failures"][0]["error"]
    assert "Videos that lost the vote: 1" in (tmp_path / "r/index.html").read_text("utf-8")


def test_the_report_lists_each_error(manifest, evaluate, tmp_path, monkeypatch):
    shutil.copy(tmp_path / "@10.png", tmp_path / "mislabelled.png")
    manifest.write_text("path,subject\n@00.png,a\n@10.png,b\nmislabelled.png,a\nlost.png,b")
    monkeypatch.setattr(mistakes, "MOST_PAIRS_LISTED", 1)
    evaluate(manifest, "--report", tmp_path / "r")
    page = (tmp_path / "r/index.html").read_text(encoding="utf-8")
    assert re.findall("<summary>(.*?)<", page) == [
        "Missed searches: 2",
        "False matches: 1",
        "False non-matches: 2, of which errors.csv has the last 1",
        "Failed scans: 1",
    ]
    assert re.search(r"mislabelled.png</td><td>b\n@10.png</td><td>1.0000</td><td>0\.\d+<", page)
    assert "Rank 2; b scored 1.0000" in page
    assert re.search(r"evaluated on \d{4}-.*Camera: fx 365.*first for 0 of 2 probes", page, re.S)
    with (tmp_path / "r/errors.csv").open() as file:
        rows = [(row["probe"], row["genuine"], row["match"]) for row in csv.DictReader(file)]
    assert rows == [
        ("mislabelled.png", "1", "0"),
        ("mislabelled.png", "0", "1"),
        ("lost.png", "1", "0"),
    ]


def test_the_report_fits_a_phone_in_a_browser(manifest, evaluate, tmp_path):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium (Debian: chromium)")
    evaluate(manifest, *["--model", "default"] * 3, "--report", tmp_path / "r")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto((tmp_path / "r/index.html").as_uri())
        hidden = "all => all.map(e => e.scrollWidth - e.clientWidth)"
        assert set(page.eval_on_selector_all("html, .scroll", hidden)) == {0}
        assert page.eval_on_selector_all("img", "all => all.every(e => e.naturalWidth)")
