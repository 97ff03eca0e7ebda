"""A small training run. As a program, it is what test_trainer.py kills or gives to torchrun."""

import os
import signal
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from nasion import NasionError
from nasion.training import pipeline
from nasion.training.recipe import load_recipe
from nasion.training.trainer import Trainer

SMALL = ["steps=7", "checkpoint_steps=2", "groups_per_step=1", "validated=true"]
SMALL += ["backbone={widths=[8,8],kept=4,hidden=8,per_patch=2,whole=3}"]


class Noise:
    """Four groups of two people, with new scans at each visit."""

    count, people = 4, 8

    def __init__(self, spoiled=None):
        self.spoiled, self.asked = spoiled, []

    def __getitem__(self, key):
        self.asked.append(key)
        surface = np.random.default_rng(key).random((4, 3, 16, 16), np.float32)
        if len(self.asked) == self.spoiled:
            surface[0, 0, 0, 0] = np.nan
        return {"surface": surface}, 2 * key[0] + np.arange(4) // 2


def trainer_at(path, groups=None, changes=(), preset="default", small=SMALL):
    recipe, groups = load_recipe(preset, [*small, *changes]), groups or Noise()
    example = (Noise() if isinstance(groups, Noise) else groups)[0, 0][0]
    network = pipeline.build_network(recipe, example)
    return Trainer(recipe, network, groups, path, torch.device("cpu"), {})


def finished(trainer, workers=0):
    """The final weights. Validation favours step 4, so that the best must outlive a restart."""
    list(trainer.run(lambda network: abs(trainer.step - 4), workers))
    return trainer.network.state_dict()


def die_while_saving(folder):
    """Be killed with the third checkpoint written, but not yet in place."""
    trainer = trainer_at(folder / "killed")
    fsync = os.fsync
    os.fsync = lambda f: os.kill(os.getpid(), signal.SIGKILL) if trainer.step == 6 else fsync(f)
    finished(trainer)


def one_of_two(folder):
    with pipeline._process_group("cpu"):
        whole = trainer_at(folder / "whole", changes=["validated=false"])
        finished(whole)
        list(islice(trainer_at(folder / "broken", changes=["validated=false"]).run(), 3))
        torch.distributed.barrier()
        finished(trainer_at(folder / "broken", changes=["validated=false"]))
        weights = torch.cat([weight.detach().flatten() for weight in whole.network.parameters()])
        try:
            trainer_at(folder / ["whole", "unshared"][whole.rank], changes=["validated=false"])
            error = ""
        except NasionError as refusal:
            error = str(refusal)
        np.savez(folder / str(whole.rank), weights=weights, asked=whole.groups.asked, error=error)


if __name__ == "__main__":
    (one_of_two if "WORLD_SIZE" in os.environ else die_while_saving)(Path(sys.argv[1]))
