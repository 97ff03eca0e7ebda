"""Generating and training, on one core."""

import os
import time
from functools import partial

import numpy as np

from benchmarks.speed import inputs
from benchmarks.speed.measuring import CORES, Cost, cost, row
from nasion.geometry.rotations import head_rotation
from nasion.synthesis import render_depth
from nasion.synthesis.dataset import CAMERA
from nasion.synthesis.face_models.builtin import builtin_model
from nasion.synthesis.scenes import FACING_CAMERA

GROUPS, STEPS = 8, 30


def cast_by_open3d(mesh, shape):
    import open3d

    caster = open3d.t.geometry.RaycastingScene
    intrinsics = np.array([[CAMERA.fx, 0, shape[1] / 2], [0, CAMERA.fy, shape[0] / 2], [0, 0, 1]])
    rays = caster.create_rays_pinhole(intrinsics, np.eye(4), *shape[::-1])

    def cast():
        scene = caster(nthreads=1)
        scene.add_triangles(mesh.vertices_mm, mesh.triangles.astype(np.uint32))
        scene.cast_rays(rays, nthreads=1)

    return cost(cast)


def training_rows(folder):
    import torch

    from nasion.training.data.groups import GeneratedGroups
    from nasion.training.optimisation import flushing_denormals
    from nasion.training.pipeline import build_network
    from nasion.training.recipe import load_recipe
    from nasion.training.trainer import Trainer

    torch.set_num_threads(1)
    recipe = load_recipe("default", [f"groups={GROUPS}"])
    parts = recipe.parts()
    made = partial(GeneratedGroups, builtin_model(), parts.population, parts.encoding, GROUPS, 0)
    scans = parts.population.people * parts.population.scans
    keys = [(group, 0) for group in range(GROUPS)]
    yield row(f"Generate and encode a group of {scans} scans", cost(made().__getitem__, keys))

    groups = made(folder / "training-cache")
    list(groups.fill(groups.missing(range(GROUPS))))
    network = build_network(recipe, groups[0, 0][0])
    trainer = Trainer(recipe, network, groups, folder / "unwritten", torch.device("cpu"), {})
    # From the network's first layer to its output, and from that output's gradient to the last.
    marks = []

    def mark(*_):
        marks.append(time.perf_counter())

    def forward_done(_, arguments, outputs):
        mark()
        outputs[0].register_hook(mark)

    network.register_forward_pre_hook(mark)
    network.register_forward_hook(forward_done)
    next(network.backbone.stem.parameters()).register_post_accumulate_grad_hook(mark)
    with flushing_denormals():
        steps = trainer.run()
        step = cost(lambda _: next(steps), range(STEPS))
    inside = np.diff(np.reshape(marks, (-1, 4)))[:, ::2].sum(axis=1)
    job = f"A step of the default recipe, {scans * recipe.groups_per_step} scans"
    yield row(job, step, "The network's two passes", Cost(float(np.median(inside)), 0, 0))


def rows(folder):
    os.sched_setaffinity(0, CORES[:1])
    mesh = inputs.head().moved(FACING_CAMERA @ head_rotation(20, 5, 0), (0, 0, 400))
    shapes = (inputs.SMALL, inputs.VGA, inputs.HD)
    ours = {shape: cost(partial(render_depth, *mesh, CAMERA, shape)) for shape in shapes}
    yield from training_rows(folder)
    for shape in shapes:
        job = f"Render a head at {inputs.size(shape)}"
        yield row(job, ours[shape], "Open3D's ray caster", cast_by_open3d(mesh, shape))
