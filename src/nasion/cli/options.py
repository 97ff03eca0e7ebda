"""Options and output that the commands share."""

import gc
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from nasion.errors import NoFaceError

if TYPE_CHECKING:
    from nasion.faces import Face
    from nasion.scans import Camera

Item = TypeVar("Item")

NO_MATCH = 1
FAILURE = 2

CameraOption = Annotated[
    str | None,
    typer.Option(
        "--camera", help="For depth frames: a preset such as kinect-v2, or an intrinsics file."
    ),
]
ModelOption = Annotated[str, typer.Option("--model", help="A shipped model's name, or a file.")]
RateOption = Annotated[
    float,
    typer.Option("--false-match-rate", help="Share of strangers that may be taken for a match."),
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace a file that exists.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


@cache
def _import_layers() -> None:
    """Import with the garbage collector off, which saves a fifth of a second."""
    gc.disable()
    try:
        import_module("nasion.recognition")
    finally:
        gc.freeze()
        gc.enable()


def load_camera(name: str | None) -> "Camera | None":
    """The camera that `--camera` names, if it was given. Commands that read scans begin here."""
    _import_layers()
    from nasion.scans import Camera

    return None if name is None else Camera.load(name)


def faces_in(paths: Sequence[Path], camera: "Camera | None") -> "list[Face]":
    """The face in each usable frame of the files, with a notice of any file or person left out.

    Raises:
        NoFaceError: No file has one.
    """
    from nasion.faces import find_face
    from nasion.gallery.frames import map_frames

    faces, refusals = [], []
    for path in paths:
        try:
            faces += (found := map_frames(find_face, path, camera))
        except NoFaceError as error:
            refusals.append(str(error))
            continue
        if any(face.others for face in found):
            warn(f"{path}: Other faces were in view; this is about the nearest.")
    if not faces:
        raise NoFaceError(refusals[0])
    for refusal in refusals:
        warn(f"Left out {refusal}")
    return faces


def printable(text: object) -> str:
    """Text with control characters escaped, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))


def say(text: str) -> None:
    """Print a result."""
    typer.echo(printable(text))


def say_json(value: Any) -> None:
    """Print a result as one line of JSON."""
    typer.echo(json.dumps(value, allow_nan=False))


def warn(text: object) -> None:
    """Print a notice or an error to standard error."""
    typer.echo(printable(text), err=True)


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, with a progress bar where standard error is a terminal."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        items = track(items, label, total, console=Console(stderr=True), transient=True)
    yield from items
