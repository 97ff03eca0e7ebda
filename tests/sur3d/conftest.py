import numpy as np
import pytest

from nasion.synthesis.builtin import builtin_model
from nasion.synthesis.gpmm import Gpmm


@pytest.fixture(scope="session")
def model():
    return builtin_model()


@pytest.fixture(scope="session")
def faces(model):
    """Eight different people, each with more points than the paper trains on."""
    rng = np.random.default_rng(0)
    return list(Gpmm(people=8, scans=1).faces(model, rng, rng))
