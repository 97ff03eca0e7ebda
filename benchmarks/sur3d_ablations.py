"""Run Sur3dNet-Face's ablations at a reduced scale, and print them beside the paper's figures."""

import argparse
import tempfile
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch

from benchmarks.population import DATA
from nasion import Camera, Face
from nasion.arrays import Array
from nasion.encodings import Encoding
from nasion.evaluation.datasets import load_dataset
from nasion.evaluation.metrics import ranks
from nasion.synthesis.face_models.loading import load_face_model
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.synthesis.population import People
from nasion.training.data.groups import encode_all
from nasion.training.data.guidance import guide
from nasion.training.data.real import RealFaces, validation_loss
from nasion.training.networks import Network
from nasion.training.pipeline import build_network, embed
from nasion.training.recipe import Recipe, load_recipe
from nasion.training.trainer import Trainer

PROBES_OF_THREE = 3 * 53
BASELINE = (
    *("encoding.reach_mm=65", "encoding.reach_dither_mm=15", "guided=false"),
    *("population.people=8", "groups_per_step=3"),
)
NO_DITHER = ("encoding.reach_dither_mm=0", "encoding.power_dither=0")


def variants(groups: int) -> dict[str, tuple[str, tuple[str, ...]]]:
    """Each row's rank-1 in the paper, and its changes to the baseline."""
    return {
        "Baseline: R = 65 ± 15, p = ±0.2": ("97.85", ()),
        "A quarter of the identities": ("lower", (f"groups={groups // 4}",)),
        "The paper's global max": ("–", ("backbone.places=[]",)),
        "R = 65, p = 0, no dither": ("lower", NO_DITHER),
        "Plain sampling": ("far lower", (*NO_DITHER, "encoding.reach_mm=125")),
        "r × 0.75": ("80.53", ("encoding.radii_mm=[6,12,21,36]",)),
        "r × 1.25": ("94.50", ("encoding.radii_mm=[10,20,35,60]",)),
        "k × 0.7": ("95.17", ("encoding.neighbours=[4,6,6,6]",)),
        "Guided generation": ("98.29", ("guided=true",)),
    }


@cache
def kinect_six() -> RealFaces:
    dataset = load_dataset(DATA / "kinect-six" / "scans.csv", Camera(365, 365))
    return RealFaces.of(dataset, dataset.records)


@lru_cache(1)
def generated(model: MorphableModel, people: People, count: int, seed: int) -> list[list[Face]]:
    rngs = (np.random.default_rng([seed, group]) for group in range(count))
    return [list(people.faces(model, rng, rng)) for rng in rngs]


@lru_cache(1)
def encoded(encoding: Encoding, *source: object) -> list[dict[str, Array]]:
    rngs = np.random.default_rng(source[-1]).spawn(source[-2])
    return [encode_all(encoding, *pair) for pair in zip(generated(*source), rngs, strict=True)]


@dataclass
class HeldGroups:
    """Encoded groups in memory, so that the variants of one seed see the same scans."""

    inputs: list[dict[str, Array]]
    population: People

    def __post_init__(self) -> None:
        self.count = len(self.inputs)
        self.people = self.count * self.population.people

    def __getitem__(self, key: tuple[int, int]) -> tuple[dict[str, Array], Array]:
        own = key[0] * self.population.people + np.arange(self.population.people)
        return self.inputs[key[0]], own.repeat(self.population.scans)


def run(recipe: Recipe, model: MorphableModel, most_groups: int) -> tuple[list[float], ...]:
    """The figures of the last checkpoint, and of the one that people 4 to 6 choose."""
    parts, real = recipe.parts(), kinect_six()
    inputs = encoded(parts.encoding, model, parts.population, most_groups, recipe.seed)
    tested, who = encode_all(parts.encoding, real.faces), np.array(real.subjects)
    judges, enrolled = np.isin(who, real.halves()[1].people), len(real.people)
    figures = []

    def validate(network: Network) -> float:
        vectors = embed(network, tested)[0]
        hits = ranks(vectors[enrolled:] @ vectors[:enrolled].T, who[enrolled:], who[:enrolled]) == 1
        halves = (hits[~judges[enrolled:]], hits[judges[enrolled:]])
        rates = [100 * half.sum() / PROBES_OF_THREE for half in halves]
        figures.append([*rates, 100 * (1 - validation_loss(vectors, real.subjects))])
        return validation_loss(vectors[judges], list(who[judges]))

    with tempfile.TemporaryDirectory() as folder:
        groups = HeldGroups(inputs[: recipe.groups], parts.population)
        network, path = build_network(recipe, tested), Path(folder, "checkpoint")
        trainer = Trainer(recipe, network, groups, path, torch.device("cpu"), {})
        steps = [now.step for now in trainer.run(validate) if now.validation is not None]
    return figures[-1], figures[steps.index(trainer.best_step)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--face-model", type=Path, help="by default, the built-in GPMM")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--steps", type=int, default=60, help="batches of 96 scans in each run")
    parser.add_argument("--groups", type=int, default=32, help="groups of 8 people")
    args = parser.parse_args()
    plain = load_face_model(args.face_model)
    guided = guide(plain, kinect_six().halves()[0])
    rows: dict[tuple[str, str], list[list[float]]] = {}
    for seed in range(args.seeds):
        scale = (f"seed={seed}", f"steps={args.steps}", f"groups={args.groups}")
        for name, (paper, changes) in variants(args.groups).items():
            often = args.steps // 4 if "guided=true" in changes else args.steps
            recipe = load_recipe(
                "sur3d", [*BASELINE, *scale, f"checkpoint_steps={often}", *changes]
            )
            last, chosen = run(recipe, guided if recipe.guided else plain, args.groups)
            rows.setdefault((name, paper), []).append(last)
            if recipe.guided:
                rows.setdefault(("Guided, and validated on real scans", "98.83"), []).append(chosen)
    print("| Variant | Paper | Rank-1, people 1–3 | Rank-1, people 4–6 | VR × RR1 × AUC, all six |")
    print("| --- | --- | --- | --- | --- |")
    for labels, seeds in rows.items():
        cells = [f"{c.mean():.1f} ({c.min():.1f}–{c.max():.1f})" for c in np.transpose(seeds)]
        print(f"| {' | '.join([*labels, *cells])} |")


if __name__ == "__main__":
    main()
