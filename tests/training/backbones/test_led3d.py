"""Led3D, the shipped model, and weights on their way through a model file."""

import numpy as np
import onnx
import pytest
import torch
import torchdiffeq
from torch import nn
from torch.nn import functional

from nasion import NasionError, Recognizer
from nasion.recognition import shipped_models
from nasion.training.backbones.led3d import Led3d
from nasion.training.data.groups import encode_all
from nasion.training.data.real import RealFaces
from nasion.training.export import read_weights, to_onnx
from nasion.training.finetuning import DatasetGroups, Start
from nasion.training.pipeline import build_network, embed
from nasion.training.recipe import load_recipe
from nasion.training.trainer import Trainer


def restored(name, faces, changes=()):
    start = Start.of(name)
    recipe = start.fine_tuning(changes)
    inputs = encode_all(recipe.parts().encoding, faces)
    start.load_into(network := build_network(recipe, inputs))
    return network.eval(), inputs


def trainer(faces, path, preset, *changes):
    recipe = load_recipe(preset, changes)
    real = RealFaces(faces, list("aabbccddee"))
    groups = DatasetGroups(real, recipe.parts().encoding, 5, 2, 0)
    network = build_network(recipe, groups[0, 0][0])
    return Trainer(recipe, network, groups, path / "checkpoint", torch.device("cpu"), {})


def test_the_papers_preset_has_its_size_batch_and_schedule():
    recipe = load_recipe("led3d-flow-paper")
    parts = recipe.parts()
    backbone = parts.backbone.build({"normals": (3, parts.encoding.size, parts.encoding.size)})
    assert round(sum(weight.numel() for weight in backbone.parameters()), -4) == 4_600_000
    assert (backbone.dimension, backbone.context_width) == (960, 960 * 8 * 8)
    assert recipe.groups_per_step * parts.population.people * parts.population.scans == 300
    rates = [recipe.optimisation.rate_at(step, recipe.steps) for step in (0, 2999, 3000, 6000)]
    assert rates == pytest.approx([1e-4, 1e-4, 1e-5, 1e-6])


def test_led3d_equals_its_layers_as_published():
    torch.manual_seed(0)
    net = Led3d((4, 5, 6, 7), 8, anchor=0.5).build({"normals": (3, 48, 48)})
    x = first = torch.randn(3, 3, 48, 48)
    pools, fused = [(33, 16, 16), (17, 8, 8), (9, 4, 4), (3, 2, 1)], []
    for block, pool in zip(net.blocks, pools, strict=True):
        x = block(x).relu()
        fused.append(functional.max_pool2d(x, *pool))
        x = functional.max_pool2d(x, 3, 2, 1)
    kernels = net.attention.T.reshape(8, 1, 3, 3)
    wanted = functional.conv2d(net.last(torch.cat(fused, 1)).relu(), kernels, net.bias, groups=8)
    torch.testing.assert_close(net(first).vector, wanted.flatten(1))


@pytest.mark.parametrize("head", ["point", "gaussian", "flow"])
def test_each_head_learns_under_the_papers_recipe(faces, tmp_path, head):
    small = "encoding.size=16\nbackbone.widths=[4,4,4,4]\nbackbone.dimension=16\nsteps=45"
    rest = f'encoding.augmented=false\noptimisation.rate=0.01\nhead.kind="{head}"'
    run = trainer(faces, tmp_path, "led3d-flow-paper", small, rest, "groups_per_step=1")
    run.groups = Repeated(run.groups[0, 0])
    losses = [progress.loss for progress in run.run()]
    assert losses[-1] < 0.7 * losses[0]


class Repeated:
    count = 1

    def __init__(self, group):
        self.group = group

    def __getitem__(self, key):
        return self.group


@pytest.mark.parametrize("weight", ["flow.second.weight", "log_variance.3.bias"])
def test_values_that_overflow_stop_training_with_a_cause(faces, tmp_path, weight):
    run = trainer(faces, tmp_path, "led3d-flow", "steps=3")
    nn.init.constant_(run.network.head.get_parameter(weight), 1e38)
    with pytest.raises(NasionError, match="stopped at step 1: the loss is not finite"):
        list(run.run())


@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_file_gives_back_a_network_that_agrees_with_it(faces, name):
    recognizer = Recognizer(name)
    raw = [*map(recognizer.run_network, faces[:3])]
    ours = embed(*restored(name, faces[:3]))
    np.testing.assert_allclose(ours[0], [t.vector for t in raw], atol=1e-5)
    np.testing.assert_allclose(ours[1], [t.quality for t in raw], atol=1e-4)


@torch.no_grad()
def test_the_shipped_flow_agrees_with_an_adaptive_solver(faces):
    network, inputs = restored("led3d-flow", faces)
    features = network.backbone(torch.from_numpy(inputs["normals"]))
    flow, c = network.head.flow, network.head.condition(features.context)
    z = network.head.posterior(features).sample()

    def both(t, state):
        return flow.velocity(state[0], t, c), flow.trace(state[0], t, c)

    start = z, torch.zeros(len(z))
    path, traces = torchdiffeq.odeint(both, start, torch.tensor([0.0, 1.0]), rtol=1e-6, atol=1e-6)
    moved, log_determinant = flow.with_log_determinant(z, c)
    assert (path[-1] - z).norm() > 0.1 * z.norm()
    assert (moved - path[-1]).norm() < 1e-3 * moved.norm()
    torch.testing.assert_close(log_determinant, traces[-1], atol=0.02, rtol=0)


def test_a_new_head_on_old_weights_starts_with_the_same_embeddings(faces):
    plain = embed(*restored("default", faces))[0]
    flowing = embed(*restored("default", faces, ['head.kind="flow"']))[0]
    np.testing.assert_allclose(flowing, plain, atol=1e-6)


def test_another_network_cannot_take_the_weights(faces):
    with pytest.raises(NasionError, match="differ in backbone"):
        restored("led3d-flow", faces, ["backbone.dimension=64"])


def test_weights_come_back_as_they_were_and_are_stored_once():
    torch.manual_seed(0)
    layers = nn.Conv1d(64, 64, 1, bias=False), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(80, 80)
    network, x = nn.Sequential(*layers), torch.randn(4, 64, 80)
    nn.init.normal_(network[1].weight).data[0] = 1e-6
    network(x)
    content = to_onnx(network, {"x": x}, ["y"])
    torch.testing.assert_close(read_weights(content), dict(network.state_dict()), rtol=0, atol=0)
    assert len(content) < 1.2 * 4 * (64 * 64 + 80 * 80)

    del (model := onnx.load_model_from_string(content)).training_info[:]
    with pytest.raises(NasionError, match="lost its training weights"):
        read_weights(model.SerializeToString())
