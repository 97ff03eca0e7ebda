"""Train the two small networks of `faces.detection.detector` on generated scenes.

python -m nasion.training.finder.detector FACE_MODEL OUTPUT_FOLDER
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nasion.arrays import Array
from nasion.faces.detection.bumps import RELIEF_SIZE, RELIEF_STEP_MM, Voxels, find_bumps, reliefs
from nasion.faces.detection.denoising import denoised
from nasion.faces.detection.detector import MIRRORED_MOVE, MOVE_UNITS, Detection, proposals, settle
from nasion.faces.runtime import open_network
from nasion.geometry.meshes import sample_surface, triangle_areas
from nasion.geometry.rotations import angle_between_deg, random_rotation, rotvec_to_matrix
from nasion.synthesis import props
from nasion.synthesis.face_models.loading import load_face_model
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.synthesis.population import Population
from nasion.synthesis.props import Mesh
from nasion.synthesis.scenes import faceless_subject, random_pose, shoot, surroundings
from nasion.synthesis.sensor import SENSOR_KINDS, random_sensor
from nasion.training.export import to_onnx
from nasion.training.optimisation import flushing_denormals

_TURNS = 16
_RINGS_MM = (4.0, 11.0, 19.0, 28.0, 38.0, 50.0, 63.0)
_ANGLES = torch.arange(_TURNS) * (2 * torch.pi / _TURNS)


class Guess(nn.Module):
    """From a relief to a pose, with the same weights for each of 16 turns about its normal."""

    polar: Tensor
    waves: Tensor
    unturn: Tensor

    def __init__(self) -> None:
        super().__init__()
        cos, sin, rings = _ANGLES.cos(), _ANGLES.sin(), torch.tensor(_RINGS_MM)
        axis = (torch.arange(RELIEF_SIZE) - RELIEF_SIZE // 2) * RELIEF_STEP_MM
        cells = torch.cartesian_prod(axis, axis).flip(1)
        bins = (torch.stack([cos, sin], 1)[None] * rings[:, None, None]).reshape(-1, 2)
        widths = (rings / 5).clamp(min=4.5).repeat_interleave(_TURNS)
        polar = torch.exp(-0.5 * (torch.cdist(cells, bins) / widths) ** 2)
        self.register_buffer("polar", torch.where(polar > 0.01, polar / polar.sum(0), 0))
        # Each turn's outputs are scaled, offset from a face that is square on, and turned back.
        zero, one = torch.zeros(_TURNS), torch.ones(_TURNS)
        turns = torch.stack([cos, sin, zero, -sin, cos, zero, zero, zero, one], 1).view(-1, 3, 3)
        unturn = [torch.block_diag(torch.ones(1), 10 * turn, turn, turn) for turn in turns]
        self.register_buffer("unturn", torch.stack(unturn), persistent=False)
        phases = torch.arange(_TURNS // 2 + 1)[:, None] * _ANGLES
        self.register_buffer("waves", torch.stack([phases.cos(), phases.sin()], 1), False)
        self.layers = nn.Sequential(
            nn.Linear(2 * len(rings) * _TURNS, 96),
            nn.ReLU(),
            nn.Linear(96, 64),
            nn.ReLU(),
            nn.Linear(64, 10),
        )

    def forward(self, relief: Tensor) -> Tensor:
        """(K, 16, 10): log-odds that up lies along that turn; nose tip in mm, forward and up."""
        voxels, points, heights = (relief @ self.polar).unbind(1)
        features = torch.cat([voxels.clamp(max=3) - 1, heights / (points + 0.02) / 10], 1)
        output = self.layers[1:](self._in_each_turn(features)).unflatten(0, (_TURNS, -1))
        output = output + torch.tensor([0.0, 0, 0, 0, 0, 0, 1, 1, 0, 0])
        return (output @ self.unturn).transpose(0, 1)

    def _in_each_turn(self, features: Tensor) -> Tensor:
        """The first layer on every turn of (K, rings × turns) features, as (turns × K, width).

        That is a circular correlation, which takes a quarter of the work as a product of spectra.
        """
        layer, waves = self.layers[0], self.waves.flatten(0, 1)
        weight = layer.get_parameter("weight").unflatten(1, (-1, _TURNS))
        cos, sin = torch.einsum("fpt,ort->pfro", self.waves, weight)
        product = torch.stack([torch.cat([cos, sin], 1), torch.cat([-sin, cos], 1)], 1)
        spectrum = waves @ features.reshape(-1, _TURNS).T
        spectrum = spectrum.view(len(cos), 2, -1, weight.shape[1]).transpose(1, 2).flatten(2)
        inverse = (self.waves / self.waves.square().sum(2).amax(1)[:, None, None]).flatten(0, 1).T
        turns = inverse @ (spectrum[:, None] @ product).flatten(0, 1).flatten(1)
        return turns.view(-1, len(weight)) + layer.get_parameter("bias")


def verdict_network() -> nn.Module:
    """From a registered map to the log-odds that it shows a face, rightly aligned; and the move,
    in the units of `MOVE_UNITS`, that would align it."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, 24), (24, 48), (48, 64)):
        layers += [nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 16, 96), nn.ReLU(), nn.Linear(96, 7))


@dataclass(frozen=True, eq=False)
class _Scene:
    voxels: Voxels
    from_camera: bool
    nose_tip_mm: Array  # Infinitely far where there is no face.
    rotation: Array


def _scene(head: Mesh, rng: np.random.Generator) -> _Scene:
    """A frame, a cloud or a whole mesh: of the head, of something else, or of a wrong size."""
    draw = rng.random()
    pose, size = random_pose(rng, yaw_deg=80), rng.uniform(0.82, 1.1)
    if draw < 0.3:
        head, pose = faceless_subject(head, rng)
    elif draw < 0.35:
        size = rng.choice([rng.uniform(0.35, 0.58), rng.uniform(1.55, 3)])
    head = Mesh(head.vertices_mm * np.float32(size), head.triangles)
    absent = np.inf if draw < 0.35 else 0.0
    if rng.random() < 0.15:
        turn = random_rotation(rng)
        mesh = (props.join([head, props.body(rng)]) if rng.random() < 0.2 else head).moved(turn)
        points = sample_surface(*mesh, triangle_areas(*mesh) / 3.0**2)
        return _Scene(Voxels.of(points), False, np.zeros(3) + absent, turn)
    sensor = random_sensor(rng.choice(SENSOR_KINDS, p=(0.45, 0.18, 0.12, 0.25)), rng)
    sensor = replace(sensor, pixel_mm=rng.uniform(2.0, 4.8 if rng.random() < 0.3 else 3.2))
    distance_mm = rng.uniform(350, 1300)
    around = surroundings(distance_mm, rng, with_body=draw > 0.3) if rng.random() < 0.4 else None
    side = int(rng.uniform(200, 420 if around else 300) / sensor.pixel_mm)
    shot = shoot(
        head, pose, sensor, rng, distance_mm=distance_mm, shape=(side, side), around=around
    )
    if rng.random() < 0.25:  # Where little light comes back, time of flight reads anything.
        stray = (shot.depth_mm == 0) & (rng.random((side, side)) < rng.uniform(0, 0.6))
        shot.depth_mm[stray] = distance_mm + rng.uniform(-50, rng.uniform(100, 900), stray.sum())
    shot.depth_mm[0, 0] = distance_mm  # A frame is never empty.
    voxels = Voxels.of(denoised(shot.scan().points, shot.camera))
    return _Scene(voxels, rng.random() < 0.7, shot.nose_tip_mm + absent, shot.rotation)


def fit(network: nn.Module, loss: Callable[[Tensor], Tensor], count: int, epochs: int) -> None:
    batches = [rows for _ in range(epochs) for rows in torch.randperm(count).split(256)]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=len(batches) + 10)
    for rows in batches:
        optimiser.zero_grad()
        loss(rows).backward()
        optimiser.step()
        schedule.step()
    network.eval()


def _train_guess(scenes: list[_Scene], rng: np.random.Generator) -> Guess:
    inputs, targets = [], []
    for scene in scenes:
        places, frames = find_bumps(scene.voxels, from_camera=scene.from_camera)
        tips = np.clip(scene.nose_tip_mm - places, -99, 99)
        kept = (np.linalg.norm(tips, axis=1) < 28) | (rng.random(len(tips)) < 8 / (len(tips) + 1))
        relief = reliefs(scene.voxels.means_mm, scene.voxels.counts, places[kept], frames[kept])
        axes = np.broadcast_to(scene.rotation.T[[2, 1]], (kept.sum(), 2, 3))
        inputs.append(relief.astype(np.float16))
        targets.append(np.concatenate([tips[kept, None], axes], axis=1) @ frames[kept])
    x, y = torch.from_numpy(np.concatenate(inputs)), torch.from_numpy(np.concatenate(targets))
    network = Guess()

    def loss(rows: Tensor) -> Tensor:
        relief, truth = x[rows].float(), y[rows].float()
        if rng.random() < 0.5:  # A face's mirror image is a face.
            relief = relief.unflatten(2, (RELIEF_SIZE, -1)).flip(3).flatten(2)
            truth = truth * torch.tensor([-1.0, 1, 1])
        output = network(relief)
        nose = (truth[:, 0].norm(dim=1) < 28) & (truth[:, 1, 2] > 0.1)
        up = torch.atan2(truth[:, 2, 1], truth[:, 2, 0])
        right = nose[:, None] & (torch.cos(up[:, None] - _ANGLES) > np.cos(np.radians(24)))
        wrong = functional.binary_cross_entropy_with_logits(output[..., 0], right.float())
        error = (output[..., 1:] - truth.flatten(1)[:, None])[right].reshape(-1, 3, 3)
        return wrong + (error.abs() * torch.tensor([[0.05], [1], [1]])).sum() / right.numel()

    fit(network, loss, len(x), epochs=20)
    return network


def _train_verdict(scenes: list[_Scene], guess: bytes, rng: np.random.Generator) -> nn.Module:
    session = open_network(guess)

    def run(batch: Array) -> Array:
        return session.run(None, {"input": batch})[0]

    maps, targets = [], []
    for scene in scenes:
        found = proposals(scene.voxels, run, from_camera=scene.from_camera)
        poses = list(takewhile(lambda pose: pose.log_odds > -6, islice(found, 4)))
        if np.isfinite(scene.nose_tip_mm[0]):  # A poor start, since few proposals are.
            turned = scene.rotation @ rotvec_to_matrix(*rng.normal(0, 0.35, 3))
            poses.append(Detection(turned, scene.nose_tip_mm + rng.normal(0, 13, 3), 0.0))
        for pose in poses:
            rotation, origin, leftover = settle(scene.voxels, pose)
            shift = np.clip(scene.nose_tip_mm - origin, -99, 99) @ rotation
            _, up, forward = scene.rotation.T @ rotation
            off = max(float(np.linalg.norm(shift)), angle_between_deg(rotation, scene.rotation))
            maps.append(leftover.astype(np.float16))
            targets.append([off, *np.r_[shift, forward[:2], up[0]] / MOVE_UNITS])
    x, y = torch.from_numpy(np.array(maps)), torch.tensor(targets).float()
    network = verdict_network().to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def loss(rows: Tensor) -> Tensor:
        batch, off, move = x[rows].float(), y[rows, 0], y[rows, 1:]
        if rng.random() < 0.5:
            batch, move = batch.flip(3), move * torch.from_numpy(MIRRORED_MOVE)
        # Scans are often cropped close, so at times the top or a side of the map is blanked.
        batch[: len(batch) // 4].transpose(2, int(rng.integers(2, 4)))[:, :, : rng.integers(9)] = 0
        with torch.autocast("cpu"):
            output = network(batch.contiguous(memory_format=torch.channels_last)).float()
        # `off` is in mm or degrees. Between 17 and 26, a pose is neither right nor wrong.
        wrong = functional.binary_cross_entropy_with_logits(
            output[:, 0], (off < 17).float(), ((off < 17) | (off > 26)).float()
        )
        error = functional.smooth_l1_loss(output[:, 1:], move, reduction="none", beta=0.5)
        return wrong + (error.mean(1) * (off < 50)).mean()

    fit(network, loss, len(x), epochs=10)
    return network.to(memory_format=torch.contiguous_format)


@flushing_denormals()
def train_detector(model: MorphableModel, folder: Path, groups: int = 2400, seed: int = 0) -> None:
    """Write guess.onnx and verdict.onnx, trained on 16 scenes from each of `groups` groups."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    population = Population(people=4, scans=4, proportions=(1.2, 0.5), occlusion=0.6)
    scenes = [
        _scene(head, rng)
        for _ in range(groups)
        for head_mm in population.heads(model, rng)
        for head, _ in population.poses(model, head_mm, rng)
    ]
    guess = _export(_train_guess(scenes, rng), 3, RELIEF_SIZE**2)
    verdict = _export(_train_verdict(scenes, guess, rng), 3, 32, 32)
    (folder / "guess.onnx").write_bytes(guess)
    (folder / "verdict.onnx").write_bytes(verdict)


def _export(network: nn.Module, *shape: int) -> bytes:
    return to_onnx(network, {"input": torch.zeros(2, *shape)}, ["output"])


if __name__ == "__main__":
    train_detector(load_face_model(Path(sys.argv[1])), Path(sys.argv[2]))
