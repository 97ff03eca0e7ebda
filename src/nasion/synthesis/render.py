"""Exact depth frames of a mesh."""

import numpy as np

from nasion.arrays import Array
from nasion.geometry.jit import kernel
from nasion.geometry.meshes import rasterise
from nasion.scans import Camera
from nasion.scans.cameras.lens import pixel_rays, ray_lengths

_NEAREST_MM = 10.0


@kernel
def _perspective(vertices_mm: Array, fx: float, fy: float, cx: float, cy: float) -> Array:
    projected = np.zeros((len(vertices_mm), 3), np.float32)
    for i in range(len(vertices_mm)):
        if vertices_mm[i, 2] > _NEAREST_MM:
            inverse = 1.0 / vertices_mm[i, 2]
            projected[i, 0] = cx + fx * vertices_mm[i, 0] * inverse
            projected[i, 1] = cy + fy * vertices_mm[i, 1] * inverse
            projected[i, 2] = inverse
    return projected


def render_depth(
    vertices_mm: Array, triangles: Array, camera: Camera, shape: tuple[int, int]
) -> Array:
    """The depth in mm of the nearest surface at each pixel, as float32 with 0 for none.

    Args:
        vertices_mm: (V, 3) in the camera's axes: x right, y down, z away.
        triangles: (T, 3). Those that reach behind the camera are left out.
        camera: The intrinsics.
        shape: The frame's rows and columns.
    """
    if camera.distortion or camera.along_ray:
        return _through_lens(vertices_mm, triangles, camera.for_frame(*shape))
    cx = (shape[1] - 1) / 2 if camera.cx is None else camera.cx
    cy = (shape[0] - 1) / 2 if camera.cy is None else camera.cy
    fx = -camera.fx if camera.mirrored else camera.fx
    vertices = np.ascontiguousarray(vertices_mm, np.float32)
    projected = _perspective(vertices, float(fx), float(camera.fy), float(cx), float(cy))
    inverse = np.zeros(shape, np.float32)
    rasterise(projected, np.ascontiguousarray(triangles, np.int32), inverse)
    return np.divide(1, inverse, out=inverse, where=inverse > 0)


def _through_lens(vertices_mm: Array, triangles: Array, camera: Camera) -> Array:
    """Look each pixel's ray up in a pinhole frame of twice the resolution, to a quarter pixel."""
    focal = 2 * max(camera.fx, camera.fy)
    pixels = np.round(pixel_rays(camera).clip(-2, 2) * focal).astype(int)
    low = pixels.min(axis=(0, 1))
    u, v = np.moveaxis(pixels - low, -1, 0)
    pinhole = Camera(focal, focal, -low[0], -low[1])
    depth_mm = render_depth(vertices_mm, triangles, pinhole, (v.max() + 1, u.max() + 1))[v, u]
    return depth_mm * ray_lengths(camera) if camera.along_ray else depth_mm
