"""The array type that crosses module borders, and the direction of a vector."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
"""Any NumPy array; docstrings give the shape, unit and frame."""


def unit(vectors: Array) -> Array:
    """The directions of (..., D) vectors."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
