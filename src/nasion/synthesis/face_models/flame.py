"""FLAME, read from its published pickle without running anything that the file names."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.geometry.rotations import rotvec_to_matrix
from nasion.synthesis.face_models.morphable import MorphableModel

_IDENTITY_MODES = 300
_JAW_JOINT = 2
_OPEN_JAW_RADIANS = 0.3


class _Inert:
    """Stands for every class and function in a pickle, and only notes what it is given."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return _Inert


def _array(noted: Any) -> Array:
    """The numbers of a pickled NumPy array, chumpy array or SciPy matrix of compressed columns."""
    if isinstance(noted, np.ndarray):
        return noted
    state = noted.state
    if isinstance(state, dict) and "indptr" in state:
        values, rows, starts = (_array(state[key]) for key in ("data", "indices", "indptr"))
        matrix = np.zeros(state["_shape"])
        matrix[rows, np.repeat(np.arange(len(starts) - 1), np.diff(starts))] = values
        return matrix
    if isinstance(state, dict):
        return _array(state["x"])
    if state is None:  # Protocol 5.
        data, dtype, shape, order = noted.arguments
    else:
        _, shape, dtype, fortran, data = state
        order = "F" if fortran else "C"
    data = data.arguments[0] if isinstance(data, _Inert) else data
    content = data.encode("latin1") if isinstance(data, str) else data
    # frombuffer refuses an array of objects.
    return np.frombuffer(content, dtype.state[1] + dtype.arguments[0]).reshape(shape, order=order)


def read_flame(path: Path) -> MorphableModel:
    """Read a file such as generic_model.pkl, or an .npz of the same arrays."""
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".npz":
                return _model(np.load(file, allow_pickle=False))
            return _model(_InertUnpickler(file, encoding="latin1").load())
    except NasionError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise NasionError(
            f"{path} is not a FLAME model with v_template, f, shapedirs, J_regressor and weights "
            f"as arrays of numbers ({type(error).__name__}: {error})."
        ) from None


def _model(parts: Mapping[str, Any]) -> MorphableModel:
    """FLAME's jaw is a joint, so its opening is added to the expressions as a blendshape."""
    mean_mm = 1000 * _array(parts["v_template"])
    offsets_mm = 1000 * _array(parts["shapedirs"]).transpose(2, 0, 1)
    from_hinge_mm = mean_mm - _array(parts["J_regressor"])[_JAW_JOINT] @ mean_mm
    swing_mm = from_hinge_mm @ rotvec_to_matrix(_OPEN_JAW_RADIANS, 0.0, 0.0).T - from_hinge_mm
    jaw_mm = _array(parts["weights"])[:, _JAW_JOINT, None] * swing_mm
    shape_mm, expression_mm = np.split(offsets_mm, [_IDENTITY_MODES])
    names = ("",) * len(expression_mm) + ("jawOpen",)
    return MorphableModel.from_arrays(
        "FLAME", mean_mm, _array(parts["f"]), shape_mm, np.vstack([expression_mm, [jaw_mm]]), names
    )
