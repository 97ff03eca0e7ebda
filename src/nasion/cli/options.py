"""Options and output that the commands share."""

import gc
import json
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from nasion.cli.advice import advised
from nasion.errors import NoFaceError

if TYPE_CHECKING:
    from nasion.gallery import Candidate
    from nasion.recognition import Comparison, Recognizer, Template
    from nasion.scans import Camera, Reading

Item = TypeVar("Item")

NO_MATCH = 1
FAILURE = 2

CameraOption = Annotated[
    str | None,
    typer.Option(
        "--camera", help="For depth frames: a preset such as kinect-v2, or a calibration file."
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


def template_of(
    paths: Sequence[Path], reading: "Reading", recognizer: "Recognizer"
) -> "tuple[Template, dict[str, list[str]]]":
    """The fusion of the files' usable frames, and notes: the `cameras` used, and frames `left_out`.

    It gives notice of every file, frame and person that is left out.

    Raises:
        NoFaceError: No file has a face.
        MixtureError: They show more than one person.
    """
    from nasion.gallery.frames import fuse_frames, listed, map_with_cameras

    frames: list[tuple[str, Template]] = []
    refusals, cameras = [], list[str]()
    for path in paths:
        try:
            found, used = map_with_cameras(recognizer.embed, path, reading)
        except NoFaceError as error:
            refusals.append(error)
            continue
        frames, cameras = frames + found, cameras + used
        if any(template.others for _, template in found):
            warn(f"{path}: Other faces were in view; this is about the nearest.")
    if not frames:
        raise refusals[0]
    for refusal in refusals:
        warn(f"Left out {refusal}")
    fused = fuse_frames(recognizer, frames)
    if left_out := [frames[position][0] for position in fused.left_out]:
        warn(f"Left out for not looking like the other scans: {listed(left_out)}.")
    return fused, {"left_out": left_out, "cameras": list(dict.fromkeys(cameras))}


def seen_with(cameras: Sequence[str]) -> str:
    """What follows an answer, to say which cameras its depth frames were read with."""
    return f" [{'; '.join(cameras)}]" if cameras else ""


def evidence(result: "Comparison | Candidate") -> str:
    """The numbers behind an answer."""
    return (
        f"score {result.score:.4f}, threshold {result.threshold:.4f},"
        f" false match probability {result.false_match_probability:.2g}"
    )


def counted(count: int, one: str = "person", many: str = "people") -> str:
    return f"{count} {one if count == 1 else many}"


def printable(text: object) -> str:
    """Text with control characters escaped, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))


def say(text: str) -> bool:
    """Print a result. False means that the reader has gone, so an endless command should stop."""
    return _echo(printable(text))


def say_json(value: Any) -> bool:
    """`say` a result as one line of JSON, with dates and times in ISO 8601."""
    return _echo(json.dumps(value, allow_nan=False, default=_iso))


def report(as_json: bool, value: object, text: str) -> bool:
    """`say` a result in the form that was asked for."""
    return say_json(value) if as_json else say(text)


def warn(text: object) -> None:
    """Print a notice or an error to standard error."""
    _echo(printable(advised(text)), err=True)


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, with a progress bar where standard error is a terminal."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        items = track(items, label, total, console=Console(stderr=True), transient=True)
    yield from items


def _echo(text: str, *, err: bool = False) -> bool:
    """A closed pipe must not change the exit status, which is the answer."""
    try:
        typer.echo(text, err=err)
    except BrokenPipeError:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), (sys.stderr if err else sys.stdout).fileno())
        return False
    return True


def _iso(value: object) -> str:
    if not isinstance(value, date):
        raise TypeError(f"A {type(value).__name__} has no JSON form.")
    return value.isoformat()
