"""The routes that take scans."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NamedTuple, TypeVar

from fastapi import Form

from nasion.errors import MixtureError, NasionError, NoFaceError
from nasion.faces import Face, find_face
from nasion.gallery import Gallery, NotEnrolledError, Sample
from nasion.gallery.frames import fuse_frames, listed
from nasion.recognition import Comparison, Template
from nasion.recognition.size import size_notice
from nasion.scans import Reading, Scan
from nasion.server import schemas
from nasion.server.access import Caller, CurrentCaller
from nasion.server.inspection import inspect
from nasion.server.metrics import Metrics
from nasion.server.schemas import Compared, Enrolled, Identified, Inspection, Unused
from nasion.server.settings import Settings
from nasion.server.uploads import CAMERA_SUFFIXES, Frames, Uploads, map_uploads
from nasion.server.views import face_surface

Result = TypeVar("Result")

Multipart = Form(media_type="multipart/form-data")


class _Probe(NamedTuple):
    template: Template
    best_face: Face
    unused: list[Unused]
    cameras: list[str]

    def remarks(self) -> dict[str, Any]:
        """What every role may know, since it says nothing of the gallery."""
        return {"others": self.template.others} | ({"unused": self.unused} if self.unused else {})


class FaceRoutes:
    def __init__(self, gallery: Gallery, settings: Settings, metrics: Metrics) -> None:
        self._gallery, self._settings, self._metrics = gallery, settings, metrics
        self._recognizer = gallery.recognizer

    def enroll(
        self, caller: CurrentCaller, form: Annotated[schemas.EnrollForm, Multipart]
    ) -> Enrolled:
        """Store a new person, or more scans of an enrolled one."""
        if form.replace or form.force:
            caller.require("administer", "Replacing scans or overriding a check")
        frames = self._map(caller, self._gallery.sample, _uploads(form))
        samples = [replace(frame.result, source=frame.label) for frame in frames.usable]
        if form.replace:
            self._check_replacement(frames, form.force)
        done = self._gallery.enroll(form.name, samples, replace=form.replace, force=form.force)
        done.warnings.extend(f"Left out {file.file}: {file.detail}" for file in frames.unused)
        frames.leave_out(done.left_out)
        return Enrolled(**vars(done), unused=frames.unused, cameras=frames.cameras)

    def identify(
        self, caller: CurrentCaller, form: Annotated[schemas.IdentifyForm, Multipart]
    ) -> Identified:
        """Say who the scans show."""
        probe = self._probe(caller, _uploads(form))
        found = self._gallery.identify(probe.template, form.top)
        match = found.name is not None
        self._metrics.decisions.labels("identify", match).inc()
        if not caller.has("enrol"):
            return Identified(name=found.name, match=match, **probe.remarks())
        return Identified(match=match, cameras=probe.cameras, **vars(found) | probe.remarks())

    def verify(
        self, caller: CurrentCaller, form: Annotated[schemas.VerifyForm, Multipart]
    ) -> Compared:
        """Say whether the scans show this person."""
        probe = self._probe(caller, _uploads(form))
        try:
            result = self._gallery.verify(form.name, probe.template)
        except (NotEnrolledError, NoFaceError):
            if caller.has("enrol"):
                raise
            return Compared(match=False, **probe.remarks())  # It may not learn who is enrolled.
        self._metrics.decisions.labels("verify", result.match).inc()
        if not caller.has("enrol"):
            return Compared(match=result.match, **probe.remarks())
        enrolled = self._gallery.faces(form.name)[0] if form.difference else None
        answer = _compared(result, probe, enrolled)
        self._note_size(
            answer, probe, partial(self._gallery.false_match_probability, name=form.name)
        )
        return answer

    def compare(
        self, caller: CurrentCaller, form: Annotated[schemas.CompareForm, Multipart]
    ) -> Compared:
        """Say whether `scan` and `other` show one person. Nothing is stored."""
        first, second = (self._probe(caller, side) for side in (_uploads(form), _other(form)))
        result = self._recognizer.compare(first.template, second.template)
        answer = _compared(result, first, second.best_face if form.difference else None)
        answer.others = max(first.template.others, second.template.others)
        answer.unused = first.unused + second.unused

        def chance_of(template: Template) -> float:
            return self._recognizer.compare(template, second.template).false_match_probability

        self._note_size(answer, first, chance_of)
        return answer

    def inspect(
        self, caller: CurrentCaller, form: Annotated[schemas.ScanForm, Multipart]
    ) -> Inspection:
        """Show a scan and the face in it, or why there is none. Of several, the best."""
        return inspect(lambda job: self._map(caller, job, _uploads(form)), self._recognizer)

    def _map(
        self, caller: Caller, job: Callable[[Scan], Result], uploads: Uploads
    ) -> Frames[Result]:
        def while_awaited(scan: Scan) -> Result:
            caller.stop_if_left()
            return job(scan)

        frames = map_uploads(while_awaited, uploads, self._settings.camera)
        caller.stop_if_left()
        return frames

    def _probe(self, caller: Caller, uploads: Uploads) -> _Probe:
        def embed(scan: Scan) -> tuple[Face, Template]:
            return (face := find_face(scan)), self._recognizer.embed(face)

        frames = self._map(caller, embed, uploads)
        fused = fuse_frames(self._recognizer, [(f.label, f.result[1]) for f in frames.usable])
        frames.leave_out(fused.left_out)
        kept = [frame.result for i, frame in enumerate(frames.usable) if i not in fused.left_out]
        return _Probe(
            fused, max(kept, key=lambda seen: seen[1].quality)[0], frames.unused, frames.cameras
        )

    def _note_size(
        self, answer: Compared, probe: _Probe, chance_of: Callable[[Template], float]
    ) -> None:
        if not (answer.match or answer.expired) and (
            notice := size_notice(self._recognizer, probe.best_face, chance_of)
        ):
            answer.size_notice = notice

    def _check_replacement(self, frames: Frames[Sample], force: bool) -> None:
        """Nobody's scans are erased by a request of which a whole file cannot be enrolled."""
        lost = [file.file for file in frames.unused]
        with suppress(MixtureError):  # The enrolment itself refuses that.
            templates = [frame.result.template for frame in frames.usable]
            left_out = () if force else self._recognizer.fuse(templates).left_out
            kept = {frame.position for i, frame in enumerate(frames.usable) if i not in left_out}
            lost += [frame.label for frame in frames.usable if frame.position not in kept]
        if lost:
            raise NasionError(
                f"Nothing was stored or erased, since these cannot be enrolled: {listed(lost)}."
            )


def _uploads(form: schemas.ScanForm) -> Uploads:
    reading = Reading(
        stream=form.stream or None,
        unit_mm=form.unit_mm or None,
        depth_unit_mm=form.depth_unit_mm or None,
        crop=tuple(map(int, form.crop.split(","))) if form.crop else None,
        along_ray=form.along_ray,
    )
    return Uploads(form.scan, form.camera, form.intrinsics, reading)


def _other(form: schemas.CompareForm) -> Uploads:
    """The second side of a comparison, which has the first's camera unless it brings its own."""
    names = (upload.filename or "" for upload in form.other)
    beside = any(name.lower().endswith(CAMERA_SUFFIXES) for name in names)
    if form.other_camera == schemas.SERVERS_CAMERA:
        return Uploads(form.other)
    if form.other_camera or form.other_intrinsics or beside:
        return Uploads(form.other, form.other_camera, form.other_intrinsics)
    return _uploads(form)._replace(files=form.other)


def _compared(result: Comparison, probe: _Probe, mapped_against: Face | None) -> Compared:
    answer = Compared(**vars(result) | probe.remarks(), cameras=probe.cameras)
    if mapped_against:
        answer.difference = face_surface(probe.best_face, mapped_against)
    return answer
