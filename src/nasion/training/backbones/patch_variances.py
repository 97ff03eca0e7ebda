"""A small network beside `SurfaceNet` that says how well each patch of the face was seen."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nasion.training.networks import Uncertainty

# Where the outputs start: an embedding's numbers differ by about 0.015 between impostors.
_FIRST_LOG_VARIANCE, _FIRST_LOG_IMPOSTOR_VARIANCE = -10.5, -9.0


class PatchVariances(nn.Module):
    """From the input maps and the patches' features to an `Uncertainty`.

    Args:
        inputs: Channels of the input maps, which have four places for each patch.
        features: Channels of the patches.
        width: Its own channels.
        parts: `Uncertainty.parts`; the last part describes the whole face.
    """

    parts: Tensor

    def __init__(self, inputs: int, features: int, width: int, parts: Tensor) -> None:
        super().__init__()
        self.register_buffer("parts", parts, persistent=False)
        self.fine = nn.Conv2d(inputs, width // 2, 1)
        self.coarse = nn.Conv2d(2 * width, width, 1)
        self.features = nn.Conv2d(features, width, 1)
        self.mix = nn.Conv2d(width, width, 3, padding=1)
        self.place = nn.Parameter(torch.zeros(1, int(parts.max()), width))
        self.whole = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU())
        self.of_patch = nn.Sequential(nn.ReLU(), nn.Linear(width, 1))
        self.of_whole = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 3))
        self.size_axis = nn.Parameter(torch.ones(len(parts)))

    def forward(self, maps: Tensor, patches: Tensor) -> Uncertainty:
        fine = functional.pixel_unshuffle(self.fine(maps).abs(), 2)  # Noise shows as amplitude.
        x = (self.coarse(fine) + self.features(patches)).relu()
        cells = self.mix(x).flatten(2).mT + self.place
        whole = self.whole(torch.cat([x.mean((2, 3)), cells.relu().mean(1)], 1))
        level, own, impostors = self.of_whole(whole).float().split(1, 1)
        of_patches = self.of_patch(cells + whole[:, None])[..., 0].float()
        return Uncertainty(
            torch.cat([of_patches, own], 1) + level + _FIRST_LOG_VARIANCE,
            impostors[:, 0] + _FIRST_LOG_IMPOSTOR_VARIANCE,
            self.parts,
            self.size_axis,
        )
