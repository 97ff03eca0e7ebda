"""A-softmax (Liu et al., "SphereFace"), the loss of Sur3dNet-Face."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from nasion.errors import NasionError


def falling_cosine(cosine: Tensor, margin: int) -> Tensor:
    """ψ(θ) = (−1)^k cos mθ − 2k with k = ⌊mθ/π⌋: cos mθ, unfolded to fall all the way to π."""
    before, multiple = torch.ones_like(cosine), cosine
    for _ in range(margin - 1):  # Chebyshev's recurrence has a gradient at θ = 0; acos has none.
        before, multiple = multiple, 2 * cosine * multiple - before
    k = torch.floor(margin * cosine.detach().clamp(-1, 1).acos() / math.pi).clamp(max=margin - 1)
    return (1 - 2 * (k % 2)) * multiple - 2 * k


class _ASoftmaxLoss(nn.Module):
    def __init__(self, settings: "ASoftmax", dimension: int, people: int) -> None:
        super().__init__()
        self.settings = settings
        self.directions = nn.Parameter(functional.normalize(torch.randn(people, dimension)))

    def forward(self, vectors: Tensor, person: Tensor, step: int) -> Tensor:
        cosines = functional.normalize(vectors) @ functional.normalize(self.directions).T
        own, blend = cosines.gather(1, person[:, None]), self.settings.blend_at(step)
        own = (blend * own + falling_cosine(own, self.settings.margin)) / (1 + blend)
        logits = vectors.norm(dim=1, keepdim=True) * cosines.scatter(1, person[:, None], own)
        return functional.cross_entropy(logits, person)


@dataclass(frozen=True)
class ASoftmax:
    """Softmax over people, in which a scan's angle to its own person counts `margin` times.

    That logit is blended with the plain one, whose weight falls from `blend` to `least_blend`.
    """

    margin: int = 4
    blend: float = 1000.0
    blend_decay: float = 0.12
    least_blend: float = 5.0

    def __post_init__(self) -> None:
        if self.margin < 1 or min(self.blend, self.blend_decay, self.least_blend) < 0:
            raise NasionError("loss.margin must be at least 1, and the blends not negative.")

    def blend_at(self, step: int) -> float:
        """The weight of the plain logit at a step."""
        return max(self.blend / (1 + self.blend_decay * step), self.least_blend)

    def build(self, dimension: int, people: int) -> nn.Module:
        """The loss, with a direction to learn for each person."""
        return _ASoftmaxLoss(self, dimension, people)
