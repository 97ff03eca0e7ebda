"""Detect faces on a surface in millimetres, in any orientation.

Bumps are cheap to list. A small network looks at the relief around each, in 16 turns, and
guesses a face's pose. The likely guesses are registered to the average face, and a second
network judges what is left over.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from nasion.arrays import Array
from nasion.faces.average import DATA, STEP_MM, average_face
from nasion.faces.bumps import VOXEL_MM, Voxels, find_bumps, reliefs
from nasion.faces.encodings import channels
from nasion.faces.runtime import open_network
from nasion.faces.surface import MAP_SIZE
from nasion.geometry.radial import splat
from nasion.geometry.registration import to_frame

Network = Callable[[Array], Array]

_LEAST_GUESS, _LEAST_VERDICT, _SURE_VERDICT = -4.0, 0.0, 3.0  # Log-odds.
_MOST_GUESSES = 10
_FACES_APART_MM = 110.0
_SCALES_MM = np.array([8.0, 6.0, 5.0, 4.0, 4.0, 4.0])


@dataclass(frozen=True, eq=False)
class Detection:
    """Where the canonical frame may lie in a scan, and the log-odds that a face is there."""

    rotation: Array
    origin_mm: Array
    log_odds: float


@cache
def _network(name: str) -> Network:
    session = open_network((DATA / f"{name}.onnx").read_bytes())
    return lambda batch: session.run(None, {"input": batch})[0]


def detect(voxels: Voxels, *, from_camera: bool) -> list[Detection]:
    """Every face on the surface, surest first."""

    def apart(a: Detection, b: Detection) -> bool:
        return bool(np.linalg.norm(a.origin_mm - b.origin_mm) > _FACES_APART_MM)

    found: list[Detection] = []
    for guess in guesses(voxels, _network("guess"), from_camera=from_camera):
        if all(apart(guess, face) or face.log_odds < _SURE_VERDICT for face in found):
            rotation, origin, leftover = settle(voxels, guess)
            log_odds = _network("verdict")(leftover[None]).item()
            if log_odds > _LEAST_VERDICT:
                found.append(Detection(rotation, origin, log_odds))
    faces: list[Detection] = []
    for face in sorted(found, key=lambda face: -face.log_odds):
        if all(apart(face, surer) for surer in faces):
            faces.append(face)
    return faces


def guesses(
    voxels: Voxels, network: Network, *, from_camera: bool, least: float = _LEAST_GUESS
) -> list[Detection]:
    """The likeliest poses, to within about 10 mm and 15°."""
    places, frames = find_bumps(voxels, from_camera=from_camera)
    if not len(places):
        return []
    # Per bump and turn: log-odds, then the nose tip, forward and up, in the bump's frame.
    outputs = network(reliefs(voxels.means_mm, voxels.counts, places, frames))
    best = outputs[np.arange(len(outputs)), outputs[..., 0].argmax(axis=1)]
    poses = []
    for k in np.argsort(-best[:, 0])[:_MOST_GUESSES]:
        if best[k, 0] < least:
            break
        tip, forward, up = best[k, 1:].reshape(3, 3) @ frames[k].T
        forward /= np.linalg.norm(forward)
        up -= (up @ forward) * forward
        up /= np.linalg.norm(up)
        rotation = np.stack([np.cross(up, forward), up, forward], axis=1)
        poses.append(Detection(rotation, places[k] + tip, float(best[k, 0])))
    return poses


@cache
def _coarse_average() -> Array:
    half = MAP_SIZE // 2
    return average_face().window(MAP_SIZE).reshape(half, 2, half, 2).mean(axis=(1, 3))


def settle(voxels: Voxels, guess: Detection) -> tuple[Array, Array, Array]:
    """Register a guess: its rotation, its origin, and the (3, 32, 32) map that is judged."""
    offsets = voxels.means_mm - guess.origin_mm.astype(np.float32)
    near = np.einsum("ij,ij->i", offsets, offsets) < 125.0**2
    points = to_frame(voxels.means_mm[near], guess.rotation, guess.origin_mm, np.inf)
    counts = voxels.counts[near]
    areas = VOXEL_MM**2 * np.minimum(counts / counts.mean(), 1)
    turn, shift = average_face().register(points, areas, _SCALES_MM)
    leftover = splat(to_frame(points, turn, shift, np.inf), _coarse_average(), 2 * STEP_MM, 0.5)
    return guess.rotation @ turn, guess.origin_mm + guess.rotation @ shift, channels(*leftover)
