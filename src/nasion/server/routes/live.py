"""The two WebSockets: /watch takes a camera's frames, and /live shows them and enrols from them."""

import asyncio
import base64
import io
import itertools
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Executor
from contextlib import asynccontextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, TypeVar

import msgspec
from fastapi import WebSocket, WebSocketDisconnect
from PIL import Image

from nasion.errors import NasionError
from nasion.faces.detection.search import reach_mm
from nasion.gallery import Gallery, StorageError
from nasion.gallery.names import clean_name
from nasion.live import Event, Guidance, GuidedEnrolment, Track, Tracker
from nasion.live.picture import shaded
from nasion.live.wire import FINISH, Answer, Format, unpack
from nasion.scans import Scan
from nasion.server.access import CurrentCaller
from nasion.server.metrics import Metrics
from nasion.server.problems import problem_of
from nasion.server.settings import Settings

Result = TypeVar("Result")

_MOST_TEXT = 4096
_EVENTS_KEPT = 30
_PICTURE_PX = 640
_NEXT_FRAME_S = 0.5  # How long a viewer's answer waits for a new frame.
_BAD_DATA = 1007


@dataclass(eq=False)
class _Stream:
    """A camera that is connected. Only its latest frame is held, and only in memory."""

    number: int
    actor: str
    scan: Scan | None = None
    tracks: list[Track] = field(default_factory=list)
    events: deque[dict[str, Any]] = field(default_factory=lambda: deque(maxlen=_EVENTS_KEPT))
    changed: asyncio.Event = field(default_factory=asyncio.Event)

    def show(self, scan: Scan | None, answer: Answer) -> None:
        self.scan, self.tracks = scan, answer.tracks
        self.events.extendleft(vars(event) | {"at": datetime.now(UTC)} for event in answer.events)
        self.changed.set()
        self.changed = asyncio.Event()


class _Wish(msgspec.Struct, forbid_unknown_fields=True):
    """Which camera to show, and whom to enrol from it. Leaving the name out cancels that."""

    camera: int | None = None
    enrol: str | None = None


@dataclass
class _Enrolling:
    wish: _Wish
    guided: GuidedEnrolment
    guidance: Guidance | None = None
    outcome: dict[str, Any] | None = None


class LiveRoutes:
    def __init__(
        self, gallery: Gallery, settings: Settings, metrics: Metrics, workers: Executor
    ) -> None:
        self._gallery, self._settings, self._metrics = gallery, settings, metrics
        self._workers, self._numbers = workers, itertools.count(1)
        self._streams: dict[int, _Stream] = {}

    async def watch(self, socket: WebSocket, caller: CurrentCaller) -> None:
        """Track a camera's frames; see `nasion.live.wire`."""
        async with _conversation(socket):
            tracker, stated = await self._run(Tracker, self._gallery), None
            stream = _Stream(next(self._numbers), caller.actor)
            self._streams[stream.number] = stream

            def track(message: bytes | None) -> tuple[Scan | None, list[Event]]:
                if message is None:
                    return None, tracker.finish()
                scan, time_s = unpack(message, stated, self._settings.camera)
                return scan, tracker.update(scan, time_s)

            try:
                async for message in _messages(socket):
                    if isinstance(message, str) and message != FINISH:
                        stated = _parsed(message, Format)
                        continue
                    scan, events = await self._run(track, None if message == FINISH else message)
                    stream.show(scan, Answer(events, tracker.tracks))
                    for event in events:
                        if event.kind in ("identified", "unknown"):
                            self._metrics.decisions.labels("watch", bool(event.name)).inc()
                    if not caller.has("enrol"):
                        events = [replace(event, outside_id=None) for event in events]
                    await _send(socket, Answer(events, stream.tracks))
            finally:
                del self._streams[stream.number]
                with suppress(StorageError):
                    await self._run(tracker.finish)  # The log gets those who were still unknown.

    async def live(self, socket: WebSocket, caller: CurrentCaller) -> None:
        """Answer each `_Wish` with the cameras, and with the next frame of the chosen one."""
        async with _conversation(socket):
            enrolling, shown = None, None
            async for message in _messages(socket):
                wish = _parsed(message, _Wish)
                stream = self._streams.get(wish.camera or 0)
                if stream and stream.scan is shown:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(stream.changed.wait(), _NEXT_FRAME_S)
                scan, answer = stream.scan if stream else None, self._state(stream)
                if wish.enrol is None:
                    enrolling = None
                elif enrolling is None or enrolling.wish != wish:
                    enrolling = _Enrolling(wish, await self._run(GuidedEnrolment, self._gallery))
                if enrolling and not enrolling.outcome and (scan is not shown or not stream):
                    await self._run(_guide, enrolling, scan, stream is not None, socket)
                if enrolling:
                    answer |= {"guidance": enrolling.guidance, "outcome": enrolling.outcome}
                answer["picture"], shown = scan and await self._run(_picture, scan), scan
                await _send(socket, answer)

    def _state(self, stream: _Stream | None) -> dict[str, Any]:
        return {
            "cameras": [{"camera": s.number, "actor": s.actor} for s in self._streams.values()],
            "tracks": stream.tracks if stream else [],
            "events": list(stream.events) if stream else [],
        }

    async def _run(self, job: Callable[..., Result], *arguments: Any) -> Result:
        """On a worker, with the actor for the audit log."""
        return await asyncio.wrap_future(self._workers.submit(copy_context().run, job, *arguments))


def _guide(enrolling: _Enrolling, scan: Scan | None, connected: bool, socket: WebSocket) -> None:
    try:
        name = clean_name(enrolling.wish.enrol or "")
        if not connected:
            raise NasionError("The camera was disconnected. Nothing was stored.", "no_camera")
        enrolling.guidance = enrolling.guided.update(scan)
        if enrolling.guidance.done:
            enrolling.outcome = vars(enrolling.guided.enroll(name))
    except NasionError as error:
        enrolling.outcome = problem_of(socket, error).model_dump()


def _picture(scan: Scan) -> dict[str, Any]:
    assert scan.camera
    step = -(-max(scan.values.shape) // _PICTURE_PX)
    light = shaded(scan.values[::step, ::step], scan.camera.fx / step, 1.5 * reach_mm(scan.camera))
    Image.fromarray((20 + 215 * light).astype("u1")).save(jpeg := io.BytesIO(), "JPEG", quality=80)
    size = {"width": scan.camera.width, "height": scan.camera.height}
    return size | {"jpeg": base64.b64encode(jpeg.getvalue()).decode()}


@asynccontextmanager
async def _conversation(socket: WebSocket) -> AsyncIterator[None]:
    """A refusal is sent as a request's would be, and then closes the socket."""
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            yield
        except NasionError as error:
            await _send(socket, problem_of(socket, error).model_dump())
            await socket.close(_BAD_DATA)


async def _messages(socket: WebSocket) -> AsyncIterator[str | bytes]:
    while (message := await socket.receive())["type"] == "websocket.receive":
        yield message.get("text") or message.get("bytes") or b""


def _parsed(message: str | bytes, kind: type[Result]) -> Result:
    if len(message) > _MOST_TEXT:
        raise NasionError(f"A message that is not a frame may have {_MOST_TEXT} bytes at most.")
    try:
        return msgspec.json.decode(message, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise NasionError(f"The message cannot be used: {error}.") from None


async def _send(socket: WebSocket, answer: object) -> None:
    await socket.send_text(msgspec.json.encode(answer).decode())
