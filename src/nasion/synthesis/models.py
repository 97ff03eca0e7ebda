"""Open whichever morphable model the user has."""

from pathlib import Path

from nasion.synthesis.builtin import builtin_model
from nasion.synthesis.ict import read_ict
from nasion.synthesis.morphable import MorphableModel


def load_face_model(path: Path | None = None) -> MorphableModel:
    """ICT-FaceKit from its folder, or the built-in GPMM where there is no path."""
    return builtin_model() if path is None else read_ict(path)
