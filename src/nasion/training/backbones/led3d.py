"""The backbone of Mu et al.'s Led3D, on a normal map."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from nasion.errors import NasionError
from nasion.training.networks import Backbone, Features

_FUSION_STRIDES = (16, 8, 4, 2)


def _block(inputs: int, outputs: int) -> nn.Sequential:
    """A block but for its ReLU, which commutes with max-pooling and is cheaper after it."""
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class _Led3d(Backbone):
    def __init__(self, settings: "Led3d", channels: int, size: int) -> None:
        super().__init__()
        widths, cells = settings.widths, size // _FUSION_STRIDES[0]
        self.dimension, self.context_width = settings.dimension, settings.dimension * cells**2
        self.blocks = nn.ModuleList(map(_block, (channels, *widths), widths))
        self.last = _block(sum(widths), self.dimension)
        # A depthwise convolution as large as its input is one weighted sum for each channel.
        self.attention = nn.Parameter(torch.empty(cells**2, self.dimension).uniform_(-1, 1) / cells)
        self.bias = nn.Parameter(torch.full((self.dimension,), settings.anchor))

    def forward(self, normals: Tensor) -> Features:
        x, scales = normals.contiguous(memory_format=torch.channels_last), []
        for block, stride in zip(self.blocks, _FUSION_STRIDES, strict=True):
            x = block(x)
            reach = stride if stride > 2 else 1
            scales.append(max_pool2d(x, 2 * reach + 1, stride, reach))
            if stride > 2:
                x = max_pool2d(x, 3, 2, 1).relu()
        cells = self.last(torch.cat(scales, 1).relu()).relu().flatten(2).transpose(1, 2).float()
        return Features((cells * self.attention).sum(1) + self.bias, cells.flatten(1))


@dataclass(frozen=True)
class Led3d:
    """Four blocks, each max-pooled to the coarsest scale; a fifth on them all; spatial attention.

    The defaults are the paper's. The context is the fifth block's whole feature map.

    Attributes:
        widths: Channels of the first four blocks.
        dimension: Channels of the fifth, and the feature's length.
        anchor: The first value of the attention's bias. A large one does what
            `SurfaceNet.anchor` does, at no cost in weights.
    """

    widths: tuple[int, ...] = (32, 64, 128, 256)
    dimension: int = 960
    anchor: float = 0.0

    def __post_init__(self) -> None:
        counts = (*self.widths, self.dimension)
        if len(counts) != 5 or not all(type(count) is int and count > 0 for count in counts):
            raise NasionError("Led3D needs four widths and a dimension, all whole and above 0.")

    def build(self, shapes: dict[str, tuple[int, ...]]) -> Backbone:
        """The backbone for one square picture."""
        shape, *others = shapes.values()
        if others or len(shape) != 3 or shape[1] % _FUSION_STRIDES[0]:
            raise NasionError(
                "Led3D needs an encoding such as normal-map, whose size is a multiple of 16."
            )
        return _Led3d(self, *shape[:2])
