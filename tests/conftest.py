import os
from pathlib import Path

import numpy as np
import people
import pytest
from hypothesis import settings

from nasion import find_face, read_scan
from nasion.demo import CAMERA, demo_scans
from nasion.synthesis.gpmm import Gpmm

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of other people's scans: $NASION_DATA, or the one beside the checkout."""
    folder = Path(os.environ.get("NASION_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the real scans in $NASION_DATA or ../shared/data")
    return folder


@pytest.fixture(scope="session")
def model():
    """The built-in morphable model."""
    return people.model()


@pytest.fixture(scope="session")
def faces():
    """Two faces of each of five generated people, a person's two side by side."""
    paths = [path for own in demo_scans().values() for path in own[:2]]
    return [find_face(read_scan(path, CAMERA)) for path in paths]


@pytest.fixture(scope="session")
def dense_faces(model):
    """Eight different people, each with more points than Sur3dNet-Face trains on."""
    rng = np.random.default_rng(0)
    return list(Gpmm(people=8, scans=1).faces(model, rng, rng))
