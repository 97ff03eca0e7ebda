"""The six real people, each scored by a model that was calibrated on the other five."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from benchmarks import spoiling
from benchmarks.matchers import raw_templates, with_back_end
from benchmarks.population import DATA
from nasion import Camera, Face, NasionError, Recognizer, Template, find_face
from nasion.parallel import try_each
from nasion.recognition.adaptation import adapted
from nasion.scans import read_depth

PEOPLE, FRAMES, FRONTAL, HEAD_TURN = 6, 54, 26, list(range(2, 54, 6))
CAMERA = Camera(365, 365, mirrored=True)
Frames = list[list[Template | None]]


@cache
def faces(spoil: spoiling.Spoiler = spoiling.unspoiled) -> list[Face | None]:
    """Every frame's face, person after person, or None where there is none."""

    def face(numbered: tuple[int, object]) -> Face:
        number, path = numbered
        return find_face(spoil(read_depth(path) * 1.0, CAMERA, np.random.default_rng(number)))

    found = try_each(face, enumerate(sorted((DATA / "kinect-six").glob("person-*/*.png"))))
    return [None if isinstance(one, NasionError) else one for one in found]


@cache
def _raw(model: Recognizer, spoil: spoiling.Spoiler) -> list[Template | None]:
    return raw_templates(model, faces(spoil))


@cache
def _without(model: Recognizer, person: int) -> Recognizer:
    raw = _raw(model, spoiling.unspoiled)
    rows = [row for row, template in enumerate(raw) if template and row // FRAMES != person]
    return adapted(model, [raw[row] for row in rows], [str(row // FRAMES) for row in rows])


def left_out_in_turn(
    shipped: Recognizer, spoil: spoiling.Spoiler = spoiling.unspoiled
) -> Iterator[tuple[int, Recognizer, Frames]]:
    """Each person, the model as calibrated without them, and everybody's templates under it."""
    for person in range(PEOPLE):
        model = _without(shipped, person)
        templates = with_back_end(model, _raw(shipped, spoil))
        yield person, model, [templates[k : k + FRAMES] for k in range(0, len(templates), FRAMES)]
