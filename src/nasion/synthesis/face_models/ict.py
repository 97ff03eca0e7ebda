"""ICT-FaceKit, read from its published layout."""

import json
from pathlib import Path

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError
from nasion.parallel import map_in_order
from nasion.scans.formats.wavefront import read_obj
from nasion.synthesis.face_models.morphable import MorphableModel

_VERTICES = 26_719
_NOSE_TIP = 4857
_SKIN_END = 11_248  # Face, head and neck come first; then sockets, gums, teeth and eyeballs.
_TEETH = slice(14_062, 21_451)  # With the gums and the tongue.
_INNER_LIPS = 5533, 5517  # The middle of the upper one, and of the lower.
_EYEBALLS_END = 24_591  # The rest are tear films and lashes, which no sensor resolves.
_PARTING = ("mouthUpperUp", "mouthLowerDown")


def read_ict(folder: Path) -> MorphableModel:
    """Read the `FaceXModel` folder, or the checkout that holds it."""
    if (folder / "FaceXModel").is_dir():
        folder /= "FaceXModel"
    try:
        names = tuple(json.loads((folder / "vertex_indices.json").read_bytes())["expressions"])
    except (OSError, ValueError, KeyError) as error:
        raise NasionError(
            f"{folder} is not ICT-FaceKit's FaceXModel folder: it needs vertex_indices.json."
        ) from error

    def read_mm(stem: str) -> tuple[Array, Array]:
        vertices_cm, triangles = read_obj(folder / f"{stem}.obj", faces="neutral" in stem)
        if len(vertices_cm) != _VERTICES:
            raise NasionError(f"{stem}.obj has {len(vertices_cm)} vertices, not {_VERTICES}.")
        return (10 * vertices_cm).astype(np.float32), triangles

    def read_offsets(stems: list[str]) -> Array:
        return np.stack([vertices - mean for vertices, _ in map_in_order(read_mm, stems)])

    mean, triangles = read_mm("generic_neutral_mesh")
    shape = read_offsets([f"identity{mode:03}" for mode in range(100)])
    expression = read_offsets(list(names))
    _close_lips(mean, shape, expression[[name.startswith(_PARTING) for name in names]].sum(axis=0))
    opening = expression[[name in ("jawOpen", "eyeBlink_L", "eyeBlink_R") for name in names]]
    kept, triangles = _thin(mean - mean[_NOSE_TIP], opening.sum(axis=0), triangles)
    return MorphableModel(
        "ICT-FaceKit",
        mean[kept] - mean[_NOSE_TIP],
        triangles,
        np.ascontiguousarray(shape[:, kept]),
        np.ascontiguousarray(expression[:, kept]),
        names,
    )


def _close_lips(mean_mm: Array, shape_mm: Array, parting_mm: Array) -> None:
    """Keep the teeth behind the lips of every neutral face, in place.

    The identity modes also part the lips or press them through each other, as the people who were
    scanned happened to hold them. That is no part of identity, so it is taken out.
    """
    upper, lower = _INNER_LIPS
    gaps_mm = shape_mm[:, upper, 1] - shape_mm[:, lower, 1]
    shape_mm -= gaps_mm[:, None, None] * parting_mm / (parting_mm[upper, 1] - parting_mm[lower, 1])
    mean_mm[_TEETH, 2] -= 2


def _thin(mean_mm: Array, opening_mm: Array, triangles: Array) -> tuple[Array, Array]:
    """Merge vertices that lie close and stay close as the jaw and the eyelids move.

    Most of the mesh is teeth, sockets and detail that no sensor resolves, so this cuts the cost
    of a scan to a third. Returns the rows that stay, and the triangles between them.
    """
    rows = np.arange(_EYEBALLS_END)
    inner = rows >= _SKIN_END
    z_mm = mean_mm[rows, 2]
    # Merged coarsely, the front teeth would be fangs with gaps between them.
    voxel_mm = np.select([z_mm > -34, inner, z_mm < -110], [2.5, 6.0, 10.0], 2.5)[:, None]
    voxels = np.round(np.hstack([mean_mm[rows], opening_mm[rows] / 2]) / voxel_mm)
    keys = np.column_stack([inner, voxel_mm, voxels])
    _, kept, merged = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    triangles = merged[triangles[(triangles < _EYEBALLS_END).all(axis=1)]]
    distinct = (triangles != np.roll(triangles, 1, axis=1)).all(axis=1)
    return kept, np.unique(triangles[distinct], axis=0).astype(np.int32)
