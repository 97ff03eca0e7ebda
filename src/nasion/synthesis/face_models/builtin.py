"""A GPMM that needs no download: Gaussian-process kernels around the shipped average face."""

import numpy as np

from nasion.arrays import Array
from nasion.faces.average import SIZE, STEP_MM, average_face
from nasion.geometry.meshes import grid_triangles
from nasion.geometry.radial import project, unproject
from nasion.synthesis import props
from nasion.synthesis.face_models.morphable import MorphableModel

# Blendshapes as Gaussian kernels: the centre on the left side, the width, and the movement there.
_KERNELS_MM = {
    "mouthSmile": ((26, -32, -26), 18, (7, 7, -6)),
    "mouthStretch": ((26, -36, -26), 16, (6, -4, -3)),
    "mouthFrown": ((24, -38, -26), 14, (0, -5, 0)),
    "mouthUpperUp": ((9, -26, -12), 11, (0, 4, 1)),
    "mouthPucker": ((6, -35, -13), 16, (-2, 0, 4)),
    "cheekSquint": ((40, 8, -32), 18, (0, 3, 3)),
    "cheekPuff": ((42, -25, -38), 20, (5, 0, 5)),
    "noseSneer": ((14, 5, -18), 13, (0, 3, 0.5)),
    "browDown": ((22, 52, -20), 17, (-2, -4, 1)),
    "browInnerUp": ((14, 55, -18), 18, (0, 5, 0)),
    "browOuterUp": ((45, 52, -32), 18, (0, 5, 0)),
    "eyeBlink": ((32, 34, -32), 8, (0, 0, 1.5)),
}
_LIPS_Y_MM = -35.0
_SHAPE_MODES = 12


def builtin_model() -> MorphableModel:
    """The average face on a plain skull, with its coarse modes and kernel expressions."""
    average = average_face()
    face = unproject(average.radius_mm, STEP_MM).reshape(-1, 3)
    outward = unproject(average.radius_mm + 1, STEP_MM).reshape(-1, 3) - face
    skull = props.ellipsoid((0, 25, -135), (72, 95, 80), rings=20)
    cells = project(skull.vertices_mm, STEP_MM, SIZE)[:, :2]
    under_face = np.abs(cells - (SIZE - 1) / 2).max(axis=1) < (SIZE - 1) / 2
    skull = skull._replace(triangles=skull.triangles[~under_face[skull.triangles].all(axis=1)])
    mesh = props.join([props.Mesh(face, grid_triangles(np.ones((SIZE, SIZE), bool))), skull])
    mean = mesh.vertices_mm - face[face[:, 2].argmax()]

    shape = np.zeros((_SHAPE_MODES, *mean.shape), np.float32)
    shape[:, : len(face)] = average.modes_mm[:_SHAPE_MODES].reshape(_SHAPE_MODES, -1, 1) * outward
    expressions = {"jawOpen": _open_jaw(mean)}
    for name, (centre, width, movement) in _KERNELS_MM.items():
        for side, mirror in (("L", np.array([1, 1, 1])), ("R", np.array([-1, 1, 1]))):
            reach = np.exp(-0.5 * np.sum((mean - mirror * centre) ** 2, axis=1) / width**2)
            expressions[f"{name}_{side}"] = np.outer(reach, mirror * movement)
    offsets = np.array(list(expressions.values()), np.float32)
    return MorphableModel(
        "built-in GPMM", mean, mesh.triangles, shape, offsets, tuple(expressions), deformation=1.4
    )


def _open_jaw(mean_mm: Array) -> Array:
    """Swing what lies below the lips about the jaw's hinge, and sink the gap between them."""
    x, y, z = mean_mm.T
    below = np.clip(0.5 + (_LIPS_Y_MM - y) / (6 + x**2 / 45), 0, 1)
    swing = 0.2 * below * np.stack([0 * x, -(z + 110), y - 5])
    swing[2] -= 60 * below * (1 - below) * np.exp(-((x / 20) ** 2))
    return swing.T
