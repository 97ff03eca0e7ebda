"""Tell the operator when size alone keeps a scan from matching."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from nasion.cli.options import warn
from nasion.errors import NasionError

if TYPE_CHECKING:
    from nasion.recognition import Recognizer, Template
    from nasion.scans import Reading


def warn_of_size(
    path: Path,
    reading: "Reading",
    recognizer: "Recognizer",
    chance_of: "Callable[[Template], float]",
) -> None:
    """Give `size_notice` for the face in the file's middle frame."""
    from nasion.faces import find_face
    from nasion.gallery.frames import map_frames
    from nasion.recognition.size import size_notice

    with suppress(NasionError):  # The command has reported it.
        faces = map_frames(find_face, path, reading)
        if notice := size_notice(recognizer, faces[len(faces) // 2][1], chance_of):
            warn(f"{path}: {notice}")
