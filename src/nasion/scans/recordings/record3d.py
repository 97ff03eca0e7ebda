"""Record3D's .r3d: a zip of `metadata` and, for each frame, LZFSE-packed float32 metres."""

import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import lzfse
import numpy as np

from nasion.scans import limits
from nasion.scans.cameras.camera import Camera
from nasion.scans.contents import Frame
from nasion.scans.files import damaged, decoding


def read(path: Path, stream: str | None) -> Iterator[Frame]:
    """The frames, each with its own intrinsics where the app kept them, since focus moves them."""
    with decoding("a Record3D recording"), zipfile.ZipFile(path) as archive:

        def entry(name: str) -> bytes:
            limits.check_bytes(archive.getinfo(name).file_size, 4 * limits.MAX_POINTS, "A part")
            return archive.read(name)

        about = json.loads(entry("metadata"))
        names = (re.fullmatch(r"rgbd/(\d+)\.depth", name) for name in archive.namelist())
        times, own = about.get("frameTimestamps"), about.get("perFrameIntrinsicCoeffs")
        width, height, k = about["w"], about["h"], about["K"]
        for number, name in sorted((int(found[1]), found[0]) for found in names if found):
            values = np.frombuffer(lzfse.decompress(entry(name)), "<f4")
            # Depth has the colour picture's shape, at a lower resolution.
            columns = about.get("dw") or round((len(values) * width / height) ** 0.5)
            if len(values) % columns:
                raise damaged("a frame does not have the size that its metadata states")
            fx, fy, cx, cy = own[number] if own else (k[0], k[4], k[6], k[7])
            size = {"width": width, "height": height, "scalable": True}
            camera = Camera(fx, fy, cx, cy, 1000.0, source=f"recording {path.name}", **size)
            time_s = times[number] if times else number / about["fps"] if "fps" in about else None
            yield Frame(values.reshape(-1, columns), camera, time_s)
