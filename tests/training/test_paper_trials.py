"""The papers' trials keep to the papers, and their branches start from one checkpoint."""

from dataclasses import asdict

import numpy as np
import pytest
import torch

from benchmarks.paper_trials import Trial, options
from nasion import NasionError
from nasion.training.checkpoint import Checkpoint
from nasion.training.recipe import load_recipe

TINY = "steps=2\ngroups=6\ngroups_per_step=2\nencoding.size=16\nhead.hidden=8\n"
TINY += "backbone={widths=[4,4,4,4],dimension=8}"


def trial_at(folder, *changes):
    arguments = [f"--out={folder}", "--branch-steps=1", "--device=cpu"]
    arguments += [f"--set={change}" for change in (TINY, *changes)]
    return Trial(options("", "led3d-flow-trial", 1).parse_args(arguments))


@pytest.mark.parametrize(
    ("paper", "reduced"),
    [
        ("led3d-flow", {"encoding.size"}),
        ("sur3d", {"encoding.centres", "backbone.widths", "backbone.hidden"}),
    ],
)
def test_a_trial_differs_from_its_paper_only_in_size_and_length(paper, reduced):
    full, trial = (asdict(load_recipe(f"{paper}-{kind}").in_full()) for kind in ("paper", "trial"))
    differing = {
        f"{name}.{key}"
        for name, table in full.items()
        if isinstance(table, dict)
        for key in table
        if table[key] != trial[name][key]
    }
    assert differing == reduced | {"optimisation.decay_steps"}
    assert (trial["groups_per_step"], trial["cache"]) == (full["groups_per_step"], False)


def test_branches_go_on_from_the_shared_weights_and_classifier_and_are_not_repeated(tmp_path):
    trial = trial_at(tmp_path)
    shared = trial.train_shared(['head.kind="point"'])
    flows = [trial.branch("flow", seed) for seed in (0, 1)]
    assert [run.step for run in (shared, *flows)] == [1, 2, 2]
    before, *after = (Checkpoint.load(run.path).tensors["weights"] for run in (shared, *flows))
    for name in ("network.backbone.attention", "loss.classifier.1.weight"):
        assert all(0 < (own[name] - before[name]).abs().max() < 2e-4 for own in after)
        assert not after[0][name].equal(after[1][name])

    written = flows[0].path.stat().st_mtime_ns
    again = trial_at(tmp_path).branch("flow", 0)
    torch.testing.assert_close(again.network.state_dict(), flows[0].network.state_dict())
    assert again.path.stat().st_mtime_ns == written

    shared.path.unlink()
    trial_at(tmp_path, "seed=5").train_shared()
    with pytest.raises(NasionError, match="other data"):
        trial.branch("flow", 0)

    clean, noisy = zip(*(shared.groups[0, visit][0]["normals"] for visit in (1, 2)), strict=True)
    assert not np.array_equal(*noisy) and not np.array_equal(clean[0], noisy[0])
