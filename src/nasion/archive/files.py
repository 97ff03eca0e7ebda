"""Find an archive's scans, and the face that stands for a video."""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from nasion.errors import NasionError
from nasion.faces import Face, find_face
from nasion.gallery.frames import map_frames
from nasion.scans import Camera, Reading, Scan, scan_files
from nasion.scans.files import subfolders


def find_scans(paths: Iterable[Path], *, leave_out: Path | None = None) -> list[Path]:
    """The files that are named, and the scans at any depth in the folders; each once, in order.

    Args:
        leave_out: A folder of results that may lie among them.
    """
    seen = {os.path.realpath(leave_out)} if leave_out else set()

    def within(path: Path) -> Iterator[Path]:
        if (real := os.path.realpath(path)) in seen:
            return
        seen.add(real)
        try:
            inside = scan_files(path) + subfolders(path)
        except NasionError:  # A file, or a folder that cannot be listed; reading it will say why.
            yield path
        else:
            for entry in inside:
                yield from within(entry)

    paths = list(paths)
    if leave_out and os.path.realpath(leave_out) in map(os.path.realpath, paths):
        raise NasionError(f"{leave_out} holds the scans; give --out a folder of its own.")
    if paths and not any(map(os.path.lexists, paths)):
        raise NasionError(f"{paths[0]}: No such file or directory; check the path.", "unreadable")
    if not (found := [scan for path in paths for scan in within(path)]):
        raise NasionError(f"Found no scans in {', '.join(map(str, paths))}.")
    return found


def fullest_face(path: Path, camera: Camera | Reading | None) -> tuple[str, Scan, Face]:
    """What messages call a file's scan, the scan and its face.

    Of a video it is the frame that shows the most of a face from the front.
    """
    best: list[tuple[float, Scan, Face]] = []

    def shown(scan: Scan) -> float:
        face = find_face(scan)
        sight = face.nose_tip_mm
        facing = face.rotation[:, 2] @ sight / math.hypot(*sight) if scan.camera else 1.0
        amount = len(face.points_mm) * facing**2
        if not best or amount > best[0][0]:
            best[:] = [(amount, scan, face)]
        return amount

    label, _ = max(map_frames(shown, path, camera), key=lambda frame: frame[1])
    return label, *best[0][1:]
