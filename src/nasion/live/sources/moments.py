"""What a source gives."""

from contextlib import suppress
from typing import NamedTuple

from nasion.arrays import Array
from nasion.errors import NoFaceError
from nasion.scans import Camera, Scan

SILENCE_S = 0.5  # After so long without a frame, a live source says that it has none.


class Moment(NamedTuple):
    """A frame, or None for an empty or a missing one, and the seconds since the source began."""

    scan: Scan | None
    time_s: float


def scan_or_none(depth: Array, camera: Camera | None) -> Scan | None:
    """`Scan.from_depth`, for a stream in which an empty frame is no fault."""
    with suppress(NoFaceError):
        return Scan.from_depth(depth, camera)
    return None
