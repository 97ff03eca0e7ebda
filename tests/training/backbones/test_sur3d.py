import math
import os
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional

from benchmarks.sur3d_speed import PlainNetwork
from nasion import Face, NasionError, Recognizer, find_face, read_scan
from nasion.demo import CAMERA, PEOPLE, demo_scans
from nasion.evaluation.datasets import load_dataset
from nasion.training.checkpoint import Checkpoint
from nasion.training.data.groups import encode_all
from nasion.training.data.real import RealFaces
from nasion.training.losses.a_softmax import ASoftmax, falling_cosine
from nasion.training.pipeline import build_network, embed, train
from nasion.training.recipe import load_recipe
from nasion.training.trainer import Trainer

# The paper's network, with every weight, on fewer centres and neighbours.
SPARSE = ["encoding.centres=[96,32,16,8]", "encoding.neighbours=[8,6,6,6]"]


def built(dense_faces, changes):
    recipe = load_recipe("sur3d-paper", changes)
    inputs = encode_all(recipe.parts().encoding, dense_faces)
    return recipe, inputs, build_network(recipe, inputs)


def test_the_paper_preset_has_its_size_and_schedule(dense_faces):
    recipe, _, network = built(dense_faces[:1], [])
    assert sum(weight.numel() for weight in network.backbone.parameters()) == 1_276_032
    assert network.backbone.dimension == 256
    population, optimisation = recipe.parts().population, recipe.optimisation
    batch = recipe.groups_per_step * population.people * population.scans
    epoch = 10_000 * 200 // batch
    assert (batch, recipe.groups * population.people, recipe.steps) == (32, 10_000, 35 * epoch)
    steps = [0, 10 * epoch - 1, 10 * epoch, 34 * epoch]
    rates = [optimisation.rate_at(step, recipe.steps) for step in steps]
    assert rates == pytest.approx([1e-3, 1e-3, 1e-4, 1e-6])
    assert [optimisation.norm_momentum_at(step) for step in steps] == [0.5, 0.5, 0.25, 0.0625]
    assert not recipe.cache


def test_the_network_equals_one_that_gathers_first(dense_faces):
    _, inputs, network = built(dense_faces, [*SPARSE, "backbone.dropout=0"])
    tensors = [torch.from_numpy(array) for array in inputs.values()]
    fast = network.backbone
    plain = PlainNetwork(fast)
    direction = torch.randn(8, 256)
    for training in (True, False):
        ours, theirs = fast.train(training)(*tensors).vector, plain.train(training)(*tensors)
        torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=1e-3)
        if training:
            ((ours + theirs) * direction).sum().backward()
    gradients = fast.stages[0].first.linear.weight.grad, plain.stages[0][0].weight.grad
    assert functional.cosine_similarity(*(g.flatten() for g in gradients), dim=0) > 0.999


def test_the_paper_preset_overfits_arbitrary_pairs_of_faces(dense_faces, tmp_path):
    changes = [] if os.environ.get("NASION_FULL_SIZE") else SPARSE
    recipe, inputs, network = built(dense_faces, [*changes, "steps=30"])
    person = np.arange(8) // 2

    class OneGroup(SimpleNamespace):
        def __getitem__(self, key):
            return inputs, person

    def mates_found():
        vectors = embed(network, inputs)[0]
        return np.sum(person[(vectors @ vectors.T - 2 * np.eye(8)).argmax(1)] == person)

    assert mates_found() <= 4
    groups = OneGroup(count=1, people=4)
    trainer = Trainer(recipe, network, groups, tmp_path / "state", torch.device("cpu"), {})
    losses = [now.loss for now in trainer.run()]
    assert mates_found() == 8
    assert losses[-1] < losses[0] / 2
    assert network.backbone.hidden.norm.momentum == 0.5


@pytest.mark.parametrize("margin", [1, 2, 4])
def test_psi_follows_its_definition(margin):
    angles = torch.linspace(0, math.pi, 1001, dtype=torch.float64)
    k = (margin * angles / math.pi).floor()
    cosines = angles.cos().requires_grad_()
    psi = falling_cosine(cosines, margin)
    torch.testing.assert_close(psi, (-1) ** k * (margin * angles).cos() - 2 * k)
    assert torch.autograd.grad(psi.sum(), cosines)[0].isfinite().all()


@pytest.mark.parametrize(("step", "blend"), [(0, 1000), (75, 100), (10**6, 5)])
def test_a_softmax_on_a_known_angle(step, blend):
    loss = ASoftmax().build(2, 2)
    loss.directions.data = 3 * torch.eye(2)
    # At 60° to its own person, ψ = −cos 240° − 2 = −1.5.
    value = loss(torch.tensor([[1.0, 3**0.5]]), torch.tensor([0]), step)
    own = 2 * (blend * 0.5 - 1.5) / (1 + blend)
    assert value.item() == pytest.approx(math.log(1 + math.exp(3**0.5 - own)), rel=1e-5)


def test_the_backbone_names_the_encoding_that_it_needs():
    with pytest.raises(NasionError, match="point-hierarchy"):
        load_recipe("sur3d").parts().backbone.build({"surface": (3, 64, 64)})


def test_a_guided_run_writes_a_model_that_computes_what_was_trained(model, tmp_path):
    dataset = load_dataset(PEOPLE / "scans.csv", CAMERA)
    real = RealFaces.of(dataset, dataset.records)
    small = ["steps=2", "groups=2", "population.people=2", "calibration_groups=1"]
    recipe = load_recipe("sur3d", small)
    train(recipe, model, tmp_path / "model.onnx", real=real)
    recognizer = Recognizer(tmp_path / "model.onnx")
    guides = real.halves()[0]
    pairs = len(guides.faces) - len(guides.people)
    assert f"guided by {pairs} real scans" in recognizer.description.provenance["face_model"]
    inputs = encode_all(recipe.parts().encoding, real.faces[:1])
    network = build_network(recipe, inputs)
    checkpoint = Checkpoint.load(tmp_path / "model.run" / "checkpoint.safetensors")
    network.load_state_dict(checkpoint.tensors["best"])
    vector = recognizer.run_network(real.faces[0]).vector
    np.testing.assert_allclose(vector, embed(network, inputs)[0][0], atol=1e-5)


def test_the_shipped_model_tells_people_apart_whatever_the_order_of_points():
    recognizer, rng = Recognizer("sur3d"), np.random.default_rng(0)
    assert recognizer.dimension == 256
    assert "real people" in [tail.source for tail in recognizer.rule.impostors]
    enrolled, probes = (
        [find_face(read_scan(paths[turn], CAMERA)) for paths in demo_scans().values()]
        for turn in (0, 1)
    )
    results = [[recognizer.compare(probe, face) for face in enrolled] for probe in probes]
    for person, row in enumerate(results):
        assert np.argmax([result.score for result in row]) == person
        assert not any(result.match for result in row[:person] + row[person + 1 :])
    shuffled = Face(rng.permutation(probes[0].points_mm))
    np.testing.assert_array_equal(*(recognizer.embed(f).vector for f in (probes[0], shuffled)))
