"""The conditional continuous normalising flow of equations 5 to 7."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus


class ContinuousFlow(nn.Module):
    """z(1) = z(0) + ∫ h(z, t, c) dt, by `steps` classical Runge–Kutta steps.

    The dynamics are three dense layers:

        a₁ = W₁z + Uc + ut + b₁,    a₂ = W₂ softplus(a₁) + b₂,    h = W₃ softplus(a₂) + b₃.

    The solver follows a₁ instead of z, since da₁/dt = W₁W₃ softplus(a₂) + W₁b₃ + u. Runge–Kutta
    steps commute with that change of variable, so the result is the same, but a stage costs two
    products of the hidden width and none of the latent's. W₁W₃ also gives the exact trace.

    A fixed number of steps cannot hang, exports to ONNX, and keeps each row's result independent
    of its batch. A new flow is the identity.
    """

    def __init__(self, dimension: int, condition_width: int, hidden: int, steps: int) -> None:
        super().__init__()
        self.steps = steps
        self.first = nn.Linear(dimension, hidden)
        self.condition = nn.Linear(condition_width, hidden, bias=False)
        self.time = nn.Parameter(torch.randn(hidden) / 4)
        self.second = nn.Linear(hidden, hidden)
        self.third = nn.Linear(hidden, dimension)
        for weight in self.third.parameters():
            nn.init.zeros_(weight)

    def velocity(self, z: Tensor, t: Tensor | float, c: Tensor) -> Tensor:
        """h(z, t, c) of equation 6, for (B, D) latents and (B, C) conditions."""
        return self.third(softplus(self.second(softplus(self._entry(z, t, c)))))

    def trace(self, z: Tensor, t: Tensor | float, c: Tensor) -> Tensor:
        """(B,) Tr(∂h/∂z), exactly."""
        a1 = self._entry(z, t, c)
        return self._traces([(a1, self.second(softplus(a1)))], self._loop())[0]

    def forward(self, z: Tensor, c: Tensor) -> Tensor:
        """g(z, c) of equation 5."""
        return self._solve(z, c, self._loop(), 0.0, 1.0)[0]

    def inverse(self, z: Tensor, c: Tensor) -> Tensor:
        """The latent that `forward` takes to z, to within the solver's error."""
        return self._solve(z, c, self._loop(), 1.0, -1.0)[0]

    def with_log_determinant(self, z: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """g(z, c), and the (B,) ∫ Tr(∂h/∂z) dt by which equation 7 lowers the log-density."""
        loop = self._loop()
        moved, stages = self._solve(z, c, loop, 0.0, 1.0)
        # Simpson's rule. A step's two middle stages err in opposite ways, so their mean is used.
        middles = [
            (one[0].lerp(other[0], 0.5), one[1].lerp(other[1], 0.5))
            for one, other in zip(stages[1::4], stages[2::4], strict=True)
        ]
        traces = self._traces([stages[0], stages[-1], *stages[4::4], *middles], loop)
        ends, joins, middle = (t.sum(0) for t in traces.split([2, self.steps - 1, self.steps]))
        return moved, (ends + 2 * joins + 4 * middle) / (6 * self.steps)

    def _entry(self, z: Tensor, t: Tensor | float, c: Tensor) -> Tensor:
        return self.first(z) + self.condition(c) + t * self.time

    def _loop(self) -> Tensor:
        """(W₁W₃)ᵀ."""
        return self.third.weight.T @ self.first.weight.T

    def _traces(self, points: list[tuple[Tensor, Tensor]], loop: Tensor) -> Tensor:
        """σ(a₂)ᵀ [W₂ ⊙ (W₁W₃)ᵀ] σ(a₁) at each (a₁, a₂), where σ is the sigmoid."""
        bracket = self.second.weight * loop
        return torch.stack([(a2.sigmoid() @ bracket * a1.sigmoid()).sum(1) for a1, a2 in points])

    def _solve(
        self, z: Tensor, c: Tensor, loop: Tensor, start: float, span: float
    ) -> tuple[Tensor, list[tuple[Tensor, Tensor]]]:
        """z at time `start + span`, and (a₁, a₂) at each of the four stages of each step."""
        dt = span / self.steps
        drift = self.first.weight @ self.third.bias + self.time
        stages, means = [], []

        def stage(a1: Tensor) -> Tensor:
            stages.append((a1, a2 := self.second(softplus(a1))))
            return softplus(a2)

        def advanced(a1: Tensor, hidden: Tensor, by: float) -> Tensor:
            return torch.addmm(a1 + by * drift, hidden, loop, alpha=by)

        a1 = self._entry(z, start, c)
        for step in range(self.steps):
            k1 = stage(a1)
            k2 = stage(advanced(a1, k1, dt / 2))
            k3 = stage(advanced(a1, k2, dt / 2))
            k4 = stage(advanced(a1, k3, dt))
            means.append((k1 + k4).add(k2 + k3, alpha=2) / 6)
            if step + 1 < self.steps:
                a1 = advanced(a1, means[-1], dt)
        return z.add(self.third(sum(means[1:], means[0]) / self.steps), alpha=span), stages
