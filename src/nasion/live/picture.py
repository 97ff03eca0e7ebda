"""A depth frame as a shaded picture."""

import numpy as np

from nasion.arrays import Array
from nasion.geometry.fields import blur


def shaded(depth_mm: Array, focal_px: float, farthest_mm: float, blur_px: float = 1.2) -> Array:
    """Brightness from 0 to 1, lit from the upper left; 0 for no reading, and beyond the limit."""
    near = ((depth_mm > 0) & (depth_mm < farthest_mm)).astype(np.float32)
    smooth_mm = blur(depth_mm * near, blur_px) / (blur(near, blur_px) + np.float32(1e-6))
    padded, pixel_mm = np.pad(smooth_mm, 1, "edge"), np.maximum(smooth_mm, 1) / np.float32(focal_px)
    down = (padded[2:, 1:-1] - padded[:-2, 1:-1]) / (2 * pixel_mm)
    right = (padded[1:-1, 2:] - padded[1:-1, :-2]) / (2 * pixel_mm)
    lit = (0.82 - 0.35 * right - 0.45 * down) / np.sqrt(1 + right**2 + down**2)
    return near * (0.15 + 0.85 * lit.clip(0, 1))
