"""A network is a backbone and a head. Both are chosen by `kind` in a recipe."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor, nn

OUTPUTS = ("embedding", "log_error", "variances", "impostor_variance")


class Uncertainty(NamedTuple):
    """How far a batch of unit embeddings can be trusted, as variances of each of their numbers.

    Attributes:
        log_variances: (B, K) of the error in each of K parts of the embedding.
        log_impostor_variance: (B,) among hard impostors who are seen as this face is. A scan that
            has lost its detail has a small one.
        parts: (D,) the part to which each number belongs.
        size_axis: (D,) the direction in which a wrong focal length moves an embedding.
    """

    log_variances: Tensor
    log_impostor_variance: Tensor
    parts: Tensor
    size_axis: Tensor


class Features(NamedTuple):
    """What a backbone gives: the (B, D) feature, and (B, C) context from just before it."""

    vector: Tensor
    context: Tensor
    uncertainty: Uncertainty | None = None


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
    Where the backbone gives variances they replace it, since they tell a damaged scan better.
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

    def forward(self, *inputs: Tensor) -> tuple[Any, ...]:
        """In single precision, the first two of `OUTPUTS`, or all four if the backbone gives an
        `Uncertainty`. In training, the first two, the head's penalty and the `Uncertainty`."""
        vector, context, uncertainty = self.backbone(*inputs)
        with torch.autocast(vector.device.type, enabled=False):
            vector, penalty = self.head(Features(vector.float(), context.float()))
            log_error = self.error(context.float().detach())[:, 0]
        if not uncertainty:
            return (vector, log_error, penalty, None) if self.training else (vector, log_error)
        noise, impostors, parts, _ = uncertainty
        if self.training:
            return vector, log_error + (noise.mean(1) - impostors).detach(), penalty, uncertainty
        variances = noise.exp().index_select(1, parts)
        return vector, (variances.mean(1) / 2).log() - impostors, variances, impostors.exp()
