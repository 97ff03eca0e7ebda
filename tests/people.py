"""Generated people for tests, from the built-in GPMM."""

from functools import cache

import numpy as np

from nasion.geometry.meshes import sample_surface, triangle_areas
from nasion.geometry.rotations import head_rotation
from nasion.synthesis.face_models.builtin import builtin_model
from nasion.synthesis.props import Mesh
from nasion.synthesis.scenes import shoot
from nasion.synthesis.sensor import Sensor

model = cache(builtin_model)


@cache
def head(number=0):
    """A neutral head in millimetres, with its nose tip at zero."""
    vertices = model().mean_mm + 0.8 * model().random_offsets(np.random.default_rng(number), 1)[0]
    return Mesh(vertices - vertices[model().nose_tip], model().triangles)


@cache
def cloud(number=0, spacing_mm=2.0):
    mesh = head(number)
    return sample_surface(*mesh, triangle_areas(*mesh) / spacing_mm**2)


def shot(
    number=0, yaw=0, roll=0, distance_mm=600.0, subject=None, around=None, shape=None, **errors
):
    sensor = Sensor(**{"pixel_mm": 2.0, "noise_mm": 0.5} | errors)
    rng, pose = np.random.default_rng(1), head_rotation(yaw, 0, roll)
    subject = subject or head(number)
    return shoot(subject, pose, sensor, rng, distance_mm=distance_mm, around=around, shape=shape)
