"""Normal maps: Led3D's preprocessing with its augmentations, and a registered variant."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image

from nasion.arrays import Array
from nasion.errors import NasionError, NoFaceError
from nasion.faces.average import average_face
from nasion.faces.face import Face
from nasion.faces.surface import MAP_SIZE, SurfaceMap, surface_map
from nasion.geometry.fields import blur
from nasion.geometry.radial import unproject
from nasion.geometry.rotations import head_rotation

_CROP_MM = 80.0
_LEAST_POINTS = 100
_RELIEF = 255 / 128  # Led3D's 255 levels of depth, over the width of its picture.


class Variant(NamedTuple):
    """One way to show a face. `jitter` is a variance, of depth scaled to 0..1."""

    yaw_deg: float = 0.0
    pitch_deg: float = 0.0
    jitter: float = 0.0
    zoom: float = 1.0


AUGMENTATIONS = (
    *(Variant(yaw_deg=angle) for angle in (-60, -40, -20, 20, 40, 60)),
    *(Variant(pitch_deg=angle) for angle in (-40, -20, 20, 40)),
    Variant(jitter=2e-5),
    Variant(zoom=1.1),
)


@dataclass(frozen=True)
class NormalMap:
    """Led3D's input: normals of a cleaned depth picture that fills a square.

    Attributes:
        size: The square's side.
        augmented: In training, show the face as it is or under one of the 12 `AUGMENTATIONS`.
    """

    size: int = 128
    augmented: bool = True

    def __post_init__(self) -> None:
        if not 16 <= self.size <= 512:
            raise NasionError("encoding.size must lie from 16 to 512.")

    def encode(self, face: Face, rng: np.random.Generator | None = None) -> dict[str, Array]:
        """`normals`, (3, size, size) float32, zero beside the face."""
        variants = (Variant(), *AUGMENTATIONS)
        variant = variants[rng.integers(len(variants)) if rng and self.augmented else 0]
        return {"normals": self.view(face, variant, np.random.default_rng(rng or 0))}

    def view(self, face: Face, variant: Variant, rng: np.random.Generator) -> Array:
        """The normal map of one variant."""
        points = face.points_mm[np.linalg.norm(face.points_mm, axis=1) <= _CROP_MM]
        turned = points @ head_rotation(variant.yaw_deg, variant.pitch_deg, 0).T
        depth, seen = _framed(clean(z_buffer(turned, _spacing_mm(points) / 2)), variant.zoom)
        if variant.jitter:
            depth = depth + rng.normal(0, variant.jitter**0.5, depth.shape)
        down, right = np.gradient(depth * _RELIEF * len(depth))
        normals = np.stack([-right, down, np.ones_like(down)]) / np.sqrt(1 + right**2 + down**2)
        return _resized(normals * _neighbours(seen).all(axis=0), self.size)


@dataclass(frozen=True)
class SurfaceNormals:
    """Normals of the registered surface, which keeps the face's size and fine alignment.

    A small network learns from these far sooner than from `NormalMap`.
    """

    size: int = 32

    def __post_init__(self) -> None:
        if not 16 <= self.size <= MAP_SIZE:
            raise NasionError(f"encoding.size must lie from 16 to {MAP_SIZE}.")

    def encode(self, face: Face, rng: np.random.Generator | None = None) -> dict[str, Array]:
        """`normals`, (3, size, size) float32, which fade to zero where nothing was seen."""
        return {"normals": self.of_surface(surface_map(face))}

    def of_surface(self, surface: SurfaceMap) -> Array:
        """The normal map of a face that is already registered."""
        weight = np.minimum(surface.density * 4, 1)
        seen = blur(weight, 0.7)
        offset_mm = blur(surface.offset_mm * weight, 0.7) / (seen + 1e-3)
        points = unproject(average_face().window(len(seen)) + offset_mm, surface.step_mm)
        (a, b, c), (d, e, f) = np.gradient(points.transpose(2, 0, 1).copy(), axis=(1, 2))
        # Cross products are averaged before they are normalised, so that noise cancels.
        planes = _resized([b * f - c * e, c * d - a * f, a * e - b * d, seen], self.size)
        return planes[:3] / np.linalg.norm(planes[:3], axis=0) * planes[3]


def _spacing_mm(points_mm: Array) -> float:
    """The distance between neighbouring points, seen from the front."""
    if len(points_mm) < _LEAST_POINTS:
        raise NoFaceError(f"The face has only {len(points_mm)} points near its nose. Move closer.")
    area_mm2 = 8.0**2 * len(np.unique(points_mm[:, :2] // 8 @ (1, 100)))
    return max(float(np.sqrt(area_mm2 / len(points_mm))), 1.25)


def z_buffer(points_mm: Array, pixel_mm: float) -> Array:
    """The height of the nearest point in each pixel, 0 for none; a point covers 2 x 2 pixels."""
    side = int(2 * _CROP_MM / pixel_mm) + 6
    column, row = (2 + (_CROP_MM + points_mm[:, :2] * (1, -1)) / pixel_mm).astype(int).T
    height = np.zeros((side, side), np.float32)
    above_mm = (points_mm[:, 2] + _CROP_MM + 1).astype(np.float32)
    for down, right in product((0, 1), repeat=2):
        np.maximum.at(height, (row + down, column + right), above_mm)
    return height


def clean(height: Array) -> Array:
    """A 3 x 3 median, then the largest region alone, with its holes filled."""
    from scipy import ndimage  # Slow to import, and only this encoding needs it.

    # Points that lie off the pixel grid leave cracks, which would split the region.
    height = _filled(height, blur((height > 0).astype(np.float32), 1.5) > 0.45)
    height = np.partition(_neighbours(height), 4, axis=0)[4]
    regions, _ = ndimage.label(height > 0)
    face = regions == 1 + np.bincount(regions.ravel(), minlength=2)[1:].argmax()
    if np.count_nonzero(face) < _LEAST_POINTS:
        raise NoFaceError("The face's points are too scattered to form a surface. Move closer.")
    return _filled(height * face, ndimage.binary_fill_holes(face))


def _filled(height: Array, wanted: Array) -> Array:
    """Give the empty pixels among those wanted the mean of their nearest neighbours."""
    for sigma in (1.0, 2.0, 4.0, 8.0, 16.0, 32.0):
        if not (empty := wanted & (height == 0)).any():
            break
        weight = blur((height > 0).astype(np.float32), sigma)
        height = np.where(empty & (weight > 0.01), blur(height, sigma) / (weight + 1e-9), height)
    return height


def _framed(height: Array, zoom: float) -> tuple[Array, Array]:
    """The bounding box, stretched to 0..1 in depth and padded to a square, and where it is seen."""
    rows, columns = np.nonzero(height)
    box = height[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    side, values = max(box.shape), box[box > 0]
    square = np.pad(box, [((side - n) // 2, (side - n + 1) // 2) for n in box.shape])
    margin = round(side * (1 - 1 / zoom) / 2)
    square = square[margin : side - margin, margin : side - margin]
    return (square - values.min()) / max(np.ptp(values), 1e-6), square > 0


def _neighbours(picture: Array) -> Array:
    """(9, H, W): each pixel's 3 x 3 neighbourhood, with zeros beyond the border."""
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(picture, 1), picture.shape)
    return windows.reshape(9, *picture.shape)


def _resized(planes: Iterable[Array], size: int) -> Array:
    pictures = (Image.fromarray(plane.astype(np.float32, copy=False)) for plane in planes)
    return np.stack([np.asarray(p.resize((size, size), Image.Resampling.BOX)) for p in pictures])
