"""Muon: momentum whose update to each weight matrix is orthogonalised.

It follows `torch.optim.Muon`, which takes no convolutions and always computes in bfloat16. On a
CPU that lacks bfloat16, that takes a fifth of a training step, so here the caller chooses.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
# Rounds from each fresh Gram matrix. Its rounding errors grow twelvefold in a round.
_ROUNDS = {torch.float32: (5,), torch.bfloat16: (2, 2, 1)}
_SMALL = 64  # Up to this many rows, starting a product in bfloat16 costs more than it saves.
_QUINTIC = (3.4445, -4.775, 2.0315)


def is_matrix(weight: Tensor) -> bool:
    """Whether the weight has several outputs and several inputs, as Muon needs."""
    return weight.ndim > 1 and 1 < len(weight) < weight.numel()


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton–Schulz rounds.

    Each round multiplies by a polynomial of the Gram matrix, so several can be done on that,
    which for a convolution is a ninth of the size.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    for stage, rounds in enumerate(_ROUNDS[matrix.dtype]):
        gram, factors = matrix @ matrix.T, list[Tensor]()
        scale = 1.0 if stage else gram.diagonal().sum().clamp(min=1e-14).rsqrt()
        gram *= scale * scale
        for _ in range(rounds):
            if factors:
                gram = factors[0] @ gram @ factors[0]
            factors.insert(0, torch.addmm(gram, gram, gram, beta=b, alpha=c))
            factors[0].diagonal().add_(a)
        matrix = torch.linalg.multi_dot([factors[0] * scale, *factors[1:], matrix])
    return matrix


class Muon(torch.optim.Optimizer):
    """With Nesterov momentum, decoupled weight decay, and updates as large as AdamW's."""

    def __init__(self, weights: Iterable[Tensor], weight_decay: float, dtype: torch.dtype) -> None:
        super().__init__(weights, {"lr": 0.0, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Move the weights that have a gradient, which is overwritten."""
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is None:
                continue
            state = self.state[weight]
            if not state:
                state["momentum"] = torch.zeros_like(weight)
            momentum = state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            # Convolutions are stored channels last, so in that order nothing is copied.
            ahead = weight.grad.lerp_(momentum, _MOMENTUM).movedim(1, -1)
            matrix = ahead.flatten(1)
            small = min(matrix.shape) <= _SMALL
            update = orthogonalised(matrix if small else matrix.to(self._dtype))
            size = 0.2 * max(update.shape) ** 0.5
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.movedim(1, -1).sub_(update.view_as(ahead), alpha=group["lr"] * size)
