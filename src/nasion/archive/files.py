"""Find an archive's scans."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from nasion.errors import NasionError
from nasion.scans import scan_files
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
