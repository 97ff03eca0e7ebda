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
    centre: Tensor
    size: Tensor

    def __init__(self, settings: "SurfaceNet", channels: int, size: int) -> None:
        super().__init__()
        fine, coarse = settings.widths
        self.stem = nn.Sequential(nn.PixelUnshuffle(4), _convolution(32 * channels, fine))
        # The faces are registered, so each place may be treated in its own way.
        self.place = nn.Parameter(torch.zeros(1, fine, size // 4, size // 8))
        self.body = nn.Sequential(
            *(_Residual(fine) for _ in range(settings.blocks[0])),
            _convolution(fine, coarse, stride=2),
            *(_Residual(coarse) for _ in range(settings.blocks[1])),
            nn.Conv2d(coarse, settings.kept, 1),
            nn.Flatten(),
        )
        self.dimension, hidden = settings.dimension, 3 * settings.dimension
        self.gather = nn.Sequential(
            nn.Linear(settings.kept * size * size // 128, hidden, bias=False),
            nn.BatchNorm1d(hidden),
        )
        self.refine = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, hidden))
        self.project = nn.Linear(hidden, self.dimension - 1, bias=False)
        self.anchor = settings.anchor
        self.register_buffer("centre", torch.zeros(self.dimension - 1))
        self.register_buffer("size", torch.ones(()))
        self.context_width = hidden + 2 * (size // 8) ** 2

    def augment(self, inputs: list[Tensor], person: Tensor) -> list[Tensor]:
        """Mirror the batch, which makes other people; add blotches; crop some scans close."""
        surface = inputs[0].flip(3) if torch.rand(()) < 0.5 else inputs[0].clone()
        count, _, size, _ = surface.shape

        def uniform(low: float, high: float) -> Tensor:
            return surface.new_empty(count, 1, 1, 1).uniform_(low, high)

        blotches = torch.randn_like(surface[:, :1, ::3, ::3]) * uniform(-0.1, 0.15).relu()
        blotches = nn.functional.interpolate(blotches, size, mode="bilinear")
        surface[:, :1] += blotches * (10 * surface[:, 1:2]).clamp(max=1)
        axis = torch.linspace(-1, 1, size, device=surface.device)
        x, y = axis * uniform(0.75, 1.3), (axis[:, None] + uniform(-0.2, 0.2)) * uniform(0.75, 1.3)
        return [surface.masked_fill_((x * x + y * y > 1) & (uniform(0, 1) < 0.08), 0)]

    def forward(self, surface: Tensor) -> Features:
        right, left = surface.chunk(2, 3)
        x = self.stem(
            torch.cat([right, left.flip(3)], 1).contiguous(memory_format=torch.channels_last)
        )
        gathered = self.gather(self.body(x + self.place.to(x.dtype)))
        vector = self.project(gathered + self.refine(gathered)).float()
        centre, size = self.centre, self.size
        if self.training:  # Uncentred, a growing offset would swamp the anchor and the precision.
            centre = vector.mean(0)
            size = (vector - centre).square().sum(1).mean().sqrt()
            self.centre.lerp_(centre.detach(), 0.03)
            self.size.lerp_(size.detach(), 0.03)
        anchor = torch.full_like(vector[:, :1], self.anchor)
        vector = torch.cat([(vector - centre) / size, anchor], 1)
        condition = nn.functional.avg_pool2d(surface[:, 1:], 8).flatten(1)
        return Features(vector, torch.cat([gathered, condition], 1))


@dataclass(frozen=True)
class SurfaceNet:
    """Residual blocks on patches of 4 x 4 and then 8 x 8 cells, and a dense layer over them all.

    The face is first folded along its midline, so that each place sees its mirror image, which
    stands in for it when it is hidden.

    Attributes:
        widths: Channels at the two scales.
        blocks: Residual blocks at each.
        kept: Channels of each coarse patch that reach the dense layer.
        dimension: The embedding's length.
        anchor: The embedding's last number, a constant, as a multiple of the RMS length of the
            rest. With it the cosine falls with the plain distance between faces. Without it,
            people who share an offset from the average face all look alike, and a threshold set
            on one population fails on another.
    """

    widths: tuple[int, ...] = (96, 128)
    blocks: tuple[int, ...] = (1, 2)
    kept: int = 48
    dimension: int = 128
    anchor: float = 4.0

    def build(self, shapes: dict[str, tuple[int, ...]]) -> Backbone:
        """The backbone for a `surface` input."""
        channels, size, _ = shapes["surface"]
        return _SurfaceNet(self, channels, size)
