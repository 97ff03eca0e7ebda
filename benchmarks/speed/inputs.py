"""Generated inputs that the parts share."""

from functools import cache
from pathlib import Path

import numpy as np

from nasion.synthesis.dataset import write_dataset
from nasion.synthesis.face_models.builtin import builtin_model
from nasion.synthesis.population import Population
from nasion.synthesis.props import Mesh

SEED = 2031
SMALL, VGA, HD = (240, 320), (480, 640), (720, 1280)


def dataset(folder: Path, people: int, scans: int, shape: tuple[int, int]) -> Path:
    """A folder of time-of-flight frames of people in rooms, made unless it is there."""
    path = folder / f"{people}x{scans}-{shape[1]}"
    if not path.exists():
        population = Population(people=people, scans=scans, yaw_deg=45.0, occlusion=0.0)
        draft = path.with_suffix(".draft")
        list(write_dataset(draft, builtin_model(), population, shape=shape, seed=SEED))
        draft.rename(path)
    return path


def frames(path: Path, scan: str = "*") -> list[Path]:
    """A dataset's frames, or each person's frame of one number, such as "00"."""
    return sorted(path.glob(f"*/{scan}.png"))


def size(shape: tuple[int, int]) -> str:
    return f"{shape[1]}×{shape[0]}"


@cache
def head() -> Mesh:
    model = builtin_model()
    return Mesh(
        model.mean_mm + model.random_offsets(np.random.default_rng(SEED), 1)[0], model.triangles
    )
