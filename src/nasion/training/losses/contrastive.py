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
        return self.settings.of_distances(squared_distances(vectors)[None], person[None])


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

    def of_distances(self, squares: Tensor, person: Tensor) -> Tensor:
        """The loss, from (G, N, N) squared distances within G sets of (G, N) scans."""
        logits = -self.sharpness * torch.log(squares + self.floor * squares.mean().detach())
        same = person[..., None] == person[:, None]
        rivals = logits.masked_fill(same, -torch.inf).logsumexp(2)
        anyone = rivals.logsumexp((0, 1)) - math.log(rivals.numel())
        bars = torch.stack([rivals, anyone.expand_as(rivals)]) + self.margin
        g, a, b = (same.triu(1) | same.tril(-1)).nonzero(as_tuple=True)
        return functional.softplus(bars[:, g, a] - logits[g, a, b]).mean()


def error_loss(log_error: Tensor, vectors: Tensor, person: Tensor) -> Tensor:
    """Teach `Network.error` that two scans of one person lie their two errors' sum apart.

    Errors and distances are squared. Scans with no such mate in the batch teach nothing.
    """
    squares = squared_distances(vectors.detach())
    same = person[:, None] == person
    # The nearer quarter of the strangers in a batch stands for a person's hard impostors.
    # Masks stand in for lists of pairs, whose lengths a step would have to wait for.
    others = squares[::5].masked_fill(same[::5], torch.inf).flatten().sort().values
    strangers = others.gather(0, (~same[::5]).sum()[None] // 4).nan_to_num(posinf=1.0)
    target = torch.log(squares / strangers.clamp(min=1e-9) + 1e-4)
    estimate, mates = torch.logaddexp(log_error[:, None], log_error), same.triu(1)
    losses = functional.smooth_l1_loss(estimate, target, reduction="none")
    return losses.where(mates, 0).sum() / mates.sum().clamp(min=1)
