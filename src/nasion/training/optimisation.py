"""Optimisers and their schedules."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nasion.errors import NasionError
from nasion.training.muon import Muon, is_matrix


@dataclass(frozen=True)
class Optimisation:
    """How the weights move.

    Attributes:
        method: "adam", or "muon", which orthogonalises each weight matrix's update and gets
            further in few steps; it leaves biases and scales to Adam.
        rate: The learning rate.
        weight_decay: L2 under "adam", decoupled under "muon".
        decay_steps: Divide the rate by 10 after each so many steps. With 0, the rate warms up,
            holds, and falls linearly to zero over the last 70% of the run.
        norm_momentum: Batch norm's momentum, which halves whenever the rate is divided. With 0,
            each layer keeps its own.
        freeze_norms_at: The step from which batch norm uses its running statistics, or 0 for
            never. A batch of a few groups tells batch norm what the groups share, which a lone
            scan cannot, so a network must finish its training without that help.
        clip: The largest norm of a gradient, or 0 for no limit.
        mixed_precision: Run the backbone and Muon in bfloat16, on hardware that has it built in.
    """

    method: str = "muon"
    rate: float = 3e-3
    weight_decay: float = 0.05
    decay_steps: int = 0
    norm_momentum: float = 0.0
    freeze_norms_at: int = 0
    clip: float = 5.0
    mixed_precision: bool = True

    def __post_init__(self) -> None:
        if self.method not in ("adam", "muon"):
            raise NasionError(f"optimisation.method must be adam or muon, not {self.method!r}.")
        if not min(self.rate, self.weight_decay, self.decay_steps, self.clip) >= 0:
            raise NasionError("optimisation's rate, decays and clip must not be negative.")
        if not 0 <= self.norm_momentum <= 1:
            raise NasionError("optimisation.norm_momentum must lie from 0 to 1.")

    def rate_at(self, step: int, steps: int) -> float:
        """The learning rate of a step, counted from 0."""
        if self.decay_steps:
            return self.rate * 0.1 ** (step // self.decay_steps)
        return self.rate * min((step + 1) / 30, 1, (1 - step / steps) / 0.7)

    def norm_momentum_at(self, step: int) -> float:
        """Batch norm's momentum at a step, counted from 0."""
        return self.norm_momentum * 0.5 ** (step // self.decay_steps if self.decay_steps else 0)


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Treat the tiniest numbers as zero; decayed weights would slow a CPU many times over."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Optimiser:
    """The optimisers of one network."""

    def __init__(self, module: nn.Module, settings: Optimisation, mixed_precision: bool) -> None:
        self._settings = settings
        self._weights = list(module.parameters())
        muon = settings.method == "muon"
        matrices = [weight for weight in self._weights if muon and is_matrix(weight)]
        rest = [weight for weight in self._weights if not (muon and is_matrix(weight))]
        decay = 0.0 if muon else settings.weight_decay
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.Adam(rest, weight_decay=decay, fused=True)
        ]
        if matrices:
            dtype = torch.bfloat16 if mixed_precision else torch.float32
            self._parts.append(Muon(matrices, settings.weight_decay, dtype))

    def clip(self) -> Tensor:
        """Limit the gradients, and return the norm that they had."""
        return nn.utils.clip_grad_norm_(self._weights, self._settings.clip or torch.inf)

    def step(self, rate: float) -> None:
        """Apply and clear the gradients."""
        for part in self._parts:
            part.param_groups[0]["lr"] = rate
            part.step()
        for weight in self._weights:
            weight.grad = None

    def moments(self) -> dict[str, Tensor]:
        """The optimisers' state, for a checkpoint."""
        return {
            f"{number}.{weight}.{name}": tensor
            for number, part in enumerate(self._parts)
            for weight, state in part.state_dict()["state"].items()
            for name, tensor in state.items()
        }

    def restore(self, moments: dict[str, Tensor]) -> None:
        """Take up `moments` again."""
        for key, tensor in moments.items():
            number, index, name = key.split(".")
            part = self._parts[int(number)]
            weight = part.param_groups[0]["params"][int(index)]
            # The fused Adam needs each moment laid out in memory as its weight is.
            like = (
                torch.empty_like(weight).copy_(tensor) if tensor.ndim else tensor.to(weight.device)
            )
            part.state[weight][name] = like
