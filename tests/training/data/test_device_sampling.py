"""Sampling and ball query in torch, against the kernels; and how often a step waits."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from training.small_run import trainer_at

from nasion import NasionError
from nasion.encodings.point_hierarchy import PointHierarchy
from nasion.geometry import neighbours, sampling
from nasion.training import pipeline
from nasion.training.data import device_sampling
from nasion.training.data.device_sampling import Clouds, ball_query, farthest_points
from nasion.training.data.groups import GeneratedGroups, encode_all
from nasion.training.recipe import load_recipe

SUR3D = [
    "steps=1\ngroups=1\npopulation={people=2,spacing_mm=4}",
    "encoding={centres=[32,8],radii_mm=[8,30],neighbours=[4,4],training_points=900}",
    "backbone={widths=[8,8],hidden=8,dimension=8}",
]
LED3D = [
    "steps=1\ngroups_per_step=2\nencoding.size=16\nhead.hidden=8",
    "backbone={widths=[4,4,4,4],dimension=8}",
]


def grid_points(count):
    """Two clouds of whole millimetres, so that distances are exact and many tie."""
    return np.random.default_rng(0).integers(-12, 12, (2, count, 3)).astype(np.float32)


@pytest.mark.parametrize("count", [1, 40, 400])
def test_sampling_equals_the_kernel_with_ties_and_when_points_run_out(count):
    points = grid_points(300)
    weights = np.random.default_rng(1).choice(np.float32([0, 0.5, 1, 2]), (2, 300))
    wanted = [sampling.farthest_points(*pair, count) for pair in zip(points, weights, strict=True)]
    got = farthest_points(torch.tensor(points), torch.tensor(weights), count)
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize(("radius", "k"), [(2, 4), (5, 8), (9, 400)])
def test_balls_equal_the_kernels_whether_full_sparse_or_empty(radius, k, monkeypatch):
    monkeypatch.setattr(device_sampling, "_DISTANCES_AT_ONCE", 5000)
    points, centres = np.split(grid_points(330), [300], axis=1)
    got = ball_query(torch.tensor(points), torch.tensor(centres), radius, k).tolist()
    for own, around, balls in zip(points, centres, got, strict=True):
        wanted = neighbours.ball_query(own.copy(), around.copy(), radius, k).tolist()
        assert [*map(set, balls)] == [*map(set, wanted)]


@pytest.mark.parametrize("training_points", [60, 1500])
def test_finished_clouds_are_the_encodings_own_batch(dense_faces, training_points):
    settings = PointHierarchy((96, 32, 8), (6, 14, 30), (8, 6, 6), training_points=training_points)
    wanted, clouds = (
        encode_all(encoding, dense_faces[:2], np.random.default_rng(0))
        for encoding in (settings, Clouds(settings))
    )
    got = Clouds(settings).finish([torch.tensor(array) for array in clouds.values()])
    assert [part.shape for part in got] == [array.shape for array in wanted.values()]
    np.testing.assert_array_equal(got[1], wanted["centres"])
    for name, part in zip(wanted, got, strict=True):
        if name != "centres":
            ours, theirs = (np.concatenate(np.asarray(side)) for side in (part, wanted[name]))
            for a, b in zip(ours, theirs, strict=True):
                np.testing.assert_array_equal(np.unique(a, axis=0), np.unique(b, axis=0))


class Waits(TorchFunctionMode):
    """Notes the calls that would wait for a GPU."""

    READS = ("item", "tolist", "__bool__", "__float__", "__int__", "__index__", "new_tensor")

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        masked = name == "__getitem__" and getattr(args[1], "dtype", None) == torch.bool
        if masked or name in (*self.READS, "nonzero", "unique", "cpu"):
            self.seen.append(name)
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize(("preset", "small"), [("sur3d-paper", SUR3D), ("led3d-flow-paper", LED3D)])
def test_a_step_of_a_papers_preset_waits_once(model, tmp_path, preset, small):
    parts = load_recipe(preset, small).parts()
    groups = GeneratedGroups(model, parts.population, parts.encoding, 2, 0)
    trainer = trainer_at(tmp_path / "state", groups, preset=preset, small=small)
    if preset == "sur3d-paper":
        trainer.groups = replace(groups, encoding=(clouds := Clouds(parts.encoding)))
        trainer.prepare = clouds.finish
    advance, waits = trainer._advance, Waits()

    def watched(*arguments):
        with waits:
            return advance(*arguments)

    trainer._advance = watched
    assert np.isfinite(next(trainer.run()).loss)
    assert waits.seen == ["tolist"]


def test_a_run_samples_on_its_device_if_asked_and_able(model, tmp_path, monkeypatch):
    class Stop(Exception):
        pass

    def stop(progress):
        raise Stop

    batches, finish = [], Clouds.finish
    monkeypatch.setattr(Clouds, "finish", lambda self, x: batches.append(x) or finish(self, x))
    options = {"resources": pipeline.Resources("cpu", sample_on_device=True), "report": stop}
    with pytest.raises(Stop):
        pipeline.train(load_recipe("sur3d-paper", SUR3D), model, tmp_path / "m.onnx", **options)
    assert [batch[0].shape for batch in batches] == [(4, 900, 6)]
    for preset in ("sur3d", "led3d-flow-paper"):
        with pytest.raises(NasionError, match="--sample-on-device needs"):
            pipeline.train(load_recipe(preset), model, tmp_path / "m.onnx", **options)
