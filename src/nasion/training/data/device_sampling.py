"""A `PointHierarchy`'s sampling and ball query for a whole batch in torch, on any device.

They choose the points that the kernels of `nasion.geometry` choose, and never wait on the device.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nasion.arrays import Array
from nasion.encodings.point_hierarchy import PointHierarchy
from nasion.faces import Face

_FAR_MM = 1e6  # Where padding lies, beyond every ball.
_DISTANCES_AT_ONCE = 1 << 26


def _rows_of(table: Tensor, rows: Tensor) -> Tensor:
    """(B, ..., C): each batch's rows (B, ...) of its (B, N, C) table."""
    picked = table.gather(1, rows.flatten(1)[..., None].expand(-1, -1, table.shape[2]))
    return picked.view(*rows.shape, -1)


def farthest_points(points: Tensor, weights: Tensor, count: int) -> Tensor:
    """(B, count) rows of (B, N, 3) points, as `geometry.sampling.farthest_points` gives them."""
    factors = weights.square()
    heaviest = factors == factors.amax(1, keepdim=True)
    rows = [points.square().sum(2).where(heaviest, torch.inf).argmin(1, keepdim=True)]
    scores = torch.full_like(factors, torch.inf)
    tops = [scores[:, :1]]
    for _ in range(count - 1):
        scores = scores.minimum(factors * (points - _rows_of(points, rows[-1])).square().sum(2))
        top, row = scores.max(1, keepdim=True)
        tops.append(top)
        rows.append(row)
    distinct = (torch.cat(tops, 1) > 0).sum(1, keepdim=True)
    return torch.cat(rows, 1).gather(1, torch.arange(count, device=points.device) % distinct)


def ball_query(points: Tensor, centres: Tensor, radius: float, k: int) -> Tensor:
    """(B, M, k) rows of (B, N, 3) points, as `geometry.neighbours.ball_query` gives them.

    Each ball is in ascending order, so a sparse one may repeat other points than the kernel does.
    """
    batch, count, _ = points.shape
    rows = torch.arange(count, dtype=torch.int32, device=points.device)
    places, balls = torch.arange(k, device=points.device), []
    for some in centres.split(max(_DISTANCES_AT_ONCE // (batch * count), 1), dim=1):
        # Not torch.cdist, whose matrix product would round points across the ball's edge.
        x, y, z = ((points[:, None, :, a] - some[..., a, None]).square_() for a in range(3))
        inside = x.add_(y).add_(z) <= radius**2
        lowest = rows.where(inside, count).topk(min(k, count), largest=False).values
        found = (lowest < count).sum(2, keepdim=True)
        balls.append(lowest.gather(2, places % found.clamp(min=1)).where(found > 0, -1))
    return torch.cat(balls, 1).long()


@dataclass(frozen=True)
class Clouds:
    """For training, an encoding that stops before the sampling, and leaves the rest to `finish`."""

    hierarchy: PointHierarchy

    def encode(self, face: Face, rng: np.random.Generator | None = None) -> dict[str, Array]:
        """`PointHierarchy.weighted_cloud`, padded to `training_points` rows."""
        assert rng is not None  # Only training thins a cloud to that many.
        cloud, weights = self.hierarchy.weighted_cloud(face, rng)
        padding = (0, self.hierarchy.training_points - len(cloud))
        return {
            "cloud": np.pad(cloud, (padding, (0, 0)), constant_values=_FAR_MM),
            "weights": np.pad(weights, padding),
        }

    def finish(self, inputs: list[Tensor]) -> list[Tensor]:
        """From a batch of what `encode` gives, to a batch of what the hierarchy's would."""
        (cloud, weights), settings = inputs, self.hierarchy
        points = cloud[..., :3].contiguous()
        centres = _rows_of(cloud, farthest_points(points, weights, settings.centres[0]))[..., :6]
        places = centres[..., :3]
        patches = _rows_of(
            cloud, ball_query(points, places, settings.radii_mm[0], settings.neighbours[0])
        )
        patches[..., :3] -= places[:, :, None]
        rows = torch.arange(places.shape[1], device=cloud.device)
        distinct = places.where((rows < (weights > 0).sum(1, keepdim=True))[..., None], _FAR_MM)
        stages = zip(
            settings.centres,
            settings.centres[1:],
            settings.radii_mm[1:],
            settings.neighbours[1:],
            strict=False,
        )
        balls = [
            ball_query(distinct[:, :before], places[:, :now], radius_mm, k)
            for before, now, radius_mm, k in stages
        ]
        return [patches, centres, *balls]
