"""`nasion watch`, and the live parts of `enroll --guided` and `demo --live`."""

import os
import re
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nasion.cli.gallery import GalleryModelOption, open_gallery
from nasion.cli.inputs import reads_scans
from nasion.cli.options import JsonOption, RateOption, printable, report, say, warn
from nasion.errors import NasionError, NoFaceError

if TYPE_CHECKING:
    from PIL.Image import Image

    from nasion.gallery import Gallery
    from nasion.live import Event, GuidedEnrolment, Track, Tracker
    from nasion.live.remote import RemoteTracker
    from nasion.live.sources import Moment
    from nasion.recognition import Recognizer
    from nasion.scans import Reading, Scan

FpsOption = Annotated[
    float, typer.Option("--fps", help="Frames a second, for a RealSense or frames without times.")
]
SizeOption = Annotated[
    str | None, typer.Option("--size", help="WIDTHxHEIGHT of raw frames, or for a RealSense.")
]
_REDRAW_S, _LONGEST_PAUSE_S = 0.06, 1.0
_USUAL_RATE = 1e-3
_DIAGNOSED_EVERY_S = 1.0  # Finding out why there is no face takes many searches.


def register(app: typer.Typer) -> None:
    app.command()(watch)


@reads_scans
def watch(
    source: Annotated[
        str,
        typer.Argument(
            help="A folder of frames, a video, a recording, realsense[:SERIAL], or - for raw"
            " 16-bit frames on standard input."
        ),
    ],
    location: Annotated[
        str | None,
        typer.Option("--gallery", envvar="NASION_GALLERY", help="A file, or a postgresql:// URL."),
    ] = None,
    server: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Track in `nasion serve`, with the token in NASION_TOKEN."
        ),
    ] = None,
    certificate: Annotated[
        Path | None, typer.Option(help="A PEM file to trust, for the server's TLS.")
    ] = None,
    fps: FpsOption = 30.0,
    size: SizeOption = None,
    model: GalleryModelOption = None,
    rate: RateOption = _USUAL_RATE,
    as_json: JsonOption = False,
    *,
    reading: "Reading",
) -> None:
    """Say who arrives and leaves, until the source ends or Ctrl-C."""
    from nasion.faces import find_face
    from nasion.live import Tracker

    if server is not None:
        from nasion.live.remote import RemoteTracker

        if model is not None or rate != _USUAL_RATE:
            raise NasionError("The server sets the model and the false match rate; leave them out.")
        if not (token := os.environ.get("NASION_TOKEN") or os.environ.get("NASION_IDENTIFY_TOKEN")):
            raise NasionError("Put one of the server's tokens in NASION_TOKEN.", "access")
        with (
            source_of(source, reading, fps, size) as moments,
            RemoteTracker(server, token, certificate=certificate) as remote,
        ):
            paced = _paced(moments) if Path(source).exists() else moments
            _follow(remote, paced, _Startup(find_face), as_json)
    elif location is not None:
        with open_gallery(location, model, rate) as gallery:
            tracker = Tracker(gallery)
            with source_of(source, reading, fps, size) as moments:
                _follow(tracker, moments, _Startup(gallery.recognizer.embed), as_json)
    else:
        raise NasionError("Give a gallery (--gallery), or a server's URL (--server).")


@contextmanager
def source_of(
    source: str, reading: "Reading", fps: float, size: str | None
) -> "Iterator[Iterator[Moment]]":
    """The frames of the source that the options name, of which the first has been read."""
    from nasion.live.sources import open_source

    if size is not None and not (sides := re.fullmatch(r"(\d{1,5})[x×](\d{1,5})", size)):
        raise NasionError(f"--size is {size!r}; write it as 640x480.")
    pixels = (int(sides[1]), int(sides[2])) if size and sides else None
    with closing(open_source(source, reading, fps=fps, size=pixels, notice=warn)) as moments:
        yield chain(list(islice(moments, 1)), moments)


def guide(gallery: "Gallery", moments: "Iterable[Moment]") -> "tuple[GuidedEnrolment, list[str]]":
    """Prompt on standard error until the turn is done or the source ends; and the camera seen."""
    from nasion.live import GuidedEnrolment

    enrolment, camera, said = GuidedEnrolment(gallery), None, ""
    with _display() as show:
        for scan, _ in moments:
            guidance, camera = enrolment.update(scan), scan.camera if scan else camera
            bar = ("#" * int(20 * guidance.progress)).ljust(20)
            if not show(f"[{bar}] {guidance.text}") and guidance.prompt != said:
                warn(guidance.text)
            said = guidance.prompt
            if guidance.done:
                break
    return enrolment, [str(camera)] if camera else []


def play_demo(recognizer: "Recognizer", path: Path, *, overwrite: bool) -> None:
    """Print the demo's events and write its animation. A terminal also shows it, at its pace."""
    from nasion.demo.live import FPS, check_animation, run_live_demo, save_animation

    check_animation(path, overwrite=overwrite)
    pictures, due_s = [], 0.0
    with _display() as show:
        for picture, events, tracks in run_live_demo(recognizer, say):
            pictures.append(picture)
            _tell(events, as_json=False)
            if show(_in_view(tracks), picture):
                time.sleep(max(due_s - time.monotonic(), 0))
                due_s = time.monotonic() + 1 / FPS
    save_animation(pictures, path, overwrite=overwrite)


def _paced(moments: "Iterable[Moment]") -> "Iterator[Moment]":
    """A recording no faster than it was made, but for its long gaps, so that a page can show it."""
    began_s = time.monotonic()
    for moment in moments:
        early_s = began_s + moment.time_s - time.monotonic()
        time.sleep(wait_s := min(max(early_s, 0), _LONGEST_PAUSE_S))
        began_s -= max(early_s - wait_s, 0)
        yield moment


class _Startup:
    """Says which camera is used and, until somebody has arrived, what keeps faces from showing."""

    def __init__(self, check: "Callable[[Scan], object]") -> None:
        self._check, self._said, self._due_s = check, set[str](), 0.0
        self.arrived = False

    def see(self, scan: "Scan | None", time_s: float, events: "Sequence[Event]") -> None:
        from nasion.live.guided import FAULTS

        if scan and scan.camera:
            self._once("camera", f"Camera: {scan.camera}")
        self.arrived |= bool(events)
        if scan and not self.arrived and time_s >= self._due_s:
            self._due_s = time_s + _DIAGNOSED_EVERY_S
            try:
                self._check(scan)
            except NoFaceError as error:
                if error.reason in FAULTS:
                    self._once(error.reason, error)

    def _once(self, subject: str, notice: object) -> None:
        if subject not in self._said:
            self._said.add(subject)
            warn(notice)


def _follow(
    tracker: "Tracker | RemoteTracker",
    moments: "Iterable[Moment]",
    startup: _Startup,
    as_json: bool,
) -> None:
    """Every visit that has begun gets its "left", however the source ends."""
    recent_s: deque[float] = deque(maxlen=30)
    try:
        with _stopping() as stop, _display() as show:
            for scan, time_s in moments:
                events = tracker.update(scan, time_s)
                startup.see(scan, time_s, events)
                recent_s.append(time.monotonic())
                pace = (len(recent_s) - 1) / max(recent_s[-1] - recent_s[0], 1e-3)
                seen = f"{pace:3.0f} frames/s  {_in_view(tracker.tracks)}" if scan else "no picture"
                show(f"{time_s:8.1f} s  {seen}")
                if not _tell(events, as_json) or stop.is_set():
                    break
    finally:
        _tell(tracker.finish(), as_json)
    if not startup.arrived:
        warn("No usable face came into view.")


def _tell(events: "Iterable[Event]", as_json: bool) -> bool:
    """Print the events. False means that the reader has gone."""
    for event in events:
        text = f"{event.time_s:8.2f} s  track {event.track}  {event.kind} {event.name or ''}"
        if not report(as_json, asdict(event), text.rstrip()):
            return False
    return True


def _in_view(tracks: "Sequence[Track]") -> str:
    return ", ".join(f"{track.track}: {track.label}" for track in tracks) or "nobody in view"


@contextmanager
def _stopping() -> Iterator[threading.Event]:
    """An event that Ctrl-C or SIGTERM sets, so that no frame is left half done."""
    stop = threading.Event()
    signals = signal.SIGINT, signal.SIGTERM
    before = {}
    with suppress(ValueError):  # Only the main thread has signals.
        before = {number: signal.signal(number, lambda *_: stop.set()) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _display() -> Iterator[Callable[..., bool]]:
    """A function that shows a line, perhaps under a picture, and says if there is a terminal."""
    if not sys.stderr.isatty():
        yield lambda *_: False
        return
    from rich.console import Console, Group
    from rich.live import Live
    from rich.text import Text

    console, drawn_s = Console(stderr=True, soft_wrap=True), 0.0

    def show(line: str, picture: "Image | None" = None) -> bool:
        nonlocal drawn_s
        if time.monotonic() - drawn_s >= _REDRAW_S:
            drawn_s, parts = time.monotonic(), [Text(printable(line))]
            if picture and console.color_system and not console.options.ascii_only:
                parts.insert(0, _in_blocks(picture, console.width, console.height - 6))
            live.update(Group(*parts), refresh=True)
        return True

    options: Any = {"auto_refresh": False, "transient": True}
    with Live(console=console, redirect_stdout=sys.stdout.isatty(), **options) as live:
        yield show


def _in_blocks(picture: "Image", columns: int, rows: int) -> Any:
    """The picture as text, two pixels to a character."""
    from rich.color import Color
    from rich.style import Style
    from rich.text import Text

    small, text = picture.convert("RGB"), Text(end="")
    small.thumbnail((min(columns, 80), 2 * max(rows, 4)))
    for y in range(0, small.height - 1, 2):
        for x in range(small.width):
            pair: Any = small.getpixel((x, y)), small.getpixel((x, y + 1))
            text.append("▀", Style.from_color(*(Color.from_rgb(*rgb) for rgb in pair)))
        text.append("\n")
    return text
