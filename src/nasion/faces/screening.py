"""Refuse a face that no model can tell from others, and say why a poor one is poor."""

from functools import cache
from typing import Any

import numpy as np

from nasion.arrays import Array
from nasion.errors import NoFaceError
from nasion.faces.average import DATA, average_face, central
from nasion.faces.face import Face
from nasion.faces.runtime import open_network
from nasion.faces.surface import SEEN, channels, coarse_map, coverage, detail, surface_map

_LEAST_COVERAGE, _FULL_COVERAGE = 0.3, 0.8
_LEAST_DETAIL = 0.4
MOST_STEP_MM = 11.0  # Of a frame to enrol. Hardly any with coarser depth matches its owner.
# Log odds of a mask. A masked probe that passes only goes unknown; a masked enrolment would last.
SURELY_MASKED, LIKELY_MASKED = 2.0, 0.0


def screen(face: Face) -> float:
    """How fully the face shows, from 0 to 1.

    Raises:
        NoFaceError: It wears a mask, or too little of it shows. Scraps would all embed alike.
    """
    coarse = coarse_map(face)
    seen = (coverage(coarse) - _LEAST_COVERAGE) / (_FULL_COVERAGE - _LEAST_COVERAGE)
    if seen <= 0:
        raise NoFaceError(
            "Too little of the face shows. Uncover it, and face the sensor.", "covered"
        )
    refuse_mask(coarse, SURELY_MASKED)
    return min(seen, 1.0)


def refuse_mask(coarse: Array, log_odds: float) -> None:
    """Raise `NoFaceError` if a `coarse_map` shows a mask at more than these log odds."""
    if _mask_network().run(None, {"input": mask_input(coarse)[None]})[0] > log_odds:
        raise NoFaceError("The nose and mouth are covered. Take off the mask or scarf.", "covered")


def refuse_smoothed(maps: Array) -> None:
    """Raise `NoFaceError` if a surface's `channels` show less relief than any face has."""
    if maps.shape[1] >= 40 and detail(maps) < _LEAST_DETAIL:
        raise NoFaceError(
            "Too little detail is left to tell people apart. Weaken the smoothing filter, or move "
            "closer.",
            "too_smooth",
        )


def mask_input(coarse: Array) -> Array:
    """(2, 20, 20) the offset around the nose and mouth, and where it was seen."""
    density, offset, roughness = coarse[:, 8:28, 6:26]
    return np.stack([channels(density, offset, roughness)[0], np.minimum(3 * density, 1)])


@cache
def _mask_network() -> Any:
    return open_network((DATA / "mask.onnx").read_bytes())


def depth_step_mm(face: Face) -> float:
    """The usual gap between a depth frame's levels on the face; zero for a mesh or a cloud."""
    depths = np.unique(np.round(face.points_mm @ face.rotation[2], 1))
    return float(np.median(np.diff(depths))) if face.camera and len(depths) > 1 else 0.0


def weakness(face: Face) -> str:
    """What most likely makes a poor scan poor, and its fix."""
    if (step_mm := depth_step_mm(face)) > 4:
        return f"its depth comes in steps of {step_mm:.0f} mm. Move closer, or use finer depth."
    surface = surface_map(face)
    middle = central(average_face().weight) > 0.05
    seen = middle & (surface.density >= SEEN)
    if seen.sum() < 0.9 * middle.sum():
        return "part of the face is unseen. Look straight at the camera."
    if np.mean(surface.offset_mm[seen] > 12) > 0.04:
        return "something hides part of the face. Move hair, hands, glasses and masks aside."
    if np.median(surface.density[seen]) < 0.6:
        return "the face has few points. Move closer."
    if np.median(surface.roughness_mm[seen]) > 1.5:
        if not face.camera:
            return "the surface is noisy or doubled, as when views are merged badly. Scan again."
        return "the depth is noisy. Move closer, and out of sunlight."
    return (
        "it shows little detail, or an unusual shape. Check the focal length and any smoothing "
        "filter, and look straight at the camera from close by."
    )
