"""Losses on a batch of embeddings, chosen by `kind` in a recipe."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional


class LossSettings(Protocol):
    """A frozen dataclass that describes a loss."""

    def build(self, dimension: int, people: int) -> nn.Module:
        """A module from (embeddings, each one's person in 0..people − 1, step) to a scalar."""


def squared_distances(vectors: Tensor) -> Tensor:
    """(B, B) squared distances between the directions of (B, D) vectors."""
    unit = functional.normalize(vectors)
    return (2 - 2 * unit @ unit.T).clamp(min=0)


class _ContrastiveLoss(nn.Module):
    def __init__(self, settings: "Contrastive") -> None:
        super().__init__()
        self.settings = settings

    def forward(self, vectors: Tensor, person: Tensor, step: int) -> Tensor:
        squares = squared_distances(vectors)
        floor = self.settings.floor * squares.mean().detach()
        logits = -self.settings.sharpness * torch.log(squares + floor)
        same = person[:, None] == person
        rivals = logits.masked_fill(same, -torch.inf).logsumexp(1)
        anyone = rivals.logsumexp(0) - math.log(len(rivals))
        bars = torch.stack([rivals, anyone.expand_as(rivals)]) + self.settings.margin
        a, b = same.clone().fill_diagonal_(False).nonzero(as_tuple=True)
        return functional.softplus(bars[:, a] - logits[a, b]).mean()


@dataclass(frozen=True)
class Contrastive:
    """Each pair of one person's scans must be nearer than pairs of different people's.

    Half of the loss sets a pair against its own scan's rivals, as identification does. The other
    half sets it against the whole batch's, so that one threshold serves everybody. Logits are
    −sharpness × log(d² + floor × mean d²): a hopeless pair, far apart, pulls only weakly.
    """

    sharpness: float = 7.0
    floor: float = 0.01
    margin: float = 1.0

    def build(self, dimension: int, people: int) -> nn.Module:
        """A loss with no weights, so the number of people is free."""
        return _ContrastiveLoss(self)


def error_loss(log_error: Tensor, vectors: Tensor, person: Tensor) -> Tensor:
    """Teach `Network.error` that two scans of one person lie their two errors' sum apart.

    Errors and distances are squared. Scans with no such mate in the batch teach nothing.
    """
    squares = squared_distances(vectors.detach())
    same = person[:, None] == person
    # The nearer quarter of the strangers in a batch stands for a person's hard impostors.
    others = squares[::5][~same[::5]]
    strangers = (
        others.kthvalue(len(others) // 4 + 1).values if len(others) else squares.new_ones(())
    )
    a, b = same.triu(1).nonzero(as_tuple=True)
    target = torch.log(squares[a, b] / strangers.clamp(min=1e-9) + 1e-4)
    estimate = torch.logaddexp(log_error[a], log_error[b])
    return functional.smooth_l1_loss(estimate, target, reduction="sum") / max(len(a), 1)
