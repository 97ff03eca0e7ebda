"""The routes that need a token."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Executor
from functools import partial, wraps
from typing import Annotated, Any, ParamSpec, TypeVar

from fastapi import APIRouter, Form, Path, Query, Request, UploadFile

from nasion.errors import NoFaceError
from nasion.faces import Face, find_face
from nasion.gallery import Enrolment, Gallery, NotEnrolledError
from nasion.gallery.names import MAX_NAME_LENGTH
from nasion.recognition import Comparison
from nasion.scans import SCAN_SUFFIXES, Camera, Scan
from nasion.server import schemas
from nasion.server.metrics import Metrics
from nasion.server.schemas import About, Compared, Identified, Inspection, People, Problem
from nasion.server.settings import Settings
from nasion.server.uploads import camera_of, map_uploads
from nasion.server.views import face_surface, inspect_scan

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

Multipart = Form(media_type="multipart/form-data")
NamePath = Annotated[str, Path(min_length=1, max_length=MAX_NAME_LENGTH, examples=["Ada"])]

PROBLEMS = {
    400: "The body cannot be parsed.",
    401: "The token is missing or wrong.",
    403: "The token may only identify and verify.",
    404: "Nobody has that name.",
    408: "The upload stalled.",
    409: "The name belongs to somebody else.",
    413: "The request is too large.",
    422: "A field is wrong, or a scan cannot be used.",
    429: "The queue is full.",
    503: "The gallery cannot be used.",
}


class Routes:
    """Each handler is plain blocking code, and runs on one of the workers."""

    def __init__(self, gallery: Gallery, settings: Settings, metrics: Metrics) -> None:
        self._gallery, self._settings, self._metrics = gallery, settings, metrics
        self._recognizer = gallery.recognizer

    def router(self, workers: Executor) -> APIRouter:
        router = APIRouter()

        def add(
            method: str, path: str, handler: Callable[..., Any], *also: int, status: int = 200
        ) -> None:
            codes = (400, 401, 403, 408, 413, 422, 429, 503, *also)
            router.add_api_route(
                path,
                _on(workers, handler),
                methods=[method],
                status_code=status,
                operation_id=handler.__name__,
                response_model_exclude_unset=True,
                responses={
                    c: {"model": Problem, "description": PROBLEMS[c]} for c in sorted(codes)
                },
                tags=["faces" if method == "POST" else "gallery"],
            )

        add("POST", "/enroll", self.enroll, 409)
        add("POST", "/identify", self.identify)
        add("POST", "/verify", self.verify, 404)
        add("POST", "/compare", self.compare)
        add("POST", "/inspect", self.inspect)
        add("GET", "/people", self.list_people)
        add("PATCH", "/people/{name:path}", self.rename, 404, 409, status=204)
        add("DELETE", "/people/{name:path}", self.remove, 404, status=204)
        add("GET", "/about", self.about)
        return router

    def enroll(self, form: Annotated[schemas.EnrollForm, Multipart]) -> Enrolment:
        """Store a new person, or more scans of an enrolled one."""
        camera = camera_of(form, self._settings.camera)
        samples, refusals = map_uploads(self._gallery.sample, form.scan, camera)
        done = self._gallery.enroll(form.name, samples, replace=form.replace, force=form.force)
        done.warnings.extend(f"Left out {refusal}" for refusal in refusals)
        return done

    def identify(
        self, request: Request, form: Annotated[schemas.IdentifyForm, Multipart]
    ) -> Identified:
        """Say who the scans show."""
        [faces] = self._faces(form, form.scan)
        found = self._gallery.identify(faces, form.top)
        match = found.name is not None
        self._metrics.decisions.labels("identify", match).inc()
        if not request.state.full_access:
            return Identified(name=found.name, match=match)
        return Identified(match=match, **vars(found))

    def verify(self, request: Request, form: Annotated[schemas.VerifyForm, Multipart]) -> Compared:
        """Say whether the scans show this person."""
        [faces] = self._faces(form, form.scan)
        probe = self._recognizer.embed(faces)
        try:
            result = self._gallery.verify(form.name, probe)
        except (NotEnrolledError, NoFaceError):
            if request.state.full_access:
                raise
            return Compared(match=False)  # This token may not learn who is enrolled.
        self._metrics.decisions.labels("verify", result.match).inc()
        if not request.state.full_access:
            return Compared(match=result.match)
        return _compared(result, faces, self._gallery.faces(form.name) if form.difference else [])

    def compare(self, form: Annotated[schemas.CompareForm, Multipart]) -> Compared:
        """Say whether `scan` and `other` show one person. Nothing is stored."""
        faces, others = self._faces(form, form.scan, form.other)
        result = self._recognizer.compare(*map(self._recognizer.embed, (faces, others)))
        answer = _compared(result, faces, others if form.difference else [])
        answer.others = _others(faces + others)
        return answer

    def inspect(self, form: Annotated[schemas.ScanForm, Multipart]) -> Inspection:
        """Show a scan and the face in it, or why there is none. Of several, the first usable."""
        shown: list[Inspection] = []

        def show(scan: Scan) -> None:
            if not shown or shown[0].face is None:
                shown[:] = [inspect_scan(scan, self._recognizer)]

        map_uploads(show, form.scan, camera_of(form, self._settings.camera))
        return shown[0]

    def list_people(
        self,
        contains: Annotated[str, Query(description="Part of a name, in any case.")] = "",
        limit: Annotated[int, Query(ge=1)] = 10_000_000,
    ) -> People:
        """List the people, by name."""
        people = [p for p in self._gallery.people() if contains.casefold() in p.name.casefold()]
        return People(people=people[:limit], total=len(people))

    def rename(self, name: NamePath, body: schemas.Renaming) -> None:
        """Give a person another name."""
        self._gallery.rename(name, body.name)

    def remove(self, name: NamePath) -> None:
        """Erase a person's name, scans and templates."""
        self._gallery.remove(name)

    def about(self) -> About:
        """The model, and what the server accepts."""
        return About(
            model=self._recognizer.name,
            false_match_rate=self._recognizer.false_match_rate,
            cameras=list(Camera.presets()),
            has_default_camera=self._settings.camera is not None,
            suffixes=list(SCAN_SUFFIXES),
            max_upload_mb=self._settings.max_upload_mb,
        )

    def _faces(self, form: schemas.ScanForm, *groups: Sequence[UploadFile]) -> list[list[Face]]:
        camera = camera_of(form, self._settings.camera)
        return [map_uploads(find_face, uploads, camera)[0] for uploads in groups]


def _compared(result: Comparison, faces: list[Face], mapped_against: list[Face]) -> Compared:
    answer = Compared(
        match=result.match, score=result.score, threshold=result.threshold, others=_others(faces)
    )
    if mapped_against:
        answer.difference = face_surface(faces[0], mapped_against[0])
    return answer


def _others(faces: list[Face]) -> int:
    return max(face.others for face in faces)


def _on(
    workers: Executor, handler: Callable[Arguments, Result]
) -> Callable[Arguments, Awaitable[Result]]:
    @wraps(handler)
    async def queued(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        job = partial(handler, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(workers, job)

    return queued
