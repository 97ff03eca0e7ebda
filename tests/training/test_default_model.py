"""The default recipe's parts, and its export."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from commands import run
from people import model, shot

import nasion
from nasion.encodings import SurfaceEncoding
from nasion.faces.detection.bumps import Voxels
from nasion.faces.detection.detector import proposals
from nasion.faces.runtime import open_network
from nasion.settings import from_table
from nasion.training.checkpoint import Checkpoint
from nasion.training.data.groups import encode_all
from nasion.training.finder.detector import Guess, train_detector
from nasion.training.losses.contrastive import Contrastive
from nasion.training.pipeline import build_network, embed
from nasion.training.recipe import Recipe, load_recipe

SMALL = [
    "steps=3",
    "groups=2",
    "calibration_groups=1",
    "population.people=4",
    "backbone.widths=[8, 8]",
    "backbone.per_patch=1",
]


def test_a_trained_model_file_agrees_with_pytorch(tmp_path):
    done = run("train", "--out", tmp_path / "m.onnx", *(f"--set={change}" for change in SMALL))
    assert done.status == 0 and "Step 3 of 3" in done.err
    faces = [nasion.find_face(shot(n).scan()) for n in range(3)]
    inputs = encode_all(SurfaceEncoding(), faces)
    network = build_network(load_recipe("default", SMALL), inputs)
    weights = Checkpoint.load(tmp_path / "m.run" / "checkpoint.safetensors").tensors["weights"]
    network.load_state_dict({name.removeprefix("network."): t for name, t in weights.items()})
    templates = [nasion.Recognizer(tmp_path / "m.onnx").embed(face) for face in faces]
    vectors, qualities = embed(network, inputs)
    np.testing.assert_allclose([t.vector for t in templates], vectors, atol=1e-5)
    np.testing.assert_allclose([t.quality for t in templates], qualities, atol=1e-5)
    assert np.ptp(vectors, axis=0).max() > 1e-3


def test_the_shipped_default_was_made_by_the_last_of_its_recipes():
    provenance, recipe = nasion.Recognizer().description.provenance, load_recipe("default-evidence")
    assert from_table(Recipe, provenance["recipe"], "recipe").parts() == recipe.parts()
    first, last = load_recipe("default").parts(), recipe.parts()
    assert first.encoding == last.encoding
    assert replace(first.backbone, blend=0.0, traits=1.0, variance_width=48) == last.backbone


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("stepz=3", "no setting 'stepz'"),
        ("steps='many'", "Expected `int`, got `str` - at `recipe.steps`"),
        ("population.scans=1", "at least 2"),
        ("population.sensors=[0,0,0,0]", "odds"),
        ("backbone.widths=[32]", "two widths"),
        ("steps=many", "as TOML"),
        ("head.kind='round'", "must be one of point"),
    ],
)
def test_a_mistyped_recipe_is_refused(change, cause):
    with pytest.raises(nasion.NasionError, match=cause):
        load_recipe("default", [change])


def test_the_contrastive_loss_of_a_worked_case():
    # Mates are 60° apart, so d² = 1; each scan has two strangers at d² = 2.
    pair = torch.tensor([[1, 0], [0.5, 0.75**0.5]])
    loss = Contrastive(sharpness=3.0, floor=1e-9, margin=0.0).build(4, 2)
    value = loss(torch.block_diag(pair, pair), torch.tensor([0, 0, 1, 1]), 0)
    assert value.item() == pytest.approx(np.log(1 + 2 / 2**3), abs=1e-4)


def test_a_guess_turns_with_the_relief():
    torch.manual_seed(0)
    guess, relief = Guess().eval(), torch.rand(1, 3, 19, 19)
    before, after = (guess(r.flatten(2))[0] for r in (relief, relief.rot90(-1, (2, 3))))
    quarter = torch.tensor([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    before = before.roll(4, 0)
    torch.testing.assert_close(after[:, 0], before[:, 0], atol=1e-4, rtol=0)
    vectors = before[:, 1:].reshape(16, 3, 3) @ quarter
    torch.testing.assert_close(after[:, 1:], vectors.flatten(1), atol=1e-3, rtol=0)


def test_detector_training_learns_to_place_a_nose(tmp_path):
    train_detector(model(), tmp_path, groups=15)
    session, taken = open_network((tmp_path / "guess.onnx").read_bytes()), shot()
    voxels = Voxels.of(taken.scan().points)
    best = next(proposals(voxels, lambda x: session.run(None, {"input": x})[0], from_camera=True))
    assert np.linalg.norm(best.origin_mm - taken.nose_tip_mm) < 20
