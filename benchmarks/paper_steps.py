"""The CPU time of a training step under the papers' recipes, to tell what a whole run costs."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from nasion.synthesis.face_models.loading import load_face_model
from nasion.training.data.groups import GeneratedGroups
from nasion.training.optimisation import flushing_denormals
from nasion.training.pipeline import build_network
from nasion.training.recipe import load_recipe
from nasion.training.trainer import Trainer


@flushing_denormals()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="+")
    parser.add_argument("--set", action="append", default=[], help="a change to each recipe")
    parser.add_argument("--steps", type=int, default=3, help="to time, after one that warms up")
    parser.add_argument("--face-model", type=Path, help="by default, the built-in GPMM")
    args = parser.parse_args()
    torch.set_num_threads(1)
    model = load_face_model(args.face_model)
    for name in args.recipes:
        recipe = load_recipe(name, args.set)
        encoding, *_, people = recipe.parts()
        groups = GeneratedGroups(model, people, encoding, recipe.groups, recipe.seed)
        network = build_network(recipe, groups[0, 0][0])
        with tempfile.TemporaryDirectory() as folder:
            run = Trainer(
                recipe, network, groups, Path(folder, "run"), torch.device("cpu"), {}
            ).run()
            ends = [time.process_time() for _ in zip(range(args.steps + 1), run, strict=False)]
        seconds = np.median(np.diff(ends))
        hours = seconds * recipe.steps / 3600
        print(f"{name}: {seconds:.2f} s a step, with its data; {hours:.1f} core-hours", flush=True)


if __name__ == "__main__":
    main()
