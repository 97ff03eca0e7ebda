"""A network is a backbone and a head. Both are chosen by `kind` in a recipe."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn


class Features(NamedTuple):
    """What a backbone gives: the (B, D) feature, and (B, C) context from just before it."""

    vector: Tensor
    context: Tensor


class Embedding(NamedTuple):
    """What a head gives: the (B, D) embedding, and a scalar to add to the loss."""

    vector: Tensor
    penalty: Tensor


class Backbone(nn.Module):
    """Takes an encoding's arrays in their order, and returns `Features`."""

    dimension: int
    context_width: int

    def augment(self, inputs: list[Tensor], people: torch.Size, progress: float) -> list[Tensor]:
        """Vary a training batch in ways that are cheaper than generating another; in place too.

        Args:
            inputs: The encoding's arrays.
            people: The batch's (groups, people in each, scans of each).
            progress: The share of the run that is done.
        """
        return inputs


class BackboneSettings(Protocol):
    """A frozen dataclass that describes a backbone."""

    def build(self, shapes: dict[str, tuple[int, ...]]) -> Backbone:
        """The backbone for inputs of these shapes, the batch aside."""


class HeadSettings(Protocol):
    """A frozen dataclass that describes a head."""

    def build(self, dimension: int, context_width: int) -> nn.Module:
        """A module from `Features` to an `Embedding` of the same dimension."""


class _PointHead(nn.Module):
    def forward(self, features: Features) -> Embedding:
        return Embedding(features.vector, features.vector.new_zeros(()))


@dataclass(frozen=True)
class Point:
    """The feature itself is the embedding."""

    def build(self, dimension: int, context_width: int) -> nn.Module:
        """A head with no weights."""
        return _PointHead()


class Network(nn.Module):
    """Backbone and head, and beside them an estimate of the embedding's own error.

    That estimate, `log_error`, is the log of the squared distance to the person's true embedding
    over the usual squared distance between hard impostors. It never changes the embedding.
    """

    def __init__(self, backbone: Backbone, head: nn.Module) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head
        self.error = nn.Sequential(
            nn.Linear(backbone.context_width, 32),
            nn.BatchNorm1d(32),
            nn.ReLU(),
            nn.Linear(32, 1),
        )

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """The embedding and `log_error` in single precision; in training, the penalty too."""
        features = Features(*(part.float() for part in self.backbone(*inputs)))
        with torch.autocast(features.vector.device.type, enabled=False):
            vector, penalty = self.head(features)
            log_error = self.error(features.context.detach())[:, 0]
        return (vector, log_error, penalty) if self.training else (vector, log_error)
