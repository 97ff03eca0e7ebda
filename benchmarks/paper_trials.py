"""What both papers' trials share: one long run, and resumable branches from its checkpoint."""

import argparse
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.population import ROOT
from nasion.evaluation.datasets import fingerprint
from nasion.synthesis.face_models.loading import load_face_model
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.training.data.groups import GeneratedGroups
from nasion.training.networks import Network
from nasion.training.optimisation import flushing_denormals
from nasion.training.pipeline import build_network
from nasion.training.recipe import Recipe, load_recipe
from nasion.training.trainer import Trainer


def options(description: str, preset: str, branch_steps: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--recipe", default=preset, help="a preset or a file")
    parser.add_argument("--set", action="append", default=[], help="a change, as in steps=2000")
    parser.add_argument(
        "--branch-steps", type=int, default=branch_steps, help="the last steps, which each repeats"
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--face-model", type=Path, help="by default, the built-in GPMM")
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / preset, help="for checkpoints")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--workers", type=int, help="processes that generate data")
    return parser


class Trial:
    """Runs on one stream of generated people, each of which goes on from its last checkpoint."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.recipe = args, load_recipe(args.recipe, args.set)
        if not 0 < args.branch_steps < self.recipe.steps:
            sys.exit(f"--branch-steps must be above 0 and below the {self.recipe.steps} steps.")
        self.face_model = load_face_model(args.face_model)
        self.shared = args.out / "shared.safetensors"
        args.out.mkdir(parents=True, exist_ok=True)

    def train_shared(self, changes: Sequence[str] = ()) -> Trainer:
        """All of the recipe's steps but the branches'."""
        steps = self.recipe.steps - self.args.branch_steps
        recipe = replace(self._changed(changes), steps=steps)
        return self._finish(self._trainer(recipe, self.shared, self.face_model, {}))

    def branch(
        self,
        name: str,
        seed: int,
        changes: Sequence[str] = (),
        face_model: MorphableModel | None = None,
        validate: Callable[[Network], float] | None = None,
    ) -> Trainer:
        """The remaining steps. The seed decides batches, new weights and dropout, not people."""
        recipe = replace(self._changed(changes), seed=self.recipe.seed + seed)
        path = self.args.out / f"{name}-{seed}.safetensors"
        sources = {"shared": fingerprint(self.shared)}
        trainer = self._trainer(recipe, path, face_model or self.face_model, sources)
        trainer.branch_from(self.shared)
        return self._finish(trainer, validate)

    def _changed(self, changes: Sequence[str]) -> Recipe:
        return load_recipe(self.args.recipe, [*self.args.set, *changes])

    def _trainer(self, recipe: Recipe, path: Path, model: MorphableModel, sources: dict) -> Trainer:
        encoding, *_, people = recipe.parts()
        groups = GeneratedGroups(model, people, encoding, recipe.groups, self.recipe.seed)
        network, device = build_network(recipe, groups[0, 0][0]), torch.device(self.args.device)
        return Trainer(recipe, network, groups, path, device, sources | {"face_model": model.name})

    @flushing_denormals()
    def _finish(
        self, trainer: Trainer, validate: Callable[[Network], float] | None = None
    ) -> Trainer:
        losses, since, recipe = [], time.monotonic(), trainer.recipe
        for now in trainer.run(validate, self.args.workers):
            losses.append(now.loss)
            if now.step % recipe.checkpoint_steps == 0 or now.step == recipe.steps:
                seconds = (time.monotonic() - since) / len(losses)
                print(
                    f"{trainer.path.stem}: step {now.step} of {recipe.steps}, loss "
                    f"{np.mean(losses):.3f}, {seconds:.2f} s a step",
                    file=sys.stderr,
                    flush=True,
                )
                losses, since = [], time.monotonic()
        return trainer


def summary(values: Sequence[float], form: str = ".3f") -> str:
    """The mean over seeds, and their standard deviation."""
    deviation = f" ± {np.std(values, ddof=1):{form}}" if len(values) > 1 else ""
    return f"{np.mean(values):{form}}{deviation}"
