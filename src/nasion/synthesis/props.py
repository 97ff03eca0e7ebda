"""What surrounds a face: hair, a body, things in front of it, and a room.

Each function works in the head's canonical frame, unless it says otherwise.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import grey_closing

from nasion.arrays import Array
from nasion.geometry.fields import random_field
from nasion.geometry.meshes import grid_triangles
from nasion.geometry.radial import outermost, unproject
from nasion.geometry.registration import to_frame
from nasion.geometry.rotations import head_rotation, random_rotation


class Mesh(NamedTuple):
    """(V, 3) vertices in millimetres and (T, 3) triangles."""

    vertices_mm: Array
    triangles: Array

    def moved(self, rotation: Array, shift_mm: ArrayLike = 0.0) -> "Mesh":
        """The mesh turned about zero, then shifted."""
        back = np.ascontiguousarray(rotation.T)
        origin = -back @ np.broadcast_to(shift_mm, 3)
        return Mesh(to_frame(self.vertices_mm, back, origin, np.inf), self.triangles)


def join(meshes: list[Mesh]) -> Mesh:
    """One mesh that holds them all."""
    starts = np.cumsum([0] + [len(mesh.vertices_mm) for mesh in meshes[:-1]], dtype=np.int32)
    triangles = [mesh.triangles + start for mesh, start in zip(meshes, starts, strict=True)]
    return Mesh(np.concatenate([mesh.vertices_mm for mesh in meshes]), np.concatenate(triangles))


@cache
def _sphere(rings: int) -> Mesh:
    polar, around = np.mgrid[0 : np.pi : rings * 1j, 0 : 2 * np.pi : 2j * rings]
    points = np.stack(
        [np.sin(polar) * np.cos(around), np.cos(polar), np.sin(polar) * np.sin(around)], axis=-1
    )
    return Mesh(points.reshape(-1, 3).astype(np.float32), grid_triangles(np.ones_like(polar, bool)))


def ellipsoid(
    centre_mm: ArrayLike, radii_mm: ArrayLike, *, boxy: float = 1.0, rings: int = 12
) -> Mesh:
    """An ellipsoid, which `boxy` below 1 swells toward a box."""
    unit, triangles = _sphere(rings)
    vertices = np.sign(unit) * np.abs(unit) ** boxy * np.asarray(radii_mm) + np.asarray(centre_mm)
    return Mesh(vertices.astype(np.float32), triangles)


def lumpy(mesh: Mesh, scale_mm: float, sigma_mm: float, rng: np.random.Generator) -> Mesh:
    """The mesh with folds and dents."""
    lumps = np.float32(sigma_mm) * random_field(mesh.vertices_mm, scale_mm, rng)
    return Mesh(mesh.vertices_mm + lumps, mesh.triangles)


def grow_hair(head_mm: Array, rng: np.random.Generator) -> Array:
    """The head's vertices, raised into hair behind a random hairline, at times with a beard."""
    x, y, z = np.ascontiguousarray(head_mm.T)
    fringe = rng.uniform(42, 80) if rng.random() < 0.3 else rng.uniform(80, 135)
    hairline = fringe + rng.normal(0, 0.15) * x - rng.uniform(0, 25) * (x / 60) ** 2
    hairline += rng.uniform(0, 9) * np.sin(x / rng.uniform(6, 20) + rng.uniform(0, 7))
    hairline -= 2.5 * np.maximum(-z - rng.uniform(65, 105), 0)
    depth = np.clip((y - np.maximum(hairline, -60)) / rng.uniform(4, 35), 0, 1) * rng.uniform(2, 25)
    if rng.random() < 0.08:
        depth += np.clip((-y - 18 - 0.15 * z) / 25, 0, 1) * (y > -100) * rng.uniform(1, 7)
    depth *= 1 + rng.uniform(0.15, 1.0) * (rng.random(len(depth), np.float32) - 0.5)
    up, out = y - 25, z + 110  # From the middle of the skull.
    lift = depth / np.sqrt(x * x + up * up + out * out)
    return np.stack([x + lift * x, y + lift * up, z + lift * out], axis=1)


def long_hair(rng: np.random.Generator) -> Mesh:
    """Hair that hangs beside both cheeks."""
    curtains = [
        ellipsoid(
            (side * rng.uniform(74, 92), rng.uniform(-50, 10), rng.uniform(-120, -90)),
            (rng.uniform(14, 26), rng.uniform(90, 170), rng.uniform(45, 65)),
            boxy=0.8,
        )
        for side in (-1, 1)
    ]
    return lumpy(join(curtains), 30.0, 3.0, rng)


def body(rng: np.random.Generator) -> Mesh:
    """Neck, shoulders, chest and upper arms, in clothes."""
    width = rng.uniform(170, 230)
    parts = [
        ellipsoid((0, -120, -125), (55, 90, 58), boxy=0.7),
        ellipsoid((0, -420, -135), (width, 270, rng.uniform(95, 130)), boxy=0.7, rings=30),
        *(ellipsoid((x, -360, -140), (52, 170, 55), boxy=0.8) for x in (-width, width)),
    ]
    return lumpy(join(parts), rng.uniform(30, 80), rng.uniform(1, 6), rng)


def hand(rng: np.random.Generator) -> Mesh:
    """A hand held over an eye, a cheek or the mouth."""
    parts = [ellipsoid((0, -65, 0), (40, 50, 14))]
    parts += [ellipsoid((x, rng.uniform(-5, 10), 0), (9, 45, 9), rings=8) for x in (-28, -9, 9, 28)]
    angle = rng.uniform(-115, 115)
    away = head_rotation(0, 0, angle) @ np.array([0, -rng.uniform(62, 95), rng.uniform(-12, 15)])
    return join(parts).moved(head_rotation(rng.normal(0, 15), rng.normal(0, 10), angle), away)


def held_object(rng: np.random.Generator) -> Mesh:
    """A fist, a cup, a phone or a cap's edge, against any part of the face but the nose."""
    angle, reach_mm = rng.uniform(-180, 180), rng.uniform(42, 85)
    radii = rng.uniform(22, 70), rng.uniform(18, reach_mm / 2 + 3), rng.uniform(8, 30)
    turn = head_rotation(0, 0, angle)
    x, y, _ = turn @ (0.0, reach_mm, 0.0)
    skin_mm = -18 - x * x / 110 - y * y / 600
    thing = ellipsoid(0.0, radii, boxy=rng.uniform(0.6, 1.1))
    lean = head_rotation(rng.uniform(0, 0.5) * x, rng.normal(0, 10), 0)
    return thing.moved(lean @ turn, (x, y + 5, skin_mm + rng.uniform(-3, 22)))


def spectacles(rng: np.random.Generator) -> tuple[Mesh, Mesh]:
    """A frame of two rims and a bridge, and its lenses."""
    y_mm, z_mm = rng.uniform(26, 40), rng.uniform(-22, -8)
    middle_mm, width_mm, height_mm = rng.uniform(30, 35), rng.uniform(22, 28), rng.uniform(14, 23)
    around, across = np.mgrid[0 : 2 * np.pi : 20j, 0:1:2j]
    curve, inner = rng.uniform(0, 0.004), rng.uniform(0.72, 0.92)
    cos, sin = (np.sign(f(around)) * np.abs(f(around)) ** 0.8 for f in (np.cos, np.sin))

    def pair(size: Array) -> list[Mesh]:
        x, y = middle_mm + width_mm * size * cos, y_mm + height_mm * size * sin
        ring = np.stack([x, y, z_mm - curve * x**2], axis=-1).reshape(-1, 3).astype(np.float32)
        left = Mesh(ring, grid_triangles(np.ones_like(x, bool)))
        return [left, left.moved(np.diag([-1.0, 1, 1]))]

    bridge = ellipsoid((0, y_mm + 5, z_mm), (12, 2.5, 2.5), rings=6)
    return join([*pair(1 - across * (1 - inner)), bridge]), join(pair(inner * (1 - across)))


def glasses(rng: np.random.Generator) -> Mesh:
    """Spectacles whose lenses the sensor sees through or, if they are dark, takes for a surface."""
    frame, lenses = spectacles(rng)
    return join([frame, lenses]) if rng.random() < 0.2 else frame


def mask(rng: np.random.Generator) -> Mesh:
    """A mask or a scarf over the mouth and chin."""
    cloth = ellipsoid((0, rng.uniform(-68, -55), -62), (74, 50, 68), boxy=0.8, rings=16)
    return lumpy(cloth, 20.0, 1.5, rng)


def cloth_mask(head: Mesh, rng: np.random.Generator) -> Mesh:
    """Cloth or a stiff cup over the nose, mouth and chin, which bridges the hollows under it."""
    step_mm, size = 5.0, 48
    skin = outermost(*head, step_mm, size)
    x, y, _ = np.moveaxis(unproject(skin, step_mm), -1, 0)
    sag = -np.square(np.arange(-10, 11) * step_mm) / rng.uniform(30, 250)
    cloth = grey_closing(skin, structure=sag[:, None] + sag) + rng.uniform(0.5, 5)
    pouch = np.exp(-np.square(x / 45) - np.square((y + rng.uniform(20, 45)) / 35))
    cloth += pouch * rng.uniform(0, 18) * (rng.random() < 0.5)
    cloth += rng.uniform(0, 1.5) * np.sin(y / rng.uniform(2, 5)) * (rng.random() < 0.5)
    top_mm = rng.uniform(6, 28) - np.abs(x) * rng.uniform(0, 0.35)
    worn = (skin > 0) & (y < top_mm) & (y > rng.uniform(-110, -80)) & (np.abs(x) < 72)
    vertices = unproject(cloth.astype(np.float32), step_mm).reshape(-1, 3)
    return lumpy(Mesh(vertices, grid_triangles(worn)), 20.0, rng.uniform(0, 1.2), rng)


def clutter(rng: np.random.Generator) -> Mesh:
    """A ball, a box, a cushion or a heap of them, of about a head's size, around zero."""
    parts = []
    for part in range(rng.integers(1, 5)):
        radii = rng.uniform(12, 70, 3) if part else rng.uniform(50, 130, rng.choice([1, 3]))
        thing = ellipsoid(0.0, radii, boxy=rng.choice([0.3, 0.6, 1.0, 1.0]), rings=24)
        parts.append(thing.moved(random_rotation(rng), rng.normal(0, 45, 3) * (part > 0)))
    return lumpy(join(parts), rng.uniform(20, 70), rng.uniform(0, 8) * (rng.random() < 0.7), rng)


def photograph(rng: np.random.Generator) -> Mesh:
    """A sheet of paper facing +z: flat, bent, folded or creased."""
    y, x = np.mgrid[-140:140:40j, -100:100:41j]
    bend, fold = rng.uniform(0, 1, 2) * (rng.random(2) < (0.7, 0.3))
    z = -bend * x**2 / 110 - fold * np.abs(x)
    points = np.stack([x, y, z], axis=-1).reshape(-1, 3).astype(np.float32)
    sheet = Mesh(points, grid_triangles(np.ones_like(x, bool)))
    return lumpy(sheet, rng.uniform(25, 80), rng.uniform(0, 4), rng)


def wall(distance_mm: float, rng: np.random.Generator) -> Mesh:
    """A slanted wall, in the camera's axes."""
    corners = 1.5 * distance_mm * np.array([[-1, -1, 0], [1, -1, 0], [-1, 1, 0], [1, 1, 0]])
    plane = Mesh(corners.astype(np.float32), grid_triangles(np.ones((2, 2), bool)))
    return plane.moved(head_rotation(rng.uniform(-15, 15), 0, 0), (0, 0, distance_mm))
