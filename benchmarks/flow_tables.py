"""Pre-train one Led3D as the flow paper does, go on under each head, and test them under noise."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import torch

from benchmarks import population
from benchmarks.accuracy import kinect_faces, table
from benchmarks.matchers import Faces
from benchmarks.paper_trials import Trial, options, summary
from nasion.arrays import Array, unit
from nasion.encodings import Encoding
from nasion.evaluation.metrics import Roc, ranks
from nasion.evaluation.report.embedding_pictures import VARIANCES_MM2, NoisyEmbeddings
from nasion.faces import Face
from nasion.scans import Scan
from nasion.synthesis.clean_and_noisy import with_depth_noise
from nasion.training.data.groups import encode_all
from nasion.training.heads.distributions import GaussianHead
from nasion.training.networks import Network
from nasion.training.trainer import as_tensor

HEADS = ("point", "gaussian", "flow")
CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class TestSet:
    """Faces, each with its person and whether it is that person's gallery scan."""

    name: str
    faces: Faces
    person: Array
    enrolled: Array

    @cache  # noqa: B019 - the two sets live as long as the process.
    def inputs(self, encoding: Encoding) -> dict[str, Array]:
        """The found faces, encoded under each variance in turn."""
        rng = np.random.default_rng(0)
        pairs = product(VARIANCES_MM2, filter(None, self.faces))
        noisy = (with_depth_noise(Scan(face.points_mm), v, rng) for v, face in pairs)
        return encode_all(encoding, (Face(scan.points) for scan in noisy))

    @torch.no_grad()
    def run(self, network: Network, encoding: Encoding) -> dict[str, Array]:
        """What the network makes of each (variance, scan), with NaN where there is no face."""
        batches = []
        tensors = (as_tensor(array, CPU).split(128) for array in self.inputs(encoding).values())
        for batch in zip(*tensors, strict=True):
            features = network.eval().backbone(*batch)
            outputs = {"embedding": network.head(features).vector, "feature": features.vector}
            outputs["error"] = network.error(features.context)[:, 0].exp()
            if isinstance(network.head, GaussianHead):
                outputs["spread"] = network.head.posterior(features).log_variance.exp().mean(1)
            batches.append(outputs)
        found, results = np.array([face is not None for face in self.faces]), {}
        for name in batches[0]:
            rows = torch.cat([batch[name] for batch in batches]).numpy()
            results[name] = np.full((len(VARIANCES_MM2), len(found), *rows.shape[1:]), np.nan)
            results[name][:, found] = rows.reshape(len(VARIANCES_MM2), -1, *rows.shape[1:])
        return results

    def right(self, probes: Array, gallery: Array) -> Array:
        """Whether each probe is identified, given a vector for every scan on either side."""
        scores = unit(probes[~self.enrolled]) @ unit(gallery[self.enrolled]).T
        return ranks(scores, self.person[~self.enrolled], self.person[self.enrolled]) == 1

    def cross_quality(self, vectors: Array) -> Array:
        """(variance, probe): `right` for the noisy scans against the clean gallery."""
        return np.array([self.right(noisy, vectors[0]) for noisy in vectors[1:]])


def test_sets(people: int) -> list[TestSet]:
    scenes = (None, *range(len(population.CONDITIONS)))
    shots = [population.Shot(*pair) for pair in product(range(people), scenes)]
    labels = np.array([(shot.person, shot.scene is None) for shot in shots]).T
    records, faces = kinect_faces()
    subjects, roles = np.array([(record.subject, record.role) for record in records]).T
    return [
        TestSet("Unseen", population.found_faces(shots), labels[0], labels[1] == 1),
        TestSet("kinect-six", faces, subjects, roles == "gallery"),
    ]


def behaviour(test: TestSet, outputs: dict[str, Array]) -> dict[str, float]:
    """Whether the variance has collapsed, and whether the flow has stayed the identity."""
    found = np.isfinite(outputs["error"])
    before, after = (outputs[name][found] for name in ("feature", "embedding"))
    design, size = np.c_[before, np.ones(len(before))], before.var(axis=0).sum()
    bent = after - design @ np.linalg.lstsq(design, after)[0]
    sigmas = np.sqrt(np.nanmean(outputs["spread"], axis=1))
    return {
        "σ, clean": sigmas[0],
        "σ, 64 mm²": sigmas[-1],
        "g(μ) − μ": np.sqrt((after - before).var(axis=0).sum() / size),
        "Not affine": np.sqrt(bent.var(axis=0).sum() / size),
        "Rank-1 by μ": test.cross_quality(outputs["feature"]).mean(),
        "Rank-1 by g(μ)": test.cross_quality(outputs["embedding"]).mean(),
    }


def as_quality(test: TestSet, outputs: dict[str, Array]) -> dict[str, float]:
    """How well each estimate of error foretells misses, and weighs two scans of mixed noise."""
    vectors, right = unit(outputs["embedding"]), test.cross_quality(outputs["embedding"])
    # Each probe's partner is the same person's next probe, under another variance.
    partner = np.arange(len(test.person))
    for person in set(test.person):
        rows = np.flatnonzero((test.person == person) & ~test.enrolled)
        partner[rows] = np.roll(rows, 1)
    results = {}
    for name, error in {"equal": np.ones(vectors.shape[:2]), **outputs}.items():
        if name in ("error", "spread"):
            trust = -error[1:, ~test.enrolled]
            found = np.isfinite(trust)
            results[f"AUC, {name}"] = Roc.from_scores(trust[right], trust[found & ~right]).auc()
        if error.ndim == 2:
            weighted = np.nan_to_num(vectors / error[..., None])[1:]
            fused = weighted + np.roll(weighted, 2, axis=0)[:, partner]
            results[f"Fused, {name}"] = np.mean([test.right(pair, vectors[0]) for pair in fused])
    return results


def tables(runs: dict[tuple[TestSet, str], list[dict[str, Array]]]) -> Iterator[str]:
    """Tables 4 and 5, and then what lies behind them."""
    for title, same in (("same quality", True), ("cross quality", False)):
        rows = []
        for (test, head), seeds in runs.items():
            rates = [
                [100 * test.right(v, v if same else vectors[0]).mean() for v in vectors]
                for vectors in (outputs["embedding"] for outputs in seeds)
            ]
            rows.append([test.name, head, *(summary(r, ".1f") for r in np.transpose(rates)[1:])])
        header = ["Test set", "Head", *(f"{variance:g} mm²" for variance in VARIANCES_MM2[1:])]
        yield table(f"Rank-1 in %, {title}", header, rows)
    for measure in (behaviour, as_quality):
        figures = {
            (test.name, head): [measure(test, outputs) for outputs in seeds]
            for (test, head), seeds in runs.items()
            if measure is as_quality or "spread" in seeds[0]
        }
        columns = list(max((seeds[0] for seeds in figures.values()), key=len))
        rows = [
            [*key, *(summary([s[c] for s in seeds]) if c in seeds[0] else "–" for c in columns)]
            for key, seeds in figures.items()
        ]
        yield table(measure.__name__, ["Test set", "Head", *columns], rows)


def main() -> None:
    parser = options(__doc__, "led3d-flow-trial", 1000)
    parser.add_argument("--people", type=int, default=100, help="generated people to test on")
    parser.add_argument("--picture", type=Path, help="a PNG file for Figure 5")
    args = parser.parse_args()
    trial, tests = Trial(args), test_sets(args.people)
    encoding, flow = trial.recipe.parts().encoding, trial.recipe.head
    for test in tests:  # Anything that is wrong with them shows before the hours of training.
        test.inputs(encoding)
    shared = {key: flow[key] for key in ("kl_weight", "standardise") if key in flow}
    changes = {
        "point": ['head.kind="point"'],
        "gaussian": [
            'head.kind="gaussian"',
            *(f"head.{k}={json.dumps(v)}" for k, v in shared.items()),
        ],
        "flow": [],
    }
    trial.train_shared(changes["point"])
    runs = {pair: [] for pair in product(tests, HEADS)}
    for seed, head in product(range(args.seeds), HEADS):
        network = trial.branch(head, seed, changes[head]).network.cpu()
        for test in tests:
            runs[test, head].append(test.run(network, encoding))
    print(*tables(runs), sep="\n")
    if args.picture:
        shown = tests[0].person < 10
        vectors = {head: unit(runs[tests[0], head][0]["embedding"][:, shown]) for head in HEADS}
        NoisyEmbeddings(vectors, tests[0].person[shown]).figure().savefig(args.picture, dpi=80)


if __name__ == "__main__":
    main()
