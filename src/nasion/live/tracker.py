"""Follow every face in a stream of frames, and name each visitor once."""

import math
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nasion.arrays import Array
from nasion.errors import NasionError, NoFaceError
from nasion.faces import Face, find_faces, refind_face
from nasion.gallery import Gallery
from nasion.live.events import Event, Kind, Track
from nasion.live.following import Trace, begin, follow
from nasion.live.newcomers import Lookout
from nasion.live.views import box_px, is_far, turn_deg
from nasion.live.visit import Look, Searches, Visit
from nasion.scans import Scan

_UNKNOWN_S, _GONE_S, _FACELESS_S = 2.0, 1.0, 3.0
_BREAK_S = 5.0  # A gap between frames that ends every visit.
_LEAST_STEP_S = 1 / 240
_EAGER_S = 0.15  # For how long every frame is searched for a face that was lost.
_SAME_PLACE_MM, _STRIDE_MM_S = 130.0, 1000.0
_OVERLAP_MM, _ASTRAY_MM = 80.0, 25.0  # Between two traces; and between a trace and its face.
_OBLIQUE_DEG = 45.0
_REMEMBERED, _REMEMBERED_S = 16, 30.0


@dataclass(eq=False)
class _Followed:
    number: int
    visit: Visit
    trace: Trace
    found_s: float  # When the detector last saw a face there.
    reported: Kind = "arrived"


class Tracker:
    """The visits that one camera sees. Give each camera its own; they may share a gallery.

    The gallery's false match rate applies to each visit as a whole, and its log gets each
    "identified" and "unknown".
    """

    def __init__(self, gallery: Gallery) -> None:
        gallery.prepare()
        self._gallery, self._lookout = gallery, Lookout()
        self._followed: list[_Followed] = []
        self._strangers: deque[tuple[float, Visit]] = deque(maxlen=_REMEMBERED)
        self._events: list[Event] = []
        self._scan: Scan | None = None
        self._count, self._time_s = 0, math.nan
        self._clock_s = 0.0  # Unlike the caller's, it advances with every frame.

    @property
    def tracks(self) -> list[Track]:
        """Who is in view in the last frame."""
        camera = self._scan and self._scan.camera
        return [
            Track(
                one.number,
                None if one.visit.in_doubt else one.visit.name,
                one.reported == "unknown",
                tuple(one.trace.origin_mm.tolist()),
                box_px(one.trace.rotation, one.trace.origin_mm, camera) if camera else None,
            )
            for one in self._followed
            if self._in_view(one)
        ]

    def update(self, scan: Scan | None, time_s: float | None = None) -> list[Event]:
        """Take in the next frame, and say what it changes.

        Args:
            scan: None where the camera gave nothing, so that visits can still end.
            time_s: When it was taken, on any clock; by default `scan.time_s`. A clock that goes
                back, or skips five seconds, ends every visit.
        """
        if not isinstance(scan, Scan | None):
            raise NasionError(
                f"Expected a Scan, not {type(scan).__name__}; Scan.from_depth makes one."
            )
        time_s = scan.time_s if scan and time_s is None else time_s
        if time_s is None or not math.isfinite(time_s):
            raise NasionError(f"The frame's time is {time_s}; give it in seconds, on any clock.")
        step_s, self._time_s, self._scan = time_s - self._time_s, float(time_s), scan
        if not 0 <= step_s < _BREAK_S:
            self._end(self._followed)
            step_s = _BREAK_S
        self._clock_s += max(step_s, _LEAST_STEP_S)
        self._follow(scan)
        if scan:
            self._look(scan)
        self._end([one for one in self._followed if self._is_gone(one)])
        while self._strangers and self._clock_s - self._strangers[0][0] > _REMEMBERED_S:
            self._strangers.popleft()
        return self._take_events()

    def finish(self) -> list[Event]:
        """End every visit, as when the stream has ended."""
        self._end(self._followed)
        return self._take_events()

    def _follow(self, scan: Scan | None) -> None:
        placed: list[Trace] = []
        for one in sorted(self._followed, key=lambda one: -one.trace.time_s):
            trace = scan and follow(scan, self._clock_s, one.trace)
            if trace and any(_gap_mm(trace, other.origin_mm) < _OVERLAP_MM for other in placed):
                trace = None
            if trace:
                one.trace = trace
                placed.append(trace)
            if not (trace and trace.smooth):
                one.visit.interrupt()

    def _look(self, scan: Scan) -> None:
        """Embed the faces that need it, and search the frame if some face is not accounted for."""
        now_s, faces = self._clock_s, {}
        seen = [one for one in self._followed if self._in_view(one)]
        search = any(0 < now_s - one.trace.time_s < _EAGER_S for one in self._followed)
        search = search or self._lookout.calls(scan, now_s, [one.trace for one in seen])
        due = [one for one in seen if one.visit.wants_look(now_s)]
        for one in [] if search else due:
            pose = Face(np.zeros((0, 3)), one.trace.origin_mm, one.trace.rotation)
            faces[one] = refind_face(scan, pose)
        newcomers: list[Face] = []
        if search or None in faces.values():
            self._lookout.searched(scan, now_s)
            paired, newcomers = self._pair(find_faces(scan))
            faces |= paired
        for one in self._followed:
            if face := faces.get(one):
                if not self._in_view(one) or _gap_mm(one.trace, face.nose_tip_mm) > _ASTRAY_MM:
                    one.trace = begin(scan, now_s, face.rotation, face.nose_tip_mm, one.trace)
                    one.visit.interrupt()
                one.found_s = now_s
                if one.visit.wants_look(now_s) and (look := self._embed(face)):
                    self._see(one, look)
        for face in newcomers:
            if look := self._embed(face):
                self._welcome(look, begin(scan, now_s, face.rotation, face.nose_tip_mm))

    def _pair(self, faces: list[Face]) -> tuple[dict[_Followed, Face], list[Face]]:
        """Each track's face, the nearest pairs first, and the faces that no track can reach."""
        now_s, paired, free = self._clock_s, {}, list(faces)
        pairs = [
            (float(np.linalg.norm(one.trace.expected_mm(now_s) - face.nose_tip_mm)), one, face)
            for one in self._followed
            for face in faces
        ]
        for gap_mm, one, face in sorted(pairs, key=lambda pair: pair[0]):
            reach_mm = _SAME_PLACE_MM + _STRIDE_MM_S * (now_s - one.trace.time_s)
            if gap_mm < reach_mm and one not in paired and face in free:
                paired[one] = face
                free.remove(face)
        return paired, free

    def _embed(self, face: Face) -> Look | None:
        with suppress(NoFaceError):
            template = self._gallery.recognizer.embed(face)
            if face.camera is None:
                return Look(self._clock_s, template)
            oblique = math.hypot(*turn_deg(face)) > _OBLIQUE_DEG
            return Look(self._clock_s, template, oblique, is_far(face))
        return None

    def _welcome(self, look: Look, trace: Trace) -> None:
        """Begin a visit. A stranger who has only just gone does not get the whole rate anew."""
        unseen = [one.visit for one in self._followed if not self._in_view(one)]
        earlier = [visit for _, visit in self._strangers] + [v for v in unseen if not v.name]
        shared = (visit.searches for visit in reversed(earlier) if visit.resembles(look.template))
        visit = Visit(self._gallery, [look], next(shared, Searches()))
        self._count += 1
        self._followed.append(one := _Followed(self._count, visit, trace, self._clock_s))
        self._report(one, "arrived")
        self._conclude(one)

    def _see(self, one: _Followed, look: Look) -> None:
        if (visit := one.visit.see(look)) is not one.visit:
            self._close(one)
            self._count += 1
            one.number, one.visit = self._count, visit
            self._report(one, "arrived")
        self._conclude(one)

    def _conclude(self, one: _Followed) -> None:
        visit = one.visit
        visit.search(self._clock_s)
        if visit.name and one.reported != "identified":
            self._report(one, "identified")
        elif one.reported == "arrived" and self._clock_s - visit.began_s >= _UNKNOWN_S:
            self._report(one, "unknown")

    def _end(self, ended: list[_Followed]) -> None:
        for one in ended:
            self._close(one)
        self._followed = [one for one in self._followed if one not in ended]

    def _close(self, one: _Followed) -> None:
        if one.reported == "arrived":
            self._report(one, "unknown")
        self._report(one, "left")
        if not one.visit.name:
            self._strangers.append((self._clock_s, one.visit))

    def _report(self, one: _Followed, kind: Kind) -> None:
        found, one.reported = one.visit.found, kind
        if kind in ("identified", "unknown"):
            self._gallery.record(found)
        name = None if kind == "arrived" else one.visit.name
        outside_id = found.candidates[0].outside_id if found and name else None
        self._events.append(Event(kind, one.number, name, self._time_s, outside_id))

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def _in_view(self, one: _Followed) -> bool:
        return one.trace.time_s == self._clock_s

    def _is_gone(self, one: _Followed) -> bool:
        """Unseen, or followed for long without showing a face."""
        unseen_s, faceless_s = self._clock_s - one.trace.time_s, self._clock_s - one.found_s
        return unseen_s > _GONE_S or faceless_s > (_GONE_S if one.visit.in_doubt else _FACELESS_S)


def _gap_mm(trace: Trace, place_mm: Array) -> float:
    return float(np.linalg.norm(trace.origin_mm - place_mm))
