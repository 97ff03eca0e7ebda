"""Recognise people from the 3D shape of their face."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nasion.errors import MixtureError, NasionError, NoFaceError

if TYPE_CHECKING:
    from nasion.faces import Face, find_face, find_faces, refind_face
    from nasion.gallery import Gallery
    from nasion.live import GuidedEnrolment, Tracker
    from nasion.recognition import Comparison, Recognizer, Template
    from nasion.scans import Camera, Reading, Scan, read_scan, read_scans

# Loaded on first use, so that `nasion --help` pays for neither numba nor ONNX Runtime.
_LAYER_OF = {
    "Camera": "scans",
    "Comparison": "recognition",
    "Face": "faces",
    "Gallery": "gallery",
    "GuidedEnrolment": "live",
    "Reading": "scans",
    "Recognizer": "recognition",
    "Scan": "scans",
    "Template": "recognition",
    "Tracker": "live",
    "find_face": "faces",
    "find_faces": "faces",
    "read_scan": "scans",
    "read_scans": "scans",
    "refind_face": "faces",
}

__all__ = [
    "Camera",
    "Comparison",
    "Face",
    "Gallery",
    "GuidedEnrolment",
    "MixtureError",
    "NasionError",
    "NoFaceError",
    "Reading",
    "Recognizer",
    "Scan",
    "Template",
    "Tracker",
    "find_face",
    "find_faces",
    "read_scan",
    "read_scans",
    "refind_face",
]


def __getattr__(name: str) -> Any:
    if name not in _LAYER_OF:
        raise AttributeError(f"module 'nasion' has no attribute {name!r}")
    return getattr(import_module(f"nasion.{_LAYER_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
