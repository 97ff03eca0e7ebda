"""Time Sur3dNet-Face's steps on 24,576 points beside the usual libraries, all on one thread."""

import os
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from nasion.arrays import Array
from nasion.encodings.point_hierarchy import PointHierarchy, pca_normals
from nasion.faces import Face
from nasion.faces.runtime import open_network
from nasion.geometry.neighbours import ball_query
from nasion.geometry.sampling import farthest_points, scrambled
from nasion.synthesis.face_models.builtin import builtin_model
from nasion.synthesis.gpmm import Gpmm
from nasion.training.backbones.sur3d import Pointwise
from nasion.training.export import to_onnx
from nasion.training.pipeline import build_network
from nasion.training.recipe import load_recipe

PAPER = PointHierarchy()
NORMAL_NEIGHBOURS = 20  # The libraries' normals use fewer points than our radius holds.
ROUNDS = 7


class PlainNetwork(nn.Module):
    """Figure 2 as one would first write it, gathering and then convolving, with given weights."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()

        def layers(*parts: Pointwise) -> nn.Sequential:
            sequence = nn.Sequential()
            for part in parts:
                outputs, inputs = part.linear.weight.shape
                convolution = nn.Conv2d(inputs, outputs, 1, bias=False)
                convolution.weight.data = part.linear.weight.data[..., None, None].clone()
                norm = nn.BatchNorm2d(outputs)
                norm.load_state_dict(part.norm.state_dict())
                sequence.extend([convolution, norm, nn.ReLU(inplace=True)])
            return sequence

        self.stages = nn.ModuleList(layers(s.first, *s.rest) for s in backbone.stages)
        self.whole = layers(backbone.whole.first, *backbone.whole.rest)
        self.dense = layers(backbone.hidden, backbone.project)

    def forward(self, patches: Tensor, centres: Tensor, *balls: Tensor) -> Tensor:
        x = self.stages[0](patches.permute(0, 3, 1, 2)).amax(3)
        for stage, rows in zip(self.stages[1:], balls, strict=True):
            points = torch.cat([centres[:, : x.shape[2]], x.mT], 2)
            near = points[torch.arange(len(points))[:, None, None], rows.long()]
            near[..., :3] -= centres[:, : rows.shape[1], None, :3]
            x = stage(near.permute(0, 3, 1, 2)).amax(3)
        return self.dense(self.whole(x[..., None]).amax(2, keepdim=True)).flatten(1)


def open3d_normals(points: Array) -> Array:
    import open3d

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(NORMAL_NEIGHBOURS))
    return np.asarray(cloud.normals)


def small_gicp_normals(points: Array) -> Array:
    import small_gicp

    cloud = small_gicp.PointCloud(points.astype(float))
    small_gicp.estimate_normals(cloud, num_neighbors=NORMAL_NEIGHBOURS, num_threads=1)
    return cloud.normals()[:, :3]


def fpsample_sampler(height: int) -> Callable[[Array], Array]:
    import fpsample

    return lambda points: fpsample.bucket_fps_kdline_sampling(points, PAPER.centres[0], height)


def scipy_balls(points: Array, centres: Array, radius: float, k: int) -> Array:
    from scipy.spatial import KDTree

    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    return tree.query(centres, k, distance_upper_bound=radius)[1]


def pykdtree_balls(points: Array, centres: Array, radius: float, k: int) -> Array:
    from pykdtree.kdtree import KDTree

    return KDTree(points).query(centres, k, distance_upper_bound=radius)[1]


def library_inputs(points: Array, normals_of: Callable, sample_of: Callable, balls_of: Callable):
    """The hierarchy from the libraries. They too crop first, and sample only once."""
    distances = np.linalg.norm(points, axis=1)
    kept = distances <= PAPER.reach_mm + PAPER.radii_mm[0] + PAPER.normal_radius_mm
    points, inner = points[kept], np.flatnonzero(distances[kept] <= PAPER.reach_mm)
    normals = normals_of(points).astype(np.float32)
    cloud = np.hstack([points, normals * np.sign(normals[:, 2:])])
    centres = cloud[inner[sample_of(points[inner])]]
    balls = []
    for count, radius, k in zip(PAPER.centres, PAPER.radii_mm, PAPER.neighbours, strict=True):
        now = np.ascontiguousarray(centres[:count, :3])
        rows = balls_of(points, now, radius, k).astype(np.int64)
        balls.append(np.where(rows < len(points), rows, rows[:, :1]))
        points = now
    patches = cloud[balls[0]]
    patches[..., :3] -= centres[:, None, :3]
    return [torch.from_numpy(array)[None] for array in (patches, centres, *balls[1:])]


def race(step: str, ours: Callable[[], object], rivals: dict[str, Callable[[], object]]) -> str:
    """Print a row of median CPU times from interleaved rounds, and return the best rival."""
    jobs = {"Nasion": ours, **rivals}
    rounds = np.empty((ROUNDS + 1, len(jobs)))
    for turn, column in np.ndindex(rounds.shape):
        start = time.process_time()
        list(jobs.values())[column]()
        rounds[turn, column] = 1000 * (time.process_time() - start)
    own, *others = np.median(rounds[1:], axis=0)
    cells = "; ".join(f"{name} {ms:.1f}" for name, ms in zip(rivals, others, strict=True))
    print(f"| {step} | {own:.1f} | {cells} | {min(others) / own:.1f}× |", flush=True)
    return list(rivals)[np.argmin(others)]


def main() -> None:
    if os.environ.get("OMP_NUM_THREADS") != "1":
        raise SystemExit("Set OMP_NUM_THREADS=1, so that every library has one thread.")
    rng = np.random.default_rng(0)
    points = next(Gpmm().faces(builtin_model(), rng, rng)).points_mm
    # The points nearest the nose tip, in the sensor's order, which suits the libraries' caches.
    points = points[np.sort(np.argsort(np.linalg.norm(points, axis=1))[: PAPER.training_points])]
    assert len(points) == PAPER.training_points
    ones, count = np.ones(len(points), np.float32), PAPER.centres[0]
    query = points[farthest_points(points, ones, count)], PAPER.radii_mm[0], PAPER.neighbours[0]
    mixed = points[scrambled(points)]

    def on(cloud: Array, jobs: dict[str, Callable], *arguments: object) -> dict[str, Callable]:
        return {name: lambda job=job: job(cloud, *arguments) for name, job in jobs.items()}

    normals = {"Open3D": open3d_normals, "small_gicp": small_gicp_normals}
    samplers = {f"fpsample (h = {height})": fpsample_sampler(height) for height in (5, 6, 7, 8)}
    balls = {"SciPy": scipy_balls, "pykdtree": pykdtree_balls}
    print("| Step | Nasion, ms | Others, ms | Against the best |\n| --- | --- | --- | --- |")
    best = (
        normals[
            race("Normals", lambda: pca_normals(mixed, PAPER.normal_radius_mm), on(points, normals))
        ],
        samplers[
            race("Sampling", lambda: farthest_points(mixed, ones, count), on(points, samplers))
        ],
        balls[race("Ball query", lambda: ball_query(mixed, *query), on(points, balls, *query))],
    )

    def encoded() -> dict[str, Array]:
        return {name: array[None] for name, array in PAPER.encode(Face(points)).items()}

    example = {name: array.repeat(2, 0) for name, array in encoded().items()}
    network = build_network(load_recipe("sur3d-paper"), example)
    tensors = {name: torch.from_numpy(array) for name, array in example.items()}
    session = open_network(to_onnx(network, tensors, ["embedding", "log_error"]))
    plain = PlainNetwork(network.backbone).eval().requires_grad_(False)
    race(
        "Points to embedding",
        lambda: session.run(None, encoded()),
        {"the best of those and PyTorch": lambda: plain(*library_inputs(points, *best))},
    )


if __name__ == "__main__":
    main()
