"""The one training loop: resumable, on a CPU or CUDA, in one process or under torchrun."""

import json
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.parallel import core_count
from nasion.training.checkpoint import Checkpoint
from nasion.training.data.groups import Groups
from nasion.training.losses.contrastive import error_loss
from nasion.training.losses.evidence import evidence_loss
from nasion.training.networks import Network
from nasion.training.optimisation import Optimiser
from nasion.training.recipe import Recipe

# The network's weights do not depend on these.
_CALIBRATION_SETTINGS = ("centring", "weighed", "calibration_groups")


@dataclass(frozen=True)
class Progress:
    """Where a run stands. `validation` is set at checkpoints, if there are real scans."""

    step: int
    loss: float
    validation: float | None = None


def as_tensor(array: Array | Tensor, device: torch.device) -> Tensor:
    """An encoding's array as a network takes it: float32, or integers unchanged."""
    tensor = torch.as_tensor(array).to(device, non_blocking=True)
    return tensor.float() if tensor.is_floating_point() else tensor


def default_workers(device: torch.device) -> int:
    """Processes to generate data: a GPU's share of the spare cores. A CPU has none to spare."""
    if device.type == "cpu":
        return 0
    return max(core_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1, 1)


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class _Objective(nn.Module):
    """Network and loss as one module, so that DistributedDataParallel covers both."""

    def __init__(self, network: Network, settings: Any, people: int, mixed_precision: bool) -> None:
        super().__init__()
        self.network, self.settings, self.mixed_precision = network, settings, mixed_precision
        self.loss = settings.build(network.backbone.dimension, people)

    def forward(self, inputs: list[Tensor], person: Tensor, step: int, steps: int) -> Tensor:
        with torch.autocast(person.device.type, torch.bfloat16, self.mixed_precision):
            inputs = self.network.backbone.augment(inputs, person.shape, step / steps)
            vectors, log_error, penalty, uncertainty = self.network(*inputs)
        penalty = penalty + error_loss(log_error, vectors, person.flatten())
        if uncertainty:
            return penalty + evidence_loss(self.settings, vectors, uncertainty, person.flatten(1))
        return penalty + self.loss(vectors, person.flatten(), step)


class Trainer:
    """Trains a network, taking up the checkpoint at `path` if there is one.

    A step's data and random numbers depend on the seed, the step and the process's rank alone,
    so a resumed run ends with the same weights as an unbroken one.

    Args:
        recipe: What to do.
        network: Its first weights are the start.
        groups: The data.
        path: The checkpoint file.
        device: Where to compute.
        sources: What else decides the result, such as the face model; a checkpoint made from
            other sources or another recipe is refused.
        prepare: Applied to each batch's inputs once they are on the device.
    """

    def __init__(
        self,
        recipe: Recipe,
        network: Network,
        groups: Groups,
        path: Path,
        device: torch.device,
        sources: dict[str, Any],
        prepare: Callable[[list[Tensor]], list[Tensor]] = list,
    ) -> None:
        self.recipe, self.network, self.groups = recipe, network, groups
        self.path, self.device, self.prepare = path, device, prepare
        shared = distributed.is_available() and distributed.is_initialized()
        self.rank = distributed.get_rank() if shared else 0
        self.ranks = distributed.get_world_size() if shared else 1

        mixed_precision = recipe.optimisation.mixed_precision and _has_bfloat16(device)
        self._objective = _Objective(network, recipe.parts().loss, groups.people, mixed_precision)
        self._objective.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimiser = Optimiser(self._objective, recipe.optimisation, mixed_precision)

        # Through JSON and back, so that it compares equal to a checkpoint's.
        self._identity = json.loads(json.dumps([asdict(recipe), sources, self.ranks]))
        self.step, self.best_step, self.best_validation = 0, 0, math.inf
        self._best: dict[str, Tensor] = {}
        if path.exists():
            self._resume(Checkpoint.load(path))
        if self.ranks > 1:
            extremes = torch.tensor([self.step, -self.step], device=device)
            distributed.all_reduce(extremes, distributed.ReduceOp.MAX)
            if extremes.sum():
                raise NasionError(
                    f"The processes do not all see the same {path}. Put the output on a shared "
                    "disk, or copy that file from the first machine to the others."
                )

    def run(
        self, validate: Callable[[Network], float] | None = None, workers: int | None = None
    ) -> Iterator[Progress]:
        """Train to the last step, and leave the network with the weights that validated best.

        Args:
            validate: A loss on real scans, lower being better.
            workers: Processes that prepare groups ahead of the network, or `default_workers`.
        """
        workers = default_workers(self.device) if workers is None else workers
        objective: nn.Module = self._objective
        if self.ranks > 1:
            objective = nn.parallel.DistributedDataParallel(objective)
        loader: DataLoader[list[Tensor]] = DataLoader(
            self.groups,  # type: ignore[arg-type]
            batch_sampler=self._schedule(self.step),
            collate_fn=_concatenate,
            num_workers=workers,
            multiprocessing_context="spawn" if workers else None,
            pin_memory=self.device.type == "cuda",
        )
        for *batch, person in loader:
            person = person.view(self.recipe.groups_per_step, -1)
            person = person.unflatten(1, (len(person[0].unique()), -1))
            *inputs, person = (as_tensor(part, self.device) for part in (*batch, person))
            loss = self._advance(objective.train(), inputs, person)
            validation = None
            if self.step % self.recipe.checkpoint_steps == 0 or self.step == self.recipe.steps:
                validation = self._checkpoint(validate) if self.rank == 0 else None
            yield Progress(self.step, loss, validation)
        if self._best:
            self.network.load_state_dict(self._best)

    def branch_from(self, path: Path) -> None:
        """Unless this run has begun, begin at the step and weights of another run's checkpoint.

        The loss's weights come too. Weights that the other run lacks, and the optimiser, are new.
        """
        if not self.step:
            checkpoint = Checkpoint.load(path)
            self._objective.load_state_dict(checkpoint.tensors["weights"], strict=False)
            self.step = checkpoint.facts["steps"][0]

    def groups_ahead(self) -> list[int]:
        """The groups that this process will be the first to train on."""
        return [g for batch in self._schedule(self.step) for g, visit in batch if visit == 0]

    def _schedule(self, first_step: int) -> Iterator[list[tuple[int, int]]]:
        """This rank's (group, visit) for each step, from one shuffled epoch after another."""
        size, epoch, order = self.recipe.groups_per_step, -1, np.empty(0, int)
        for step in range(first_step, self.recipe.steps):
            batch = []
            for turn in range(size):
                visit, place = divmod(
                    (step * self.ranks + self.rank) * size + turn, self.groups.count
                )
                if visit != epoch:
                    rng = np.random.default_rng([self.recipe.seed, epoch := visit])
                    order = rng.permutation(self.groups.count)
                batch.append((int(order[place]), visit))
            yield batch

    def _advance(self, objective: nn.Module, inputs: list[Tensor], person: Tensor) -> float:
        seeds = np.random.SeedSequence([self.recipe.seed, self.step, self.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        settings = self.recipe.optimisation
        for layer in self.network.modules():
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.momentum = settings.norm_momentum_at(self.step) or layer.momentum
                layer.train(not 0 < settings.freeze_norms_at <= self.step)
        loss = objective(self.prepare(inputs), person, self.step, self.recipe.steps)
        loss.backward()
        # The step's one wait for the device.
        value, norm = torch.stack([loss.detach(), self._optimiser.clip()]).tolist()
        if not math.isfinite(value + norm):
            if not all(part.isfinite().all() for part in inputs):
                cause = "the batch holds NaN or infinity"
            else:
                what = "gradient" if math.isfinite(value) else "loss"
                cause = f"the {what} is not finite; try a lower optimisation.rate"
            kept = f" The last checkpoint is kept in {self.path}." if self.path.exists() else ""
            raise NasionError(f"Training stopped at step {self.step + 1}: {cause}.{kept}")
        self._optimiser.step(settings.rate_at(self.step, self.recipe.steps))
        self.step += 1
        return value

    def _checkpoint(self, validate: Callable[[Network], float] | None) -> float | None:
        validation = validate(self.network) if validate else None
        if validation is None or not self.recipe.validated:
            self.best_step = self.step
        elif validation <= self.best_validation:
            self.best_step, self.best_validation = self.step, validation
            self._best = {name: t.clone() for name, t in self.network.state_dict().items()}
        tensors = {
            "weights": self._objective.state_dict(),
            "moments": self._optimiser.moments(),
            "best": self._best,
        }
        steps = [self.step, self.best_step, self.best_validation]
        Checkpoint(tensors, {"identity": self._identity, "steps": steps}).save(self.path)
        return validation

    def _resume(self, checkpoint: Checkpoint) -> None:
        recipe, *rest = checkpoint.facts["identity"]
        recipe |= {key: self._identity[0][key] for key in _CALIBRATION_SETTINGS}
        if [recipe, *rest] != self._identity:
            changed = [key for key, value in recipe.items() if value != self._identity[0][key]]
            cause = (
                f"another recipe, which differs in {', '.join(changed)}"
                if changed
                else "other data or another number of processes"
            )
            raise NasionError(
                f"{self.path} is from a run with {cause}. Name another output, or delete that "
                "file to start again."
            )
        self.step, self.best_step, self.best_validation = checkpoint.facts["steps"]
        self._objective.load_state_dict(checkpoint.tensors["weights"])
        self._optimiser.restore(checkpoint.tensors["moments"])
        self._best = checkpoint.tensors.get("best", {})


def _concatenate(groups: list[tuple[dict[str, Array], Array]]) -> list[Tensor]:
    """The groups' inputs and then their people, each as one tensor."""
    columns = zip(*([*inputs.values(), person] for inputs, person in groups), strict=True)
    return [torch.from_numpy(np.concatenate(column)) for column in columns]
