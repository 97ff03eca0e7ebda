"""Time the flow beside torchdiffeq and zuko, each at its cheapest setting that is exact enough."""

import copy
import time
from collections.abc import Callable, Iterable
from functools import partial

import torch
import torchdiffeq
from torch import Tensor
from torch.nn.functional import softplus
from zuko.transforms import FreeFormJacobianTransform

from benchmarks.accuracy import table
from nasion.faces.runtime import open_network
from nasion.training.export import to_onnx
from nasion.training.finetuning import Start
from nasion.training.heads.flow import ContinuousFlow

ERROR = 1e-4  # Of g(z) against a solution in double precision, relative to its length.
BATCH, ROUNDS = 300, 5
STEPS = (1, 2, 3, 4, 6, 8, 12, 16)
TOLERANCES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
Solution = tuple[Tensor, Tensor | None]


def ours(steps: int, flow: ContinuousFlow, z: Tensor, c: Tensor, trace: bool) -> Solution:
    flow.steps = steps
    return flow.with_log_determinant(z, c) if trace else (flow(z, c), None)


def dynamics(flow: ContinuousFlow, c: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """h(t, z), with the condition's part computed once."""
    shift = flow.condition(c)
    return lambda t, z: flow.third(
        softplus(flow.second(softplus(flow.first(z) + (shift + t * flow.time))))
    )


def with_torchdiffeq(
    method: str, setting: float, flow: ContinuousFlow, z: Tensor, c: Tensor, trace: bool
) -> Solution:
    """Hutchinson's estimate, with gradients through the solver, which beats its adjoint."""
    h, times = dynamics(flow, c), z.new_tensor([0, 1])
    solve = partial(torchdiffeq.odeint, t=times, method=method)
    if method == "dopri5":
        solve = partial(solve, rtol=setting, atol=setting, options={"first_step": 1.0})
    else:
        solve = partial(solve, options={"step_size": 1 / setting})
    if not trace:
        return solve(h, z)[-1], None
    probe = torch.randn_like(z)

    def both(t: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        velocity = h(t, state[0])
        (product,) = torch.autograd.grad(velocity, state[0], probe, create_graph=True)
        return velocity, (product * probe).sum(1)

    moved, log_determinant = solve(both, (z, z.new_zeros(len(z))))
    return moved[-1], log_determinant[-1]


def with_zuko(
    tolerance: float, flow: ContinuousFlow, z: Tensor, c: Tensor, trace: bool
) -> Solution:
    transform = FreeFormJacobianTransform(
        lambda t, x: flow.velocity(x, t, c),
        phi=[c, *flow.parameters()],
        atol=tolerance,
        rtol=tolerance,
        exact=False,
    )
    return transform.call_and_ladj(z) if trace else (transform(z), None)


SOLVERS = {
    "Nasion": (ours, STEPS),
    "torchdiffeq, rk4": (partial(with_torchdiffeq, "rk4"), STEPS),
    "torchdiffeq, dopri5": (partial(with_torchdiffeq, "dopri5"), TOLERANCES),
    "zuko": (with_zuko, TOLERANCES),
}


def milliseconds(job: Callable[[], object], repeats: int = 1) -> str:
    """The least CPU time of several rounds."""
    times = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for _ in range(repeats):
            job()
        times.append((time.process_time() - start) / repeats)
    return f"{1000 * min(times):.3g} ms"


def rows(flow: ContinuousFlow) -> Iterable[list[object]]:
    z = torch.randn(BATCH, flow.first.in_features, requires_grad=True)
    c = torch.randn(BATCH, flow.condition.in_features, requires_grad=True)
    few = z[:32].detach(), c[:32].detach()
    with torch.no_grad():
        precise = copy.deepcopy(flow).double(), *(part.double() for part in few)
        truth = with_torchdiffeq("dopri5", 1e-9, *precise, False)[0]
    for name, (solver, settings) in SOLVERS.items():
        for setting in settings:
            solve = partial(solver, setting, flow)
            with torch.no_grad():
                if (error := (solve(*few, False)[0] - truth).norm() / truth.norm()) <= ERROR:
                    break

        def step(solve: Callable[..., Solution] = solve) -> None:
            moved, log_determinant = solve(z, c, True)
            (moved.square().sum(1) / 2 - log_determinant).mean().backward()

        infer = partial(torch.no_grad()(solve), z[:1], c[:1], False)
        if solver is ours:  # As a model file runs it.
            session = open_network(to_onnx(flow, dict(zip("zc", few, strict=True)), ["moved"]))
            infer = partial(session.run, None, {"z": few[0][:1].numpy(), "c": few[1][:1].numpy()})
        yield [name, f"{setting:g}", f"{error:.0e}", milliseconds(step), milliseconds(infer, 10)]


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    start = Start.of("led3d-flow")
    head = start.recipe.parts().head.build(start.recipe.backbone["dimension"], 1)
    head.flow.load_state_dict({k: start.weights[f"head.flow.{k}"] for k in head.flow.state_dict()})
    paper = ContinuousFlow(960, 10, 960, 2)
    for layer in (paper.first, paper.second, paper.third):
        torch.nn.init.xavier_normal_(layer.weight)
    header = ["Solver", "Steps or tolerance", "Error", f"Training, {BATCH} faces", "One face"]
    print(table("The shipped flow", header, rows(head.flow)), flush=True)
    print(table("The paper's size, with random weights", header, rows(paper)))


if __name__ == "__main__":
    main()
