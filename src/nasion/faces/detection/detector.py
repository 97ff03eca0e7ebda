"""Detect faces on a surface in millimetres, in any orientation.

Bumps are cheap to list. A small proposal network looks at the relief around each, in 16 turns,
and proposes a face's pose. The likely proposals are registered to the average face, and a second
network, the verifier, scores the residual. Where an occlusion has dragged the fit aside, the
verifier also says which way, and the registration starts again from there.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np

from nasion.arrays import Array
from nasion.faces.average import DATA, STEP_MM, average_face
from nasion.faces.detection.bumps import VOXEL_MM, Voxels, find_bumps, reliefs
from nasion.faces.runtime import open_network
from nasion.faces.surface import channels
from nasion.geometry.radial import splat
from nasion.geometry.registration import rows_within, to_frame
from nasion.geometry.rotations import facing

Network = Callable[[Array], Array]

_PROPOSAL_NETWORK, _VERIFIER = "guess", "verdict"  # Their files' names.

# Log-odds. Once one face is sure, only likely proposals are followed up.
_LEAST_PROPOSAL, _LEAST_FURTHER_PROPOSAL = -4.0, -1.0
_LEAST_FACE, _SURE_FACE = 3.0, 5.0
_LEAST_FOLLOWED_FACE = 1.0  # The verifier's alone.
_MOST_PROPOSALS = 16
_LEAST_MOVE = 1.0
_FACES_APART_MM = 110.0
_SCALES_MM = np.array([(12.0, 6), (10, 4), (8, 3), (6, 3), (4, 4), (4, 4)])
# A move is a shift in mm, then the x and y of the new forward axis, and the x of the new up axis.
MOVE_UNITS = np.array([10, 10, 10, 0.2, 0.2, 0.2], np.float32)
MIRRORED_MOVE = np.array([-1, 1, 1, -1, 1, -1], np.float32)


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
    for proposal in islice(
        proposals(voxels, _network(_PROPOSAL_NETWORK), from_camera=from_camera), _MOST_PROPOSALS
    ):
        sure = [face for face in found if face.log_odds > _SURE_FACE]
        if proposal.log_odds < (_LEAST_FURTHER_PROPOSAL if sure else _LEAST_PROPOSAL):
            break
        if all(apart(proposal, face) for face in sure):
            face, moved = _verify(voxels, proposal, _SCALES_MM)
            if moved and not sure:
                again, _ = _verify(voxels, moved, _SCALES_MM[2:])
                face = max(face, again, key=lambda face: face.log_odds)
            if face.log_odds > _LEAST_FACE:
                found.append(face)
    faces: list[Detection] = []
    for face in sorted(found, key=lambda face: -face.log_odds):
        if all(apart(face, surer) for surer in faces):
            faces.append(face)
    return faces


def follow(voxels: Voxels, rotation: Array, origin_mm: Array) -> Detection | None:
    """The face that lies within about 25 mm and 25° of a known pose, if the verifier sees one."""
    face, moved = _verify(voxels, Detection(rotation, origin_mm, 0.0), _SCALES_MM)
    if moved:
        face = max(face, _verify(voxels, moved, _SCALES_MM[2:])[0], key=lambda f: f.log_odds)
    return face if face.log_odds > _LEAST_FOLLOWED_FACE else None


def _verify(
    voxels: Voxels, proposal: Detection, scales_mm: Array
) -> tuple[Detection, Detection | None]:
    """Register a proposal; and a better proposal, if the fit seems to be off.

    The two networks err on different things, so their log-odds add.
    """
    rotation, origin, leftover = settle(voxels, proposal, scales_mm)
    plain, mirrored = _network(_VERIFIER)(np.array([leftover, leftover[..., ::-1]]))
    face = Detection(rotation, origin, proposal.log_odds + float(plain[0] + mirrored[0]) / 2)
    move = (plain[1:] + MIRRORED_MOVE * mirrored[1:]) / 2
    if move @ move < _LEAST_MOVE**2:
        return face, None
    *shift, x, y, up_x = move * MOVE_UNITS
    turn = facing(np.array([x, y, 1.0]), np.array([up_x, 1.0, 0.0]))
    return face, Detection(rotation @ turn, origin + rotation @ shift, proposal.log_odds)


def proposals(voxels: Voxels, network: Network, *, from_camera: bool) -> Iterator[Detection]:
    """Poses to within about 10 mm and 15°, the likeliest first."""
    places, frames = find_bumps(voxels, from_camera=from_camera)
    if not len(places):
        return
    # Per bump and turn: log-odds, then the nose tip, forward and up, in the bump's frame.
    outputs = network(reliefs(voxels.means_mm, voxels.counts, places, frames))
    best = outputs[np.arange(len(outputs)), outputs[..., 0].argmax(axis=1)]
    for k in np.argsort(-best[:, 0]):
        tip, forward, up = best[k, 1:].reshape(3, 3) @ frames[k].T
        yield Detection(facing(forward, up), places[k] + tip, float(best[k, 0]))


def settle(
    voxels: Voxels, proposal: Detection, scales_mm: Array = _SCALES_MM
) -> tuple[Array, Array, Array]:
    """Register a proposal: its rotation, its origin, and the verifier's (3, 32, 32) input."""
    near = rows_within(voxels.means_mm, proposal.origin_mm, 125.0)
    points = to_frame(voxels.means_mm[near], proposal.rotation, proposal.origin_mm, np.inf)
    counts = voxels.counts[near]
    areas = VOXEL_MM**2 * np.minimum(counts * (len(counts) / max(counts.sum(), 1)), 1)
    turn, shift = average_face().register(points, areas, scales_mm)
    leftover = splat(
        to_frame(points, turn, shift, np.inf), average_face().coarse_mm, 2 * STEP_MM, 0.5
    )
    return (
        proposal.rotation @ turn,
        proposal.origin_mm + proposal.rotation @ shift,
        channels(*leftover),
    )
