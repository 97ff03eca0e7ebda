"""Find and align the face in a scan, and encode it for a network."""

from nasion.faces.detection.finder import find_face, find_faces, refind_face
from nasion.faces.face import Face
from nasion.faces.surface import SurfaceMap, surface_map

__all__ = ["Face", "SurfaceMap", "find_face", "find_faces", "refind_face", "surface_map"]
