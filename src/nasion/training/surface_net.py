"""The default backbone: a small residual network on the registered surface."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from nasion.errors import NasionError
from nasion.training.networks import Backbone, Features

# Cells across the map, and the deviation in the encoding's unit, of each layer of false relief.
_BLOTCHES = ((5, 0.1), (10, 0.08), (20, 0.05))


class _Residual(nn.Module):
    """x + a gated update. Identity is nearly linear in the surface, so the path of x stays so."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(width, width, 3, padding=1)
        self.gate = nn.Conv2d(width, width, 1)
        self.update = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.update(torch.relu_(self.mix(x)) * self.gate(x))


class _SurfaceNet(Backbone):
    centre: Tensor
    size: Tensor
    folding: Tensor

    def __init__(self, settings: "SurfaceNet", channels: int, size: int) -> None:
        super().__init__()
        (fine, coarse), kept, hidden = settings.widths, settings.kept, settings.hidden
        rows, columns = size // 8, size // 16
        right, left = torch.arange(channels * size * size).view(channels, size, size).chunk(2, 2)
        folding = functional.pixel_unshuffle(torch.cat([right, left.flip(2)]), 4).permute(1, 2, 0)
        self.register_buffer("folding", folding.flatten(), persistent=False)
        self.stem = nn.Conv2d(32 * channels, fine, 3, padding=1)
        # The faces are registered, so each place may be treated in its own way.
        self.place = nn.Parameter(torch.zeros(1, fine, 2 * rows, 2 * columns))
        self.body = nn.Sequential(
            *(_Residual(fine) for _ in range(settings.blocks[0])),
            nn.Conv2d(fine, coarse, 3, stride=2, padding=1),
            *(_Residual(coarse) for _ in range(settings.blocks[1])),
        )
        self.narrow = nn.Sequential(nn.Conv2d(coarse, kept, 1), nn.Flatten())
        self.gather = nn.Linear(kept * rows * columns, hidden)
        self.refine = nn.Sequential(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, hidden))
        self.scatter = nn.Sequential(
            nn.Linear(hidden, kept * rows * columns),
            nn.Unflatten(1, (kept, rows, columns)),
            nn.Conv2d(kept, coarse, 1),
        )
        self.describe_patches = nn.Sequential(
            *(_Residual(coarse) for _ in range(settings.blocks[2])),
            nn.Conv2d(coarse, settings.per_patch, 1, bias=False),
            nn.Flatten(),
        )
        self.describe_whole = nn.Linear(hidden, settings.whole, bias=False)
        self.dimension = settings.per_patch * rows * columns + settings.whole + 1
        self.anchor = settings.anchor
        self.register_buffer("centre", torch.zeros(self.dimension - 1))
        self.register_buffer("size", torch.ones(()))
        self.context_width = hidden + kept * rows * columns + 2 * rows * rows

    def augment(self, inputs: list[Tensor], person: Tensor) -> list[Tensor]:
        """Mirror the batch, which makes other people; add blotches; crop some scans close."""
        surface = inputs[0].flip(3) if torch.rand(()) < 0.5 else inputs[0]
        count, _, size, _ = surface.shape

        def uniform(low: float, high: float, count: int = count) -> Tensor:
            return surface.new_empty(count, 1, 1, 1).uniform_(low, high)

        blotches = surface.new_zeros(count, 1, 1, 1)
        for cells, deviation in _BLOTCHES:
            blotches = functional.interpolate(blotches, cells, mode="bilinear")
            blotches += deviation * torch.randn_like(blotches)
        # Bilinear too, but as two products, which a CPU does five times faster.
        identity = torch.eye(blotches.shape[3], device=surface.device)[None]
        widen = functional.interpolate(identity, size, mode="linear")[0]
        blotches = widen.T @ (blotches * uniform(0, 2)) @ widen
        surface[:, :1].addcmul_(blotches, (10 * surface[:, 1:2]).clamp_(max=1))

        cropped = torch.randperm(count, device=surface.device)[: count // 16]
        axis, few = torch.linspace(-1, 1, size, device=surface.device), len(cropped)
        x = axis * uniform(0.75, 1.3, few)
        y = (axis[:, None] + uniform(-0.2, 0.2, few)) * uniform(0.75, 1.3, few)
        surface[cropped] *= x * x + y * y < 1
        return [surface]

    def forward(self, surface: Tensor) -> Features:
        folded = surface.flatten(1).index_select(1, self.folding)
        x = self.stem(folded.unflatten(1, (*self.place.shape[2:], -1)).permute(0, 3, 1, 2))
        patches = self.body(x + self.place.to(x.dtype))
        narrow = self.narrow(patches)
        whole = self.gather(narrow)
        whole = whole + self.refine(whole)
        parts = self.describe_patches(patches + self.scatter(whole)), self.describe_whole(whole)
        vector = torch.cat(parts, 1).float()
        centre, size = self.centre, self.size
        if self.training:  # Uncentred, a growing offset would swamp the anchor and the precision.
            centre = vector.mean(0)
            size = (vector - centre).square().sum(1).mean().sqrt()
            self.centre.lerp_(centre.detach(), 0.03)
            self.size.lerp_(size.detach(), 0.03)
        anchor = torch.full_like(vector[:, :1], self.anchor)
        vector = torch.cat([(vector - centre) / size, anchor], 1)
        condition = functional.avg_pool2d(surface[:, 1:].detach(), 8).flatten(1)
        return Features(vector, torch.cat([whole, narrow, condition], 1))


@dataclass(frozen=True)
class SurfaceNet:
    """Residual blocks on patches of 4 x 4 and then 8 x 8 cells, each of which is described apart.

    The face is first folded along its midline, so that each place sees its mirror image, which
    stands in for it when it is hidden. A dense layer tells every patch about the whole. An
    embedding from that layer alone keeps only what sets generated people apart, and leaves the
    few-data statistics too little to work with.

    Attributes:
        widths: Channels at the two scales.
        blocks: Residual blocks on the fine patches, on the coarse ones, and after the dense layer.
        kept: Channels of each coarse patch that reach the dense layer.
        hidden: That layer's width.
        per_patch: How many of the embedding's numbers describe each coarse patch.
        whole: How many come from the dense layer.
        anchor: The embedding's last number, a constant, as a multiple of the RMS length of the
            rest. With it the cosine falls with the plain distance between faces, however far
            their population lies from the average face.
    """

    widths: tuple[int, ...] = (64, 128)
    blocks: tuple[int, ...] = (1, 1, 1)
    kept: int = 24
    hidden: int = 192
    per_patch: int = 7
    whole: int = 31
    anchor: float = 4.0

    def __post_init__(self) -> None:
        if (len(self.widths), len(self.blocks)) != (2, 3):
            raise NasionError("A surface-net needs two widths, and three counts of blocks.")

    def build(self, shapes: dict[str, tuple[int, ...]]) -> Backbone:
        """The backbone for a `surface` input."""
        channels, size, _ = shapes["surface"]
        if size % 16:
            raise NasionError(
                f"A surface-net needs encoding.size to be a multiple of 16, not {size}."
            )
        return _SurfaceNet(self, channels, size)
