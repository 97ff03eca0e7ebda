"""Open whichever morphable model the user has."""

from pathlib import Path

from nasion.errors import NasionError
from nasion.synthesis.face_models.basel import read_basel
from nasion.synthesis.face_models.builtin import builtin_model
from nasion.synthesis.face_models.flame import read_flame
from nasion.synthesis.face_models.ict import read_ict
from nasion.synthesis.face_models.morphable import MorphableModel

_READERS = {".h5": read_basel, ".hdf5": read_basel, ".pkl": read_flame, ".npz": read_flame}


def load_face_model(path: Path | None = None) -> MorphableModel:
    """ICT-FaceKit's folder, a Basel or FLAME file, or the built-in GPMM where there is no path."""
    if path is None:
        return builtin_model()
    if path.is_dir():
        return read_ict(path)
    if not path.is_file() or path.suffix.lower() not in _READERS:
        raise NasionError(
            f"There is no face model at {path}. Give ICT-FaceKit's folder (see `nasion "
            "download-ict`), a Basel .h5 file, or a FLAME .pkl or .npz file."
        )
    return _READERS[path.suffix.lower()](path)
