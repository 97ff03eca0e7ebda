"""The Basel Face Model of 2017 or 2019, read from its HDF5 file."""

from pathlib import Path

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.synthesis.face_models.morphable import MorphableModel


def read_basel(path: Path) -> MorphableModel:
    """Read a file such as model2017-1_bfm_nomouth.h5."""
    try:
        import h5py
    except ImportError:
        raise NasionError("Reading a Basel model needs h5py: pip install h5py.") from None

    def offsets_mm(part: h5py.Group) -> Array:
        """B √Λ of equation 8. Some versions store columns already scaled, so they are unscaled."""
        basis = part["model/pcaBasis"][()].T
        lengths = np.maximum(np.linalg.norm(basis, axis=1), 1e-30)
        basis *= (np.sqrt(part["model/pcaVariance"][()]) / lengths)[:, None]
        return basis.reshape(len(basis), -1, 3)

    try:
        with h5py.File(path, "r") as file:
            shape, expression = file["shape"], file["expression"]
            mean_mm = (shape["model/mean"][()] + expression["model/mean"][()]).reshape(-1, 3)
            triangles = shape["representer/cells"][()].T
            return MorphableModel.from_arrays(
                "Basel Face Model", mean_mm, triangles, offsets_mm(shape), offsets_mm(expression)
            )
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise NasionError(
            f"{path} is not a Basel 2017 or 2019 model with shape and expression ({error})."
        ) from None
