"""A backbone from outside Nasion: strided convolutions on the registered surface."""

from dataclasses import dataclass

from torch import nn

from nasion.training.networks import Backbone, Features


@dataclass(frozen=True)
class SmallNet:
    """The settings. A recipe's [backbone] table may change each of them."""

    widths: tuple[int, ...] = (16, 32, 64)
    dimension: int = 128

    def build(self, shapes):
        return _Layers(self, *shapes["surface"][:2])


class _Layers(Backbone):
    def __init__(self, settings, channels, size):
        super().__init__()
        self.maps = nn.Sequential()
        for width in settings.widths:
            self.maps.extend(
                [nn.Conv2d(channels, width, 4, 2, 1), nn.BatchNorm2d(width), nn.ReLU()]
            )
            channels, size = width, size // 2
        self.dimension, self.context_width = settings.dimension, channels * size**2
        self.project = nn.Linear(self.context_width, self.dimension)

    def forward(self, surface):
        context = self.maps(surface).flatten(1)
        return Features(self.project(context), context)
