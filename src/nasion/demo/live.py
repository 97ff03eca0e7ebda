"""Generated people walk up to a camera, and a tracker says who they are."""

import io
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from nasion.demo.walkups import Walker, frame_at, head_turn
from nasion.errors import NasionError
from nasion.files import check_output, write_atomically
from nasion.gallery import Gallery
from nasion.live import Event, GuidedEnrolment, Track, Tracker
from nasion.live.picture import shaded
from nasion.recognition import Recognizer
from nasion.scans import Scan
from nasion.synthesis.face_models.builtin import builtin_model
from nasion.synthesis.props import Mesh, grow_hair

FPS = 10

# Each visitor's name, when they set out, and how far to the right they walk.
_CAST = (("Ada", 0.0, -150.0), ("Ben", 1.2, 210.0), (None, 3.4, -170.0), ("Chloe", 5.0, 200.0))
_MARK = b"Made by Nasion"
_SHADES = 10
_COLOURS = {"named": (70, 210, 130), "unknown": (255, 96, 64), "pending": (250, 200, 70)}
_PALETTE = [*np.linspace((22, 26, 34), (232, 222, 208), _SHADES).astype(int), *_COLOURS.values()]
_SHOWN = np.s_[100:360, 100:540]


def run_live_demo(
    recognizer: Recognizer, say: Callable[[str], object]
) -> Iterator[tuple[Image.Image, list[Event], list[Track]]]:
    """Enrol all but the stranger from a head turn, and give each frame's picture and results."""
    model, rng = builtin_model(), np.random.default_rng(0)
    shapes = model.mean_mm + np.float32(0.8) * model.random_offsets(rng, len(_CAST))
    heads = [
        Mesh(grow_hair(shape - shape[model.nose_tip], rng), model.triangles) for shape in shapes
    ]
    with (
        tempfile.TemporaryDirectory() as folder,
        Gallery(Path(folder, "demo.db"), recognizer) as gallery,
    ):
        walkers = []
        for head, (name, start_s, aside_mm) in zip(heads, _CAST, strict=True):
            if name:
                enrolment = GuidedEnrolment(gallery)
                any(enrolment.update(scan).done for scan in head_turn(head, rng))
                enrolment.enroll(name)
            stay_s = 1.0 if name else 2.0
            walkers.append(Walker(head, rng, start_s=start_s, stay_s=stay_s, aside_mm=aside_mm))
        say(f"Enrolled {', '.join(gallery.names())}: generated people, a guided head turn each.")
        tracker = Tracker(gallery)
        for time_s in np.arange(0, walkers[-1].end_s + 1, 1 / FPS).tolist():
            events = tracker.update(scan := frame_at(time_s, walkers, rng))
            yield _picture(scan, tracker.tracks), events, tracker.tracks


def check_animation(path: Path, *, overwrite: bool = False) -> None:
    """Refuse, before any long work, a name that `save_animation` would refuse."""
    if path.suffix.lower() != ".gif":
        raise NasionError(f"The animation's name must end in .gif, unlike {path}.")
    check_output(path, overwrite=overwrite, mark=_MARK)


def save_animation(pictures: Sequence[Image.Image], path: Path, *, overwrite: bool = False) -> None:
    """Write a GIF file, which may replace an earlier one of ours."""
    check_animation(path, overwrite=overwrite)
    first, *rest = pictures
    timing = {"duration": 1000 / FPS, "loop": 0}
    first.save(
        gif := io.BytesIO(), "GIF", save_all=True, append_images=rest, comment=_MARK, **timing
    )
    write_atomically(path, gif.getvalue())


def _picture(scan: Scan, tracks: Sequence[Track]) -> Image.Image:
    """The middle of the frame, lit from the front, with a box and a label for each track."""
    assert scan.camera
    shades = shaded(scan.values[_SHOWN], scan.camera.fx, 3000, 1.7) * (_SHADES - 1)
    picture = Image.fromarray(shades.astype(np.uint8))
    picture.putpalette(np.ravel(_PALETTE).tolist())
    draw = ImageDraw.Draw(picture)
    for track in tracks:
        state = "named" if track.name else "unknown" if track.unknown else "pending"
        colour = _SHADES + list(_COLOURS).index(state)
        corner = (_SHOWN[1].start, _SHOWN[0].start) * 2
        left, top, right, bottom = np.subtract(track.box_px or corner, corner).tolist()
        draw.rounded_rectangle((left, top, right, bottom), 6, outline=colour, width=2)
        draw.text(((left + right) / 2, top - 14), track.label, colour, anchor="ms", font_size=20)
    return picture
