"""Train the small network of `faces.screening` that tells a masked face from a bare one.

python -m nasion.training.finder.masks FACE_MODEL OUTPUT_FOLDER
"""

import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nasion.errors import NoFaceError
from nasion.faces import find_face
from nasion.faces.screening import mask_input
from nasion.faces.surface import coarse_map
from nasion.synthesis.face_models.loading import load_face_model
from nasion.synthesis.face_models.morphable import MorphableModel
from nasion.synthesis.faults import Faults
from nasion.synthesis.population import Population
from nasion.training.export import to_onnx
from nasion.training.finder.detector import fit
from nasion.training.optimisation import flushing_denormals


@flushing_denormals()
def train_mask_network(model: MorphableModel, folder: Path, groups: int = 1500) -> None:
    """Write mask.onnx, trained on 12 scans of each group; a third of the groups wear masks."""
    rng, maps, masked = np.random.default_rng(0), [], []
    torch.manual_seed(0)
    faults = Faults(focal_length=0.2, blotches=0.15, filtered=0.2, damaged=0.03)
    for group in range(groups):
        wearing = group % 3 == 0
        # Flat noses and hands over the mouth are what is most easily taken for a mask.
        people = Population(
            people=4,
            scans=3,
            group_spread=1.3,
            proportions=(1.2, 0.8),
            occlusion=0.2 if wearing else 0.7,
            empty_lenses=0.1,
            masks=float(wearing),
            faults=faults,
        )
        for shot in people.shots(model, rng, rng):
            with suppress(NoFaceError):
                maps.append(mask_input(coarse_map(find_face(shot.scan()))))
                masked.append(wearing)
    x, y = torch.from_numpy(np.array(maps)), torch.tensor(masked).float()
    layers: list[nn.Module] = []
    for inputs, outputs, stride in ((2, 12, 1), (12, 24, 2), (24, 32, 2)):
        layers += [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU()]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.3), nn.Linear(32 * 25, 1))

    def loss(rows: Tensor) -> Tensor:
        batch = x[rows].flip(3) if rng.random() < 0.5 else x[rows]
        return functional.binary_cross_entropy_with_logits(network(batch)[:, 0], y[rows])

    fit(network, loss, len(x), epochs=25)
    (folder / "mask.onnx").write_bytes(to_onnx(network, {"input": x[:2]}, ["output"]))


if __name__ == "__main__":
    train_mask_network(load_face_model(Path(sys.argv[1])), Path(sys.argv[2]))
