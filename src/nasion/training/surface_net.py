"""The default backbone: a small residual network on the registered surface."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nasion.training.networks import Backbone, Features


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _Residual(nn.Module):
    """x + a gated update. Identity is nearly linear in the surface, so the path of x stays so."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = _convolution(width, width)
        self.update = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.update(torch.relu(self.mix(x)))


class _SurfaceNet(Backbone):
    def __init__(self, settings: "SurfaceNet", channels: int, size: int) -> None:
        super().__init__()
        fine, coarse = settings.widths
        self.stem = nn.Sequential(nn.PixelUnshuffle(4), _convolution(16 * channels, fine))
        # The faces are registered, so each place may be treated in its own way.
        self.place = nn.Parameter(torch.zeros(1, fine, size // 4, size // 4))
        self.body = nn.Sequential(
            *(_Residual(fine) for _ in range(settings.blocks[0])),
            _convolution(fine, coarse, stride=2),
            *(_Residual(coarse) for _ in range(settings.blocks[1])),
            nn.Conv2d(coarse, settings.kept, 1),
            nn.Flatten(),
        )
        self.dimension, hidden = settings.dimension, 3 * settings.dimension
        self.gather = nn.Sequential(
            nn.Linear(settings.kept * (size // 8) ** 2, hidden, bias=False), nn.BatchNorm1d(hidden)
        )
        self.refine = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, hidden))
        self.project = nn.Linear(hidden, self.dimension, bias=False)
        self.context_width = hidden + 2 * (size // 8) ** 2

    def forward(self, surface: Tensor) -> Features:
        x = self.stem(surface.contiguous(memory_format=torch.channels_last))
        gathered = self.gather(self.body(x + self.place.to(x.dtype)))
        vector = self.project(gathered + self.refine(gathered))
        condition = nn.functional.avg_pool2d(surface[:, 1:], 8).flatten(1)
        return Features(vector, torch.cat([gathered, condition], 1))


@dataclass(frozen=True)
class SurfaceNet:
    """Residual blocks on patches of 4 x 4 and then 8 x 8 cells, and a dense layer over them all.

    Attributes:
        widths: Channels at the two scales.
        blocks: Residual blocks at each.
        kept: Channels of each coarse patch that reach the dense layer.
        dimension: The embedding's length.
    """

    widths: tuple[int, ...] = (64, 96)
    blocks: tuple[int, ...] = (1, 2)
    kept: int = 32
    dimension: int = 128

    def build(self, shapes: dict[str, tuple[int, ...]]) -> Backbone:
        """The backbone for a `surface` input."""
        channels, size, _ = shapes["surface"]
        return _SurfaceNet(self, channels, size)
