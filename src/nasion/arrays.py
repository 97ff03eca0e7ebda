"""Names for the array types that cross module borders."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
"""Any NumPy array; docstrings give the shape, unit and frame."""
