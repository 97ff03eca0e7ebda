"""Fine-tuning and the pictures, from the command line."""

import json
import shutil

import numpy as np
import pytest
from commands import run
from PIL import Image

from nasion import NasionError, Recognizer
from nasion.demo import PEOPLE, demo_scans
from nasion.encodings.normal_map import SurfaceNormals
from nasion.evaluation.datasets import load_dataset
from nasion.evaluation.report.embedding_pictures import NoisyEmbeddings
from nasion.training.data.real import RealFaces
from nasion.training.finetuning import DatasetGroups, Start, hold_out, training_faces

CAMERA = ("--camera", PEOPLE / "camera.json")


def add_video(root, subject, subset, frames):
    (folder := root / f"{subject:03}_Kinect_{subset}_1DEPTH").mkdir(parents=True)
    for number, frame in enumerate(frames):
        shutil.copy(frame, folder / f"{number:02}.png")


@pytest.fixture
def lock3dface(tmp_path):
    """Division A: 100 subjects train, of whom 6 have usable frames, and 3 are tested."""
    root, people = tmp_path / "Lock3DFace", list(demo_scans().values())
    (empty := tmp_path / "empty.png").touch()
    for subject in range(1, 101):
        own = people[subject % 3][subject // 3 % 2 :: 2] if subject <= 6 else [empty]
        add_video(root, subject, "NU", own)
    for subject, own in enumerate(people[2:], 101):
        add_video(root, subject, "NU", own[:1])
        add_video(root, subject, "FE", own[1:])
    return root


def test_fine_tune_on_lock3dface_and_evaluate_under_protocol_two(lock3dface, tmp_path):
    out, protocol = tmp_path / "tuned.onnx", ("--protocol", "lock3dface-2a")
    status, _, messages = run(
        *("train", "--start", "led3d-flow", "--dataset", lock3dface, *protocol, *CAMERA),
        *("--out", out, "--set", "steps=3", "--set", "calibration_groups=1"),
    )
    assert status == 0, messages

    before, after = Start.of("led3d-flow"), Start.of(out)
    moves = [
        (after.weights[name] - before.weights[name]).abs().max()
        for name in ("backbone.blocks.0.0.weight", "head.flow.second.weight")
    ]
    assert all(1e-6 < move < 1e-3 for move in moves)
    description = Recognizer(out).description
    assert description.provenance["start"] == before.model_id
    assert description.provenance["dataset_people"] == description.rule.impostors[1].people == 3

    status, output, _ = run("evaluate", lock3dface, "--model", out, *protocol, *CAMERA, "--json")
    results = {result["unit"]: result for result in json.loads(output)["results"]}
    assert {unit: result["probes"] for unit, result in results.items()} == {
        "frame": 9,
        "video vote": 3,
        "video fusion": 3,
    }
    assert results["video vote"]["rank1"] == results["video fusion"]["rank1"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--protocol", "first"], "need a --dataset"),
        (["--dataset", PEOPLE, "--protocol", "first"], "sets no scans"),
        (["--dataset", PEOPLE, "--real", PEOPLE], "other people"),
        (["--start", "led3d"], "no model 'led3d'"),
        (["--recipe", "led3d-flow", "--set", "backbone.widths=[8]"], "four widths"),
    ],
)
def test_mistakes_are_named(tmp_path, arguments, message):
    status, _, messages = run("train", "--out", tmp_path / "m.onnx", *CAMERA, *arguments)
    assert status == 2
    assert message in messages


def test_a_long_video_gives_only_some_frames(tmp_path):
    from nasion.demo import CAMERA

    add_video(tmp_path, 1, "NU", demo_scans()["Ada"] * 5)
    dataset = load_dataset(tmp_path, CAMERA)
    assert len(training_faces(dataset, dataset.records, 3).faces) == 3


def test_the_threshold_rests_on_people_who_were_not_trained_on():
    subjects = [str(number) for number in range(50) for _ in range(2)] + ["alone"]
    trained, held = hold_out(RealFaces(list(subjects), subjects))
    assert held.people == ["45", "46", "47", "48", "49"]
    assert (trained.faces, held.faces) == ([*subjects[:90], "alone"], subjects[90:100])
    with pytest.raises(NasionError, match="at least 5 people"):
        hold_out(RealFaces(subjects[:8], subjects[:8]))


def test_each_visit_deals_out_everybody_with_their_own_scans(faces):
    encoding = SurfaceNormals(16)
    groups = DatasetGroups(RealFaces(faces, list("aabbccddee")), encoding, 2, 2, seed=0)
    owner = {encoding.encode(f)["normals"].tobytes(): row // 2 for row, f in enumerate(faces)}
    deals = []
    for visit in (0, 1, 0):
        batches = [groups[group, visit] for group in range(groups.count)]
        scans = [scan.tobytes() for inputs, _ in batches for scan in inputs["normals"]]
        deals.append([person for _, people in batches for person in people])
        assert [owner[scan] for scan in scans] == deals[-1]
        assert set(scans) == set(owner)
    assert deals[0] == deals[2] != deals[1]


def test_draw_posteriors(tmp_path):
    out, scan = tmp_path / "posterior.png", demo_scans()["Ada"][0]
    assert run("draw", "posterior", scan, "--out", out, *CAMERA)[0] == 0
    assert len(Image.open(out).getcolors(1 << 24)) > 300
    status, _, messages = run(
        "draw", "posterior", scan, "--out", out, *CAMERA, "--model", "default"
    )
    assert status == 2
    assert "no flow head" in messages


def test_draw_embeddings(tmp_path):
    out, options = tmp_path / "embeddings.png", ("--people", 2, "--model", "led3d-flow")
    assert run("draw", "embeddings", PEOPLE, "--out", out, *options, *CAMERA)[0] == 0
    assert Image.open(out).size == (640, 320)


def test_a_shift_is_measured_against_the_distance_between_people():
    angles = np.radians([[0, 60, np.nan], [0, 60, np.nan], [60, 120, np.nan], [180, 60, np.nan]])
    vectors = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    shifts = NoisyEmbeddings({"model": vectors}, np.arange(3)).shifts("model")
    np.testing.assert_allclose(shifts, [0, 1, 1], atol=1e-9)


@pytest.mark.parametrize(
    "command",
    [
        ["evaluate", PEOPLE],
        ["adapt", PEOPLE, "--out", "m.onnx"],
        ["train", "--real", PEOPLE, "--out", "m.onnx"],
        ["draw", "embeddings", PEOPLE, "--model", "default", "--out", "p.png"],
        ["draw", "posterior", demo_scans()["Ada"][0], "--out", "p.png"],
    ],
)
def test_the_reading_options_reach_the_scans(command, tmp_path, monkeypatch):
    stated = set()

    def refuse(reading, camera):
        stated.add((reading.depth_unit_mm, reading.along_ray))
        raise NasionError("Read as stated.")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nasion.scans.Reading.adjusted", refuse)
    monkeypatch.setattr("nasion.evaluation.datasets.Dataset.camera", None)
    assert run(*command, *CAMERA, "--depth-unit", 0.25, "--along-ray")[0] == 2
    assert stated == {(0.25, True)}
