"""From any number of frames of a head, keep a few good and different ones."""

import itertools
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nasion.errors import MixtureError, NasionError
from nasion.faces import Face, find_face
from nasion.gallery import Gallery, Sample
from nasion.gallery.frames import MAX_FRAMES, map_with_cameras
from nasion.live.views import turn_deg
from nasion.scans import Reading, Scan

FRAMES = 9
LONG_VIDEO, MAX_VIDEO_FRAMES = 30, 100_000

_CELL_DEG = np.array([6.0, 8.0])
_MOST_TURN_DEG = 45.0  # Frames that are turned further only fill up.
_MOST_WITNESSES = 48
_SECOND_PERSON = 3  # So many odd frames that match each other.


class View(NamedTuple):
    """A frame that is fit to enrol, with its number and its `turn_deg`."""

    sample: Sample
    number: int
    turn_deg: tuple[float, float]


class Chooser:
    """Holds the best frame of each pose, and an even sample of all, in bounded memory.

    The even sample bears witness: a second person shows in it even if none of their frames is best.
    """

    def __init__(self, gallery: Gallery) -> None:
        self._gallery = gallery
        self._best: dict[tuple[int, ...], View] = {}
        self._witnesses: list[View] = []
        self._count, self._stride = 0, 1

    @property
    def views(self) -> list[View]:
        """The best frame of each pose so far."""
        return list(self._best.values())

    def add(self, face: Face, number: int) -> Sample:
        """Consider a depth frame's face.

        Raises:
            NoFaceError: It is unfit to enrol.
        """
        view = View(self._gallery.sample(face), number, turn_deg(face))
        if np.hypot(*view.turn_deg) <= _MOST_TURN_DEG:
            cell = tuple(np.round(view.turn_deg / _CELL_DEG).astype(int).tolist())
            self._best[cell] = max(self._best.get(cell, view), view, key=_quality)
        if self._count % self._stride == 0:
            self._witnesses.append(view)
        self._count += 1
        if len(self._witnesses) == _MOST_WITNESSES:
            self._witnesses, self._stride = self._witnesses[::2], 2 * self._stride
        return view.sample

    def choose(self, label: Callable[[int], str], *, force: bool = False) -> list[Sample]:
        """Up to nine frames whose poses lie far apart, the most frontal first.

        Args:
            label: What messages call the frame of a number.
            force: Skip the check that they show one person.

        Raises:
            MixtureError: The frames, chosen or not, show more than one person.
        """
        views, spare = self.views, self._witnesses
        if not force and spare:
            strays = self._strays(_distinct([*spare, *views]), label)
            views, spare = ([v for v in own if id(v) not in strays] for own in (views, spare))
        chosen = _spread(views)
        best_first = sorted(spare, key=_quality, reverse=True)
        return [
            replace(v.sample, source=label(v.number))
            for v in _distinct([*chosen, *best_first])[:FRAMES]
        ]

    def _strays(self, views: list[View], label: Callable[[int], str]) -> set[int]:
        """The `id` of each odd frame. Several that show one other person are no odd frames."""
        groups = self._groups(views)
        odd = [k for group in groups[1:] for k in group]
        second = self._groups([views[k] for k in odd])[0] if odd else []
        if len(second) >= _SECOND_PERSON or len(odd) >= len(groups[0]):
            first, other = (label(views[k].number) for k in (groups[0][0], odd[second[0]]))
            raise MixtureError(
                f"The frames do not show one person: compare {first} with {other}. Record one"
                " person alone."
            )
        return {id(views[k]) for k in odd}

    def _groups(self, views: list[View]) -> list[list[int]]:
        """The positions of the main person's frames, and then those of the rest."""
        try:
            odd = self._gallery.recognizer.fuse([view.sample.template for view in views]).left_out
        except MixtureError as error:
            return error.groups
        return [[k for k in range(len(views)) if k not in odd], list(odd)]


def frames_to_enrol(
    gallery: Gallery, path: Path, reading: Reading, *, force: bool = False
) -> tuple[list[Sample], list[str]]:
    """A file's or a folder's usable scans, or nine of over 30 depth frames; and their cameras.

    Raises:
        NoFaceError: None is fit to enrol.
        MixtureError: A long video shows more than one person.
    """
    chooser, numbers = Chooser(gallery), itertools.count()
    kept: dict[int, Sample] = {}
    surfaces: dict[int, Sample] = {}

    def consider(scan: Scan) -> int:
        face, number = find_face(scan), next(numbers)
        if scan.camera is None:
            surfaces[number] = gallery.sample(face)
        elif (sample := chooser.add(face, number)) and len(kept) <= LONG_VIDEO:
            kept[number] = sample
        if len(surfaces) > MAX_FRAMES:
            raise NasionError(f"{path}: It has over {MAX_FRAMES} meshes or clouds; give fewer.")
        return number

    usable, cameras = map_with_cameras(consider, path, reading, most=MAX_VIDEO_FRAMES)
    labels, chosen = {number: label for label, number in usable}, []
    if len(kept) > LONG_VIDEO:
        kept, chosen = {}, chooser.choose(labels.__getitem__, force=force)
    rest = sorted((kept | surfaces).items())
    return chosen + [replace(sample, source=labels[number]) for number, sample in rest], cameras


def _quality(view: View) -> float:
    return view.sample.template.quality


def _distinct(views: Iterable[View]) -> list[View]:
    return list({id(view): view for view in views}.values())


def _spread(views: list[View]) -> list[View]:
    """Each in turn is the one whose quality times distance from those chosen is the greatest."""
    if not views:
        return []
    turns, qualities = np.array([v.turn_deg for v in views]), np.array([*map(_quality, views)])
    chosen = [int(np.linalg.norm(turns, axis=1).argmin())]
    while len(chosen) < min(FRAMES, len(views)):
        gaps = np.linalg.norm(turns[:, None] - turns[chosen], axis=2).min(axis=1)
        chosen.append(int((gaps * qualities).argmax()))
    return [views[k] for k in chosen]
