"""Write a scan's aligned face, and what other tools and networks take of it."""

import io
import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nasion.archive.files import fullest_face
from nasion.arrays import Array
from nasion.encodings.normal_map import NormalMap, SurfaceNormals, clean, z_buffer
from nasion.encodings.point_hierarchy import PointHierarchy, pca_normals
from nasion.errors import NasionError, NoFaceError
from nasion.faces import Face, surface_map
from nasion.faces.face import CROP_RADIUS_MM
from nasion.faces.landmarks import NAMES, find_landmarks
from nasion.files import check_output, write_atomically
from nasion.geometry.sampling import farthest_points
from nasion.scans import Camera, Reading, Scan, scan_suffix
from nasion.scans.files import naming
from nasion.scans.reading import CALIBRATED_SUFFIXES

_DEPTH_RADIUS_MM, _DEPTH_SIZE = 80.0, 128  # Led3D's crop and size.


@dataclass(frozen=True)
class Export:
    """What to write beside each aligned face and its JSON file.

    Attributes:
        mesh: The mesh of fixed topology.
        maps: Depth and normal maps.
        points: A set of this many points with normals, unless it is zero.
    """

    mesh: bool = False
    maps: bool = False
    points: int = 0

    def outputs(self, stem: Path) -> list[Path]:
        """The files that one scan gives."""
        extras = {".mesh.ply": self.mesh, ".maps.npz": self.maps, ".points.npz": self.points}
        endings = [".ply", ".json", *(ending for ending, asked in extras.items() if asked)]
        return [stem.with_name(stem.name + ending) for ending in endings]

    def write(
        self,
        path: Path,
        stem: Path,
        camera: Camera | Reading | None = None,
        *,
        overwrite: bool = False,
    ) -> list[Path]:
        """Export one scan to files whose names begin with `stem`, and return them."""
        (source, scan, face), outputs = fullest_face(path, camera), self.outputs(stem)
        with naming(path):
            contents = self._contents(source, scan, face)
            stem.parent.mkdir(0o700, parents=True, exist_ok=True)
            for output in outputs:
                check_output(output, overwrite=overwrite)
            for output, content in zip(outputs, contents, strict=True):
                write_atomically(output, content)
        return outputs

    def stems(self, paths: Sequence[Path], folder: Path) -> list[Path]:
        """A stem in `folder` for each scan, in the same subfolders. No output is a scan's path.

        A scan keeps its ending where the outputs of two would otherwise have one name.
        """
        whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
        root = os.path.commonpath([path.parent for path in whole])
        long = [folder / path.relative_to(root) for path in whole]
        short = [p.with_name(p.name[: -len(scan_suffix(p) or "") or None] or p.name) for p in long]

        def names(stem: Path) -> list[str]:
            return [str(output).casefold() for output in self.outputs(stem)]

        uses = Counter(name for stem in short for name in names(stem))
        stems = [
            plain if all(uses[name] == 1 for name in names(plain)) else full
            for plain, full in zip(short, long, strict=True)
        ]
        inputs, taken = {os.path.realpath(path) for path in paths}, set()
        frames = (p for p in paths if scan_suffix(p) in CALIBRATED_SUFFIXES)
        calibrations = {os.path.realpath(path.with_suffix(".json")) for path in frames}
        for output in (output for stem in stems for output in self.outputs(stem)):
            if os.path.realpath(output) in inputs:
                raise NasionError(f"{output} is one of the scans; give --out another folder.")
            if os.path.realpath(output) in calibrations:
                raise NasionError(
                    f"{output} is where a frame's calibration lies; give --out another folder."
                )
            if (name := str(output).casefold()) in taken:
                raise NasionError(f"Two scans would both be written to {output}; rename one.")
            taken.add(name)
        return stems

    def _contents(self, source: str, scan: Scan, face: Face) -> list[bytes]:
        landmarks, unit_mm = find_landmarks(face), face.unit_mm
        transform = np.eye(4)
        transform[:3] = np.c_[face.rotation.T * unit_mm, -face.rotation.T @ face.nose_tip_mm]
        record = {
            "source": source,
            "cameras": [str(scan.camera)] if scan.camera else [],
            "unit_mm": unit_mm,
            "others": face.others,
            "scan_to_face": transform.tolist(),
            "landmarks": {
                name: {
                    "seen": bool(seen),
                    "face_mm": point.round(2).tolist(),
                    "scan_mm": (face.rotation @ point + face.nose_tip_mm).round(2).tolist(),
                }
                for name, point, seen in zip(
                    NAMES, landmarks.points_mm, landmarks.seen, strict=True
                )
            },
        }
        contents = [_ply(*aligned(scan, face)), json.dumps(record, indent=1).encode()]
        if self.mesh:
            contents.append(_ply(*landmarks.mesh()))
        if self.maps:
            contents.append(_npz(maps(face)))
        if self.points:
            contents.append(_npz(point_set(face, self.points)))
        return contents


def aligned(scan: Scan, face: Face) -> tuple[Array, Array | None]:
    """The scan's own points and triangles near the nose tip, in millimetres in the face's frame.

    A depth frame gives `Face.points_mm`, which are free of flying pixels.
    """
    if scan.camera:
        return face.points_mm, None
    nose_tip_mm = face.nose_tip_mm - scan.origin * face.unit_mm
    points = (scan.points * face.unit_mm - nose_tip_mm) @ face.rotation
    near = np.linalg.norm(points, axis=1) <= CROP_RADIUS_MM
    if scan.triangles is None:
        return points[near], None
    triangles = scan.triangles[near[scan.triangles].any(axis=1)]
    kept, renumbered = np.unique(triangles, return_inverse=True)
    return points[kept], renumbered.reshape(triangles.shape)


def maps(face: Face) -> dict[str, Array]:
    """Float32 pictures of the face; see docs/archive.md."""
    surface, pixel_mm = surface_map(face), 2 * _DEPTH_RADIUS_MM / _DEPTH_SIZE
    near = face.points_mm[np.linalg.norm(face.points_mm, axis=1) <= _DEPTH_RADIUS_MM]
    normals = NormalMap().encode(face)["normals"]  # It refuses a face with too few points.
    height = clean(z_buffer(near, pixel_mm))[2 : 2 + _DEPTH_SIZE, 2 : 2 + _DEPTH_SIZE]
    return {
        "depth_mm": np.where(height > 0, _DEPTH_RADIUS_MM + 1 - height, np.float32(np.nan)),
        "normals": normals,
        "surface_mm": surface.residual_mm,
        "surface_normals": SurfaceNormals(len(surface.density)).of_surface(surface),
    }


def point_set(face: Face, count: int) -> dict[str, Array]:
    """Evenly spread points with their normals. A face with fewer than `count` repeats them."""
    paper = PointHierarchy()
    reach_mm = paper.reach_mm + paper.reach_dither_mm
    points = face.points_mm[np.linalg.norm(face.points_mm, axis=1) <= reach_mm]
    if not len(points):
        raise NoFaceError("The face has no points near its nose.")
    normals = pca_normals(points, paper.normal_radius_mm)[0]
    spread = farthest_points(points, np.ones(len(points), np.float32), min(count, len(points)))
    rows = np.resize(spread, count)
    return {"points_mm": points[rows], "normals": normals[rows].astype(np.float32)}


def _ply(vertices: Array, triangles: Array | None, seen: Array | None = None) -> bytes:
    import trimesh

    if triangles is None:
        return trimesh.PointCloud(vertices).export(file_type="ply")
    mesh = trimesh.Trimesh(vertices, triangles, process=False)
    if seen is not None:
        mesh.vertex_attributes["seen"] = seen.astype(np.uint8)
    return trimesh.exchange.ply.export_ply(mesh)


def _npz(arrays: dict[str, Array]) -> bytes:
    np.savez_compressed(content := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    return content.getvalue()
