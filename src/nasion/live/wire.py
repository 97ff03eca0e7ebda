"""What a camera sends to the service's tracker, and what comes back.

A text message, a `Format`, describes the frames that follow. A binary message is one frame: its
time in seconds as a little-endian float64, then its 16-bit counts row by row, or none for a missing
frame. Each frame, and the text "finish", gets one `Answer`.
"""

import struct
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from nasion.errors import NasionError
from nasion.live.events import Event, Track
from nasion.live.sources.moments import Moment, scan_or_none
from nasion.scans import Camera, Scan

FINISH = "finish"

_TIME = struct.Struct("<d")
_UNIT_MM = 0.1  # What a scan is sent in. It reaches to 6.5 m.


class Format(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The frames' size and camera: a preset's name, `Camera`'s fields, or None for the server's."""

    width: int
    height: int
    camera: Camera | str | None = None


@dataclass(frozen=True)
class Answer:
    events: list[Event]
    tracks: list[Track]


def pack(scan: Scan | None, time_s: float) -> tuple[Format | None, bytes]:
    """A frame's format and its message."""
    if scan is None:
        return None, _TIME.pack(time_s)
    if scan.camera is None:
        raise NasionError("Only depth frames can be sent to a server; watch clouds locally.")
    counts = np.rint(scan.values / np.float32(_UNIT_MM))
    counts[counts > np.iinfo(np.uint16).max] = 0
    camera = replace(scan.camera, depth_unit_mm=_UNIT_MM, along_ray=False, source="")
    rows, columns = counts.shape
    return Format(columns, rows, camera), _TIME.pack(time_s) + counts.astype("<u2").tobytes()


def unpack(message: bytes, stated: Format | None, default: Camera | None) -> Moment:
    """The frame of a binary message."""
    if len(message) == _TIME.size:
        return Moment(None, *_TIME.unpack(message))
    if stated is None:
        raise NasionError('Describe the frames first, as in {"width": 640, "height": 480}.')
    shape = stated.height, stated.width
    if min(shape) < 1 or len(message) != _TIME.size + 2 * shape[0] * shape[1]:
        raise NasionError(
            f"The message has {len(message):,} bytes. Send 8 for the time, and 2 for each of the"
            f" {stated.width}x{stated.height} pixels."
        )
    camera = default if stated.camera is None else stated.camera
    if isinstance(camera, str):  # A preset, and never a file on the server.
        if camera not in (presets := Camera.presets()):
            raise NasionError(f"The camera presets are {', '.join(presets)}.", "unknown_camera")
        camera = presets[camera]
    depth = np.frombuffer(message, "<u2", offset=_TIME.size).reshape(shape)
    return Moment(scan_or_none(depth, camera), *_TIME.unpack_from(message))
