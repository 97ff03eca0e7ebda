"""Train Sur3dNet-Face's own design, then test dithering and guidance from that one checkpoint."""

from collections import defaultdict
from functools import partial

import numpy as np

from benchmarks.accuracy import kinect_faces, table
from benchmarks.paper_trials import Trial, options, summary
from nasion.arrays import Array
from nasion.evaluation.metrics import ranks
from nasion.training.checkpoint import Checkpoint
from nasion.training.data.groups import encode_all
from nasion.training.data.guidance import guide
from nasion.training.data.real import RealFaces, validation_loss
from nasion.training.networks import Network
from nasion.training.pipeline import embed
from nasion.training.trainer import Trainer

# Each branch's changes to the recipe, and its rank-1 on Bosphorus in the paper.
BRANCHES = {
    "dithered": ("guided=false", "97.85"),
    "not-dithered": ("guided=false\nencoding={reach_dither_mm=0,power_dither=0}", "lower"),
    "guided": ("guided=true\nvalidated=true", "98.29"),
}
VALIDATED = ("guided and validated", "98.83")


class RealPeople:
    """kinect-six: people 1 to 3 guide, and 4 to 6 validate. A failed scan is a missed probe."""

    def __init__(self, trial: Trial) -> None:
        pairs = sorted(zip(*kinect_faces(), strict=True), key=lambda p: p[0].role != "gallery")
        self.probes = np.array([record.subject for record, _ in pairs if record.role != "gallery"])
        found = [(face, record.subject) for record, face in pairs if face]
        real = RealFaces(*map(list, zip(*found, strict=True)))
        self.guides, self.judges = real.halves()
        self.who, self.enrolled = np.array(real.subjects), len(real.people)
        self.inputs = encode_all(trial.recipe.parts().encoding, real.faces)

    def validate(self, network: Network) -> float:
        rows = np.isin(self.who, self.judges.people)
        inputs = {name: array[rows] for name, array in self.inputs.items()}
        return validation_loss(embed(network, inputs)[0], self.judges.subjects)

    def figures(self, network: Network) -> list[float]:
        """In %, rank-1 of either half, and VR × RR1 × AUC of the scans that have a face."""
        vectors = embed(network, self.inputs)[0]
        gallery, probes = np.split(vectors, [self.enrolled])
        enrolled, who = np.split(self.who, [self.enrolled])
        right = who[ranks(probes @ gallery.T, who, enrolled) == 1]
        rates = [
            np.isin(right, half.people).sum() / np.isin(self.probes, half.people).sum()
            for half in (self.guides, self.judges)
        ]
        return [100 * rate for rate in (*rates, 1 - validation_loss(vectors, list(self.who)))]


def at_last_step(trainer: Trainer) -> Network:
    """A finished run's network, with its last weights in place of those that validated best."""
    weights = Checkpoint.load(trainer.path).tensors["weights"]
    own = {name: weights[f"network.{name}"] for name in trainer.network.state_dict()}
    trainer.network.load_state_dict(own)
    return trainer.network


def main() -> None:
    args = options(__doc__, "sur3d-trial", 3000).parse_args()
    trial = Trial(args)
    real = RealPeople(trial)
    guided = guide(trial.face_model, real.guides)
    rows: dict[tuple[str, str], list[Array]] = defaultdict(list)
    rows["the shared checkpoint", "–"] = [real.figures(trial.train_shared().network)]
    for seed in range(args.seeds):
        for name, (changes, paper) in BRANCHES.items():
            branch = partial(trial.branch, name, seed, [changes])
            trainer = branch(guided, real.validate) if name == "guided" else branch()
            chosen = real.figures(trainer.network)
            if name == "guided":
                rows[name, paper].append(real.figures(at_last_step(trainer)))
            rows[VALIDATED if name == "guided" else (name, paper)].append(chosen)
    header = ["Run", "Paper", "Rank-1, people 1–3", "Rank-1, people 4–6", "VR × RR1 × AUC"]
    cells = [[*key, *(summary(c, ".1f") for c in np.transpose(s))] for key, s in rows.items()]
    print(table("kinect-six in %, mean ± deviation over seeds", header, cells))


if __name__ == "__main__":
    main()
