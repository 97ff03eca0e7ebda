"""Heads that take a face's feature to be a distribution: Gaussian, or reshaped by a flow.

Equations are those of the flexibly distributional representation for low-quality 3D faces.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from nasion.errors import NasionError
from nasion.training.heads.flow import ContinuousFlow
from nasion.training.networks import Embedding, Features

_FIRST_LOG_VARIANCE = -3.0


class Posterior(NamedTuple):
    """Each face's N(μ, σ²) over latents z, as two (B, D) tensors."""

    mean: Tensor
    log_variance: Tensor

    def sample(self) -> Tensor:
        """z = μ + εσ, equation 4."""
        return self.mean + torch.randn_like(self.mean) * (self.log_variance / 2).exp()

    def divergence(self) -> Tensor:
        """(B,) KL(N(μ, σ²) ‖ N(0, I))."""
        return (self.mean.square() + self.log_variance.expm1() - self.log_variance).sum(1) / 2


class GaussianHead(nn.Module):
    """Training samples the posterior; recognition takes its mean.

    A latent z stands for the embedding `centre + scale × z`.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, settings: "Gaussian", dimension: int, context_width: int) -> None:
        super().__init__()
        self.settings = settings
        last = nn.Linear(32, dimension)
        nn.init.zeros_(last.weight)
        nn.init.constant_(last.bias, _FIRST_LOG_VARIANCE)
        self.log_variance = nn.Sequential(*_summary(context_width, 32), nn.ReLU(), last)
        self.register_buffer("centre", torch.zeros(dimension))
        self.register_buffer("scale", torch.ones(()))

    def posterior(self, features: Features) -> Posterior:
        """p(z | x), in evaluation mode."""
        mean = (features.vector - self.centre) / self.scale
        return Posterior(mean, self.log_variance(features.context))

    def transport(self, z: Tensor, context: Tensor) -> Tensor:
        """Where latents go after they are drawn."""
        return z

    def sample(self, posterior: Posterior, context: Tensor) -> tuple[Tensor, Tensor]:
        """A latent for each face, and the (B,) KL divergence of its posterior from N(0, I)."""
        return posterior.sample(), posterior.divergence()

    def forward(self, features: Features) -> Embedding:
        vector, context, _ = features
        centre, scale = self._frame(vector)
        mean = (vector - centre) / scale
        if not self.training:
            return Embedding(centre + scale * self.transport(mean, context), vector.new_zeros(()))
        z, divergence = self.sample(Posterior(mean, self.log_variance(context)), context)
        return Embedding(centre + scale * z, self.settings.kl_weight * divergence.mean())

    def _frame(self, vector: Tensor) -> tuple[Tensor, Tensor]:
        """The batch's centre and scale in training, and otherwise their running means."""
        if not (self.training and self.settings.standardise):
            return self.centre, self.scale
        centre = vector.mean(0)
        scale = ((vector - centre).square().mean() + 1e-12).sqrt()
        self.centre.lerp_(centre.detach(), 0.1)
        self.scale.lerp_(scale.detach(), 0.1)
        return centre, scale


class FlowHead(GaussianHead):
    """The Gaussian posterior, carried by a flow that depends on the face.

    Recognition takes g(μ), as the paper does. That is the most likely sample only where the
    determinant of g's Jacobian is constant.
    """

    def __init__(self, settings: "Flow", dimension: int, context_width: int) -> None:
        super().__init__(settings, dimension, context_width)
        self.condition = nn.Sequential(*_summary(context_width, settings.condition))
        self.flow = ContinuousFlow(dimension, settings.condition, settings.hidden, settings.steps)

    def transport(self, z: Tensor, context: Tensor) -> Tensor:
        """g(z, c(x)), equations 5 and 6."""
        return self.flow(z, self.condition(context))

    def sample(self, posterior: Posterior, context: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 11, as the Gaussian's closed form plus a sample of what the flow changes."""
        z, divergence = super().sample(posterior, context)
        moved, log_determinant = self.flow.with_log_determinant(z, self.condition(context))
        return moved, divergence + (moved.square() - z.square()).sum(1) / 2 - log_determinant


def _summary(context_width: int, width: int) -> tuple[nn.Module, nn.Module]:
    """A dense layer whose outputs stay near 1 in size, however wide the context is."""
    return nn.Linear(context_width, width, bias=False), nn.BatchNorm1d(width)


@dataclass(frozen=True)
class Gaussian:
    """The feature is the mean of a Gaussian whose variance comes from the backbone's context.

    Attributes:
        kl_weight: λ of equations 10 and 12.
        standardise: Measure latents from the features' mean, in units of their RMS spread. The
            prior N(0, I) then suits a backbone of any scale, and leaves a constant part of the
            feature alone. Without it, μ is the feature itself, as in the paper.
    """

    kl_weight: float = 5e-3
    standardise: bool = True

    def __post_init__(self) -> None:
        if self.kl_weight < 0:
            raise NasionError("head.kl_weight must not be negative.")

    def build(self, dimension: int, context_width: int) -> nn.Module:
        """A head whose embedding, outside training, is the feature."""
        return GaussianHead(self, dimension, context_width)


@dataclass(frozen=True)
class Flow(Gaussian):
    """`Gaussian`, and then a continuous normalising flow.

    Attributes:
        condition: The length of the vector c, which a dense layer takes from the context.
        hidden: The width of the dynamics' two hidden layers.
        steps: Runge–Kutta steps from t = 0 to 1.
    """

    condition: int = 10
    hidden: int = 128
    steps: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.condition, self.hidden, self.steps) < 1:
            raise NasionError("head.condition, head.hidden and head.steps must be at least 1.")

    def build(self, dimension: int, context_width: int) -> nn.Module:
        """A head that starts as `Gaussian` does, its flow being the identity."""
        return FlowHead(self, dimension, context_width)
