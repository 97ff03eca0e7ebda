"""The .mkv of Azure Kinect's recorder, whose calibration is an attachment."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from nasion.scans import limits
from nasion.scans.cameras.camera import Camera
from nasion.scans.cameras.intrinsics import parse_intrinsics
from nasion.scans.contents import Frame, choose_stream
from nasion.scans.files import decoding, truncated


def read(path: Path, stream: str | None) -> Iterator[Frame]:
    """The frames of the depth track."""
    # With the format given, FFmpeg cannot take the file for a playlist that names others.
    with path.open("rb") as file, decoding("Matroska"), av.open(file, "r", "matroska") as video:
        tracks = {
            track.metadata.get("title", str(track.index)): track
            for track in video.streams.video
            if (pixels := track.codec_context.format) and pixels.name.startswith("gray16")
        }
        track = tracks[choose_stream(tracks.keys() - {"IR"}, stream)]
        limits.check_counts(track.codec_context.width * track.codec_context.height)
        camera = _camera(video, path)
        for picture in video.decode(track):
            yield Frame(np.asarray(picture.to_ndarray()), camera, picture.time)
    if path.stat().st_size < _stated_size(path):  # FFmpeg stops at a cut without a word.
        raise truncated()


def _camera(video: Any, path: Path) -> Camera | None:
    for attachment in video.streams:
        if attachment.metadata.get("filename") == "calibration.json":
            modes = parse_intrinsics(attachment.data, ".json")
            return Camera.of_modes(modes, f"recording {path.name}")
    return None


def _stated_size(path: Path) -> int:
    """Where the Segment ends by its header; 0 if the recorder never went back to fill that in."""
    with path.open("rb") as file:
        start = file.read(256)
    at = start.find(b"\x18\x53\x80\x67") + 4
    width = 9 - start[at].bit_length()
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(start[at : at + width]) & unknown
    return 0 if size == unknown else at + width + size
