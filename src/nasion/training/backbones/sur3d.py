"""The backbone of Sur3dNet-Face (Yu, Da and Zhang), on a `PointHierarchy`."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from nasion.errors import NasionError
from nasion.training.networks import Backbone, Features

_PLACES_RADIUS_MM = 66.0
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class Pointwise(nn.Module):
    """A bias-free layer and batch norm on (rows, channels). In use they are one product."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs)

    def folded(self) -> tuple[Tensor, Tensor]:
        """The weight and bias that give the layer's result under its running statistics."""
        mean, variance = self.norm.running_mean, self.norm.running_var
        assert mean is not None and variance is not None
        scale = self.norm.weight / torch.sqrt(variance + self.norm.eps)
        return self.linear.weight * scale[:, None], self.norm.bias - mean * scale

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.linear(x)) if self.training else functional.linear(x, *self.folded())


class _Stage(nn.Module):
    """A modified PointNet layer (section III-C): pointwise layers, then a max over each ball."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.first = Pointwise(*widths[:2])
        self.rest = nn.ModuleList(Pointwise(*pair) for pair in pairwise(widths[1:]))

    def forward(self, balls: Tensor) -> Tensor:
        """(B, N, k, C) neighbours' inputs to (B, N, width) features."""
        return self._finish(self.first(balls.flatten(0, 2)), *balls.shape[1:3])

    def gather(self, points: Tensor, balls: Tensor) -> Tensor:
        """`forward` on the rows `balls` of (B, M, C) points, less the first N points' places.

        The first layer is linear, so it runs once a point, not once a neighbour. It stays in
        single precision, since the offset is then a small difference of large numbers.
        """
        _, count, k = balls.shape
        starts = torch.arange(points.shape[0], device=balls.device) * points.shape[1]
        rows = (balls.long() + starts[:, None, None]).flatten()
        weight, bias = (self.first.linear.weight, None) if self.training else self.first.folded()
        with torch.autocast(points.device.type, enabled=False):
            x = functional.linear(points.flatten(0, 1), weight, bias).index_select(0, rows)
            centres = functional.linear(points[:, :count, :3].flatten(0, 1), weight[:, :3])
        x = (x.view(-1, k, len(weight)) - centres[:, None]).flatten(0, 1)
        return self._finish(self.first.norm(x) if self.training else x, count, k)

    def _finish(self, x: Tensor, count: int, k: int) -> Tensor:
        for layer in self.rest:
            x = layer(x.relu_())
        x = x.view(-1, count, k, x.shape[1])
        if self.training:  # The same max, with a far cheaper gradient.
            return functional.max_pool2d(x.permute(0, 3, 1, 2), (1, k))[..., 0].mT.relu()
        return x.amax(2).relu()


class _Places(nn.Module):
    """Mean features around fixed places on the face, fading to zero where nothing was seen."""

    places_mm: Tensor

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        turn = torch.arange(count)
        spiral = torch.polar(_PLACES_RADIUS_MM * (turn / count).sqrt(), _GOLDEN_ANGLE * turn)
        self.register_buffer("places_mm", torch.stack([spiral.real, spiral.imag])[..., None])
        self.sharpness = count / _PLACES_RADIUS_MM**2
        self.norm = nn.BatchNorm1d(width, affine=False)

    def forward(self, centres_mm: Tensor, features: Tensor) -> Tensor:
        dx, dy = (centres_mm[:, None, :, axis] - self.places_mm[axis] for axis in range(2))
        weights = torch.exp((-self.sharpness * (dx * dx + dy * dy)).clamp(min=-20))
        centred = self.norm(features.flatten(0, 1)).view_as(features)
        return ((weights / (weights.sum(2, keepdim=True) + 0.1)) @ centred).flatten(1)


class _Sur3dNet(Backbone):
    def __init__(self, settings: "Sur3dNet", channels: int) -> None:
        super().__init__()
        self.settings, widths = settings, settings.widths
        inputs = (channels, *(6 + width for width in widths[:-1]))
        self.stages = nn.ModuleList(
            _Stage((before, *[width] * 3)) for before, width in zip(inputs, widths, strict=True)
        )
        if settings.places:
            pairs = list(zip(settings.places, widths, strict=True))
            self.places = nn.ModuleList(_Places(*pair) for pair in pairs)
            self.context_width = sum(count * width for count, width in pairs)
        else:
            self.whole = _Stage((widths[-1], *[settings.hidden] * 3))
            self.context_width = settings.hidden
        self.dimension = settings.dimension
        self.hidden = Pointwise(self.context_width, settings.hidden)
        self.project = Pointwise(settings.hidden, self.dimension - bool(settings.anchor))
        self.dropout = nn.Dropout(settings.dropout)

    def augment(self, inputs: list[Tensor], people: torch.Size, progress: float) -> list[Tensor]:
        """If asked, mirror half of the batches: x of each offset, place and normal."""
        if not self.settings.mirror or torch.rand(()) < 0.5:
            return inputs
        signs = inputs[0].new_ones(inputs[0].shape[-1])
        signs[0] = signs[3] = -1
        return [inputs[0] * signs, inputs[1] * signs[:6], *inputs[2:]]

    def forward(self, patches: Tensor, centres: Tensor, *balls: Tensor) -> Features:
        features = [self.stages[0](patches)]
        for stage, rows in zip(list(self.stages)[1:], balls, strict=True):
            points = torch.cat([centres[:, : features[-1].shape[1]], features[-1].float()], 2)
            features.append(stage.gather(points, rows))  # type: ignore[operator]
        if self.settings.places:
            pairs = zip(self.places, features, strict=True)
            pooled = torch.cat([pool(centres[:, : x.shape[1]], x) for pool, x in pairs], 1)
        else:
            pooled = self.whole(features[-1][:, None])[:, 0]
        vector = self.project(self.dropout(self.hidden(pooled).relu())).float()
        if not self.settings.anchor:
            return Features(self.dropout(vector.relu()), pooled)
        anchor = self.settings.anchor * math.sqrt(self.dimension)
        return Features(functional.pad(vector, (0, 1), value=anchor), pooled)


@dataclass(frozen=True)
class Sur3dNet:
    """The network of Figure 2. The defaults are the paper's; it has none of the last three.

    Attributes:
        widths: m of each stage in Table I.
        hidden: The width of the layers after the stages.
        dimension: The embedding's length.
        dropout: The share dropped after each of the two dense layers.
        places: For each stage, at how many fixed places its features are averaged, instead of a
            global max after the last. It learns far sooner, but only from aligned faces.
        anchor: If not zero, the embedding has no ReLU and ends in a constant, as `SurfaceNet`'s.
        mirror: Also train on mirror images. They are other people, so this suits no classifier.
    """

    widths: tuple[int, ...] = (32, 64, 128, 256)
    hidden: int = 512
    dimension: int = 256
    dropout: float = 0.5
    places: tuple[int, ...] = ()
    anchor: float = 0.0
    mirror: bool = False

    def build(self, shapes: dict[str, tuple[int, ...]]) -> Backbone:
        """The backbone for the inputs of a point hierarchy."""
        stages = len(self.widths)
        if "patches" not in shapes or len(shapes) != stages + 1:
            raise NasionError(f"This backbone needs a point-hierarchy encoding of {stages} stages.")
        if len(self.places) not in (0, stages):
            raise NasionError("backbone.places needs one number for each stage, or none.")
        return _Sur3dNet(self, shapes["patches"][-1])
