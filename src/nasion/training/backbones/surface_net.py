"""The default backbone: a small residual network on the registered surface."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from nasion.errors import NasionError
from nasion.training.backbones.patch_variances import PatchVariances
from nasion.training.backbones.surface_maps import Bands, varied
from nasion.training.networks import Backbone, Features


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

    def __init__(self, settings: "SurfaceNet", size: int) -> None:
        super().__init__()
        (fine, coarse), kept, hidden = settings.widths, settings.kept, settings.hidden
        rows, columns = size // 8, size // 16
        self.bands = Bands(size)
        self.stem = nn.Conv2d(Bands.channels, fine, 3, padding=1)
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
        self.anchor, self.blend, self.traits = settings.anchor, settings.blend, settings.traits
        self.register_buffer("centre", torch.zeros(self.dimension - 1))
        self.register_buffer("size", torch.ones(()))
        self.context_width = hidden + (kept + Bands.channels) * rows * columns
        self.variances = None
        if settings.variance_width:
            places = torch.arange(rows * columns)
            whole = torch.full((settings.whole + 1,), len(places))
            parts = torch.cat([places.repeat(settings.per_patch), whole])
            self.variances = PatchVariances(Bands.channels, coarse, settings.variance_width, parts)

    def augment(self, inputs: list[Tensor], people: torch.Size, progress: float) -> list[Tensor]:
        """Make new people of the batch's."""
        return [varied(inputs[0], people, progress, self.blend, self.traits)]

    def forward(self, surface: Tensor) -> Features:
        """Outside training, the mean of the vectors of the face and of its mirror image."""
        bands = self.bands(surface)
        both = bands if self.training else torch.cat([bands, bands[:, self.bands.mirror]])
        vector, context, patches = self._describe(both)
        if not self.training:
            vector = vector.unflatten(0, (2, -1)).mean(0)
            context, patches = (part.unflatten(0, (2, -1))[0] for part in (context, patches))
        return Features(vector, context, self.variances(bands, patches) if self.variances else None)

    def _describe(self, bands: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = self.stem(bands)
        patches = self.body(x + self.place.to(x.dtype))
        narrow = self.narrow(patches)
        whole = self.gather(narrow)
        whole = whole + self.refine(whole)
        patches = patches + self.scatter(whole)
        parts = self.describe_patches(patches), self.describe_whole(whole)
        vector = torch.cat(parts, 1).float()
        centre, size = self.centre, self.size
        if self.training:  # Uncentred, a growing offset would swamp the anchor and the precision.
            centre = vector.mean(0)
            size = (vector - centre).square().sum(1).mean().sqrt()
            self.centre.lerp_(centre.detach(), 0.03)
            self.size.lerp_(size.detach(), 0.03)
        anchor = torch.full_like(vector[:, :1], self.anchor)
        vector = torch.cat([(vector - centre) / size, anchor], 1)
        condition = functional.avg_pool2d(bands, 2).flatten(1)
        return vector, torch.cat([whole, narrow, condition], 1), patches


@dataclass(frozen=True)
class SurfaceNet:
    """Residual blocks on patches of 4 x 4 and then 8 x 8 cells, each of which is described apart.

    The face is first folded along its midline, so that each place sees its mirror image, which
    stands in for it when it is hidden. A dense layer tells every patch about the whole. An
    embedding from that layer alone keeps only what sets generated people apart, and leaves the
    scoring back end too little to work with.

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
        blend: The angle, in radians, by which early training turns each person toward another.
        traits: The strength of random relief that training adds to each person.
        variance_width: If not zero, the channels of `PatchVariances`. The model then decides by a
            likelihood ratio.
    """

    widths: tuple[int, ...] = (64, 128)
    blocks: tuple[int, ...] = (1, 1, 1)
    kept: int = 24
    hidden: int = 192
    per_patch: int = 7
    whole: int = 31
    anchor: float = 4.0
    blend: float = 0.7
    traits: float = 0.0
    variance_width: int = 0

    def __post_init__(self) -> None:
        if (len(self.widths), len(self.blocks)) != (2, 3):
            raise NasionError("A surface-net needs two widths, and three counts of blocks.")

    def build(self, shapes: dict[str, tuple[int, ...]]) -> Backbone:
        """The backbone for a `surface` input."""
        _, size, _ = shapes["surface"]
        if size % 16:
            raise NasionError(
                f"A surface-net needs encoding.size to be a multiple of 16, not {size}."
            )
        return _SurfaceNet(self, size)
